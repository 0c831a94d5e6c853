"""The variables that a loop carries from one iteration to the next."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import Mismatch, merge
from jlayer_py.compiler.frontend.emit.objects import Env
from jlayer_py.compiler.frontend.emit.values import (
    MAX,
    MIN,
    UNBOUND,
    Cells,
    Conflict,
    Leaf,
    Num,
    Unreachable,
    Unsupported,
)

_MOST_TRIALS = 64


class Unsettled(Exception):
    """A carried variable does not cover what the loop's body gives it."""


@dataclass(frozen=True)
class Header:
    """The user's variables at a loop's head, and the generated variables among them that the loop changes."""

    env: Env
    carried: frozenset[ir.Expr] = frozenset()

    def take(self, fn: Function, env: Env) -> None:
        """Write the assignments that bring the carried variables up to date with `env`."""
        copies = []

        def leaf(parts: list[Leaf | None]) -> Leaf:
            variable, part = parts
            if variable is not None and variable.code in self.carried and _covers(variable, part):
                copies.append((variable, part))
            elif variable is None or (part is not None and variable.code != part.code):
                raise Unsettled
            return variable

        for key in {**self.env, **env}:
            value = self.env.get(key, UNBOUND)
            try:
                if not isinstance(value, Conflict) and merge([value, env.get(key, UNBOUND)], leaf) != value:
                    raise Unsettled
            except Mismatch:
                raise Unsettled from None
        flow.copy_at_once(fn, copies)

    def grown(self, fn: Function, end: Env) -> "Header":
        """A header that also covers the variables at the end of the loop's body."""
        env, carried, hint = Env(), set(self.carried), ""

        def leaf(parts: list[Leaf | None]) -> Leaf:
            first, last = parts
            known = first is not None and first.code in carried
            if not known and first is not None and last is not None and first.code == last.code:
                return first
            # What is absent at first, and the same whenever it is there, need not be carried.
            if (
                first is None
                and last
                and (getattr(last, "known", None) is not None or getattr(last, "origin", None))
            ):
                return last
            name = flow.variable_of(first) if first and known else fn.name(hint)
            carried.add(name)
            return _widened(first, flow.joined(parts, name.name))

        for key in {**self.env, **end}:
            hint = key[1]
            try:
                env[key] = merge([self.env.get(key, UNBOUND), end.get(key, UNBOUND)], leaf)
            except Mismatch:
                later = end.get(key)
                env[key] = later if isinstance(later, Conflict) else Conflict()
        return Header(env, frozenset(carried))


def _covers(variable: Leaf, part: Leaf | None) -> bool:
    return part is None or flow.joined([variable, part], flow.variable_of(variable).name) == variable


def _widened(before: Leaf | None, variable: Leaf) -> Leaf:
    """`variable`, with each bound that has moved pushed far enough to stop moving."""
    if isinstance(variable, Cells) or variable.kind is bool:
        return variable if isinstance(variable, Cells) else variable.but(lo=0, hi=1)
    kind, before = variable.kind, before if isinstance(before, Num) else None
    lowest, highest = (-math.inf, math.inf) if kind is float else (MIN, MAX)
    lo, hi = variable.lo, variable.hi
    if before is not None and lo < before.lo:
        lo = next(limit for limit in (kind(0), kind(-1), lowest) if limit <= max(lo, lowest))
    if before is not None and hi > before.hi:
        hi = next(limit for limit in (kind(1), highest) if limit >= min(hi, highest))
    grows = before is not None and variable.whole_size > before.most_whole
    return variable.but(lo=lo, hi=hi, below=None, whole_size=math.inf if grows else variable.whole_size)


def settle(fn: Function, entrance: ir.Draft, write_body: Callable[[], None]) -> Header:
    """Write a loop's body until the variables at its head cover all that it gives them."""
    entry = dict(fn.env)
    header = Header(entry)
    for _ in range(_MOST_TRIALS):
        roll_back = fn.checkpoint()
        fn.env = dict(header.env)
        try:
            write_body()
            header.take(fn, fn.env)
            break
        except Unreachable:
            break
        except Unsettled:
            end = fn.env
            roll_back()
            header = header.grown(fn, end)
    else:
        raise Unsupported("the variables of this loop never settle on one kind")
    with fn.into(entrance):
        header.take(fn, entry)
    return header
