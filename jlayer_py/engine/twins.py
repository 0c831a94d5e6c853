"""Showing an interpreted function widened views of the arrays that it finds for itself.

Those lie in globals, closures, attributes and lists, which other code can see and so must stay as they are.
The function is therefore compiled again, with each value that it reads passing through `Viewer.read`. This
twin has the function's own globals, cells and line numbers. Most calls reach no such array, and need no twin.
"""

import ast
import contextlib
import copy
import dis
import functools
import weakref
from collections.abc import Callable, Iterable
from inspect import getattr_static
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from jlayer_py.compiler import Unsupported, function_node, recompiled
from jlayer_py.engine.widening import is_narrow, is_single
from jlayer_py.storage.arithmetic import Exact, Widened
from jlayer_py.storage.unsigned import keeping_width
from jlayer_py.unit.source import Reach, is_users

_HOOK = "_jl_viewer"
_NO_VIEW = frozenset([tuple, list, dict, type, FunctionType])
#: These call the functions that they are given.
_HIGHER_ORDER = (map, filter, min, max, sorted)
#: These would strip a narrow array of its widening.
_STRIPPING = frozenset(["array", "asarray", "choice", "permutation"])
_NUMPY_FUNCTIONS: Any = (np.ufunc, type(np.sum))

_twin_codes: "weakref.WeakKeyDictionary[CodeType, dict[str, CodeType | None]]" = weakref.WeakKeyDictionary()


def _hook(method: str, node: ast.expr, *more: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_HOOK, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [node, *more], []), node)


class _Hooked(ast.NodeTransformer):
    """Passes whatever a function's own body reads or calls through the viewer."""

    def visit(self, node: Any) -> Any:
        # A nested function gets a twin of its own when it is called, so it can still be compiled elsewhere.
        if isinstance(node, ast.pattern | ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return node
        node = self.generic_visit(node)
        if isinstance(node, ast.Call):
            node.func = _hook("callee", node.func)
        elif not isinstance(node, ast.Name | ast.Attribute | ast.Subscript) or not isinstance(
            node.ctx, ast.Load
        ):
            return node
        if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            return ast.copy_location(_hook("attribute", node.value, ast.Constant(node.attr)), node)
        return _hook("read", node)


def _twin_code(function: Any) -> CodeType | None:
    """None if the source is not to be had."""
    code = function.__code__
    # Code objects of different files can be equal.
    known = _twin_codes.setdefault(code, {})
    if code.co_filename not in known:
        try:
            node: Any = copy.deepcopy(function_node(function))
        except Unsupported:
            known[code.co_filename] = None
        else:
            visit = _Hooked().visit
            node.body = list(map(visit, node.body)) if isinstance(node.body, list) else visit(node.body)
            known[code.co_filename] = recompiled(node, code, _HOOK).replace(co_qualname=code.co_qualname)
    return known[code.co_filename]


class _Globals(dict[str, Any]):
    """For a function with no source: its globals, read through a viewer."""

    def __init__(self, viewer: "Viewer", scope: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in scope.items() if name.startswith("__")})
        self.viewer, self.scope = viewer, scope

    def __missing__(self, name: str) -> Any:
        return self.viewer.twin(self.viewer.read(self.scope[name]))


def _rebinds(code: CodeType) -> bool:
    """Whether `code` may assign to a global or outer variable."""
    return any(
        step.opname.startswith(("STORE", "DELETE"))
        and ("GLOBAL" in step.opname or step.argval in code.co_freevars)
        for step in dis.get_instructions(code)
    ) or any(isinstance(inner, CodeType) and _rebinds(inner) for inner in code.co_consts)


