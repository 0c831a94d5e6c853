"""The table of library functions that compile.

A call compiles only if an entry here allows its ranks, kinds and keywords. The same entries give the
conformance tests their cases, and the manual its list.
"""

import builtins
import dataclasses
import functools
import math
import operator
import sys
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Passing = Literal["required", "optional", "keyword", "many"]
Gives = Literal["dispatched", "numpy", "own"]


@dataclass(frozen=True)
class Parameter:
    """An operand, which has `ranks`, or a setting, which has `examples` of the values that it takes."""

    #: The numbers of axes that it may have. 0 is a number, and 3 stands for three or more.
    ranks: tuple[int, ...] = ()
    kinds: tuple[type, ...] = (bool, int, float)
    #: Source text. It can use `x`, an array, and `v`, a vector, of the kind being tested.
    examples: tuple[str, ...] = ()
    passing: Passing = "required"

    def passed(self, passing: Passing) -> "Parameter":
        return dataclasses.replace(self, passing=passing)


@dataclass(frozen=True)
class Entry:
    """`name` is as users write it, with `array.` for a method of arrays and `rng.` for a draw."""

    name: str
    parameters: dict[str, Parameter]
    #: What comes back. "dispatched": Python's numbers if an operand reads as those, and else NumPy's.
    #: "numpy": always NumPy's. "own": whatever the function itself decides.
    gives: Gives
    #: Whether the result can share memory with the first operand.
    view: bool
    #: Whether its required parameters can be given by name too.
    named: bool

    @property
    def function(self) -> Any:
        """The function itself. None for a method, if this NumPy lacks it, or until SciPy is imported."""
        first, *rest = self.name.split(".")
        if first == "scipy":
            return getattr(sys.modules.get("scipy.special"), rest[-1], None)
        start = {"np": np, "math": math, "operator": operator}.get(first) or vars(builtins).get(first)
        return functools.reduce(lambda holder, name: getattr(holder, name, None), rest, start)


TABLE: dict[str, Entry] = {}


def _add(names: str, gives: Gives = "dispatched", view: bool = False, /, **parameters: Parameter) -> None:
    for name in names.split():
        is_ufunc = isinstance(getattr(np, name.removeprefix("np."), None), np.ufunc)
        named = name.startswith(("np.", "rng.", "array.")) and not is_ufunc and name not in _UNNAMED
        TABLE[name] = Entry(name, parameters, gives, view, named)


def _each(prefix: str, names: str) -> str:
    return " ".join(f"{prefix}.{name}" for name in names.split())


def _setting(*examples: str) -> Parameter:
    return Parameter(examples=examples)


def _optional(*examples: str) -> Parameter:
    return Parameter(examples=examples, passing="optional")


def _keyword(*examples: str) -> Parameter:
    return Parameter(examples=examples, passing="keyword")


_UNNAMED = _each("np", "where concatenate bincount inner vdot float64 int64").split()
_UNNAMED += ["array.reshape", "array.fill"]

ANY, ARRAY = Parameter((0, 1, 2, 3)), Parameter((1, 2, 3))
NUMBER, VECTOR, MATRIX = Parameter((0,)), Parameter((1,)), Parameter((1, 2))
# NumPy computes most functions of bools in half precision or in 8 bits, or refuses them.
REAL, REALS = Parameter((0, 1, 2, 3), (int, float)), Parameter((1, 2, 3), (int, float))
FLOAT, BITS = Parameter((0, 1, 2, 3), (float,)), Parameter((0, 1, 2, 3), (bool, int))
INTS, INTEGER = Parameter((0, 1, 2, 3), (int,)), Parameter((0,), (bool, int))
_DTYPE, _SHAPE = _optional("float", "int", "bool"), _setting("3", "(2, 3)", "(0,)")
_AXIS, _KEEPDIMS = _optional("0", "-1"), _keyword("True")
_ITEMS = _setting("v", "v[:0]", "(e for e in v)", "[e for e in v if e]", "(1, 2.5, True)")
_TRIGONOMETRY = "sin cos tan sinh cosh tanh"
_EXPONENTIALS = "sqrt cbrt exp exp2 expm1 log2 log10 log1p fabs degrees radians"

