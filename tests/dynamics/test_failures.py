"""Bad input is refused with the layer untouched; a failure leaves the last accepted state."""

import math
import signal
import threading

import numpy as np
import pytest

from jlayer_py import IntegrationError, integrate, layer_program
from tests.dynamics.models import ADAPTIVE, FIXED, cells, options, power_law


@pytest.mark.parametrize(
    "change, error, message",
    [
        *(
            ({"method": "rk4", "step": step}, ValueError, "above zero")
            for step in (0, -1, math.nan, math.inf, "1")
        ),
        ({"method": "rk4"}, ValueError, "needs the size of its steps"),
        ({"method": "rk4", "step": 1e-30}, ValueError, "lost in rounding"),
        ({"method": "rk4", "step": 1e-14}, MemoryError, "t_eval"),
        ({"method": "rk4", "step": 0.1, "rtol": 1e-3}, TypeError, "no other option, got rtol"),
        ({"step": 0.1}, ValueError, "'RK45' chooses its own steps"),
        ({"method": "rk45"}, ValueError, "'RK45'.*'rk4'; got 'rk45'"),
        ({"rtol": math.nan}, ValueError, "rtol must be finite"),
        ({"args": (1,)}, TypeError, "takes the time alone"),
        *(({"t_span": span}, ValueError, "two finite times") for span in (5, (0, 1, 2), (0, math.inf))),
        ({"t_eval": [0, 2]}, ValueError, "between 0 and 1, but holds 2"),
        ({"t_eval": [math.nan]}, ValueError, "holds nan"),
        ({"t_eval": [0.5, 0.2]}, ValueError, "in order"),
        ({"t_eval": 100}, ValueError, "flat sequence"),
        ({"observe": np.zeros(4)}, TypeError, "observe takes a field layer"),
        ({"rates": np.zeros((2, 2))}, TypeError, "function of time"),
        ({"rates": lambda t: np.zeros(4)}, ValueError, r"shape \(2, 2\) for Cell.u, got \(4,\)"),
        ({"rates": lambda t: np.zeros(2)}, ValueError, r"got \(2,\)"),
        ({"rates": lambda t: None}, TypeError, "return missing"),
        ({"rates": lambda t: np.ones((2, 2), complex)}, TypeError, "real numbers"),
        ({"rates": lambda t: np.full((2, 2), np.nan)}, IntegrationError, "starting state, at t = 0"),
    ],
)
def test_bad_arguments_are_refused(change, error, message):
    layer = cells()
    with pytest.raises(error, match=message):
        integrate(**{"rates": power_law(layer), "state": layer.u, "t_span": (0, 1)} | change)
    assert (layer.u == 1).all()


@pytest.mark.parametrize(
    "state, error, message",
    [
        (lambda layer: layer.count, TypeError, "Cell.count holds int64.*float"),
        (lambda layer: [layer.u, layer.on], TypeError, "Cell.on holds bool"),
        (lambda layer: layer.u[0], TypeError, "snapshot"),
        (lambda layer: layer, TypeError, "field layer"),
        (lambda layer: [], ValueError, "empty"),
        (lambda layer: [layer.u, layer[0].u], ValueError, "each value once"),
        (lambda layer: [layer.u, layer.p, layer.trio], ValueError, "list of 3 arrays"),
    ],
)
def test_bad_state_is_refused(state, error, message):
    layer = cells()
    with pytest.raises(error, match=message):
        integrate(power_law(layer), state(layer), (0, 1))
    assert (layer.u == 1).all()


def test_a_start_that_is_not_finite_is_refused():
    layer = cells()
    layer.u[0, 1] = math.nan
    with pytest.raises(ValueError, match="Cell.u must start finite"):
        integrate(power_law(layer), layer.u, (0, 1))


def test_a_program_with_the_wrong_shape_gets_the_same_error():
    layer = cells()
    with pytest.raises(ValueError, match=r"shape \(2, 2, 3\) for Cell.trio, got \(2, 2\)"):
        integrate(power_law(layer), layer.trio, (0, 1), "rk4", step=0.1)


