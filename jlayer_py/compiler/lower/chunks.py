"""What a sweep does around its loop: taking snapshots, and running in chunks on behalf of a `Team`.

The caller of a kernel has `team == 0`. It either runs every unit itself, or has the host call the kernel
again on each thread, with the address of the team's words.
"""

from dataclasses import dataclass
from typing import Any

from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.code import Block
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ZERO, Cells, Num, const
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.lower import stores
from jlayer_py.compiler.vocabulary import FORK

_TEAM = 'cells(team, "int64", 0)'
#: From this many units on, a whole snapshot is taken not to fit the cache.
_WINDOWED_UNITS = 1 << 19


@dataclass(eq=False)
class Snapshot:
    """A column as it was before a synchronous call."""

    live: Cells
    old: Cells
    path: str
    #: Whether it is read other than through a stencil of the unit being run.
    read_anywhere: bool = False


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
            _lead(fn, kernel, changing, reach if in_chunks else None)
            fn.assign(low.code, ZERO)
            fn.assign(high.code, sweep.count)
        if in_chunks:
            with fn.into(fn.block[-1].orelse):
                _claim(fn, low, high)
    if not in_chunks:
        fn.block.append(loop)
        return
    with fn.suite(f"while {low} < {sweep.count}"):
        with fn.suite("if team != 0"):
            for slot, snapshot in enumerate(changing, 2):
                _point(fn, snapshot, f"{_TEAM}[{slot}]")
            if reach is not ZERO:
                _open_windows(fn, changing, reach, low, high)
        fn.block.append(loop)
        with fn.suite("if team == 0"):
            fn.emit("break")
        _claim(fn, low, high)


def _point(fn: Function, snapshot: Snapshot, address: str) -> None:
    fn.assign(snapshot.old.code, f"cells({address}, {fn.cells_type(snapshot.old)})")


def _claim(fn: Function, low: Num, high: Num) -> None:
    fn.emit(f"{low} = claim({_TEAM})")
    fn.assign(high.code, f"min({low} + {_TEAM}[1], {fn.sweep.count})")


def _lead(fn: Function, kernel: Kernel, snapshots: list[Snapshot], reach: Num | None) -> None:
    """Make room for the snapshots. Then hand large work to the host, or else take them."""
    sweep, words, copies = fn.sweep, list[Any](), []
    for snapshot in snapshots:
        live, old, width = snapshot.live, snapshot.old, snapshot.live.number.dtype.itemsize
        size = stores.size_input(fn, "cells", f"len({sweep.layer.store.variable}.columns[{snapshot.path!r}])")
        _point(fn, snapshot, f"address({memory.scratch(fn, size, live.number, 'copy')})")
        words += [f"address({old})", f"address({live})", size, width]
        copies.append(f"copy_bytes({old}, {live}, {size} * {width})")
    if reach is not None:
        work = sweep.count
        for links in sweep.links:
            work = plain("+", work, stores.size_input(fn, "links", f"{links.layout}.total"))
        threshold = kernel.fixed_input(fn, "threshold", 'array_cells({}, "int64", 0)')
        with fn.suite(f"if {work} >= {threshold}[0]"):
            fn.emit(f"return {fn.ask(FORK, sweep.count, work, reach, len(words), *words)}")
    for copy in copies:
        fn.emit(copy)


def _reach(fn: Function, snapshots: list[Snapshot]) -> Num:
    """How far from a unit its snapshots are read, but for a grid's wrapping, if windows are to be used."""
    sweep = fn.sweep
    if (
        not (snapshots and sweep.stencils)
        or any(snapshot.read_anywhere for snapshot in snapshots)
        or (sweep.result and sweep.result.one_by_one)
    ):
        return ZERO
    if not fn.probes.holds(f"{sweep.layer.store.variable}.size >= {_WINDOWED_UNITS}"):
        return ZERO
    return stores.size_input(
        fn, "reach", f"max(1, {', '.join(f'{links.layout}.reach' for links in sweep.stencils)})", 1
    )


def _open_windows(fn: Function, snapshots: list[Snapshot], reach: Num, low: Num, high: Num) -> None:
    """Give an inner chunk its past in a window that stays in the cache. See `team.parts_to_copy`.

    Nothing has written the chunk itself yet. Its margins may have changed, so they come from the snapshot.
    """
    with fn.suite(f"if {low} > 0 and {high} + {reach} <= {fn.sweep.count}"):
        length = plain("-", high, low).but(lo=0)
        size = fn.let("length", plain("+", length, plain("*", const(2), reach)).but(hi=MAX_LENGTH))
        for snapshot in snapshots:
            window, width = (
                memory.scratch(fn, size, snapshot.live.number, "window"),
                snapshot.live.number.dtype.itemsize,
            )
            origin = fn.let(
                "origin", Num(f"(address({window}) - ({low} - {reach}) * {width})", int, 0, 0), pure=False
            )
            parts = (
                (snapshot.old, f"({low} - {reach})", reach),
                (snapshot.live, low, length),
                (snapshot.old, high, reach),
            )
            for source, start, count in parts:
                ends = (
                    f'cells({base} + {start} * {width}, "uint8", 0)'
                    for base in (origin, f"address({source})")
                )
                fn.emit(f"copy_bytes({', '.join(ends)}, {count} * {width})")
            _point(fn, snapshot, origin.code)
