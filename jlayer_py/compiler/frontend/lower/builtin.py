"""Python's built-in functions and the `math` module."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Sized
from typing import Any

from jlayer_py.compiler.frontend.emit import flow, maths, memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, LayerRef, RecordValue, Series, Super, View
from jlayer_py.compiler.frontend.emit.scalars import arithmetic, as_float, as_int
from jlayer_py.compiler.frontend.emit.values import (
    NONE,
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
    iteration,
    known,
    library,
    library_numpy,
    lists,
    names,
    operators,
)
from jlayer_py.unit.annotations import is_generated
from jlayer_py.unit.numbers import WIDE, Number, Record

_EXACT_POWERS_OF_TEN = 22
_REL_TOL = const(1e-9)


def _python(fn: Function, value: Value) -> Num:
    return arrays.number(fn, value).but(numpy=False, single=False)


def _len(fn: Function, value: Value, /) -> Num:
    value = flow.solid(fn, value)
    value = dataframes.table_values(fn, value) if dataframes.is_pandas(value, fn) else value
    if isinstance(value, Array):
        return value.shape[0]
    if not isinstance(value, tuple | LayerRef) and not (isinstance(value, Series) and value.reusable):
        raise Unsupported("len() of this kind of value")
    return iteration.length(fn, iteration.series(fn, value))


def _abs(fn: Function, value: Value, /) -> Value:
    if isinstance(value, Array) and value.role != "list":
        return broadcasting.elementwise(fn, functools.partial(maths.absolute, fn), value)
    return maths.absolute(fn, arrays.number(fn, value))


def _float(fn: Function, value: Value = ZERO, /) -> Num:
    if isinstance(value, Const) and str(value.value).lstrip("+-").lower() in ("inf", "infinity", "nan"):
        return const(float(value.value))
    return as_float(_python(fn, value))


def _round(fn: Function, number: Value, ndigits: Value = NONE) -> Num:
    if ndigits == NONE:
        return maths.to_int(fn, "rint", _python(fn, number))
    number, digits = arrays.number(fn, number), iteration.integer(fn, ndigits)
    places = fn.guards.equal(digits.origin) if digits.origin else digits.known
    if places is None or not 0 <= places <= _EXACT_POWERS_OF_TEN:
        raise Unsupported(f"round() to other than a fixed 0 to {_EXACT_POWERS_OF_TEN} digits")
    if number.single or (number.numpy and number.flag("boolean")):
        raise Unsupported("round() of a NumPy bool or single-precision number")
    if number.kind is not float:
        return as_int(number)
    value = number.bare()
    rounded = flow.branch(
        fn,
        as_test(number.numpy),
        lambda: fn.in_library(library_numpy.rounded, value, const(places)),
        lambda: fn.in_library(library_numpy.to_decimals, value, const(float(10**places))),
    )
    return arrays.number(fn, rounded).but(**number.flags | {"boolean": False})


def _extreme(op: str, fn: Function, *args: Value, key: Value = NONE, default: Value | None = None) -> Value:
    items = args[0] if len(args) == 1 else args
    if key == NONE and items and isinstance(items, tuple) and all(isinstance(item, Num) for item in items):
        return functools.reduce(functools.partial(maths.extreme, fn, op), items)
    best = fn.in_library(library.best_of, items, const(op == ">"), key)
    present = best.present if isinstance(best, Maybe) else const(best != NONE)
    best = best.value if isinstance(best, Maybe) else best
    if default is not None:
        return flow.choose(fn, present, best, arrays.settled(fn, default))
    empty = ValueError(f"{'max' if op == '>' else 'min'}() arg is an empty sequence")
    fn.check(scalars.negation(present), empty, harmless=False)
    return best


def _list_made_here(fn: Function) -> str:
    return f"the list of {fn.line}"


def to_list(fn: Function, vector: Array, /) -> Value:
    copy = arrays.computed(fn, vector)
    like = arrays.sample(copy).bare()
    return View(
        copy.shape,
        like,
        lambda at: arrays.number_at(fn, copy, at).bare(),
        reads=copy.reads,
        role="list",
        label="list",
        maker=_list_made_here(fn),
    )


def _divmod(fn: Function, a: Value, b: Value, /) -> tuple[Num, Num]:
    a, b = fn.let("left", arrays.number(fn, a)), fn.let("divisor", arrays.number(fn, b))
    return arithmetic(fn, "//", a, b), arithmetic(fn, "%", a, b)


def _name(value: Value) -> str:
    if not (isinstance(value, Const) and isinstance(value.value, str)):
        raise Unsupported("the name of an attribute must be a constant")
    return value.value


def _setattr(fn: Function, target: Value, name: Value, value: Value, /) -> Value:
    fn.write_attribute(target, _name(name), value)
    return NONE


def _isinstance(fn: Function, value: Value, classes: Value, /) -> Num:
    wanted = tuple(
        getattr(cls, "value", None) for cls in (classes if isinstance(classes, tuple) else [classes])
    )
    if not all(isinstance(cls, type) for cls in wanted):
        raise Unsupported("isinstance() with these arguments")
    if wanted == (Sized,) and fn.scope.in_library:
        return const(not isinstance(value, Num))
    return const(issubclass(known.class_of(fn, value), wanted))  # type: ignore[arg-type]


def _super(fn: Function) -> Super:
    owner = names.read(fn, "__class__")
    if fn.scope.first_argument is None or not isinstance(owner, Const):
        raise Unsupported("super() outside a method")
    return Super(fn.scope.first_argument, owner.value)


def _real(name: str, arity: int) -> Callable[..., Num]:
    def lower(fn: Function, *args: Value) -> Num:
        if len(args) != arity:
            raise Unsupported(f"math.{name}() with {len(args)} arguments")
        return maths.apply(fn, name, *(_python(fn, arg) for arg in args))

    return lower


def _log(fn: Function, value: Value, base: Value | None = None, /) -> Num:
    result = maths.apply(fn, "log", _python(fn, value))
    return result if base is None else arithmetic(fn, "/", result, maths.apply(fn, "log", _python(fn, base)))


def _hypot(fn: Function, *sides: Value) -> Num:
    lengths = [maths.absolute(fn, as_float(_python(fn, side))) for side in sides] or [const(0.0)]
    return functools.reduce(functools.partial(maths.hypot, fn), lengths)


def _isclose(fn: Function, a: Value, b: Value, *, rel_tol: Value = _REL_TOL, abs_tol: Value = ZERO) -> Value:
    return fn.in_library(
        library.isclose, *(as_float(_python(fn, value)) for value in (a, b, rel_tol, abs_tol))
    )


def _of_integers(function: Callable[..., object], fn: Function, /, *args: Value) -> Value:
    return fn.in_library(function, *(iteration.integer(fn, arg) for arg in args))


def new_record(record: Record, fn: Function, *args: Value, **keywords: Value) -> RecordValue:
    members = dataclasses.fields(record.cls)
    values = {
        member.name: known.constant(member.default)
        for member in members
        if member.default is not dataclasses.MISSING
    }
    values |= dict(zip((member.name for member in members), args)) | keywords
    if (
        hasattr(record.cls, "__post_init__")
        or not is_generated(record.cls, "__init__")
        or any(not member.init or (member.kw_only and args) for member in members)
        or inspect.isfunction(record.cls.__setattr__) != is_generated(record.cls, "__setattr__")
        or keywords.keys() & {member.name for member in members[: len(args)]}
        or len(args) > len(members)
        or values.keys() != dict(record.members).keys()
    ):
        raise Unsupported(f"making a {record.name} in this way")
    fn.note("record")
    numbers = tuple(fn.let(name, arrays.number(fn, values[name])) for name, _ in record.members)
    return RecordValue(record, numbers, fn.events.count("record"))


def enum_member(cls: Any, fn: Function, value: Value, /) -> Num:
    number = Number(WIDE[int], cls)
    return memory.fitted(fn, _python(fn, value), number, cls.__name__).but(enum=cls)


def table() -> dict[object, Callable[..., Value]]:
    two_arguments = ("atan2", "copysign", "fmod", "nextafter")
    return {
        **{getattr(math, name): _real(name, 1 + (name in two_arguments)) for name in maths.REALS},
        len: _len,
        abs: _abs,
        int: lambda fn, value=ZERO, /: maths.to_int(fn, "trunc", _python(fn, value)),
        float: _float,
        bool: lambda fn, value=ZERO, /: operators.truth(fn, value).bare(),
        round: _round,
        min: functools.partial(_extreme, "<"),
        max: functools.partial(_extreme, ">"),
        pow: lambda fn, a, b, /: operators.binary(fn, "**", a, b),
        divmod: _divmod,
        tuple: lambda fn, items=(), /: lists.unpacked(fn, items),
        list: lambda fn, items, /: lists.collected(fn, items, _list_made_here(fn)),
        getattr: lambda fn, value, name, /: fn.read_attribute(value, _name(name)),
        setattr: _setattr,
        isinstance: _isinstance,
        type: lambda fn, value, /: Const(known.class_of(fn, value)),
        super: _super,
        math.floor: lambda fn, x, /: maths.to_int(fn, "floor", _python(fn, x)),
        math.ceil: lambda fn, x, /: maths.to_int(fn, "ceil", _python(fn, x)),
        math.trunc: lambda fn, x, /: maths.to_int(fn, "trunc", _python(fn, x)),
        math.log: _log,
        math.hypot: _hypot,
        math.pow: lambda fn, a, b, /: maths.math_pow(fn, _python(fn, a), _python(fn, b)),
        math.isnan: lambda fn, x, /: maths.is_nan(fn.let("x", _python(fn, x))),
        math.isinf: lambda fn, x, /: maths.is_inf(fn, _python(fn, x)),
        math.isfinite: lambda fn, x, /: maths.is_finite(fn, _python(fn, x)),
        math.isclose: _isclose,
        math.modf: lambda fn, x, /: fn.in_library(library.modf, as_float(_python(fn, x))),
        **{
            getattr(math, name): functools.partial(_of_integers, getattr(library, name))
            for name in ("gcd", "lcm", "isqrt", "factorial", "comb", "perm")
        },
        math.degrees: lambda fn, x, /: arithmetic(fn, "*", _python(fn, x), const(180 / math.pi)),
        math.radians: lambda fn, x, /: arithmetic(fn, "*", _python(fn, x), const(math.pi / 180)),
    }
