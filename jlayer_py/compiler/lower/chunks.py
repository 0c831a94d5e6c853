"""What a sweep does around its loop: taking snapshots, and running in chunks that threads claim.

The caller of a kernel has `team == 0`. It either runs every unit itself, or has the leader call the kernel
again on each thread, with the address of the team words of a range (see `board.py`).
"""

from dataclasses import dataclass
from typing import Any

from jlayer_py.compiler import board
from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.code import Block
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import greatest, plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ZERO, Cells, Num, const
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.lower import stores
from jlayer_py.compiler.lower.objects import SELF
from jlayer_py.compiler.threads import WORTH_COMPILING
from jlayer_py.compiler.vocabulary import START

_TEAM = 'cells(team, "int64", 0)'
#: From this many units on, each thread copies the past that it needs, and finds it in its own cache.
_WINDOWED_UNITS = 1 << 15
#: A window is this many times as long as its margin, and no shorter than this many bytes of all snapshots.
_WINDOW_MARGINS, _WINDOW_BYTES = 16, 1 << 15
#: The words of stack for all windows, or else for all snapshots. Asking the host for more takes the GIL.
_STACK_WORDS = 5000
#: The most chunks for each thread. More even out units that differ in cost.
_MOST_PIECES = 32


@dataclass(eq=False)
class Snapshot:
    """A column as it was before a synchronous call."""

    live: Cells
    old: Cells
    path: str
    #: Whether it is read other than through a stencil of the unit being run.
    read_anywhere: bool = False

    @property
    def width(self) -> int:
        return self.live.number.dtype.itemsize


def around(fn: Function, kernel: Kernel, before: Block, loop: Block, low: Num, high: Num) -> None:
    """Write what comes `before` the loop over the units from `low` to `high`, and then that loop."""
    sweep, written = fn.sweep, {access.home for access in fn.accesses if access.write}
    changing = [snapshot for snapshot in sweep.snapshots.values() if snapshot.live.homes & written]
    reach = _reach(fn, changing)
    in_chunks = not kernel.conflict or reach is not ZERO
    with fn.into(before):
        for snapshot in sweep.snapshots.values():
            _point(fn, snapshot, "0" if snapshot in changing else f"address({snapshot.live})")
        with fn.suite("if team == 0") if in_chunks else fn.into(fn.place()):
            chunk = _take_snapshots(fn, changing, reach)
            if in_chunks:
                _hand_to_leader(fn, kernel, changing, chunk)
            fn.assign(low.code, ZERO)
            fn.assign(high.code, sweep.count)
        if in_chunks:
            with fn.into(fn.block[-1].orelse):
                _claim(fn, low, high)
    if not in_chunks:
        fn.block.append(loop)
        return
    with fn.suite(f"while {low} < {high}"):
        with fn.suite("if team != 0"):
            for slot, snapshot in enumerate(changing):
                _point(fn, snapshot, f'cells({_TEAM}[{board.SNAPSHOTS}], "int64", 0)[{slot}]')
            if reach is not ZERO:
                _open_windows(fn, changing, reach, low, high)
        fn.block.append(loop)
        with fn.suite("if team == 0"):
            fn.emit("break")
        _claim(fn, low, high)


def _point(fn: Function, snapshot: Snapshot, address: str) -> None:
    fn.assign(snapshot.old.code, f"cells({address}, {fn.cells_type(snapshot.old)})")


def _claim(fn: Function, low: Num, high: Num) -> None:
    fn.emit(f"{low} = fetch_add({_TEAM}, {board.NEXT}, {_TEAM}[{board.CHUNK}])")
    fn.assign(high.code, f"min({low} + {_TEAM}[{board.CHUNK}], {_TEAM}[{board.STOP}])")


def _copy(fn: Function, snapshot: Snapshot, target: Any, source: Any, start: Any, count: Any) -> None:
    """Copy elements to the same places of another array. Both are given as addresses."""
    ends = (f'cells({base} + {start} * {snapshot.width}, "uint8", 0)' for base in (target, source))
    fn.emit(f"copy_bytes({', '.join(ends)}, {count} * {snapshot.width})")


def _margin(fn: Function, snapshot: Snapshot, edge: Any, chunk: Num, reach: Num) -> str:
    """The address of an array that holds the past around an edge between chunks.

    All margins but the last lie end to end, so that most of a large snapshot's memory is never touched.
    """
    skipped = f"(quotient({edge}, {chunk}) - 1) * ({chunk} - 2 * {reach}) * {snapshot.width}"
    return f"address({snapshot.old}) - select({edge} + {chunk} + {reach} > {fn.sweep.count}, 0, {skipped})"


