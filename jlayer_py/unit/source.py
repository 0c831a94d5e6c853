"""Keeping the source text of functions, and finding the outside names that they reach."""

import ast
import contextlib
import functools
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from jlayer_py.labelled import Labelled

_LIBRARIES = {"numpy", "scipy", "networkx", "matplotlib", "pandas", "tqdm", "pytest", "_pytest"}
_LIBRARIES |= sys.stdlib_module_names
#: The kinds of array that hold nothing but their numbers.
ARRAYS = (np.ndarray, np.memmap, Labelled)
_PLAIN = frozenset([bool, int, float, str, type(None)])
_LONGEST = 4096


def source_lines(function: Any) -> list[str]:
    """The lines of the file or cell that defined `function`, as they were when first asked for.

    They are kept on the function, so that they outlive an edit of the file and travel with cloudpickle.
    """
    kept = vars(function).get("_jl_source")
    if kept is None or kept[0] != _key(function.__code__):
        linecache.checkcache(file := function.__code__.co_filename)
        keep_lines(function, linecache.getlines(file, function.__globals__))
    return vars(function)["_jl_source"][1]


def keep_lines(function: Any, lines: list[str]) -> None:
    vars(function)["_jl_source"] = _key(function.__code__), lines


def _key(code: CodeType) -> tuple[Any, ...]:
    # The file's name is no part of the key, because cloudpickle replaces it.
    constants = [_key(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_qualname, code.co_firstlineno, code.co_code, code.co_names, constants


def other_sources(function: Any) -> Iterator[str]:
    """Where else the source may be: IPython's `%time` keeps none, and its reloads misname files."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    linecache.checkcache(file := function.__globals__.get("__file__", ""))
    yield "".join(linecache.getlines(file))
    for cell in reversed(shell.history_manager.input_hist_parsed):
        with contextlib.suppress(SyntaxError):
            for node in ast.walk(ast.parse(cell)) if "_magic(" in cell else ():
                match node:
                    case ast.Call(args=[ast.Constant("time" | "timeit"), *_, ast.Constant(str(text))]):
                        yield shell.transform_cell(text)


def keep_sources(roots: Iterable[Any]) -> None:
    """Keep the source of the functions in `roots` and of every helper that they reach."""
    for value in Reach(roots).values:
        if isinstance(value, FunctionType):
            source_lines(value)


class Reach:
    """The `values` that the code in `roots` can reach, by the `names` that it uses.

    Names are matched without regard to scope, so this finds more than the code uses. A long list is looked
    into only if `long_lists` accepts its first item and the code appends to nothing, as to a history.
    """

    def __init__(self, roots: Iterable[Any], long_lists: Callable[[Any], bool] = lambda first: False) -> None:
        self.values: list[Any] = []
        self.names: dict[str, None] = {}
        #: The attributes of each class, module and object, with the names that have been followed.
        self._namespaces: list[tuple[Any, set[str]]] = []
        pending, seen, long = list(roots), set(), list[Any]()
        while pending:
            value = pending.pop()
            if type(value) not in _PLAIN and id(value) not in seen:
                seen.add(id(value))
                self.values.append(value)
                if isinstance(value, list | tuple) and _is_long(value):
                    long.append(value)
                else:
                    pending += self._parts(value)
            pending = pending or self._named()
            while long and not pending and "append" not in self.names:
                pending = list(items) if long_lists(_first(items := long.pop())) else []

    def _named(self) -> list[Any]:
        found = []
        for namespace, done in self._namespaces:
            names = [name for name in list(namespace) if name in self.names and name not in done]
            done.update(names)
            found += [namespace[name] for name in names]
        return found

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, FunctionType):
            if not is_users(value.__module__):
                return []
            self.names.update(dict.fromkeys(_names(value.__code__)))
            return list(_function_parts(value))
        if isinstance(value, type):
            self._namespaces += [(vars(c), set()) for c in value.__mro__ if is_users(c.__module__)]
            # A layer's class leads to that of its units.
            return [spec.cls] if (spec := vars(value).get("_jl_unit")) else []
        if is_users(value.__name__ if isinstance(value, ModuleType) else type(value).__module__):
            slots = [name for name, slot in vars(type(value)).items() if type(slot) is MemberDescriptorType]
            self._namespaces.append(({name: getattr(value, name, None) for name in slots}, set()))
        elif type(value) is not SimpleNamespace:
            return _parts(value)
        if isinstance(getattr(value, "__dict__", None), dict):
            self._namespaces.append((vars(value), set()))
        return _parts(value)


@functools.cache
def is_users(module: Any) -> bool:
    """Whether a module holds unit code, as opposed to the framework or a numeric library."""
    package, _, rest = str(module).partition(".")
    if package == "jlayer_py":
        return rest.startswith(("hopfield", "optimize"))
    return package not in _LIBRARIES


def _names(code: CodeType, texts: bool = True) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant, texts)
        elif texts and isinstance(constant, str):  # it may be given to getattr
            yield constant


def _function_parts(function: FunctionType) -> Iterator[Any]:
    scope = function.__globals__
    yield from (scope[name] for name in set(_names(function.__code__, texts=False)) if name in scope)
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable has no value yet
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, property):
        return [value.fget, value.fset]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, dict):
        return [type(value), *(value.values() if len(value) <= _LONGEST else ())]
    if isinstance(value, list | tuple):
        return [type(value), *value]
    if hasattr(type(value), "_jl_spec") or not callable(value):
        return [type(value)]
    return [type(value), inspect.getattr_static(type(value), "__call__", None)]


def _is_long(items: Any) -> bool:
    """Whether a list is long, or is of some length, perhaps nested, and starts with a Python number."""
    size, value = 1, items
    while isinstance(value, list | tuple) and value and size <= _LONGEST:
        size, value = size * max(len(value), 2), value[0]
    return len(items) > _LONGEST or (size > 16 and type(value) in (bool, int, float))


def _first(items: Any) -> Any:
    for _ in range(32):
        items = items[0] if isinstance(items, list | tuple) and items else items
    return items
