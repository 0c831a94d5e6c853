"""The segments of a counted loop, and telling LLVM how to treat them.

Whatever is constant over a segment (a run of links, a row, a zone of a stencil) is worked out once at its
head, and may cut it short.
"""

from dataclasses import dataclass, field
from typing import Any

from jlayer_py.compiler.emit.code import Block, Statement, bare
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import Num
from jlayer_py.storage.layouts import UNROLLED_LINKS

#: The longest segment for which something is kept on the stack, and the longest of all.
BLOCK, LONG_BLOCK = 1024, 16384

# None of these may force a width: LLVM would then print to stderr whenever it cannot comply.
SCALAR = Statement('loop_hint("vectorize.width=1 interleave.count=1 unroll.disable")')
VECTOR = Statement('loop_hint("interleave.count=1 unroll.disable")')
#: Two vectors at a time hide the wait for a sum. More would leave short loops to their scalar remainder.
TWO_VECTORS = Statement('loop_hint("interleave.count=2 unroll.disable")')
#: For the few links of a sparse row, which would otherwise all fall to the remainder.
MASKED = Statement('loop_hint("interleave.count=1 unroll.disable vectorize.predicate.enable=true")')


@dataclass(eq=False)
class Segments:
    """A counted loop being written. `depth` is the level of its body; its head is the level before."""

    first: Num
    end: str
    depth: int
    index: Num
    #: Work for a whole segment, which runs once the head has settled its end.
    ahead: Block = field(default_factory=list)
    #: Calls that ask for the memory of later iterations.
    prefetches: list[str] = field(default_factory=list)

    @property
    def is_short(self) -> bool:
        """Whether it has too few iterations to gain from SIMD."""
        return bool(self.index.hi - self.index.lo < UNROLLED_LINKS)

    @property
    def over_segment(self) -> str:
        return f"for {self.index} in range({self.first}, {self.end})"

    def cut(self, fn: Function, end: Any) -> None:
        """From the head, end the segment no later than `end`."""
        fn.assign(self.end, f"min({self.end}, {bare(str(end))})")


def hint_for(events: list[Any], loop: Segments) -> Statement:
    """The last statement of a loop's body, in which these events happened."""
    if "loop" in events or loop.is_short or ("gather" in events and "maths" not in events):
        return SCALAR
    if "gather" in events:
        return MASKED
    return VECTOR if ("stencil", loop.depth) in events or "maths" in events else TWO_VECTORS
