"""What the compiler knows of a value while it writes the code that computes it."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

from jlayer_py.errors import Line
from jlayer_py.unit.numbers import Number

MIN, MAX = -(2**63), 2**63 - 1
#: No array in memory has more elements.
MAX_LENGTH = 2**40


class Unsupported(Exception):
    """The code uses something that only the interpreted engine can run."""

    line: Line | None = None


class Unreachable(Exception):
    """Control never gets past the code just written."""


class Mismatch(Exception):
    """Two values are too unlike to share variables."""


#: Something that is true or false of a value: for certain, or as a bool that the kernel works out.
Flag: TypeAlias = "bool | Num"
NUMBER_FLAGS = ("numpy", "whole", "boolean", "single")
ARRAY_FLAGS = ("numpy", "read_only", "renews")


@dataclass(frozen=True)
class Num:
    """A bool, int or float. `code` has no side effects, and the variables in it never change.

    The value lies from `lo` to `hi`, unless it is NaN. `below` is the code of a number that it is less
    than, and `origin` is a Python expression that gives it before the call.

    Where paths with numbers of different types meet, the widest `kind` holds them all, and flags say which
    type Python would have. A flag that nothing reads is dead code.
    """

    code: str
    kind: type
    lo: Any
    hi: Any
    known: Any = None
    enum: type[IntEnum] | None = None
    #: It is a NumPy number.
    numpy: Flag = False
    below: str | None = None
    origin: str | None = None
    #: It is an int or a bool, held as a float, and then no larger than `whole_size`.
    whole: Flag = False
    whole_size: float = 0
    #: It is a bool, held as an int or a float.
    boolean: Flag = False
    #: It is a NumPy number in single precision, held in double.
    single: Flag = False

    def __str__(self) -> str:
        return self.code

    def but(self, **changes: Any) -> "Num":
        changed = object.__new__(Num)
        vars(changed).update(vars(self), **changes)
        return changed

    @property
    def flags(self) -> dict[str, Any]:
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
        return getattr(self, name)

    @property
    def most_whole(self) -> float:
        """The greatest size that it can have while it is an int."""
        return self.whole_size if self.kind is float else max(-self.lo, self.hi)


def unknown(code: str, kind: type) -> Num:
    """A number of which only the kind is known."""
    lo, hi = {bool: (0, 1), int: (MIN, MAX), float: (-math.inf, math.inf)}[kind]
    return Num(code, kind, lo, hi)


def stored(code: str, number: Number) -> Num:
    """A number that was read from storage of this type."""
    return (
        unknown(code, float)
        if number.kind is float
        else Num(code, number.kind, *number.bounds, enum=number.enum)
    )


def const(value: Any) -> Num:
    kind = next(kind for kind in (bool, int, float) if isinstance(value, kind))
    number = kind(value)
    code = f"({number!r})" if repr(number).startswith("-") else repr(number)
    lo, hi = (number, number) if number == number else (-math.inf, math.inf)
    return Num(code, kind, lo, hi, number, type(value) if isinstance(value, IntEnum) else None)


ZERO, ONE, TRUE, FALSE = const(0), const(1), const(True), const(False)


def as_test(flag: Flag) -> Num:
    return flag if isinstance(flag, Num) else TRUE if flag else FALSE


def as_flag(test: Num) -> Flag:
    return test.bare() if test.known is None else bool(test.known)


@dataclass(frozen=True)
class Home:
    """A piece of memory that overlaps no other. `group` names those that may share an alias group."""

    key: Any
    label: str = dataclasses.field(compare=False)
    group: Any = None


@dataclass(frozen=True)
class Cells:
    """A variable that points into one of `homes`."""

    code: str
    number: Number
    homes: frozenset[Home]

    def __str__(self) -> str:
        return self.code


class Items(tuple[Any, ...]):
    """A list whose items are not all numbers."""


class Compound:
    """Base of the frozen dataclasses whose fields hold further values."""


@dataclass(frozen=True, eq=False)
class Const:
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
class Maybe:
    """`value` if `present`, else `otherwise`, which is None or unbound."""

    present: Num
    value: Any
    otherwise: Const


@dataclass(frozen=True)
class Either(Compound):
    """A number or an array, as `total` is after `total = 0` and a loop that may add vectors to it."""

    is_number: Num
    number: Num
    array: Any


@dataclass(frozen=True)
class Conflict:
    """A variable that holds unlike things on different paths. Reading it is not supported."""

    #: What the body of a loop left in it.
    later: Any = None
    reason: str = "holds a different kind or shape of value on different paths"


Leaf = Num | Cells


def merge(values: Sequence[Any], leaf: Callable[[list[Any]], Any]) -> Any:
    """Join values of one structure, calling `leaf` on each list of matching numbers or pointers.

    None in `values` stands for a value that does not matter, and is passed on to `leaf`.
    """
    given = [value for value in values if value is not None]
    first = given[0]
    if len(given) == len(values) and all(value == first for value in given):
        return first
    if any(isinstance(value, Maybe) or value == NONE or value == UNBOUND for value in given):
        return _merge_maybes(values, leaf)
    if isinstance(first, tuple) and all(type(v) is type(first) and len(v) == len(first) for v in given):
        return type(first)(merge([v if v is None else v[i] for v in values], leaf) for i in range(len(first)))
    if any(type(value) is not type(first) for value in given):
        return merge([None if value is None else _as_either(value) for value in values], leaf)
    if isinstance(first, Num):
        return _merge_numbers(values, given, leaf)
    if isinstance(first, Either):
        parts = ([value and getattr(value, name) for value in values] for name in vars(first))
        return Either(*(merge(part, leaf) for part in parts))
    if isinstance(first, Cells) and all(value.number == first.number for value in given):
        return leaf(list(values))
    if isinstance(first, Compound):
        return type(first)(*(_merge_field(name, values, given, leaf) for name in vars(first)))
    if all(value == first for value in given):
        return first
    raise Mismatch


def _as_either(value: Any) -> Either:
    if isinstance(value, Num):
        return Either(TRUE, value, None)
    if isinstance(value, Compound) and getattr(value, "role", "list") != "list":
        return Either(FALSE, None, value)  # type: ignore[arg-type]
    if isinstance(value, Either):
        return value
    raise Mismatch


def _merge_numbers(values: Sequence[Any], given: list[Num], leaf: Callable[[list[Any]], Any]) -> Num:
    kind = max((value.kind for value in given), key=[bool, int, float].index)
    result = leaf([value and value.bare().but(whole_size=value.whole_size) for value in values])
    flags = {name: _merge_flags([v and v.flag(name, kind) for v in values], leaf) for name in NUMBER_FLAGS}
    return result.but(**flags)


def _merge_flags(flags: list[Any], leaf: Callable[[list[Any]], Any]) -> Flag:
    given = [flag for flag in flags if flag is not None]
    if all(flag == given[0] for flag in given) and (len(given) == len(flags) or type(given[0]) is bool):
        return given[0]
    return as_flag(leaf([None if flag is None else as_test(flag) for flag in flags]))


def alternatives(identity: Any) -> frozenset[str]:
    """The launcher variables of the outside objects that a value with this `identity` may be part of."""
    if isinstance(identity, str):
        return frozenset([identity])
    return identity if isinstance(identity, frozenset) else frozenset()


def _merge_field(name: str, values: Sequence[Any], given: list[Any], leaf: Callable[[list[Any]], Any]) -> Any:
    parts = [getattr(value, name) for value in given]
    if name in ARRAY_FLAGS:
        return _merge_flags([value and getattr(value, name) for value in values], leaf)
    if name == "identity" and len(set(parts)) > 1 and all(map(alternatives, parts)):
        return frozenset().union(*map(alternatives, parts))
    if name in ("owner", "label", "identity", "ahead", "fetched") and any(part != parts[0] for part in parts):
        # These only add knowledge, so a join can do without them.
        return parts[0] if name == "label" else None
    if name == "role" and len(set(parts)) > 1 and "list" not in parts:
        return "live or array"
    if any(part is None for part in parts):
        if any(part is not None for part in parts):
            raise Mismatch
        return None
    return merge([None if value is None else getattr(value, name) for value in values], leaf)


def _merge_maybes(values: Sequence[Any], leaf: Callable[[list[Any]], Any]) -> Any:
    absences, flags, contents = set(), [], []
    for value in values:
        if isinstance(value, Maybe) or value == NONE or value == UNBOUND:
            absences.add(value.otherwise if isinstance(value, Maybe) else value)
            value = (value.present, value.value) if isinstance(value, Maybe) else (FALSE, None)
        else:
            value = (None if value is None else TRUE, value)
        flags.append(value[0])
        contents.append(value[1])
    if len(absences) > 1:
        raise Mismatch
    if all(content is None for content in contents):
        return absences.pop()
    return Maybe(merge(flags, leaf), merge(contents, leaf), absences.pop())


def leaves(value: Any) -> Iterator[Leaf]:
    if isinstance(value, Num | Cells):
        yield value
        yield from (flag for name in NUMBER_FLAGS if isinstance(flag := getattr(value, name, None), Num))
    elif isinstance(value, tuple | Compound | Maybe):
        for part in value if isinstance(value, tuple) else vars(value).values():
            yield from leaves(part)


def parts_of(value: Any) -> Iterator[Any]:
    """`value` and all that it holds, including the `sources` of views, iterators and closures."""
    yield value
    if isinstance(value, tuple | Compound | Maybe):
        parts = value if isinstance(value, tuple) else vars(value).values()
    else:
        parts = () if isinstance(value, type) else getattr(value, "sources", ())
    for part in parts:
        yield from parts_of(part)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Num):
        return change(value).but(**{name: map_leaves(getattr(value, name), change) for name in NUMBER_FLAGS})
    if isinstance(value, Cells):
        return change(value)
    if isinstance(value, tuple):
        return type(value)(map_leaves(part, change) for part in value)
    if isinstance(value, Compound | Maybe):
        return type(value)(*(map_leaves(part, change) for part in vars(value).values()))
    return value
