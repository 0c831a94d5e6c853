"""Draws from a NumPy `Generator`. Kernels call NumPy's own C distributions, so the stream is NumPy's."""

import ctypes
import dataclasses
import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import maths, scalars
from jlayer_py.compiler.emit.code import Block, Statement, Suite, names_in
from jlayer_py.compiler.emit.function import Abandon, Access, Function
from jlayer_py.compiler.emit.scalars import arithmetic, as_float, compare, negation
from jlayer_py.compiler.emit.segments import BLOCK
from jlayer_py.compiler.emit.values import FALSE, MIN, NONE, ZERO, Home, Num, Unsupported, const, unknown
from jlayer_py.compiler.functions import DISTRIBUTIONS, Bounded
from jlayer_py.compiler.lower import (
    arrays,
    broadcasting,
    calls,
    indexing,
    iteration,
    numpy_calls,
    prelude,
    recipes,
)
from jlayer_py.compiler.lower.objects import Array, Rng, View
from jlayer_py.compiler.lower.stores import UNIT_BODY, UNIT_HEAD, segment
from jlayer_py.compiler.vocabulary import FRAME_GROUP
from jlayer_py.unit.numbers import WIDE

STREAM = Home("rng", "the random generator")


@dataclass(frozen=True)
class Steady:
    """The event of a draw that every unit makes, after `turn` others."""

    turn: int
    distribution: str
    rng: Rng


#: NumPy makes these by scaling and shifting another draw.
_SCALED = {"uniform": "random", "normal": "standard_normal", "exponential": "standard_exponential"}
_COUNTS = ("poisson", "geometric", "binomial")


@functools.cache
def _address(name: str) -> int | None:
    """Where NumPy's C function is. Its documentation on extending `numpy.random` loads them this way."""
    return ctypes.cast(ctypes.CDLL(np.random._generator.__file__)[name], ctypes.c_void_p).value


@functools.cache
def _pcg_function() -> int:
    """The address of PCG64's `next_double`, or 0 if its state does not lie as `native/pcg.py` expects."""
    source = np.random.PCG64(0)
    place = ctypes.c_void_p.from_address(source.ctypes.state_address).value or 0
    expected = b"".join(source.state["state"][part].to_bytes(16, "little") for part in ("state", "inc"))
    inside = 0 < place - id(source) <= type(source).__basicsize__ - len(expected)
    matches = inside and ctypes.string_at(place, len(expected)) == expected
    return ctypes.cast(source.ctypes.next_double, ctypes.c_void_p).value or 0 if matches else 0


def _draw(fn: Function, name: str, kind: type, rng: Rng, *args: Any) -> Num:
    fn.record(fn.accesses, Access(STREAM, True, None, fn.line))
    function, first = str(fn.input(name, str(_address(f"random_{name}")))), str(rng.state)
    if name == "standard_uniform":
        # That only calls `next_double(state)`: the fourth and first members of NumPy's `bitgen_t`.
        function, first = (f'cells({rng.state}, "int64", {FRAME_GROUP})[{slot}]' for slot in (3, 0))
    code = f"call_{kind.__name__}({function}, ({', '.join(map(str, (first, *args)))},))"
    ahead = fn.sweep and fn.sweep.draws_ahead and len(fn.levels) > UNIT_BODY
    if ahead and (not fn.sweep.can_fail or (fn.quick and fn.quick.defers)):
        if fn.sweep.can_fail:
            _allow_rewinding(fn, rng)
        alike = all(
            (draw.distribution, draw.rng) == ("standard_uniform", rng) for draw in fn.sweep.draws_ahead
        )
        return _uniform_ahead(fn, code, function, first) if alike else _drawn_ahead(fn, code, kind)
    if fn.quick and fn.quick.defers:
        raise Abandon
    steady = (
        fn.sweep
        and len(fn.levels) == UNIT_BODY + 1
        and not fn.tests
        and fn.depth[rng.state.code] == 0
        and not any(names_in(str(arg)) - {"sub_wrapping"} for arg in args)
    )
    fn.note(None if ahead else "call")
    fn.note(Steady(_next_turn(fn), name, rng) if steady else "draw")
    result = fn.name("draw")
    fn.emit(f"{result} = {code}")
    return unknown(result, kind)


def _allow_rewinding(fn: Function, rng: Rng) -> None:
    """If the quick loop is undone, so are its draws. Only PCG64's state can be put back."""
    if rng in fn.quick.rewinds:
        return
    header = f'cells(cells({rng.state}, "int64", {FRAME_GROUP})[0], "int64", 0)'
    counter = f'cells({header}[0], "int64", 0)'
    words = [(fn.name("old_state"), word) for word in (f"{counter}[0]", f"{counter}[1]", f"{header}[1]")]
    is_other = f'cells({rng.state}, "int64", {FRAME_GROUP})[3] != {fn.input("pcg", str(_pcg_function()))}'
    keep = [Statement(f"{name} = {word}", None, name) for name, word in words]
    fn.quick.rewinds[rng] = is_other, keep, [Statement(f"{word} = {name}") for name, word in words]


