"""The classic measurements of a Hopfield network. Each returns data, which `plots` can draw."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jlayer_py.batches import Seed, run_tasks, whole_number
from jlayer_py.hopfield import theory
from jlayer_py.hopfield.coding import choice, read_shape, read_stack
from jlayer_py.hopfield.net import UPDATES, HopfieldNet
from jlayer_py.hopfield.patterns import noisy, random_patterns
from jlayer_py.hopfield.rules import RULES, hebb_fields

#: A recall that ends with at least this overlap has found its pattern, give or take a few units.
GOOD_OVERLAP = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Capacity:
    """How many random patterns were stored before the first error.

    Attributes
    ----------
    counts : ndarray
        The number in each trial.
    theory : float or None
        The predicted mean, for Hebb's rule.
    """

    units: int
    rule: str
    counts: np.ndarray
    theory: float | None

    @property
    def mean(self) -> float:
        """The mean of `counts`."""
        return float(self.counts.mean())

    @property
    def std(self) -> float:
        """The standard deviation of `counts`."""
        return float(self.counts.std())

    def __repr__(self) -> str:
        predicted = "" if self.theory is None else f" (theory {self.theory:.1f})"
        return (
            f"<Capacity: {self.mean:.1f} +- {self.std:.1f} patterns{predicted} on {self.units:,} units, "
            f"rule {self.rule!r}, {len(self.counts):,} trials>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class LoadCurve:
    """Recall from stored patterns, with one entry in each array for each number of patterns.

    Attributes
    ----------
    counts, loads : ndarray
        The number of patterns, and that over the number of units.
    recalled : ndarray
        The share of recalls that ended with an overlap of 0.9 or more.
    overlap, overlap_theory : ndarray
        The mean final overlap, and that of a very large network.
    bit_error, bit_error_theory : ndarray
        The share of the stored bits that one step would flip, and its prediction. Both predictions are for
        Hebb's rule, and None for the others.
    """

    units: int
    rule: str
    counts: np.ndarray
    loads: np.ndarray
    recalled: np.ndarray
    overlap: np.ndarray
    bit_error: np.ndarray
    overlap_theory: np.ndarray | None
    bit_error_theory: np.ndarray | None

    def __repr__(self) -> str:
        return _table(self, "counts loads recalled overlap overlap_theory bit_error bit_error_theory")


@dataclass(frozen=True, eq=False, repr=False)
class NoiseCurve:
    """Recall from noisy probes, with one entry in each array for each number of flips.

    Attributes
    ----------
    count : int
        The number of patterns stored.
    flips : ndarray
        The number of wrong units in the probe.
    exact : ndarray
        The share of recalls that ended exactly at the probe's own pattern.
    overlap : ndarray
        The mean final overlap with that pattern.
    """

    units: int
    rule: str
    count: int
    flips: np.ndarray
    exact: np.ndarray
    overlap: np.ndarray

    def __repr__(self) -> str:
        return _table(self, "flips exact overlap")


def _table(curve: LoadCurve | NoiseCurve, names: str) -> str:
    columns = [
        [name, *(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values.tolist())]
        for name in names.split()
        if (values := getattr(curve, name)) is not None
    ]
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    title = f"{type(curve).__name__}: {curve.units:,} units, rule {curve.rule!r}"
    return "\n".join([title, *map("  ".join, zip(*columns))])


def capacity(
    shape: Any,
    *,
    rule: str = "hebb",
    trials: int = 100,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Capacity:
    """Store random patterns one by one, and count how many are in when the next makes any of them unstable.

    This is stricter than the 0.138 N of the textbooks, which allows a few wrong units. A trial stops at as
    many patterns as units, which the pseudo-inverse rule always reaches.

    Parameters
    ----------
    shape
        The network's shape, or its number of units.
    trials
        The number of networks, each with patterns of its own.
    rng
        A seed or a `Generator`. A seed gives the same answer with any executor, or none.
    executor
        A `concurrent.futures.Executor` to run the trials on.
    progress
        Whether a run that takes long shows a progress bar.
    """
    units = _units(shape, rule)
    tasks = [units] * whole_number(trials, "trials")
    work = partial(_capacity_trial, rule)
    counts = run_tasks(work, tasks, rng=rng, executor=executor, title="capacity", progress=progress)
    predicted = theory.patterns_before_error(units) if rule == "hebb" else None
    return Capacity(units, rule, np.array(counts), predicted)


def _capacity_trial(rule: str, units: int, rng: np.random.Generator) -> int:
    # Under Hebb's rule the patterns alone give their fields, for far less work than updating the weights.
    net = None if rule == "hebb" else HopfieldNet(units, rule)
    stored = np.empty((0, units), np.int8)
    for held in range(units):
        stored = np.vstack([stored, random_patterns(1, units, rng=rng)], dtype=np.int8)
        if net:
            net.store(stored[-1], check=False)
        if net.unstable_patterns() if net else (hebb_fields(stored, stored) * stored).min() < 0:
            return held
    return units


def recall_against_load(
    shape: Any,
    counts: Iterable[int] | None = None,
    *,
    rule: str = "hebb",
    update: str = "random",
    trials: int = 10,
    probes: int = 10,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> LoadCurve:
    """Store more and more random patterns, and see how well recall from one of them stays there.

    Parameters
    ----------
    counts
        The numbers of patterns. By default they run up to 0.3 for each unit.
    trials
        The number of networks for each count.
    probes
        The most patterns to recall from in each network.
    shape, rng, executor, progress
        As for `capacity`.
    """
    units, trials = _units(shape, rule), whole_number(trials, "trials")
    sizes = _steps(counts, "counts", 1, np.linspace(0.02, 0.3, 15) * units)
    work = partial(
        _load_trial, units, rule, choice(update, UPDATES, "update"), whole_number(probes, "probes")
    )
    tasks = np.repeat(sizes, trials).tolist()
    results = run_tasks(work, tasks, rng=rng, executor=executor, title="load", progress=progress)
    recalled, overlap, errors = np.reshape(results, (len(sizes), trials, 3)).mean(axis=1).T
    loads = sizes / units
    settled, flipped = (
        np.array([predict(load) for load in loads]) if rule == "hebb" else None
        for predict in (theory.final_overlap, theory.bit_error)
    )
    return LoadCurve(units, rule, sizes, loads, recalled, overlap, errors, settled, flipped)


def _load_trial(
    units: int, rule: str, update: str, probes: int, count: int, rng: np.random.Generator
) -> list[float]:
    net, patterns = HopfieldNet(units, rule), random_patterns(count, units, rng=rng)
    net.store(patterns, check=False)
    # Storkey's rule favours recent patterns, so the first few would not be a fair sample.
    chosen = patterns[rng.permutation(count)[:probes]]
    overlaps = np.array([net.recall(pattern, update, rng=rng).state @ pattern for pattern in chosen]) / units
    return [np.mean(overlaps >= GOOD_OVERLAP), overlaps.mean(), net.unstable_units(patterns).mean()]


def recall_against_noise(
    shape: Any,
    patterns: Any,
    flips: Iterable[int] | None = None,
    *,
    rule: str = "hebb",
    update: str = "random",
    trials: int = 100,
    rng: Seed = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> NoiseCurve:
    """Flip more and more units of a stored pattern, and see how often recall repairs it.

    Parameters
    ----------
    patterns
        How many random patterns to draw afresh for each trial, or a stack of your own.
    flips
        The numbers of units to flip. By default they run up to half of the units.
    trials
        The number of recalls for each number of flips.
    shape, rng, executor, progress
        As for `capacity`.
    """
    units = _units(shape, rule)
    levels = _steps(flips, "flips", 0, np.linspace(0, units // 2, 11))
    if levels.max() > units:
        raise ValueError(f"flips must be at most the {units} units, got {levels.max()}")
    given = None if np.isscalar(patterns) else read_stack(patterns, read_shape(shape), "the patterns")[0]
    count = whole_number(patterns if given is None else len(given), "the number of patterns")
    work = partial(_noise_trial, (count, units), given, rule, choice(update, UPDATES, "update"))
    tasks = [levels.tolist()] * whole_number(trials, "trials")
    overlaps = np.array(run_tasks(work, tasks, rng=rng, executor=executor, title="noise", progress=progress))
    return NoiseCurve(units, rule, count, levels, (overlaps == 1).mean(axis=0), overlaps.mean(axis=0))


def _noise_trial(
    size: tuple[int, int],
    given: np.ndarray | None,
    rule: str,
    update: str,
    levels: list[int],
    rng: np.random.Generator,
) -> list[float]:
    patterns = random_patterns(*size, rng=rng) if given is None else given
    net = HopfieldNet(size[1], rule)
    net.store(patterns, check=False)
    return [
        np.mean(net.recall(noisy(pattern, flips, rng=rng), update, rng=rng).state * pattern)
        for flips, pattern in zip(levels, rng.choice(patterns, len(levels)))
    ]


def _units(shape: Any, rule: str) -> int:
    """The number of units. The rule is checked here so that a worker is not the first to refuse it."""
    choice(rule, RULES, "rule")
    return math.prod(read_shape(shape))


def _steps(given: Iterable[int] | None, what: str, least: int, default: np.ndarray) -> np.ndarray:
    """The whole numbers along a curve."""
    if given is None:
        return np.unique(default.round().clip(least).astype(int))
    steps = [
        whole_number(step, f"each of {what}", least) for step in (given if np.iterable(given) else [given])
    ]
    if not steps:
        raise ValueError(f"{what} must hold at least one number")
    return np.array(steps)
