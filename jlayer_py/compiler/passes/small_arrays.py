"""Keeping a temporary array in variables, if all its indices are constants. Other passes can follow those."""

import collections

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import expressions
from jlayer_py.compiler.passes.editing import replaced
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    nodes = ir.walk(body)
    arrays = [node.target for node in nodes if isinstance(node, ir.Assign) and _is_stack(node.value)]
    if not arrays:
        return body
    parts = list(expressions(body))
    # Each mention of an array must be one of these accesses, and it must be assigned once.
    others = collections.Counter[ir.Expr]([*ir.assigned(body), *(p for p in parts if isinstance(p, ir.Var))])
    indices: dict[ir.Expr, dict[ir.Expr, None]] = {array: {} for array in arrays}
    for access in (*nodes, *parts):
        if isinstance(access, ir.Load | ir.Store) and isinstance(access.index, ir.Literal):
            if isinstance(access.pointer, ir.Var) and access.pointer in indices:
                indices[access.pointer][access.index] = None
                others[access.pointer] -= 1
    elements: dict[ir.Expr, dict[ir.Expr, ir.Var]] = {
        array: {index: procedure.name(array.name, array.type.loaded) for index in indices[array]}
        for array in arrays
        if others[array] == 1 and isinstance(array.type, ir.Pointer) and array.type.element in _EXACT
    }

    def element(access: object) -> ir.Var | None:
        if isinstance(access, ir.Load | ir.Store) and isinstance(access.pointer, ir.Var):
            return elements[access.pointer][access.index] if access.pointer in elements else None
        return None

    def change(node: ir.Statement) -> ir.Statement | ir.Body:
        if isinstance(node, ir.Assign) and node.target in elements:
            return [ir.Assign(name, ir.zero(name.type)) for name in elements[node.target].values()]
        if isinstance(node, ir.Store) and (name := element(node)):
            return ir.Assign(name, node.value, line=node.line)
        return node

    return ir.rewritten(replaced(body, lambda code: element(code) or code), change)


#: Memory of these types gives back just what was stored.
_EXACT = ("bool", "int64", "float64")


def _is_stack(code: ir.Expr) -> bool:
    return isinstance(code, ir.Op) and code.name == "stack"
