"""Storing what each unit of a layer call returns."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.function import Abandon, Access, Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import (
    MAX_LENGTH,
    Cells,
    Home,
    Num,
    Unsupported,
)
from jlayer_py.compiler.lower import arrays, either, export, stores, units
from jlayer_py.compiler.lower.links import Links
from jlayer_py.compiler.lower.objects import (
    SELF,
    Array,
    RecordAt,
    RecordValue,
    Stored,
    Unit,
)
from jlayer_py.unit.numbers import WIDE, Number, Record


@dataclass(frozen=True)
class Result:
    """One array for each of `kinds`, in which each unit fills a `row`, or one element for each link."""

    kinds: tuple[type, ...]
    record: Record | None = None
    row: tuple[Num, ...] = ()
    links: Links | None = None
    #: Whether each unit sends its vector to the host instead.
    one_by_one: bool = False


def snapshot(fn: Function, value: Any) -> Any:
    """What a method returns, in the form that its other `return`s can share."""
    if isinstance(value, RecordAt):
        return units.record_value(fn, value, value.field.element)
    value = either.as_array(fn, value)
    return arrays.computed(fn, value) if isinstance(value, Array) else value


def keep(fn: Function, value: Any, unit: Unit, position: Num) -> None:
    """Store what one unit returned."""
    value = snapshot(fn, value)
    if isinstance(value, RecordValue):
        parts, result = value.members, Result(tuple(n.kind for _, n in value.record.members), value.record)
    elif isinstance(value, Num):
        parts, result = (value,), Result((value.kind,))
    elif isinstance(value, tuple | Array):
        array = arrays.as_array(fn, value)
        links = fn.sweep.lengths.get(array.shape[0].code) if len(array.shape) == 1 else None
        if not links and any(size.known is None and size.origin is None for size in array.shape):
            _hand_over(fn, array, position)
            return
        parts, result = (
            (array,),
            Result((arrays.sample(array).kind,), None, () if links else array.shape, links),
        )
    else:
        raise Unsupported("the method must return None, or on every path a number, a vector or a record")
    if fn.quick:
        if (
            fn.sweep.result is None
            or fn.sweep.result.one_by_one
            or any(
                new is not old and old is not float for new, old in zip(result.kinds, fn.sweep.result.kinds)
            )
        ):
            raise Abandon
        result = fn.sweep.result
    fn.sweep.result = result
    for slot, (part, kind) in enumerate(zip(parts, result.kinds)):
        like = Cells("", Number(WIDE[kind]), frozenset([Home(("result", slot), "the result", "result")]))
        name = fn.input("result", f"result{slot}", passed=True, unpack=pointer(fn, like)).code
        cells = dataclasses.replace(like, code=name)
        if isinstance(part, Num):
            memory.store(fn, cells, position, part, "the result", SELF)
            continue
        start = (
            _start_of_links(fn, result.links, unit, position)
            if result.links
            else plain("*", position, arrays.size_of(result.row))
        )
        arrays.assign(fn, Stored(cells, start, part.shape, label="the result", owner=SELF), part)


def _hand_over(fn: Function, array: Array, position: Num) -> None:
    """Give Python a vector whose length was not known before the call."""
    if fn.in_program:
        raise Unsupported("the method returns a vector whose length is neither fixed nor that of its links")
    if fn.quick:
        raise Abandon
    fn.sweep.result = Result((arrays.sample(array).kind,), one_by_one=True)
    fn.record(fn.accesses, Access(Home("vectors", "the list of results"), True, None, fn.line))
    fn.stop_if(f"{export.sending(fn, (position, arrays.computed(fn, array)))} < 0")


def pointer(fn: Function, like: Cells) -> str:
    """How to unpack an array that the caller makes: Python passes its id, and a program its address."""
    return f"{'cells' if fn.in_program else 'array_cells'}({{}}, {fn.cells_type(like)})"


def has_even_rows(fn: Function, links: Links) -> bool:
    return fn.probes.holds(f"{links.layout}.min_degree == {links.layout}.max_degree")


def _start_of_links(fn: Function, links: Links, unit: Unit, position: Num) -> Num:
    if fn.sweep.layer.order is None or (fn.in_program and not has_even_rows(fn, links)):
        return links.start(fn, unit)
    if fn.in_program:
        return plain("*", position, links.length(fn, unit))
    like = Cells("", stores.INT64, frozenset([memory.TABLES]))
    starts = fn.input("starts", "starts", passed=True, unpack=pointer(fn, like))
    return fn.let("start", Num(f"{starts}[{position}]", int, 0, MAX_LENGTH), pure=False)
