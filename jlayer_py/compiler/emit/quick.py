"""The quick version of an innermost loop.

A check that can branch to an error stops a loop from vectorising. The quick version has none: it tests what
it can before each segment, and only collects its other doubts. If there are any, its writes are undone and
the exact version runs the segment again, raising at the very element where Python would.
"""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jlayer_py.compiler.emit import scalars
from jlayer_py.compiler.emit.carry import Header, Unsettled
from jlayer_py.compiler.emit.code import Block, Statement, Suite, bare, names_in, substitute, tidy, walk
from jlayer_py.compiler.emit.function import Abandon, Function, Level
from jlayer_py.compiler.emit.segments import BLOCK, LONG_BLOCK, SCALAR, VECTOR, Segments, hint_for
from jlayer_py.compiler.emit.values import Cells, Num, Unreachable, as_test
from jlayer_py.compiler.vocabulary import POLYNOMIALS

_MOST_UNDONE = 24
_COSTLY = re.compile(rf"\b({'|'.join(POLYNOMIALS)})(_near)?\(")
_NOT_LINEAR = re.compile(r"[^\w\s()+*-]|\w\(|not ")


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
        if self.total.boolean or (term.numpy and not self.total.numpy):
            raise NotASum(self.key)
        if term.numpy and isinstance(self.total.numpy, Num):
            fn.assign(self.total.numpy.code, as_test(scalars.any_flag(self.total.numpy, term.numpy)))
        term = scalars.narrowed(fn, scalars.as_int(fn.within_64_bits(term)), scalars.QUICK_BITS)
        fn.assign(self.name, f"{self.name} + {term}")
        self.lines.append((fn.block[-1], term))

    @property
    def step(self) -> int:
        """The most that one iteration can add or take away."""
        return sum(max(-term.lo, term.hi) for _, term in self.lines) or 1

    @property
    def is_small(self) -> bool:
        """Whether a segment of useful length can be summed in 32 bits, which fills twice the lanes."""
        return 256 * self.step < 2**31

    def finish(self, quick: "Quick") -> int:
        """Choose the width of the sum, and return the longest segment that cannot overflow it."""
        longest = ((2**31 if self.is_small else 2**62) - 1) // self.step // 128 * 128
        if not longest:
            raise NotASum(self.key)
        for statement, term in self.lines if self.is_small else ():
            statement.code = f"{self.name} = add32({self.name}, {bare(term.code)})"
        quick.objections[f"narrow({self.total}, 62) != {self.total}"] = None
        return longest


class NotASum(Abandon):
    """The loop reads this variable, so it needs its running value."""


class Quick:
    """The quick version of a loop's body. Unless it `defers` its checks, it only makes assumptions."""

    def __init__(self, fn: Function, loop: Segments, defers: bool) -> None:
        self.loop, self.depth, self.defers = loop, loop.depth, defers
        self.flag = fn.name("doubt")
        self.doubted = False
        self.first_access = len(fn.accesses)
        self.objections: dict[str, None] = {}
        self.undone: dict[tuple[Cells, str], None] = {}
        self.private: set[Cells] = set()
        self.sums: list[Sum] = []
        self.lengths: set[int] = set()
        #: The random draws of a segment. For each generator: what rules out rewinding it, and the statements
        #: that keep its state and put it back.
        self.draws: Block = []
        self.rewinds: dict[Any, tuple[str, Block, Block]] = {}

    def requires(self, fn: Function, bad: str) -> bool:
        """Rule out `bad` before the segment, if it is the same throughout."""
        code = fn.expanded(bad, self.depth)
        if code:
            self.objections[bare(code)] = None
        return bool(code)

    def has_written(self, fn: Function, cells: Cells) -> bool:
        """Whether this iteration may have written any of `cells` yet."""
        return fn.written_since(self.first_access, cells.homes)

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


def attempt(
    fn: Function, loop: Segments, body: Callable[[Num], None], header: Header, events: list[Any]
) -> int | None:
    """Write the quick version of a loop, if it can gain from one, and return its longest segment.

    `events` are those of the exact version. A stencil gains even if its checks must stay, by unrolling.
    """
    stencil = ("stencil", loop.depth) in events
    straight = not {"call", "exit", "scratch"}.intersection(events) and (
        "gather" not in events or "maths" in events
    )
    ways = [True] if straight and (stencil or ("check" in events and "loop" not in events)) else []
    ways += [False] if stencil else []
    sums = {
        key
        for key, value in header.env.items()
        if isinstance(value, Num) and value.kind is int and value.code in header.carried
    }
    while ways:
        roll_back = fn.checkpoint()
        try:
            return _write(fn, loop, body, header, ways[0], sums if ways[0] else set())
        except NotASum as error:
            roll_back()
            sums.remove(error.args[0])
        except (Abandon, Unreachable, Unsettled):
            roll_back()
            ways.pop(0)
    return None


