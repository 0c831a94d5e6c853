"""NumPy arithmetic as units see it: widened, and exact or else an `OverflowError`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from jlayer_py.unit.numbers import KINDS, STORABLE, Number, widen

_MAY_OVERFLOW = {
    *(np.add, np.subtract, np.multiply, np.negative, np.absolute, np.square, np.power, np.floor_divide),
    *(np.matmul, np.dot, np.inner, np.outer, np.sum, np.prod, np.cumsum, np.cumprod, np.diff),
}
_IN_PLACE_FUNCTIONS = (np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis)
_IN_PLACE_METHODS = ("sort", "put", "partition")


def plain(value: Any) -> Any:
    """`value` with every live view or narrow array in it replaced by a widened `ndarray`."""
    if isinstance(value, Live):
        return value._read()
    if isinstance(value, np.ndarray):
        return widen(np.asarray(value))
    if isinstance(value, np.generic) and value.dtype.kind in KINDS:
        return value.item()
    if type(value) in (list, tuple) and not set(map(type, value)) <= {bool, int, float}:
        return type(value)(map(plain, value))
    return value


def exactly(function: Callable[..., Any], operation: Any, inputs: Any, options: dict[str, Any]) -> Any:
    """Call a NumPy function on widened inputs, and raise where its integer result would wrap."""
    inputs = [plain(value) for value in inputs]
    options = {name: plain(value) for name, value in options.items()}
    result = function(*inputs, **options)
    if getattr(result, "dtype", None) != np.int64 or not np.size(result):
        return result

    def again(dtype: type) -> Any:
        count = 1 if function.__name__ == "reduceat" else len(inputs)  # its second input holds indices
        operands: list[Any] = [v.astype(dtype) if isinstance(v, np.ndarray) else v for v in inputs[:count]]
        return function(*operands, *inputs[count:], **options)

    wrapped: Any = False
    if operation is np.left_shift:
        wrapped = np.any(np.right_shift(result, inputs[1]) != inputs[0])
    elif operation in _MAY_OVERFLOW and options.get("dtype") is None:
        with np.errstate(all="ignore"):
            estimate = np.abs(again(float)).max()
        # Python integers settle what the estimate leaves open, except for powers too large to compute.
        huge = operation is np.power and estimate >= 2.0**65
        wrapped = huge or (estimate >= 2.0**62 and np.any(again(object) != result))
    if wrapped:
        raise OverflowError(f"the result of {operation.__name__} does not fit 64 bits")
    return result


def apply_ufunc(
    ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any], wrap: Callable[[Any], Any]
) -> Any:
    """The `__array_ufunc__` of every view: compute exactly, then write through the view's checks."""
    if method == "at":
        values, where, *operands = map(plain, inputs)
        # In the target's own type, NumPy would truncate a fraction before the write could refuse it.
        values = values.astype(np.result_type(values, *map(np.asarray, operands)))
        ufunc.at(values, where, *operands)
        inputs[0][...] = values
        return None
    out = options.pop("out", None)
    where = options.pop("where", True) if out and method == "__call__" else True
    result = exactly(getattr(ufunc, method), ufunc, inputs, options)
    if not out:
        return tuple(map(wrap, result)) if isinstance(result, tuple) else wrap(result)
    for target, values in zip(out, result if isinstance(result, tuple) else [result]):
        values = values if where is True else np.where(plain(where), values, plain(target))
        if type(target) is np.ndarray:
            np.copyto(target, values, casting="same_kind")
        else:
            target[...] = values
    return out[0] if len(out) == 1 else out


def apply_function(function: Any, inputs: Any, options: dict[str, Any], wrap: Callable[[Any], Any]) -> Any:
    """The `__array_function__` of every view, on the same terms."""
    if function in _IN_PLACE_FUNCTIONS and inputs:
        target, *rest = inputs
        values = target if type(target) is np.ndarray else plain(target).copy()
        function(values, *map(plain, rest), **{name: plain(value) for name, value in options.items()})
        if values is not target:
            target[...] = values
        return None
    target = options.pop("out", None)
    result = exactly(function, function, inputs, options)
    if target is None:
        # NumPy's own code asks empty_like for a buffer, which must stay an array even without dimensions.
        return result if function is np.empty_like and not result.ndim else wrap(result)
    target[...] = result
    return target


def as_values(value: Any) -> Any:
    """A NumPy number as a Python number, and a numeric array as `Values` over the same memory."""
    if type(value) is np.ndarray and value.dtype.kind in KINDS:
        return value.view(Values) if value.ndim else value.item()
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in KINDS else value


class Values(np.ndarray):
    """An array inside an interpreted method: its elements read as Python numbers, and nothing wraps."""

    def __getitem__(self, key: Any) -> Any:
        item = np.ndarray.__getitem__(self, key)
        return item.item() if isinstance(item, np.generic) else item

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.dtype in STORABLE:
            value = Number(self.dtype).fit_array(value, "array")
        np.ndarray.__setitem__(self, key, value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist()) if self.ndim == 1 else (self[row] for row in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, inputs, options, as_values)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return apply_function(function, inputs, options, as_values)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)

    def copy(self, *args: Any, **options: Any) -> Any:
        return widen(np.asarray(self), copy=True).view(Values)

    def argmin(self, *args: Any, **options: Any) -> Any:
        return as_values(np.asarray(self).argmin(*args, **options))

    def argmax(self, *args: Any, **options: Any) -> Any:
        return as_values(np.asarray(self).argmax(*args, **options))


class Live(NDArrayOperatorsMixin):
    """A view of stored numbers that acts as an array. What it gives out is a widened snapshot."""

    __slots__ = ()

    def _read(self) -> np.ndarray:
        raise NotImplementedError

    def _wrap(self, result: Any) -> Any:
        """The form in which computed results are handed out."""
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a field cannot be viewed without a copy; assign to it to write")
        return np.asarray(self._read(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, inputs, options, self._wrap)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return apply_function(function, inputs, options, self._wrap)

    def __matmul__(self, other: Any) -> Any:
        # A SciPy sparse matrix takes no part in ufuncs; it multiplies through the operator alone.
        return self._read() @ other if hasattr(other, "tocsr") else np.matmul(self, other)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if name in ("sum", "prod", "dot", "cumsum", "cumprod"):
            return lambda *args, **options: getattr(np, name)(self, *args, **options)
        if name == "fill":
            return lambda value: self.__setitem__(..., value)
        if name not in _IN_PLACE_METHODS:
            return getattr(self._wrap(self._read()), name)

        def change(*args: Any, **options: Any) -> None:
            values = self._read()
            getattr(values, name)(*args, **options)
            self[...] = values

        return change

    def __bool__(self) -> bool:
        return bool(self._read())


def end_to_end(vectors: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """One vector from each unit of a layer: as `(*shape, k)` if they have one length, else flat."""
    if len({vector.shape for vector in vectors}) == 1:
        return np.stack(vectors).reshape(*shape, *vectors[0].shape)
    return np.concatenate([vector.ravel() for vector in vectors if vector.size] or [np.empty(0)])
