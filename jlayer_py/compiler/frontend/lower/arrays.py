"""Vectors, links and arrays: elementwise expressions fuse into the loop that uses them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TypedDict, TypeGuard, TypeVar, overload

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow, loops, memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import alternatives, parts_of
from jlayer_py.compiler.frontend.emit.objects import Array, Bound, Reads, RecordValue, Stored, Unit, View
from jlayer_py.compiler.frontend.emit.scalars import plain
from jlayer_py.compiler.frontend.emit.values import (
    ONE,
    ZERO,
    Const,
    Flag,
    Items,
    Num,
    Unsupported,
    Value,
    any_index,
    const,
)
from jlayer_py.compiler.frontend.lower import elements
from jlayer_py.compiler.frontend.lower.stores import unravel
from jlayer_py.unit.numbers import WIDE, Number

T = TypeVar("T")
Index = tuple[Num, ...]
_PINNED = 8
#: A temporary array of a fixed length can lie in registers, and each lane can have its own.
_PINNED_ROOM = 27
_DESCRIPTIONS = {Stored: "an array", View: "an array", Unit: "a unit", tuple: "a tuple", Items: "a list"}


def size_of(shape: tuple[Num, ...]) -> Num:
    return functools.reduce(functools.partial(plain, "*"), shape, ONE)


def total_size(shape: tuple[Num, ...]) -> Num:
    """The size of an array that exists."""
    size = size_of(shape)
    return size.but(hi=min(size.hi, ir.MAX_LENGTH))


def sample(array: Array) -> Num:
    """A number like the elements of `array`."""
    element = elements.stored_sample(array) if isinstance(array, Stored) else array.sample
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


def get(fn: Function, array: Array, index: Index) -> Value:
    """The element at a valid index, which has one number for each axis or one for them all."""
    index = _index_for(fn, array, index)
    if isinstance(array, View):
        return array.get(index)
    return elements.load(fn, array, address(array, index))


def put(fn: Function, array: Array, index: Index, value: Value) -> None:
    index = _index_for(fn, array, index)
    if array.read_only:
        raise Unsupported("writing to what may be a read-only snapshot of a field; take a .copy() of it")
    if isinstance(array, View):
        if array.put is None:
            raise Unsupported("writing to this sequence")
        array.put(index, value)
        return
    if memory.OUTSIDE in array.cells.homes:
        variables = sorted(alternatives(array.identity))
        if not (variables and all(fn.guards.holds(f"{variable}.flags.writeable") for variable in variables)):
            raise Unsupported(f"writing to {array.label}, which is a list, read-only or of an unusual dtype")
        fn.found.written |= dict.fromkeys(variables)
    if elements.holds_numbers(array):
        elements.store(fn, array, address(array, index), number(fn, value))
    else:
        memory.store(fn, array.cells, address(array, index), number(fn, value), array.label, array.owner)


def number(fn: Function, value: Value) -> Num:
    value = flow.solid(fn, value)
    if not isinstance(value, Num):
        found = _DESCRIPTIONS.get(type(value), "")
        if isinstance(value, Const):
            found = repr(value.value)
        raise Unsupported(f"a number is needed here{found and ', not '}{found}{advice_on(fn, value)}")
    return value


def expect(value: Value) -> Array:
    """`value`, which the compiler's own code has made sure is an array."""
    assert isinstance(value, Array), value
    return value


def number_at(fn: Function, array: Array, index: Index) -> Num:
    return number(fn, get(fn, array, index))


def advice_on(fn: Function, value: Value) -> str:
    """What to add to a complaint about `value`, if a method has an array where a number belongs."""
    if not (fn.running and isinstance(value, Array)):
        return ""
    given = (argument for argument in fn.running.arguments if isinstance(argument, Array))
    if scattered(value) & scattered(*given):
        return "; for one value a unit, annotate the parameter LayerParam"
    return ""


def reads_of(array: Array) -> Reads:
    if isinstance(array, View):
        return array.reads
    return frozenset(
        (home, (array.cells.code, array.offset.code, array.strides)) for home in array.cells.homes
    )


def scattered(*arrays: Array) -> Reads:
    """The reads of arrays whose elements are taken in another order."""
    return frozenset((home, None) for array in arrays for home, _ in reads_of(array))


class Traits(TypedDict):
    numpy: Flag
    read_only: Flag
    renews: Flag


def traits(array: Array) -> Traits:
    """The flags that a view of `array` inherits."""
    return {"numpy": array.numpy, "read_only": array.read_only, "renews": array.renews}


def numpy_flag(*operands: Value) -> Flag:
    """Whether what is computed from `operands` reads as NumPy's numbers. One vector makes them Python's."""
    return scalars.all_flags(
        *(part.numpy for part in operands if isinstance(part, Array) and part.role != "list")
    )


def computed(fn: Function, array: Array, role: str = "array") -> View:
    """A copy of `array`, which is made only if it is kept."""
    if role == "list":
        return View(
            array.shape,
            sample(array),
            functools.partial(get, fn, array),
            None,
            reads_of(array),
            is_flat(array),
            role,
            nesting=array.nesting,
            **traits(array),
        )

    def alike(value: Num) -> Num:
        return value.bare().but(single=value.single, enum=None)

    like, numpy = alike(sample(array)), numpy_flag(array)
    return View(
        array.shape,
        like,
        lambda at: alike(number_at(fn, array, at)),
        None,
        reads_of(array),
        is_flat(array),
        numpy=numpy,
    )


