"""Stores in lanes, and taking them back if the lanes give up."""

from collections.abc import Mapping
from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.passes.simd.values import Refusal, Values, is_row
from jlayer_py.compiler.procedure import Procedure

#: Longer vectors would take too much of the stack.
_MOST_COPIED = 65


@dataclass(frozen=True)
class _Write:
    """A store in lanes, under a mask."""

    store: ir.Store
    mask: Expr
    #: A place just before it, and how often the code could give up before it or before its loop.
    place: ir.Draft
    exits: int
    in_loop: bool
    #: Its index in terms of the unit's own, if it is always the same.
    formula: Expr | None


class Stores(Values):
    def __init__(
        self, procedure: Procedure, body: ir.Body, index: ir.Var, count: int, own: Mapping[Expr, int]
    ) -> None:
        super().__init__(procedure, body, index, count, own)
        #: Whether a store may rewrite the elements of waiting lanes with what they hold.
        self.blends = True
        #: The lanes whose stores count.
        self.fresh: Expr = self.spread(True)
        #: The number of places so far at which the code can give up, and what it was at each open loop.
        self.exits, self.exits_before_loop = 0, list[int]()
        #: What must come before the first block of lanes, and what must start each.
        self.setup, self.top = ir.Draft(), ir.Draft()
        self._writes: list[_Write] = []

    def store(self, node: ir.Store) -> None:
        value = self.procedure.variable("stored", self.spread(self.value(node.value)))
        index, safe = self.place(node.pointer, node.index)
        store = node.but(pointer=self.value(node.pointer), index=index, value=value)
        if self.divergence.is_private(node.pointer):
            self._under(self.active, store, safe)
            return
        if index.type is ir.INT:
            raise Refusal("all units write to one place")
        if getattr(index, "name", "") == "interleaved" and not self.blends:
            store = store.but(index=self.value(node.index))
        mask, loops = self.active & self.fresh, self.exits_before_loop
        if not node.fills:
            place, formula = self.procedure.place(), self.formulas.moving(node.index)
            self._writes.append(_Write(store, mask, place, [*loops, self.exits][0], bool(loops), formula))
        if is_row(store.index) or not safe:
            self._under(mask, store, safe and self.blends)
            return
        with self.procedure.if_(op("any_lane", ~mask), rarely=True) as every_lane:
            self._under(mask, store)
        every_lane.append(store)

    def _under(self, mask: Expr, store: ir.Store, blends: bool = False) -> None:
        if blends:
            self.procedure.add(store.but(value=select(mask, store.value, _held(store))))
        else:
            self.procedure.add(store.but(index=op("masked", store.index, mask)))

    def undo(self) -> None:
        """Put back what a store has overwritten, if the code can give up after it."""
        own: dict[Expr, ir.Store] = {}
        groups: dict[object, list[_Write]] = {}
        in_loops = {
            write.store.pointer for write in self._writes if write.in_loop and write.exits < self.exits
        }
        for write in (write for write in self._writes if write.exits < self.exits):
            store = write.store
            if self.blends and store.pointer in self.own and store.index.variables == {self.base}:
                own[_held(store)] = store
            else:
                groups.setdefault(store.pointer if store.pointer in in_loops else id(write), []).append(write)
        for key, writes in reversed(groups.items()):
            if isinstance(key, ir.Expr) and self.blends and self.own.get(key, _MOST_COPIED) < _MOST_COPIED:
                self._undo_vectors(key)
            else:
                self._undo_group(writes)
        # A unit's own elements are kept as they were at the start, however often they are written.
        for held, store in own.items():
            self.top.append(ir.Assign(old := self._kept(held.type), held))
            self.procedure.add(store.but(value=old))

    def _undo_vectors(self, column: Expr) -> None:
        """The vectors of neighbours lie end to end, so one copy keeps them all."""
        assert isinstance(column.type, ir.Pointer)
        unit_bytes = self.own[column] * column.type.element_bits // 8
        room = self.procedure.name("kept", column.type)
        self.setup.append(ir.Assign(room, op("stack", self.own[column] * self.count, gives=column.type)))
        ends, size = (ir.address(room), ir.address(column) + self.base * unit_bytes), unit_bytes * self.count
        self.top.append(ir.Evaluate(op("copy_bytes", *ends, size)))
        self.procedure.evaluate(op("copy_bytes", *ends[::-1], size))

    def _undo_group(self, writes: list[_Write]) -> None:
        """One store, or all to an array that a loop writes. Each lane keeps what it overwrites first."""
        first = writes[0]
        repeats = any(write.in_loop for write in writes) or len(writes) > 1
        if repeats and any(write.formula is None or write.formula != first.formula for write in writes):
            raise Refusal("it writes a vector or its links inside a loop, and may fail afterwards")
        old, index, written = (
            self._kept(code.type) for code in (first.store.value, first.store.index, first.mask)
        )
        self.top.append(ir.Assign(written, self.spread(False)))
        for write in writes:
            new = write.mask & ~written
            held = _held(write.store.but(index=op("masked", write.store.index, new)))
            write.place.append(ir.Assign(old, select(new, held, old)))
            write.place.append(ir.Assign(index, select(new, write.store.index, index)))
            write.place.append(ir.Assign(written, written | new))
        self._under(written, first.store.but(index=index, value=old))

    def _kept(self, kind: ir.Type) -> ir.Var:
        self.setup.append(ir.Assign(name := self.procedure.name("kept", kind), ir.zero(kind)))
        return name


def _held(store: ir.Store) -> Expr:
    return ir.load(store.pointer, store.index, store.alias_class)
