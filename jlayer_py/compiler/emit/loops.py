"""Writing loops."""

from collections.abc import Callable
from typing import Any

from jlayer_py.compiler.emit import quick, scalars
from jlayer_py.compiler.emit.carry import settle
from jlayer_py.compiler.emit.code import Block, Statement, Suite
from jlayer_py.compiler.emit.flow import Junction
from jlayer_py.compiler.emit.function import Abandon, Function, Level
from jlayer_py.compiler.emit.interchange import Reduction
from jlayer_py.compiler.emit.segments import BLOCK, LONG_BLOCK, SCALAR, Segments, hint_for
from jlayer_py.compiler.emit.values import MAX_LENGTH, ZERO, Num, Unreachable, const

UNROLLED, _MOST_UNROLLED = 8, 128
_SHORT_RUN, _INT32_RUN = 2**20, 2**33


def forever(fn: Function, body: Callable[[], None]) -> None:
    """Write a loop that only a jump leaves."""
    if fn.quick:
        raise Abandon
    fn.note("loop")
    entrance, level = fn.place(), Level([])
    with fn.suite("while True"):
        fn.levels.append(level)
        fn.spend(1)
        fn.block.append(level.top)
        try:
            settle(fn, entrance, body)
        finally:
            fn.levels.pop()
    raise Unreachable


def unrolled(fn: Function, items: Any, body: Callable[[Any], None]) -> None:
    outer = fn.unrolled
    fn.unrolled *= max(len(items), 1)
    try:
        for item in items:
            body(item)
    finally:
        fn.unrolled = outer


def _unrolls(fn: Function, start: Num, stop: Num) -> bool:
    if start.known is None or stop.known is None:
        return False
    count = stop.known - start.known
    return count * fn.unrolled <= _MOST_UNROLLED and (
        count <= UNROLLED or bool(fn.quick and count in fn.quick.lengths)
    )


def _needs_no_pause(start: Num, stop: Num) -> bool:
    """Whether a loop ends before Ctrl-C is missed: it is short, or its bound is the length of an array."""
    most = stop.hi - start.lo
    return bool(most <= _SHORT_RUN or (stop.known is None and _INT32_RUN < most <= MAX_LENGTH))


def counted(fn: Function, start: Num, stop: Num, body: Callable[[Num], None], hint: str = "i") -> None:
    """Write `for index in range(start, stop): body(index)`."""
    if start.lo >= stop.hi:
        return
    if _unrolls(fn, start, stop):
        unrolled(fn, [const(index) for index in range(start.known, stop.known)], body)
        return
    if fn.quick:
        raise Abandon
    fn.note("loop")
    below = stop.below or stop.code
    start, stop = fn.let("start", fn.within_64_bits(start)), fn.let("stop", fn.within_64_bits(stop))
    place, entrance, head, outer = fn.place(), Block(), Level([]), fn.levels
    events_before, accesses_before = len(fn.events), len(fn.accesses)
    try:
        fn.levels = [*outer, head]
        first, end = Num(fn.name("first"), int, start.lo, stop.hi - 1), fn.name("end")
        fn.levels.append(Level([]))
        index = first.but(code=fn.name(hint), below=below)
        loop = head.loop = fn.levels[-1].loop = Segments(first, end, len(fn.levels) - 1, index)
        exact, quickly = Suite(loop.over_segment, fn.line, [fn.levels[-1].top]), Block()
        with fn.into(exact.body):
            header = settle(fn, entrance, lambda: body(index))
        events = fn.events[events_before:]
        events += ["exit" for event in events if isinstance(event, Junction) and event.depth < loop.depth]
        with fn.into(quickly):
            size = None if loop.is_short else quick.attempt(fn, loop, body, header, events)
    finally:
        fn.levels = outer
    fn.env = dict(header.env)
    fn.depth.update(dict.fromkeys(header.carried, len(outer) - 1))
    exact.body.append(SCALAR if size else hint_for(events, loop))
    place.append(entrance)
    brief = _needs_no_pause(start, stop) and fn.sweep and len(outer) > 1 and "loop" not in events
    asking = [Statement(code) for code in loop.prefetches]
    if size or exact.body[-1] is not SCALAR:
        # A prefetch would stop the loop from vectorising, so it gets a loop of its own.
        place.append(
            Suite(f"for {index} in range({start}, {stop})", None, [asking, SCALAR]) if asking else []
        )
    else:
        exact.body.insert(0, asking)
    with fn.into(place):
        if size or head.top or not (brief or loop.is_short):
            size = size or (BLOCK if "loop" in events else LONG_BLOCK)
            _in_segments(fn, loop, start, stop, size, [head.top, loop.ahead], [quickly, exact])
            return
        exact.header = f"for {index} in range({start}, {stop})"
        if "loop" in events or not loop.is_short:
            fn.spend(scalars.greatest(scalars.plain("-", stop, start), ZERO))
        fn.block.append(exact)
    if brief and not loop.is_short:
        accesses = fn.accesses[accesses_before:]
        fn.record(
            fn.reductions,
            Reduction(
                place,
                entrance,
                exact,
                index,
                start,
                stop,
                header.variables(),
                events,
                accesses,
                fn.events[:events_before],
            ),
        )


def _in_segments(
    fn: Function, loop: Segments, start: Num, stop: Num, size: int, head: Block, body: Block
) -> None:
    fn.assign(loop.first.code, start)
    with fn.suite(f"while {loop.first} < {stop}"):
        fn.assign(loop.end, f"block_end({loop.first}, {stop}, {size})")
        fn.block.append(head)
        fn.spend(f"{loop.end} - {loop.first}")
        fn.block.append(body)
        fn.assign(loop.first.code, loop.end)
