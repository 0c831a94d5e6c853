"""The forest fire of Drossel and Schwabl, on a grid with eight neighbours."""

import itertools
from enum import IntEnum

import numpy as np

from benchmarks.harness import Case, agree
from jlayer_py import (
    Layer,
    Links,
    RandomStream,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    synchronous,
)

SMALL, LARGE = 10, 1118
GROWTH, LIGHTNING = 0.05, 0.001


class Ground(IntEnum):
    EMPTY = 0
    TREE = 1
    FIRE = 2


@layer_unit
class Plot:
    state: Ground = layer_field(default=Ground.EMPTY)
    around: Links[Ground] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def step(self):
        luck = self.rng.random()
        match self.state:
            case Ground.FIRE:
                self.state = Ground.EMPTY
            case Ground.TREE:
                if luck < LIGHTNING or any(other == Ground.FIRE for other in self.around):
                    self.state = Ground.FIRE
            case Ground.EMPTY:
                if luck < GROWTH:
                    self.state = Ground.TREE


@layer_unit
class Dice:
    rng: RandomStream = layer_field()

    @layer_method
    def roll(self):
        return self.rng.random()


@layer_program
def simulate(forest, steps):
    for _ in range(steps):
        forest.step()


def with_numpy(tree, padded_fire, draw, steps):
    """The state is two masks, and the fire spreads down the columns and then along the rows."""
    fire, luck = padded_fire[1:-1, 1:-1], np.empty(tree.shape)
    above, level, below = padded_fire[:-2], padded_fire[1:-1], padded_fire[2:]
    heat = np.empty_like(level)
    left, middle, right = heat[:, :-2], heat[:, 1:-1], heat[:, 2:]
    for _ in range(steps):
        draw(out=luck)
        np.bitwise_or(above, below, out=heat)
        heat |= level
        catches = luck < LIGHTNING
        catches |= left
        catches |= middle
        catches |= right
        grows = (luck < GROWTH) > (tree | fire)
        np.bitwise_and(catches, tree, out=fire)
        tree ^= fire
        tree |= grows


def case(side, steps):
    start = np.random.default_rng(0).choice(3, (side, side), p=[0.6, 0.35, 0.05])

    layer = Layer[Plot]((side, side))
    layer.around.connect(layer.state, neighbors(diagonal=True))
    layer.state, layer.rng = start, 1
    together = synchronous(layer)

    tree, fire = start == Ground.TREE, np.pad(start == Ground.FIRE, 1)
    dice, rng = Layer[Dice]((side, side)), np.random.default_rng(1)
    dice.rng, runs = 1, itertools.count()

    def check():
        """NumPy is timed with its own generator, so it runs again here on the draws of the plots."""
        tree, fire = start == Ground.TREE, np.pad(start == Ground.FIRE, 1)
        with_numpy(tree, fire, lambda out: np.copyto(out, dice.roll()), steps * next(runs))
        agree(layer.state, tree + 2 * fire[1:-1, 1:-1])

    return Case(
        lambda: simulate(together, steps),
        lambda: with_numpy(tree, fire, rng.random, steps) or next(runs),
        check=check,
        per=steps,
    )
