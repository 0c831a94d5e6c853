"""Finding any unit's links and position in the way that always works: from the tables of their layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes import footprints
from jlayer_py.compiler.passes.editing import at_top, unit_loop
from jlayer_py.compiler.procedure import PRIVATE, Input, Procedure

T = TypeVar("T")


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    addresses = _Addresses(procedure)

    def over_units(loop: ir.Loop) -> ir.Loop:
        assert procedure.sweep
        inner = ir.rewritten(loop.body, addresses.statement)
        return loop.but(body=at_top(procedure.sweep, inner, addresses.top))

    body = ir.rewritten(unit_loop(body, over_units), addresses.statement)
    return ir.frozen([addresses.setup, body])


def array_of(procedure: Procedure, wiring: ir.Wiring, name: str) -> Expr:
    element = str(wiring.detail) if name == "index" else "int64"
    return procedure.array_input(f"{wiring.name}_{name}", f"{wiring.layout}.{name}", element)


def table(procedure: Procedure, wiring: ir.Wiring, name: str, index: Expr) -> Expr:
    """An entry of one of a layout's arrays."""
    return ir.load(array_of(procedure, wiring, name), index, ir.READ_ONLY)


def shape_of(procedure: Procedure, wiring: ir.Wiring) -> list[Expr]:
    shape = procedure.guards.fetch(f"{wiring.store}.shape")
    return [procedure.size_input("size", f"{shape}[{axis}]") for axis in range(wiring.ndim)]


def unravelled(index: Expr, shape: Sequence[Expr]) -> list[Expr]:
    position: list[Expr] = []
    for size in shape[:0:-1]:
        index, position = op("quotient", index, size), [op("remainder", index, size), *position]
    return [index, *position]


@dataclass(frozen=True)
class Zone:
    """The links of the units in one zone of a stencil, and how many units are `left` in its row.

    Their offsets lie in a table from `first` on. So does, in another, whether each link is absent.
    """

    offsets: Expr
    absences: Expr | None
    alias_class: int
    first: Expr
    count: ir.Var
    left: Expr

    def offset(self, link: Expr) -> Expr:
        return ir.load(self.offsets, self.first + link, self.alias_class)

    def is_absent(self, link: Expr) -> Expr:
        assert self.absences is not None
        return ir.load(self.absences, self.first + link, self.alias_class).ne(0)


def zone_at(
    procedure: Procedure, wiring: ir.Wiring, position: Sequence[Expr], setup: ir.Draft, alias_class: int
) -> Zone:
    """The zone of a position.

    If the layout has no table of offsets, this place in the code gets one of that `alias_class`, which is
    filled here. `setup` must then run once before, outside any loop.
    """
    zones, zone = procedure.guards.fetch(f"{wiring.layout}.zones"), ir.expr(0)
    coordinates = [procedure.variable("at", coordinate) for coordinate in position]
    for axis, at in enumerate(coordinates):
        low, high, count = (
            procedure.size_input(f"zone_{name}", f"{zones}.{name}[{axis}]")
            for name in ("low", "high", "counts")
        )
        inner = procedure.variable("inner", op("min", op("max", at, low), high))
        zone = zone * count + (at - inner + low)
    zone, left = procedure.variable("zone", zone), ir.select(at.eq(inner), high - at, 0) + 1
    tables: tuple[Expr, Expr | None, int, Expr]
    if wiring.tabulated:
        first = procedure.variable(f"{wiring.name}_offsets", table(procedure, wiring, "zone_ptr", zone))
        links = table(procedure, wiring, "zone_ptr", zone + 1) - first
        absences = array_of(procedure, wiring, "is_absent") if wiring.has_absent else None
        tables = array_of(procedure, wiring, "offset"), absences, ir.READ_ONLY, first
    else:
        scratch = footprints.Scratch(procedure, wiring, setup, alias_class)
        links, tables = scratch.count, (*scratch.filled(zone, coordinates), alias_class, ir.expr(0))
    count = procedure.variable(f"{wiring.name}_count", links)
    procedure.bounds[count] = 0, wiring.most
    return Zone(*tables, count, left)


def run_of(procedure: Procedure, wiring: ir.Wiring, unit: Expr, first: Expr, link: Expr) -> Expr:
    """The run that holds a link, given the unit's `first`. The wiring's detail is the most runs, up to 3."""
    if wiring.detail == 1:
        return first
    if wiring.detail == 2:
        return procedure.variable(
            "run", first + ir.convert(link >= table(procedure, wiring, "run_end", first), ir.INT)
        )
    low = procedure.variable("run", first)
    high = procedure.variable("last_run", table(procedure, wiring, "run_ptr", unit + 1) - 1)
    with procedure.while_(low < high):
        middle = procedure.variable("middle", low + high >> 1)
        beyond = procedure.variable("beyond", link >= table(procedure, wiring, "run_end", middle))
        procedure.assign(low, ir.select(beyond, middle + 1, low))
        procedure.assign(high, ir.select(beyond, high, middle))
    return low


