"""Arrays from outside the kernel: which are used in place, and which the launcher copies."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.memory import OUTSIDE
from jlayer_py.compiler.frontend.emit.objects import RecordValue, Stored
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, ZERO, Unsupported, Value, cells_in
from jlayer_py.compiler.frontend.lower import known
from jlayer_py.compiler.frontend.lower.stores import size_input
from jlayer_py.unit.numbers import KINDS, STORABLE, WIDE, Number, Record, widen


def array_kind(array: np.ndarray) -> tuple[object, ...]:
    flags = array.flags
    return array.dtype, array.ndim, flags.c_contiguous, flags.aligned


def _converted(array: np.ndarray) -> np.ndarray | None:
    try:
        return np.ascontiguousarray(widen(np.asarray(array), copy=True))
    except OverflowError:
        return None


def lift_array(fn: Function, variable: str, hint: str, role: str = "array", numpy: bool = True) -> Value:
    guards = fn.guards
    dtype, ndim, contiguous, aligned = guards.equal(f"{guards.constant(array_kind)}({variable})")
    fn.found.has_unsigned |= dtype.kind == "u"
    if dtype.names and ndim and all(dtype[name] in WIDE.values() for name in dtype.names):
        record = Record(np.record, tuple((name, Number(dtype[name])) for name in dtype.names))
        return RecordValue(
            record, tuple(lift_array(fn, guards.fetch(f"{variable}[{name!r}]"), name) for name in dtype.names)
        )
    if dtype.kind not in KINDS:
        raise Unsupported(f"{hint} is an array of {dtype}, not of numbers")
    if ndim == 0:
        fn.found.without_axes.add(item := guards.fetch(f"{variable}[()]"))
        fn.found.copied[variable] = None
        return fn.lift(item, hint)
    if dtype.kind == "f" and dtype.itemsize != 8 and dtype != np.float32 and known.in_program(fn):
        raise Unsupported(f"{hint} is an array of {dtype}; convert it with .astype(float)")
    if dtype not in STORABLE or not aligned:
        copy = guards.fetch(f"{guards.constant(_converted)}({variable})")
        if guards.holds(f"{copy} is None"):
            raise Unsupported(f"{hint} holds integers of more than 64 bits")
        fn.found.copied[variable] = None
        return dataclasses.replace(lift_numbers(fn, copy, hint, role, numpy), identity=None)
    cells = fn.input_cells(hint, variable, cells_in(OUTSIDE, Number(dtype)))
    sizes = guards.fetch(f"{variable}.shape")
    shape = tuple(size_input(fn, f"{hint}_size", f"{sizes}[{axis}]") for axis in range(ndim))
    strides = None
    if not contiguous:
        fn.found.has_transposed |= ndim > 1
        steps = (
            fn.input(f"{hint}_step", f"{variable}.strides[{axis}] // {dtype.itemsize}")
            for axis in range(ndim)
        )
        strides = tuple(step.but(lo=-MAX_LENGTH, hi=MAX_LENGTH) for step in steps)
    return Stored(
        cells, ZERO, shape, strides, role, hint, identity=variable if role == "array" else None, numpy=numpy
    )


def lift_numbers(fn: Function, variable: str, hint: str, role: str = "array", numpy: bool = True) -> Stored:
    """The same, for an array that has axes and no members."""
    array = lift_array(fn, variable, hint, role, numpy)
    assert isinstance(array, Stored)
    return array


def _overlaps(items: Any, array: np.ndarray) -> bool:
    if isinstance(items, list | tuple):
        return any(_overlaps(item, array) for item in items)
    return np.may_share_memory(items, array)


def are_written(fn: Function, arrays: Iterable[str]) -> bool:
    """Whether the call writes the memory of any of these."""
    pairs = itertools.product(arrays, fn.found.written)
    return any(fn.guards.holds(f"{fn.guards.constant(_overlaps)}({a}, {b})") for a, b in pairs)


def require_fresh_copies(fn: Function) -> None:
    """The launcher copies some arrays, which is sound only if the call writes none of their memory."""
    if are_written(fn, fn.found.copied):
        raise Unsupported("it writes an array that it also reads through a list or as another dtype")
