"""NumPy arithmetic as units see it: widened, and exact or else an `OverflowError`."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from jlayer_py.labelled import as_method, keeps_places
from jlayer_py.storage.snapshots import Renewing, Snapshot, locked
from jlayer_py.storage.sums import GROUPED, regrouped
from jlayer_py.storage.unsigned import keeping_width, unsigned_result
from jlayer_py.tables import is_table, require_unmasked
from jlayer_py.unit.numbers import KINDS, STORABLE, Number, exact_array, widen

_MAY_OVERFLOW = {
    *(np.add, np.subtract, np.multiply, np.negative, np.absolute, np.square, np.power, np.floor_divide),
    *(np.matmul, np.dot, np.inner, np.outer, np.sum, np.prod, np.cumsum, np.cumprod, np.diff),
    *(np.vdot, np.vecdot, np.cross, np.ptp),
}
_IN_PLACE_FUNCTIONS = (np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis)
_IN_PLACE_METHODS = ("sort", "put", "partition")
#: Methods that NumPy's function of the same name must compute, so that they are widened and checked.
_AS_FUNCTIONS = "sum prod dot cumsum cumprod mean var std argmin argmax argsort nonzero round".split()


def plain(value: Any) -> Any:
    """`value` with every live view or narrow array in it replaced by a widened `ndarray`.

    A copy that stands in for other memory is read-only, so that NumPy's views of it are too.
    """
    if isinstance(value, Live):
        return locked(value._read())
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray:
            require_unmasked(value, "an operand")
        wide = widen(array := np.asarray(value))
        return wide if wide is array else locked(wide)
    if isinstance(value, np.generic) and value.dtype.kind in KINDS:
        return value.item()
    if type(value) in (list, tuple) and not set(map(type, value)) <= {bool, int, float}:
        return type(value)(map(plain, value))
    return plain(exact_array(value, "an operand")) if is_table(value) else value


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


def _operands(inputs: Any, options: dict[str, Any]) -> list[Any]:
    """The arguments of a NumPy function, with the items of a list of arrays in place of the list."""
    found: list[Any] = []
    for value in (*inputs, *options.values()):
        found += value if type(value) in (list, tuple) and value and hasattr(value[0], "shape") else [value]
    return found


def _computed(function: Any, operation: Any, inputs: Any, options: dict[str, Any]) -> Any:
    """The result as it is handed out: in Python numbers if any operand reads as those."""
    result, operands = exactly(function, operation, inputs, options), _operands(inputs, options)
    in_python = any(getattr(type(operand), "_in_python", False) for operand in operands)
    if in_python and (summing := operation if function.__name__ == "__call__" else function) in GROUPED:
        result = regrouped(summing, list(map(plain, inputs)), options, result)
    if type(result) is np.ndarray and result.dtype.kind == "f" and result.flags.writeable:
        return as_values(result) if in_python else result
    first = inputs[0] if inputs else None
    if isinstance(result, np.ndarray) and not result.flags.writeable and isinstance(first, Exact):
        if first.flags.writeable:  # it is a view of a widened copy, and should be one of the array itself
            return function(np.asarray(first), *inputs[1:], **options).view(type(first))
    if (found := unsigned_result(function, inputs, options, operands, result)) is not None:
        return keeping_width(*found, Values if in_python else Widened)
    return handed_out(result, in_python, any(isinstance(operand, Live | Renewing) for operand in operands))


def handed_out(result: Any, in_python: bool, of_live: bool = True) -> Any:
    """What NumPy gave, as `Values` if it is to read `in_python` numbers. A view of a snapshot is one too."""
    if type(result) is tuple:
        return tuple(handed_out(part, in_python, of_live) for part in result)
    if of_live and type(result) is np.ndarray and result.ndim and not result.flags.writeable:
        return result.view(ValuesSnapshot if in_python else Snapshot)
    return as_values(result) if in_python else result


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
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
    result = _computed(getattr(ufunc, method), ufunc, inputs, options)
    if not out:
        return result
    for target, values in zip(out, result if isinstance(result, tuple) else [result]):
        values = values if where is True else np.where(plain(where), values, plain(target))
        if type(target) is np.ndarray:
            np.copyto(target, plain(values), casting="same_kind")
        else:
            target[...] = values
    return out[0] if len(out) == 1 else out


def apply_function(function: Any, inputs: Any, options: dict[str, Any]) -> Any:
    """The `__array_function__` of every view, on the same terms."""
    if function in _IN_PLACE_FUNCTIONS and inputs:
        target, *rest = inputs
        values = target if type(target) is np.ndarray else plain(target).copy()
        function(values, *map(plain, rest), **{name: plain(value) for name, value in options.items()})
        if values is not target:
            target[...] = values
        return None
    if function is np.may_share_memory:
        # NumPy asks this to learn whether it may write on what np.asarray gave it.
        return any(isinstance(value, Live) for value in inputs) or function(*map(np.asarray, inputs[:2]))  # type: ignore
    if function is np.empty_like and not np.ndim(plain(inputs[0])):
        return function(*map(plain, inputs), **options)  # NumPy's own code needs an array, even without axes
    target = options.pop("out", None)
    result = _computed(function, function, inputs, options)
    if target is None:
        return result
    target[...] = result
    return target


def as_values(value: Any) -> Any:
    """A NumPy number as a Python number, and a numeric array as `Values` over the same memory."""
    if type(value) is np.ndarray and value.dtype.kind in KINDS:
        return value.view(Values) if value.ndim else value.item()
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in KINDS else value


class Exact(np.ndarray):
    """An array whose integers never wrap, however narrow its storage."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.dtype in STORABLE:
            value = Number(self.dtype).fit_array(value, "array")
            # Between vectors that overlap with different strides, NumPy reads some elements too late.
            value = value.copy() if value.ndim and np.may_share_memory(value, np.asarray(self)) else value
        np.ndarray.__setitem__(self, key, value)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return apply_function(function, inputs, options)

    def _part(self, part: Any) -> Any:
        """What an index array picks out of narrow storage is a new array, and so is wide."""
        is_new = part.itemsize < 8 and part.dtype != bool and not np.may_share_memory(part, self)
        return part.copy() if is_new else part

    def copy(self, order: Any = "C") -> Any:
        return np.copy(self, order)

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()


