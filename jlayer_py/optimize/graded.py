"""The graded Hopfield network, which slides down the same energy in continuous time."""

import math
from functools import partial
from typing import Any

import numpy as np

from jlayer_py import Links, Vector, integrate, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.optimize.couplings import energy, wired

# Enough to break the symmetry of a uniform start, which is otherwise stuck, but not to hide a start.
_JITTER = 0.01
# Small random potentials let the network's strongest mode grow first, and that is close to a good answer.
_RANDOM_START = 0.1


@layer_unit
class Neuron:
    potential: float = layer_field(default=0.0)
    output: float = layer_field(default=0.0)
    near: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="near")

    @layer_method
    def fire(self, gain: float) -> None:
        self.output = math.tanh(gain * self.potential)

    @layer_method
    def rate(self) -> float:
        return -self.potential - self.weight @ self.near


@layer_program
def _rates(neurons: Any, gain: float, t: float) -> Any:
    neurons.fire(gain)
    return neurons.rate()


def settle(
    couplings: Any, duration: int, start: np.ndarray | None, gain: float, runs: int, rng: np.random.Generator
) -> np.ndarray:
    """The best signs of several runs, each of `duration` time constants."""
    size = couplings.shape[0]
    neurons = wired(Neuron, couplings / np.abs(couplings.data).mean(), "output")
    rates, times = partial(_rates, neurons, gain), [duration]

    def run() -> np.ndarray:
        noise = rng.uniform(-1, 1, size)
        neurons.potential = _RANDOM_START * noise if start is None else start + _JITTER * noise
        if duration:
            integrate(
                rates, neurons.potential, (0, duration), t_eval=times, progress=False, rtol=1e-3, atol=1e-6
            )
        return np.where(neurons.potential > 0, 1.0, -1.0)

    return min((run() for _ in range(runs)), key=lambda signs: energy(couplings, signs))
