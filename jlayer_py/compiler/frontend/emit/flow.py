"""Branches and jumps, and the variables that join the paths where they meet."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar, cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import Mismatch, merge
from jlayer_py.compiler.frontend.emit.objects import OUTERMOST, Env, Key
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    NONE,
    TRUE,
    UNBOUND,
    Cells,
    Conflict,
    Home,
    Leaf,
    Maybe,
    Num,
    Unreachable,
    Unsupported,
    Value,
)

T = TypeVar("T", bound="Value | None")
L = TypeVar("L", bound=Leaf)
RESULT = (OUTERMOST, "result")

#: The end of one path: a place for statements there, and the variables as they are.
Path = tuple[ir.Draft, Env]
Keep = Callable[[Key], bool]


def joined(parts: Sequence[L | None], name: str = "sample") -> L:
    """A number or pointer, in the variable with this name, that can hold any of `parts`."""
    first = next(part for part in parts if part is not None)
    if isinstance(first, Cells):
        homes = frozenset[Home]().union(*(part.homes for part in parts if isinstance(part, Cells)))
        return cast(L, Cells(ir.Var(name, first.code.type), first.number, homes))
    return cast(L, _joined_numbers([part for part in parts if isinstance(part, Num)], name))


def _joined_numbers(given: list[Num], name: str) -> Num:
    kind = max((part.kind for part in given), key=[bool, int, float].index)
    enum, below = ({getattr(part, name) for part in given} for name in ("enum", "below"))
    lo, hi = min(part.lo for part in given), max(part.hi for part in given)
    return Num(
        ir.Var(name, ir.SCALARS[kind]),
        kind,
        float(lo) if kind is float else int(lo),
        float(hi) if kind is float else int(hi),
        enum=enum.pop() if len(enum) == 1 else None,
        whole_size=max(part.most_whole for part in given) if kind is float else 0,
        below=below.pop() if len(below) == 1 else None,
    )


def converted(fn: Function, part: Leaf | None, like: Leaf) -> ir.Expr:
    """The code of `part` as a value for the variable `like`."""
    if part is None:
        return ir.zero(like.code.type)
    return ir.expr(
        scalars.promoted(fn, part, like.kind) if isinstance(part, Num) and isinstance(like, Num) else part
    )


def variable_of(leaf: Leaf) -> ir.Var:
    assert isinstance(leaf.code, ir.Var)
    return leaf.code


def recoded(leaf: Leaf, code: ir.Expr) -> Leaf:
    return dataclasses.replace(leaf, code=code)


def copy_at_once(fn: Function, copies: Sequence[tuple[Leaf, Leaf | None]]) -> None:
    """Give each variable its value, as if all were read before any is written."""
    pairs = [(variable_of(target), converted(fn, part, target)) for target, part in copies]
    pairs = [(name, code) for name, code in pairs if name != code]
    written: set[ir.Var] = set()
    for index, (name, code) in enumerate(pairs):
        if code.variables & written:
            pairs[index] = name, fn.variable(f"next_{name.name}", code)
        written.add(name)
    for name, code in pairs:
        fn.assign(name, code)


def _same(parts: list[Leaf | None]) -> bool:
    given = [part for part in parts if part is not None]
    constant = getattr(given[0], "known", None) is not None
    return all(part.code == given[0].code for part in given) and (constant or len(given) == len(parts))


def meet(fn: Function, paths: Sequence[Path], keep: Keep | None = None) -> None:
    """Continue from the ends of `paths`, with one set of variables."""
    if not paths:
        raise Unreachable
    copies: list[list[tuple[Leaf, Leaf | None]]] = [[] for _ in paths]
    hint = ""

    def leaf(parts: list[Leaf | None]) -> Leaf:
        if _same(parts):
            first = next(part for part in parts if part is not None)
            return first if getattr(first, "known", None) is not None else recoded(joined(parts), first.code)
        variable = joined(parts, fn.name(hint).name)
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


def _result(fn: Function) -> Value:
    value = fn.env.pop(RESULT, NONE)
    if isinstance(value, Conflict):
        raise Unsupported("the value here is of a different kind or shape on different paths")
    return value


def branch(
    fn: Function,
    condition: Num,
    yes: Callable[[], T],
    no: Callable[[], T],
    keep: Keep | None = None,
    *,
    rarely: bool = False,
) -> T:
    """Write `yes() if condition else no()`. The arms may write statements and assign to variables."""
    if condition.known is not None:
        return yes() if condition.known else no()
    fn.add(ir.If(condition.code, body := ir.Draft(), orelse := ir.Draft(), rarely, line=fn.line))
    before, paths = fn.env, []
    for block, arm in ((body, yes), (orelse, no)):
        fn.env = dict(before)
        with fn.into(block), contextlib.suppress(Unreachable):
            value = arm()
            fn.env[RESULT] = NONE if value is None else value
            paths.append(here(fn))
    if len(paths) == 2 and not any(ir.flatten([body, orelse])):
        values = [env[RESULT] for _, env in paths]
        if all({**env, RESULT: None} == {**before, RESULT: None} for _, env in paths):
            fn.env = before
            return cast(T, choose(fn, condition, *values))
    meet(fn, paths, keep and (lambda key: key == RESULT or keep(key)))
    return cast(T, _result(fn))


def choose(fn: Function, condition: Num, yes: T, no: T) -> T:
    """`yes if condition else no`, for values that are already computed."""
    if condition.known is not None:
        return yes if condition.known else no

    def leaf(parts: list[Leaf | None]) -> Leaf:
        like = joined(parts)
        a, b = (converted(fn, part, like) for part in parts)
        if isinstance(like, Cells):
            return recoded(like, fn.variable("chosen", ir.select(condition, a, b)))
        if (a, b) == (FALSE.code, TRUE.code):
            return scalars.negation(condition)
        if b == FALSE.code:
            code = condition.code if a == TRUE.code else condition.code & a
        else:
            code = condition.code | b if a == TRUE.code else ir.select(condition, a, b)
        return fn.brief(like.but(code=code))

    try:
        return merge([yes, no], leaf)
    except Mismatch:
        raise Unsupported("the value here is of a different kind or shape on different paths") from None


class Junction:
    """The end of a region: where `break`, `continue` or the `return` of a helper leads."""

    def __init__(self, fn: Function, hint: str) -> None:
        self.fn, self.label = fn, fn.label(hint)
        self.paths: list[Path] = []

    @property
    def is_used(self) -> bool:
        return bool(self.paths)

    def jump(self, value: Value = NONE) -> NoReturn:
        fn = self.fn
        fn.env[RESULT] = value
        fn.record(self.paths, here(fn))
        fn.add(ir.Leave(self.label))
        raise Unreachable

    def run(self, fn: Function, body: Callable[[], Value | None], keep: Keep) -> Value:
        """Write `body`, then go on from wherever it ended or jumped here, with the value brought along."""
        fn.add(ir.Block(self.label, inner := ir.Draft()))
        with fn.into(inner), contextlib.suppress(Unreachable):
            value = body()
            self.jump(NONE if value is None else value)
        meet(fn, self.paths, lambda key: key == RESULT or keep(key))
        return _result(fn)


def solid(fn: Function, value: Value) -> Value:
    """`value`, where None will not do."""
    if isinstance(value, Maybe):
        fn.check(
            scalars.negation(value.present), TypeError("expected a value here, got None"), harmless=False
        )
        return value.value
    return value
