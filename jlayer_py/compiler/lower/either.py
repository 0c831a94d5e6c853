"""Using a value that is a number on some paths and an array on others."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jlayer_py.compiler.emit import flow
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import Either, Unsupported
from jlayer_py.compiler.lower import arrays

_STILL_A_NUMBER = TypeError(
    "expected an array here, got a number. A sum of vectors that starts from 0 stays 0 if there is nothing "
    "to add; start it from np.zeros(k)."
)


def among(values: Sequence[Any]) -> bool:
    return any(isinstance(value, Either) for value in values)


def split(fn: Function, operation: Callable[..., Any], *values: Any) -> Any:
    """`operation(*values)`, written once for each thing that the values can be."""
    if not among(values):
        return arrays.settled(fn, operation(*values))
    value = next(value for value in values if isinstance(value, Either))

    def arm(chosen: Any) -> Any:
        return split(fn, operation, *(chosen if other is value else other for other in values))

    def on_number() -> Any:
        roll_back = fn.checkpoint()
        try:
            return arm(value.number)
        except Unsupported:
            roll_back()
            fn.fail(_STILL_A_NUMBER)

    return flow.branch(fn, value.is_number, on_number, functools.partial(arm, value.array))


def as_array(fn: Function, value: Any) -> Any:
    """`value`, where a number will not do."""
    if isinstance(value, Either):
        fn.check(value.is_number, _STILL_A_NUMBER, harmless=False)
        return value.array
    return value
