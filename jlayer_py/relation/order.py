"""The order of each unit's links.

Links are listed by source, in row-major order. Along an axis that wraps, the sources are counted from half
way round behind the unit, so that a neighbour has the same place in the list at the edge as in the middle.
"""

import numpy as np

from jlayer_py.storage.layouts import Csr, Layout, Runs, Stencil, offsets_of
from jlayer_py.storage.memory import require_memory

#: For each axis, whether it wraps. Empty if none does.
Wrap = tuple[bool, ...]


def _ranks(x: np.ndarray, y: np.ndarray, shape: tuple[int, ...], wrap: Wrap) -> np.ndarray:
    """For each link of unit x to source y, a number that sorts it among the links of x."""
    if not wrap:
        return y
    axes = zip(np.unravel_index(x, shape), np.unravel_index(y, shape), shape, wrap)
    places = [(there - here + n // 2) % n if wraps else there for here, there, n, wraps in axes]
    return np.asarray(np.ravel_multi_index(places, shape))


def _sorting(x: np.ndarray, y: np.ndarray, shape: tuple[int, ...], wrap: Wrap) -> np.ndarray:
    return np.lexsort((_ranks(x, y, shape, wrap), x))


def link_numbers(layout: Layout, shape: tuple[int, ...], wrap: Wrap) -> np.ndarray:
    """The numbers of the links of `layout`, in the order that `wrap` gives them."""
    blocks = (
        layout.ptr[start] + _sorting(layout.owners(start, stop), layout.indices(start, stop), shape, wrap)
        for start, stop in layout.blocks()
    )
    return np.concatenate(list(blocks))


def find_links(keys: np.ndarray, wanted: np.ndarray, wrap: Wrap) -> tuple[np.ndarray, np.ndarray]:
    """Where each wanted key lies among those of links in the order of `wrap`, and whether it is there."""
    ascending = np.argsort(keys, kind="stable") if wrap else None
    places = np.searchsorted(keys, wanted, sorter=ascending)
    places = places if ascending is None else np.append(ascending, -1)[places]
    return places, np.append(keys, -1)[places] == wanted


def ordered(layout: Layout, shape: tuple[int, ...], wrap: Wrap) -> Layout:
    """Links that join two layers of this shape and are listed by source, in the order of `wrap`."""
    if not wrap:
        return layout
    result: Layout
    if isinstance(layout, Stencil):
        x = np.repeat(layout.zones.first_units(), np.diff(layout.zone_ptr))
        offsets = layout.offset[_sorting(x, x + layout.offset, shape, wrap)]
        result = Stencil(layout.zones, layout.zone_ptr, offsets)
    elif isinstance(layout, Runs) and len(shape) == 1:
        result = _round_a_ring(layout)
    else:
        require_memory(32 * layout.total, f"{layout.total:,} links")
        sources = layout.indices(0, layout.units)[link_numbers(layout, shape, wrap)]
        result = Csr(layout.ptr, sources, layout.sources)
    result.wrap = wrap
    return result


def _round_a_ring(layout: Runs) -> Runs:
    """Cut each run where its unit's count of the ring starts, and sort the pieces."""
    n = layout.units
    x, first, length = layout.runs(0, n)
    head = np.clip((x - n // 2) % n - first, 0, length)
    x, first, length = np.tile(x, 2), np.append(first, first + head), np.append(head, length - head)
    order = _sorting(x, first % n, (n,), (True,))
    order = order[length[order] > 0]
    return Runs(offsets_of(np.bincount(x[order], minlength=n)), first[order], length[order], n)
