"""Which type of number an element of an array or a list is, to Python.

A list may hold several types. It is then stored in the widest kind, with a byte of tags for each element: one
bit for each flag of a `Num`.
"""

import numpy as np

from jlayer_py.compiler.frontend.emit import flow, memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Stored
from jlayer_py.compiler.frontend.emit.values import (
    NUMBER_FLAGS,
    Flag,
    Num,
    Unsupported,
    Value,
    as_test,
    const,
    stored,
    unknown,
)
from jlayer_py.unit.numbers import KINDS, WIDE, Number

TAG = Number(np.dtype(np.uint8))


class MixedList(Exception):
    """The list that this AST node makes is given another type of number later. Planning starts again."""

    def __init__(self, node: object, kind: type) -> None:
        self.node, self.kind = node, kind


def tag_of_type(cls: type, kind: type) -> int:
    """The tags of a number of this class, in a list whose widest kind is `kind`."""
    is_bool, is_float = issubclass(cls, bool | np.bool_), issubclass(cls, float | np.floating)
    flags = {
        "numpy": issubclass(cls, np.generic),
        "whole": kind is float and not is_float,
        "boolean": kind is not bool and is_bool,
        "single": is_float and not issubclass(cls, float),
    }
    return sum(flags[name] << bit for bit, name in enumerate(NUMBER_FLAGS))


def needs_tags(like: Num) -> bool:
    return any(value is not False and (name, value) != ("numpy", True) for name, value in _flags(like))


def _flags(value: Num) -> list[tuple[str, Flag]]:
    return [(name, getattr(value, name)) for name in NUMBER_FLAGS]


def holds_numbers(array: Array) -> bool:
    """Whether `array` is a list whose innermost items are numbers, not arrays."""
    return array.role == "list" and np.ndarray not in array.nesting


def stored_sample(array: Stored) -> Num:
    """A number like the elements of `array`."""
    return _typed(array, stored(array.cells.number), stored(TAG) if array.tags else None)


def load(fn: Function, array: Stored, at: Num) -> Num:
    value = memory.load(fn, array.cells, at, array.owner)
    return _typed(array, value, memory.load(fn, array.tags, at, array.owner) if array.tags else None)


def _typed(array: Stored, value: Num, tag: Num | None) -> Num:
    single = array.cells.number.dtype == np.float32 and array.role in ("array", "list") and array.numpy
    if not holds_numbers(array):
        return value.but(single=single) if single else value
    if tag is None:
        return value.but(numpy=array.numpy, single=single)
    bits: dict[str, Flag] = {n: unknown((tag.code & 1 << bit).ne(0)) for bit, n in enumerate(NUMBER_FLAGS)}
    whole, boolean = value.kind is float and bits["whole"], value.kind is not bool and bits["boolean"]
    # A method sees the NumPy numbers in a list from outside as Python's, except for the bools.
    numpy = scalars.all_flags(bits["numpy"], scalars.any_flag(array.numpy, boolean, value.kind is bool))
    return value.but(numpy=numpy, whole=whole, whole_size=whole and scalars.EXACT, boolean=boolean)


def store(fn: Function, array: Stored, at: Num, value: Num) -> None:
    """Write an element of a list."""
    kind = array.cells.number.kind
    widest = flow.joined([value, const(kind())]).kind
    if value.single:
        raise Unsupported("a list of single-precision numbers; convert them with float()")
    alike = value.kind is kind and not needs_tags(value) and value.numpy == array.numpy
    if widest is not kind or not (alike or array.tags):
        if array.identity is None:
            raise Unsupported("a list that changes kind")
        raise MixedList(array.identity, widest)
    if array.tags:
        tag = const(0)
        for bit, name in enumerate(NUMBER_FLAGS):
            term = scalars.plain("*", scalars.as_int(as_test(value.flag(name, kind))), const(1 << bit))
            tag = scalars.plain("+", tag, term)
        memory.store(fn, array.tags, at, tag, array.label, array.owner)
    memory.store(fn, array.cells, at, scalars.promoted(fn, value, kind), array.label, array.owner)


def as_seen(array: Array, value: Value) -> Value:
    """An element of `array` as the user's code gets it by indexing or looping."""
    if not isinstance(value, Num) or holds_numbers(array):
        return value
    if array.role == "live":
        return value
    return value.but(numpy=array.numpy, enum=None)


def python_type(numpy: object, whole: object, boolean: object, single: object) -> type:
    """The type of a number that has these flags."""
    kind = bool if boolean else int if whole else float
    return np.float32 if single else WIDE[kind].type if numpy else kind


def as_objects(values: np.ndarray, tags: np.ndarray | None) -> np.ndarray:
    """The elements of a list, each in its own type. Without tags they are all NumPy's."""
    kind, result = KINDS[values.dtype.kind], np.empty(values.shape, object)
    for at, value in np.ndenumerate(values):
        numpy, whole, boolean, single = ((1 if tags is None else tags[at]) >> bit & 1 for bit in range(4))
        result[at] = python_type(numpy, whole or kind is not float, boolean or kind is bool, single)(value)
    return result
