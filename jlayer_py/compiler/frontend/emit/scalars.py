"""Arithmetic on numbers as Python does it, with each check dropped where the ranges prove it needless."""

import functools
import math
import operator

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis import ranges
from jlayer_py.compiler.analysis.ranges import PYTHON as PYTHON
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    MAX,
    MIN,
    ONE,
    TRUE,
    ZERO,
    Flag,
    Num,
    Unsupported,
    as_flag,
    as_test,
    const,
    unknown,
)

#: Every integer up to this size is exact as a float.
EXACT = 2**53
#: `pow_near` needs its exponent to be smaller than this, and `fmod_near` its quotient.
ROUNDABLE = 2.0**51

_WORDS = {"+": "add", "-": "sub", "*": "mul"}

OVERFLOW = OverflowError("the integer result does not fit 64 bits")
INEXACT = OverflowError(
    "a variable holds both floats and an integer that a float cannot hold exactly; keep it to one type"
)


def as_int(value: Num) -> Num:
    if value.kind is not bool:
        return value.but(enum=None, boolean=False) if value.enum or value.boolean else value
    return Num(ir.convert(value, ir.INT), int, 0, 1) if value.known is None else const(int(value.known))


def as_float(value: Num) -> Num:
    if value.kind is float:
        return value.bare().but(numpy=value.numpy) if value.whole or value.single else value
    if value.known is not None:
        if abs(value.known) >= 2**1023:
            raise Unsupported("an integer is too large for a float")
        return const(float(value.known))
    return Num(ir.convert(value, ir.FLOAT), float, float(value.lo), float(value.hi), numpy=value.numpy)


def _is_large(whole: Num) -> Num:
    """Whether a float may not hold an integer exactly."""
    return (
        unknown(ir.op("outside", ir.op("add_wrapping", whole, EXACT), 2 * EXACT))
        if whole.known is None
        else TRUE
    )


def promoted(fn: Function, value: Num, kind: type) -> Num:
    """`value` in a variable of a wider kind, which must not change it."""
    if kind is float and value.kind is int and not -EXACT <= value.lo <= value.hi <= EXACT:
        value = fn.let("whole", value)
        fn.check(both(_is_large(value), compare(fn, "!=", value, as_float(value))), INEXACT)
    return as_float(value) if kind is float else as_int(fn.within_64_bits(value)) if kind is int else value


def truth(value: Num) -> Num:
    if value.kind is bool:
        return value
    if value.known is not None or value.lo > 0 or value.hi < 0:
        return FALSE if value.known == 0 else TRUE
    return unknown(value.code.ne(value.kind()))


def negation(value: Num) -> Num:
    value = truth(value)
    return unknown(~value.code) if value.known is None else const(not value.known)


def either(*conditions: Num) -> Num:
    if any(condition.known for condition in conditions):
        return TRUE
    codes = [condition.code for condition in conditions if condition.known is None]
    return unknown(functools.reduce(operator.or_, codes)) if codes else FALSE


def both(*conditions: Num) -> Num:
    if any(condition.known is False for condition in conditions):
        return FALSE
    codes = [condition.code for condition in conditions if condition.known is None]
    return unknown(functools.reduce(operator.and_, codes)) if codes else TRUE


def any_flag(*flags: Flag) -> Flag:
    return as_flag(either(*map(as_test, dict.fromkeys(flags))))


def all_flags(*flags: Flag) -> Flag:
    return as_flag(both(*map(as_test, dict.fromkeys(flags))))


def compare(fn: Function, op: str, a: Num, b: Num) -> Num:
    if a.known is not None and b.known is not None:
        return const(PYTHON[op](a.known, b.known))
    no_nan = float not in (a.kind, b.kind)
    answer = ranges.decided(op, (a.lo, a.hi), (b.lo, b.hi))
    if answer is not None and (no_nan or answer == (op == "!=")):
        return const(answer)
    if no_nan:
        if a.code == b.code:
            return const(PYTHON[op](0, 0))
        a, b = (a, b) if a.kind is b.kind else (as_int(a), as_int(b))
        return fn.brief(unknown(ir.op(op, a, b)))
    whole, real = (a, b) if b.kind is float else (b, a)
    small = [-EXACT < value.lo and value.hi < EXACT for value in (whole, real)]
    if whole.kind is float or any(small) or (whole.known is not None and float(whole.known) == whole.known):
        return fn.brief(unknown(ir.op(op, as_float(a), as_float(b))))
    # Where the floats tie, the integer may have been rounded, so compare the two as integers.
    first = whole is a
    whole, real = fn.let("whole", fn.within_64_bits(whole)), fn.let("real", real)
    rounded, exact = (as_float(whole).code, real.code), (whole.code, ir.to_int(real))
    loose, tight = (ir.op(op, *(pair if first else pair[::-1])) for pair in (rounded, exact))
    tie = ir.select(real.code < 2.0**63, tight, PYTHON[op](*((0, 1) if first else (1, 0))))
    return fn.let("test", unknown(ir.select(_is_large(whole).code & ir.op("==", *rounded), tie, loose)))


