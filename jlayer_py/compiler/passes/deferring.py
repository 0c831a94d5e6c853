"""The body of a loop without its checks: each is made before the segment, or only noted in a flag."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas, is_linear
from jlayer_py.compiler.analysis.ranges import OVERFLOWS, Range, Ranges, bits, common, of_width
from jlayer_py.compiler.analysis.shape import may_change, reached, written_classes
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.partial_sums import TERM_BITS, sums_in
from jlayer_py.compiler.procedure import Procedure


class Abandon(Exception):
    """The loop's checks cannot be taken out of it."""


class Deferrer(Simplifier):
    def __init__(self, procedure: Procedure, ranges: Ranges, loop: ir.Loop, body: ir.Body) -> None:
        super().__init__(procedure, ranges)
        self.outer, self.formulas = loop, Formulas(body, loop.index)
        self.carried = [variable for variable in self.formulas.counts if variable in ranges.known]
        self.sums = sums_in(body, self.carried)
        #: What must all be false before the segment, in order. One may make the next safe to evaluate.
        self.objections: dict[Expr, None] = {}
        self.flag, self.has_deferred = procedure.name("failed", ir.BOOL), False
        self.truncated: set[ir.Var] = set()
        with ranges.aside():
            self.result: ir.Body = self.body(body)
        if self.has_deferred:
            self._require_safe_addresses()

    def requires(self, bad: Expr) -> bool:
        """Rule out `bad` before the segment, if it is the same throughout."""
        if (formula := self.formulas.invariant(bad)) is not None:
            self.objections[formula] = None
        return formula is not None

    def defer(self, bad: Expr) -> None:
        if not self.requires(bad):
            self.has_deferred = True
            self.procedure.assign(self.flag, self.flag | bad)

    def requires_within(self, index: Expr, length: Expr) -> bool:
        """Check before the segment that `index` stays within `length`, if it moves in step with the loop."""
        loop, code, size = self.outer, self.formulas.moving(index), self.formulas.invariant(length)
        if (
            code is None
            or size is None
            or loop.index not in code.variables
            or not is_linear(code, loop.index)
        ):
            return False
        for end in (loop.first, loop.end - 1):
            self.objections[op("outside", ir.substitute(code, {loop.index: end}), size)] = None
        return True

    def operation(self, code: ir.Op, operands: list[Range], result: Range) -> Expr:
        if code.name != "branch_rarely":
            return code
        self.defer(code.args[0])
        return code.args[2]

    def statement(self, node: ir.Statement) -> None:
        if isinstance(node, ir.For | ir.While | ir.Return):
            raise Abandon
        if isinstance(node, ir.Assign):
            match node.value:
                case ir.Op("wrapped", (index, length)) if self.requires_within(index, length):
                    node = node.but(value=index)
                    if node.target in self.formulas.definitions:
                        self.formulas.define(node.target, index)
            for total in (total for total in self.sums if node.target in total.family):
                for term in total.terms(node.value) or ():
                    self.narrow(term, TERM_BITS)
                    total.step += max(map(abs, self.ranges.of(term)))
        super().statement(node)

    def branch(self, node: ir.If) -> None:
        if node.rarely and not isinstance(node.test, ir.Literal):
            self.defer(node.test)
            node = node.but(test=ir.expr(False))
        super().branch(node)

    def check(self, node: ir.Check) -> None:
        bad = node.bad
        if isinstance(bad, ir.Literal):
            raise Abandon
        if not all(total.is_free(bad) for total in self.sums) or self.requires(bad):
            return
        match bad:
            case ir.Op(name, (a, b)) if name in OVERFLOWS:
                self.make_room(OVERFLOWS[name], a, b)
                if self.expression(bad) != ir.expr(False):
                    raise Abandon
            case ir.Op("outside", (index, length)) if self.requires_within(index, length):
                pass
            case _ if node.deferrable:
                self.defer(bad)
            case _:
                raise Abandon

    def make_room(self, operator: str, a: Expr, b: Expr) -> None:
        """Take the operands to be so small that the result cannot overflow."""
        if operator != "*":
            self.narrow(a, TERM_BITS)
            self.narrow(b, TERM_BITS)
        else:
            self.narrow(
                a, TERM_BITS // 2 if a == b else max(TERM_BITS - bits(self.ranges.of(b)), TERM_BITS // 2)
            )
            self.narrow(b, max(TERM_BITS - bits(self.ranges.of(a)), 2))

    def narrow(self, value: Expr, width: int) -> None:
        """Take `value` to fit `width` bits. The segment is run again, exactly, if it does not."""
        values = self.ranges.of(value)
        if bits(values) <= width or not isinstance(value, ir.Var):
            return
        small = ir.low_bits(value, width)
        if self.requires(small.ne(value)):
            self.ranges.set(value, common(values, of_width(width)))
            return
        # Truncating keeps the range true even when the guess is wrong.
        self.defer(small.ne(value))
        self.procedure.assign(value, small)
        self.ranges.set(value, of_width(width))
        self.truncated.add(value)

    def _require_safe_addresses(self) -> None:
        """After a check that would have failed, numbers may be out of range. No index or divisor may be."""
        nodes, written = list(reached(self.result)), written_classes(self.result)
        suspect, count = set(self.truncated), -1

        def is_suspect(code: Expr) -> bool:
            return any(
                part in suspect
                if isinstance(part, ir.Var)
                else may_change(part, written) and part.type is ir.INT
                if isinstance(part, ir.Load)
                else isinstance(part, ir.Op) and part.name == "convert" and part.args[0].type is ir.FLOAT
                for part in code.walk()
            )

        while count != (count := len(suspect)):
            for node, tests in nodes:
                if isinstance(node, ir.Assign) and node.target not in suspect:
                    joins = tests if self.formulas.counts[node.target] > 1 else ()
                    suspect.update([node.target] if any(map(is_suspect, (node.value, *joins))) else [])
        for node, _ in nodes:
            places = [node.pointer, node.index] if isinstance(node, ir.Store) else []
            for part in (part for code in node.reads for part in code.walk()):
                if isinstance(part, ir.Load):
                    places += part.operands
                elif isinstance(part, ir.Op) and part.name in ("quotient", "remainder"):
                    places.append(part.args[1])
            if any(map(is_suspect, places)):
                raise Abandon
