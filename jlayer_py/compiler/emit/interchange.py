"""Running several units' loops over their links side by side.

Two kinds of loop are slow when each unit runs its own. One walks down a column of a matrix, and uses one
number of each cache line. The other adds floats in the order written, and waits for each sum. If such a loop
only reads what the call never writes, it can run ahead for a whole segment of units, with the loop over
units innermost. Each unit's own operations keep their order, so its result is the same to the bit.
"""

from dataclasses import dataclass, replace
from typing import Any

from jlayer_py.compiler.emit.code import Block, Statement, Suite, can_trap, names_in, tidy
from jlayer_py.compiler.emit.function import Access, Function
from jlayer_py.compiler.emit.segments import BLOCK, SCALAR, VECTOR, Segments
from jlayer_py.compiler.emit.values import Leaf, Num

_SIDE_BY_SIDE, _ROWS_AT_ONCE = 8, 4
_UNROLL = Statement('loop_hint("vectorize.width=1 unroll.full")')


@dataclass(frozen=True)
class Reduction:
    """A plain loop inside the loop over units. `place` holds its `entrance` and its `suite`."""

    place: Block
    entrance: Block
    suite: Suite
    index: Num
    start: Num
    stop: Num
    totals: list[Leaf]
    events: list[Any]
    accesses: list[Access]
    earlier: list[Any]


def interchange(fn: Function, units: Segments, loop: Reduction, needed: set[str]) -> None:
    """Move `loop` ahead of the loop over `units`, if that is safe and faster."""
    dead = {total.code for total in loop.totals} - needed
    loop = replace(loop, totals=[total for total in loop.totals if total.code in needed])
    strided = "strided" in loop.events
    chained = "regrouped" not in loop.events and "gather" not in loop.events
    written = {access.home for access in fn.accesses if access.write}
    body = tidy(loop.suite.body[:-1], set(fn.depth) - dead)
    entrance = tidy(loop.entrance, set(fn.depth) - dead)
    risks = [
        fn.expanded(event[1], units.depth)
        for event in loop.earlier
        if isinstance(event, tuple) and event[0] == "risk"
    ]
    if not (
        (strided or chained)
        and loop.totals
        and all(isinstance(total, Num) and total.kind is float for total in loop.totals)
        and all(isinstance(node, Statement) and node.target for node in body + entrance)
        and not any(access.home in written for access in loop.accesses)
        and all(fn.depth.get(name, 0) < units.depth for name in (loop.start.code, loop.stop.code))
        and all(risks)
    ):
        return
    own = {node.target for node in body + entrance} | {loop.index.code, units.index.code}
    needs = _needs(fn, units, [node.code for node in body + entrance], own, written)
    if needs is None:
        return

    with fn.into(units.ahead):
        cells = [fn.private_stack(f"all_{total}", BLOCK + _SIDE_BY_SIDE, "float64") for total in loop.totals]
        ready = fn.name("ready")
        fn.assign(ready, f"not ({' or '.join(map(str, risks)) or False})")
        with fn.suite(f"if {ready}"):
            _write_ahead(fn, units, loop, strided, needs, body, cells)
    offset = f"{units.index} - {units.first}"
    fetch = [
        Statement(f"{total} = {array}[{offset}]", None, total.code)
        for total, array in zip(loop.totals, cells)
    ]
    loop.place[:] = [Suite(f"if {ready}", None, fetch, list(loop.place))] if risks else fetch


def _needs(
    fn: Function, units: Segments, codes: list[str], known: set[Any], written: set[Any]
) -> Block | None:
    """The statements that give a unit the other variables in `codes`, if they can run ahead too."""
    statements: Block = []
    for name in sorted({name for code in codes for name in names_in(code)}):
        if name in known or fn.depth.get(name, 0) < units.depth:
            continue
        code, homes = fn.own_loads.get(name) or (fn.definitions.get(name), frozenset())
        known.add(name)
        earlier = (
            None
            if not code or can_trap(code) or homes & written
            else _needs(fn, units, [code], known, written)
        )
        if earlier is None:
            return None
        statements += [*earlier, Statement(f"{name} = {code}", None, name)]
    return statements


def _write_ahead(
    fn: Function, units: Segments, loop: Reduction, strided: bool, needs: Block, body: Block, cells: list[str]
) -> None:
    base, lane = fn.name("base"), fn.name("lane")
    width = f"{units.end} - {units.first}" if strided else _SIDE_BY_SIDE
    unit = f"{base} + {lane}" if strided else f"min({base} + {lane}, {units.end} - 1)"
    slots = [(total, f"{array}[{base} - {units.first} + {lane}]") for total, array in zip(loop.totals, cells)]

    def each_unit(statements: Block) -> Suite:
        stores = [Statement(f"{slot} = {total}") for total, slot in slots]
        inner = [
            Statement(f"{units.index} = {unit}"),
            needs,
            statements,
            stores,
            VECTOR if strided else _UNROLL,
        ]
        return Suite(f"for {lane} in range({width})", loop.suite.line, inner)

    with fn.suite(f"for {base} in range({units.first}, {units.end}, {width})"):
        fn.block.append(each_unit(loop.entrance))
        loads, rest = [Statement(f"{total} = {slot}") for total, slot in slots], loop.start.code
        if strided:
            # Reading several rows at once keeps more of them on their way from memory.
            row, rest = fn.name("row"), f"{loop.stop} - max({loop.stop} - {loop.start}, 0) % {_ROWS_AT_ONCE}"
            steps = [[Statement(f"{loop.index} = {row} + {step}"), body] for step in range(_ROWS_AT_ONCE)]
            with fn.suite(f"for {row} in range({loop.start}, {rest}, {_ROWS_AT_ONCE})"):
                fn.block += [each_unit([loads, steps]), SCALAR]
        with fn.suite(f"for {loop.index} in range({rest}, {loop.stop})"):
            fn.block += [each_unit([loads, body]), SCALAR]
        fn.spend(f"({width}) * {loop.stop}")
