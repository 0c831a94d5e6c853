"""Powers, rounding and the functions of `math` and NumPy, on single numbers."""

import math
from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.scalars import (
    EXACT,
    OVERFLOW,
    ROUNDABLE,
    all_flags,
    any_flag,
    arithmetic,
    as_float,
    as_int,
    both,
    compare,
    either,
    fmod,
    greatest,
    kept_whole,
    least,
    negation,
    promoted,
    require_double,
    truth,
    unary,
)
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    MAX,
    MIN,
    ZERO,
    Num,
    Unsupported,
    as_flag,
    as_test,
    const,
    unknown,
)

INF = math.inf
#: The largest argument that `sin_near`, `cos_near` and `tan_near` reduce accurately.
_WAVE_LIMIT = 1e9
DOMAIN = ValueError("math domain error")
RANGE = OverflowError("math range error")


@dataclass(frozen=True)
class Real:
    """A function of floats: its range, and what `math` raises if finite arguments give an infinity."""

    name: str
    lo: float = -INF
    hi: float = INF
    infinite: Exception | None = None
    #: Whether some argument gives NaN, for which `math` raises.
    partial: bool = False


REALS = {
    "sqrt": Real("sqrt", 0.0),
    "exp": Real("exp", 0.0, infinite=RANGE),
    "exp2": Real("exp2", 0.0, infinite=RANGE),
    "expm1": Real("expm1", -1.0, infinite=RANGE),
    "sin": Real("sin", -1.0, 1.0, partial=True),
    "cos": Real("cos", -1.0, 1.0, partial=True),
    "tanh": Real("tanh", -1.0, 1.0),
    "fabs": Real("fabs", 0.0),
    "cosh": Real("cosh", 1.0, infinite=RANGE),
    "sinh": Real("sinh", infinite=RANGE),
    "hypot": Real("hypot", 0.0),
    "gamma": Real("tgamma", infinite=RANGE, partial=True),
    "lgamma": Real("lgamma", infinite=RANGE),
    **{
        name: Real(name)
        for name in ("atan", "asinh", "erf", "erfc", "cbrt", "atan2", "copysign", "nextafter")
    },
    **{name: Real(name, partial=True) for name in ("tan", "asin", "acos", "acosh", "fmod")},
    **{
        name: Real(name, infinite=DOMAIN, partial=True) for name in ("log", "log2", "log10", "log1p", "atanh")
    },
}


def is_nan(value: Num) -> Num:
    if value.kind is not float or value.known is not None:
        return const(value.known != value.known)
    return unknown(value.code.ne(value))


def is_finite(fn: Function, value: Num) -> Num:
    return compare(fn, "<", absolute(fn, value), const(INF)) if value.kind is float else const(True)


def is_inf(fn: Function, value: Num) -> Num:
    return compare(fn, "==", absolute(fn, value), const(INF)) if value.kind is float else FALSE


def call(fn: Function, real: Real, *args: Num) -> Num:
    """The function as C computes it: with infinities and NaN, and no errors."""
    code = ir.op(real.name, *args)
    if real.name == "fmod":
        code = fmod(*args)
    elif f"{real.name}_near" in ir.POLYNOMIALS:
        code = ir.op("branch_rarely", _beyond_reach(fn, *args), code, ir.op(f"{real.name}_near", *args))
    return fn.let(real.name, Num(code, float, real.lo, real.hi))


def _strict_wave(fn: Function, real: Real, x: Num) -> Num:
    """`math.sin`, `cos` or `tan`. Only an argument beyond the polynomial's reach can be infinite."""

    def by(name: str) -> Num:
        return fn.let(real.name, Num(ir.op(name, x), float, real.lo, real.hi))

    def far() -> Num:
        fn.check(is_inf(fn, x), DOMAIN)
        return by(real.name)

    wave: Num = flow.branch(fn, _beyond_reach(fn, x), far, lambda: by(f"{real.name}_near"), rarely=True)
    return wave


