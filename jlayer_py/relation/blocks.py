"""Replacing the links between some units and some sources, and finding the links that stay."""

from dataclasses import dataclass

import numpy as np

from jlayer_py.relation.choose import layout_of_listing, listing_of
from jlayer_py.relation.order import find_links
from jlayer_py.relation.pairs import Ends
from jlayer_py.storage.layouts import Layout
from jlayer_py.storage.memory import require_memory

_BYTES_PER_LINK = 48


@dataclass(frozen=True)
class Block:
    """The pairs of some `units` and some `sources`. Both hold flat indices between the whole `ends`."""

    ends: Ends
    units: np.ndarray
    sources: np.ndarray

    def _listed(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        require_memory(_BYTES_PER_LINK * layout.total, f"rewiring {layout.total:,} links")
        return layout.owners(0, layout.units), layout.indices(0, layout.units)

    def _keys(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return x * self.ends.y.size + y

    def _outside(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        rows, columns = np.ones(self.ends.x.size, bool), np.ones(self.ends.y.size, bool)
        rows[self.units] = columns[self.sources] = False
        return np.asarray(rows[x] | columns[y])

    def merged(self, old: Layout | None, inner: Layout | None) -> Layout:
        """The `old` links outside the block, and `inner`, whose units and sources are numbered within it."""
        x, y = np.empty((2, 0), np.int64) if inner is None else self._listed(inner)
        keys = self._keys(self.units[x], self.sources[y])
        if old is not None:
            x, y = self._listed(old)
            keys = np.concatenate([self._keys(x, y)[self._outside(x, y)], keys])
        keys.sort(kind="stable")
        return layout_of_listing(*listing_of(keys, self.ends), self.ends)

    def staying(self, old: Layout, new: Layout, keep: bool) -> tuple[np.ndarray, np.ndarray]:
        """The old and new numbers of the links outside the block, and with `keep` of any that both have."""
        x, y = self._listed(old)
        links = np.arange(old.total) if keep else np.flatnonzero(self._outside(x, y))
        places, found = find_links(self._keys(*self._listed(new)), self._keys(x, y)[links], new.wrap)
        return links[found], places[found]

    def transposed(self) -> "Block":
        return Block(Ends(self.ends.y, self.ends.x), self.sources, self.units)