def _ahead(fn: Function) -> Block:
    """Where a segment's draws are made. If a unit can fail, the exact loop makes its own, one by one."""
    return fn.quick.draws if fn.sweep.can_fail else segment(fn).ahead


def _next_turn(fn: Function) -> int:
    """How many draws the unit has made before this one."""
    drawn = fn.levels[UNIT_BODY].shared
    turn = next(turn for turn in itertools.count() if ("draw", turn) not in drawn)
    fn.remember(drawn, ("draw", turn), None)
    return turn


def _uniform_ahead(fn: Function, code: str, function: str, state: str) -> Num:
    """A unit's draw, where all are uniform and from one generator, so that a segment's lie in one array."""
    loop, each, turn, ahead = segment(fn), len(fn.sweep.draws_ahead), _next_turn(fn), _ahead(fn)

    def make() -> str:
        loop.cut(fn, f"{loop.first} + {max(BLOCK // each, 1)}")
        cells, count = (
            fn.private_stack("draws", max(BLOCK, each), "float64"),
            f"({loop.end} - {loop.first}) * {each}",
        )
        done, index, pcg = fn.name("done"), fn.name("i"), fn.input("pcg", str(_pcg_function()))
        bulk = Statement(f"{done} = pcg_doubles({state}, {cells}, {count}) if {function} == {pcg} else 0")
        rest = Suite(
            f"for {index} in range({done}, {count})", None, [Statement(f"{cells}[{index}] = {code}")]
        )
        fn.record(ahead, [bulk, rest])
        return cells

    slot = f"[({loop.index} - {loop.first}) * {each} + {turn}]"
    return fn.let("draw", unknown(fn.shared(UNIT_HEAD, "draws", make) + slot, float), pure=False)


def _drawn_ahead(fn: Function, code: str, kind: type) -> Num:
    loop, ahead = segment(fn), _ahead(fn)
    slot = f"[{loop.index} - {loop.first}]"

    def start_loop() -> Suite:
        loop.cut(fn, f"{loop.first} + {BLOCK}")
        fn.record(ahead, Suite(loop.over_segment))
        return ahead[-1]

    def make() -> str:
        cells = fn.private_stack("draws", BLOCK, WIDE[kind].name)
        fn.record(fn.shared(UNIT_HEAD, "draws", start_loop).body, Statement(f"{cells}{slot} = {code}"))
        return cells

    key = "draw", _next_turn(fn)
    return fn.let("draw", unknown(fn.shared(UNIT_HEAD, key, make) + slot, kind), pure=False)


def _sized(fn: Function, size: Any, draw: Any) -> Any:
    return (
        draw()
        if size == NONE
        else arrays.fresh(fn, numpy_calls.shape_argument(fn, size), lambda _: draw(), "draws")
    )


def _check(fn: Function, name: str, parameter: Bounded, value: Num) -> None:
    if parameter.low is None:
        return
    bad = compare(fn, "<" if parameter.closed else "<=", value, const(parameter.low))
    if parameter.high is not None:
        bad = scalars.either(bad, negation(compare(fn, "<=", value, const(parameter.high))))
    elif value.lo <= 0:  # NumPy counts -0.0 as negative
        minus_zero = unknown(f"(to_bits({value}) == {MIN})", bool)
        bad = scalars.either(bad, minus_zero if value.known is None else const(repr(value.known) == "-0.0"))
    fn.check(bad, lambda got: ValueError(f"rng.{name}(): {parameter.name} cannot be {got}"), value)


def _for_each_draw(fn: Function, name: str, parameter: Bounded, values: Array, shape: Any) -> Array:
    if len(values.shape) > len(shape):
        raise Unsupported(f"rng.{name}() with more axes in {parameter.name} than in size")
    arrays.each_index(
        fn, values.shape, True, lambda at: _check(fn, name, parameter, as_float(arrays.get(fn, values, at)))
    )
    return broadcasting.stretched(fn, values, shape, f"rng.{name}()")


