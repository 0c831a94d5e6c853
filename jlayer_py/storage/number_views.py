"""A unit's vector, or its links to numbers, as a live sequence in Python."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jlayer_py.errors import writes_through_constant, writes_through_links
from jlayer_py.storage.arithmetic import Live, handed_out
from jlayer_py.storage.snapshots import is_basic, locked
from jlayer_py.unit.numbers import Number, widen
from jlayer_py.unit.spec import Field


def out_of_range(label: str, index: int, length: int) -> IndexError:
    return IndexError(f"{label}: index {index} is out of range for length {length}")


def wrong_length(label: str, given: Any, length: Any) -> ValueError:
    return ValueError(f"{label}: expected length {length}, got {given}")


class NumbersView(Live):
    """A unit's vector, or its links to numbers: the elements of one array at `where`."""

    __slots__ = (
        "__weakref__",
        "_at",
        "_cells",
        "_column",
        "_high",
        "_jl_home",
        "_jl_links",
        "_label",
        "_low",
        "_number",
        "_plain",
        "_read_only",
        "_where",
    )

    _in_python = True

    def __init__(
        self, store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
    ) -> None:
        self._number, self._label, self._read_only = number, field.label, store.read_only
        #: The store, the name of the field and the index of the unit, until the field is assigned.
        self._jl_home: tuple[Any, str, int] | None = None
        self._point(store.columns[column], where)
        #: A value of this type within these bounds needs no closer look.
        self._plain = None if number.enum or store.read_only else number.kind
        self._low, self._high = number.bounds

    def _point(self, column: np.ndarray, where: range | np.ndarray) -> None:
        self._column, self._cells = column, column.data
        self._where: Any = slice(where.start, where.stop) if isinstance(where, range) else where
        self._at: Any = where if isinstance(where, range) else where.data

    def _jl_detach(self) -> None:
        self._jl_home = None
        self._point(self._column[self._where].copy(), range(len(self)))

    def _read(self) -> np.ndarray:
        return widen(self._column[self._where], copy=True)

    def __len__(self) -> int:
        return len(self._at)

    def __bool__(self) -> bool:
        return len(self._at) > 0

    def __iter__(self) -> Iterator[Any]:
        # The loop may assign to the field, which points this view elsewhere.
        for link in range(len(self._at)):
            yield self._cells[self._at[link]]

    def __getitem__(self, key: Any) -> Any:
        try:
            return self._cells[self._at[key]]
        except IndexError:
            raise out_of_range(self._label, key, len(self)) from None
        except (TypeError, NotImplementedError):
            values = locked(self._read()) if is_basic(self._checked(key)) else self._read()
            return handed_out(values[key], in_python=True)

    def _checked(self, key: Any) -> Any:
        if isinstance(key, float):
            raise TypeError(f"{self._label}: an index must be an integer, got {key}")
        return key

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._read_only:
            raise writes_through_links(self._label)
        if isinstance(key, (int, np.integer)):
            try:
                index = self._at[key]
            except IndexError:
                raise out_of_range(self._label, int(key), len(self)) from None
            if type(value) is not self._plain or not self._low <= value <= self._high:
                value = self._number.fit(value, self._label)
            self._cells[index] = value
            return
        where, values = self._checked_write(key, value)
        self._column[where] = values

    def _checked_write(self, key: Any, value: Any) -> tuple[np.ndarray, np.ndarray]:
        values = self._number.fit_array(value, self._label)
        where = np.asarray(self._at, np.int64)[self._checked(key)]
        if values.ndim and values.shape != where.shape:
            raise wrong_length(
                self._label, len(values) if values.ndim == 1 else f"shape {values.shape}", len(where)
            )
        return where, values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        for other in inputs:
            if isinstance(other, NumbersView) and len(other) != len(self):
                raise wrong_length(self._label, len(other), len(self))
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __copy__(self) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        return self._read().__reduce__()

    def __repr__(self) -> str:
        return f"{self._label}({list(self)})"


Sequence.register(NumbersView)


class RowView(NumbersView):
    """A vector, whose elements lie in a row. It takes a short cut for the commonest keys and values."""

    __slots__ = ("_row",)

    def _point(self, column: np.ndarray, where: range | np.ndarray) -> None:
        super()._point(column, where)
        self._row = self._cells[self._where]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int:
            try:
                return self._row[key]
            except IndexError:
                pass
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int and type(value) is self._plain and self._low <= value <= self._high:
            try:
                self._row[key] = value
                return
            except IndexError:
                pass
        super().__setitem__(key, value)


class EnumsView(NumbersView):
    """The same for `IntEnum`s, whose elements read as members."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return map(self._number.enum, super().__iter__())  # type: ignore[arg-type]

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return self._number.enum(item) if isinstance(item, int) else item  # type: ignore[misc]


class PaddedView(NumbersView):
    """The links of a stencil with mode "constant": the absent ones read as zero, and none can be written."""

    __slots__ = ("_absent",)

    def __init__(
        self, store: Any, field: Field, column: str, number: Number, where: np.ndarray, absent: np.ndarray
    ) -> None:
        super().__init__(store, field, column, number, where)
        self._absent = absent

    def _jl_detach(self) -> None:
        """The assignment that this prepares for is refused, so the view stays live."""

    def _read(self) -> np.ndarray:
        values = super()._read()
        values[self._absent] = 0
        return values

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        item, number = super().__getitem__(key), self._number
        if not isinstance(key, int | np.integer):
            return item
        return (number.enum or number.kind)(0 if self._absent[int(key)] else item)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, int | np.integer) and not self._read_only:
            super().__getitem__(key)  # an index that is out of range comes first, as in compiled code
            raise writes_through_constant(self._label)
        super().__setitem__(key, value)

    def _checked_write(self, key: Any, value: Any) -> tuple[np.ndarray, np.ndarray]:
        if self._absent[self._checked(key)].size:
            raise writes_through_constant(self._label)
        return super()._checked_write(key, value)


def numbers_view(
    store: Any, field: Field, column: str, number: Number, where: range | np.ndarray
) -> NumbersView:
    if isinstance(where, range) and not number.enum:
        return RowView(store, field, column, number, where)
    return (EnumsView if number.enum else NumbersView)(store, field, column, number, where)
