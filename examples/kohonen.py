"""A Kohonen map unfolds over a ring of samples. A layer of one unit picks each sample's winner."""

import math
from dataclasses import dataclass

import numpy as np

from jlayer_py import Layer, Links, Vector, full, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.plotting import pyplot, show


@dataclass
class Place:
    row: int = 0
    column: int = 0


@layer_unit
class MapUnit:
    """A point in the plane of the samples, with a fixed place on the map's grid."""

    weight: Vector[float] = layer_field(size=2)
    distance: float = layer_field(default=0.0)
    winner: Links[Place] = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def measure(self, sample) -> None:
        """Find the squared distance to the sample."""
        self.distance = (sample[0] - self.weight[0]) ** 2 + (sample[1] - self.weight[1]) ** 2

    @layer_method
    def adapt(self, sample, radius: float, eta: float, decay: float) -> None:
        """Move towards the sample, the less the farther this unit is from the winner on the grid."""
        winner = self.winner[0]
        apart = math.sqrt((self.ix[0] - winner.row) ** 2 + (self.ix[1] - winner.column) ** 2)
        if apart < radius:
            self.weight += eta * math.exp(-decay * apart) * (sample - self.weight)


@layer_unit
class Judge:
    """Reads every map unit's distance."""

    distances: Links[float] = layer_field()
    winner: Place = layer_field()

    @layer_method
    def pick(self, columns: int) -> None:
        """The nearest unit wins; the first, on a tie."""
        nearest = np.argmin(self.distances)
        self.winner.row = nearest // columns
        self.winner.column = nearest % columns


class Kohonen:
    """A two-dimensional map of points in the plane."""

    def __init__(self, shape: tuple[int, int], rng=None) -> None:
        self.map = Layer[MapUnit](shape)
        self.judge = Layer[Judge](1)
        self.judge.distances.connect(self.map.distance, full)
        self.map.winner.connect(self.judge.winner, full)
        self.map.weight = np.random.default_rng(rng).uniform(-0.1, 0.1, (*shape, 2))

    @layer_program
    def train(self, samples, radius: float = 4.0, eta: float = 0.2, decay: float = 0.5) -> None:
        """Show each row of the array `samples` once, in order."""
        for sample in samples:
            self.map.measure(sample)
            self.judge.pick(self.map.shape[1])
            self.map.adapt(sample, radius, eta, decay)


def main(shape=(12, 12), count=3000) -> None:
    rng = np.random.default_rng(0)
    angle, length = rng.uniform(0, 2 * np.pi, count), np.sqrt(rng.uniform(0.25, 1, count))
    samples = np.column_stack([length * np.cos(angle), length * np.sin(angle)])
    net = Kohonen(shape, rng)
    stages = {"At first": net.map.weight.copy()}
    net.train(samples[: count // 3], radius=8.0, eta=0.3, decay=0.4)
    stages["Ordered by a wide radius"] = net.map.weight.copy()
    net.train(samples[count // 3 :], radius=2.5, eta=0.2, decay=1.0)
    stages["Refined by a narrow one"] = net.map.weight.copy()
    for title, weight in stages.items():
        nearest = np.linalg.norm(samples[:, None] - weight.reshape(-1, 2), axis=2).min(axis=1)
        print(f"{title}, the nearest unit is {nearest.mean():.2f} from a sample on average.")
    show(draw(samples, stages), "kohonen")


def draw(samples, stages):
    figure, panels = pyplot().subplots(1, len(stages), figsize=(8.4, 3.1), layout="constrained")
    for axes, (title, weight) in zip(panels, stages.items()):
        axes.plot(*samples.T, ".", color="0.8", markersize=2)
        x, y = weight[..., 0], weight[..., 1]
        axes.plot(x, y, x.T, y.T, color="tab:blue", linewidth=1)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    return figure


if __name__ == "__main__":
    main()
