"""What `self.weight`, `self.input` and `self.signal` are when Python runs a method."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jlayer_py.errors import no_partners, writes_through_constant, writes_through_links
from jlayer_py.storage.arithmetic import Live, handed_out
from jlayer_py.storage.snapshots import is_basic, locked, lost_write
from jlayer_py.unit.numbers import Number, Record, plain_record, widen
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


def out_of_range(label: str, index: int, length: int) -> IndexError:
    return IndexError(f"{label}: index {index} is out of range for length {length}")


def wrong_length(label: str, given: Any, length: Any) -> ValueError:
    return ValueError(f"{label}: expected length {length}, got {given}")


class NumbersView(Live):
    """A unit's vector, or its links to numbers: the elements of one array at `where`."""

    __slots__ = (
        "__weakref__",
        "_at",
        "_cells",
        "_column",
        "_high",
        "_jl_home",
        "_jl_links",
        "_label",
        "_low",
        "_number",
        "_plain",
        "_read_only",
        "_where",
    )

    _in_python = True

    def __init__(
        self, store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
    ) -> None:
        self._number, self._label, self._read_only = number, field.label, store.read_only
        #: The store, the name of the field and the index of the unit, until the field is assigned.
        self._jl_home: tuple[Any, str, int] | None = None
        self._point(store.columns[column], where)
        #: A value of this type within these bounds needs no closer look.
        self._plain = None if number.enum or store.read_only else number.kind
        self._low, self._high = number.bounds

    def _point(self, column: np.ndarray, where: range | np.ndarray) -> None:
        self._column, self._cells = column, column.data
        self._where: Any = slice(where.start, where.stop) if isinstance(where, range) else where
        self._at: Any = where if isinstance(where, range) else where.data

    def _jl_detach(self) -> None:
        self._jl_home = None
        self._point(self._column[self._where].copy(), range(len(self)))

    def _read(self) -> np.ndarray:
        return widen(self._column[self._where], copy=True)

    def __len__(self) -> int:
        return len(self._at)

    def __bool__(self) -> bool:
        return len(self._at) > 0

    def __iter__(self) -> Iterator[Any]:
        # The loop may assign to the field, which points this view elsewhere.
        for link in range(len(self._at)):
            yield self._cells[self._at[link]]

    def __getitem__(self, key: Any) -> Any:
        try:
            return self._cells[self._at[key]]
        except IndexError:
            raise out_of_range(self._label, key, len(self)) from None
        except (TypeError, NotImplementedError):
            values = locked(self._read()) if is_basic(self._checked(key)) else self._read()
            return handed_out(values[key], in_python=True)

    def _checked(self, key: Any) -> Any:
        if isinstance(key, float):
            raise TypeError(f"{self._label}: an index must be an integer, got {key}")
        return key

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._read_only:
            raise writes_through_links(self._label)
        if isinstance(key, (int, np.integer)):
            try:
                index = self._at[key]
            except IndexError:
                raise out_of_range(self._label, int(key), len(self)) from None
            if type(value) is not self._plain or not self._low <= value <= self._high:
                value = self._number.fit(value, self._label)
            self._cells[index] = value
            return
        where, values = self._checked_write(key, value)
        self._column[where] = values

    def _checked_write(self, key: Any, value: Any) -> tuple[np.ndarray, np.ndarray]:
        values = self._number.fit_array(value, self._label)
        where = np.asarray(self._at, np.int64)[self._checked(key)]
        if values.ndim and values.shape != where.shape:
            raise wrong_length(
                self._label, len(values) if values.ndim == 1 else f"shape {values.shape}", len(where)
            )
        return where, values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        for other in inputs:
            if isinstance(other, NumbersView) and len(other) != len(self):
                raise wrong_length(self._label, len(other), len(self))
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __copy__(self) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        return self._read().__reduce__()

    def __repr__(self) -> str:
        return f"{self._label}({list(self)})"


Sequence.register(NumbersView)


class RowView(NumbersView):
    """A vector, whose elements lie in a row. It takes a short cut for the commonest keys and values."""

    __slots__ = ("_row",)

    def _point(self, column: np.ndarray, where: range | np.ndarray) -> None:
        super()._point(column, where)
        self._row = self._cells[self._where]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int:
            try:
                return self._row[key]
            except IndexError:
                pass
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int and type(value) is self._plain and self._low <= value <= self._high:
            try:
                self._row[key] = value
                return
            except IndexError:
                pass
        super().__setitem__(key, value)


