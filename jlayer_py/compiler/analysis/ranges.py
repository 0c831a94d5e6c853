"""The least and greatest value of each integer, followed through a kernel's statements in order."""

import collections
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from jlayer_py.compiler import ir

Range: TypeAlias = tuple[int, int]
ANY: Range = (ir.MIN, ir.MAX)
_EITHER: Range = (0, 1)

PYTHON: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_,
    "|": operator.or_, "^": operator.xor, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
CHOICES = ("select", "branch", "branch_rarely")
OVERFLOWS = {"add_overflows": "+", "sub_overflows": "-", "mul_overflows": "*"}
_WRAPPING = {"add_wrapping": "+", "sub_wrapping": "-", "<<": "<<"}


def corners(op: str, a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
    """`x op y` at the ends of two ranges. For +, -, * and shifts, every result lies between these."""
    return [PYTHON[op](x, y) for x in a for y in b]


def decided(op: str, a: Sequence[float], b: Sequence[float]) -> bool | None:
    """The result of a comparison, if the ranges settle it and neither side is NaN."""
    if op in ("==", "!="):
        if a[0] == a[1] == b[0] == b[1]:
            return op == "=="
        return op == "!=" if a[1] < b[0] or b[1] < a[0] else None
    answers = {PYTHON[op](a[0], b[1]), PYTHON[op](a[1], b[0])}
    return bool(answers.pop()) if len(answers) == 1 else None


def bits(values: Range) -> int:
    """The width of a signed integer that holds all of a range."""
    return 1 + max(max(values[1], 0).bit_length(), max(~values[0], 0).bit_length())


def of_width(width: int) -> Range:
    return -(1 << width - 1), (1 << width - 1) - 1


def of_type(kind: ir.Type) -> Range:
    return _EITHER if kind is ir.BOOL else of_width(kind.bits) if isinstance(kind, ir.Scalar) else ANY


def hull(*ranges: Range) -> Range:
    return min(values[0] for values in ranges), max(values[1] for values in ranges)


def common(a: Range, b: Range) -> Range:
    """What lies in both. Code that can meet no such value is never reached, so then any range will do."""
    lo, hi = max(a[0], b[0]), min(a[1], b[1])
    return (lo, hi) if lo <= hi else b


@functools.cache
def _of_element(pointer: ir.Pointer) -> Range:
    if pointer.loaded is not ir.INT:
        return of_type(pointer.loaded)
    return int(np.iinfo(pointer.element).min), int(np.iinfo(pointer.element).max)


def _truth(answer: bool | None) -> Range:
    return _EITHER if answer is None else (int(answer), int(answer))


def _spanned(op: str, a: Range, b: Range) -> Range:
    ends = corners(op, a, common(b, (0, 63)) if op in ("<<", ">>") else b)
    return min(ends), max(ends)


def of_operation(code: ir.Op, given: Sequence[Range]) -> Range:
    """The range of an operation's result, from those of its operands."""
    name, whole = code.name, of_type(code.type)
    if name in CHOICES:
        return given[1] if given[0] == (1, 1) else given[2] if given[0] == (0, 0) else hull(*given[1:])
    if any(not isinstance(arg.type, ir.Scalar) or arg.type is ir.FLOAT for arg in (code, *code.args)):
        return whole
    match name, given:
        case "+" | "-" | "*" | ">>", [a, b] if code.type is ir.INT:
            return common(_spanned(name, a, b), whole)
        case "shared", [a]:
            return a
        case "convert", [a]:
            return a if hull(a, whole) == whole else whole
        case _, [a, b] if name in _WRAPPING:
            exact = _spanned(_WRAPPING[name], a, b)
            return exact if hull(exact, whole) == whole else whole
        case _, [a, b] if name in OVERFLOWS:
            return _truth(False if hull(_spanned(OVERFLOWS[name], a, b), ANY) == ANY else None)
        case _, [a, b] if name in ir.COMPARISONS:
            return _truth(decided(name, a, b))
        case "outside", [a, b] if b[0] >= 0:
            return _truth(True if a[1] < 0 else decided(">=", a, b) if a[0] >= 0 else None)
        case "not", [a]:
            return 1 - a[1], 1 - a[0]
        case "&" | "|" | "min" | "max", [a, b] if code.type is ir.BOOL or name.isalpha():
            pick = min if name in ("&", "min") else max
            return pick(a[0], b[0]), pick(a[1], b[1])
        case "&", [a, b] if max(a[0], b[0]) >= 0:
            return 0, min(values[1] for values in (a, b) if values[0] >= 0)
        case "&" | "|" | "^", [a, b] if code.type is ir.INT:
            return common(of_width(max(bits(a), bits(b))), (0, ir.MAX) if min(a[0], b[0]) >= 0 else ANY)
        case "//" | "quotient", [a, b] if b[0] > 0 and (a[0] >= 0 or name == "//"):
            return _spanned("//", a, b)
        case "%" | "remainder", [a, b] if b[0] > 0:
            return (a[0] % b[0],) * 2 if a[0] == a[1] >= 0 and b[0] == b[1] else (0, b[1] - 1)
        case "wrapped", [a, b] if a[0] >= 0 or (a[1] < 0 <= b[0]):
            return a if a[0] >= 0 else _spanned("+", a, b)
        case (
            "scattered" | "strided" | "nearby" | "coordinate" | "link_count" | "link_start" | "link_source",
            _,
        ):
            return 0, ir.MAX_LENGTH
    return whole


class Ranges:
    """The ranges of the variables that have a value at one point of a kernel."""

    def __init__(self, declared: Mapping[ir.Var, Range], given: Sequence[ir.Var]) -> None:
        self.declared = declared
        #: Each open branch or block has a map of its own, for what it assigns.
        self.known = collections.ChainMap[ir.Var, Range]()
        self.forget(given)

    def of(self, code: ir.Expr) -> Range:
        return self.of_node(code, [self.of(operand) for operand in code.operands])

    def of_node(self, code: ir.Expr, operands: Sequence[Range]) -> Range:
        if code.type is ir.FLOAT:
            return ANY
        if isinstance(code, ir.Var):
            return next((known[code] for known in self.known.maps if code in known), None) or of_type(
                code.type
            )
        if isinstance(code, ir.Op):
            return of_operation(code, operands)
        if isinstance(code, ir.Literal):
            return int(code.value), int(code.value)
        assert isinstance(code, ir.Load) and isinstance(code.pointer.type, ir.Pointer)
        values = _of_element(code.pointer.type)
        is_table = code.alias_class == ir.READ_ONLY and isinstance(code.pointer, ir.Var)
        return common(values, (-ir.MAX_LENGTH, ir.MAX_LENGTH)) if is_table else values

    def set(self, variable: ir.Var, values: Range) -> None:
        self.known[variable] = common(values, self.declared.get(variable, ANY))

    def forget(self, variables: Sequence[ir.Var]) -> None:
        for variable in variables:
            self.set(variable, of_type(variable.type))

    @contextmanager
    def aside(self) -> Iterator[MutableMapping[ir.Var, Range]]:
        """Follow one path. Yields what it assigns, which does not count afterwards."""
        self.known = self.known.new_child()
        try:
            yield self.known.maps[0]
        finally:
            self.known = self.known.parents

    def join(self, paths: Sequence[Mapping[ir.Var, Range]]) -> None:
        """Go on from where paths meet. A variable that some path leaves unset is not read again."""
        for variable in set[ir.Var]().union(*paths):
            before = self.known.get(variable)
            values = [path.get(variable, before) for path in paths]
            if None not in values:
                self.known[variable] = hull(*filter(None, values))
