"""Using a value that is a number on some paths and an array on others, or that is one of several layers."""

import functools
from collections.abc import Callable, Sequence

from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Choice, Either
from jlayer_py.compiler.frontend.emit.values import NONE, Unsupported, Value, const
from jlayer_py.compiler.frontend.lower import arrays

_STILL_A_NUMBER = TypeError(
    "expected an array here, got a number. A sum of vectors that starts from 0 stays 0 if there is nothing "
    "to add; start it from np.zeros(k)."
)


def among(values: Sequence[Value]) -> bool:
    return any(isinstance(value, Either | Choice) for value in values)


def split(fn: Function, operation: Callable[..., Value | None], *values: Value) -> Value:
    """`operation(*values)`, written once for each thing that the values can be."""
    if not among(values):
        return arrays.settled(fn, NONE if (result := operation(*values)) is None else result)
    value = next(value for value in values if isinstance(value, Either | Choice))

    def arm(chosen: Value) -> Value:
        return split(fn, operation, *(chosen if other is value else other for other in values))

    def among_options(value: Choice, place: int) -> Value:
        chosen = functools.partial(arm, value.options[place])
        is_it = scalars.compare(fn, "==", value.index, const(place))
        return flow.branch(fn, is_it, chosen, lambda: among_options(value, place - 1)) if place else chosen()

    if isinstance(value, Choice):
        return among_options(value, len(value.options) - 1)

    def on_number() -> Value:
        roll_back = fn.checkpoint()
        try:
            return arm(value.number)
        except Unsupported:
            roll_back()
            fn.fail(_STILL_A_NUMBER)

    return flow.branch(fn, value.is_number, on_number, functools.partial(arm, value.array))


def as_array(fn: Function, value: Value) -> Value:
    """`value`, where a number will not do."""
    if isinstance(value, Either):
        fn.check(value.is_number, _STILL_A_NUMBER, harmless=False)
        return value.array
    return value
