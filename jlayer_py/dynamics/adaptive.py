"""SciPy's solvers, which choose their own steps."""

import functools
from typing import Any

import numpy as np

from jlayer_py.dynamics.inputs import Leg, longest_step
from jlayer_py.dynamics.system import IntegrationError, System, blow_up
from jlayer_py.progress import Progress

METHODS = ("RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA")
TOLERANCES = {"rtol": 1e-6, "atol": 1e-9}

_ADVICE = "The solution may grow without bound there, or the rates may jump or be undefined."
#: LSODA never gives up at a singularity: it goes on taking steps too short to change the time.
_MOST_IDLE_STEPS = 1000


def solver_class(method: Any, options: dict[str, Any]) -> type:
    """The `OdeSolver` that `method` names, once `options` are found to suit it."""
    import scipy.integrate

    if options.keys() & {"step", "dt"}:
        raise ValueError(
            f"method {method!r} chooses its own steps. Limit them with max_step=, or give step= to 'rk4'."
        )
    if refused := options.keys() & {"args", "vectorized"}:
        raise TypeError(
            f"{min(refused)}= does not apply, since rates takes the time alone and reads the layer"
        )
    for name in TOLERANCES.keys() & options.keys():
        if not np.all(np.isfinite(options[name]) & np.greater_equal(options[name], 0)):
            raise ValueError(f"{name} must be finite and not negative, got {options[name]!r}")
    return getattr(scipy.integrate, method) if isinstance(method, str) else method


def _seeing_the_state(system: System, function: Any) -> Any:
    """An event or `jac` of (t, y), for which the layer is first brought to that state."""

    @functools.wraps(function, updated=())
    def asked(t: float, y: np.ndarray) -> Any:
        system.slope(t, y)
        return function(t, y)

    vars(asked).update({name: getattr(function, name, 0) for name in ("terminal", "direction")})
    return asked


def _with_defaults(system: System, end: float, times: np.ndarray | None, given: Any) -> dict[str, Any]:
    options = {**TOLERANCES, "max_step": longest_step(system.rates, system.t, end, times), **given}
    if (events := options.get("events")) is not None:
        options["events"] = [_seeing_the_state(system, e) for e in ([events] if callable(events) else events)]
    if callable(options.get("jac")):
        options["jac"] = _seeing_the_state(system, options["jac"])
    return options


def solve(
    system: System, legs: list[Leg], times: np.ndarray | None, solver: type, options: Any, progress: bool
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The output times, the flat state at each, and the result of `solve_ivp`."""
    from scipy.integrate import solve_ivp

    leg, ahead, end = legs[0], legs[:0:-1], legs[-1].end
    options = _with_defaults(system, end, times, options)
    # An event function may change a parameter of the rates, which every call must then look up.
    slope, width = system.slope if "events" in options else system.quick_slope(), len(system.y)
    start, first, bar = system.t, system.y, Progress(1000, "integrate", progress)
    overflow: OverflowError | None = None
    idle = 0

    def right_hand_side(t: float, y: np.ndarray) -> np.ndarray:
        nonlocal overflow
        try:
            return slope(leg.low if t < leg.low else leg.high if t > leg.high else t, y)
        except OverflowError as error:
            # Python raises where NumPy gives infinity. A trial step that went too far is tried again shorter.
            overflow = error
            return np.full(width, np.nan)

    def failure(reason: str) -> IntegrationError:
        cause = f" An overflow came first: {overflow}" if overflow else ""
        return IntegrationError(f"{solver.__name__} failed at t = {system.t:.10g}: {reason} {_ADVICE}{cause}")

    class Watched(solver):
        status: str

        def __init__(self, fun: Any, t: float, y: np.ndarray, _: float, **settings: Any) -> None:
            self.settings = settings
            self.start_leg(t, y)

        def start_leg(self, t: float, y: np.ndarray) -> None:
            """Start afresh, since what a solver has learnt before a jump does not hold after it."""
            counts = {name: getattr(self, name, 0) for name in ("nfev", "njev", "nlu")}
            settings = dict(self.settings)
            if len(legs) > 1 and settings.get("first_step"):
                settings["first_step"] = min(settings["first_step"], abs(leg.end - t))
            super().__init__(right_hand_side, t, y, leg.end, **settings)
            for name, count in counts.items():
                setattr(self, name, getattr(self, name) + count)

        def step(self) -> None:
            nonlocal idle, leg
            if ahead and self.t == leg.end:
                leg = ahead.pop()
                self.start_leg(self.t, self.y)
            try:
                message = super().step()
            except ValueError as error:
                # The implicit methods' linear algebra refuses a Jacobian that is not finite.
                if "infs or NaNs" not in str(error):
                    raise
                raise failure("the rates are not finite.") from error
            if self.status == "failed":
                raise failure(message)
            if np.count_nonzero(np.isfinite(self.y)) < width:
                raise blow_up(system.t, _ADVICE) from overflow
            idle = idle + 1 if self.t == system.t else 0
            if idle > _MOST_IDLE_STEPS:
                raise failure("its steps no longer move the time.")
            bar.advance(int(bar.total * (self.t - start) / (end - start or 1)) - bar.done)
            system.t, system.y = float(self.t), self.y
            if ahead:
                self.status = "running"

    with bar:
        found = solve_ivp(right_hand_side, (start, end), first.copy(), Watched, times, **options)
    if found.status == 1:
        events = (event for pairs in map(zip, found.t_events, found.y_events) for event in pairs)
        system.t, system.y = max(events, key=lambda event: abs(event[0] - start))
    if start == end:
        times = np.array([start]) if times is None else times
        return times, np.tile(first, (len(times), 1)), found
    return np.array(found.t, float), np.ascontiguousarray(np.reshape(found.y, (width, -1)).T), found
