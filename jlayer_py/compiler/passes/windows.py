"""Snapshots of a large grid, taken a chunk at a time into a window that stays in the cache.

Only the margins between chunks are copied before the call, since a neighbouring chunk may change them.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import expressions
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.passes import snapshots
from jlayer_py.compiler.procedure import Procedure, Snapshot, Sweep

#: From this many units on, each thread copies the past that it needs, and finds it in its own cache.
_WINDOWED_UNITS = 1 << 15
#: A window is this many times as long as its margin, and no shorter than this many bytes of all snapshots.
_WINDOW_MARGINS, _WINDOW_BYTES = 16, 1 << 15


class Windows:
    def __init__(self, procedure: Procedure, count: Expr, taken: list[Snapshot], reach: Expr) -> None:
        self.procedure, self.count, self.taken, self.reach = procedure, count, taken, reach

    @classmethod
    def of(cls, procedure: Procedure, sweep: Sweep, loop: ir.Loop) -> "Windows | None":
        """None unless the grid is large, and each unit reads the past only through its own stencil."""
        taken = [snapshot for snapshot in sweep.snapshots if snapshot.changes]
        # A window is copied late, when only its own units may have changed it.
        if not taken or any(snapshot.changes_others for snapshot in taken) or sweep.sends_results:
            return None
        formulas, uses = Formulas(loop.body, loop.index), 0
        pointers = {snapshot.old for snapshot in taken}
        for code in expressions(loop.body):
            if isinstance(code, ir.Load) and code.pointer in pointers:
                uses -= isinstance(index := formulas.resolved(code.index), ir.Op) and index.name == "nearby"
            uses += isinstance(code, ir.Var) and code in pointers
        stencils = [w for w in procedure.wirings if w.addressing == "offsets" and w.of_sweep]
        if (
            uses
            or not stencils
            or not sweep.in_order
            or not procedure.guards.holds(f"{sweep.store}.size >= {_WINDOWED_UNITS}")
        ):
            return None
        reach = f"max(1, {', '.join(f'{wiring.layout}.reach' for wiring in stencils)})"
        return cls(procedure, sweep.count, taken, procedure.size_input("reach", reach))

    def _copy(self, snapshot: Snapshot, target: Expr, source: Expr, start: Expr, count: Expr) -> None:
        """Copy elements to the same places of another array. Both are given as addresses."""
        offset = start * snapshot.width
        self.procedure.evaluate(op("copy_bytes", target + offset, source + offset, count * snapshot.width))

    def _margin(self, snapshot: Snapshot, edge: Expr, chunk: Expr) -> Expr:
        """The address of an array that holds the past around an edge between chunks.

        All margins but the last lie end to end, so that most of a large snapshot's memory is never touched.
        """
        skipped = (op("quotient", edge, chunk) - 1) * (chunk - self.reach * 2) * snapshot.width
        return ir.address(snapshot.old) - select(edge + chunk + self.reach > self.count, 0, skipped)

    def take_margins(self) -> Expr:
        """Copy those, and all of the first and last chunks, where a grid wraps. Return a chunk's size."""
        procedure, count, reach = self.procedure, self.count, self.reach
        for snapshot in self.taken:
            snapshots.allocate(procedure, snapshot, 0)
        shortest = _WINDOW_BYTES // sum(snapshot.width for snapshot in self.taken)
        chunk = procedure.variable("chunk", op("max", reach * _WINDOW_MARGINS, shortest))
        last = procedure.variable(
            "last_edge", op("max", op("quotient", op("max", count - reach, 0), chunk), 1) * chunk
        )
        with procedure.for_(edge := procedure.name("edge"), chunk, last + 1, chunk):
            start = procedure.variable("start", select(edge.eq(chunk), 0, edge - reach))
            stop = procedure.variable("stop", select(edge.eq(last), count, edge + reach))
            for snapshot in self.taken:
                target = self._margin(snapshot, edge, chunk)
                self._copy(snapshot, target, ir.address(snapshot.live), start, stop - start)
        return chunk

    def open(self, top: ir.Draft, low: Expr, high: Expr) -> None:
        """Give an inner chunk its window. Nothing has written the chunk itself yet."""
        procedure, reach, length = self.procedure, self.reach, high - low
        with procedure.if_((low > 0) & (high + reach <= self.count)):
            for snapshot in self.taken:
                size, words = (length + reach * 2) * snapshot.width, snapshots.STACK_WORDS // len(self.taken)
                window = procedure.reserve(top, size, words, turn=low)
                origin = procedure.variable("window", window - (low - reach) * snapshot.width)
                self._copy(snapshot, origin, self._margin(snapshot, low, length), low - reach, reach)
                self._copy(snapshot, origin, ir.address(snapshot.live), low, length)
                self._copy(snapshot, origin, self._margin(snapshot, high, length), high, reach)
                snapshots.point(procedure, snapshot, origin)
