"""A rough estimate of how long one unit takes, to choose between ways of running it. An addition costs 1."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.divergence import Divergence, runs_alone
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import escapes, expressions, features, is_short, waits_for

#: The iterations of a loop whose length is not known.
_USUAL_LENGTH = 16
#: A load or store; one in lanes that lie evenly apart, or anywhere; and a branch on a unit's values.
_ACCESS, _STEP, _GATHER, _BRANCH = 2, 3, 7, 3
_TOGETHER, _STEPPED, _SCATTERED = range(3)
#: What is lost because some lanes finish a loop before the others, or because its last block is not full.
_WAITING, _TAIL = 1.3, 1.5
#: The operations that SIMD does not have.
_ONE_BY_ONE = dict.fromkeys(("//", "%", "quotient", "remainder"), 16) | dict.fromkeys(
    (*ir.C_FUNCTIONS, "long_division"), 80
)
_WEIGHTS = {"/": 16, "sqrt": 24, "philox": 35, **dict.fromkeys(ir.POLYNOMIALS, 30), **_ONE_BY_ONE}
_WEIGHTS |= dict.fromkeys(("scattered", "strided", "nearby", "shared", "convert"), 0)


def is_costly(body: ir.Body) -> bool:
    """Whether SIMD gains on `body` even if its loads and sums go lane by lane."""
    if not {"maths", "philox"}.isdisjoint(features(body)):
        return True
    return sum(getattr(code, "name", "") in ("/", "sqrt") for code in expressions(body)) > 1


def runs_along(loop: ir.For | ir.While) -> bool:
    """Whether a loop in a unit can have its own iterations in lanes."""
    if not isinstance(loop, ir.Loop) or is_short(loop) or escapes(loop.body):
        return False
    found, changing = features(loop.body), set(ir.assigned([loop]))
    stores = [node for node in ir.walk(loop.body) if isinstance(node, ir.Store)]
    if {"loop", "call"} & found or any(changing.isdisjoint(store.index.variables) for store in stores):
        return False
    if "add_regrouped" not in found and waits_for(loop):
        return is_costly(loop.body) and not stores
    return is_costly(loop.body) or not {"scattered", "strided"} & found


class Costs:
    """The time of one unit at a time, on a processor that holds so many numbers in a `register`."""

    def __init__(self, register: int = 1) -> None:
        self.register = register

    def of(self, body: ir.Body) -> float:
        return sum(map(self.statement, ir.flatten(body)))

    def statement(self, node: ir.Statement) -> float:
        if isinstance(node, ir.Check):
            return self.expression(node.bad)
        own = sum(map(self.expression, node.reads))
        match node:
            case ir.Store(pointer, index):
                return own + self.access(pointer, index)
            case ir.If(_, _, orelse, rarely=True):
                return own + self.of(orelse)
            case ir.If():
                return own + self.branch(node)
            case ir.For() | ir.While():
                head = self.of(node.head) if isinstance(node, ir.Loop) else 0
                return own + head + _length(node) * self.iteration(node)
        return own + sum(map(self.of, node.bodies.values()))

    def branch(self, node: ir.If) -> float:
        return _BRANCH + (self.of(node.body) + self.of(node.orelse)) / 2

    def iteration(self, loop: ir.For | ir.While) -> float:
        if not (isinstance(loop, ir.Loop) and runs_along(loop)):
            return 1 + self.of(loop.body)
        # The rows of a sparse layout are mostly too short to be grouped.
        is_grouped = {"add_regrouped", "scattered"} & features(loop.body) == {"add_regrouped"}
        in_turn = 0 if is_grouped else len(waits_for(loop))
        return (LaneCosts(self.register, loop.body, loop.index).iteration(loop) + 4 * in_turn) * _TAIL

    def access(self, pointer: ir.Expr, index: ir.Expr) -> float:
        return _ACCESS

    def operation(self, code: ir.Op) -> float:
        return _WEIGHTS.get(code.name, 1)

    def expression(self, code: ir.Expr) -> float:
        if isinstance(code, ir.Op) and code.name == "branch_rarely":
            return sum(map(self.expression, code.args[::2]))
        inner = sum(map(self.expression, code.operands))
        if isinstance(code, ir.Load):
            return inner + self.access(code.pointer, code.index)
        return inner + self.operation(code) if isinstance(code, ir.Op) else 0


class LaneCosts(Costs):
    """A unit's share of the time, if the iterations of the loop with this `index` run in lanes.

    They are neighbours, unless they lie `apart`.
    """

    def __init__(self, register: int, body: ir.Body, index: ir.Var, apart: bool = False) -> None:
        super().__init__(register)
        self.of_index = _STEPPED if apart else _TOGETHER
        self.divergence, self.formulas = Divergence(body, index), Formulas(body, index)
        #: How many of the lanes are likely to be active.
        self.share = 1.0
        self.gathered: set[frozenset[ir.Var]] = set()

    def _spacing(self, index: ir.Expr) -> int:
        """How the lanes' elements lie."""
        code = self.formulas.resolved(index)
        if not self.divergence.varies(code):
            return _TOGETHER
        match code:
            case ir.Var() if code == self.formulas.index:
                return self.of_index
            case ir.Op("nearby", _):
                return self.of_index
            case ir.Op("shared", _):
                return self.of_index and _SCATTERED
            case ir.Op("+" | "-", parts):
                return max(map(self._spacing, parts))
            case ir.Op("*", (part, size)) if not self.divergence.varies(size):
                is_small = isinstance(size, ir.Literal) and size.value <= 4
                return max(self._spacing(part), _TOGETHER if is_small else _STEPPED)
        return _SCATTERED

    def statement(self, node: ir.Statement) -> float:
        if isinstance(node, ir.Store):  # taking lanes apart is slower than putting them together
            return super().statement(node) + self.access(node.pointer, node.index)
        if runs_alone(node):
            return (2 * _GATHER + Costs(self.register).statement(node)) * self.share
        return super().statement(node)

    def branch(self, node: ir.If) -> float:
        share = self.share
        self.share /= 2 if node in self.divergence.divergent else 1
        both, self.share = self.of(node.body) + self.of(node.orelse), share
        return (both if node in self.divergence.divergent else both / 2) + _BRANCH / self.register

    def iteration(self, loop: ir.For | ir.While) -> float:
        self.gathered = set()
        return (1 / self.register + self.of(loop.body)) * (
            _WAITING if loop in self.divergence.divergent else 1
        )

    def access(self, pointer: ir.Expr, index: ir.Expr) -> float:
        spacing = _TOGETHER if self.divergence.is_private(pointer) else self._spacing(index)
        if spacing == _SCATTERED:
            # The lanes of an index are taken apart only once.
            spacing = _STEPPED if index.variables in self.gathered else _SCATTERED
            self.gathered.add(index.variables)
        return (_ACCESS / self.register, _STEP, _GATHER)[spacing]

    def operation(self, code: ir.Op) -> float:
        is_scalar = code.name in _ONE_BY_ONE and self.divergence.varies(code)
        return super().operation(code) / (1 if is_scalar else self.register)


def _length(loop: ir.For | ir.While) -> float:
    if isinstance(loop, ir.For) and isinstance(loop.start, ir.Literal) and isinstance(loop.stop, ir.Literal):
        return max(loop.stop.value - loop.start.value, 0)
    return min(loop.most, _USUAL_LENGTH) if isinstance(loop, ir.Loop) else _USUAL_LENGTH