def plain(op: str, a: Num, b: Num) -> Num:
    """`a op b` for +, - and *, on addresses and other integers that cannot overflow."""
    if a.known is not None and b.known is not None:
        return const(PYTHON[op](a.known, b.known))
    if op == "*" and 0 in (a.known, b.known):
        return ZERO
    neutral = 1 if op == "*" else 0
    if b.known == neutral or (a.known == neutral and op != "-"):
        return a if b.known == neutral else b
    lo, hi = _bounds(op, a, b)
    below = a.below if op == "-" and b.lo >= 0 or op == "+" and b.hi <= 0 else None
    return Num(ir.op(op, a, b), int, max(lo, MIN), min(hi, MAX), below=below)


def least(a: Num, b: Num) -> Num:
    """The smaller of two integers."""
    if a.code == b.code or a.hi <= b.lo or b.hi <= a.lo:
        return b if b.hi <= a.lo else a
    return Num(ir.op("min", a, b), int, min(a.lo, b.lo), min(a.hi, b.hi), below=a.below or b.below)


def greatest(a: Num, b: Num) -> Num:
    if a.code == b.code or a.lo >= b.hi or b.lo >= a.hi:
        return b if b.lo >= a.hi else a
    return Num(ir.op("max", a, b), int, max(a.lo, b.lo), max(a.hi, b.hi))


