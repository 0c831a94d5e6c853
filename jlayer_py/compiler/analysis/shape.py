"""What a piece of IR contains, and under which conditions each part of it runs."""

from collections.abc import Iterator

from jlayer_py.compiler import ir
from jlayer_py.storage.layouts import UNROLLED_LINKS

#: Stands for the conditions of several paths that have joined, after others left.
SOME_TEST = ir.expr(True)


def is_short(loop: ir.Loop) -> bool:
    """Whether it has too few iterations to gain from SIMD."""
    return loop.most <= UNROLLED_LINKS


def is_brief(loop: ir.Loop) -> bool:
    """Whether a loop ends before Ctrl-C is missed: it is short, or its bound is the length of an array."""
    of_array = not isinstance(loop.stop, ir.Literal) and 2**33 < loop.most <= ir.MAX_LENGTH
    return (loop.most <= 2**20 or of_array) and "loop" not in features(loop.body)


def waits_for(loop: ir.For) -> set[ir.Var]:
    """The floats that each iteration takes over from the one before."""
    unset = {name for name in ir.assigned(loop.body) if name.type is ir.FLOAT}
    found: set[ir.Var] = set()
    for node in ir.walk(loop.body):
        found |= ir.variables_read([node]) & unset
        unset -= {node.target} if isinstance(node, ir.Assign) else set()
    return found


def escapes(body: ir.Body) -> bool:
    """Whether `body` can leave a block that lies outside it."""
    nodes = ir.walk(body)
    own = {node.label for node in nodes if isinstance(node, ir.Block | ir.Loop)}
    return any(isinstance(node, ir.Leave) and node.label not in own for node in nodes)


def expressions(body: ir.Body) -> Iterator[ir.Expr]:
    """Every node of every expression."""
    return (part for node in ir.walk(body) for code in node.reads for part in code.walk())


def features(body: ir.Body) -> set[str]:
    """The operations on the usual paths, and whether those have a "loop", "check", "return" or "call".

    A rare branch counts as a check, and a polynomial as "maths".
    """
    found: set[str] = set()
    for node in ir.flatten(body):
        codes, bodies = node.reads, list(node.bodies.values())
        if isinstance(node, ir.Check) or (isinstance(node, ir.If) and node.rarely):
            found.add("check")
            codes, bodies = codes[:1], bodies[1:]
        elif isinstance(node, ir.For | ir.While | ir.Return):
            found.add("return" if isinstance(node, ir.Return) else "loop")
        for code in codes:
            is_rare = isinstance(code, ir.Op) and code.name == "branch_rarely"
            codes += code.operands[::2] if is_rare else code.operands
            if isinstance(code, ir.Op):
                found.add("check" if is_rare else _KINDS.get(code.name, code.name))
        found.update(*map(features, bodies))
    return found


_KINDS = dict.fromkeys(ir.POLYNOMIALS, "maths") | dict.fromkeys((*ir.C_FUNCTIONS, "ask"), "call")
_KINDS |= {"call_layer": "loop"}


def written_classes(body: ir.Body) -> set[int]:
    return {node.alias_class for node in ir.walk(body) if isinstance(node, ir.Store)}


def may_change(load: ir.Load, written: set[int]) -> bool:
    """Whether stores of these alias classes can change what `load` gives."""
    if load.alias_class == ir.READ_ONLY:
        return False
    return bool(written) and (not load.alias_class or not written.isdisjoint((0, load.alias_class)))


def reached(
    body: ir.Body, tests: tuple[ir.Expr, ...] = ()
) -> Iterator[tuple[ir.Statement, tuple[ir.Expr, ...]]]:
    """Each statement that lies in no loop of `body`, with the conditions that lead to it."""
    for node in ir.flatten(body):
        yield node, tests
        if isinstance(node, ir.If):
            yield from reached(node.body, (*tests, node.test))
            yield from reached(node.orelse, (*tests, ~node.test))
        elif isinstance(node, ir.Block):
            yield from reached(node.body, tests)
        if node.BODIES and escapes([node]):
            tests = (*tests, _staying(node))


def _staying(node: ir.Statement) -> ir.Expr:
    """The condition for getting past a statement that can jump elsewhere."""
    if isinstance(node, ir.If):
        for leaving, other, test in (
            (node.body, node.orelse, ~node.test),
            (node.orelse, node.body, node.test),
        ):
            if leaving and isinstance(leaving[-1], ir.Leave) and not escapes(other):
                return test
    return SOME_TEST
