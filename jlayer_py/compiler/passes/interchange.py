"""Running several units' loops over their links side by side.

Two kinds of loop are slow when each unit runs its own. One walks down a column of a matrix, and uses one
number of each cache line. The other adds floats in the order written, and waits for each sum. If such a loop
only reads what the call never writes, it can run ahead for a whole segment of units, with the loop over
units innermost. Each unit's own operations keep their order, so its result is the same to the bit.
"""

from collections.abc import Callable
from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis import shape
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes import sums
from jlayer_py.compiler.passes.editing import BLOCK, unit_loop
from jlayer_py.compiler.passes.segments import spend
from jlayer_py.compiler.procedure import PRIVATE, Procedure, Sweep
from jlayer_py.storage.sums import PARTS

_SIDE_BY_SIDE, _ROWS_AT_ONCE = 8, 4


@dataclass(frozen=True)
class _Reduction:
    """A loop that only adds up `totals`, with what any unit must do to run it out of its turn."""

    loop: ir.Loop
    #: Each total with its first value, and the assignments of the other variables that the body reads.
    totals: dict[ir.Var, Expr]
    needs: list[ir.Assign]
    #: The checks that come before it, which the loop relies on.
    risks: list[Expr]
    strided: bool


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    def change(units: ir.Loop) -> ir.Loop:
        assert procedure.sweep
        if units.hint is not ir.Hint.ANY or not (found := _reductions(procedure.sweep, units)):
            return units
        with procedure.into(before := ir.Draft(units.before)):
            fetches = {reduction.loop.index: _run_ahead(procedure, units, reduction) for reduction in found}
        inner = ir.rewritten(
            units.body, lambda node: fetches.get(node.index, node) if isinstance(node, ir.Loop) else node
        )
        return units.but(before=before, body=inner, longest=min(units.longest, BLOCK), hint=ir.Hint.SCALAR)

    return unit_loop(body, change)


def _reductions(sweep: Sweep, units: ir.Loop) -> list[_Reduction]:
    if "loop" not in shape.features(units.body):
        return []
    written = shape.written_classes(units.body)
    formulas = Formulas(
        units.body, units.index, lambda load: load in sweep.own_loads and not shape.may_change(load, written)
    )
    found, risks, latest = [], list[Expr | None](), dict[ir.Var, Expr]()
    outermost = {node for node, _ in shape.reached(units.body)}
    for node in ir.walk(units.body):
        if isinstance(node, ir.Check) and not node.deferrable:
            risks.append(formulas.invariant(node.bad))
        elif isinstance(node, ir.Loop) and node in outermost and all(risk is not None for risk in risks):
            if reduction := _reduction(node, formulas, written, latest, [*filter(None, risks)]):
                found.append(reduction)
        # The front end gives a loop's variables their first values just before it.
        latest = latest | {node.target: node.value} if isinstance(node, ir.Assign) else {}
    return found


def _reduction(
    loop: ir.Loop, formulas: Formulas, written: set[int], latest: dict[ir.Var, Expr], risks: list[Expr]
) -> _Reduction | None:
    found, own = shape.features(loop.body), {loop.index, *ir.assigned(loop.body)}
    chained = not {"add_regrouped", "scattered"} & found
    if (
        not ("strided" in found or chained)
        or loop.is_segmented
        or shape.is_short(loop)
        or not shape.is_brief(loop)
    ):
        return None
    if not all(isinstance(node, ir.Assign) and node.is_pure for node in loop.body) or "stack" in found:
        return None
    if any(
        isinstance(part, ir.Load) and shape.may_change(part, written) for part in shape.expressions(loop.body)
    ):
        return None
    carried = sorted(own - {loop.index} - formulas.definitions.keys(), key=lambda variable: variable.name)
    others = sorted(ir.variables_read(ir.walk(loop.body)) - own, key=lambda variable: variable.name)
    if not carried or not all(total in latest and total.type is ir.FLOAT for total in carried):
        return None
    wanted = {total: latest[total] for total in carried} | {
        name: name for name in others if name in formulas.counts
    }
    values = {
        name: value for name, code in wanted.items() if (value := formulas.for_any_index(code)) is not None
    }
    start, stop = formulas.invariant(loop.start), formulas.invariant(loop.stop)
    if len(values) < len(wanted) or start is None or stop is None or (stop - start).has(ir.Effect.TRAP):
        return None
    totals = {total: values.pop(total) for total in carried}
    needs = [ir.Assign(name, value) for name, value in values.items()]
    return _Reduction(loop.but(start=start, stop=stop), totals, needs, risks, "strided" in found)


