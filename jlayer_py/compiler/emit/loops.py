"""Loops: settling the variables that they carry, and writing a quick version beside the exact one.

A counted loop runs in segments. Whatever is constant over a segment (a run of links, a row, a zone of a
stencil) is worked out once at its head, and may cut it short. An innermost loop with checks is written
twice. The quick version has no branch to an error, so it vectorises: it tests what it can before the
segment, and only collects its other doubts. If there are any, its writes are undone and the exact version
runs the segment again, raising at the very element where Python would.
"""

import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jlayer_py.compiler.emit import flow, scalars
from jlayer_py.compiler.emit.code import Block, Statement, Suite, bare, names_in, substitute
from jlayer_py.compiler.emit.function import Abandon, Function, Level
from jlayer_py.compiler.emit.values import (
    MAX,
    MAX_LENGTH,
    MIN,
    UNBOUND,
    Cells,
    Conflict,
    Leaf,
    Mismatch,
    Num,
    Unreachable,
    Unsupported,
    const,
    leaves,
    merge,
)
from jlayer_py.storage.store import UNROLLED_LINKS

BLOCK = 1024
_UNROLLED, _MOST_UNROLLED = 8, 128
_MOST_UNDONE = 24
_MOST_TRIALS = 64
_NOT_LINEAR = re.compile(r"[^\w\s()+*-]|\w\(|not ")


class _Unsettled(Exception):
    """A carried variable does not cover what the loop's body gives it."""


def _covers(variable: Leaf, part: Any) -> bool:
    return part is None or flow.joined([variable, part], variable.code) == variable


def _widened(before: Any, variable: Any) -> Leaf:
    """`variable`, with each bound that has moved pushed far enough to stop moving."""
    if isinstance(variable, Cells) or variable.kind is bool:
        return variable if isinstance(variable, Cells) else variable.but(lo=0, hi=1)
    kind = variable.kind
    lowest, highest = (-math.inf, math.inf) if kind is float else (MIN, MAX)
    lo, hi = variable.lo, variable.hi
    if before is not None and lo < before.lo:
        lo = next(limit for limit in (kind(0), kind(-1), lowest) if limit <= max(lo, lowest))
    if before is not None and hi > before.hi:
        hi = next(limit for limit in (kind(1), highest) if limit >= min(hi, highest))
    return variable.but(lo=lo, hi=hi, below=None)


def _copies(header: dict[Any, Any], env: dict[Any, Any], carried: set[str]) -> list[tuple[Leaf, Any]]:
    """The assignments that bring the variables at a loop's head up to date with `env`."""
    copies = []

    def leaf(parts: list[Any]) -> Leaf:
        if parts[0] is not None and parts[0].code in carried and _covers(*parts):
            copies.append((parts[0], parts[1]))
        elif parts[0] is None or (parts[1] is not None and parts[0].code != parts[1].code):
            raise _Unsettled
        return parts[0]

    for key in {**header, **env}:
        value = header.get(key, UNBOUND)
        try:
            if not isinstance(value, Conflict) and merge([value, env.get(key, UNBOUND)], leaf) != value:
                raise _Unsettled
        except Mismatch:
            raise _Unsettled from None
    return copies


def _grow(fn: Function, header: dict[Any, Any], end: dict[Any, Any], carried: set[str]) -> dict[Any, Any]:
    """Variables for a loop's head that cover both `header` and the end of its body."""
    grown, hint = {}, ""

    def leaf(parts: list[Any]) -> Leaf:
        first = parts[0]
        if (
            first is not None
            and first.code not in carried
            and parts[1] is not None
            and parts[1].code == first.code
        ):
            return first
        name = first.code if first is not None and first.code in carried else fn.name(hint)
        carried.add(name)
        return _widened(first, flow.joined(parts, name))

    for key in {**header, **end}:
        hint = key[1]
        try:
            grown[key] = merge([header.get(key, UNBOUND), end.get(key, UNBOUND)], leaf)
        except Mismatch:
            grown[key] = Conflict(end.get(key))
    return grown


