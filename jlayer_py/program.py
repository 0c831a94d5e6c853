"""`layer_program`, which compiles a script of layer calls, and `explain`, which reports on either kind."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from jlayer_py.engine.runner import Binder, Runner
from jlayer_py.storage.span import LayerBase
from jlayer_py.unit.declare import Options
from jlayer_py.unit.source import keep_sources

F = TypeVar("F", bound=Callable[..., Any])


class _Program:
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self.function = function
        self.runner = Runner.of_program(function.__qualname__.rpartition(">.")[2], function, options)
        self.binder = Binder(self.runner.name, function, skip=0)

    def __getstate__(self) -> dict[str, Any]:
        # Helpers defined after the program have to travel with their source too.
        keep_sources([self.function])
        return vars(self)


@overload
def layer_program(function: F, /) -> F: ...
@overload
def layer_program(*, compile: bool | None = None) -> Callable[[F], F]: ...
def layer_program(function: Any = None, /, *, compile: bool | None = None) -> Any:
    """Compile a function or method that scripts layers, so that its calls cost no Python overhead.

    The decorator changes speed only. A program that cannot be compiled runs as it is written, with an
    `InterpretedWarning`; `compile=False` asks for that quietly and `compile=True` raises `CompileError`.
    """

    def decorate(function: Any) -> Any:
        if not inspect.isfunction(function):
            raise TypeError(f"layer_program decorates a function or method, got {type(function).__name__}")
        keep_sources([function])

        @functools.wraps(function, updated=())
        def call(*args: Any, **keywords: Any) -> Any:
            program = vars(call)["_jl_program"]  # reloading a module replaces it
            if keywords or len(args) != program.binder.arity:
                args = program.binder(args, keywords)
            return program.runner.run(*args)

        vars(call)["_jl_program"] = _Program(function, Options(compile))
        return call

    return decorate if function is None else decorate(function)


def explain(call: Callable[..., Any], /, *args: Any, **keywords: Any) -> str:
    """Say how `layer.method` or a program runs: which engine, link layouts and threads, why, and the source.

    Nothing is run. Give the call's arguments after it. Without them, the kinds of argument in the latest
    compiled call are used or, before any call, the parameters' annotations.
    """
    owner = getattr(call, "__self__", None)
    first: tuple[Any, ...]
    if isinstance(owner, LayerBase) and (lifted := getattr(call, "_jl_lifted", None)):
        runner, binder, first = lifted.current().runner, lifted.binder, (owner._jl_span,)
        bind = functools.partial(lifted.values, owner._jl_span)
        given = args
    elif program := getattr(call, "_jl_program", None):
        runner, binder, bind, first = program.runner, program.binder, program.binder, ()
        given = args if owner is None else (owner, *args)
    else:
        raise TypeError(
            f"explain takes a layer's method, as in explain(layer.step), or a program; got {call!r}"
        )
    missing = [p for p in binder.parameters[len(given) :] if p.default is p.empty and p.name not in keywords]
    missing = [p for p in missing if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if missing and not args and not keywords:
        if runner.latest and runner.latest[0] == [span.key for span in first]:
            return runner.report(runner.latest[1])
        guesses = {p.name: _example(p.annotation, owner) for p in missing}
        note = ", ".join(f"{name}: {type(value).__name__}" for name, value in guesses.items())
        report = runner.explain(*first, *bind(given, guesses))
        return report.replace("\n", f"\nassuming {note}; give explain the arguments to be sure\n", 1)
    return str(runner.explain(*first, *bind(given, keywords)))


def _example(annotation: Any, owner: Any) -> Any:
    """A value that a parameter with this annotation is likely to take."""
    text = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    if "Generator" in text:
        return np.random.default_rng()
    simple = {"int": 1, "float": 1.0, "bool": True, "Annotated": 1}
    if text in simple or "LayerParam" in text:
        return simple.get(text, 1)
    return np.ones(owner._jl_span.shape if isinstance(owner, LayerBase) else 2, np.int64)
