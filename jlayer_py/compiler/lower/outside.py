"""Values from outside the kernel (arguments, globals, closures and their parts), read afresh at each call."""

import dataclasses
import enum
import itertools
import math
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.memory import OUTSIDE, TABLES
from jlayer_py.compiler.emit.probes import ABSENT
from jlayer_py.compiler.emit.values import (
    MAX,
    MAX_LENGTH,
    MIN,
    ZERO,
    Cells,
    Const,
    Items,
    Num,
    Unsupported,
    const,
)
from jlayer_py.compiler.lower import iteration, layers
from jlayer_py.compiler.lower.objects import Bound, Helper, LayerRef, Outside, RecordValue, Rng, Stored, Unit
from jlayer_py.compiler.lower.stores import INT64, size_input, store_ref
from jlayer_py.storage.span import FieldBase, LayerBase
from jlayer_py.storage.store import Store
from jlayer_py.unit.numbers import KINDS, STORABLE, Number, Record, widen

_LONGEST_TUPLE = 32
#: Modules whose contents count as constants.
STEADY_MODULES = (math, np, np.linalg, np.random)


def constant(value: Any) -> Any:
    """The compiler's value for an object that never changes."""
    if isinstance(value, bool | int | float):
        return const(value)
    return tuple(map(constant, value)) if type(value) is tuple else Const(value)


def lift(fn: Function, expression: str, hint: str) -> Any:
    """The compiler's value for what a launcher expression gives, with guards on all that it assumes."""
    probes = fn.probes
    variable = probes.fetch(expression)
    value = probes.value(variable)
    if (
        value is None
        or value is ABSENT
        or isinstance(value, type | ModuleType | BuiltinFunctionType | np.ufunc)
    ):
        return Const(probes.same(variable))
    kind = type(value)
    probes.holds(f"type({variable}) is {probes.constant(kind)}")
    if isinstance(value, bool | int | float | np.integer | np.floating | np.bool_):
        number = _number(fn, variable, value, hint)
        # A method reads NumPy's numbers as Python's. A program does that only for the narrow ones.
        stays = probes.of_program and fn.sweep is None and kind in (np.bool_, np.int64, np.float64)
        return number.but(numpy=stays)
    if isinstance(value, str | enum.Enum | slice):
        return Const(probes.equal(variable))
    if isinstance(value, FunctionType) and not str(value.__module__).startswith(("numpy", "scipy")):
        return _function(fn, variable, value)
    if isinstance(value, MethodType) and hasattr(value.__func__, "_jl_runner"):
        name = probes.same(f"{variable}.__func__").__name__
        return layers.attribute(fn, lift(fn, f"{variable}.__self__", hint), name)
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        return Bound(lift(fn, f"{variable}.__func__", hint), lift(fn, f"{variable}.__self__", hint))
    if isinstance(value, np.ndarray):
        return _array(fn, variable, hint)
    if kind in (list, tuple):
        return _sequence(fn, variable, hint)
    if isinstance(value, range):
        return iteration.range_of(
            fn, *(lift(fn, f"{variable}.{part}", part) for part in ("start", "stop", "step"))
        )
    if isinstance(value, np.random.Generator):
        return generator(fn, variable)
    if isinstance(value, LayerBase):
        return dataclasses.replace(span(fn, f"{variable}._jl_span"), identity=variable)
    if isinstance(value, FieldBase):
        return layers.field(fn, span(fn, f"{variable}._jl_span"), probes.equal(f"{variable}._jl_path"))
    if hasattr(kind, "_jl_spec"):
        if not probes.holds(f"type({variable}._jl_store) is {probes.constant(Store)}"):
            raise Unsupported(f"{hint} is a unit outside any layer")
        return Unit(store_ref(fn, f"{variable}._jl_store"), size_input(fn, hint, f"{variable}._jl_index"))
    if callable(value) and str(getattr(value, "__module__", "")).startswith(("numpy", "scipy")):
        return Const(probes.same(variable))
    return Outside(variable)


def _number(fn: Function, variable: str, value: Any, hint: str) -> Num:
    if isinstance(value, bool | np.bool_):
        fn.probes.has_flags = True
        if fn.probes.pins_flags:
            return const(fn.probes.holds(variable))
        return fn.input(hint, variable if value is True or value is False else f"bool({variable})", bool)
    if isinstance(value, float | np.floating):
        return fn.input(hint, variable, float)
    if not fn.probes.holds(f"{MIN} <= {variable} <= {MAX}"):
        raise Unsupported(f"{hint} needs more than 64 bits")
    number = fn.input(hint, variable)
    return number.but(enum=type(value)) if isinstance(value, enum.IntEnum) else number


def _function(fn: Function, variable: str, function: Any) -> Any:
    if function in layers.SELECTORS:
        return Const(fn.probes.same(variable))
    if hasattr(function, "_jl_program"):
        if fn.probes.holds(f"{variable}._jl_program.runner.options.compile is False"):
            raise Unsupported(f"{function.__name__} has compile=False")
        return lift(fn, f"{variable}._jl_program.function", "program")
    fn.probes.same(f"{variable}.__code__")
    return Helper(function, variable)


def generator(fn: Function, variable: str) -> Rng:
    return Rng(fn.input("rng", f"{variable}.bit_generator.ctypes.bit_generator.value"))