def _beyond_reach(fn: Function, x: Num, exponent: Num | None = None) -> Num:
    """Whether a wave or a power needs the C library."""
    if exponent is None:
        return compare(fn, ">", absolute(fn, x), const(_WAVE_LIMIT))
    return negation(both(is_finite(fn, x), compare(fn, "<", absolute(fn, exponent), const(ROUNDABLE))))


def apply(fn: Function, name: str, *args: Num, numpy: bool = False) -> Num:
    """`math.name(*args)`, or NumPy's function of the same meaning."""
    real, args = REALS[name], tuple(fn.let("x", as_float(arg)) for arg in args)
    if all(arg.known is not None for arg in args):
        try:
            return const(getattr(math, name)(*(arg.known for arg in args))).but(numpy=numpy)
        except (ValueError, OverflowError) as error:
            if not numpy:
                fn.fail(error)
    if numpy:
        return call(fn, real, *args).but(numpy=True)
    if name == "sqrt":
        fn.check(compare(fn, "<", args[0], const(0.0)), DOMAIN)
    elif name in ("gamma", "lgamma"):
        whole = both(is_finite(fn, args[0]), compare(fn, "==", rounded("floor", args[0]), args[0]))
        fn.check(both(whole, compare(fn, "<=", args[0], const(0.0))), DOMAIN)
    elif name in ("sin", "cos", "tan"):
        return _strict_wave(fn, real, *args)
    result = call(fn, real, *args)
    if real.partial:
        fn.check(both(is_nan(result), *(negation(is_nan(arg)) for arg in args)), DOMAIN)
    if real.infinite and not (name == "exp" and args[0].hi < 709):
        fn.check(both(is_inf(fn, result), *(is_finite(fn, arg) for arg in args)), real.infinite)
    return result


def absolute(fn: Function, value: Num) -> Num:
    if value.kind is bool:
        return value if value.numpy is True else as_int(value).but(numpy=value.numpy, boolean=value.numpy)
    return _magnitude(fn, value.bare()).but(**value.flags).but(boolean=all_flags(value.boolean, value.numpy))


def _magnitude(fn: Function, value: Num) -> Num:
    if value.known is not None:
        return const(abs(value.known))
    if value.kind is float:
        return Num(ir.op("fabs", value), float, max(value.lo, -value.hi, 0.0), max(value.hi, -value.lo))
    if value.lo >= 0:
        return as_int(value)
    value = fn.let("x", as_int(value))
    negative = unary(fn, "-", value)
    result = greatest(value, negative)
    return result.but(lo=max(result.lo, 0))


def rounded(name: str, value: Num) -> Num:
    """`floor`, `ceil`, `trunc` or `rint` of a float, as a float."""
    lo, hi = (
        limit if math.isinf(limit) else float(how(limit))
        for limit, how in ((value.lo, math.floor), (value.hi, math.ceil))
    )
    return Num(ir.op(name, value), float, lo, hi, numpy=value.numpy)


def to_int(fn: Function, name: str, value: Num) -> Num:
    """`value` as an int, rounded by one of those four."""
    if value.kind is not float:
        return as_int(value).bare()

    def error(number: float) -> Exception:
        return (
            ValueError("cannot convert float NaN to integer")
            if number != number
            else OverflowError(f"{number} does not fit a 64-bit integer")
        )

    if value.known is not None and math.isfinite(value.known):
        return const(round(value.known) if name == "rint" else getattr(math, name)(value.known))
    whole = fn.let("whole", rounded(name, value))
    fn.check(~((whole.code >= float(MIN)) & (whole.code < -float(MIN))), error, whole)
    lo, hi = (int(min(max(limit, MIN), MAX)) for limit in (whole.lo, whole.hi))
    return Num(ir.to_int(whole), int, lo, hi)


