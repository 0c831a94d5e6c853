"""A solver meets every input, and an event sees the state that it is asked about."""

import functools
import math

import numpy as np
import pytest

from jlayer_py import Layer, integrate, layer_field, layer_method, layer_program, layer_unit

ADAPTIVE = ["RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA"]
PEAK = 100 * (1 - math.exp(-0.1))


@layer_unit
class Cell:
    v: float = layer_field()
    doubled: float = layer_field()

    @layer_method
    def pulsed(self, t):
        return -self.v / 10 + 10 * (50 <= t < 51)

    @layer_method
    def resting(self, t):
        return -self.v


@pytest.fixture
def cell():
    return Layer[Cell](1)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_a_pulse_into_a_resting_cell_is_not_stepped_over(cell, method):
    run = integrate(cell.pulsed, cell.v, (0, 100), method)
    assert run.states.max() == pytest.approx(PEAK, rel=1e-3)


def test_dense_output_times_shorten_the_steps(cell):
    integrate(cell.pulsed, cell.v, (0, 5000), t_eval=np.linspace(0, 5000, 6001))
    assert cell.v[0] != 0


class Rates:
    def __init__(self, cell):
        self.cell = cell

    def __call__(self, t):
        return -self.cell.v

    def timed(self, t):
        return (lambda: 0 * t - self.cell.v)()


@pytest.mark.parametrize(
    ("make", "limited"),
    [
        (lambda cell: lambda t: -cell.v, False),
        (lambda cell: cell.resting, False),
        (lambda cell: layer_program(lambda t: -cell.v), False),
        (lambda cell: functools.partial(lambda layer, t: -layer.v, cell), False),
        (Rates, False),
        (lambda cell: Rates(cell).timed, True),
        (lambda cell: lambda *args: -cell.v, True),
        (lambda cell: lambda t: 0 * locals()["t"] - cell.v, True),
    ],
)
def test_steps_are_limited_unless_the_rates_never_read_the_time(cell, make, limited):
    cell.v = 1
    assert (len(integrate(make(cell), cell.v, (0, 1)).t) > 1000) == limited
    assert len(integrate(make(cell), cell.v, (0, 1), max_step=np.inf).t) < 50


@pytest.mark.parametrize("method", [*ADAPTIVE, "rk4"])
@pytest.mark.parametrize("end", [100, -100])
def test_no_step_crosses_a_break(cell, method, end):
    """The pulse is far shorter than any step that would be taken without the breaks."""
    on, off = 0.5037 * end, 0.5037 * end + math.copysign(1e-3, end)
    options = {"step": 1.0} if method == "rk4" else {"max_step": np.inf, "first_step": 1.0}

    def rates(t):
        return 0 * cell.v + 1000 * (min(on, off) <= t < max(on, off))

    run = integrate(rates, cell.v, (0, end), method, breaks=[off, on, 500, 0], **options)
    assert {on, off} <= set(run.t.tolist()) and (np.diff(run.t) * end > 0).all() and run.t[-1] == end
    assert cell.v[0] == pytest.approx(end / 100, rel=1e-8)
    cell.v, times = 0, np.array([0, on, (on + off) / 2, off, end])
    run = integrate(rates, cell.v, (0, end), method, breaks=[on, off], t_eval=times, **options)
    assert run.states.ravel() == pytest.approx(np.array([0, 0, 0.5, 1, 1]) * end / 100, rel=1e-8, abs=1e-12)


def test_a_compiled_run_keeps_to_its_breaks(cell):
    rates = layer_program(lambda t: cell.pulsed(t))
    run = integrate(rates, cell.v, (0, 100), "rk4", step=0.7, breaks=[50, 51])
    assert run.states.max() == pytest.approx(PEAK, rel=1e-6)


@pytest.mark.parametrize("breaks", [[np.nan], "soon", [[1], [2, 3]]])
def test_bad_breaks_are_refused(cell, breaks):
    with pytest.raises(ValueError, match="breaks must be a list of times"):
        integrate(cell.pulsed, cell.v, (0, 100), breaks=breaks)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_an_event_reads_the_layer_and_what_the_rates_work_out(cell, method):
    def rates(t):
        cell.doubled = 2 * cell.v
        return 2 - cell.v

    def stop(t, y):
        return cell.doubled[0] - 3

    stop.terminal = True
    run = integrate(rates, cell.v, (0, 3), method, events=[lambda t, y: cell.v[0] - 1, stop], breaks=[1])
    assert np.concatenate(run.solution.t_events) == pytest.approx(np.log([2, 4]), rel=1e-4)
    assert cell.v[0] == pytest.approx(1.5)


@pytest.mark.parametrize("end", [1, 0.3, 0.1 + 0.2])
def test_breaks_that_differ_by_rounding_are_one(cell, end):
    integrate(lambda t: (t < 0.3) + 0 * cell.v, cell.v, (0, end), "LSODA", breaks=[0.3, 0.1 + 0.2])
    assert cell.v[0] == pytest.approx(0.3, rel=1e-12)


def test_rates_that_latch_late_in_the_run_are_refused(cell):
    def rates(t):
        if t >= 3:
            cell.doubled = 1
        return cell.doubled - cell.v

    with pytest.raises(ValueError, match="only on time and state"):
        integrate(rates, cell.v, (0, 4))
