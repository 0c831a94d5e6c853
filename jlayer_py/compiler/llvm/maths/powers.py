"""Powers and cube roots. Both are exact where a float can hold the result, as in `3.0**2.0`."""

import math
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, from_bits, select, to_bits
from jlayer_py.compiler.llvm.maths.exponentials import exp_of_parts
from jlayer_py.compiler.llvm.maths.fitting import fit
from jlayer_py.compiler.llvm.maths.floats import (
    BIAS,
    ROUNDER,
    copysign,
    fabs,
    fma,
    negated_by,
    polynomial,
    reduce,
    top_bits,
)
from jlayer_py.compiler.llvm.maths.logarithms import half_log_parts


def _positive_power(x: Expr, y: Expr) -> Expr:
    (log, rest), twice = half_log_parts(x), y + y
    product = fma(twice, log, twice * rest)
    return exp_of_parts(product, fma(twice, rest, fma(twice, log, -product)))


def power(x: Expr, y: Expr) -> Expr:
    """`x**y` for a finite x, and a y that is smaller than 2**51."""
    of_zero = select(y > 0.0, 0.0, select(y < 0.0, math.inf, 1.0))
    size = select(x.eq(0.0), of_zero, _positive_power(fabs(x), y))
    nearest, word, _ = reduce(y, [1.0])
    fractional = nearest.ne(y)
    odd = select(fractional, 0, word << 63)
    return select(fractional & (x < 0.0), math.nan, negated_by(odd & to_bits(x), size))


def _to_minus_two_thirds(u: Decimal) -> Decimal:
    return u ** (Decimal(-2) / 3)


def _rough_inverse_cbrt(x: Expr) -> Expr:
    """`x**(-1/3)`, up to 8% too large. Read as an integer, the bits of a float are nearly its logarithm."""
    shifted = fma(top_bits(to_bits(x), 32), -1 / 3, ROUNDER + (BIAS << 20) * 4 // 3)
    return from_bits(to_bits(shifted) << 32)


def cbrt(x: Expr) -> Expr:
    """A polynomial improves a rough root to nine digits, and one step of Newton's method doubles those."""
    tiny = fabs(x) < 2.0**-900
    size = select(tiny, fabs(x) * 2.0**300, fabs(x))
    rough = _rough_inverse_cbrt(size)
    square = rough * rough
    inverse_square = square * polynomial(size * rough * square, fit(_to_minus_two_thirds, 0.999, 1.27, 7))
    root = size * inverse_square
    root = fma(fma(-(root * root), root, size), inverse_square * (1 / 3), root)
    return select(size < math.inf, copysign(select(tiny, root * 2.0**-100, root), x), x)
