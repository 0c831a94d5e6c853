"""One kernel as it is being written: its statements, variables, inputs and checks."""

import contextlib
import keyword
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from jlayer_py.compiler.emit.code import Block, Statement, Suite, bare, can_trap, names_in, substitute
from jlayer_py.compiler.emit.probes import Probes
from jlayer_py.compiler.emit.values import MAX, MIN, Cells, Home, Num, Unreachable, Unsupported, unknown
from jlayer_py.compiler.vocabulary import FRAME_GROUP, POLL, RESERVED
from jlayer_py.errors import Line

_LONGEST_EXPRESSION = 160
_MOST_VARIABLES = 20_000


class Abandon(Exception):
    """The quick version of a loop cannot be written this way."""


@dataclass(frozen=True)
class Site:
    """A place where the kernel hands numbers of these kinds to `build`, for an exception or a result."""

    build: Callable[..., Any]
    kinds: tuple[type, ...]
    line: Line | None
    raises: bool = True


@dataclass(frozen=True)
class Access:
    """A read or write. `owner` says why no other unit can reach the element, or is None."""

    home: Home
    write: bool
    owner: str | None
    line: Line | None


@dataclass(frozen=True)
class Input:
    """A word of the frame. `source` is launcher Python or, if `passed`, code of the calling kernel."""

    source: str
    kind: type
    passed: bool
    #: How the variable is made from the word, which stands as {}.
    unpack: str


@dataclass(eq=False)
class Level:
    """The top of the kernel, of a loop's segment or of a loop's body: a place to put shared values."""

    top: Block
    loop: Any = None
    shared: dict[Any, Any] = field(default_factory=dict)


def _maker(error: Any) -> Callable[..., BaseException]:
    return (lambda: type(error)(*error.args)) if isinstance(error, BaseException) else error


