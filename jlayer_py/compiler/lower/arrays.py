"""Vectors, links and arrays: elementwise expressions fuse into the loop that uses them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import flow, loops, memory, quick, scalars
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import (
    ARRAY_FLAGS,
    NUMBER_FLAGS,
    ONE,
    ZERO,
    Const,
    Either,
    Flag,
    Items,
    Mismatch,
    Num,
    Unsupported,
    alternatives,
    const,
    merge,
    parts_of,
)
from jlayer_py.compiler.lower import broadcasting, either, elements, prefetch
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


def get(fn: Function, array: Array, index: Index) -> Any:
    """The element at a valid index, which has one number for each axis or one for them all."""
    index = _index_for(fn, array, index)
    if isinstance(array, View):
        return array.get(index)
    if array.ahead:
        prefetch.next_row(fn, array.cells, array.ahead, index[0])
    return elements.load(fn, array, address(array, index))


def put(fn: Function, array: Array, index: Index, value: Any) -> None:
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
        if not (variables and all(fn.probes.holds(f"{variable}.flags.writeable") for variable in variables)):
            raise Unsupported(f"writing to {array.label}, which is a list, read-only or of an unusual dtype")
        fn.probes.written |= dict.fromkeys(variables)
    if elements.holds_numbers(array):
        elements.store(fn, array, address(array, index), number(fn, value))
    else:
        memory.store(fn, array.cells, address(array, index), number(fn, value), array.label, array.owner)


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


def traits(array: Array) -> dict[str, Any]:
    """The flags that a view of `array` inherits."""
    return {name: getattr(array, name) for name in ARRAY_FLAGS}


def numpy_flag(*operands: Any) -> Flag:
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
        lambda at: alike(get(fn, array, at)),
        None,
        reads_of(array),
        is_flat(array),
        numpy=numpy,
    )


def snapshot(fn: Function, array: Array) -> View:
    """What a vector or field gives where NumPy would give a view."""
    return dataclasses.replace(computed(fn, array), read_only=True, renews=True)


def is_pending(value: Any) -> bool:
    """Whether `value` is an array that has yet to be computed."""
    if not isinstance(value, View) or value.put or value.row:
        return False
    return value.role != "live" and value.sample is not None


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
    if not is_pending(value):
        return value
    copy = materialized(fn, value, hint)
    if value.shared:
        fn.claim_unchanged(frozenset(home for home, _ in value.reads) | copy.cells.homes, value.shared)
    return dataclasses.replace(copy, read_only=value.read_only, renews=value.renews)


def allocate(fn: Function, shape: tuple[Num, ...], element: Number, hint: str, role: str = "array") -> Stored:
    shape = tuple(fn.let("length", size) for size in shape)
    size = ONE
    for length in shape:
        size = scalars.arithmetic(fn, "*", size, length)
    return Stored(
        memory.scratch(fn, fn.let("length", size), element, hint), ZERO, shape, role=role, label=hint
    )


def list_room(fn: Function, shape: tuple[Num, ...], like: Num, node: Any, hint: str) -> Stored:
    """Temporary memory for the list that `node` makes, of numbers like `like`."""
    kind = flow.joined([like, const(fn.probes.mixed_lists.get(node, bool)())], "").kind
    room = dataclasses.replace(allocate(fn, shape, Number(WIDE[kind]), hint, "list"), identity=node)
    if node in fn.probes.mixed_lists or elements.needs_tags(like):
        return dataclasses.replace(room, tags=allocate(fn, room.shape, elements.TAG, "tags").cells)
    return dataclasses.replace(room, numpy=like.numpy)


def materialized(fn: Function, array: Array, hint: str = "values", element: Number | None = None) -> Stored:
    """A copy of `array` in temporary memory."""
    like = sample(array)
    if elements.holds_numbers(array):
        result = list_room(fn, array.shape, like, array.label, hint)
    else:
        element = element or Number(np.dtype(np.float32) if like.single else WIDE[like.kind])
        role = "list" if array.role == "list" else "array"
        result = dataclasses.replace(allocate(fn, array.shape, element, hint, role), numpy=array.numpy)
    result = dataclasses.replace(result, nesting=array.nesting)
    _fill_new(fn, result, array)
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
    outer, fn.being_filled = fn.being_filled, [target.cells, *filter(None, [target.tags]), *fn.being_filled]
    try:
        _fill(fn, target, source)
    finally:
        fn.being_filled = outer


def assign(fn: Function, target: Array, value: Any) -> None:
    """`target[...] = value`."""
    if isinstance(value, Either):
        either.split(fn, functools.partial(assign, fn, target), value)
        return
    value = as_array(fn, value)
    if isinstance(value, Array):
        if (value is target or value == target) and not target.read_only:
            return
        if getattr(value, "sample", ONE) is None:
            raise Unsupported("assigning several records or units at once; assign them in a loop")
        if len(value.shape) > len(target.shape):
            raise Unsupported(f"assigning an array with more axes than {target.label}")
        strict = target.role == "live" and not target.numpy
        value = broadcasting.stretched(fn, value, target.shape, target.label, strict)
        written = dict(reads_of(target))
        overlaps = any(
            home in written and (way is None or way != written[home]) for home, way in reads_of(value)
        )
        element = target.cells.number if isinstance(target, Stored) else None
        # A program's assignment to a field changes nothing if a value does not fit, as it does in Python.
        atomic = fn.sweep is None and target.role == "live" and (element is None or element.dtype != float)
        if overlaps or atomic:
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


def common(items: Any) -> Num:
    """A number that is like any of `items`."""
    try:
        return merge(list(items), lambda parts: flow.joined(parts, "sample")).but(code="sample", known=None)
    except Mismatch:
        raise Unsupported("a list of unlike things") from None


def held_as(fn: Function, value: Num, like: Num) -> Num:
    """`value` in the kind of `like`, with flags that say what it was."""
    if value.kind is like.kind:
        return value
    flags = {name: value.flag(name, like.kind) for name in NUMBER_FLAGS}
    return scalars.promoted(fn, value, like.kind).but(whole_size=value.most_whole, **flags)


def listed(fn: Function, items: tuple[Any, ...], label: Any = "list") -> View:
    """The list of `items`, which are numbers or rows of one length."""
    rows = [as_array(fn, item) for item in items]
    if rows and all(isinstance(row, Array) and len(row.shape) == len(rows[0].shape) for row in rows):
        rows = [broadcasting.stretched(fn, row, rows[0].shape, "a row", strict=True) for row in rows]
        shape, reads, samples = rows[0].shape, scattered(*rows), [sample(row) for row in rows]
    else:
        shape, reads = (), frozenset()
        samples = rows = [fn.let("item", number(fn, row)) for row in rows]
    like = common(samples or [const(0.0)])

    def element(index: Index) -> Any:
        def item(row: Any) -> Any:
            return held_as(fn, get(fn, row, index[1:]) if shape else row, like)

        return (
            item(rows[index[0].known])
            if index[0].known is not None
            else picked(fn, [item(row) for row in rows] or [const(like.kind())], index[0])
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
    return materialized(fn, View(shape, like.bare(), element), hint)
