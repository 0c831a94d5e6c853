"""Writing loops."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.carry import settle
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.values import Num, Unreachable, const

T = TypeVar("T")
#: A loop of up to so many iterations is written out, so that each has its own constants.
UNROLLED, _MOST_UNROLLED = 8, 128


def forever(fn: Function, body: Callable[[], None]) -> None:
    """Write a loop that only a jump leaves."""
    entrance, outer = fn.place(), fn.loops
    fn.loops = (*outer, 0)
    try:
        with fn.while_(True):
            settle(fn, entrance, body)
    finally:
        fn.loops = outer
    raise Unreachable


def unrolled(fn: Function, items: Sequence[T], body: Callable[[T], None]) -> None:
    outer = fn.unrolled
    fn.unrolled *= max(len(items), 1)
    try:
        for item in items:
            body(item)
    finally:
        fn.unrolled = outer


def counted(
    fn: Function,
    start: Num,
    stop: Num,
    body: Callable[[Num], None],
    hint: str = "i",
    over_units: bool = False,
) -> None:
    """Write `for index in range(start, stop): body(index)`."""
    if start.lo >= stop.hi:
        return
    most = int(stop.hi - start.lo)
    if (
        None not in (start.known, stop.known)
        and most <= UNROLLED
        and most * fn.unrolled <= _MOST_UNROLLED
        and not over_units
    ):
        unrolled(fn, [const(index) for index in range(start.known, stop.known)], body)
        return
    below = stop.below or stop.code
    start, stop = fn.let("start", fn.within_64_bits(start)), fn.let("stop", fn.within_64_bits(stop))
    entrance, outer, variable = fn.place(), fn.loops, fn.name(hint)
    index = Num(variable, int, start.lo, stop.hi - 1, below=below)
    fn.add(
        ir.Loop(
            variable,
            start.code,
            stop.code,
            inner := ir.Draft(),
            most=most,
            over_units=over_units,
            line=fn.line,
        )
    )
    fn.loops = (*outer, 0 if over_units else most)
    try:
        with fn.into(inner):
            header = settle(fn, entrance, lambda: body(index))
    finally:
        fn.loops = outer
    fn.env = dict(header.env)
