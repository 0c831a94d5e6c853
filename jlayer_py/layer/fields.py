"""Field layers: one field of every unit, as a live array."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jlayer_py.errors import swapped_field_layer
from jlayer_py.labelled import priority_over_pandas, with_masks
from jlayer_py.relation.graphs import find
from jlayer_py.relation.pairs import End
from jlayer_py.storage.record_views import record_snapshot
from jlayer_py.storage.snapshots import LabelledSnapshot, Snapshot, is_basic, locked
from jlayer_py.storage.span import FieldBase, Span, by_label, with_labels
from jlayer_py.tables import is_table
from jlayer_py.unit.numbers import Number, Record, exact_array, widen
from jlayer_py.unit.spec import Field, Form
from jlayer_py.unit.streams import STREAMS


class FieldLayer(FieldBase):
    """One field of every unit. It acts as an array: reading gives a snapshot, and writing is checked."""

    __slots__ = ("_jl_field",)
    _jl_field: Field

    def __init__(self, span: Span, field: Field, path: str) -> None:
        slots = span.store.spec.stamp_slots
        object.__setattr__(self, "_jl_span", span)
        object.__setattr__(self, "_jl_field", field)
        object.__setattr__(self, "_jl_path", path)
        object.__setattr__(
            self, "_jl_stamp", span.store.stamp_cells[slots[path if path in slots else field.name]]
        )

    @property
    def _label(self) -> str:
        return f"{self._jl_span.store.spec.name}.{self._jl_path}"

    @property
    def _number(self) -> Number | None:
        return self._jl_field.numbers[self._jl_path]

    @property
    def shape(self) -> tuple[int, ...]:
        size = self._jl_field.size
        return (*self._jl_span.shape, size) if size else self._jl_span.shape

    def _stored(self) -> np.ndarray:
        """The values as stored, in this shape: a view for a whole layer, a copy for a selection."""
        span, size = self._jl_span, self._jl_field.size
        column = span.store.columns[self._jl_path]
        if span.order is not None:
            column = (column.reshape(-1, size) if size else column)[span.order]
        return column.reshape((*span.shape, size) if size else span.shape)

    def _plain_column(self) -> np.ndarray | None:
        """The stored array, if it is all of this field layer and any bytes are valid in it."""
        span, number = self._jl_span, self._number
        plain = span.order is None and number and not number.enum and number.kind is not bool
        return span.store.columns.get(self._jl_path) if plain else None

    def _find(self, key: Any) -> tuple[np.ndarray, Any]:
        """The stored array, and the index into it of the values at `key`."""
        span, size = self._jl_span, self._jl_field.size
        if span.order is None:
            return self._stored(), key
        where = np.add.outer(span.order * size, np.arange(size)) if size else span.order
        return span.store.columns[self._jl_path], where.reshape(self.shape)[key]

    def _read(self) -> np.ndarray:
        return widen(self._stored(), copy=True)

    @property
    def __pandas_priority__(self) -> int:
        """Makes `series + layer.x` come here, if there are labels to go by."""
        return priority_over_pandas(self._jl_span.store.labels is not None)

    def _beside(self, operand: Any) -> Any:
        if self._jl_span.store.labels is None:
            return operand
        if type(operand) in (list, tuple):
            return type(operand)(map(self._beside, operand))
        return by_label(operand, self._jl_span, self._label) if is_table(operand) else operand

    def _derived(self, result: Any) -> Any:
        return with_labels(result, self._jl_span)

    def _key(self, key: Any) -> Any:
        """An index. A mask that is a table goes by its labels."""
        key = with_masks(key, self._beside)
        return np.asarray(key) if is_table(key) else key

    def __getitem__(self, key: Any) -> Any:
        key = key if type(key) is int else self._key(key)
        (column, where), number = self._find(key), self._number
        item = column[where]
        if number is None:
            # An object may itself be an array, which is then handed out as it is.
            return snapshot(item.copy(), key) if np.broadcast_to(0, self.shape)[key].ndim else item
        if isinstance(item, np.generic):
            return (number.enum or number.kind)(item.item())
        values = widen(item, copy=True)
        return snapshot(values, key) if self._jl_span.store.labels is None else self._labelled(values, key)

    def _labelled(self, values: np.ndarray, key: Any) -> Any:
        """The values at `key`, which a table will meet by the labels of the units that it picks."""
        part = key[0] if isinstance(key, tuple) and key else key
        if np.ndim(part) > 1:
            return values
        part, cls = np.array(part) if np.ndim(part) else part, LabelledSnapshot if is_basic(key) else None
        found = (
            with_labels(locked(values) if cls else values, self._jl_span, part, cls)
            if values.size
            else values
        )
        return snapshot(values, key) if found is values else found

    def _at_key(self, key: Any, values: Any) -> Any:
        """`values` in the order of the units that `key` picks."""
        span = self._jl_span
        if span.store.labels is None or not is_table(values):
            return values
        units = span.units().reshape(span.shape)[key[: len(span.shape)] if isinstance(key, tuple) else key]
        return by_label(values, span, self._label, units.ravel()) if np.ndim(units) else values

    def __setitem__(self, key: Any, values: Any) -> None:
        number = self._number
        if type(key) is not int or type(values) not in (int, float):
            values = self._at_key(key := self._key(key), values)
        fit = number and (number.fit if type(values) in (int, float) else number.fit_array)
        checked = fit(values, self._label) if fit else values
        column, where = self._find(key)
        try:
            column[where] = checked
        except ValueError:
            expected = np.broadcast_to(0, self.shape)[key].shape
            raise ValueError(
                f"{self._label}: expected values of shape {expected}, got {np.shape(checked)}"
            ) from None

    def _assign(self, values: Any) -> None:
        """What `layer.field = values` does."""
        if not isinstance(values, FieldLayer):
            self._assign_values(values)
        # `layer.x += 1` has written already when it assigns the field layer to itself.
        elif values._jl_span is not self._jl_span or values._jl_path != self._jl_path:
            if values._jl_stamp != type(values)(values._jl_span, values._jl_field, values._jl_path)._jl_stamp:
                raise swapped_field_layer(values._label)
            self._assign_values(values)
            store = self._jl_span.store
            store.stamps[store.spec.stamps_moved_by(self._jl_path)] += 1

    def _assign_values(self, values: Any) -> None:
        span = self._jl_span
        if not isinstance(values, Mapping) or (
            self._jl_field.form is Form.OBJECT and span.store.labels is None
        ):
            self[...] = values
            return
        if span.order is not None:
            raise TypeError(f"{self._label}: write by label on the layer itself, not on a selection")
        units = find(list(values), End(span.shape, span.store.labels), or_indices=False)
        if (units < 0).any():
            raise KeyError(f"{self._label}: the layer has no node {list(values)[np.argmin(units)]!r}")
        items = list(values.values())
        self[np.unravel_index(units, span.shape)] = items if self._number else np.fromiter(items, object)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(snapshot(self._read(), ...))

    def __contains__(self, value: Any) -> bool:
        return value in self._read()

    def __float__(self) -> float:
        return float(self._read().item())

    def __int__(self) -> int:
        return int(self._read().item())

    def __getattr__(self, name: str) -> Any:
        if name in ("connect", "associate"):
            raise AttributeError(f"{self._label} is not a Links field; write layer.links.{name}(...)")
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{self._label} has no member {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in dir(np.ndarray) if not name.startswith("_"))]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._jl_span, self._jl_path)

    def __copy__(self) -> np.ndarray:
        return self._read()

    def __str__(self) -> str:
        return str(self._read())

    def __repr__(self) -> str:
        kind = self._number.name if self._number else "object"
        return f"<{self._label}: {kind}, shape {self.shape}>\n{self}"


def snapshot(values: np.ndarray, key: Any) -> np.ndarray:
    """A copy of the values at `key`: read-only, if NumPy would have given a view."""
    if not is_basic(key):
        return values
    return locked(values if values.dtype.names else values.view(Snapshot))


def _rebuild(cls: type[FieldLayer], span: Span, path: str) -> FieldLayer:
    return cls(span, span.store.spec.fields[path.partition(".")[0]], path)


class IndexLayer(FieldLayer):
    """The units' positions, with one more axis for the coordinates."""

    __slots__ = ()
    _number = Number(np.dtype(np.int64))

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self._jl_span.shape, len(self._jl_span.store.shape))

    def _stored(self) -> np.ndarray:
        span = self._jl_span
        return np.stack(np.unravel_index(span.units(), span.store.shape), axis=-1).reshape(self.shape)

    def _find(self, key: Any) -> tuple[np.ndarray, Any]:
        return self._stored(), key

    def __setitem__(self, key: Any, values: Any) -> None:
        raise AttributeError(f"{self._label} is the units' index, which is read-only")


