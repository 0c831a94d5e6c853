"""Subscripts: numbers, slices, masks and index arrays."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow, memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Slice, Stored, View
from jlayer_py.compiler.frontend.emit.scalars import as_int, compare, divide_sizes, greatest, least, plain
from jlayer_py.compiler.frontend.emit.values import NONE, ONE, ZERO, Const, Num, Unsupported, Value, const
from jlayer_py.compiler.frontend.lower import arrays, assigning, displays, elements, library, shapes
from jlayer_py.compiler.frontend.lower.arrays import Index

WHOLE = Slice(NONE, NONE, NONE)
ELLIPSIS = Const(...)
#: Whether NumPy sees its own writes in the indices, as in `p[p] = values`.
_READS_INDICES_LATE = np.lib.NumpyVersion(np.__version__) < "2.3.0"


def element_of(fn: Function, array: Array, index: Index) -> Value:
    """An element as the user's code sees it."""
    return elements.as_seen(array, arrays.get(fn, array, index))


def read(fn: Function, array: Array, key: Value) -> Value:
    if isinstance(array, View) and array.row and not isinstance(key, tuple | Array):
        return _of_rows(fn, array, key)
    part, index = _locate(fn, array, key)
    if index is not None:
        return element_of(fn, part, index)
    if span := fn.found.spans.get(array.shape[0].origin):
        fn.found.parts[part.shape[0].code] = span
    if isinstance(part, View) and part.sample is None:
        if array.role == "live" and not isinstance(key, Slice):
            raise Unsupported("links to units or records take an integer or a slice")
        return dataclasses.replace(part, put=None, role="list")
    if array.role == "live or array":
        raise Unsupported("slicing what may be a field, whose slices are copies, or an array")
    if array.role == "list":
        if not isinstance(key, Slice | Num):
            raise Unsupported("a list is indexed by an integer or a slice")
        if isinstance(key, Slice):
            shared = (
                "a slice of a nested list shares its rows, and one is written"
                if len(part.shape) > 1
                else None
            )
            return dataclasses.replace(
                arrays.computed(fn, part, "list"), nesting=array.nesting, shared=shared
            )
        inner = array.nesting[1:]
        if inner[:1] == (np.ndarray,):
            return dataclasses.replace(part, role="array", nesting=())
        return dataclasses.replace(part, nesting=inner)
    if is_fancy(key):
        return arrays.computed(fn, part)
    return arrays.snapshot(fn, part) if array.role == "live" else part


def _of_rows(fn: Function, rows: View, key: Value) -> Value:
    """An item or a slice of a list of arrays that lie elsewhere."""
    row = rows.row
    assert row
    if not isinstance(key, Slice):
        return row(memory.position(fn, arrays.number(fn, key), rows.shape[0], "list"))
    start, step, _ = slice_range(fn, key, rows.shape[0])
    part = _locate(fn, rows, key)[0]
    assert isinstance(part, View)
    return dataclasses.replace(
        part, nesting=rows.nesting, row=lambda at: row(plain("+", start, plain("*", at, step)))
    )


def write(fn: Function, array: Array, key: Value, value: Value) -> None:
    if array.role == "list" and array.nesting[:1] == (tuple,):
        fn.fail(TypeError("'tuple' object does not support item assignment"))
    if is_fancy(key):
        # The write may change the very indices that say where it goes.
        homes, parts = arrays.scattered(array), key if isinstance(key, tuple) else (key,)
        if _READS_INDICES_LATE and isinstance(array, Stored) and array.role == "array":
            if any(isinstance(part, Stored) and part.cells == array.cells for part in parts):
                raise Unsupported("an array indexes the write to itself; take a .copy() of the indices")
        key = tuple(
            arrays.computed(fn, part) if isinstance(part, Array) and arrays.scattered(part) & homes else part
            for part in parts
        )
    part, index = _locate(fn, array, key)
    if index is not None:
        arrays.put(fn, part, index, value)
    elif array.role == "list":
        raise Unsupported("assigning to part of a list")
    else:
        assigning.assign(fn, part, value)


def is_fancy(key: Value) -> bool:
    return any(isinstance(part, Array) for part in (key if isinstance(key, tuple) else [key]))


def _locate(fn: Function, array: Array, key: Value) -> tuple[Array, Index | None]:
    """The array and index of the one element that `key` names, or the part of the array and None."""
    keys = key if isinstance(key, tuple) else (key,)
    if keys and all(isinstance(part, Array) for part in keys):
        return _gathered(fn, array, tuple(map(arrays.expect, keys))), None
    if isinstance(key, tuple) and array.role == "list":
        raise Unsupported("a list is indexed by a tuple")
    parts = [flow.solid(fn, part) for part in keys]
    spare = len(array.shape) - sum(part not in (NONE, ELLIPSIS) for part in parts)
    if spare < 0:
        fn.fail(IndexError(f"{array.label}: too many indices for {len(array.shape)} axes"))
    at = parts.index(ELLIPSIS) if ELLIPSIS in parts else len(parts)
    parts[at : at + 1] = [WHOLE] * spare
    bools = [part for part in parts if isinstance(part, Num) and part.flag("boolean")]
    # Lists and vectors take Python's bools for integers.
    like_a_list = array.role == "list" or (array.role == "live" and not array.numpy)
    if any(part.numpy or not like_a_list for part in bools):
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
            array,
            offset=fn.let("offset", arrays.address(array, starts)),
            shape=shape,
            strides=None,
            fetched=None,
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

    # If this is kept, it is a contiguous copy where NumPy has a view with gaps.
    fn.found.has_transposed |= arrays.is_pending(array) and (len(array.shape) > 1 or axes[0][1].known != 1)
    return mapped(fn, array, shape, inner)