class Viewer:
    """The views and twins of one call. `see` gives the view of a value, or the value if it needs none."""

    def __init__(self, see: Callable[[Any], Any], code: Iterable[Any], arguments: Iterable[Any]) -> None:
        self.arguments = list(map(see, given := list(arguments)))
        reach = Reach([*code, *self.arguments], long_lists=lambda first: see(first) is not first)
        #: By id: each value that has a view, kept so that its id is not used again, and the view.
        self.views = {
            id(v): (v, view) for v in reach.values if type(v) not in _NO_VIEW and (view := see(v)) is not v
        }
        self.scopes = {id(value.__globals__) for value in reach.values if isinstance(value, FunctionType)}
        self.twins: dict[Any, Any] = {}
        self.idle = not self.views and not (
            reach.names.keys() & _STRIPPING
            and any(is_narrow(v) or is_single(v) for v in (*given, *reach.values))
        )

    def read(self, value: Any) -> Any:
        found = self.views.get(id(value))
        return value if found is None else found[1]

    def attribute(self, holder: Any, name: str) -> Any:
        if isinstance(found := getattr(type(holder), name, None), property) and not isinstance(holder, type):
            if (getter := self.twin(found.fget)) is not found.fget:
                return getter(holder)
        if isinstance(holder, super):
            bases = (order := holder.__self_class__.__mro__)[order.index(holder.__thisclass__) + 1 :]  # type: ignore[attr-defined]
            if isinstance(found := next((vars(b)[name] for b in bases if name in vars(b)), None), property):
                return self.twin(found.fget)(holder.__self__)  # type: ignore[attr-defined]
        return self.read(getattr(holder, name))

    def callee(self, function: Any) -> Any:
        if any(function is known for known in (np.array, np.asarray)):
            return functools.partial(self._convert, function)
        if function is sum:
            return lambda items, /, *start, **named: sum(map(self.read, items), *start, **named)
        if function is np.concatenate:
            return lambda items, /, *args, **named: function(self._items(items), *args, **named)
        if isinstance(getattr(function, "__self__", None), np.random.Generator):
            if function.__name__ in ("choice", "permutation"):
                return functools.partial(self._pick, function)
        if isinstance(function, _NUMPY_FUNCTIONS):
            return lambda *args, **named: function(*map(self._stacked, map(self.read, args)), **named)
        if any(function is known for known in _HIGHER_ORDER):
            return lambda *args, **named: function(
                *map(self.twin, args), **{k: self.twin(v) for k, v in named.items()}
            )
        if (
            isinstance(call := getattr_static(type(function), "__call__", None), FunctionType)
            and self.twin(call) is not call
        ):
            return MethodType(self.twin(call), function)
        return self.twin(function)

    def _items(self, items: Any) -> Any:
        return list(map(self._items, items)) if type(items) in (list, tuple) else self.read(items)

    def _stacked(self, value: Any) -> Any:
        """`value` or, if it is a list of narrow arrays, the wide arrays that NumPy should stack."""
        if type(value) not in (list, tuple) or not value or type(value[0]) in (bool, int, float):
            return value
        items = (self._stacked(item) for item in map(self.read, value))
        return type(value)(
            item.copy() if isinstance(item, Exact) and item.itemsize < 8 else item for item in items
        )

    def _pick(self, function: Any, /, *args: Any, **named: Any) -> Any:
        """A generator's choice among the items of an array, which stay as wide as they read."""
        if args and isinstance(args[0], Exact) and args[0].itemsize < 8:
            return function(args[0].copy(), *args[1:], **named)
        return function(*map(self._stacked, args), **named)

    def _convert(self, function: Any, /, *args: Any, **named: Any) -> Any:
        """`np.array` or `np.asarray`, which would otherwise strip a narrow array of its widening."""
        result = function(*args, **named)
        if len(args) != 1 or "dtype" in named or result.dtype.kind not in "iuf" or result.itemsize == 8:
            return result
        first = self._items(args[0])
        while type(first) is list and first:
            first = first[0]
        if not isinstance(first, Exact | int | float | np.int64):
            return result
        if np.may_share_memory(result, np.asarray(first)):
            return result.view(Widened)
        if result.dtype.kind == "u":
            return keeping_width(result.astype(np.int64), result.dtype, Widened)
        return result.astype(np.int64 if result.dtype.kind == "i" else float)

    def twin(self, function: Any) -> Any:
        """The twin of a function or method of the user's. Anything else as it is."""
        if isinstance(function, MethodType):
            inner = self.twin(function.__func__)
            return function if inner is function.__func__ else MethodType(inner, function.__self__)
        if self.idle or not isinstance(function, FunctionType) or id(function.__globals__) not in self.scopes:
            return function
        if function not in self.twins:
            self.twins[function] = (
                self._made(function) if is_users(function.__globals__.get("__name__")) else function
            )
        return self.twins[function]

    def _made(self, function: FunctionType) -> FunctionType:
        code, scope = _twin_code(function), function.__globals__
        cells = {
            **dict(zip(function.__code__.co_freevars, function.__closure__ or ())),
            _HOOK: CellType(self),
        }
        if code is None:
            if _rebinds(code := function.__code__):
                return function
            scope = _Globals(self, scope)
            cells = {name: self._cell(cell) for name, cell in cells.items()}
        twin = FunctionType(
            code, scope, None, function.__defaults__, tuple(cells[n] for n in code.co_freevars)
        )
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def _cell(self, cell: CellType) -> CellType:
        with contextlib.suppress(ValueError, KeyError):  # it is empty, or holds nothing that has a view
            return CellType(self.views[id(cell.cell_contents)][1])
        return cell
