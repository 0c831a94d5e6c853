"""Statements in lanes. Branches, loops and jumps that differ among the lanes only change a mask.

Nothing here raises. Where an active lane would fail, or meets something rare, the code gives up: it takes
back what these iterations have written, and the plain loop runs them, raising where Python would.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.costs import Costs
from jlayer_py.compiler.analysis.divergence import Divergence, runs_alone
from jlayer_py.compiler.analysis.shape import is_brief
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.passes.editing import copied
from jlayer_py.compiler.passes.simd.stores import Stores
from jlayer_py.compiler.passes.simd.values import Refusal, ramp_parts
from jlayer_py.compiler.procedure import Procedure

#: Code that costs no more than this runs even if no lane needs it, since a test would cost as much.
_CHEAP = 40
#: One lane's endless loop must not keep an earlier lane from raising.
#: This cost, of a second or so, counts as endless.
_PATIENCE = 1 << 32


def register_bits() -> int:
    # Loading LLVM takes a while, so it waits for the first compiled call.
    from jlayer_py.compiler.llvm.target import this_machine

    return this_machine().vector_bits


def with_uniform_loops(procedure: Procedure, body: ir.Body, index: ir.Var) -> ir.Body:
    """`body`, in which a loop runs for as long as any lane needs, and each lane leaves when it is done."""
    divergence = Divergence(body, index)

    def change(node: ir.Statement) -> ir.Statement | ir.Body:
        if runs_alone(node):
            return node
        diverges, outlives = (
            node in divergence.divergent,
            isinstance(node, ir.For) and divergence.outlives(node),
        )
        node, varying_start = (
            node.with_bodies(rewritten),
            isinstance(node, ir.For) and divergence.varies(node.start),
        )
        if outlives and isinstance(node, ir.Loop):
            # Each lane must keep the index at which it left.
            twin = copied(procedure, node, [node.index])
            node = twin.but(body=[ir.Assign(node.index, twin.index), twin.body])
        if not (diverges and isinstance(node, ir.For | ir.While)):
            return node
        with procedure.into(written := ir.Draft()), procedure.labelled("done") as done:
            if isinstance(node, ir.While):
                procedure.add(ir.While(ir.expr(True), [ir.If(~node.test, [ir.Leave(done)]), node.body]))
                return written
            start, stop = procedure.variable("start", node.start), procedure.variable("stop", node.stop)
            body = [ir.If(node.index >= stop, [ir.Leave(done)]), node.body]
            if not varying_start:
                procedure.add(node.but(stop=op("greatest_lane", stop), body=body))
            elif isinstance(node, ir.Loop) and node.is_segmented:
                raise Refusal("its loops over links start at different places")
            else:
                turn, length = procedure.name("turn"), op("greatest_lane", stop - start)
                procedure.add(ir.Check(op("sub_overflows", stop, start), ir.expr(-1)))
                body = [ir.Assign(node.index, op("add_wrapping", start, turn)), body]
                procedure.add(node.but(index=turn, start=ir.expr(0), stop=length, body=body))
        return written

    def rewritten(inner: ir.Body) -> ir.Body:
        return ir.frozen([change(node) for node in ir.flatten(inner)])

    return rewritten(body)


class Vectoriser(Stores):
    """Writes `count` iterations from `base` on. Giving up leaves the block `label`, which `undo` follows."""

    def __init__(
        self,
        procedure: Procedure,
        body: ir.Body,
        index: ir.Var,
        count: int,
        label: str,
        own: Mapping[Expr, int],
    ) -> None:
        self.plain = with_uniform_loops(procedure, body, index)
        super().__init__(procedure, self.plain, index, count, own)
        self.label, self.costs = label, Costs()
        #: Where to go if no lane is active, and the lanes that wait at the end of each open divergent block.
        self.idle, self.arrived = label, dict[str, ir.Var]()
        self.patience, self.has_divergent_loop = procedure.name("patience"), False
        self.top.append(ir.Assign(self.patience, ir.expr(_PATIENCE)))

    def write(self) -> None:
        """Write the body, for the lanes that are `active`."""
        for name in sorted(self.divergence.masked, key=lambda name: name.name):
            self.top.append(ir.Assign(variable := self.variable(name), ir.zero(variable.type)))
        self.procedure.add(self.top)
        self.body(self.plain)

    def give_up(self, bad: Expr) -> None:
        self.exits += 1
        is_due = bad if bad.type is ir.BOOL and self.certain else op("any_lane", self.among_active(bad))
        self.procedure.add(ir.If(is_due, [ir.Leave(self.label)], rarely=True))

    def write_alone(self, block: ir.Block) -> None:
        raise NotImplementedError

    def require_a_lane(self) -> None:
        if not self.certain:
            self.procedure.add(ir.If(~op("any_lane", self.active), [ir.Leave(self.idle)]))
        self.certain = True

    def _effort(self, node: ir.Statement) -> float:
        """What it costs to run a statement for no lane. Only active lanes may decide where control goes."""
        decides = (isinstance(part, ir.For | ir.While | ir.If) for part in ir.walk([node]))
        if any(yes and part not in self.divergence.divergent for yes, part in zip(decides, ir.walk([node]))):
            return _CHEAP + 1
        return self.costs.of([node])

    def body(self, body: ir.Body) -> None:
        nodes, rest = list(ir.flatten(body)), list[float]()
        for at, node in enumerate(nodes):
            if not self.certain:
                rest = rest or list(itertools.accumulate(map(self._effort, nodes[::-1])))[::-1]
                if rest[at] > _CHEAP:
                    self.require_a_lane()
            self.procedure.line = node.line
            self._statement(node)

    def _loses_lanes(self, node: ir.Statement) -> bool:
        """Whether some lanes can jump out of a statement while others go on."""
        return any(isinstance(part, ir.Leave) and part.label in self.arrived for part in ir.walk([node]))

    def _statement(self, node: ir.Statement) -> None:
        procedure, certain, whole = self.procedure, self.certain, self.whole
        match node:
            case ir.Assign(target, value):
                self._assign(target, value)
            case ir.Store():
                self.store(node)
            case ir.Check(bad):
                self.give_up(self.value(bad))
            case ir.Return():
                self.give_up(ir.expr(True))
            case ir.Evaluate(value) if not (isinstance(value, ir.Op) and value.name == "prefetch"):
                self.value(value)
            case ir.If(test, _, orelse, rarely=True):
                self.give_up(self.value(test))
                self.body(orelse)
            case ir.If() if node in self.divergence.divergent:
                self._divergent_if(node)
            case ir.If(test, body, orelse):
                with procedure.if_(self.value(test)) as otherwise:
                    self.body(body)
                self.certain, self.whole = certain, whole
                with procedure.into(otherwise):
                    self.body(orelse)
            case ir.For() | ir.While():
                self._loop(node)
            case ir.Block() if runs_alone(node):
                self.require_a_lane()
                self.write_alone(node)
            case ir.Block() if node in self.divergence.divergent:
                self._divergent_block(node)
            case ir.Block(label, body):
                procedure.add(ir.Block(label, inner := ir.Draft()))
                with procedure.into(inner):
                    self.body(body)
            case ir.Leave(label) if label in self.arrived:
                procedure.assign(self.arrived[label], self.arrived[label] | self.active)
                procedure.assign(self.active, self.spread(False))
            case ir.Leave():
                procedure.add(node)
        stays = not self._loses_lanes(node)
        self.certain, self.whole = certain and stays, whole and stays

    def _assign(self, target: ir.Var, code: Expr) -> None:
        procedure, value = self.procedure, self.value(code)
        if target in self.divergence.ends:
            varies = isinstance(value.type, ir.Lanes)
            value = op("least_lane", select(self.active, value, ir.MAX)) if varies else value
        elif target in self.divergence.private and not self.divergence.is_private(code):
            raise Refusal("it chooses between arrays")
        elif target in self.formulas.definitions and target in self.divergence.varying:
            if usual := self.mostly(code):
                self.shared[target] = (
                    procedure.variable("mostly", usual[0]),
                    procedure.variable("differ", usual[1]),
                )
            if parts := ramp_parts(value):
                first, step = procedure.variable(target.name, parts[0]), parts[1]
                step = step if isinstance(step, ir.Literal) else procedure.variable("step", step)
                self.names[target] = op("ramp", first, step, gives=self.spread(0).type)
                return
        variable = self.variable(target)
        if target in self.divergence.masked:
            value = select(self.active, value, variable)
        procedure.assign(variable, self.spread(value) if isinstance(variable.type, ir.Lanes) else value)

    @contextlib.contextmanager
    def _region(self) -> Iterator[None]:
        """Code that is skipped from the point where no lane is left in it."""
        outer = self.idle
        with self.procedure.labelled("idle") as self.idle:
            yield
        self.idle = outer

    def _divergent_if(self, node: ir.If) -> None:
        procedure, test = self.procedure, self.procedure.variable("test", self.value(node.test))
        entered, ends = procedure.variable("entered", self.active), []
        for arm, takes in ((node.body, test), (node.orelse, ~test)):
            procedure.assign(self.active, select(entered, takes, False))
            self.certain = self.whole = False
            with self._region():
                self.body(arm)
            ends.append(procedure.variable("through", self.active))
        procedure.assign(self.active, ends[0] | ends[1] if self._loses_lanes(node) else entered)

    def _divergent_block(self, node: ir.Block) -> None:
        procedure = self.procedure
        entered = procedure.variable("entered", self.active)
        self.arrived[node.label] = procedure.variable("arrived", self.spread(False))
        with self._region():
            self.body(node.body)
        arrived = self.arrived.pop(node.label)
        procedure.assign(self.active, self.active | arrived if self._loses_lanes(node) else entered)

    def _wait(self, cost: ir.Operand) -> None:
        self.procedure.assign(self.patience, op("sub_wrapping", self.patience, cost))

    def _loop(self, loop: ir.For | ir.While) -> None:
        procedure, loses = self.procedure, self._loses_lanes(loop)
        written = loop.with_reads(self.value).with_bodies(lambda _: ir.Draft())
        may_be_endless = isinstance(loop, ir.While) or (
            isinstance(loop, ir.Loop) and not is_brief(loop.but(body=()))
        )
        if isinstance(written, ir.For):
            written = written.but(index=self.variable(written.index), hint=ir.Hint.LANES)
        if isinstance(loop, ir.Loop) and isinstance(written, ir.Loop):
            self.names |= {loop.first: written.first, loop.end: written.end}
            written = written.but(usual=())
        self.whole &= not loses
        self.exits_before_loop.append(self.exits)
        cost = int(self.costs.of(loop.body)) + 1
        if isinstance(written, ir.For) and not (may_be_endless or self.whole):
            length = op("max", op("sub_wrapping", written.stop, written.start), 0)
            self._wait(op("mul_wrapping", length, cost))
        procedure.add(written)
        for name in ("head", "body") if isinstance(loop, ir.Loop) else ("body",):
            with procedure.into(getattr(written, name)):
                if name == "body" and may_be_endless and not self.whole:
                    self.has_divergent_loop = True
                    self._wait(cost)
                    self.give_up(self.patience < 0)
                self.body(getattr(loop, name))
                self.require_a_lane()
        self.exits_before_loop.pop()
