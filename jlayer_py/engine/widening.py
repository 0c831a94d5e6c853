"""How an interpreted function sees the NumPy arrays and numbers that come from outside it."""

import functools
from typing import Any

import numpy as np

from jlayer_py.storage.arithmetic import Exact, Values, ValuesSnapshot, Widened
from jlayer_py.storage.snapshots import Renewing, locked
from jlayer_py.storage.unsigned import keeping_width
from jlayer_py.tables import in_order_of, is_table, numbers_in
from jlayer_py.unit.source import ARRAYS


class _Table(Values):
    """A pandas table in a method: an array, but for what only a table has, such as named columns."""

    _table: Any = None
    _labels: Any = None

    def __getattr__(self, name: str) -> Any:
        if self._table is None or name.startswith("_"):
            raise AttributeError(f"an array has no attribute {name!r}")
        return getattr(self._table, name)

    def __getitem__(self, key: Any) -> Any:
        named = isinstance(key, str) and self._table is not None
        return in_method(self._table[key], self._labels) if named else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._table is None:
            super().__setitem__(key, value)
            return
        if in_order_of(self._table, self._labels) is not self._table:
            raise ValueError(
                "a method writes to a table that is not in the order of nodes(layer); reindex it"
            )
        (self._table if isinstance(key, str) else self._table.iloc)[key] = value
        self.flags.writeable = True
        np.asarray(self)[...] = self._table
        self.flags.writeable = False


def _is_array(value: Any, kinds: str) -> bool:
    return (type(value) in ARRAYS or isinstance(value, Exact | Renewing)) and value.dtype.kind in kinds


def _each(see: Any, value: tuple[Any, ...]) -> tuple[Any, ...]:
    items = tuple(map(see, value))
    return value if all(new is old for new, old in zip(items, value)) else items


def in_method(value: Any, labels: Any = None) -> Any:
    """`value` as a method sees it: integers and floats read as Python's. Booleans stay NumPy's.

    A table that has the `labels` of the method's layer is in their order.
    """
    if type(value) is tuple:
        return _each(functools.partial(in_method, labels=labels), value)
    if isinstance(value, np.integer | np.floating):
        return value.item()
    if _is_array(value, "iuf") and not isinstance(value, Values):
        view = value.view(ValuesSnapshot if isinstance(value, Renewing) else Values)
        return keeping_width(view, value._unsigned, Values) if hasattr(value, "_unsigned") else view
    if is_table(value) and (array := numbers_in(in_order_of(value, labels))) is not None:
        table = locked(array.view(_Table))
        table._table, table._labels = value, labels
        return table
    return value


def is_narrow(value: Any) -> bool:
    """Whether `value` is a NumPy array or number of integers that are not int64."""
    return (isinstance(value, np.integer) or _is_array(value, "iu")) and value.dtype != np.int64


def is_single(value: Any) -> bool:
    """Whether `value` is an array of floats in less than double precision."""
    return _is_array(value, "f") and value.itemsize < 8


def in_program(value: Any) -> Any:
    """`value` as a program sees it: as NumPy has it, except that narrow integers are wide."""
    if type(value) is tuple:
        return _each(in_program, value)
    if not is_narrow(value) or isinstance(value, Exact):
        return value
    if isinstance(value, np.ndarray):
        return value.view(Widened)
    return keeping_width(np.int64(value), value.dtype, Widened) if int(value) < 2**63 else value
