"""Values from outside the kernel (arguments, globals, closures and their parts), read afresh at each call."""

import dataclasses
import enum
import math
from collections.abc import Hashable
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.memory import TABLES
from jlayer_py.compiler.emit.probes import ABSENT
from jlayer_py.compiler.emit.scalars import all_flags
from jlayer_py.compiler.emit.values import (
    MAX,
    MIN,
    Cells,
    Compound,
    Const,
    Maybe,
    Num,
    Unsupported,
    const,
)
from jlayer_py.compiler.lower import (
    dataframes,
    iteration,
    layers,
    outside_arrays,
    rebinding,
    units,
)
from jlayer_py.compiler.lower.objects import (
    Bound,
    Helper,
    LayerRef,
    Outside,
    RecordValue,
    Rng,
    Stored,
    Unit,
)
from jlayer_py.compiler.lower.stores import INT64, size_input, store_ref
from jlayer_py.storage.arithmetic import Exact, Values
from jlayer_py.storage.snapshots import Renewing
from jlayer_py.storage.span import FieldBase, LayerBase
from jlayer_py.storage.store import Store
from jlayer_py.storage.views import NumbersView
from jlayer_py.tables import is_table
from jlayer_py.unit.source import ARRAYS
from jlayer_py.unit.spec import Form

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
        return number if in_program(fn) else in_method(fn, number)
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
        array = outside_arrays.lift_array(fn, variable, hint, numpy=not isinstance(value, Values))
        probes.shared[variable, fn.sweep is None] = array
        return array if in_program(fn) else in_method(fn, array)
    if is_table(value):
        return Outside(variable) if in_program(fn) else in_method(fn, Outside(variable))
    if isinstance(value, NumbersView) or hasattr(kind, "_jl_detach"):
        return _view(fn, variable, hint)
    if kind in (list, tuple):
        return outside_arrays.lift_sequence(fn, variable, hint)
    if isinstance(value, range):
        return iteration.range_of(
            fn, *(lift(fn, f"{variable}.{part}", part) for part in ("start", "stop", "step"))
        )
    if isinstance(value, np.random.Generator):
        return generator(fn, variable)
    if isinstance(value, LayerBase):
        if name := _overridden(kind):
            raise Unsupported(f"{kind.__name__} overrides {name}")
        return dataclasses.replace(span(fn, f"{variable}._jl_span"), identity=variable)
    if isinstance(value, FieldBase):
        layer, stamp = span(fn, f"{variable}._jl_span"), fn.input("stamp", f"{variable}._jl_stamp")
        return layers.field(fn, layer, probes.equal(f"{variable}._jl_path"), stamp)
    if hasattr(kind, "_jl_spec"):
        if not probes.holds(f"type({variable}._jl_store) is {probes.constant(Store)}"):
            raise Unsupported(f"{hint} is a unit outside any layer")
        return Unit(store_ref(fn, f"{variable}._jl_store"), size_input(fn, hint, f"{variable}._jl_index"))
    if (
        callable(value)
        and isinstance(value, Hashable)
        and str(getattr(value, "__module__", "")).startswith(("numpy", "scipy"))
    ):
        return Const(probes.same(variable))
    return Outside(variable)


def _overridden(cls: type) -> str | None:
    """A name to which a user's subclass of a layer gives another meaning."""
    wrapper = next(base for base in cls.__mro__ if "_jl_unit" in vars(base))
    names = {
        name
        for base in wrapper.__mro__[:-1]
        for name in vars(base)
        if callable(getattr(base, name, None)) or name[0] != "_"
    }
    names -= {"__init__", "__repr__", "__init_subclass__", "__class_getitem__", "_jl_over"}
    return next((n for n in sorted(names) if getattr_static(cls, n) is not getattr_static(wrapper, n)), None)


def in_program(fn: Function) -> bool:
    """Whether the code being written is a program's own, and not that of a layer method."""
    return fn.probes.of_program and not fn.in_program


def in_method(fn: Function, value: Any) -> Any:
    """A value from outside as a method sees it. See `engine.widening.in_method`."""
    if isinstance(value, Num):
        return value.but(numpy=all_flags(value.numpy, value.flag("boolean")), single=False)
    if isinstance(value, Stored):
        stays = value.role == "live" or (value.cells.number.kind is bool and not value.tags)
        return value if stays else dataclasses.replace(value, numpy=False)
    if dataframes.is_pandas(fn, value):
        return in_method(fn, dataframes.seen_by_method(fn, value))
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
    fn.probes.has_bit_sets |= isinstance(value, enum.Flag)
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
    probes.shared.setdefault("spans", {})[sizes[0].origin if sizes else None] = variable
    rng = actual.rng and generator(fn, f"{variable}.rng")
    return LayerRef(store, sizes, order, actual.distinct, rng, actual.synchronous)


def attribute(fn: Function, holder: str, name: str) -> Any:
    """The attribute of an outside object, or Const(ABSENT)."""
    probes = fn.probes
    if name.isidentifier() and hasattr(probes.value(holder), name):
        return lift(fn, f"{holder}.{name}", name)
    return lift(fn, f"getattr({holder}, {name!r}, ABSENT)", name)
