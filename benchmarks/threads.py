"""Work that threads can share: a weighted sum over a random graph, and the Mandelbrot set."""

import os
from functools import partial

import numpy as np

from benchmarks.harness import Case, Row, agree
from benchmarks.matrices import random_weights
from examples.mandelbrot import Mandelbrot
from jlayer_py import Layer, Links, Vector, layer_field, layer_method, layer_unit, set_num_threads


@layer_unit
class Node:
    x: float = layer_field(default=0.0)
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")

    @layer_method
    def total(self) -> float:
        return self.weight @ self.input


def on_threads(count, job, calls=1):
    """`job` with the threads capped. A quick one needs several `calls`, to outweigh setting the cap."""

    def run():
        set_num_threads(count)
        try:
            for _ in range(calls):
                result = job()
            return result
        finally:
            set_num_threads(os.cpu_count())

    return run


def graph_layer(matrix):
    layer = Layer[Node](matrix.shape[0])
    layer.input.connect(layer.x, matrix)
    layer.weight = matrix
    return layer


def weighted_sum(n, threads):
    rng = np.random.default_rng(0)
    matrix, x = random_weights(n, rng), rng.random(n)
    layer = graph_layer(matrix)
    layer.x = x
    ours = on_threads(threads, layer.total)
    return Case(ours, lambda: matrix @ x, check=lambda: agree(ours(), matrix @ x))


def mandelbrot(side, calls=1):
    plane = Mandelbrot((side, side))
    two, one = (on_threads(count, plane.escape_times, calls) for count in (2, 1))
    return Case(two, one, check=lambda: agree(two(), one()), per=calls)


def rows():
    name, n = "Weighted sum, a million nodes with ten links", 10**6
    yield Row(f"{name}, two threads", partial(weighted_sum, n, 2), "A @ x", target=1.7)
    yield Row(f"{name}, one thread", partial(weighted_sum, n, 1), "A @ x", within={"baseline": 1.1})
    yield Row("Mandelbrot 800x800, two threads", partial(mandelbrot, 800), "one thread", target=1.8)
    # Threads must never slow a small layer; 5% allows for the noise of the measurement.
    for side in (4, 16, 64):
        name, build = f"Mandelbrot {side}x{side}, two threads allowed", partial(mandelbrot, side, 20)
        yield Row(name, build, "one thread", within={"baseline": 1.05})
