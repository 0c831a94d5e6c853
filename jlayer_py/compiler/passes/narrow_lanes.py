"""Giving speculative loops narrow integers, as the lanes have."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.ranges import Range
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.simd.narrowing import narrowed
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not any(isinstance(node, ir.Loop) and node.before and not node.resume for node in ir.walk(body)):
        return body
    return _Narrower.of_kernel(procedure).body(body)


class _Narrower(Simplifier):
    #: Those of the speculative loop that is being rewritten.
    formulas: Formulas | None = None

    def loop(self, loop: ir.For) -> None:
        self.formulas = None if isinstance(loop, ir.Loop) else Formulas(loop.body, loop.index)
        super().loop(loop)
        self.formulas = None

    def operation(self, code: ir.Op, operands: list[Range], result: Range) -> ir.Expr:
        return narrowed(code, operands, result, self.formulas) if self.formulas else code
