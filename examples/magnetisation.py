"""The Ising model's magnetisation, from one replica at each temperature, beside Onsager's exact curve."""

import math

import numpy as np

from jlayer_py import (
    Int8,
    Layer,
    Links,
    RandomStream,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    replicated,
)
from jlayer_py.plotting import pyplot, show

CRITICAL = 2 / math.log(1 + math.sqrt(2))


@layer_unit
class Site:
    spin: Int8 = layer_field(default=1)
    temperature: float = layer_field()
    near: Links[int] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def update(self) -> None:
        """Metropolis' rule."""
        cost = 2 * self.spin * sum(self.near)
        if cost <= 0 or self.rng.random() < math.exp(-cost / self.temperature):
            self.spin = -self.spin


class Replicas:
    """One torus for each temperature, all in one layer. No link joins two of them."""

    def __init__(self, temperatures, side: int, rng=None) -> None:
        self.sites = Layer[Site]((len(temperatures), side, side))
        self.sites.near.connect(self.sites.spin, replicated(neighbors(diagonal=False, wrap=True)))
        self.sites.temperature = np.reshape(temperatures, (-1, 1, 1))
        self.sites.rng = rng
        is_black = np.indices(self.sites.shape).sum(axis=0) % 2 == 0
        self.black, self.white = self.sites[is_black], self.sites[~is_black]

    def magnetisation(self, sweeps: int) -> np.ndarray:
        """Make so many sweeps, and return each replica's mean size of magnetisation over them."""
        total = 0
        for _ in range(sweeps):
            self.black.update()
            self.white.update()
            total += abs(self.sites.spin.mean(axis=(1, 2)))
        return total / sweeps


def onsager(temperatures) -> np.ndarray:
    """The magnetisation of an infinite lattice."""
    return np.maximum(1 - np.sinh(2 / np.asarray(temperatures)) ** -4, 0) ** (1 / 8)


def main(side=66, sweeps=1000) -> None:
    temperatures = np.linspace(1.5, 3.0, 31)
    replicas = Replicas(temperatures, side, rng=0)
    replicas.magnetisation(sweeps // 2)  # to let them settle
    measured = replicas.magnetisation(sweeps)
    for temperature, value in list(zip(temperatures, measured))[::10]:
        print(f"T = {temperature:.1f}: {value:.3f}, and {onsager(temperature):.3f} by Onsager")
    show(draw(temperatures, measured, side), "magnetisation")


def draw(temperatures, measured, side):
    figure, axes = pyplot().subplots(figsize=(5.6, 3.6), layout="constrained")
    fine = np.sort(np.append(np.linspace(temperatures[0], temperatures[-1], 2000), CRITICAL))
    axes.plot(fine, onsager(fine), color="black", label="Onsager, infinite lattice")
    axes.plot(temperatures, measured, "o", label=f"replicas of {side}x{side} spins")
    axes.set(xlabel="temperature", ylabel="magnetisation")
    axes.legend()
    return figure


if __name__ == "__main__":
    main()
