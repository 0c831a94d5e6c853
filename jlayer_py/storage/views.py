"""What `self.weight`, `self.input` and `self.signal` are when Python runs a method."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jlayer_py.errors import no_partners, writes_through_links
from jlayer_py.storage.number_views import NumbersView, PaddedView, numbers_view, out_of_range, wrong_length
from jlayer_py.storage.record_views import record_view
from jlayer_py.unit.numbers import Number
from jlayer_py.unit.spec import Field, Form, UnitSpec


def write_cell(store: Any, column: str, index: int, value: Any, label: str) -> None:
    """Store one value that has passed its check."""
    if store.read_only:
        raise writes_through_links(label)
    store.cells[column][index] = value


def view_of(store: Any, field: Field, index: int) -> Any:
    """The vector, links or record of a unit: the same object until the field is assigned."""
    views = store.views[field.name]
    if index not in views:
        views[index] = _MAKERS[field.form](store, field, index)
    return views[index]


def detach(store: Any, name: str, index: int) -> None:
    """Before a field is assigned, leave any name that is bound to its view with the present values."""
    if (view := store.views[name].pop(index, None)) is not None:
        if (unit := store.units.get(index)) is not None:
            vars(unit).pop(name, None)
        view._jl_detach()


def write_record(store: Any, field: Field, index: int, value: Any) -> None:
    if store.read_only:
        raise writes_through_links(field.label)
    if value is not store.views[field.name].get(index, store):
        _write_members(store, field, index, field.element.fit(value, field.label))


def _write_members(store: Any, field: Field, index: int, members: dict[str, Any]) -> None:
    detach(store, field.name, index)
    for member, number in members.items():
        store.cells[f"{field.name}.{member}"][index] = number


def write_vector(store: Any, field: Field, index: int, values: Any) -> None:
    """Assign to a unit's vector, or through all its links."""
    view = view_of(store, field, index)
    if values is view and not isinstance(view, PaddedView):
        return
    if isinstance(view, ObjectsView):
        view[...] = values
        return
    if view._read_only:
        raise writes_through_links(field.label)
    column, (where, checked) = view._column, view._checked_write(..., values)
    detach(store, field.name, index)
    column[where] = checked


def linked_column(links: Field, spec: UnitSpec, record: Field | None, name: str) -> tuple[str, Number] | None:
    """The array that `self.links.name` reads, if the linked units or records have something of that name."""
    field, column = (record, f"{record.name}.{name}") if record else (spec.fields.get(name), name)
    if name.startswith("_") or field is None or (record and column not in record.numbers):
        return None
    if hasattr(np.ndarray, name) or hasattr(Sequence, name):
        reason = "vectors have an attribute of that name too"
    elif (record or field.form is Form.NUMBER) and (number := field.numbers[column]):
        return column, number
    else:
        reason = f"{field.label} is not one number"
    raise AttributeError(
        f"{links.label}.{name} is not a vector, as {reason}. "
        f"Write [other.{name} for other in self.{links.name}]."
    )


class ObjectsView(Sequence[Any]):
    """A unit's links to records or to other units."""

    def __init__(self, links: Field, store: Any, field: Field | None, where: np.ndarray) -> None:
        self._links, self._label, self._store = links, links.label, store
        self._field, self._at = field, where.data

    def _numbers(self, name: str) -> NumbersView:
        found = None if name[0] == "_" else linked_column(self._links, self._store.spec, self._field, name)
        if found is None:
            raise AttributeError(f"{name!r} is not a field of what these links lead to")
        return numbers_view(self._store, self._links, *found, np.asarray(self._at))

    def __getattr__(self, name: str) -> Any:
        return self._numbers(name)[:]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
            return
        numbers = self._numbers(name)
        if self._field and self._field.element.cls.__dataclass_params__.frozen:
            raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
        numbers[:] = value

    def _unless_a_field(self, name: str) -> Any:
        linked_column(self._links, self._store.spec, self._field, name)
        return getattr(super(), name)

    count = property(lambda self: self._unless_a_field("count"))
    index = property(lambda self: self._unless_a_field("index"))

    def _get(self, index: int) -> Any:
        return view_of(self._store, self._field, index) if self._field else self._store.unit(index)

    def __len__(self) -> int:
        return len(self._at)

    def __iter__(self) -> Iterator[Any]:
        return map(self._get, self._at)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self._get(index) for index in self._at[key]]
        return self._get(self._index(key))

    def _index(self, key: Any) -> int:
        try:
            return self._at[operator.index(key)]
        except IndexError:
            raise out_of_range(self._label, key, len(self)) from None

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._field is None:
            raise TypeError(f"{self._label} links to units: assign to their fields, or connect again")
        if key is not ... and not isinstance(key, slice):
            write_record(self._store, self._field, self._index(key), value)
            return
        records = [self._field.element.fit(record, self._label) for record in value]
        where = self._at if key is ... else self._at[key]
        if len(records) != len(where):
            raise wrong_length(self._label, len(records), len(where))
        if self._store.read_only:
            raise writes_through_links(self._label)
        for index, record in zip(where, records):
            _write_members(self._store, self._field, index, record)

    def __repr__(self) -> str:
        return f"{self._label}({len(self)} links)"


def partners(links: Any) -> Any:
    """The units at the other end of a unit's links, in the same order.

    These are the units that hold the linked values or, after `associate`, that share the cells.
    """
    if (origin := getattr(links, "_jl_links", None)) is None:
        raise TypeError(
            f"partners takes a Links field of one unit, such as self.out, got {type(links).__name__}"
        )
    field, layout, far, index = origin
    if layout.mode:
        raise no_partners(field.label)
    view = ObjectsView(field, far, None, layout.indices(index, index + 1))
    view._jl_links = origin
    return view


def links_view(store: Any, field: Field, index: int) -> Any:
    view = _linked_values(store, field, index)
    view._jl_links = field, store.wiring(field.name).pairs, store.partners(field.name), index
    return view


def _linked_values(store: Any, field: Field, index: int) -> Any:
    wiring, source = store.wiring(field.name), store.source(field.name)
    where = wiring.layout.indices(index, index + 1)
    if wiring.field is None:
        return ObjectsView(field, source, None, where)
    name, _, member = wiring.field.partition(".")
    target = source.spec.fields[name]
    if target.form is Form.RECORD and not member:
        return ObjectsView(field, source, target, where)
    linked = source, field, wiring.field, target.numbers[wiring.field], where
    absent = wiring.layout.absent(index, index + 1)
    view = numbers_view(*linked) if absent is None else PaddedView(*linked, absent)
    return _at_home(view, store, field, index)


def vector_view(store: Any, field: Field, index: int) -> NumbersView:
    if field.per:
        ptr = store.wiring(field.per).layout.ptr
        where = range(ptr[index], ptr[index + 1])
    else:
        where = range(index * (field.size or 0), (index + 1) * (field.size or 0))
    return _at_home(numbers_view(store, field, field.name, field.element, where), store, field, index)


def _at_home(view: NumbersView, store: Any, field: Field, index: int) -> NumbersView:
    view._jl_home = store, field.name, index
    return view


_MAKERS = {Form.RECORD: record_view, Form.VECTOR: vector_view, Form.LINKS: links_view}
