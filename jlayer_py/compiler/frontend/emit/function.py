"""One kernel as the front end writes it: the user's variables, checks, and trials that can be taken back."""

import abc
import ast
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar, cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.effects import Access, Home
from jlayer_py.compiler.frontend.emit.findings import Findings
from jlayer_py.compiler.frontend.emit.objects import OUTERMOST, Env, LayerRef
from jlayer_py.compiler.frontend.emit.values import Cells, Num, Unreachable, Unsupported, Value, unknown
from jlayer_py.compiler.guards import Guards
from jlayer_py.compiler.procedure import PRIVATE, Input, Procedure
from jlayer_py.compiler.runtime.kernel import Site, Use

T = TypeVar("T")
K = TypeVar("K")
_LARGEST_EXPRESSION = 24
_MOST_VARIABLES = 50_000


@dataclass
class Running:
    """The layer call that a kernel is, while its method is being written."""

    layer: LayerRef
    arguments: tuple[Value, ...]
    #: How far the call has got, and the unit being run or -1.
    turn: ir.Operand = 0
    unit: ir.Operand = -1
    result: object = None
    #: The top of the loop's body, and the values that are worked out there once for each unit.
    top: ir.Draft = field(default_factory=list)
    shared: dict[object, object] = field(default_factory=dict)
    #: The links of the unit being run, by the code of their length.
    lengths: dict[ir.Expr, object] = field(default_factory=dict)
    own_loads: set[ir.Expr] = field(default_factory=set)
    own_columns: dict[ir.Expr, int] = field(default_factory=dict)
    #: For each column whose past is read: its path, and the pointer to that.
    pasts: dict[Cells, tuple[str, Cells]] = field(default_factory=dict)


def _maker(error: BaseException | Callable[..., BaseException]) -> Callable[..., BaseException]:
    return (lambda: type(error)(*error.args)) if isinstance(error, BaseException) else error