def _run_ahead(procedure: Procedure, units: ir.Loop, reduction: _Reduction) -> ir.Statement:
    """Write the loops of all the segment's units, and return what takes the place of each unit's own."""
    arrays = {
        total: procedure.private_stack(f"all_{total.name}", BLOCK + _SIDE_BY_SIDE, "float64")
        for total in reduction.totals
    }
    with procedure.if_(ready := procedure.variable("ready", ~ir.any_in_turn(*reduction.risks))):
        _side_by_side(procedure, units, reduction, arrays)
    fetch = [
        ir.Assign(total, ir.load(array, units.index - units.first, PRIVATE))
        for total, array in arrays.items()
    ]
    return ir.If(ready if reduction.risks else ir.expr(True), fetch, [reduction.loop] * bool(reduction.risks))


def _side_by_side(
    procedure: Procedure, units: ir.Loop, reduction: _Reduction, arrays: dict[ir.Var, ir.Var]
) -> None:
    loop, strided, base, lane = (
        reduction.loop,
        reduction.strided,
        procedure.name("base"),
        procedure.name("lane"),
    )
    width, slot = units.end - units.first if strided else ir.expr(_SIDE_BY_SIDE), base - units.first + lane

    def each_unit(*statements: ir.Body) -> None:
        with procedure.for_(lane, 0, width, hint=ir.Hint.VECTOR if strided else ir.Hint.UNROLLED):
            procedure.assign(units.index, base + lane if strided else op("min", base + lane, units.end - 1))
            procedure.add(reduction.needs, statements)
            for total, array in arrays.items():
                procedure.store(array, slot, total, PRIVATE)

    with procedure.for_(base, units.first, units.end, width):
        each_unit([ir.Assign(total, value) for total, value in reduction.totals.items()])
        loads = [ir.Assign(total, ir.load(array, slot, PRIVATE)) for total, array in arrays.items()]
        body, rest = sums.in_order(loop).body, loop.start

        def add_rows(start: Expr, stop: Expr, step: int) -> None:
            if strided:
                # Reading several rows at once keeps more of them on their way from memory.
                row, stride = procedure.variable("row", start), step * _ROWS_AT_ONCE
                with procedure.while_(row + (stride - step) < stop):
                    rows = ((ir.Assign(loop.index, row + at), body) for at in range(0, stride, step))
                    each_unit(loads, *rows)
                    procedure.assign(row, row + stride)
                start = row
            with procedure.for_(loop.index, start, stop, step, ir.Hint.SCALAR):
                each_unit(loads, body)

        if sums.step_of(loop):
            rest = procedure.variable("edge", sums.end_of_blocks(loop))
            with procedure.if_(rest > loop.start):
                (total,) = arrays
                _grouped(
                    procedure,
                    total,
                    slot,
                    each_unit,
                    loads,
                    lambda at: add_rows(loop.start + at, rest, PARTS),
                )
        add_rows(rest, loop.stop, 1)
        spend(procedure, width * op("max", loop.stop - loop.start, 0), units.first)


def _grouped(
    procedure: Procedure,
    total: ir.Var,
    slot: Expr,
    each_unit: Callable[..., None],
    loads: ir.Body,
    add_part: Callable[[Expr], None],
) -> None:
    """Add up the partial sums one at a time, in such an order that few wait to be added to another."""
    depth, size = PARTS.bit_length(), BLOCK + _SIDE_BY_SIDE
    waiting = procedure.private_stack("waiting", depth * size, "float64")
    height, turn = procedure.variable("height", 0), procedure.name("turn")
    add_last = ir.Assign(total, ir.load(waiting, height * size + slot, PRIVATE) + total)
    with procedure.for_(turn, 0, PARTS, hint=ir.Hint.SCALAR):
        each_unit(
            loads, ir.Store(waiting, height * size + slot, total, PRIVATE), ir.Assign(total, ir.expr(0.0))
        )
        reversed_bits = sum(((turn >> bit & 1) << depth - 2 - bit for bit in range(depth - 1)), ir.expr(0))
        add_part(reversed_bits)
        # Each 1 at the end of the turn's binary number stands for a sum of as many parts as this one has.
        ones = procedure.variable("ones", turn)
        with procedure.while_((ones & 1).ne(0)):
            each_unit(loads, add_last)
            procedure.assign(height, height - 1)
            procedure.assign(ones, ones >> 1)
        procedure.assign(height, height + 1)
    procedure.assign(height, 0)
    each_unit(loads, add_last)
