"""A speculative version of each innermost loop.

A check that can branch to an error stops a loop from vectorising. The speculative version has none: it makes
what checks it can before each segment, and defers the others. If one of those would have failed, its writes
are undone and the exact version runs the segment again, raising at the very element where Python would.
"""

import contextlib

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.formulas import Formulas
from jlayer_py.compiler.analysis.shape import escapes, features, is_short
from jlayer_py.compiler.passes import draws, early_loads, hints
from jlayer_py.compiler.passes.dead_code import needed, tidied
from jlayer_py.compiler.passes.deferring import Abandon, Deferrer
from jlayer_py.compiler.passes.drop_checks import Simplifier
from jlayer_py.compiler.passes.editing import BLOCK, LONG_BLOCK, MOST_STATEMENTS
from jlayer_py.compiler.passes.unrolling import usual_body
from jlayer_py.compiler.procedure import PRIVATE, Procedure

_MOST_UNDONE = 24


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    return _Speculator.of_kernel(procedure).body(body)


class _Speculator(Simplifier):
    def segment(self, loop: ir.Loop) -> ir.Loop:
        if loop.resume:
            return loop
        loop = loop.but(head=self.body(loop.head), before=self.body(loop.before))
        if len(ir.walk(loop.body)) > MOST_STATEMENTS:
            return loop.but(body=self.body(loop.body))
        usual = usual_body(self.procedure, self.ranges, loop) if loop.usual else None
        for attempt in (self.deferred, self.unrolled):
            with contextlib.suppress(Abandon), self.procedure.into(version := ir.Draft()):
                longest = min(attempt(loop, usual), loop.longest)
                return loop.but(
                    before=ir.frozen([loop.before, version]), longest=longest, hint=ir.Hint.SCALAR
                )
        return loop.but(body=self.body(loop.body))

    def unrolled(self, loop: ir.Loop, usual: ir.Body | None) -> int:
        """A stencil gains even if its checks must stay."""
        if usual is None:
            raise Abandon
        with self.procedure.if_(~ir.any_in_turn(*(name.ne(value) for name, value in loop.usual))):
            body = early_loads.hoisted(self.procedure, loop, usual)
            self.procedure.add(_over_segment(loop, body, ir.Hint.SCALAR), ir.Leave(loop.label))
        return LONG_BLOCK

    def deferred(self, loop: ir.Loop, usual: ir.Body | None) -> int:
        procedure, body = self.procedure, loop.body if usual is None else usual
        found = features(body)
        if is_short(loop) or "part" in found or ("check" not in found and usual is None) or escapes(body):
            raise Abandon
        if {"call", "return", "loop"} & found or ("scattered" in found and "maths" not in found):
            raise Abandon
        ahead = draws.Ahead.of(procedure, loop, body) if "draw" in found else None
        if "draw" in found and ahead is None:
            raise Abandon
        version = Deferrer(procedure, self.ranges, loop, ahead.body if ahead else body)
        longest = min(
            [BLOCK if version.has_deferred or ahead else LONG_BLOCK, *(s.longest for s in version.sums)]
        )
        if not longest:
            raise Abandon
        objections = [name.ne(value) for name, value in loop.usual if usual is not None]
        objections += [*version.objections, *(ir.low_bits(s.total, 62).ne(s.total) for s in version.sums)]
        if ahead and version.has_deferred:
            if not ahead.can_rewind():
                raise Abandon
            objections += ahead.objections()
            ahead.prepare_rewinding(self.setup)
        with procedure.if_(~ir.any_in_turn(*objections)):
            self.attempt(loop, version, ahead, ir.Hint.VECTOR if usual else hints.for_body(version.result))
        return longest

    def attempt(self, loop: ir.Loop, version: Deferrer, ahead: draws.Ahead | None, hint: ir.Hint) -> None:
        procedure, body = self.procedure, version.result
        for total in version.sums:
            body, part = total.rewritten(body), total.partial(total.total)
            assert isinstance(part, ir.Var)
            procedure.assign(part, ir.zero(total.type))
        if ahead:
            ahead.draw(may_rewind=version.has_deferred)
        if "maths" in features(body) and not version.carried:
            _skip_if_idle(procedure, loop, body, version.flag)
        saves, undo = _prepare_undo(procedure, loop, version) if version.has_deferred else ((), ())
        if loop.over_units:
            body = early_loads.hoisted(procedure, loop, body)
        procedure.add(_over_segment(loop, [saves, body], hint))
        with procedure.if_(~version.flag if version.has_deferred else True):
            for total in version.sums:
                procedure.assign(total.total, total.total + ir.convert(total.partial(total.total), ir.INT))
            procedure.add(ir.Leave(loop.label))
        procedure.add(undo)
        if ahead and version.has_deferred:
            ahead.rewind()

    def loop(self, loop: ir.For) -> None:
        self.setup = self.procedure.place()
        super().loop(loop)


