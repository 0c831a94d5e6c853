"""Draws from a NumPy `Generator`. Kernels call NumPy's own C distributions, so the stream is NumPy's."""

import ctypes
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.compiler.emit import maths, scalars
from jlayer_py.compiler.emit.code import Statement, Suite, names_in
from jlayer_py.compiler.emit.function import Abandon, Access, Function
from jlayer_py.compiler.emit.scalars import arithmetic, as_float, compare, negation
from jlayer_py.compiler.emit.segments import BLOCK
from jlayer_py.compiler.emit.values import FALSE, MAX, NONE, ZERO, Home, Num, Unsupported, const, unknown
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
from jlayer_py.compiler.lower.objects import Array, Builtin, Rng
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


@dataclass(frozen=True)
class Parameter:
    """A distribution's parameter, which must be above `low` (or equal, if `closed`) and at most `high`."""

    name: str
    default: float | None = None
    low: float | None = None
    closed: bool = True
    high: float | None = None


_LOC, _SCALE = Parameter("loc", 0.0), Parameter("scale", 1.0, 0.0)
_A, _DF = Parameter("a", low=0.0, closed=False), Parameter("df", low=0.0, closed=False)
_DISTRIBUTIONS: dict[str, tuple[Parameter, ...]] = {
    **dict.fromkeys(("random", "standard_normal", "standard_exponential", "standard_cauchy"), ()),
    **dict.fromkeys(("normal", "laplace", "logistic", "gumbel"), (_LOC, _SCALE)),
    **dict.fromkeys(("exponential", "rayleigh"), (_SCALE,)),
    **dict.fromkeys(("chisquare", "standard_t"), (_DF,)),
    **dict.fromkeys(("pareto", "power"), (_A,)),
    "weibull": (Parameter("a", low=0.0),),
    "lognormal": (Parameter("mean", 0.0), Parameter("sigma", 1.0, 0.0)),
    "gamma": (Parameter("shape", low=0.0), _SCALE),
    "standard_gamma": (Parameter("shape", low=0.0),),
    "beta": (_A, Parameter("b", low=0.0, closed=False)),
    "vonmises": (Parameter("mu"), Parameter("kappa", low=0.0)),
    "uniform": (Parameter("low", 0.0), Parameter("high", 1.0)),
    "poisson": (Parameter("lam", 1.0, 0.0, high=MAX - 10 * math.sqrt(MAX)),),
    "geometric": (Parameter("p", low=0.0, closed=False, high=1.0),),
    "binomial": (Parameter("n", low=0.0), Parameter("p", low=0.0, high=1.0)),
}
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
    if fn.sweep and fn.sweep.draws_ahead and len(fn.levels) > UNIT_BODY:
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
    fn.note("call")
    fn.note(Steady(_next_turn(fn), name, rng) if steady else "draw")
    result = fn.name("draw")
    fn.emit(f"{result} = {code}")
    return unknown(result, kind)


def _next_turn(fn: Function) -> int:
    """How many draws the unit has made before this one."""
    drawn = fn.levels[UNIT_BODY].shared
    turn = next(turn for turn in itertools.count() if ("draw", turn) not in drawn)
    fn.remember(drawn, ("draw", turn), None)
    return turn


def _uniform_ahead(fn: Function, code: str, function: str, state: str) -> Num:
    """A unit's draw, where all are uniform and from one generator, so that a segment's lie in one array."""
    loop, each, turn = segment(fn), len(fn.sweep.draws_ahead), _next_turn(fn)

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
        fn.record(loop.ahead, [bulk, rest])
        return cells

    slot = f"[({loop.index} - {loop.first}) * {each} + {turn}]"
    return fn.let("draw", unknown(fn.shared(UNIT_HEAD, "draws", make) + slot, float), pure=False)


def _drawn_ahead(fn: Function, code: str, kind: type) -> Num:
    loop = segment(fn)
    slot = f"[{loop.index} - {loop.first}]"

    def start_loop() -> Suite:
        loop.cut(fn, f"{loop.first} + {BLOCK}")
        fn.record(loop.ahead, Suite(loop.over_segment))
        return loop.ahead[-1]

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


def _distribution(name: str, fn: Function, rng: Rng, *args: Any, **keywords: Any) -> Any:
    parameters = _DISTRIBUTIONS[name]
    order = [*(parameter.name for parameter in parameters), "size"]
    given = {p.name: const(p.default) for p in parameters if p.default is not None} | {"size": NONE}
    given |= dict(zip(order, args)) | keywords
    if len(args) > len(order) or given.keys() != set(order):
        raise Unsupported(f"rng.{name}() with these arguments")
    if any(isinstance(given[p.name], Array) for p in parameters) and given["size"] == NONE:
        each = functools.partial(_distribution, name, fn, rng)
        return arrays.materialized(
            fn, broadcasting.elementwise(fn, each, *(given[p.name] for p in parameters)), "draws"
        )
    values: list[Any] = [fn.let(p.name, as_float(arrays.number(fn, given[p.name]))) for p in parameters]
    for parameter, value in zip(parameters, values):
        if parameter.low is not None:
            bad = compare(fn, "<" if parameter.closed else "<=", value, const(parameter.low))
            if parameter.high is not None:
                bad = scalars.either(bad, negation(compare(fn, "<=", value, const(parameter.high))))
            fn.check(
                bad, lambda got, p=parameter: ValueError(f"rng.{name}(): {p.name} cannot be {got}"), value
            )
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
    return _sized(fn, size, lambda: _draw(fn, "bounded_uint64", int, rng, low, width, 0, 0).but(**known))


def draw_index(fn: Function, rng: Rng, most: Num) -> Num:
    return _draw(fn, "interval", int, rng, most).but(lo=0, hi=most.hi)


def _population(fn: Function, items: Any) -> Array:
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
        return indexing.read(fn, items, picks)
    return arrays.settled(fn, indexing.read(fn, arrays.computed(fn, items), picks))


def _shuffle(fn: Function, rng: Rng, x: Any) -> Any:
    items = _population(fn, x)
    if len(items.shape) == 1:
        return calls.in_prelude(fn, prelude.shuffle, rng, items)
    if items.role == "list":
        raise Unsupported("shuffling a nested list; make it an array")
    arrays.assign(fn, items, permutation(fn, rng, items))
    return NONE


def permutation(fn: Function, rng: Rng, x: Any) -> Any:
    items = _population(fn, x)
    permute = prelude.permutation if len(items.shape) == 1 else recipes.shuffled_rows
    return arrays.settled(fn, calls.in_prelude(fn, permute, rng, items))


def method(name: str) -> Builtin:
    others = {"integers": _integers, "choice": _choice, "shuffle": _shuffle, "permutation": permutation}
    lower = functools.partial(_distribution, name) if name in _DISTRIBUTIONS else others.get(name)
    if lower is None:
        raise Unsupported(f"rng.{name}() is not among the draws that compile")
    return Builtin(lower, f"rng.{name}")  # type: ignore[arg-type]
