"""Copies that NumPy would have given as views. They are read-only, since a write to one would be lost."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from jlayer_py.labelled import Labelled

A = TypeVar("A", bound=np.ndarray)

_OPERATORS = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()


def locked(array: A) -> A:
    array.flags.writeable = False
    return array


def lost_write() -> ValueError:
    return ValueError(
        "this is a read-only snapshot of a field, so the write would be lost. Write to the field in one "
        "step, as in layer.x[i, j] = v or layer[i].x = v, or take a .copy() to write on."
    )


def is_basic(key: Any) -> bool:
    """Whether NumPy answers this index with a view."""
    parts = key if isinstance(key, tuple) else (key,)
    return all(
        part is None or part is ... or (isinstance(part, slice | int | np.integer) and type(part) is not bool)
        for part in parts
    )


class Renewing(np.ndarray):
    """While it is read-only, `+=` and its like give a new array, as they give a new tuple.

    Not so the rows that a loop takes: `for row in layer.v: row /= 2` is meant to change the field.
    """

    _in_loop = False

    def __iter__(self) -> Iterator[Any]:
        items = super().__iter__()
        return items if self.ndim < 2 or self.flags.writeable else map(_in_loop, items)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self.flags.writeable:
            raise lost_write()
        super().__setitem__(key, value)


def _in_loop(row: Renewing) -> Renewing:
    row._in_loop = True
    return row


def _renewing(name: str) -> Any:
    def change(self: Renewing, other: Any) -> Any:
        if self._in_loop:
            raise lost_write()
        return getattr(super(Renewing, self), name)(other) if self.flags.writeable else NotImplemented

    return change


for _name in _OPERATORS:
    setattr(Renewing, f"__i{_name}__", _renewing(f"__i{_name}__"))


def _refuse_at(method: str, target: Any) -> None:
    """`np.add.at` and its like do not mind that an array is read-only."""
    if method == "at" and isinstance(target, Renewing) and not target.flags.writeable:
        raise lost_write()


def _bare(operand: Any) -> Any:
    return np.asarray(operand) if isinstance(operand, Snapshot) else operand


class Snapshot(Renewing):
    """Part of a field layer. Whatever is computed from it is an ordinary array."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        _refuse_at(method, inputs[0])
        if "out" in options:
            options["out"] = tuple(map(_bare, options["out"]))
        if "where" in options:
            options["where"] = _bare(options["where"])
        return getattr(ufunc, method)(*map(_bare, inputs), **options)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def copy(self, order: Any = "C") -> Any:
        return np.array(self, order=order)

    def astype(self, *args: Any, **options: Any) -> Any:
        return self._unless_a_view(super().astype(*args, **options))

    def __getitem__(self, key: Any) -> Any:
        return self._unless_a_view(super().__getitem__(key))

    @staticmethod
    def _unless_a_view(result: Any) -> Any:
        return np.asarray(result) if isinstance(result, Snapshot) and result.flags.writeable else result

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.copy().__reduce_ex__(protocol)


class LabelledSnapshot(Renewing, Labelled):
    """Part of a field layer whose units have labels."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        _refuse_at(method, inputs[0])
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        if not isinstance(item, np.ndarray) or item.flags.writeable:
            return item
        if not isinstance(item, Labelled):
            return item.view(Snapshot)
        view = item.view(LabelledSnapshot)
        view._by_label = self._by_label
        return view
