"""Integers that a loop only adds to. A segment can sum its terms without checks, and often in 32 bits."""

from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr

#: A speculative loop keeps integers within this many bits, so that a segment's worth of them can be summed.
TERM_BITS = 52


@dataclass
class Sum:
    """`total` is carried by the loop, and `family` has it and the variables that hold it plus some terms."""

    total: ir.Var
    family: frozenset[Expr]
    #: The most that one iteration can add or take away.
    step: int = 0

    @classmethod
    def of(cls, total: ir.Var, body: ir.Body) -> "Sum":
        family: set[Expr] = {total}
        for node in ir.walk(body):
            if isinstance(node, ir.Assign) and not family.isdisjoint(node.value.variables):
                family.add(node.target)
        return cls(total, frozenset(family))

    def is_kept_to(self, node: ir.Statement) -> bool:
        """Whether a statement does nothing with the sum but add to it, or check that for overflow."""
        if isinstance(node, ir.Assign) and node.target in self.family:
            return node.target.type is self.total.type and self.terms(node.value) is not None
        if isinstance(node, ir.Check):
            return self.is_free(node.bad) or self.terms(node.bad) is not None
        return all(map(self.is_free, node.reads))

    def terms(self, code: Expr) -> list[Expr] | None:
        """What `code` adds to a member of the family, or None if it is not such a sum."""
        if isinstance(code, ir.Var):
            return [] if code in self.family else None
        match code:
            case ir.Op("+" | "-" | "add_overflows" | "sub_overflows" as name, (a, b)):
                if self.is_free(a) and name in ("+", "add_overflows"):
                    a, b = b, a
                earlier = self.terms(a) if self.is_free(b) else None
                return None if earlier is None else [*earlier, b]
            case ir.Op("select", (test, yes, no)) if self.is_free(test):
                either = self.terms(yes), self.terms(no)
                return None if either[0] is None or either[1] is None else either[0] + either[1]
        return None

    def is_free(self, code: Expr) -> bool:
        return self.family.isdisjoint(code.variables)

    @property
    def type(self) -> ir.Scalar:
        """32 bits fill twice the lanes, if a segment of useful length fits them."""
        return ir.NARROW[32] if 256 * self.step < 2**31 else ir.INT

    @property
    def longest(self) -> int:
        """The longest segment whose sum cannot overflow, or 0."""
        return ((1 << min(self.type.bits - 1, 62)) - 1) // max(self.step, 1) // 128 * 128

    def partial(self, code: Expr) -> Expr:
        """A sum that starts from zero at the segment, in place of one that starts from the total."""
        if isinstance(code, ir.Var) and code in self.family:
            return ir.Var(f"{code.name}.part", self.type)
        if self.is_free(code):
            return code if code.type is ir.BOOL else ir.convert(code, self.type)
        assert isinstance(code, ir.Op)
        return ir.op(code.name, *map(self.partial, code.args))

    def rewritten(self, body: ir.Body) -> ir.Body:
        def change(node: ir.Statement) -> ir.Statement:
            if isinstance(node, ir.Assign) and node.target in self.family:
                return node.but(target=self.partial(node.target), value=self.partial(node.value))
            return node

        return ir.rewritten(body, change)


def sums_in(body: ir.Body, carried: list[ir.Var]) -> list[Sum]:
    nodes = ir.walk(body)
    return [
        chain
        for chain in (Sum.of(total, body) for total in carried if total.type is ir.INT)
        if chain.family.isdisjoint(set(carried) - {chain.total}) and all(map(chain.is_kept_to, nodes))
    ]
