"""Heat spreads from a hot disc and a hot bar over an insulated plate."""

import numpy as np

from jlayer_py import (
    Layer,
    Links,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    synchronous,
)
from jlayer_py.plotting import pyplot, show


@layer_unit
class Patch:
    temperature: float = layer_field(default=0.0)
    near: Links[float] = layer_field()

    @layer_method
    def exchange(self, rate: float) -> None:
        """Gain heat from warmer neighbours and lose it to colder ones."""
        self.temperature += rate * sum(other - self.temperature for other in self.near)


class Plate:
    """A grid of patches. Those on the edge have fewer neighbours, so no heat leaves."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.patches = Layer[Patch](shape)
        self.patches.near.connect(self.patches.temperature, neighbors(diagonal=False))
        # Updating at once makes one patch's loss exactly its neighbour's gain.
        self.at_once = synchronous(self.patches)

    @layer_program
    def diffuse(self, steps: int, rate: float = 0.2) -> None:
        """Take explicit Euler steps. In two dimensions they are stable for rates up to 0.25."""
        for _ in range(steps):
            self.at_once.exchange(rate)


def main(size=64, steps=(0, 40, 360)) -> None:
    plate = Plate((size, size))
    y, x = np.indices((size, size)) / size
    disc = np.hypot(x - 0.3, y - 0.35) < 0.17
    bar = (abs(x - 0.75) < 0.05) & (y > 0.3)
    plate.patches.temperature[disc | bar] = 100
    stages = {}
    for done, more in zip(np.cumsum(steps), steps):
        plate.diffuse(more)
        stages[done] = plate.patches.temperature.copy()
        print(f"Step {done}: hottest {stages[done].max():.1f}, mean {stages[done].mean():.1f}")
    show(draw(stages), "heat")


def draw(stages):
    figure, panels = pyplot().subplots(1, len(stages), figsize=(8.4, 2.8), layout="constrained")
    for axes, (step, temperature) in zip(panels, stages.items()):
        image = axes.imshow(temperature, cmap="inferno", vmin=0, vmax=100)
        axes.set(title=f"Step {step}", xticks=[], yticks=[])
    figure.colorbar(image, label="temperature")
    return figure


if __name__ == "__main__":
    main()
