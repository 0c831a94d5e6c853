"""Operations that are written out in simpler ones: Python's division, and the functions of floats.

A call into the C library stops a loop from vectorising, so the functions that neural models lean on
(`exp`, `tanh`, `sin`, `cos`, logarithms, powers) are polynomials without branches, right to within two units
in the last place. Logarithms and powers carry extra digits, so that `log10(1000)` and `3.0**2.0` are exact.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, Operand, expr, from_bits, op, select, to_bits

#: A number as a large part and a small correction.
_Parts = tuple[Expr, Expr]

# Adding this rounds a double to an integer, which is then in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
#: The first part ends in zeros, so that its product with any exponent is exact.
_SHORT_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_TWO_THIRDS = (0.6666666666666666, 3.700743415417188e-17)
_PER_LN = {
    "log": (1.0, 0.0),
    "log2": (1.4426950408889634, 2.0355273740931033e-17),
    "log10": (0.4342944819032518, 1.098319650216765e-17),
}
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_EXP_TAIL = [1 / math.factorial(n) for n in range(2, 14)]

_fma = functools.partial(op, "fma")


def _divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    if a.type.each is ir.INT:
        # The processor traps on a divisor of 0, and on one of -1 under the least integer.
        divisor = select(op("outside", op("add_wrapping", b, 1), 2), b, 1)
        quotient, rest = op("signed_quotient", a, divisor), op("signed_remainder", a, divisor)
        lower = rest.ne(0) & (op("^", rest, b) < 0)
        quotient = select(b.eq(-1), op("sub_wrapping", 0, a), quotient - ir.convert(lower, ir.INT))
        return quotient, select(lower, rest + b, rest)
    rest = op("fmod", a, b)
    lower = rest.ne(0.0) & (b < 0.0).ne(rest < 0.0)
    nearly = (a - rest) / b - ir.convert(lower, ir.FLOAT)
    whole = op("floor", nearly)
    quotient = select(nearly - whole > 0.5, whole + 1.0, whole)
    return (
        select(nearly.eq(0.0), op("copysign", 0.0, a / b), quotient),
        select(rest.eq(0.0), op("copysign", 0.0, b), select(lower, rest + b, rest)),
    )


def _polynomial(x: Expr, coefficients: Sequence[Operand]) -> Expr:
    """Estrin's scheme, whose short chain of dependent steps also suits code that is not vectorised."""
    if len(coefficients) == 1:
        return expr(coefficients[0])
    pairs = [_fma(high, x, low) for low, high in zip(coefficients[::2], coefficients[1::2])]
    return _polynomial(x * x, [*pairs, *coefficients[2 * len(pairs) :]])


def _reduce(x: Expr, period: Sequence[float]) -> tuple[Expr, Expr]:
    """The integer k nearest to `x / period`, and `x - k * period`, with the period given in parts."""
    shifted = _fma(x, 1 / period[0], _ROUNDER)
    k = shifted - _ROUNDER
    for part in period:
        x = _fma(k, -part, x)
    return op("sub_wrapping", to_bits(shifted), to_bits(_ROUNDER)), x


def _clamp(x: Expr, low: float, high: float) -> Expr:
    x = select(x < low, low, x)
    return select(x > high, high, x)


def _two_to(k: Expr) -> Expr:
    return from_bits(op("add_wrapping", k, 1023) << 52)


def _exp_parts(x: Expr) -> tuple[Expr, Expr]:
    """k and p such that `exp(x) = 2**k * (1 + p)`."""
    k, r = _reduce(x, _LN2)
    return k, _fma(r * r, _polynomial(r, _EXP_TAIL), r)


def _scaled(x: Expr, k: Expr) -> Expr:
    """`x * 2**k`. Two factors reach the subnormal numbers and infinity, which one exponent field cannot."""
    half = k >> 1
    return x * _two_to(half) * _two_to(k - half)


def _exp(x: Expr) -> Expr:
    k, p = _exp_parts(_clamp(x, -746.0, 710.0))
    return _scaled(p + 1.0, k)


def _sum(large: Operand, small: Expr) -> _Parts:
    """A sum and its rounding error."""
    total = expr(large) + small
    return total, small - (total - large)


def _product(x: _Parts, y: tuple[Operand, Operand]) -> _Parts:
    product = x[0] * y[0]
    return product, _fma(x[0], y[1], _fma(x[1], y[0], _fma(x[0], y[0], -product)))


def _whole(k: Expr) -> Expr:
    return ir.convert(ir.convert(k, ir.NARROW[32]), ir.FLOAT)


def _log_parts(x: Expr) -> _Parts:
    """The logarithm of a positive, finite x.

    With `x = 2**k * m` and `s = (m - 1) / (m + 1)`, it is `k log 2 + 2 (s + s**3 / 3 + s**5 / 5 + ...)`.
    """
    tiny = x < sys.float_info.min
    bits = to_bits(select(tiny, x * 2.0**54, x))
    k = op("sub_wrapping", bits, to_bits(math.sqrt(0.5))) >> 52
    m = from_bits(op("sub_wrapping", bits, k << 52))
    k = _whole(k - select(tiny, 54, 0))
    above, (below, below_rest) = m - 1.0, _sum(1.0, m)
    inverse = expr(1.0) / below
    s = above * inverse
    ratio = s, _fma(-s, below_rest, _fma(-s, below, above)) * inverse
    square = _product(ratio, ratio)
    cube = _product(square, ratio)
    third, rest = _product(cube, _TWO_THIRDS)
    tail = _polynomial(square[0], [2 / n for n in range(5, 27, 2)])
    rest = _fma(k, _SHORT_LN2[1], _fma(ratio[1], 2.0, rest))
    total = k * _SHORT_LN2[0]
    for term in (s + s, third):
        total, error = _sum(total, term)
        rest = rest + error
    return _sum(total, _fma(cube[0] * square[0], tail, rest))


