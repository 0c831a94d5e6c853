"""Changes to loops that several passes make."""

from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.procedure import Procedure, Sweep

#: The longest segment for which something is kept on the stack, and the longest of all.
BLOCK, LONG_BLOCK = 1024, 16384

Change = Callable[[ir.Loop], ir.Statement | ir.Body]


def each_loop(body: ir.Body, change: Change) -> ir.Body:
    """`body` with `change` applied to each `Loop`, from the inside out."""
    return ir.rewritten(body, lambda node: change(node) if isinstance(node, ir.Loop) else node)


def unit_loop(body: ir.Body, change: Change) -> ir.Body:
    """`body` with `change` applied to the loop over units, if it has one."""
    nodes = list(ir.flatten(body))
    for place, node in enumerate(nodes):
        if isinstance(node, ir.Loop) and node.over_units:
            return (*nodes[:place], *ir.frozen([change(node)]), *nodes[place + 1 :])
    return body


def replaced(body: ir.Body, change: Callable[[ir.Expr], ir.Expr]) -> ir.Body:
    """`body` with `change` applied to each node of each expression."""
    return ir.rewritten(body, lambda node: node.with_reads(lambda code: code.rewritten(change)))


def at_top(sweep: Sweep, body: ir.Body, statements: ir.Body) -> ir.Body:
    """The body of the loop over units, with `statements` as early as the unit is known."""
    nodes = list(ir.flatten(body))
    found = (
        at + 1 for at, node in enumerate(nodes) if isinstance(node, ir.Assign) and node.target == sweep.unit
    )
    place = next(found, 0)
    return (*nodes[:place], *ir.frozen(statements), *nodes[place:])


def cut(procedure: Procedure, loop: ir.Loop, end: ir.Expr) -> None:
    """In a loop's head, end the segment no later than `end`."""
    procedure.assign(loop.end, ir.op("min", loop.end, end))