def divide_sizes(a: Num, b: Num) -> tuple[Num, Num]:
    """`divmod` of an integer that is not negative by a positive one."""
    if b.known == 1:
        return a, ZERO
    quotient = Num(ir.op("quotient", a, b), int, max(a.lo, 0) // max(b.hi, 1), a.hi // max(b.lo, 1))
    return quotient, Num(ir.op("remainder", a, b), int, 0, min(a.hi, b.hi - 1), below=b.code)


def _bounds(op: str, a: Num, b: Num) -> tuple[float, float]:
    corners = ranges.corners(op, (a.lo, a.hi), (b.lo, b.hi))
    if any(corner != corner for corner in corners):
        positive = op in "+*" and a.lo >= 0 and b.lo >= 0
        return 0.0 if positive else -math.inf, math.inf
    square = op == "*" and a.code == b.code
    return max(min(corners), type(corners[0])(0)) if square else min(corners), max(corners)


def _exact(fn: Function, op: str, a: Num, b: Num) -> Num:
    lo, hi = _bounds(op, a, b)
    if MIN <= lo and hi <= MAX:
        return plain(op, fn.within_64_bits(a), fn.within_64_bits(b))
    if lo > MAX or hi < MIN:
        fn.fail(OVERFLOW)
    a, b = fn.let("left", fn.within_64_bits(a)), fn.let("right", fn.within_64_bits(b))
    fn.check(ir.op(f"{_WORDS[op]}_overflows", a, b), OVERFLOW)
    return plain(op, a, b)


def _nonzero(fn: Function, b: Num, message: str, where: Num = TRUE) -> Num:
    """The divisor `b`, checked. Dividing an integer by zero would stop the process, so that cannot wait."""
    b = fn.let("divisor", b)
    fn.check(
        both(where, compare(fn, "==", b, const(b.kind()))),
        ZeroDivisionError(message),
        harmless=b.kind is float,
    )
    return b


def _integer(fn: Function, op: str, a: Num, b: Num) -> Num:
    if op in "+-*":
        return _exact(fn, op, a, b)
    a, b = fn.within_64_bits(a), fn.within_64_bits(b)
    if op in ("//", "%"):
        return _division(fn, op, a, _nonzero(fn, b, "integer division or modulo by zero"))
    if op in ("<<", ">>"):
        return _shift(fn, op, a, fn.let("count", b))
    if op == "&" and max(a.lo, b.lo) >= 0:
        return Num(a.code & b, int, 0, min(value.hi for value in (a, b) if value.lo >= 0))
    top = 2 ** (max(ranges.bits((int(side.lo), int(side.hi))) for side in (a, b)) - 1)
    return Num(ir.op(op, a, b), int, 0 if min(a.lo, b.lo) >= 0 else -top, top - 1)


def _division(fn: Function, op: str, a: Num, b: Num) -> Num:
    if a.lo >= 0 and b.lo >= 0:
        return divide_sizes(a, b)[op == "%"]
    if b.known is not None and b.known > 0 and b.known.bit_count() == 1:
        return (
            _integer(fn, "&", a, const(b.known - 1))
            if op == "%"
            else _shift(fn, ">>", a, const(b.known.bit_length() - 1))
        )
    if op == "%":
        return Num(a.code % b, int, min(b.lo + 1, 0), max(b.hi - 1, 0), below=b.code if b.lo >= 0 else None)
    a = fn.let("left", a)
    fn.check(
        both(compare(fn, "==", a, const(MIN)), compare(fn, "==", b, const(-1))), OVERFLOW, harmless=False
    )
    size = min(max(-a.lo, a.hi), MAX)
    return Num(a.code // b, int, min(a.lo, -size), size)


def _shift(fn: Function, op: str, a: Num, b: Num) -> Num:
    fn.check(compare(fn, "<", b, ZERO), ValueError("negative shift count"), harmless=False)
    count = least(b.but(lo=max(b.lo, 0), hi=max(b.hi, 0)), const(63))
    lo, hi = _bounds(op, a, count)
    if op == "<<" and (lo < MIN or hi > MAX or b.hi > 63):
        a = fn.let("left", a)
        lost = unknown((a.code << count >> count).ne(a))
        fn.check(either(lost, both(compare(fn, ">", b, const(63)), truth(a))), OVERFLOW, harmless=False)
    return Num(ir.op(op, a, count), int, max(lo, MIN), min(hi, MAX))


def _real(fn: Function, op: str, a: Num, b: Num, strict: Num) -> Num:
    """Where it is not `strict`, dividing by zero gives infinity or NaN."""
    if op in "+-*":
        if op == "*" and a.code == b.code:
            a = b = fn.let("factor", a)
        return Num(ir.op(op, a, b), float, *_bounds(op, a, b))
    if op not in ("/", "//", "%"):
        fn.fail(TypeError(f"unsupported operand type for {op}: 'float'"))
    if strict.known is not False:
        b = _nonzero(fn, b, "division by zero", strict)
    if op == "/":
        code = a.code / b
    else:
        a, b = fn.let("left", a), fn.let("divisor", b)
        code = (_real_quotient if op == "//" else _real_remainder)(fn, a, b)
    if op == "//" and not strict.known:
        code = ir.select(b.code.eq(0.0), a.code / b, code)
    # A divisor of -0.0 counts as not negative, and gives minus infinity if the check is put off.
    positive = b.lo > 0 and (a.lo >= 0 or op == "%")
    return Num(code, float, 0.0 if positive else -math.inf, math.inf)


def fmod(a: Num, b: Num) -> ir.Expr:
    """C's remainder, which has the sign of `a`. Only unusual operands need the C library."""
    size = ir.op("fabs", b)
    usual = (ir.op("fabs", a) < size * ROUNDABLE) & (size < math.inf)
    return ir.op("branch_rarely", ~usual, ir.op("fmod", a, b), ir.op("fmod_near", a, b))


def _truncated(fn: Function, a: Num, b: Num) -> tuple[ir.Expr, ir.Expr]:
    """C's remainder, and whether Python's quotient is one lower than C's."""
    rest = fn.variable("rest", fmod(a, b))
    return rest, ir.select(b.code < 0.0, rest > 0.0, rest < 0.0)


def _real_remainder(fn: Function, a: Num, b: Num) -> ir.Expr:
    rest, lower = _truncated(fn, a, b)
    return ir.op("copysign", ir.select(lower, rest + b, rest), b)


def _real_quotient(fn: Function, a: Num, b: Num) -> ir.Expr:
    """Python's own steps, since they decide how a very large quotient is rounded."""
    rest, lower = _truncated(fn, a, b)
    nearly = fn.variable("nearly", (a.code - rest) / b - ir.select(lower, 1.0, 0.0))
    whole = ir.op("floor", nearly)
    return ir.op("copysign", ir.select(nearly - whole > 0.5, whole + 1.0, whole), a.code / b)


def require_double(*numbers: Num) -> None:
    """Refuse what NumPy would compute in single precision: an operation whose widest NumPy number is such."""
    if any(number.single for number in numbers) and not any(
        number.numpy is True and not number.single and not number.flag("boolean") and not number.whole
        for number in numbers
    ):
        raise Unsupported("arithmetic in single precision; convert the array with .astype(float)")


def _if(fn: Function, condition: Flag, yes: Num, no: Num) -> Num:
    """`yes if condition else no`, where the range of `no` is widened to take in 0 and 1."""
    code = ir.select(as_test(condition), promoted(fn, yes, no.kind), no)
    return Num(code, no.kind, min(no.lo, no.kind(0)), max(no.hi, no.kind(1))).but(**no.flags)


def kept_whole(fn: Function, result: Num, whole: Flag, most: float, *operands: Num) -> Num:
    """A float `result` that Python would have as an int where `whole` holds, of size up to `most`."""
    if not whole:
        return result
    result = fn.let("whole", result)
    sizes = [(result, most), *((operand, operand.most_whole) for operand in operands)]
    if risky := [value for value, size in sizes if size >= EXACT]:
        large = (unknown(ir.op("fabs", as_float(value)) >= float(EXACT)) for value in risky)
        fn.check(both(as_test(whole), either(*large)), INEXACT)
    return result.but(whole=whole, whole_size=min(most, EXACT))


def _without_minus_zero(value: Num, whole: Flag) -> Num:
    return value.but(code=value.code + ir.select(as_test(whole), 0.0, -0.0), known=None) if whole else value


def _on_reals(fn: Function, op: str, a: Num, b: Num, numpy: Flag) -> Num:
    whole = op != "/" and all_flags(a.flag("whole"), b.flag("whole"))
    if whole and op not in ("+", "-", "*", "//", "%"):
        raise Unsupported(f"{op} on a number that is an int on one path and a float on another")
    result = _real(fn, op, as_float(a), as_float(b), either(negation(as_test(numpy)), as_test(whole)))
    if not whole:
        return result
    x, y = a.most_whole, b.most_whole
    most = {"*": x and y and x * y, "//": x, "%": y}.get(op, x + y)
    return kept_whole(fn, result if op in "+-" else _without_minus_zero(result, whole), whole, most, a, b)


def arithmetic(fn: Function, op: str, a: Num, b: Num) -> Num:
    """`a op b` for any operator but `**`. If either is a NumPy number, NumPy's rules hold."""
    require_double(a, b)
    numpy = any_flag(a.numpy, b.numpy)
    if op in ir.COMPARISONS:
        if numpy is True and float in (a.kind, b.kind) and not (a.whole or b.whole):
            a, b = as_float(a), as_float(b)
        return compare(fn, op, a, b).bare().but(numpy=numpy)
    # Between two bools, `&`, `|` and `^` give a bool, and so do NumPy's `+` and `*`.
    logical = all_flags(a.flag("boolean"), b.flag("boolean"), op in "&|^" or (op in "+-*" and numpy))
    if logical and op == "-":
        fn.check(as_test(logical), TypeError("NumPy does not subtract booleans; use ^"))
    if logical is True and a.kind is b.kind is bool:
        result = compare(fn, "!=", a, b) if op == "^" else (both if op in "&*" else either)(a, b)
        return fn.brief(result.bare().but(numpy=numpy))
    known = a.known is not None and b.known is not None and not (a.whole or b.whole)
    if known and b.known != 0 and not (op == "<<" and b.known > 4096):
        try:
            result = const(PYTHON[op](as_int(a).known, as_int(b).known))
        except (ArithmeticError, ValueError, TypeError) as error:
            fn.fail(error)
    elif op == "/" or float in (a.kind, b.kind):
        result = _on_reals(fn, op, a, b, numpy)
    else:
        result = _integer(fn, op, as_int(a), as_int(b)).bare()
    if logical and op == "+":
        result = _if(fn, logical, either(truth(a), truth(b)), result)
    return fn.brief(result.but(numpy=numpy, boolean=logical))


def unary(fn: Function, op: str, value: Num) -> Num:
    logical = all_flags(value.numpy, value.flag("boolean"))
    if logical and op != "~":
        fn.check(as_test(logical), TypeError("NumPy does not negate booleans; use ~"))
    if logical is True and value.kind is bool:
        return negation(value).but(numpy=True)
    if value.kind is float:
        if op == "~" and value.whole:
            raise Unsupported("~ on a number that is an int on one path and a float on another")
        if op == "~":
            fn.fail(TypeError("bad operand type for unary ~: 'float'"))
        negative = (
            Num(-value.code, float, -value.hi, -value.lo) if value.known is None else const(-value.known)
        )
        result = value if op == "+" else _without_minus_zero(negative, value.whole).but(**value.flags)
        return result.but(boolean=False)
    if op == "~" and value.numpy and value.kind is int and fn.found.has_unsigned:
        raise Unsupported("~ on what may be unsigned depends on its width; subtract it, as in 255 - image")
    if op == "~" and value.kind is int and fn.found.has_bit_sets:
        raise Unsupported("~ on what may be an IntFlag")
    start = plain("-", ZERO, ONE) if op == "~" else ZERO
    result = as_int(value) if op == "+" else arithmetic(fn, "-", start, as_int(value))
    if logical and op == "~":
        result = _if(fn, logical, negation(value), result).but(boolean=logical)
    return result.but(numpy=value.numpy)
