"""Subscripts: numbers, slices, masks and index arrays."""

import dataclasses
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import flow, memory
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import as_int, compare, divide_sizes, greatest, least, plain
from jlayer_py.compiler.emit.values import NONE, ONE, ZERO, Const, Num, Unsupported, const
from jlayer_py.compiler.lower import arrays, broadcasting, calls, prelude
from jlayer_py.compiler.lower.arrays import Index
from jlayer_py.compiler.lower.objects import Array, Slice, Stored, View

WHOLE = Slice(NONE, NONE, NONE)
ELLIPSIS = Const(...)


def element_of(fn: Function, array: Array, index: Index) -> Any:
    """An element as the user's code sees it. Outside a method, an array gives NumPy numbers."""
    value = arrays.get(fn, array, index)
    return value.but(numpy=fn.sweep is None and array.role == "array") if isinstance(value, Num) else value


def read(fn: Function, array: Array, key: Any) -> Any:
    part, index = _locate(fn, array, key)
    if index is not None:
        return element_of(fn, part, index)
    if isinstance(part, View) and part.sample is None:
        return dataclasses.replace(part, put=None)
    if array.role == "live or array":
        raise Unsupported("slicing what may be a field, whose slices are copies, or an array")
    if array.role == "list":
        if isinstance(key, Slice):
            return dataclasses.replace(arrays.computed(fn, part, "list"), nesting=array.nesting)
        inner = array.nesting[1:]
        if inner[:1] == (np.ndarray,):
            return dataclasses.replace(part, role="array", nesting=())
        return dataclasses.replace(part, nesting=inner)
    return arrays.computed(fn, part) if array.role == "live" or _is_fancy(key) else part


def write(fn: Function, array: Array, key: Any, value: Any) -> None:
    part, index = _locate(fn, array, key)
    if index is not None:
        arrays.put(fn, part, index, value)
    elif array.role == "list":
        raise Unsupported("assigning to part of a list")
    else:
        arrays.assign(fn, part, value)


def _is_fancy(key: Any) -> bool:
    return any(isinstance(part, Array) for part in (key if isinstance(key, tuple) else [key]))


def _locate(fn: Function, array: Array, key: Any) -> tuple[Array, Index | None]:
    """The array and index of the one element that `key` names, or the part of the array and None."""
    keys = key if isinstance(key, tuple) else (key,)
    if keys and all(isinstance(part, Array) for part in keys):
        return _gathered(fn, array, keys), None
    if isinstance(key, tuple) and array.role == "list":
        raise Unsupported("a list is indexed by a tuple")
    parts = [flow.solid(fn, part) for part in keys]
    spare = len(array.shape) - sum(part not in (NONE, ELLIPSIS) for part in parts)
    if spare < 0:
        fn.fail(IndexError(f"{array.label}: too many indices for {len(array.shape)} axes"))
    at = parts.index(ELLIPSIS) if ELLIPSIS in parts else len(parts)
    parts[at : at + 1] = [WHOLE] * spare
    if any(isinstance(part, Num) and part.kind is bool for part in parts) and array.role == "array":
        raise Unsupported("NumPy treats a bool index as a mask")
    starts, axes, sizes = [], list[tuple[int | None, Num, Num]](), iter(enumerate(array.shape))
    for part in parts:
        if part == NONE:
            axes.append((None, ZERO, ONE))
            continue
        axis, size = next(sizes)
        if isinstance(part, Slice):
            start, step, length = slice_range(fn, part, size)
            axes.append((axis, step, length))
        else:
            start = memory.position(fn, arrays.number(fn, part), size, array.label)
        starts.append(start)
    return (_part(fn, array, tuple(starts), axes), None) if axes else (array, tuple(starts))


def _part(fn: Function, array: Array, starts: Index, axes: list[tuple[int | None, Num, Num]]) -> Array:
    """The part that begins at `starts` and has an (axis of the array, step, length) for each of its axes."""
    shape = tuple(length for _, _, length in axes)
    if isinstance(array, Stored):
        old = arrays.strides_of(array)
        strides = tuple(ZERO if axis is None else plain("*", old[axis], step) for axis, step, _ in axes)
        part = dataclasses.replace(
            array, offset=fn.let("offset", arrays.address(array, starts)), shape=shape, strides=None
        )
        contiguous = [stride.code for stride in strides] == [
            stride.code for stride in arrays.strides_of(part)
        ]
        return part if contiguous else dataclasses.replace(part, strides=strides)

    def inner(index: Index) -> Index:
        moved = list(starts)
        for at, (axis, step, _) in zip(index, axes):
            if axis is not None:
                moved[axis] = plain("+", starts[axis], plain("*", at, step)).but(lo=0)
        return tuple(moved)

    return _mapped(fn, array, shape, inner)


