"""NumPy's functions, on numbers and arrays."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import flow, maths, memory, scalars
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import arithmetic, as_float, compare, plain, truth
from jlayer_py.compiler.emit.values import FALSE, NONE, ONE, ZERO, Const, Num, Unsupported, const
from jlayer_py.compiler.lower import (
    arrays,
    broadcasting,
    calls,
    dataframes,
    indexing,
    iteration,
    operators,
    prelude,
    stores,
)
from jlayer_py.compiler.lower.objects import Array, Series, Stored, View
from jlayer_py.unit.numbers import WIDE, Number

_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%",
    "power": "**", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==",
    "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "left_shift": "<<",
    "right_shift": ">>",
}  # fmt: skip
_RENAMED = {name: "arc" + name[1:] for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")}
_REDUCTIONS = {
    np.sum: prelude.array_sum,
    np.prod: prelude.array_prod,
    np.mean: prelude.array_mean,
    np.var: prelude.array_var,
    np.std: prelude.array_std,
    np.min: prelude.array_min,
    np.amin: prelude.array_min,
    np.max: prelude.array_max,
    np.amax: prelude.array_max,
    np.any: prelude.array_any,
    np.all: prelude.array_all,
    np.argmin: prelude.argmin,
    np.argmax: prelude.argmax,
    np.count_nonzero: prelude.count_nonzero,
}


_MAY_BE_A_VIEW = "NumPy may or may not copy this array to reshape it, and it is written; take a .copy()"
_NEED_AN_ELEMENT = (prelude.array_min, prelude.array_max, prelude.argmin, prelude.argmax)


def _ufunc(operation: Callable[..., Num], arity: int) -> Callable[..., Any]:
    def lower(fn: Function, *args: Any) -> Any:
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
    fn: Function, values: Any, a_min: Any = None, a_max: Any = None, *, min: Any = NONE, max: Any = NONE
) -> Any:
    if (a_min is None) != (a_max is None) or (a_min is not None and (min, max) != (NONE, NONE)):
        raise Unsupported("np.clip() takes both a_min and a_max, or neither")
    return _clipped(fn, values, *((min, max) if a_min is None else (a_min, a_max)))


def _clipped(fn: Function, values: Any, min: Any = NONE, max: Any = NONE) -> Any:
    values = _cast(fn, values) if min == max == NONE else values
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
    kind = flow.joined([yes, no], "").kind
    yes, no = (as_float(side) if kind is float else scalars.promoted(fn, side, kind) for side in (yes, no))
    return flow.choose(fn, truth(condition), yes.bare(), no.bare())


def _where_of(fn: Function, *args: Any) -> Any:
    if len(args) == 1:
        return _nonzero(fn, *args)
    result = _ufunc(_where, 3)(fn, *args)
    fn.probes.has_chosen |= isinstance(result, Num)
    return result


def array_of(fn: Function, value: Any) -> Array:
    value = arrays.as_array(
        fn, iteration.as_view(fn, value) if isinstance(value, Series) and value.reusable else value
    )
    if isinstance(value, Num):
        value = arrays.listed(fn, (value,))
    if not isinstance(value, Array):
        raise Unsupported("an array is needed here")
    return arrays.computed(fn, value) if value.role == "list" else value


def _reduction(
    function: Any, fn: Function, values: Any, axis: Any = NONE, *, keepdims: Any = FALSE, **options: Any
) -> Any:
    array, keeps = array_of(fn, values), truth(arrays.number(fn, keepdims)).known
    if keeps is None:
        raise Unsupported("keepdims must be a constant")
    if isinstance(values, Num) and (keeps or axis != NONE):
        raise Unsupported("a number has no axes")
    if keeps:
        result = _reduction(function, fn, array, axis, **options)
        axes = range(len(array.shape)) if axis == NONE else [axis.known % len(array.shape)]
        return _reshape(fn, result, tuple(ONE if at in axes else size for at, size in enumerate(array.shape)))
    if axis != NONE and (
        getattr(axis, "known", None) is None or not -len(array.shape) <= axis.known < len(array.shape)
    ):
        raise Unsupported("axis must be a constant within the array's axes")
    if axis == NONE or len(array.shape) == 1:
        return calls.in_prelude(fn, function, array, **options)
    if function is _REDUCTIONS[np.sum] and getattr(values, "role", "") == "list" and array.shape[0].lo < 1:
        # An empty list has one axis, whatever it would have held.
        if axis.known == 0:
            return flow.branch(
                fn,
                compare(fn, "==", array.shape[0], ZERO),
                lambda: const(0.0).but(numpy=True),
                lambda: arrays.settled(fn, _reduction(function, fn, array, axis, **options)),
            )
    at = axis.known % len(array.shape)
    array = dataclasses.replace(array, role="array")
    if function in _NEED_AN_ELEMENT:
        fn.check(compare(fn, "==", array.shape[at], ZERO), ValueError("the axis is empty"), harmless=False)

    def line(index: arrays.Index) -> Any:
        return calls.in_prelude(
            fn, function, indexing.read(fn, array, (*index[:at], indexing.WHOLE, *index[at:])), **options
        )

    return arrays.fresh(fn, array.shape[:at] + array.shape[at + 1 :], line)


def _outer(fn: Function, a: Any, b: Any) -> Any:
    a, b = (dataclasses.replace(arrays.flattened(fn, array_of(fn, side)), role="array") for side in (a, b))
    return operators.binary(fn, "*", indexing.read(fn, a, (indexing.WHOLE, NONE)), b)


def _kind(dtype: Any, default: type) -> type:
    kinds = {NONE: default, **{Const(name): kind for kind in WIDE for name in (kind, WIDE[kind].type)}}
    if not isinstance(dtype, Const) or dtype not in kinds:
        raise Unsupported("a dtype other than bool, int or float")
    return kinds[dtype]


def _cast(fn: Function, values: Any, dtype: Any = NONE) -> Any:
    """A copy, in which numbers are converted as `astype` does it."""
    values = dataframes.as_numpy(fn, values) if dataframes.is_pandas(fn, values) else values
    values = values if isinstance(values, Num) else arrays.computed(fn, array_of(fn, values))
    if dtype == NONE:
        return values.but(numpy=True, enum=None) if isinstance(values, Num) else values
    # Converting a single-precision number is exact.
    values = (
        values.bare() if isinstance(values, Num) else dataclasses.replace(values, sample=values.sample.bare())
    )
    kind = _kind(dtype, (values if isinstance(values, Num) else arrays.sample(values)).kind)
    convert: Any = {bool: truth, int: functools.partial(maths.to_int, fn, "trunc"), float: as_float}[kind]
    return broadcasting.elementwise(fn, convert, values)


def _array(fn: Function, values: Any, dtype: Any = NONE) -> Any:
    fn.probes.has_boxed |= isinstance(values, Num)
    return _cast(fn, values, dtype)


def _asarray(fn: Function, values: Any, dtype: Any = NONE) -> Any:
    if isinstance(values, Stored) and values.role == "array":
        if dtype == NONE or WIDE[_kind(dtype, float)] == values.cells.number.dtype:
            return dataclasses.replace(values, renews=False)
    result, role = _array(fn, values, dtype), getattr(values, "role", "list")
    if dataframes.is_pandas(fn, values) or (
        role != "list" and arrays.sample(result).kind is arrays.sample(values).kind
    ):
        if role == "live or array":
            raise Unsupported("np.asarray() of what may be a field or an array")
        if not isinstance(values, Stored) or role == "live":
            read_only = role != "array" or values.read_only
            return dataclasses.replace(result, read_only=read_only, shared=getattr(values, "shared", None))
    return result


def shape_argument(fn: Function, shape: Any) -> tuple[Num, ...]:
    sizes = [iteration.integer(fn, size) for size in (shape if isinstance(shape, tuple) else [shape])]
    if not sizes:
        raise Unsupported("an array without axes")
    for size in sizes:
        fn.check(
            compare(fn, "<", size, ZERO), ValueError("negative dimensions are not allowed"), harmless=False
        )
    return tuple(size.but(lo=max(size.lo, 0)) for size in sizes)


def _full(fn: Function, shape: Any, fill_value: Any, dtype: Any = NONE) -> View:
    value = arrays.number(fn, fill_value)
    if dtype == NONE and (value.whole or value.boolean or value.single):
        raise Unsupported("np.full() of a number whose type varies, or is float32; give it a dtype")
    value = fn.let("value", _cast(fn, value, dtype).bare())
    return View(shape_argument(fn, shape), value, lambda _: value, flat=True)


def _arange(fn: Function, start: Any, stop: Any = None, step: Any = ONE) -> Any:
    return _cast(fn, iteration.range_of(fn, start, stop, step))


def _like(value: Num, fn: Function, array: Any, dtype: Any = NONE) -> View:
    array = array_of(fn, array)
    return _full(fn, array.shape, value, Const(arrays.sample(array).kind) if dtype == NONE else dtype)


def _filled(value: float) -> Callable[..., View]:
    return lambda fn, shape, dtype=NONE: _full(fn, shape, const(value), dtype)


def _reshape(fn: Function, values: Any, *shape: Any) -> Array:
    source = array_of(fn, values)
    array = arrays.flattened(fn, source)
    sizes = [
        iteration.integer(fn, size)
        for size in (shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape)
    ]
    given = shape_argument(fn, tuple(size for size in sizes if size.known != -1) or (ONE,))
    count = functools.reduce(functools.partial(arithmetic, fn, "*"), given)
    error = lambda size: ValueError(f"cannot reshape an array of size {size} in this way")  # noqa: E731
    open_sizes, free = sum(size.known == -1 for size in sizes), ONE
    if open_sizes > 1 or not sizes:
        raise Unsupported("a shape with no axes, or with -1 twice")
    if open_sizes:
        fn.check(compare(fn, "==", count, ZERO), error, array.shape[0], harmless=False)
        free = arithmetic(fn, "//", array.shape[0], count)
    fn.check(
        compare(fn, "!=", plain("*", count, free), array.shape[0]), error, array.shape[0], harmless=False
    )
    result = tuple(free if size.known == -1 else size.but(lo=max(size.lo, 0)) for size in sizes)
    grid = Stored(None, ZERO, result)  # type: ignore[arg-type]
    if (
        isinstance(array, Stored)
        and array.role == "array"
        and not (len(source.shape) > 1 and _in_doubt(fn, array))
    ):
        strides = array.strides and tuple(
            plain("*", step, array.strides[0]) for step in arrays.strides_of(grid)
        )
        return dataclasses.replace(array, shape=result, strides=strides)
    get = lambda index: arrays.get(fn, array, (arrays.address(grid, index),))  # noqa: E731
    copy = View(
        result, arrays.sample(array), get, reads=arrays.scattered(array), flat=True, numpy=array.numpy
    )
    return _in_place_of_view(copy, source)


def _in_doubt(fn: Function, array: Stored) -> bool:
    """Whether NumPy's form of a temporary array may not be contiguous, although ours is."""
    return fn.probes.has_transposed and any(map(memory.is_scratch, array.cells.homes))