def mapped(
    fn: Function, array: Array, shape: tuple[Num, ...], inner: Callable[[Index], Index], *keys: Array
) -> View:
    writable = isinstance(array, Stored) or array.put is not None
    return View(
        shape,
        array.sample if isinstance(array, View) else arrays.sample(array),
        lambda index: arrays.get(fn, array, inner(index)),
        (lambda index, value: arrays.put(fn, array, inner(index), value)) if writable else None,
        arrays.scattered(array, *keys),
        role=array.role,
        label=array.label,
        sources=getattr(array, "sources", (array,)),
        shared=getattr(array, "shared", None),
        **arrays.traits(array),
    )


def transposed(fn: Function, array: Array) -> Array:
    fn.found.has_transposed |= len(array.shape) > 1
    if isinstance(array, Stored) and array.role == "array":
        return dataclasses.replace(array, shape=array.shape[::-1], strides=arrays.strides_of(array)[::-1])
    if array.role == "live or array":
        raise Unsupported(".T of what may be a field or an array")
    if array.fetched and array.fetched.is_per_link:
        raise Unsupported(".T of a per= vector, which is a matrix")
    turned = mapped(fn, array, array.shape[::-1], lambda index: index[::-1])
    return arrays.snapshot(fn, turned) if array.role == "live" else turned


def _masked(fn: Function, array: Array, mask: Array) -> View:
    if len(mask.shape) not in (1, len(array.shape)):
        raise Unsupported("a mask over some of the axes")
    for size, wanted in zip(mask.shape, array.shape):
        error = lambda a, b: IndexError(f"{array.label}: a mask of length {a} does not match {b}")  # noqa: E731
        fn.check(compare(fn, "!=", size, wanted), error, size, wanted, harmless=False)
    array = arrays.flattened(fn, array) if len(mask.shape) > 1 else array
    return _gathered(fn, array, (arrays.expect(fn.in_library(library.flatnonzero, mask)),))


def _gathered(fn: Function, array: Array, keys: tuple[Array, ...]) -> View:
    """`array[mask]`, or `array[rows, columns]` with an array of integers for each of the first axes."""
    kinds = [arrays.sample(key).kind for key in keys]
    if array.role == "list" or len(keys) > len(array.shape) or float in kinds:
        raise Unsupported("this kind of index")
    if kinds == [bool]:
        return _masked(fn, array, keys[0])
    if bool in kinds:
        raise Unsupported("several index arrays that are not all of integers")
    keys = tuple(arrays.settled(fn, arrays.computed(fn, key) if key.role == "list" else key) for key in keys)
    shape = shapes.common_shape(fn, list(keys))
    keys = tuple(shapes.stretched(fn, key, shape, "an index array") for key in keys)

    def inner(index: Index) -> Index:
        places = (arrays.get(fn, key, index[: len(shape)]) for key in keys)
        first = [memory.position(fn, place, size, array.label) for place, size in zip(places, array.shape)]
        return *first, *index[len(shape) :]

    return mapped(fn, array, (*shape, *array.shape[len(keys) :]), inner, *keys)


def slice_range(fn: Function, key: Slice, size: Num) -> tuple[Num, Num, Num]:
    """The first index, step and length of a slice."""
    step = ONE if key.step == NONE else arrays.number(fn, key.step)
    if step.kind is float or not step.known:
        raise Unsupported("a slice's step must be a constant other than zero")
    forward = step.known > 0
    low, high = (ZERO, size) if forward else (const(-1), plain("-", size, ONE))

    def limit(bound: Value, default: Num) -> Num:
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
    stride = min(abs(step.known), ir.MAX_LENGTH)
    length = plain("+", span, const(stride - 1))
    length = (
        const(length.known // stride) if length.known is not None else divide_sizes(length, const(stride))[0]
    )
    return start, const(stride if forward else -stride), fn.let("length", length)


def of_tuple(fn: Function, items: tuple[Value, ...], key: Value) -> Value:
    if isinstance(key, Slice):
        bounds = [None if bound == NONE else arrays.number(fn, bound).known for bound in vars(key).values()]
        if any(known is None and bound != NONE for known, bound in zip(bounds, vars(key).values())):
            raise Unsupported("a slice of a tuple must have constant bounds")
        return type(items)(items[slice(*bounds)])
    index = memory.position(fn, arrays.number(fn, key), const(len(items)), "tuple")
    return items[index.known] if index.known is not None else displays.picked(fn, items, index)
