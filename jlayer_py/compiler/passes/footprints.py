"""The offsets of one zone of a stencil that is too wide to tabulate, worked out as the kernel runs."""

from collections.abc import Sequence

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr
from jlayer_py.compiler.procedure import Procedure

#: A longer table comes from Python. Its links then take far longer than asking for it does.
_STACK_WORDS = 1024


class Scratch:
    """Room for those offsets at one place in the code. See `storage/footprint.py` for where links lead."""

    def __init__(self, procedure: Procedure, wiring: ir.Wiring, setup: ir.Draft, alias_class: int) -> None:
        self.procedure, self.wiring, self.alias_class = procedure, wiring, alias_class
        self.moves = procedure.size_input("moves", f"{wiring.layout}.lookups.shape[1]")
        self.lookups, self.places = (
            procedure.array_input(f"{wiring.name}_{name}", f"{wiring.layout}.{name}", "int64")
            for name in ("lookups", "places")
        )
        with procedure.into(setup):
            size = self.moves * (16 if wiring.has_absent else 8)
            self.start = procedure.reserve(procedure.place(), size, _STACK_WORDS)
            #: The zone whose offsets the room holds, and their number.
            self.zone, self.count = procedure.variable("held_zone", -1), procedure.variable("held_links", 0)

    def filled(self, zone: Expr, position: Sequence[Expr]) -> tuple[Expr, Expr | None]:
        """The tables of offsets and of absences for the `zone` of a position.

        They are new variables, so that no pass can move a load from them to before this point.
        """
        procedure, name = self.procedure, self.wiring.name
        offsets = procedure.variable(f"{name}_offset", ir.convert(self.start, ir.WORDS))
        absences = None
        if self.wiring.has_absent:
            after = ir.convert(self.start + self.moves * 8, ir.WORDS)
            absences = procedure.variable(f"{name}_is_absent", after)
        with procedure.if_(zone.ne(self.zone)):
            procedure.assign(self.zone, zone)
            self._fill(offsets, absences, position)
        return offsets, absences

    def _fill(self, offsets: Expr, absences: Expr | None, position: Sequence[Expr]) -> None:
        procedure, count, move = self.procedure, self.count, self.procedure.variable("move", 0)
        unit = ir.expr(0)
        for axis, at in enumerate(position):
            unit = unit * procedure.size_input("size", f"{self.wiring.layout}.zones.shape[{axis}]") + at
        unit = procedure.variable("unit", unit)
        procedure.assign(count, 0)
        with procedure.while_(move < self.moves):
            source = procedure.variable("source", self._source(move, position))
            offset = ir.select(source < 0, 0, source - unit) if absences else source - unit
            procedure.store(offsets, count, offset, self.alias_class)
            if absences:
                procedure.store(absences, count, ir.convert(source < 0, ir.INT), self.alias_class)
            # The next move overwrites the offset of one that the unit does not have.
            procedure.assign(count, count + (1 if absences else ir.convert(source >= 0, ir.INT)))
            procedure.assign(move, move + 1)

    def _source(self, move: Expr, position: Sequence[Expr]) -> Expr:
        source = ir.expr(0)
        for axis, at in enumerate(position):
            lookup = ir.load(self.lookups, self.moves * axis + move, ir.READ_ONLY)
            source += ir.load(self.places, lookup + at, ir.READ_ONLY)
        return source