def span(fn: Function, expression: str) -> LayerRef:
    probes = fn.probes
    variable = probes.fetch(expression)
    probes.equal(f"{variable}.key")
    actual = probes.value(variable)
    store = store_ref(fn, f"{variable}.store", guarded=True)
    if actual.order is None:
        order, shape = None, probes.fetch(f"{store.variable}.shape")
    else:
        order = fn.input_cells("order", f"{variable}.order", Cells("", INT64, frozenset([TABLES])))
        shape = probes.fetch(f"{variable}.shape")
    sizes = tuple(
        size_input(fn, "size", f"{shape}[{axis}]", int(order is None)) for axis in range(len(actual.shape))
    )
    rng = actual.rng and generator(fn, f"{variable}.rng")
    return LayerRef(store, sizes, order, actual.distinct, rng, actual.synchronous)


def array_kind(array: np.ndarray) -> tuple[Any, ...]:
    flags = array.flags
    return array.dtype, array.ndim, flags.c_contiguous, flags.aligned


def _converted(array: np.ndarray) -> np.ndarray | None:
    try:
        return np.ascontiguousarray(widen(np.asarray(array), copy=True))
    except OverflowError:
        return None


def _array(fn: Function, variable: str, hint: str, role: str = "array") -> Any:
    probes = fn.probes
    if isinstance(probes.value(variable), np.matrix | np.ma.MaskedArray):
        raise Unsupported(f"{hint} is a {type(probes.value(variable)).__name__}")
    dtype, ndim, contiguous, aligned = probes.equal(f"{probes.constant(array_kind)}({variable})")
    if dtype.names and ndim and all(dtype[name] in STORABLE for name in dtype.names):
        record = Record(np.record, tuple((name, Number(dtype[name])) for name in dtype.names))
        return RecordValue(
            record, tuple(_array(fn, probes.fetch(f"{variable}[{name!r}]"), name) for name in dtype.names)
        )
    if dtype.kind not in KINDS:
        raise Unsupported(f"{hint} is an array of {dtype}, not of numbers")
    if ndim == 0:
        probes.without_axes.add(item := probes.fetch(f"{variable}.item()"))
        return lift(fn, item, hint)
    if dtype not in STORABLE or not aligned:
        copy = probes.fetch(f"{probes.constant(_converted)}({variable})")
        if probes.holds(f"{copy} is None"):
            raise Unsupported(f"{hint} holds integers of more than 64 bits")
        probes.copied[variable] = None
        return dataclasses.replace(_array(fn, copy, hint), identity=None)
    cells = fn.input_cells(hint, variable, Cells("", Number(dtype), frozenset([OUTSIDE])))
    sizes = probes.fetch(f"{variable}.shape")
    shape = tuple(size_input(fn, f"{hint}_size", f"{sizes}[{axis}]") for axis in range(ndim))
    strides = None
    if not contiguous:
        steps = (
            fn.input(f"{hint}_step", f"{variable}.strides[{axis}] // {dtype.itemsize}")
            for axis in range(ndim)
        )
        strides = tuple(step.but(lo=-MAX_LENGTH, hi=MAX_LENGTH) for step in steps)
    return Stored(cells, ZERO, shape, strides, role, hint, identity=variable if role == "array" else None)


def _table(items: Any) -> np.ndarray | None:
    """A nested list as an array, if that holds the same numbers."""
    try:
        array = np.array(items)
    except (ValueError, TypeError):
        return None
    if array.dtype.kind not in "bif" and array.dtype not in STORABLE:
        return None
    if array.dtype.kind == "f" and array.size and not np.abs(array).max() < 2**53:
        return array if all(isinstance(item, float) for item in np.array(items, object).flat) else None
    return array


def _nesting(items: Any) -> tuple[type, ...] | None:
    """The type at each depth of a nested list, if it starts with a number or an array, as a table does."""
    kinds: tuple[type, ...] = ()
    while isinstance(items, list | tuple):
        kinds += (list if isinstance(items, list) else tuple,)
        items = items[0] if items else 0
    if isinstance(items, np.ndarray):
        return *kinds, np.ndarray
    return (
        kinds
        if isinstance(items, int | float | np.number | np.bool_) and not isinstance(items, enum.Enum)
        else None
    )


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


def _sequence(fn: Function, variable: str, hint: str) -> Any:
    probes = fn.probes
    is_tuple = type(probes.value(variable)) is tuple
    short = probes.holds(f"len({variable}) <= {_LONGEST_TUPLE}") if is_tuple else None
    if not short and (nesting := probes.equal(f"{probes.constant(_nesting)}({variable})")):
        table = probes.fetch(f"{probes.constant(_table)}({variable})")
        probes.tables.add(table)
        if not probes.holds(f"{table} is None"):
            if np.ndarray in nesting:
                probes.copied[variable] = None
            nesting = nesting if set(nesting) != {list} else ()
            return dataclasses.replace(_array(fn, table, hint, "list"), identity=None, nesting=nesting)
    if not probes.holds(f"len({variable}) <= {_LONGEST_TUPLE}"):
        raise Unsupported(f"{hint} is a long list that is ragged, or not of numbers")
    items = (lift(fn, f"{variable}[{index}]", hint) for index in range(probes.equal(f"len({variable})")))
    return tuple(items) if is_tuple else Items(items)


def attribute(fn: Function, holder: str, name: str) -> Any:
    """The attribute of an outside object, or Const(ABSENT)."""
    probes = fn.probes
    if name.isidentifier() and hasattr(probes.value(holder), name):
        return lift(fn, f"{holder}.{name}", name)
    return lift(fn, f"getattr({holder}, {name!r}, ABSENT)", name)
