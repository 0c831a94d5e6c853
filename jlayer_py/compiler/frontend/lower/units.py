"""Reading the fields of a unit, and writing its numbers."""

import dataclasses
import functools

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import CELLS_OF, THROUGH
from jlayer_py.compiler.frontend.emit import flow, memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    SELF,
    LayerRef,
    Outside,
    RecordAt,
    RecordValue,
    Stored,
    Unit,
    View,
)
from jlayer_py.compiler.frontend.emit.scalars import plain
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, Num, Unsupported, Value, const, stored
from jlayer_py.compiler.frontend.lower import arrays, known, stores
from jlayer_py.compiler.frontend.lower.links import Links, links_of, to_partners
from jlayer_py.errors import writes_through_constant, writes_through_links
from jlayer_py.storage.views import linked_column
from jlayer_py.unit.numbers import Record
from jlayer_py.unit.spec import Field, Form


def read_column(fn: Function, unit: Unit, path: str) -> Num:
    cells = stores.column(fn, unit.store, path, unit.past)
    if fn.running and unit.owner == SELF:
        fn.running.own_loads.add(ir.load(cells, unit.index, fn.alias_class(cells)))
    return memory.load(fn, cells, unit.index, unit.owner)


def write_column(fn: Function, unit: Unit, path: str, value: Value, label: str) -> None:
    if unit.past:
        raise writes_through_links(label)
    memory.store(
        fn, stores.column(fn, unit.store, path), unit.index, arrays.number(fn, value), label, unit.owner
    )


def read_field(fn: Function, unit: Unit, field: Field) -> Value:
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


def record_value(fn: Function, value: Value, record: Record) -> RecordValue:
    """The members of a record, as they are now."""
    value = flow.solid(fn, value)
    if not isinstance(value, RecordAt | RecordValue | Outside) or not issubclass(
        known.class_of(fn, value), record.cls | np.record
    ):
        raise Unsupported(f"a {record.name} is needed here")
    return RecordValue(
        record, tuple(arrays.number(fn, fn.read_attribute(value, name)) for name, _ in record.members)
    )


def _vector(fn: Function, unit: Unit, field: Field) -> Value:
    if field.per:
        links = links_of(fn, unit.store, field.per)
        start, length = links.start(fn, unit), links.length(fn, unit)
    else:
        length = const(field.size or 0)
        start = plain("*", unit.index, length)
    cells = stores.column(fn, unit.store, field.name, unit.past)
    vector = Stored(cells, start, (length,), role="live", label=field.label, owner=unit.owner, numpy=False)
    if not unit.past:
        return vector
    past = arrays.computed(fn, vector, "list")
    return dataclasses.replace(past, put=_Refusal(field.label), role="live", label=field.label)


@dataclasses.dataclass(frozen=True)
class _Refusal:
    label: str

    def __call__(self, index: arrays.Index, value: Value) -> None:
        raise writes_through_links(self.label)


def is_past(value: Value) -> bool:
    """Whether `value` is a vector that a synchronous call reached through links, and so cannot change."""
    return isinstance(value, View) and isinstance(value.put, _Refusal)


def _links(fn: Function, unit: Unit, field: Field) -> View:
    links = links_of(fn, unit.store, field.name)
    # An associated cell belongs to one unit at each end, so through one field no other unit reaches it.
    owner = (CELLS_OF if links.associated else THROUGH) + field.name if unit.owner == SELF else None
    return _linked(fn, unit, field, links, links.length(fn, unit), owner)


def partners_of(fn: Function, links: Value) -> View:
    if isinstance(links, View) and links.role == "live" and links.partners:
        return links.partners()
    raise Unsupported("partners() of anything but a Links field")


def _linked(fn: Function, unit: Unit, field: Field, links: Links, length: Num, owner: str | None) -> View:
    path, source = links.field, links.source
    past = bool(fn.running and fn.running.layer.synchronous)

    def far_end() -> View:
        return _linked(fn, unit, field, to_partners(fn, links), length, None if links.associated else owner)

    def linked(index: arrays.Index) -> Unit:
        return Unit(source, fn.let("source", links.source_index(fn, unit, index[0])), owner, past)

    view = View((length,), None, linked, role="live", label=field.label, numpy=False, partners=far_end)

    def numbers(path: str) -> View:
        cells = stores.column(fn, source, path, past)

        def put(index: arrays.Index, value: Value) -> None:
            if links.has_absent and not past:
                fn.fail(writes_through_constant(field.label))
            write_column(fn, linked(index), path, value, field.label)

        # If two links can share a source, writing through one changes what another has yet to read.
        way = None if links.may_repeat else (links, unit.index.code)
        return dataclasses.replace(
            view,
            sample=stored(cells.number),
            get=lambda index: links.or_zero(fn, unit, index[0], read_column(fn, linked(index), path)),
            put=put,
            reads=frozenset((home, way) for home in cells.homes),
        )

    def member(record: Field | None, name: str, writing: bool) -> View | None:
        try:
            found = linked_column(field, source.spec, record, name)
        except AttributeError as error:
            fn.fail(error)
        if found and writing and record and record.element.cls.__dataclass_params__.frozen:
            fn.fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
        return numbers(found[0]) if found else None

    if path is None:
        return dataclasses.replace(view, member=functools.partial(member, None))
    target = source.spec.fields[path.partition(".")[0]]
    if target.form is not Form.RECORD or path != target.name:
        return numbers(path)
    return dataclasses.replace(
        view,
        get=lambda index: RecordAt(linked(index), target),
        put=lambda index, value: fn.write_attribute(linked(index), target.name, value),
        member=functools.partial(member, target),
    )


def linked_numbers(value: Value, name: str, writing: bool = False) -> View | None:
    """The live numbers behind `self.links.name`, if `value` is such links."""
    if isinstance(value, View) and value.role == "live" and value.member:
        return value.member(name, writing)
    return None


def unit_index(fn: Function, layer: LayerRef, position: Num) -> Num:
    """The flat index in its store of the unit at a flat position of a selection."""
    return (
        position if layer.order is None else memory.load(fn, layer.order, position).but(lo=0, hi=MAX_LENGTH)
    )


def unit_at(fn: Function, layer: LayerRef, position: Num) -> Unit:
    return Unit(layer.store, fn.let("unit", unit_index(fn, layer, position)))
