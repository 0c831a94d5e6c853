"""Choosing the engine for each call, and remembering the choice."""

import contextlib
import enum
import functools
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from jlayer_py.compiler import MISS, Plan, Prepared, plan_method, plan_program
from jlayer_py.engine.interpret import interpret_method, interpret_program
from jlayer_py.engine.verify import verify
from jlayer_py.errors import CompileError, InterpretedWarning
from jlayer_py.storage.span import Span
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.declare import Options
from jlayer_py.unit.source import Reach
from jlayer_py.unit.spec import Method

_KEPT_PLANS = 32
_HOW_TO_ASK = "For a method or program, compile=False in its decorator asks for that quietly."


class Mode(enum.Enum):
    """Which engine runs a call. The value is the environment variable that chooses it for a process."""

    INTERPRETED = "JLAYER_INTERPRET"
    VERIFIED = "JLAYER_VERIFY"
    COMPILED = ""


COMPILED = Mode.COMPILED
_CHOSEN = next((m for m in Mode if os.environ.get(m.value, "") not in ("", "0")), COMPILED)
mode = ContextVar("mode", default=_CHOSEN)


@contextlib.contextmanager
def _in_mode(chosen: Mode) -> Iterator[None]:
    token = mode.set(chosen)
    try:
        yield
    finally:
        mode.reset(token)


@contextlib.contextmanager
def interpreted() -> Iterator[None]:
    """Run every layer call in the block as plain Python, for debuggers and coverage tools.

    Setting the environment variable `JLAYER_INTERPRET=1` does the same for a whole process.
    """
    with _in_mode(Mode.INTERPRETED):
        yield


@contextlib.contextmanager
def verified() -> Iterator[None]:
    """Run every layer call and program in the block in both engines, and compare all that they leave.

    The compiled result is kept. Setting `JLAYER_VERIFY=1` does the same for a whole process.

    Raises
    ------
    VerificationError
        If a field, an array, a generator or the result differs by more than `rtol=1e-9`, `atol=1e-12`.
        Rounding at a threshold, or in a chaotic program, can cause that too.
    """
    with _in_mode(Mode.VERIFIED):
        yield


def _miss(*values: Any) -> Any:
    return MISS


