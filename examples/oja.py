"""Oja's rule, tau dw/dt = y x - y^2 w with y = w . x, on ten cosines of 1 kHz for five seconds.

With tau = 0.2 ms the weights are faster than the signal. Their norm goes to 1, but they never settle: they
rotate with the input. Sampled once a millisecond they would look converged, so the plots resolve the period.
With tau = 20 ms they average over many periods, and find the input's leading principal component.
"""

import math

import numpy as np

from jlayer_py import (
    Layer,
    Links,
    Vector,
    full,
    integrate,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
)
from jlayer_py.plotting import pyplot, show

FREQUENCY = 1000.0


@layer_unit
class Source:
    phase: float = layer_field()
    x: float = layer_field()

    @layer_method
    def emit(self, t: float) -> None:
        self.x = math.cos(2 * math.pi * FREQUENCY * t + self.phase)


@layer_unit
class Neuron:
    x: Links[float] = layer_field()
    w: Vector[float] = layer_field(per="x")
    y: float = layer_field()

    @layer_method
    def dw_dt(self, tau: float):
        self.y = self.w @ self.x
        return self.y / tau * (self.x - self.y * self.w)


class Oja:
    """One neuron that reads a source for each phase. Its weights start at (0.5, 0, ..., 0)."""

    def __init__(self, phases, tau: float) -> None:
        self.tau = tau
        self.sources, self.neuron = Layer[Source](len(phases)), Layer[Neuron](1)
        self.sources.phase = phases
        self.neuron.x.connect(self.sources.x, full)
        self.neuron.w[0] = 0.5

    @layer_program
    def rates(self, t: float):
        self.sources.emit(t)
        return self.neuron.dw_dt(self.tau)

    def learn(self, times, method="rk4", **options):
        """Return w and y at `times`."""
        span = (0.0, times[-1])
        run = integrate(
            self.rates, self.neuron.w, span, method, t_eval=times, observe=self.neuron.y, **options
        )
        return run.states, run.observed[:, 0]


def main(seconds=5.0, step=10e-6) -> None:
    # Every 10 microseconds for the first and last 3 ms; in between, at times unrelated to the period.
    window = np.linspace(0, 3e-3, 301)
    between = np.random.default_rng(0).uniform(window[-1], seconds - window[-1], 300)
    times = np.unique(np.concatenate([window, between, seconds - window]))

    w, y = Oja(2 * np.pi * np.arange(10) / 10, tau=0.2e-3).learn(times, step=step)
    swing = np.ptp(w[-len(window) :, 0])
    print(
        f"tau = 0.2 ms: |w| = {np.linalg.norm(w[-1]):.3f}, |y| = {abs(y[-1]):.3f}, w[0] swings by {swing:.2f}"
    )

    phases = np.linspace(0, np.pi / 2, 10)
    slow_w, slow_y = Oja(phases, tau=20e-3).learn(times, step=step)
    leading = np.linalg.eigh(np.cos(phases[:, None] - phases))[1][:, -1]
    print(f"tau = 20 ms: w . (leading component) = {abs(slow_w[-1] @ leading):.3f}")
    show(draw(times, len(window), (w, y), (slow_w, slow_y)), "oja")


def draw(times, window, fast, slow):
    figure, panels = pyplot().subplots(
        2, 4, figsize=(11, 4.4), sharex="col", sharey="row", layout="constrained"
    )
    first, last, dots = slice(window), slice(-window, None), {"linestyle": "", "marker": ".", "markersize": 1}
    columns = [
        ("τ = 0.2 ms: the first 3 ms", fast, first, {}),
        ("τ = 0.2 ms: the whole run", fast, slice(None), dots),
        ("τ = 0.2 ms: the last 3 ms", fast, last, {}),
        ("τ = 20 ms, close phases:\nthe last 3 ms", slow, last, {}),
    ]
    for (upper, lower), (title, (w, y), part, style) in zip(panels.T, columns):
        upper.plot(times[part], w[part], linewidth=1, **style)
        upper.plot(times[part], np.linalg.norm(w[part], axis=1), "k--", label="|w|")
        lower.plot(times[part], y[part], color="black", **style)
        upper.set_title(title, fontsize="medium")
        lower.set(xlabel="t (s)", xticks=times[part][[0, -1]])
    panels[0, 0].set_ylabel("w(t)")
    panels[1, 0].set_ylabel("y(t)")
    panels[0, 0].legend(loc="right", bbox_to_anchor=(1, 0.8))
    return figure


if __name__ == "__main__":
    main()