def _settle(fn: Function, entrance: Block, write_body: Callable[[], None]) -> tuple[dict[Any, Any], set[str]]:
    """Write a loop's body until the variables at its head cover all that it gives them."""
    entry, carried = dict(fn.env), set[str]()
    header = entry
    for _ in range(_MOST_TRIALS):
        roll_back = fn.checkpoint()
        fn.env = dict(header)
        try:
            write_body()
            flow.copy_at_once(fn, _copies(header, fn.env, carried))
            break
        except Unreachable:
            break
        except _Unsettled:
            end = fn.env
            roll_back()
            header = _grow(fn, header, end, carried)
    else:
        raise Unsupported("the variables of this loop never settle on one kind")
    with fn.into(entrance), _outside(fn):
        flow.copy_at_once(fn, _copies(header, entry, carried))
    return header, carried


@contextlib.contextmanager
def _outside(fn: Function) -> Any:
    level = fn.levels.pop()
    yield
    fn.levels.append(level)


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
            _settle(fn, entrance, body)
        finally:
            fn.levels.pop()
    raise Unreachable


@dataclass(eq=False)
class Sum:
    """Stands for an integer that a quick loop only adds to. Each segment sums its terms without checks."""

    key: Any
    total: Num
    name: str
    lines: list[tuple[Statement, Num]] = field(default_factory=list)

    def add(self, fn: Function, term: Num) -> None:
        if term.kind is float or fn.quick is None or self not in fn.quick.sums:
            raise NotASum(self.key)
        term = scalars.narrowed(fn, scalars.as_int(fn.within_64_bits(term)), scalars.QUICK_BITS)
        fn.assign(self.name, f"{self.name} + {term}")
        self.lines.append((fn.block[-1], term))

    @property
    def step(self) -> int:
        """The most that one iteration can add or take away."""
        return sum(max(-term.lo, term.hi) for _, term in self.lines) or 1


class NotASum(Abandon):
    """The loop reads this variable, so it needs its running value."""


@dataclass(eq=False)
class Segments:
    """A counted loop being written. `depth` is the level of its body; its head is the level before."""

    first: Num
    end: str
    depth: int
    index: Num


class Quick:
    """The quick version of a loop's body. Unless it `defers` its checks, it only makes assumptions."""

    def __init__(self, fn: Function, loop: Segments, defers: bool) -> None:
        self.loop, self.depth, self.defers = loop, loop.depth, defers
        self.flag = fn.name("doubt")
        self.doubted = False
        self.objections: dict[str, None] = {}
        self.undone: dict[tuple[Cells, str], None] = {}
        self.private: set[Cells] = set()
        self.sums: list[Sum] = []
        self.lengths: set[int] = set()

    def requires(self, fn: Function, bad: str) -> bool:
        """Rule out `bad` before the segment, if it is the same throughout."""
        code = fn.expanded(bad, self.depth)
        if code:
            self.objections[bare(code)] = None
        return bool(code)

    def doubt(self, fn: Function, bad: str) -> None:
        self.doubted = True
        fn.assign(self.flag, f"{self.flag} | {bad}")

    def handles(self, fn: Function, bad: str, harmless: bool) -> bool:
        if not self.defers:
            return False
        if not self.requires(fn, bad):
            if not harmless:
                raise Abandon
            self.doubt(fn, bad)
        return True

    def requires_within(self, fn: Function, index: Num, length: Num) -> bool:
        """Check before the segment that `index` stays within `length`, if it moves in step with the loop."""
        name = self.loop.index.code
        code, size = fn.expanded(index.code, self.depth, name), fn.expanded(length.code, self.depth)
        if not (self.defers and code and size):
            return False
        moves = name in names_in(code)
        if moves and (_NOT_LINEAR.search(code) or substitute(code, {name: "?"}).count("?") > 1):
            return False
        for value in (self.loop.first.code, f"({self.loop.end} - 1)") if moves else ("",):
            self.objections[f"outside({bare(substitute(code, {name: value}))}, {bare(size)})"] = None
        return True

    def will_write(self, fn: Function, cells: Cells, index: Num) -> None:
        # The exact version writes every result again.
        if (
            self.defers
            and cells not in self.private
            and not any(home.group == "result" for home in cells.homes)
        ):
            steady = fn.depth[cells.code] < self.depth and fn.expanded(
                index.code, self.depth, self.loop.index.code
            )
            self.undone[cells, steady or ""] = None


