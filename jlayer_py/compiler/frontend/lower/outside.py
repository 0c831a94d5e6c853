"""Values from outside the kernel (arguments, globals, closures and their parts), read afresh at each call."""

import dataclasses
import enum
import math
from collections.abc import Hashable
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.memory import TABLES
from jlayer_py.compiler.frontend.emit.objects import (
    Bound,
    Helper,
    LayerRef,
    Outside,
    Rng,
    Slice,
    Stored,
    Unit,
)
from jlayer_py.compiler.frontend.emit.values import (
    MAX,
    MIN,
    NONE,
    Const,
    Num,
    Unsupported,
    Value,
    cells_in,
    const,
)
from jlayer_py.compiler.frontend.lower import (
    iteration,
    known,
    layers,
    outside_arrays,
    outside_lists,
    rebinding,
    sweep,
    units,
    widening,
)
from jlayer_py.compiler.frontend.lower.stores import INT64, size_input, store_ref
from jlayer_py.compiler.guards import ABSENT
from jlayer_py.storage.arithmetic import Exact, Values
from jlayer_py.storage.number_views import NumbersView
from jlayer_py.storage.snapshots import Renewing
from jlayer_py.storage.span import FieldBase, LayerBase, Span
from jlayer_py.storage.store import Store
from jlayer_py.tables import is_table
from jlayer_py.unit.source import ARRAYS
from jlayer_py.unit.spec import Form

#: Modules whose contents count as constants.
STEADY_MODULES = (math, np, np.linalg, np.random)


def lift(fn: Function, expression: str, hint: str) -> Value:
    """The compiler's value for what a launcher expression gives, with guards on all that it assumes."""
    guards = fn.guards
    variable = guards.fetch(expression)
    value = guards.value(variable)
    if (
        value is None
        or value is ABSENT
        or isinstance(value, type | ModuleType | BuiltinFunctionType | np.ufunc)
    ):
        return Const(guards.same(variable))
    kind = type(value)
    guards.holds(f"type({variable}) is {guards.constant(kind)}")
    if isinstance(value, bool | int | float | np.integer | np.floating | np.bool_):
        number = _number(fn, variable, value, hint)
        if not isinstance(value, np.generic):
            return number
        fn.found.has_unsigned |= value.dtype.kind == "u"
        number = number.but(numpy=True, single=value.dtype.kind == "f" and value.itemsize < 8)
        return number if known.in_program(fn) else widening.in_method(fn, number)
    if isinstance(value, str | enum.Enum | slice):
        return Const(guards.equal(variable))
    if isinstance(value, FunctionType) and not str(value.__module__).startswith(("numpy", "scipy")):
        return _function(fn, variable, value)
    if isinstance(value, MethodType) and hasattr(value.__func__, "_jl_lifted"):
        name = guards.same(f"{variable}.__func__")._jl_lifted.name
        return fn.read_attribute(lift(fn, f"{variable}.__self__", hint), name)
    if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        return Bound(lift(fn, f"{variable}.__func__", hint), lift(fn, f"{variable}.__self__", hint))
    if isinstance(value, np.ndarray):
        if kind not in (*ARRAYS, np.recarray) and not isinstance(value, Exact | Renewing):
            raise Unsupported(f"{hint} is a {kind.__name__}")
        array = outside_arrays.lift_array(fn, variable, hint, numpy=not isinstance(value, Values))
        if not known.in_program(fn):
            return widening.in_method(fn, array)
        fn.found.arrays[variable] = array
        return array
    if is_table(value):
        return Outside(variable) if known.in_program(fn) else widening.in_method(fn, Outside(variable))
    if isinstance(value, NumbersView) or hasattr(kind, "_jl_detach"):
        return _view(fn, variable, hint)
    if kind in (list, tuple):
        return outside_lists.lift_sequence(fn, variable, hint)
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
        return layers.field(fn, layer, guards.equal(f"{variable}._jl_path"), stamp)
    if hasattr(kind, "_jl_spec"):
        if not guards.holds(f"type({variable}._jl_store) is {guards.constant(Store)}"):
            raise Unsupported(f"{hint} is a unit outside any layer")
        return Unit(store_ref(fn, f"{variable}._jl_store"), size_input(fn, hint, f"{variable}._jl_index"))
    if (
        callable(value)
        and isinstance(value, Hashable)
        and str(getattr(value, "__module__", "")).startswith(("numpy", "scipy"))
    ):
        return Const(guards.same(variable))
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


def _view(fn: Function, variable: str, hint: str) -> Value:
    """A unit's vector, links or record, which is live."""
    guards, value = fn.guards, fn.guards.value(variable)
    if isinstance(value, NumbersView):
        if guards.holds(f"{variable}._jl_home is None"):
            raise Unsupported(f"{hint} is a vector that its unit no longer has; take a .copy() of it")
        store, name, index = (f"{variable}._jl_home[{part}]" for part in range(3))
    else:
        store, name, index = (f"{variable}._jl_{part}" for part in ("store", "field", "index"))
    if not guards.holds(f"type({store}) is {guards.constant(Store)}"):
        return Outside(variable)
    unit = Unit(store_ref(fn, store), size_input(fn, hint, index))
    field = unit.store.spec.fields[guards.equal(name)]
    # Connecting again leaves an earlier view with the earlier links.
    if field.form is Form.LINKS or not guards.holds(f"{store}.views[{name}].get({index}) is {variable}"):
        raise Unsupported(f"{hint} is the links of a unit, or a vector from before they were replaced")
    fn.found.viewed.add(rebinding.Assigned(unit.store, field))
    return units.read_field(fn, unit, field)


