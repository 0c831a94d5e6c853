"""Expressions and memory in lanes.

A value is uniform (a plain number, the same for all lanes), a `ramp` (which grows by a step from each lane to
the next), or any other `Lanes`. So an index decides between one load for all, a row, and a gather.
"""

from collections.abc import Mapping

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.divergence import Divergence
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.procedure import Procedure

_ZERO, _ONE = ir.expr(0), ir.expr(1)
_MARKS = ("scattered", "strided", "nearby", "shared")
_DIVISIONS = ("//", "%", "quotient", "remainder")
#: Vectors of up to this size are picked apart by shuffles. The words of stack that all lanes may use.
_MOST_INTERLEAVED, _MOST_PRIVATE = 4, 6000


class Refusal(Exception):
    """The loop cannot run in lanes. The message says why, as `explain` prints it."""


def _folded(name: str, a: Expr, b: Expr) -> Expr:
    """A lane that is masked off may overflow, so this arithmetic wraps."""
    if isinstance(a, ir.Literal) and isinstance(b, ir.Literal):
        exact = {"add": a.value + b.value, "sub": a.value - b.value, "mul": a.value * b.value}[name]
        if ir.MIN <= exact <= ir.MAX:
            return ir.expr(exact)
    return op(f"{name}_wrapping", a, b)


def ramp_parts(value: Expr) -> tuple[Expr, Expr] | None:
    """The first lane of an integer, and its step, if it has one."""
    if isinstance(value, ir.Op) and value.name == "ramp":
        return value.args[0], value.args[1]
    return (value, _ZERO) if value.type is ir.INT else None


def is_row(index: Expr) -> bool:
    """Whether the lanes' elements lie together."""
    return isinstance(index, ir.Op) and (
        index.name == "interleaved" or ramp_parts(index) == (index.args[0], _ONE)
    )


def _line(code: Expr, index: ir.Var) -> tuple[int, int] | None:
    """The constants for which `code` is `index * size + at`."""
    if isinstance(code, ir.Literal) or code == index:
        return (0, int(code.value)) if isinstance(code, ir.Literal) else (1, 0)
    if isinstance(code, ir.Op) and code.name in ("+", "*"):
        match [_line(arg, index) for arg in code.args]:
            case [(a, b), (c, d)] if code.name == "+":
                return a + c, b + d
            case [(a, b), (c, d)] if not a * c:
                return a * d + b * c, b * d
    return None


