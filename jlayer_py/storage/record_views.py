"""Objects whose numbers live in a store: checked properties, and the records that are made of them."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jlayer_py.errors import writes_through_links
from jlayer_py.storage.snapshots import lost_write
from jlayer_py.unit.numbers import Number, Record, plain_record
from jlayer_py.unit.spec import Field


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
