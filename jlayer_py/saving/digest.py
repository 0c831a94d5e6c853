"""Short fingerprints of a wiring and of a layer's labels, to tell whether a file belongs to a layer.

The digest of a wiring is the sum of `A**x * B**y` over its links, modulo a prime. That depends on the links
alone, and it has a closed form over a run of sources and over a zone of a grid.
"""

import dataclasses
import functools
import math
import re
import weakref
import zlib
from typing import Any

import numpy as np

from jlayer_py.storage.footprint import Footprint
from jlayer_py.storage.layouts import Grid, Layout, Runs, Stencil, offsets_of
from jlayer_py.storage.store import Store

# Part of the file format. A and B are primitive roots, and the product of two residues fits 64 bits.
PRIME = 2**32 - 5
A, B = 2654435762, 2246822522

_links: weakref.WeakKeyDictionary[Layout, int] = weakref.WeakKeyDictionary()
_labels: weakref.WeakKeyDictionary[Store, dict[int, int]] = weakref.WeakKeyDictionary()


def links_digest(layout: Layout) -> int:
    if layout not in _links:
        _links[layout] = _digest(layout) % PRIME
    return _links[layout]


@functools.singledispatch
def _digest(layout: Layout) -> int:
    of_source = _powers(B, layout.sources).astype(np.uint32)
    sums = [
        _sums(of_source.take(layout.indices(start, stop)), layout.ptr[start : stop + 1] - layout.ptr[start])
        for start, stop in layout.blocks()
    ]
    return _dot(_powers(A, layout.units), np.concatenate(sums))


@_digest.register
def _of_runs(layout: Runs) -> int:
    _, first, length = layout.runs(0, layout.units)
    of_source = _powers(B, layout.sources + 1)
    geometric = of_source[first + length] + PRIME - of_source[first]
    return _dot(_powers(A, layout.units), _sums(geometric, layout.run_ptr)) * pow(B - 1, -1, PRIME)


@_digest.register
def _of_stencil(layout: Stencil) -> int:
    # A link from x to x + offset adds (A * B)**x * B**offset, and x is a sum over the axes.
    shape, of_zone = layout.zones.shape, np.ones(1, np.uint64)
    for axis, widths in enumerate(layout.zones.widths()):
        step = pow(A * B, math.prod(shape[axis + 1 :]), PRIME)
        of_zone = np.outer(of_zone, _sums(_powers(step, shape[axis]), offsets_of(widths))).ravel() % PRIME
    offsets, which = np.unique(layout.offset, return_inverse=True)
    of_offset = np.array([pow(B, offset, PRIME) for offset in offsets.tolist()], np.uint64)
    return _dot(of_zone, _sums(of_offset[which], layout.zone_ptr))


@_digest.register
def _of_footprint(layout: Footprint) -> int:
    # The sum over all the units of one move is a product of sums, one along each axis.
    led, stayed = (np.ones(layout.moves.shape[1], np.uint64) for _ in range(2))
    for axis in range(len(layout.zones.shape)):
        to_source, to_itself = _along(layout, axis)
        led, stayed = led * to_source % PRIME, stayed * to_itself % PRIME
    if not layout.has_absent:
        return int(led.sum())
    # An absent link counts as one to its own unit: those are all of a move's links but the ones that lead on.
    each_to_itself = int(_powers(A * B, layout.units).sum())
    return int(led.sum()) + len(led) * each_to_itself - int(stayed.sum())


def _along(layout: Footprint, axis: int) -> np.ndarray:
    """For each move, the sums of `A**x * B**y` and of `(A * B)**x` over the x on an axis that have a y."""
    zones, stride = layout.zones, math.prod(layout.zones.shape[axis + 1 :])
    n, firsts = zones.shape[axis], zones.first_positions()[axis]
    of_zone = _sums(_powers(pow(A * B, stride, PRIME), n), np.append(firsts, n))
    of_source = _powers(pow(B, stride, PRIME), n)
    from_first = of_zone * _powers(pow(B, -stride, PRIME), n)[firsts] % PRIME
    steps, which = np.unique(layout.moves[axis], return_inverse=True)
    sums = np.zeros((2, len(steps)), np.uint64)
    for at, step in enumerate(steps):
        y = layout.along(axis, firsts + step)
        inside = y >= 0
        sums[:, at] = _dot(from_first[inside], of_source[y[inside]]), of_zone[inside].sum()
    return sums[:, which] % PRIME


def stencil_digest(layout: Layout) -> dict[str, Any]:
    """What tells one `stencil()` from another that joins the same pairs. Empty for other links."""
    if not (isinstance(layout, Grid) and layout.mode):
        return {}
    return {"mode": layout.mode, "footprint": zlib.crc32(layout.moves.T.astype("<i8").tobytes())}


def _powers(base: int, count: int) -> np.ndarray:
    """`base**k` modulo the prime, for each k below `count`."""
    powers = np.ones(1, np.uint64)
    while len(powers) < count:
        more = powers[: count - len(powers)] * pow(base, len(powers), PRIME) % PRIME
        powers = np.concatenate([powers, more])
    return powers


def _sums(terms: np.ndarray, ptr: np.ndarray) -> np.ndarray:
    """The sum modulo the prime of each group `terms[ptr[k] : ptr[k + 1]]`."""
    totals = np.zeros(len(terms) + 1, np.uint64)
    np.cumsum(terms, dtype=np.uint64, out=totals[1:])
    return np.diff(totals[ptr]) % PRIME


def _dot(left: np.ndarray, right: np.ndarray) -> int:
    return int((left * right % PRIME).sum())


def labels_digest(store: Store, version: int) -> int | None:
    """The fingerprint of a layer's labels, as that version of the format takes it."""
    if store.labels is None:
        return None
    known = _labels.setdefault(store, {})
    if version not in known:
        known[version] = zlib.crc32(_spelling(tuple(store.labels), version).encode())
    return known[version]


def _spelling(label: Any, version: int) -> str:
    """Text for a label that is the same in every process."""
    if isinstance(label, np.generic):
        label = label.item()
    if type(label) in (str, bytes, int, float, bool):
        return ascii(label)
    if isinstance(label, tuple):
        return f"({','.join(_spelling(part, version) for part in label)})"
    if isinstance(label, frozenset):
        return f"{{{','.join(sorted(_spelling(part, version) for part in label))}}}"
    if version == 1:
        return "?"
    if dataclasses.is_dataclass(label) and not isinstance(label, type):
        members = (
            getattr(label, part.name) for part in dataclasses.fields(label) if part.compare and part.repr
        )
        return _spelling(tuple(members), version)
    # An address, and the order in which a set prints, change from one process to the next.
    return "?" if re.search(r"0x[0-9a-fA-F]{6}|\{.*,.*\}", text := ascii(label)) else text
