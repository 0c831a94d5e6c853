"""The inverse trigonometric functions. Each is some quarter turns, plus a small angle from a polynomial."""

import math
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, expr, select, to_bits
from jlayer_py.compiler.llvm.maths.fitting import fit, power_series
from jlayer_py.compiler.llvm.maths.floats import (
    HALF_PI,
    at_least,
    at_most,
    copysign,
    fabs,
    fma,
    negated_by,
    polynomial,
    sqrt,
)


def _atan_tail(square: Decimal) -> Decimal:
    """`(atan(t) - t) / t**3`. The series is quick for half the angle, whose tangent is `t / shrink`."""
    shrink = 1 + (1 + square).sqrt()
    return (2 / shrink * power_series(-square / shrink**2, lambda n: 2 * n + 1) - 1) / square


def _asin_tail(square: Decimal) -> Decimal:
    """`(asin(t) - t) / t**3`."""
    return power_series(square / 4, lambda n: Decimal(8 * n + 12) / math.comb(2 * n + 2, n + 1))


def _angle(quarter_turns: Expr, t: Expr, tail: Expr) -> Expr:
    """`quarter_turns * pi / 2 + t + t * tail`."""
    return fma(quarter_turns, HALF_PI[0], t) + fma(t, tail, quarter_turns * HALF_PI[1])


def _plus_atan(quarter_turns: Expr, t: Expr) -> Expr:
    """For t between -1 and 1. A long polynomial costs no more than a second reduction would."""
    square = t * t
    return _angle(quarter_turns, t, square * polynomial(square, fit(_atan_tail, 0.0, 1.0, 21)))


def atan(x: Expr) -> Expr:
    size = fabs(x)
    steep = size > 1.0
    return copysign(_plus_atan(select(steep, 1.0, 0.0), select(steep, expr(-1.0) / size, size)), x)


def atan2(y: Expr, x: Expr) -> Expr:
    rise, run = fabs(y), fabs(x)
    steep = rise > run
    # Two zeros, or two infinities, have no quotient.
    slope = select(rise.eq(run), select(run.eq(0.0), 0.0, 1.0), at_most(rise, run) / at_least(run, rise))
    quarter_turns = select(steep, 1.0, expr(1.0) - copysign(1.0, x))
    return copysign(_plus_atan(quarter_turns, negated_by(to_bits(x), select(steep, -slope, slope))), y)


def _arc(x: Expr) -> tuple[Expr, Expr, Expr]:
    """Whether x is outside (-1/2, 1/2), the chord of `acos(abs(x))`, and a factor for `_angle`.

    With the factor, x gives `asin(x)` inside that interval, and the chord gives its arc outside it.
    """
    size = fabs(x)
    square = at_most(x * x, fma(size, -0.5, 0.5))
    tail = square * polynomial(square, fit(_asin_tail, 0.0, 0.25, 13))
    return size > 0.5, sqrt(fma(size, -2.0, 2.0)), tail


def asin(x: Expr) -> Expr:
    outer, chord, tail = _arc(x)
    return copysign(_angle(select(outer, 1.0, 0.0), select(outer, -chord, fabs(x)), tail), x)


def acos(x: Expr) -> Expr:
    outer, chord, tail = _arc(x)
    quarter_turns = select(outer, expr(1.0) - copysign(1.0, x), 1.0)
    return _angle(quarter_turns, select(outer, copysign(chord, x), -x), tail)
