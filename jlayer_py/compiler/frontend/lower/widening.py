"""Values from outside as a layer method sees them. `engine/widening.py` has the plain meaning."""

import dataclasses
from collections.abc import Callable

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import RecordValue, Stored
from jlayer_py.compiler.frontend.emit.scalars import all_flags
from jlayer_py.compiler.frontend.emit.values import Compound, Maybe, Num, Value
from jlayer_py.compiler.frontend.lower import dataframes


def in_method(fn: Function, value: Value) -> Value:
    """A value from outside as a method sees it. See `engine.widening.in_method`."""
    if isinstance(value, Num):
        return value.but(numpy=all_flags(value.numpy, value.flag("boolean")), single=False)
    if isinstance(value, Stored):
        stays = value.role == "live" or (value.cells.number.kind is bool and not value.tags)
        return value if stays else dataclasses.replace(value, numpy=False)
    if dataframes.is_pandas(value, fn):
        return in_method(fn, dataframes.seen_by_method(fn, value))
    if isinstance(value, tuple):
        return type(value)(in_method(fn, part) for part in value)
    if isinstance(value, RecordValue) and not isinstance(value.members[0], Num):
        return value
    if isinstance(value, Compound | Maybe):
        make: Callable[..., Value] = type(value)
        return make(*(in_method(fn, part) for part in vars(value).values()))
    return value
