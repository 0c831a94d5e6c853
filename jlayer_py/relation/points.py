"""The rule of `within`."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Listing
from jlayer_py.relation.choose import listing_of
from jlayer_py.relation.graphs import names_of
from jlayer_py.relation.matrices import dense_matrix
from jlayer_py.relation.pairs import End, Ends
from jlayer_py.storage.memory import require_memory
from jlayer_py.tables import aligned, is_table
from jlayer_py.unit.numbers import KINDS

#: From this many possible pairs on, the near ones are counted before any is listed.
_COUNTED_PAIRS = 10**7
_BYTES_PER_PAIR = 64


class Within(Listing):
    def __init__(self, radius: Any, points: Any, source_points: Any, period: Any) -> None:
        if isinstance(radius, bool) or not isinstance(radius, numbers.Real):
            raise TypeError(f"radius must be a number, got {radius!r}")
        if not float(radius) >= 0:
            raise ValueError(f"radius must be 0 or more, got {radius}")
        self.radius, self.points, self.source_points = float(radius), points, source_points
        self.period = _real(np.inf if period is None else period, "period")
        if self.period.ndim > 1 or not (self.period > 0).all():
            raise ValueError(f"period must be a positive number, or one for each coordinate, got {period!r}")

    def _tree(self, points: np.ndarray) -> Any:
        from scipy.spatial import KDTree

        if self.period.shape not in ((), points.shape[1:]):
            raise ValueError(f"period has length {len(self.period)}, but a point has {points.shape[1]}")
        wraps = np.broadcast_to(np.isfinite(self.period), points.shape[1])
        if not wraps.any():
            return KDTree(points)
        # The remainder of a tiny negative number rounds to the period itself. A size of 0 does not wrap.
        sizes = np.where(wraps, self.period, 1)
        return KDTree(np.where(wraps, points % sizes % sizes, points), boxsize=sizes * wraps)

    def listing(self, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        here, alone = _coordinates(self.points, ends.x, "points"), self.source_points is None
        if alone and ends.x.size != ends.y.size:
            raise ValueError(f"{self!r} needs source_points to join {ends.x.size} units to {ends.y.size}")
        there = here if alone else _coordinates(self.source_points, ends.y, "source_points")
        if here.shape[1] != there.shape[1]:
            raise ValueError(f"points have {here.shape[1]} coordinates, but source_points {there.shape[1]}")
        units = self._tree(here)
        # The tree compares squares, which can round so as to leave out a point at just the radius.
        sources, reach = units if alone else self._tree(there), self.radius * (1 + 1e-12)
        if ends.x.size * ends.y.size >= _COUNTED_PAIRS:
            count = int(units.count_neighbors(sources, reach))
            require_memory(count * (_BYTES_PER_PAIR + ends.link_bytes), f"{count:,} links")
        pairs = units.sparse_distance_matrix(sources, reach, output_type="ndarray")
        near = (pairs["v"] <= self.radius) & ((pairs["i"] != pairs["j"]) | (not alone))
        return listing_of(np.sort((pairs["i"] * ends.y.size + pairs["j"])[near]), ends)

    def __repr__(self) -> str:
        return f"within({self.radius}, ...)"


def _real(values: Any, label: str) -> np.ndarray:
    array = dense_matrix(values, label)
    if array.dtype.kind not in KINDS:
        raise TypeError(f"{label} must hold real numbers, got {array.dtype.name} values")
    return np.array(array, float)


def _coordinates(points: Any, end: End, label: str) -> np.ndarray:
    """A row for each unit."""
    if isinstance(points, Mapping):
        names = names_of(end)
        if missing := [name for name in names if name not in points]:
            raise ValueError(f"{label} has no point for unit {missing[0]!r}")
        points = [points[name] for name in names]
    array = _real(aligned(points, label, end.labels, None) if is_table(points) else points, label)
    if not array.size or {array.shape, array.shape[:-1]}.isdisjoint({end.shape, (end.size,)}):
        raise ValueError(
            f"{label} needs a point for each unit of shape {end.shape}, with the coordinates along its last "
            f"axis, got shape {array.shape}"
        )
    array = array.reshape(end.size, -1)
    if not (finite := np.isfinite(array).all(axis=1)).all():
        unit = int(finite.argmin())
        raise ValueError(f"{label} must be finite, but unit {names_of(end)[unit]!r} is at {array[unit]}")
    return array
