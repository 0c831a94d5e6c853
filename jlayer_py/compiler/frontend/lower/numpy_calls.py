"""NumPy's functions that compute on numbers and arrays, and where each of NumPy's functions is lowered."""

import ctypes
import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow, maths, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Stored
from jlayer_py.compiler.frontend.emit.scalars import arithmetic, as_float, compare, truth
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    NONE,
    ONE,
    ZERO,
    Const,
    Num,
    Unsupported,
    Value,
    const,
    unknown,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    broadcasting,
    indexing,
    iteration,
    library,
    numpy_arrays,
    operators,
    stores,
)
from jlayer_py.unit.numbers import WIDE, Number

_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%",
    "power": "**", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==",
    "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "left_shift": "<<",
    "right_shift": ">>",
}  # fmt: skip
_RENAMED = {name: "arc" + name[1:] for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")}
_REDUCTIONS = {
    np.sum: library.array_sum,
    np.prod: library.array_prod,
    np.mean: library.array_mean,
    np.var: library.array_var,
    np.std: library.array_std,
    np.min: library.array_min,
    np.amin: library.array_min,
    np.max: library.array_max,
    np.amax: library.array_max,
    np.any: library.array_any,
    np.all: library.array_all,
    np.argmin: library.argmin,
    np.argmax: library.argmax,
    np.count_nonzero: library.count_nonzero,
}


_NEED_AN_ELEMENT = (library.array_min, library.array_max, library.argmin, library.argmax)


def _ufunc(operation: Callable[..., Num], arity: int) -> Callable[..., Value]:
    def lower(fn: Function, *args: Value) -> Value:
        if len(args) != arity:
            raise Unsupported(f"this NumPy function with {len(args)} arguments")
        return broadcasting.elementwise(fn, functools.partial(operation, fn), *args)

    return lower


def _real(name: str, fn: Function, *args: Num) -> Num:
    if any(arg.kind is bool for arg in args) and not any(arg.kind is not bool for arg in args):
        raise Unsupported("NumPy computes this in half precision for booleans")
    if name == "fmod" and all(arg.kind is not float for arg in args):
        raise Unsupported("np.fmod() of integers")
    return (
        maths.hypot(fn, *map(as_float, args)) if name == "hypot" else maths.apply(fn, name, *args, numpy=True)
    )


def _rounding(name: str, fn: Function, value: Num) -> Num:
    return maths.rounded(name, as_float(value)) if value.kind is float or name == "rint" else value


def _clip(
    fn: Function,
    values: Value,
    a_min: Value | None = None,
    a_max: Value | None = None,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    if (a_min is None) != (a_max is None) or (a_min is not None and (min, max) != (NONE, NONE)):
        raise Unsupported("np.clip() takes both a_min and a_max, or neither")
    return _clipped(fn, values, *((min, max) if a_min is None or a_max is None else (a_min, a_max)))


def _clipped(fn: Function, values: Value, min: Value = NONE, max: Value = NONE) -> Value:
    values = numpy_arrays.converted(fn, values) if min == max == NONE else values
    for op, bound in ((">", min), ("<", max)):
        if bound != NONE:
            values = broadcasting.elementwise(
                fn, functools.partial(maths.numpy_extreme, fn, op), values, bound
            )
    return values


def _heaviside(fn: Function, value: Num, middle: Num) -> Num:
    value = fn.let("x", as_float(value))
    step = flow.choose(fn, maths.is_nan(value), value, as_float(compare(fn, ">", value, ZERO)))
    return flow.choose(fn, compare(fn, "==", value, ZERO), as_float(middle), step)


def _where(fn: Function, condition: Num, yes: Num, no: Num) -> Num:
    kind = flow.joined([yes, no]).kind
    yes, no = (as_float(side) if kind is float else scalars.promoted(fn, side, kind) for side in (yes, no))
    return flow.choose(fn, truth(condition), yes.bare(), no.bare())


def _where_of(fn: Function, *args: Value) -> Value:
    if len(args) == 1:
        return _nonzero(fn, *args)
    result = _ufunc(_where, 3)(fn, *args)
    fn.found.has_chosen |= isinstance(result, Num)
    return result


def _reduction(
    function: Callable[..., object],
    fn: Function,
    values: Value,
    axis: Value = NONE,
    *,
    keepdims: Value = FALSE,
    **options: Value,
) -> Value:
    array, keeps = numpy_arrays.array_of(fn, values), truth(arrays.number(fn, keepdims)).known
    if keeps is None:
        raise Unsupported("keepdims must be a constant")
    if isinstance(values, Num) and (keeps or axis != NONE):
        raise Unsupported("a number has no axes")
    at = getattr(axis, "known", None)
    if axis != NONE and (at is None or not -len(array.shape) <= at < len(array.shape)):
        raise Unsupported("axis must be a constant within the array's axes")
    if keeps:
        result = _reduction(function, fn, array, axis, **options)
        axes = range(len(array.shape)) if at is None else [at % len(array.shape)]
        return numpy_arrays.reshape(
            fn, result, tuple(ONE if n in axes else size for n, size in enumerate(array.shape))
        )
    if at is None or len(array.shape) == 1:
        return fn.in_library(function, array, **options)
    if function is _REDUCTIONS[np.sum] and getattr(values, "role", "") == "list" and array.shape[0].lo < 1:
        # An empty list has one axis, whatever it would have held.
        if at == 0:
            return flow.branch(
                fn,
                compare(fn, "==", array.shape[0], ZERO),
                lambda: const(0.0).but(numpy=True),
                lambda: arrays.settled(fn, _reduction(function, fn, array, axis, **options)),
            )
    at %= len(array.shape)
    array = dataclasses.replace(array, role="array")
    if function in _NEED_AN_ELEMENT:
        fn.check(compare(fn, "==", array.shape[at], ZERO), ValueError("the axis is empty"), harmless=False)

    def line(index: arrays.Index) -> Value:
        return fn.in_library(
            function, indexing.read(fn, array, (*index[:at], indexing.WHOLE, *index[at:])), **options
        )

    return arrays.fresh(fn, array.shape[:at] + array.shape[at + 1 :], line)


def _outer(fn: Function, a: Value, b: Value) -> Value:
    a, b = (
        dataclasses.replace(arrays.flattened(fn, numpy_arrays.array_of(fn, side)), role="array")
        for side in (a, b)
    )
    return operators.binary(fn, "*", indexing.read(fn, a, (indexing.WHOLE, NONE)), b)


def _unravel(fn: Function, indices: Value, shape: Value) -> tuple[Value, ...]:
    sizes = numpy_arrays.shape_argument(fn, shape)

    def coordinate(axis: int, index: Num) -> Num:
        index = iteration.integer(fn, index)
        total = functools.reduce(functools.partial(arithmetic, fn, "*"), sizes)
        bad = scalars.either(compare(fn, "<", index, ZERO), compare(fn, ">=", index, total))
        fn.check(bad, ValueError("np.unravel_index(): the index is outside the shape"), harmless=False)
        return stores.unravel(fn, index.but(lo=0, hi=max(index.hi, 0)), sizes)[axis].but(below=None)

    parts = (functools.partial(coordinate, axis) for axis in range(len(sizes)))
    return tuple(broadcasting.elementwise(fn, part, indices) for part in parts)


def _nonzero(fn: Function, values: Value, /) -> tuple[Value, ...]:
    if isinstance(values, Num):
        raise Unsupported("the places of a number")
    array = numpy_arrays.array_of(fn, values)
    places = fn.in_library(library.flatnonzero, array)
    return (places,) if len(array.shape) == 1 else _unravel(fn, places, array.shape)


def _argwhere(fn: Function, values: Value) -> Stored:
    axes = _nonzero(fn, values)
    result = arrays.allocate(
        fn, (arrays.expect(axes[0]).shape[0], const(len(axes))), Number(WIDE[int]), "places"
    )
    fn.found.has_transposed |= len(axes) > 1  # NumPy's lies column by column
    for axis, places in enumerate(axes):
        indexing.write(fn, result, (indexing.WHOLE, const(axis)), places)
    return result


def _argsort_by_numpy(fn: Function, values: Stored, order: Stored) -> Value:
    dtype = values.cells.number.dtype

    def sort(source: int, target: int, count: int) -> None:
        found = np.argsort(np.frombuffer(ctypes.string_at(source, 8 * count), dtype)).astype(np.int64)
        ctypes.memmove(target, found.ctypes.data, found.nbytes)

    ends = (unknown(ir.address(array.cells)) for array in (values, order))
    fn.have_python(sort, *ends, values.shape[0])
    return NONE


def _fill(fn: Function, array: Value, value: Value, /) -> Value:
    if not isinstance(array, Array):
        raise Unsupported(".fill() of a number")
    assigning.assign(fn, array, arrays.number(fn, value))
    return NONE


def _item(fn: Function, value: Value, /) -> Num:
    if isinstance(value, Array):
        size = arrays.total_size(value.shape)
        fn.check(
            compare(fn, "!=", size, ONE), ValueError("only an array of size 1 has an item"), harmless=False
        )
        value = arrays.get(fn, value, (ZERO,))
    return arrays.number(fn, value).but(numpy=False, single=False, enum=None)


def _room(fn: Function, length: Num, like: Num) -> Stored:
    return arrays.allocate(fn, (length,), Number(WIDE[like.kind]), "values")


def _head(fn: Function, values: Stored, count: Num) -> Stored:
    return dataclasses.replace(values, shape=(count.but(lo=0, hi=ir.MAX_LENGTH),))


PROPERTIES: dict[str, Callable[..., Value]] = {
    "shape": lambda fn, array: array.shape,
    "size": lambda fn, array: arrays.total_size(array.shape),
    "ndim": lambda fn, array: const(len(array.shape)),
    "T": lambda fn, array: indexing.transposed(fn, array),
}
METHODS: dict[str, Callable[..., Value]] = {
    "copy": lambda fn, values, /: numpy_arrays.converted(fn, values),
    "astype": lambda fn, values, dtype: numpy_arrays.converted(fn, values, dtype),
    "flatten": lambda fn, values, /: arrays.computed(
        fn, arrays.flattened(fn, numpy_arrays.array_of(fn, values))
    ),
    "clip": _clipped,
    "reshape": numpy_arrays.reshape,
    "fill": _fill,
    "item": _item,
}


def table() -> dict[object, Callable[..., Value]]:
    unary: dict[object, Callable[..., Num]] = {
        np.negative: lambda fn, x: scalars.unary(fn, "-", x),
        np.positive: lambda fn, x: scalars.unary(fn, "+", x),
        np.invert: lambda fn, x: scalars.unary(fn, "~", x),
        np.absolute: maths.absolute,
        np.sign: maths.sign,
        np.square: lambda fn, x: maths.power(fn, x, const(2)),
        np.isnan: lambda fn, x: maths.is_nan(fn.let("x", x)),
        np.isinf: maths.is_inf,
        np.isfinite: maths.is_finite,
        np.logical_not: lambda fn, x: scalars.negation(x),
        **dict.fromkeys((np.deg2rad, np.radians), lambda fn, x: arithmetic(fn, "*", x, const(math.pi / 180))),
        **dict.fromkeys((np.rad2deg, np.degrees), lambda fn, x: arithmetic(fn, "*", x, const(180 / math.pi))),
        **{
            getattr(np, name): functools.partial(_rounding, name)
            for name in ("floor", "ceil", "trunc", "rint")
        },
    }
    binary: dict[object, Callable[..., Num]] = {
        np.minimum: lambda fn, a, b: maths.numpy_extreme(fn, "<", a, b),
        np.maximum: lambda fn, a, b: maths.numpy_extreme(fn, ">", a, b),
        np.logical_and: lambda fn, a, b: scalars.both(truth(a), truth(b)),
        np.logical_or: lambda fn, a, b: scalars.either(truth(a), truth(b)),
        np.logical_xor: lambda fn, a, b: compare(fn, "!=", truth(a), truth(b)),
        np.heaviside: _heaviside,
        **{
            getattr(np, name): lambda fn, a, b, op=op: operators.on_numbers(fn, op, a, b)
            for name, op in _OPERATORS.items()
        },
    }
    reals = {getattr(np, _RENAMED.get(name, name), None): name for name in maths.REALS}
    return {
        **{
            ufunc: _ufunc(functools.partial(_real, name), ufunc.nin) for ufunc, name in reals.items() if ufunc
        },
        **{function: _ufunc(operation, 1) for function, operation in unary.items()},
        **{function: _ufunc(operation, 2) for function, operation in binary.items()},
        **{function: functools.partial(_reduction, reduce) for function, reduce in _REDUCTIONS.items()},
        np.where: _where_of,
        np.nonzero: _nonzero,
        np.argwhere: _argwhere,
        library.argsort_by_numpy: _argsort_by_numpy,
        np.unravel_index: _unravel,
        np.clip: _clip,
        np.dot: operators.matmul,
        np.matmul: operators.matmul,
        np.outer: _outer,
        np.cumsum: lambda fn, a: fn.in_library(library.cumsum, numpy_arrays.array_of(fn, a)),
        np.flatnonzero: lambda fn, a: fn.in_library(library.flatnonzero, numpy_arrays.array_of(fn, a)),
        np.array: numpy_arrays.new_array,
        np.asarray: numpy_arrays.asarray,
        np.copy: METHODS["copy"],
        np.float64: lambda fn, x, /: numpy_arrays.converted(fn, x, Const(float)),
        np.int64: lambda fn, x, /: numpy_arrays.converted(fn, x, Const(int)),
        np.zeros: numpy_arrays.filled(0.0),
        np.empty: numpy_arrays.filled(0.0),
        np.ones: numpy_arrays.filled(1.0),
        np.full: numpy_arrays.full,
        np.zeros_like: functools.partial(numpy_arrays.like, ZERO),
        np.empty_like: functools.partial(numpy_arrays.like, ZERO),
        np.ones_like: functools.partial(numpy_arrays.like, ONE),
        np.arange: numpy_arrays.arange,
        np.shape: lambda fn, a: () if isinstance(a, Num) else numpy_arrays.array_of(fn, a).shape,
        np.ravel: numpy_arrays.ravel,
        np.reshape: numpy_arrays.reshape,
        np.concatenate: numpy_arrays.concatenate,
        library.flat: lambda fn, a: arrays.flattened(fn, numpy_arrays.array_of(fn, a)),
        library.zero_like: lambda fn, a: (
            const(0.0) if arrays.sample(numpy_arrays.array_of(fn, a)).kind is float else ZERO
        ),
        library.is_whole: lambda fn, a: const(arrays.sample(numpy_arrays.array_of(fn, a)).kind is not float),
        library.kept: arrays.settled,
        library.room: _room,
        library.head: _head,
    }