def snapshot(fn: Function, array: Array) -> View:
    """What a vector or field gives where NumPy would give a view."""
    return dataclasses.replace(computed(fn, array), read_only=True, renews=True)


def is_pending(value: object) -> TypeGuard[View]:
    """Whether `value` is an array that has yet to be computed."""
    if not isinstance(value, View) or value.put or value.row:
        return False
    return value.role != "live" and value.sample is not None


def pending_in(value: Value) -> list[View]:
    """The pending arrays that `value` is, holds or draws on."""
    return [part for part in parts_of(value) if is_pending(part)]


@overload
def settled(fn: Function, value: Array, hint: str = ...) -> Array: ...
@overload
def settled(fn: Function, value: tuple[Value, ...], hint: str = ...) -> tuple[Value, ...]: ...
@overload
def settled(fn: Function, value: Value, hint: str = ...) -> Value: ...
def settled(fn: Function, value: Value, hint: str = "values") -> Value:
    """`value` as a variable may hold it: safe from later writes, and with an identity of its own."""
    if isinstance(value, tuple):
        return type(value)(settled(fn, part, hint) for part in value)
    if isinstance(value, RecordValue):
        return dataclasses.replace(value, members=settled(fn, value.members, hint))
    if isinstance(value, Bound):
        return Bound(value.function, settled(fn, value.receiver, hint))
    if not is_pending(value):
        return value
    copy = materialized(fn, value, hint)
    if value.shared:
        fn.claim_unchanged(frozenset(home for home, _ in value.reads) | copy.cells.homes, value.shared)
    return dataclasses.replace(copy, read_only=value.read_only, renews=value.renews)


def allocate(fn: Function, shape: tuple[Num, ...], element: Number, hint: str, role: str = "array") -> Stored:
    shape = tuple(fn.let("length", pinned(fn, size, _PINNED_ROOM)) for size in shape)
    size = ONE
    for length in shape:
        size = scalars.arithmetic(fn, "*", size, length)
    return Stored(
        memory.scratch(fn, fn.let("length", size), element, hint), ZERO, shape, role=role, label=hint
    )


def list_room(fn: Function, shape: tuple[Num, ...], like: Num, node: object, hint: str) -> Stored:
    """Temporary memory for the list that `node` makes, of numbers like `like`."""
    kind = flow.joined([like, const(fn.found.mixed_lists.get(node, bool)())]).kind
    room = dataclasses.replace(allocate(fn, shape, Number(WIDE[kind]), hint, "list"), identity=node)
    if node in fn.found.mixed_lists or elements.needs_tags(like):
        return dataclasses.replace(room, tags=allocate(fn, room.shape, elements.TAG, "tags").cells)
    return dataclasses.replace(room, numpy=like.numpy)


def materialized(fn: Function, array: Array, hint: str = "values", element: Number | None = None) -> Stored:
    """A copy of `array` in temporary memory."""
    like = sample(array)
    if elements.holds_numbers(array):
        result = list_room(fn, array.shape, like, getattr(array, "maker", None) or array.label, hint)
    else:
        element = element or Number(np.dtype(np.float32) if like.single else WIDE[like.kind])
        role = "list" if array.role == "list" else "array"
        result = dataclasses.replace(allocate(fn, array.shape, element, hint, role), numpy=array.numpy)
    result = dataclasses.replace(result, nesting=array.nesting)
    fill_new(fn, result, array)
    return result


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


def fill(fn: Function, target: Array, source: Value) -> None:
    flat = is_flat(target) and (not isinstance(source, Array) or is_flat(source))
    each_index(
        fn,
        target.shape,
        flat,
        lambda index: put(fn, target, index, get(fn, source, index) if isinstance(source, Array) else source),
    )


def fill_new(fn: Function, target: Stored, source: Array) -> None:
    outer, fn.being_filled = fn.being_filled, [target.cells, *filter(None, [target.tags]), *fn.being_filled]
    try:
        fill(fn, target, source)
    finally:
        fn.being_filled = outer


def pinned(fn: Function, size: Num, most: int = _PINNED) -> Num:
    """The length of a short outside array as a constant, so that a method's loop over it unrolls."""
    if fn.running and size.origin and size.lo >= 0 and 0 < fn.guards.value(size.origin) <= most:
        return const(fn.guards.equal(size.origin))
    return size


def tried(fn: Function, write: Callable[[], T]) -> T:
    """What `write` returns, leaving nothing written."""
    roll_back = fn.checkpoint()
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
        shape,
        sample(array),
        functools.partial(get, fn, array),
        write,
        reads,
        True,
        array.role,
        array.label,
        **traits(array),
    )


def fresh(
    fn: Function, shape: tuple[Num, ...], element: Callable[[Index], Value], hint: str = "values"
) -> Stored:
    """An array computed at once, for elements that are costly or have side effects."""
    like = tried(
        fn,
        lambda: number(
            fn, element(tuple(any_index(0, size.hi, size.code, f"at{i}") for i, size in enumerate(shape)))
        ),
    )
    return materialized(fn, View(shape, like.bare(), element), hint)