def counted(fn: Function, start: Num, stop: Num, body: Callable[[Num], None], hint: str = "i") -> None:
    """Write `for index in range(start, stop): body(index)`."""
    if start.lo >= stop.hi:
        return
    if start.known is not None and stop.known is not None:
        count = stop.known - start.known
        if count * fn.unrolled <= _MOST_UNROLLED and (
            count <= _UNROLLED or (fn.quick and count in fn.quick.lengths)
        ):
            unrolled(fn, [const(index) for index in range(start.known, stop.known)], body)
            return
    if fn.quick:
        raise Abandon
    fn.note("loop")
    limit = stop.code
    start, stop = fn.let("start", fn.within_64_bits(start)), fn.let("stop", fn.within_64_bits(stop))
    entrance, head, mark = fn.place(), Level([]), len(fn.events)
    levels, fn.levels = fn.levels, [*fn.levels, head]
    first, end = start.but(code=fn.name("first"), known=None, hi=stop.hi - 1, origin=None), fn.name("end")
    fn.levels.append(Level([]))
    try:
        index = Num(fn.name(hint), int, start.lo, stop.hi - 1, below=stop.below or limit)
        loop = head.loop = fn.levels[-1].loop = Segments(first, end, len(fn.levels) - 1, index)
        exact = Suite("", fn.line, [fn.levels[-1].top])
        with fn.into(exact.body):
            header, carried = _settle(fn, entrance, lambda: body(index))
        events, most = fn.events[mark:], stop.hi - start.lo
        left = any(("leave", depth) in events for depth in range(loop.depth))
        # A loop over one unit's links is short enough to need no pause for Ctrl-C.
        bounded = most <= MAX_LENGTH and fn.sweep is not None and len(levels) > 1
        quick: Block = []
        size = BLOCK
        with fn.into(quick):
            found = _try_quick(fn, loop, body, header, carried, [*events, *["exit"] * left], most)
        fn.levels = fn.levels[:-2]
        fn.env = dict(header)
        fn.depth.update({name: len(levels) - 1 for name in carried})
        exact.body.append(Statement(_hint(events, most, slow=found is not None)))
        if found is None and not head.top and (most <= UNROLLED_LINKS or (bounded and "loop" not in events)):
            if most > UNROLLED_LINKS or "loop" in events:
                fn.spend(scalars.greatest(scalars.plain("-", stop, start), const(0)))
            exact.header = f"for {index} in range({start}, {stop})"
            fn.block.append(exact)
            return
        exact.header = f"for {index} in range({first}, {end})"
        fn.assign(first.code, start)
        with fn.suite(f"while {first} < {stop}"):
            fn.assign(end, f"block_end({first}, {stop}, {found or size * (1 if 'loop' in events else 16)})")
            fn.block.append(head.top)
            fn.spend(f"{end} - {first}")
            fn.block += [quick, exact]
            fn.assign(first.code, end)
    finally:
        fn.levels = levels


def unrolled(fn: Function, items: Any, body: Callable[[Any], None]) -> None:
    outer = fn.unrolled
    fn.unrolled *= max(len(items), 1)
    try:
        for item in items:
            body(item)
    finally:
        fn.unrolled = outer


def _hint(events: list[Any], most: int, slow: bool) -> str:
    """The call that tells LLVM how to treat a loop."""
    if slow or "loop" in events or most <= UNROLLED_LINKS or ("gather" in events and "maths" not in events):
        return 'loop_hint("vectorize.width=1 interleave.count=1 unroll.disable")'
    return 'loop_hint("unroll.disable")'


def _try_quick(
    fn: Function,
    loop: Segments,
    body: Callable[[Num], None],
    header: dict[Any, Any],
    carried: set[str],
    events: list[Any],
    most: int,
) -> int | None:
    """Write the quick version of a loop, if it can gain from one, and return its longest segment."""
    stencil = ("stencil", loop.depth) in events
    straight = not {"call", "exit", "scratch"}.intersection(events) and (
        "gather" not in events or "maths" in events
    )
    sums = {
        key
        for key, value in header.items()
        if isinstance(value, Num) and value.kind is int and value.code in carried
    }
    ways = [True] * (straight and (stencil or ("check" in events and "loop" not in events))) + [
        False
    ] * stencil
    while ways and most > UNROLLED_LINKS:
        roll_back = fn.checkpoint()
        try:
            return _write_quick(fn, loop, body, header, carried, ways[0], sums if ways[0] else set())
        except NotASum as error:
            roll_back()
            sums.remove(error.args[0])
        except (Abandon, Unreachable, _Unsettled):
            roll_back()
            ways.pop(0)
    return None


