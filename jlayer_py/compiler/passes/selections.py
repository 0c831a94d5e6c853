"""Running a mask or a slice as the whole layer, skipping the units that it leaves out.

A unit's neighbours in the layer are then its neighbours in the loop, which `rows` and `lanes` rely on.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.passes.editing import replaced, unit_loop
from jlayer_py.compiler.procedure import Procedure, Sweep


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    sweep = procedure.sweep
    if not (sweep and sweep.span) or sweep.in_order or sweep.order_matters:
        return body
    return unit_loop(body, lambda loop: _skipping(procedure, sweep, loop))


def _skipping(procedure: Procedure, sweep: Sweep, loop: ir.Loop) -> ir.Loop:
    facts, turn, unit = procedure.guards.fetch(f"{sweep.span}.facts"), loop.index, sweep.unit
    if not procedure.guards.holds(f"{facts}.is_dense"):
        return loop
    index = procedure.name("unit")
    body: ir.Body = ir.rewritten(
        loop.body, lambda node: () if getattr(node, "target", None) == unit else node
    )

    def change(code: ir.Expr) -> ir.Expr:
        if isinstance(code, ir.Op) and code.name == "ask":
            # Threads compare turns to find the first failure, and the index is the turn now.
            return code.with_operands((code.args[0], index, *code.args[2:]))
        return index if code == unit else code

    body = replaced(body, change)
    if turn in ir.variables_read(ir.walk(body)):
        turns = procedure.array_input("turns", f"{facts}.turns", "int64")
        body = (ir.Assign(turn, ir.load(turns, index, ir.READ_ONLY)), *body)
    chosen = procedure.array_input("chosen", f"{facts}.chosen", "bool")
    sweep.own_loads = {load.rewritten(change) for load in sweep.own_loads if turn not in load.variables}
    sweep.unit, sweep.count, sweep.in_order = (
        index,
        procedure.size_input("units", f"{sweep.store}.size"),
        True,
    )
    return loop.but(index=index, stop=sweep.count, body=[ir.If(ir.load(chosen, index, ir.READ_ONLY), body)])
