"""Making lists: displays, comprehensions and `list()`."""

from typing import Any

import numpy as np

from jlayer_py.compiler.emit import flow, quick
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ONE, ZERO, Items, Num, Unsupported
from jlayer_py.compiler.lower import arrays, indexing, iteration
from jlayer_py.compiler.lower.objects import (
    Array,
    Comprehension,
    Series,
    Stored,
    Unit,
    View,
)
from jlayer_py.unit.numbers import WIDE, Number


def written_out(fn: Function, items: Comprehension) -> tuple[Any, ...] | None:
    """The items of a comprehension whose loops all unroll and that drops none, else None."""
    roll_back, block, values, straight = fn.checkpoint(), fn.block, [], True

    def take(value: Any) -> None:
        nonlocal straight
        straight &= fn.block is block
        values.append(arrays.settled(fn, value))

    iteration.each(fn, items, take)
    if straight:
        return tuple(values)
    roll_back()
    return None


def list_of(fn: Function, items: tuple[Any, ...], node: Any) -> Any:
    """A list of numbers, or `Items` of other things."""
    return (
        arrays.listed(fn, items, node)
        if all(isinstance(item, Num) and not item.enum for item in items)
        else Items(items)
    )


def collected(fn: Function, items: Any, node: Any = None) -> Any:
    """`list(items)`: a list of numbers or units in temporary memory, or a tuple of other things."""
    if not isinstance(items, Comprehension):
        whole = iteration.series(fn, items)
        if iteration.is_static(whole):
            return Items(iteration.unpacked(fn, whole))
        return arrays.materialized(fn, iteration.as_view(fn, whole))
    if (values := written_out(fn, items)) is not None:
        return list_of(fn, values, node)
    if len(items.node.generators) > 1:
        raise Unsupported("a list built by several for clauses")
    first = iteration.series(fn, items.first)
    items, found = Comprehension(items.node, items.scope, first), list[Any]()
    nesting: list[type] = []

    def look(value: Any) -> None:
        nesting[:] = list, *_nesting(value)
        found.append(arrays.as_array(fn, value))

    arrays.tried(fn, lambda: iteration.each(fn, items, look))
    if found and all(isinstance(value, Unit) for value in found):
        return _units(fn, items, first, found)
    row = found[-1].shape if found and isinstance(found[-1], Array) else ()
    if any(size.known is None and size.origin is None for size in row):
        raise Unsupported("a list of vectors whose length is not fixed")
    samples = [arrays.sample(value) if row else arrays.number(fn, value) for value in found]
    kind = float if node in fn.probes.floats or not samples else flow.joined(samples, "").kind
    room = arrays.allocate(fn, (iteration.length(fn, first), *row), Number(WIDE[kind]), "items")
    count = _append_all(fn, items, room)
    return Stored(
        room.cells,
        ZERO,
        (count, *row),
        role="list",
        label="list",
        identity=node,
        nesting=tuple(nesting) if set(nesting) - {list} else (),
    )


def _append_all(fn: Function, items: Comprehension, room: Stored) -> Num:
    """Write the items to `room`, each unit as its index, and return how many there are."""
    counter = (fn.scope, f"count of {room.cells}")
    fn.env[counter] = ZERO

    def append(value: Any) -> None:
        at = fn.env[counter]
        if isinstance(at, quick.Sum):
            raise quick.NotASum(counter)
        value = value.index if isinstance(value, Unit) else value
        indexing.write(fn, room, at.but(lo=0, below=room.shape[0].code), value)
        fn.env[counter] = fn.let("count", plain("+", at, ONE))

    iteration.each(fn, items, append)
    count = fn.env.pop(counter)
    return count.but(lo=0, hi=room.shape[0].hi) if items.node.generators[0].ifs else room.shape[0]


def _units(fn: Function, items: Comprehension, first: Series, like: list[Unit]) -> View:
    """A list of units."""
    store, past = like[0].store, like[0].past
    if any((unit.store, unit.past) != (store, past) for unit in like):
        raise Unsupported("a list of units from several layers")
    room = arrays.allocate(fn, (iteration.length(fn, first),), Number(WIDE[int]), "units")

    def get(index: arrays.Index) -> Unit:
        return Unit(store, arrays.get(fn, room, index).but(lo=0, hi=MAX_LENGTH), past=past)

    return View((_append_all(fn, items, room),), None, get, role="list", label="list", sources=(room,))


def _nesting(value: Any) -> tuple[type, ...]:
    """Python's type for `value` and for its first item at each depth, down to the numbers or an array."""
    if isinstance(value, tuple):
        return list if isinstance(value, Items) else tuple, *(_nesting(value[0]) if value else ())
    if not isinstance(value, Array):
        return ()
    return value.nesting or (list,) if value.role == "list" else (np.ndarray,)
