"""The rule that asks a user's function about each pair."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.engine.runner import Runner
from jlayer_py.progress import Progress
from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.layouts import offsets_of
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.declare import Options

MAX_PAIRS = 10**11
_PAIRS_AT_ONCE = 1 << 19
# Marks the pairs not reached yet, so that a failing one can be named at no cost to the loop.
_UNTESTED = 2


def _scan(contains: Any, x_axes: Any, y_axes: Any, runs: Any, related: Any) -> None:
    """Test each pair of each run (row, first, stop, shift), into `related[y + shift]`."""
    for run in range(len(runs[0])):
        x = tuple(int(axis[runs[0][run]]) for axis in x_axes)
        shift = runs[3][run]
        for flat in range(runs[1][run], runs[2][run]):
            y = tuple(int(axis[flat]) for axis in y_axes)
            related[flat + shift] = bool(contains(x, y))


_runner = Runner.of_program("the relation", _scan, Options())


class Predicate(Rule):
    tests_pairs = True

    def __init__(self, contains: Callable[..., Any], swapped: bool = False) -> None:
        self.contains, self.swapped = contains, swapped
        try:
            signature = signature_of(contains)
        except ValueError:  # some built-in functions have none
            return
        try:
            signature.bind((0,), (0,))
        except TypeError:
            raise TypeError(f"a relation takes two indices (x, y), but {self!r} takes {signature}") from None

    def transposed(self) -> Rule:
        return Predicate(self.contains, not self.swapped)

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        if not self.swapped:
            return self._asked_once(candidates, ends)
        turned = dataclasses.replace(ends, x=ends.y, y=ends.x)
        return self._asked_once(candidates.transposed(ends.x.size), turned).transposed(ends.y.size)

    def _asked_once(self, candidates: Pairs, ends: Ends) -> Pairs:
        """A predicate may draw random numbers, so a pair that it has answered keeps that answer."""
        owner = getattr(self.contains, "__self__", None)
        key = id(getattr(self.contains, "__func__", self.contains)), id(owner), ends.x.shape, ends.y.shape
        if key not in ends.answers:
            ends.answers[key] = candidates, self._ask(candidates, ends)
            return ends.answers[key][1]
        asked, related = ends.answers[key]
        related |= self._ask(candidates - asked, ends)
        ends.answers[key] = asked | candidates, related
        return candidates & related

    def _ask(self, candidates: Pairs, ends: Ends) -> Pairs:
        row, first, length = candidates.runs()
        total = int(length.sum())
        if total > MAX_PAIRS:
            raise ValueError(
                f"a predicate would be tested on {total:,} pairs, and the limit is {MAX_PAIRS:,}. Use "
                "neighbors(), a graph or a sparse matrix, or narrow it as in neighbors(...) & predicate."
            )
        axes = [
            tuple(np.indices(end.shape, np.int32).reshape(len(end.shape), -1)) for end in (ends.x, ends.y)
        ]
        # One cell after each run stays 0, so that no run of answers spans two.
        offsets = offsets_of(length + 1)
        found, links, edges, start = [np.empty(0, np.int64)], 0, 0, 0
        with Progress(total, "Testing pairs") as progress:
            while start < len(row):
                stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + _PAIRS_AT_ONCE)) - 1)
                part, at = slice(start, stop), offsets[start:stop] - offsets[start]
                related = np.full(offsets[stop] - offsets[start] + 1, _UNTESTED, np.int8)
                related[at] = related[-1] = 0
                runs = row[part], first[part], first[part] + length[part], at + 1 - first[part]
                self._test(axes, runs, related)
                changes = np.flatnonzero(related[1:] != related[:-1])
                run = np.searchsorted(at, changes, "right") - 1
                found.append(changes - at[run] + candidates.edges[2 * (start + run)])
                links, edges = links + int(changes[1::2].sum() - changes[::2].sum()), edges + len(changes)
                ends.require_memory(links, edges // 2)
                progress.advance(int(length[part].sum()))
                start = stop
        return Pairs(np.concatenate(found), candidates.sources)

    def _test(self, axes: list[Any], runs: tuple[np.ndarray, ...], related: np.ndarray) -> None:
        try:
            _runner.run(self.contains, *axes, runs, related)
        except Exception as error:
            row, first, _, shift = runs
            cell = int(np.argmax(related == _UNTESTED))
            run = np.searchsorted(first + shift, cell, "right") - 1
            x, y = (
                tuple(int(a[flat]) for a in end) for end, flat in zip(axes, (row[run], cell - shift[run]))
            )
            error.add_note(f"while testing the pair x={x}, y={y}")
            raise

    def __repr__(self) -> str:
        return getattr(self.contains, "__qualname__", repr(self.contains)) + (".T" if self.swapped else "")