class Function:
    def __init__(self, probes: Probes, in_program: bool = False) -> None:
        self.probes, self.in_program = probes, in_program
        #: Python for the launcher that gives the labels of the layer whose method this is.
        self.labels = "a0.store.labels"
        self.body: Block = []
        self.levels = [Level([])]
        self.block = self.body
        self.body.append(self.levels[0].top)
        self.line: Line | None = None
        #: The user's variables, by (scope, name).
        self.env: dict[Any, Any] = {}
        self.scope: Any = None
        #: The unit loop that this kernel is, if it is one.
        self.sweep: Any = None
        #: The loop whose quick version is being written.
        self.quick: Any = None
        self.unrolled = 1
        #: The conditions of the branches that lead to the code being written.
        self.tests: tuple[str, ...] = ()
        self.inputs: dict[str, Input] = {}
        self.input_names: dict[Input, str] = {}
        self.groups: dict[Any, int] = {}
        self.depth: dict[str, int] = {}
        self.definitions: dict[str, str] = {}
        #: Variables that hold a field of the unit being run, each with its code and homes.
        self.own_loads: dict[str, tuple[str, frozenset[Home]]] = {}
        #: New arrays that a loop is filling, whose old contents need no undoing.
        self.being_filled: list[Cells] = []
        self.reductions: list[Any] = []
        self.sites: list[Site] = []
        self.accesses: list[Access] = []
        #: Things that happened, in order, which decide how the loops around them are written.
        self.events: list[Any] = []
        self.callees: list[Any] = []
        #: Memory that must not be written after some access, with the error to raise if it is.
        self.claims: list[tuple[frozenset[Home], int, Unsupported]] = []
        self.trail: list[Callable[[], Any]] = []

    # Trials: a loop's body is written several times before its variables settle.

    def record(self, items: list[Any], item: Any) -> None:
        items.append(item)
        self.trail.append(items.pop)

    def remember(self, mapping: dict[Any, Any], key: Any, value: Any) -> None:
        mapping[key] = value
        self.trail.append(lambda: mapping.pop(key, None))

    def note(self, event: Any) -> None:
        self.record(self.events, event)

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes everything written from now on."""
        mark, block, length = len(self.trail), self.block, len(self.block)
        env, levels = dict(self.env), list(self.levels)
        state = {name: getattr(self, name) for name in ("scope", "quick", "unrolled", "line", "tests")}

        def roll_back() -> None:
            while len(self.trail) > mark:
                self.trail.pop()()
            del block[length:]
            vars(self).update(state, block=block, env=dict(env), levels=list(levels))

        return roll_back

    # Variables and statements

    def _unused(self, hint: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        name, count = stem, 1
        while name in self.depth or name in RESERVED or keyword.iskeyword(name):
            count += 1
            name = f"{stem}_{count}"
        return name

    def name(self, hint: str) -> str:
        """A new variable of the innermost level."""
        if len(self.depth) > _MOST_VARIABLES:
            raise Unsupported("with its helpers written out, the code is too long")
        name = self._unused(hint)
        self.remember(self.depth, name, len(self.levels) - 1)
        return name

    def lasting_name(self, hint: str) -> str:
        """A new variable of the top level, which outlasts every trial."""
        name = self._unused(hint)
        self.depth[name] = 0
        return name

    def emit(self, code: str) -> None:
        self.block.append(Statement(code, self.line))

    def assign(self, name: str, code: Any) -> None:
        self.block.append(Statement(f"{name} = {bare(str(code))}", self.line, name))

    def let(self, hint: str, value: Num, pure: bool = True) -> Num:
        """`value` in a variable, unless it is one. If `pure`, its code may be evaluated earlier instead."""
        if value.known is not None or value.code.isidentifier():
            return value
        name = self.name(hint)
        self.assign(name, value)
        if pure:
            self.remember(self.definitions, name, value.code)
        return value.but(code=name)

    def brief(self, value: Num) -> Num:
        return self.let("part", value) if len(value.code) > _LONGEST_EXPRESSION else value

    def private_stack(self, hint: str, count: int, dtype: str) -> str:
        """A variable that points to stack memory of the compiler's own."""
        name = self.name(hint)
        # One more cache line keeps arrays that are filled side by side out of each other's cache sets.
        count += 64 // np.dtype(dtype).itemsize
        self.assign(name, f'stack({count}, "{dtype}", {self.group(frozenset([Home("private", "")]))})')
        return name

    def place(self) -> Block:
        """A place here for statements that are written later."""
        self.block.append([])
        return self.block[-1]

    @contextlib.contextmanager
    def into(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def suite(self, header: str) -> contextlib.AbstractContextManager[None]:
        """Write the body of an `if`, `for` or `while` that does not assign to the user's variables."""
        self.block.append(Suite(header, self.line))
        return self.into(self.block[-1].body)

    def shared(self, depth: int, key: Any, make: Callable[[], Any]) -> Any:
        """What `make` writes at the top of an enclosing level, written once."""
        level = self.levels[depth]
        if key not in level.shared:
            statements: Block = []
            state = self.levels, self.quick, self.line
            self.levels, self.quick, self.line = self.levels[: depth + 1], None, None
            try:
                with self.into(statements):
                    self.remember(level.shared, key, make())
            finally:
                self.levels, self.quick, self.line = state
            self.record(level.top, statements)
        return level.shared[key]

    def expanded(self, code: str, depth: int, keep: str = "", loads: bool = False) -> str | None:
        """`code` in terms of `keep` and variables from outside level `depth`, if it can be put so.

        With `loads`, it may read the unit's own fields, and must be safe to evaluate for any unit.
        """
        inner = [name for name in names_in(code) if self.depth.get(name, 0) >= depth and name != keep]
        parts = {}
        for name in inner:
            source = (
                self.own_loads[name][0] if loads and name in self.own_loads else self.definitions.get(name)
            )
            part = source and self.expanded(source, depth, keep, loads)
            if not part:
                return None
            parts[name] = part
        if loads and can_trap(code):
            return None
        return substitute(code, parts) if parts else code

    # Inputs

    def group(self, homes: frozenset[Home]) -> int:
        keys = {home.group or home for home in homes}
        if len(keys) > 1:
            return 0
        key = keys.pop()
        return (
            FRAME_GROUP
            if key == "tables"
            else self.groups.setdefault(key, FRAME_GROUP + 1 + len(self.groups))
        )

    def cells_type(self, cells: Cells) -> str:
        """The last two arguments of the intrinsics that make a pointer."""
        return f'"{cells.number.dtype.name}", {self.group(cells.homes)}'

    def input(self, hint: str, source: str, kind: type = int, passed: bool = False, unpack: str = "") -> Num:
        spec = Input(
            source, kind, passed, unpack or {int: "{}", bool: "{} != 0", float: "from_bits({})"}[kind]
        )
        if spec not in self.input_names:
            name = self.input_names[spec] = self.lasting_name(hint)
            self.inputs[name] = spec
        value = unknown(self.input_names[spec], kind)
        return value if passed else value.but(origin=source)

    def input_cells(self, hint: str, array: str, like: Cells) -> Cells:
        """The memory of the `ndarray` that a launcher expression gives."""
        source = f"id({self.probes.fetch(array)})"
        name = self.input(hint, source, unpack=f"array_cells({{}}, {self.cells_type(like)})").code
        return Cells(name, like.number, like.homes)

    def written_since(self, mark: int, homes: Any) -> bool:
        """Whether any of `homes` has been written since access number `mark`."""
        return any(access.write and access.home in homes for access in self.accesses[mark:])

    def claim_unchanged(self, homes: frozenset[Home], reason: str) -> None:
        """Refuse the kernel if the code from here on writes any of `homes`."""
        error = Unsupported(reason)
        error.line = self.line
        self.record(self.claims, (homes, len(self.accesses), error))

    def require_claims(self) -> None:
        for homes, mark, error in self.claims:
            if self.written_since(mark, homes):
                raise error

    # Checks

    def ask(self, request: int, *values: Any) -> str:
        if self.sweep:
            values = (*self.sweep.place, *values)
        return f"ask(frame, notes, {request}, ({', '.join(map(str, values or [0]))},))"

    def site(self, build: Callable[..., Any], values: tuple[Num, ...], raises: bool) -> str:
        """The code that has the host call `build` on `values`."""
        self.record(self.sites, Site(build, tuple(value.kind for value in values), self.line, raises))
        return self.ask(len(self.sites) - 1, *map(self.within_64_bits, values))

    def fail(self, error: BaseException | Callable[..., BaseException], *values: Num) -> NoReturn:
        """Raise `error` here, or what it makes of `values`."""
        self.note("exit")
        if self.quick and self.quick.defers:
            raise Abandon
        self.emit(f"return {self.site(_maker(error), values, raises=True)}")
        raise Unreachable

    def check(self, bad: Num | str, error: Any, *values: Num, harmless: bool = True) -> None:
        """Fail if `bad`. If it is `harmless` to go on regardless, a quick loop may look only afterwards."""
        if isinstance(bad, Num) and bad.known is not None:
            if bad.known:
                self.fail(error, *values)
            return
        if self.quick and self.quick.handles(self, str(bad), harmless):
            return
        self.note("check")
        if not harmless:
            self.note(("risk", str(bad)))
        with self.suite(f"if {bare(str(bad))}"):
            self.emit(f"return {self.site(_maker(error), values, raises=True)}")

    def within_64_bits(self, value: Num) -> Num:
        if value.kind is int and value.known is not None and not MIN <= value.known <= MAX:
            raise Unsupported(f"the integer {value.known} needs more than 64 bits")
        return value

    def spend(self, iterations: Any) -> None:
        """Count work, and now and then let Python handle Ctrl-C."""
        self.emit(f"fuel -= {bare(str(iterations))}")
        with self.suite("if fuel < 0"):
            self.emit(f"fuel = {self.ask(POLL, 'team')}")
            self.stop_if("fuel < 0")

    def stop_if(self, condition: str) -> None:
        """Pass on a failure that the host has recorded."""
        with self.suite(f"if {condition}"):
            self.emit("return -1")