def extreme(fn: Function, op: str, a: Num, b: Num) -> Num:
    """Python's `min` (op is "<") or `max` (">"): `b` if it beats `a`, else `a`."""
    require_double(a, b)
    if a.kind is b.kind is int and not (a.enum or b.enum) and a.flags == b.flags:
        return (least if op == "<" else greatest)(fn.within_64_bits(a), fn.within_64_bits(b)).but(**a.flags)
    a, b = fn.let("a", a), fn.let("b", b)
    result = flow.choose(fn, compare(fn, op, b, a), b, a)
    if result.known is not None or result.kind is not float:
        return result
    # A NaN in `b` leaves `a`, so only `a` bounds the result for certain.
    return (
        result.but(hi=min(result.hi, float(a.hi)))
        if op == "<"
        else result.but(lo=max(result.lo, float(a.lo)))
    )


def divide(fn: Function, a: Num, b: Num) -> Num:
    """`a / b`. Python rounds the quotient of two integers once, even if they are too large for floats."""
    if a.numpy or b.numpy or float in (a.kind, b.kind) or None not in (a.known, b.known):
        return arithmetic(fn, "/", a, b)
    a, b = (fn.let("whole", fn.within_64_bits(as_int(side))) for side in (a, b))
    quotient = arithmetic(fn, "/", a, b)
    limits = (("<", const(-EXACT)), (">", const(EXACT)))
    large = either(*(compare(fn, op, side, limit) for side in (a, b) for op, limit in limits))
    if large.known is False:
        return quotient
    exact = ir.op("copysign", ir.op("long_division", a, b), quotient := fn.let("quotient", quotient))
    return fn.let("quotient", quotient.but(code=ir.op("branch_rarely", large, exact, quotient)))


def power(fn: Function, a: Num, b: Num) -> Num:
    require_double(a, b)
    numpy = any_flag(a.numpy, b.numpy)
    if all_flags(numpy, a.flag("boolean"), b.flag("boolean")):
        raise Unsupported("NumPy raises booleans to a power in 8 bits")
    if (
        a.known is not None
        and b.known is not None
        and not (numpy or a.whole or b.whole)
        and (abs(b.known) <= 4096 or float in (a.kind, b.kind))
    ):
        try:
            value = a.known**b.known
        except ArithmeticError as error:
            fn.fail(error)
        if not isinstance(value, complex):
            return const(value)
    if whole := all_flags(a.flag("whole"), b.flag("whole")):
        a, b = fn.let("base", a), fn.let("exponent", b)
        refusal = ValueError("Integers to negative integer powers are not allowed.")
        fn.check(both(as_test(all_flags(numpy, whole)), compare(fn, "<", b, ZERO)), refusal, harmless=False)
    if float in (a.kind, b.kind):
        result = _real_power(fn, as_float(a).bare(), as_float(b).bare(), numpy is True)
        whole = all_flags(whole, as_flag(compare(fn, ">=", b, ZERO))) if whole else False
        return kept_whole(fn, result.bare(), whole, 1 if a.most_whole <= 1 else INF, a).but(numpy=numpy)
    a, b = as_int(a).bare(), as_int(b).bare()
    # The sign of the exponent decides the kind of the result, as a number's own kind does.
    negative = const(fn.guards.holds(f"{b.origin} < 0")) if b.origin else compare(fn, "<", b, ZERO)
    return flow.branch(
        fn,
        FALSE if numpy is True else negative,
        lambda: _real_power(fn, as_float(a), as_float(b), False),
        lambda: _integer_power(fn, a, b),
    ).but(numpy=numpy)


