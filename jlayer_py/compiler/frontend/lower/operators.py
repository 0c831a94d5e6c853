"""Python's operators, on every kind of value."""

import ast
import dataclasses
import functools
import itertools
from typing import TypeGuard

from jlayer_py.compiler.frontend.emit import flow, maths, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Either,
    Helper,
    Outside,
    RecordAt,
    RecordValue,
    Rng,
    Series,
    Unit,
    View,
)
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    NONE,
    TRUE,
    ZERO,
    Const,
    Maybe,
    Num,
    Unsupported,
    Value,
    as_test,
    const,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    broadcasting,
    dataframes,
    displays,
    either,
    indexing,
    known,
    library,
    shapes,
    units,
)
from jlayer_py.unit.annotations import is_generated

SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.MatMult: "@",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.UAdd: "+", ast.USub: "-", ast.Invert: "~",
}  # fmt: skip
SPECIAL = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "@": "matmul"}


def on_numbers(fn: Function, op: str, a: Num, b: Num) -> Num:
    if op == "/":
        return maths.divide(fn, a, b)
    return maths.power(fn, a, b) if op == "**" else scalars.arithmetic(fn, op, a, b)


def _is_list(value: Value) -> TypeGuard[Array]:
    return isinstance(value, Array) and value.role == "list"


def _is_numpy(value: Value) -> TypeGuard[Array]:
    return isinstance(value, Array) and value.role != "list"


def binary(fn: Function, op: str, a: Value, b: Value, node: ast.AST | None = None) -> Value:
    a, b = flow.solid(fn, a), flow.solid(fn, b)
    if isinstance(a, Num) and isinstance(b, Num) and op != "@":
        return on_numbers(fn, op, a, b)
    if either.among([a, b]):
        return either.split(fn, functools.partial(binary, fn, op), a, b)
    b = dataframes.beside(fn, a, b)
    if _is_numpy(a) or _is_numpy(b):
        return (
            matmul(fn, a, b)
            if op == "@"
            else broadcasting.elementwise(fn, functools.partial(on_numbers, fn, op), a, b)
        )
    if op == "+" and isinstance(a, tuple) and type(a) is type(b):
        return type(a)(a + b)
    items, count = (b, a) if isinstance(a, Num) else (a, b)
    if op == "*" and isinstance(count, Num) and count.kind is not float:
        if count.numpy and count.flag("boolean"):
            raise Unsupported("a list times a NumPy bool")
        if isinstance(items, tuple) and count.known is not None and count.known <= 64:
            return type(items)(arrays.settled(fn, items) * count.known)
        if _is_list(items) and items.shape[0].known == 1 and len(items.shape) == 1:
            item = fn.let("item", arrays.number_at(fn, items, (ZERO,)))
            return View(
                (scalars.greatest(scalars.as_int(count), ZERO),),
                item,
                lambda _: item,
                role="list",
                label="list",
                maker=node,
            )
    for receiver, other, prefix in ((a, b, ""), (b, a, "r")):
        name = f"__{prefix}{SPECIAL.get(op)}__"
        if isinstance(receiver, RecordAt | RecordValue) and hasattr(known.class_of(fn, receiver), name):
            return fn.call(fn.read_attribute(receiver, name), other)
    advice = (
        "; take one element of a tuple, as in x[0]" if isinstance(a, tuple) or isinstance(b, tuple) else ""
    )
    raise Unsupported(f"{op} on these kinds of value{advice}")


def matmul(fn: Function, a: Value, b: Value) -> Value:
    a, b = displays.as_array(fn, a), displays.as_array(fn, b)
    if not (isinstance(a, Array) and isinstance(b, Array)) or max(len(a.shape), len(b.shape)) > 2:
        raise Unsupported("@ needs vectors or matrices")
    a, b = (arrays.computed(fn, side) if side.role == "list" else side for side in (a, b))
    if max(len(a.shape), len(b.shape)) == 2:
        error = lambda m, n: ValueError(f"@ needs lengths that match, got {m} and {n}")  # noqa: E731
        fn.check(
            scalars.compare(fn, "!=", a.shape[-1], b.shape[0]), error, a.shape[-1], b.shape[0], harmless=False
        )
    product = _product(fn, a, b)
    numpy = arrays.numpy_flag(a, b)
    return (
        product.bare().but(numpy=numpy)
        if isinstance(product, Num)
        else dataclasses.replace(arrays.expect(product), numpy=numpy)
    )