def _in_place_of_view(copy: View, source: Array) -> View:
    """A copy of `source` in another shape, of which NumPy may give a view."""
    if source.role == "live":
        return dataclasses.replace(copy, read_only=True, renews=True)
    if source.role == "live or array" or (source.read_only and not arrays.is_flat(source)):
        raise Unsupported("reshaping what may be a field, or a snapshot that is not contiguous")
    shared = source.shared if isinstance(source, View) and arrays.is_pending(source) else _MAY_BE_A_VIEW
    return dataclasses.replace(copy, shared=shared, **arrays.traits(source))


def _ravel(fn: Function, a: Any) -> Array:
    source = array_of(fn, a)
    if isinstance(source, Stored) and len(source.shape) == 1 and (source.strides or _in_doubt(fn, source)):
        return _in_place_of_view(arrays.computed(fn, source), source)  # only a contiguous one gives a view
    return _reshape(fn, source, const(-1))


def _concatenate(fn: Function, parts: Any, /) -> Stored:
    given = iteration.unpacked(fn, parts)
    pieces = [array_of(fn, part) for part in given if not isinstance(part, Num)]
    if any(len(piece.shape) != 1 or arrays.sample(piece).single for piece in pieces) or len(pieces) < max(
        len(given), 1
    ):
        raise Unsupported("np.concatenate() of anything but vectors")
    kind = flow.joined([arrays.sample(piece) for piece in pieces], "").kind
    total = functools.reduce(functools.partial(plain, "+"), (piece.shape[0] for piece in pieces))
    result, start = arrays.allocate(fn, (total,), Number(WIDE[kind]), "joined"), ZERO
    for piece in pieces:
        arrays.assign(fn, dataclasses.replace(result, offset=start, shape=piece.shape), piece)
        start = fn.let("start", plain("+", start, piece.shape[0]))
    return dataclasses.replace(result, numpy=arrays.numpy_flag(*pieces))


