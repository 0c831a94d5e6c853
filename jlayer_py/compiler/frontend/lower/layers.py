"""Layers inside compiled code: their fields, their selections, and calls of their methods."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TypeGuard, cast

from jlayer_py.compiler.frontend.emit import memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Bound,
    Builtin,
    Fetched,
    LayerRef,
    RecordValue,
    Rng,
    Stored,
    StoreRef,
    Unit,
    View,
)
from jlayer_py.compiler.frontend.emit.scalars import plain
from jlayer_py.compiler.frontend.emit.values import (
    MAX_LENGTH,
    NONE,
    ZERO,
    Cells,
    Home,
    Num,
    Unsupported,
    Value,
    any_index,
    cells_in,
    const,
    stored,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    dataframes,
    indexing,
    layer_calls,
    numpy_arrays,
    shapes,
    stores,
    units,
)
from jlayer_py.compiler.frontend.lower.links import links_of
from jlayer_py.errors import swapped_field_layer
from jlayer_py.storage.span import shuffled, synchronous
from jlayer_py.storage.views import partners
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.numbers import WIDE, Number
from jlayer_py.unit.spec import Form, Method, PerUnit


def _indices(fn: Function, layer: LayerRef) -> View:
    """The flat index of each unit, as an array of the layer's shape."""
    grid = Stored(layer.order, ZERO, layer.shape)  # type: ignore[arg-type]
    like = any_index(0, MAX_LENGTH)
    return View(
        layer.shape,
        like,
        lambda at: units.unit_index(fn, layer, arrays.address(grid, at)),
        flat=True,
        label="layer",
    )


def select(fn: Function, layer: LayerRef, key: Value) -> Value:
    picked = indexing.read(fn, _indices(fn, layer), key)
    if isinstance(picked, Num):
        return Unit(layer.store, fn.let("unit", picked.bare()))
    order = arrays.materialized(fn, arrays.expect(picked), "order")
    parts = key if isinstance(key, tuple) else (key,)
    may_repeat = any(isinstance(part, Array) and arrays.sample(part).kind is int for part in parts)
    distinct = layer.distinct and not may_repeat
    return dataclasses.replace(layer, shape=order.shape, order=order.cells, distinct=distinct, identity=None)


def _stamps(fn: Function, store: StoreRef) -> Cells:
    like = cells_in(Home((store, "_jl_stamps"), "a whole field"), stores.INT64)
    return fn.input_cells("stamps", f"{store.variable}.stamps", like)


def _fetch(fn: Function, store: StoreRef, path: str) -> Fetched:
    return Fetched(store, path, memory.load(fn, _stamps(fn, store), const(store.spec.stamp_slots[path])))


def member(fn: Function, value: Value, name: str) -> Value:
    """A member of a record. That of a record's field layer is a field layer that is fetched now."""
    if isinstance(value, Array) and (fetched := value.fetched):
        return dataclasses.replace(value, fetched=_fetch(fn, fetched.store, f"{fetched.path}.{name}"))
    return value


def field(fn: Function, layer: LayerRef, path: str, stamp: Num | None = None) -> Value:
    """A field layer. One that comes from outside brings its `stamp`."""
    spec = layer.store.spec.fields[path.partition(".")[0]]
    if path not in layer.store.spec.stamp_slots:
        raise Unsupported(f"{spec.label} of a whole layer or selection, as an array")
    fetched = Fetched(layer.store, path, stamp) if stamp else _fetch(fn, layer.store, path)
    if spec.form is Form.RECORD and path == spec.name:
        members = (dataclasses.replace(_field(fn, layer, name), fetched=fetched) for name in spec.numbers)
        return RecordValue(spec.element, tuple(members))
    return dataclasses.replace(_field(fn, layer, path), fetched=fetched)


