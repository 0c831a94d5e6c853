"""The rules that depend only on where two indices lie."""

import math

import numpy as np

from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.memory import require_memory


class Full(Rule):
    reach, far = 0, True

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        return candidates

    def __repr__(self) -> str:
        return "full"


class Same(Rule):
    reach = 0

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        if len(ends.x.shape) != len(ends.y.shape):
            return candidates - candidates
        return candidates & _shifted(
            candidates.rows(), np.zeros((len(ends.x.shape), 1), np.int64), ends, False
        )

    def __repr__(self) -> str:
        return "same"


class Neighbors(Rule):
    def __init__(self, diagonal: bool, radius: int, wrap: bool) -> None:
        self.diagonal, self.radius, self.wrap, self.reach = diagonal, radius, wrap, radius

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        x, y = ends.x.shape, ends.y.shape
        if len(x) != len(y) or (self.wrap and x != y):
            need = "the same shape" if self.wrap else "the same number of dimensions"
            raise ValueError(f"{self!r} needs layers of {need}, got {x} and {y}")
        rows = candidates.rows()
        offsets = np.zeros((0, 1), np.int64)
        for n in map(max, x, y):
            # On a ring, each position is reached once, by its shorter way round.
            back, forth = ((n - 1) // 2, n // 2) if self.wrap else (n - 1, n - 1)
            steps = np.arange(-min(self.radius, back), min(self.radius, forth) + 1)
            count = offsets.shape[1] * len(steps)
            require_memory(64 * len(rows) * count, f"{self!r}, with up to {ends.x.size * count:,} links,")
            offsets = np.vstack([np.repeat(offsets, len(steps), axis=1), np.tile(steps, offsets.shape[1])])
            if not self.diagonal:
                offsets = offsets[:, np.abs(offsets).sum(axis=0) <= self.radius]
        return candidates & _shifted(rows, offsets[:, offsets.any(axis=0)], ends, self.wrap)

    def __repr__(self) -> str:
        return f"neighbors(diagonal={self.diagonal}, radius={self.radius}, wrap={self.wrap})"


def _shifted(rows: np.ndarray, offsets: np.ndarray, ends: Ends, wrap: bool) -> Pairs:
    """The pairs that lead from each of `rows` along each column of `offsets`, to a source that exists."""
    sources = math.prod(ends.y.shape)
    flat = np.zeros((len(rows), offsets.shape[1]), np.int64)
    inside = np.ones(flat.shape, bool)
    for position, steps, n in zip(np.unravel_index(rows, ends.x.shape), offsets, ends.y.shape):
        moved = np.add.outer(position, steps)
        if wrap:
            moved %= n
        inside &= (moved >= 0) & (moved < n)
        flat = flat * n + moved
    if wrap:
        flat.sort(axis=1)
    return Pairs.listed(np.repeat(rows, inside.sum(axis=1)), flat[inside], sources)