for _name in _AS_FUNCTIONS:
    setattr(Exact, _name, as_method(getattr(np, _name)))


class Values(Exact):
    """An array inside an interpreted method: its elements read as Python numbers."""

    _in_python = True

    def __getitem__(self, key: Any) -> Any:
        item = np.ndarray.__getitem__(self, key)
        return item.item() if isinstance(item, np.generic) else self._part(item)

    def __iter__(self) -> Iterator[Any]:
        # A memoryview is the quickest way to Python numbers that still sees what the loop writes.
        return (
            iter(self.data)
            if self.ndim == 1 and self.dtype in STORABLE and self.flags.aligned
            else super().__iter__()
        )


class ValuesSnapshot(Renewing, Values):
    """A snapshot inside an interpreted method."""


class Widened(Exact):
    """A narrow array inside an interpreted program: it reads as if it were int64."""

    def __getitem__(self, key: Any) -> Any:
        item = np.ndarray.__getitem__(self, key)
        if isinstance(item, np.generic):
            return keeping_width(np.int64(item), getattr(self, "_unsigned", self.dtype), Widened)
        return self._part(item)


class Live(NDArrayOperatorsMixin):
    """A view of stored numbers that acts as an array. What it gives out is a widened snapshot."""

    __slots__ = ()
    #: Whether the arrays that it gives out read as Python numbers.
    _in_python = False

    def _read(self) -> np.ndarray:
        raise NotImplementedError

    def _beside(self, operand: Any) -> Any:
        """Another operand of an operation on this view, with its values in this view's order."""
        return operand

    def _derived(self, result: Any) -> Any:
        """A result that has this view's values in their places, as it is handed out."""
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a field cannot be viewed without a copy; assign to it to write")
        return np.asarray(self._read() if copy else locked(self._read()), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "where" in options:
            options["where"] = self._beside(options["where"])
        result = apply_ufunc(ufunc, method, tuple(map(self._beside, inputs)), options)
        return self._derived(result) if keeps_places(method, inputs, options) else result

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        options = {name: self._beside(value) for name, value in options.items()}
        result = apply_function(function, tuple(map(self._beside, inputs)), options)
        return self._derived(result) if keeps_places(function, inputs, options) else result

    def __matmul__(self, other: Any) -> Any:
        # A SciPy sparse matrix takes no part in ufuncs; it multiplies through the operator alone.
        return self._derived(self._read() @ other) if hasattr(other, "tocsr") else np.matmul(self, other)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if name in _AS_FUNCTIONS:
            return functools.partial(getattr(np, name), self)
        if name == "fill":
            return lambda value: self.__setitem__(..., value)
        if name == "copy":
            return lambda order="C": self._derived(
                handed_out(np.asarray(self._read(), order=order), self._in_python)
            )
        if name not in _IN_PLACE_METHODS:
            found = getattr(locked(self._read()), name)
            if callable(found):
                return functools.partial(self._method, found)
            return handed_out(found, self._in_python)

        def change(*args: Any, **options: Any) -> None:
            values = self._read()
            getattr(values, name)(*args, **options)
            self[...] = values

        return change

    def _method(self, method: Any, /, *args: Any, **options: Any) -> Any:
        """Call a method of a snapshot of this view."""
        options = {name: self._beside(value) for name, value in options.items()}
        result = handed_out(method(*map(self._beside, args), **options), self._in_python)
        same = keeps_places(getattr(np, method.__name__, None), (self, *args), options)
        return self._derived(result) if same else result

    def __bool__(self) -> bool:
        return bool(self._read())


def end_to_end(vectors: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """One vector from each unit of a layer: as `(*shape, k)` if they have one length, else flat."""
    if len({vector.shape for vector in vectors}) == 1:
        return np.stack(vectors).reshape(*shape, *vectors[0].shape)
    filled = [vector.ravel() for vector in vectors if vector.size]
    return np.concatenate(filled or [vectors[0].ravel()])
