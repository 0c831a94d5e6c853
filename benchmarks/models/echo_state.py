"""An echo state network: a sparse reservoir of leaky tanh units, driven by a signal and read out linearly."""

import math

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.matrices import fastest, random_weights
from jlayer_py import (
    Layer,
    LayerParam,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    synchronous,
)

SMALL, LARGE = 100, 1_000_000
LEAK = 0.3


@layer_unit
class Node:
    x: float = layer_field(default=0.0)
    inputs: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="inputs")

    @layer_method
    def update(self, drive: LayerParam[float]):
        total = drive
        for i in range(len(self.inputs)):
            total += self.weight[i] * self.inputs[i]
        self.x = (1 - LEAK) * self.x + LEAK * math.tanh(total)


class EchoStateNetwork:
    def __init__(self, weights, w_in, w_out):
        layer = Layer[Node](len(w_in))
        layer.inputs.connect(layer.x, weights)
        layer.weight = weights
        self.reservoir, self.w_in, self.w_out = synchronous(layer), w_in, w_out

    @layer_program
    def predict(self, signal, outputs):
        for t in range(len(signal)):
            self.reservoir.update(self.w_in * signal[t])
            outputs[t] = (self.w_out * self.reservoir.x).sum()


def with_numpy(x, weights, w_in, w_out, signal, outputs):
    drive = np.empty_like(x)
    for t, value in enumerate(signal):
        total = weights.dot(x)
        total += np.multiply(w_in, value, out=drive)
        np.tanh(total, out=total)
        total *= LEAK
        x *= 1 - LEAK
        x += total
        outputs[t] = w_out.dot(x)


def case(n, steps):
    rng = np.random.default_rng(0)
    # Ten normal weights to a row give a spectral radius near the square root of ten.
    weights = 0.9 / math.sqrt(10) * random_weights(n, rng)
    (w_in, w_out), signal = rng.uniform(-1, 1, (2, n)), np.sin(0.2 * np.arange(1, steps + 1))
    net, x, matrix = EchoStateNetwork(weights, w_in, w_out), np.zeros(n), fastest(weights)
    ours, theirs = np.zeros((2, steps))

    def check():
        agree(net.reservoir.x, x)
        agree(ours, theirs)

    return Case(
        lambda: net.predict(signal, ours),
        lambda: with_numpy(x, matrix, w_in, w_out, signal, theirs),
        check=check,
        per=steps,
    )
