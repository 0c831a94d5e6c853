"""Statements: frozen and structured, each with the line of the user's code that it comes from."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

from jlayer_py.compiler.ir.expressions import MAX_LENGTH, Expr, Var, expr
from jlayer_py.compiler.ir.operations import Effect
from jlayer_py.errors import Line

#: Statements in order. While a body is being written it is a list, in which a further list is a place that
#: is filled in later. `frozen` turns all of that into flat tuples.
Body: TypeAlias = Sequence["Statement | Body"]
Draft: TypeAlias = list["Statement | Body"]


@dataclass(frozen=True, eq=False)
class Statement:
    #: The names of the fields that are expressions, and of those that are bodies.
    READS: ClassVar[tuple[str, ...]] = ()
    BODIES: ClassVar[tuple[str, ...]] = ()
    line: Line | None = field(default=None, kw_only=True)

    @property
    def reads(self) -> list[Expr]:
        return [getattr(self, name) for name in self.READS]

    @property
    def bodies(self) -> dict[str, Body]:
        return {name: getattr(self, name) for name in self.BODIES}

    def but(self, **changes: object) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(
            {name: getattr(self, name) for name in ("line", *self.__match_args__)}, **changes
        )
        return changed

    def with_reads(self, change: Callable[[Expr], Expr]) -> Self:
        changes = {name: new for name, old in zip(self.READS, self.reads) if (new := change(old)) is not old}
        return self.but(**changes) if changes else self

    def with_bodies(self, change: Callable[[Body], Body]) -> Self:
        return self.but(**{name: change(body) for name, body in self.bodies.items()}) if self.BODIES else self


@dataclass(frozen=True, eq=False)
class Assign(Statement):
    READS = ("value",)
    target: Var
    value: Expr

    @cached_property
    def is_pure(self) -> bool:
        """Whether it matters only if its target is read."""
        return not self.value.has(Effect.CHANGE)


@dataclass(frozen=True, eq=False)
class Store(Statement):
    """`pointer[index] = value`, unchecked. See `Load` for the alias class."""

    READS = ("pointer", "index", "value")
    pointer: Expr
    index: Expr
    value: Expr
    alias_class: int = 0
    #: Whether it fills a new array, so that nothing needs what the element held.
    fills: bool = False


@dataclass(frozen=True, eq=False)
class Evaluate(Statement):
    READS = ("value",)
    value: Expr


@dataclass(frozen=True, eq=False)
class Return(Statement):
    """End the kernel with the fuel that is left, or with -1 after a failure."""

    READS = ("value",)
    value: Expr


@dataclass(frozen=True, eq=False)
class Check(Statement):
    """If `bad`, end the kernel with `failure`, which is evaluated only then."""

    READS = ("bad", "failure")
    bad: Expr
    failure: Expr
    #: Whether going on regardless would only give wrong numbers, and touch no wrong memory.
    deferrable: bool = False


@dataclass(frozen=True, eq=False)
class If(Statement):
    READS, BODIES = ("test",), ("body", "orelse")
    test: Expr
    body: Body
    orelse: Body = ()
    #: Whether the test holds only for unusual numbers, on which `orelse` would do no harm.
    rarely: bool = False


class Hint(enum.Enum):
    """How a loop should run. No hint changes a result."""

    ANY = "any"
    SCALAR = "scalar"
    VECTOR = "vector"
    #: Two vectors at a time hide the wait for a sum. More would leave short loops to their scalar remainder.
    TWO_VECTORS = "two vectors"
    #: For the few links of a sparse row, which would otherwise all fall to the remainder.
    MASKED = "masked vector"
    UNROLLED = "unrolled"
    #: The body is written in lanes already.
    LANES = "in lanes"


@dataclass(frozen=True, eq=False)
class For(Statement):
    """`for index in range(start, stop, step)`. The step is positive, unless it is a literal."""

    READS = ("start", "stop", "step")
    BODIES: ClassVar[tuple[str, ...]] = ("body",)
    index: Var
    start: Expr
    stop: Expr
    body: Body
    hint: Hint = Hint.ANY
    step: Expr = field(default=expr(1))


@dataclass(frozen=True, eq=False)
class Loop(For):
    """A loop of the user's code, or the loop over units, which the passes may cut into segments.

    A segment runs from `first` up to `end`. Its `head` works out what is constant throughout, and may bring
    `end` forward. What comes `before` its iterations may do their work, and then leaves the block `label`.
    """

    BODIES = ("head", "before", "prefetches", "body")
    #: No more iterations than this.
    most: int = MAX_LENGTH
    over_units: bool = False
    head: Body = ()
    before: Body = ()
    #: Requests for the memory of later iterations, to make once for each index.
    prefetches: Body = ()
    #: The most iterations of a segment, if what comes `before` needs a limit.
    longest: int = MAX_LENGTH
    #: The length of every segment but the last, if what comes `before` needs just that.
    length: Expr | None = None
    #: Variables of the head, each with the value that it has in most segments.
    usual: tuple[tuple[Var, int], ...] = ()
    #: If what comes `before` runs iterations in lanes: its variable for the first that it has left undone.
    resume: Var | None = None

    @property
    def first(self) -> Var:
        return Var(f"{self.index.name}.first")

    @property
    def end(self) -> Var:
        return Var(f"{self.index.name}.end")

    @property
    def label(self) -> str:
        return f"{self.index.name}.segment"

    @property
    def is_segmented(self) -> bool:
        return bool(self.head or self.before)


@dataclass(frozen=True, eq=False)
class While(Statement):
    READS, BODIES = ("test",), ("body",)
    test: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class Block(Statement):
    """Statements that a `Leave` with this label can skip the rest of, from inside any number of loops."""

    BODIES = ("body",)
    label: str
    body: Body


@dataclass(frozen=True, eq=False)
class Leave(Statement):
    label: str


def flatten(body: Body) -> Iterator[Statement]:
    for node in body:
        if isinstance(node, Statement):
            yield node
        else:
            yield from flatten(node)


def walk(body: Body, found: list[Statement] | None = None) -> list[Statement]:
    """Every statement, at any depth, in the order written."""
    found = [] if found is None else found
    for node in body:
        if isinstance(node, Statement):
            found.append(node)
            for name in node.BODIES:
                walk(getattr(node, name), found)
        else:
            walk(node, found)
    return found


def frozen(body: Body) -> tuple[Statement, ...]:
    return tuple(node.with_bodies(frozen) for node in flatten(body))


def rewritten(body: Body, change: Callable[[Statement], Statement | Body]) -> tuple[Statement, ...]:
    """`body` with `change` applied to each statement, from the inside out."""
    return tuple(
        flatten([change(node.with_bodies(lambda inner: rewritten(inner, change))) for node in flatten(body)])
    )


def variables_read(nodes: Iterable[Statement]) -> set[Var]:
    return set[Var]().union(*(code.variables for node in nodes for code in node.reads))


def assigned(body: Body) -> list[Var]:
    """The variable that each assignment or loop in `body` sets."""
    found: list[Var] = []
    for node in walk(body):
        if isinstance(node, Assign):
            found.append(node.target)
        elif isinstance(node, For):
            found += (node.index, node.first, node.end) if isinstance(node, Loop) else (node.index,)
    return found
