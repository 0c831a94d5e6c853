"""Choosing the link layout from the pairs that a relation gives."""

import numpy as np

from jlayer_py.relation.order import link_numbers
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.layouts import (
    UNROLLED_LINKS,
    Csr,
    Layout,
    Runs,
    Stencil,
    Strided,
    Zones,
    offsets_of,
    ranges,
)
from jlayer_py.storage.memory import require_memory

# A run at least this long is worth a loop of its own.
_LONG_RUN = 12


def layout_of_pairs(pairs: Pairs, ends: Ends) -> Layout:
    row, first, length = pairs.runs()
    runs = Runs(offsets_of(np.bincount(row, minlength=ends.x.size)), first, length, ends.y.size)
    long = runs.total >= _LONG_RUN * len(row)
    if (runs.max_degree <= UNROLLED_LINKS or not long) and (stencil := _as_stencil(runs, ends)):
        return stencil
    if long or runs.max_runs <= 1 or (runs.max_runs == 2 and 3 * runs.total >= runs.units * runs.sources):
        return runs
    require_memory(runs.total * (24 + ends.link_bytes), f"{runs.total:,} links")
    return Csr(runs.ptr, ranges(first, length), runs.sources)


def listing_of(keys: np.ndarray, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
    """As in a CSR matrix, the pairs whose ascending keys are `x * ends.y.size + y`."""
    return np.searchsorted(keys, np.arange(ends.x.size + 1) * ends.y.size), keys % ends.y.size


def layout_of_listing(ptr: np.ndarray, index: np.ndarray, ends: Ends) -> Layout:
    """The layout for links listed as in a CSR matrix."""
    csr = Csr(ptr, index, ends.y.size)
    adjacent = np.count_nonzero(np.diff(csr.index) == 1)
    if 2 * adjacent >= csr.total or csr.total <= 4096:
        return layout_of_pairs(Pairs.listed(csr.owners(0, csr.units), csr.index, csr.sources), ends)
    return _as_stencil(csr, ends) or csr


def _stencil_of(zones: Zones, ptr: np.ndarray, index: np.ndarray) -> Stencil:
    """The stencil in which the first unit of each zone has the listed sources."""
    return Stencil(zones, ptr, index - np.repeat(zones.first_units(), np.diff(ptr)))


def _as_stencil(layout: Layout, ends: Ends) -> Stencil | None:
    shape = ends.x.shape
    if shape != ends.y.shape or not layout.total:
        return None
    reach = np.zeros(len(shape), np.int64)
    for start, stop in layout.blocks():
        x, y = (
            np.unravel_index(flat, shape)
            for flat in (layout.owners(start, stop), layout.indices(start, stop))
        )
        for axis, n in enumerate(shape):
            apart = np.abs(x[axis] - y[axis])
            reach[axis] = np.minimum(apart, n - apart).max(initial=reach[axis])
        zones = Zones(shape, tuple(reach.tolist()))
        if 4 * np.prod(zones.counts) > 3 * layout.units or np.prod(zones.counts) > 4096:
            return None
    rows = [layout.indices(unit, unit + 1) for unit in zones.first_units()]
    stencil = _stencil_of(zones, offsets_of(np.array([len(row) for row in rows])), np.concatenate(rows))
    alike = np.array_equal(stencil.ptr, layout.ptr) and all(
        np.array_equal(stencil.indices(*block), layout.indices(*block)) for block in layout.blocks()
    )
    return stencil if alike else None


def by_source(layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The links sorted by source: where each source's start, and the unit and the number of each link."""
    from scipy.sparse import csr_array

    kind = np.int32 if max(layout.total, layout.units, layout.sources) < 2**31 else np.int64
    index = layout.index if isinstance(layout, Csr) else layout.indices(0, layout.units)
    arrays = np.arange(layout.total, dtype=kind), index.astype(kind, copy=False), layout.ptr.astype(kind)
    table = csr_array(arrays, (layout.units, layout.sources)).tocsc()
    return table.indptr, table.indices, table.data


def cell_layouts(pairs: Layout, shape: tuple[int, ...]) -> tuple[Layout, Layout, Layout]:
    """For `associate`: each x's cells, each y's cells, and each y's related x. Cells are numbered by x."""
    units, sources, total = pairs.units, pairs.sources, pairs.total
    owners = np.flatnonzero(np.diff(pairs.ptr))
    by_x = Runs(offsets_of(np.diff(pairs.ptr) > 0), pairs.ptr[owners], np.diff(pairs.ptr)[owners], total)
    if total == units * sources and not pairs.wrap:
        every_x = Runs(np.arange(sources + 1), np.zeros(sources, np.int64), np.full(sources, units), units)
        return by_x, Strided(sources, units), every_x
    require_memory(24 * total, f"{total:,} associated cells")
    ptr, x, order = by_source(pairs)
    partners = Csr(ptr, x, units)
    if pairs.wrap:
        by_offset = link_numbers(partners, shape, pairs.wrap)
        order, partners.index, partners.wrap = order[by_offset], partners.index[by_offset], pairs.wrap
    return by_x, Csr(ptr, order, total), partners
