"""Making a layer's store from a shape, a graph or existing units, and giving fields their starting values."""

import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from jlayer_py.compiler import MISS, plan_method
from jlayer_py.engine.interpret import interpret_method
from jlayer_py.engine.runner import Mode, mode
from jlayer_py.engine.twins import Viewer
from jlayer_py.engine.widening import in_method
from jlayer_py.relation.graphs import is_graph, labels_of
from jlayer_py.storage.span import Span
from jlayer_py.storage.store import Store
from jlayer_py.storage.units import LoneStore, has_own_init, move, require_fields_in_place
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.declare import Options
from jlayer_py.unit.spec import Field, Method, UnitSpec
from jlayer_py.unit.streams import STREAMS

# Below this many units, Python is done with the starting values before a compiler would be.
_COMPILED_STARTS = 20_000


def build(spec: UnitSpec, source: Any) -> Store:
    require_fields_in_place(spec)
    if is_graph(source):
        if not len(source):
            raise ValueError("a layer needs at least one unit, but the graph has no nodes")
        return _fresh(spec, (len(source),), labels_of(source))
    if isinstance(source, np.ndarray) and source.dtype == object:
        return _wrap(spec, source.shape, list(source.flat))
    if isinstance(source, list | tuple) and source and not all(np.isscalar(n) for n in source):
        return _wrap(spec, *_flatten(source))
    return _fresh(spec, _shape(source), None)


def _shape(source: Any) -> tuple[int, ...]:
    sizes = (
        tuple(source) if isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1 else (source,)
    )
    if not all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in sizes):
        got = reprlib.repr(source)
        raise TypeError(f"a layer is made from a shape of integers, a list of units or a graph, got {got}")
    shape = tuple(map(operator.index, sizes))
    if not shape or min(shape) < 1:
        raise ValueError(f"a layer's shape needs one or more sizes, each at least 1, got {shape}")
    return shape


def _fresh(spec: UnitSpec, shape: tuple[int, ...], labels: list[Any] | None) -> Store:
    store = Store(spec, shape, labels)
    fields = [field for field in spec.fields.values() if not field.per]
    if not has_own_init(spec.cls):
        start_fields(store, fields)
        return store
    try:
        signature_of(spec.cls).bind()
    except TypeError as error:
        raise TypeError(
            f"a layer calls {spec.name}() at each position, but its __init__ is {error}. "
            f"Make the units yourself and pass their list to Layer[{spec.name}]."
        ) from None
    (init,), starts = _twins([("", spec.cls.__init__)], spec), _twins(_starts(fields), spec)
    interpret_method(_INIT, Span(store, shape), starts, init[1])
    return store


def _starts(fields: Sequence[Field]) -> tuple[tuple[str, Any], ...]:
    return tuple((field.name, field.start) for field in fields if field.start)


def _twins(starts: Any, spec: UnitSpec) -> tuple[tuple[str, Any], ...]:
    """`starts` for the interpreted engine, in which they see outside arrays as a method does."""
    viewer = Viewer(in_method, [spec.cls, *(body for _, body in starts)], ())
    return tuple((name, viewer.twin(body)) for name, body in starts)


def _start(unit: Any, starts: Any) -> None:
    for name, body in starts:
        value = body(unit)
        if value is not None:
            setattr(unit, name, value)


def _init(unit: Any, starts: Any, init: Any) -> None:
    _start(unit, starts)
    init(unit)


_START = Method("start", _start, Options(), {})
_INIT = Method("__init__", _init, Options(), {})


def start_fields(store: Store, fields: Sequence[Field]) -> None:
    """Run the bodies of `fields` on each unit, compiled if that is possible and worth it."""
    starts = _starts(fields)
    if not starts:
        return
    span, had_units = Span(store, store.shape), bool(store.units)
    if store.size >= _COMPILED_STARTS and mode.get() is Mode.COMPILED:
        plan = plan_method(_START, span, starts)
        if plan.reason is None and plan.launcher()(span, starts) is not MISS:
            return
    interpret_method(_START, span, _twins(starts, store.spec))
    if not had_units and all(column.dtype != object for column in store.columns.values()):
        store.units.clear()


def _flatten(nested: Any) -> tuple[tuple[int, ...], list[Any]]:
    shape: tuple[int, ...] = ()
    items = [nested]
    while any(isinstance(item, list | tuple | np.ndarray) for item in items):
        lengths = {len(item) if isinstance(item, list | tuple | np.ndarray) else None for item in items}
        if len(lengths) > 1:
            raise ValueError(f"the list of units is ragged: at depth {len(shape)} its rows differ in length")
        shape += (len(items[0]),)
        items = [item for row in items for item in row]
    return shape, items


def _wrap(spec: UnitSpec, shape: tuple[int, ...], units: list[Any]) -> Store:
    store = Store(spec, _shape(shape))
    seen = set()
    for index, unit in enumerate(units):
        if type(unit) is not spec.cls:
            got = type(unit).__name__
            raise TypeError(
                f"every unit must be a {spec.name}, but the one at {store.position(index)} has type {got}"
            )
        if not isinstance(unit._jl_store, LoneStore):
            raise ValueError(f"the unit at {store.position(index)} is already in a layer")
        if id(unit) in seen:
            raise ValueError(
                f"the unit at {store.position(index)} is listed twice; make a new one for each place"
            )
        seen.add(id(unit))
    homes = [unit._jl_store for unit in units]
    for name, column in store.columns.items():
        if name in homes[0].columns:
            column[:] = np.concatenate([home.columns[name] for home in homes])
        else:
            values = (home.cells.get(name, column[:1])[0] for home in homes)
            column[:] = np.fromiter(values, column.dtype, len(homes))
    for field in spec.fields.values():
        if field.element is STREAMS:  # outside a layer, each unit was number 0
            store.columns[f"{field.name}.number"] += np.arange(store.size)
    store.units = dict(enumerate(units))
    try:
        for index, unit in store.units.items():
            move(unit, store, index)
        starts = _twins(_starts(list(spec.fields.values())), spec)
        for unit, home in zip(units, homes):
            _start(unit, [start for start in starts if start[0] in home.waiting])
    except BaseException:
        for unit, home in zip(units, homes):
            move(unit, home, 0)
        raise
    return store