# Python's own
_add("abs", "own", x=ANY)
_add("int float bool", "own", x=NUMBER.passed("optional"))
_add("round", "own", number=Parameter((0,), (int, float)), ndigits=_optional("0", "2"))
_add("pow", "own", base=REAL, exp=REAL)
_add("divmod", "own", x=Parameter((0,), (int, float)), y=NUMBER)
_add("operator.add operator.sub operator.mul", "own", a=_setting("x", "2"), b=_setting("v", "0.5"))
_add("len", "own", obj=_setting("x", "v", "range(3)", "(1, 2)"))
_add("range", "own", start=_setting("3", "len(v)"), stop=_optional("9", "-4, -2"), step=_optional("2"))
_add("list any all", "own", iterable=_ITEMS)
_add("tuple", "own", iterable=_setting("v", "(e for e in (1, 2.5))", "range(3)"))
_add("reversed", "own", sequence=_setting("v", "x", "range(4)"))
_add("enumerate", "own", iterable=_ITEMS, start=_optional("5"))
_add(
    "zip",
    "own",
    iterables=_setting("v, v", "v, v[1:]", "x, (e for e in v)").passed("many"),
    strict=_keyword("True"),
)
_add("map", "own", function=_setting("abs", "lambda e: e * 2"), iterables=_ITEMS.passed("many"))
_add("sum", "own", iterable=_setting(*_ITEMS.examples, "x"), start=_optional("0.5"))
_add("math.prod", "own", iterable=_ITEMS, start=_keyword("0.5"))
_add("sorted", "own", iterable=_setting("v", "v[:0]", "(e for e in v)"), reverse=_keyword("True"))
_add(
    "min max",
    "own",
    values=_setting(*_ITEMS.examples[2:], "v", "v[:0], default=1", "v[0], 1", "0.5, v[1], True").passed(
        "many"
    ),
    key=_keyword("lambda e: -1 * e"),
    default=_keyword("7"),
)
#: These concern objects, not numbers, and are tested with the rest of the language.
_add("getattr setattr isinstance type super", "own", arguments=_setting().passed("many"))

_add(_each("math", f"{_TRIGONOMETRY} {_EXPONENTIALS} asin acos atan asinh acosh atanh"), "own", x=NUMBER)
_add(_each("math", "erf erfc gamma lgamma floor ceil modf isnan isinf isfinite"), "own", x=NUMBER)
_add("math.trunc", "own", x=Parameter((0,), (int, float)))
_add(_each("math", "atan2 copysign fmod nextafter pow"), "own", x=NUMBER, y=NUMBER)
_add("math.log", "own", x=NUMBER, base=NUMBER.passed("optional"))
_add("math.hypot", "own", sides=_setting("v[0], v[1]", "v[0], 2, v[2]").passed("many"))
_add("math.dist", "own", p=VECTOR, q=VECTOR)
_add("math.isclose", "own", a=NUMBER, b=NUMBER, rel_tol=_keyword("0.5"), abs_tol=_keyword("2.0"))
_add("math.isqrt math.factorial", "own", n=Parameter((0,), (int,)))
_add(_each("math", "gcd lcm comb perm"), "own", n=Parameter((0,), (int,)), k=Parameter((0,), (int,)))

