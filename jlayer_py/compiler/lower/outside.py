"""Values from outside the kernel (arguments, globals, closures and their parts), read afresh at each call."""

import dataclasses
import enum
import itertools
import math
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.memory import OUTSIDE, TABLES
from jlayer_py.compiler.emit.probes import ABSENT
from jlayer_py.compiler.emit.scalars import all_flags, compare, either
from jlayer_py.compiler.emit.values import (
    MAX,
    MAX_LENGTH,
    MIN,
    ZERO,
    Cells,
    Compound,
    Const,
    Items,
    Maybe,
    Num,
    Unsupported,
    const,
)
from jlayer_py.compiler.lower import elements, indexing, iteration, layers, library, rebinding, units
from jlayer_py.compiler.lower.objects import (
    Bound,
    Builtin,
    Helper,
    LayerRef,
    Outside,
    RecordValue,
    Rng,
    Stored,
    StoreRef,
    Unit,
)
from jlayer_py.compiler.lower.stores import INT64, size_input, store_ref
from jlayer_py.storage.arithmetic import Exact, Values
from jlayer_py.storage.snapshots import Renewing, Snapshot
from jlayer_py.storage.span import FieldBase, LayerBase
from jlayer_py.storage.store import Store
from jlayer_py.storage.views import NumbersView
from jlayer_py.tables import aligned, is_table, numbers_in
from jlayer_py.unit.numbers import KINDS, STORABLE, WIDE, Number, Record, widen
from jlayer_py.unit.source import ARRAYS
from jlayer_py.unit.spec import Form

_LONGEST_TUPLE = 32
#: Modules whose contents count as constants.
STEADY_MODULES = (math, np, np.linalg, np.random)


def constant(value: Any) -> Any:
    """The compiler's value for an object that never changes."""
    if isinstance(value, bool | int | float):
        return const(value)
    if isinstance(value, np.bool_):
        return const(bool(value)).but(numpy=True)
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
        if not isinstance(value, np.generic):
            return number
        probes.has_unsigned |= value.dtype.kind == "u"
        number = number.but(numpy=True, single=value.dtype.kind == "f" and value.itemsize < 8)
        return number if _in_program(fn) else in_method(fn, number)
    if isinstance(value, str | enum.Enum | slice):
        return Const(probes.equal(variable))
    if isinstance(value, FunctionType) and not str(value.__module__).startswith(("numpy", "scipy")):
        return _function(fn, variable, value)
    if isinstance(value, MethodType) and hasattr(value.__func__, "_jl_lifted"):
        name = probes.same(f"{variable}.__func__")._jl_lifted.name
        return layers.attribute(fn, lift(fn, f"{variable}.__self__", hint), name)
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        return Bound(lift(fn, f"{variable}.__func__", hint), lift(fn, f"{variable}.__self__", hint))
    if isinstance(value, np.ndarray):
        if kind not in (*ARRAYS, np.recarray) and not isinstance(value, Exact | Renewing):
            raise Unsupported(f"{hint} is a {kind.__name__}")
        array = _array(fn, variable, hint, numpy=not isinstance(value, Values))
        probes.shared[variable, fn.sweep is None] = array
        return array if _in_program(fn) else in_method(fn, array)
    if is_table(value):
        return Outside(variable) if _in_program(fn) else in_method(fn, Outside(variable))
    if isinstance(value, NumbersView) or hasattr(kind, "_jl_detach"):
        return _view(fn, variable, hint)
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
        layer, stamp = span(fn, f"{variable}._jl_span"), fn.input("stamp", f"{variable}._jl_stamp")
        return layers.field(fn, layer, probes.equal(f"{variable}._jl_path"), stamp)
    if hasattr(kind, "_jl_spec"):
        if not probes.holds(f"type({variable}._jl_store) is {probes.constant(Store)}"):
            raise Unsupported(f"{hint} is a unit outside any layer")
        return Unit(store_ref(fn, f"{variable}._jl_store"), size_input(fn, hint, f"{variable}._jl_index"))
    if callable(value) and str(getattr(value, "__module__", "")).startswith(("numpy", "scipy")):
        return Const(probes.same(variable))
    return Outside(variable)


