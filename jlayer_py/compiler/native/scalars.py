"""The operations on numbers that Python's operators do not give generated code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from jlayer_py.compiler.native.memory import F64, I32, I64

INT, FLOAT, BOOL = types.int64, types.float64, types.boolean


def primitive(signature: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic of fixed types, whose code is `build(builder, *args)`."""

    def typed() -> Any:
        return signature, lambda context, builder, _, args: build(builder, *args)

    definitions = [lambda t, a: typed(), lambda t, a, b: typed(), lambda t, a, b, c: typed()]
    return intrinsic(definitions[len(signature.args) - 1])


def call_float(builder: Any, name: str, *args: Any) -> Any:
    """Call a pure function of doubles: an LLVM intrinsic or one from the C maths library."""
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(F64, [F64] * len(args)), name)
    function.attributes.add("readnone")
    function.attributes.add("nounwind")
    return builder.call(function, args)


@intrinsic
def select(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, without a branch."""
    kind = types.unliteral(yes)
    return kind(BOOL, kind, kind), lambda c, builder, s, args: builder.select(*args)


def _overflows(operation: str) -> Any:
    return primitive(
        BOOL(INT, INT), lambda b, x, y: b.extract_value(getattr(b, f"s{operation}_with_overflow")(x, y), 1)
    )


@intrinsic(prefer_literal=True)
def in_bits(typing: Any, width: Any, a: Any, op: Any, b: Any) -> Any:
    """`a op b`, done in `width` bits, which both and the result fit."""
    arithmetic = {"+": "add", "-": "sub", "*": "mul"}.get(op.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [builder.trunc(arg, ir.IntType(width.literal_value)) for arg in args[1::2]]
        if arithmetic:
            return builder.sext(getattr(builder, arithmetic)(*operands), I64)
        return builder.icmp_signed(op.literal_value, *operands)

    return (INT if arithmetic else BOOL)(width, INT, op, INT), generate


def _narrow(builder: Any, value: Any, bits: Any) -> Any:
    spare = builder.sub(I64(64), bits)
    return builder.ashr(builder.shl(value, spare), spare)


def _block_end(builder: Any, first: Any, stop: Any, size: Any) -> Any:
    return builder.select(
        builder.icmp_unsigned(">", builder.sub(stop, first), size), builder.add(first, size), stop
    )


def _to_int(builder: Any, value: Any) -> Any:
    fits = builder.fcmp_ordered("<", call_float(builder, "llvm.fabs.f64", value), F64(2.0**63))
    return builder.select(fits, builder.fptosi(value, I64), I64(-(2**63)))


PRIMITIVES = {
    "select": select,
    **{f"{operation}_overflows": _overflows(operation) for operation in ("add", "sub", "mul")},
    "in_bits": in_bits,
    # The low bits of a value, sign-extended.
    "narrow": primitive(INT(INT, INT), _narrow),
    "zero32": primitive(types.int32(INT), lambda b, x: I32(0)),
    "add32": primitive(types.int32(types.int32, INT), lambda b, x, y: b.add(x, b.trunc(y, I32))),
    "add_wrapping": primitive(INT(INT, INT), lambda b, x, y: b.add(x, y)),
    "sub_wrapping": primitive(INT(INT, INT), lambda b, x, y: b.sub(x, y)),
    # A sum whose terms LLVM may regroup, and so spread over SIMD lanes.
    "add_regrouped": primitive(FLOAT(FLOAT, FLOAT), lambda b, x, y: b.fadd(x, y, flags=("reassoc", "nsz"))),
    "quotient": primitive(INT(INT, INT), lambda b, x, y: b.udiv(x, y)),
    "remainder": primitive(INT(INT, INT), lambda b, x, y: b.urem(x, y)),
    "outside": primitive(BOOL(INT, INT), lambda b, x, y: b.icmp_unsigned(">=", x, y)),
    "block_end": primitive(INT(INT, INT, INT), _block_end),
    "from_bool": primitive(INT(BOOL), lambda b, x: b.zext(x, I64)),
    "to_float": primitive(FLOAT(INT), lambda b, x: b.sitofp(x, F64)),
    "to_int": primitive(INT(FLOAT), _to_int),
    "to_bits": primitive(INT(FLOAT), lambda b, x: b.bitcast(x, I64)),
    "from_bits": primitive(FLOAT(INT), lambda b, x: b.bitcast(x, F64)),
}
