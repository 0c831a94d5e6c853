"""Calls. A Python function is written out in place, so that ranges and links carry through it."""

import ast
import inspect
from collections.abc import Iterator

from jlayer_py.compiler.analysis.liveness import liveness, local_names
from jlayer_py.compiler.frontend.emit import flow
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    Bound,
    Builtin,
    Closure,
    Comprehension,
    Helper,
    Keywords,
    Outside,
    Scope,
)
from jlayer_py.compiler.frontend.emit.values import Const, Unsupported, Value
from jlayer_py.compiler.frontend.lower import either, known, lookup, names
from jlayer_py.compiler.frontend.source import function_node

_DEEPEST = 24


def call(fn: Function, callee: Value, /, *args: Value, **keywords: Value) -> Value:
    callee = flow.solid(fn, callee)
    match callee:
        case Bound(function, receiver):
            return call(fn, function, receiver, *args, **keywords)
        case Helper() | Closure():
            return _inline(fn, callee, args, keywords)
        case Const(value):
            return call(fn, lookup.callee_for(value), *args, **keywords)
        case Outside(variable) if inspect.isfunction(type(fn.guards.value(variable)).__call__):
            return call(fn, fn.read_attribute(callee, "__call__"), *args, **keywords)
        case Builtin() if either.among(args):
            return either.split(fn, lambda *given: call(fn, callee, *given, **keywords), *args)
        case Builtin(lower, name):
            try:
                lookup.signature(lower).bind(fn, *args, **keywords)
            except TypeError:
                raise Unsupported(f"{name}() with these arguments") from None
            return lower(fn, *args, **keywords)
    raise Unsupported("calling this kind of object")


def _inline(
    fn: Function, callee: Helper | Closure, args: tuple[Value, ...], keywords: dict[str, Value]
) -> Value:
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
    scope.first_argument, scope.depth = args[0] if args else None, len(fn.loops)
    line, before, caller, fn.scope = fn.line, set(fn.env), fn.scope, scope
    try:
        for name, value in values.items():
            names.bind(fn, name, value)
        scope.returns.append(returned := flow.Junction(fn, "returned"))
        body = node.body
        result = returned.run(
            fn,
            lambda: fn.execute(body) if isinstance(body, list) else fn.evaluate_node(body),
            lambda key: key in before or key[0] in callers and " " not in key[1],
        )
    finally:
        fn.scope, fn.line = caller, line
    if isinstance(result, Comprehension) or getattr(result, "lazy", False):
        raise Unsupported("a function returns a generator")
    return result


def _repeats(scope: Scope, node: ast.AST, callee: Helper | Closure) -> bool:
    """Whether `scope` is a call of this very function. One decorator's wrappers share their code."""
    return scope.node is node and (isinstance(callee, Closure) or scope.helper.function is callee.function)


def _callers(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.caller


def _arguments(
    fn: Function,
    callee: Helper | Closure,
    spec: ast.arguments,
    args: tuple[Value, ...],
    keywords: dict[str, Value],
) -> dict[str, Value]:
    positional = [parameter.arg for parameter in spec.posonlyargs + spec.args]
    named = [parameter.arg for parameter in spec.args + spec.kwonlyargs]
    values: dict[str, Value] = dict(zip(positional, args))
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


def _default(fn: Function, callee: Helper | Closure, name: str, positional: list[str]) -> Value:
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
    return fn.lift(f"{callee.variable}.{holder}[{key!r}]", name) if callee.variable else known.constant(value)
