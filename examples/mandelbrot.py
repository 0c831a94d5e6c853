"""The Mandelbrot set. The units have no links, so a large layer runs on threads without being asked."""

import numpy as np

from jlayer_py import Layer, layer_field, layer_method, layer_unit
from jlayer_py.plotting import pyplot, show


@layer_unit
class Point:
    """The complex number c = re + im * i."""

    re: float = layer_field(default=0.0)
    im: float = layer_field(default=0.0)

    @layer_method
    def escape_time(self, limit: int) -> int:
        """How many steps of z -> z * z + c lead from 0 to |z| > 2, or `limit` if that many do not."""
        x, y, steps = 0.0, 0.0, 0
        while steps < limit and x * x + y * y <= 4:
            x, y = x * x - y * y + self.re, 2 * x * y + self.im
            steps += 1
        return steps


class Mandelbrot:
    """A grid of points over the rectangle `extent`: left, right, bottom, top."""

    def __init__(self, shape: tuple[int, int], extent=(-2.1, 0.7, -1.4, 1.4)) -> None:
        self.extent = extent
        self.points = Layer[Point](shape)
        self.points.re = np.linspace(*extent[:2], shape[1])
        self.points.im = np.linspace(*extent[2:], shape[0])[:, None]

    def escape_times(self, limit: int = 200) -> np.ndarray:
        return self.points.escape_time(limit)


def main(shape=(600, 600), limit=200) -> None:
    plane = Mandelbrot(shape)
    times = plane.escape_times(limit)
    print(f"{(times == limit).mean():.1%} of the points lasted all {limit} steps.")
    show(draw(np.ma.masked_equal(times, limit), plane.extent), "mandelbrot")


def draw(times, extent):
    figure, axes = pyplot().subplots(figsize=(4.8, 3.8), layout="constrained")
    image = axes.imshow(times, cmap="Blues", norm="log", origin="lower", extent=extent)
    axes.set(title="The Mandelbrot set", xlabel="Re c", ylabel="Im c", facecolor="black")
    figure.colorbar(image, label="steps to escape")
    return figure


if __name__ == "__main__":
    main()