def _product(fn: Function, a: Array, b: Array) -> Value:
    if len(b.shape) == 2:
        a, columns = arrays.settled(fn, a), indexing.transposed(fn, arrays.settled(fn, b))
        return arrays.fresh(
            fn,
            (*a.shape[:-1], b.shape[1]),
            lambda at: _product(fn, _row(fn, a, at[:-1]), _row(fn, columns, at[-1:])),
        )
    if len(a.shape) == 2:
        b = arrays.settled(fn, b)
        return arrays.fresh(fn, a.shape[:1], lambda at: _product(fn, _row(fn, a, at), b))
    length = min(a.shape[0], b.shape[0], key=lambda size: (size.known is None, size.origin is not None))
    label = a.label if a.role == "live" else b.label if b.role == "live" else "@"
    a, b = (shapes.stretched(fn, side, (length,), label, strict=True) for side in (a, b))
    products = broadcasting.elementwise(fn, functools.partial(on_numbers, fn, "*"), a, b)
    return fn.in_library(
        library.any_of if arrays.sample(arrays.expect(products)).kind is bool else library.array_sum, products
    )


def _row(fn: Function, array: Array, at: tuple[Num, ...]) -> Array:
    return arrays.expect(indexing.read(fn, array, at[0])) if at else array


def unary(fn: Function, op: str, value: Value) -> Value:
    if isinstance(value, Either):
        return either.split(fn, functools.partial(unary, fn, op), value)
    if _is_numpy(value):
        return broadcasting.elementwise(fn, functools.partial(scalars.unary, fn, op), value)
    return scalars.unary(fn, op, arrays.number(fn, value))


def truth(fn: Function, value: Value) -> Num:
    match value:
        case Num():
            return scalars.truth(value)
        case Maybe():
            return flow.branch(fn, value.present, lambda: truth(fn, value.value), lambda: FALSE)
        case Const(known):
            return const(bool(known))
        case tuple():
            return const(bool(value))
        case Either():
            return flow.branch(
                fn, value.is_number, lambda: truth(fn, value.number), lambda: truth(fn, value.array)
            )
        case Series(reusable=True):
            return scalars.compare(fn, "<", value.start, value.stop)
        case Helper() | Rng():
            return TRUE
        case Unit() | RecordAt() | RecordValue() | Outside():
            if not any(hasattr(known.class_of(fn, value), name) for name in ("__bool__", "__len__")):
                return TRUE
    if _is_list(value) or (_is_numpy(value) and value.role == "live" and not value.numpy):
        return scalars.truth(value.shape[0])
    raise Unsupported(f"the truth of this kind of value{arrays.advice_on(fn, value)}")


def compare(fn: Function, op: ast.cmpop, a: Value, b: Value) -> Value:
    if either.among([a, b]) and not isinstance(op, ast.Is | ast.IsNot):
        return either.split(fn, functools.partial(compare, fn, op), a, b)
    if isinstance(op, ast.Is | ast.IsNot):
        result = identical(fn, a, b)
    elif isinstance(op, ast.In | ast.NotIn):
        result = _contains(fn, b, a)
    elif _is_numpy(a) or _is_numpy(b) or (isinstance(a, Num) and isinstance(b, Num)):
        return binary(fn, SYMBOLS[type(op)], a, b)
    elif isinstance(op, ast.Eq | ast.NotEq):
        result = equal(fn, a, b)
    else:
        a, b = flow.solid(fn, a), flow.solid(fn, b)
        return (
            binary(fn, SYMBOLS[type(op)], a, b)
            if isinstance(a, Num)
            else _ordered(fn, SYMBOLS[type(op)], a, b)
        )
    return scalars.negation(result) if isinstance(op, ast.IsNot | ast.NotIn | ast.NotEq) else result


