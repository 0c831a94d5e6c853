"""Arrays and lists from outside the kernel: which are used in place, and which the launcher copies."""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.memory import OUTSIDE
from jlayer_py.compiler.emit.values import (
    MAX_LENGTH,
    ZERO,
    Cells,
    Items,
    Unsupported,
)
from jlayer_py.compiler.lower import elements, outside
from jlayer_py.compiler.lower.objects import (
    RecordValue,
    Stored,
)
from jlayer_py.compiler.lower.stores import size_input
from jlayer_py.storage.snapshots import Snapshot
from jlayer_py.unit.numbers import KINDS, STORABLE, WIDE, Number, Record, widen
from jlayer_py.unit.source import ARRAYS

_LONGEST_TUPLE = 32


def array_kind(array: np.ndarray) -> tuple[Any, ...]:
    flags = array.flags
    return array.dtype, array.ndim, flags.c_contiguous, flags.aligned


def _converted(array: np.ndarray) -> np.ndarray | None:
    try:
        return np.ascontiguousarray(widen(np.asarray(array), copy=True))
    except OverflowError:
        return None


def lift_array(fn: Function, variable: str, hint: str, role: str = "array", numpy: bool = True) -> Any:
    probes = fn.probes
    dtype, ndim, contiguous, aligned = probes.equal(f"{probes.constant(array_kind)}({variable})")
    probes.has_unsigned |= dtype.kind == "u"
    if dtype.names and ndim and all(dtype[name] in WIDE.values() for name in dtype.names):
        record = Record(np.record, tuple((name, Number(dtype[name])) for name in dtype.names))
        return RecordValue(
            record, tuple(lift_array(fn, probes.fetch(f"{variable}[{name!r}]"), name) for name in dtype.names)
        )
    if dtype.kind not in KINDS:
        raise Unsupported(f"{hint} is an array of {dtype}, not of numbers")
    if ndim == 0:
        probes.without_axes.add(item := probes.fetch(f"{variable}[()]"))
        probes.copied[variable] = None
        return outside.lift(fn, item, hint)
    if dtype.kind == "f" and dtype.itemsize != 8 and dtype != np.float32 and outside.in_program(fn):
        raise Unsupported(f"{hint} is an array of {dtype}; convert it with .astype(float)")
    if dtype not in STORABLE or not aligned:
        copy = probes.fetch(f"{probes.constant(_converted)}({variable})")
        if probes.holds(f"{copy} is None"):
            raise Unsupported(f"{hint} holds integers of more than 64 bits")
        probes.copied[variable] = None
        return dataclasses.replace(lift_array(fn, copy, hint, role, numpy), identity=None)
    cells = fn.input_cells(hint, variable, Cells("", Number(dtype), frozenset([OUTSIDE])))
    sizes = probes.fetch(f"{variable}.shape")
    shape = tuple(size_input(fn, f"{hint}_size", f"{sizes}[{axis}]") for axis in range(ndim))
    strides = None
    if not contiguous:
        probes.has_transposed |= ndim > 1
        steps = (
            fn.input(f"{hint}_step", f"{variable}.strides[{axis}] // {dtype.itemsize}")
            for axis in range(ndim)
        )
        strides = tuple(step.but(lo=-MAX_LENGTH, hi=MAX_LENGTH) for step in steps)
    return Stored(
        cells, ZERO, shape, strides, role, hint, identity=variable if role == "array" else None, numpy=numpy
    )


class _Listed(NamedTuple):
    """A nested list as an array. `key` is Python's type at each depth, and the types of its numbers."""

    key: tuple[tuple[type, ...], frozenset[type]] | None
    values: np.ndarray | None = None
    tags: np.ndarray | None = None


