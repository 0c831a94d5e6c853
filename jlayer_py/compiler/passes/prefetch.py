"""Asking for memory before it is needed, where the processor cannot foresee the address.

A prefetch changes no result, and costs time on data that is in the cache already. So only large layers get
it, in kernels of their own.
"""

from collections.abc import Sequence

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import expressions, reached
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes import addressing
from jlayer_py.compiler.passes.editing import cut, unit_loop
from jlayer_py.compiler.procedure import Procedure, Sweep

#: How many links ahead a sparse loop asks for its sources, and from how many sources on.
_LINKS_AHEAD, _MANY_SOURCES = 128, 1 << 17
#: From this many links on, in rows at least this long, the next row is asked for.
_MANY_LINKS, _LONG_ROW = 1 << 21, 32
_STRETCH_BYTES, _LINE_BYTES = 512, 64


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    sweep = procedure.sweep
    if not (sweep and procedure.wirings):
        return body
    return unit_loop(body, lambda units: _Prefetcher(procedure, sweep, units).rewritten())


class _Prefetcher:
    def __init__(self, procedure: Procedure, sweep: Sweep, units: ir.Loop) -> None:
        self.procedure, self.sweep, self.units = procedure, sweep, units
        self.formulas = Formulas(units.body, units.index, sweep.own_loads.__contains__)

    def rewritten(self) -> ir.Loop:
        changed: dict[ir.Var, ir.Body] = {}
        for loop, tests in reached(self.units.body):
            if isinstance(loop, ir.Loop) and loop.start == ir.expr(0):
                with self.procedure.into(before := ir.Draft()):
                    changed[loop.index] = before, self.with_next_row(self.with_sources(loop, tests), tests)
        body = ir.rewritten(
            self.units.body, lambda node: changed.get(node.index, node) if isinstance(node, ir.Loop) else node
        )
        return self.units.but(body=body)

    def own(self, code: Expr, name: str) -> ir.Link | None:
        """`code`, if it is this question about the links of the unit being run."""
        found = self.formulas.resolved(code)
        return (
            found
            if isinstance(found, ir.Link)
            and found.wiring.of_sweep
            and (found.name, found.args[0]) == (name, self.sweep.unit)
            else None
        )

    def sparse_source(self, code: Expr, loop: ir.Loop) -> ir.Wiring | None:
        source = self.own(code, "link_source")
        return (
            source.wiring
            if source and (source.wiring.addressing, source.args[1]) == ("index", loop.index)
            else None
        )

    def with_sources(self, loop: ir.Loop, tests: Sequence[Expr]) -> ir.Loop:
        """In a loop over all of a unit's sparse links, ask for the elements that a later link leads to."""
        count, requests = self.own(loop.stop, "link_count"), dict[Expr, None]()
        if tests or not count or not self.sweep.in_order:
            return loop
        procedure, wiring = self.procedure, count.wiring
        steady = [node.with_bodies(lambda _: ()) for node, conditions in reached(loop.body) if not conditions]
        for load in expressions(steady):
            if isinstance(load, ir.Load) and self.sparse_source(load.index, loop) == wiring:
                if procedure.guards.holds(f"{wiring.layout}.sources >= {_MANY_SOURCES}"):
                    later = ir.link("link_start", wiring, self.sweep.unit) + loop.index + _LINKS_AHEAD
                    last = procedure.size_input("links", f"{wiring.layout}.total") - 1
                    source = addressing.table(procedure, wiring, "index", op("min", later, last))
                    requests[op("prefetch", load.pointer, source)] = None
        return loop.but(prefetches=tuple(map(ir.Evaluate, requests)))

    def rows_read(self, loop: ir.Loop) -> dict[tuple[ir.Wiring, Expr], None]:
        """The arrays with an element for each link, whose row of the unit being run the loop goes along."""
        found: dict[tuple[ir.Wiring, Expr], None] = {}
        for code in expressions([node.with_bodies(lambda _: ()) for node, _ in reached(loop.body)]):
            match code:
                case ir.Load(pointer, ir.Op("+", (offset, loop.index))) if start := self.own(
                    offset, "link_start"
                ):
                    if pointer in self.procedure.inputs.values():
                        found[start.wiring, pointer] = None
                case ir.Link() if wiring := self.sparse_source(code, loop):
                    found[
                        wiring, addressing.table(self.procedure, wiring, "index", loop.index).operands[0]
                    ] = None
        return found

    def with_next_row(self, loop: ir.Loop, tests: Sequence[Expr]) -> ir.Loop:
        """Ask for the same stretch of the next row that will be read.

        The processor does that itself when every unit reads its row, in order. Lanes take turns among parts.
        """
        procedure, starts = self.procedure, dict[ir.Wiring, Expr]()
        formulas = [self.formulas.for_any_index(code) for code in (self.sweep.unit, *tests)]
        if any(formula is None for formula in formulas) or (
            self.sweep.in_order and not (tests or self.sweep.part_size)
        ):
            return loop
        unit, *conditions = filter(None, formulas)
        before = procedure.block
        with procedure.into(head := ir.Draft()):
            for wiring, pointer in self.rows_read(loop):
                layout = wiring.layout
                if not procedure.guards.holds(
                    f"{layout}.total >= max({_MANY_LINKS}, {_LONG_ROW} * {layout}.units)"
                ):
                    continue
                if wiring not in starts:
                    with procedure.into(before):
                        starts[wiring] = self.next_start(wiring, unit, conditions)
                assert isinstance(pointer.type, ir.Pointer)
                width = np.dtype(pointer.type.element).itemsize
                stretch = _STRETCH_BYTES * (2 if self.sweep.part_size else 1)
                cut(procedure, loop, loop.first + stretch // width)
                for at in range(0, stretch, _LINE_BYTES):
                    procedure.evaluate(op("prefetch", pointer, starts[wiring] + loop.first + at // width))
        return loop.but(head=ir.frozen(head))

    def next_start(self, wiring: ir.Wiring, unit: Expr, tests: list[Expr]) -> Expr:
        """Where the row starts of the next unit that, as things stand, passes the `tests` that lead here."""
        procedure, last = self.procedure, self.units.end - 1
        later = procedure.variable("later", op("min", self.units.index + 1, last))
        unit, *tests = (ir.substitute(code, {self.units.index: later}) for code in (unit, *tests))
        if tests:
            with procedure.while_(
                ~ir.any_in_turn(later >= last, ~ir.any_in_turn(*(~test for test in tests)))
            ):
                procedure.assign(later, later + 1)
        return procedure.variable("next_start", ir.link("link_start", wiring, unit))
