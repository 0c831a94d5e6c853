"""Telling LLVM how to run each loop."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import features, is_short
from jlayer_py.compiler.passes.editing import each_loop
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    def change(loop: ir.Loop) -> ir.Loop:
        if loop.hint is not ir.Hint.ANY:
            return loop
        return loop.but(hint=ir.Hint.SCALAR if is_short(loop) else for_body(loop.body))

    return each_loop(body, change)


def for_body(body: ir.Body) -> ir.Hint:
    found = features(body)
    if "loop" in found or ("scattered" in found and "maths" not in found):
        return ir.Hint.SCALAR
    if "scattered" in found:
        return ir.Hint.MASKED
    return ir.Hint.VECTOR if "maths" in found else ir.Hint.TWO_VECTORS
