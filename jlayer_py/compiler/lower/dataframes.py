"""What a kernel can do with a pandas Series or DataFrame."""

import dataclasses
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import compare, either
from jlayer_py.compiler.emit.values import (
    ZERO,
    Num,
    Unsupported,
)
from jlayer_py.compiler.lower import (
    indexing,
    library,
    outside_arrays,
)
from jlayer_py.compiler.lower.objects import (
    Builtin,
    Outside,
    Stored,
    StoreRef,
)
from jlayer_py.tables import aligned, in_order_of, is_table, numbers_in
from jlayer_py.unit.numbers import WIDE


def is_pandas(fn: Function, value: Any) -> bool:
    return isinstance(value, Outside) and is_table(fn.probes.value(value.variable))


def _numbers_by_label(table: Any, labels: Any) -> np.ndarray | None:
    try:
        values = numbers_in(table)
        return (
            values
            if values is None or labels is None
            else aligned(table, "", labels).astype(values.dtype, "C")
        )
    except ValueError:
        return None


def table_values(fn: Function, table: Outside, store: StoreRef | None = None, whole: bool = True) -> Stored:
    """A pandas table as an array: in the order of the labels of `store`, if it has any."""
    probes, labels = fn.probes, f"{store.variable}.labels" if store else "None"
    if not whole and not probes.holds(f"{labels} is None"):
        raise Unsupported("a table for part of a layer that has labels")
    values = probes.fetch(f"{probes.constant(_numbers_by_label)}({table.variable}, {labels})")
    if probes.holds(f"{values} is None"):
        raise Unsupported("a table holds other things than numbers, or has other labels than the layer")
    probes.copied[table.variable] = None
    return dataclasses.replace(outside_arrays.lift_array(fn, values, "table"), identity=None)


def seen_by_method(fn: Function, table: Outside) -> Stored:
    """A pandas table as an array: in the order of the layer's labels, if it has just those."""
    probes = fn.probes
    ordered = probes.fetch(f"{probes.constant(in_order_of)}({table.variable}, {fn.labels})")
    probes.copied[table.variable] = None
    return table_values(fn, Outside(ordered))


def _is_wide(table: Any) -> bool:
    return all(dtype in WIDE.values() for dtype in ([table.dtype] if table.ndim == 1 else set(table.dtypes)))


def as_numpy(fn: Function, table: Outside) -> Stored:
    """The array that pandas gives for a table in a program."""
    if not fn.probes.holds(f"{fn.probes.constant(_is_wide)}({table.variable})"):
        raise Unsupported(
            "a table with other columns than bool, int64 and float64; convert it before the call"
        )
    return table_values(fn, table)


def refuse(fn: Function, value: Any, use: str) -> None:
    if is_pandas(fn, value):
        raise Unsupported(f"{use} a table, which goes by its labels; use .to_numpy() first")


def of_table(fn: Function, value: Outside, name: str) -> Any:
    """An attribute of a pandas table in a program, or None if `value` is no table."""
    if not is_pandas(fn, value):
        return None
    if name not in ("values", "to_numpy", "shape", "size", "ndim"):
        raise Unsupported(f".{name} of a table; use .to_numpy() first")
    array = (as_numpy if name in ("values", "to_numpy") else table_values)(fn, value)
    if name == "to_numpy":
        return Builtin(lambda fn: array, name)
    return array if name == "values" else library.attribute(fn, array, name)


def _is_series(fn: Function, value: Any) -> bool:
    return is_pandas(fn, value) and fn.probes.value(value.variable).ndim == 1


def items_of_series(fn: Function, value: Any) -> Any:
    """`value` or, if it is a Series, the Python numbers that a loop over it gives."""
    return dataclasses.replace(table_values(fn, value), numpy=False) if _is_series(fn, value) else value


def _is_counted(series: Any) -> bool:
    return np.array_equal(series.index, np.arange(len(series)))


def item_of_series(fn: Function, value: Any, key: Any) -> Num | None:
    """`value[key]`, if `value` is a Series whose labels are its positions."""
    if not (_is_series(fn, value) and isinstance(key, Num) and key.kind is int):
        return None
    if not fn.probes.holds(f"{fn.probes.constant(_is_counted)}({value.variable})"):
        raise Unsupported("indexing a Series by its labels; use .to_numpy() first")
    array, key = as_numpy(fn, value), fn.let("key", key)
    fn.check(either(compare(fn, "<", key, ZERO), compare(fn, ">=", key, array.shape[0])), KeyError, key)
    return indexing.read(fn, array, key)
