"""The Ising model: spins on a torus order themselves below a critical temperature of about 2.27."""

import math

import numpy as np

from jlayer_py import (
    Int8,
    Layer,
    Links,
    RandomStream,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
)
from jlayer_py.plotting import pyplot, show


@layer_unit
class Site:
    spin: Int8 = layer_field(default=1)
    near: Links[int] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def update(self, temperature: float) -> None:
        """Metropolis' rule: flip if that costs no energy, and otherwise by chance."""
        cost = 2 * self.spin * sum(self.near)
        if cost <= 0 or self.rng.random() < math.exp(-cost / temperature):
            self.spin = -self.spin

    @layer_method
    def energy(self) -> float:
        """This site's half of each of its bonds."""
        return -self.spin * sum(self.near) / 2


class Ising:
    """A lattice of random spins, coloured like a chessboard. Squares of one colour can update together."""

    def __init__(self, shape: tuple[int, ...], rng=None) -> None:
        rng = np.random.default_rng(rng)
        self.sites = Layer[Site](shape)
        self.sites.near.connect(self.sites.spin, neighbors(diagonal=False, wrap=True))
        self.sites.spin = rng.choice([-1, 1], shape)
        self.sites.rng = rng
        is_black = np.indices(shape).sum(axis=0) % 2 == 0
        self.black, self.white = self.sites[is_black], self.sites[~is_black]

    @layer_program
    def relax(self, temperature: float, sweeps: int) -> None:
        for _ in range(sweeps):
            self.black.update(temperature)
            self.white.update(temperature)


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