def _by_squaring(fn: Function, a: Num, exponent: int) -> Num:
    if exponent <= 1:
        return a if exponent else const(a.kind(1))
    half = fn.let("factor", _by_squaring(fn, a, exponent // 2))
    square = arithmetic(fn, "*", half, half)
    return arithmetic(fn, "*", square, a) if exponent % 2 else square


def _integer_power(fn: Function, a: Num, b: Num) -> Num:
    if b.known is not None:
        return _by_squaring(fn, a, b.known)
    result, factor = fn.variable("power", 1), fn.variable("factor", fn.within_64_bits(a))
    with fn.while_((rest := fn.variable("rest", b)) > 0):
        with fn.if_((rest & 1).ne(0)):
            fn.check(ir.op("mul_overflows", result, factor), OVERFLOW, harmless=False)
            fn.assign(result, result * factor)
        fn.assign(rest, rest >> 1)
        with fn.if_(rest > 0):
            fn.check(ir.op("mul_overflows", factor, factor), OVERFLOW, harmless=False)
            fn.assign(factor, factor * factor)
    return Num(result, int, 0 if a.lo >= 0 else MIN, MAX)


def _real_power(fn: Function, a: Num, b: Num, numpy: bool, error: Exception | None = None) -> Num:
    a, b = fn.let("base", a), fn.let("exponent", b)
    finite = both(is_finite(fn, a), is_finite(fn, b))
    if not numpy:
        zero = both(compare(fn, "==", a, const(0.0)), compare(fn, "<", b, const(0.0)), is_finite(fn, b))
        fn.check(zero, error or ZeroDivisionError("0.0 cannot be raised to a negative power"))
        fraction = (
            const(b.known % 1 != 0) if b.known is not None else compare(fn, "!=", rounded("floor", b), b)
        )
        complex_result = TypeError("a negative number to a fractional power is complex, not a float")
        fn.check(both(compare(fn, "<", a, const(0.0)), fraction, finite), error or complex_result)
    root = Num(ir.select(a.code.eq(-INF), INF, ir.op("fabs", ir.op("sqrt", a))), float, 0.0, INF)
    if b.known in (0, 1, 2, 3, 4):
        result = _by_squaring(fn, a, int(b.known))
    elif b.known == -1:
        result = unknown(ir.expr(1.0) / a)
    elif b.known == 0.5:
        return root.but(code=ir.op("sqrt", a)) if numpy else root
    elif b.known == 1.5:
        result = arithmetic(fn, "*", absolute(fn, a), root)
    else:
        result = call(fn, Real("pow", 0.0 if a.lo > 0 else -INF), a, b)
    result = fn.let("power", result)
    if not numpy:
        fn.check(both(is_inf(fn, result), finite), RANGE)
    return result


def math_pow(fn: Function, a: Num, b: Num) -> Num:
    return _real_power(fn, as_float(a), as_float(b), False, DOMAIN)


def numpy_extreme(fn: Function, op: str, a: Num, b: Num) -> Num:
    """`np.minimum` or `np.maximum`, which pass NaN on."""
    if float not in (a.kind, b.kind):
        kind = flow.joined([a, b]).kind
        return extreme(fn, op, promoted(fn, a, kind).bare(), promoted(fn, b, kind).bare())
    a, b, pick = as_float(a), as_float(b), min if op == "<" else max
    return fn.brief(Num(ir.op(f"{pick.__name__}imum", a, b), float, pick(a.lo, b.lo), pick(a.hi, b.hi)))


def sign(fn: Function, value: Num) -> Num:
    x = fn.let("x", value.bare())
    result = arithmetic(fn, "-", as_int(compare(fn, ">", x, ZERO)), as_int(compare(fn, "<", x, ZERO)))
    result = flow.choose(fn, is_nan(x), x, promoted(fn, result, float if x.kind is float else int))
    return result.but(whole=value.whole, whole_size=1) if value.whole else result


def hypot(fn: Function, a: Num, b: Num) -> Num:
    """The square root of the sum of squares, which vectorises, unless a square would overflow or vanish."""
    a, b = fn.let("x", a), fn.let("y", b)
    square = fn.let("square", arithmetic(fn, "+", arithmetic(fn, "*", a, a), arithmetic(fn, "*", b, b)))
    tiny = both(compare(fn, "<", square, const(1e-290)), either(truth(a), truth(b)))
    extreme = either(tiny, negation(compare(fn, "<", square, const(INF))))
    code = ir.op("branch_rarely", extreme, ir.op("hypot", a, b), ir.op("sqrt", square))
    return fn.let("length", Num(code, float, 0.0, INF))
