"""A stencil that keeps only the steps of its links, and works out where they lead from each place."""

import functools
import math
from collections.abc import Callable

import numpy as np

from jlayer_py.storage.halo import Halo, repays
from jlayer_py.storage.layouts import Grid, Stencil, Zones, offsets_of

#: A stencil is tabulated if its zones times its links come to no more than this.
MOST_TABULATED = 1 << 19
#: Stands for a place beyond an edge. A sum of places that has one of these in it is negative.
OUTSIDE = -(2**40)

#: For each way to treat an edge: where the positions `at` lead on an axis of `n`, or -1 for nowhere.
EDGES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "wrap": lambda at, n: at % n,
    "nearest": lambda at, n: np.clip(at, 0, n - 1),
    "reflect": lambda at, n: np.minimum(at % (2 * n), (-1 - at) % (2 * n)),
    "constant": lambda at, n: np.where((at >= 0) & (at < n), at, -1),
}


class Footprint(Grid):
    """Link k takes `moves[axis, k]` steps along each axis, and `edges[axis]` says what lies beyond its ends.

    Compiled code finds its source as the sum over the axes of `places[lookups[axis, k] + position[axis]]`. If
    that is negative, the link is absent in a layout that has a `mode`, and otherwise the unit lacks it.
    """

    name = "wide grid stencil"
    tabulated = False

    def __init__(
        self, shape: tuple[int, ...], moves: np.ndarray, edges: tuple[str, ...], mode: str | None = None
    ) -> None:
        self.moves, self.edges, self.mode = moves, edges, mode
        apart = np.abs(moves)
        self._margins: list[int] = apart.max(axis=1, initial=0).tolist()
        # A move of nearly a whole axis stays inside only from the few positions at one end of it.
        reach = apart if mode else np.minimum(apart, np.array(shape)[:, None] - apart)
        self.zones = Zones(shape, tuple(reach.max(axis=1, initial=0).tolist()))
        self._measure_zones(self._count_links())

    def along(self, axis: int, at: np.ndarray) -> np.ndarray:
        """The positions on an axis that those `at` stand for, or -1 for none."""
        return EDGES[self.edges[axis]](at, self.zones.shape[axis])

    def _place(self, axis: int, at: np.ndarray) -> np.ndarray:
        """What those positions add to a flat index."""
        positions = self.along(axis, at)
        return np.where(positions < 0, OUTSIDE, positions * math.prod(self.zones.shape[axis + 1 :]))

    @functools.cached_property
    def _reachable(self) -> list[np.ndarray]:
        """For each axis, the place of every position that a link can lead to, margins included."""
        axes = enumerate(zip(self.zones.shape, self._margins))
        return [self._place(axis, np.arange(-margin, n + margin)) for axis, (n, margin) in axes]

    @functools.cached_property
    def places(self) -> np.ndarray:
        return np.concatenate(self._reachable)

    @functools.cached_property
    def lookups(self) -> np.ndarray:
        origins = offsets_of(np.array([len(places) for places in self._reachable]))[:-1] + self._margins
        return np.ascontiguousarray(self.moves + origins[:, None])

    @functools.cached_property
    def halo(self) -> Halo | None:
        links = self.moves.shape[1]
        if self.min_degree < links or not repays(self.zones.shape, self._margins, links):
            return None
        return Halo(self._reachable, self._margins, self.moves)

    def _count_links(self) -> np.ndarray:
        """Sums over one axis at a time, as a table of zones against links is just what must not be made."""
        if self.mode or "constant" not in self.edges or not self.moves.size:
            return np.full(math.prod(self.zones.counts), self.moves.shape[1])
        moves = self.moves[:, np.lexsort(self.moves[::-1])]
        counts = np.ones((moves.shape[1], 1), np.int64)
        for axis, positions in reversed(list(enumerate(self.zones.first_positions()))):
            groups = np.flatnonzero(np.append(True, np.diff(moves[:axis]).any(axis=0)))
            inside = (self.along(axis, moves[axis, :, None] + position) >= 0 for position in positions)
            counts = np.hstack([np.add.reduceat(counts * mask, groups) for mask in inside])
            moves = moves[:, groups]
        return counts.ravel()

    def _sources(self, units: np.ndarray) -> np.ndarray:
        """A row for each unit, with where each move leads."""
        sources = np.zeros((len(units), self.moves.shape[1]), np.int64)
        for axis, position in enumerate(np.unravel_index(units, self.zones.shape)):
            distinct, which = np.unique(position, return_inverse=True)
            sources += self._place(axis, np.add.outer(distinct, self.moves[axis]))[which]
        return sources

    def sources_of(self, units: np.ndarray) -> np.ndarray:
        sources = self._sources(units)
        return np.where(sources < 0, units[:, None], sources).ravel() if self.mode else sources[sources >= 0]

    def absent(self, start: int, stop: int) -> np.ndarray | None:
        return (self._sources(np.arange(start, stop)) < 0).ravel() if self.has_absent else None

    def tiled(self, copies: int) -> "Footprint":
        moves = np.pad(self.moves, ((1, 0), (0, 0)))
        return Footprint((copies, *self.zones.shape), moves, ("wrap", *self.edges), self.mode)

    def fastest(self) -> Grid:
        """The same links with their offsets in a table, if that is small."""
        if math.prod(self.zones.counts) * self.moves.shape[1] > MOST_TABULATED:
            return self
        units, degrees = self.zones.first_units(), self.degrees
        table = Stencil(self.zones, offsets_of(degrees), self.sources_of(units) - np.repeat(units, degrees))
        table.mode, table.moves, table.origin = self.mode, self.moves, self
        if self.has_absent:
            table.is_absent = (self._sources(units) < 0).ravel().astype(np.int64)
        return table
