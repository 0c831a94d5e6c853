"""Writing each `Loop` as plain loops over its segments, which now and then let Python handle Ctrl-C."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import features, is_brief, is_short
from jlayer_py.compiler.ir import FUEL, op
from jlayer_py.compiler.passes.editing import BLOCK, LONG_BLOCK
from jlayer_py.compiler.procedure import Procedure
from jlayer_py.compiler.runtime.protocol import POLL
from jlayer_py.storage.sums import SHORTEST


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    return _lowered(procedure, body, None)


def spend(procedure: Procedure, iterations: ir.Operand, turn: ir.Operand) -> None:
    procedure.assign(FUEL, FUEL - iterations)
    with procedure.if_(FUEL < 0):
        procedure.assign(FUEL, procedure.ask(POLL, ir.TEAM, turn=turn))
        procedure.stop_if(FUEL < 0)


def _lowered(procedure: Procedure, body: ir.Body, turn: ir.Expr | None) -> ir.Body:
    """`turn` is the index of the loop over units, inside it."""
    with procedure.into(written := ir.Draft()):
        for node in ir.flatten(body):
            if isinstance(node, ir.Loop):
                _write(procedure, node, turn)
            elif isinstance(node, ir.While) and node.test == ir.expr(True):
                with procedure.while_(True):
                    spend(procedure, 1, turn or 0)
                    procedure.add(_lowered(procedure, node.body, turn))
            else:
                procedure.add(node.with_bodies(lambda inner: _lowered(procedure, inner, turn)))
    return ir.frozen(written)


def _write(procedure: Procedure, loop: ir.Loop, turn: ir.Expr | None) -> None:
    is_outer = "loop" in features(loop.body)
    body = _lowered(procedure, loop.body, loop.index if loop.over_units else turn)
    start, stop = procedure.variable("start", loop.start), procedure.variable("stop", loop.stop)
    if loop.prefetches and (loop.before or loop.hint is not ir.Hint.SCALAR):
        # A prefetch would stop the loop from vectorising, so it gets a loop of its own.
        procedure.add(ir.For(loop.index, start, stop, loop.prefetches, ir.Hint.SCALAR))
    else:
        body = (*loop.prefetches, *body)
    if not loop.is_segmented and (is_short(loop) or (turn and is_brief(loop))):
        if is_outer or loop.most >= SHORTEST:
            spend(procedure, op("max", stop - start, 0), turn or 0)
        procedure.add(ir.For(loop.index, start, stop, body, loop.hint, line=loop.line))
        return
    first, end, size = loop.first, loop.end, min(loop.longest, BLOCK if is_outer else LONG_BLOCK)
    length = loop.length or ir.expr(size)
    procedure.assign(first, start)
    with procedure.while_(first < stop):
        left = op("sub_wrapping", stop, first)
        procedure.assign(
            end, ir.select(op("outside", left, length + 1), op("add_wrapping", first, length), stop)
        )
        procedure.add(loop.head)
        spend(procedure, end - first, first if loop.over_units else turn or 0)
        exact = ir.For(loop.index, loop.resume or first, end, body, loop.hint, line=loop.line)
        before = _lowered(procedure, loop.before, first if loop.over_units else turn)
        procedure.add(ir.Block(loop.label, (*before, exact)))
        procedure.assign(first, end)
