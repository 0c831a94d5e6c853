"""The interpreted engine: the plain Python loop that defines what a call means."""

import contextlib
import functools
import inspect
import linecache
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jlayer_py.engine.results import gather, snapshot
from jlayer_py.engine.twins import Viewer
from jlayer_py.engine.widening import in_method, in_program
from jlayer_py.errors import Line, locate
from jlayer_py.storage.arithmetic import Exact, as_values
from jlayer_py.storage.span import Span
from jlayer_py.storage.store import Store
from jlayer_py.storage.units import require_fields_in_place
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.source import is_users
from jlayer_py.unit.spec import Method, UnitSpec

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
    specs = _specs(store)
    for spec in specs:
        require_fields_in_place(spec)
    see = in_method if store.labels is None else functools.partial(in_method, labels=store.labels)
    viewer = Viewer(see, [function, *(spec.cls for spec in specs)], args)
    call, values = _positional(function, viewer), viewer.arguments
    varying = []
    for slot, name in enumerate(list(signature_of(function).parameters)[1:] if method.per_unit else ()):
        if kind := method.per_unit.get(name):
            enum = kind.number.enum if kind.number and not kind.rows else None
            shares = as_values(args[slot])
            varying.append((slot, list(map(enum, shares)) if enum else shares))
    units = store.units_at(span.units().tolist())
    positions = range(span.size) if span.rng is None else span.rng.permutation(span.size).tolist()
    results: list[Any] = [None] * span.size
    with _reading_the_past(store, span.synchronous):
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
    viewer = Viewer(in_program, [function], args)
    try:
        result = _positional(function, viewer)(*viewer.arguments)
    except Exception as error:
        locate(error, "", users_line(error))
        raise
    given = {id(view): value for value, view in (*zip(args, viewer.arguments), *viewer.views.values())}
    return _unviewed(result, given)


def _unviewed(value: Any, given: dict[int, Any]) -> Any:
    """A program's result, with the arrays that it was `given` in place of their views."""
    if id(value) in given and not isinstance(value, np.generic):
        return given[id(value)]
    if type(value) is tuple:
        return tuple(_unviewed(part, given) for part in value)
    if isinstance(value, np.int64):
        return np.int64(int(value))
    return np.asarray(value) if isinstance(value, Exact) else value


def _positional(function: Callable[..., Any], viewer: Viewer) -> Callable[..., Any]:
    """The twin of `function`, taking one positional value for each parameter, whatever their kinds."""
    code, twin = function.__code__, viewer.twin(function)
    if not code.co_kwonlyargcount and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        if not hasattr(function, "__wrapped__"):
            return twin
    signature = signature_of(function)

    def call(*values: Any) -> Any:
        bound = inspect.BoundArguments(signature, dict(zip(signature.parameters, values)))
        return twin(*bound.args, **bound.kwargs)

    return call


def _specs(store: Store) -> Sequence[UnitSpec]:
    """The unit classes that can be reached through links, whose helpers a method may call."""
    stores = [store]
    for reached in stores:
        stores += reached.linked().difference(stores)
    return [reached.spec for reached in stores if reached.spec.cls]


@contextlib.contextmanager
def _reading_the_past(store: Store, synchronous: bool) -> Iterator[None]:
    """Point the links of `store` at read-only twins of their sources, as they are now."""
    if not synchronous:
        yield
        return
    wirings, twins = store.wirings, dict[Store, Store]()
    past = store.past(store, twins)
    store.rewire(past.wirings, store.columns)
    try:
        yield
    except ValueError as error:
        if hasattr(error, "_jl_refusal"):
            for name, column in store.columns.items():
                column[:] = past.columns[name]
        raise
    finally:
        store.rewire(wirings, store.columns)
