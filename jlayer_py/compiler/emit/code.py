"""Generated code as a tree, and its conversion to source text."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from jlayer_py.errors import Line

#: A list of statements. A list inside it is a place that is filled in later.
Block = list[Any]

_NAME = re.compile(r'"[^"]*"|\b([A-Za-z_]\w*)')


@functools.lru_cache(maxsize=1 << 14)
def names_in(code: str) -> frozenset[str]:
    return frozenset(filter(None, _NAME.findall(code)))


def substitute(code: str, replacements: dict[str, str]) -> str:
    return _NAME.sub(lambda match: replacements.get(match[1], match[0]), code)


def can_trap(code: str) -> bool:
    """Whether `code` may divide integers, which is safe only after its check."""
    return any(word in code for word in ("//", "%", "quotient(", "remainder("))


def bare(code: str) -> str:
    """`code` without parentheses that enclose all of it."""
    depth = 0
    for position, character in enumerate(code):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return code[1:-1] if position == len(code) - 1 > 0 else code
    return code


@dataclass
class Statement:
    """One line. If it only assigns to `target`, it is dropped when nothing reads that."""

    code: str
    line: Line | None = None
    target: str | None = None


@dataclass
class Suite:
    """An `if`, `for` or `while`."""

    header: str
    line: Line | None = None
    body: Block = field(default_factory=list)
    orelse: Block = field(default_factory=list)


@dataclass(eq=False)
class Region:
    """Statements that a `Leave` can skip the rest of, from inside any number of loops."""

    flag: str
    body: Block = field(default_factory=list)


@dataclass
class Leave:
    region: Region


def flatten(block: Block) -> Iterator[Any]:
    for node in block:
        if isinstance(node, list):
            yield from flatten(node)
        else:
            yield node


def walk(block: Block) -> Iterator[Any]:
    for node in flatten(block):
        yield node
        yield from walk([getattr(node, "body", []), getattr(node, "orelse", [])])


def needed_names(block: Block) -> set[str]:
    """The variables that can influence what the code does."""
    feeds: dict[str, set[str]] = {}
    pending: list[str] = []
    for node in walk(block):
        if isinstance(node, Statement) and node.target:
            feeds.setdefault(node.target, set()).update(names_in(node.code))
        elif isinstance(node, Statement | Suite):
            pending += names_in(node.code if isinstance(node, Statement) else node.header)
    needed: set[str] = set()
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += feeds.get(name, ())
    return needed


def tidy(block: Block, needed: set[str], ending: tuple[Region, ...] = ()) -> Block:
    """`block` without dead statements, and without jumps to where control goes next anyway."""
    nodes = [
        n for n in flatten(block) if not (isinstance(n, Statement) and n.target and n.target not in needed)
    ]
    result: Block = []
    for node in nodes:
        last = ending if node is nodes[-1] else ()
        if isinstance(node, Region):
            body = tidy(node.body, needed, (*last, node))
            used = any(isinstance(inner, Leave) and inner.region.flag == node.flag for inner in walk(body))
            result += [Region(node.flag, body)] if used else body
        elif isinstance(node, Suite):
            inner = last if node.header.startswith("if ") else ()
            body, orelse = tidy(node.body, needed, inner), tidy(node.orelse, needed, inner)
            if body or orelse or node.header.startswith("while "):
                result.append(Suite(node.header, node.line, body, orelse))
        elif not (isinstance(node, Leave) and node.region in last):
            result.append(node)
    return result


def _lines(block: Block, depth: int, loops: list[str | None]) -> Iterator[tuple[int, str, Line | None]]:
    """`loops` has the flag of each enclosing region, and None for each real loop."""
    for node in block:
        if isinstance(node, Statement):
            yield depth, node.code, node.line
        elif isinstance(node, Leave):
            if loops[-1] != node.region.flag:
                yield depth, f"{node.region.flag} = True", None
            yield depth, "break", None
        elif isinstance(node, Suite) and node.header.startswith("if "):
            yield depth, f"{node.header}:", node.line
            yield from _lines(node.body or [Statement("pass")], depth + 1, loops)
            if node.orelse:
                yield depth, "else:", None
                yield from _lines(node.orelse, depth + 1, loops)
        else:
            yield from _loop_lines(node, depth, loops)


def _loop_lines(
    node: Suite | Region, depth: int, loops: list[str | None]
) -> Iterator[tuple[int, str, Line | None]]:
    flag = node.flag if isinstance(node, Region) else None
    body = list(_lines(node.body or [Statement("pass")], depth + 1, [*loops, flag]))
    texts = {text for _, text, _ in body}
    if f"{flag} = True" in texts:
        yield depth, f"{flag} = False", None
    yield (depth, "while True:", None) if isinstance(node, Region) else (depth, f"{node.header}:", node.line)
    yield from body
    if flag:
        yield depth + 1, "break", None
    if onward := [outer for outer in loops if outer and f"{outer} = True" in texts]:
        yield depth, f"if {' or '.join(onward)}:", None
        yield depth + 1, "break", None


def render(block: Block, needed: set[str]) -> tuple[str, str]:
    """The kernel's source, and the same with a comment wherever the user's line changes."""
    plain = ["def kernel(frame, notes, team, fuel):"]
    commented, previous = list(plain), None
    for depth, text, line in _lines(tidy(block, needed), 1, []):
        plain.append("    " * depth + text)
        if line and line != previous:
            commented.append("    " * depth + f"# {line}: {line.text}")
        commented.append(plain[-1])
        previous = line or previous
    return "\n".join(plain), "\n".join(commented)
