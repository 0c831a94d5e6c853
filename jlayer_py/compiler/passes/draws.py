"""Making a segment's random draws ahead of its units, which leaves their loop free to vectorise.

That keeps the stream as it was if every unit makes the same draws, whatever its fields hold.
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import features, reached
from jlayer_py.compiler.passes.editing import BLOCK, unit_loop
from jlayer_py.compiler.procedure import PRIVATE, Procedure
from jlayer_py.compiler.runtime.protocol import RESTORE_GENERATOR, SAVE_GENERATOR

#: Saving a generator's state takes Python a few microseconds, which fewer units would not repay.
_WORTH_SAVING = 1024


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    """If a unit can fail, later ones must not have drawn. `speculate` deals with such loops."""

    def change(loop: ir.Loop) -> ir.Loop:
        can_fail = not {"check", "return"}.isdisjoint(features(loop.body))
        if can_fail or (ahead := Ahead.of(procedure, loop, loop.body)) is None:
            return loop
        with procedure.into(before := ir.Draft(loop.before)):
            ahead.draw(may_rewind=False)
        return loop.but(before=before, body=ahead.body, longest=min(loop.longest, BLOCK))

    return unit_loop(body, change)


def _is_draw(node: ir.Statement) -> bool:
    return isinstance(node, ir.Assign) and isinstance(node.value, ir.Op) and node.value.name == "draw"


class Ahead:
    """`body` reads from arrays on the stack what `draw` has put there."""

    def __init__(
        self, procedure: Procedure, loop: ir.Loop, body: ir.Body, draws: dict[ir.Var, ir.Expr]
    ) -> None:
        self.procedure, self.loop, self.draws = procedure, loop, draws
        self.arrays = {name: procedure.name("draws", ir.Pointer(f"{name.type}64")) for name in draws}
        self.generators = list(dict.fromkeys(draw.operands[0] for draw in draws.values()))
        #: The unit before whose draws the generators were saved, or -1.
        self.saved_at = procedure.name("saved_at")

        def change(node: ir.Statement) -> ir.Statement:
            if isinstance(node, ir.Assign) and node.target in draws:
                return node.but(value=ir.load(self.arrays[node.target], loop.index - loop.first, PRIVATE))
            return node

        self.body = ir.rewritten(body, change)

    @classmethod
    def of(cls, procedure: Procedure, loop: ir.Loop, body: ir.Body) -> "Ahead | None":
        """None unless this is the loop over units, and each of them makes the same draws."""
        everywhere = sum(map(_is_draw, ir.walk(body)))
        if not (loop.over_units and everywhere):
            return None
        formulas, draws = Formulas(body, loop.index), dict[ir.Var, ir.Expr]()
        for node, tests in reached(body):
            if isinstance(node, ir.Assign) and _is_draw(node) and not tests:
                operands = [formulas.invariant(operand) for operand in node.value.operands]
                if all(operand is not None and not operand.has(ir.Effect.TRAP) for operand in operands):
                    draws[node.target] = node.value.with_operands(tuple(filter(None, operands)))
        return cls(procedure, loop, body, draws) if len(draws) == everywhere else None

    def draw(self, may_rewind: bool) -> None:
        procedure, loop = self.procedure, self.loop
        if may_rewind:
            with procedure.if_(self.saved_at < 0):
                self._ask(SAVE_GENERATOR)
                procedure.assign(self.saved_at, loop.first)
        for array in self.arrays.values():
            procedure.assign(array, ir.op("stack", BLOCK + 8, gives=array.type))
        with procedure.for_(loop.index, loop.first, loop.end, hint=ir.Hint.SCALAR):
            for name, draw in self.draws.items():
                procedure.store(self.arrays[name], loop.index - loop.first, draw, PRIVATE)

    def can_rewind(self) -> bool:
        """Whether earlier segments drew just as this one does, so that their draws can be made again."""
        general, per_segment = (
            Ahead.of(self.procedure, self.loop, self.loop.body),
            set(ir.assigned(self.loop.head)),
        )
        draws = list(self.draws.values())
        if general is None or list(general.draws.values()) != draws:
            return False
        return all(per_segment.isdisjoint(draw.variables) for draw in draws)

    def objections(self) -> list[ir.Expr]:
        assert self.procedure.sweep
        return [self.procedure.sweep.count < _WORTH_SAVING]

    def prepare_rewinding(self, setup: ir.Draft) -> None:
        setup.append(ir.Assign(self.saved_at, ir.expr(-1)))

    def rewind(self) -> None:
        """Take back the segment's draws: go back to the saved state, and make the earlier draws again."""
        procedure = self.procedure
        self._ask(RESTORE_GENERATOR)
        with procedure.for_(self.loop.index, self.saved_at, self.loop.first, hint=ir.Hint.SCALAR):
            for draw in self.draws.values():
                procedure.evaluate(draw)
        procedure.assign(self.saved_at, -1)

    def _ask(self, request: int) -> None:
        for generator in self.generators:
            self.procedure.stop_if(self.procedure.ask(request, generator, turn=self.loop.first) < 0)
