"""Calling a library function: checking the call against its entry in the table, then lowering it."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Bound,
    Builtin,
    Either,
    Helper,
    Rng,
    Series,
    Stored,
)
from jlayer_py.compiler.frontend.emit.values import NONE, Flag, Num, Unsupported, Value, as_test
from jlayer_py.compiler.frontend.lower import (
    arrays,
    builtin,
    dataframes,
    draws,
    iteration,
    layers,
    library,
    library_numpy,
    numpy_arrays,
    numpy_calls,
    streams,
)
from jlayer_py.compiler.frontend.table import TABLE, Entry, Parameter
from jlayer_py.unit.annotations import record_type

signature = functools.lru_cache(maxsize=512)(inspect.signature)

#: These convert or rearrange numbers without computing on them, so their precision does not matter.
_EXACT_IN_SINGLE = {
    "array",
    "asarray",
    "astype",
    "copy",
    "flatten",
    "ravel",
    "reshape",
    "shape",
    "item",
    "float64",
}


@functools.cache
def _lowerings() -> dict[object, Helper | Callable[..., Value]]:
    """How each function is compiled: by a function that writes its code, or as a `Helper` of the library."""
    return {
        range: iteration.range_of,
        zip: iteration.zipped,
        enumerate: iteration.enumerated,
        map: iteration.mapped,
        reversed: iteration.backwards,
        sum: Helper(library.builtin_sum),
        any: Helper(library.any_of),
        all: Helper(library.all_of),
        math.prod: Helper(library.builtin_prod),
        math.dist: Helper(library.distance),
        np.array_equal: Helper(library.array_equal),
        library.draw_index: draws.draw_index,
        **streams.table(),
        **builtin.table(),
        **numpy_calls.table(),
        **{function: Helper(recipe) for function, recipe in library_numpy.STANDS_FOR.items()},
    }


@functools.cache
def _entries() -> dict[object, Entry]:
    return {entry.function: entry for entry in TABLE.values() if entry.function}


def _callee(lower: Helper | Callable[..., Value], name: str) -> Value:
    return lower if isinstance(lower, Helper) else Builtin(lower, name)


def callee_for(function: Any, trusted: bool = False) -> Value:
    """What a call of `function` is compiled by. The library's own calls are `trusted`, and skip the table."""
    name = getattr(function, "__name__", type(function).__name__)
    if callable(function) and function in layers.OWN_FUNCTIONS:
        return Builtin(layers.OWN_FUNCTIONS[function], name)
    if callable(function) and function in _lowerings():
        lower = _callee(_lowerings()[function], name)
        if trusted:
            return lower
        if function in _entries():
            return Builtin(functools.partial(_checked, _entries()[function], lower), name)
    if (entry := TABLE.get(f"scipy.special.{name}")) and entry.function is function:
        return Builtin(functools.partial(_checked, entry, Helper(library_numpy.OF_SCIPY[name])), name)
    if isinstance(function, type):
        if dataclasses.is_dataclass(function) and (record := record_type(function, {})):
            return Builtin(functools.partial(builtin.new_record, record), name)
        if hasattr(function, "__members__") and issubclass(function, int):
            return Builtin(functools.partial(builtin.enum_member, function), name)
    if "random" in type(getattr(function, "__self__", function)).__module__:
        raise Unsupported(f"{name}() keeps hidden state; pass a np.random.Generator as an argument")
    raise Unsupported(f"{name}() is not among the functions that compile")


def method(fn: Function, owner: str, name: str) -> Value:
    """A method of an "array" or of an "rng"."""
    if (entry := TABLE.get(f"{owner}.{name}")) is None:
        raise Unsupported(f"{owner}.{name} is not among the functions that compile")
    own = draws.table() if owner == "rng" else {**numpy_calls.METHODS, "tolist": builtin.to_list}
    lower = _callee(own.get(name) or _lowerings()[getattr(np, name)], entry.name)
    return lower if fn.scope.in_library else Builtin(functools.partial(_checked, entry, lower), entry.name)


def _checked(entry: Entry, lower: Value, fn: Function, /, *args: Value, **keywords: Value) -> Value:
    receiver, args = (args[:1], args[1:]) if args and isinstance(args[0], Rng) else ((), args)
    names, given, named = list(entry.parameters), list(args), dict(keywords)
    for name in names[len(args) :]:
        if entry.parameters[name].passing == "required":
            if not (entry.named and name in named):
                raise Unsupported(f"{entry.name}() with these arguments")
            given.append(named.pop(name))
    given = [_operand(fn, entry, *_parameter(entry, place), value) for place, value in enumerate(given)]
    named = {key: _operand(fn, entry, *_parameter(entry, key), value) for key, value in named.items()}
    operands = [*given, *named.values()]
    result = fn.call(lower, *receiver, *given, **named)
    if entry.function is np.count_nonzero and len(operands) == 1 and type(np.count_nonzero([1])) is int:
        return arrays.number(fn, result).bare()  # as older NumPy has it
    if entry.gives == "own":
        return result
    if not entry.view and isinstance(result, Array) and any(result is operand for operand in operands):
        result = arrays.computed(fn, result)
    return _typed(fn, result, entry.gives == "numpy" or arrays.numpy_flag(*operands))


