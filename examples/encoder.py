"""An n-h-n encoder learns, by backpropagation, to pass n one-hot patterns through h hidden units.

Signals travel forward over connected links. Errors travel back over associated ones.
"""

import math

import numpy as np

from jlayer_py import (
    Layer,
    LayerParam,
    Links,
    Vector,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
)
from jlayer_py.plotting import pyplot, show


@layer_unit
class InputUnit:
    activation: float = layer_field(default=0.0)


@layer_unit
class SigmoidUnit(InputUnit):
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    bias: float = layer_field(default=0.0)

    @layer_method
    def forward(self) -> None:
        self.activation = 1 / (1 + math.exp(-(self.weight @ self.input + self.bias)))

    def delta(self, error: float) -> float:
        return self.activation * (1 - self.activation) * error

    def adjust(self, step: float) -> None:
        self.weight += step * self.input
        self.bias += step


@layer_unit
class HiddenUnit(SigmoidUnit):
    errors_in: Links[float] = layer_field()

    @layer_method
    def backward(self, eta: float) -> None:
        """Learn from the errors that the output units sent."""
        self.adjust(eta * self.delta(sum(self.errors_in)))


@layer_unit
class OutputUnit(SigmoidUnit):
    errors_out: Links[float] = layer_field()

    @layer_method
    def backward(self, target: LayerParam[float], eta: float) -> float:
        """Send each hidden unit its share of the error, then learn. Return the squared error."""
        error = target - self.activation
        delta = self.delta(error)
        self.errors_out = delta * self.weight
        self.adjust(eta * delta)
        return error**2


class Encoder:
    """Three layers, each of which reads all of the one before it."""

    def __init__(self, inputs: int, hidden: int, eta: float = 0.6, rng=None) -> None:
        self.eta, self.patterns = eta, np.eye(inputs)
        self.input = Layer[InputUnit](inputs)
        self.hidden = Layer[HiddenUnit](hidden)
        self.output = Layer[OutputUnit](inputs)
        self.hidden.input.connect(self.input.activation, full)
        self.output.input.connect(self.hidden.activation, full)
        self.output.errors_out.associate(self.hidden.errors_in, full)
        rng = np.random.default_rng(rng)
        for layer in (self.hidden, self.output):
            layer.weight = rng.uniform(-0.5, 0.5, layer.weight.shape)

    @layer_program
    def forward(self, pattern) -> None:
        self.input.activation = pattern
        self.hidden.forward()
        self.output.forward()

    @layer_program
    def epoch(self) -> float:
        """Learn each pattern once. Return the mean distance of the output from its target."""
        total = 0.0
        for pattern in self.patterns:
            self.forward(pattern)
            total += math.sqrt(self.output.backward(pattern, self.eta).sum())
            self.hidden.backward(self.eta)
        return total / len(self.patterns)


def main(inputs=8, hidden=3, epochs=4000) -> None:
    net = Encoder(inputs, hidden, rng=0)
    errors = [net.epoch() for _ in range(epochs)]
    codes = []
    for pattern in net.patterns:
        net.forward(pattern)
        codes.append(net.hidden.activation.copy())
    print(f"The error fell from {errors[0]:.3f} to {errors[-1]:.3f} in {epochs} epochs.")
    show(draw(errors, codes), "encoder")


def draw(errors, codes):
    figure, (left, right) = pyplot().subplots(1, 2, figsize=(7, 3), width_ratios=[3, 1], layout="constrained")
    left.plot(errors)
    left.set(title="Learning", xlabel="epoch", ylabel="mean error", ylim=0)
    figure.colorbar(right.imshow(codes, cmap="Blues", vmin=0, vmax=1), label="activation")
    right.set(title="Codes", xlabel="hidden unit", ylabel="pattern", xticks=range(len(codes[0])))
    return figure


if __name__ == "__main__":
    main()