def _over_segment(loop: ir.Loop, body: ir.Body, hint: ir.Hint) -> ir.For:
    return ir.For(loop.index, loop.first, loop.end, body, hint, line=loop.line)


def _writes(body: ir.Body) -> bool:
    return any(isinstance(node, ir.Store | ir.Evaluate) for node in ir.walk(body))


def _skip_if_idle(procedure: Procedure, loop: ir.Loop, body: ir.Body, flag: ir.Var) -> None:
    """Skip a segment in which no iteration enters a branch that writes.

    SIMD computes a branch for every lane, which wastes costly maths where few iterations need it.
    """
    scan: ir.Draft = []
    for node in ir.flatten(body):
        if not _writes([node]):
            scan.append(node)
        elif isinstance(node, ir.If) and not _writes(node.orelse):
            scan += [ir.Assign(flag, flag | node.test), node.but(body=())]
        else:
            return
    scan = [*tidied(scan, needed(scan, frozenset([flag])))]
    if "maths" not in features(scan):
        procedure.assign(flag, False)
        procedure.add(_over_segment(loop, scan, ir.Hint.VECTOR))
        with procedure.if_(~flag):
            procedure.add(ir.Leave(loop.label))


def _prepare_undo(procedure: Procedure, loop: ir.Loop, version: Deferrer) -> tuple[ir.Body, ir.Body]:
    """The statements that keep what an iteration will overwrite, and those that put it all back."""
    formulas: Formulas = version.formulas
    places: dict[ir.Expr, ir.Store] = {}
    for store in ir.walk(version.result):
        if isinstance(store, ir.Store) and not store.fills:
            if isinstance(made := formulas.resolved(store.pointer), ir.Op) and made.name == "stack":
                continue
            pointer, index = formulas.invariant(store.pointer), formulas.moving(store.index)
            if pointer is None or index is None or len(places) == _MOST_UNDONE:
                raise Abandon
            places[ir.load(pointer, index, store.alias_class)] = store.but(pointer=pointer, index=index)
    procedure.assign(version.flag, False)
    summed = {total.total for total in version.sums}
    undo: ir.Draft = [
        ir.Assign(variable, procedure.variable(f"old_{variable.name}", variable))
        for variable in version.carried
        if variable not in summed
    ]
    saves, restores, slot = ir.Draft(), ir.Draft(), loop.index - loop.first
    for old, store in places.items():
        assert isinstance(store.pointer.type, ir.Pointer)
        log = procedure.private_stack("old", BLOCK, store.pointer.type.element)
        saves.append(ir.Store(log, slot, old, PRIVATE))
        restores.append(store.but(value=ir.load(log, slot, PRIVATE)))
    if restores:
        undo.append(ir.For(loop.index, loop.end - 1, loop.first - 1, restores, ir.Hint.SCALAR, ir.expr(-1)))
    return saves, undo
