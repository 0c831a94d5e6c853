"""A rough estimate of how long code takes, to choose between ways of running it. An addition costs 1."""

from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import features, is_short, waits_for_a_sum

#: The iterations of a loop whose length is not known.
_USUAL_LENGTH = 32
#: For each lane: a load or store at an index of its own, and the operations that SIMD does not have.
_GATHER, _ONE_BY_ONE = 6, dict.fromkeys(("//", "%", "quotient", "remainder"), 20)
_ONE_BY_ONE |= dict.fromkeys(ir.C_FUNCTIONS, 80)
_WEIGHTS = {"/": 16, "sqrt": 24, "philox": 35, **dict.fromkeys(ir.POLYNOMIALS, 40)}
_WEIGHTS |= dict.fromkeys(("scattered", "strided", "nearby", "shared", "masked", "ramp", "broadcast"), 0)
_WEIGHTS |= {"interleaved": 0, "convert": 0, "add_regrouped": 2}


def is_costly(body: ir.Body) -> bool:
    """Whether SIMD gains on `body` even if its loads and sums go lane by lane."""
    return not {"maths", "/", "sqrt", "philox"}.isdisjoint(features(body))


@dataclass(frozen=True)
class Costs:
    """`lanes` is how many of the body's numbers fill a register."""

    lanes: int = 1

    def of(self, body: ir.Body) -> float:
        return sum(map(self._statement, ir.flatten(body)))

    def _statement(self, node: ir.Statement) -> float:
        if isinstance(node, ir.Check):
            return 1 + self._expression(node.bad)
        own = sum(map(self._expression, node.reads))
        match node:
            case ir.Store(_, index):
                return own + self._access(index)
            case ir.If(_, body, orelse, rarely):
                return own + 2 + (self.of(orelse) if rarely else (self.of(body) + self.of(orelse)) * 0.6)
            case ir.For() | ir.While():
                head = self.of(node.head) if isinstance(node, ir.Loop) else 0
                return own + head + _length(node) * (1 + self.of(node.body)) / self._gain(node)
        return own + sum(map(self.of, node.bodies.values()))

    def _gain(self, loop: ir.For | ir.While) -> float:
        """How much quicker a loop of the plain code is for having its own iterations in lanes."""
        if not isinstance(loop, ir.Loop) or loop.hint is ir.Hint.SCALAR or is_short(loop):
            return 1
        found = features(loop.body)
        if {"loop", "call"} & found or any(isinstance(node, ir.Leave) for node in ir.walk(loop.body)):
            return 1
        waits = "add_regrouped" not in found and waits_for_a_sum(loop)
        if waits or {"scattered", "strided"} & found:
            return max(self.lanes / 3, 1) if is_costly(loop.body) else 1
        return max(self.lanes * 0.7, 1)

    def _registers(self, code: ir.Expr) -> float:
        return max(code.type.count / self.lanes, 1) if isinstance(code.type, ir.Lanes) else 1

    def _access(self, index: ir.Expr) -> float:
        match index:
            case ir.Op("masked", (inner, _)):
                return self._access(inner)
            case ir.Op("ramp", (_, ir.Literal(1))) | ir.Op("interleaved"):
                return 3 * self._registers(index)
        return _GATHER * index.type.count if isinstance(index.type, ir.Lanes) else 2

    def _expression(self, code: ir.Expr) -> float:
        if isinstance(code, ir.Op) and code.name == "branch_rarely":
            return sum(map(self._expression, code.args[::2]))
        inner = sum(map(self._expression, code.operands))
        if isinstance(code, ir.Load):
            return inner + self._access(code.index)
        if not isinstance(code, ir.Op):
            return 0
        if code.name in _ONE_BY_ONE and getattr(code.type.each, "bits", 0) == 64:
            return inner + _ONE_BY_ONE[code.name] * getattr(code.type, "count", 1)
        return inner + _WEIGHTS.get(code.name, 1) * self._registers(code)


def _length(loop: ir.For | ir.While) -> float:
    match loop:
        case ir.For(_, ir.Literal(start), ir.Literal(stop), step=ir.Literal(step)):
            return max((stop - start) / step, 0)
        case ir.For(step=ir.Literal(step)):
            return min(getattr(loop, "most", _USUAL_LENGTH), _USUAL_LENGTH) / abs(step)
    return _USUAL_LENGTH
