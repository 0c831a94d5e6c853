"""Runge-Kutta methods with a fixed step."""

import math
import numbers
from functools import partial
from typing import Any, NamedTuple

import numpy as np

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
    start, end, step, count = grid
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
            evaluate_rates(rates, parts, listed, t + reach, trial, slope)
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
    system: System, end: float, times: np.ndarray | None, method: str, step: float, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The output times and the flat state at each. The last step is cut short to land on `end`."""
    start, width = system.t, len(system.y)
    if step < np.spacing(max(abs(start), abs(end))):
        raise ValueError(
            f"step={step:g} is lost in rounding between t = {start:g} and {end:g}; use a larger one"
        )
    # A span that is a whole number of steps but for rounding gets no extra sliver of a step.
    count = math.ceil(abs(end - start) / step * (1 - 1e-12))
    step = math.copysign(step, end - start)
    if times is None:
        require_memory(8.0 * count * (width + 1), f"keeping all {count:,} steps (t_eval= keeps fewer)")
        times = np.append(start + np.arange(count) * step, end)
    states, ends, done = np.empty((len(times), width)), np.array([system.y] * 2), np.zeros(2, np.int64)
    tableau, grid, work = tuple(map(np.array, METHODS[method])), (start, end, step, count), count + len(times)
    advance = partial(system.engine(take_steps), system.equations, tableau, grid, (times, states), ends, done)
    try:
        advance(0)  # compiling should not bring up the bar
        with Progress(work, "integrate", progress) as bar:
            while turns := min(work - int(bar.done), max(work // 100, 32)):
                if not advance(turns):
                    raise blow_up(start + done[0] * step, _ADVICE)
                bar.advance(turns)
    except OverflowError as error:
        raise blow_up(start + done[0] * step, f"{_ADVICE} The cause was: {error}") from error
    finally:
        system.t, system.y = start + int(done[0]) * step if done[0] < count else end, ends[done[0] % 2]
    return times, states
