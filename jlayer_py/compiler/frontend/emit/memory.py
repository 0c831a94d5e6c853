"""Loads, checked stores, index checks and temporary memory."""

import functools
import operator

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import Access
from jlayer_py.compiler.frontend.emit import maths
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.scalars import (
    as_float,
    as_int,
    both,
    compare,
    either,
    negation,
    plain,
    truth,
)
from jlayer_py.compiler.frontend.emit.values import (
    MAX_LENGTH,
    Cells,
    Home,
    Num,
    Unsupported,
    const,
    stored,
    unknown,
)
from jlayer_py.storage.number_views import out_of_range
from jlayer_py.unit.numbers import FLOAT32_LIMIT, Number

#: A temporary array of up to this many 64-bit words lies on the stack.
ROOM_WORDS = 256

#: Arrays from outside may overlap each other, so they count as one home.
OUTSIDE = Home("outside", "an array argument or global")
TABLES = Home("tables", "the links", "tables")


def is_scratch(home: Home) -> bool:
    return home.group == "scratch"


def count_scratch(fn: Function) -> int:
    """How many temporary arrays the kernel has made so far."""
    return fn.events.count("array")


def is_new(home: Home, count: int) -> bool:
    """Whether `home` is a temporary array that was made after the first `count`."""
    return is_scratch(home) and isinstance(home.key, int) and home.key >= count


def _access(fn: Function, cells: Cells, write: bool, owner: str | None) -> None:
    for home in cells.homes:
        fn.record(fn.accesses, Access(home, write, owner, fn.line))


def load(fn: Function, cells: Cells, index: Num, owner: str | None = None) -> Num:
    _access(fn, cells, False, owner)
    hint = cells.code.name if isinstance(cells.code, ir.Var) else "item"
    return fn.let(f"{hint}_at", stored(cells.number, ir.load(cells, index, fn.alias_class(cells))))


def store(fn: Function, cells: Cells, index: Num, value: Num, label: str, owner: str | None = None) -> None:
    value = fitted(fn, value, cells.number, label)
    _access(fn, cells, True, owner)
    fills = cells in fn.being_filled or any(home.group == "result" for home in cells.homes)
    fn.add(ir.Store(cells.code, index.code, value.code, fn.alias_class(cells), fills, line=fn.line))


def fitted(fn: Function, value: Num, number: Number, label: str) -> Num:
    """`value` in the kind of `number`, after checking that it fits."""
    value = value.bare()
    if value.known is not None:
        try:
            return const(number.fit(value.known, label))
        except (ValueError, OverflowError) as error:
            fn.fail(error)
    misfit = functools.partial(number.misfit, label=label)
    if number.kind is float:
        if number.dtype == np.float32 and value.kind is float:
            value = fn.let("value", value)
            large = compare(fn, ">=", maths.absolute(fn, value), const(FLOAT32_LIMIT))
            fn.check(both(large, maths.is_finite(fn, value)), misfit, value)
        return as_float(value)
    if value.kind is bool and not number.enum:
        return value if number.kind is bool else as_int(value)
    lo, hi = number.bounds
    if value.kind is float:
        value = fn.let("value", value)
        whole = compare(fn, "==", maths.rounded("floor", value), value)
        within = both(
            compare(fn, ">=", value, const(float(lo))), compare(fn, "<", value, const(float(hi + 1)))
        )
        bad, result = negation(both(whole, within)), unknown(ir.to_int(value))
    else:
        safe = lo <= value.lo and value.hi <= hi and not number.enum
        result = as_int(value) if safe else fn.let("value", as_int(value))
        bad, value = either(compare(fn, "<", result, const(lo)), compare(fn, ">", result, const(hi))), result
    if number.enum and len(number.enum) <= hi - lo:
        bad = either(bad, both(*(compare(fn, "!=", result, const(int(member))) for member in number.enum)))
    fn.check(bad, misfit, value)
    return truth(result) if number.kind is bool else result


def position(fn: Function, index: object, length: Num, label: str) -> Num:
    """A Python index, checked and made to count from the front."""
    if not isinstance(index, Num):
        raise Unsupported("this kind of index")
    if index.kind is float:
        raise Unsupported("an index is, or can be, a float")
    index = fn.within_64_bits(as_int(index))
    if index.lo >= 0 and (index.hi < length.lo or index.below == length.code):
        return index
    shifted = plain("+", index, length) if index.hi < 0 else index
    inside = {"lo": max(shifted.lo, 0), "hi": max(min(shifted.hi, length.hi - 1), 0), "below": length.code}
    if shifted.known is not None and length.known is not None:
        if not 0 <= shifted.known < length.known:
            fn.fail(out_of_range(label, index.known, length.known))
        return shifted
    index = fn.let("index", index)
    if index.lo < 0 <= index.hi:
        shifted = unknown(ir.op("wrapped", index, length))
        inside |= {"lo": 0, "hi": max(length.hi - 1, 0)}
    shifted = fn.let("index", shifted if index.lo < 0 else index)
    fn.check(
        ir.op("outside", shifted, length),
        functools.partial(out_of_range, label),
        index,
        length,
        harmless=False,
    )
    return shifted.but(**inside)


def scratch(fn: Function, count: Num, number: Number, hint: str) -> Cells:
    """Room for a temporary array, on the stack if it is small. It is reused once no variable refers to it."""
    pointer = ir.Pointer(number.dtype.name)
    name = fn.name(hint, pointer)
    home = Home(count_scratch(fn), "a temporary array", "scratch")
    fn.note("array")
    cells = Cells(name, number, frozenset([home]))
    held = (leaf for value in fn.env.values() for leaf in parts_of(value) if isinstance(leaf, Cells))
    busy = dict.fromkeys(leaf.code for leaf in held if home in leaf.homes)
    if count.hi <= ROOM_WORDS:
        room = ir.op("stack", max(count.hi, 1), gives=pointer)
        # With one more room than there are arrays in use, one is free.
        for _ in busy:
            room = fn.variable("room", room)
            taken = functools.reduce(operator.or_, (ir.address(room).eq(ir.address(held)) for held in busy))
            room = ir.select(
                taken, fn.variable("room", ir.op("stack", max(count.hi, 1), gives=pointer)), room
            )
        fn.assign(name, room)
        return cells
    too_large = compare(fn, ">", count, const(MAX_LENGTH))
    fn.check(too_large, lambda size: MemoryError(f"an array of {size:,} elements is too large"), count)
    size = plain("*", count, const(number.dtype.itemsize))
    fn.record(fn.top, top := ir.Draft())
    fn.assign(name, ir.convert(fn.reserve(top, size.code, ROOM_WORDS, list(busy), **fn.whereabouts), pointer))
    return cells
