"""The interpreted engine: the plain Python loop that defines what a call means."""

import contextlib
import inspect
import linecache
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jlayer_py.engine.results import gather, snapshot
from jlayer_py.engine.widening import viewed, widened
from jlayer_py.errors import Line, locate
from jlayer_py.storage.arithmetic import Values
from jlayer_py.storage.span import Span
from jlayer_py.storage.store import Store
from jlayer_py.storage.units import require_fields_in_place
from jlayer_py.unit.numbers import widen
from jlayer_py.unit.source import is_users
from jlayer_py.unit.spec import Method

_SAFE = frozenset([bool, float])


def users_line(error: BaseException) -> Line | None:
    """The innermost line of unit code that `error` passed through."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(frame.f_globals.get("__name__")):
            file = frame.f_code.co_filename
            return Line(file, number, linecache.getline(file, number).strip())
    return None


def interpret_method(method: Method, span: Span, *args: Any) -> np.ndarray | None:
    """Run `method` on each unit of `span`. `args` holds one value for each parameter after `self`."""
    store, function = span.store, method.function
    classes = _classes(store)
    for cls in classes:
        require_fields_in_place(cls)
    call = _positional(function)
    values = list(map(viewed, args))
    varying = []
    for slot, name in enumerate(list(inspect.signature(function).parameters)[1:] if method.per_unit else ()):
        if kind := method.per_unit.get(name):
            enum = kind.number.enum if kind.number and not kind.rows else None
            varying.append((slot, list(map(enum, values[slot])) if enum else values[slot]))
    units = store.units_at(span.units().tolist())
    positions = range(span.size) if span.rng is None else span.rng.permutation(span.size).tolist()
    results: list[Any] = [None] * span.size
    with widened([function, *classes, *args]), _reading_the_past(store, span.synchronous):
        try:
            for position in positions:
                if varying:
                    for slot, array in varying:
                        values[slot] = array[position]
                result = call(units[position], *values) if values else call(units[position])
                if result is not None:
                    results[position] = result if type(result) in _SAFE else snapshot(result)
        except Exception as error:
            locate(error, f"unit {store.position(units[position]._jl_index)}", users_line(error))
            raise
    return gather(results, span.shape, function)


def interpret_program(function: Callable[..., Any], *args: Any) -> Any:
    """Run a program. `args` holds one value for each parameter."""
    with widened([function, *args], narrow_only=True):
        try:
            result = _positional(function)(*(viewed(arg, narrow_only=True) for arg in args))
        except Exception as error:
            locate(error, "", users_line(error))
            raise
    return _unviewed(result)


def _unviewed(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_unviewed, value))
    return widen(np.asarray(value)) if isinstance(value, Values) else value


def _positional(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, taking one positional value for each of its parameters, whatever their kinds."""
    code = function.__code__
    if not code.co_kwonlyargcount and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        if not hasattr(function, "__wrapped__"):
            return function
    signature = inspect.signature(function)

    def call(*values: Any) -> Any:
        bound = inspect.BoundArguments(signature, dict(zip(signature.parameters, values)))
        return function(*bound.args, **bound.kwargs)

    return call


def _classes(store: Store) -> Sequence[type]:
    """The unit classes that can be reached through links, whose helpers a method may call."""
    stores = [store]
    for reached in stores:
        stores += {reached.source(name) for name in reached.wirings}.difference(stores)
    return [reached.spec.cls for reached in stores if reached.spec.cls]


@contextlib.contextmanager
def _reading_the_past(store: Store, synchronous: bool) -> Iterator[None]:
    """Point the links of `store` at read-only twins of their sources, as they are now."""
    if not synchronous:
        yield
        return
    wirings, twins = store.wirings, dict[Store, Store]()
    past = store.past(store, twins)
    store.rewire({name: replace(w, source=past.source(name)) for name, w in wirings.items()}, store.columns)
    try:
        yield
    except ValueError as error:
        if hasattr(error, "_jl_refusal"):
            for name, column in store.columns.items():
                column[:] = past.columns[name]
        raise
    finally:
        store.rewire(wirings, store.columns)
