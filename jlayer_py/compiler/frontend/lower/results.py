"""Storing what each unit of a layer call returns."""

from dataclasses import dataclass
from typing import cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import Access
from jlayer_py.compiler.frontend.emit import memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import SELF, Array, RecordAt, RecordValue, Stored, Unit
from jlayer_py.compiler.frontend.emit.scalars import plain
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, Cells, Home, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, assigning, displays, either, export, stores, units
from jlayer_py.compiler.frontend.lower.links import Links
from jlayer_py.compiler.procedure import Input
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


def snapshot(fn: Function, value: Value) -> Value:
    """What a method returns, in the form that its other `return`s can share."""
    if isinstance(value, RecordAt):
        return units.record_value(fn, value, value.field.element)
    value = either.as_array(fn, value)
    return arrays.computed(fn, value) if isinstance(value, Array) else value


def keep(fn: Function, value: Value, unit: Unit, position: Num) -> None:
    """Store what one unit returned."""
    assert fn.running
    value = snapshot(fn, value)
    if isinstance(value, RecordValue):
        parts, result = value.members, Result(tuple(n.kind for _, n in value.record.members), value.record)
    elif isinstance(value, Num):
        parts, result = (value,), Result((value.kind,))
    elif isinstance(value, tuple | Array):
        array = arrays.expect(displays.as_array(fn, value))
        links = cast(
            Links | None, fn.running.lengths.get(array.shape[0].code) if len(array.shape) == 1 else None
        )
        if not links and any(size.known is None and size.origin is None for size in array.shape):
            _hand_over(fn, array, position)
            return
        parts, result = (
            (array,),
            Result((arrays.sample(array).kind,), None, () if links else array.shape, links),
        )
    else:
        raise Unsupported("the method must return None, or on every path a number, a vector or a record")
    fn.running.result = result
    for slot, (part, kind) in enumerate(zip(parts, result.kinds)):
        cells = _passed(
            fn, f"result{slot}", Home(("result", slot), "the result", "result"), Number(WIDE[kind])
        )
        if isinstance(part, Num):
            memory.store(fn, cells, position, part, "the result", SELF)
            continue
        start = (
            _start_of_links(fn, result.links, unit, position)
            if result.links
            else plain("*", position, arrays.size_of(result.row))
        )
        assigning.assign(
            fn, Stored(cells, start, arrays.expect(part).shape, label="the result", owner=SELF), part
        )


def _hand_over(fn: Function, array: Array, position: Num) -> None:
    """Give Python a vector whose length was not known before the call."""
    assert fn.running
    if fn.in_program:
        raise Unsupported("the method returns a vector whose length is neither fixed nor that of its links")
    fn.running.result = Result((arrays.sample(array).kind,), one_by_one=True)
    fn.record(fn.accesses, Access(Home("vectors", "the list of results"), True, None, fn.line))
    fn.stop_if(export.sending(fn, (position, arrays.computed(fn, array))) < 0)


def _passed(fn: Function, name: str, home: Home, number: Number) -> Cells:
    """An array that the caller makes: Python passes its id, and a program its address."""
    spec = Input(name, ir.Pointer(number.dtype.name), passed=True, is_object=not fn.in_program)
    return Cells(fn.read_input(name, spec), number, frozenset([home]))


def has_even_rows(fn: Function, links: Links) -> bool:
    return fn.guards.holds(f"{links.layout}.min_degree == {links.layout}.max_degree")


def _start_of_links(fn: Function, links: Links, unit: Unit, position: Num) -> Num:
    assert fn.running
    if fn.running.layer.order is None or (fn.in_program and not has_even_rows(fn, links)):
        return links.start(fn, unit)
    if fn.in_program:
        return plain("*", position, links.length(fn, unit))
    return memory.load(fn, _passed(fn, "starts", memory.TABLES, stores.INT64), position).but(
        lo=0, hi=MAX_LENGTH
    )
