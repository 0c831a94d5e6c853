"""Simulated annealing: a Hopfield network whose units flip against their field less and less often."""

from typing import Any

import numpy as np

from jlayer_py import Links, Vector, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.optimize.couplings import wired

# The number of different stretches of noise that a sweep can get.
_OFFSETS = 4096
# Rounding errors could make a descent circle for ever.
_LONGEST_DESCENT = 1000


@layer_unit
class Spin:
    """It keeps its own field up to date, so a visit that flips nothing reads no links."""

    sign: float = layer_field(default=1.0)
    field: float = layer_field(default=0.0)
    near: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="near")
    ix: tuple[int, ...] = layer_field(is_index=True)

    def push(self, change: float) -> None:
        for i in range(len(self.near)):
            self.near[i] += change * self.weight[i]

    @layer_method
    def announce(self) -> None:
        self.push(self.sign)

    @layer_method
    def update(self, temperature: float, noise: np.ndarray) -> None:
        """Metropolis' rule: exponential noise exceeds cost / T with probability exp(-cost / T)."""
        cost = -self.sign * self.field
        if cost < temperature * noise[self.ix[0]]:
            self.sign = -self.sign
            self.push(2 * self.sign)


@layer_program
def _run(spins: Any, temperatures: Any, starts: Any, noise: Any, rng: np.random.Generator, stop: Any) -> Any:
    """Cool from each start and then descend. Return the best signs that any sweep ended on."""
    size = spins.shape[0]
    best, least = spins.sign.copy(), np.inf
    for start in starts:
        spins.sign = start
        spins.field = 0.0
        spins.announce()
        before = np.inf
        for sweep in range(len(temperatures) + _LONGEST_DESCENT):
            cooling = sweep < len(temperatures)
            # A draw costs several visits, so a sweep renews one number and takes a random stretch of them.
            offset = rng.integers(_OFFSETS)
            noise[offset] = rng.standard_exponential()
            spins.update(temperatures[sweep] if cooling else 0.0, noise[offset : offset + size])
            energy = spins.sign @ spins.field
            if energy < least:
                best[:] = spins.sign
                least = energy
            if stop[0]:
                return best
            if not cooling and energy >= before:
                break
            before = np.inf if cooling else energy
    return best


def anneal(
    couplings: Any,
    sweeps: int,
    start: np.ndarray | None,
    stop: np.ndarray,
    runs: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best signs of several runs: a local minimum no worse than `start`. `stop[0]` cuts them short."""
    size = couplings.shape[0]
    spins, noise = wired(Spin, couplings, "field"), rng.standard_exponential(size + _OFFSETS)

    def run(temperatures: np.ndarray, starts: np.ndarray) -> Any:
        return _run(spins, temperatures, starts, noise, rng, stop)

    starts, quench = 2.0 * rng.integers(2, size=(runs + 1, size)) - 1, np.empty(0)
    run(quench, starts[:1])
    temperatures = schedule(np.abs(spins.field), np.abs(couplings.data).max(), sweeps)
    if start is None:
        return run(quench, run(temperatures, starts[1:])[None])
    starts[:] = start
    return run(quench, np.array([start, run(temperatures, starts[1:])]))


def schedule(fields: np.ndarray, heaviest: float, sweeps: int) -> np.ndarray:
    """A temperature for each sweep, from the sizes of the fields that hold the units in a local minimum.

    Those say how hard units are to move, which the weights alone do not: in a penalty they mostly cancel.
    The factors were fitted to random, regular, planar, dense and heavy-tailed graphs together.
    """
    # Moving all the others does the same as moving one unit, so the most firmly held can be left out.
    fields = np.sort(fields[fields > 1e-12 * heaviest])[:-1]
    if not fields.size:
        fields = np.array([heaviest])
    hot = 0.33 * (fields * (fields / fields.sum())).sum()
    cold = min(0.11 * fields.mean(), 0.4 * fields[len(fields) // 10])
    share = np.arange(sweeps) / max(sweeps, 1)
    # Geometric, to serve weights of every scale, with a last stretch that falls straight to zero.
    return hot * (cold / hot) ** np.minimum(share / 0.92, 1) * np.minimum((1 - share) / 0.08, 1)