@pytest.mark.parametrize("start", [0.0, 1.0, -30.0])
def test_stale_reads_are_refused_even_in_saturation(engine, start):
    layer = cells()
    layer.u, layer.v = start, math.tanh(50 * start)

    @layer_program
    def rates(t):
        return layer.fire_and_read()

    with pytest.raises(ValueError, match="stale"):
        integrate(rates, layer.u, (0, 1))
    assert (layer.u == start).all()


def test_noise_and_writing_the_state_are_refused():
    def overwriting(t):
        layer.u *= 0.5
        return -layer.u

    layer, rng = cells(), np.random.default_rng(0)
    with pytest.raises(ValueError, match="only on time and state"):
        integrate(lambda t: rng.random((2, 2)), layer.u, (0, 1))
    with pytest.raises(ValueError, match="changed a state field"):
        integrate(overwriting, layer.u, (0, 1))
    assert (layer.u == 1).all()


@pytest.mark.parametrize("method", ADAPTIVE + FIXED)
@pytest.mark.parametrize("overflow", ["raises", "gives infinity"])
def test_a_blow_up_names_its_time(method, overflow):
    layer = cells()
    rates = power_law(layer, 1.0, 2.0) if overflow == "raises" else lambda t: layer.u**2
    loose = {"rtol": 1e-3} if method in ADAPTIVE else {}
    with pytest.raises(IntegrationError) as caught:
        integrate(rates, layer.u, (0, 2), **options(method), **loose)
    assert 0.98 < caught.value.t < 1.15 and f"t = {caught.value.t:.10g}" in str(caught.value)
    assert np.isfinite(layer.u).all() and (layer.u > 100).all()


@pytest.mark.parametrize("method", ADAPTIVE + FIXED)
def test_rates_that_turn_nan_leave_the_last_accepted_state(method):
    layer = cells()
    with pytest.raises(IntegrationError) as caught:
        integrate(lambda t: layer.u * (-1 if t < 0.9 else np.nan), layer.u, (0, 1), **options(method))
    assert 0.6 < caught.value.t < 0.91
    np.testing.assert_allclose(layer.u, math.exp(-caught.value.t), rtol=1e-2)


def test_a_trial_step_that_overflows_is_tried_again():
    layer = cells()
    integrate(power_law(layer, -1.0, 9.0), layer.u, (0, 100), first_step=100)
    np.testing.assert_allclose(layer.u, 801 ** (-1 / 8), rtol=1e-5)


def time_left_at(error):
    return float(error.__notes__[-1].rpartition("= ")[2].rstrip("."))


@pytest.mark.parametrize("method", ["RK45", "LSODA", "rk4"])
def test_an_exception_in_rates_keeps_its_type(method):
    def rates(t):
        if t > 0.8:
            raise KeyError("no input")
        return -layer.u

    layer = cells()
    with pytest.raises(KeyError) as caught:
        integrate(rates, layer.u, (0, 1), **options(method))
    assert 0.3 < time_left_at(caught.value) <= 0.8
    np.testing.assert_allclose(layer.u, math.exp(-time_left_at(caught.value)), rtol=1e-5)


@pytest.mark.parametrize(
    "choice", [{"max_step": 1e-7}, {"method": "LSODA", "max_step": 1e-7}, {"method": "rk4", "step": 1e-9}]
)
def test_ctrl_c_stops_a_solver_at_an_accepted_state(choice):
    def interrupt():
        while not over.wait(0.01):
            if 0.1 < layer.u[0, 0] < 1 - 1e-5:
                return signal.raise_signal(signal.SIGINT)

    layer = cells()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    over, watcher = threading.Event(), threading.Thread(target=interrupt)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            watcher.start()
            integrate(power_law(layer), layer.u, (0, 1000), t_eval=[], **choice)
    finally:
        over.set()
        watcher.join()
        signal.signal(signal.SIGINT, handler)
    # One percent of the run is one compiled call, so this also shows that the call itself was cut short.
    assert 0 < time_left_at(caught.value) < 10
    np.testing.assert_allclose(layer.u, math.exp(-time_left_at(caught.value)), rtol=1e-8)
    np.testing.assert_allclose(layer.v, np.tanh(5 * layer.u), rtol=1e-14)
