"""What is known about a choice of units. It is worked out once, and shared by equal choices."""

import enum
import functools
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jlayer_py.storage import independence
from jlayer_py.storage.independence import Uses
from jlayer_py.storage.store import Store

#: A layer remembers so many of its latest selections, if together they hold at most twice its units.
_REMEMBERED = 16
#: A smaller selection, if it is also a small part of its layer, is done sooner than a proof would be.
_WORTH_A_PROOF = 1024


class Verdict(enum.Enum):
    ONE_ORDER, PARTS, ANY_ORDER = range(3)


@dataclass(frozen=True)
class Proof:
    """With `PARTS`, `edges` has the first turn from each on at which a part starts, or the call ends."""

    verdict: Verdict
    wired_as: object
    edges: np.ndarray | None = None
    #: The length of each part, or 0 if they differ.
    part_size: int = 0


class Selection:
    """The units of a store of this `size` that `order` lists, or all of them."""

    def __init__(self, size: int, order: np.ndarray | None) -> None:
        self.size, self.order = size, order
        self.proofs: dict[object, Proof] = {}

    @functools.cached_property
    def is_dense(self) -> bool:
        """Whether going through the whole layer, and skipping the other units, is as good."""
        order = self.order
        return order is not None and 4 * len(order) >= self.size and bool((order[1:] > order[:-1]).all())

    @functools.cached_property
    def chosen(self) -> np.ndarray:
        flags = np.zeros(self.size, bool)
        flags[self.order] = True
        return flags

    @functools.cached_property
    def turns(self) -> np.ndarray:
        """For each chosen unit, its place in `order`."""
        return np.cumsum(self.chosen) - 1

    def proof(self, store: Store, uses: Uses) -> Proof:
        proofs = store.proofs if self.order is None else self.proofs
        known = proofs.get(uses)
        # A store makes a new key whenever it is wired again.
        if known is None or known.wired_as is not store.key:
            known = proofs[uses] = self._prove(store, uses)
        return known

    def _prove(self, store: Store, uses: Uses) -> Proof:
        order = self.order
        if order is not None and len(order) < min(_WORTH_A_PROOF, self.size // 16):
            return Proof(Verdict.ONE_ORDER, store.key)
        if all(independence.are_independent(store, order, use) for use in uses):
            return Proof(Verdict.ANY_ORDER, store.key)
        if order is None:
            cuts = independence.cuts(store, uses)
        elif (edges := Selection(self.size, None).proof(store, uses).edges) is None:
            return Proof(Verdict.ONE_ORDER, store.key)
        else:
            steps = np.diff(edges[order + 1])
            cuts = np.flatnonzero(steps * (steps >= 0).all()) + 1
        if not len(cuts):
            return Proof(Verdict.ONE_ORDER, store.key)
        starts = np.concatenate([[0], cuts, [self.size if order is None else len(order)]])
        edges, sizes = np.repeat(starts, np.diff(starts, prepend=-1)), np.diff(starts)
        return Proof(Verdict.PARTS, store.key, edges, int(sizes[0]) if (sizes == sizes[0]).all() else 0)


_Picked = tuple[tuple[int, ...], Selection]
_latest: weakref.WeakKeyDictionary[Store, dict[object, _Picked]] = weakref.WeakKeyDictionary()


def remembered(store: Store, key: object, pick: Callable[[], np.ndarray]) -> _Picked:
    """The shape and the units that `pick` gives, or gave lately for the same `key`."""
    latest = dict(_latest.get(store, {}))  # other threads may be selecting too
    if (found := latest.pop(key, None)) is None:
        units = pick()
        found = units.shape, Selection(store.size, np.ascontiguousarray(units.ravel(), np.int64))
    latest[key] = found
    while len(latest) > _REMEMBERED or sum(math.prod(shape) for shape, _ in latest.values()) > 2 * store.size:
        del latest[next(iter(latest))]
    _latest[store] = latest
    return found
