"""Sets of related pairs, held as sorted intervals so that dense and sparse sets both stay small."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jlayer_py.storage.layouts import ranges
from jlayer_py.storage.memory import require_memory

BYTES_PER_RUN = 64


@dataclass(frozen=True)
class End:
    """One side of a relation: a layer's shape and, if it was made from a graph, its labels."""

    shape: tuple[int, ...]
    labels: list[Any] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Ends:
    """The units x that get links, the units y that they lead to, and the bytes that a link will cost."""

    x: End
    y: End
    link_bytes: int = 0
    #: For each predicate, the pairs that it has been asked about so far and those that it has related.
    answers: dict[Any, tuple["Pairs", "Pairs"]] = field(default_factory=dict, compare=False)

    @property
    def has_labels(self) -> bool:
        return self.x.labels is not None or self.y.labels is not None

    def require_memory(self, links: int, runs: int = 0) -> None:
        require_memory(links * self.link_bytes + runs * BYTES_PER_RUN, f"at least {links:,} links")


@dataclass(frozen=True)
class Pairs:
    """Pair (x, y) has the key `x * (sources + 1) + y`. The spare key keeps runs from joining across rows.

    The set holds the keys from `edges[0]` up to `edges[1]`, from `edges[2]` up to `edges[3]`, and so on.
    """

    edges: np.ndarray
    sources: int

    @classmethod
    def whole_rows(cls, rows: np.ndarray, sources: int) -> "Pairs":
        return cls(np.add.outer(rows * (sources + 1), [0, sources]).ravel(), sources)

    @classmethod
    def listed(cls, x: np.ndarray, y: np.ndarray, sources: int) -> "Pairs":
        """The set of pairs that are given in row-major order, without repeats."""
        keys = x.astype(np.int64) * (sources + 1) + y
        breaks = np.ones(len(keys) + 1, bool)
        breaks[1:-1] = np.diff(keys) != 1
        return cls(np.column_stack([keys[breaks[:-1]], keys[breaks[1:]] + 1]).ravel(), sources)

    def runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, first source and length of each run."""
        row, first = np.divmod(self.edges[::2], self.sources + 1)
        return row, first, self.edges[1::2] - self.edges[::2]

    def rows(self) -> np.ndarray:
        """The rows that hold a pair."""
        row = self.edges[::2] // (self.sources + 1)
        return row[np.diff(row, prepend=-1) != 0]

    def tiled(self, units: int, copies: int) -> "Pairs":
        """These pairs of so many `units`, repeated in blocks down the diagonal."""
        row, first, length = self.runs()
        width = copies * self.sources + 1
        edges = (row * width + first)[:, None] + np.outer(length, [0, 1])
        shifts = np.arange(copies) * (units * width + self.sources)
        return Pairs(np.add.outer(shifts, edges.ravel()).ravel(), width - 1)

    def overlaid(self, units: int, sources: int) -> "Pairs":
        """The pairs that are in any of the blocks of this size down the diagonal."""
        row, first, length = self.runs()
        copy, row = np.divmod(row, units)
        bounds = np.clip([first, first + length] - copy * sources, 0, sources)
        starts, stops = np.sort((row * (sources + 1) + bounds)[:, bounds[0] < bounds[1]])
        gaps = np.ones(len(starts) + 1, bool)
        gaps[1:-1] = starts[1:] > stops[:-1]
        return Pairs(np.column_stack([starts[gaps[:-1]], stops[gaps[1:]]]).ravel(), sources)

    def transposed(self, units: int) -> "Pairs":
        """The pairs (y, x). A run of them starts or stops wherever a row differs from the one before."""
        moved = Pairs(self.edges + self.sources + 1, self.sources)
        row, first, length = self._combine(moved, np.logical_xor).runs()
        require_memory(BYTES_PER_RUN * int(length.sum()) // 2, "the transposed relation")
        return Pairs(np.sort(ranges(first, length) * (units + 1) + np.repeat(row, length)), units)

    def _combine(self, other: "Pairs", keep: Any) -> "Pairs":
        keys = np.concatenate([self.edges, other.edges])
        order = np.argsort(keys, kind="stable")
        keys, mine = keys[order], order < len(self.edges)
        inside = keep(np.logical_xor.accumulate(mine), np.logical_xor.accumulate(~mine))
        last = np.diff(keys, append=-1) != 0
        keys, inside = keys[last], inside[last]
        return Pairs(keys[np.diff(inside, prepend=False)], self.sources)

    def __and__(self, other: "Pairs") -> "Pairs":
        return self._combine(other, np.logical_and)

    def __or__(self, other: "Pairs") -> "Pairs":
        return self._combine(other, np.logical_or)

    def __sub__(self, other: "Pairs") -> "Pairs":
        return self._combine(other, np.greater)
