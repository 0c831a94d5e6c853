"""`integrate`, and the trajectory that it returns."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.dynamics import adaptive, fixed
from jlayer_py.dynamics.inputs import legs_of
from jlayer_py.dynamics.system import IntegrationError, System, field_layers
from jlayer_py.tables import require_unmasked


@dataclass(frozen=True, repr=False, eq=False)
class Trajectory:
    """What `integrate` recorded. Every array has time as its first axis.

    Attributes
    ----------
    t
        The output times.
    states
        An array of shape `(len(t), *field.shape)`, or a list of them if `state` was a list.
    observed
        The same for `observe`, or None.
    solution
        What `solve_ivp` gave for the flat state, with `nfev`, `t_events` and `sol`; None for a fixed step.
    """

    t: np.ndarray
    states: Any
    observed: Any = None
    solution: Any = None

    def __repr__(self) -> str:
        parts = [f"{len(self.t):,} times" + (f" from {self.t[0]:g} to {self.t[-1]:g}" if len(self.t) else "")]
        for name, arrays in (("states", self.states), ("observed", self.observed)):
            if arrays is not None:
                parts.append(
                    f"{name} {[a.shape for a in arrays] if isinstance(arrays, list) else arrays.shape}"
                )
        return f"<Trajectory: {', '.join(parts)}>"


def integrate(
    rates: Callable[[float], Any],
    state: Any,
    t_span: tuple[float, float],
    method: Any = "RK45",
    *,
    t_eval: Any = None,
    observe: Any = None,
    breaks: Any = None,
    progress: bool = True,
    **options: Any,
) -> Trajectory:
    """Solve d(state)/dt = rates(t) from the layer's present state, and leave the layer at the final one.

    Parameters
    ----------
    rates
        A function of time that reads the state from the layer and returns its rate of change, with one array
        for each state field. It must depend on time and state alone. If it is a `layer_program`, the
        fixed-step methods run wholly compiled.
    state
        A field layer of floats, or a list of them.
    t_span
        The first and the last time. Time may run backwards.
    method
        "RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA" or an `OdeSolver` class, for SciPy's `solve_ivp`;
        or "euler", "rk2" (the midpoint method) or "rk4".
    t_eval
        The times to record, which need not fall on steps. By default every step is recorded.
    observe
        Another field layer to record, or a list of them. `rates` brings them up to date at each output time.
    breaks
        The times at which the input jumps, such as the two ends of a pulse. No step crosses one.
    progress
        Whether a run that takes more than two seconds shows a bar.
    **options
        `step`, the step size of "euler", "rk2" and "rk4"; or the options of `solve_ivp`, where `rtol` is 1e-6
        and `atol` 1e-9 by default. If `rates` reads the time, `max_step` is by default a thousandth of the
        span, or the mean gap in `t_eval` if that is shorter.

    Returns
    -------
    Trajectory
        With `t`, `states` and `observed`.

    Raises
    ------
    IntegrationError
        If the solver fails or the state stops being finite. After this or any other exception, Ctrl-C
        included, the layer holds the last accepted state.
    """
    start, end = _span(t_span)
    times = None if t_eval is None else _output_times(t_eval, start, end)
    legs = legs_of(start, end, breaks)
    watched = () if observe is None else field_layers(observe, "observe")
    if not isinstance(method, type) and method not in (names := (*adaptive.METHODS, *fixed.METHODS)):
        raise ValueError(f"method must be one of {', '.join(map(repr, names))}; got {method!r}")
    is_fixed = method in fixed.METHODS
    solver: Any = fixed.step_size(method, options) if is_fixed else adaptive.solver_class(method, options)
    system, solution, observed = System(rates, state, start), None, None
    # An overflow matters only if it reaches an accepted state, and that is reported with its time.
    with np.errstate(all="ignore"):
        try:
            system.check(end)
            if is_fixed:
                times, states = fixed.solve(system, legs, times, method, solver, progress)
            else:
                times, states, solution = adaptive.solve(system, legs, times, solver, options, progress)
            if observe is not None:
                tables = system.observe(watched, times, states)
                observed = tables if isinstance(observe, list | tuple) else tables[0]
            system.slope(system.t, system.y)
        except BaseException as error:
            system.restore()
            if isinstance(error, IntegrationError):
                error.t = system.t
            error.add_note(f"integrate left the layer at its state for t = {system.t:.10g}.")
            raise
    return Trajectory(times, system.split(states), observed, solution)


def _span(t_span: Any) -> tuple[float, float]:
    try:
        start, end = map(float, t_span)
    except (TypeError, ValueError):
        start = end = np.nan
    if not np.isfinite(end - start):
        raise ValueError(f"t_span must be two finite times, as in (0.0, 5.0); got {reprlib.repr(t_span)}")
    return start, end


def _output_times(t_eval: Any, start: float, end: float) -> np.ndarray:
    require_unmasked(t_eval, "t_eval")
    times = np.asarray(t_eval, float)
    if times.ndim != 1:
        raise ValueError(f"t_eval must be a flat sequence of times, got shape {times.shape}")
    # np.arange(0, end + dt, dt) can pass the end by a rounding error.
    inside = np.clip(times, min(start, end), max(start, end))
    if (outside := ~(abs(times - inside) <= 1e-9 * abs(end - start))).any():
        raise ValueError(f"t_eval must lie between {start:g} and {end:g}, but holds {times[outside][0]:g}")
    if (np.diff(inside) * np.sign(end - start) <= 0).any():
        raise ValueError(f"t_eval must be in order from {start:g} to {end:g}, with no time twice")
    return inside
