"""Writing out how a long sum of floats groups its terms. `storage/sums.py` defines that.

A loop with `add_regrouped` becomes two: one over the whole blocks of terms, which adds each to its partial
sum, and one that adds the remaining terms in order.
"""

from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.divergence import runs_alone
from jlayer_py.compiler.analysis.shape import features, reached
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes.editing import copied
from jlayer_py.compiler.procedure import PRIVATE, Procedure
from jlayer_py.storage.sums import PARTS, SHORTEST


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    return _written_out(procedure, body, lambda _: False)


def written_out(procedure: Procedure, body: ir.Body, may_reorder_checks: bool) -> ir.Body:
    """For code that gets no SIMD along its links. Pure terms come one partial sum at a time."""

    def can_reorder(loop: ir.Loop) -> bool:
        can_fail = not {"check", "return"}.isdisjoint(features(loop.body))
        return not loop.is_segmented and _is_pure(loop.body) and (may_reorder_checks or not can_fail)

    return _written_out(procedure, body, can_reorder)


def step_of(loop: ir.Loop) -> ir.Assign | None:
    """The statement that adds a term to a loop's grouped sum, if it has one."""
    steps = (node for node, _ in reached(loop.body) if isinstance(node, ir.Assign))
    return next((node for node in steps if getattr(node.value, "name", "") == "add_regrouped"), None)


def with_step(loop: ir.Loop, *statements: ir.Statement) -> ir.Loop:
    step = step_of(loop)
    return loop.but(body=ir.rewritten(loop.body, lambda node: statements if node is step else node))


def in_order(loop: ir.Loop) -> ir.Loop:
    step = step_of(loop)
    return with_step(loop, step.but(value=op("+", *step.value.operands))) if step else loop


def end_of_blocks(loop: ir.Loop) -> Expr:
    length = op("sub_wrapping", op("max", loop.stop, loop.start), loop.start)
    return op("add_wrapping", loop.start, ir.select(op("outside", length, SHORTEST), length & -PARTS, 0))


def _written_out(procedure: Procedure, body: ir.Body, can_reorder: Callable[[ir.Loop], bool]) -> ir.Body:
    seen = set(ir.PARAMETERS)

    def rewritten(inner: ir.Body) -> ir.Body:
        with procedure.into(written := ir.Draft()):
            for node in ir.flatten(inner):
                if runs_alone(node):
                    procedure.add(node)
                elif isinstance(node, ir.Loop) and not node.over_units and step_of(node):
                    with procedure.into(both := ir.Draft()):
                        _split(procedure, node, set(ir.assigned([node])) - seen, can_reorder(node))
                    procedure.add(rewritten(ir.frozen(both)))
                else:
                    seen.update([node.target] if isinstance(node, ir.Assign) else [])
                    procedure.add(node.with_bodies(rewritten))
        return ir.frozen(written)

    return rewritten(body)


def _split(procedure: Procedure, loop: ir.Loop, local: set[ir.Var], part_by_part: bool) -> None:
    edge, blocks = procedure.variable("edge", end_of_blocks(loop)), copied(procedure, loop, local)
    step = step_of(blocks)
    assert step
    total, term = step.value.operands
    assert isinstance(total, ir.Var)
    with procedure.if_(edge > loop.start):
        parts = procedure.variable("parts", op("stack", PARTS, gives=ir.Pointer("float64")))
        if part_by_part:
            _part_by_part(procedure, in_order(blocks), edge, total, parts)
        else:
            for part in range(PARTS):
                procedure.store(parts, part, 0.0, PRIVATE)
            part_of = op("part", op("sub_wrapping", blocks.index, loop.start))
            add = ir.Store(parts, part_of, ir.load(parts, part_of, PRIVATE) + term, PRIVATE, line=step.line)
            procedure.add(with_step(blocks, add, step.but(value=total)).but(stop=edge, hint=ir.Hint.SCALAR))
        sums = [ir.load(parts, part, PRIVATE) for part in range(PARTS)]
        while half := len(sums) // 2:
            sums = [low + high for low, high in zip(sums[:half], sums[half:])]
        procedure.assign(total, total + sums[0])
    procedure.add(in_order(loop).but(start=edge, most=min(loop.most, SHORTEST - 1)))


def _is_pure(body: ir.Body) -> bool:
    return not any(
        isinstance(node, ir.Store | ir.Evaluate) or (isinstance(node, ir.Assign) and not node.is_pure)
        for node in ir.walk(body)
    )


def _part_by_part(procedure: Procedure, loop: ir.Loop, edge: Expr, total: ir.Var, parts: Expr) -> None:
    """One partial sum at a time stays in a register."""
    start, part = procedure.variable("start", total), procedure.name("part")
    with procedure.for_(part, 0, PARTS, hint=ir.Hint.SCALAR):
        procedure.assign(total, 0.0)
        procedure.add(ir.For(loop.index, loop.start + part, edge, loop.body, ir.Hint.SCALAR, ir.expr(PARTS)))
        procedure.store(parts, part, total, PRIVATE)
    procedure.assign(total, start)
