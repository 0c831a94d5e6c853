"""Keeping the source text of functions, and finding the outside names that they reach."""

import inspect
import linecache
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARIES = {"numpy", "scipy", "networkx", "matplotlib", "pandas", "tqdm", "pytest", "_pytest"}
_LIBRARIES |= {
    "builtins",
    "math",
    "random",
    "os",
    "sys",
    "enum",
    "dataclasses",
    "functools",
    "typing",
    "logging",
}
_LONGEST = 4096


def source_lines(function: Any) -> list[str]:
    """The lines of the file or cell that defined `function`, as they were when first asked for.

    They are kept on the function, so that they outlive an edit of the file and travel with cloudpickle.
    """
    code = function.__code__
    # The file's name is no part of the key, because cloudpickle replaces it.
    key = code.co_qualname, code.co_firstlineno, code.co_code, repr(code.co_names)
    kept = vars(function).get("_jl_source")
    if kept is None or kept[0] != key:
        linecache.checkcache(code.co_filename)
        kept = vars(function)["_jl_source"] = key, linecache.getlines(code.co_filename, function.__globals__)
    return kept[1]


def keep_sources(roots: Iterable[Any]) -> None:
    """Keep the source of the functions in `roots` and of every helper that they reach."""
    for _, _, value in reachable(roots):
        if isinstance(value, FunctionType):
            source_lines(value)


def reachable(roots: Iterable[Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Yield (holder, key, value) for what the code in `roots` can reach by name.

    A holder is a dict or list, a closure cell, a class, or None for a root. Names are matched without
    regard to scope, so this finds more than the code uses.
    """
    names: dict[str, None] = {}
    namespaces: list[tuple[Any, Any, set[str]]] = []
    seen: set[int] = set()
    pending: list[tuple[Any, Any, Any]] = [(None, None, root) for root in roots]
    while pending:
        holder, key, value = pending.pop()
        yield holder, key, value
        if id(value) not in seen and not isinstance(value, int | float | str):
            seen.add(id(value))
            if isinstance(value, FunctionType):
                if is_users(value.__module__):
                    names.update(dict.fromkeys(_names(value.__code__)))
                    pending += _function_parts(value)
            elif isinstance(value, type):
                namespaces += [(c, vars(c), set()) for c in value.__mro__ if is_users(c.__module__)]
            else:
                pending += _parts(value)
                owner = value.__name__ if isinstance(value, ModuleType) else type(value).__module__
                if is_users(owner) and isinstance(getattr(value, "__dict__", None), dict):
                    namespaces.append((vars(value), vars(value), set()))
        if not pending:
            for holder, namespace, done in namespaces:
                found = [name for name in namespace if name in names and name not in done]
                done.update(found)
                pending += [(holder, name, namespace[name]) for name in found]


def is_users(module: Any) -> bool:
    """Whether a module holds unit code, as opposed to the framework or a numeric library."""
    package, _, rest = str(module).partition(".")
    if package == "jlayer_py":
        return rest.startswith(("hopfield", "optimize"))
    return package not in _LIBRARIES


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _function_parts(function: FunctionType) -> Iterator[tuple[Any, Any, Any]]:
    scope = function.__globals__
    yield from ((scope, name, scope[name]) for name in set(_names(function.__code__)) if name in scope)
    for cell in function.__closure__ or ():
        try:
            yield cell, "cell_contents", cell.cell_contents
        except ValueError:  # the variable has no value yet
            continue
    if function.__defaults__:
        yield function, "__defaults__", function.__defaults__
    if function.__kwdefaults__:
        yield None, None, function.__kwdefaults__


def _parts(value: Any) -> list[tuple[Any, Any, Any]]:
    if isinstance(value, property):
        return [(None, None, value.fget), (None, None, value.fset)]
    if inspect.ismethod(value):
        return [(None, None, value.__func__), (None, None, value.__self__)]
    if isinstance(value, staticmethod | classmethod):
        return [(None, None, value.__func__)]
    if type(value) in (dict, list, tuple) and len(value) <= _LONGEST and not _plain_numbers(value):
        holder = None if isinstance(value, tuple) else value
        return [
            (holder, key, item) for key, item in (value.items() if type(value) is dict else enumerate(value))
        ]
    found: list[tuple[Any, Any, Any]] = [(None, None, type(value))]
    if hasattr(type(value), "_jl_spec") or not callable(value):
        return found
    return [*found, (None, None, inspect.getattr_static(type(value), "__call__", None))]


def _plain_numbers(value: Any) -> bool:
    """Whether `value` is a long, perhaps nested, list that starts with a Python number."""
    size = 1
    while isinstance(value, list | tuple) and value and size <= _LONGEST:
        size, value = size * max(len(value), 2), value[0]
    return size > 16 and type(value) in (bool, int, float)
