"""Layers in continuous time, against `solve_ivp` with a NumPy right-hand side."""

from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.harness import Case, Row, agree
from examples.oja import FREQUENCY, Oja
from jlayer_py.hopfield import GradedHopfieldNet

#: The default tolerances of `integrate`, and those of `solve_ivp`.
TOLERANCES, SCIPY_TOLERANCES = {"rtol": 1e-6, "atol": 1e-9}, {"rtol": 1e-3, "atol": 1e-6}
PHASES, TAU = 2 * np.pi * np.arange(10) / 10, 0.2e-3
START = np.array([0.5] + [0.0] * 9)


def oja_by_numpy(times, **options):
    omega = 2 * np.pi * FREQUENCY

    def rates(t, w):
        x = np.cos(omega * t + PHASES)
        y = w @ x
        return y / TAU * (x - y * w)

    return solve_ivp(rates, (0.0, times[-1]), START, t_eval=times, **options).y.T


def oja_exact(times):
    """The weights to about 1e-11. Within 10 ms they reach a cycle that has the period of the input."""
    folded, places = np.unique(np.minimum(times, 0.01 + times % (1 / FREQUENCY)), return_inverse=True)
    return oja_by_numpy(folded, method="DOP853", rtol=1e-13, atol=1e-14)[places]


def oja(method, **options):
    # The spacing is no multiple of the period, so the error is seen at every phase.
    net, times, found = Oja(PHASES, TAU), np.linspace(0, 5, 1024), {}
    exact = oja_exact(times)

    def ours():
        net.neuron.w = START
        found["ours"] = net.learn(times, method, progress=False, **options)[0]

    def baseline():
        found["baseline"] = oja_by_numpy(times, **SCIPY_TOLERANCES)

    def errors():
        return [abs(found[side] - exact).max() for side in ("ours", "baseline")]

    def check():
        mine, theirs = errors()
        # The same method takes the same steps, but for rounding.
        allowed = theirs * (1.01 if method == "RK45" else 1)
        if not mine <= allowed < 1e-3:
            raise AssertionError(f"the largest error is {mine:.2e}, and that of solve_ivp {theirs:.2e}")

    return Case(ours, baseline, check=check, note=lambda: "error {:.1e} against {:.1e}".format(*errors()))


def graded(n, rule, count=50, gain=10.0, end=20.0):
    rng, net, found = np.random.default_rng(0), GradedHopfieldNet(n, gain, rule=rule), {}
    patterns = rng.choice([-1.0, 1.0], (count, n))
    net.store(patterns)
    probe, weights = patterns[0] * rng.choice([-1, 1], n, p=[0.15, 0.85]), net.weights
    times = np.linspace(0, end, 21)

    def ours():
        found["ours"] = net.recall(probe, t_eval=times, progress=False, **TOLERANCES).outputs

    def baseline():
        run = solve_ivp(
            lambda t, u: weights @ np.tanh(gain * u) - u, (0, end), probe, t_eval=times, **TOLERANCES
        )
        found["baseline"] = np.tanh(gain * run.y.T)

    return Case(ours, baseline, check=lambda: agree(*found.values(), tolerance=1e-7))


def rows():
    row = partial(Row, against="solve_ivp")
    yield row("Oja's rule, 5 s, rk4", partial(oja, "rk4", step=10e-6), target=20)
    yield row("Oja's rule, 5 s, RK45", partial(oja, "RK45", **SCIPY_TOLERANCES), target=1)
    yield row("Graded network, 1,000 units", partial(graded, 1000, "hebb"), target=1)
    yield row("Graded network, 1,000 units, real weights", partial(graded, 1000, "storkey"), target=1)
