"""The two steps of a `RandomStream` that Python's checked integers cannot express."""

from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import RecordAt
from jlayer_py.compiler.frontend.emit.values import Num, Unsupported, Value, unknown
from jlayer_py.compiler.frontend.lower import arrays
from jlayer_py.unit import streams


def _advance(fn: Function, stream: Value) -> Value:
    if not isinstance(stream, RecordAt):
        raise Unsupported("a draw from a RandomStream that no unit holds")
    count, number = (arrays.number(fn, fn.read_attribute(stream, name)) for name in ("count", "number"))
    fn.write_attribute(stream, "count", unknown(ir.op("add_wrapping", count, 1)))
    return tuple(unknown(fn.variable("bits", ir.op("philox", count, number, half))) for half in range(2))


def _fraction(fn: Function, word: Num) -> Value:
    # With the exponent of 1.0 the bits are a number from 1 to 2. Only AVX-512 could convert them.
    above_one = ir.from_bits(word.code >> 12 & 2**52 - 1 | 1023 << 52)
    return fn.let("fraction", Num(above_one - (1 - 2.0**-53), float, 2.0**-53, 1 - 2.0**-53))


def table() -> dict[object, Callable[..., Value]]:
    return dict(zip(streams.PRIMITIVES, (_advance, _fraction)))
