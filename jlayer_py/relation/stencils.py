"""The rule of `stencil`, and its links as a set of pairs."""

from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.matrices import dense_matrix
from jlayer_py.relation.pairs import Ends
from jlayer_py.storage.footprint import EDGES, Footprint
from jlayer_py.storage.layouts import Csr, Layout, offsets_of
from jlayer_py.storage.memory import require_memory
from jlayer_py.unit.numbers import KINDS, widen


class Stenciled(Rule):
    """The same list of moves at every unit."""

    mode: str

    def __init__(self, footprint: Any, mode: Any) -> None:
        if not isinstance(mode, str) or mode not in EDGES:
            raise ValueError(f"a stencil's mode must be one of {', '.join(map(repr, EDGES))}, got {mode!r}")
        entries = _checked(dense_matrix(footprint, "the footprint"))
        self.mode, self.shape = str(mode), entries.shape
        self.moves = (np.argwhere(entries) - np.array(entries.shape) // 2).T

    def layout(self, ends: Ends) -> Layout:
        shape = ends.x.shape
        if shape != ends.y.shape:
            raise ValueError(f"{self!r} needs layers of the same shape, got {shape} and {ends.y.shape}")
        if len(shape) != len(self.shape):
            raise ValueError(
                f"{self!r} needs a footprint with as many axes as the shape {shape}, but it has "
                f"{len(self.shape)}. An axis of length 1 in the footprint takes no steps."
            )
        return Footprint(shape, self.moves, (self.mode,) * len(shape), self.mode).fastest()

    def __repr__(self) -> str:
        return f"stencil(<{' x '.join(map(str, self.shape))}>, {self.mode!r})"


def _checked(entries: np.ndarray) -> np.ndarray:
    if entries.dtype.kind not in KINDS:
        raise TypeError(f"a footprint must be an array of real numbers, got {entries.dtype.name} values")
    if not entries.ndim:
        raise ValueError(f"a footprint needs an axis for each of the layer's, got the number {entries}")
    if np.isnan(entries).any():
        raise ValueError("the footprint holds NaN, which is neither a link nor the lack of one")
    if not entries.any():
        raise ValueError("a footprint needs a non-zero entry for each link, but this one has none")
    return entries


def by_pair(values: np.ndarray, layout: Layout) -> tuple[np.ndarray, Layout]:
    """The values and layout with one link for each pair: repeats are summed, and absent links left out."""
    if not layout.mode:
        return values, layout
    require_memory(64 * layout.total, f"summing {layout.total:,} links by pair")
    keys = layout.owners(0, layout.units) * layout.sources + layout.indices(0, layout.units)
    order = np.argsort(keys, kind="stable")
    if (absent := layout.absent(0, layout.units)) is not None:
        order = order[~absent[order]]
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    x, y = np.divmod(keys[order[firsts]], layout.sources)
    pairs = Csr(offsets_of(np.bincount(x, minlength=layout.units)), y, layout.sources)
    return np.add.reduceat(widen(values)[order], firsts), pairs
