"""Putting a value of a loop's body in terms of what is known before the iteration starts."""

import collections
from collections.abc import Callable

from jlayer_py.compiler import ir

_LARGEST = 200


class Formulas:
    """`may_load` says which loads a formula may make, besides those of tables, which never change."""

    def __init__(
        self, body: ir.Body, index: ir.Var, may_load: Callable[[ir.Load], bool] = lambda _: False
    ) -> None:
        self.index, self.may_load = index, may_load
        self.counts = collections.Counter(ir.assigned(body))
        #: The variables that are assigned once, before every read of them in the same iteration.
        self.definitions: dict[ir.Var, ir.Expr] = {}
        self._early: set[ir.Var] = set()
        self._find_definitions(body, set())
        self.definitions = {
            name: value for name, value in self.definitions.items() if name not in self._early
        }
        self._formulas: dict[ir.Var, ir.Expr | None] = {}
        for variable, value in self.definitions.items():
            self.define(variable, value)

    def _find_definitions(self, body: ir.Body, visible: set[ir.Var]) -> None:
        own = []
        for node in ir.flatten(body):
            for code in node.reads:
                self._early |= code.variables - visible
            for inner in node.bodies.values():
                self._find_definitions(inner, visible)
            if isinstance(node, ir.Assign) and self.counts[node.target] == 1 and node.is_pure:
                self.definitions[node.target] = node.value
                own.append(node.target)
                visible.add(node.target)
        visible.difference_update(own)

    def define(self, variable: ir.Var, value: ir.Expr) -> None:
        self._formulas[variable] = self.moving(value)

    def resolved(self, code: ir.Expr) -> ir.Expr:
        """What `code` was assigned from, if it is a variable that has a definition."""
        while isinstance(code, ir.Var) and code in self.definitions:
            code = self.definitions[code]
        return code

    def moving(self, code: ir.Expr) -> ir.Expr | None:
        """`code` in terms of the loop's index and of variables from outside the loop, if it can be put so."""
        parts: dict[ir.Var, ir.Expr] = {}
        for node in code.walk():
            if isinstance(node, ir.Var) and node in self.counts:
                if (part := self._formulas.get(node)) is None:
                    return None
                parts[node] = part
            elif isinstance(node, ir.Load):
                if node.alias_class != ir.READ_ONLY and not self.may_load(node):
                    return None
            elif isinstance(node, ir.Op) and node.name == "stack":
                return None
        formula = ir.substitute(code, parts) if parts else code
        return formula if not code.has(ir.Effect.CHANGE) and len(formula.walk()) <= _LARGEST else None

    def invariant(self, code: ir.Expr) -> ir.Expr | None:
        """The same, for a value that is the same in every iteration."""
        formula = self.moving(code)
        return None if formula is None or self.index in formula.variables else formula

    def for_any_index(self, code: ir.Expr) -> ir.Expr | None:
        """A formula that needs no check of a divisor first."""
        formula = self.moving(code)
        return None if formula is None or formula.has(ir.Effect.TRAP) else formula


def is_linear(code: ir.Expr, index: ir.Var) -> bool:
    """Whether `code` moves by the same step each time `index` does."""
    moving = [operand for operand in code.operands if index in operand.variables]
    if not moving:
        return True
    return (
        isinstance(code, ir.Op)
        and code.name in ("+", "-", "*")
        and len(moving) == 1
        and is_linear(moving[0], index)
    )
