"""The rule of `randomly`. It numbers the possible pairs, and draws the numbers of those that it takes."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Listing, Rule
from jlayer_py.relation.graphs import names_of
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.layouts import offsets_of, ranges
from jlayer_py.storage.memory import require_memory
from jlayer_py.storage.store import Copies

#: How many pairs are drawn at a time. With `k`, another number would give other pairs for a seed.
_BATCH = 1 << 16


class Randomly(Listing):
    def __init__(self, p: Any, k: Any, among: Rule, rng: Any) -> None:
        if (p is None) == (k is None):
            raise TypeError("randomly takes either a probability p or a number of links k")
        if p is not None and (isinstance(p, bool) or not isinstance(p, numbers.Real)):
            raise TypeError(f"p must be a number, got {p!r}")
        if p is not None and not 0 <= float(p) <= 1:
            raise ValueError(f"p must be from 0 to 1, got {p}. For a number of links, pass k=.")
        if k is not None and (isinstance(k, bool) or not isinstance(k, numbers.Integral)):
            raise TypeError(f"k must be an integer, got {k!r}")
        if k is not None and k < 0:
            raise ValueError(f"k must not be negative, got {k}")
        self.p, self.k = float(p or 0), None if k is None else int(k)
        self.among, self.seed = among, np.random.default_rng(rng).integers(2**63, size=2).tolist()
        self.copies = Copies.UNLIKE if among.copies else None

    def listing(self, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        every = Pairs.whole_rows(np.arange(ends.x.size), ends.y.size)
        row, first, length = self.among.within(every, replace(ends, link_bytes=0)).runs()
        starts, rng = offsets_of(length), np.random.default_rng(self.seed)
        first_runs = np.searchsorted(row, np.arange(ends.x.size + 1))
        rows = starts[first_runs]
        if self.k is None:
            expected, batches = round(self.p * int(rows[-1])), _by_chance(rng, int(rows[-1]), self.p)
        else:
            self._require_enough(self.k, np.diff(rows), ends)
            expected, batches = self.k * ends.x.size, _by_count(rng, rows, self.k)
        require_memory(expected * (ends.link_bytes + 8), f"about {expected:,} links")
        taken, sources = np.zeros(len(row), np.int64), [np.empty(0, np.int32)]
        for drawn in filter(len, batches):
            low, high = np.searchsorted(starts, drawn[[0, -1]], "right") - [1, 0]
            counts = np.diff(np.searchsorted(drawn, starts[low : high + 1]))
            taken[low:high] += counts
            drawn += np.repeat(first[low:high] - starts[low:high], counts)
            sources.append(drawn.astype(np.int32 if ends.y.size < 2**31 else np.int64))
        return offsets_of(taken)[first_runs], np.concatenate(sources)

    def _require_enough(self, k: int, choices: np.ndarray, ends: Ends) -> None:
        if int(choices[unit := int(choices.argmin())]) < k:
            raise ValueError(
                f"{self!r} needs {k} sources for each unit, but unit {names_of(ends.x)[unit]!r} has only "
                f"{choices[unit]} to choose from"
            )

    def __repr__(self) -> str:
        return f"randomly({self.p if self.k is None else f'k={self.k}'}, among={self.among!r})"


def _by_chance(rng: np.random.Generator, total: int, p: float) -> Iterator[np.ndarray]:
    """Ascending numbers below `total`, each with probability `p`. The gaps between them are geometric."""
    last, rate = -1, math.inf if p == 1 else -math.log1p(-p)
    while p and last < total - 1:
        left = total - 1 - last
        with np.errstate(over="ignore"):
            gaps = rng.standard_exponential(min(int(p * left) + 16, _BATCH, 2**62 // left + 1)) / rate
        drawn = last + np.cumsum(np.minimum(gaps, 2.0 * left).astype(np.int64).clip(0, left) + 1)
        last = int(drawn[-1])
        yield drawn[: np.searchsorted(drawn, total)]


def _by_count(rng: np.random.Generator, rows: np.ndarray, k: int) -> Iterator[np.ndarray]:
    """Ascending numbers, `k` from each interval between `rows`. Of more than half, it draws the others."""
    step = _BATCH // max(k, 1) + 1
    for at in range(0, len(rows) - 1, step):
        edges = rows[at : at + step + 1]
        start, size = edges[:-1], np.diff(edges)
        low, span = (np.repeat(values, np.minimum(k, size - k)) for values in (start, size))
        drawn = np.sort(low + rng.integers(span))
        # Drawing a repeat again favours no number, so every set is equally likely.
        while (repeats := np.flatnonzero(np.diff(drawn) == 0)).size:
            drawn[repeats] = low[repeats] + rng.integers(span[repeats])
            drawn.sort()
        most = 2 * k > size
        yield np.setxor1d(drawn, ranges(start[most], size[most]), True) if most.any() else drawn
