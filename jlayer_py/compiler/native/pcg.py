"""Many uniform draws at once from PCG64, the bit generator behind `default_rng`.

NumPy's own function makes one at a time, and each waits for the one before. The generator is a linear
congruence, so several later states follow directly from the present one. The numbers are the same to the bit.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from jlayer_py.compiler.native.memory import F64, I64, word

I128 = ir.IntType(128)
_MULTIPLIER, _AT_ONCE = 0x2360ED051FC65DA44385DF649FCCF645, 4


def _double(builder: Any, state: Any) -> Any:
    """The halves of the state are XORed and rotated by its top six bits. The top 53 bits make the float."""
    high = builder.trunc(builder.lshr(state, I128(64)), I64)
    mixed = builder.xor(high, builder.trunc(state, I64))
    rotate = cgutils.get_or_insert_function(builder.module, ir.FunctionType(I64, [I64] * 3), "llvm.fshr.i64")
    bits = builder.call(rotate, [mixed, mixed, builder.lshr(high, I64(58))])
    return builder.fmul(builder.sitofp(builder.lshr(bits, I64(11)), F64), F64(2.0**-53))


@intrinsic
def pcg_doubles(typing: Any, generator: Any, target: Any, count: Any) -> Any:
    """Fill the start of `target` with nearly `count` draws, and return how many."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.inttoptr(builder.load(word(builder, args[0], 0)), I128.as_pointer())
        increment = builder.load(builder.gep(place, [I64(1)]), align=8)
        state = cgutils.alloca_once_value(builder, builder.load(place, align=8))
        powers = [pow(_MULTIPLIER, steps, 2**128) for steps in range(_AT_ONCE + 1)]
        jumps = [
            (I128(powers[steps]), builder.mul(increment, I128(sum(powers[:steps]) % 2**128)))
            for steps in range(1, _AT_ONCE + 1)
        ]
        done = builder.and_(args[2], I64(-_AT_ONCE))
        with cgutils.for_range_slice(builder, I64(0), done, I64(_AT_ONCE), I64) as (first, _):
            present = builder.load(state)
            for offset, (factor, term) in enumerate(jumps):
                later = builder.add(builder.mul(present, factor), term)
                builder.store(
                    _double(builder, later), builder.gep(args[1], [builder.add(first, I64(offset))])
                )
            builder.store(later, state)
        builder.store(builder.load(state), place, align=8)
        return done

    return types.int64(types.int64, target, types.int64), generate