def _field(fn: Function, layer: LayerRef, path: str) -> Array:
    spec = layer.store.spec.fields[path.partition(".")[0]]
    if (
        spec.form is Form.LINKS
        and layer.order is None
        and (shared := _associated(fn, layer.store, spec.name))
    ):
        return shared
    if spec.form in (Form.LINKS, Form.INDEX) or (spec.per and layer.order):
        raise Unsupported(f"{spec.label} of a whole layer or selection, as an array")
    shape = (*layer.shape, const(spec.size)) if spec.size else layer.shape
    if spec.per:
        shape = (stores.size_input(fn, "links", f"{links_of(fn, layer.store, spec.per).layout}.total"),)
    cells, label = stores.column(fn, layer.store, path), f"{layer.store.spec.name}.{path}"
    if layer.order is None:
        return Stored(cells, ZERO, shape, role="live", label=label)
    indices, depth = _indices(fn, layer), len(layer.shape)

    def place(index: arrays.Index) -> Num:
        unit = arrays.number(fn, indices.get(index[:depth]))
        return plain("+", plain("*", unit, shape[-1]), index[-1]) if spec.size else unit

    return View(
        shape,
        stored(cells.number),
        lambda index: memory.load(fn, cells, place(index)),
        lambda index, value: memory.store(fn, cells, place(index), arrays.number(fn, value), label),
        frozenset((home, None) for home in cells.homes),
        flat=not spec.size,
        role="live",
        label=label,
        sources=(layer.order,),
    )


def _associated(fn: Function, store: StoreRef, name: str) -> Array | None:
    """The cells of a field of links, in the order of the links, if they are associated numbers."""
    links, label = links_of(fn, store, name), f"{store.spec.name}.{name}"
    if (
        not links.associated
        or links.field is None
        or links.source.spec.fields[links.field].form is Form.RECORD
    ):
        return None
    shape = (stores.size_input(fn, "links", f"{links.layout}.total"),)
    cells = Stored(stores.column(fn, links.source, links.field), ZERO, shape, role="live", label=label)
    if fn.guards.holds(f"{links.layout}.all_indices is None"):
        return cells
    table = fn.input_cells("cell", f"{links.layout}.all_indices", cells_in(memory.TABLES, stores.INT64))
    return indexing.mapped(fn, cells, shape, lambda at: (memory.load(fn, table, at[0]),))


def attribute(fn: Function, layer: LayerRef, name: str) -> Value:
    spec = layer.store.spec
    if name == "shape":
        return layer.shape
    if spec.has_method(name):
        fn.guards.same(f"getattr({fn.guards.constant(spec.cls)}, {name!r})")
        return Bound(Builtin(functools.partial(_call, spec.method(name)), name), layer)
    if name not in spec.fields or not spec.fields[name].lifted:
        raise Unsupported(f"the layer has no field or method {name}")
    return field(fn, layer, name)


def assign(fn: Function, layer: LayerRef, name: str, value: Value) -> None:
    assign_field(fn, attribute(fn, layer, name), value)


def assign_field(fn: Function, target: Value, value: Value) -> None:
    """`layer.field = value`, where `target` is that field layer."""
    if isinstance(target, RecordValue) and isinstance(value, RecordValue) and target.record == value.record:
        pairs = list(zip(target.members, value.members))
    elif isinstance(target, Array):
        pairs = [(target, dataframes.beside(fn, target, value))]
    else:
        raise Unsupported("assigning this to a field of a layer")
    changed, source = (cast(Fetched | None, getattr(side, "fetched", None)) for side in pairs[0])
    if source:
        now = _fetch(fn, source.store, source.path).stamp
        label = f"{source.store.spec.name}.{source.path}"
        if dataclasses.replace(arrays.expect(pairs[0][1]), fetched=changed) == pairs[0][0]:
            return
        fn.check(scalars.compare(fn, "!=", source.stamp, now), swapped_field_layer(label))
    for part, values in pairs:
        assigning.assign(fn, arrays.expect(part), values)
    if not (changed and _is_field_layer(pairs[0][1])):
        return
    if any(_is_field_layer(held) and not held.fetched for held in parts_of(tuple(fn.env.values()))):
        raise Unsupported("a variable holds one field or another while fields are assigned; take a .copy()")
    for slot in changed.store.spec.stamps_moved_by(changed.path):
        stamps = _stamps(fn, changed.store)
        later = plain("+", memory.load(fn, stamps, const(slot)), const(1))
        memory.store(fn, stamps, const(slot), later, "stamps")


