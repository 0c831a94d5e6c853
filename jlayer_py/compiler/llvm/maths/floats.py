"""The pieces that the functions are built from: polynomials, rounding, and work on the bits of a float."""

import functools
from collections.abc import Sequence

from jlayer_py.compiler.ir import Expr, Operand, expr, from_bits, op, select, to_bits

#: A number as a large part and a small correction.
Parts = tuple[Expr, Expr]

#: Adding this rounds a float below 2**51 to an integer, which is then in the low bits of the sum.
ROUNDER = 1.5 * 2.0**52
#: A float's bits are its sign, its exponent plus `BIAS`, and 52 bits of fraction.
BIAS, EXPONENT, FRACTION = 1023, 0x7FF << 52, 2**52 - 1
LN2 = (0.6931471805599453, 2.3190468138462996e-17)
HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)

fma = functools.partial(op, "fma")
fabs = functools.partial(op, "fabs")
sqrt = functools.partial(op, "sqrt")
copysign = functools.partial(op, "copysign")


def polynomial(x: Expr, coefficients: Sequence[Operand]) -> Expr:
    """Estrin's scheme, whose short chain of dependent steps also suits code that is not vectorised."""
    if len(coefficients) == 1:
        return expr(coefficients[0])
    pairs = [fma(high, x, low) for low, high in zip(coefficients[::2], coefficients[1::2])]
    return polynomial(x * x, [*pairs, *coefficients[2 * len(pairs) :]])


def at_most(x: Expr, limit: Operand) -> Expr:
    """The smaller of the two, or NaN if x is. Written like this, it is one instruction on x86."""
    return select(x > limit, limit, x)


def at_least(x: Expr, limit: Operand) -> Expr:
    return select(x < limit, limit, x)


def clamp(x: Expr, low: float, high: float) -> Expr:
    return at_most(at_least(x, low), high)


def reduce(x: Expr, period: Sequence[float], bias: int = 0) -> tuple[Expr, Expr, Expr]:
    """The integer k nearest to `x / period`, a word that ends in the bits of `k + bias`, and what is left.

    That is `x - k * period`, with the period given in parts.
    """
    shifted = fma(x, 1 / period[0], ROUNDER + bias)
    k = shifted - (ROUNDER + bias)
    for part in period:
        x = fma(k, -part, x)
    return k, to_bits(shifted), x


def top_bits(word: Expr, count: int, less: Operand = 0.0) -> Expr:
    """The unsigned number in the first bits of a word, minus the whole number `less`, as a float."""
    number = (word >> 64 - count) & 2**count - 1
    return from_bits(number | to_bits(ROUNDER)) - (expr(less) + ROUNDER)


def two_to(word: Expr) -> Expr:
    """`2**k`, from a word that ends in the bits of `k + BIAS`."""
    return from_bits(word << 52)


def over_power_of_two(numerator: float, bits: Expr) -> Expr:
    """The quotient of two powers of two, given the bits of the second, if that is a normal number."""
    return from_bits(op("sub_wrapping", op("add_wrapping", to_bits(numerator), to_bits(1.0)), bits))


def negated_by(word: Expr, x: Expr) -> Expr:
    """-x if the first bit of the word is set, else x."""
    return from_bits(op("^", to_bits(x), word & to_bits(-0.0)))
