"""A neural field with a Mexican-hat kernel turns faint noise into stripes or spots of activity."""

import math

import numpy as np

from jlayer_py import Layer, Links, layer_field, layer_method, layer_program, layer_unit, stencil
from jlayer_py.plotting import pyplot, show


@layer_unit
class Column:
    potential: float = layer_field()
    rate: float = layer_field()
    near: Links[float] = layer_field()

    @layer_method
    def fire(self, threshold: float) -> None:
        self.rate = 1 / (1 + math.exp(threshold - self.potential))

    @layer_method
    def integrate(self, kernel: np.ndarray, dt: float) -> None:
        """One Euler step of Amari's equation, du/dt = -u + kernel * rate."""
        self.potential += dt * (kernel @ self.near - self.potential)


def mexican_hat(radius: int = 10, near: float = 2.0, far: float = 3.5, gain: float = 25.0) -> np.ndarray:
    """A narrow bell of excitation less a wide bell of inhibition, which cancel in total."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    excitation, inhibition = (np.exp(-(x**2 + y**2) / (2 * width**2)) for width in (near, far))
    return gain * (excitation / excitation.sum() - inhibition / inhibition.sum())


class Field:
    """A sheet of columns whose opposite edges are joined."""

    def __init__(self, shape: tuple[int, int], kernel: np.ndarray, rng=None) -> None:
        self.columns = Layer[Column](shape)
        self.columns.near.connect(self.columns.rate, stencil(kernel, "wrap"))
        self.columns.potential = np.random.default_rng(rng).normal(0, 0.01, shape)
        # A stencil has one link for each entry that is not zero, in this order.
        self.kernel = kernel[kernel != 0]

    @layer_program
    def run(self, steps: int, threshold: float, dt: float = 0.2) -> None:
        for _ in range(steps):
            self.columns.fire(threshold)
            self.columns.integrate(self.kernel, dt)


def wavelength(pattern: np.ndarray) -> float:
    """The length of the strongest wave in a square pattern."""
    spectrum = abs(np.fft.fft2(pattern - pattern.mean()))
    frequencies = np.fft.fftfreq(len(pattern))
    return 1 / np.hypot(*np.meshgrid(frequencies, frequencies)).flat[spectrum.argmax()]


def main(side=128, steps=500) -> None:
    kernel, rates = mexican_hat(), {}
    print(f"The kernel favours waves of {wavelength(np.pad(kernel, (0, 256))):.1f} columns.")
    for threshold in (0.0, 1.5):
        field = Field((side, side), kernel, rng=0)
        field.run(steps, threshold)
        rates[threshold] = field.columns.rate.copy()
        print(
            f"With a threshold of {threshold}, the pattern repeats every {wavelength(rates[threshold]):.1f}."
        )
    show(draw(kernel, rates), "neural_field")


def draw(kernel, rates):
    figure, (first, *panels) = pyplot().subplots(1, 3, figsize=(9, 2.9), layout="constrained")
    radius = len(kernel) // 2
    first.axhline(0, color="lightgray")
    first.plot(range(-radius, radius + 1), kernel[radius], "o-", markersize=3)
    first.set(title="The kernel", xlabel="distance", ylabel="weight")
    for axes, (threshold, rate) in zip(panels, rates.items()):
        image = axes.imshow(rate, cmap="magma", vmin=0, vmax=1)
        axes.set(title=f"Threshold {threshold}", xticks=[], yticks=[])
    figure.colorbar(image, label="rate")
    return figure


if __name__ == "__main__":
    main()