def _in_program(fn: Function) -> bool:
    """Whether the code being written is a program's own, and not that of a layer method."""
    return fn.probes.of_program and not fn.in_program


def in_method(fn: Function, value: Any) -> Any:
    """A value from outside as a method sees it. See `engine.widening.in_method`."""
    if isinstance(value, Num):
        return value.but(numpy=all_flags(value.numpy, value.flag("boolean")), single=False)
    if isinstance(value, Stored):
        stays = value.role == "live" or (value.cells.number.kind is bool and not value.tags)
        return value if stays else dataclasses.replace(value, numpy=False)
    if is_pandas(fn, value):
        return in_method(fn, table_values(fn, value))
    if isinstance(value, tuple):
        return type(value)(in_method(fn, part) for part in value)
    if isinstance(value, RecordValue) and not isinstance(value.members[0], Num):
        return value
    if isinstance(value, Compound | Maybe):
        return type(value)(*(in_method(fn, part) for part in vars(value).values()))
    return value


def _view(fn: Function, variable: str, hint: str) -> Any:
    """A unit's vector, links or record, which is live."""
    probes, value = fn.probes, fn.probes.value(variable)
    if isinstance(value, NumbersView):
        if probes.holds(f"{variable}._jl_home is None"):
            raise Unsupported(f"{hint} is a vector that its unit no longer has; take a .copy() of it")
        store, name, index = (f"{variable}._jl_home[{part}]" for part in range(3))
    else:
        store, name, index = (f"{variable}._jl_{part}" for part in ("store", "field", "index"))
    if not probes.holds(f"type({store}) is {probes.constant(Store)}"):
        return Outside(variable)
    unit = Unit(store_ref(fn, store), size_input(fn, hint, index))
    field = unit.store.spec.fields[probes.equal(name)]
    # Connecting again leaves an earlier view with the earlier links.
    if field.form is Form.LINKS or not probes.holds(f"{store}.views[{name}].get({index}) is {variable}"):
        raise Unsupported(f"{hint} is the links of a unit, or a vector from before they were replaced")
    probes.shared.setdefault("views", set()).add(rebinding.Assigned(unit.store, field))
    return units.read_field(fn, unit, field)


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
    fn.probes.generators[variable] = None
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


def _array(fn: Function, variable: str, hint: str, role: str = "array", numpy: bool = True) -> Any:
    probes = fn.probes
    dtype, ndim, contiguous, aligned = probes.equal(f"{probes.constant(array_kind)}({variable})")
    probes.has_unsigned |= dtype.kind == "u"
    if dtype.names and ndim and all(dtype[name] in WIDE.values() for name in dtype.names):
        record = Record(np.record, tuple((name, Number(dtype[name])) for name in dtype.names))
        return RecordValue(
            record, tuple(_array(fn, probes.fetch(f"{variable}[{name!r}]"), name) for name in dtype.names)
        )
    if dtype.kind not in KINDS:
        raise Unsupported(f"{hint} is an array of {dtype}, not of numbers")
    if ndim == 0:
        probes.without_axes.add(item := probes.fetch(f"{variable}[()]"))
        probes.copied[variable] = None
        return lift(fn, item, hint)
    if dtype.kind == "f" and dtype.itemsize != 8 and dtype != np.float32 and _in_program(fn):
        raise Unsupported(f"{hint} is an array of {dtype}; convert it with .astype(float)")
    if dtype not in STORABLE or not aligned:
        copy = probes.fetch(f"{probes.constant(_converted)}({variable})")
        if probes.holds(f"{copy} is None"):
            raise Unsupported(f"{hint} holds integers of more than 64 bits")
        probes.copied[variable] = None
        return dataclasses.replace(_array(fn, copy, hint, role, numpy), identity=None)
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


