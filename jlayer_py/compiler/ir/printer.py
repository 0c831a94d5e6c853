"""The IR as text that reads like Python. It leaves nothing out, so it also names cached machine code."""

from collections.abc import Iterator

from jlayer_py.compiler.ir.expressions import Expr, Link, Literal, Load, Op, Var, expr
from jlayer_py.compiler.ir.operations import OPERATIONS
from jlayer_py.compiler.ir.statements import (
    Assign,
    Block,
    Body,
    Check,
    Evaluate,
    For,
    Hint,
    If,
    Leave,
    Loop,
    Return,
    Statement,
    Store,
    While,
    flatten,
)
from jlayer_py.errors import Line


def show(code: Expr, enclosed: bool = False) -> str:
    """An expression, in parentheses if it is an operator's and should be `enclosed`."""
    if isinstance(code, Var):
        return code.name
    if isinstance(code, Literal):
        return code.spelling
    if isinstance(code, Load):
        return _element(code.pointer, code.index, code.alias_class)
    assert isinstance(code, Op)
    if code.name == "not":
        text = f"not {show(code.args[0], True)}"
    elif not code.name.isidentifier():
        text = f"{show(code.args[0], True)} {code.name} {show(code.args[1], True)}"
    else:
        stated = f"<{code.type}>" if OPERATIONS[code.name].gives is None else ""
        stated = f"<{code.wiring.name}>" if isinstance(code, Link) else stated
        return f"{code.name}{stated}({', '.join(map(show, code.args))})"
    return f"({text})" if enclosed else text


def _element(pointer: Expr, index: Expr, alias_class: int) -> str:
    return f"{show(pointer, True)}[{show(index)}]" + (f"@{alias_class}" if alias_class else "")


def _heading(node: Statement) -> str:
    match node:
        case Assign(target, value):
            return f"{target.name} = {show(value)}"
        case Store(pointer, index, value, alias_class):
            return f"{_element(pointer, index, alias_class)} = {show(value)}"
        case Evaluate(value):
            return show(value)
        case Return(value):
            return f"return {show(value)}"
        case Check(bad, failure):
            return f"if {show(bad)}: return {show(failure)}"
        case If(test):
            return f"if {show(test)}:" + "  # rarely" * node.rarely
        case While(test):
            return f"while {show(test)}:"
        case For(index, start, stop, _, hint, step):
            bounds = ", ".join(map(show, (start, stop) if step == expr(1) else (start, stop, step)))
            return f"for {index.name} in range({bounds}):" + ("" if hint is Hint.ANY else f"  # {hint.value}")
        case Block(label):
            return f"block {label}:"
    assert isinstance(node, Leave)
    return f"leave {node.label}"


def _lines(body: Body, indent: str) -> Iterator[tuple[str, str, Line | None]]:
    for node in flatten(body):
        yield indent, _heading(node), node.line
        for name, inner in node.bodies.items():
            if inner and (name != "body" or (isinstance(node, Loop) and node.is_segmented)):
                yield indent, "else:" if name == "orelse" else f"{name}:", None
            yield from _lines(inner, indent + "    ")


def listing(body: Body, annotated: bool = False) -> str:
    """A kernel's text and, if it is `annotated`, a comment wherever the user's line changes."""
    lines, previous = ["def kernel(frame, notes, team, fuel):"], None
    for indent, text, line in _lines(body, "    "):
        if annotated and line and line != previous:
            lines.append(f"{indent}# {line}: {line.text}")
        lines.append(indent + text)
        previous = line or previous
    return "\n".join(lines)
