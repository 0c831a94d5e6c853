"""Checking that a kernel keeps the rules of the IR, on which the passes and the back end rely."""

from collections.abc import Sequence

from jlayer_py.compiler.ir.expressions import (
    MAX,
    MIN,
    PARAMETERS,
    Expr,
    Literal,
    Load,
    Malformed,
    Op,
    Var,
    load,
    op,
)
from jlayer_py.compiler.ir.operations import OPERATIONS
from jlayer_py.compiler.ir.printer import show
from jlayer_py.compiler.ir.statements import (
    Assign,
    Block,
    Body,
    Check,
    For,
    If,
    Leave,
    Loop,
    Return,
    Statement,
    Store,
    While,
)
from jlayer_py.compiler.ir.types import BOOL, INT, Type

#: The variables that have a value on every path to a point, or None if no path leads there.
_Assigned = frozenset[Var] | None


def verify(body: Body, given: Sequence[Var] = ()) -> None:
    """Raise `Malformed` unless types agree, no variable is read before it is set, and every path returns."""
    if _Verifier([*PARAMETERS, *given]).body(body, frozenset([*PARAMETERS, *given])) is not None:
        raise Malformed("the kernel can end without a return")


def _meet(*paths: _Assigned) -> _Assigned:
    reached = [path for path in paths if path is not None]
    return frozenset.intersection(*reached) if reached else None


class _Verifier:
    def __init__(self, given: Sequence[Var]) -> None:
        self.types = {variable: variable.type for variable in given}
        #: For each open block, the paths that leave it.
        self.exits: dict[str, list[_Assigned]] = {}

    def body(self, body: Body, assigned: _Assigned) -> _Assigned:
        if not isinstance(body, tuple) or not all(isinstance(node, Statement) for node in body):
            raise Malformed("a body is not a flat tuple")
        for node in body:
            if assigned is None:
                break
            for code in node.reads:
                self.expression(code, assigned)
            assigned = self.statement(node, assigned)
        return assigned

    def expression(self, code: Expr, assigned: frozenset[Var]) -> None:
        for part in code.walk():
            if isinstance(part, Var):
                if part not in assigned:
                    raise Malformed(f"{part.name} may be read before it is set")
                _require(part, self.types[part])
            elif isinstance(part, Op):
                stated = part.type if OPERATIONS[part.name].gives is None else None
                _require(part, op(part.name, *part.args, gives=stated).type)
            elif isinstance(part, Load):
                _require(part, load(part.pointer, part.index).type)
            elif isinstance(part, Literal) and part.type is INT and not MIN <= part.value <= MAX:
                raise Malformed(f"{part.value} needs more than 64 bits")

    def statement(self, node: Statement, assigned: frozenset[Var]) -> _Assigned:
        match node:
            case Assign(target, value):
                _require(target, self.types.setdefault(target, value.type))
                _require(value, target.type)
                return assigned | {target}
            case Store(pointer, index, value):
                _require(value, load(pointer, index).type)
            case Return(value):
                _require(value, INT)
                return None
            case Check(bad, failure):
                _require(bad, BOOL)
                _require(failure, INT)
            case If(test, body, orelse):
                _require(test, BOOL)
                return _meet(self.body(body, assigned), self.body(orelse, assigned))
            case While(test, body):
                _require(test, BOOL)
                self.body(body, assigned)
                return None if isinstance(test, Literal) and test.value else assigned
            case For(index, start, stop, body, _, step):
                for code in (index, start, stop, step):
                    _require(code, self.types.setdefault(index, INT))
                if isinstance(node, Loop):
                    self.types |= {node.first: INT, node.end: INT}
                    self.exits[node.label] = []
                    assigned_within = self.body((*node.head, *node.before), assigned | {node.first, node.end})
                    del self.exits[node.label]
                    self.body((*node.prefetches, *body), assigned_within and assigned_within | {index})
                else:
                    self.body(body, assigned | {index})
            case Block(label, body):
                if label in self.exits:
                    raise Malformed(f"the block {label} lies inside another of that name")
                self.exits[label] = []
                return _meet(self.body(body, assigned), *self.exits.pop(label))
            case Leave(label):
                if label not in self.exits:
                    raise Malformed(f"there is no block {label} to leave")
                self.exits[label].append(assigned)
                return None
        return assigned


def _require(code: Expr, wanted: Type) -> None:
    if code.type != wanted:
        raise Malformed(f"{show(code)} is of type {code.type}, where {wanted} is needed")
