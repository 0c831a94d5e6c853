"""Number and record types, and the rule for which values fit them."""

import dataclasses
import functools
import math
import numbers
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from jlayer_py.tables import require_unmasked

WIDE: dict[type, np.dtype] = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}
KINDS: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float}
STORABLE = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 f4 f8".split()))

# The least magnitude that rounds to infinity in single precision.
FLOAT32_LIMIT = 2.0**128 - 2.0**103


@dataclass(frozen=True)
class Number:
    """A type of number: how it is stored, and which Python type it reads as."""

    dtype: np.dtype
    enum: type[IntEnum] | None = None

    @functools.cached_property
    def kind(self) -> type:
        return KINDS[self.dtype.kind]

    @functools.cached_property
    def bounds(self) -> tuple[Any, Any]:
        """The least and greatest value that fits."""
        if self.enum:
            return int(min(self.enum)), int(max(self.enum))
        if self.kind is int:
            return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)
        if self.kind is bool:
            return 0, 1
        limit = math.nextafter(FLOAT32_LIMIT, 0) if self.dtype.itemsize == 4 else math.inf
        return -limit, limit

    @property
    def name(self) -> str:
        if self.enum:
            return self.enum.__name__
        if self.dtype == WIDE[self.kind]:
            return self.kind.__name__
        return self.dtype.name.capitalize().replace("Uint", "UInt")

    @property
    def zero(self) -> Any:
        if self.enum:
            return int(next((m for m in self.enum if m == 0), next(iter(self.enum))))
        return self.kind()

    def fit(self, value: Any, label: str) -> Any:
        """Return `value` as a Python number of this type, or raise if that would change it."""
        if not isinstance(value, numbers.Real | np.bool_):
            require_unmasked(value, label)
            if getattr(value, "shape", None) != () or np.asarray(value).dtype.kind not in KINDS:
                shape = getattr(value, "shape", None)
                got = f"an array of shape {shape}" if shape else type(value).__name__
                raise TypeError(f"{label}: expected a number ({self.name}), got {got}")
        number: Any = np.asarray(value).item() if hasattr(value, "dtype") else value
        low, high = self.bounds
        if self.kind is float:
            if abs(number) > high and abs(number) != math.inf:
                raise self.misfit(number, label)
            return float(self.dtype.type(float(number)))
        if not (low <= number <= high and number == int(number)):
            raise self.misfit(number, label)
        if self.enum and number not in self.enum._value2member_map_:
            raise self.misfit(number, label)
        return self.kind(number)

    def fit_array(self, values: Any, label: str) -> np.ndarray:
        """Return `values` as an array that can be stored without loss, or raise."""
        array = exact_array(values, label)
        if array.dtype.kind == "O":
            fitted = [self.fit(value, label) for value in array.flat]
            return np.array(fitted, self.dtype).reshape(array.shape)
        if array.dtype.kind not in KINDS:
            raise TypeError(f"{label}: expected numbers ({self.name}), got {array.dtype.name} values")
        if array.size == 0 or (np.can_cast(array.dtype, self.dtype) and not self.enum):
            return array
        with np.errstate(all="ignore"):
            stored = array.astype(self.dtype)
        if self.kind is float:
            wrong = np.isinf(stored) & np.isfinite(array)
        else:
            low, high = self.bounds
            in_range = low <= array.min().item() and array.max().item() <= high
            if in_range and array.dtype.kind != "f" and not self.enum:
                return stored
            wrong = stored != array
            if not in_range and array.dtype.kind == "f":
                wrong |= array >= np.float64(high + 1)
            if self.enum:
                wrong |= ~np.isin(array, list(self.enum))
        if wrong.any():
            raise self.misfit(array[wrong].flat[0].item(), label)
        return stored

    def misfit(self, value: Any, label: str) -> Exception:
        """The error for a number that does not fit."""
        if self.enum:
            return ValueError(f"{label}: {value} is not a {self.name}")
        if self.kind is not float and not abs(value) == math.inf and (value != value or value % 1):
            return ValueError(f"{label}: {value} does not fit {self.name}. Round it, or declare a float.")
        wider = (
            Number(np.dtype(code)) for code in ("i1 i2 i4 i8 f8" if self.kind is not float else "f8").split()
        )
        advice = next(n.name for n in wider if n.bounds[0] <= value <= n.bounds[1])
        return OverflowError(f"{label}: {value} does not fit {self.name}. Declare it {advice}.")


@dataclass(frozen=True)
class Record:
    """A dataclass of numbers, stored as one array for each member."""

    cls: type
    members: tuple[tuple[str, Number], ...]

    @property
    def name(self) -> str:
        return self.cls.__name__

    @property
    def dtype(self) -> np.dtype:
        """The type of the widened record array that users see."""
        return np.dtype([(name, WIDE[number.kind]) for name, number in self.members])

    def checked_default(self, default: Any, label: str) -> Any:
        """What a field of this type keeps as its default."""
        if default is not dataclasses.MISSING:
            return self.fit(default, label)
        values = self.defaults()
        return {name: number.fit(values[name], f"{label}.{name}") for name, number in self.members}

    def starting(self, default: Any, units: Any) -> dict[str, Any]:
        """The members with which the units at these flat indices start."""
        return default

    def given(self, value: Any, units: Any, label: str) -> Any:
        """The records that assigning `value` to those units stands for."""
        return value

    def defaults(self) -> dict[str, Any]:
        """Each member's declared default, or zero."""
        values = {name: number.zero for name, number in self.members}
        for member in dataclasses.fields(self.cls):
            # A class that travelled by value has its own copy of MISSING.
            if type(member.default) is not type(dataclasses.MISSING):
                values[member.name] = member.default
            elif callable(member.default_factory):
                values[member.name] = member.default_factory()
        return values

    def fit(self, value: Any, label: str) -> dict[str, Any]:
        """Return the members of the record `value`, each checked."""
        if isinstance(value, np.void) and value.dtype.names == self.dtype.names:
            value = plain_record(self.cls, {name: value[name] for name, _ in self.members})
        if not isinstance(value, self.cls):
            raise TypeError(f"{label}: expected a {self.name}, got {type(value).__name__}")
        return {name: number.fit(getattr(value, name), f"{label}.{name}") for name, number in self.members}


def plain_record(cls: type, members: dict[str, Any]) -> Any:
    """A record with exactly these members, which the class's own `__init__` might change or refuse."""
    record: Any = object.__new__(cls)
    for name, value in members.items():
        object.__setattr__(record, name, value)
    return record


def exact_array(values: Any, label: str) -> np.ndarray:
    """Like `np.asarray`, but a list keeps as objects the integers that a float array would round."""
    if type(values) is not np.ndarray:
        require_unmasked(values, label)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{label}: the rows of the values differ in length") from error
    if isinstance(values, list | tuple) and array.dtype.kind == "f" and (np.abs(array) >= 2**53).any():
        return np.array(values, dtype=object)
    return array


def widen(array: np.ndarray, copy: bool = False) -> np.ndarray:
    """Return `array` as bool, int64 or float64."""
    kind = KINDS.get(array.dtype.kind)
    if kind is None:
        return array.copy() if copy else array
    if array.dtype.kind == "u" and array.dtype.itemsize == 8:
        return Number(WIDE[int]).fit_array(array, "array").astype(np.int64)
    return array.astype(WIDE[kind], copy=copy)
