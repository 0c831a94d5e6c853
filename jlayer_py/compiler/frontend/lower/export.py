"""Handing values back to Python: the result of a program, and the arguments of an exception."""

import ctypes
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, cast

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.objects import Array, LayerRef, Outside, RecordValue, Stored, Text, View
from jlayer_py.compiler.frontend.emit.values import (
    Const,
    Items,
    Maybe,
    Num,
    Unsupported,
    Value,
    as_test,
    unknown,
)
from jlayer_py.compiler.frontend.lower import arrays, either, elements
from jlayer_py.compiler.runtime.kernel import Use
from jlayer_py.storage import snapshots
from jlayer_py.storage.span import with_labels

#: Makes a Python object from the next few of the numbers that the kernel sent.
Build = Callable[[Iterator[Any]], Any]


def exported(fn: Function, value: Value, numbers: list[Num]) -> Build:
    """Add the numbers that describe `value` to `numbers`, and return the function that rebuilds it."""
    match value:
        case Const(known):
            return lambda _: known
        case Num():
            return _number(value, numbers)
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
            if value == fn.found.arrays.get(variable):
                return _same_object(fn, variable, numbers)
            raise Unsupported("returning a view of an argument; return a copy of it")
    if not isinstance(value, Array):
        raise Unsupported("this kind of value cannot leave compiled code")
    if isinstance(value, View) and value.row or value.role == "live or array":
        raise Unsupported("returning what may be views or fields; return copies of them")
    if value.role == "live":
        raise Unsupported(f"returning the live field {value.label}; return a copy of it")
    build = _array(fn, value, numbers)
    span = value.role != "list" and value.shape[0].origin and fn.found.spans.get(value.shape[0].origin)
    if whole := not span and fn.found.parts.get(value.shape[0].code):
        if not fn.guards.holds(
            f"{whole}.store.labels is None or 'pandas' not in {fn.guards.constant(sys.modules)}"
        ):
            raise Unsupported(
                "returning values for a part of a layer that has labels; select it before the call"
            )
    if fn.running or not span or fn.guards.holds(f"{span}.store.labels is None"):
        return build
    # It has a row for each node, so a table must meet it by their labels.
    units = _same_object(fn, span, numbers)
    return lambda sent: with_labels(build(sent), units(sent))


def _number(value: Num, numbers: list[Num]) -> Build:
    flags = [
        as_test(flag) for flag in (value.numpy, value.flag("whole"), value.flag("boolean"), value.single)
    ]
    enum, known, given = value.enum, value.known, [flag.known for flag in flags]
    numbers += [number for number in (*flags, value.bare()) if number.known is None]

    def build(sent: Iterator[Any]) -> Any:
        kind = elements.python_type(*[next(sent) if flag is None else flag for flag in given])
        return (enum or kind)(next(sent) if known is None else known)

    return build


def _same_object(fn: Function, variable: str, numbers: list[Num]) -> Build:
    numbers.append(fn.input("object", f"id({variable})"))
    return lambda sent: ctypes.cast(next(sent), ctypes.py_object).value


def _array(fn: Function, array: Array, numbers: list[Num]) -> Build:
    nesting = array.nesting if array.role == "list" else (np.ndarray,)
    like, read_only = arrays.sample(array), as_test(array.read_only)
    if not isinstance(array, Stored) or array.strides or array.offset.known != 0:
        array = arrays.materialized(fn, array)
    parts = [array.cells, *filter(None, [array.tags])]
    numbers += [read_only, as_test(like.numpy if array.tags is None else False), *array.shape]
    numbers += [unknown(ir.address(cells)) for cells in parts]
    dtypes, ndim = [cells.number.dtype for cells in parts], len(array.shape)

    def build(sent: Iterator[Any]) -> Any:
        locked, numpy, shape = next(sent), next(sent), [next(sent) for _ in range(ndim)]
        result, *tags = (np.empty(shape, dtype) for dtype in dtypes)
        for part in (result, *tags):
            ctypes.memmove(part.ctypes.data, next(sent), part.nbytes)
        if tags or numpy:
            result = elements.as_objects(result, tags[0] if tags else None)
        return _nested(snapshots.locked(result.view(snapshots.Snapshot)) if locked else result, nesting)

    return build


def _nested(array: np.ndarray, nesting: tuple[type, ...]) -> object:
    if nesting[:1] == (np.ndarray,):
        return array
    if not nesting:
        return array.tolist()
    return nesting[0](array.tolist() if array.ndim == 1 else (_nested(row, nesting[1:]) for row in array))


def _piece(fn: Function, part: Value, numbers: list[Num]) -> Build:
    if isinstance(part, Const):
        return lambda _: part.value
    value, conversion, spec = cast("tuple[Value, Const, Value]", part)
    build, convert = (
        exported(fn, (value, spec), numbers),
        {114: repr, 115: str, 97: ascii}.get(conversion.value, lambda x: x),
    )
    return lambda sent: next(format(convert(item), form or "") for item, form in [build(sent)])


def raise_with(fn: Function, cls: type[BaseException], args: tuple[Value, ...]) -> NoReturn:
    numbers: list[Num] = []
    build = exported(fn, args, numbers)
    fn.fail(lambda *sent: cls(*build(iter(sent))), *numbers)


def send_result(fn: Function, value: Value) -> None:
    """End a program with this result."""
    if either.among(parts := value if isinstance(value, tuple) else [value]):
        rebuild = type(value) if isinstance(value, tuple) else operator.itemgetter(0)
        either.split(fn, lambda *chosen: send_result(fn, rebuild(chosen)), *parts)
        return
    made = [part.cells.homes for part in parts_of(value) if isinstance(part, Stored) and part.role != "live"]
    if any(any(map(memory.is_scratch, a & b)) for a, b in itertools.combinations(made, 2)):
        raise Unsupported("returning one array twice, or with a view of it; return a copy")
    fn.add(ir.Return(sending(fn, value), line=fn.line))


def sending(fn: Function, value: Value) -> ir.Expr:
    """The code that adds `value` to the notes of the call."""
    numbers: list[Num] = []
    build = exported(fn, value, numbers)
    return fn.site(lambda *sent: build(iter(sent)), tuple(numbers), Use.RESULT)