def _unravel(fn: Function, indices: Any, shape: Any) -> tuple[Any, ...]:
    sizes = shape_argument(fn, shape)

    def coordinate(axis: int, index: Num) -> Num:
        index = iteration.integer(fn, index)
        total = functools.reduce(functools.partial(arithmetic, fn, "*"), sizes)
        bad = scalars.either(compare(fn, "<", index, ZERO), compare(fn, ">=", index, total))
        fn.check(bad, ValueError("np.unravel_index(): the index is outside the shape"), harmless=False)
        return stores.unravel(fn, index.but(lo=0, hi=max(index.hi, 0)), sizes)[axis].but(below=None)

    parts = (functools.partial(coordinate, axis) for axis in range(len(sizes)))
    return tuple(broadcasting.elementwise(fn, part, indices) for part in parts)


def _nonzero(fn: Function, values: Any, /) -> tuple[Any, ...]:
    if isinstance(values, Num):
        raise Unsupported("the places of a number")
    array = array_of(fn, values)
    places = calls.in_prelude(fn, prelude.flatnonzero, array)
    return (places,) if len(array.shape) == 1 else _unravel(fn, places, array.shape)


def _fill(fn: Function, array: Any, value: Any, /) -> Any:
    if not isinstance(array, Array):
        raise Unsupported(".fill() of a number")
    arrays.assign(fn, array, arrays.number(fn, value))
    return NONE


