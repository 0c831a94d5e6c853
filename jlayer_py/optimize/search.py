"""Restarts: how many, where they run, and which one wins."""

import math
import numbers
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from typing import Any

import numpy as np

from jlayer_py import get_num_threads
from jlayer_py.batches import Seed, run_tasks, whole_number
from jlayer_py.optimize.annealing import anneal
from jlayer_py.optimize.contraction import contract
from jlayer_py.optimize.couplings import energy
from jlayer_py.optimize.graded import settle

# Visits to units that make a task worth sending away: a few milliseconds.
_TASK = 1_000_000


class Search:
    """The checked options of a call. Nothing that shapes the answer depends on the threads or executor."""

    def __init__(
        self, sweeps: int | None, restarts: int | None, rng: Seed, executor: Executor | None
    ) -> None:
        self.sweeps = None if sweeps is None else whole_number(sweeps, "sweeps", 0)
        self.restarts = None if restarts is None else whole_number(restarts, "restarts")
        self.rng, self.executor = np.random.default_rng(rng), executor

    def by_annealing(self, couplings: Any, start: np.ndarray | None) -> np.ndarray:
        problem = contract(couplings)
        size = len(problem.kept)
        # Many short runs suit a small problem, and a few long ones a large problem.
        sweeps = min(max(size * size // 16, 10), 1000) if self.sweeps is None else self.sweeps
        visits = max(size, 1) * (sweeps + 5)
        restarts = self.restarts or min(max(2 * (_TASK // visits), 8), 2 ** min(size + 2, 20))
        # Each task builds its own layer, which it must earn back.
        batch = max(_TASK, 4 * problem.couplings.nnz) // visits or 1
        tasks = [min(batch, restarts - done) for done in range(0, restarts, batch)]
        start = None if start is None else np.where(start[problem.kept] > 0, 1.0, -1.0)
        stop = np.zeros(1, bool)
        work = partial(anneal, problem.couplings, sweeps, start, stop)
        threads = min(get_num_threads(), len(tasks))
        if self.executor is not None or threads <= 1:
            return problem.expand(self._best(problem.couplings, work, tasks, self.executor))
        with ThreadPoolExecutor(threads, initializer=_adopt, initargs=(copy_context(),)) as pool:
            try:
                return problem.expand(self._best(problem.couplings, work, tasks, pool))
            finally:
                # Ctrl-C reaches only this thread.
                stop[0] = True

    def by_ode(self, couplings: Any, start: np.ndarray | None, gain: float) -> np.ndarray:
        if not (isinstance(gain, numbers.Real) and 0 < gain < math.inf):
            raise ValueError(f"gain must be a positive number, got {gain!r}")
        work = partial(settle, couplings, 30 if self.sweeps is None else self.sweeps, start, float(gain))
        restarts = self.restarts or (32 if start is None else 1)
        tasks = [min(4, restarts - done) for done in range(0, restarts, 4)]
        # SciPy's stepping holds the interpreter's lock, so threads would gain nothing.
        return self._best(couplings, work, tasks, self.executor)

    def _best(
        self, couplings: Any, work: Callable[..., np.ndarray], tasks: list[int], executor: Executor | None
    ) -> np.ndarray:
        tasks = tasks if couplings.nnz else []
        found = run_tasks(
            work, tasks, rng=self.rng, executor=executor, title="Restarts", progress=len(tasks) > 1
        )
        return min(found, key=partial(energy, couplings), default=np.ones(couplings.shape[0]))


def _adopt(context: Context) -> None:
    """Give a new thread the caller's settings, such as `interpreted()`."""
    for variable, value in context.items():
        variable.set(value)
