"""The arrays and wiring of a layer's units."""

import collections
import copy
import enum
import functools
import math
import weakref
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jlayer_py.errors import not_connected
from jlayer_py.storage.layouts import Layout
from jlayer_py.storage.memory import require_memory, writable
from jlayer_py.unit.spec import Field, Form, UnitSpec

_REBUILT = ("cells", "key", "units", "views", "stamps", "stamp_cells", "spares", "proofs")


class Copies(enum.Enum):
    """How the links of a `replicated` relation compare from one copy to the next."""

    ALIKE = "every copy has the same links"
    UNLIKE = "no link joins two copies, but their links may differ"


@dataclass(eq=False)
class Wiring:
    """Where one `Links` field leads.

    `source` is None for the store's own units, which avoids a reference cycle that would keep a dropped
    layer's arrays alive. `field` is None when the links are whole units. After `associate` the source is
    a store of cells, and `peers` says which units of the store `far` share them. That too can be None.
    """

    layout: Layout
    source: "Store | None"
    field: str | None
    peer_shape: tuple[int, ...]
    peer_labels: list[Any] | None
    peers: Layout | None = None
    copies: Copies | None = None
    far: "Store | None" = None

    @functools.cached_property
    def to_partners(self) -> "Wiring":
        """After `associate`: links to the units at the other end."""
        return Wiring(self.pairs, self.far, None, self.peer_shape, self.peer_labels)

    @property
    def pairs(self) -> Layout:
        """The related pairs of units."""
        return self.peers or self.layout

    @functools.cached_property
    def key(self) -> tuple[Any, ...]:
        """What compiled code may assume of this wiring."""
        layout, associated = self.layout, self.peers is not None
        (addressing, detail), even = layout.addressing(), layout.min_degree == layout.max_degree > 0
        stencil = layout.mode is not None, layout.has_absent, layout.tabulated
        return addressing, layout.name, detail, even, self.field, associated, *stencil, self.source is None


class _Spares(dict[str, np.ndarray]):
    """Room for a copy of each column. Synchronous calls keep it, as fresh memory is slow to touch."""

    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        self.columns = columns
        self.others: dict[object, np.ndarray] = {}

    def room(self, purpose: object, size: int, dtype: str) -> np.ndarray:
        """An array that is kept until the same purpose needs a larger one."""
        found = self.others.get(key := (purpose, dtype))
        if found is None or found.size < size:
            require_memory(size * np.dtype(dtype).itemsize, "a copy of a field with margins")
            found = self.others[key] = np.empty(size, dtype)
        return found

    def __missing__(self, name: str) -> np.ndarray:
        require_memory(self.columns[name].nbytes, f"a copy of {name}")
        return self.setdefault(name, np.empty_like(self.columns[name]))


