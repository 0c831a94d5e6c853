"""Finding the AST of a function, and making sure that it is the code that Python would run."""

import ast
import contextlib
import dis
import functools
import gc
import io
import itertools
import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Any

from jlayer_py.compiler.frontend.emit.values import Unsupported
from jlayer_py.compiler.runtime.locks import fork_safe_lock
from jlayer_py.unit.source import keep_lines, other_sources, source_lines

FunctionNode = ast.FunctionDef | ast.Lambda

_found: "weakref.WeakKeyDictionary[Any, tuple[CodeType, FunctionNode]]" = weakref.WeakKeyDictionary()

# These depend on what else was compiled with the function, such as the imports of its module.
_INCIDENTAL = ("PUSH_NULL", "EXTENDED_ARG", "NOP", "COPY_FREE_VARS", "NOT_TAKEN")


_parsing = fork_safe_lock()


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Keep other threads that parse, and the garbage collector, out.

    A collection can run any Python, on any thread. If that parses while we do, `ast.parse` raises SystemError
    on CPython 3.11.5 to 3.11.7, 3.12.0 and 3.12.1.
    """
    with _parsing:
        collecting = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if collecting:
                gc.enable()


def function_node(function: Any) -> FunctionNode:
    if function not in _found or _found[function][0] is not function.__code__:
        _found[function] = function.__code__, _search(function)
    return _found[function][1]


@alone()
def _search(function: Any) -> FunctionNode:
    code, lines = function.__code__, source_lines(function)
    for text in itertools.chain(["".join(lines)], other_sources(function)):
        # IPython reloads a function with the wrong line numbers, so its namesakes are tried too.
        namesakes = _functions(text).get(code.co_name, [])
        for _, node in sorted(namesakes, key=lambda found: found[0] != code.co_firstlineno):
            with contextlib.suppress(SyntaxError):  # a namesake may declare other outer variables
                if _compiles_to(node, code):
                    keep_lines(function, io.StringIO(text).readlines())
                    return node
    if lines:
        raise Unsupported(f"the source of {function.__name__} has changed since Python read it")
    raise Unsupported(
        f"the source of {function.__name__} is not available (it came from exec, stdin or a prompt)"
    )


@functools.lru_cache(maxsize=64)
def _functions(text: str) -> dict[str, list[tuple[int, FunctionNode]]]:
    """The functions in a file by name, each with its first line."""
    found: dict[str, list[tuple[int, FunctionNode]]] = {}
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            found.setdefault(node.name, []).append((first, node))
        elif isinstance(node, ast.Lambda):
            found.setdefault("<lambda>", []).append((node.lineno, node))
    return found


def class_name(code: CodeType) -> str | None:
    """The class whose name Python puts before the private names in this code."""
    parts = code.co_qualname.split(".")
    classes = [part for part, following in zip(parts, parts[1:]) if "<locals>" not in (part, following)]
    return classes[-1] if classes and classes[-1].isidentifier() else None


@alone()
def recompiled(node: FunctionNode, code: CodeType, *more: str) -> CodeType:
    """`node`, compiled where `code` was: in its class, with its free variables and `more`."""
    free = ", ".join(name for name in (*code.co_freevars, *more) if name != "__class__")
    owner = class_name(code) or "_"
    scope = "pass" if owner in code.co_freevars else f"global {owner}"
    module = ast.parse(f"def outer({free}):\n {scope}\n class {owner}: pass")
    next(part for part in ast.walk(module) if isinstance(part, ast.ClassDef)).body = [
        node if isinstance(node, ast.FunctionDef) else ast.Expr(node)
    ]
    holder: CodeType = compile(
        ast.fix_missing_locations(module), code.co_filename, "exec", flags=code.co_flags & 0x1000000
    )
    for name in ("outer", owner, code.co_name):
        holder = [constant for constant in holder.co_consts if getattr(constant, "co_name", None) == name][-1]
    return holder


def _compiles_to(node: FunctionNode, code: CodeType) -> bool:
    # pytest rewrites the assert statements of test modules, so only the rest can be compared there.
    asserts = (
        [part for part in ast.walk(node) if isinstance(part, ast.Assert)]
        if "@pytest_ar" in code.co_names
        else []
    )
    skipped = {line for part in asserts for line in range(part.lineno, (part.end_lineno or part.lineno) + 1)}
    return _steps(recompiled(node, code), skipped) == _steps(code, skipped)


def _steps(code: CodeType, skipped: set[int]) -> list[object]:
    steps: list[object] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    instructions = list(dis.get_instructions(code))
    order = {step.offset: index for index, step in enumerate(instructions)}
    kept = [
        step.opname not in _INCIDENTAL and getattr(step.positions, "lineno", 0) not in skipped
        for step in instructions
    ]
    for step, keep in zip(instructions, kept):
        jumps = step.opcode in dis.hasjrel
        if not keep or (skipped and (jumps or step.argval is None)):
            continue
        value = sum(kept[: order[step.argval]]) if jumps else step.argval
        if isinstance(value, CodeType):
            value = _steps(value, skipped)
        elif isinstance(value, frozenset):
            value = sorted(map(repr, value))
        elif isinstance(value, str) and "<locals>" in value:
            value = None  # the qualified name of a nested class
        steps.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), repr(value)))
    return steps