def _write_quick(
    fn: Function,
    loop: Segments,
    body: Callable[[Num], None],
    header: dict[Any, Any],
    carried: set[str],
    defers: bool,
    sums: set[Any],
) -> int:
    fn.levels[-1] = Level([], loop)
    quick = fn.quick = Quick(fn, loop, defers)
    quick.sums = [Sum(key, value, fn.name(f"{key[1]}_part")) for key, value in header.items() if key in sums]
    fn.env = {**header, **{total.key: total for total in quick.sums}}
    saves: Block = []
    mark = len(fn.events)
    suite = Suite(f"for {loop.index} in range({loop.first}, {loop.end})", fn.line, [saves, fn.levels[-1].top])
    with fn.into(suite.body):
        body(loop.index)
        for total in quick.sums:
            if fn.env.get(total.key) is not total:
                raise NotASum(total.key)
            fn.env[total.key] = total.total
        flow.copy_at_once(fn, _copies(header, fn.env, carried))
        fn.emit(_hint(fn.events[mark:], BLOCK, slow=not defers))
    fn.quick = None
    size, commits = BLOCK if quick.doubted else 16 * BLOCK, []
    for total in quick.sums:
        # Sums in 32 bits fill twice the lanes, if a block of useful length cannot overflow them.
        small = (2**31 - 1) // total.step >= 256
        size = min(size, ((2**31 if small else 2**62) - 1) // total.step // 128 * 128)
        if not size:
            raise NotASum(total.key)
        for statement, term in total.lines if small else ():
            statement.code = f"{total.name} = add32({total.name}, {bare(term.code)})"
        commits.append((total, "zero32(0)" if small else "0"))
        quick.objections[f"narrow({total.total}, 62) != {total.total}"] = None
    with (
        fn.suite(f"if not ({' or '.join(quick.objections)})")
        if quick.objections
        else contextlib.nullcontext()
    ):
        for total, zero in commits:
            fn.assign(total.name, zero)
        undo = _prepare_undo(fn, quick, saves, header, carried) if quick.doubted else []
        fn.block.append(suite)
        with fn.suite(f"if not {quick.flag}") if quick.doubted else contextlib.nullcontext():
            for total, _ in commits:
                fn.assign(total.total.code, f"{total.total} + {total.name}")
            fn.assign(loop.first.code, loop.end)
            fn.emit("continue")
        fn.block.append(undo)
    return size


def _prepare_undo(
    fn: Function, quick: Quick, saves: Block, header: dict[Any, Any], carried: set[str]
) -> Block:
    """Keep what the quick loop will overwrite, and return the statements that put it back."""
    loop, undo = quick.loop, Block()
    if len(quick.undone) > _MOST_UNDONE or not all(index for _, index in quick.undone):
        raise Abandon
    fn.assign(quick.flag, "False")
    for name in dict.fromkeys(
        leaf.code for value in header.values() for leaf in leaves(value) if leaf.code in carried
    ):
        old = fn.name(f"old_{name}")
        fn.assign(old, name)
        undo.append(Statement(f"{name} = {old}", None, name))
    backwards = Suite(f"for {loop.index} in range({loop.end} - 1, {loop.first} - 1, -1)")
    for cells, index in quick.undone:
        log, group = fn.name(f"old_{cells}"), fn.groups.setdefault(("undo", len(saves)), len(fn.groups) + 2)
        fn.assign(log, f'stack({BLOCK}, "{cells.number.dtype.name}", {group})')
        saves.append(Statement(f"{log}[{loop.index} - {loop.first}] = {cells}[{bare(index)}]"))
        backwards.body.append(Statement(f"{cells}[{bare(index)}] = {log}[{loop.index} - {loop.first}]"))
    if quick.undone:
        backwards.body.append(Statement(_hint([], BLOCK, slow=True)))
    return [undo, backwards]
