"""Conway's Game of Life: a grid of cells that all update at once."""

import numpy as np

from jlayer_py import Int8, Layer, Links, layer_field, layer_method, layer_unit, neighbors, synchronous
from jlayer_py.plotting import pyplot, show


@layer_unit
class Cell:
    alive: Int8 = layer_field(default=0)
    near: Links[int] = layer_field()

    @layer_method
    def step(self) -> None:
        """Three live neighbours give life, two keep it."""
        count = sum(self.near)
        self.alive = 1 if count == 3 or (count == 2 and self.alive == 1) else 0


class Life:
    """A board of cells. With `wrap`, its opposite edges are joined."""

    def __init__(self, shape: tuple[int, int], wrap: bool = False) -> None:
        self.cells = Layer[Cell](shape)
        self.cells.near.connect(self.cells.alive, neighbors(diagonal=True, wrap=wrap))
        self.at_once = synchronous(self.cells)

    def step(self) -> None:
        """Advance one generation: every cell counts its neighbours as they were before."""
        self.at_once.step()


def main() -> None:
    life = Life((64, 64), wrap=True)
    life.cells.alive = np.random.default_rng(0).random((64, 64)) < 0.3
    boards = [life.cells.alive.copy()]
    for _ in range(40):
        life.step()
        boards.append(life.cells.alive.copy())
    print(f"{boards[0].sum()} cells lived at first, and {boards[-1].sum()} after 40 generations.")
    show(animate(boards), "life")


def animate(boards):
    figure, axes = pyplot().subplots(figsize=(3.6, 3.8))
    from matplotlib.animation import FuncAnimation

    image = axes.imshow(boards[0], cmap="binary")
    axes.set(xticks=[], yticks=[])

    def draw(generation):
        image.set_data(boards[generation])
        axes.set_title(f"Generation {generation}")

    return FuncAnimation(figure, draw, len(boards), interval=120)


if __name__ == "__main__":
    main()
