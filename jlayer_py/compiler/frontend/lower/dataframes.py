"""What a kernel can do with a pandas Series or DataFrame."""

import dataclasses
from typing import Any, TypeGuard

import numpy as np

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Builtin, Outside, Stored, StoreRef
from jlayer_py.compiler.frontend.emit.scalars import compare, either
from jlayer_py.compiler.frontend.emit.values import ZERO, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, indexing, outside_arrays
from jlayer_py.tables import aligned, in_order_of, is_table, numbers_in
from jlayer_py.unit.numbers import WIDE


def is_pandas(value: Value, fn: Function) -> TypeGuard[Outside]:
    return isinstance(value, Outside) and is_table(fn.guards.value(value.variable))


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
    guards, labels = fn.guards, f"{store.variable}.labels" if store else "None"
    if not whole and not guards.holds(f"{labels} is None"):
        raise Unsupported("a table for part of a layer that has labels")
    values = guards.fetch(f"{guards.constant(_numbers_by_label)}({table.variable}, {labels})")
    if guards.holds(f"{values} is None"):
        raise Unsupported("a table holds other things than numbers, or has other labels than the layer")
    fn.found.copied[table.variable] = None
    return dataclasses.replace(outside_arrays.lift_numbers(fn, values, "table"), identity=None)


def seen_by_method(fn: Function, table: Outside) -> Stored:
    """A pandas table as an array: in the order of the layer's labels, if it has just those."""
    guards = fn.guards
    ordered = guards.fetch(f"{guards.constant(in_order_of)}({table.variable}, {fn.labels})")
    fn.found.copied[table.variable] = None
    return table_values(fn, Outside(ordered))


def _is_wide(table: Any) -> bool:
    return all(dtype in WIDE.values() for dtype in ([table.dtype] if table.ndim == 1 else set(table.dtypes)))


def as_numpy(fn: Function, table: Outside) -> Stored:
    """The array that pandas gives for a table in a program."""
    if not fn.guards.holds(f"{fn.guards.constant(_is_wide)}({table.variable})"):
        raise Unsupported(
            "a table with other columns than bool, int64 and float64; convert it before the call"
        )
    return table_values(fn, table)


def refuse(fn: Function, value: Value, use: str) -> None:
    if is_pandas(value, fn):
        raise Unsupported(f"{use} a table, which goes by its labels; use .to_numpy() first")


def of_table(fn: Function, value: Outside, name: str) -> Value | None:
    """An attribute of a pandas table in a program, or None if `value` is no table."""
    if not is_pandas(value, fn):
        return None
    if name not in ("values", "to_numpy", "shape", "size", "ndim"):
        raise Unsupported(f".{name} of a table; use .to_numpy() first")
    array = (as_numpy if name in ("values", "to_numpy") else table_values)(fn, value)
    if name == "to_numpy":
        return Builtin(lambda fn: array, name)
    return array if name == "values" else fn.read_attribute(array, name)


def _is_series(value: Value, fn: Function) -> TypeGuard[Outside]:
    return is_pandas(value, fn) and fn.guards.value(value.variable).ndim == 1


def items_of_series(fn: Function, value: Value) -> Value:
    """`value` or, if it is a Series, the Python numbers that a loop over it gives."""
    return dataclasses.replace(table_values(fn, value), numpy=False) if _is_series(value, fn) else value


def _is_counted(series: Any) -> bool:
    return np.array_equal(series.index, np.arange(len(series)))


def item_of_series(fn: Function, value: Value, key: Value) -> Num | None:
    """`value[key]`, if `value` is a Series whose labels are its positions."""
    if not (_is_series(value, fn) and isinstance(key, Num) and key.kind is int):
        return None
    if not fn.guards.holds(f"{fn.guards.constant(_is_counted)}({value.variable})"):
        raise Unsupported("indexing a Series by its labels; use .to_numpy() first")
    array, key = as_numpy(fn, value), fn.let("key", key)
    fn.check(either(compare(fn, "<", key, ZERO), compare(fn, ">=", key, array.shape[0])), KeyError, key)
    return arrays.number(fn, indexing.read(fn, array, key))


def beside(fn: Function, field: Value, value: Value, whole: bool = True) -> Value:
    """`value` as an operand of a field or vector: a pandas table is an array, in the order of the labels."""
    if not is_pandas(value, fn) or not isinstance(field, Array) or field.role != "live":
        return value
    if not field.numpy:
        return table_values(fn, value)
    if field.fetched is None or field.fetched.is_per_link:
        raise Unsupported("a table beside this kind of field; use .to_numpy()")
    return table_values(fn, value, field.fetched.store, whole and isinstance(field, Stored))
