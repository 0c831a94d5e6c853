"""Gray-Scott reaction-diffusion on a torus."""

from dataclasses import dataclass

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.matrices import DENSE_UP_TO
from jlayer_py import (
    Layer,
    LayerParam,
    Links,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    synchronous,
)

SMALL, LARGE = 10, 1581
DU, DV, FEED, KILL = 0.16, 0.08, 0.04, 0.055


@dataclass
class Mixture:
    u: float = 1.0
    v: float = 0.0


@layer_unit
class Patch:
    @layer_field
    def mix(self) -> Mixture:
        """Concentrations of the two chemicals."""

    @layer_field
    def around(self) -> Links[Mixture]:
        """Concentrations in the four patches next to this one."""

    @layer_method
    def fill(self, u: LayerParam[float], v: LayerParam[float]):
        self.mix = Mixture(u, v)

    @layer_method
    def react(self):
        u, v = self.mix.u, self.mix.v
        laplace_u = sum(other.u for other in self.around) - 4 * u
        laplace_v = sum(other.v for other in self.around) - 4 * v
        reaction = u * v**2
        self.mix.u = u + DU * laplace_u - reaction + FEED * (1 - u)
        self.mix.v = v + DV * laplace_v + reaction - (FEED + KILL) * v

    @layer_method
    def sample(self) -> tuple[float, float]:
        return self.mix.u, self.mix.v


@layer_program
def simulate(patches, steps):
    for _ in range(steps):
        patches.react()


#: For u and for v: the factors of a patch's own value and of its neighbours' sum, with the decay folded in.
LINEAR = (1 - 4 * DU - FEED, DU), (1 - 4 * DV - FEED - KILL, DV)


class WithMatrices:
    """A small grid is bound by the number of NumPy calls, so all that is linear is one product."""

    def __init__(self, u, v):
        eye = np.eye(len(u))
        ring = np.roll(eye, 1, axis=0) + np.roll(eye, -1, axis=0)
        around = np.kron(eye, ring) + np.kron(ring, eye)
        self.linear = [own * np.eye(u.size) + rate * around for own, rate in LINEAR]
        self.u, self.v = u.flatten(), v.flatten()

    def run(self, steps):
        u, v, (linear_u, linear_v) = self.u, self.v, self.linear
        for _ in range(steps):
            reaction = u * v
            reaction *= v
            u, v = linear_u.dot(u), linear_v.dot(v)
            u -= reaction
            u += FEED
            v += reaction
        self.u, self.v = u, v


class WithSlices:
    """A large grid is bound by memory, so it goes in flat strips that stay in the cache."""

    STRIP = 16_384

    def __init__(self, u, v):
        self.old = np.stack([np.pad(u, 1), np.pad(v, 1)])
        self.new = self.old.copy()

    u = property(lambda self: self.old[0, 1:-1, 1:-1])
    v = property(lambda self: self.old[1, 1:-1, 1:-1])

    def run(self, steps):
        for _ in range(steps):
            old, width = self.old, self.old.shape[2]
            old[:, 0], old[:, -1] = old[:, -2], old[:, 1]
            old[:, :, 0], old[:, :, -1] = old[:, :, -2], old[:, :, 1]
            end = old[0].size - width
            for start in range(width, end, self.STRIP):
                self.strip(start, min(start + self.STRIP, end), width)
            self.old, self.new = self.new, old

    def strip(self, a, b, width):
        old, new = self.old.reshape(2, -1), self.new.reshape(2, -1)[:, a:b]
        for x, out, (own, rate) in zip(old, new, LINEAR):
            np.add(x[a - 1 : b - 1], x[a + 1 : b + 1], out=out)
            out += x[a - width : b - width]
            out += x[a + width : b + width]
            out *= rate
            out += own * x[a:b]
        reaction = old[0, a:b] * old[1, a:b]
        reaction *= old[1, a:b]
        new[1] += reaction
        reaction -= FEED
        new[0] -= reaction


def case(side, steps):
    rng = np.random.default_rng(0)
    u, v = rng.uniform(0.3, 0.6, (side, side)), rng.uniform(0.2, 0.3, (side, side))

    layer = Layer[Patch]((side, side))
    layer.around.connect(layer.mix, neighbors(diagonal=False, wrap=True))
    layer.fill(u, v)
    together = synchronous(layer)

    grid = WithMatrices(u, v) if u.size <= DENSE_UP_TO else WithSlices(u, v)
    return Case(
        lambda: simulate(together, steps),
        lambda: grid.run(steps),
        check=lambda: agree(layer.sample(), np.stack([grid.u, grid.v], axis=-1)),
        per=steps,
    )
