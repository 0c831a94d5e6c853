"""Draws from a NumPy `Generator`. Kernels call NumPy's own C distributions, so the stream is NumPy's."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import Access
from jlayer_py.compiler.frontend.emit import maths, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Rng, View
from jlayer_py.compiler.frontend.emit.scalars import arithmetic, as_float, compare, negation
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    MIN,
    NONE,
    ZERO,
    Home,
    Num,
    Unsupported,
    Value,
    const,
    unknown,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    broadcasting,
    indexing,
    iteration,
    library,
    library_numpy,
    numpy_arrays,
    shapes,
)
from jlayer_py.compiler.frontend.table import DISTRIBUTIONS, Bounded

STREAM = Home("rng", "the random generator")


#: NumPy makes these by scaling and shifting another draw.
_SCALED = {"uniform": "random", "normal": "standard_normal", "exponential": "standard_exponential"}
_COUNTS = ("poisson", "geometric", "binomial")


@functools.cache
def _address(name: str) -> int:
    """Where NumPy's C function is. Its documentation on extending `numpy.random` loads them this way."""
    try:
        return ctypes.cast(ctypes.CDLL(np.random._generator.__file__)[name], ctypes.c_void_p).value or 0
    except AttributeError:
        raise Unsupported(f"this build of NumPy does not export {name}") from None


@functools.cache
def numpy_fuses() -> bool:
    """Whether NumPy scales and shifts a draw in one rounding, as its builds for Apple silicon do."""
    drawn, plain = np.random.default_rng(0).normal(0.1, 0.7, 64), np.random.default_rng(0).standard_normal(64)
    return bool((drawn != 0.1 + 0.7 * plain).any())


def _draw(fn: Function, name: str, kind: type, rng: Rng, *args: ir.Operand) -> Num:
    fn.record(fn.accesses, Access(STREAM, True, None, fn.line))
    function: ir.Operand
    first: ir.Operand
    if name == "standard_uniform":
        # That only calls `next_double(state)`: the fourth and first members of NumPy's `bitgen_t`.
        function, first = (ir.load(ir.convert(rng.state, ir.WORDS), slot, ir.READ_ONLY) for slot in (3, 0))
    else:
        function, first = fn.input(name, str(_address(f"random_{name}"))), rng.state
    return unknown(
        fn.variable("draw", ir.op("draw", rng.owner, function, first, *args, gives=ir.SCALARS[kind]))
    )


def _sized(fn: Function, size: Value, draw: Callable[[], Value]) -> Value:
    return (
        draw()
        if size == NONE
        else arrays.fresh(fn, numpy_arrays.shape_argument(fn, size), lambda _: draw(), "draws")
    )


def _check(fn: Function, name: str, parameter: Bounded, value: Num) -> None:
    if parameter.low is None:
        return
    bad = compare(fn, "<" if parameter.closed else "<=", value, const(parameter.low))
    if parameter.high is not None:
        bad = scalars.either(bad, negation(compare(fn, "<=", value, const(parameter.high))))
    elif value.lo <= 0:  # NumPy counts -0.0 as negative
        minus_zero = unknown(ir.to_bits(value).eq(MIN))
        bad = scalars.either(bad, minus_zero if value.known is None else const(repr(value.known) == "-0.0"))
    fn.check(bad, lambda got: ValueError(f"rng.{name}(): {parameter.name} cannot be {got}"), value)


def _for_each_draw(
    fn: Function, name: str, parameter: Bounded, values: Array, shape: tuple[Num, ...]
) -> Array:
    if len(values.shape) > len(shape):
        raise Unsupported(f"rng.{name}() with more axes in {parameter.name} than in size")
    arrays.each_index(
        fn,
        values.shape,
        True,
        lambda at: _check(fn, name, parameter, as_float(arrays.number_at(fn, values, at))),
    )
    return shapes.stretched(fn, values, shape, f"rng.{name}()")


def _distribution(name: str, fn: Function, rng: Rng, *args: Value, **keywords: Value) -> Value:
    parameters = DISTRIBUTIONS[name]
    order = [*(parameter.name for parameter in parameters), "size"]
    given: dict[str, Value] = {p.name: const(p.default) for p in parameters if p.default is not None}
    given["size"] = NONE
    given |= dict(zip(order, args)) | keywords
    if len(args) > len(order) or given.keys() != set(order):
        raise Unsupported(f"rng.{name}() with these arguments")
    for parameter in parameters:
        if not isinstance(value := given[parameter.name], Array):
            number = given[parameter.name] = fn.let(parameter.name, arrays.number(fn, value))
            _check(fn, name, parameter, as_float(number))
    if any(isinstance(given[p.name], Array) for p in parameters):
        if given["size"] != NONE:
            shape = numpy_arrays.shape_argument(fn, given["size"])
            for parameter in parameters:
                if isinstance(value := given[parameter.name], Array):
                    given[parameter.name] = _for_each_draw(fn, name, parameter, value, shape)

        def each(*numbers: Num) -> Num:
            return arrays.number(fn, _distribution(name, fn, rng, *numbers))

        drawn = arrays.expect(broadcasting.elementwise(fn, each, *(given[p.name] for p in parameters)))
        return arrays.materialized(fn, dataclasses.replace(drawn, numpy=True), "draws")
    values: list[Num] = [
        fn.let(p.name, as_float(arrays.number(fn, given[p.name])).bare()) for p in parameters
    ]
    if name == "uniform":
        width = values[1] = fn.let("width", arithmetic(fn, "-", values[1], values[0]))
        fn.check(negation(maths.is_finite(fn, width)), OverflowError("high - low range exceeds valid bounds"))
        fn.check(compare(fn, "<", width, ZERO), ValueError("high - low < 0"))
    if name == "binomial":
        # NumPy keeps work from one call to the next in a struct, which starts with whether it holds any.
        fn.store(memo := fn.variable("memo", ir.op("stack", 32, gives=ir.WORDS)), 0, 0)
        values = [values[1], iteration.integer(fn, given["n"]), unknown(ir.address(memo))]
    return _sized(fn, given["size"], lambda: _one(fn, name, rng, values))


