"""How each solver's error falls with its step, and what a stiff system does to an explicit solver."""

import math

import numpy as np

from jlayer_py import Layer, integrate, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.plotting import pyplot, show


@layer_unit
class Follower:
    """Relaxes towards cos(t) at its own rate: u(t) = cos(t) + (u(0) - 1) exp(-rate t)."""

    u: float = layer_field(default=0.0)
    rate: float = layer_field()

    @layer_method
    def du_dt(self, t: float) -> float:
        return -self.rate * (self.u - math.cos(t)) - math.sin(t)


def solve(rate, end, method, **options):
    """Return the run, and its error at each time."""
    layer = Layer[Follower](1)
    layer.rate = rate

    @layer_program
    def rates(t):
        return layer.du_dt(t)

    run = integrate(rates, layer.u, (0.0, end), method, **options)
    return run, abs(run.states[:, 0] - np.cos(run.t) + np.exp(-rate * run.t))


def main() -> None:
    steps, errors = 0.5 ** np.arange(1, 16), {}
    for method in ("euler", "rk2", "rk4"):
        errors[method] = [solve(1.0, 2.0, method, step=step)[1].max() for step in steps]
        print(f"{method}: halving the step divides the error by {errors[method][5] / errors[method][6]:.1f}")

    # The fast decay is over at once, yet it limits an explicit solver's step for the whole run.
    stiff = {}
    for method in ("RK45", "Radau"):
        stiff[method], error = solve(1000.0, 10.0, method, rtol=1e-4, atol=1e-7, max_step=np.inf)
        print(f"{method} on the stiff system: {len(stiff[method].t) - 1} steps, error {error.max():.0e}")
    show(draw(steps, errors, stiff), "solver_errors")


def draw(steps, errors, stiff):
    figure, (left, right) = pyplot().subplots(1, 2, figsize=(8.4, 3.4), layout="constrained")
    for method, error in errors.items():
        left.loglog(steps, error, "o-", markersize=3, label=method)
    left.set(title="Error falls until rounding takes over", xlabel="step", ylabel="largest error")
    for method, run in stiff.items():
        right.semilogy(
            run.t[1:], np.diff(run.t), ".-", markersize=3, label=f"{method}: {len(run.t) - 1} steps"
        )
    right.set(title="Stiff system: explicit and implicit", xlabel="t", ylabel="step taken")
    left.legend()
    right.legend()
    return figure


if __name__ == "__main__":
    main()
