"""Branches and jumps, and the variables that join the paths where they meet."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from jlayer_py.compiler.emit import scalars
from jlayer_py.compiler.emit.code import Block, Leave, Region, Suite, bare, flatten, names_in
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import (
    FALSE,
    NONE,
    TRUE,
    UNBOUND,
    Cells,
    Conflict,
    Leaf,
    Maybe,
    Mismatch,
    Num,
    Unreachable,
    Unsupported,
    merge,
)

RESULT = (None, "result")
#: Stands for the conditions of several paths that have joined, after others left.
_SOME_TEST = "True"

#: The end of one path: a place for statements there, and the variables as they are.
Path = tuple[Block, dict[Any, Any]]
Keep = Callable[[Any], bool]


def joined(parts: Sequence[Any], code: str) -> Any:
    """A number or pointer called `code` that can hold any of `parts`."""
    given = [part for part in parts if part is not None]
    if isinstance(given[0], Cells):
        return Cells(code, given[0].number, frozenset().union(*(part.homes for part in given)))
    kind = max((part.kind for part in given), key=[bool, int, float].index)
    enum, below = ({getattr(part, name) for part in given} for name in ("enum", "below"))
    lo, hi = min(part.lo for part in given), max(part.hi for part in given)
    return Num(
        code,
        kind,
        float(lo) if kind is float else int(lo),
        float(hi) if kind is float else int(hi),
        enum=enum.pop() if len(enum) == 1 else None,
        whole_size=max(part.most_whole for part in given) if kind is float else 0,
        below=below.pop() if len(below) == 1 else None,
    )


def converted(fn: Function, part: Any, like: Leaf) -> str:
    """The code of `part` as a value for the variable `like`."""
    if isinstance(like, Cells):
        if part is not None and fn.group(part.homes) == fn.group(like.homes):
            return str(part)
        return f"cells({0 if part is None else f'address({part})'}, {fn.cells_type(like)})"
    return repr(like.kind()) if part is None else scalars.promoted(fn, part, like.kind).code


def copy_at_once(fn: Function, copies: list[tuple[Leaf, Any]]) -> None:
    """Give each variable its value, as if all were read before any is written."""
    pairs = [(target.code, converted(fn, part, target)) for target, part in copies]
    pairs = [(name, code) for name, code in pairs if name != code]
    written: set[str] = set()
    for index, (name, code) in enumerate(pairs):
        if names_in(code) & written:
            pairs[index] = name, fn.name(f"next_{name}")
            fn.assign(pairs[index][1], code)
        written.add(name)
    for name, code in pairs:
        fn.assign(name, code)


def _same(parts: list[Any]) -> bool:
    given = [part for part in parts if part is not None]
    constant = getattr(given[0], "known", None) is not None
    return all(part.code == given[0].code for part in given) and (constant or len(given) == len(parts))


def meet(fn: Function, paths: Sequence[Path], keep: Keep | None = None) -> None:
    """Continue from the ends of `paths`, with one set of variables."""
    if not paths:
        raise Unreachable
    copies: list[list[tuple[Leaf, Any]]] = [[] for _ in paths]
    hint = ""

    def leaf(parts: list[Any]) -> Leaf:
        if _same(parts):
            first = next(part for part in parts if part is not None)
            return first if getattr(first, "known", None) is not None else joined(parts, first.code)
        variable = joined(parts, fn.name(hint))
        for pending, part in zip(copies, parts):
            pending.append((variable, part))
        return variable

    fn.env = {}
    for key in dict.fromkeys(key for _, env in paths for key in env if keep is None or keep(key)):
        hint = key[1]
        try:
            fn.env[key] = merge([env.get(key, UNBOUND) for _, env in paths], leaf)
        except Mismatch:
            found = (env[key] for _, env in paths if isinstance(env.get(key), Conflict))
            fn.env[key] = next(found, Conflict())
    for (place, _), pending in zip(paths, copies):
        with fn.into(place):
            copy_at_once(fn, pending)


def here(fn: Function) -> Path:
    return fn.place(), fn.env


def _result(fn: Function) -> Any:
    value = fn.env.pop(RESULT, NONE)
    if isinstance(value, Conflict):
        raise Unsupported("the value here is of a different kind or shape on different paths")
    return value


def branch(
    fn: Function, condition: Num, yes: Callable[[], Any], no: Callable[[], Any], keep: Keep | None = None
) -> Any:
    """Write `yes() if condition else no()`. The arms may write statements and assign to variables."""
    if condition.known is not None:
        return yes() if condition.known else no()
    suite = Suite(f"if {bare(condition.code)}", fn.line)
    fn.block.append(suite)
    before, paths = fn.env, []
    tests, reached = fn.tests, []
    arms = condition.code, f"(not {condition})"
    for block, arm, test in zip((suite.body, suite.orelse), (yes, no), arms):
        fn.env, fn.tests = dict(before), (*tests, test)
        with fn.into(block), contextlib.suppress(Unreachable):
            value = arm()
            fn.env[RESULT] = NONE if value is None else value
            paths.append(here(fn))
            reached.append(fn.tests)
    if len(reached) == 1:
        fn.tests = reached[0]
    else:
        fn.tests = tests if reached == [(*tests, test) for test in arms] else (*tests, _SOME_TEST)
    if len(paths) == 2 and not any(flatten([suite.body, suite.orelse])):
        values = [env[RESULT] for _, env in paths]
        if all({**env, RESULT: None} == {**before, RESULT: None} for _, env in paths):
            fn.env = before
            return choose(fn, condition, *values)
    meet(fn, paths, keep and (lambda key: key == RESULT or keep(key)))
    return _result(fn)


def choose(fn: Function, condition: Num, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, for values that are already computed."""
    if condition.known is not None:
        return yes if condition.known else no

    def leaf(parts: list[Any]) -> Leaf:
        like = joined(parts, "")
        a, b = (converted(fn, part, like) for part in parts)
        if isinstance(like, Cells):
            name = fn.name("chosen")
            fn.assign(name, f"select({condition}, {a}, {b})")
            return joined(parts, name)
        if like.kind is bool and (a, b) == ("False", "True"):
            return scalars.negation(condition)
        if like.kind is bool and (FALSE.code == b or TRUE.code == a):
            code = (
                condition.code
                if (a, b) == ("True", "False")
                else f"({condition} & {a})"
                if b == "False"
                else f"({condition} | {b})"
            )
            return fn.brief(like.but(code=code))
        return fn.brief(like.but(code=f"select({bare(condition.code)}, {bare(a)}, {bare(b)})"))

    try:
        return merge([yes, no], leaf)
    except Mismatch:
        raise Unsupported("the value here is of a different kind or shape on different paths") from None


