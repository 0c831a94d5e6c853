"""What is known of a value before the call: constants, classes and small dicts."""

from typing import Any, cast

import numpy as np

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Outside, RecordAt, RecordValue, Table, Unit
from jlayer_py.compiler.frontend.emit.values import Const, Num, Unsupported, Value, const
from jlayer_py.unit.numbers import Record

_LONGEST = 64


def constant(value: Any) -> Value:
    """The compiler's value for an object that never changes."""
    if isinstance(value, bool | int | float):
        return const(value)
    if isinstance(value, np.bool_):
        return const(bool(value)).but(numpy=True)
    return tuple(map(constant, value)) if type(value) is tuple else Const(value)


def in_program(fn: Function) -> bool:
    """Whether the code being written is a program's own, and not that of a layer method."""
    return fn.found.of_program and not fn.in_program


def class_of(fn: Function, value: Value) -> type:
    match value:
        case Unit():
            return cast(type, value.store.spec.cls)
        case RecordAt():
            return cast(Record, value.field.element).cls
        case RecordValue():
            return value.record.cls
        case Outside():
            return type(fn.guards.value(value.variable))
        case Num(enum=cls) if cls:
            return cls
    raise Unsupported("asking for the type of this value")


def spelt_out(fn: Function, value: Value) -> Table | None:
    """`value` as a `Table`, if it is a dict or a set."""
    if not isinstance(value, Outside):
        return value if isinstance(value, Table) else None
    guards, variable = fn.guards, value.variable
    kind = type(guards.value(variable))
    if kind not in (dict, set, frozenset):
        return None
    if not guards.holds(f"len({variable}) <= {_LONGEST}"):
        raise Unsupported(f"a {kind.__name__} of more than {_LONGEST} keys")
    keys = guards.equal(f"tuple({variable})")
    values = (fn.lift(f"{variable}[{guards.constant(key)}]", "entry") for key in keys)
    return Table(tuple(map(constant, keys)), tuple(values) if kind is dict else None)
