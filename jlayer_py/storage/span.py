"""Which units a call runs on, in what order, and what it reads through links."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from jlayer_py.labelled import labelled
from jlayer_py.storage import selections
from jlayer_py.storage.arithmetic import Live
from jlayer_py.storage.independence import Uses
from jlayer_py.storage.memory import writable
from jlayer_py.storage.selections import Proof, Selection
from jlayer_py.storage.snapshots import is_basic
from jlayer_py.storage.store import Store
from jlayer_py.tables import aligned, is_table


@dataclass(eq=False)
class Span:
    """Units of a store, laid out in `shape`. `order` lists their flat indices; None means all of them."""

    store: Store
    shape: tuple[int, ...]
    order: np.ndarray | None = None
    distinct: bool = True
    rng: np.random.Generator | None = None
    synchronous: bool = False
    selection: Selection | None = None

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def key(self) -> tuple[Any, ...]:
        """What compiled code may assume of this span."""
        ones = tuple(n == 1 for n in self.shape)
        return self.store.key, ones, self.order is None, self.distinct, self.rng is None, self.synchronous

    def units(self) -> np.ndarray:
        """The flat index in the store of each unit."""
        return np.arange(self.size) if self.order is None else self.order

    @functools.cached_property
    def _axes(self) -> list[np.ndarray]:
        return [np.broadcast_to(axis, self.shape) for axis in np.indices(self.shape, sparse=True)]

    def proof(self, uses: Uses) -> Proof:
        return self.facts.proof(self.store, uses)

    @functools.cached_property
    def facts(self) -> Selection:
        return self.selection or Selection(self.store.size, self.order)

    def at(self, key: tuple[Any, ...]) -> "Span":
        """The units that a NumPy index selects. Slices and masks are remembered, with their proofs."""
        masks = [part for part in key if not is_basic(part)]
        is_masked = all(isinstance(part, np.ndarray) and part.dtype == bool for part in masks)
        if self.order is None and is_masked:
            spelling = tuple(
                repr(part) if is_basic(part) else (part.shape, np.packbits(part).tobytes()) for part in key
            )
            shape, selection = selections.remembered(self.store, spelling, lambda: self._pick(key))
            return replace(self, shape=shape, order=selection.order, selection=selection)
        units = self._pick(key)
        order = np.ascontiguousarray(units.ravel(), np.int64)
        may_repeat = any(np.asarray(part).dtype != bool for part in masks)
        distinct = (self.distinct and not may_repeat) or _all_differ(order, self.store.size)
        selection = Selection(self.store.size, order)
        return replace(self, shape=units.shape, order=order, distinct=distinct, selection=selection)

    def _pick(self, key: Any) -> np.ndarray:
        """The flat indices of the units that a NumPy index selects, in the shape that it gives."""
        if any(isinstance(part, str) for part in key):
            raise IndexError(f"a layer is indexed by position; for a node use nodes(layer).index({key[0]!r})")
        if self.order is not None:
            return np.asarray(self.order.reshape(self.shape)[key])
        if len(key) == 1 and getattr(key[0], "dtype", None) == np.bool_ and key[0].shape == self.shape:
            return np.flatnonzero(key[0])
        flat: Any = 0
        # Indexing each broadcast axis apart costs time for the selected units alone.
        for n, axis in zip(self.shape, self._axes):
            flat = flat * n + axis[key]
        return np.asarray(flat)

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = "key", "_axes", "facts", "selection"
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))


def by_label(values: Any, span: Span, label: str, units: Any = None) -> Any:
    """`values` or, for a table and a layer with labels, an array with its row for each unit."""
    if span.store.labels is None or not is_table(values):
        return values
    labels = span.store.labels
    rows = [labels[unit] for unit in (span.units() if units is None else units).tolist()]
    return aligned(values, label, rows, spare=labels)


def with_labels(result: Any, span: Span, part: Any = ..., cls: Any = None) -> Any:
    """An array with a row for each unit, or for a `part` of them, which a table will meet by any labels."""
    if span.store.labels is None:
        return result

    def in_order(table: Any, rows: Any = ...) -> Any:
        return by_label(table, span, "an operand", span.units()[part][rows])

    shape = span.shape if part is ... else np.broadcast_to(0, span.shape)[part].shape
    return labelled(result, shape, in_order, cls)


def _all_differ(units: np.ndarray, size: int) -> bool:
    if 32 * len(units) < size:
        return bool(np.diff(np.sort(units)).all())
    seen = np.zeros(size, bool)
    seen[units] = True
    return bool(np.count_nonzero(seen) == len(units))


class LayerBase:
    """What the compiler knows of a layer or selection."""

    __slots__ = ("__weakref__", "_jl_span")
    _jl_span: Span

    @classmethod
    def _jl_over(cls: "type[L]", span: Span) -> "L":
        layer = object.__new__(cls)
        object.__setattr__(layer, "_jl_span", span)
        return layer


class FieldBase(Live):
    """What the compiler knows of a field layer: its units, and the field or `record.member`."""

    __slots__ = ("_jl_path", "_jl_span", "_jl_stamp")
    _jl_span: Span
    _jl_path: str
    #: How often the field had been assigned from a field layer when this one was fetched.
    _jl_stamp: int


L = TypeVar("L", bound=LayerBase)


def span_of(layer: Any, user: str) -> Span:
    if not isinstance(layer, LayerBase):
        raise TypeError(f"{user} takes a layer or a selection, got {type(layer).__name__}")
    return layer._jl_span


def shuffled(layer: L, rng: np.random.Generator | int | None = None) -> L:
    """A selection that runs each call in a fresh random order, `rng.permutation(n)`.

    Results still come back in the layer's shape. `rng` is a `Generator`, or a seed for one.
    """
    span = span_of(layer, "shuffled")
    return layer._jl_over(replace(span, rng=np.random.default_rng(rng)))


def synchronous(layer: L) -> L:
    """A selection whose calls read, through links, the values from before the call.

    A method that writes through links is refused with a `ValueError`.
    """
    span = span_of(layer, "synchronous")
    return layer._jl_over(replace(span, synchronous=True))
