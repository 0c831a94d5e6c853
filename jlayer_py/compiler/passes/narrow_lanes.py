"""Working on a speculative loop's data in the narrowest integers that hold it, to fill more lanes."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.ranges import Range, bits
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not any(isinstance(node, ir.Loop) and node.before for node in ir.walk(body)):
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
        if (
            not self.formulas
            or code.name not in ("+", "-", "*", *ir.COMPARISONS)
            or code.args[0].type is not ir.INT
        ):
            return code
        needed = max(map(bits, (*operands, result)))
        narrow = next((kind for width, kind in ir.NARROW.items() if needed <= width), None)
        # What follows from the index is for addresses, which LLVM must be able to see through.
        if narrow is None or self.formulas.moving(code) is not None:
            return code
        return ir.convert(ir.op(code.name, *(ir.convert(arg, narrow) for arg in code.args)), code.type)
