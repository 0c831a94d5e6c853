"""Making a failing case smaller.

Hypothesis would need thousands of compilations for this, and could not outlive a crash.
"""

import ast
import copy
import time
from dataclasses import replace

from tests.generated.case import Case

_CODE = ("script", "body", "helpers", "functions")


def _replacements(node):
    """What might stand in for a statement (lists of statements) or an expression."""
    if isinstance(node, ast.stmt):
        blocks = [getattr(node, "body", []), getattr(node, "orelse", [])]
        blocks += [arm.body for arm in getattr(node, "cases", [])]
        return [[], *([] if isinstance(node, ast.FunctionDef) else filter(None, blocks))]
    if isinstance(
        node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.Compare | ast.Call | ast.Subscript
    ):
        parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        return [*(part for part in parts if isinstance(part, ast.expr)), ast.Constant(1)]
    return []


def _smaller_texts(text):
    tree, texts = ast.parse(text), set()
    for parent in list(ast.walk(tree)):
        for name, value in ast.iter_fields(parent):
            for index, child in enumerate(value if isinstance(value, list) else [value]):
                for other in _replacements(child):
                    if isinstance(value, list):
                        changed = copy.copy(value)
                        changed[index : index + 1] = other if isinstance(other, list) else [other]
                    setattr(parent, name, changed if isinstance(value, list) else other)
                    texts.add(ast.unparse(tree))
                setattr(parent, name, value)
    return sorted(texts, key=lambda text: (len(text), text))


def _smaller(case):
    """Yield a key for each edit, by which to know it again, and the case that it gives."""
    for name, usual in vars(Case("")).items():
        if name not in ("body", "seed") and getattr(case, name) != usual:
            yield name, replace(case, **{name: usual})
    for name in _CODE:
        text = getattr(case, name)
        before = set(ast.unparse(ast.parse(text)).splitlines())
        for smaller in _smaller_texts(text):
            yield frozenset(before ^ set(smaller.splitlines())), replace(case, **{name: smaller})


def shrink(case, still_fails, seconds):
    """The smallest variant of `case` that `still_fails`, of those found in this time."""
    deadline, tried = time.monotonic() + seconds, set()
    while True:
        for edit, smaller in _smaller(case):
            if time.monotonic() > deadline:
                return case
            if edit not in tried and _is_python(smaller):
                if still_fails(smaller):
                    case = smaller
                    break
                tried.add(edit)
        else:
            return case


def _is_python(case):
    try:
        compile(case.text, "<case>", "exec")
    except SyntaxError:
        return False
    return True