class EnumsView(NumbersView):
    """The same for `IntEnum`s, whose elements read as members."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return map(self._number.enum, super().__iter__())  # type: ignore[arg-type]

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return self._number.enum(item) if isinstance(item, int) else item  # type: ignore[misc]


class PaddedView(NumbersView):
    """The links of a stencil with mode "constant": the absent ones read as zero, and none can be written."""

    __slots__ = ("_absent",)

    def __init__(
        self, store: Any, field: Field, column: str, number: Number, where: np.ndarray, absent: np.ndarray
    ) -> None:
        super().__init__(store, field, column, number, where)
        self._absent = absent

    def _jl_detach(self) -> None:
        """The assignment that this prepares for is refused, so the view stays live."""

    def _read(self) -> np.ndarray:
        values = super()._read()
        values[self._absent] = 0
        return values

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        item, number = super().__getitem__(key), self._number
        if not isinstance(key, int | np.integer):
            return item
        return (number.enum or number.kind)(0 if self._absent[int(key)] else item)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, int | np.integer) and not self._read_only:
            super().__getitem__(key)  # an index that is out of range comes first, as in compiled code
            raise writes_through_constant(self._label)
        super().__setitem__(key, value)

    def _checked_write(self, key: Any, value: Any) -> tuple[np.ndarray, np.ndarray]:
        if self._absent[self._checked(key)].size:
            raise writes_through_constant(self._label)
        return super()._checked_write(key, value)


def numbers_view(
    store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
) -> NumbersView:
    if isinstance(where, range) and not number.enum:
        return RowView(store, field, column, number, where)
    return (EnumsView if number.enum else NumbersView)(store, field, column, number, where)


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


def number_property(column: str, number: Number, label: str) -> property:
    """A checked property over one array, for any object that has `_jl_store` and `_jl_index`."""
    kind, enum, (low, high) = number.kind, number.enum, number.bounds
    quick = None if enum or number.dtype == np.float32 else kind

    def read(self: Any) -> Any:
        return self._jl_store.cells[column][self._jl_index]

    def write(self: Any, value: Any) -> None:
        if type(value) is not quick or not low <= value <= high:
            value = number.fit(value, label)
        store = self._jl_store
        if store.read_only:
            raise writes_through_links(label)
        store.cells[column][self._jl_index] = value

    return property((lambda self: enum(read(self))) if enum else read, write)


class _OwnCells:
    """The storage of a record that is no longer that of a unit."""

    read_only = False

    def __init__(self, cells: dict[str, Any]) -> None:
        self.cells = cells


class _Fixed(tuple[Any]):
    def __setitem__(self, index: int, value: Any) -> None:
        raise lost_write()


@functools.lru_cache(maxsize=1024)
def _record_class(field: Field) -> type:
    """A subclass of the record's dataclass whose members live in a store."""
    record: Record = field.element
    names = [name for name, _ in record.members]
    frozen = record.cls.__dataclass_params__.frozen  # type: ignore[attr-defined]

    def members(value: Any) -> dict[str, Any]:
        return {name: getattr(value, name) for name in names}

    def set_member(self: Any, name: str, value: Any) -> None:
        if frozen:
            raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
        if not isinstance(getattr(type(self), name, None), property):
            raise AttributeError(f"{record.name} has no member {name!r}")
        object.__setattr__(self, name, value)

    def keep_values(self: Any) -> None:
        cells = {column: [self._jl_store.cells[column][self._jl_index]] for column in field.numbers}
        self.__dict__.update(_jl_store=_OwnCells(cells), _jl_index=0)

    namespace: dict[str, Any] = {
        name: number_property(f"{field.name}.{name}", number, f"{field.label}.{name}")
        for name, number in record.members
    }
    namespace.update(
        __qualname__=record.cls.__qualname__,
        __setattr__=set_member,
        # The dataclass's own comparisons and dataclasses.replace go by __class__.
        __class__=property(lambda self: record.cls),
        __reduce_ex__=lambda self, protocol: (plain_record, (record.cls, members(self))),
        _jl_detach=keep_values,
        _jl_field=field.name,
    )
    return type(record.name, (record.cls,), namespace)


def record_view(store: Any, field: Field, index: int) -> Any:
    view: Any = object.__new__(_record_class(field))
    view.__dict__.update(_jl_store=store, _jl_index=index)
    return view


def record_snapshot(field: Field, members: list[Any]) -> Any:
    """A record of `field` that holds these values, and refuses others."""
    return record_view(
        _OwnCells({path: _Fixed([value]) for path, value in zip(field.numbers, members)}), field, 0
    )


_MAKERS = {Form.RECORD: record_view, Form.VECTOR: vector_view, Form.LINKS: links_view}
