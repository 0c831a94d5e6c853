"""Working on data in the narrowest integers that hold it, to fill more lanes."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.ranges import Range, Ranges, bits, common
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.procedure import Procedure


def narrowed(code: ir.Op, operands: list[Range], result: Range, formulas: Formulas) -> ir.Expr:
    is_whole = bool(code.args) and code.args[0].type is ir.INT
    to_float = code.name == "convert" and code.type is ir.FLOAT
    if not is_whole or not (to_float or code.name in ("+", "-", "*", *ir.COMPARISONS)):
        return code
    # Only AVX-512 converts wider integers to floats.
    needed = max(32, bits(operands[0])) if to_float else max(map(bits, (*operands, result)))
    narrow = next((kind for width, kind in ir.NARROW.items() if needed <= width), None)
    # What follows from the index is for addresses, which must stay plain to see.
    if narrow is None or formulas.moving(code) is not None:
        return code
    args = [ir.convert(arg, narrow) for arg in code.args]
    return ir.convert(args[0] if to_float else ir.op(code.name, *args), code.type.each)


class Narrower(Simplifier):
    """It also learns from tests, so that `n += 1` needs no check under `while n < limit`."""

    def __init__(self, procedure: Procedure, ranges: Ranges, formulas: Formulas) -> None:
        super().__init__(procedure, ranges)
        self.formulas = formulas

    def operation(self, code: ir.Op, operands: list[Range], result: Range) -> ir.Expr:
        return narrowed(code, operands, result, self.formulas)

    def assume(self, test: ir.Expr) -> None:
        match test:
            case ir.Op("&", (a, b)):
                self.assume(a)
                self.assume(b)
            case ir.Op("<" | ">" as name, (ir.Var() as value, limit)) if value.type is ir.INT:
                lo, hi = self.ranges.of(limit)
                known = (ir.MIN, hi - 1) if name == "<" else (lo + 1, ir.MAX)
                self.ranges.set(value, common(known, self.ranges.of(value)))
