"""The table of library functions that compile. Adding one is a line."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import Num, Unsupported
from jlayer_py.compiler.lower import builtin, calls, draws, iteration, layers, numpy_calls, prelude, recipes
from jlayer_py.compiler.lower.objects import Array, Bound, Builtin, Helper
from jlayer_py.unit.annotations import record_type

signature = functools.lru_cache(maxsize=512)(inspect.signature)


@functools.cache
def _table() -> dict[Any, Any]:
    return {
        range: iteration.range_of,
        zip: iteration.zipped,
        enumerate: iteration.enumerated,
        map: iteration.mapped,
        reversed: iteration.backwards,
        sum: Helper(prelude.builtin_sum),
        any: Helper(prelude.any_of),
        all: Helper(prelude.all_of),
        math.prod: Helper(prelude.builtin_prod),
        math.dist: Helper(prelude.distance),
        np.array_equal: Helper(prelude.array_equal),
        prelude.draw_index: draws.draw_index,
        **builtin.table(),
        **numpy_calls.table(),
        **layers.SELECTORS,
        **{
            function: functools.partial(_numpy_recipe, recipe) if _is_numpys(function) else Helper(recipe)
            for function, recipe in recipes.RECIPES.items()
        },
    }


def _is_numpys(function: Any) -> bool:
    return isinstance(function, np.ufunc) or function.__module__.startswith("numpy")


def _numpy_recipe(recipe: Any, fn: Function, /, *args: Any, **keywords: Any) -> Any:
    result = calls.in_prelude(fn, recipe, *args, **keywords)
    if isinstance(result, Num) and not numpy_calls.gives_numpy(fn, *args, *keywords.values()):
        return result.but(numpy=False)
    return result


def lookup(function: Any) -> Any:
    name = getattr(function, "__name__", type(function).__name__)
    lower: Callable[..., Any] | None = _table().get(function) if callable(function) else None
    if lower is None and isinstance(function, type):
        if dataclasses.is_dataclass(function) and (record := record_type(function, {})):
            lower = functools.partial(builtin.new_record, record)
        elif hasattr(function, "__members__") and issubclass(function, int):
            lower = functools.partial(builtin.enum_member, function)
    if lower is None:
        from_random = "random" in type(getattr(function, "__self__", function)).__module__
        advice = (
            " keeps hidden state; pass a np.random.Generator as an argument"
            if from_random
            else " is not among the functions that compile"
        )
        raise Unsupported(f"{name}(){advice}")
    return lower if isinstance(lower, Helper) else Builtin(lower, name)


def attribute(fn: Function, value: Any, name: str) -> Any:
    """An attribute of an array, a number, a list or a tuple."""
    if isinstance(value, tuple) or getattr(value, "role", None) == "list":
        if name not in ("index", "count"):
            fn.probes.forget_tables()
            raise Unsupported(f".{name} of a list or tuple")
        return Bound(Helper(recipes.list_index if name == "index" else recipes.list_count), value)
    if name == "tolist" and isinstance(value, Array) and len(value.shape) == 1:
        return Bound(lookup(list), value)
    if isinstance(value, Array) and name in numpy_calls.PROPERTIES:
        return numpy_calls.PROPERTIES[name](fn, value)
    if name in numpy_calls.METHODS:
        return Bound(Builtin(numpy_calls.METHODS[name], name), value)
    if name in numpy_calls.FUNCTION_METHODS and (isinstance(value, Array) or value.numpy):
        return Bound(lookup(getattr(np, name)), value)
    raise Unsupported(f".{name} of {'an array' if isinstance(value, Array) else 'a number'}")