def _number(fn: Function, variable: str, value: Any, hint: str) -> Num:
    if isinstance(value, bool | np.bool_):
        fn.found.has_flags = True
        if fn.found.pins_flags:
            return const(fn.guards.holds(variable))
        return fn.input(hint, variable if value is True or value is False else f"bool({variable})", bool)
    if isinstance(value, float | np.floating):
        return fn.input(hint, variable, float)
    if not fn.guards.holds(f"{MIN} <= {variable} <= {MAX}"):
        raise Unsupported(f"{hint} needs more than 64 bits")
    number = fn.input(hint, variable)
    fn.found.has_bit_sets |= isinstance(value, enum.Flag)
    return number.but(enum=type(value)) if isinstance(value, enum.IntEnum) else number


def _function(fn: Function, variable: str, function: Any) -> Value:
    if function in layers.OWN_FUNCTIONS:
        return Const(fn.guards.same(variable))
    if hasattr(function, "_jl_program"):
        if fn.guards.holds(f"{variable}._jl_program.runner.options.compile is False"):
            raise Unsupported(f"{function.__name__} has compile=False")
        return lift(fn, f"{variable}._jl_program.function", "program")
    fn.guards.same(f"{variable}.__code__")
    return Helper(function, variable)


def generator(fn: Function, variable: str) -> Rng:
    fn.guards.generators[variable] = None
    source = f"{variable}.bit_generator"
    return Rng(
        fn.input("rng", f"{source}.ctypes.bit_generator.value"), fn.input("generator", f"id({source})")
    )


def span(fn: Function, expression: str) -> LayerRef:
    guards = fn.guards
    variable = guards.fetch(expression)
    guards.equal(f"{variable}.key")
    actual = guards.value(variable)
    store = store_ref(fn, f"{variable}.store", guarded=True)
    if actual.order is None:
        order, shape = None, guards.fetch(f"{store.variable}.shape")
    else:
        order = fn.input_cells("order", f"{variable}.order", cells_in(TABLES, INT64))
        shape = guards.fetch(f"{variable}.shape")
    sizes = tuple(
        size_input(fn, "size", f"{shape}[{axis}]", int(order is None)) for axis in range(len(actual.shape))
    )
    fn.found.spans[sizes[0].origin if sizes else None] = variable
    rng = actual.rng and generator(fn, f"{variable}.rng")
    return LayerRef(store, sizes, order, actual.distinct, rng, actual.synchronous)


def selection(fn: Function, layer: LayerRef, key: Value) -> LayerRef | None:
    """`layer[key]`, if the launcher can make it. It is then made once, and its order can be proved."""
    whole, parts = sweep.span_variable(fn, layer), key if isinstance(key, tuple) else (key,)
    sources = [_index_source(fn, part) for part in parts]
    if not whole or fn.running or layer.order or None in sources or all(isinstance(p, Num) for p in parts):
        return None
    picked = f"{fn.guards.constant(_picked)}({whole}, {', '.join(filter(None, sources))})"
    if fn.guards.holds(f"{(picked := fn.guards.fetch(picked))} is None"):
        return None
    fn.found.masks |= {str(part.identity): None for part in parts if isinstance(part, Stored)}
    return dataclasses.replace(span(fn, picked), rng=layer.rng, synchronous=layer.synchronous)


def _index_source(fn: Function, part: Value) -> str | None:
    """Python for a constant index or slice, or for a whole mask from outside."""
    match part:
        case Num(known=int(index)) if part.kind is int:
            return str(int(index))
        case Slice(start, stop, step):
            ends = [
                _index_source(fn, end) if isinstance(end, Num) else end == NONE and "None"
                for end in (start, stop, step)
            ]
            return f"slice({', '.join(map(str, ends))})" if all(ends) else None
        case Stored(identity=str(mask)) if fn.found.selects_first and fn.found.arrays.get(mask) == part:
            return mask if part.cells.number.kind is bool else None
    return None


def _picked(whole: Span, *key: Any) -> Span | None:
    """None if the index is wrong, which the program itself must find, or if tables could go by labels."""
    try:
        return whole.at(key) if whole.store.labels is None else None
    except (IndexError, ValueError):
        return None


def attribute(fn: Function, holder: str, name: str) -> Value:
    """The attribute of an outside object, or Const(ABSENT)."""
    guards = fn.guards
    if name.isidentifier() and hasattr(guards.value(holder), name):
        return lift(fn, f"{holder}.{name}", name)
    return lift(fn, f"getattr({holder}, {name!r}, ABSENT)", name)
