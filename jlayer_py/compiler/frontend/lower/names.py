"""Reading and binding the user's variables."""

import builtins
from types import FunctionType

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Comprehension, Helper, Scope, Series
from jlayer_py.compiler.frontend.emit.scalars import negation
from jlayer_py.compiler.frontend.emit.values import UNBOUND, Conflict, Const, Maybe, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, known, library
from jlayer_py.compiler.frontend.source import class_name
from jlayer_py.compiler.guards import ABSENT
from jlayer_py.unit import streams


def mangled(fn: Function, name: str) -> str:
    """`name` as Python stores it inside a class."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    owner = (class_name(fn.scope.helper.function.__code__) or "").lstrip("_")
    return f"_{owner}{name}" if owner else name


def key_of(fn: Function, name: str) -> tuple[Scope, str] | None:
    """Where a local variable is kept, if `name` is one."""
    scope: Scope | None = fn.scope
    while scope and name not in scope.names:
        scope = scope.parent
    return (scope, name) if scope else None


def read(fn: Function, name: str) -> Value:
    key = key_of(fn, name)
    if key is None:
        return _outer(fn, fn.scope.helper, mangled(fn, name))
    value = fn.env.get(key, UNBOUND)
    unbound: NameError = UnboundLocalError(
        f"cannot access local variable {name!r} where it is not associated with a value"
    )
    if key[0] is not fn.scope:
        unbound = NameError(f"cannot access free variable {name!r} where it is not associated with a value")
    if value == UNBOUND:
        fn.fail(unbound)
    if isinstance(value, Maybe) and value.otherwise == UNBOUND:
        fn.check(negation(value.present), unbound, harmless=False)
        value = value.value
    if isinstance(value, Conflict):
        raise Unsupported(f"{name} {value.reason}")
    if _is_iterator(value) and not key[0].in_library:
        fn.env[key] = Conflict(reason="is an iterator that may be used up; make a list of it")
    return value


def _is_iterator(value: Value) -> bool:
    return isinstance(value, Comprehension) or (isinstance(value, Series) and not value.reusable)


def _outer(fn: Function, helper: Helper, name: str) -> Value:
    function, guards = helper.function, fn.guards
    if helper.variable is None:
        value = function.__globals__.get(name, getattr(builtins, name, None))
        own = isinstance(value, FunctionType) and value not in (*library.PRIMITIVES, *streams.PRIMITIVES)
        return Helper(value) if own else Const(value)
    if name in function.__code__.co_freevars:
        cell = f"{helper.variable}.__closure__[{function.__code__.co_freevars.index(name)}]"
        try:
            return fn.lift(f"{cell}.cell_contents", name)
        except ValueError:
            raise Unsupported(f"{name} has no value yet") from None
    scope = guards.constant(guards.same(f"{helper.variable}.__globals__"))
    if name in function.__globals__:
        return fn.lift(f"{scope}[{name!r}]", name)
    guards.holds(f"{name!r} in {scope}")
    value = getattr(builtins, name, ABSENT)
    if value is ABSENT:
        fn.fail(NameError(f"name {name!r} is not defined"))
    return known.constant(value)


def bind(fn: Function, name: str, value: Value) -> None:
    key = key_of(fn, name)
    if key is None:
        raise Unsupported(f"it writes the global or outer variable {name}")
    if not key[0].in_library:
        if _is_iterator(value) and arrays.pending_in(value):
            raise Unsupported(f"the iterator {name} is over an expression; put that in a variable first")
        value = arrays.settled(fn, value, name)
    fn.env[key] = _named(fn, name, value)


def _named(fn: Function, name: str, value: Value) -> Value:
    if isinstance(value, tuple):
        return type(value)(_named(fn, name, part) for part in value)
    return fn.let(name, value) if isinstance(value, Num) else value
