"""Exponentials and hyperbolic functions. All write x as `k log 2 + r`, so that `exp(x) = 2**k * exp(r)`."""

import math
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, from_bits, op, select, to_bits
from jlayer_py.compiler.llvm.maths.fitting import fit, power_series
from jlayer_py.compiler.llvm.maths.floats import (
    BIAS,
    EXPONENT,
    LN2,
    Parts,
    at_most,
    clamp,
    copysign,
    fabs,
    fma,
    over_power_of_two,
    polynomial,
    reduce,
    two_to,
)

#: Beyond these, `exp` is zero or infinite.
_LEAST, _MOST = -746.0, 710.0
#: Below this size, `expm1(x)` and `sinh(x)` round to x.
_TINY = 2.0**-54


def _tail(r: Decimal) -> Decimal:
    """`(exp(r) - 1 - r) / r**2`."""
    return power_series(r, lambda n: math.factorial(n + 2))


def _coefficients(count: int = 11) -> tuple[float, ...]:
    return fit(_tail, -0.3466, 0.3466, count)


def _two_factors(word: Expr) -> Parts:
    """Factors of `2**k`, from a word that ends in the bits of `k + 2 * BIAS`.

    Two reach the subnormal numbers and infinity, which one exponent field cannot.
    """
    half = (word << 51) & EXPONENT
    return from_bits(half), from_bits(op("sub_wrapping", word << 52, half))


def _scaled_exp(r: Expr, word: Expr) -> Expr:
    """`2**k * exp(r)`. Beside the leading 1, a shorter polynomial will do."""
    first, second = _two_factors(word)
    return fma(fma(r * r, polynomial(r, _coefficients(10)), r), first, first) * second


def exp(x: Expr) -> Expr:
    return exp_within(clamp(x, _LEAST, _MOST))


def exp_within(x: Expr) -> Expr:
    """`exp(x)`, for x between -746 and 710."""
    _, word, r = reduce(x, LN2, 2 * BIAS)
    return _scaled_exp(r, word)


def exp2(x: Expr) -> Expr:
    _, word, fraction = reduce(clamp(x, -1076.0, 1025.0), [1.0], 2 * BIAS)
    return _scaled_exp(fraction * LN2[0], word)


def exp_of_parts(x: Expr, rest: Expr) -> Expr:
    """`exp(x + rest)`, with so little error before the last rounding that exact results come out."""
    within = clamp(x, _LEAST, _MOST)
    k, word, r = reduce(within, LN2[:1], 2 * BIAS)
    rest = fma(k, -LN2[1], select(x.eq(within), rest, 0.0))
    head = r + 1.0
    tail = fma(r * r, polynomial(r, _coefficients()), r - (head - 1.0))
    first, second = _two_factors(word)
    return (head + fma(rest, head + tail, tail)) * first * second


def _half_expm1(x: Expr) -> Expr:
    """Halved, since `2**k` itself may overflow where the result does not."""
    _, word, r = reduce(x, LN2, BIAS - 1)
    scale = two_to(word)
    return fma(r * r * scale, polynomial(r, _coefficients()), fma(r, scale, scale - 0.5))


def expm1(x: Expr) -> Expr:
    return select(fabs(x) < _TINY, x, _half_expm1(clamp(x, -40.0, _MOST)) * 2.0)


def tanh(x: Expr) -> Expr:
    size = at_most(fabs(x), 20.0)
    half = _half_expm1(size + size)
    return copysign(half / (half + 1.0), x)


def _hyperbolic(size: Expr, sign: float) -> Expr:
    """`(exp(size) + sign * exp(-size)) / 2`, without a division.

    `exp(r)` and `exp(-r)` have the same even terms, and opposite odd ones. The sum is worked out at a quarter
    of its size, since `2**k` may overflow where the result does not.
    """
    _, word, r = reduce(at_most(size, 711.0), LN2, BIAS - 3)
    rising = two_to(word)
    falling = over_power_of_two(2.0**-6, to_bits(at_most(rising, 2.0**60)))
    of_even, of_odd = fma(falling, sign, rising), fma(falling, -sign, rising)
    square = r * r
    even, odd = (polynomial(square, _coefficients()[start::2]) for start in (0, 1))
    return fma(square, fma(of_even, even, of_odd * r * odd), fma(of_odd, r, of_even)) * 4.0


def sinh(x: Expr) -> Expr:
    size = fabs(x)
    return select(size < _TINY, x, copysign(_hyperbolic(size, -1.0), x))


def cosh(x: Expr) -> Expr:
    return _hyperbolic(fabs(x), 1.0)
