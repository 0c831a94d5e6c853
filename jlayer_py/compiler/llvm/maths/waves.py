"""Sine, cosine and tangent, for arguments up to a billion. All write x as `k pi / 2 + r`."""

import itertools
import math
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, expr, select
from jlayer_py.compiler.llvm.maths.fitting import fit, power_series
from jlayer_py.compiler.llvm.maths.floats import HALF_PI, Parts, fma, negated_by, polynomial, reduce

#: A little more than `(pi / 4)**2`.
_MOST_SQUARE = 0.617


def _sine_tail(square: Decimal) -> Decimal:
    """`(sin(r) - r) / r**3`."""
    return -power_series(-square, lambda n: math.factorial(2 * n + 3))


def _cosine_tail(square: Decimal) -> Decimal:
    """`(cos(r) - 1) / r**2`."""
    return -power_series(-square, lambda n: math.factorial(2 * n + 2))


def _wave(x: Expr, quarter_turns: int) -> Expr:
    """`sin(x + quarter_turns * pi / 2)`."""
    _, word, r = reduce(x, HALF_PI, quarter_turns)
    square = r * r
    sine = fma(r * square, polynomial(square, fit(_sine_tail, 0.0, _MOST_SQUARE, 6)), r)
    cosine = fma(square, polynomial(square, fit(_cosine_tail, 0.0, _MOST_SQUARE, 7)), 1.0)
    return negated_by(word << 62, select((word & 1).ne(0), cosine, sine))


def sin(x: Expr) -> Expr:
    return select(x.eq(0.0), x, _wave(x, 0))


def cos(x: Expr) -> Expr:
    return _wave(x, 1)


def _lambert(depth: int) -> tuple[list[float], list[float]]:
    """`tan(r) / r = 1 / (1 - r**2 / (3 - r**2 / (5 - ...)))`, as a ratio of polynomials in `r**2`."""
    above, below = [0], [1]
    for odd in range(2 * depth - 1, 0, -2):
        above, below = below, [odd * b - a for b, a in itertools.zip_longest(below, [0, *above], fillvalue=0)]
    return [a / below[0] for a in above], [b / below[0] for b in below]


def _quotient(above: Parts, below: Parts) -> Expr:
    """A rough quotient, corrected by what it leaves over, so that neither sum's rounding counts."""
    inverse = expr(1.0) / (below[0] + below[1])
    rough = (above[0] + above[1]) * inverse
    return fma(fma(-rough, below[1], fma(-rough, below[0], above[0]) + above[1]), inverse, rough)


def tan(x: Expr) -> Expr:
    """`tan(r)` for an even k, and `-1 / tan(r)` for an odd one."""
    k, word, first = reduce(x, HALF_PI[:1])
    second = k * HALF_PI[1]
    r = first - second
    # Near pi / 4 the tangent magnifies any error in r, so what r has lost is kept.
    lost = fma(k, -HALF_PI[2], (first - r) - second + fma(k, -HALF_PI[1], second))
    square, odd = r * r, (word & 1).ne(0)
    upper, lower = (polynomial(square, coefficients[1:]) for coefficients in _lambert(9))
    above, below = (r, fma(square, fma(r, upper, lost), lost)), (expr(1.0), square * lower)

    def either(yes: Parts, no: Parts) -> Parts:
        return select(odd, yes[0], no[0]), select(odd, yes[1], no[1])

    return select(x.eq(0.0), x, negated_by(word << 63, _quotient(either(below, above), either(above, below))))
