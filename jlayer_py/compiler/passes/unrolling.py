"""The body of a loop over a stencil, for the usual segment: one whose units have all of their links."""

import collections

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.ranges import Ranges
from jlayer_py.compiler.passes.dead_code import tidied
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.editing import copied, replaced
from jlayer_py.compiler.procedure import Procedure

_ALWAYS, _MOST_COPIES = 9, 128


def usual_body(
    procedure: Procedure, ranges: Ranges, loop: ir.Loop, keeps_loops: bool = False
) -> ir.Body | None:
    """The body with the loops over those links written out. None if any remain, unless it `keeps_loops`."""
    with ranges.aside():
        for variable, value in loop.usual:
            ranges.set(variable, (value, value))
        unroller = _Unroller(procedure, ranges, loop, keeps_loops)
        body = unroller.body(loop.body)
    has_loop = unroller.has_loop or any(isinstance(node, ir.While) for node in ir.walk(body))
    return None if has_loop and not keeps_loops else tidied(body, set(ir.assigned(body)))


def _count_reads(body: ir.Body) -> collections.Counter[ir.Var]:
    return collections.Counter(
        name for node in ir.walk(body) for code in node.reads for name in code.variables
    )


class _Unroller(Simplifier):
    def __init__(self, procedure: Procedure, ranges: Ranges, units: ir.Loop, keeps_loops: bool) -> None:
        super().__init__(procedure, ranges)
        self.lengths, self.copies, self.has_loop = {value for _, value in units.usual}, 1, False
        self.reads, self.keeps_loops = _count_reads(units.body), keeps_loops

    def loop(self, loop: ir.For) -> None:
        match loop:
            case ir.Loop(start=ir.Literal(start), stop=ir.Literal(stop), is_segmented=False) if (
                (count := max(int(stop - start), 1)) <= _ALWAYS or count in self.lengths
            ) and count * self.copies <= _MOST_COPIES:
                self.copies *= count
                for index in range(int(start), int(stop)):
                    self.procedure.add(
                        self.body([ir.Assign(loop.index, ir.expr(index)), self._iteration(loop, index)])
                    )
                self.copies //= count
            case _ if self.keeps_loops:
                super().loop(loop)
            case _:
                self.has_loop, self.reachable = True, False

    def _iteration(self, loop: ir.Loop, index: int) -> ir.Body:
        """Each copy gets variables of its own, in place of those that nothing outside the loop reads."""
        within = _count_reads(loop.body)
        targets = set(ir.assigned(loop.body))
        own = [name for name in targets if name not in self.ranges.known and within[name] == self.reads[name]]
        twin = copied(self.procedure, loop, own)
        self.reads.update({new: count for new, count in _count_reads(twin.body).items() if new not in within})
        at = ir.expr(index)
        return replaced(
            twin.body, lambda code: at if isinstance(code, ir.Var) and code == loop.index else code
        )
