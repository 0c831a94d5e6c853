"""Dropping what nothing reads, and jumps to where control goes next anyway."""

from collections.abc import Container

from jlayer_py.compiler import ir
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    # The passes may come to need a sweep's unit and count.
    sweep = procedure.sweep
    has_loops = any(isinstance(node, ir.Loop) for node in body)
    kept = sweep.unit.variables | sweep.count.variables if sweep and has_loops else frozenset()
    return tidied(body, needed(body, kept))


def needed(body: ir.Body, kept: frozenset[ir.Var] = frozenset()) -> set[ir.Var]:
    """The variables that can influence what the code does."""
    feeds: dict[ir.Var, list[ir.Var]] = {}
    pending = list(kept)
    for node in ir.walk(body):
        if isinstance(node, ir.Assign) and node.is_pure:
            feeds.setdefault(node.target, []).extend(node.value.variables)
        else:
            for code in node.reads:
                pending += code.variables
            pending += [node.end] if isinstance(node, ir.Loop) else []
    found: set[ir.Var] = set()
    while pending:
        if (variable := pending.pop()) not in found:
            found.add(variable)
            pending += feeds.get(variable, ())
    return found


def tidied(body: ir.Body, wanted: Container[ir.Var]) -> tuple[ir.Statement, ...]:
    left: set[str] = set()

    def tidy(inner: ir.Body, ending: tuple[str, ...] = ()) -> tuple[ir.Statement, ...]:
        """`ending` has the blocks that end where this body does."""
        nodes = [
            node
            for node in ir.flatten(inner)
            if not (isinstance(node, ir.Assign) and node.target not in wanted and node.is_pure)
        ]
        result: list[ir.Statement] = []
        for node in nodes:
            last = ending if node is nodes[-1] else ()
            if isinstance(node, ir.Block):
                left.discard(node.label)
                within = tidy(node.body, (*last, node.label))
                result += [node.but(body=within)] if node.label in left else within
            elif isinstance(node, ir.Leave):
                if node.label not in last:
                    left.add(node.label)
                    result.append(node)
            elif isinstance(node, ir.If):
                arms = {"body": tidy(node.body, last), "orelse": tidy(node.orelse, last)}
                result += [node.but(**arms)] if any(arms.values()) else []
            else:
                result.append(node.with_bodies(tidy))
        return tuple(result)

    return tidy(body)
