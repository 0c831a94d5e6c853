"""Leaky integrate-and-fire neurons on sparse links. A spike is pushed to the neurons that it reaches."""

from typing import ClassVar

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.matrices import fastest, random_weights
from jlayer_py import Layer, Links, Vector, layer_field, layer_method, layer_program, layer_unit

SMALL, LARGE = 100, 100_000


@layer_unit
class Neuron:
    leak: ClassVar[float] = 0.05
    threshold: ClassVar[float] = 1.0

    v: float = layer_field(default=0.0)
    drive: float = layer_field(default=0.0)
    current: float = layer_field(default=0.0)
    targets: Links["Neuron"] = layer_field()
    weight: Vector[float] = layer_field(per="targets")

    @layer_method
    def integrate(self):
        self.v += self.leak * (self.drive - self.v) + self.current
        self.current = 0.0

    @layer_method
    def fire(self) -> bool:
        if self.v < self.threshold:
            return False
        self.v = 0.0
        for target, weight in zip(self.targets, self.weight):
            target.current += weight
        return True


@layer_program
def simulate(neurons, steps):
    spikes = 0
    for _ in range(steps):
        neurons.integrate()
        spikes += neurons.fire().sum()
    return spikes


def with_numpy(v, current, inflow, weights, steps):
    """Reads only the rows of the neurons that fired."""
    spikes, ones = 0, np.ones(len(v))
    for _ in range(steps):
        v *= 1 - Neuron.leak
        v += inflow
        v += current
        (fired,) = (v >= Neuron.threshold).nonzero()
        v[fired] = 0.0
        if isinstance(weights, np.ndarray):
            ones[: len(fired)].dot(weights.take(fired, axis=0), out=current)
        else:
            current[:] = weights[fired].T @ ones[: len(fired)]
        spikes += len(fired)
    return spikes


def case(n, steps):
    rng = np.random.default_rng(0)
    synapses = 0.02 * random_weights(n, rng, links=min(n // 5, 100))
    v, drive, current = rng.random(n), rng.uniform(1.0, 2.0, n), np.zeros(n)

    layer = Layer[Neuron](n)
    layer.targets.connect(layer, synapses)
    layer.weight = synapses
    layer.v, layer.drive = v, drive

    inflow, weights, spikes = Neuron.leak * drive, fastest(synapses), {}

    def check():
        assert spikes["ours"] == spikes["numpy"] > 0, spikes
        agree(layer.v, v)
        agree(layer.current, current)

    return Case(
        lambda: spikes.update(ours=simulate(layer, steps)),
        lambda: spikes.update(numpy=with_numpy(v, current, inflow, weights, steps)),
        check=check,
        per=steps,
    )