def _one(fn: Function, name: str, rng: Rng, values: list[Num]) -> Num:
    if name == "random":
        return _draw(fn, "standard_uniform", float, rng).but(lo=0.0, hi=1.0)
    if name not in _SCALED:
        return _draw(fn, name, int if name in _COUNTS else float, rng, *values)
    plain = _one(fn, _SCALED[name], rng, [])
    scaled = arithmetic(fn, "*", values[-1], plain)
    if len(values) == 1:
        return scaled
    shifted = arithmetic(fn, "+", values[0], scaled)
    return shifted.but(code=ir.op("fma", values[1], plain, values[0])) if numpy_fuses() else shifted


def _integers(
    fn: Function, rng: Rng, low: Value, high: Value = NONE, size: Value = NONE, *, endpoint: Value = FALSE
) -> Value:
    low, high = (ZERO, low) if high == NONE else (low, high)
    low, high = (fn.let("bound", fn.within_64_bits(iteration.integer(fn, bound))) for bound in (low, high))
    closed = scalars.truth(arrays.number(fn, endpoint)).known
    if closed is None:
        raise Unsupported("endpoint must be a constant")
    fn.check(compare(fn, ">" if closed else ">=", low, high), ValueError("rng.integers(): low >= high"))
    width = ir.op("sub_wrapping", ir.op("sub_wrapping", high, low), int(not closed))
    known = {"lo": low.lo, "hi": high.hi - (not closed), "below": None if closed else high.code}
    return _sized(
        fn, size, lambda: _draw(fn, "bounded_uint64", int, rng, low, width, 0, 0).but(numpy=True, **known)
    )


def draw_index(fn: Function, rng: Rng, most: Num) -> Num:
    return _draw(fn, "interval", int, rng, most).but(lo=0, hi=most.hi)


def _population(fn: Function, items: Value) -> Array:
    if isinstance(items, View) and items.sample is None:
        return items
    return numpy_arrays.array_of(fn, iteration.range_of(fn, items) if isinstance(items, Num) else items)


def _choice(fn: Function, rng: Rng, a: Value, size: Value = NONE, *, p: Value = NONE) -> Value:
    items = _population(fn, a)
    fn.check(compare(fn, "==", items.shape[0], ZERO), ValueError("rng.choice() has no items to choose from"))
    if p == NONE:
        picks = _integers(fn, rng, items.shape[0], size=size)
    else:
        edges = fn.in_library(library_numpy.choice_edges, p, items.shape[0])
        picks = _sized(fn, size, lambda: fn.in_library(library_numpy.weighted_choice, rng, edges))
    if isinstance(picks, Num) and len(items.shape) == 1:
        item = indexing.read(fn, items, picks.bare())
        return item.bare().but(numpy=not isinstance(a, Num), enum=None) if isinstance(item, Num) else item
    chosen = arrays.computed(fn, arrays.expect(indexing.read(fn, arrays.computed(fn, items), picks)))
    return arrays.settled(fn, dataclasses.replace(chosen, numpy=True))


def _shuffle(fn: Function, rng: Rng, x: Value) -> Value:
    if not isinstance(items := x, Array):
        raise Unsupported("rng.shuffle() takes an array or a list of numbers")
    if len(items.shape) == 1:
        return fn.in_library(library.shuffle, rng, items)
    if items.role == "list":
        raise Unsupported("shuffling a nested list; make it an array")
    assigning.assign(fn, items, permutation(fn, rng, items))
    return NONE


def permutation(fn: Function, rng: Rng, x: Value) -> Array:
    items = _population(fn, x)
    permute = library.permutation if len(items.shape) == 1 else library_numpy.shuffled_rows
    return arrays.settled(
        fn, dataclasses.replace(arrays.expect(fn.in_library(permute, rng, items)), numpy=True)
    )


def table() -> dict[str, Callable[..., Value]]:
    others: dict[str, Callable[..., Value]] = {
        "integers": _integers,
        "choice": _choice,
        "shuffle": _shuffle,
        "permutation": permutation,
    }
    return {**{name: functools.partial(_distribution, name) for name in DISTRIBUTIONS}, **others}
