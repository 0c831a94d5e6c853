"""Reading pandas tables and masked arrays. pandas is never imported here, since few users hold a table."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_table(value: Any) -> bool:
    """Whether `value` is a Series or a DataFrame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def require_unmasked(values: Any, label: str) -> None:
    """Refuse entries that are marked as missing. `np.asarray` would expose whatever lies under the mask."""
    if "numpy.ma" not in sys.modules:
        return
    if isinstance(values, np.ma.MaskedArray):
        if np.ma.is_masked(values):
            raise ValueError(f"{label} has masked entries; choose their value with .filled()")
    elif isinstance(values, list | tuple):
        if not set(map(type, values)) <= {bool, int, float, np.ndarray}:
            for row in values:
                require_unmasked(row, label)
    elif is_table(values):
        columns = [values] if values.ndim == 1 else [column for _, column in values.items()]
        # In a column of NumPy's floats, NaN is a number like any other.
        if any(
            column.dtype != np.float64 and column.dtype != np.float32 and column.hasnans for column in columns
        ):
            raise ValueError(f"{label} has masked (missing) entries; choose their value with .fillna()")


def numbers_in(table: Any) -> np.ndarray | None:
    """A new array of a table's values, if they are all numbers."""
    dtypes = [table.dtype] if table.ndim == 1 else list(table.dtypes)
    kinds = {getattr(dtype, "kind", "O") for dtype in dtypes}
    nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if not kinds <= set("biuf") or (nullable and table.isna().to_numpy().any()):
        return None
    return np.array(
        table.to_numpy(float if "f" in kinds else bool if kinds == {"b"} else np.int64), order="C"
    )


def aligned(
    table: Any, label: str, rows: Sequence[Any] | None, columns: Sequence[Any] | None = None, spare: Any = ()
) -> np.ndarray:
    """The values of `table` for these labels, in their order. It may also have rows for `spare` labels."""
    if rows is not None:
        table = table.take(_positions(table.index, rows, spare, label))
    if columns is not None:
        table = table.take(_positions(table.columns, columns, (), label), axis=1)
    require_unmasked(table, label)
    return np.asarray(table)


def _positions(index: Any, wanted: Sequence[Any], spare: Any, label: str) -> list[int]:
    position = dict(zip(index, itertools.count()))
    known = {*wanted, *spare}
    if len(position) < len(index):
        problem = f"repeats the label {index[index.duplicated()].tolist()[0]!r}"
    elif strange := [name for name in position if name not in known]:
        problem = f"has the label {strange[0]!r}, which is not among ours"
    elif missing := [name for name in wanted if name not in position]:
        problem = f"lacks the label {missing[0]!r}"
    else:
        return [position[name] for name in wanted]
    raise ValueError(
        f"{label}: a table goes by its labels, but this one {problem}. Use .to_numpy() to go by position."
    )


def in_order_of(table: Any, labels: Sequence[Any] | None) -> Any:
    """`table`, with each axis that has exactly these labels put in their order."""
    for axis, index in enumerate(table.axes):
        if labels is not None and len(index) == len(labels) and (names := list(index)) != list(labels):
            if set(names) == set(labels):
                table = table.take(_positions(index, labels, (), ""), axis=axis)
    return table
