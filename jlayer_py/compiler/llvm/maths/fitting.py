"""The coefficients of polynomials, worked out from the functions that they stand for.

A polynomial that meets a smooth function at the Chebyshev points of an interval is nearly the best of its
degree there. The arithmetic is decimal, so every machine finds the same coefficients.
"""

import decimal
import functools
import itertools
import math
from collections.abc import Callable
from decimal import Decimal

_PRECISE = decimal.Context(50, decimal.ROUND_HALF_EVEN, -9999, 9999, traps=[decimal.InvalidOperation])


@functools.cache
def fit(function: Callable[[Decimal], Decimal], low: float, high: float, count: int) -> tuple[float, ...]:
    """So many coefficients, the constant first, of a polynomial close to `function` on an interval."""
    with decimal.localcontext(_PRECISE):
        points = _chebyshev_points(Decimal(low), Decimal(high), count)
        return tuple(map(float, _through(points, list(map(function, points)))))


def power_series(x: Decimal, divisor: Callable[[int], int | Decimal]) -> Decimal:
    """The sum of `x**n / divisor(n)` from n = 0, until its terms no longer count."""
    total, power = Decimal(0), Decimal(1)
    for n in itertools.count():
        before, total, power = total, total + power / divisor(n), power * x
        if total == before:
            break
    return total


def _chebyshev_points(low: Decimal, high: Decimal, count: int) -> list[Decimal]:
    # Six places are plenty, and hide the last bits of the cosine, in which C libraries differ.
    cosines = (Decimal(f"{math.cos(math.pi * (n + 0.5) / count):.6f}") for n in range(count))
    return [(low + high + (high - low) * cosine) / 2 for cosine in cosines]


def _through(points: list[Decimal], values: list[Decimal]) -> list[Decimal]:
    """The polynomial that has these values at these points, by Newton's divided differences."""
    if len(points) == 1:
        return values
    slopes = [(value - values[0]) / (point - points[0]) for point, value in zip(points[1:], values[1:])]
    rest = _through(points[1:], slopes)
    return [lower - points[0] * same for lower, same in zip([values[0], *rest], [*rest, Decimal(0)])]
