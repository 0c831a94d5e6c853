"""Whether the units of a call can affect each other, given which are selected and how they are wired.

A unit reaches a field by a road: the name of a field of links, or `OWN` for its own. A `Use` describes one
field that the call writes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jlayer_py.storage.layouts import BLOCK_LINKS, Grid, Layout, Runs
from jlayer_py.storage.store import Store

OWN = ""


class Use(NamedTuple):
    """The roads by which units write a field, and all those by which they reach it."""

    writes: tuple[str, ...]
    roads: tuple[str, ...]


#: All that a call writes. A frozenset keeps its hash, and each call looks its proof up by this.
Uses = frozenset[Use]


def _steps(store: Store, order: np.ndarray | None, road: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of a unit and what it reaches. They come in growing blocks, since most proofs fail at once."""
    layout = store.wiring(road).layout if road else None
    count, degree = store.size if order is None else len(order), max(layout.max_degree, 1) if layout else 1
    start, links = 0, 256
    while start < count:
        stop = min(start + links // degree + 1, count)
        units = np.arange(start, stop) if order is None else order[start:stop]
        yield (
            (np.repeat(units, layout.degrees_of(units)), layout.sources_of(units))
            if layout
            else (units, units)
        )
        start, links = stop, min(4 * links, BLOCK_LINKS)


def are_independent(store: Store, order: np.ndarray | None, use: Use) -> bool:
    """Whether no unit of a selection without repeats reaches what another one writes."""
    if order is None and use.writes == (OWN,):
        return all(
            (units == reached).all()
            for road in use.roads
            if road
            for units, reached in _steps(store, None, road)
        )
    # For each element: one more than the unit that writes it. Memory that is never touched costs nothing.
    writer = np.zeros(
        max(store.wiring(road).layout.sources if road else store.size for road in use.roads), int
    )

    def is_taken(units: np.ndarray, reached: np.ndarray) -> bool:
        found = writer[reached]
        return bool(((found != 0) & (found != units + 1)).any())

    for road in use.writes:
        for units, reached in _steps(store, order, road):
            if is_taken(units, reached):
                return False
            writer[reached] = units + 1
            if is_taken(units, reached):
                return False
    reads = (road for road in use.roads if road not in use.writes)
    return not any(is_taken(*pairs) for road in reads for pairs in _steps(store, order, road))


def _extents(layout: Layout) -> tuple[np.ndarray, np.ndarray] | None:
    """For each unit, bounds on its sources. None for a grid whose rows all hang together."""
    if isinstance(layout, Grid):
        zones = layout.zones
        if zones.low[0] or zones.high[0] < zones.shape[0] - 1:
            return None
        slab = layout.units // zones.shape[0]
        return (low := np.arange(layout.units) // slab * slab), low + slab - 1
    low, high = np.full(layout.units, layout.sources), np.full(layout.units, -1)
    if isinstance(layout, Runs):
        units, first, length = layout.runs(0, layout.units)
        np.minimum.at(low, units, first)
        np.maximum.at(high, units, first + length - 1)
        return low, high
    for start, stop in layout.blocks():
        linked = start + np.flatnonzero(np.diff(layout.ptr[start : stop + 1]))
        sources, firsts = layout.indices(start, stop), layout.ptr[linked] - layout.ptr[start]
        low[linked], high[linked] = np.minimum.reduceat(sources, firsts), np.maximum.reduceat(sources, firsts)
    return low, high


def cuts(store: Store, uses: Uses) -> np.ndarray:
    """The units before which a layer can be cut, so that no two parts reach one element that is written."""
    allowed: np.ndarray | bool = True
    for use in uses:
        found = [_extents(store.wiring(road).layout) for road in use.roads if road]
        if None in found:
            return np.zeros(0, np.int64)
        bounds = [*filter(None, found), *[(np.arange(store.size),) * 2] * (OWN in use.roads)]
        low, high = np.min([pair[0] for pair in bounds], 0), np.max([pair[1] for pair in bounds], 0)
        allowed &= np.maximum.accumulate(high)[:-1] < np.minimum.accumulate(low[::-1])[-2::-1]
    return np.flatnonzero(allowed) + 1
