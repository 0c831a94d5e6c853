"""Operations that are written out in simpler ones: divisions here, and the functions of floats in `maths`."""

import functools
from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.llvm.maths import angles, error_function, exponentials, logarithms, powers, waves
from jlayer_py.compiler.llvm.maths.floats import copysign, fabs, fma


def _divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    # The processor traps on a divisor of 0, and on one of -1 under the least integer.
    divisor = select(op("outside", op("add_wrapping", b, 1), 2), b, 1)
    quotient, rest = op("signed_quotient", a, divisor), op("signed_remainder", a, divisor)
    lower = rest.ne(0) & (op("^", rest, b) < 0)
    quotient = select(b.eq(-1), op("sub_wrapping", 0, a), quotient - ir.convert(lower, ir.INT))
    return quotient, select(lower, rest + b, rest)


def _fmod(a: Expr, b: Expr) -> Expr:
    """C's `fmod`, exactly, for a finite b and a quotient that is smaller than 2**51.

    The quotient may have been rounded up to a whole number. What that leaves is negative, but still exact.
    """
    size = fabs(b)
    rest = fma(-op("floor", fabs(a / b)), size, fabs(a))
    return copysign(select(rest < 0.0, rest + size, rest), a)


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
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "sinh": exponentials.sinh,
    "cosh": exponentials.cosh,
    "tanh": exponentials.tanh,
    **{name: functools.partial(logarithms.log, base) for name, base in logarithms.BASES.items()},
    "log1p": logarithms.log1p,
    "asinh": logarithms.asinh,
    "acosh": logarithms.acosh,
    "atanh": logarithms.atanh,
    "sin_near": waves.sin,
    "cos_near": waves.cos,
    "tan_near": waves.tan,
    "asin": angles.asin,
    "acos": angles.acos,
    "atan": angles.atan,
    "atan2": angles.atan2,
    "pow_near": powers.power,
    "cbrt": powers.cbrt,
    "erf": error_function.erf,
    "fmod_near": _fmod,
}