def _mapped(fn: Function, array: Array, shape: tuple[Num, ...], inner: Any, *keys: Array) -> View:
    writable = isinstance(array, Stored) or array.put is not None
    return View(
        shape,
        array.sample if isinstance(array, View) else arrays.sample(array),
        lambda index: arrays.get(fn, array, inner(index)),
        (lambda index, value: arrays.put(fn, array, inner(index), value)) if writable else None,
        arrays.scattered(array, *keys),
        role=array.role,
        label=array.label,
        sources=getattr(array, "sources", ()),
    )


def transposed(fn: Function, array: Array) -> Array:
    if isinstance(array, Stored) and array.role == "array":
        return dataclasses.replace(array, shape=array.shape[::-1], strides=arrays.strides_of(array)[::-1])
    return arrays.computed(fn, _mapped(fn, array, array.shape[::-1], lambda index: index[::-1]))


def _masked(fn: Function, array: Array, mask: Array) -> View:
    if len(mask.shape) not in (1, len(array.shape)):
        raise Unsupported("a mask over some of the axes")
    for size, wanted in zip(mask.shape, array.shape):
        error = lambda a, b: IndexError(f"{array.label}: a mask of length {a} does not match {b}")  # noqa: E731
        fn.check(compare(fn, "!=", size, wanted), error, size, wanted, harmless=False)
    array = arrays.flattened(fn, array) if len(mask.shape) > 1 else array
    return _gathered(fn, array, (calls.in_prelude(fn, prelude.flatnonzero, mask),))


def _gathered(fn: Function, array: Array, keys: tuple[Array, ...]) -> View:
    """`array[mask]`, or `array[rows, columns]` with an array of integers for each of the first axes."""
    kinds = [arrays.sample(key).kind for key in keys]
    if array.role == "list" or len(keys) > len(array.shape) or float in kinds:
        raise Unsupported("this kind of index")
    if kinds == [bool]:
        return _masked(fn, array, keys[0])
    if bool in kinds:
        raise Unsupported("several index arrays that are not all of integers")
    keys = arrays.settled(fn, keys)
    shape = broadcasting.common_shape(fn, list(keys))
    keys = tuple(broadcasting.stretched(fn, key, shape, "an index array") for key in keys)

    def inner(index: Index) -> Index:
        places = (arrays.get(fn, key, index[: len(shape)]) for key in keys)
        first = [memory.position(fn, place, size, array.label) for place, size in zip(places, array.shape)]
        return *first, *index[len(shape) :]

    return _mapped(fn, array, (*shape, *array.shape[len(keys) :]), inner, *keys)


def slice_range(fn: Function, key: Slice, size: Num) -> tuple[Num, Num, Num]:
    """The first index, step and length of a slice."""
    step = ONE if key.step == NONE else arrays.number(fn, key.step)
    if step.kind is float or not step.known:
        raise Unsupported("a slice's step must be a constant other than zero")
    forward = step.known > 0
    low, high = (ZERO, size) if forward else (const(-1), plain("-", size, ONE))

    def limit(bound: Any, default: Num) -> Num:
        if bound == NONE:
            return default
        bound = arrays.number(fn, bound)
        if bound.kind is float:
            raise Unsupported("a slice's bound is a float")
        bound = fn.let("bound", fn.within_64_bits(as_int(bound)))
        from_end = greatest(plain("+", least(bound, ZERO), size), low)
        return fn.let(
            "bound",
            flow.choose(fn, compare(fn, "<", bound, ZERO), from_end, least(greatest(bound, ZERO), high)),
        )

    start, stop = limit(key.start, low if forward else high), limit(key.stop, high if forward else low)
    span = greatest(plain("-", stop, start) if forward else plain("-", start, stop), ZERO)
    stride = min(abs(step.known), memory.MAX_LENGTH)
    length = plain("+", span, const(stride - 1))
    length = (
        const(length.known // stride) if length.known is not None else divide_sizes(length, const(stride))[0]
    )
    return start, const(stride if forward else -stride), fn.let("length", length)


def of_tuple(fn: Function, items: tuple[Any, ...], key: Any) -> Any:
    if isinstance(key, Slice):
        bounds = [None if bound == NONE else arrays.number(fn, bound).known for bound in vars(key).values()]
        if any(known is None and bound != NONE for known, bound in zip(bounds, vars(key).values())):
            raise Unsupported("a slice of a tuple must have constant bounds")
        return type(items)(items[slice(*bounds)])
    index = memory.position(fn, arrays.number(fn, key), const(len(items)), "tuple")
    return items[index.known] if index.known is not None else arrays.picked(fn, items, index)
