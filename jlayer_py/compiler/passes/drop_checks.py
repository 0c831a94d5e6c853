"""Dropping the checks and branches that the ranges of integers settle."""

from collections.abc import Mapping

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.ranges import CHOICES, Range, Ranges, common
from jlayer_py.compiler.procedure import Procedure


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    return Simplifier.of_kernel(procedure).body(body)


class Simplifier:
    """Rewrites statements in order, knowing the ranges at each. Other passes extend it."""

    def __init__(self, procedure: Procedure, ranges: Ranges) -> None:
        self.procedure, self.ranges = procedure, ranges
        #: For each open block: how many maps of ranges lie outside it, and the paths that leave it.
        self.blocks: dict[str, tuple[int, list[Mapping[ir.Var, Range]]]] = {}
        self.reachable = True

    @classmethod
    def of_kernel(cls, procedure: Procedure) -> "Simplifier":
        return cls(procedure, Ranges(procedure.bounds, [*ir.PARAMETERS, *procedure.inputs.values()]))

    def body(self, body: ir.Body) -> tuple[ir.Statement, ...]:
        with self.procedure.into(written := ir.Draft()):
            for node in ir.flatten(body):
                if self.reachable:
                    self.statement(node)
        return tuple(ir.flatten(written))

    def simplified(self, code: ir.Expr) -> tuple[ir.Expr, Range]:
        parts = [self.simplified(operand) for operand in code.operands]
        if parts:
            code = code.with_operands(tuple(part for part, _ in parts))
        values = self.ranges.of_node(code, [values for _, values in parts])
        if values[0] == values[1] and code.type in (ir.INT, ir.BOOL) and not code.has(ir.Effect.CHANGE):
            return ir.expr(bool(values[0]) if code.type is ir.BOOL else values[0]), values
        if isinstance(code, ir.Op):
            if code.name in CHOICES and isinstance(test := code.args[0], ir.Literal):
                return parts[1 if test.value else 2]
            if code.name == "wrapped" and parts[0][1][0] >= 0:
                return parts[0]
            return self.operation(code, [values for _, values in parts], values), values
        return code, values

    def operation(self, code: ir.Op, operands: list[Range], result: Range) -> ir.Expr:
        return code

    def expression(self, code: ir.Expr) -> ir.Expr:
        return self.simplified(code)[0]

    def statement(self, node: ir.Statement) -> None:
        add = self.procedure.add
        if isinstance(node, ir.Assign):
            value, values = self.simplified(node.value)
            self.ranges.set(node.target, values)
            add(node if value is node.value else node.but(value=value))
        elif isinstance(node, ir.Check):
            if (bad := self.expression(node.bad)) != ir.expr(False):
                self.check(node if bad is node.bad else node.but(bad=bad))
        elif isinstance(node, ir.If):
            self.branch(node.with_reads(self.expression))
        elif isinstance(node, ir.For):
            self.loop(node.with_reads(self.expression))
        elif isinstance(node, ir.While):
            add(self.repeated(node, []))
        elif isinstance(node, ir.Block):
            add(node.but(body=self.labelled(node.label, node.body)))
        else:
            add(node.with_reads(self.expression))
            self.reachable = not isinstance(node, ir.Leave | ir.Return)
            if isinstance(node, ir.Leave) and node.label in self.blocks:
                self.leave(node.label)

    def check(self, node: ir.Check) -> None:
        self.procedure.add(node)

    def assume(self, test: ir.Expr) -> None:
        """Go on in a branch where `test` holds."""

    def branch(self, node: ir.If) -> None:
        if isinstance(node.test, ir.Literal):
            self.procedure.add(self.body(node.body if node.test.value else node.orelse))
            return
        arms, paths = {}, []
        for name, arm in node.bodies.items():
            self.reachable = True
            with self.ranges.aside() as path:
                if name == "body":
                    self.assume(node.test)
                arms[name] = self.body(arm)
            paths += [path] if self.reachable else []
        self.procedure.add(node.but(**arms))
        self.ranges.join(paths)
        self.reachable = bool(paths)

    def leave(self, label: str) -> None:
        outside, paths = self.blocks[label]
        within = self.ranges.known.maps[:-outside]
        paths.append({variable: values for known in reversed(within) for variable, values in known.items()})

    def labelled(self, label: str, body: ir.Body) -> ir.Body:
        self.blocks[label] = len(self.ranges.known.maps), []
        with self.ranges.aside():
            body = self.body(body)
            if self.reachable:
                self.leave(label)
        paths = self.blocks.pop(label)[1]
        self.ranges.join(paths)
        self.reachable = bool(paths)
        return body

    def loop(self, loop: ir.For) -> None:
        start, stop = self.ranges.of(loop.start), self.ranges.of(loop.stop)
        if not isinstance(loop, ir.Loop):
            steps = self.ranges.of(loop.step)
            self.procedure.add(self.repeated(loop, [(loop.index, (start[0], stop[1]))] * (steps[0] > 0)))
            return
        values = common((start[0], stop[1]), (ir.MIN, start[1] + loop.most))
        known = [(variable, values) for variable in (loop.index, loop.first, loop.end)]
        self.procedure.add(self.repeated(loop, known))

    def repeated(self, loop: ir.For | ir.While, known: list[tuple[ir.Var, Range]]) -> ir.Statement:
        """A loop, at whose head nothing is known of the variables that it carries."""
        carried = [variable for variable in ir.assigned([loop]) if variable in self.ranges.known]
        self.ranges.forget(carried)
        with self.ranges.aside():
            for variable, values in known:
                self.ranges.set(variable, values)
            changed = self.segment(loop) if isinstance(loop, ir.Loop) else loop.with_bodies(self.body)
        self.reachable = not (isinstance(loop, ir.While) and loop.test == ir.expr(True))
        return changed

    def segment(self, loop: ir.Loop) -> ir.Loop:
        if loop.resume:
            return loop
        head = self.body(loop.head)
        return loop.but(head=head, before=self.labelled(loop.label, loop.before), body=self.body(loop.body))