def _sequence(fn: Function, variable: str, hint: str) -> Any:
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
            array = _array(fn, probes.fetch(f"{listed}.values"), hint, "list", numpy or len(types) > 1)
            like = Cells("", elements.TAG, frozenset([OUTSIDE]))
            tags = fn.input_cells("tags", f"{listed}.tags", like) if len(types) > 1 else None
            array = dataclasses.replace(array, nesting=nesting if set(nesting) != {list} else (), tags=tags)
            array = array if _in_program(fn) else in_method(fn, array)
            if tags and len(nesting) == 1:
                probes.shared[array] = variable
            return array
    if not probes.holds(f"len({variable}) <= {_LONGEST_TUPLE}"):
        raise Unsupported(f"{hint} is a long list that is ragged, or not of numbers")
    items = (lift(fn, f"{variable}[{index}]", hint) for index in range(probes.equal(f"len({variable})")))
    return tuple(items) if is_tuple else Items(items)


def item_of_mixed_list(fn: Function, value: Any, index: int) -> Any:
    """`value[index]` in its own type, if `value` is a list from outside of several types. Otherwise None."""
    variable = isinstance(value, Stored) and value.tags and fn.probes.shared.get(value)
    if not variable or not fn.probes.holds(f"-len({variable}) <= {index} < len({variable})"):
        return None
    return lift(fn, f"{variable}[{index}]", "item")


def is_pandas(fn: Function, value: Any) -> bool:
    return isinstance(value, Outside) and is_table(fn.probes.value(value.variable))


def _numbers_by_label(table: Any, labels: Any) -> np.ndarray | None:
    try:
        values = numbers_in(table)
        return (
            values
            if values is None or labels is None
            else aligned(table, "", labels).astype(values.dtype, "C")
        )
    except ValueError:
        return None


def table_values(fn: Function, table: Outside, store: StoreRef | None = None, whole: bool = True) -> Stored:
    """A pandas table as an array: in the order of the labels of `store`, if it has any."""
    probes, labels = fn.probes, f"{store.variable}.labels" if store else "None"
    if not whole and not probes.holds(f"{labels} is None"):
        raise Unsupported("a table for part of a layer that has labels")
    values = probes.fetch(f"{probes.constant(_numbers_by_label)}({table.variable}, {labels})")
    if probes.holds(f"{values} is None"):
        raise Unsupported("a table holds other things than numbers, or has other labels than the layer")
    probes.copied[table.variable] = None
    return dataclasses.replace(_array(fn, values, "table"), identity=None)


def of_table(fn: Function, value: Outside, name: str) -> Any:
    """An attribute of a pandas table in a program, or None if `value` is no table."""
    if not is_pandas(fn, value):
        return None
    if name not in ("values", "to_numpy", "shape", "size", "ndim"):
        raise Unsupported(f".{name} of a table; use .to_numpy() first")
    array = table_values(fn, value)
    if name == "to_numpy":
        return Builtin(lambda fn: array, name)
    return array if name == "values" else library.attribute(fn, array, name)


def _is_series(fn: Function, value: Any) -> bool:
    return is_pandas(fn, value) and fn.probes.value(value.variable).ndim == 1


def items_of_series(fn: Function, value: Any) -> Any:
    """`value` or, if it is a Series, the Python numbers that a loop over it gives."""
    return dataclasses.replace(table_values(fn, value), numpy=False) if _is_series(fn, value) else value


def _is_counted(series: Any) -> bool:
    return np.array_equal(series.index, np.arange(len(series)))


def item_of_series(fn: Function, value: Any, key: Any) -> Num | None:
    """`value[key]`, if `value` is a Series whose labels are its positions."""
    if not (_is_series(fn, value) and isinstance(key, Num) and key.kind is int):
        return None
    if not fn.probes.holds(f"{fn.probes.constant(_is_counted)}({value.variable})"):
        raise Unsupported("indexing a Series by its labels; use .to_numpy() first")
    array, key = table_values(fn, value), fn.let("key", key)
    fn.check(either(compare(fn, "<", key, ZERO), compare(fn, ">=", key, array.shape[0])), KeyError, key)
    return indexing.read(fn, array, key)


def attribute(fn: Function, holder: str, name: str) -> Any:
    """The attribute of an outside object, or Const(ABSENT)."""
    probes = fn.probes
    if name.isidentifier() and hasattr(probes.value(holder), name):
        return lift(fn, f"{holder}.{name}", name)
    return lift(fn, f"getattr({holder}, {name!r}, ABSENT)", name)
