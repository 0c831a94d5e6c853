"""The error function: a polynomial near zero, and further out `1 - exp(-x**2)` times another."""

import math
from decimal import Decimal

from jlayer_py.compiler.ir import Expr, select
from jlayer_py.compiler.llvm.maths.exponentials import exp_within
from jlayer_py.compiler.llvm.maths.fitting import fit, power_series
from jlayer_py.compiler.llvm.maths.floats import at_most, copysign, fabs, fma, polynomial


def _erf_over_x(square: Decimal) -> Decimal:
    # This series is `atan(t) / t` for the angle pi / 6.
    pi = Decimal(12).sqrt() * power_series(Decimal(-1) / 3, lambda n: 2 * n + 1)
    return 2 / pi.sqrt() * power_series(-square, lambda n: math.factorial(n) * (2 * n + 1))


def _inner(square: Decimal) -> Decimal:
    return _erf_over_x(square) - 1


def _outer(t: Decimal) -> Decimal:
    """`erfc(x) * exp(x**2)`, which is smoother as a function of `t = (x - 2) / (x + 2)`."""
    x = 2 * (1 + t) / (1 - t)
    return (1 - x * _erf_over_x(x * x)) * (x * x).exp()


def erf(x: Expr) -> Expr:
    size = at_most(fabs(x), 6.0)  # from there on, the result rounds to 1
    square = size * size
    inner = fma(size, polynomial(square, fit(_inner, 0.0, 1.0, 13)), size)
    factor = polynomial((size - 2.0) / (size + 2.0), fit(_outer, -1 / 3, 0.5, 16))
    return copysign(select(size < 1.0, inner, fma(-exp_within(-square), factor, 1.0)), x)
