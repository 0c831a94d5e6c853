"""Expressions: frozen trees with a type at each node. Python's operators build them, except `==` and `!=`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeAlias

from jlayer_py.compiler.ir.operations import OPERATIONS, Effect
from jlayer_py.compiler.ir.types import (
    BOOL,
    FLOAT,
    INT,
    SCALARS,
    WORDS,
    Lanes,
    Pointer,
    Scalar,
    Type,
    in_lanes_of,
)

MIN, MAX = -(2**63), 2**63 - 1
#: No array in memory has more elements.
MAX_LENGTH = 2**40


class Malformed(Exception):
    """The compiler has written IR that breaks its rules. This is a bug, never the user's doing."""


class HasCode(Protocol):
    @property
    def code(self) -> Expr: ...


Operand: TypeAlias = "Expr | HasCode | bool | int | float"


class Expr:
    type: Type

    @property
    def operands(self) -> tuple[Expr, ...]:
        return ()

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return self

    def rewritten(self, change: Callable[[Expr], Expr]) -> Expr:
        """The tree with `change` applied to each node, from the leaves up."""
        return change(self.with_operands(tuple(operand.rewritten(change) for operand in self.operands)))

    def walk(self) -> list[Expr]:
        nodes = [self]
        for node in nodes:
            nodes += node.operands
        return nodes

    @cached_property
    def variables(self) -> frozenset[Var]:
        return frozenset(node for node in self.walk() if isinstance(node, Var))

    def has(self, effect: Effect) -> bool:
        return any(isinstance(node, Op) and OPERATIONS[node.name].effect is effect for node in self.walk())

    def __add__(self, other: Operand) -> Expr:
        return op("+", self, other)

    def __sub__(self, other: Operand) -> Expr:
        return op("-", self, other)

    def __mul__(self, other: Operand) -> Expr:
        return op("*", self, other)

    def __truediv__(self, other: Operand) -> Expr:
        return op("/", self, other)

    def __floordiv__(self, other: Operand) -> Expr:
        return op("//", self, other)

    def __mod__(self, other: Operand) -> Expr:
        return op("%", self, other)

    def __lshift__(self, other: Operand) -> Expr:
        return op("<<", self, other)

    def __rshift__(self, other: Operand) -> Expr:
        return op(">>", self, other)

    def __and__(self, other: Operand) -> Expr:
        return op("&", self, other)

    def __or__(self, other: Operand) -> Expr:
        return op("|", self, other)

    def __lt__(self, other: Operand) -> Expr:
        return op("<", self, other)

    def __le__(self, other: Operand) -> Expr:
        return op("<=", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return op(">", self, other)

    def __ge__(self, other: Operand) -> Expr:
        return op(">=", self, other)

    def __invert__(self) -> Expr:
        return op("not", self)

    def __neg__(self) -> Expr:
        return op("negative", self) if self.type.each is FLOAT else op("-", 0, self)

    def eq(self, other: Operand) -> Expr:
        return op("==", self, other)

    def ne(self, other: Operand) -> Expr:
        return op("!=", self, other)


@dataclass(frozen=True)
class Literal(Expr):
    value: float = field(compare=False)
    type: Type
    #: What literals are compared by, so that NaN equals itself and -0.0 differs from 0.0.
    spelling: str


@dataclass(frozen=True)
class Var(Expr):
    """A variable, which is known by its name. It may be assigned more than once."""

    name: str
    type: Type = field(compare=False, default=INT)

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Op(Expr):
    name: str
    args: tuple[Expr, ...]
    type: Type

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.args

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return self if all(map(operator.is_, operands, self.args)) else replace(self, args=operands)


@dataclass(frozen=True)
class Wiring:
    """A connected field of links. `layout` and `store` are the launcher's variables for those objects."""

    name: str
    layout: str
    store: str
    ndim: int
    #: What `Layout.addressing` gave.
    addressing: str
    detail: object
    #: The most links of a unit, and the number that they all have if the layout needs no table for that.
    most: int = MAX_LENGTH
    each: Expr | None = None
    #: Whether it belongs to the layer that the kernel sweeps.
    of_sweep: bool = False
    description: str = ""
    #: As the layout's attributes of these names.
    has_absent: bool = False
    tabulated: bool = True


@dataclass(frozen=True)
class Link(Op):
    """A question about a unit's links, which leaves open how their layout answers it."""

    wiring: Wiring


@dataclass(frozen=True)
class Load(Expr):
    """`pointer[index]`, unchecked. Accesses of two different alias classes never overlap, unless one is 0."""

    pointer: Expr
    index: Expr
    alias_class: int
    type: Type

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.pointer, self.index

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        pointer, index = operands
        same = pointer is self.pointer and index is self.index
        return self if same else Load(pointer, index, self.alias_class, self.type)


#: The parameters of a kernel: its inputs, the list of what the call keeps, the range of units that this
#: thread may claim from (or 0), and how many iterations remain until Python may handle Ctrl-C.
FRAME, NOTES, TEAM, FUEL = PARAMETERS = Var("frame", WORDS), Var("notes"), Var("team"), Var("fuel")
#: The alias class of the frame and of the link tables, which no kernel writes.
READ_ONLY = 1


def expr(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, int | float):
        return Literal(value, SCALARS[type(value)], repr(value))
    return value.code


def op(name: str, *operands: Operand, gives: Type | None = None) -> Expr:
    args, operation = tuple(map(expr, operands)), OPERATIONS[name]
    types = [arg.type.each for arg in args]
    result = operation.gives if gives is None else gives
    if result is None or not operation.accepts([*types]):
        raise Malformed(f"{name} does not take ({', '.join(str(arg.type) for arg in args)})")
    result = types[result] if isinstance(result, int) else result
    return Op(name, args, result if operation.across else in_lanes_of(result, *(arg.type for arg in args)))


def load(pointer: Operand, index: Operand, alias_class: int = 0) -> Expr:
    base, at = expr(pointer), expr(index)
    if not isinstance(base.type, Pointer) or at.type.each is not INT:
        raise Malformed(f"a load from {base.type} at {at.type}")
    return Load(base, at, alias_class, in_lanes_of(base.type.loaded, at.type))


def link(name: str, wiring: Wiring, *operands: Operand) -> Expr:
    checked = op(name, *operands)
    return Link(name, checked.operands, checked.type, wiring)


def convert(value: Operand, to: Type) -> Expr:
    given = expr(value)
    return given if given.type.each == to else op("convert", given, gives=to)


def address(pointer: Operand) -> Expr:
    return convert(pointer, INT)


def select(test: Operand, yes: Operand, no: Operand) -> Expr:
    return op("select", test, yes, no)


def to_bits(value: Operand) -> Expr:
    return op("reinterpret", value, gives=INT)


def from_bits(word: Operand) -> Expr:
    return op("reinterpret", word, gives=FLOAT)


def to_int(value: Operand) -> Expr:
    """A float without its fraction, or the least integer if no integer holds that."""
    return select(op("fabs", value) < 2.0**63, convert(value, INT), MIN)


def low_bits(value: Operand, bits: int) -> Expr:
    """The signed integer in the low bits of `value`."""
    return expr(value) << (64 - bits) >> (64 - bits)


def any_in_turn(*tests: Expr) -> Expr:
    """Python's `or`: a test is evaluated only if those before it are false."""
    if len(tests) < 2:
        return tests[0] if tests else expr(False)
    half = len(tests) // 2
    return op("branch", any_in_turn(*tests[:half]), True, any_in_turn(*tests[half:]))


def spread(value: Operand, count: int) -> Expr:
    """`value` in so many lanes, unless it has them."""
    code = expr(value)
    return op("broadcast", code, gives=Lanes(code.type, count)) if isinstance(code.type, Scalar) else code


def zero(kind: Type) -> Expr:
    if isinstance(kind, Lanes):
        return spread(zero(kind.each), kind.count)
    return expr(False) if kind is BOOL else expr(0.0) if kind is FLOAT else convert(0, kind)


def substitute(code: Expr, replacements: Mapping[Var, Expr]) -> Expr:
    return code.rewritten(lambda node: replacements.get(node, node) if isinstance(node, Var) else node)
