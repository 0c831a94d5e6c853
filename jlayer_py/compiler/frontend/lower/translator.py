"""The front end's entry points, which tie its parts together.

Python's constructs nest in any order, so most parts need to evaluate an expression or make a call. They do
so through the methods of `Function` that are given their bodies here, and no part imports one above it.
"""

import ast
from collections.abc import Callable

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Helper
from jlayer_py.compiler.frontend.emit.values import Num, Value
from jlayer_py.compiler.frontend.lower import attributes, calls, expressions, outside, statements


class Translator(Function):
    def evaluate_node(self, node: ast.expr) -> Value:
        return expressions.evaluate(self, node)

    def test(self, node: ast.expr) -> Num:
        return expressions.test(self, node)

    def execute(self, body: list[ast.stmt]) -> None:
        statements.block(self, body)

    def assign_to(self, target: ast.expr, value: Value) -> None:
        statements.assign(self, target, value)

    def call(self, callee: Value, /, *args: Value, **keywords: Value) -> Value:
        return calls.call(self, callee, *args, **keywords)

    def in_library(self, function: Callable[..., object], /, *args: Value, **keywords: Value) -> Value:
        return calls.call(self, Helper(function), *args, **keywords)

    def lift(self, expression: str, hint: str) -> Value:
        return outside.lift(self, expression, hint)

    def read_attribute(self, value: Value, name: str) -> Value:
        return attributes.read(self, value, name)

    def write_attribute(self, target: Value, name: str, value: Value) -> None:
        attributes.write(self, target, name, value)
