"""Reading a unit's own fields, and its neighbours in a stencil, at the top of the loop over units.

Under a branch, each masked load would wait for the one before, and LLVM would forget that it overlaps no
store.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import may_change
from jlayer_py.compiler.passes.editing import at_top
from jlayer_py.compiler.procedure import Procedure


def hoisted(procedure: Procedure, loop: ir.Loop, body: ir.Body) -> ir.Body:
    """`body`, a version of the loop's that has no loops itself, with those loads first."""
    sweep, formulas = procedure.sweep, Formulas(body, loop.index)
    assert sweep
    top, written = ir.Draft(), set[int]()
    early: dict[ir.Expr, ir.Var] = {}

    def once(hint: str, code: ir.Expr) -> ir.Var:
        if code not in early:
            with procedure.into(top):
                early[code] = procedure.variable(hint, code)
        return early[code]

    def is_neighbour(code: ir.Expr) -> bool:
        match code:
            case ir.Op("nearby", (source, ir.Literal(link), ir.Literal(count))):
                return 0 <= link < count and source.variables.isdisjoint(formulas.counts)
        return False

    def change(code: ir.Expr) -> ir.Expr:
        if is_neighbour(code):
            return once("source", code)
        if not isinstance(code, ir.Load) or not isinstance(code.pointer, ir.Var) or may_change(code, written):
            return code
        if code in sweep.own_loads and code.index == sweep.unit:
            return once(code.pointer.name, code)
        if code.pointer not in formulas.counts and is_neighbour(index := formulas.resolved(code.index)):
            return once(code.pointer.name, code.with_operands((code.pointer, once("source", index))))
        return code

    def statement(node: ir.Statement) -> ir.Statement:
        node = node.with_reads(lambda code: code.rewritten(change))
        written.update([node.alias_class] if isinstance(node, ir.Store) else [])
        return node.with_bodies(lambda inner: tuple(map(statement, ir.flatten(inner))))

    return at_top(sweep, tuple(map(statement, ir.flatten(body))), [top, ir.Evaluate(ir.op("anchor"))])
