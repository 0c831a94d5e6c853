"""Handing values back to Python: the result of a program, and the arguments of an exception."""

import ast
import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import Const, Items, Maybe, Num, Unsupported, unknown
from jlayer_py.compiler.lower import arrays, expressions
from jlayer_py.compiler.lower.objects import Array, LayerRef, Outside, RecordValue, Stored, Text
from jlayer_py.unit.numbers import WIDE

#: Makes a Python object from the next few of the numbers that the kernel sent.
Build = Callable[[Iterator[Any]], Any]


def exported(fn: Function, value: Any, numbers: list[Num]) -> Build:
    """Add the numbers that describe `value` to `numbers`, and return the function that rebuilds it."""
    match value:
        case Const(known):
            return lambda _: known
        case Num(known=None):
            numbers.append(value)
            convert = value.enum or (WIDE[value.kind].type if value.numpy else value.kind)
            return lambda sent: convert(next(sent))
        case Num():
            return lambda _: (value.enum or value.kind)(value.known)
        case tuple():
            parts = [exported(fn, part, numbers) for part in value]
            kind = list if isinstance(value, Items) else tuple
            return lambda sent: kind(part(sent) for part in parts)
        case Maybe() if not isinstance(value.value, Array):
            both = exported(fn, (value.present, value.value), numbers)
            return lambda sent: next(item if present else None for present, item in [both(sent)])
        case Text(parts):
            pieces = [_piece(fn, part, numbers) for part in parts]
            return lambda sent: "".join(piece(sent) for piece in pieces)
        case RecordValue(record, members) if all(getattr(member, "role", "") != "live" for member in members):
            build = exported(fn, members, numbers)
            if isinstance(members[0], Num):
                return lambda sent: record.cls(**dict(zip(dict(record.members), build(sent))))
            return lambda sent: np.rec.fromarrays(build(sent), dtype=record.dtype)
        case Outside(variable) | LayerRef(identity=str(variable)):
            return _same_object(fn, variable, numbers)
        case Stored(identity=str(variable)) if memory.OUTSIDE in value.cells.homes:
            whole = [
                f"{fn.probes.fetch(f'{variable}.shape')}[{axis}]"
                for axis in range(fn.probes.value(variable).ndim)
            ]
            if [size.origin for size in value.shape] == whole and value.offset.known == 0:
                return _same_object(fn, variable, numbers)
            raise Unsupported("returning a view of an argument; return a copy of it")
    if not isinstance(value, Array):
        raise Unsupported("this kind of value cannot leave compiled code")
    if value.role == "live":
        raise Unsupported(f"returning the live field {value.label}; return a copy of it")
    return _array(fn, value, numbers)


def _same_object(fn: Function, variable: str, numbers: list[Num]) -> Build:
    numbers.append(fn.input("object", f"id({variable})"))
    return lambda sent: ctypes.cast(next(sent), ctypes.py_object).value


def _array(fn: Function, array: Array, numbers: list[Num]) -> Build:
    nesting = array.nesting if array.role == "list" else (np.ndarray,)
    if not isinstance(array, Stored) or array.strides or array.offset.known != 0:
        array = arrays.materialized(fn, array)
    numbers += [unknown(f"address({array.cells})", int), *array.shape]
    dtype, ndim = array.cells.number.dtype, len(array.shape)

    def build(sent: Iterator[Any]) -> Any:
        start = next(sent)
        result = np.empty([next(sent) for _ in range(ndim)], dtype)
        ctypes.memmove(result.ctypes.data, start, result.nbytes)
        return _nested(result, nesting)

    return build


def _nested(array: np.ndarray, nesting: tuple[type, ...]) -> Any:
    if nesting[:1] == (np.ndarray,):
        return array
    if not nesting:
        return array.tolist()
    return nesting[0](array.tolist() if array.ndim == 1 else (_nested(row, nesting[1:]) for row in array))


def _piece(fn: Function, part: Any, numbers: list[Num]) -> Build:
    if isinstance(part, Const):
        return lambda _: part.value
    value, conversion, spec = part
    build, convert = (
        exported(fn, (value, spec), numbers),
        {114: repr, 115: str, 97: ascii}.get(conversion, lambda x: x),
    )
    return lambda sent: next(format(convert(item), form or "") for item, form in [build(sent)])


def raise_with(fn: Function, cls: type[BaseException], args: tuple[Any, ...]) -> NoReturn:
    numbers: list[Num] = []
    build = exported(fn, args, numbers)
    fn.fail(lambda *sent: cls(*build(iter(sent))), *numbers)


def raise_error(fn: Function, node: ast.expr) -> NoReturn:
    call = node if isinstance(node, ast.Call) else None
    cls = expressions.evaluate(fn, call.func if call else node)
    if not (
        isinstance(cls, Const) and isinstance(cls.value, type) and issubclass(cls.value, BaseException)
    ) or (call and call.keywords):
        raise Unsupported("raise needs an exception class, or a call of one without keywords")
    raise_with(fn, cls.value, tuple(expressions.in_order(fn, call.args if call else [])))


def fail_assertion(fn: Function, message: ast.expr | None) -> NoReturn:
    raise_with(fn, AssertionError, (expressions.evaluate(fn, message),) if message else ())


def sending(fn: Function, value: Any) -> str:
    """The code that adds `value` to the notes of the call."""
    numbers: list[Num] = []
    build = exported(fn, value, numbers)
    return fn.site(lambda *sent: build(iter(sent)), tuple(numbers), raises=False)
