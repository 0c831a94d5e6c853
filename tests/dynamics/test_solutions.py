"""`integrate` finds the solutions that mathematics and SciPy give, and records what it is asked to."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy.integrate import DOP853, solve_ivp

from jlayer_py import Layer, integrate, layer_program, neighbors, progress
from tests.dynamics.models import ADAPTIVE, Cell, cells, options, power_law

both_kinds = pytest.mark.parametrize("method", ["RK45", "rk4"])


@pytest.mark.parametrize("method", [*ADAPTIVE, DOP853, "rk2", "rk4"])
def test_decay_reaches_one_over_e_and_leaves_the_layer_there(engine, method):
    layer = cells()
    run = integrate(power_law(layer), layer.u, (0, 1), **options(method))
    assert (run.t[0], run.t[-1], run.states.shape, run.observed) == (0, 1, (len(run.t), 2, 2), None)
    np.testing.assert_allclose(run.states[-1], 0.36788, atol=1e-5)
    assert (run.states[0] == 1).all() and (layer.u == run.states[-1]).all()
    np.testing.assert_allclose(layer.v, np.tanh(5 * layer.u), rtol=1e-14)


@pytest.mark.parametrize("method, ratio", [("euler", 2), ("rk2", 4), ("rk4", 16)])
@pytest.mark.parametrize("time", [1.0, 1 - 1e-3 * math.pi])
def test_halving_the_step_shows_the_order_on_and_between_steps(method, ratio, time):
    def error(step):
        layer = cells()
        run = integrate(power_law(layer), layer.u, (0, 1), method, step=step, t_eval=[time])
        return run.states[0, 0, 0] - math.exp(-time)

    assert error(0.02) / error(0.01) == pytest.approx(ratio, rel=0.03)


@pytest.mark.parametrize("method", [*ADAPTIVE, "rk4"])
def test_a_driven_network_agrees_with_solve_ivp_on_numpy(method):
    rng, layer, times = np.random.default_rng(0), cells(), np.linspace(0, 2, 7)
    matrix, start = rng.normal(size=(4, 4)) * (1 - np.eye(4)), rng.normal(size=4)
    layer.weight, layer.u = matrix, start.reshape(2, 2)

    def rates(t):
        layer.fire()
        return layer.coupled(t)

    def by_numpy(t, u):
        return -u + matrix @ np.tanh(5 * u) + np.sin(t)

    free = {} if method == "rk4" else {"max_step": np.inf}
    run = integrate(rates, layer.u, (0, 2), t_eval=times, **options(method, 1e-3), **free)
    defaults = {"method": method, "rtol": 1e-6, "atol": 1e-9}
    same = defaults if method != "rk4" else {"rtol": 1e-12, "atol": 1e-12}
    expected = solve_ivp(by_numpy, (0, 2), start, t_eval=times, **same)
    np.testing.assert_array_equal(run.t, times)
    np.testing.assert_allclose(run.states.reshape(7, 4), expected.y.T, atol=1e-8)


@pytest.mark.parametrize("method, decorate", [("rk4", lambda f: f), ("RK45", layer_program)])
def test_several_fields_vectors_and_live_rates(method, decorate):
    layer = cells()

    @decorate
    def rates(t):
        return [layer.p, -layer.u, -layer.trio, layer.dweight_dt(), -layer.narrow]

    state = [layer.u, layer.p, layer.trio, layer.weight, layer.narrow]
    run = integrate(rates, state, (0, 1), t_eval=[0.5, 1], **options(method))
    assert [array.shape for array in run.states] == [(2, *field.shape) for field in state]
    finals = math.cos(1), -math.sin(1), math.exp(-1), math.exp(-2), math.exp(-1)
    for field, array, final in zip(state, run.states, finals):
        np.testing.assert_allclose([field, array[-1]], final, atol=1e-6)


@both_kinds
def test_a_selection_and_uneven_links_can_be_the_state(method):
    layer = cells(4, neighbors(diagonal=False))
    part = layer[[3, 1]]
    integrate(lambda t: (-part.u, -layer.weight), (part.u, layer.weight), (0, 1), **options(method))
    np.testing.assert_allclose(layer.u, np.exp([0, -1, 0, -1]), atol=1e-6)
    np.testing.assert_allclose(layer.weight, np.full(6, math.exp(-1)), atol=1e-6)


@both_kinds
def test_rates_may_reuse_one_array(method):
    layer, buffer = cells(), np.empty((2, 2))
    integrate(lambda t: np.negative(layer.u, out=buffer), layer.u, (0, 1), **options(method))
    np.testing.assert_allclose(layer.u, math.exp(-1), atol=1e-6)


@both_kinds
def test_observed_fields_belong_to_the_output_times(engine, method):
    layer, times = cells(), np.array([0, 0.123, 0.7777])
    run = integrate(
        power_law(layer), layer.u, (0, 1), t_eval=times, observe=[layer.v, layer.on], **options(method)
    )
    np.testing.assert_allclose(run.observed[0][:, 0, 0], np.tanh(5 * np.exp(-times)), atol=1e-6)
    assert run.observed[1].dtype == bool and run.observed[1][:, 1, 1].tolist() == [True, True, False]
    np.testing.assert_allclose(layer.v, math.tanh(5 / math.e), atol=1e-6)
    assert repr(run) == (
        "<Trajectory: 3 times from 0 to 0.7777, states (3, 2, 2), observed [(3, 2, 2), (3, 2, 2)]>"
    )


@both_kinds
@pytest.mark.parametrize(
    "span, t_eval",
    [((1, 0), None), ((1, -1), [1, 0.333, -1]), ((2, 2), None), ((0, 1), []), ((0, 0.3), np.arange(4) * 0.1)],
)
def test_backward_empty_and_rounded_times(method, span, t_eval):
    layer = cells()
    run = integrate(power_law(layer), layer.u, span, t_eval=t_eval, **options(method))
    assert t_eval is None or len(run.t) == len(t_eval)
    np.testing.assert_allclose(run.states[:, 0, 0], np.exp(span[0] - run.t), rtol=1e-5)
    np.testing.assert_allclose(layer.u, math.exp(span[0] - span[1]), rtol=1e-5)


@pytest.mark.parametrize(
    "end, step, times", [(1, 0.4, [0, 0.4, 0.8, 1]), (0.07, 0.01, np.arange(8) / 100), (1, 5, [0, 1])]
)
def test_the_last_step_lands_on_the_end(end, step, times):
    layer = cells()
    run = integrate(power_law(layer), layer.u, (0, end), "euler", step=step)
    np.testing.assert_allclose(run.t, times)
    np.testing.assert_allclose(layer.u, np.prod(1 - np.diff(times)))


def test_output_times_do_not_change_a_fixed_step_solution():
    one, other = cells(), cells()
    integrate(power_law(one), one.u, (0, 1), "rk2", step=0.1)
    integrate(power_law(other), other.u, (0, 1), "rk2", step=0.1, t_eval=np.linspace(0, 0.9, 47))
    assert (one.u == other.u).all()


def test_a_terminal_event_leaves_the_layer_at_the_event():
    def halved(t, y):
        return y[0] - 0.5

    layer, halved.terminal = cells(), True
    run = integrate(power_law(layer), layer.u, (0, 5), events=halved, t_eval=[0, 0.5, 4])
    assert run.t.tolist() == [0, 0.5] and run.solution.t_events[0] == pytest.approx(math.log(2))
    np.testing.assert_allclose(layer.u, 0.5)


@pytest.mark.parametrize("choice", [{"max_step": 1e-3}, {"method": "rk4", "step": 1e-3}])
def test_with_t_eval_memory_follows_the_output(choice):
    layer = Layer[Cell]((20, 50))
    integrate(power_law(layer), layer.u, (0, 0.01), t_eval=[0], **choice)
    tracemalloc.start()
    try:
        integrate(power_law(layer), layer.u, (0, 0.5), t_eval=[0.25, 0.5], **choice)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 500 * 8 * len(layer) / 10


def test_a_program_that_opts_out_of_compiling_runs_as_python():
    layer, seen = cells(), []

    @layer_program(compile=False)
    def rates(t):
        seen.append(t)
        return -layer.u

    integrate(rates, layer.u, (0, 1), "rk2", step=0.5)
    assert seen[-5:] == [0, 0.25, 0.5, 0.75, 1]


def test_equations_with_a_narrow_domain_pass_the_check_for_stale_values():
    layer = cells(1)
    integrate(lambda t: [math.sqrt(layer.u[0])], layer.u, (0, 2))
    assert layer.u[0] == pytest.approx(4)


@both_kinds
def test_only_a_slow_run_shows_a_bar(method, monkeypatch, capsys):
    for delay, wanted, shown in [(1e9, True, False), (0, True, True), (0, False, False)]:
        layer = cells()
        monkeypatch.setattr(progress, "DELAY", delay)
        integrate(power_law(layer), layer.u, (0, 1), progress=wanted, **options(method))
        assert ("integrate" in capsys.readouterr().err) == shown


def test_one_array_for_several_fields_is_refused_where_its_rows_could_be_units():
    layer = Layer[Cell](2)
    with pytest.raises(ValueError, match="split its result"):
        integrate(lambda t: np.ones((2, 2)), [layer.u, layer.p], (0, 1))
    with pytest.raises(TypeError, match="rates takes the time alone"):
        integrate(lambda t, y: y, layer.u, (0, 1))
    layer = Layer[Cell](3)
    integrate(lambda t: np.array([[1.0] * 3, [2.0] * 3]), [layer.u, layer.p], (0, 1))
    assert np.allclose([layer.u, layer.p], 2)