class Function(Procedure, abc.ABC):
    def __init__(self, name: str, guards: Guards, found: Findings, in_program: bool = False) -> None:
        super().__init__(name, guards)
        self.found, self.in_program, self.top = found, in_program, self.place()
        #: Python for the launcher that gives the labels of the layer whose method this is.
        self.labels = "a0.store.labels"
        #: The user's variables, by (scope, name).
        self.env: Env = {}
        self.scope = OUTERMOST
        self.running: Running | None = None
        #: For each open loop, the most iterations that it has.
        self.loops: tuple[int, ...] = ()
        self.unrolled = 1
        self.classes: dict[object, int] = {}
        #: The variables that no trial has taken back.
        self.alive: dict[ir.Var, None] = {}
        #: New arrays that a loop is filling.
        self.being_filled: list[Cells] = []
        self.accesses: list[Access] = []
        #: Things that happened, in order, which later code must not be unaware of.
        self.events: list[object] = []
        #: Memory that must not be written after some access, with the error to raise if it is.
        self.claims: list[tuple[frozenset[Home], int, Unsupported]] = []
        self.trail: list[Callable[[], object]] = []

    # The language. `lower/translator.py` has the bodies.

    @abc.abstractmethod
    def evaluate_node(self, node: ast.expr) -> Value: ...

    @abc.abstractmethod
    def test(self, node: ast.expr) -> Num:
        """The truth of an expression."""

    @abc.abstractmethod
    def execute(self, body: list[ast.stmt]) -> None: ...

    @abc.abstractmethod
    def assign_to(self, target: ast.expr, value: Value) -> None: ...

    @abc.abstractmethod
    def call(self, callee: Value, /, *args: Value, **keywords: Value) -> Value: ...

    @abc.abstractmethod
    def in_library(self, function: Callable[..., object], /, *args: Value, **keywords: Value) -> Value:
        """Call one of the library functions that are written in the compiled language."""

    @abc.abstractmethod
    def lift(self, expression: str, hint: str) -> Value:
        """The value that a launcher expression gives, with guards on all that the code assumes of it."""

    @abc.abstractmethod
    def read_attribute(self, value: Value, name: str) -> Value: ...

    @abc.abstractmethod
    def write_attribute(self, target: Value, name: str, value: Value) -> None: ...

    # Trials: a loop's body is written several times before its variables settle.

    def record(self, items: list[T], item: T) -> None:
        items.append(item)
        self.trail.append(items.pop)

    def remember(self, mapping: dict[K, T], key: K, value: T) -> None:
        mapping[key] = value
        self.trail.append(lambda: mapping.pop(key, None))

    def note(self, event: object) -> None:
        self.record(self.events, event)

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes everything written from now on."""
        mark, block, length, env = len(self.trail), self.block, len(self.block), dict(self.env)
        state = {name: getattr(self, name) for name in ("scope", "unrolled", "line", "loops")}

        def roll_back() -> None:
            while len(self.trail) > mark:
                self.trail.pop()()
            del block[length:]
            vars(self).update(state, block=block, env=dict(env))

        return roll_back

    # Variables

    def name(self, hint: str, kind: ir.Type = ir.INT) -> ir.Var:
        if len(self.alive) > _MOST_VARIABLES:
            raise Unsupported("with its helpers written out, the code is too long")
        self.remember(self.alive, variable := super().name(hint, kind), None)
        return variable

    def exists(self, code: ir.Expr) -> bool:
        """Whether no variable of `code` comes from a trial that was taken back."""
        return all(name in self.alive or name in self.inputs.values() for name in code.variables)

    def let(self, hint: str, value: Num) -> Num:
        """`value` in a variable, unless it is one."""
        if value.known is not None or isinstance(value.code, ir.Var):
            return value
        return value.but(code=self.variable(hint, value))

    def brief(self, value: Num) -> Num:
        return self.let("part", value) if len(value.code.walk()) > _LARGEST_EXPRESSION else value

    def once(self, key: object, make: Callable[[], T]) -> T:
        """What `make` gives, worked out at the top of the loop over units."""
        assert self.running
        if key not in self.running.shared:
            line, self.line = self.line, None
            with self.into(statements := ir.Draft()):
                self.remember(self.running.shared, key, make())
            self.line = line
            self.record(self.running.top, statements)
        return cast(T, self.running.shared[key])

    # Inputs and memory

    def alias_class(self, cells: Cells) -> int:
        keys = {home.group or home for home in cells.homes}
        if len(keys) > 1:
            return 0
        key = keys.pop()
        return (
            ir.READ_ONLY if key == "tables" else self.classes.setdefault(key, PRIVATE + 1 + len(self.classes))
        )

    def input(self, hint: str, source: str, kind: type = int) -> Num:
        return unknown(self.read_input(hint, Input(source, ir.SCALARS[kind]))).but(origin=source)

    def input_cells(self, hint: str, array: str, like: Cells) -> Cells:
        """The memory of the `ndarray` that a launcher expression gives."""
        return dataclasses.replace(like, code=self.array_input(hint, array, like.number.dtype.name))

    def written_since(self, mark: int, homes: frozenset[Home] | set[Home]) -> bool:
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

    @property
    def whereabouts(self) -> dict[str, ir.Operand]:
        return {"turn": self.running.turn, "unit": self.running.unit} if self.running else {}

    def site(self, build: Callable[..., object], values: tuple[Num, ...], use: Use) -> ir.Expr:
        """The code that has Python call `build` on `values`."""
        self.record(self.sites, Site(build, tuple(value.kind for value in values), self.line, use))
        return self.ask(len(self.sites) - 1, *map(self.within_64_bits, values), **self.whereabouts)

    def have_python(self, act: Callable[..., None], *values: Num) -> None:
        """Have Python call `act` on `values` here, and go on unless that raises."""
        self.stop_if(self.site(act, values, Use.NOTHING) < 0)

    def fail(self, error: BaseException | Callable[..., BaseException], *values: Num) -> NoReturn:
        """Raise `error` here, or what it makes of `values`."""
        self.add(ir.Return(self.site(_maker(error), values, Use.RAISE), line=self.line))
        raise Unreachable

    def check(
        self,
        bad: Num | ir.Expr,
        error: BaseException | Callable[..., BaseException],
        *values: Num,
        harmless: bool = True,
    ) -> None:
        """Fail if `bad`. It is `harmless` if going on regardless would touch no wrong memory."""
        if not isinstance(bad, Num) or bad.known is None:
            self.add(
                ir.Check(ir.expr(bad), self.site(_maker(error), values, Use.RAISE), harmless, line=self.line)
            )
        elif bad.known:
            self.fail(error, *values)

    def within_64_bits(self, value: Num) -> Num:
        if value.kind is int and value.known is not None and not ir.MIN <= value.known <= ir.MAX:
            raise Unsupported(f"the integer {value.known} needs more than 64 bits")
        return value