def _take_snapshots(fn: Function, snapshots: list[Snapshot], reach: Num) -> Num:
    """Copy what no window will. Return the size that chunks must have for that, or zero without windows."""
    sweep, count = fn.sweep, fn.sweep.count
    for snapshot in snapshots:
        size = stores.size_input(fn, "cells", f"len({sweep.layer.store.variable}.columns[{snapshot.path!r}])")
        words = _STACK_WORDS // len(snapshots) if reach is ZERO else 0
        copy = memory.scratch(fn, size, snapshot.live.number, "copy", words)
        _point(fn, snapshot, f"address({copy})")
        if reach is ZERO:
            _copy(fn, snapshot, f"address({snapshot.old})", f"address({snapshot.live})", ZERO, size)
    if reach is ZERO:
        return ZERO
    shortest = _WINDOW_BYTES // sum(snapshot.width for snapshot in snapshots)
    chunk = fn.let("chunk", greatest(plain("*", const(_WINDOW_MARGINS), reach), const(shortest)))
    # That is the margins between chunks, and all of the first and last chunks, where a grid wraps.
    edge, last, start, stop = map(fn.name, ("edge", "last_edge", "start", "stop"))
    fn.assign(last, f"max(quotient(max({count} - {reach}, 0), {chunk}), 1) * {chunk}")
    with fn.suite(f"for {edge} in range({chunk}, {last} + 1, {chunk})"):
        fn.assign(start, f"select({edge} == {chunk}, 0, {edge} - {reach})")
        fn.assign(stop, f"select({edge} == {last}, {count}, {edge} + {reach})")
        for snapshot in snapshots:
            target = _margin(fn, snapshot, edge, chunk, reach)
            _copy(fn, snapshot, target, f"address({snapshot.live})", start, f"({stop} - {start})")
    return chunk


def _hand_to_leader(fn: Function, kernel: Kernel, snapshots: list[Snapshot], chunk: Num) -> None:
    """Have `native.crew.lead` run work that is large, or that needs chunks of a given size."""
    sweep = fn.sweep
    work = sweep.count
    for links in sweep.links:
        work = plain("+", work, stores.size_input(fn, "links", f"{links.layout}.total"))
    pace = kernel.fixed_input(fn, "pace_address", 'cells({}, "int64", 0)')
    inputs = [f"{pace}[{board.CREW}]", f"address({pace})", "address(frame)", sweep.count, work]
    inputs += [1 if kernel.conflict else board.MOST_SEATS, chunk, 2 if kernel.long_chunks else _MOST_PIECES]
    inputs += [f"address({snapshot.old})" for snapshot in snapshots]
    leader = f"{pace}[{board.LEADER}]"
    with fn.suite(f"if {work} >= {pace}[{board.THRESHOLD}]") if chunk is ZERO else fn.into(fn.place()):
        fn.stop_if(f"{leader} == 0 and {fn.ask(START, work if chunk is ZERO else WORTH_COMPILING)} < 0")
        with fn.suite(f"if {leader} != 0"):
            fn.emit(f"return call_kernel({leader}, notes, fuel, ({', '.join(map(str, inputs))},))")


def _reach(fn: Function, snapshots: list[Snapshot]) -> Num:
    """How far from a unit its snapshots are read, but for a grid's wrapping, if windows are to be used."""
    sweep, live = fn.sweep, {home for snapshot in snapshots for home in snapshot.live.homes}
    if (
        not (snapshots and sweep.stencils)
        or any(snapshot.read_anywhere for snapshot in snapshots)
        # A window is copied late, when only its own units may have changed it.
        or any(access.write and access.owner != SELF and access.home in live for access in fn.accesses)
        or (sweep.result and sweep.result.one_by_one)
    ):
        return ZERO
    if not fn.probes.holds(f"{sweep.layer.store.variable}.size >= {_WINDOWED_UNITS}"):
        return ZERO
    return stores.size_input(
        fn, "reach", f"max(1, {', '.join(f'{links.layout}.reach' for links in sweep.stencils)})", 1
    )


def _open_windows(fn: Function, snapshots: list[Snapshot], reach: Num, low: Num, high: Num) -> None:
    """Give an inner chunk its past in a window that stays in the cache.

    Nothing has written the chunk itself yet. Its margins may have changed, so they come from the snapshot.
    """
    with fn.suite(f"if {low} > 0 and {high} + {reach} <= {fn.sweep.count}"):
        length = plain("-", high, low).but(lo=0)
        size = fn.let("length", plain("+", length, plain("*", const(2), reach)).but(hi=MAX_LENGTH))
        for snapshot in snapshots:
            window = memory.scratch(fn, size, snapshot.live.number, "window", _STACK_WORDS // len(snapshots))
            origin = fn.name("origin")
            fn.assign(origin, f"address({window}) - ({low} - {reach}) * {snapshot.width}")
            parts = (
                (_margin(fn, snapshot, low, length, reach), f"({low} - {reach})", reach),
                (f"address({snapshot.live})", low, length),
                (_margin(fn, snapshot, high, length, reach), high, reach),
            )
            for part in parts:
                _copy(fn, snapshot, origin, *part)
            _point(fn, snapshot, origin)
