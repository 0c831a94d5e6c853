"""Checking what users give, and turning patterns in any coding into spins (int8 -1 and 1) and back."""

from collections.abc import Iterator, ValuesView
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.batches import whole_number
from jlayer_py.tables import require_unmasked

_SHOWN = 8
_PAIRS = {(-1, 1), (0, 1), (0, 255), (None, 1), (None, 255), (-1, None), (0, None), (None, None)}


class Coding(NamedTuple):
    """The values that stand for off and on. One is None until a pattern has shown it."""

    off: int | None = None
    on: int | None = None
    dtype: np.dtype = np.dtype(np.int64)

    def refined(self, other: "Coding") -> "Coding":
        """This coding or, if `other` settles what this one leaves open, that one."""
        if self.off is not None and self.on is not None:
            return self
        off = other.off if self.off is None else self.off
        on = other.on if self.on is None else self.on
        fits = other.off in (None, off) and other.on in (None, on) and (off, on) in _PAIRS
        return Coding(off, on, other.dtype) if fits else self

    def levels(self, binary: bool = False) -> np.ndarray:
        """The array `[off, on]`. Where off is still open it is -1, unless `binary` or the dtype says 0."""
        off = self.off
        if off is None:
            off = 0 if binary or self.dtype.kind == "u" else -1
        return np.array([off, self.on or 1], self.dtype)

    def decode(self, spins: np.ndarray, binary: bool = False) -> np.ndarray:
        """A fresh array that is on where `spins` is positive."""
        return self.levels(binary).take(spins > 0)


def as_array(values: Any, what: str) -> np.ndarray:
    """`values` as an array of real numbers."""
    if type(values) is not np.ndarray:
        require_unmasked(values, what)
        try:
            values = np.asarray(list(values) if isinstance(values, Iterator | ValuesView) else values)
        except ValueError:
            raise ValueError(
                f"{what} must have one shape, but its rows or patterns differ in length"
            ) from None
    if values.dtype.kind not in "biuf":
        if values.dtype == object and values.ndim and (plain := np.array(values.tolist())).dtype != object:
            return as_array(plain, what)
        advice = ". Read a picture file with read_image" if values.dtype.kind == "U" else ""
        raise TypeError(f"{what} must hold real numbers or booleans, got {values.dtype.name} values{advice}")
    return values


def encode(array: np.ndarray, what: str) -> tuple[np.ndarray, Coding]:
    """The spins of an array, as a fresh C-ordered array of the same shape, and the coding that it is in."""
    lit = np.greater(array, 0, order="C")
    spins = lit.view(np.int8)
    if array.dtype.kind == "b":
        return spins + spins - 1, Coding(0, 1, array.dtype)
    count = np.count_nonzero(lit)
    on = array.item(lit.argmax()) if count else None
    off = array.item(lit.argmin()) if count < array.size else None
    if (
        (off, on) not in _PAIRS
        or (on is not None and np.count_nonzero(array == on) != count)
        or (off is not None and np.count_nonzero(array == off) != array.size - count)
    ):
        raise ValueError(_wrong_values(array, what))
    # -1 goes only with 1, and 255 only with 0.
    return spins + spins - 1, Coding(0 if on == 255 else off, 1 if off == -1 else on, array.dtype)


def _wrong_values(array: np.ndarray, what: str) -> str:
    values = np.unique(array).tolist()
    found = listing([f"{value:.12g}" for value in values])
    if not np.isfinite(values).all():
        advice = "Replace the values that are not finite."
    elif array.dtype == np.uint8 and values == [1, 255]:
        advice = "2*x - 1 wraps around in uint8; give the bits as they are."
    elif set(values) <= {-1, 0, 1, 255}:
        advice = "That mixes codings; use one throughout."
    else:
        advice = "Turn grey levels into black and white first, as in image > image.mean()."
    return f"{what} must be coded as -1/1, 0/1, 0/255 or booleans, got the values {found}. {advice}"


def listing(items: Any) -> str:
    """The items with commas between, cut short if there are many."""
    words = [str(item) for item in items]
    if len(words) <= _SHOWN:
        return ", ".join(words)
    return f"{', '.join(words[: _SHOWN - 1])}, ..., {words[-1]} ({len(words):,} in all)"


def read_one(pattern: Any, shape: tuple[int, ...], what: str) -> tuple[np.ndarray, Coding]:
    """The flat spins of one pattern of this shape, and its coding."""
    array = as_array(pattern, what)
    if array.shape != shape:
        raise ValueError(f"{what} must have the network's shape {shape}, got {array.shape}")
    return encode(array.ravel(), what)


def read_stack(patterns: Any, shape: tuple[int, ...], what: str) -> tuple[np.ndarray, Coding, bool]:
    """A row of spins for each pattern of a stack, their coding, and whether it was one pattern alone."""
    array = as_array(patterns, what)
    if shape not in (array.shape, array.shape[1:]):
        stack = ", ".join(map(str, ("k", *shape)))
        raise ValueError(
            f"{what} must have the network's shape {shape}, or ({stack}) for a stack, got {array.shape}"
        )
    spins, coding = encode(array, what)
    return spins.reshape(-1, int(np.prod(shape))), coding, array.shape == shape


def read_shape(shape: Any) -> tuple[int, ...]:
    """A number of units, or a size for each dimension, as a tuple."""
    sizes = shape if np.ndim(shape) and len(shape) else [shape]
    return tuple(whole_number(size, "each size in shape") for size in sizes)


def per_unit(values: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    """One finite number, or an array of them in the network's shape, as a fresh float for each unit, flat."""
    array = as_array(values, what)
    if array.shape not in ((), shape):
        raise ValueError(f"{what} must be a number or have the network's shape {shape}, got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{what} must be finite, got {array[~np.isfinite(array)][0]}")
    return np.full(shape, array, float).ravel()


def choice(value: Any, allowed: tuple[str, ...], what: str) -> str:
    """`value`, if it is one of the allowed names."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value
