"""Keeping a solver from stepping over an input that changes with time."""

import dis
import functools
import inspect
import math
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

_LEAST_STEPS = 1000
_ROUNDING = 1e-14
#: These can reach a variable without naming it.
_REFLECTIVE = frozenset(["locals", "vars", "eval", "exec", "f_locals"])


class Leg(NamedTuple):
    """A stretch of time that holds no break. `rates` is asked only about times from `low` to `high`.

    Those stop just short of a break, so that a step which ends on one does not yet see the jump.
    """

    start: float
    end: float
    low: float
    high: float


def legs_of(start: float, end: float, breaks: Any) -> list[Leg]:
    """The run from `start` to `end`, cut at each of the `breaks`. Those outside it do not matter."""
    try:
        times = np.unique(np.asarray(() if breaks is None else breaks, float))
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if np.isnan(times).any():
        raise ValueError(f"breaks must be a list of times, as in breaks=[50, 51]; got {breaks!r}")
    first, last = sorted((start, end))
    # Times that differ only by rounding, such as 0.3 and 0.1 + 0.2, make one edge.
    near = _ROUNDING * max(abs(first), abs(last))
    inner = times[(first + near < times) & (times < last - near)]
    edges = [first, *inner[np.diff(inner, prepend=-math.inf) > near].tolist(), last]

    def jumps_at(edge: float) -> list[float]:
        return times[
            slice(*np.searchsorted(times, [edge - near, math.nextafter(edge + near, math.inf)]))
        ].tolist()

    legs = [
        Leg(
            *((a, b) if start <= end else (b, a)),
            low=math.nextafter(max(jumps_at(a)), b) if jumps_at(a) else -math.inf,
            high=math.nextafter(min(jumps_at(b)), a) if jumps_at(b) else math.inf,
        )
        for a, b in zip(edges, edges[1:])
    ]
    return legs if start <= end else legs[::-1]


def longest_step(rates: Any, start: float, end: float, times: np.ndarray | None) -> float:
    """The default `max_step`. At rest a solver's steps grow without limit, and would miss a brief input."""
    if start == end or not _may_read_time(rates):
        return math.inf
    gap = abs(times[-1] - times[0]) / (len(times) - 1) if times is not None and len(times) > 1 else math.inf
    return min(abs(end - start) / _LEAST_STEPS, gap)


def _may_read_time(rates: Any, given: int = 0) -> bool:
    """False only if `rates` never uses the argument that follows its first `given` ones."""
    if inspect.ismethod(rates):
        return _may_read_time(rates.__func__, given + 1)
    if isinstance(rates, functools.partial):
        return _may_read_time(rates.func, given + len(rates.args))
    if not inspect.isfunction(rates):
        call = type(rates).__call__
        return not inspect.isfunction(call) or _may_read_time(call, given + 1)
    if program := getattr(rates, "_jl_program", None):
        return _may_read_time(program.function, given)
    if lifted := getattr(rates, "_jl_lifted", None):
        return _may_read_time(lifted.current().function, given)
    return _may_read_argument(rates.__code__, given)


@functools.lru_cache(maxsize=256)
def _may_read_argument(code: CodeType, given: int) -> bool:
    if given >= code.co_argcount or _REFLECTIVE.intersection(code.co_names):
        return True
    name = code.co_varnames[given]
    return name in code.co_cellvars or any(
        name in (step.argval if isinstance(step.argval, tuple) else [step.argval])
        for step in dis.get_instructions(code)
        if "FAST" in step.opname
    )
