"""Runge-Kutta methods with a fixed step."""

import math
import numbers
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.dynamics.inputs import Leg
from jlayer_py.dynamics.system import System, blow_up, evaluate_rates
from jlayer_py.program import layer_program
from jlayer_py.progress import Progress
from jlayer_py.storage.memory import require_memory


class Method(NamedTuple):
    """Stage i follows the previous stage's slope for `nodes[i]` of a step; its own counts `weights[i]`."""

    nodes: list[float]
    weights: list[float]


METHODS = {
    "euler": Method(nodes=[0.0], weights=[1.0]),
    "rk2": Method(nodes=[0.0, 1 / 2], weights=[0.0, 1.0]),
    "rk4": Method(nodes=[0.0, 1 / 2, 1 / 2, 1.0], weights=[1 / 6, 1 / 3, 1 / 3, 1 / 6]),
}

_ADVICE = "Try a smaller step, or an implicit method such as 'Radau' if the system is stiff."


@layer_program
def take_steps(
    equations: Any, method: Any, grid: Any, outputs: Any, ends: Any, done: Any, turns: int
) -> bool:
    """Take up to `turns` steps and samples, and say whether the state stayed finite.

    `done` counts the steps and the samples so far. The state alternates between the two rows of `ends`, so
    that an interruption at any point leaves the last accepted one whole.
    """
    rates, parts, listed = equations
    nodes, weights = method
    start, end, low, high, step, count = grid
    times, states = outputs
    trial, slope, total = np.zeros(ends.shape[1]), np.zeros(ends.shape[1]), np.zeros(ends.shape[1])
    for _ in range(turns):
        taken, sampled = int(done[0]), int(done[1])
        t = start + taken * step if taken < count else end
        goal = start + (taken + 1) * step if taken + 1 < count else end
        # An output between two steps gets a short step of its own, which keeps the order and the grid.
        sampling = sampled < len(times) and (taken == count or (goal - times[sampled]) / step > 0)
        if sampling:
            goal = float(times[sampled])
        y, new, size = ends[taken % 2], ends[1 - taken % 2], goal - t
        total[:] = 0.0
        for stage in range(len(nodes) if size else 0):
            reach = float(nodes[stage]) * size
            trial[:] = y + reach * slope
            evaluate_rates(rates, parts, listed, min(max(t + reach, low), high), trial, slope)
            total += weights[stage] * slope
        new[:] = y + size * total
        if not np.isfinite(new).all():
            return False
        if sampling:
            states[sampled] = new
            done[1] += 1
        else:
            done[0] += 1
    return True


def step_size(method: str, options: dict[str, Any]) -> float:
    """The checked `step` among `options`, which must hold nothing else."""
    if extra := options.keys() - {"step"}:
        raise TypeError(f"method {method!r} takes step= and no other option, got {', '.join(sorted(extra))}")
    if (step := options.get("step")) is None:
        raise ValueError(f"method {method!r} needs the size of its steps, as in step=0.01")
    if not isinstance(step, numbers.Real) or not 0 < float(step) < math.inf:
        raise ValueError(f"step must be a finite number above zero, got {step!r}")
    return float(step)


def solve(
    system: System, legs: list[Leg], times: np.ndarray | None, method: str, step: float, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The output times and the flat state at each. The last step of a leg is cut short to land on its end."""
    start, end, width = system.t, legs[-1].end, len(system.y)
    if step < np.spacing(max(abs(start), abs(end))):
        raise ValueError(
            f"step={step:g} is lost in rounding between t = {start:g} and {end:g}; use a larger one"
        )
    # A span that is a whole number of steps but for rounding gets no extra sliver of a step.
    counts = [math.ceil(abs(leg.end - leg.start) / step * (1 - 1e-12)) for leg in legs]
    step, total = math.copysign(step, end - start), sum(counts)
    if times is None:
        require_memory(8.0 * total * (width + 1), f"keeping all {total:,} steps (t_eval= keeps fewer)")
        times = np.concatenate([*(leg.start + np.arange(n) * step for leg, n in zip(legs, counts)), [end]])
    states, tableau = np.empty((len(times), width)), tuple(map(np.array, METHODS[method]))
    edges = [0, *np.searchsorted(times * np.sign(step), [leg.end * np.sign(step) for leg in legs[:-1]]), None]
    with Progress(total + len(times), "integrate", progress) as bar:
        for leg, count, first, last in zip(legs, counts, edges, edges[1:]):
            _solve_leg(system, tableau, leg, step, count, (times[first:last], states[first:last]), bar)
    return times, states


def _solve_leg(
    system: System, tableau: Any, leg: Leg, step: float, count: int, outputs: Any, bar: Progress
) -> None:
    ends, done, left = np.array([system.y] * 2), np.zeros(2, np.int64), count + len(outputs[0])
    grid = (*leg, step, count)
    advance = partial(system.engine(take_steps), system.equations, tableau, grid, outputs, ends, done)
    try:
        if not bar.done:
            advance(0)
            bar.postpone()  # compiling should not bring up the bar
        while turns := min(left, max(int(bar.total) // 100, 32)):
            if not advance(turns):
                raise blow_up(leg.start + done[0] * step, _ADVICE)
            bar.advance(turns)
            left -= turns
    except OverflowError as error:
        raise blow_up(leg.start + done[0] * step, f"{_ADVICE} The cause was: {error}") from error
    finally:
        system.t = leg.start + int(done[0]) * step if done[0] < count else leg.end
        system.y = ends[done[0] % 2]
