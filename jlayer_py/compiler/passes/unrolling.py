"""The body of the loop over units, with its short loops written out, those over a stencil among them."""

import collections

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.ranges import Ranges
from jlayer_py.compiler.passes import sums
from jlayer_py.compiler.passes.dead_code import tidied
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.editing import MOST_STATEMENTS, copied, replaced
from jlayer_py.compiler.procedure import Procedure

_ALWAYS, _MOST_COPIES = 9, 128


def unrolled_body(procedure: Procedure, ranges: Ranges, loop: ir.Loop) -> ir.Body:
    """It serves every segment: a link that some units lack is under a test."""
    with ranges.aside():
        body = _Unroller(procedure, ranges, loop).body(loop.body)
    return tidied(body, set(ir.assigned(body)))


def usual_body(procedure: Procedure, ranges: Ranges, loop: ir.Loop) -> ir.Body | None:
    """The same for a segment whose units have all of their links, or None if it would still have a loop."""
    with ranges.aside():
        for variable, value in loop.usual:
            ranges.set(variable, (value, value))
        body = unrolled_body(procedure, ranges, loop)
    return None if any(isinstance(node, ir.For | ir.While) for node in ir.walk(body)) else body


def _count_reads(body: ir.Body) -> collections.Counter[ir.Var]:
    return collections.Counter(
        name for node in ir.walk(body) for code in node.reads for name in code.variables
    )


class _Unroller(Simplifier):
    def __init__(self, procedure: Procedure, ranges: Ranges, units: ir.Loop) -> None:
        super().__init__(procedure, ranges)
        self.lengths, self.copies = {value for _, value in units.usual}, 1
        self.reads = _count_reads(units.body)

    def loop(self, loop: ir.For) -> None:
        start, (surely, stop) = self.ranges.of(loop.start), self.ranges.of(loop.stop)
        count = max(stop - start[0], 1)
        if not (
            isinstance(loop, ir.Loop)
            and not loop.is_segmented
            and start[0] == start[1]
            and (count in self.lengths or (count <= _ALWAYS and surely == stop))
            and count * self.copies <= _MOST_COPIES
            and count * self.copies * len(ir.walk(loop.body)) <= MOST_STATEMENTS
        ):
            super().loop(loop)
            return
        self.copies *= count
        loop = sums.in_order(loop)  # it has too few terms to be grouped
        rest: ir.Body = ()
        for index in reversed(range(start[0], stop)):
            rest = [ir.Assign(loop.index, ir.expr(index)), self._iteration(loop, index), rest]
            rest = rest if index < surely else [ir.If(loop.stop > index, rest)]
        self.procedure.add(self.body(rest))
        self.copies //= count

    def _iteration(self, loop: ir.Loop, index: int) -> ir.Body:
        """Each copy gets variables of its own, in place of those that nothing outside the loop reads."""
        within, at = _count_reads(loop.body), ir.expr(index)
        own = [
            n
            for n in set(ir.assigned(loop.body))
            if n not in self.ranges.known and within[n] == self.reads[n]
        ]
        twin = copied(self.procedure, loop, own)
        self.reads.update({new: count for new, count in _count_reads(twin.body).items() if new not in within})
        return replaced(
            twin.body, lambda code: at if isinstance(code, ir.Var) and code == loop.index else code
        )