class Store:
    """One flat array for each field (or record member) of a grid of units.

    `cells` holds the same data as `columns` in the form that Python indexes fastest.
    """

    read_only = False
    #: Only a unit outside a layer has fields that wait for its index.
    waiting = ()

    def __init__(self, spec: UnitSpec, shape: tuple[int, ...], labels: list[Any] | None = None) -> None:
        self.spec, self.shape, self.labels = spec, shape, labels
        self.size = math.prod(shape)
        self.wirings: dict[str, Wiring] = {}
        self.units: dict[int, Any] = {}
        #: For each field, the views that have been made of it, by the index of their unit.
        self.views: dict[str, dict[int, Any]] = collections.defaultdict(dict)
        #: For each field and member of a record, how often it has been assigned from a field layer.
        self.stamps = np.zeros(len(spec.stamp_slots), np.int64)
        fields = [field for field in spec.fields.values() if not field.per]
        require_memory(self.size * sum(map(bytes_each, fields)), f"a layer of {self.size:,} units")
        self.columns: dict[str, np.ndarray] = {}
        for field in fields:
            self.columns.update(default_columns(field, self.size))
        self._refresh()

    def _refresh(self) -> None:
        self.key = (self.spec, tuple(n == 1 for n in self.shape))
        self.cells: dict[str, Any] = {
            name: column if column.dtype == object else column.data for name, column in self.columns.items()
        }
        #: What has been proved of the order of the whole layer, as it is wired now.
        self.proofs: dict[object, Any] = {}
        self.stamp_cells, self.spares = self.stamps.data, _Spares(self.columns)
        for unit in self.units.values():
            forget_views(unit)

    def held(self, name: str) -> np.ndarray | None:
        """For each unit, whether the user's code holds a view of this field. None if it holds none."""
        if not self.views[name]:
            return None
        weak = weakref.WeakValueDictionary(self.views.pop(name))
        for unit in self.units.keys() & weak.keys():
            vars(self.units[unit]).pop(name, None)
        self.views[name] = dict(weak)
        flags = np.zeros(self.size, bool)
        flags[list(self.views[name])] = True
        return flags if self.views[name] else None

    def unit(self, index: int) -> Any:
        """The live unit at a flat index: always the same object."""
        unit = self.units.get(index)
        if unit is None:
            unit = self.units[index] = object.__new__(self.spec.cls)
            state = unit.__dict__
            state["_jl_store"], state["_jl_index"] = self, index
        return unit

    def units_at(self, indices: list[int]) -> list[Any]:
        try:
            return list(map(self.units.__getitem__, indices))
        except KeyError:
            return list(map(self.unit, indices))

    def position(self, index: int) -> tuple[int, ...]:
        if len(self.shape) == 2:
            return divmod(index, self.shape[1])
        position: tuple[int, ...] = ()
        for n in self.shape[:0:-1]:
            index, rest = divmod(index, n)
            position = (rest, *position)
        return (index, *position)

    def wiring(self, links: str) -> Wiring:
        if links not in self.wirings:
            raise not_connected(self.spec.name, links)
        return self.wirings[links]

    def source(self, links: str) -> "Store":
        return self.wiring(links).source or self

    def partners(self, links: str) -> "Store":
        """The store of the units at the other end of some links."""
        wiring = self.wiring(links)
        return (wiring.far if wiring.peers else wiring.source) or self

    def linked(self) -> set["Store"]:
        return {end(links) for links in self.wirings for end in (self.source, self.partners)}

    def rewire(self, wirings: dict[str, Wiring], columns: dict[str, np.ndarray]) -> None:
        """Replace the wiring, and with it the arrays."""
        for name in list(self.views):
            if self.spec.fields[name].form is Form.LINKS or columns.get(name) is not self.columns.get(name):
                del self.views[name]
        self.wirings, self.columns = wirings, columns
        self._refresh()

    def connect(self, links: str, wiring: Wiring) -> None:
        """Set one field's links and reset its `per=` vectors to their defaults."""
        vectors = [field for field in self.spec.fields.values() if field.per == links]
        total = wiring.layout.total
        require_memory(total * sum(map(bytes_each, vectors)), f"{total:,} links with their vectors")
        columns = dict(self.columns)
        for field in vectors:
            columns.update(default_columns(field, total))
        self.rewire({**self.wirings, links: wiring}, columns)

    def past(self, copied: "Store", twins: dict["Store", "Store"]) -> "Store":
        """A read-only twin whose links lead to twins too. The twin of `copied` has its own arrays."""
        if self not in twins:
            twin = twins[self] = object.__new__(Store)
            vars(twin).update(
                vars(self), units={}, views=collections.defaultdict(dict), read_only=True, present=self
            )
            wirings = {
                name: replace(
                    wiring,
                    source=self.source(name).past(copied, twins),
                    far=self.partners(name).past(copied, twins),
                )
                for name, wiring in self.wirings.items()
            }
            twin.rewire(
                wirings, {name: c.copy() if self is copied else c for name, c in self.columns.items()}
            )
        return twins[self]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        # A unit class travels by itself; the description of associated cells has no class to carry it.
        state["spec"] = self.spec.cls or self.spec
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).setdefault("units", {})
        self.spec = getattr(self.spec, "_jl_spec", self.spec)
        self.columns, self.views = writable(self.columns), collections.defaultdict(dict)
        self.stamps = np.zeros(len(self.spec.stamp_slots), np.int64)
        self._refresh()


def forget_views(unit: Any) -> None:
    """Drop the vector, links and record views that a unit has cached."""
    state = unit.__dict__
    for name in state.keys() & unit._jl_spec.fields.keys():
        del state[name]


def bytes_each(field: Field) -> int:
    """The bytes that a field takes for each unit or, with `per=`, for each link."""
    return sum(number.dtype.itemsize if number else 8 for _, number in field.columns()) * (field.size or 1)


def default_columns(field: Field, count: int) -> dict[str, np.ndarray]:
    """The arrays of a field for `count` units (or links), holding its default."""
    columns, is_record = {}, field.form is Form.RECORD
    members = field.element.starting(field.default, range(count)) if is_record else {}
    for name, number in field.columns():
        default = members[name.partition(".")[2]] if is_record else field.default
        if isinstance(default, np.ndarray) and is_record:
            columns[name] = default
            continue
        column = columns[name] = np.zeros(count * (field.size or 1), number.dtype if number else object)
        if number is None:
            for index in range(count):
                column[index] = own_copy(default)
        elif np.any(default) or np.any(np.signbit(default)):
            column.reshape(count, field.size or 1)[:] = default
    return columns


def own_copy(default: Any) -> Any:
    """An object field's default, copied if units could otherwise change it for each other."""
    return copy.deepcopy(default) if type(default).__hash__ is None else default