class RecordLayer(FieldLayer):
    """A record field. Each member is a field layer of its own."""

    __slots__ = ()
    _number = None

    def _members(self) -> dict[str, FieldLayer]:
        field = self._jl_field
        return {path.partition(".")[2]: FieldLayer(self._jl_span, field, path) for path, _ in field.columns()}

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and name != "shape" and name in (members := self._members()):
            return members[name]
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        if (
            self._jl_field.element is STREAMS
            and (name == "seed" or name in vars(STREAMS.cls))
            and name[0] != "_"
        ):
            raise AttributeError(
                f"{self._label} is a stream for each unit: draw in a method, and seed it by assigning"
            )
        return super().__getattr__(name)

    def __setattr__(self, name: str, values: Any) -> None:
        if name not in self._members():
            super().__setattr__(name, values)
        self._members()[name]._assign(values)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._members()]

    def _read(self) -> np.ndarray:
        return self[...].copy()

    def __getitem__(self, key: Any) -> Any:
        members = self._members()
        if isinstance(key, str):
            return members[key]
        values = [member[key] for member in members.values()]
        if isinstance(values[0], np.ndarray):
            return snapshot(np.rec.fromarrays(values, dtype=self._jl_field.element.dtype), key)
        return record_snapshot(self._jl_field, values)

    def __setitem__(self, key: Any, values: Any) -> None:
        members = self._members()
        if isinstance(key, str):
            members[key][...] = values
            return
        key, span = self._key(key), self._jl_span
        if self._jl_field.element is STREAMS and not isinstance(values, RecordLayer):
            values = STREAMS.given(values, span.units().reshape(span.shape)[key], self._label)
        if is_table(values) and values.ndim == 2:
            if set(values.columns) != set(members):
                raise TypeError(
                    f"{self._label}: expected the columns {list(members)}, got {list(values.columns)}"
                )
            columns = [exact_array(self._at_key(key, values[name]), self._label) for name in members]
            values = np.rec.fromarrays(columns, [(n, c.dtype) for n, c in zip(members, columns)])
        for name, column in member_arrays(
            self._jl_field.element, self._at_key(key, values), self._label
        ).items():
            members[name][key] = column

    def __eq__(self, other: Any) -> Any:
        arrays = member_arrays(self._jl_field.element, other, self._label)
        return np.all([member == arrays[name] for name, member in self._members().items()], axis=0)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __repr__(self) -> str:
        return f"<{self._label}: {self._jl_field.element.name}, shape {self.shape}>\n{self}"


def member_arrays(record: Record, values: Any, label: str) -> dict[str, np.ndarray]:
    """A checked array for each member, from a record, a nested list of records or a record array."""
    array = exact_array(values, label)
    if array.dtype.names is not None:
        if set(array.dtype.names) != set(record.dtype.names or ()):
            raise TypeError(f"{label}: expected the members {record.dtype.names}, got {array.dtype.names}")
        return {name: number.fit_array(array[name], f"{label}.{name}") for name, number in record.members}
    checked = [record.fit(value, label) for value in array.ravel().tolist()]
    return {
        name: np.array(list(map(operator.itemgetter(name), checked)), number.dtype).reshape(array.shape)
        for name, number in record.members
    }


PLAIN_FIELDS = {Form.INDEX: IndexLayer, Form.RECORD: RecordLayer}
