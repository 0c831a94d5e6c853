"""The Game of Life, and the cost of wiring its grid."""

from functools import partial

import numpy as np

from benchmarks import ceilings
from benchmarks.harness import Case, Row, agree
from benchmarks.overheads import peak_bytes
from examples.life import Cell, Life
from jlayer_py import Layer


def random_life(shape):
    game = Life(shape)
    game.cells.alive = np.random.default_rng(0).random(shape, np.float32) < 0.3
    return game


def generation(shape):
    game = random_life(shape)
    padded = np.pad(np.asarray(game.cells.alive, np.int8), 1)
    boards = [padded.copy(), padded.copy()]
    alive, count = padded[1:-1, 1:-1], np.empty(shape, np.int8)
    first, second, *rest = [
        padded[r : r + shape[0], c : c + shape[1]] for r in range(3) for c in range(3) if (r, c) != (1, 1)
    ]

    def with_numpy():
        np.add(first, second, out=count)
        for shifted in rest:
            np.add(count, shifted, out=count)
        # Only a count of three, or of two around a live cell, gives three.
        np.equal(np.bitwise_or(count, alive, out=count), 3, out=alive.view(bool))

    def by_hand():
        ceilings.life(*boards)
        boards.reverse()

    return Case(
        game.step,
        with_numpy,
        {ceilings.NAME: by_hand},
        check=lambda: agree(game.cells.alive, alive, boards[0][1:-1, 1:-1]),
    )


def wiring(shape):
    return Case(partial(Life, shape))


def memory(shape):
    unwired = partial(peak_bytes, partial(Layer[Cell], shape))
    return Case(partial(peak_bytes, partial(Life, shape)), unwired, measured=True)


def rows():
    for shape, target in {(256, 256): 1.5, (2048, 2048): 3, (1999, 2111): 3}.items():
        name = f"Life {shape[0]}x{shape[1]}, one generation"
        within = dict.fromkeys(ceilings.WITHIN, 2) if shape == (256, 256) else ceilings.WITHIN
        yield Row(name, partial(generation, shape), target=target, within=within)
    shape = 2048, 2048
    yield Row("Build and connect 2048x2048 with neighbors", partial(wiring, shape), limit=0.1)
    # One bit for each link would double the figure.
    name, build = "Peak memory, 2048x2048 with neighbors", partial(memory, shape)
    yield Row(name, build, "the cells alone", within={"baseline": 1.25}, unit="B")