def _log_or_limit(x: Expr, value: Expr) -> Expr:
    """`value` if x is positive and finite, else what every logarithm gives there."""
    return select(x < 0.0, math.nan, select(x.eq(0.0), -math.inf, select(x < math.inf, value, x)))


def _log(factor: tuple[float, float], x: Expr) -> Expr:
    parts = _log_parts(x)
    return _log_or_limit(x, parts[0] if factor[0] == 1 else op("+", *_product(parts, factor)))


def _log1p(x: Expr) -> Expr:
    near = x + 1.0
    log, rest = _log_parts(near)
    lost = (x - (near - 1.0)) / near
    return select(x.eq(0.0), x, _log_or_limit(near, log + (rest + lost)))


def _power(x: Expr, y: Expr) -> Expr:
    """`x**y` for finite numbers, with no minus sign on x."""
    z, rest = _product(_log_parts(x), (y, 0.0))
    within = _clamp(z, -746.0, 710.0)
    k, r = _reduce(within, _LN2[:1])
    rest = _fma(_whole(k), -_LN2[1], select(z.eq(within), rest, 0.0))
    head, error = _sum(1.0, r)
    tail = _fma(r * r, _polynomial(r, _EXP_TAIL), error)
    value = _scaled(head + _fma(rest, head + tail, tail), k)
    return select(x.eq(0.0), select(y > 0.0, 0.0, select(y < 0.0, math.inf, 1.0)), value)


def _tanh(x: Expr) -> Expr:
    size = _clamp(op("fabs", x), 0.0, 20.0)
    k, p = _exp_parts(size + size)
    scale = _two_to(k)
    expm1 = _fma(p, scale, scale - 1.0)
    return op("copysign", expm1 / (expm1 + 2.0), x)


def _wave(quarter_turns: int, x: Expr) -> Expr:
    """`sin(x + quarter_turns * pi / 2)`, for x up to a billion."""
    k, r = _reduce(x, _HALF_PI)
    k, square = op("add_wrapping", k, quarter_turns), r * r
    odd, even = ([(-1) ** n / math.factorial(2 * n + extra) for n in range(1, 9)] for extra in (1, 0))
    sine = _fma(r * square, _polynomial(square, odd), r)
    cosine = _fma(square, _polynomial(square, even), 1.0)
    value = from_bits(op("^", to_bits(select((k & 1).ne(0), cosine, sine)), (k & 2) << 62))
    return value if quarter_turns else select(x.eq(0.0), x, value)


#: Finds 56 bits of the quotient, the last of them set if anything is left over, and rounds those. Sizes are
#: unsigned, so the least integer has one too. A loop at each division would slow the compilation.
LONG_DIVISION = """
define internal double @long_division(i64 %a, i64 %b) noinline cold nounwind willreturn memory(none) {
start:
  %dividend = call i64 @llvm.abs.i64(i64 %a, i1 false)
  %size = call i64 @llvm.abs.i64(i64 %b, i1 false)
  %divisor = call i64 @llvm.umax.i64(i64 %size, i64 1)
  %whole = udiv i64 %dividend, %divisor
  %remainder = urem i64 %dividend, %divisor
  br label %test
test:
  %digits = phi i64 [%whole, %start], [%more_digits, %step]
  %rest = phi i64 [%remainder, %start], [%next_rest, %step]
  %scale = phi double [1.0, %start], [%half, %step]
  %inexact = icmp ne i64 %rest, 0
  %short = icmp ult i64 %digits, u0x80000000000000
  %again = and i1 %inexact, %short
  br i1 %again, label %step, label %round
step:
  %doubled = shl i64 %rest, 1
  %fits = icmp uge i64 %doubled, %divisor
  %less = sub i64 %doubled, %divisor
  %next_rest = select i1 %fits, i64 %less, i64 %doubled
  %digit = zext i1 %fits to i64
  %shifted = shl i64 %digits, 1
  %more_digits = or i64 %shifted, %digit
  %half = fmul double %scale, 0.5
  br label %test
round:
  %last = zext i1 %inexact to i64
  %bits = or i64 %digits, %last
  %rounded = uitofp i64 %bits to double
  %quotient = fmul double %rounded, %scale
  ret double %quotient
}
declare i64 @llvm.abs.i64(i64, i1)
declare i64 @llvm.umax.i64(i64, i64)
"""

ALWAYS: dict[str, Callable[..., Expr]] = {
    "wrapped": lambda index, length: select(index < 0, op("add_wrapping", index, length), index),
    **dict.fromkeys(("scattered", "strided", "nearby", "shared"), lambda index, *_: index),
    "//": lambda a, b: _divmod(a, b)[0],
    "%": lambda a, b: _divmod(a, b)[1],
}
#: These need a fused multiply-add to be both right and fast.
POLYNOMIALS: dict[str, Callable[..., Expr]] = {
    "exp": _exp,
    "tanh": _tanh,
    "log1p": _log1p,
    **{name: functools.partial(_log, factor) for name, factor in _PER_LN.items()},
    "sin_near": functools.partial(_wave, 0),
    "cos_near": functools.partial(_wave, 1),
    "pow_near": _power,
}
