"""Which variables a function may still read at each point, so that only those are carried along."""

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field

Names = frozenset[str]


@dataclass
class Liveness:
    #: The names that may be read after each statement, and at the head of each loop.
    after: dict[ast.AST, Names] = field(default_factory=dict)
    head: dict[ast.AST, Names] = field(default_factory=dict)
    #: Names that nested functions and kept generators read, at times that are not known.
    captured: Names = frozenset()


def names_read(*nodes: ast.AST | None) -> Names:
    parts = (part for node in nodes if node for part in ast.walk(node))
    return frozenset(
        part.id for part in parts if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store)
    )


def _written(targets: Iterable[ast.AST]) -> Names:
    parts = (part for target in targets for part in ast.walk(target))
    return frozenset(
        part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    )


@functools.lru_cache(maxsize=1024)
def local_names(node: ast.FunctionDef | ast.Lambda) -> Names:
    """The parameters of a function and the names that it binds."""
    names = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    pending: list[ast.AST] = list(node.body) if isinstance(node.body, list) else [node.body]
    for part in pending:
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            names.add(part.id)
        elif isinstance(part, ast.alias):
            names.add(part.asname or part.name)
        elif isinstance(part, ast.FunctionDef | ast.MatchAs | ast.MatchStar) and part.name:
            names.add(part.name)
        if isinstance(part, ast.comprehension):
            pending += [part.iter, *part.ifs]
        elif not isinstance(part, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(part)
    declared = (
        name for part in pending if isinstance(part, ast.Global | ast.Nonlocal) for name in part.names
    )
    return frozenset(names.difference(declared))


@functools.lru_cache(maxsize=1024)
def liveness(node: ast.FunctionDef | ast.Lambda) -> Liveness:
    nested = [
        part for part in ast.walk(node) if isinstance(part, ast.FunctionDef | ast.Lambda) and part is not node
    ]
    values = (
        part.value for part in ast.walk(node) if isinstance(part, ast.Assign | ast.AnnAssign | ast.NamedExpr)
    )
    kept = [generator for value in values for generator in _not_yet_run(value)]
    result = Liveness(captured=names_read(*nested, *kept))
    if isinstance(node.body, list):
        _block(result, node.body, frozenset(), frozenset(), frozenset())
    return result


def _not_yet_run(value: ast.expr | None) -> list[ast.GeneratorExp]:
    """The generators that a value is or holds."""
    match value:
        case ast.GeneratorExp():
            return [value]
        case ast.Tuple(parts) | ast.List(parts) | ast.Call(ast.Name("zip" | "enumerate" | "map"), parts):
            return [generator for part in parts for generator in _not_yet_run(part)]
    return []


def _block(result: Liveness, body: list[ast.stmt], live: Names, broken: Names, continued: Names) -> Names:
    for statement in reversed(body):
        result.after[statement] = live
        live = _statement(result, statement, live, broken, continued)
    return live


def _statement(result: Liveness, node: ast.stmt, live: Names, broken: Names, continued: Names) -> Names:
    match node:
        case ast.Break():
            return broken
        case ast.Continue():
            return continued
        case ast.Return() | ast.Raise():
            return names_read(node)
        case ast.If(test, body, orelse):
            return names_read(test).union(
                *(_block(result, arm, live, broken, continued) for arm in (body, orelse))
            )
        case ast.Match(subject, cases):
            tests = names_read(subject, *(part for case in cases for part in (case.pattern, case.guard)))
            return live.union(tests, *(_block(result, case.body, live, broken, continued) for case in cases))
        case ast.For() | ast.While():
            target, test = ([node.target], node.iter) if isinstance(node, ast.For) else ([], node.test)
            head = names_read(test, *target) | _block(result, node.orelse, live, broken, continued)
            head |= _block(result, node.body, head, live, head) - _written(target)
            _block(result, node.body, head, live, head)
            result.head[node] = head
            return head
        case ast.Assign(targets):
            return (live - _written(targets)) | names_read(node)
        case ast.AugAssign(target):
            return live | names_read(node) | _written([target])
    return live | names_read(node)