class _Addresses:
    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        #: What is worked out once for the unit being run, and the statements that do it.
        self.own: dict[tuple[ir.Wiring, str], Any] = {}
        self.top: ir.Draft = []
        #: What runs once, at the start of the kernel.
        self.setup: ir.Draft = []

    def statement(self, node: ir.Statement) -> ir.Body:
        with self.procedure.into(before := ir.Draft()):
            return before, node.with_reads(lambda code: code.rewritten(self.expression))

    def expression(self, code: Expr) -> Expr:
        if isinstance(code, ir.Link):
            unit, wiring = code.args[0], code.wiring
            if code.name == "link_source":
                return self.source(wiring, unit, code.args[1])
            if code.name == "link_absent":
                return self.zone(wiring, unit).is_absent(code.args[1])
            return self.start(wiring, unit) if code.name == "link_start" else self.count(wiring, unit)
        match code:
            case ir.Op("coordinate", (unit, ir.Literal(axis), *shape)):
                return unravelled(unit, shape)[int(axis)]
        return code

    def is_own(self, wiring: ir.Wiring, unit: Expr) -> bool:
        return wiring.of_sweep and self.procedure.sweep is not None and unit == self.procedure.sweep.unit

    def once(self, wiring: ir.Wiring, unit: Expr, what: str, make: Callable[[], T]) -> T:
        if not self.is_own(wiring, unit):
            return make()
        if (wiring, what) not in self.own:
            with self.procedure.into(self.top):
                self.own[wiring, what] = make()
        found: T = self.own[wiring, what]
        return found

    def entry(self, wiring: ir.Wiring, unit: Expr, name: str) -> Expr:
        entry = table(self.procedure, wiring, name, unit)
        if not self.is_own(wiring, unit):
            return entry
        return self.once(wiring, unit, name, lambda: self.procedure.variable(f"{wiring.name}_{name}", entry))

    def zone(self, wiring: ir.Wiring, unit: Expr) -> Zone:
        procedure = self.procedure
        position = unravelled(unit, shape_of(procedure, wiring))
        # A table that is filled among the statements that read it must not pass for one that never changes.
        return self.once(
            wiring, unit, "zone", lambda: zone_at(procedure, wiring, position, self.setup, PRIVATE)
        )

    def start(self, wiring: ir.Wiring, unit: Expr) -> Expr:
        return unit * wiring.each if wiring.each else self.entry(wiring, unit, "ptr")

    def count(self, wiring: ir.Wiring, unit: Expr) -> Expr:
        if wiring.addressing == "offsets" and not wiring.each:
            return self.zone(wiring, unit).count
        return wiring.each or table(self.procedure, wiring, "ptr", unit + 1) - self.start(wiring, unit)

    def source(self, wiring: ir.Wiring, unit: Expr, link: Expr) -> Expr:
        procedure = self.procedure
        if wiring.addressing == "index":
            return op("scattered", table(procedure, wiring, "index", self.start(wiring, unit) + link))
        if wiring.addressing == "offsets":
            return op("scattered", unit + self.zone(wiring, unit).offset(link))
        if wiring.addressing == "runs":
            run = run_of(procedure, wiring, unit, self.entry(wiring, unit, "run_ptr"), link)
            return link + table(procedure, wiring, "run_shift", run)
        return self.at_steps(wiring, unit, link)

    def at_steps(self, wiring: ir.Wiring, unit: Expr, link: Expr) -> Expr:
        """Every unit has as many links, at even steps. The wiring's detail has those that are 0 or 1."""
        procedure, layout, one = self.procedure, wiring.layout, ir.expr(1)
        assert isinstance(wiring.detail, tuple) and wiring.each
        first, by_unit, by_link = (
            procedure.read_input(hint, Input(f"{layout}.steps[{index}]"), (-ir.MAX_LENGTH, ir.MAX_LENGTH))
            if step is None
            else ir.expr(step)
            for index, (hint, step) in enumerate(
                zip(("first_source", "unit_step", "link_step"), wiring.detail)
            )
        )
        if wiring.detail[1] is None and procedure.guards.holds(f"{layout}.steps[1] == {layout}.max_degree"):
            # Rows that lie end to end, with a length that may be known: SIMD then needs no scatter.
            by_unit = wiring.each
        source = first + unit * by_unit + link * by_link
        if by_link == one:
            return source
        return op(
            "scattered", op("strided", source) if by_unit == one and self.is_own(wiring, unit) else source
        )
