"""What `self.weight`, `self.input` and `self.signal` are when Python runs a method."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jlayer_py.errors import writes_through_links
from jlayer_py.storage.arithmetic import Live, as_values
from jlayer_py.unit.numbers import Number, Record, plain_record, widen
from jlayer_py.unit.spec import Field, Form


def write_cell(store: Any, column: str, index: int, value: Any, label: str) -> None:
    """Store one value that has passed its check."""
    if store.read_only:
        raise writes_through_links(label)
    store.cells[column][index] = value


def write_record(store: Any, field: Field, index: int, value: Any) -> None:
    for member, number in field.element.fit(value, field.label).items():
        write_cell(store, f"{field.name}.{member}", index, number, field.label)


def out_of_range(label: str, index: int, length: int) -> IndexError:
    return IndexError(f"{label}: index {index} is out of range for length {length}")


def wrong_length(label: str, given: Any, length: Any) -> ValueError:
    return ValueError(f"{label}: expected length {length}, got {given}")


class NumbersView(Live):
    """A unit's vector, or its links to numbers: the elements of one array at `where`."""

    __slots__ = (
        "_at",
        "_cells",
        "_column",
        "_high",
        "_label",
        "_low",
        "_number",
        "_plain",
        "_read_only",
        "_where",
    )

    def __init__(
        self, store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
    ) -> None:
        self._column, self._number, self._label = store.columns[column], number, field.label
        self._read_only = store.read_only
        self._where: Any = slice(where.start, where.stop) if isinstance(where, range) else where
        self._at: Any = where if isinstance(where, range) else where.data
        self._cells = self._column.data
        #: A value of this type within these bounds needs no closer look.
        self._plain = None if number.enum or store.read_only else number.kind
        self._low, self._high = number.bounds

    def _read(self) -> np.ndarray:
        return widen(self._column[self._where], copy=True)

    _wrap = staticmethod(as_values)  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(self._at)

    def __bool__(self) -> bool:
        return len(self._at) > 0

    def __iter__(self) -> Iterator[Any]:
        return map(self._cells.__getitem__, self._at)

    def __getitem__(self, key: Any) -> Any:
        try:
            return self._cells[self._at[key]]
        except IndexError:
            raise out_of_range(self._label, key, len(self)) from None
        except (TypeError, NotImplementedError):
            return as_values(self._read()[self._checked(key)])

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
        values = self._number.fit_array(value, self._label)
        where = np.asarray(self._at, np.int64)[self._checked(key)]
        if values.ndim and values.shape != where.shape:
            raise wrong_length(
                self._label, len(values) if values.ndim == 1 else f"shape {values.shape}", len(where)
            )
        self._column[where] = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        for other in inputs:
            if isinstance(other, NumbersView) and len(other) != len(self):
                raise wrong_length(self._label, len(other), len(self))
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __repr__(self) -> str:
        return f"{self._label}({list(self)})"


Sequence.register(NumbersView)


class RowView(NumbersView):
    """A vector, whose elements lie in a row. It takes a short cut for the commonest keys and values."""

    __slots__ = ("_row",)

    def __init__(self, store: Any, field: Field, column: str, number: Number, where: range) -> None:
        super().__init__(store, field, column, number, where)
        self._row = self._cells[self._where]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._row)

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


def numbers_view(
    store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
) -> NumbersView:
    if isinstance(where, range) and not number.enum:
        return RowView(store, field, column, number, where)
    return (EnumsView if number.enum else NumbersView)(store, field, column, number, where)


class ObjectsView(Sequence[Any]):
    """A unit's links to records or to other units."""

    def __init__(self, label: str, store: Any, field: Field | None, where: np.ndarray) -> None:
        self._label, self._store, self._field, self._at = label, store, field, where.data

    def _get(self, index: int) -> Any:
        return record_view(self._store, self._field, index) if self._field else self._store.unit(index)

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
        for index, record in zip(where, records):
            for member, number in record.items():
                write_cell(self._store, f"{self._field.name}.{member}", index, number, self._label)

    def __repr__(self) -> str:
        return f"{self._label}({len(self)} links)"


def links_view(store: Any, field: Field, index: int) -> Any:
    wiring, source = store.wiring(field.name), store.source(field.name)
    where = wiring.layout.indices(index, index + 1)
    if wiring.field is None:
        return ObjectsView(field.label, source, None, where)
    name, _, member = wiring.field.partition(".")
    target = source.spec.fields[name]
    if target.form is Form.RECORD and not member:
        return ObjectsView(field.label, source, target, where)
    return numbers_view(source, field, wiring.field, target.numbers[wiring.field], where)


def vector_view(store: Any, field: Field, index: int) -> NumbersView:
    if field.per:
        ptr = store.wiring(field.per).layout.ptr
        where = range(ptr[index], ptr[index + 1])
    else:
        where = range(index * (field.size or 0), (index + 1) * (field.size or 0))
    return numbers_view(store, field, field.name, field.element, where)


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
        __eq__=lambda self, other: isinstance(other, record.cls) and members(self) == members(other),
        __hash__=record.cls.__hash__,
    )
    return type(record.name, (record.cls,), namespace)


def record_view(store: Any, field: Field, index: int) -> Any:
    view: Any = object.__new__(_record_class(field))
    view.__dict__.update(_jl_store=store, _jl_index=index)
    return view
