"""Assigning to the fields of a unit."""

from jlayer_py.compiler.frontend.emit import memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import RecordAt, Unit
from jlayer_py.compiler.frontend.emit.values import Value
from jlayer_py.compiler.frontend.lower import arrays, assigning, rebinding, units
from jlayer_py.errors import writes_through_links
from jlayer_py.unit.spec import Field, Form


def write_field(fn: Function, unit: Unit, field: Field, value: Value) -> None:
    match field.form:
        case Form.RECORD:
            write_record(fn, RecordAt(unit, field), value)
        case Form.INDEX:
            fn.fail(AttributeError(f"{field.label} is the unit's index, which is read-only"))
        case Form.VECTOR | Form.LINKS:
            if unit.past:
                raise writes_through_links(field.label)
            rebinding.before_assigning(fn, unit, field, value)
            assigning.assign(fn, arrays.expect(units.read_field(fn, unit, field)), value)
        case _:
            units.write_column(fn, unit, field.name, value, field.label)


def write_record(fn: Function, target: RecordAt, value: Value) -> None:
    field = target.field
    members = zip(field.element.members, units.record_value(fn, value, field.element).members)
    checked = {
        name: memory.fitted(fn, arrays.number(fn, item), number, f"{field.label}.{name}")
        for (name, number), item in members
    }
    if not target.unit.past:
        rebinding.before_assigning(fn, target.unit, field, value)
    for name, item in checked.items():
        units.write_column(fn, target.unit, f"{field.name}.{name}", item, f"{field.label}.{name}")
