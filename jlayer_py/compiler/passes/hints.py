"""Telling LLVM how to run each loop."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import escapes, features, is_short, waits_for
from jlayer_py.compiler.passes.editing import each_loop
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    def change(loop: ir.Loop) -> ir.Loop:
        if loop.hint is not ir.Hint.ANY:
            return loop
        return loop.but(hint=ir.Hint.SCALAR if is_short(loop) else for_body(loop.body))

    body = each_loop(body, change)
    if procedure.sweep:
        inner = [
            (() if node.resume else node.body) if isinstance(node, ir.Loop) and node.over_units else node
            for node in ir.flatten(body)
        ]
        procedure.along |= any(map(_has_simd, ir.walk(inner)))
    return body


def _has_simd(node: ir.Statement) -> bool:
    if not isinstance(node, ir.For) or getattr(node, "resume", None):
        return isinstance(node, ir.For)
    is_stopped = {"check", "call", "draw"} & features(node.body) or escapes(node.body)
    return node.hint is not ir.Hint.SCALAR and not (is_stopped or waits_for(node))


def for_body(body: ir.Body) -> ir.Hint:
    found = features(body)
    if "loop" in found or ("scattered" in found and "maths" not in found):
        return ir.Hint.SCALAR
    if "scattered" in found:
        return ir.Hint.MASKED
    return ir.Hint.VECTOR if "maths" in found else ir.Hint.TWO_VECTORS
