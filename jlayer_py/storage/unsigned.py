"""Remembering that a widened value would have been unsigned in NumPy.

Widening changes only results that would have wrapped, with one exception: `~image` depends on the width. So
a result that NumPy would have left unsigned gets a subclass whose `_unsigned` is that type.
"""

import contextlib
import functools
import operator
from typing import Any

import numpy as np

_KEEPING = "add sub mul floordiv mod lshift rshift and or xor".split()


def _unsigned_type(value: Any) -> np.dtype | None:
    dtype = getattr(
        type(value), "_unsigned", value.dtype if isinstance(value, np.ndarray | np.generic) else None
    )
    return dtype if dtype is not None and dtype.kind == "u" else None


def _as_numpy_holds_it(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_numpy_holds_it, value))
    return (
        np.asarray(value).astype(_unsigned_type(value) or value.dtype) if hasattr(value, "dtype") else value
    )


def unsigned_result(
    function: Any, inputs: Any, options: dict[str, Any], operands: list[Any], wide: Any
) -> tuple[Any, np.dtype] | None:
    """A result and its type in NumPy, if that is unsigned. `wide` is the result of the widened inputs."""
    if getattr(wide, "dtype", None) != np.int64 or not any(map(_unsigned_type, operands)):
        return None
    with contextlib.suppress(OverflowError), np.errstate(all="ignore"):
        narrow = function(*map(_as_numpy_holds_it, inputs), **options)
        if narrow.dtype.kind == "u" and getattr(function, "__self__", None) is np.invert:
            return narrow.astype(np.int64) if narrow.itemsize < 8 else narrow, narrow.dtype
        if narrow.dtype.kind == "u" and np.array_equal(narrow, wide):
            return wide, narrow.dtype
    return None


def keeping_width(value: Any, dtype: np.dtype, cls: type) -> Any:
    """A wide array, as a `cls`, or a wide number, that NumPy would have held in `dtype`."""
    if isinstance(value, np.ndarray):
        return value.view(_subclass(cls, dtype))
    if getattr(cls, "_in_python", False):
        return value.item()
    return _subclass(_Number, dtype)(value) if dtype.kind == "u" and value.dtype == np.int64 else value


@functools.cache
def _subclass(cls: type, dtype: np.dtype) -> Any:
    def reduce(value: Any, protocol: int) -> Any:
        return np.asarray(value)[()].__reduce_ex__(protocol)

    return type(cls.__name__, (cls,), {"_unsigned": dtype, "__reduce_ex__": reduce})


class _Number(np.int64):
    """An element of an unsigned array in an interpreted program."""

    _unsigned: np.dtype

    def __invert__(self) -> Any:
        inverse = ~self._unsigned.type(self)
        return type(self)(inverse) if inverse.itemsize < 8 else inverse


def _keeping(name: str, reflected: bool) -> Any:
    def apply(self: _Number, other: Any) -> Any:
        if not isinstance(other, int | np.integer):
            return getattr(np.int64, f"__{'r' * reflected}{name}__")(self, other)
        sides = np.int64(self), np.int64(other) if isinstance(other, _Number) else other
        result = getattr(operator, f"__{name}__")(*sides[:: -1 if reflected else 1])
        stays = isinstance(other, int) or type(other) is type(self)
        return type(self)(result) if stays and 0 <= result <= np.iinfo(self._unsigned).max else result

    return apply


for _name in _KEEPING:
    setattr(_Number, f"__{_name}__", _keeping(_name, False))
    setattr(_Number, f"__r{_name}__", _keeping(_name, True))
