"""`value.name`, read and written, for every kind of value."""

import dataclasses
import enum
import functools
import inspect
from dataclasses import dataclass
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from jlayer_py.compiler.frontend.emit import flow
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Bound,
    Builtin,
    Choice,
    Either,
    Helper,
    LayerRef,
    Outside,
    RecordAt,
    RecordValue,
    Rng,
    Super,
    Table,
    Unit,
    View,
)
from jlayer_py.compiler.frontend.emit.scalars import as_int
from jlayer_py.compiler.frontend.emit.values import Const, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import (
    arrays,
    dataframes,
    dicts,
    either,
    indexing,
    known,
    layers,
    lookup,
    numpy_calls,
    outside,
    unit_writes,
    units,
)
from jlayer_py.compiler.guards import ABSENT
from jlayer_py.storage.units import undeclared
from jlayer_py.unit.annotations import is_generated
from jlayer_py.unit.numbers import Record
from jlayer_py.unit.streams import STREAMS


def read(fn: Function, value: Value, name: str) -> Value:
    value = flow.solid(fn, value)
    if isinstance(value, Either):
        value = (
            value if value.number.numpy and name not in numpy_calls.PROPERTIES else either.as_array(fn, value)
        )
    match value:
        case Unit() if name in value.store.spec.fields:
            return units.read_field(fn, value, value.store.spec.fields[name])
        case RecordAt() if name in dict(value.field.element.members):
            return units.read_column(fn, value.unit, f"{value.field.name}.{name}")
        case RecordValue() if name in dict(value.record.members):
            return layers.member(fn, value.members[list(dict(value.record.members)).index(name)], name)
        case RecordAt() if value.field.element is STREAMS and isinstance(
            method := vars(STREAMS.cls).get(name), FunctionType
        ):
            return Bound(Helper(method), value)
        case Num() if name == "value" and value.enum:
            return as_int(value)
        case Unit() | RecordAt() | RecordValue():
            return _of_class(fn, value, known.class_of(fn, value), name)
        case Num() if value.enum and type(inspect.getattr_static(value.enum, name, None)) in (
            FunctionType,
            property,
        ):
            return _of_class(fn, value, value.enum, name)
        case Super(receiver, after):
            require_unchanged(fn, receiver, 0)
            order = known.class_of(fn, receiver).__mro__
            base = next((cls for cls in order[order.index(after) + 1 :] if name in vars(cls)), object)
            return _of_class(fn, receiver, base, name)
        case Table() if name == "get":
            return Bound(Builtin(dicts.get, name), value)
        case Outside() if name == "get" and known.class_of(fn, value) is dict:
            return Bound(Builtin(dicts.get, name), value)
        case Outside() if (found := dataframes.of_table(fn, value, name)) is not None:
            return found
        case Outside():
            return _of_object(fn, value, name)
        case Const(holder) if isinstance(holder, type | ModuleType):
            return _of_namespace(fn, holder, name)
        case LayerRef():
            return layers.attribute(fn, value, name)
        case Choice(_, options) if all(layer.store.spec.has_method(name) for layer in options):
            return Bound(Builtin(functools.partial(_call_method, name), name), value)
        case Choice():
            return either.split(fn, lambda layer: read(fn, layer, name), value)
        case Rng():
            return Bound(lookup.method(fn, "rng", name), value)
    if numbers := units.linked_numbers(value, name):
        return indexing.read(fn, numbers, indexing.WHOLE)
    if isinstance(value, Array | Num | Either | tuple):
        return lookup.attribute(fn, value, name)
    raise Unsupported(f".{name} of this kind of value")


def _call_method(name: str, fn: Function, layer: LayerRef, /, *args: Value, **keywords: Value) -> Value:
    return fn.call(layers.attribute(fn, layer, name), *args, **keywords)


def _present(fn: Function, value: Value, owner: str, name: str) -> Value:
    if value == Const(ABSENT):
        fn.fail(AttributeError(f"{owner} has no attribute {name!r}"))
    return value


def _of_class(fn: Function, receiver: Value, cls: type, name: str) -> Value:
    """An attribute that `receiver` gets from a class: a variable, a method or a property."""
    if name == "__class__":
        return Const(cls)
    static, holder = inspect.getattr_static(cls, name, ABSENT), fn.guards.constant(cls)
    if static is ABSENT and hasattr(cls, "__getattr__"):
        raise Unsupported(f"{cls.__name__}.__getattr__")
    if isinstance(static, property):
        return fn.call(fn.lift(f"{holder}.{name}.fget", name), receiver)
    if hasattr(static, "__get__") and not isinstance(static, FunctionType | staticmethod | classmethod):
        raise Unsupported(f"{cls.__name__}.{name} is a {type(static).__name__}")
    value = _present(fn, outside.attribute(fn, holder, name), cls.__name__, name)
    return Bound(value, receiver) if isinstance(static, FunctionType) else value


