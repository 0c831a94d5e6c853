"""A loop that each lane runs by itself, between parts of a method that all run together.

That suits a loop which has SIMD along its links, or which would spend its time gathering.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.costs import Costs, LaneCosts
from jlayer_py.compiler.analysis.divergence import ALONE
from jlayer_py.compiler.analysis.shape import escapes, features, is_brief
from jlayer_py.compiler.ir import op
from jlayer_py.compiler.passes import along, hints, narrow_lanes, speculate, sums
from jlayer_py.compiler.passes.simd.control import Vectoriser
from jlayer_py.compiler.procedure import PRIVATE, Procedure

_ELEMENTS: dict[ir.Type, str] = {ir.BOOL: "bool", ir.INT: "int64", ir.FLOAT: "float64"}


def marked(procedure: Procedure, body: ir.Body, costs: LaneCosts) -> ir.Body:
    """`body`, with a block of a special name around each such loop."""

    def change(node: ir.Statement) -> ir.Statement:
        if isinstance(node, ir.Loop) and _can_run_alone(node, costs.divergence.private):
            if Costs(costs.register).of([node]) < costs.of([node]):
                return ir.Block(f"{ALONE}{procedure.label('loop')}", (node,))
        return node.with_bodies(lambda inner: tuple(map(change, ir.flatten(inner))))

    return tuple(map(change, ir.flatten(body)))


def _can_run_alone(loop: ir.Loop, private: set[ir.Var]) -> bool:
    nodes = ir.walk([loop])
    if escapes([loop]) or not is_brief(loop) or any(isinstance(node, ir.Store) for node in nodes):
        return False
    return "draw" not in features([loop]) and private.isdisjoint(
        [*ir.variables_read(nodes), *ir.assigned([loop])]
    )


def optimised(procedure: Procedure, body: ir.Body) -> ir.Body:
    """Code for one unit, after the passes that leave a loop in lanes alone."""
    for step in (sums.run, along.run, speculate.run, narrow_lanes.run, hints.run):
        body = step(procedure, ir.frozen(body))
    return body


class UnitVectoriser(Vectoriser):
    def write_alone(self, block: ir.Block) -> None:
        procedure, lane = self.procedure, self.procedure.name("lane")
        fetch, keep, gather = self._handed_over(block, lane)
        (loop,) = ir.flatten(block.body)
        length = op("sub_wrapping", loop.reads[1], loop.reads[0])
        keep.append(ir.Assign(self.patience, op("sub_wrapping", self.patience, op("max", length, 0))))
        body = optimised(procedure, [fetch, block.body])
        with procedure.while_((left := procedure.variable("left", op("lane_bits", self.active))).ne(0)):
            procedure.assign(lane, op("lowest_bit", left))
            procedure.add(ir.rewritten(body, self._giving_up), keep)
            procedure.assign(left, left & op("sub_wrapping", left, 1))
        procedure.add(gather)

    def _handed_over(self, block: ir.Block, lane: ir.Var) -> tuple[ir.Draft, ir.Draft, ir.Draft]:
        """What gives the loop one lane's values, what keeps its results, and what puts those in lanes."""
        procedure, assigned = self.procedure, set(ir.assigned(block.body))
        fetch, keep, gather, numbers = ir.Draft(), ir.Draft(), ir.Draft(), self.numbers
        for name in sorted(ir.variables_read(ir.walk(block.body)) | assigned, key=lambda name: name.name):
            value = self.names.get(name)
            if isinstance(value, ir.Op):
                fetch.append(ir.Assign(name, value.args[0] + value.args[1] * lane))
            elif value is not None and not isinstance(value.type, ir.Lanes):
                fetch.append(ir.Assign(name, value))
            elif value is not None:
                room = op("stack", self.count, gives=ir.Pointer(_ELEMENTS[value.type.each]))
                procedure.store(room := procedure.variable("each", room), numbers, value, PRIVATE)
                fetch.append(ir.Assign(name, ir.load(room, lane, PRIVATE)))
                if name in assigned:
                    keep.append(ir.Store(room, lane, name, PRIVATE))
                    gather.append(ir.Assign(self.variable(name), ir.load(room, numbers, PRIVATE)))
        return fetch, keep, gather

    def _giving_up(self, node: ir.Statement) -> ir.Statement:
        if not isinstance(node, ir.Check | ir.Return):
            return node
        self.exits += 1
        leave = ir.Leave(self.label)
        return ir.If(node.bad, [leave], rarely=True) if isinstance(node, ir.Check) else leave
