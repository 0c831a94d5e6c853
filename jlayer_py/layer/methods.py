"""A unit's method as it appears on the layer."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.engine import runner as engine
from jlayer_py.engine.runner import Binder, Runner
from jlayer_py.storage.span import LayerBase, Span, by_label, with_labels
from jlayer_py.unit.numbers import exact_array, widen
from jlayer_py.unit.spec import PerUnit, UnitSpec


class Lifted:
    """How to run the method that the unit class has now. It may be replaced, or edited and reloaded."""

    def __init__(self, spec: UnitSpec, name: str) -> None:
        self.spec, self.name = spec, name
        self.refresh()

    def refresh(self) -> None:
        method = self.spec.method(self.name)
        self.runner = Runner.of_method(self.spec.name, method)
        self.binder = Binder(self.runner.name, method.function, skip=1)
        self.arity = -1 if method.per_unit else self.binder.arity
        self.spread = [
            (slot, method.per_unit[p.name], f"{self.runner.name}({p.name})")
            for slot, p in enumerate(self.binder.parameters)
            if p.name in method.per_unit
        ]
        self.function, self.code = method.function, method.code

    def current(self) -> "Lifted":
        if getattr(self.spec.cls, self.name) is not self.function or self.function.__code__ is not self.code:
            self.refresh()
        return self

    def values(self, span: Span, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """One value for each parameter after `self`."""
        values = self.binder(args, keywords)
        if not self.spread:
            return values
        listed = list(values)
        for slot, kind, label in self.spread:
            listed[slot] = _spread(listed[slot], span, kind, label)
        return tuple(listed)


def lifted_method(spec: UnitSpec, name: str) -> Callable[..., Any]:
    lifted, cls = Lifted(spec, name), spec.cls

    @functools.wraps(lifted.function, updated=())
    def call(self: LayerBase, /, *args: Any, **keywords: Any) -> Any:
        # This is `lifted.current()`, without the cost of a call.
        if getattr(cls, name) is not lifted.function or lifted.function.__code__ is not lifted.code:
            lifted.refresh()
        if keywords or len(args) != lifted.arity:
            args = lifted.values(self._jl_span, args, keywords)
        # The launcher that served last is tried at once, which saves a small layer a fifth of its time.
        # cloudpickle copies this function with its globals, so the engine's are reached through its module.
        span, runner = self._jl_span, lifted.runner
        result = runner.last(span, *args) if engine.mode.get() is engine.COMPILED else engine.MISS
        if result is engine.MISS:
            result = runner.run(span, *args)
        return result if result is None or span.store.labels is None else with_labels(result, span)

    vars(call)["_jl_lifted"] = lifted
    return call


def _spread(value: Any, span: Span, kind: PerUnit, label: str) -> np.ndarray:
    """A `LayerParam` argument as a fresh array with one row for each unit."""
    value = by_label(value, span, label)
    array = kind.number.fit_array(value, label) if kind.number else exact_array(value, label)
    if kind.rows and not array.ndim:
        raise ValueError(f"{label}: expected a vector for each unit, got one number")
    row = array.shape[-1:] if kind.rows else ()
    spread = np.empty(span.shape + row, kind.number.kind if kind.number else widen(array).dtype)
    try:
        if array.ndim > spread.ndim:
            raise ValueError
        spread[...] = array
    except ValueError:
        raise ValueError(
            f"{label}: shape {array.shape} does not broadcast to the layer's {span.shape}"
        ) from None
    return spread.reshape(span.size, *row)