class Runner:
    """One method or program, with a plan for each kind of call that it has seen."""

    def __init__(
        self, name: str, options: Options, plan: Callable[..., Plan], interpret: Callable[..., Any]
    ) -> None:
        self.name, self.options, self.plan, self.interpret = name, options, plan, interpret
        self.launchers: list[Callable[..., Any]] = []
        #: The launcher that served the last compiled call.
        self.last: Callable[..., Any] = _miss
        self.warned: set[str] = set()
        #: The kind of span in the call that was planned last, and its plan.
        self.latest: tuple[list[Any], Plan] | None = None

    @classmethod
    def of_method(cls, owner: str, method: Method) -> "Runner":
        plan, interpret = functools.partial(plan_method, method), functools.partial(interpret_method, method)
        return cls(f"{owner}.{method.name}", method.options, plan, interpret)

    @classmethod
    def of_program(cls, name: str, function: Callable[..., Any], options: Options) -> "Runner":
        plan, interpret = (functools.partial(f, function) for f in (plan_program, interpret_program))
        return cls(name, options, plan, interpret)

    def __getstate__(self) -> dict[str, Any]:
        # cloudpickle takes wrapper classes and programs by value, but machine code cannot travel.
        return {**vars(self), "launchers": [], "last": _miss, "latest": None}

    def run(self, *values: Any) -> Any:
        if self.options.compile is False:
            return self.interpret(*values)
        if mode.get() is not COMPILED and not _on_no_units(values):
            return self._verify(values) if mode.get() is Mode.VERIFIED else self.interpret(*values)
        for launch in self.launchers:
            result = launch(*values)
            if result is not MISS:
                self.last = launch
                return result
        result = self._plan_afresh(values)(*values)
        # A value that the plan relies on can change between planning and launching.
        return self.interpret(*values) if result is MISS else result

    def _plan_afresh(self, values: tuple[Any, ...]) -> Callable[..., Any]:
        plan = self.plan(*values)
        self.latest = [value.key for value in values[:1] if isinstance(value, Span)], plan
        if plan.reason is not None and mode.get() is Mode.INTERPRETED:
            return self.interpret
        self.launchers = [launch := self._launcher(plan), *self.launchers[:_KEPT_PLANS]]
        return launch

    def _prepared(self, values: tuple[Any, ...]) -> Prepared | None:
        """The compiled call, ready to run. None if the call is interpreted."""
        for launch in self.launchers:
            if (prepared := launch(*values, repeat=True)) is not MISS:
                return prepared
        prepared = self._plan_afresh(values)(*values, repeat=True)
        return None if prepared is MISS else prepared

    def _verify(self, values: tuple[Any, ...]) -> Any:
        prepared = self._prepared(values)
        if prepared is None:
            return self.interpret(*values)
        reached = [*prepared.held, *Reach(values).values]
        interpret, run = (
            _in_mode(chosen)(functools.partial(self.run, *values)) for chosen in (Mode.INTERPRETED, COMPILED)
        )
        return verify(self.name, reached, interpret, run)

    def repeater(self, *values: Any) -> Callable[[], Any]:
        """Run a call that returns nothing, and return a function that runs it again at the least cost.

        That sees what arrays and fields then hold, but may keep today's numbers, helpers and wiring.
        """
        self.run(*values)
        prepared = self._prepared(values) if mode.get() is COMPILED else None
        return prepared.again if prepared else functools.partial(self.run, *values)

    def _launcher(self, plan: Plan) -> Callable[..., Any]:
        if plan.reason is None:
            return plan.launcher()
        if self.options.compile or self.options.parallel:
            raise CompileError(f"{self.name} cannot be compiled: {plan.reason}")
        if plan.reason not in self.warned:
            message = f"{self.name} runs interpreted: {plan.reason}\n{_HOW_TO_ASK}"
            warnings.warn(message, InterpretedWarning, stacklevel=_callers_level())
            self.warned.add(plan.reason)
        return plan.guarded(self.interpret)

    def explain(self, *values: Any) -> str:
        return self.report(self.plan(*values))

    def report(self, plan: Plan) -> str:
        forced = mode.get() is Mode.INTERPRETED
        if forced or self.options.compile is False:
            cause = "interpreted() or JLAYER_INTERPRET" if forced else "compile=False"
            return f"{self.name}\nengine: interpreted, as {cause} asks\nthreads: no"
        if plan.reason is not None:
            return f"{self.name}\nengine: interpreted, because {plan.reason}\nthreads: no"
        return f"{self.name}\nengine: compiled\n{plan.describe()}"


def _on_no_units(values: tuple[Any, ...]) -> bool:
    """Whether no unit would run. Only the compiler can then tell the shape and type of the result."""
    return bool(values) and isinstance(values[0], Span) and not values[0].size


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside the library."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("jlayer_py"):
        level, frame = level + 1, frame.f_back
    return level


class Binder:
    """Turns the arguments of a call into one value for each parameter."""

    def __init__(self, name: str, function: Callable[..., Any], skip: int) -> None:
        self.name, self.function = name, function
        self.parameters = list(signature_of(function).parameters.values())[skip:]
        self.signature = inspect.Signature(self.parameters)
        positional = all(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in self.parameters)
        #: This many positional arguments, and no others, need no binding.
        self.arity = len(self.parameters) if positional else -1
        self.recipes: dict[tuple[Any, ...], Callable[..., tuple[Any, ...]]] = {}

    def __call__(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        key = len(args), *keywords
        if key in self.recipes:
            return self.recipes[key](args, keywords)
        try:
            bound = self.signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        if all(p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in self.parameters):
            rest = [(p.name, p.default) for p in self.parameters[len(args) :]]
            self.recipes[key] = lambda args, keywords: (*args, *[keywords.get(*pair) for pair in rest])
        return tuple(bound.arguments.values())
