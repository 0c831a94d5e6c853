"""Running several units at once, one to a SIMD lane, if their order cannot matter.

Each unit still does its own operations in the order written, so the bits of a result do not change. The
last block of a segment overlaps the one before, and stores only for the units that are new.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.costs import Costs, LaneCosts, is_costly
from jlayer_py.compiler.analysis.divergence import Divergence
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import expressions, features
from jlayer_py.compiler.ir import op
from jlayer_py.compiler.passes import one_by_one, sums
from jlayer_py.compiler.passes.dead_code import needed, tidied
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.editing import MOST_STATEMENTS
from jlayer_py.compiler.passes.simd.control import register_bits
from jlayer_py.compiler.passes.simd.narrowing import Narrower
from jlayer_py.compiler.passes.simd.values import Refusal
from jlayer_py.compiler.passes.unrolling import usual_body
from jlayer_py.compiler.procedure import Procedure, Sweep

#: Fewer lanes do not repay their compilation. The estimate must promise this share of the time, or less.
FEWEST, WORTH = 8, 0.8


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if procedure.sweep and not procedure.sweep.order_matters:
        return _Lanes.of_kernel(procedure).body(body)
    return body


class _Lanes(Simplifier):
    def segment(self, loop: ir.Loop) -> ir.Loop:
        procedure, sweep = self.procedure, self.procedure.sweep
        assert sweep
        if not loop.over_units:
            return loop
        self.body(loop.head)
        try:
            with procedure.into(before := ir.Draft()):
                resume = self._in_lanes(sweep, loop)
        except Refusal as refusal:
            sweep.lanes = f"no, because {refusal}"
            return loop
        finally:
            procedure.line = None
        return loop.but(before=ir.frozen(before), resume=resume, hint=ir.Hint.SCALAR)

    def _prepared(self, loop: ir.Loop) -> ir.Body:
        if len(ir.walk(loop.body)) > MOST_STATEMENTS:
            raise Refusal("the method is very long")
        if any(variable in self.ranges.known for variable in ir.assigned(loop.body)):
            raise Refusal("the offsets of a wide stencil are worked out for each unit")
        body = usual_body(self.procedure, self.ranges, loop, keeps_loops=True)
        assert body is not None
        with self.ranges.aside():
            for variable, value in loop.usual:
                self.ranges.set(variable, (value, value))
            body = Narrower(self.procedure, self.ranges, Formulas(body, loop.index)).body(body)
        return tidied(body, needed(body))

    def _count(self, sweep: Sweep, loop: ir.Loop, count: int) -> int:
        """How many lanes to use, of the `count` that would be best. A segment must have as many units."""
        guards, room = self.procedure.guards, f"{sweep.store}.size"
        if loop.head:
            stencils = (w for w in self.procedure.wirings if w.addressing == "offsets" and w.of_sweep)
            room = next(
                (f"{w.layout}.zones.high[-1] - {w.layout}.zones.low[-1] + 1" for w in stencils),
                f"{sweep.store}.shape[-1]",
            )
        length = int(guards.value(room))
        fitting = min(count, 1 << length.bit_length() - 1) if length >= FEWEST else 0
        # Fewer lanes for each smaller layer would mean more compilations than they save time.
        fitting = fitting if loop.head or fitting == count else 0
        above = 2 * fitting or (FEWEST if loop.head else count)
        guards.holds(f"{room} >= {count}" if fitting == count else f"{fitting} <= {room} < {above}")
        if not fitting:
            raise Refusal("its rows are short" if loop.head else "the layer is small")
        return fitting

    def _in_lanes(self, sweep: Sweep, loop: ir.Loop) -> ir.Var:
        procedure, plain = self.procedure, self._prepared(loop)
        bits = _widest(plain, loop.index)
        filling = register_bits() // bits
        # With several registers for each value, the processor has other work while it waits for a result.
        registers = 4 if is_costly(plain) or "loop" in features(plain) else 2
        count = self._count(sweep, loop, min(max(filling * registers, FEWEST), 64))
        body = one_by_one.marked(procedure, plain, LaneCosts(filling, plain, loop.index))
        if LaneCosts(filling, body, loop.index).of(body) > WORTH * Costs(filling).of(plain):
            raise Refusal("that would not be quicker")
        body, label = sums.written_out(procedure, body, part_by_part=True), procedure.label("lanes")
        own = sweep.own_columns if sweep.in_order else {}
        lanes = one_by_one.UnitVectoriser(procedure, body, loop.index, count, label, own, not sweep.writes_others)
        lanes.fresh = fresh = procedure.name("fresh", lanes.active.type)
        with procedure.into(block := ir.Draft()):
            lanes.write()
        resume = procedure.variable("resume", loop.first)
        objections = [loop.end - loop.first < count, *(name.ne(value) for name, value in loop.usual)]
        with procedure.if_(~ir.any_in_turn(*objections)):
            procedure.assign(lanes.base, loop.first)
            procedure.add(lanes.setup, ir.Block(label, blocks := ir.Draft()))
            lanes.undo()
        with procedure.into(blocks):
            with procedure.while_(resume < loop.end):
                procedure.assign(lanes.base, op("min", resume, loop.end - count))
                narrow = ir.NARROW.get(bits, ir.INT)
                numbers = ir.convert(lanes.ramp(ir.expr(0), ir.expr(1)), narrow)
                procedure.assign(fresh, numbers >= ir.convert(resume - lanes.base, narrow))
                # Running a unit again does no harm without its stores, unless a loop might then never end.
                procedure.assign(lanes.active, fresh if lanes.has_divergent_loop else lanes.spread(True))
                procedure.add(block)
                procedure.assign(resume, lanes.base + count)
            procedure.add(ir.Leave(loop.label))
        sweep.lanes, sweep.grain = f"yes, {count} units at a time", count
        return resume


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
