"""Changes to loops that several passes make."""

from collections.abc import Callable, Iterable, Mapping

from jlayer_py.compiler import ir
from jlayer_py.compiler.procedure import Procedure, Sweep

#: The longest segment for which something is kept on the stack, and the longest of all.
BLOCK, LONG_BLOCK = 1024, 16384
#: A second version of a longer body would double a wait that is long already.
MOST_STATEMENTS = 1000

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


def renamed(body: ir.Body, names: Mapping[ir.Var, ir.Var]) -> ir.Body:
    def change(node: ir.Statement) -> ir.Statement:
        node = node.with_reads(lambda code: ir.substitute(code, names))
        if isinstance(node, ir.For):
            return node.but(index=names.get(node.index, node.index))
        return node.but(target=names.get(node.target, node.target)) if isinstance(node, ir.Assign) else node

    return ir.rewritten(body, change)


def copied(procedure: Procedure, loop: ir.Loop, local: Iterable[ir.Var]) -> ir.Loop:
    """A loop that can stand beside this one: its `local` variables and its blocks have new names."""
    names = {old: procedure.name(old.name, old.type) for old in sorted(local, key=lambda old: old.name)}
    labels, nodes = dict[str, str](), ir.walk([loop])
    for node in nodes:
        if isinstance(node, ir.Loop):
            twin = node.but(index=names.get(node.index, node.index))
            names |= {node.first: twin.first, node.end: twin.end}
            labels[node.label] = twin.label
        elif isinstance(node, ir.Block):
            labels[node.label] = procedure.label(node.label)
    procedure.bounds |= {new: procedure.bounds[old] for old, new in names.items() if old in procedure.bounds}
    (twin_loop,) = ir.rewritten(
        renamed([loop], names),
        lambda node: (
            node.but(label=labels.get(node.label, node.label))
            if isinstance(node, ir.Block | ir.Leave)
            else node
        ),
    )
    assert isinstance(twin_loop, ir.Loop)
    return twin_loop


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