def _item(fn: Function, value: Any, /) -> Num:
    if isinstance(value, Array):
        size = arrays.total_size(value.shape)
        fn.check(
            compare(fn, "!=", size, ONE), ValueError("only an array of size 1 has an item"), harmless=False
        )
        value = arrays.get(fn, value, (ZERO,))
    return value.but(numpy=False, single=False, enum=None)


def _room(fn: Function, length: Num, like: Num) -> Stored:
    return arrays.allocate(fn, (length,), Number(WIDE[like.kind]), "values")


def _head(fn: Function, values: Stored, count: Num) -> Stored:
    return dataclasses.replace(values, shape=(count.but(lo=0, hi=memory.MAX_LENGTH),))


PROPERTIES: dict[str, Callable[..., Any]] = {
    "shape": lambda fn, array: array.shape,
    "size": lambda fn, array: arrays.total_size(array.shape),
    "ndim": lambda fn, array: const(len(array.shape)),
    "T": lambda fn, array: indexing.transposed(fn, array),
}
METHODS: dict[str, Callable[..., Any]] = {
    "copy": lambda fn, values, /: _cast(fn, values),
    "astype": lambda fn, values, dtype: _cast(fn, values, dtype),
    "flatten": lambda fn, values, /: arrays.computed(fn, arrays.flattened(fn, array_of(fn, values))),
    "clip": _clipped,
    "reshape": _reshape,
    "fill": _fill,
    "item": _item,
}


def table() -> dict[Any, Any]:
    unary: dict[Any, Callable[..., Num]] = {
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
    binary: dict[Any, Callable[..., Num]] = {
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
        np.unravel_index: _unravel,
        np.clip: _clip,
        np.dot: operators.matmul,
        np.matmul: operators.matmul,
        np.outer: _outer,
        np.cumsum: lambda fn, a: calls.in_prelude(fn, prelude.cumsum, array_of(fn, a)),
        np.flatnonzero: lambda fn, a: calls.in_prelude(fn, prelude.flatnonzero, array_of(fn, a)),
        np.array: _array,
        np.asarray: _asarray,
        np.copy: METHODS["copy"],
        np.float64: lambda fn, x, /: _cast(fn, x, Const(float)),
        np.int64: lambda fn, x, /: _cast(fn, x, Const(int)),
        np.zeros: _filled(0.0),
        np.empty: _filled(0.0),
        np.ones: _filled(1.0),
        np.full: _full,
        np.zeros_like: functools.partial(_like, ZERO),
        np.empty_like: functools.partial(_like, ZERO),
        np.ones_like: functools.partial(_like, ONE),
        np.arange: _arange,
        np.shape: lambda fn, a: () if isinstance(a, Num) else array_of(fn, a).shape,
        np.ravel: _ravel,
        np.reshape: _reshape,
        np.concatenate: _concatenate,
        prelude.flat: lambda fn, a: arrays.flattened(fn, array_of(fn, a)),
        prelude.zero_like: lambda fn, a: const(0.0) if arrays.sample(array_of(fn, a)).kind is float else ZERO,
        prelude.is_whole: lambda fn, a: const(arrays.sample(array_of(fn, a)).kind is not float),
        prelude.kept: arrays.settled,
        prelude.room: _room,
        prelude.head: _head,
    }
