"""Floating-point functions for generated code.

A call into the C library stops a loop from vectorising, so the functions that neural models lean on
(`exp`, `tanh`, `sin`, `cos`, logarithms, powers) are polynomials without branches, right to within two units
in the last place. Logarithms and powers carry extra digits, so that `log10(1000)` and `3.0**2.0` are exact.
"""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

from jlayer_py.compiler.native.memory import F64, I32, I64
from jlayer_py.compiler.native.scalars import BOOL, FLOAT, call_float, primitive
from jlayer_py.compiler.vocabulary import BINARY_C, UNARY_C, UNARY_INSTRUCTIONS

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


def _fma(builder: Any, *args: Any) -> Any:
    return call_float(builder, "llvm.fma.f64", *(F64(x) if isinstance(x, float) else x for x in args))


def _polynomial(builder: Any, x: Any, coefficients: Sequence[Any]) -> Any:
    """Estrin's scheme, whose short chain of dependent steps also suits code that is not vectorised."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [_fma(builder, high, x, low) for low, high in zip(coefficients[::2], coefficients[1::2])]
    return _polynomial(builder, builder.fmul(x, x), [*pairs, *coefficients[2 * len(pairs) :]])


def _reduce(builder: Any, x: Any, period: Sequence[float]) -> tuple[Any, Any]:
    """The integer k nearest to `x / period`, and `x - k * period`, with the period given in parts."""
    shifted = _fma(builder, x, 1 / period[0], _ROUNDER)
    k = builder.fsub(shifted, F64(_ROUNDER))
    for part in period:
        x = _fma(builder, k, -part, x)
    return builder.sub(builder.bitcast(shifted, I64), builder.bitcast(F64(_ROUNDER), I64)), x


def _clamp(builder: Any, x: Any, low: float, high: float) -> Any:
    x = builder.select(builder.fcmp_ordered(">", F64(low), x), F64(low), x)
    return builder.select(builder.fcmp_ordered("<", F64(high), x), F64(high), x)


def _two_to(builder: Any, k: Any) -> Any:
    return builder.bitcast(builder.shl(builder.add(k, I64(1023)), I64(52)), F64)


def _exp_parts(builder: Any, x: Any) -> tuple[Any, Any]:
    """k and p such that `exp(x) = 2**k * (1 + p)`."""
    k, r = _reduce(builder, x, _LN2)
    return k, _fma(builder, builder.fmul(r, r), _polynomial(builder, r, _EXP_TAIL), r)


def _scaled(builder: Any, x: Any, k: Any) -> Any:
    """`x * 2**k`. Two factors reach the subnormal numbers and infinity, which one exponent field cannot."""
    half = builder.ashr(k, I64(1))
    return builder.fmul(builder.fmul(x, _two_to(builder, half)), _two_to(builder, builder.sub(k, half)))


def _exp(builder: Any, x: Any) -> Any:
    k, p = _exp_parts(builder, _clamp(builder, x, -746.0, 710.0))
    return _scaled(builder, builder.fadd(p, F64(1.0)), k)


def _sum(builder: Any, large: Any, small: Any) -> tuple[Any, Any]:
    """A sum and its rounding error."""
    total = builder.fadd(large, small)
    return total, builder.fsub(small, builder.fsub(total, large))


def _product(builder: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """The product of two numbers that are each given as a large and a small part, in the same form."""
    (x, x_rest), (y, y_rest) = x, (F64(part) if isinstance(part, float) else part for part in y)
    product = builder.fmul(x, y)
    rest = _fma(builder, x, y, builder.fneg(product))
    return product, _fma(builder, x, y_rest, _fma(builder, x_rest, y, rest))


def _whole(builder: Any, k: Any) -> Any:
    return builder.sitofp(builder.trunc(k, I32), F64)


def _log_parts(builder: Any, x: Any) -> tuple[Any, Any]:
    """The logarithm of a positive, finite x as two parts.

    With `x = 2**k * m` and `s = (m - 1) / (m + 1)`, it is `k log 2 + 2 (s + s**3 / 3 + s**5 / 5 + ...)`.
    """
    tiny = builder.fcmp_ordered("<", x, F64(sys.float_info.min))
    bits = builder.bitcast(builder.select(tiny, builder.fmul(x, F64(2.0**54)), x), I64)
    k = builder.ashr(builder.sub(bits, builder.bitcast(F64(math.sqrt(0.5)), I64)), I64(52))
    m = builder.bitcast(builder.sub(bits, builder.shl(k, I64(52))), F64)
    k = _whole(builder, builder.sub(k, builder.select(tiny, I64(54), I64(0))))
    above, (below, below_rest) = builder.fsub(m, F64(1.0)), _sum(builder, F64(1.0), m)
    inverse = builder.fdiv(F64(1.0), below)
    s = builder.fmul(above, inverse)
    left = _fma(builder, builder.fneg(s), below_rest, _fma(builder, builder.fneg(s), below, above))
    ratio = s, builder.fmul(left, inverse)
    square = _product(builder, ratio, ratio)
    cube = _product(builder, square, ratio)
    third, rest = _product(builder, cube, _TWO_THIRDS)
    tail = _polynomial(builder, square[0], [2 / n for n in range(5, 27, 2)])
    rest = _fma(builder, k, _SHORT_LN2[1], _fma(builder, ratio[1], 2.0, rest))
    total = builder.fmul(k, F64(_SHORT_LN2[0]))
    for term in (builder.fadd(s, s), third):
        total, error = _sum(builder, total, term)
        rest = builder.fadd(rest, error)
    return _sum(builder, total, _fma(builder, builder.fmul(cube[0], square[0]), tail, rest))


def _log_or_limit(builder: Any, x: Any, value: Any) -> Any:
    """`value` if x is positive and finite, else what every logarithm gives there."""
    value = builder.select(builder.fcmp_ordered("<", x, F64(math.inf)), value, x)
    value = builder.select(builder.fcmp_ordered("==", x, F64(0.0)), F64(-math.inf), value)
    return builder.select(builder.fcmp_ordered("<", x, F64(0.0)), F64(math.nan), value)


def _log(factor: tuple[float, float], builder: Any, x: Any) -> Any:
    parts = _log_parts(builder, x)
    return _log_or_limit(
        builder, x, parts[0] if factor[0] == 1 else builder.fadd(*_product(builder, parts, factor))
    )


def _log1p(builder: Any, x: Any) -> Any:
    near = builder.fadd(x, F64(1.0))
    log, rest = _log_parts(builder, near)
    lost = builder.fdiv(builder.fsub(x, builder.fsub(near, F64(1.0))), near)
    value = _log_or_limit(builder, near, builder.fadd(log, builder.fadd(rest, lost)))
    return builder.select(builder.fcmp_ordered("==", x, F64(0.0)), x, value)


def _power(builder: Any, x: Any, y: Any) -> Any:
    """`x**y` for finite numbers, with no minus sign on x."""
    z, rest = _product(builder, _log_parts(builder, x), (y, 0.0))
    within = _clamp(builder, z, -746.0, 710.0)
    k, r = _reduce(builder, within, _LN2[:1])
    rest = builder.select(builder.fcmp_ordered("==", z, within), rest, F64(0.0))
    rest = _fma(builder, _whole(builder, k), -_LN2[1], rest)
    head, error = _sum(builder, F64(1.0), r)
    tail = _fma(builder, builder.fmul(r, r), _polynomial(builder, r, _EXP_TAIL), error)
    value = _scaled(builder, builder.fadd(head, _fma(builder, rest, builder.fadd(head, tail), tail)), k)
    of_zero = builder.select(builder.fcmp_ordered("<", y, F64(0.0)), F64(math.inf), F64(1.0))
    of_zero = builder.select(builder.fcmp_ordered(">", y, F64(0.0)), F64(0.0), of_zero)
    return builder.select(builder.fcmp_ordered("==", x, F64(0.0)), of_zero, value)


def _tanh(builder: Any, x: Any) -> Any:
    size = _clamp(builder, call_float(builder, "llvm.fabs.f64", x), 0.0, 20.0)
    k, p = _exp_parts(builder, builder.fadd(size, size))
    scale = _two_to(builder, k)
    expm1 = _fma(builder, p, scale, builder.fsub(scale, F64(1.0)))
    return call_float(builder, "llvm.copysign.f64", builder.fdiv(expm1, builder.fadd(expm1, F64(2.0))), x)


def _wave(quarter_turns: int, builder: Any, x: Any) -> Any:
    """`sin(x + quarter_turns * pi / 2)`, for x up to a billion."""
    k, r = _reduce(builder, x, _HALF_PI)
    k, square = builder.add(k, I64(quarter_turns)), builder.fmul(r, r)
    odd, even = ([(-1) ** n / math.factorial(2 * n + extra) for n in range(1, 9)] for extra in (1, 0))
    sine = _fma(builder, builder.fmul(r, square), _polynomial(builder, square, odd), r)
    cosine = _fma(builder, square, _polynomial(builder, square, even), 1.0)
    value = builder.select(builder.icmp_unsigned("!=", builder.and_(k, I64(1)), I64(0)), cosine, sine)
    sign = builder.shl(builder.and_(k, I64(2)), I64(62))
    value = builder.bitcast(builder.xor(builder.bitcast(value, I64), sign), F64)
    return value if quarter_turns else builder.select(builder.fcmp_ordered("==", x, F64(0.0)), x, value)


def _anywhere(name: str, builder: Any, beyond: Any, *args: Any) -> Any:
    """Our own function, or the C library's if the arguments are `beyond` its reach."""
    near, start = _NEAR[name](builder, *args), builder.block
    with builder.if_then(beyond, likely=False):
        far, slow = call_float(builder, name, *args), builder.block
    value = builder.phi(F64)
    value.add_incoming(near, start)
    value.add_incoming(far, slow)
    return value