class Values:
    """`own` has the arrays in which each iteration owns so many elements, at its index."""

    def __init__(
        self, procedure: Procedure, body: ir.Body, index: ir.Var, count: int, own: Mapping[Expr, int]
    ) -> None:
        self.procedure, self.index, self.count, self.own = procedure, index, count, own
        self.divergence, self.formulas = Divergence(body, index), Formulas(body, index)
        #: The index of the first lane, and the lanes that have reached this point.
        self.base, self.active = procedure.name("base"), procedure.name("active", ir.Lanes(ir.BOOL, count))
        self.names: dict[ir.Var, Expr] = {index: self.ramp(self.base, _ONE)}
        self.numbers = self.ramp(_ZERO, _ONE)
        #: The variables that are mostly uniform. See `mostly`.
        self.shared: dict[Expr, tuple[Expr, Expr]] = {}
        #: Whether some lane is sure to be active here, and whether the code here is that of every lane.
        self.certain, self.whole = True, True
        self.private_words = 0

    def give_up(self, bad: Expr) -> None:
        """Leave these iterations to the plain loop, if `bad` holds in an active lane."""
        raise NotImplementedError

    def require_a_lane(self) -> None:
        """Skip what follows if no lane is active."""
        raise NotImplementedError

    def ramp(self, first: Expr, step: Expr) -> Expr:
        return first if step == _ZERO else op("ramp", first, step, gives=ir.Lanes(ir.INT, self.count))

    def spread(self, value: ir.Operand) -> Expr:
        return ir.spread(value, self.count)

    def among_active(self, test: ir.Operand) -> Expr:
        """Not `&`: lanes that wait hold any values, and LLVM would let undefined ones spoil the result."""
        return select(self.active, test, False)

    def variable(self, name: ir.Var) -> ir.Var:
        """What holds a variable of the plain loop here. Those that the loop only reads are themselves."""
        if name not in self.names and name in self.formulas.counts:
            if (varies := name in self.divergence.varying) and not isinstance(name.type, ir.Scalar):
                raise Refusal("it chooses between arrays")
            self.names[name] = self.procedure.name(name.name, self.spread(name).type if varies else name.type)
        found = self.names.get(name, name)
        assert isinstance(found, ir.Var)
        return found

    def value(self, code: Expr) -> Expr:
        if isinstance(code, ir.Var):
            return self.names.get(code) or self.variable(code)
        if isinstance(code, ir.Load):
            return self._load(code)
        if not isinstance(code, ir.Op):
            return code
        if ir.OPERATIONS[code.name].effect is ir.Effect.CHANGE:
            raise Refusal(
                "it draws from a Generator" if code.name == "draw" else "it makes an array of varying length"
            )
        if code.name in _MARKS:
            certain, self.certain = self.certain, self.certain or _is_known_link(code)
            value, self.certain = self.value(code.args[0]), certain
            return value
        if code.name == "branch_rarely":
            self.give_up(self.value(code.args[0]))
            return self.value(code.args[2])
        return self._operation(code, [self.value(arg) for arg in code.args])

    def _operation(self, code: ir.Op, args: list[Expr]) -> Expr:
        name, varies = code.name, any(isinstance(arg.type, ir.Lanes) for arg in args)
        if name == "stack":
            assert isinstance(code.args[0], ir.Literal)
            self.private_words += (words := int(code.args[0].value) * self.count)
            if self.private_words > _MOST_PRIVATE:
                raise Refusal("its temporary arrays are large")
            return op(name, words, gives=code.type)
        if private := [self.divergence.is_private(a) for a in code.args if isinstance(a.type, ir.Pointer)]:
            if varies or (any(private) and not (all(private) and name in ("select", "convert"))):
                raise Refusal("it chooses between arrays")
        if name == "greatest_lane":
            return op(name, select(self.active, args[0], ir.MIN)) if varies else args[0]
        if name in _DIVISIONS and code.type is ir.INT and not isinstance(args[1], ir.Literal):
            # A divisor has been checked only for the active lanes.
            if varies or not self.certain:
                args[1] = select(self.active if varies else op("any_lane", self.active), args[1], 1)
        if not varies:
            return code.with_operands(tuple(args))
        if name == "branch":
            raise Refusal("it tests conditions in turn")
        if name == "mul_overflows":
            # SIMD has no exact test. A false alarm only leaves the work to the plain loop.
            return op("fabs", ir.convert(args[0], ir.FLOAT) * ir.convert(args[1], ir.FLOAT)) >= 2.0**62
        match name, *map(ramp_parts, args):
            case "+" | "-", (a, a_step), (b, b_step):
                how = "add" if name == "+" else "sub"
                return self.ramp(_folded(how, a, b), _folded(how, a_step, b_step))
            case "*", (a, a_step), (b, b_step) if _ZERO in (a_step, b_step):
                step = _folded("mul", a, b_step) if a_step == _ZERO else _folded("mul", a_step, b)
                return self.ramp(_folded("mul", a, b), step)
        return op(name, *args, gives=code.type if ir.OPERATIONS[name].gives is None else None)

    def mostly(self, code: Expr) -> tuple[Expr, Expr] | None:
        """For an index that is mostly uniform: that number, and the test for when it is not."""
        match code:
            case ir.Var() if code in self.shared:
                return self.shared[code]
            case ir.Var() | ir.Literal() if not self.divergence.varies(code):
                return self.value(code), ir.expr(False)
            case ir.Op("shared", (ir.Var() as name,)) if self.divergence.varies(name):
                first = op("first_lane", lanes := self.value(name))
                return first, op("any_lane", lanes.ne(first))
            case ir.Op("+" | "*" as name, (a, b)) if (left := self.mostly(a)) and (right := self.mostly(b)):
                return _folded("add" if name == "+" else "mul", left[0], right[0]), left[1] | right[1]
        return None

    def place(self, pointer: Expr, index: Expr) -> tuple[Expr, bool]:
        """An index for all lanes, and whether even those that wait may use it."""
        if self.divergence.is_private(pointer):
            at = self.value(index)
            if at.type is ir.INT:
                first = _folded("mul", at, ir.expr(self.count))
                return self.ramp(first, _ONE), self.certain or isinstance(at, ir.Literal)
            return at * self.count + self.numbers, False
        if size := self.own.get(pointer):
            line = _line(formula, self.index) if (formula := self.formulas.moving(index)) else None
            if line and line[0] == size and 0 <= line[1] < size:
                first = self.base * size
                if 1 < size <= _MOST_INTERLEAVED:
                    return op("interleaved", first, size, line[1], gives=self.spread(0).type), True
                return self.ramp(first + line[1], ir.expr(size)), True
        at, source = self.value(index), self.formulas.resolved(index)
        is_near = isinstance(source, ir.Op) and source.name == "nearby"
        safe = self.whole or (is_near and (self.certain or _is_known_link(source)))
        return at, safe and ramp_parts(at) is not None

    def _load(self, code: ir.Load) -> Expr:
        pointer, (index, safe) = self.value(code.pointer), self.place(code.pointer, code.index)
        if index.type is ir.INT:
            value = ir.load(pointer, index, code.alias_class)
            is_due = op("any_lane", self.active)
            return value if self.certain else op("branch", is_due, value, ir.zero(code.type))
        if not (safe or is_row(index)):
            self.require_a_lane()
        if safe or not is_row(index):
            # Few processors gather under a mask. The lanes that wait read element 0, which must exist.
            value = ir.load(pointer, index if safe else select(self.active, index, 0), code.alias_class)
        else:
            value = ir.load(pointer, op("masked", index, self.active), code.alias_class)
        if (
            self.certain
            and not self.divergence.is_private(code.pointer)
            and (usual := self.mostly(code.index))
        ):
            return op(
                "branch_rarely", usual[1], value, self.spread(ir.load(pointer, usual[0], code.alias_class))
            )
        return value


def _is_known_link(code: Expr) -> bool:
    """Whether `code` is the source of a link that every unit of the segment has."""
    match code:
        case ir.Op("nearby", (_, ir.Literal(link), ir.Literal(count))):
            return 0 <= link < count
    return False
