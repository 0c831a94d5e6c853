"""NumPy's functions that make, convert and reshape arrays."""

import dataclasses
import functools
from collections.abc import Callable

from jlayer_py.compiler.frontend.emit import flow, maths, memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Series, Stored, View
from jlayer_py.compiler.frontend.emit.scalars import arithmetic, as_float, compare, plain, truth
from jlayer_py.compiler.frontend.emit.values import NONE, ONE, ZERO, Const, Num, Unsupported, Value, const
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    broadcasting,
    dataframes,
    displays,
    iteration,
    lists,
)
from jlayer_py.unit.numbers import WIDE, Number

_MAY_BE_A_VIEW = "NumPy may or may not copy this array to reshape it, and it is written; take a .copy()"


def array_of(fn: Function, value: Value) -> Array:
    value = displays.as_array(
        fn, iteration.as_view(fn, value) if isinstance(value, Series) and value.reusable else value
    )
    if isinstance(value, Num):
        value = displays.listed(fn, (value,))
    if not isinstance(value, Array):
        raise Unsupported("an array is needed here")
    return arrays.computed(fn, value) if value.role == "list" else value


def _kind(dtype: Value, default: type) -> type:
    kinds = {NONE: default, **{Const(name): kind for kind in WIDE for name in (kind, WIDE[kind].type)}}
    if not isinstance(dtype, Const) or dtype not in kinds:
        raise Unsupported("a dtype other than bool, int or float")
    return kinds[dtype]


def converted(fn: Function, values: Value, dtype: Value = NONE) -> Value:
    """A copy, in which numbers are converted as `astype` does it."""
    values = dataframes.as_numpy(fn, values) if dataframes.is_pandas(values, fn) else values
    values = values if isinstance(values, Num) else arrays.computed(fn, array_of(fn, values))
    if dtype == NONE:
        return values.but(numpy=True, enum=None) if isinstance(values, Num) else values
    # Converting a single-precision number is exact.
    values = (
        values.bare()
        if isinstance(values, Num)
        else dataclasses.replace(values, sample=arrays.sample(values).bare())
    )
    kind = _kind(dtype, (values if isinstance(values, Num) else arrays.sample(values)).kind)
    convert = (
        truth if kind is bool else as_float if kind is float else functools.partial(maths.to_int, fn, "trunc")
    )
    return broadcasting.elementwise(fn, convert, values)


def new_array(fn: Function, values: Value, dtype: Value = NONE) -> Value:
    fn.found.has_boxed |= isinstance(values, Num)
    return converted(fn, values, dtype)


def asarray(fn: Function, values: Value, dtype: Value = NONE) -> Value:
    if isinstance(values, Stored) and values.role == "array":
        if dtype == NONE or WIDE[_kind(dtype, float)] == values.cells.number.dtype:
            return dataclasses.replace(values, renews=False)
    result = new_array(fn, values, dtype)
    if isinstance(result, View) and dataframes.is_pandas(values, fn):
        return dataclasses.replace(result, read_only=True, shared=None)
    if isinstance(result, View) and isinstance(values, Array) and values.role != "list":
        if arrays.sample(result).kind is not arrays.sample(values).kind:
            return result
        if values.role == "live or array":
            raise Unsupported("np.asarray() of what may be a field or an array")
        if not isinstance(values, Stored) or values.role == "live":
            read_only = values.role != "array" or values.read_only
            return dataclasses.replace(result, read_only=read_only, shared=getattr(values, "shared", None))
    return result


def shape_argument(fn: Function, shape: Value) -> tuple[Num, ...]:
    sizes = [iteration.integer(fn, size) for size in (shape if isinstance(shape, tuple) else [shape])]
    if not sizes:
        raise Unsupported("an array without axes")
    for size in sizes:
        fn.check(
            compare(fn, "<", size, ZERO), ValueError("negative dimensions are not allowed"), harmless=False
        )
    return tuple(size.but(lo=max(size.lo, 0)) for size in sizes)


def full(fn: Function, shape: Value, fill_value: Value, dtype: Value = NONE) -> View:
    value = arrays.number(fn, fill_value)
    if dtype == NONE and (value.whole or value.boolean or value.single):
        raise Unsupported("np.full() of a number whose type varies, or is float32; give it a dtype")
    value = fn.let("value", arrays.number(fn, converted(fn, value, dtype)).bare())
    return View(shape_argument(fn, shape), value, lambda _: value, flat=True)


def arange(fn: Function, start: Value, stop: Value | None = None, step: Value = ONE) -> Value:
    return converted(fn, iteration.range_of(fn, start, stop, step))


def like(value: Num, fn: Function, array: Value, dtype: Value = NONE) -> View:
    array = array_of(fn, array)
    return full(fn, array.shape, value, Const(arrays.sample(array).kind) if dtype == NONE else dtype)


def filled(value: float) -> Callable[..., View]:
    return lambda fn, shape, dtype=NONE: full(fn, shape, const(value), dtype)


def reshape(fn: Function, values: Value, *shape: Value) -> Array:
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
    return fn.found.has_transposed and any(map(memory.is_scratch, array.cells.homes))


def _in_place_of_view(copy: View, source: Array) -> View:
    """A copy of `source` in another shape, of which NumPy may give a view."""
    if source.role == "live":
        return dataclasses.replace(copy, read_only=True, renews=True)
    if source.role == "live or array" or (source.read_only and not arrays.is_flat(source)):
        raise Unsupported("reshaping what may be a field, or a snapshot that is not contiguous")
    shared = source.shared if isinstance(source, View) and arrays.is_pending(source) else _MAY_BE_A_VIEW
    return dataclasses.replace(copy, shared=shared, **arrays.traits(source))


def ravel(fn: Function, a: Value) -> Array:
    source = array_of(fn, a)
    if isinstance(source, Stored) and len(source.shape) == 1 and (source.strides or _in_doubt(fn, source)):
        return _in_place_of_view(arrays.computed(fn, source), source)  # only a contiguous one gives a view
    return reshape(fn, source, const(-1))


def concatenate(fn: Function, parts: Value, /) -> Stored:
    given = lists.unpacked(fn, parts)
    pieces = [array_of(fn, part) for part in given if not isinstance(part, Num)]
    if any(len(piece.shape) != 1 or arrays.sample(piece).single for piece in pieces) or len(pieces) < max(
        len(given), 1
    ):
        raise Unsupported("np.concatenate() of anything but vectors")
    kind = flow.joined([arrays.sample(piece) for piece in pieces]).kind
    total = functools.reduce(functools.partial(plain, "+"), (piece.shape[0] for piece in pieces))
    result, start = arrays.allocate(fn, (total,), Number(WIDE[kind]), "joined"), ZERO
    for piece in pieces:
        assigning.assign(fn, dataclasses.replace(result, offset=start, shape=piece.shape), piece)
        start = fn.let("start", plain("+", start, piece.shape[0]))
    return dataclasses.replace(result, numpy=arrays.numpy_flag(*pieces))