def _distribution(name: str, fn: Function, rng: Rng, *args: Any, **keywords: Any) -> Any:
    parameters = DISTRIBUTIONS[name]
    order = [*(parameter.name for parameter in parameters), "size"]
    given = {p.name: const(p.default) for p in parameters if p.default is not None} | {"size": NONE}
    given |= dict(zip(order, args)) | keywords
    if len(args) > len(order) or given.keys() != set(order):
        raise Unsupported(f"rng.{name}() with these arguments")
    for parameter in parameters:
        if not isinstance(value := given[parameter.name], Array):
            number = given[parameter.name] = fn.let(parameter.name, arrays.number(fn, value))
            _check(fn, name, parameter, as_float(number))
    if any(isinstance(given[p.name], Array) for p in parameters):
        if given["size"] != NONE:
            shape = numpy_calls.shape_argument(fn, given["size"])
            for parameter in parameters:
                if isinstance(value := given[parameter.name], Array):
                    given[parameter.name] = _for_each_draw(fn, name, parameter, value, shape)
        each = functools.partial(_distribution, name, fn, rng)
        drawn = broadcasting.elementwise(fn, each, *(given[p.name] for p in parameters))
        return arrays.materialized(fn, dataclasses.replace(drawn, numpy=True), "draws")
    values: list[Any] = [
        fn.let(p.name, as_float(arrays.number(fn, given[p.name])).bare()) for p in parameters
    ]
    if name == "uniform":
        width = values[1] = fn.let("width", arithmetic(fn, "-", values[1], values[0]))
        fn.check(negation(maths.is_finite(fn, width)), OverflowError("high - low range exceeds valid bounds"))
        fn.check(compare(fn, "<", width, ZERO), ValueError("high - low < 0"))
    if name == "binomial":
        # NumPy keeps work from one call to the next in a struct, which starts with whether it holds any.
        memo = fn.name("memo")
        fn.assign(memo, 'stack(32, "int64", 0)')
        fn.emit(f"{memo}[0] = 0")
        values = [values[1], iteration.integer(fn, given["n"]), f"address({memo})"]
    return _sized(fn, given["size"], lambda: _one(fn, name, rng, values))


def _one(fn: Function, name: str, rng: Rng, values: list[Any]) -> Num:
    if name == "random":
        return _draw(fn, "standard_uniform", float, rng).but(lo=0.0, hi=1.0)
    if name not in _SCALED:
        return _draw(fn, name, int if name in _COUNTS else float, rng, *values)
    scaled = arithmetic(fn, "*", values[-1], _one(fn, _SCALED[name], rng, []))
    return arithmetic(fn, "+", values[0], scaled) if len(values) == 2 else scaled


def _integers(
    fn: Function, rng: Rng, low: Any, high: Any = NONE, size: Any = NONE, *, endpoint: Any = FALSE
) -> Any:
    low, high = (ZERO, low) if high == NONE else (low, high)
    low, high = (fn.let("bound", fn.within_64_bits(iteration.integer(fn, bound))) for bound in (low, high))
    closed = scalars.truth(arrays.number(fn, endpoint)).known
    if closed is None:
        raise Unsupported("endpoint must be a constant")
    fn.check(compare(fn, ">" if closed else ">=", low, high), ValueError("rng.integers(): low >= high"))
    width = f"sub_wrapping(sub_wrapping({high}, {low}), {int(not closed)})"
    known = {"lo": low.lo, "hi": high.hi - (not closed), "below": None if closed else high.code}
    return _sized(
        fn, size, lambda: _draw(fn, "bounded_uint64", int, rng, low, width, 0, 0).but(numpy=True, **known)
    )


def draw_index(fn: Function, rng: Rng, most: Num) -> Num:
    return _draw(fn, "interval", int, rng, most).but(lo=0, hi=most.hi)


def _population(fn: Function, items: Any) -> Array:
    if isinstance(items, View) and items.sample is None:
        return items
    return numpy_calls.array_of(fn, iteration.range_of(fn, items) if isinstance(items, Num) else items)


def _choice(fn: Function, rng: Rng, a: Any, size: Any = NONE, *, p: Any = NONE) -> Any:
    items = _population(fn, a)
    fn.check(compare(fn, "==", items.shape[0], ZERO), ValueError("rng.choice() has no items to choose from"))
    if p == NONE:
        picks = _integers(fn, rng, items.shape[0], size=size)
    else:
        edges = calls.in_prelude(fn, recipes.choice_edges, p, items.shape[0])
        picks = _sized(fn, size, lambda: calls.in_prelude(fn, recipes.weighted_choice, rng, edges))
    if isinstance(picks, Num) and len(items.shape) == 1:
        item = indexing.read(fn, items, picks.bare())
        return item.bare().but(numpy=not isinstance(a, Num), enum=None) if isinstance(item, Num) else item
    chosen = arrays.computed(fn, indexing.read(fn, arrays.computed(fn, items), picks))
    return arrays.settled(fn, dataclasses.replace(chosen, numpy=True))


def _shuffle(fn: Function, rng: Rng, x: Any) -> Any:
    if not isinstance(items := x, Array):
        raise Unsupported("rng.shuffle() takes an array or a list of numbers")
    if len(items.shape) == 1:
        return calls.in_prelude(fn, prelude.shuffle, rng, items)
    if items.role == "list":
        raise Unsupported("shuffling a nested list; make it an array")
    arrays.assign(fn, items, permutation(fn, rng, items))
    return NONE


def permutation(fn: Function, rng: Rng, x: Any) -> Any:
    items = _population(fn, x)
    permute = prelude.permutation if len(items.shape) == 1 else recipes.shuffled_rows
    return arrays.settled(fn, dataclasses.replace(calls.in_prelude(fn, permute, rng, items), numpy=True))


def table() -> dict[str, Any]:
    others = {"integers": _integers, "choice": _choice, "shuffle": _shuffle, "permutation": permutation}
    return {**{name: functools.partial(_distribution, name) for name in DISTRIBUTIONS}, **others}
