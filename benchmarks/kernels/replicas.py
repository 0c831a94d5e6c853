"""Independent spin glasses under Glauber's rule, each with its own weights and swept in order."""

import itertools
import math
from functools import partial

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.kernels import tools
from benchmarks.threads import on_threads
from jlayer_py import (
    Layer,
    Links,
    RandomStream,
    Vector,
    layer_field,
    layer_method,
    layer_unit,
    others,
    replicated,
)

SMALL = 64
UNITS, TEMPERATURE = 100, 0.8


@layer_unit
class Neuron:
    state: int = layer_field(default=1)
    input: Links[int] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    rng: RandomStream = layer_field()

    @layer_method
    def update(self, temperature):
        field = self.weight @ self.input
        self.state = 1 if self.rng.random() < 1 / (1 + math.exp(-2 * field / temperature)) else -1


def start(replicas):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(0, UNITS**-0.5, (replicas, UNITS, UNITS)), 1)
    return rng.choice([-1, 1], (replicas, UNITS)), upper + upper.mT


def check(start, steps, *states):
    """Compares the energy, and the overlap with the start."""
    first, weights = start
    spins = map(np.asarray, states)
    tools.alike(*([s * np.einsum("rij,rj->ri", weights, s), s * first] for s in spins))


def ours(states, weights):
    nets = Layer[Neuron](states.shape)
    nets.input.connect(nets.state, replicated(others))
    nets.state, nets.weight, nets.rng = states, weights, 42
    return tools.in_place(lambda: nets.update(TEMPERATURE), lambda: nets.state)


def on_two_threads(replicas):
    """Two threads against one. With equal seeds, they end in the very same state."""
    begin = start(replicas)
    two, one = ours(*begin), ours(*begin)
    return Case(
        on_threads(2, partial(two.advance, 1)),
        on_threads(1, partial(one.advance, 1)),
        check=lambda: agree(two.state(), one.state()),
    )


def with_numba(states, weights):
    from numba import prange

    uniform, counters = tools.numba_uniform(), itertools.count(1, states.size)

    @tools.numba_kernel
    def sweep(spins, weights, drawn):
        for r in prange(len(spins)):
            for i in range(UNITS):
                field = 0.0
                for j in range(spins.shape[1]):
                    field += weights[r, i, j] * spins[r, j]
                up = uniform(drawn + r * UNITS + i) * (1 + math.exp(-2 / TEMPERATURE * field)) < 1
                spins[r, i] = 1.0 if up else -1.0

    spins = states.astype(float)
    return {"Numba": tools.in_place(lambda: sweep(spins, weights, next(counters)), lambda: spins)}
