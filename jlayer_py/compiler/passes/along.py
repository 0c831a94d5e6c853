"""Working out several terms of one unit's sums at once, with one link to a SIMD lane.

A grouped sum has a partial sum in each lane. A sum that must go in order still gains if its terms are costly:
they are worked out together, and then added in turn. LLVM sees to the loops that have no sum of floats.
"""

import contextlib

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.costs import is_costly
from jlayer_py.compiler.analysis.shape import escapes, features, is_short
from jlayer_py.compiler.ir import Expr, op, select
from jlayer_py.compiler.passes.dead_code import needed, tidied
from jlayer_py.compiler.passes.editing import renamed
from jlayer_py.compiler.passes.partial_sums import Sum
from jlayer_py.compiler.passes.simd.control import Vectoriser, register_bits
from jlayer_py.compiler.passes.simd.values import Refusal
from jlayer_py.compiler.procedure import PRIVATE, Procedure
from jlayer_py.storage.sums import PARTS


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    seen: set[ir.Var] = set()

    def change(node: ir.Statement) -> ir.Statement:
        if isinstance(node, ir.Loop) and node.resume:
            return node
        if isinstance(node, ir.Loop) and not node.over_units and _suits(node):
            carried = sorted(seen.intersection(ir.assigned(node.body)), key=lambda name: name.name)
            with contextlib.suppress(Refusal), procedure.into(before := ir.Draft()):
                resume = _Terms(procedure, node, carried).write()
                return node.but(before=ir.frozen(before), resume=resume, hint=ir.Hint.SCALAR)
        seen.update([node.target] if isinstance(node, ir.Assign) else [])
        return node.with_bodies(lambda inner: tuple(map(change, ir.flatten(inner))))

    body, procedure.line = tuple(map(change, ir.flatten(body))), None
    return body


def _suits(loop: ir.Loop) -> bool:
    found = features(loop.body)
    if is_short(loop) or {"loop", "call", "draw"} & found or escapes(loop.body):
        return False
    return is_costly(loop.body) or ("part" in found and not {"scattered", "strided"} & found)


class _Terms:
    """`body` only works out a term for each sum. `totals` and `parts` say what each is to be added to."""

    def __init__(self, procedure: Procedure, loop: ir.Loop, carried: list[ir.Var]) -> None:
        self.procedure, self.loop = procedure, loop
        self.totals: dict[ir.Var, ir.Var] = {}
        self.parts: dict[ir.Var, ir.Store] = {}
        body: ir.Body = ir.rewritten(loop.body, self._without_parts)
        for total in carried:
            body = self._without_sum(body, total)
        terms = [*self.totals, *self.parts]
        if not terms:
            raise Refusal
        # Adding -0.0 changes no number.
        body = ir.frozen([[ir.Assign(term, ir.expr(-0.0)) for term in terms], body])
        self.body = tidied(body, needed(body, frozenset(terms)))
        self.count = PARTS if self.parts else register_bits() // 64

    def _without_parts(self, node: ir.Statement) -> ir.Statement:
        if not (isinstance(node, ir.Store) and getattr(node.index, "name", "") == "part"):
            return node
        self.parts[term := self.procedure.name("term", ir.FLOAT)] = node
        return ir.Assign(term, node.value.operands[1], line=node.line)

    def _without_sum(self, body: ir.Body, total: ir.Var) -> ir.Body:
        """If an iteration adds to `total` once at most, and does no more with it, start it from nothing."""
        chain, nodes = Sum.of(total, body), ir.walk(body)
        if total.type is not ir.FLOAT or not all(map(chain.is_kept_to, nodes)):
            raise Refusal
        steps = (node for node in nodes if isinstance(node, ir.Assign) and node.target in chain.family)
        if (added := sum(len(chain.terms(step.value) or ()) for step in steps)) > 1:
            raise Refusal
        if not added:
            return ir.rewritten(
                body, lambda node: () if getattr(node, "target", None) in chain.family else node
            )
        self.totals[term := self.procedure.name("term", ir.FLOAT)] = total
        return renamed(body, {total: term})

    def write(self) -> ir.Var:
        procedure, loop, count = self.procedure, self.loop, self.count
        resume = procedure.variable("resume", loop.first)
        with procedure.labelled("lanes") as label:
            with procedure.while_(resume < loop.end):
                if not self.parts:
                    self._block(label, resume, resume, whole=False)
                elif not loop.head:
                    self._block(label, resume, resume, whole=True)
                else:
                    # A run of links can start and end in the middle of a block.
                    base = procedure.variable("block", resume - (resume - loop.start & count - 1))
                    with procedure.if_(base.ne(resume) | (loop.end - base < count)):
                        self._block(label, resume, base, whole=False)
                    with procedure.while_(loop.end - resume >= count):
                        self._block(label, resume, resume, whole=True)
            procedure.add(ir.Leave(loop.label))
        return resume

    def _add_in_turn(self, lanes: Vectoriser, start: Expr, stop: Expr) -> None:
        procedure, rooms = self.procedure, {}
        for term, total in self.totals.items():
            rooms[total] = procedure.variable("terms", op("stack", self.count, gives=ir.Pointer("float64")))
            procedure.store(rooms[total], lanes.numbers, lanes.spread(lanes.value(term)), PRIVATE)
        with procedure.for_(lane := procedure.name("lane"), start, stop, hint=ir.Hint.SCALAR):
            for total, room in rooms.items():
                procedure.assign(total, total + ir.load(room, lane, PRIVATE))

    def _block(self, label: str, resume: ir.Var, base: Expr, whole: bool) -> None:
        procedure, loop = self.procedure, self.loop
        lanes = Vectoriser(procedure, self.body, loop.index, self.count, label, {})
        lanes.whole, numbers = whole, lanes.numbers
        procedure.assign(lanes.base, base)
        length = procedure.variable("length", op("min", op("sub_wrapping", loop.end, base), self.count))
        due = lanes.spread(True) if whole else (numbers >= resume - base) & (numbers < length)
        procedure.assign(lanes.active, due := procedure.variable("due", due))
        lanes.write()
        if any(
            isinstance(node, ir.Store) and not lanes.divergence.is_private(node.pointer)
            for node in ir.walk(lanes.plain)
        ):
            raise Refusal
        if self.totals:
            self._add_in_turn(lanes, resume - base, length)
        for term, store in self.parts.items():
            sums = ir.load(store.pointer, numbers, PRIVATE) + select(due, lanes.value(term), -0.0)
            procedure.store(store.pointer, numbers, sums, PRIVATE)
        procedure.assign(resume, lanes.base + (self.count if whole else length))