def _parameter(entry: Entry, key: int | str) -> tuple[str, Parameter]:
    """The parameter that takes the argument at this place or of this name."""
    if isinstance(key, str):
        if (found := entry.parameters.get(key)) and found.passing in ("optional", "keyword"):
            return key, found
        raise Unsupported(f"{entry.name}() with {key}=")
    for place, (name, parameter) in enumerate(entry.parameters.items()):
        if parameter.passing == "many" or (place == key and parameter.passing != "keyword"):
            return name, parameter
    raise Unsupported(f"{entry.name}() with so many arguments")


def _operand(fn: Function, entry: Entry, name: str, parameter: Parameter, value: Value) -> Value:
    """`value` as a number or an array, if it is an operand, once the entry is found to allow it."""
    of_numpy = entry.name.startswith(("np.", "array.", "rng.", "scipy."))
    if parameter.ranks and value != NONE:
        value = flow.solid(fn, value)
        if entry.name in ("np.array", "np.asarray") and dataframes.is_pandas(value, fn):
            return value
        if entry.name == "bool" or (not of_numpy and not isinstance(value, Array | Num)):
            return value  # Python's functions take other things too, which their lowering looks at.
        minds_lists = entry.name == "rng.shuffle" or (entry.name == "np.sum" and isinstance(value, Array))
        if of_numpy and not minds_lists and isinstance(value, tuple | Series | Array):
            value = numpy_arrays.array_of(fn, value)
        rank = len(value.shape) if isinstance(value, Array) else 0
        like = arrays.sample(value) if isinstance(value, Array) else arrays.number(fn, value)
        if min(rank, 3) not in parameter.ranks:
            what = f"an array of {rank} axes" if rank > 1 else "a vector" if rank else "a number"
            raise Unsupported(f"{entry.name}() with {what} for {name}{arrays.advice_on(fn, value)}")
        kinds = {like.kind, *([int] if like.whole else []), *([bool] if like.boolean else [])}
        if strange := kinds.difference(parameter.kinds):
            raise Unsupported(f"{entry.name}() with {strange.pop().__name__} values for {name}")
    number = arrays.sample(value) if isinstance(value, Stored) else getattr(value, "sample", value)
    single = isinstance(number, Num) and number.single
    if entry.name.endswith("softmax") and isinstance(value, Stored) and value.role == "array":
        single = value.cells.number.dtype == np.float32  # SciPy takes the array as it is stored
    if of_numpy and single and entry.name.rpartition(".")[2] not in _EXACT_IN_SINGLE:
        raise Unsupported("arithmetic in single precision; convert the array with .astype(float)")
    return value


def _typed(fn: Function, result: Value, numpy: Flag) -> Value:
    if isinstance(result, tuple):
        return tuple(_typed(fn, part, numpy) for part in result)
    if isinstance(result, Either):
        number = arrays.number(fn, _typed(fn, result.number, numpy))
        return Either(result.is_number, number, dataclasses.replace(result.array, numpy=numpy))
    if isinstance(result, Num):
        return result.but(numpy=numpy, enum=None)
    return dataclasses.replace(arrays.expect(result), numpy=numpy)


def attribute(fn: Function, value: Value, name: str) -> Value:
    """An attribute of an array, a number, a list or a tuple."""
    if isinstance(value, tuple) or getattr(value, "role", None) == "list":
        if name not in ("index", "count"):
            fn.guards.forget_tables()
            raise Unsupported(f".{name} of a list or tuple")
        return Bound(Helper(library_numpy.list_index if name == "index" else library_numpy.list_count), value)
    if isinstance(value, Array) and name in numpy_calls.PROPERTIES:
        return numpy_calls.PROPERTIES[name](fn, value)
    number = value.number if isinstance(value, Either) else value
    if isinstance(number, Num) and number.numpy is not True:
        if not number.numpy:
            raise Unsupported(f".{name} of a number")
        error = AttributeError(f"a Python number has no attribute {name!r}")
        where = scalars.negation(as_test(number.numpy))
        fn.check(scalars.both(where, value.is_number) if isinstance(value, Either) else where, error)
    return Bound(method(fn, "array", name), value)