def _write(
    fn: Function, loop: Segments, body: Callable[[Num], None], header: Header, defers: bool, sums: set[Any]
) -> int:
    fn.levels[-1] = Level([], loop)
    quick = fn.quick = Quick(fn, loop, defers)
    quick.sums = [
        Sum(key, value, fn.name(f"{key[1]}_part")) for key, value in header.env.items() if key in sums
    ]
    fn.env = {**header.env, **{total.key: total for total in quick.sums}}
    saves: Block = []
    mark = len(fn.events)
    suite = Suite(loop.over_segment, fn.line, [saves, fn.levels[-1].top])
    with fn.into(suite.body):
        body(loop.index)
        for total in quick.sums:
            if fn.env.get(total.key) is not total:
                raise NotASum(total.key)
            fn.env[total.key] = total.total
        header.take(fn, fn.env)
    suite.body.append(hint_for(fn.events[mark:], loop) if defers else SCALAR)
    fn.quick = None
    size = min([BLOCK if quick.doubted else LONG_BLOCK, *(total.finish(quick) for total in quick.sums)])
    rewinds = list(quick.rewinds.values()) if quick.doubted else []
    quick.objections |= {objection: None for objection, _, _ in rewinds}
    with _only_if(fn, quick.objections and f"not ({' or '.join(quick.objections)})"):
        for total in quick.sums:
            fn.assign(total.name, "zero32(0)" if total.is_small else "0")
        fn.block += [*(keep for _, keep, _ in rewinds), quick.draws]
        if defers and "maths" in fn.events[mark:] and not header.carried:
            _skip_if_idle(fn, quick, suite)
        undo = _prepare_undo(fn, quick, saves, header) if quick.doubted else []
        fn.block.append(suite)
        with _only_if(fn, quick.doubted and f"not {quick.flag}"):
            for total in quick.sums:
                fn.assign(total.total.code, f"{total.total} + {total.name}")
            _next_segment(fn, loop)
        fn.block += [undo, *(restore for _, _, restore in rewinds)]
    return size


def _writes(node: Any) -> bool:
    return any(isinstance(part, Statement) and not part.target for part in walk([node]))


def _skip_if_idle(fn: Function, quick: Quick, suite: Suite) -> None:
    """Skip a segment in which no iteration enters a branch that writes.

    SIMD computes a branch for every lane, which wastes costly maths where few iterations need it.
    """
    scan: Block = []
    for node in tidy(suite.body[:-1], set(fn.depth)):
        if not _writes(node):
            scan.append(node)
        elif isinstance(node, Suite) and not _writes(node.orelse):
            scan += [
                Statement(f"{quick.flag} = {quick.flag} | ({node.header[3:]})", None, quick.flag),
                node.orelse,
            ]
        else:
            return
    if any(_COSTLY.search(node.code) for node in walk(scan) if isinstance(node, Statement)):
        return
    fn.assign(quick.flag, "False")
    fn.block.append(Suite(suite.header, suite.line, [scan, VECTOR]))
    with fn.suite(f"if not {quick.flag}"):
        _next_segment(fn, quick.loop)


def _next_segment(fn: Function, loop: Segments) -> None:
    fn.assign(loop.first.code, loop.end)
    fn.emit("continue")


def _only_if(fn: Function, condition: Any) -> contextlib.AbstractContextManager[None]:
    return fn.suite(f"if {condition}") if condition else contextlib.nullcontext()


def _prepare_undo(fn: Function, quick: Quick, saves: Block, header: Header) -> Block:
    """Keep what the quick loop will overwrite, and return the statements that put it back."""
    loop, undo = quick.loop, Block()
    if len(quick.undone) > _MOST_UNDONE or not all(index for _, index in quick.undone):
        raise Abandon
    fn.assign(quick.flag, "False")
    for variable in header.variables():
        old = fn.name(f"old_{variable}")
        fn.assign(old, variable)
        undo.append(Statement(f"{variable} = {old}", None, variable.code))
    if quick.undone:
        undo.append(
            Suite(f"for {loop.index} in range({loop.end} - 1, {loop.first} - 1, -1)", None, [[], SCALAR])
        )
    for cells, index in quick.undone:
        entry = (
            f"{fn.private_stack(f'old_{cells}', BLOCK, cells.number.dtype.name)}[{loop.index} - {loop.first}]"
        )
        saves.append(Statement(f"{entry} = {cells}[{bare(index)}]"))
        undo[-1].body[0].append(Statement(f"{cells}[{bare(index)}] = {entry}"))
    return undo
