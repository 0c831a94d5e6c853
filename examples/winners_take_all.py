"""A hundred units inhibit each other until only the five with the largest inputs are on."""

import math

import numpy as np

from jlayer_py import Layer, Links, integrate, layer_field, layer_method, layer_program, layer_unit, others
from jlayer_py.plotting import pyplot, show

GAIN = 20.0


@layer_unit
class Competitor:
    u: float = layer_field()
    v: float = layer_field()
    rivals: Links[float] = layer_field()

    @layer_method
    def fire(self) -> None:
        self.v = (1 + math.tanh(GAIN * self.u)) / 2

    @layer_method
    def du_dt(self, k: int) -> float:
        """The drive is positive while fewer than k rivals are on, so exactly k winners are stable."""
        return -self.u + k - 0.5 - sum(self.rivals)


def compete(inputs, k, duration=3.0):
    """Start each unit at its input, between 0 and 1, and record the potentials and outputs.

    All units obey one equation, so none ever overtakes another: the winners are those that started highest.
    """
    layer = Layer[Competitor](len(inputs))
    layer.rivals.connect(layer.v, others)
    layer.u = inputs

    @layer_program
    def rates(t):
        layer.fire()
        return layer.du_dt(k)

    return integrate(rates, layer.u, (0.0, duration), observe=layer.v)


def main(units=100, k=5, seed=0) -> None:
    inputs = np.random.default_rng(seed).random(units)
    run = compete(inputs, k)
    won = run.observed[-1] > 0.5
    print(f"Winners:        {np.flatnonzero(won)}")
    print(f"Largest inputs: {np.sort(np.argsort(inputs)[-k:])}")
    show(draw(inputs, run, won), "winners_take_all")


def draw(inputs, run, won):
    figure, (left, right) = pyplot().subplots(1, 2, figsize=(8.4, 3.2), layout="constrained")
    left.bar(range(len(inputs)), inputs, color=np.where(won, "crimson", "silver"))
    left.set(title="Inputs, with the winners in red", xlabel="unit")
    right.plot(run.t, run.observed[:, ~won], color="gray", linewidth=1)
    right.plot(run.t, run.observed[:, won], color="crimson", linewidth=1)
    right.set_xscale("symlog", linthresh=0.01)
    right.set(title="Outputs", xlabel="t", xlim=(0, run.t[-1]))
    return figure


if __name__ == "__main__":
    main()
