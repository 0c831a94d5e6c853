"""Cutting a loop over links into their runs of consecutive sources. Within one, the source is `i + shift`."""

import functools

from jlayer_py.compiler import ir
from jlayer_py.compiler.passes import addressing
from jlayer_py.compiler.passes.editing import cut, each_loop, replaced
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not any(wiring.addressing == "runs" for wiring in procedure.wirings):
        return body
    return each_loop(body, functools.partial(_in_runs, procedure))


def _in_runs(procedure: Procedure, loop: ir.Loop) -> ir.Loop:
    changing = {loop.index, *ir.assigned(loop.body)}

    @functools.cache
    def shift_of(wiring: ir.Wiring, unit: ir.Expr) -> ir.Var:
        shift = procedure.variable(f"{wiring.name}_shift", 0)
        # The loop may go beyond the links, if a check in its body sees to that.
        with procedure.if_(~ir.op("outside", loop.first, ir.link("link_count", wiring, unit))):
            first = addressing.table(procedure, wiring, "run_ptr", unit)
            found = addressing.run_of(procedure, wiring, unit, first, loop.first)
            procedure.assign(shift, addressing.table(procedure, wiring, "run_shift", found))
            cut(procedure, loop, addressing.table(procedure, wiring, "run_end", found))
        return shift

    def change(code: ir.Expr) -> ir.Expr:
        if not (
            isinstance(code, ir.Link) and code.wiring.addressing == "runs" and code.args[1:] == (loop.index,)
        ):
            return code
        unit = code.args[0]
        if not changing.isdisjoint(unit.variables):
            return code
        return loop.index + ir.op("shared", shift_of(code.wiring, unit))

    with procedure.into(head := ir.Draft(loop.head)):
        return loop.but(body=replaced(loop.body, change), head=ir.frozen(head))
