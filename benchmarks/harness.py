"""What a benchmark is, and how it is measured.

A group is a module in this folder with a function `rows()`::

    def doubling(n):
        layer, x = Layer[Unit](n), np.zeros(n)
        return Case(layer.double, lambda: np.multiply(x, 2, out=x), check=lambda: agree(layer.x, x))

    def rows():
        yield Row("Doubling, 1,000 units", partial(doubling, 1000), target=2)

`rows()` must be cheap: data is made by a row's `build`, and only when that row is asked for.
"""

import math
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
ROUNDS = 4
#: A row that has taken this many seconds starts no further round after its second.
PATIENCE = 5.0
#: Folders of data that the command line names, such as "gset".
FOLDERS: dict[str, Path | None] = {}
#: As a row's `against`: its case has no baseline, and the peer with the best figure in the run stands in.
BEST_PEER = "the best peer"


@dataclass(frozen=True)
class Case:
    """The contenders of a row. Each is a function of no arguments that does the job once.

    Attributes
    ----------
    ours, baseline
        The two sides of the ratio. An absolute figure needs no baseline.
    peers
        More contenders by name, such as a hand-written loop or another package.
    check
        Called after every contender has run exactly once; it raises if their results differ.
    reset
        Called, untimed, before every call of a contender, for jobs that use up their input.
    per
        The number of jobs in one call. Figures are given for one.
    measured
        The contenders return their own figure (bytes, or seconds in another process) and are not timed.
    note
        Called after measuring, for a remark to print in the row, such as the quality of the answers.
    """

    ours: Callable[[], object]
    baseline: Callable[[], object] | None = None
    peers: dict[str, Callable[[], object]] = field(default_factory=dict)
    check: Callable[[], object] | None = None
    reset: Callable[[], object] | None = None
    per: int = 1
    measured: bool = False
    note: Callable[[], str] | None = None

    @property
    def contenders(self):
        both = {"ours": self.ours, "baseline": self.baseline}
        return {name: run for name, run in (both | self.peers).items() if run}


@dataclass(frozen=True)
class Mean:
    """A geometric mean of the ratios of the rows that name it, and the least that it should be."""

    name: str
    target: float


@dataclass(frozen=True)
class Row:
    """One line of the table.

    Attributes
    ----------
    build
        Makes the data and returns the `Case`.
    against
        What the baseline is, or `BEST_PEER`.
    target
        The least ratio of the baseline's figure to ours.
    within
        The most that our figure may be, as a multiple of that of a peer or of "baseline".
    limit
        The most that our figure may be, in `unit`: "s" for seconds or "B" for bytes.
    """

    name: str
    build: Callable[[], Case]
    against: str = "NumPy"
    target: float | None = None
    within: dict[str, float] = field(default_factory=dict)
    limit: float | None = None
    unit: str = "s"
    mean: Mean | None = None


def agree(ours, *others, tolerance=1e-9):
    """Raise unless every array equals ours when flat: exactly for integers, else to `tolerance`."""
    ours = np.ravel(np.asarray(ours))
    for other in map(np.ravel, map(np.asarray, others)):
        if ours.dtype.kind == "f" or other.dtype.kind == "f":
            scale = tolerance * np.abs(other).max(initial=0, where=np.isfinite(other))
            np.testing.assert_allclose(ours, other, rtol=tolerance, atol=scale, equal_nan=False)
        else:
            np.testing.assert_array_equal(ours, other)


def python(*arguments, **environment):
    """Run a fresh Python in the project's folder, with more environment variables, and return its output."""
    done = subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode or "InterpretedWarning" in done.stderr:
        raise RuntimeError(f"python {' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout


def verify(case):
    """Run each contender once, which also compiles it, and check that they agree."""
    for run in case.contenders.values():
        if case.reset:
            case.reset()
        run()
    if case.check:
        case.check()


def measure(case, seconds=1.0):
    """The best figure of each contender. They take turns, so a busy spell on the machine hits them all."""
    best = dict.fromkeys(case.contenders, math.inf)
    start = time.perf_counter()
    for done in range(ROUNDS):
        if done >= 2 and time.perf_counter() - start > PATIENCE * seconds:
            break
        for name, run in case.contenders.items():
            _settle()
            figure = _turn(run, case, seconds / ROUNDS / len(best))
            best[name] = min(best[name], figure / case.per)
    return best


def choose_baseline(row, figures):
    """The row and its figures, with the winner as the baseline if the row is against the best peer."""
    if row.against != BEST_PEER:
        return row, figures
    winner = min((name for name in figures if name != "ours"), key=figures.get)
    renamed = {"baseline" if name == winner else name: figure for name, figure in figures.items()}
    return replace(row, against=winner), renamed


def _turn(run, case, seconds):
    """The best figure for one call in about `seconds`. Quick calls are timed in batches."""
    if case.measured:
        if case.reset:
            case.reset()
        return run()
    timer = timeit.Timer(run, setup=case.reset or "pass")
    best, calls, end = math.inf, 1, time.perf_counter() + seconds
    while True:
        taken = timer.timeit(calls)
        best = min(best, taken / calls)
        if time.perf_counter() >= end:
            return best
        if taken < 1e-3 and not case.reset:
            calls *= 2


def _settle():
    """Wait until the process is idle: BLAS's threads spin after a call, and would take a core from us."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.002:
            return
