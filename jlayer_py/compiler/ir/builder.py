"""Writing statements in order."""

import contextlib
from collections.abc import Iterator

from jlayer_py.compiler.ir.expressions import PARAMETERS, Operand, Var, expr
from jlayer_py.compiler.ir.statements import (
    Assign,
    Block,
    Body,
    Draft,
    Evaluate,
    For,
    Hint,
    If,
    Statement,
    Store,
    While,
)
from jlayer_py.compiler.ir.types import INT, Type
from jlayer_py.errors import Line


class Builder:
    """Appends to `block`, which is `body` or a part of it, and marks each statement with `line`."""

    def __init__(self) -> None:
        self.body: Draft = []
        self.block = self.body
        self.line: Line | None = None
        self._uses = {parameter.name: 1 for parameter in PARAMETERS}

    def label(self, hint: str) -> str:
        """A name that no variable or block has yet. Only its ending is made of digits after a `_`."""
        words = "".join(letter if letter.isalnum() else " " for letter in hint).split()
        stem = "_".join(word for word in words if not word.isdigit()) or "value"
        self._uses[stem] = count = self._uses.get(stem, 0) + 1
        return stem if count == 1 else f"{stem}_{count}"

    def name(self, hint: str, kind: Type = INT) -> Var:
        """A new variable."""
        return Var(self.label(hint), kind)

    def add(self, *nodes: Statement | Body) -> None:
        self.block.extend(nodes)

    def assign(self, target: Var, value: Operand) -> None:
        self.add(Assign(target, expr(value), line=self.line))

    def variable(self, hint: str, value: Operand) -> Var:
        """A new variable that starts with `value`."""
        target = self.name(hint, expr(value).type)
        self.assign(target, value)
        return target

    def store(self, pointer: Operand, index: Operand, value: Operand, alias_class: int = 0) -> None:
        self.add(Store(expr(pointer), expr(index), expr(value), alias_class, line=self.line))

    def evaluate(self, value: Operand) -> None:
        self.add(Evaluate(expr(value), line=self.line))

    def place(self) -> Draft:
        """A place here for statements that are written later."""
        self.add(later := Draft())
        return later

    @contextlib.contextmanager
    def into(self, block: Draft) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    @contextlib.contextmanager
    def if_(self, test: Operand, rarely: bool = False) -> Iterator[Draft]:
        """Write the body of an `if`. Yields the place for its `else`."""
        self.add(If(expr(test), body := Draft(), orelse := Draft(), rarely, line=self.line))
        with self.into(body):
            yield orelse

    @contextlib.contextmanager
    def while_(self, test: Operand) -> Iterator[None]:
        self.add(While(expr(test), body := Draft(), line=self.line))
        with self.into(body):
            yield

    @contextlib.contextmanager
    def for_(
        self, index: Var, start: Operand, stop: Operand, step: Operand = 1, hint: Hint = Hint.ANY
    ) -> Iterator[None]:
        self.add(For(index, expr(start), expr(stop), body := Draft(), hint, expr(step), line=self.line))
        with self.into(body):
            yield

    @contextlib.contextmanager
    def labelled(self, hint: str) -> Iterator[str]:
        """Write the body of a `Block`. Yields its label."""
        self.add(Block(label := self.label(hint), body := Draft()))
        with self.into(body):
            yield label