# NumPy, element by element
_add(_each("np", f"{_TRIGONOMETRY} {_EXPONENTIALS} log deg2rad rad2deg signbit"), x=REAL)
_add(_each("np", "arcsin arccos arctan arcsinh arccosh arctanh floor ceil trunc rint"), x=REAL)
_add(_each("np", "negative positive sign square reciprocal"), x=REAL)
_add(_each("np", "absolute isnan isinf isfinite logical_not"), x=ANY)
_add("np.invert", x=BITS)
_add(_each("np", "add multiply divide minimum maximum fmin fmax"), x1=ANY, x2=ANY)
_add(_each("np", "less less_equal greater greater_equal equal not_equal"), x1=ANY, x2=ANY)
_add(_each("np", "logical_and logical_or logical_xor subtract"), x1=ANY, x2=ANY)
_add(_each("np", "floor_divide remainder power float_power heaviside logaddexp"), x1=REAL, x2=REAL)
_add(_each("np", "arctan2 hypot copysign nextafter"), x1=REAL, x2=REAL)
_add("np.fmod", x1=FLOAT, x2=REAL)
_add(_each("np", "bitwise_and bitwise_or bitwise_xor"), x1=BITS, x2=BITS)
_add("np.left_shift np.right_shift", x1=INTS, x2=INTS)
_add("np.where", condition=ANY, x=ANY.passed("optional"), y=ANY.passed("optional"))
_BOUND = _optional("1", "v * 1", "None")
_add(
    "np.clip",
    a=REAL,
    a_min=_optional("1, None", "None, v * 1"),
    a_max=_optional("2, a_min=0.5"),
    min=_keyword("0.5"),
    max=_keyword("2"),
)
_add("array.clip", a=REAL, min=_BOUND, max=_BOUND)
_add("np.round np.around array.round", "dispatched", True, a=REAL, decimals=_optional("0", "2"))
_add("np.nan_to_num", x=FLOAT, nan=_keyword("2.5"))
_add("np.isclose", a=REAL, b=REAL, rtol=_optional("0.5"), atol=_optional("2.0"))
_add("np.allclose", "own", a=REAL, b=REAL, rtol=_optional("0.5"), atol=_optional("2.0"))
_add("np.array_equal", "own", a1=ANY, a2=ANY)

# NumPy, reductions
for _prefix in ("np", "array"):
    _add(_each(_prefix, "sum prod min max any all argmin argmax"), a=ANY, axis=_AXIS, keepdims=_KEEPDIMS)
    _add(_each(_prefix, "mean"), a=ANY, axis=_AXIS, keepdims=_KEEPDIMS)
    _add(_each(_prefix, "var std"), a=ANY, axis=_AXIS, keepdims=_KEEPDIMS, ddof=_keyword("1"))
    _add(_each(_prefix, "cumsum"), a=ANY)
    _add(_each(_prefix, "dot"), a=MATRIX, b=MATRIX)
    _add(_each(_prefix, "ravel"), "dispatched", True, a=ARRAY)
_add("np.amin np.amax np.count_nonzero", a=ANY, axis=_AXIS, keepdims=_KEEPDIMS)
_add("np.median np.ptp", a=REAL)
_add("np.average", a=REALS, weights=_keyword("x * x + 1"))
_add("np.linalg.norm", x=ANY, ord=_optional("2", "1", "0", "np.inf", "3"), axis=_AXIS, keepdims=_KEEPDIMS)
_add("np.matmul", x1=MATRIX, x2=MATRIX)
_add("np.inner", a=MATRIX, b=MATRIX)
_add("np.vdot", a=ARRAY, b=ARRAY)
_add("np.vecdot", x1=REALS, x2=REALS)
_add("np.outer", a=ANY, b=ANY)
_add("np.cross", a=REALS, b=REALS)