def _listed(items: Any) -> _Listed:
    """`items` as an array, if it is a table of numbers, or of arrays of one type. Otherwise it has no key."""
    nesting, level = (list if isinstance(items, list) else tuple,), items
    while (types := frozenset(map(type, level))) in ({list}, {tuple}):
        nesting, level = (*nesting, *types), list(itertools.chain.from_iterable(level))  # type: ignore[assignment]
    if types and types <= {*ARRAYS, Snapshot}:
        nesting, types = (*nesting, np.ndarray), frozenset(row.dtype.type for row in level)  # type: ignore[assignment]
        if len(types) > 1 or not level[0].ndim:
            return _Listed(None)
    if not all(cls in WIDE or issubclass(cls, np.integer | np.floating | np.bool_) for cls in types):
        return _Listed(None)
    try:
        values = np.array(items, WIDE.get(next(iter(types))) if len(types) == 1 else None)
    except (ValueError, OverflowError):
        return _Listed(None)
    if values.dtype not in STORABLE:
        return _Listed(None)
    if len(types) < 2:
        return _Listed((nesting, types), values)
    whole = (item for item in level if isinstance(item, int | np.integer))
    if values.dtype.kind == "f" and (np.float32 in types or any(abs(int(item)) >= 2**53 for item in whole)):
        return _Listed(None)
    tag = {cls: elements.tag_of_type(cls, KINDS[values.dtype.kind]) for cls in types}
    return _Listed((nesting, types), values, np.array([tag[type(item)] for item in level], np.uint8))


def _overlaps(items: Any, array: np.ndarray) -> bool:
    if isinstance(items, list | tuple):
        return any(_overlaps(item, array) for item in items)
    return np.may_share_memory(items, array)


def require_fresh_copies(fn: Function) -> None:
    """The launcher copies some arrays, which is sound only if the call writes none of their memory."""
    probes = fn.probes
    for copied, written in itertools.product(probes.copied, probes.written):
        if probes.holds(f"{probes.constant(_overlaps)}({copied}, {written})"):
            raise Unsupported("it writes an array that it also reads through a list or as another dtype")


def lift_sequence(fn: Function, variable: str, hint: str) -> Any:
    probes = fn.probes
    is_tuple = type(probes.value(variable)) is tuple
    short = probes.holds(f"len({variable}) <= {_LONGEST_TUPLE}") if is_tuple else None
    if not short:
        probes.tables.add(listed := probes.fetch(f"{probes.constant(_listed)}({variable})"))
        if key := probes.equal(f"{listed}.key"):
            nesting, types = key
            if np.ndarray in nesting:
                probes.copied[variable] = None
            numpy = any(issubclass(cls, np.generic) for cls in types)
            array = lift_array(fn, probes.fetch(f"{listed}.values"), hint, "list", numpy or len(types) > 1)
            like = Cells("", elements.TAG, frozenset([OUTSIDE]))
            tags = fn.input_cells("tags", f"{listed}.tags", like) if len(types) > 1 else None
            array = dataclasses.replace(array, nesting=nesting if set(nesting) != {list} else (), tags=tags)
            array = array if outside.in_program(fn) else outside.in_method(fn, array)
            if tags and len(nesting) == 1:
                probes.shared[array] = variable
            return array
    if not probes.holds(f"len({variable}) <= {_LONGEST_TUPLE}"):
        raise Unsupported(f"{hint} is a long list that is ragged, or not of numbers")
    items = (
        outside.lift(fn, f"{variable}[{index}]", hint) for index in range(probes.equal(f"len({variable})"))
    )
    return tuple(items) if is_tuple else Items(items)


def item_of_mixed_list(fn: Function, value: Any, index: int) -> Any:
    """`value[index]` in its own type, if `value` is a list from outside of several types. Otherwise None."""
    variable = isinstance(value, Stored) and value.tags and fn.probes.shared.get(value)
    if not variable or not fn.probes.holds(f"-len({variable}) <= {index} < len({variable})"):
        return None
    return outside.lift(fn, f"{variable}[{index}]", "item")