def _of_object(fn: Function, value: Outside, name: str) -> Value:
    cls = known.class_of(fn, value)
    static = inspect.getattr_static(cls, name, ABSENT)
    if isinstance(static, property) and not hasattr(fn.guards.value(value.variable), "_jl_store"):
        return _of_class(fn, value, cls, name)
    if (
        cls in (dict, list, set)
        or inspect.isfunction(cls.__getattribute__)
        or (static is ABSENT and hasattr(cls, "__getattr__"))
    ):
        raise Unsupported(f"{cls.__name__}.{name}")
    if (
        isinstance(static, MemberDescriptorType)
        or not inspect.ismethoddescriptor(static)
        or hasattr(static, "__func__")
    ):
        return _present(fn, outside.attribute(fn, value.variable, name), cls.__name__, name)
    raise Unsupported(f"{cls.__name__}.{name}")


def _of_namespace(fn: Function, holder: Any, name: str) -> Value:
    steady = holder in outside.STEADY_MODULES or (
        isinstance(holder, enum.EnumType) and name in holder.__members__
    )
    if steady and hasattr(holder, name):
        fn.found.has_bit_sets |= isinstance(getattr(holder, name), enum.Flag)
        return known.constant(getattr(holder, name))
    return _present(fn, outside.attribute(fn, fn.guards.constant(holder), name), holder.__name__, name)


def write(fn: Function, target: Value, name: str, value: Value) -> None:
    target = flow.solid(fn, target)
    match target:
        case Unit() if name in target.store.spec.fields:
            unit_writes.write_field(fn, target, target.store.spec.fields[name], value)
        case RecordAt(unit, field) if name in dict(field.element.members):
            if field.element.cls.__dataclass_params__.frozen:
                fn.fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
            units.write_column(fn, unit, f"{field.name}.{name}", value, f"{field.label}.{name}")
        case Unit() | RecordAt():
            _set_property(fn, target, name, value)
        case RecordValue() if getattr(member := read(fn, target, name), "role", None) == "live":
            layers.assign_field(fn, member, value)
        case RecordValue() if target.identity and name in dict(target.record.members):
            _change_local_record(fn, target, name, value)
        case LayerRef():
            layers.assign(fn, target, name, value)
        case Choice():
            either.split(fn, lambda layer: layers.assign(fn, layer, name, value), target)
        case View() if numbers := units.linked_numbers(target, name, writing=True):
            indexing.write(fn, numbers, indexing.WHOLE, dataframes.beside(fn, numbers, value, whole=True))
        case _:
            raise Unsupported(f"assigning to .{name}, which is not a field of a unit or layer")


def _change_local_record(fn: Function, record: RecordValue, name: str, value: Value) -> None:
    """Give a new record's member a value, by binding each variable that holds it to a changed copy."""
    if (
        fn.running
        and fn.in_program
        and any(record.identity == other.identity for other in _records_in(fn.running.arguments))
    ):
        raise Unsupported("a method changes a record that its program made")
    if inspect.isfunction(record.record.cls.__setattr__) and not is_generated(
        record.record.cls, "__setattr__"
    ):
        raise Unsupported(f"{record.record.name} has a __setattr__ of its own")
    fn.note(_Changed(record.record, record.identity))
    for held in fn.env.values():
        for other in _records_in(held):
            if other.record == record.record and other.identity in (None, record.identity) and held != record:
                raise Unsupported("changing a record that other variables may hold too")
    if record.record.cls.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        fn.fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
    members = dict(zip(dict(record.record.members), record.members)) | {
        name: fn.let(name, arrays.number(fn, value))
    }
    changed = dataclasses.replace(record, members=tuple(members.values()))
    fn.env = {key: changed if held == record else held for key, held in fn.env.items()}


@dataclass(frozen=True)
class _Changed:
    """The event of changing a record that the code has made."""

    record: Record
    identity: object


def require_unchanged(fn: Function, value: Value, mark: int) -> None:
    """Refuse a value that no variable holds, if a record in it may have been changed since event `mark`."""
    for event in fn.events[mark:]:
        for held in _records_in(value) if isinstance(event, _Changed) else ():
            if (
                isinstance(event, _Changed)
                and held.record == event.record
                and held.identity in (None, event.identity)
            ):
                raise Unsupported("a later operand changes a record; work it out first, in a variable")


def _records_in(value: Value) -> list[RecordValue]:
    return [part for part in parts_of(value) if isinstance(part, RecordValue)]


def _set_property(fn: Function, target: Value, name: str, value: Value) -> None:
    cls = known.class_of(fn, target)
    static = inspect.getattr_static(cls, name, None)
    if isinstance(static, property) and static.fset:
        fn.call(fn.lift(f"{fn.guards.constant(cls)}.{name}.fset", name), target, value)
    elif hasattr(static, "__set__"):
        raise Unsupported(f"assigning to {cls.__name__}.{name}")
    elif isinstance(target, Unit):
        fn.fail(undeclared(target.store.spec, name))
    else:
        fn.fail(AttributeError(f"{cls.__name__} has no member {name!r}"))
