"""Calls. A Python function is written out in place, so that ranges and links carry through it."""

import ast
import inspect
from typing import Any

from jlayer_py.compiler.emit import flow
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import Const, Unsupported
from jlayer_py.compiler.liveness import liveness, local_names
from jlayer_py.compiler.lower import attributes, either, expressions, library, names, outside, statements
from jlayer_py.compiler.lower.objects import Bound, Builtin, Closure, Comprehension, Helper, Outside, Scope
from jlayer_py.compiler.source import function_node
from jlayer_py.unit.annotations import signature_of

_DEEPEST = 24


def call(fn: Function, callee: Any, /, *args: Any, **keywords: Any) -> Any:
    callee = flow.solid(fn, callee)
    match callee:
        case Bound(function, receiver):
            return call(fn, function, receiver, *args, **keywords)
        case Helper() | Closure():
            return _inline(fn, callee, args, keywords)
        case Const(value):
            return call(fn, library.lookup(value), *args, **keywords)
        case Outside(variable) if inspect.isfunction(type(fn.probes.value(variable)).__call__):
            return call(fn, attributes.read(fn, callee, "__call__"), *args, **keywords)
        case Builtin() if either.among(args):
            return either.split(fn, lambda *given: call(fn, callee, *given, **keywords), *args)
        case Builtin(lower, name):
            try:
                library.signature(lower).bind(fn, *args, **keywords)
            except TypeError:
                raise Unsupported(f"{name}() with these arguments") from None
            return lower(fn, *args, **keywords)
    raise Unsupported("calling this kind of object")


def in_prelude(fn: Function, function: Any, *args: Any, **keywords: Any) -> Any:
    return _inline(fn, Helper(function), args, keywords)


def _inline(fn: Function, callee: Helper | Closure, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    node = callee.node if isinstance(callee, Closure) else function_node(callee.function)
    helper, parent = (callee.scope.helper, callee.scope) if isinstance(callee, Closure) else (callee, None)
    if isinstance(callee, Helper) and callee.function.__code__.co_flags & inspect.CO_GENERATOR:
        raise Unsupported(f"{callee.function.__name__} is a generator function")
    callers = list(_callers(fn.scope))
    if len(callers) > _DEEPEST or (
        helper.variable and any(_repeats(scope, node, callee) for scope in callers)
    ):
        raise Unsupported(f"{getattr(node, 'name', 'a lambda')} calls itself")
    if parent and parent not in callers:
        raise Unsupported("a nested function outlives the function that made it")
    scope = Scope(helper, local_names(node), liveness(node), parent, fn.scope, node)
    values = _arguments(fn, callee, node.args, args, keywords)
    scope.first_argument, scope.depth = args[0] if args else None, len(fn.levels)
    line, before, fn.scope = fn.line, set(fn.env), scope
    try:
        for name, value in values.items():
            names.bind(fn, name, value)
        scope.returns = flow.Junction(fn, "returned")
        body = node.body
        result = scope.returns.run(
            fn,
            lambda: statements.block(fn, body) if isinstance(body, list) else expressions.evaluate(fn, body),
            lambda key: key in before or key[0] in callers and " " not in key[1],
        )
    finally:
        fn.scope, fn.line = scope.caller, line
    if isinstance(result, Comprehension) or getattr(result, "lazy", False):
        raise Unsupported("a function returns a generator")
    return result


def _repeats(scope: Scope, node: ast.AST, callee: Helper | Closure) -> bool:
    """Whether `scope` is a call of this very function. One decorator's wrappers share their code."""
    return scope.node is node and (isinstance(callee, Closure) or scope.helper.function is callee.function)


def _callers(scope: Scope | None) -> Any:
    while scope:
        yield scope
        scope = scope.caller


def _arguments(
    fn: Function,
    callee: Helper | Closure,
    spec: ast.arguments,
    args: tuple[Any, ...],
    keywords: dict[str, Any],
) -> dict[str, Any]:
    positional = [parameter.arg for parameter in spec.posonlyargs + spec.args]
    named = [parameter.arg for parameter in spec.args + spec.kwonlyargs]
    values: dict[str, Any] = dict(zip(positional, args))
    extra = {name: value for name, value in keywords.items() if name not in named}
    if (
        (len(args) > len(positional) and not spec.vararg)
        or values.keys() & keywords.keys()
        or (extra and not spec.kwarg)
    ):
        if isinstance(callee, Helper) and callee.variable is None:
            raise Unsupported(f"this function with {'=, '.join(extra) + '=' if extra else 'these arguments'}")
        raise Unsupported("the arguments do not match the function's parameters")
    values |= {name: value for name, value in keywords.items() if name in named}
    if spec.vararg:
        values[spec.vararg.arg] = args[len(positional) :]
    if spec.kwarg:
        values[spec.kwarg.arg] = Keywords(extra)
    for name in positional + named:
        if name not in values:
            values[name] = _default(fn, callee, name, positional)
    return values


class Keywords:
    """The `**keywords` of a call, which can only be passed on."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values


def _default(fn: Function, callee: Helper | Closure, name: str, positional: list[str]) -> Any:
    try:
        if isinstance(callee, Closure):
            return callee.defaults[name]
        holder, key = (
            ("__defaults__", positional.index(name) - len(positional))
            if name in positional
            else ("__kwdefaults__", name)
        )
        value = getattr(callee.function, holder)[key]
    except (LookupError, TypeError):
        raise Unsupported(f"the argument {name} is missing") from None
    return (
        outside.lift(fn, f"{callee.variable}.{holder}[{key!r}]", name)
        if callee.variable
        else outside.constant(value)
    )


def call_with_parameters(fn: Function, function: Any, values: list[Any]) -> Any:
    """Call the user's `function` with one value for each of its parameters."""
    args: list[Any] = []
    keywords = {}
    for parameter, value in zip(signature_of(function).parameters.values(), values):
        if parameter.kind is parameter.KEYWORD_ONLY:
            keywords[parameter.name] = value
        elif parameter.kind is parameter.VAR_POSITIONAL and isinstance(value, tuple):
            args += value
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise Unsupported(f"the parameter {parameter}")
        else:
            args.append(value)
    return call(fn, outside.lift(fn, fn.probes.constant(function), "function"), *args, **keywords)
