"""Making lists: displays, comprehensions and `list()`."""

import dataclasses
from collections.abc import Callable
from typing import cast

import numpy as np

from jlayer_py.compiler.frontend.emit import flow, memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import leaves
from jlayer_py.compiler.frontend.emit.objects import Array, Comprehension, Series, Stored, Unit, View
from jlayer_py.compiler.frontend.emit.scalars import compare, plain
from jlayer_py.compiler.frontend.emit.values import (
    MAX_LENGTH,
    ONE,
    ZERO,
    Items,
    Num,
    Unsupported,
    Value,
    const,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    displays,
    iteration,
    outside_lists,
    rebinding,
    units,
)
from jlayer_py.unit.numbers import WIDE, Number


def written_out(fn: Function, items: Comprehension) -> tuple[Value, ...] | None:
    """The items of a comprehension whose loops all unroll and that drops none, else None."""
    roll_back, block, values, straight = fn.checkpoint(), fn.block, [], True

    def take(value: Value) -> None:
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


def list_of(fn: Function, items: tuple[Value, ...], node: object) -> Value:
    """A list of numbers, or `Items` of other things."""
    return (
        displays.listed(fn, items, node)
        if all(isinstance(item, Num) and not item.enum for item in items)
        else Items(items)
    )


def collected(fn: Function, items: Value, node: object = None) -> Value:
    """`list(items)`: a list of numbers or units in temporary memory, or a tuple of other things."""
    if isinstance(items, View) and items.sample is None:
        return dataclasses.replace(items, put=None, role="list")  # links to units or records
    if not isinstance(items, Comprehension):
        whole = iteration.series(fn, items)
        if iteration.is_static(whole):
            return list_of(fn, unpacked(fn, whole), node)
        return arrays.materialized(fn, iteration.as_view(fn, whole, node))
    if (values := written_out(fn, items)) is not None:
        return list_of(fn, values, node)
    if len(items.node.generators) > 1:
        raise Unsupported("a list built by several for clauses")
    first = iteration.series(fn, items.first)
    items, found = Comprehension(items.node, items.scope, first), list[Value]()
    nesting: list[type] = []
    earlier = memory.count_scratch(fn)

    def look(value: Value) -> None:
        nesting[:] = list, *_nesting(value)
        if isinstance(value, tuple) and any(isinstance(part, Array) for part in value):
            raise Unsupported("a list of tuples or lists that hold arrays")
        found.append(displays.as_array(fn, value))

    arrays.tried(fn, lambda: iteration.each(fn, items, look))
    if found and all(isinstance(value, Unit) for value in found):
        return _units(fn, items, first, cast(list[Unit], found))
    row = found[-1].shape if found and isinstance(found[-1], Array) else ()
    if any(size.known is None and size.origin is None for size in row) or any(
        getattr(value, "shape", ()) != row for value in found
    ):
        raise Unsupported("a list of vectors whose length is not fixed")
    kinds = tuple(nesting) if set(nesting) - {list} else ()
    rows = [value for value in found if isinstance(value, Array)]
    if not all(_is_fresh(value, earlier) for value in rows):
        return _rows(fn, items, first, found, kinds)
    like = displays.common(
        [arrays.sample(v) if isinstance(v, Array) else arrays.number(fn, v) for v in found] or [const(0.0)]
    )
    shape = (iteration.length(fn, first), *row)
    if np.ndarray not in kinds:
        if like.enum:
            raise Unsupported("a list of enum members whose length is not fixed")
        room = arrays.list_room(fn, shape, like, node, "items")
        traits = arrays.traits(room)
    else:
        traits = arrays.traits(rows[0])
        if (
            like.single
            or any(arrays.traits(v) != traits for v in rows)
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


def _rows(
    fn: Function, items: Comprehension, first: Series, found: list[Value], nesting: tuple[type, ...]
) -> View:
    """A list of vectors or views. It holds where each starts, so it shares their memory as in Python."""
    alike = {dataclasses.replace(row, offset=ZERO, owner=None) for row in found if isinstance(row, Stored)}
    if len(alike) != 1 or not all(isinstance(row, Stored) for row in found):
        raise Unsupported("a list of links, or of views of several arrays")
    like = alike.pop()
    if any(not fn.exists(leaf.code) for leaf in leaves(like)):
        raise Unsupported("a list of views of several arrays")
    starts = arrays.allocate(fn, (iteration.length(fn, first),), Number(WIDE[int]), "starts")
    count = _append_all(fn, items, starts, lambda row: cast(Stored, row).offset)

    def row(index: Num) -> Stored:
        start = arrays.number_at(fn, starts, (index,)).but(lo=-MAX_LENGTH, hi=MAX_LENGTH)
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


def _append_all(
    fn: Function, items: Comprehension, room: Stored, entry: Callable[[Value], Value] = lambda value: value
) -> Num:
    """Write the `entry` of each item to `room`, and return how many there are."""
    counter = (fn.scope, f"count of {flow.variable_of(room.cells).name}")
    fn.env[counter], row = ZERO, room.shape[1:]

    def append(value: Value) -> None:
        at = arrays.number(fn, fn.env[counter])
        place = at.but(lo=0, below=room.shape[0].code)
        if len(room.shape) == 1:
            arrays.put(fn, room, (place,), entry(value))
        else:
            part = dataclasses.replace(
                room, offset=arrays.address(room, (place, *[ZERO] * len(row))), shape=row
            )
            assigning.assign(fn, part, value)
        fn.env[counter] = fn.let("count", plain("+", at, ONE))

    iteration.each(fn, items, append)
    count = arrays.number(fn, fn.env.pop(counter))
    return count.but(lo=0, hi=room.shape[0].hi) if items.node.generators[0].ifs else room.shape[0]


def _units(fn: Function, items: Comprehension, first: Series, like: list[Unit]) -> View:
    """A list of units."""
    store, past = like[0].store, like[0].past
    if any((unit.store, unit.past) != (store, past) for unit in like):
        raise Unsupported("a list of units from several layers")
    room = arrays.allocate(fn, (iteration.length(fn, first),), Number(WIDE[int]), "units")

    def get(index: arrays.Index) -> Unit:
        return Unit(store, arrays.number_at(fn, room, index).but(lo=0, hi=MAX_LENGTH), past=past)

    return View(
        (_append_all(fn, items, room, lambda unit: cast(Unit, unit).index),),
        None,
        get,
        role="list",
        label="list",
        sources=(room,),
    )


def _nesting(value: Value) -> tuple[type, ...]:
    """Python's type for `value` and for its first item at each depth, down to the numbers or an array."""
    if isinstance(value, tuple):
        return list if isinstance(value, Items) else tuple, *(_nesting(value[0]) if value else ())
    if not isinstance(value, Array):
        return ()
    return value.nesting or (list,) if value.role == "list" else (np.ndarray,)


_LONGEST_TUPLE = 64


def unpacked(fn: Function, value: Value, count: int | None = None) -> tuple[Value, ...]:
    """The items of `value`, of which there are `count` if that is given."""
    value = iteration.spelt_out(fn, value)
    if isinstance(value, Comprehension):
        value = written_out(fn, value) or collected(fn, value)
    items = iteration.series(fn, value)
    size = iteration.length(fn, items)
    if count is None:
        count = fn.guards.equal(size.origin) if size.origin else size.known
        if count is None or count > _LONGEST_TUPLE:
            raise Unsupported("a tuple whose length is not fixed, or is very long")
    else:
        error = lambda got: ValueError(f"expected {count} values to unpack, got {got}")  # noqa: E731
        fn.check(compare(fn, "!=", size, const(count)), error, size, harmless=False)
    return tuple(
        outside_lists.item_of_mixed_list(fn, value, index)
        or arrays.settled(fn, iteration.nth(items, const(index)))
        for index in range(count)
    )
