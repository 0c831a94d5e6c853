"""Arrays that remember their layer's labels, so that `2 * layer.x + series` pairs each node with its own.

pandas would pair a bare array with the series by position, and then put the series' labels on the sum.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.tables import is_table

#: What these give may have as many rows as there are units, but not one for each unit.
_REARRANGING = (np.sort, np.argsort, np.partition, np.flip, np.flipud, np.unique, np.take, np.transpose)


def keeps_places(operation: Any, inputs: Any, options: dict[str, Any]) -> bool:
    """Whether a NumPy function, or a ufunc's method of that name, may leave each unit's value in its row."""
    over_units = options.get("axis") == 0 and np.ndim(inputs[0]) > 1 and type(inputs[0]) not in (list, tuple)
    return not over_units and operation not in _REARRANGING


def labelled(
    result: Any, units: tuple[int, ...], by_label: Callable[..., Any] | None, cls: Any = None
) -> Any:
    """`result` as `Labelled`, if it is an array with a row for each of the units and pandas is in use."""
    if by_label is None or type(result) is not np.ndarray or "pandas" not in sys.modules:
        return result
    if result.shape[:1] != units or result.dtype.names:
        return result
    view = result.view(cls or Labelled)
    view._by_label = by_label
    return view


def with_masks(key: Any, by_label: Callable[[Any], Any]) -> Any:
    """An index, in which a mask over the units that is a table has become an array in their order."""
    if type(key) is tuple and key:
        return with_masks(key[0], by_label), *key[1:]
    return by_label(key) if is_table(key) and np.asarray(key).dtype == bool else key


def priority_over_pandas(has_labels: bool) -> int:
    """The `__pandas_priority__` that makes pandas leave `series + other` to the other, if that has labels."""
    caller = sys._getframe(2).f_back
    if has_labels and caller and caller.f_code.co_name == "_inplace_method":  # pandas would fail obscurely
        raise TypeError(
            "pandas cannot change a table in place by a layer's labels. "
            "Write table += pd.Series(layer.x.copy(), nodes(layer))."
        )
    return 5000 if has_labels else 0


class Labelled(np.ndarray):
    """An array with a row for each node of a layer. A table that meets it goes by their labels."""

    #: Gives a table's values for all or some of the rows. It is None for a view or a rearrangement.
    _by_label: Callable[..., Any] | None = None

    @property
    def __pandas_priority__(self) -> int:
        return priority_over_pandas(self._by_label is not None)

    @property
    def __array_priority__(self) -> float:
        """Above a table's, so that `np.minimum(series, self)` comes here too."""
        return 5000.0 if self._by_label else 0.0

    def _operand(self, value: Any) -> Any:
        if isinstance(value, Labelled):
            return np.asarray(value)
        if type(value) in (list, tuple):
            return type(value)(map(self._operand, value))
        return self._by_label(value) if self._by_label and is_table(value) else value

    def _apply(self, function: Any, inputs: Any, options: dict[str, Any]) -> Any:
        return function(*self._operand(inputs), **{name: self._operand(v) for name, v in options.items()})

    def _like(self, result: Any) -> Any:
        return labelled(result, self.shape[:1], self._by_label)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        result = self._apply(getattr(ufunc, method), inputs, options)
        if len(out := options.get("out", ())) == 1:
            return self._like(out[0])
        return self._like(result) if keeps_places(method, inputs, options) else result

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        options = {name: self._operand(value) for name, value in options.items()}
        result = super().__array_function__(function, (np.ndarray,), self._operand(inputs), options)
        return self._like(result) if keeps_places(function, inputs, options) else result

    def _key(self, key: Any) -> Any:
        return with_masks(key, self._operand)

    def __getitem__(self, key: Any) -> Any:
        item = np.asarray(self)[self._key(key)]
        every_row = (
            type(key) is tuple and key and (key[0] is ... or type(key[0]) is slice and key[0] == slice(None))
        )
        return self._like(item) if every_row else item

    def __setitem__(self, key: Any, values: Any) -> None:
        key = self._key(key)
        if self._by_label and is_table(values):
            rows = np.arange(len(self))[key[0] if type(key) is tuple else key]
            values = self._by_label(values, rows) if rows.ndim == 1 else values
        np.asarray(self)[key] = values

    def copy(self, order: Any = "C") -> Any:
        return self._like(np.array(self, order=order))

    def astype(self, *args: Any, **options: Any) -> Any:
        return self._like(np.asarray(self).astype(*args, **options))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def as_method(function: Any) -> Callable[..., Any]:
    """A method of arrays that goes through NumPy's function, and so through `__array_function__`."""
    return lambda array, *args, **options: function(array, *args, **options)


for _name in ("dot", "round", "argmin", "argmax", "cumsum"):
    setattr(Labelled, _name, as_method(getattr(np, _name)))