def _is_field_layer(value: object) -> TypeGuard[Array]:
    return isinstance(value, Array) and value.role.startswith("live") and value.numpy is not False


def _call(method: Method, fn: Function, layer: LayerRef, /, *args: Value, **keywords: Value) -> Value:
    if fn.running:
        raise Unsupported("a layer method calls another layer's method; script both in a layer_program")
    if method.options.compile is False:
        raise Unsupported(f"{method.name} has compile=False")
    signature = signature_of(method.function)
    try:
        given = signature.bind(layer, *args, **keywords).arguments
    except TypeError as error:
        fn.fail(TypeError(f"{layer.store.spec.name}.{method.name}(): {error}"))
    values = []
    for name, parameter in list(signature.parameters.items())[1:]:
        missing = () if parameter.default is parameter.empty else parameter.default
        value = given[name] if name in given else fn.lift(fn.guards.constant(missing), name)
        spread = method.per_unit.get(name)
        others = tuple(other for other_name, other in given.items() if other_name != name)
        values.append(
            _spread(fn, value, layer, spread, name, others) if spread else arrays.settled(fn, value, name)
        )
    return layer_calls.call(fn, method, layer, values)


def _spread(fn: Function, value: Value, layer: LayerRef, kind: PerUnit, name: str, others: Value) -> Value:
    """A `LayerParam` argument as one row for each unit, or as a number if it is the same for all."""
    if isinstance(value, Num) and not kind.rows:
        return (
            memory.fitted(fn, value, kind.number, name)
            if kind.number
            else value.but(numpy=False, single=False)
        )
    if dataframes.is_pandas(value, fn):
        value = dataframes.table_values(fn, value, layer.store, layer.order is None)
    if isinstance(value, Num):
        raise Unsupported(f"{name} takes a vector for each unit, not one number")
    array = numpy_arrays.array_of(fn, value)
    row = array.shape[-1:] if kind.rows else ()
    if len(array.shape) > len(layer.shape + row):
        raise Unsupported(f"{name} has more axes than the layer")
    array = shapes.stretched(fn, array, layer.shape + row, name)
    number = kind.number or Number(WIDE[arrays.sample(array).kind])
    # The method gets a copy, unless nothing could tell: it may change a row, or this array by another name.
    visible = [
        part.homes
        for part in parts_of((others, tuple(fn.env.values()) if row else ()))
        if isinstance(part, Cells)
    ]
    if not (
        isinstance(array, Stored)
        and array.strides is None
        and array.cells.number == number
        and not array.read_only
        and all(
            memory.is_scratch(home) and not any(home in homes for homes in visible)
            for home in array.cells.homes
        )
    ):
        array = arrays.materialized(fn, arrays.computed(fn, array), name, number)
    return dataclasses.replace(array, shape=(arrays.total_size(layer.shape), *row))


def _layer(value: Value) -> LayerRef:
    if not isinstance(value, LayerRef):
        raise Unsupported("a layer is needed here")
    return value


def _shuffled(fn: Function, layer: Value, rng: Value = NONE) -> LayerRef:
    if not isinstance(rng, Rng):
        raise Unsupported("shuffled() needs a np.random.Generator here, not a seed")
    return dataclasses.replace(_layer(layer), rng=rng, identity=None)


OWN_FUNCTIONS: dict[object, Callable[..., Value]] = {
    partners: units.partners_of,
    shuffled: _shuffled,
    synchronous: lambda fn, layer: dataclasses.replace(_layer(layer), synchronous=True, identity=None),
}