class Junction:
    """The end of a region: where `break`, `continue` or the `return` of a helper leads."""

    def __init__(self, fn: Function, hint: str) -> None:
        self.region = Region(fn.name(hint))
        self.paths: list[Path] = []
        self.depth, self.opened = len(fn.levels), len(fn.trail)

    def jump(self, fn: Function, value: Any = NONE) -> Any:
        fn.env[RESULT] = value
        fn.record(self.paths, here(fn))
        fn.block.append(Leave(self.region))
        fn.note(self)
        raise Unreachable

    def run(self, fn: Function, body: Callable[[], Any], keep: Keep) -> Any:
        """Write `body`, then go on from wherever it ended or jumped here, with the value brought along."""
        fn.block.append(self.region)
        tests, mark = fn.tests, len(fn.events)
        with fn.into(self.region.body), contextlib.suppress(Unreachable):
            value = body()
            self.jump(fn, NONE if value is None else value)
        left = any(isinstance(event, Junction) and event.opened < self.opened for event in fn.events[mark:])
        fn.tests = (*tests, _SOME_TEST) if left else tests
        meet(fn, self.paths, lambda key: key == RESULT or keep(key))
        return _result(fn)


def solid(fn: Function, value: Any) -> Any:
    """`value`, where None will not do."""
    if isinstance(value, Maybe):
        fn.check(
            scalars.negation(value.present), TypeError("expected a value here, got None"), harmless=False
        )
        return value.value
    return value
