"""The kernel of a layer call: the loop over units, with the method written out as its body."""

import inspect
from typing import Any

from jlayer_py.compiler import effects
from jlayer_py.compiler.emit import loops, memory
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.interchange import interchange
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import (
    MAX_LENGTH,
    NONE,
    ZERO,
    Cells,
    Home,
    Num,
    const,
)
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.lower import arrays, calls, draws, indexing, layers, results, stores
from jlayer_py.compiler.lower.links import Links
from jlayer_py.compiler.lower.objects import (
    SELF,
    Array,
    LayerRef,
    RecordValue,
    StoreRef,
    Unit,
)
from jlayer_py.compiler.vocabulary import FORK
from jlayer_py.errors import CompileError
from jlayer_py.unit.spec import Method, PerUnit

_TEAM = 'cells(team, "int64", 0)'


class Sweep:
    def __init__(self, fn: Function, layer: LayerRef, arguments: tuple[Any, ...]) -> None:
        self.layer, self.arguments = layer, arguments
        self.count = fn.let("count", arrays.total_size(layer.shape))
        #: For a shuffled call, the position that has each turn.
        self.turns: Any = None
        self.in_order = layer.order is None and layer.rng is None
        self.result: results.Result | None = None
        self.units: Any = None
        self.draws_ahead = False
        #: The links that the method uses, and those of its own unit by the code of their length.
        self.links: dict[Links, None] = {}
        self.lengths: dict[str, Links] = {}
        self.snapshots: dict[Cells, tuple[Cells, str]] = {}
        #: How far the call has got, and the unit being run or -1.
        self.place: tuple[Any, Any] = (0, -1)

    def locate(self, fn: Function, turn: Num) -> tuple[Num, Num]:
        """The position in the selection, and the index in the store, of the unit that has this turn."""
        position = arrays.get(fn, self.turns, (turn,)).but(lo=0, hi=MAX_LENGTH) if self.turns else turn
        return position.but(below=self.count.code), layers.unit_index(fn, self.layer, position)

    def past(self, fn: Function, store: StoreRef, path: str, cells: Cells) -> Cells:
        """A column as it was before the call. Only the layer's own can change in a synchronous call."""
        if store is not self.layer.store:
            return cells
        if cells not in self.snapshots:
            name = fn.lasting_name(f"old_{cells}")
            self.snapshots[cells] = Cells(name, cells.number, frozenset([Home((path, "past"), path)])), path
        return self.snapshots[cells][0]


def lower(fn: Function, method: Method, layer: LayerRef, values: list[Any]) -> Kernel:
    """Write the kernel that runs `method` on `layer`, with a value for each parameter after `self`."""
    sweep = fn.sweep = Sweep(fn, layer, tuple(values))
    count = sweep.count
    sweep.turns = layer.rng and draws.permutation(fn, layer.rng, count)
    before = fn.place()
    low, high = (Num(fn.name(hint), int, 0, MAX_LENGTH) for hint in ("low", "high"))
    names = list(inspect.signature(method.function).parameters)[1:]

    def run(turn: Num) -> None:
        sweep.units, sweep.place, fn.tests = stores.segment(fn), (turn, -1), ()
        position, index = fn.shared(stores.UNIT_BODY, "unit", lambda: sweep.locate(fn, turn))
        unit = Unit(layer.store, index, SELF)
        sweep.place = turn, index
        try:
            given = [
                _own_share(fn, value, position, method.per_unit[name]) if name in method.per_unit else value
                for name, value in zip(names, values)
            ]
            result = calls.call_with_parameters(fn, method.function, [unit, *given])
            if result != NONE:
                results.keep(fn, result, unit, position)
        finally:
            sweep.place = low, -1

    loop: list[Any] = []
    with fn.into(loop):
        roll_back, mark = fn.checkpoint(), len(fn.events)
        loops.counted(fn, low, high, run, "unit")
        if "steady draw" in fn.events[mark:] and "draw" not in fn.events[mark:]:
            # Every unit makes the same draws, so a segment's can come first, and leave it free to vectorise.
            roll_back()
            sweep.draws_ahead = True
            loops.counted(fn, low, high, run, "unit")
    for reduction in fn.reductions:
        interchange(fn, sweep.units, reduction)
    conflict = effects.conflict(fn.accesses, layer.distinct)
    if method.options.parallel and conflict:
        raise CompileError(f"{layer.store.spec.name}.{method.name} cannot run on threads: {conflict}")
    kernel = Kernel(f"{layer.store.spec.name}.{method.name}", sweep.result)
    kernel.conflict = "parallel=False" if method.options.parallel is False else conflict
    kernel.long_chunks = "strided" in fn.events
    kernel.layouts = [f"{links.store.spec.name}.{links.name}: {links.layout_name}" for links in sweep.links]
    sweep.place = 0, -1
    with fn.into(before):
        _prepare(fn, sweep, kernel, count, low, high)
    if kernel.conflict:
        fn.block.append(loop)
    else:
        with fn.suite(f"while {low} < {count}"):
            fn.block.append(loop)
            with fn.suite("if team == 0"):
                fn.emit("break")
            _claim(fn, count, low, high)
    fn.emit("return fuel")
    kernel.finish(fn, layer.store.variable)
    return kernel


