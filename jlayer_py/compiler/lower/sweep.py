"""The kernel of a layer call: the loop over units, with the method written out as its body."""

import dataclasses
from typing import Any

from jlayer_py.compiler import effects
from jlayer_py.compiler.emit import loops
from jlayer_py.compiler.emit.code import needed_names
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.interchange import interchange
from jlayer_py.compiler.emit.values import (
    MAX_LENGTH,
    NONE,
    Cells,
    Home,
    Num,
)
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.lower import arrays, calls, chunks, draws, indexing, layers, results, stores
from jlayer_py.compiler.lower.links import Links
from jlayer_py.compiler.lower.objects import (
    SELF,
    Array,
    LayerRef,
    RecordValue,
    StoreRef,
    Unit,
)
from jlayer_py.errors import CompileError
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.spec import Method, PerUnit


class Sweep:
    def __init__(self, fn: Function, layer: LayerRef, arguments: tuple[Any, ...]) -> None:
        self.layer, self.arguments = layer, arguments
        self.count = fn.let("count", arrays.total_size(layer.shape))
        #: For a shuffled call, the position that has each turn.
        self.turns: Any = None
        self.in_order = layer.order is None and layer.rng is None
        self.result: results.Result | None = None
        self.units: Any = None
        #: The draws of a unit, if they are made ahead.
        self.draws_ahead: set[draws.Steady] = set()
        #: Whether a unit can raise, which must leave the generator as if no later unit had drawn.
        self.can_fail = False
        #: The links that the method uses, and those of its own unit by the code of their length.
        self.links: dict[Links, None] = {}
        self.lengths: dict[str, Links] = {}
        self.snapshots: dict[Cells, chunks.Snapshot] = {}
        self.stencils: dict[Links, None] = {}
        #: How far the call has got, and the unit being run or -1.
        self.place: tuple[Any, Any] = (0, -1)

    def locate(self, fn: Function, turn: Num) -> tuple[Num, Num]:
        """The position in the selection, and the index in the store, of the unit that has this turn."""
        position = arrays.get(fn, self.turns, (turn,)).but(lo=0, hi=MAX_LENGTH) if self.turns else turn
        return position.but(below=self.count.code), layers.unit_index(fn, self.layer, position)

    def past(self, fn: Function, store: StoreRef, path: str, cells: Cells, anywhere: bool) -> Cells:
        """A column as it was before the call. Only the layer's own can change in a synchronous call."""
        if store is not self.layer.store:
            return cells
        if cells not in self.snapshots:
            name = fn.lasting_name(f"old_{cells}")
            old = Cells(name, cells.number, frozenset([Home((path, "past"), path)]))
            self.snapshots[cells] = chunks.Snapshot(cells, old, path)
        self.snapshots[cells].read_anywhere |= anywhere
        return self.snapshots[cells].old


def lower(fn: Function, method: Method, layer: LayerRef, values: list[Any]) -> Kernel:
    """Write the kernel that runs `method` on `layer`, with a value for each parameter after `self`."""
    sweep = fn.sweep = Sweep(fn, layer, tuple(values))
    count = sweep.count
    sweep.turns = layer.rng and draws.permutation(fn, layer.rng, count)
    before = fn.place()
    low, high = (Num(fn.name(hint), int, 0, MAX_LENGTH) for hint in ("low", "high"))
    names = list(signature_of(method.function).parameters)[1:]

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
        steady = {event for event in fn.events[mark:] if isinstance(event, draws.Steady)}
        if steady and "draw" not in fn.events[mark:]:
            # Every unit makes the same draws, so a segment's can come first, and leave it free to vectorise.
            sweep.can_fail = not {"check", "exit"}.isdisjoint(fn.events[mark:])
            roll_back()
            sweep.draws_ahead = steady
            loops.counted(fn, low, high, run, "unit")
    needed = needed_names(loop)
    for reduction in fn.reductions:
        interchange(fn, sweep.units, reduction, needed)
    conflict = effects.conflict(fn.accesses, layer.distinct)
    if method.options.parallel and conflict:
        raise CompileError(f"{layer.store.spec.name}.{method.name} cannot run on threads: {conflict}")
    kernel = Kernel(f"{layer.store.spec.name}.{method.name}", sweep.result)
    kernel.conflict = "parallel=False" if method.options.parallel is False else conflict
    kernel.long_chunks = "strided" in fn.events
    kernel.layouts = [f"{links.store.spec.name}.{links.name}: {links.layout_name}" for links in sweep.links]
    sweep.place = 0, -1
    chunks.around(fn, kernel, before, loop, low, high)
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
    if isinstance(value, Num):
        return value.but(numpy=False, enum=kind.number.enum if kind.number else None)
    return dataclasses.replace(value, numpy=False)
