"""The Ising model: spins on a torus order themselves below a critical temperature of about 2.27."""

import math

import numpy as np

from jlayer_py import (
    Int8,
    Layer,
    Links,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    shuffled,
)
from jlayer_py.plotting import pyplot, show


@layer_unit
class Site:
    spin: Int8 = layer_field(default=1)
    near: Links[int] = layer_field()

    @layer_method
    def update(self, temperature: float, rng: np.random.Generator) -> None:
        """Metropolis' rule: flip if that costs no energy, and otherwise by chance."""
        cost = 2 * self.spin * sum(self.near)
        if cost <= 0 or rng.random() < math.exp(-cost / temperature):
            self.spin = -self.spin

    @layer_method
    def energy(self) -> float:
        """This site's half of each of its bonds."""
        return -self.spin * sum(self.near) / 2


class Ising:
    """A lattice of random spins, visited in a fresh random order in each sweep."""

    def __init__(self, shape: tuple[int, ...], rng=None) -> None:
        self.rng = np.random.default_rng(rng)
        self.sites = Layer[Site](shape)
        self.sites.near.connect(self.sites.spin, neighbors(diagonal=False, wrap=True))
        self.sites.spin = self.rng.choice([-1, 1], shape)
        self.in_random_order = shuffled(self.sites, self.rng)

    @layer_program
    def relax(self, temperature: float, sweeps: int) -> None:
        for _ in range(sweeps):
            self.in_random_order.update(temperature, self.rng)


def main(shape=(96, 96), sweeps=200) -> None:
    lattices = {}
    for temperature in (1.5, 2.27, 3.5):
        model = Ising(shape, rng=0)
        model.relax(temperature, sweeps)
        lattices[temperature] = model.sites.spin.copy()
        print(f"T = {temperature}: energy per site {model.sites.energy().mean():.2f}")
    show(draw(lattices), "ising")


def draw(lattices):
    figure, panels = pyplot().subplots(1, len(lattices), figsize=(8.4, 3.1), layout="constrained")
    for axes, (temperature, spins) in zip(panels, lattices.items()):
        axes.imshow(spins, cmap="binary", vmin=-1, vmax=1, interpolation="nearest")
        axes.set(title=f"T = {temperature}", xticks=[], yticks=[])
    return figure


if __name__ == "__main__":
    main()
