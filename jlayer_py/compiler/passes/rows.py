"""Walking a grid row by row, so that no unit divides to find its position or looks up its stencil.

Each segment of the loop over units keeps to one row, and to one zone of each stencil. Its head finds them.
"""

import functools

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes import addressing
from jlayer_py.compiler.passes.editing import cut, replaced, unit_loop
from jlayer_py.compiler.procedure import Procedure
from jlayer_py.storage.layouts import UNROLLED_LINKS


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not (procedure.sweep and procedure.sweep.in_order):
        return body
    return unit_loop(body, lambda loop: _Rows(procedure, loop).rewritten())


class _Rows:
    def __init__(self, procedure: Procedure, loop: ir.Loop) -> None:
        self.procedure, self.loop = procedure, loop
        self.setup: ir.Draft = []
        self.head: ir.Draft = []
        self.usual: list[tuple[ir.Var, int]] = []
        self.position, self.zone = functools.cache(self._position), functools.cache(self._zone)
        self.base = functools.cache(self._base)

    def rewritten(self) -> ir.Body:
        with self.procedure.into(self.head):
            body = replaced(self.loop.body, self.expression)
        return self.setup, self.loop.but(body=body, head=self.head, usual=tuple(self.usual))

    def expression(self, code: Expr) -> Expr:
        unit, first = self.loop.index, self.loop.first
        if not isinstance(code, ir.Op) or code.args[:1] != (unit,):
            return code
        if code.name == "coordinate":
            *rows, column = self.position(code.args[2:])
            assert isinstance(code.args[1], ir.Literal)
            return [*rows, unit - first + column][int(code.args[1].value)]
        if not isinstance(code, ir.Link) or code.wiring.addressing != "offsets" or not code.wiring.of_sweep:
            return code
        zone = self.zone(code.wiring)
        count = code.wiring.each or zone.count
        if code.name == "link_count":
            return count
        if code.name == "link_start" and code.wiring.each:
            return unit * count
        if code.name == "link_start":
            return self.base(code.wiring) + (unit - first) * count
        link = code.args[1]
        if code.name == "link_absent":
            return zone.is_absent(link)
        source = unit + zone.offset(link)
        return op(
            "nearby", source if code.wiring.most <= UNROLLED_LINKS else op("scattered", source), link, count
        )

    def _position(self, shape: tuple[Expr, ...]) -> list[Expr]:
        """The position of the segment's first unit."""
        procedure, loop = self.procedure, self.loop
        if len(shape) == 1:
            return [loop.first]
        # A row often has several segments, and the last one's position saves dividing again.
        with procedure.into(self.setup):
            start, *rows = (procedure.variable("row", -shape[-1]) for _ in shape)
        with procedure.if_(op("outside", loop.first - start, shape[-1])):
            *position, column = addressing.unravelled(loop.first, shape)
            for variable, value in zip((start, *rows), (loop.first - column, *position)):
                procedure.assign(variable, value)
        cut(procedure, loop, start + shape[-1])
        found = [procedure.variable("at", value) for value in (*rows, loop.first - start)]
        procedure.bounds |= dict.fromkeys(found, (0, ir.MAX_LENGTH))
        return [*found]

    def _zone(self, wiring: ir.Wiring) -> addressing.Zone:
        position = self.position(tuple(addressing.shape_of(self.procedure, wiring)))
        # Only the head fills a table of offsets, so for the length of a segment it is like any other.
        zone = addressing.zone_at(self.procedure, wiring, position, self.setup, ir.READ_ONLY)
        cut(self.procedure, self.loop, self.loop.first + zone.left)
        if wiring.most <= UNROLLED_LINKS:
            self.usual.append(
                (self.procedure.variable("links", wiring.each) if wiring.each else zone.count, wiring.most)
            )
        return zone

    def _base(self, wiring: ir.Wiring) -> Expr:
        return self.procedure.variable(
            "base", addressing.table(self.procedure, wiring, "ptr", self.loop.first)
        )
