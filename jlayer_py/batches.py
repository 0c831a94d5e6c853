"""Independent random tasks, run here or on an executor, with the same answers either way."""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, TypeAlias, TypeVar

import numpy as np

from jlayer_py.progress import Progress

T = TypeVar("T")
R = TypeVar("R")
Seed: TypeAlias = np.random.Generator | int | None


def run_tasks(
    work: Callable[[T, np.random.Generator], R],
    tasks: Sequence[T],
    *,
    rng: Seed,
    executor: Executor | None,
    title: str,
    progress: bool = True,
) -> list[R]:
    """`[work(task, generator) for task in tasks]`, with a generator of its own for each task.

    A task's draws depend only on the state of `rng` and its place in the list, so not on where or when it
    runs. For another process, `work` must pickle: a module's function, or a `functools.partial` of one.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor or None, got {executor!r}")
    # A generator's own `spawn` goes by the seed that it was made with, whatever its state is now.
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    jobs = list(zip(tasks, np.random.default_rng(entropy).spawn(len(tasks))))
    results, futures = [], []
    try:
        if executor is not None:
            for job in jobs:
                futures.append(executor.submit(work, *job))
        with Progress(len(jobs), title, progress) as bar:
            for k, job in enumerate(jobs):
                results.append(futures[k].result() if futures else work(*job))
                bar.advance()
    finally:
        # After an error or Ctrl-C, the caller's executor should not be left with our queue.
        for future in futures[len(results) :]:
            future.cancel()
    return results


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int, or an error that names the parameter."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, got {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return number
