"""Snapshots of a large grid, taken a few rows at a time into a window that stays in the cache.

Before the call, only what another thread may change is copied: the margins between chunks, and both ends of
the grid, which may wrap round to each other.
"""

import contextlib
from collections.abc import Iterator

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.passes import snapshots
from jlayer_py.compiler.procedure import Procedure, Snapshot, Sweep

#: From this many units on, each thread copies the past that it needs, and finds it in its own cache.
_WINDOWED_UNITS = 1 << 15
#: A window is at least so many times as long as an end of the grid. The windows hold about so many bytes.
_WINDOW_ENDS, _WINDOW_BYTES = 2, 1 << 14
#: A chunk has at least so many windows, and a thread at most so many chunks.
_CHUNK_WINDOWS, _CHUNKS = 4, 8
#: The words of stack for all windows. Asking Python for more takes the GIL.
_STACK_WORDS = 5000


class Windows:
    """No source lies more than `reach` from its unit, but for the first and last `end` units."""

    def __init__(self, procedure: Procedure, count: Expr, taken: list[Snapshot], layouts: list[str]) -> None:
        self.procedure, self.count, self.taken = procedure, count, taken
        self.end, self.reach = (
            procedure.size_input(name, f"max(1, {', '.join(f'{layout}.{name}' for layout in layouts)})")
            for name in ("end", "reach")
        )
        ends = op("quotient", _WINDOW_BYTES // sum(snapshot.unit_bytes for snapshot in taken), self.end)
        self.length = procedure.variable("window_length", op("max", ends, _WINDOW_ENDS) * self.end)

    @classmethod
    def of(cls, procedure: Procedure, sweep: Sweep) -> "Windows | None":
        """None unless the grid is large, and each unit reads the past only through its own stencils."""
        taken = [snapshot for snapshot in sweep.snapshots if snapshot.changes]
        # A window is copied late, when only its own units may have changed it.
        if not taken or any(snapshot.changes_others for snapshot in taken) or sweep.sends_results:
            return None
        stencils = {w.name: w.layout for w in procedure.wirings if w.addressing == "offsets" and w.of_sweep}
        if not all(s.size and s.roads and stencils.keys() >= s.roads for s in taken) or not sweep.in_order:
            return None
        if not procedure.guards.holds(f"{sweep.store}.size >= {_WINDOWED_UNITS}"):
            return None
        return cls(procedure, sweep.count, taken, list(stencils.values()))

    def _copy(self, snapshot: Snapshot, target: Expr, source: Expr, start: Expr, stop: Expr) -> None:
        """Copy some units' elements to the same places of another array. Both are given as addresses."""
        start = self.procedure.variable("start", op("max", start, 0))
        size = op("max", op("min", stop, self.count) - start, 0) * snapshot.unit_bytes
        offset = start * snapshot.unit_bytes
        self.procedure.evaluate(op("copy_bytes", target + offset, source + offset, size))

    def _point(self, snapshot: Snapshot, address: Expr) -> None:
        self.procedure.assign(snapshot.old, ir.convert(address, snapshot.old.type))

    def _margin(self, snapshot: Snapshot, old: Expr, edge: Expr, chunk: Expr) -> Expr:
        """The address of an array that holds the past around an edge between chunks.

        The margins lie close together, so that most of a large snapshot's memory is never touched. One that
        is near the grid's end stays in its place.
        """
        skipped = op("quotient", edge, chunk) * (chunk - self.reach * 2) - self.end * 2
        is_last = edge + (self.end + self.reach * 2) > self.count
        return old - select(is_last, 0, skipped * snapshot.unit_bytes)

    def take_margins(self, threads: Expr) -> Expr:
        """Copy those and the grid's ends. Return a chunk's size."""
        procedure, count, reach = self.procedure, self.count, self.reach
        windows = op("max", op("quotient", count, self.length * threads * _CHUNKS), _CHUNK_WINDOWS)
        chunk = procedure.variable("chunk", windows * self.length)
        for snapshot in self.taken:
            old, live = ir.address(snapshot.old), ir.address(snapshot.live)
            self._copy(snapshot, old, live, ir.expr(0), self.end + reach)
            self._copy(snapshot, old, live, count - self.end - reach, count)
            with procedure.for_(edge := procedure.name("edge"), chunk, count, chunk):
                self._copy(
                    snapshot, self._margin(snapshot, old, edge, chunk), live, edge - reach, edge + reach
                )
        return chunk

    @contextlib.contextmanager
    def each(self, top: ir.Draft, low: Expr, high: Expr, chunk: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Write a loop over the windows of a chunk. Yields where each starts and stops."""
        procedure, reach, last = self.procedure, self.reach, self.count - self.end
        whole = [ir.address(snapshots.room(procedure, snapshot)) for snapshot in self.taken]
        rooms, words = [], _STACK_WORDS // len(self.taken)
        for snapshot, old in zip(self.taken, whole):
            rooms.append(
                procedure.reserve(top, (self.length + reach * 2) * snapshot.unit_bytes, words, turn=low)
            )
            self._point(snapshot, self._margin(snapshot, old, low, chunk))
        start, stop = procedure.variable("start", low), procedure.name("stop")
        with procedure.while_(start < high):
            with procedure.if_(start.eq(0) | (start >= last)) as inside:
                procedure.assign(stop, op("min", select(start >= last, high, self.end), high))
                for snapshot, old in zip(self.taken, whole):
                    self._point(snapshot, old)
            with procedure.into(inside):
                procedure.assign(stop, op("min", op("min", start + self.length, high), last))
                for snapshot, old, room in zip(self.taken, whole, rooms):
                    origin = procedure.variable("window", room - (start - reach) * snapshot.unit_bytes)
                    # The window before holds the past of what has been overwritten since.
                    self._copy(snapshot, origin, ir.address(snapshot.old), start - reach, start + reach)
                    ahead = op("min", stop + reach, high)
                    self._copy(snapshot, origin, ir.address(snapshot.live), start + reach, ahead)
                    with procedure.if_(stop + reach > high):
                        self._copy(
                            snapshot, origin, self._margin(snapshot, old, high, chunk), high, stop + reach
                        )
                    self._point(snapshot, origin)
            yield start, stop
            procedure.assign(start, stop)