def _named(name: str, arity: int) -> Any:
    return primitive(FLOAT(*[FLOAT] * arity), lambda builder, *args: call_float(builder, name, *args))


_OWN = {"exp": _exp, "tanh": _tanh, "log1p": _log1p}
_OWN |= {name: functools.partial(_log, factor) for name, factor in _PER_LN.items()}
_NEAR: dict[str, Any] = {
    "sin": functools.partial(_wave, 0),
    "cos": functools.partial(_wave, 1),
    "pow": _power,
}

FUNCTIONS = {
    **{name: _named(f"llvm.{name}.f64", 1) for name in UNARY_INSTRUCTIONS},
    **{name: _named(name, 1) for name in UNARY_C},
    **{name: _named(name, 2) for name in BINARY_C},
    **{name: primitive(FLOAT(FLOAT), build) for name, build in _OWN.items()},
    **{name: _named(f"llvm.{name}.f64", 2) for name in ("copysign", "minimum", "maximum")},
}
for _name, _build in _NEAR.items():
    _floats = [FLOAT] * (1 + (_name == "pow"))
    FUNCTIONS[f"{_name}_near"] = primitive(FLOAT(*_floats), _build)
    FUNCTIONS[_name] = primitive(FLOAT(BOOL, *_floats), functools.partial(_anywhere, _name))