def _own_share(fn: Function, value: Any, position: Num, kind: PerUnit) -> Any:
    """One unit's value of a `LayerParam`."""
    if isinstance(value, RecordValue):
        return RecordValue(
            value.record, tuple(_own_share(fn, member, position, kind) for member in value.members)
        )
    if isinstance(value, Array):
        value = indexing.read(fn, value, position.but(below=value.shape[0].code))
    return value.but(enum=kind.number.enum) if isinstance(value, Num) and kind.number else value


def _claim(fn: Function, count: Num, low: Num, high: Num) -> None:
    fn.emit(f"{low} = claim({_TEAM})")
    fn.assign(high.code, f"min({low} + {_TEAM}[1], {count})")


def _fork_if_large(
    fn: Function, sweep: Sweep, kernel: Kernel, copies: list[tuple[Cells, Cells, Num]]
) -> None:
    work = sweep.count
    for links in sweep.links:
        work = plain("+", work, stores.size_input(fn, "links", f"{links.layout}.total"))
    threshold = kernel.fixed_input(fn, "threshold", 'array_cells({}, "int64", 0)')
    with fn.suite(f"if {work} >= {threshold}[0]"):
        words = [
            word for old, cells, length in copies for word in (f"address({old})", f"address({cells})", length)
        ]
        fn.emit(f"return {fn.ask(FORK, sweep.count, work, len(words), *words)}")


def _prepare(fn: Function, sweep: Sweep, kernel: Kernel, count: Num, low: Num, high: Num) -> None:
    """Write what the caller does before the loop: take snapshots, and hand large work to the threads.

    A team is a row of words: the next unit, the size of a chunk, then the address of each snapshot.
    """
    written = {access.home for access in fn.accesses if access.write}
    with fn.suite("if team == 0") if not kernel.conflict else fn.into(fn.place()):
        copies = []
        for cells, (old, path) in sweep.snapshots.items():
            source, length = cells, ZERO
            if cells.homes & written:
                size = stores.size_input(fn, "cells", f"len({sweep.layer.store.variable}.columns[{path!r}])")
                source = memory.scratch(fn, size, cells.number, "copy")
                length = plain("*", size, const(cells.number.dtype.itemsize))
            copies.append((old, cells, length))
            fn.assign(old.code, f"cells(address({source}), {fn.cells_type(old)})")
        fn.assign(low.code, ZERO)
        fn.assign(high.code, count)
        if not kernel.conflict:
            _fork_if_large(fn, sweep, kernel, copies)
        for old, cells, length in copies:
            if length is not ZERO:
                fn.emit(f"copy_bytes({old}, {cells}, {length})")
    if kernel.conflict:
        return
    with fn.into(fn.block[-1].orelse):
        for slot, (old, _) in enumerate(sweep.snapshots.values(), 2):
            fn.assign(old.code, f"cells({_TEAM}[{slot}], {fn.cells_type(old)})")
        _claim(fn, count, low, high)
