"""Reading and writing the fields of a unit."""

import dataclasses
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import flow, memory
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import Unsupported, const, stored
from jlayer_py.compiler.lower import arrays, attributes, prefetch, rebinding, stores
from jlayer_py.compiler.lower.links import links_of
from jlayer_py.compiler.lower.objects import SELF, Outside, RecordAt, RecordValue, Stored, Unit, View
from jlayer_py.errors import writes_through_links
from jlayer_py.unit.numbers import Record
from jlayer_py.unit.spec import Field, Form

#: Marks a neighbour whose past is read at the top of the quick loop, as the unit's own fields are. Under a
#: branch, each masked load would wait for the one before, and LLVM would forget that it overlaps no store.
EARLY = "early"
#: Marks any other neighbour in a stencil of the unit being run, whose past is read.
NEARBY = "nearby"


def read_column(fn: Function, unit: Unit, path: str) -> Any:
    cells = stores.column(fn, unit.store, path, unit.past, anywhere=unit.owner not in (EARLY, NEARBY))
    over_units = fn.quick and fn.quick.depth == stores.UNIT_BODY
    # A neighbour that the method has chosen among several is not known at the top.
    is_early = unit.owner == EARLY and unit.index in fn.levels[stores.UNIT_BODY].shared.values()
    if is_early or (unit.owner == SELF and over_units and not fn.quick.has_written(fn, cells)):
        key = unit.index.code, cells
        return fn.shared(stores.UNIT_BODY, key, lambda: memory.load(fn, cells, unit.index, unit.owner))
    if unit.ahead:
        prefetch.source(fn, cells, unit.ahead)
    return memory.load(fn, cells, unit.index, unit.owner)


def write_column(fn: Function, unit: Unit, path: str, value: Any, label: str) -> None:
    if unit.past:
        raise writes_through_links(label)
    memory.store(
        fn, stores.column(fn, unit.store, path), unit.index, arrays.number(fn, value), label, unit.owner
    )


def read_field(fn: Function, unit: Unit, field: Field) -> Any:
    match field.form:
        case Form.RECORD:
            return RecordAt(unit, field)
        case Form.INDEX:
            return stores.position_of(fn, unit)
        case Form.VECTOR:
            return _vector(fn, unit, field)
        case Form.LINKS:
            return _links(fn, unit, field)
    return read_column(fn, unit, field.name)


def write_field(fn: Function, unit: Unit, field: Field, value: Any) -> None:
    match field.form:
        case Form.RECORD:
            write_record(fn, RecordAt(unit, field), value)
        case Form.INDEX:
            fn.fail(AttributeError(f"{field.label} is the unit's index, which is read-only"))
        case Form.VECTOR | Form.LINKS:
            if unit.past:
                raise writes_through_links(field.label)
            rebinding.before_assigning(fn, unit, field, value)
            arrays.assign(fn, read_field(fn, unit, field), value)
        case _:
            write_column(fn, unit, field.name, value, field.label)


def record_value(fn: Function, value: Any, record: Record) -> RecordValue:
    """The members of a record, as they are now."""
    value = flow.solid(fn, value)
    if not isinstance(value, RecordAt | RecordValue | Outside) or not issubclass(
        attributes.class_of(fn, value), record.cls | np.record
    ):
        raise Unsupported(f"a {record.name} is needed here")
    return RecordValue(
        record, tuple(arrays.number(fn, attributes.read(fn, value, name)) for name, _ in record.members)
    )


def write_record(fn: Function, target: RecordAt, value: Any) -> None:
    field = target.field
    members = zip(field.element.members, record_value(fn, value, field.element).members)
    checked = {
        name: memory.fitted(fn, item, number, f"{field.label}.{name}") for (name, number), item in members
    }
    if not target.unit.past:
        rebinding.before_assigning(fn, target.unit, field, value)
    for name, item in checked.items():
        write_column(fn, target.unit, f"{field.name}.{name}", item, f"{field.label}.{name}")


def _vector(fn: Function, unit: Unit, field: Field) -> Any:
    if field.per:
        links = links_of(fn, unit.store, field.per)
        start, length, ahead = (
            links.start(fn, unit),
            links.length(fn, unit),
            links if unit.owner == SELF else None,
        )
    else:
        length, ahead = const(field.size), None
        start = plain("*", unit.index, length)
    cells = stores.column(fn, unit.store, field.name, unit.past)
    vector = Stored(
        cells, start, (length,), role="live", label=field.label, owner=unit.owner, ahead=ahead, numpy=False
    )
    if not unit.past:
        return vector
    past = arrays.computed(fn, vector, "list")
    return dataclasses.replace(past, put=_Refusal(field.label), role="live", label=field.label)


@dataclasses.dataclass(frozen=True)
class _Refusal:
    label: str

    def __call__(self, index: Any, value: Any) -> None:
        raise writes_through_links(self.label)


def is_past(value: Any) -> bool:
    """Whether `value` is a vector that a synchronous call reached through links, and so cannot change."""
    return isinstance(value, View) and isinstance(value.put, _Refusal)


def _links(fn: Function, unit: Unit, field: Field) -> View:
    links = links_of(fn, unit.store, field.name)
    path, source = links.field, links.source
    past = bool(fn.sweep and fn.sweep.layer.synchronous)
    # An associated cell belongs to one unit at each end, so through one field no other unit reaches it.
    owner = f"cells of {field.name}" if links.associated and unit.owner == SELF else None

    def linked(index: Any) -> Unit:
        at = links.source_index(fn, unit, index[0])
        nearby = past and source is unit.store and links.is_stencil and stores.in_rows(fn, unit)
        if nearby:
            fn.sweep.stencils[links] = None
        if nearby and links.is_unrolled(fn, unit, index[0]):
            at = fn.shared(stores.UNIT_BODY, at.code, lambda: fn.let("source", at))
            return Unit(source, at, EARLY, past)
        at = fn.let("source", at)
        return Unit(source, at, NEARBY if nearby else owner, past, links.later_source(fn, unit, index[0]))

    view = View((links.length(fn, unit),), None, linked, role="live", label=field.label, numpy=False)
    if path is None:
        return view
    target = source.spec.fields[path.partition(".")[0]]
    if target.form is Form.RECORD and path == target.name:
        return dataclasses.replace(
            view,
            get=lambda index: RecordAt(linked(index), target),
            put=lambda index, value: write_record(fn, RecordAt(linked(index), target), value),
        )
    cells = stores.column(fn, source, path, past, anywhere=False)
    return dataclasses.replace(
        view,
        sample=stored("sample", cells.number),
        get=lambda index: read_column(fn, linked(index), path),
        put=lambda index, value: write_column(fn, linked(index), path, value, field.label),
        reads=frozenset((home, (links, unit.index.code)) for home in cells.homes),
    )
