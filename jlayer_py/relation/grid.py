"""The rules that depend only on where two indices lie."""

from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.offsets import zero_key
from jlayer_py.relation.order import Wrap
from jlayer_py.relation.pairs import BYTES_PER_RUN, Ends, Pairs
from jlayer_py.storage.memory import require_memory


class Full(Rule):
    reach, far = 0, True

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        return candidates

    def offsets(self, ends: Ends) -> np.ndarray:
        return np.empty(0, np.int64)

    def __repr__(self) -> str:
        return "full"


class Same(Rule):
    reach, local = 0, True

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        if len(ends.x.shape) != len(ends.y.shape):
            return candidates - candidates
        rows = candidates.rows()
        position = np.array(np.unravel_index(rows, ends.x.shape))
        inside = (position.T < ends.y.shape).all(axis=1)
        sources = np.asarray(np.ravel_multi_index(tuple(position[:, inside]), ends.y.shape))
        return candidates & Pairs.listed(rows[inside], sources, ends.y.size)

    def offsets(self, ends: Ends) -> np.ndarray:
        return np.array([zero_key(ends.x.shape)])

    def __repr__(self) -> str:
        return "same"


class Neighbors(Rule):
    """Finds neighbours as stretches of lines along the last axis, so a wide radius stays cheap."""

    local = True

    def __init__(self, diagonal: bool, radius: int, wraps: bool | Wrap) -> None:
        self.diagonal, self.radius, self.wraps, self.reach = diagonal, radius, wraps, radius

    def _flags(self, ends: Ends) -> Wrap:
        """Whether each axis wraps, once the layers are found to suit."""
        x, y = ends.x.shape, ends.y.shape
        flags = self.wraps if isinstance(self.wraps, tuple) else (self.wraps,) * len(x)
        if len(x) != len(y) or (any(flags) and x != y):
            need = "the same shape" if any(flags) else "the same number of dimensions"
            raise ValueError(f"{self!r} needs layers of {need}, got {x} and {y}")
        if len(flags) != len(x):
            raise ValueError(f"{self!r} needs one flag in wrap for each axis, but the shape is {x}")
        return flags

    def wrap(self, ends: Ends) -> Wrap:
        flags = self._flags(ends)
        return flags if any(flags) else ()

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        x, y, flags = ends.x.shape, ends.y.shape, self._flags(ends)
        rows = candidates.rows()
        offsets, spare = self._lines(len(rows), ends)
        *leading, last = np.unravel_index(rows, x)
        line = np.zeros((len(rows), len(spare)), np.int64)
        inside = np.ones(line.shape, bool)
        for position, steps, n, wraps in zip(leading, offsets, y, flags):
            moved = np.add.outer(position, steps)
            if wraps:
                moved %= n
            inside &= (moved >= 0) & (moved < n)
            line = line * n + moved
        n = y[-1]
        back, forth = _extent(spare, max(x[-1], n), flags[-1])
        low, high = np.subtract.outer(last, back), np.add.outer(last, forth + 1)
        origin = rows[:, None] * (ends.y.size + 1) + line * n
        edges = []
        for turn in (-n, 0, n) if flags[-1] else (0,):
            start, stop = np.maximum(low + turn, 0), np.minimum(high + turn, n)
            kept = inside & (start < stop)
            edges += [(origin + start)[kept], (origin + stop)[kept]]
        near = candidates & Pairs(np.sort(np.concatenate(edges)), ends.y.size)
        return near - Same().within(near, ends)

    def offsets(self, ends: Ends) -> np.ndarray:
        radius = min(self.radius, sum(ends.x.shape))
        keys, distance = np.zeros(1, np.int64), np.zeros(1, np.int64)
        for n, wraps in zip(ends.x.shape, self._flags(ends)):
            steps, apart = _steps_within(radius, n, wraps)
            require_memory(BYTES_PER_RUN * len(keys) * len(steps), f"{self!r} on {ends.x.size:,} units")
            distance = (np.maximum if self.diagonal else np.add).outer(distance, apart)
            near = distance <= radius
            keys, distance = np.add.outer(keys * (2 * n - 1), steps + n - 1)[near], distance[near]
        return keys[distance > 0]

    def _lines(self, rows: int, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        """The offset (a column) of each line that holds neighbours, and the steps left to take along it."""
        sizes = list(map(max, ends.x.shape, ends.y.shape))
        radius = min(self.radius, sum(sizes))
        offsets, spare = np.zeros((0, 1), np.int64), np.array([radius])
        for n, wraps in zip(sizes[:-1], self._flags(ends)):
            back, forth = _extent(radius, n, wraps)
            steps = np.arange(-back, forth + 1)
            require_memory(
                2 * BYTES_PER_RUN * rows * len(spare) * len(steps), f"{self!r} on {ends.x.size:,} units"
            )
            offsets = np.vstack([np.repeat(offsets, len(steps), axis=1), np.tile(steps, len(spare))])
            spare = radius - np.abs(offsets).sum(axis=0) * (not self.diagonal)
            offsets, spare = offsets[:, spare >= 0], spare[spare >= 0]
        return offsets, spare

    def __repr__(self) -> str:
        return f"neighbors(diagonal={self.diagonal}, radius={self.radius}, wrap={self.wraps})"


def _steps_within(radius: int, n: int, wraps: bool) -> tuple[np.ndarray, np.ndarray]:
    """The differences between two positions on an axis that are within `radius`, and how far each is."""
    steps = np.arange(-min(radius, n - 1), min(radius, n - 1) + 1)
    if not wraps:
        return steps, np.abs(steps)
    steps = np.union1d(steps, steps - np.sign(steps) * n)
    return steps, np.minimum(np.abs(steps), n - np.abs(steps))


def _extent(steps: Any, n: int, wraps: bool) -> tuple[Any, Any]:
    """How far `steps` lead back and forth on an axis. A ring's places are reached once, the short way."""
    back, forth = (n // 2, (n - 1) // 2) if wraps else (n - 1, n - 1)
    return np.minimum(steps, back), np.minimum(steps, forth)
