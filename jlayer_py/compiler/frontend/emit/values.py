"""What the compiler knows of a value while it writes the code that computes it."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import Home as Home
from jlayer_py.errors import Line
from jlayer_py.unit.numbers import Number

MIN, MAX, MAX_LENGTH = ir.MIN, ir.MAX, ir.MAX_LENGTH


class Unsupported(Exception):
    """The code uses something that only the interpreted engine can run."""

    line: Line | None = None


class Unreachable(Exception):
    """Control never gets past the code just written."""


class Single:
    """Base of all that an expression can be, besides a tuple."""


Value: TypeAlias = Single | tuple["Value", ...]
#: Something that is true or false of a value: for certain, or as a bool that the kernel works out.
Flag: TypeAlias = "bool | Num"
NUMBER_FLAGS = ("numpy", "whole", "boolean", "single")
ARRAY_FLAGS = ("numpy", "read_only", "renews")


@dataclass(frozen=True)
class Num(Single):
    """A bool, int or float. `code` has no side effects, and the variables in it never change.

    The value lies from `lo` to `hi`, unless it is NaN. `below` is the code of a number that it is less
    than, and `origin` is a Python expression that gives it before the call.

    Where paths with numbers of different types meet, the widest `kind` holds them all, and flags say which
    type Python would have. A flag that nothing reads is dead code.
    """

    code: ir.Expr
    kind: type
    lo: float
    hi: float
    #: The user's own number, if it is a constant.
    known: Any = None
    enum: type[IntEnum] | None = None
    #: It is a NumPy number.
    numpy: Flag = False
    below: ir.Expr | None = None
    origin: str | None = None
    #: It is an int or a bool, held as a float, and then no larger than `whole_size`.
    whole: Flag = False
    whole_size: float = 0
    #: It is a bool, held as an int or a float.
    boolean: Flag = False
    #: It is a NumPy number in single precision, held in double.
    single: Flag = False

    def named(self, name: str) -> "Num":
        """A stand-in for any such number, in code that is only tried."""
        return self.but(code=ir.Var(name, ir.SCALARS[self.kind]), known=None)

    def but(self, **changes: object) -> "Num":
        changed = object.__new__(Num)
        vars(changed).update(vars(self), **changes)
        return changed

    @property
    def flags(self) -> dict[str, object]:
        return {"whole_size": self.whole_size, **{name: getattr(self, name) for name in NUMBER_FLAGS}}

    def bare(self) -> "Num":
        """The same value as a Python number of its `kind`."""
        plain = not (self.numpy or self.whole or self.boolean or self.single or self.whole_size)
        return self if plain else self.but(whole_size=0, **dict.fromkeys(NUMBER_FLAGS, False))

    def flag(self, name: str, held_as: type | None = None) -> Flag:
        """A flag, as it is once the number is held in a variable of that kind."""
        if name == "whole" and self.kind is not float:
            return held_as in (float, None)
        if name == "boolean" and self.kind is bool:
            return held_as is not bool
        flag: Flag = getattr(self, name)
        return flag

    @property
    def most_whole(self) -> float:
        """The greatest size that it can have while it is an int."""
        return self.whole_size if self.kind is float else max(-self.lo, self.hi)


def unknown(code: ir.Expr) -> Num:
    """A number of which only the kind is known."""
    assert isinstance(code.type, ir.Scalar)
    kind = code.type.kind
    lo, hi = {bool: (0, 1), int: (MIN, MAX), float: (-math.inf, math.inf)}[kind]
    return Num(code, kind, lo, hi)


def stored(number: Number, code: ir.Expr | None = None) -> Num:
    """A number that `code` has read from storage of this type, or else a stand-in for one."""
    code = code or ir.Var("sample", ir.SCALARS[number.kind])
    return unknown(code) if number.kind is float else Num(code, number.kind, *number.bounds, enum=number.enum)


def any_index(lo: float, hi: float, below: ir.Expr | None = None, name: str = "at") -> Num:
    """A stand-in for an index, in code that is only tried."""
    return Num(ir.Var(name), int, lo, hi, below=below)


def const(value: float) -> Num:
    kind = next(kind for kind in (bool, int, float) if isinstance(value, kind))
    number = kind(value)
    lo, hi = (number, number) if number == number else (-math.inf, math.inf)
    return Num(ir.expr(number), kind, lo, hi, number, type(value) if isinstance(value, IntEnum) else None)


ZERO, ONE, TRUE, FALSE = const(0), const(1), const(True), const(False)


def as_test(flag: Flag) -> Num:
    return flag if isinstance(flag, Num) else TRUE if flag else FALSE


def as_flag(test: Num) -> Flag:
    return test.bare() if test.known is None else bool(test.known)


@dataclass(frozen=True)
class Cells(Single):
    """A variable that points into one of `homes`."""

    code: ir.Expr
    number: Number
    homes: frozenset[Home]


def cells_in(home: Home, number: Number) -> Cells:
    """A pointer that has yet to be given its variable."""
    return Cells(ir.zero(ir.Pointer(number.dtype.name)), number, frozenset([home]))


class Items(tuple["Value", ...]):
    """A list whose items are not all numbers."""


class Compound(Single):
    """Base of the frozen dataclasses whose fields hold further values."""


@dataclass(frozen=True, eq=False)
class Const(Single):
    """A Python object that is the same at every call."""

    value: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Const):
            return NotImplemented
        return self.value is other.value or (isinstance(self.value, str) and self.value == other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))


NONE = Const(None)
UNBOUND = Const(NotImplemented)


@dataclass(frozen=True)
class Maybe(Single):
    """`value` if `present`, else `otherwise`, which is None or unbound."""

    present: Num
    value: Value
    otherwise: Const


@dataclass(frozen=True)
class Conflict(Single):
    """A variable that holds unlike things on different paths. Reading it is not supported."""

    reason: str = "holds a different kind or shape of value on different paths"


Leaf = Num | Cells
