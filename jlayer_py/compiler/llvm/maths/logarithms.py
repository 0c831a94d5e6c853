"""Logarithms, and the inverse hyperbolic functions.

With `x = 2**k * (1 + f)` and `s = f / (2 + f)`, `log(x) = k log 2 + 2 (s + s**3 / 3 + s**5 / 5 + ...)`.
"""

import math
import sys
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, Operand, expr, from_bits, op, select, to_bits
from jlayer_py.compiler.llvm.maths.fitting import fit, power_series
from jlayer_py.compiler.llvm.maths.floats import (
    BIAS,
    EXPONENT,
    FRACTION,
    LN2,
    Parts,
    at_least,
    copysign,
    fabs,
    fma,
    over_power_of_two,
    polynomial,
    sqrt,
    top_bits,
)

#: The logarithms of 2 and of e to some base, each in parts.
Base = tuple[tuple[float, float], tuple[float, float]]
BASES: dict[str, Base] = {
    "log": (LN2, (1.0, 0.0)),
    "log2": ((1.0, 0.0), (1.4426950408889634, 2.0355273740931033e-17)),
    "log10": ((0.3010299956639812, -2.8037281277851704e-18), (0.4342944819032518, 1.098319650216765e-17)),
}
#: The first part ends in zeros, so that its product with any exponent is exact.
_SHORT_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_THIRD = (0.3333333333333333, 1.850371707708594e-17)
#: `1 + f` lies between the roots of 1/2 and of 2, so `s**2` is at most this.
_MOST_SQUARE = 0.02944
#: Above this, `x**2 + 1` and `x**2 - 1` are as good as `x**2`.
_HUGE = 2.0**28


def _from_cube(square: Decimal) -> Decimal:
    return 2 * power_series(square, lambda n: 2 * n + 3)


def _from_fifth_power(square: Decimal) -> Decimal:
    return power_series(square, lambda n: 2 * n + 5)


def _split(x: Expr) -> tuple[Expr, Expr]:
    """A word whose exponent field is that of `2**k`, and `1 + f`, for a positive, normal x."""
    least = to_bits(math.sqrt(0.5))
    word = op("add_wrapping", to_bits(x), op("sub_wrapping", to_bits(1.0), least))
    return word, from_bits(op("add_wrapping", word & FRACTION, least))


def _split_any(x: Expr) -> tuple[Expr, Expr]:
    """k and `1 + f`, for any positive, finite x."""
    tiny = x < sys.float_info.min
    word, mantissa = _split(select(tiny, x * 2.0**54, x))
    return top_bits(word, 12, select(tiny, BIAS + 54.0, float(BIAS))), mantissa


def _joined(k: Expr, f: Expr, two_plus_f: Expr, base: Base = BASES["log"]) -> Expr:
    """The logarithm of `2**k * (1 + f)`. Since `2 s = f - s f`, the error of s only touches a correction."""
    (of_two, of_two_rest), (of_e, of_e_rest) = base
    s = f / two_plus_f
    square = s * s
    slope = fma(square, polynomial(square, fit(_from_cube, 0.0, _MOST_SQUARE, 7)), -f)
    rest = k * of_two_rest if of_two_rest else expr(-0.0)
    rest = fma(f, of_e_rest, rest) if of_e_rest else rest
    return fma(k, of_two, fma(f, of_e, fma(s * of_e, slope, rest)))


def _or_pole(x: Expr, pole: float, value: Expr) -> Expr:
    """`value` if x lies above the pole, minus infinity at it, and otherwise NaN."""
    return select(x > pole, value, select(x.eq(pole), -math.inf, math.nan))


def log(base: Base, x: Expr) -> Expr:
    k, mantissa = _split_any(x)
    return _or_pole(x, 0.0, select(x < math.inf, _joined(k, mantissa - 1.0, mantissa + 1.0, base), x))


def half_log_parts(x: Expr) -> Parts:
    """`log(x) / 2` to about 64 bits, for a positive, finite x. The correction is up to 0.02% of it."""
    k, mantissa = _split_any(x)
    f, inverse = mantissa - 1.0, expr(1.0) / (mantissa + 1.0)
    s = f * inverse
    s_rest = fma(-s, f, fma(s, -2.0, f)) * inverse
    square = s * s
    cube = s * square
    cube_rest = fma(s, fma(s, s, -square), fma(s, square, -cube))
    head = fma(cube, _THIRD[0], s)
    total = fma(k, _SHORT_LN2[0] / 2, head)
    # What those two sums lost, and then each correction times the slope of the series.
    rest = fma(cube, _THIRD[0], s - head) + (fma(k, _SHORT_LN2[0] / 2, -total) + head)
    rest = fma(s_rest, fma(square, square, square), rest + s_rest)
    rest = fma(k, _SHORT_LN2[1] / 2, fma(cube_rest, _THIRD[0], rest))
    tail = polynomial(square, fit(_from_fifth_power, 0.0, _MOST_SQUARE, 8))
    return total, fma(cube, fma(square, tail, _THIRD[1]), rest)


def _log1p(x: Expr, bias: Operand = float(BIAS)) -> Expr:
    """`log(1 + x)` for a finite x above -1, or NaN for NaN. Lowering the bias by one adds `log 2`."""
    near = x + 1.0
    word, mantissa = _split(near)
    # For the largest x, `2**-k` has no exponent field, but then the sum has lost nothing that matters.
    scale = at_least(over_power_of_two(1.0, word & EXPONENT), 0.0)
    f = fma(x - (near - 1.0), scale, mantissa - 1.0)
    return _joined(top_bits(word, 12, bias), f, f + 2.0)


def log1p(x: Expr) -> Expr:
    # LLVM would merge two such tests of x itself into one that takes three times the instructions.
    usual = (x + 1.0 < math.inf) & x.ne(0.0)
    return _or_pole(x, -1.0, select(usual, _log1p(x), x))


def _log1p_or_doubled(x: Expr, usual: Expr) -> Expr:
    """`log(1 + usual)`, or `log(2 x)` for a huge x, whose square might overflow."""
    huge = x > _HUGE
    value = _log1p(select(huge, x - 1.0, usual), select(huge, BIAS - 1.0, float(BIAS)))
    return select(x.eq(math.inf), x, value)


def asinh(x: Expr) -> Expr:
    size = fabs(x)
    return copysign(_log1p_or_doubled(size, fma(size, size / (sqrt(fma(x, x, 1.0)) + 1.0), size)), x)


def acosh(x: Expr) -> Expr:
    above = x - 1.0
    # `x**2 - 1`, but negative for every x below 1, so that its root is NaN.
    return _log1p_or_doubled(x, above + sqrt(fma(above, fabs(x), above)))


def atanh(x: Expr) -> Expr:
    size = fabs(x)
    gap, twice = expr(1.0) - size, size + size
    return copysign(_or_pole(gap, 0.0, _log1p(fma(twice, size / gap, twice)) * 0.5), x)
