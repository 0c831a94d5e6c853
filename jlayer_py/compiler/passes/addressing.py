"""Finding any unit's links and position in the way that always works: from the tables of their layout."""

from collections.abc import Callable, Sequence

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import Expr, op
from jlayer_py.compiler.passes.editing import at_top, unit_loop
from jlayer_py.compiler.procedure import Input, Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    addresses = _Addresses(procedure)

    def over_units(loop: ir.Loop) -> ir.Loop:
        assert procedure.sweep
        inner = ir.rewritten(loop.body, addresses.statement)
        return loop.but(body=at_top(procedure.sweep, inner, addresses.top))

    return ir.rewritten(unit_loop(body, over_units), addresses.statement)


def table(procedure: Procedure, wiring: ir.Wiring, name: str, index: Expr) -> Expr:
    """An entry of one of a layout's arrays."""
    element = str(wiring.detail) if name == "index" else "int64"
    pointer = procedure.array_input(f"{wiring.name}_{name}", f"{wiring.layout}.{name}", element)
    return ir.load(pointer, index, ir.READ_ONLY)


def shape_of(procedure: Procedure, wiring: ir.Wiring) -> list[Expr]:
    shape = procedure.guards.fetch(f"{wiring.store}.shape")
    return [procedure.size_input("size", f"{shape}[{axis}]") for axis in range(wiring.ndim)]


def unravelled(index: Expr, shape: Sequence[Expr]) -> list[Expr]:
    position: list[Expr] = []
    for size in shape[:0:-1]:
        index, position = op("quotient", index, size), [op("remainder", index, size), *position]
    return [index, *position]


def zone_at(procedure: Procedure, wiring: ir.Wiring, position: Sequence[Expr]) -> tuple[ir.Var, ir.Var, Expr]:
    """Where a unit's offsets start, their number, and the units left in its zone's row."""
    zones, zone = procedure.guards.fetch(f"{wiring.layout}.zones"), ir.expr(0)
    for axis, coordinate in enumerate(position):
        low, high, count = (
            procedure.size_input(f"zone_{name}", f"{zones}.{name}[{axis}]")
            for name in ("low", "high", "counts")
        )
        at = procedure.variable("at", coordinate)
        inner = procedure.variable("inner", op("min", op("max", at, low), high))
        zone = zone * count + (at - inner + low)
    zone = procedure.variable("zone", zone)
    first = procedure.variable(f"{wiring.name}_offsets", table(procedure, wiring, "zone_ptr", zone))
    count = procedure.variable(f"{wiring.name}_count", table(procedure, wiring, "zone_ptr", zone + 1) - first)
    procedure.bounds[count] = 0, wiring.most
    return first, count, ir.select(at.eq(inner), high - at, 0) + 1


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
        self.own: dict[tuple[ir.Wiring, str], Sequence[Expr]] = {}
        self.top: ir.Draft = []

    def statement(self, node: ir.Statement) -> ir.Body:
        with self.procedure.into(before := ir.Draft()):
            return before, node.with_reads(lambda code: code.rewritten(self.expression))

    def expression(self, code: Expr) -> Expr:
        if isinstance(code, ir.Link):
            unit, wiring = code.args[0], code.wiring
            if code.name == "link_source":
                return self.source(wiring, unit, code.args[1])
            return self.start(wiring, unit) if code.name == "link_start" else self.count(wiring, unit)
        match code:
            case ir.Op("coordinate", (unit, ir.Literal(axis), *shape)):
                return unravelled(unit, shape)[int(axis)]
        return code

    def is_own(self, wiring: ir.Wiring, unit: Expr) -> bool:
        return wiring.of_sweep and self.procedure.sweep is not None and unit == self.procedure.sweep.unit

    def once(
        self, wiring: ir.Wiring, unit: Expr, what: str, make: Callable[[], Sequence[Expr]]
    ) -> Sequence[Expr]:
        if not self.is_own(wiring, unit):
            return make()
        if (wiring, what) not in self.own:
            with self.procedure.into(self.top):
                self.own[wiring, what] = [
                    self.procedure.variable(f"{wiring.name}_{what}", part) for part in make()
                ]
        return self.own[wiring, what]

    def entry(self, wiring: ir.Wiring, unit: Expr, name: str) -> Expr:
        return self.once(wiring, unit, name, lambda: [table(self.procedure, wiring, name, unit)])[0]

    def zone(self, wiring: ir.Wiring, unit: Expr) -> Sequence[Expr]:
        procedure = self.procedure
        position = unravelled(unit, shape_of(procedure, wiring))
        return self.once(wiring, unit, "zone", lambda: zone_at(procedure, wiring, position)[:2])

    def start(self, wiring: ir.Wiring, unit: Expr) -> Expr:
        return unit * wiring.each if wiring.each else self.entry(wiring, unit, "ptr")

    def count(self, wiring: ir.Wiring, unit: Expr) -> Expr:
        if wiring.addressing == "offsets":
            return self.zone(wiring, unit)[1]
        return wiring.each or table(self.procedure, wiring, "ptr", unit + 1) - self.start(wiring, unit)

    def source(self, wiring: ir.Wiring, unit: Expr, link: Expr) -> Expr:
        procedure = self.procedure
        if wiring.addressing == "index":
            return op("scattered", table(procedure, wiring, "index", self.start(wiring, unit) + link))
        if wiring.addressing == "offsets":
            return op(
                "scattered", unit + table(procedure, wiring, "offset", self.zone(wiring, unit)[0] + link)
            )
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
