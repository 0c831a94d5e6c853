"""Vectors, links and arrays: elementwise expressions fuse into the loop that uses them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from jlayer_py.compiler.emit import flow, loops, memory, quick, scalars
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import (
    ONE,
    ZERO,
    Const,
    Items,
    Num,
    Unsupported,
    alternatives,
    const,
    parts_of,
    stored,
)
from jlayer_py.compiler.lower import broadcasting, prefetch
from jlayer_py.compiler.lower.objects import Array, Bound, RecordValue, Stored, Unit, View
from jlayer_py.compiler.lower.stores import unravel
from jlayer_py.unit.numbers import WIDE, Number

Index = tuple[Num, ...]
_PINNED = 8
_DESCRIPTIONS = {Stored: "an array", View: "an array", Unit: "a unit", tuple: "a tuple", Items: "a list"}


def size_of(shape: tuple[Num, ...]) -> Num:
    return functools.reduce(functools.partial(plain, "*"), shape, ONE)


def total_size(shape: tuple[Num, ...]) -> Num:
    """The size of an array that exists."""
    size = size_of(shape)
    return size.but(hi=min(size.hi, memory.MAX_LENGTH))


def sample(array: Array) -> Num:
    """A number like the elements of `array`."""
    element = stored("sample", array.cells.number) if isinstance(array, Stored) else array.sample
    if element is None:
        raise Unsupported(f"{array.label} holds units or records, not numbers")
    return element


def is_flat(array: Array) -> bool:
    return len(array.shape) == 1 or (array.strides is None if isinstance(array, Stored) else array.flat)


def strides_of(array: Stored) -> tuple[Num, ...]:
    return array.strides or tuple(size_of(array.shape[axis + 1 :]) for axis in range(len(array.shape)))


def address(array: Stored, index: Index) -> Num:
    steps = strides_of(array) if len(index) == len(array.shape) else (ONE,)
    return functools.reduce(
        lambda at, pair: plain("+", at, plain("*", *pair)), zip(index, steps), array.offset
    )


def _index_for(fn: Function, array: Array, index: Index) -> Index:
    return index if len(index) == len(array.shape) or is_flat(array) else unravel(fn, index[0], array.shape)


def get(fn: Function, array: Array, index: Index) -> Any:
    """The element at a valid index, which has one number for each axis or one for them all."""
    index = _index_for(fn, array, index)
    if isinstance(array, View):
        return array.get(index)
    if array.ahead:
        prefetch.next_row(fn, array.cells, array.ahead, index[0])
    return memory.load(fn, array.cells, address(array, index), array.owner)


def put(fn: Function, array: Array, index: Index, value: Any) -> None:
    index = _index_for(fn, array, index)
    if isinstance(array, View):
        if array.put is None:
            raise Unsupported("writing to this sequence")
        array.put(index, value)
        return
    if memory.OUTSIDE in array.cells.homes:
        variables = sorted(alternatives(array.identity))
        if not (variables and all(fn.probes.holds(f"{variable}.flags.writeable") for variable in variables)):
            raise Unsupported(f"writing to {array.label}, which is a list, read-only or of an unusual dtype")
        fn.probes.written |= dict.fromkeys(variables)
    value = number(fn, value)
    if array.role == "list" and value.kind is not array.cells.number.kind and value.kind is not bool:
        if array.cells.number.kind is not float:
            raise (
                NeedsFloats(array.identity)
                if array.identity and value.kind is float
                else Unsupported("a list that changes kind")
            )
        value = scalars.promoted(fn, value, float)
    memory.store(fn, array.cells, address(array, index), value, array.label, array.owner)


class NeedsFloats(Exception):
    """A list of integers, made by this AST node, is given a float later. Planning starts again."""


def number(fn: Function, value: Any) -> Num:
    value = flow.solid(fn, value)
    if isinstance(value, quick.Sum):
        raise quick.NotASum(value.key)
    if not isinstance(value, Num):
        found = _DESCRIPTIONS.get(type(value), "")
        if isinstance(value, Const):
            found = repr(value.value)
        raise Unsupported(f"a number is needed here{found and ', not '}{found}{advice_on(fn, value)}")
    return value


def advice_on(fn: Function, value: Any) -> str:
    """What to add to a complaint about `value`, if a method has an array where a number belongs."""
    if not (fn.sweep and isinstance(value, Array)):
        return ""
    given = (argument for argument in fn.sweep.arguments if isinstance(argument, Array))
    if scattered(value) & scattered(*given):
        return "; for one value a unit, annotate the parameter LayerParam"
    return ""


def reads_of(array: Array) -> frozenset[Any]:
    if isinstance(array, View):
        return array.reads
    return frozenset(
        (home, (array.cells.code, array.offset.code, array.strides)) for home in array.cells.homes
    )


def scattered(*arrays: Array) -> frozenset[Any]:
    """The reads of arrays whose elements are taken in another order."""
    return frozenset((home, None) for array in arrays for home, _ in reads_of(array))


def computed(fn: Function, array: Array, role: str = "array") -> View:
    """A copy of `array`, which is made only if it is kept."""
    element = sample(array) if role == "array" else getattr(array, "sample", None) or sample(array)
    return View(
        array.shape, element, functools.partial(get, fn, array), None, reads_of(array), is_flat(array), role
    )


def is_pending(value: Any) -> bool:
    """Whether `value` is an array that has yet to be computed."""
    return isinstance(value, View) and value.put is None and value.role != "live" and value.sample is not None


def pending_in(value: Any) -> list[View]:
    """The pending arrays that `value` is, holds or draws on."""
    return [part for part in parts_of(value) if is_pending(part)]


def settled(fn: Function, value: Any, hint: str = "values") -> Any:
    """`value` as a variable may hold it: safe from later writes, and with an identity of its own."""
    if isinstance(value, tuple):
        return type(value)(settled(fn, part, hint) for part in value)
    if isinstance(value, RecordValue):
        return dataclasses.replace(value, members=settled(fn, value.members, hint))
    if isinstance(value, Bound):
        return Bound(value.function, settled(fn, value.receiver, hint))
    return materialized(fn, value, hint) if is_pending(value) else value


def allocate(fn: Function, shape: tuple[Num, ...], element: Number, hint: str, role: str = "array") -> Stored:
    shape = tuple(fn.let("length", size) for size in shape)
    size = ONE
    for length in shape:
        size = scalars.arithmetic(fn, "*", size, length)
    return Stored(
        memory.scratch(fn, fn.let("length", size), element, hint), ZERO, shape, role=role, label=hint
    )


def materialized(fn: Function, array: Array, hint: str = "values", element: Number | None = None) -> Stored:
    """A copy of `array` in temporary memory."""
    listed = array.role == "list"
    kind = float if listed and array.label in fn.probes.floats else sample(array).kind
    result = allocate(fn, array.shape, element or Number(WIDE[kind]), hint, "list" if listed else "array")
    _fill_new(fn, result, array)
    return dataclasses.replace(result, identity=array.label, nesting=array.nesting) if listed else result


def each_index(
    fn: Function, shape: tuple[Num, ...], flat: bool, body: Callable[[Index], None], outer: Index = ()
) -> None:
    if flat:
        loops.counted(fn, ZERO, total_size(shape), lambda index: body((index,)))
    elif len(outer) == len(shape):
        body(outer)
    else:
        loops.counted(
            fn, ZERO, shape[len(outer)], lambda index: each_index(fn, shape, False, body, (*outer, index))
        )


def _fill(fn: Function, target: Array, source: Any) -> None:
    varies = isinstance(source, Array)
    flat = is_flat(target) and (not varies or is_flat(source))
    each_index(
        fn,
        target.shape,
        flat,
        lambda index: put(fn, target, index, get(fn, source, index) if varies else source),
    )


def _fill_new(fn: Function, target: Stored, source: Array) -> None:
    fn.being_filled.append(target.cells)
    try:
        _fill(fn, target, source)
    finally:
        fn.being_filled.pop()


def assign(fn: Function, target: Array, value: Any) -> None:
    """`target[...] = value`."""
    value = as_array(fn, value)
    if isinstance(value, Array):
        if value is target or value == target:
            return
        if len(value.shape) > len(target.shape):
            raise Unsupported(f"assigning an array with more axes than {target.label}")
        strict = target.role == "live" and fn.sweep is not None
        value = broadcasting.stretched(fn, value, target.shape, target.label, strict)
        written = dict(reads_of(target))
        overlaps = any(
            home in written and (way is None or way != written[home]) for home, way in reads_of(value)
        )
        element = target.cells.number if isinstance(target, Stored) else None
        # A program's assignment to a field changes nothing if a value does not fit, as it does in Python.
        atomic = fn.sweep is None and target.role == "live" and (element is None or element.dtype != float)
        if (overlaps or atomic) and getattr(value, "sample", ONE) is not None:
            copy = allocate(fn, value.shape, element or Number(WIDE[sample(value).kind]), "values")
            _fill_new(fn, dataclasses.replace(copy, label=target.label), value)
            value = copy
    elif isinstance(value, Num):
        value = fn.let("value", value)
    _fill(fn, target, value)


def as_array(fn: Function, value: Any) -> Any:
    """A tuple of numbers, or of equal rows, as an array. Anything else as it is."""
    value = flow.solid(fn, value)
    return listed(fn, value) if isinstance(value, tuple) else value


def listed(fn: Function, items: tuple[Any, ...], label: Any = "list") -> View:
    """The list of `items`, which are numbers or rows of one length."""
    rows = [as_array(fn, item) for item in items]
    if rows and all(isinstance(row, Array) and len(row.shape) == len(rows[0].shape) for row in rows):
        rows = [broadcasting.stretched(fn, row, rows[0].shape, "a row", strict=True) for row in rows]
        shape, reads, samples = rows[0].shape, scattered(*rows), [sample(row) for row in rows]
    else:
        shape, reads = (), frozenset()
        samples = rows = [fn.let("item", number(fn, row)) for row in rows]
    like = flow.joined(samples or [const(0.0)], "sample")

    def element(index: Index) -> Any:
        def item(row: Any) -> Any:
            return scalars.promoted(fn, get(fn, row, index[1:]) if shape else row, like.kind)

        return (
            item(rows[index[0].known])
            if index[0].known is not None
            else picked(fn, [item(row) for row in rows] or [like.but(code=repr(like.kind()))], index[0])
        )

    return View((const(len(rows)), *shape), like, element, reads=reads, role="list", label=label)


def picked(fn: Function, items: Any, index: Num) -> Any:
    """`items[index]`, for a valid index that is not known until the kernel runs."""
    index, result = fn.let("index", index), items[0]
    for place, item in enumerate(items[1:], 1):
        result = flow.choose(fn, scalars.compare(fn, "==", index, const(place)), item, result)
    return result


def pinned(fn: Function, size: Num) -> Num:
    """The length of a short outside array as a constant, so that a method's loop over it unrolls."""
    if fn.sweep and size.origin and size.lo >= 0 and 0 < fn.probes.value(size.origin) <= _PINNED:
        return const(fn.probes.equal(size.origin)).but(below=size.code)
    return size


def tried(fn: Function, write: Callable[[], Any]) -> Any:
    """What `write` returns, leaving nothing written."""
    roll_back, fn.quick = fn.checkpoint(), None
    try:
        return write()
    finally:
        roll_back()


def flattened(fn: Function, array: Array) -> Array:
    if len(array.shape) == 1:
        return array
    shape = (fn.let("length", total_size(array.shape)),)
    if isinstance(array, Stored) and array.strides is None:
        return dataclasses.replace(array, shape=shape)
    write = None if is_pending(array) else functools.partial(put, fn, array)
    reads = reads_of(array) if is_flat(array) else scattered(array)
    return View(
        shape, sample(array), functools.partial(get, fn, array), write, reads, True, array.role, array.label
    )


def fresh(
    fn: Function, shape: tuple[Num, ...], element: Callable[[Index], Any], hint: str = "values"
) -> Stored:
    """An array computed at once, for elements that are costly or have side effects."""
    like = tried(
        fn,
        lambda: number(
            fn,
            element(tuple(Num(f"at{i}", int, 0, size.hi, below=size.code) for i, size in enumerate(shape))),
        ),
    )
    return materialized(fn, View(shape, like, element), hint)