def identical(fn: Function, a: Value, b: Value) -> Num:
    a, b = (b, a) if isinstance(b, Maybe) or isinstance(a, Const) else (a, b)
    if isinstance(a, Maybe):
        return flow.branch(fn, a.present, lambda: identical(fn, a.value, b), lambda: identical(fn, NONE, b))
    if isinstance(b, Const):
        return const(a == b)
    if isinstance(a, Unit) and isinstance(b, Unit):
        return (
            scalars.compare(fn, "==", a.index, b.index) if (a.store, a.past) == (b.store, b.past) else FALSE
        )
    if isinstance(a, Num) and isinstance(b, Num):
        if any(side.kind is bool and not side.numpy for side in (a, b)):
            bools = (as_test(side.flag("boolean")) for side in (a, b))
            pythons = (scalars.negation(as_test(side.numpy)) for side in (a, b))
            return scalars.both(*bools, *pythons, scalars.compare(fn, "==", a, b)).bare()
        if a.enum and a.enum is b.enum:
            return scalars.compare(fn, "==", a, b)
    raise Unsupported("`is` on these kinds of value")


def equal(fn: Function, a: Value, b: Value) -> Num:
    a, b = (b, a) if isinstance(b, Maybe) else (a, b)
    if isinstance(a, Maybe):
        return flow.branch(fn, a.present, lambda: equal(fn, a.value, b), lambda: equal(fn, NONE, b))
    if isinstance(a, Num) and isinstance(b, Num):
        return scalars.arithmetic(fn, "==", a, b).bare()
    if isinstance(a, tuple) and isinstance(b, tuple):
        alike = type(a) is type(b) and len(a) == len(b)
        return scalars.both(*(equal(fn, x, y) for x, y in zip(a, b))) if alike else FALSE
    if (
        isinstance(a, Unit)
        and isinstance(b, Unit)
        and a.store.spec.cls.__eq__.__module__.startswith("jlayer_py")
    ):
        return identical(fn, *(dataclasses.replace(unit, past=False) for unit in (a, b)))
    if isinstance(a, RecordAt | RecordValue) and isinstance(b, RecordAt | RecordValue):
        return _equal_records(fn, a, b)
    if isinstance(a, Const) and isinstance(b, Const):
        return const(bool(a.value == b.value))
    if any(isinstance(x, tuple) and isinstance(y, Num) and y.numpy for x, y in ((a, b), (b, a))):
        raise Unsupported("== on a tuple and a NumPy number; take one element of the tuple, as in x[0]")
    simple = [
        isinstance(side, Num | tuple) or side == NONE or isinstance(getattr(side, "value", 0), str)
        for side in (a, b)
    ]
    if all(simple) or (NONE in (a, b) and not any(_is_numpy(side) for side in (a, b))):
        return FALSE
    raise Unsupported("== on these kinds of value")


def _equal_records(fn: Function, a: RecordAt | RecordValue, b: RecordAt | RecordValue) -> Num:
    record = a.field.element if isinstance(a, RecordAt) else a.record
    if known.class_of(fn, b) is not record.cls or not is_generated(record.cls, "__eq__"):
        raise Unsupported(f"== on a {record.name} that does not simply compare its members")
    compared = [member.compare for member in dataclasses.fields(record.cls)]
    members = (units.record_value(fn, side, record).members for side in (a, b))
    return equal(fn, *(tuple(itertools.compress(side, compared)) for side in members))


def _ordered(fn: Function, op: str, a: Value, b: Value) -> Num:
    if not (isinstance(a, tuple) and isinstance(b, tuple)):
        return scalars.compare(fn, op, arrays.number(fn, a), arrays.number(fn, b))
    if type(a) is not type(b):
        raise Unsupported("comparing a list with a tuple")
    if not a or not b:
        return const(scalars.PYTHON[op](len(a), len(b)))
    return flow.choose(
        fn, equal(fn, a[0], b[0]), _ordered(fn, op, a[1:], b[1:]), _ordered(fn, op, a[0], b[0])
    )


def _contains(fn: Function, items: Value, item: Value) -> Num:
    dataframes.refuse(fn, items, "`in` on")
    items = table.keys if (table := known.spelt_out(fn, items)) else items
    item = fn.let("item", item) if isinstance(item, Num) else item
    if isinstance(items, tuple):
        return fn.brief(scalars.either(*(equal(fn, item, other) for other in items)))
    if isinstance(items, Array) and (len(items.shape) > 1 or isinstance(item, tuple)):
        raise Unsupported("`in` on a table")
    return arrays.number(fn, fn.in_library(library.contains, items, item))
