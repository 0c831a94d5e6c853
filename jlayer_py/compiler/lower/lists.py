"""Making lists: displays, comprehensions and `list()`."""

import dataclasses
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import memory, quick
from jlayer_py.compiler.emit.code import names_in
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ONE, ZERO, Items, Num, Unsupported, const, leaves
from jlayer_py.compiler.lower import arrays, iteration, rebinding, units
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

    mark = len(fn.events)
    iteration.each(fn, items, take)
    if straight:
        rebinding.require_unassigned(fn, tuple(values), mark)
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
            return list_of(fn, iteration.unpacked(fn, whole), node)
        return arrays.materialized(fn, iteration.as_view(fn, whole, node))
    if (values := written_out(fn, items)) is not None:
        return list_of(fn, values, node)
    if len(items.node.generators) > 1:
        raise Unsupported("a list built by several for clauses")
    first = iteration.series(fn, items.first)
    items, found = Comprehension(items.node, items.scope, first), list[Any]()
    nesting: list[type] = []
    earlier = memory.count_scratch(fn)

    def look(value: Any) -> None:
        nesting[:] = list, *_nesting(value)
        if isinstance(value, tuple) and any(isinstance(part, Array) for part in value):
            raise Unsupported("a list of tuples or lists that hold arrays")
        found.append(arrays.as_array(fn, value))

    arrays.tried(fn, lambda: iteration.each(fn, items, look))
    if found and all(isinstance(value, Unit) for value in found):
        return _units(fn, items, first, found)
    row = found[-1].shape if found and isinstance(found[-1], Array) else ()
    if any(size.known is None and size.origin is None for size in row) or any(
        getattr(value, "shape", ()) != row for value in found
    ):
        raise Unsupported("a list of vectors whose length is not fixed")
    kinds = tuple(nesting) if set(nesting) - {list} else ()
    if row and not all(_is_fresh(value, earlier) for value in found):
        return _rows(fn, items, first, found, kinds)
    like = arrays.common([arrays.sample(v) if row else arrays.number(fn, v) for v in found] or [const(0.0)])
    shape = (iteration.length(fn, first), *row)
    if np.ndarray not in kinds:
        if like.enum:
            raise Unsupported("a list of enum members whose length is not fixed")
        room, traits = arrays.list_room(fn, shape, like, node, "items"), {}
    else:
        traits = arrays.traits(found[0])
        if (
            like.single
            or any(arrays.traits(v) != traits for v in found)
            or list(leaves(tuple(traits.values())))
        ):
            raise Unsupported("a list of unlike arrays")
        traits["read_only"] = traits["read_only"] or any(map(units.is_past, found))
        room = arrays.allocate(fn, shape, Number(WIDE[like.kind]), "items")
    count = _append_all(fn, items, room)
    return dataclasses.replace(room, shape=(count, *row), role="list", label="list", nesting=kinds, **traits)


def _is_fresh(value: Array, earlier: int) -> bool:
    """Whether nothing but the list will refer to an item, so that a copy of it will do."""
    if isinstance(value, Stored):
        return all(memory.is_new(home, earlier) for home in value.cells.homes)
    return units.is_past(value) or (arrays.is_pending(value) and not value.shared)


def _rows(fn: Function, items: Comprehension, first: Series, found: list[Any], nesting: Any) -> View:
    """A list of vectors or views. It holds where each starts, so it shares their memory as in Python."""
    alike = {
        dataclasses.replace(row, offset=ZERO, owner=None, ahead=None)
        for row in found
        if isinstance(row, Stored)
    }
    if len(alike) != 1 or not all(isinstance(row, Stored) for row in found):
        raise Unsupported("a list of links, or of views of several arrays")
    like = alike.pop()
    if any(not names_in(leaf.code) <= fn.depth.keys() for leaf in leaves(like)):
        raise Unsupported("a list of views of several arrays")
    starts = arrays.allocate(fn, (iteration.length(fn, first),), Number(WIDE[int]), "starts")
    count = _append_all(fn, items, starts, lambda row: row.offset)

    def row(index: Num) -> Stored:
        start = arrays.get(fn, starts, (index,)).but(lo=-MAX_LENGTH, hi=MAX_LENGTH)
        return dataclasses.replace(like, offset=start)

    return View(
        (count, *like.shape),
        arrays.sample(like),
        lambda index: arrays.get(fn, row(index[0]), index[1:]),
        reads=arrays.scattered(like),
        role="list",
        label="list",
        nesting=nesting,
        sources=(starts, like),
        row=row,
    )


def _append_all(fn: Function, items: Comprehension, room: Stored, entry: Any = lambda value: value) -> Num:
    """Write the `entry` of each item to `room`, and return how many there are."""
    counter = (fn.scope, f"count of {room.cells}")
    fn.env[counter], row = ZERO, room.shape[1:]

    def append(value: Any) -> None:
        at = fn.env[counter]
        if isinstance(at, quick.Sum):
            raise quick.NotASum(counter)
        place = at.but(lo=0, below=room.shape[0].code)
        if len(room.shape) == 1:
            arrays.put(fn, room, (place,), entry(value))
        else:
            part = dataclasses.replace(
                room, offset=arrays.address(room, (place, *[ZERO] * len(row))), shape=row
            )
            arrays.assign(fn, part, value)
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

    return View(
        (_append_all(fn, items, room, lambda unit: unit.index),),
        None,
        get,
        role="list",
        label="list",
        sources=(room,),
    )


def _nesting(value: Any) -> tuple[type, ...]:
    """Python's type for `value` and for its first item at each depth, down to the numbers or an array."""
    if isinstance(value, tuple):
        return list if isinstance(value, Items) else tuple, *(_nesting(value[0]) if value else ())
    if not isinstance(value, Array):
        return ()
    return value.nesting or (list,) if value.role == "list" else (np.ndarray,)
