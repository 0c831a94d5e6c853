"""A perceptron learns a line that separates two clouds of points."""

import numpy as np

from jlayer_py import Layer, Links, Vector, full, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.plotting import pyplot, show


@layer_unit
class Sensor:
    value: float = layer_field(default=0.0)


@layer_unit
class ThresholdUnit:
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    bias: float = layer_field(default=0.0)

    @layer_method
    def answer(self) -> int:
        return 1 if self.weight @ self.input + self.bias > 0 else -1

    @layer_method
    def learn(self, label: int) -> bool:
        """Rosenblatt's rule: after a mistake, move towards the right answer. Return whether it was one."""
        if abs(label) != 1:
            raise ValueError("a label must be 1 or -1; for labels 0 and 1, pass 2 * labels - 1")
        wrong = self.answer() != label
        if wrong:
            self.weight += label * self.input
            self.bias += label
        return wrong


class Perceptron:
    """One threshold unit that reads a row of sensors."""

    def __init__(self, inputs: int) -> None:
        self.sensors = Layer[Sensor](inputs)
        self.output = Layer[ThresholdUnit](1)
        self.output.input.connect(self.sensors.value, full)

    @layer_program
    def train(self, points, labels, epochs: int = 100) -> bool:
        """Learn the labels, 1 or -1. Return whether an epoch without a mistake came within the limit."""
        for _ in range(epochs):
            mistakes = 0
            for i in range(len(points)):
                self.sensors.value = points[i]
                mistakes += self.output.learn(labels[i]).sum()
            if mistakes == 0:
                return True
        return False

    def classify(self, point) -> int:
        self.sensors.value = point
        return int(self.output.answer()[0])


def main() -> None:
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 1], 80)
    points = rng.normal(2 + np.outer(labels, [1.0, 0.7]), 0.45)
    net = Perceptron(2)
    print("The clouds are separated." if net.train(points, labels) else "No separating line was found.")
    show(draw(points, labels, net.output.weight.copy(), net.output.bias[0]), "perceptron")


def draw(points, labels, weight, bias):
    figure, axes = pyplot().subplots(figsize=(4, 3.6), layout="constrained")
    for label, marker in ((1, "o"), (-1, "s")):
        axes.plot(*points[labels == label].T, marker, markersize=4, label=f"label {label}")
    x, y = np.meshgrid(axes.get_xlim(), axes.get_ylim())
    axes.contour(x, y, weight[0] * x + weight[1] * y + bias, [0], colors="black")
    axes.set(title="The learned boundary", xlabel="input 0", ylabel="input 1")
    axes.legend()
    return figure


if __name__ == "__main__":
    main()
