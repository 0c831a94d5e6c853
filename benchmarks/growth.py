"""The large rows at ten times their number of links. This group takes minutes, and several GB."""

import math
from functools import partial

import numpy as np

from benchmarks.grids import random_life
from benchmarks.harness import Case
from benchmarks.interfaces import growth_row, two_sizes
from benchmarks.matrices import random_weights
from benchmarks.overheads import build, peak_bytes
from benchmarks.threads import graph_layer
from examples.kohonen import Kohonen
from examples.life import Life
from examples.mandelbrot import Mandelbrot
from jlayer_py import others, shuffled, synchronous


def square(units):
    return (round(math.sqrt(units)),) * 2


def wire_grid(units):
    return partial(Life, square(units))


def wire_graph(nodes):
    return partial(graph_layer, random_weights(nodes, np.random.default_rng(0)))


def sweep(selection, links):
    return selection(build(square(math.sqrt(links)), others)).next_activation


def kohonen(units):
    return partial(Kohonen(square(units), rng=0).train, np.random.default_rng(1).uniform(-1, 1, (10, 2)))


def memory(job, size):
    return Case(partial(peak_bytes, job(size)), partial(peak_bytes, job(size // 10)), measured=True)


WIRING = {
    "a grid, 42 million cells": (wire_grid, 10 * 2048**2),
    "a graph, ten million nodes": (wire_graph, 10**7),
}
RUNNING = {
    "Life, 42 million cells": (lambda n: random_life(square(n)).step, 10 * 2048**2),
    "Kohonen, 100,000 units": (kohonen, 10**5),
    "weighted sum, ten million nodes": (lambda n: wire_graph(n)().total, 10**7),
    "synchronous, 169 million links": (partial(sweep, synchronous), 10 * 64**4),
    "shuffled, 169 million links": (
        partial(sweep, partial(shuffled, rng=np.random.default_rng(0))),
        10 * 64**4,
    ),
    "Mandelbrot, 6.4 million points": (lambda n: Mandelbrot(square(n)).escape_times, 10 * 800**2),
}


def rows():
    for name, job in WIRING.items():
        yield growth_row(f"Growth of time, connecting {name}", partial(two_sizes, *job))
        yield growth_row(f"Growth of memory, connecting {name}", partial(memory, *job), unit="B")
    for name, job in RUNNING.items():
        yield growth_row(f"Growth of time, {name}", partial(two_sizes, *job))
