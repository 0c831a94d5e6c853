"""Floating-point functions for generated code.

A call into the C library stops a loop from vectorising, so the functions that neural models lean on
(`exp`, `tanh`, `sin`, `cos`) are polynomials without branches, right to within two units in the last place.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from jlayer_py.compiler.native.memory import F64, I64
from jlayer_py.compiler.native.scalars import FLOAT, call_float, primitive
from jlayer_py.compiler.vocabulary import BINARY_C, UNARY_C, UNARY_INSTRUCTIONS, WAVE_LIMIT

# Adding this rounds a double to an integer, which is then in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)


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
    tail = _polynomial(builder, r, [1 / math.factorial(n) for n in range(2, 14)])
    return k, _fma(builder, builder.fmul(r, r), tail, r)


def _exp(builder: Any, x: Any) -> Any:
    k, p = _exp_parts(builder, _clamp(builder, x, -746.0, 710.0))
    # Two factors reach the subnormal numbers and infinity, which one exponent field cannot.
    half = builder.ashr(k, I64(1))
    scale = _two_to(builder, half)
    return builder.fmul(_fma(builder, p, scale, scale), _two_to(builder, builder.sub(k, half)))


def _tanh(builder: Any, x: Any) -> Any:
    size = _clamp(builder, call_float(builder, "llvm.fabs.f64", x), 0.0, 20.0)
    k, p = _exp_parts(builder, builder.fadd(size, size))
    scale = _two_to(builder, k)
    expm1 = _fma(builder, p, scale, builder.fsub(scale, F64(1.0)))
    return call_float(builder, "llvm.copysign.f64", builder.fdiv(expm1, builder.fadd(expm1, F64(2.0))), x)


def _wave(quarter_turns: int, builder: Any, x: Any) -> Any:
    """`sin(x + quarter_turns * pi / 2)`, for x up to WAVE_LIMIT."""
    k, r = _reduce(builder, x, _HALF_PI)
    k, square = builder.add(k, I64(quarter_turns)), builder.fmul(r, r)
    odd, even = ([(-1) ** n / math.factorial(2 * n + extra) for n in range(1, 9)] for extra in (1, 0))
    sine = _fma(builder, builder.fmul(r, square), _polynomial(builder, square, odd), r)
    cosine = _fma(builder, square, _polynomial(builder, square, even), 1.0)
    value = builder.select(builder.icmp_unsigned("!=", builder.and_(k, I64(1)), I64(0)), cosine, sine)
    sign = builder.shl(builder.and_(k, I64(2)), I64(62))
    value = builder.bitcast(builder.xor(builder.bitcast(value, I64), sign), F64)
    return value if quarter_turns else builder.select(builder.fcmp_ordered("==", x, F64(0.0)), x, value)


def _any_wave(name: str, quarter_turns: int, builder: Any, x: Any) -> Any:
    near, start = _wave(quarter_turns, builder, x), builder.block
    large = builder.fcmp_ordered(">", call_float(builder, "llvm.fabs.f64", x), F64(WAVE_LIMIT))
    with builder.if_then(large, likely=False):
        far, slow = call_float(builder, name, x), builder.block
    value = builder.phi(F64)
    value.add_incoming(near, start)
    value.add_incoming(far, slow)
    return value


def _named(name: str, arity: int) -> Any:
    return primitive(FLOAT(*[FLOAT] * arity), lambda builder, *args: call_float(builder, name, *args))


_OWN = {"exp": _exp, "tanh": _tanh}
for _turns, _name in enumerate(("sin", "cos")):
    _OWN[f"{_name}_near"] = functools.partial(_wave, _turns)
    _OWN[_name] = functools.partial(_any_wave, _name, _turns)

FUNCTIONS = {
    **{name: _named(f"llvm.{name}.f64", 1) for name in UNARY_INSTRUCTIONS},
    **{name: _named(name, 1) for name in UNARY_C},
    **{name: _named(name, 2) for name in BINARY_C},
    **{name: primitive(FLOAT(FLOAT), build) for name, build in _OWN.items()},
    **{name: _named(f"llvm.{name}.f64", 2) for name in ("copysign", "minimum", "maximum")},
}
