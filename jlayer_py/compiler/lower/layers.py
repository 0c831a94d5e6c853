"""Layers inside compiled code: their fields, their selections, and calls of their methods."""

import dataclasses
import functools
import inspect
from typing import Any

from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, NONE, ZERO, Num, Unsupported, const, stored
from jlayer_py.compiler.lower import arrays, broadcasting, indexing, layer_calls, numpy_calls, outside, stores
from jlayer_py.compiler.lower.links import links_of
from jlayer_py.compiler.lower.objects import (
    Array,
    Bound,
    Builtin,
    LayerRef,
    RecordValue,
    Rng,
    Stored,
    Unit,
    View,
)
from jlayer_py.storage.span import shuffled, synchronous
from jlayer_py.unit.numbers import WIDE, Number
from jlayer_py.unit.spec import Form, Method, PerUnit


def unit_index(fn: Function, layer: LayerRef, position: Num) -> Num:
    """The flat index in its store of the unit at a flat position of a selection."""
    return (
        position if layer.order is None else memory.load(fn, layer.order, position).but(lo=0, hi=MAX_LENGTH)
    )


def unit_at(fn: Function, layer: LayerRef, position: Num) -> Unit:
    return Unit(layer.store, fn.let("unit", unit_index(fn, layer, position)))


def _indices(fn: Function, layer: LayerRef) -> View:
    """The flat index of each unit, as an array of the layer's shape."""
    grid = Stored(layer.order, ZERO, layer.shape)  # type: ignore[arg-type]
    like = Num("sample", int, 0, MAX_LENGTH)
    return View(
        layer.shape,
        like,
        lambda at: unit_index(fn, layer, arrays.address(grid, at)),
        flat=True,
        label="layer",
    )


def select(fn: Function, layer: LayerRef, key: Any) -> Any:
    picked = indexing.read(fn, _indices(fn, layer), key)
    if isinstance(picked, Num):
        return Unit(layer.store, fn.let("unit", picked.but(numpy=False)))
    order = arrays.materialized(fn, picked, "order")
    parts = key if isinstance(key, tuple) else (key,)
    may_repeat = any(isinstance(part, Array) and arrays.sample(part).kind is int for part in parts)
    distinct = layer.distinct and not may_repeat
    return dataclasses.replace(layer, shape=order.shape, order=order.cells, distinct=distinct, identity=None)


def field(fn: Function, layer: LayerRef, path: str) -> Any:
    spec = layer.store.spec.fields[path.partition(".")[0]]
    if spec.form is Form.RECORD and path == spec.name:
        return RecordValue(spec.element, tuple(field(fn, layer, member) for member, _ in spec.columns()))
    if spec.form in (Form.LINKS, Form.INDEX) or (spec.per and layer.order):
        raise Unsupported(f"{spec.label} of a whole layer or selection, as an array")
    shape = (*layer.shape, const(spec.size)) if spec.size else layer.shape
    if spec.per:
        shape = (stores.size_input(fn, "links", f"{links_of(fn, layer.store, spec.per).layout}.total"),)
    cells, label = stores.column(fn, layer.store, path), f"{layer.store.spec.name}.{path}"
    if layer.order is None:
        return Stored(cells, ZERO, shape, role="live", label=label)
    units, depth = _indices(fn, layer), len(layer.shape)

    def place(index: arrays.Index) -> Num:
        unit = units.get(index[:depth])
        return plain("+", plain("*", unit, shape[-1]), index[-1]) if spec.size else unit

    return View(
        shape,
        stored("sample", cells.number),
        lambda index: memory.load(fn, cells, place(index)),
        lambda index, value: memory.store(fn, cells, place(index), arrays.number(fn, value), label),
        frozenset((home, None) for home in cells.homes),
        flat=not spec.size,
        role="live",
        label=label,
        sources=(layer.order,),
    )


def attribute(fn: Function, layer: LayerRef, name: str) -> Any:
    spec = layer.store.spec
    if name == "shape":
        return layer.shape
    if name in spec.methods:
        return Bound(Builtin(functools.partial(_call, spec.methods[name]), name), layer)
    if name not in spec.fields or not spec.fields[name].lifted:
        raise Unsupported(f"the layer has no field or method {name}")
    return field(fn, layer, name)


def assign(fn: Function, layer: LayerRef, name: str, value: Any) -> None:
    target = attribute(fn, layer, name)
    if isinstance(target, RecordValue) and isinstance(value, RecordValue) and target.record == value.record:
        for member, values in zip(target.members, value.members):
            arrays.assign(fn, member, values)
    elif isinstance(target, Array):
        arrays.assign(fn, target, value)
    else:
        raise Unsupported(f"assigning this to the layer's {name}")


def _call(method: Method, fn: Function, layer: LayerRef, /, *args: Any, **keywords: Any) -> Any:
    if fn.sweep:
        raise Unsupported("a layer method calls another layer's method; script both in a layer_program")
    if method.options.compile is False:
        raise Unsupported(f"{method.name} has compile=False")
    signature = inspect.signature(method.function)
    try:
        given = signature.bind(layer, *args, **keywords).arguments
    except TypeError as error:
        fn.fail(TypeError(f"{layer.store.spec.name}.{method.name}(): {error}"))
    values = []
    for name, parameter in list(signature.parameters.items())[1:]:
        missing = () if parameter.default is parameter.empty else parameter.default
        value = given[name] if name in given else outside.lift(fn, fn.probes.constant(missing), name)
        spread = method.per_unit.get(name)
        values.append(_spread(fn, value, layer, spread, name) if spread else arrays.settled(fn, value, name))
    return layer_calls.call(fn, method, layer, values)


def _spread(fn: Function, value: Any, layer: LayerRef, kind: PerUnit, name: str) -> Any:
    """A `LayerParam` argument as one row for each unit, or as a number if it is the same for all."""
    if isinstance(value, Num) and not kind.rows:
        return memory.fitted(fn, value, kind.number, name).but(numpy=False) if kind.number else value
    array = numpy_calls.array_of(fn, value)
    row = array.shape[-1:] if kind.rows else ()
    if len(array.shape) > len(layer.shape + row):
        raise Unsupported(f"{name} has more axes than the layer")
    array = broadcasting.stretched(fn, array, layer.shape + row, name)
    number = kind.number or Number(WIDE[arrays.sample(array).kind])
    private = isinstance(array, Stored) and array.strides is None and array.cells.number == number
    if not (private and all(map(memory.is_scratch, array.cells.homes))):  # type: ignore[union-attr]
        array = arrays.materialized(fn, arrays.computed(fn, array), name, number)
    return dataclasses.replace(array, shape=(arrays.total_size(layer.shape), *row))


def _layer(value: Any) -> LayerRef:
    if not isinstance(value, LayerRef):
        raise Unsupported("a layer is needed here")
    return value


def _shuffled(fn: Function, layer: Any, rng: Any = NONE) -> LayerRef:
    if not isinstance(rng, Rng):
        raise Unsupported("shuffled() needs a np.random.Generator here, not a seed")
    return dataclasses.replace(_layer(layer), rng=rng, identity=None)


SELECTORS = {
    shuffled: _shuffled,
    synchronous: lambda fn, layer: dataclasses.replace(_layer(layer), synchronous=True, identity=None),
}