# NumPy, arrays
_add("np.array", "numpy", object=ANY, dtype=_DTYPE)
_add("np.asarray", "numpy", True, a=ANY, dtype=_DTYPE)
_add("np.float64 np.int64", "numpy", x=NUMBER)
_add("np.copy array.copy", a=ANY)
_add("array.astype", a=ANY, dtype=_DTYPE.passed("required"))
_add("array.flatten", a=ARRAY)
_add("np.reshape", "dispatched", True, a=ARRAY, shape=_setting("-1", "(-1, 1)", "(1, 3, -1)"))
_add("array.reshape", "dispatched", True, a=ARRAY, shape=_setting("-1", "(-1, 1)", "3, -1").passed("many"))
_add("np.zeros np.ones np.empty", "numpy", shape=_SHAPE, dtype=_DTYPE)
_add("np.full", "numpy", shape=_SHAPE, fill_value=NUMBER, dtype=_DTYPE)
_add("np.zeros_like np.ones_like", a=ARRAY, dtype=_DTYPE)
_add("np.empty_like", prototype=ARRAY, dtype=_DTYPE)
_add("np.arange", "numpy", start=_setting("3", "len(v)"), stop=_optional("9"), step=_optional("2", "-1"))
_add(
    "np.linspace",
    start=Parameter((0, 1), (int, float)),
    stop=Parameter((0, 1)),
    num=_optional("5", "1", "0"),
)
_add("np.concatenate", "own", arrays=_setting("(v, v[:0], v)", "[v, [1, 2]]"))
_add("np.shape", "own", a=ANY)
_add("np.flatnonzero", a=ANY)
_add("np.nonzero np.argwhere", a=ARRAY)
_add("np.unravel_index", indices=INTS, shape=_setting("(2, 9)", "(3, 2, 2)"))
_add("np.bincount", x=Parameter((1,), (int,)), minlength=_keyword("12"))
_add("np.sort", a=MATRIX)
_add("np.argsort array.argsort", a=Parameter((1,), (int, float)), kind=_keyword('"stable"'))
_add("np.diff", a=REALS)
_add("np.roll", a=ARRAY, shift=_setting("1", "-4"))
_add("array.fill", "own", a=ARRAY, value=_setting("1", "False"))
_add("array.item", "own", a=ANY)
_add("array.tolist", "own", a=VECTOR)

# SciPy
_add("scipy.special.expit", x=REAL)
_add("scipy.special.softmax", "numpy", x=Parameter((1, 2, 3), (float,)), axis=_AXIS)


@dataclass(frozen=True)
class Bounded:
    """A distribution's parameter, which must be above `low` (or equal, if `closed`) and at most `high`."""

    name: str
    default: float | None = None
    low: float | None = None
    closed: bool = True
    high: float | None = None


_LOC, _SCALE = Bounded("loc", 0.0), Bounded("scale", 1.0, 0.0)
_A, _DF = Bounded("a", low=0.0, closed=False), Bounded("df", low=0.0, closed=False)
DISTRIBUTIONS: dict[str, tuple[Bounded, ...]] = {
    **dict.fromkeys(("random", "standard_normal", "standard_exponential", "standard_cauchy"), ()),
    **dict.fromkeys(("normal", "laplace", "logistic", "gumbel"), (_LOC, _SCALE)),
    **dict.fromkeys(("exponential", "rayleigh"), (_SCALE,)),
    **dict.fromkeys(("chisquare", "standard_t"), (_DF,)),
    **dict.fromkeys(("pareto", "power"), (_A,)),
    "weibull": (Bounded("a", low=0.0),),
    "lognormal": (Bounded("mean", 0.0), Bounded("sigma", 1.0, 0.0)),
    "gamma": (Bounded("shape", low=0.0), _SCALE),
    "standard_gamma": (Bounded("shape", low=0.0),),
    "beta": (_A, Bounded("b", low=0.0, closed=False)),
    "vonmises": (Bounded("mu"), Bounded("kappa", low=0.0)),
    "uniform": (Bounded("low", 0.0), Bounded("high", 1.0)),
    "poisson": (Bounded("lam", 1.0, 0.0, high=2.0**63 - 10 * math.sqrt(2.0**63)),),
    "geometric": (Bounded("p", low=0.0, closed=False, high=1.0),),
    "binomial": (Bounded("n", low=0.0), Bounded("p", low=0.0, high=1.0)),
}

_SIZE = _optional("3", "(0, 3)", "(2, 3)")
for _name, _bounds in DISTRIBUTIONS.items():
    _operands = {
        bound.name: (INTS if bound.name == "n" else REAL).passed(
            "required" if bound.default is None else "optional"
        )
        for bound in _bounds
    }
    _add(f"rng.{_name}", "own", **_operands, size=_SIZE)
_add("rng.integers", "own", low=INTEGER, high=_optional("20"), size=_SIZE, endpoint=_keyword("True"))
_add("rng.choice", "own", a=_setting("3", "x", "v", "[4, 5, 6]"), size=_SIZE, p=_keyword("[0.2, 0.5, 0.3]"))
_add("rng.permutation", "own", x=_setting("5", "x", "v", "[4, 5, 6]"))
_add("rng.shuffle", "own", x=ARRAY)
