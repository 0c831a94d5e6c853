"""Reading a wide stencil from a copy of its column that has margins, so that no unit lies at an edge.

All units of a row then have the same offsets, and can run in lanes together.
"""

import dataclasses

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import expressions, may_change, written_classes
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes import addressing
from jlayer_py.compiler.passes.editing import at_top, replaced, unit_loop
from jlayer_py.compiler.procedure import Procedure, Sweep
from jlayer_py.storage.halo import FEWEST_LINKS
from jlayer_py.storage.layouts import UNROLLED_LINKS


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    sweep = procedure.sweep
    if not (sweep and sweep.in_order) or sweep.order_matters:
        return body
    for wiring in procedure.wirings:
        if wiring.addressing == "offsets" and wiring.of_sweep and wiring.most >= FEWEST_LINKS:
            body = unit_loop(body, _Halo(procedure, sweep, wiring).rewritten)
    return body


class _Halo:
    def __init__(self, procedure: Procedure, sweep: Sweep, wiring: ir.Wiring) -> None:
        self.procedure, self.sweep, self.wiring = procedure, sweep, wiring
        self.halo = f"{wiring.layout}.halo"
        self.pasts: dict[Expr, Expr] = {snapshot.old: snapshot.live for snapshot in sweep.snapshots}
        #: The variables that hold the source of one of the unit's links.
        self.sources: set[Expr] = set()

    def rewritten(self, loop: ir.Loop) -> ir.Body:
        procedure, sweep = self.procedure, self.sweep
        columns = self._columns(loop.body)
        if not (columns and self.wiring.each and procedure.guards.holds(f"{self.halo} is not None")):
            return [loop]
        with procedure.into(filled := ir.Draft()), procedure.if_(ir.TEAM.eq(0)):
            copies = {old: self._copy(self.pasts.get(old, old), number) for number, old in enumerate(columns)}
        with procedure.into(top := ir.Draft()):
            place = procedure.variable("place", self._place())
        body = replaced(loop.body, lambda code: self._from_copy(code, copies))
        body = replaced(body, lambda code: self._answer(code, place))
        read = set(expressions(body))
        sweep.snapshots = [
            dataclasses.replace(past, changes=past.changes and past.old in read) for past in sweep.snapshots
        ]
        sweep.with_halo.add(self.wiring.name)
        return filled, loop.but(body=at_top(sweep, body, top))

    def _asks(self, code: Expr) -> str | None:
        """What `code` asks about the links of the unit being run."""
        if isinstance(code, ir.Link) and code.wiring == self.wiring and code.args[0] == self.sweep.unit:
            return code.name
        return None

    def _is_source(self, code: Expr) -> bool:
        return code in self.sources or self._asks(code) == "link_source"

    def _columns(self, body: ir.Body) -> list[Expr]:
        """The columns that the links read. Empty if one can change, or if sources serve any other purpose."""
        nodes, codes = ir.walk(body), list(expressions(body))
        assigned = [node for node in nodes if isinstance(node, ir.Assign)]
        found = [node for node in assigned if self._asks(node.reads[0]) == "link_source"]
        self.sources = {node.target for node in found}
        loads = [code for code in codes if isinstance(code, ir.Load) and self._is_source(code.index)]
        if sum(map(self._is_source, codes)) != len(found) + len(loads):
            return []
        if sum(node.target in self.sources for node in assigned) != len(found):
            return []
        inputs, written = set[Expr](self.procedure.inputs.values()), written_classes(body)
        for load in loads:
            if load.pointer not in self.pasts and (load.pointer not in inputs or may_change(load, written)):
                return []
        return list(dict.fromkeys(load.pointer for load in loads))

    def _table(self, name: str, index: Expr) -> Expr:
        return ir.load(self.procedure.array_input(name, f"{self.halo}.{name}", "int64"), index, ir.READ_ONLY)

    def _size(self, name: str) -> Expr:
        return self.procedure.size_input("halo", f"{self.halo}.{name}")

    def _place(self) -> Expr:
        shape, place = addressing.shape_of(self.procedure, self.wiring), ir.expr(0)
        for axis in range(len(shape)):
            place = place * self._size(f"shape[{axis}]") + op("coordinate", self.sweep.unit, axis, *shape)
        return place

    def _from_copy(self, code: Expr, copies: dict[Expr, Expr]) -> Expr:
        if isinstance(code, ir.Load) and self._is_source(code.index):
            return code.with_operands((copies[code.pointer], code.index))
        return code

    def _answer(self, code: Expr, place: Expr) -> Expr:
        count, question = self.wiring.each, self._asks(code)
        assert count is not None
        if question == "link_source":
            link = code.operands[1]
            source = place + self._table("offsets", link)
            marked = source if self.wiring.most <= UNROLLED_LINKS else op("scattered", source)
            return op("nearby", marked, link, count)
        if question:
            answers = {"link_count": count, "link_start": self.sweep.unit * count}
            return ir.expr(False) if question == "link_absent" else answers[question]
        return code

    def _copy(self, column: Expr, number: int) -> Expr:
        """Fill a spare array with the column and its margins."""
        procedure, kind = self.procedure, column.type
        assert isinstance(kind, ir.Pointer)
        key = (self.wiring.name, number)
        room = f"{self.sweep.store}.spares.room({key!r}, {self.halo}.size, {kind.element!r})"
        copy, size = procedure.array_input("halo", room, kind.element), kind.element_bits // 8
        width, margin = self._size("shape[-1]"), self._size("margin")
        with procedure.for_(row := procedure.name("row"), 0, self._size("rows.size")):
            first, start = procedure.variable("first", self._table("rows", row)), row * width
            middle = procedure.variable("middle", ir.select(first < 0, 0, width - margin * 2))
            target, source = ir.address(copy) + (start + margin) * size, ir.address(column) + first * size
            procedure.evaluate(op("copy_bytes", target, source, middle * size))
            for low, high in ((0, margin), (margin + middle, width)):
                with procedure.for_(at := procedure.name("at"), low, high, hint=ir.Hint.SCALAR):
                    index = procedure.variable("index", first + self._table("columns", at))
                    value = ir.load(column, op("max", index, 0))
                    procedure.store(copy, start + at, ir.select(index < 0, ir.zero(value.type), value), 0)
        return copy
