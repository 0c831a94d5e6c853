"""Running several units at once, one to a SIMD lane, if their order cannot matter.

Each unit still does its own operations in the order written, so the bits of a result do not change. The lanes
hold neighbours or, in a layer of equal parts that no link joins, one unit from each of several parts.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.costs import Costs, LaneCosts, is_costly
from jlayer_py.compiler.analysis.divergence import Divergence
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import expressions, features, waits_for
from jlayer_py.compiler.ir import op
from jlayer_py.compiler.passes import one_by_one, sums
from jlayer_py.compiler.passes.dead_code import needed, tidied
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.editing import MOST_STATEMENTS
from jlayer_py.compiler.passes.simd.control import Vectoriser, register_bits
from jlayer_py.compiler.passes.simd.narrowing import Narrower
from jlayer_py.compiler.passes.simd.values import Refusal
from jlayer_py.compiler.passes.unrolling import unrolled_body
from jlayer_py.compiler.procedure import Procedure, Sweep

#: Fewer lanes do not repay their compilation, and more do not fit a mask into a word.
_FEWEST, _MOST = 8, 64
_CARRYING_REGISTERS = 16
#: The estimate must promise this share of the time, or less.
WORTH = 0.8
#: Going down the columns of a matrix is quick only while all of it is in the cache.
_CACHED_LINKS = 1 << 16


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if procedure.sweep and (not procedure.sweep.order_matters or procedure.sweep.part_size):
        return _Finder.of_kernel(procedure).body(body)
    return body


class _Finder(Simplifier):
    def segment(self, loop: ir.Loop) -> ir.Loop:
        procedure, sweep = self.procedure, self.procedure.sweep
        if not (sweep and loop.over_units) or (sweep.part_size and loop.head):
            return loop
        self.body(loop.head)
        try:
            with procedure.into(before := ir.Draft()):
                lanes = _Lanes(procedure, sweep, loop, self._prepared(loop))
                loop = lanes.across_parts(sweep.part_size) if sweep.part_size else lanes.across_neighbours()
        except Refusal as refusal:
            sweep.lanes = f"no, because {refusal}"
            return loop
        finally:
            procedure.line = None
        return loop.but(before=ir.frozen(before), hint=ir.Hint.SCALAR)

    def _prepared(self, loop: ir.Loop) -> ir.Body:
        if len(ir.walk(loop.body)) > MOST_STATEMENTS:
            raise Refusal("the method is very long")
        if any(variable in self.ranges.known for variable in ir.assigned(loop.body)):
            raise Refusal("the offsets of a wide stencil are worked out for each unit")
        body = unrolled_body(self.procedure, self.ranges, loop)
        with self.ranges.aside():
            body = Narrower(self.procedure, self.ranges, Formulas(body, loop.index)).body(body)
        return tidied(body, needed(body))


class _Lanes:
    def __init__(self, procedure: Procedure, sweep: Sweep, loop: ir.Loop, plain: ir.Body) -> None:
        self.procedure, self.sweep, self.loop, self.plain = procedure, sweep, loop, plain
        self.bits, apart = _widest(plain, loop.index), sweep.part_size is not None
        self.register = register = register_bits() // self.bits
        for wiring in procedure.wirings if "strided" in features(plain) else ():
            if procedure.guards.holds(f"{wiring.layout}.total > {_CACHED_LINKS}"):
                raise Refusal("the columns of a large matrix are better summed row by row")
        self.body = one_by_one.marked(procedure, plain, LaneCosts(register, plain, loop.index, apart))
        # Within a part, each unit waits for the one before, which doubles its time.
        most = WORTH * Costs(register).of(plain) * (2 if apart and is_costly(plain) else 1)
        if LaneCosts(register, self.body, loop.index, apart).of(self.body) > most:
            raise Refusal("that would not be quicker")

    def _written(self, count: int, step: ir.Expr | None = None) -> tuple[Vectoriser, ir.Body]:
        procedure, sweep = self.procedure, self.sweep
        body = sums.written_out(procedure, self.body, may_reorder_checks=True)
        own, label = sweep.own_columns if sweep.in_order and not step else {}, procedure.label("lanes")
        lanes = one_by_one.UnitVectoriser(procedure, body, self.loop.index, count, label, own)
        lanes.blends = not sweep.writes_others
        if step:
            lanes.names[self.loop.index] = lanes.ramp(lanes.base, step)
        else:
            lanes.fresh = procedure.name("fresh", lanes.active.type)
        with procedure.into(block := ir.Draft()):
            lanes.write()
        return lanes, block

    def _best_count(self) -> int:
        """With several registers for each value, the processor has other work while it waits for a result."""
        found, costly = features(self.body), is_costly(self.body)
        registers = 2
        if "add_regrouped" in found and self.loop.head and not costly:
            registers = 8
        elif costly or "loop" in found:
            registers = 4 if register_bits() == 512 else 8
        carried = [len(waits_for(node)) for node in ir.walk(self.body) if isinstance(node, ir.For)]
        # What a loop carries should stay in registers.
        while registers > 1 and registers * max(carried, default=0) > _CARRYING_REGISTERS:
            registers //= 2
        return min(max(self.register * registers, _FEWEST), _MOST)

    def _fitting_count(self) -> int:
        """A segment must have as many units as there are lanes."""
        guards, count, by_rows = self.procedure.guards, self._best_count(), bool(self.loop.head)
        room = f"{self.sweep.store}.shape[-1]" if by_rows else f"{self.sweep.store}.size"
        for wiring in self.procedure.wirings:
            has_zones = wiring.addressing == "offsets" and wiring.name not in self.sweep.with_halo
            if by_rows and has_zones and wiring.of_sweep:
                room = f"{wiring.layout}.zones.inner"
        # Outside a grid, fewer lanes for each smaller layer would take longer to compile than they save.
        fewest, length = _FEWEST if by_rows else count, int(guards.value(room))
        if length < fewest:
            guards.holds(f"{room} < {fewest}")
            raise Refusal("its rows are short" if by_rows else "the layer is small")
        fitting = min(count, 1 << length.bit_length() - 1)
        guards.holds(f"{room} >= {count}" if fitting == count else f"{fitting} <= {room} < {2 * fitting}")
        return fitting

    def across_neighbours(self) -> ir.Loop:
        """The last block of a segment overlaps the one before, and stores only for the units that are new."""
        procedure, loop = self.procedure, self.loop
        lanes, block = self._written(count := self._fitting_count())
        resume, fresh = procedure.variable("resume", loop.first), lanes.fresh
        assert isinstance(fresh, ir.Var)
        with procedure.if_(loop.end - loop.first >= count):
            procedure.assign(lanes.base, loop.first)
            procedure.add(lanes.setup, ir.Block(lanes.label, blocks := ir.Draft()))
            lanes.undo()
        with procedure.into(blocks):
            with procedure.while_(resume < loop.end):
                procedure.assign(lanes.base, op("min", resume, loop.end - count))
                narrow = ir.NARROW.get(self.bits, ir.INT)
                numbers = ir.convert(lanes.numbers, narrow)
                procedure.assign(fresh, numbers >= ir.convert(resume - lanes.base, narrow))
                # Running a unit again does no harm without its stores, unless a loop might then never end.
                procedure.assign(lanes.active, fresh if lanes.has_divergent_loop else lanes.spread(True))
                procedure.add(block)
                procedure.assign(resume, lanes.base + count)
            procedure.add(ir.Leave(loop.label))
        self.sweep.lanes, self.sweep.grain = f"yes, {count} units at a time", count
        # The units at a grid's edge, and any that the lanes give up on, go one at a time.
        body = sums.written_out(procedure, self.plain if loop.usual else loop.body, may_reorder_checks=False)
        return loop.but(body=body, resume=resume)

    def across_parts(self, size: ir.Expr) -> ir.Loop:
        """A segment has a part for each lane. If the lanes give up, each part goes on from there."""
        procedure, loop, count = self.procedure, self.loop, 2 * _FEWEST
        if not procedure.guards.holds(
            f"{self.sweep.store}.size >= {4 * count} * {self.sweep.proof}.part_size"
        ):
            raise Refusal("order matters, and the layer has few parts")
        lanes, block = self._written(count, size)
        done, length = procedure.variable("done", 0), size * count
        with procedure.if_((loop.end - loop.first).eq(length)):
            procedure.add(lanes.setup, ir.Block(lanes.label, blocks := ir.Draft()))
            lanes.undo()
        with procedure.into(blocks):
            with procedure.while_(done < size):
                procedure.assign(lanes.base, loop.first + done)
                procedure.assign(lanes.active, lanes.spread(True))
                procedure.add(block)
                procedure.assign(done, done + 1)
            procedure.add(ir.Leave(loop.label))
        self.sweep.lanes, self.sweep.grain = f"yes, {count} parts of the layer at a time", length
        is_due = ir.any_in_turn(done.eq(0), op("remainder", loop.index - loop.first, size) >= done)
        body = (ir.If(is_due, one_by_one.optimised(procedure, loop.body)),)
        return loop.but(body=body, resume=loop.first, length=length)


def _widest(body: ir.Body, index: ir.Var) -> int:
    """The bits of the widest numbers that each unit computes for itself."""
    divergence, formulas, widths = Divergence(body, index), Formulas(body, index), [8]
    for code in expressions(
        [
            node.but(failure=node.bad) if isinstance(node, ir.Check) else node
            for node in ir.walk(body)
            if not node.BODIES or isinstance(node, ir.If)
        ]
    ):
        if isinstance(code, ir.Var | ir.Literal) or not divergence.varies(code):
            continue
        if isinstance(code, ir.Load) and isinstance(code.pointer.type, ir.Pointer):
            widths.append(code.pointer.type.element_bits)
        elif code.type is ir.FLOAT:
            widths.append(64)
        elif getattr(code, "name", "") not in ("convert", "select") and formulas.moving(code) is None:
            widths += [getattr(operand.type, "bits", 64) for operand in code.operands]
    return max(widths)
