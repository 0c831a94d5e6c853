"""Gathering what each unit returned into one array."""

import contextlib
import copy
import dataclasses
import dis
import itertools
import numbers
from typing import Any

import numpy as np

from jlayer_py.storage.arithmetic import Live, end_to_end
from jlayer_py.storage.views import ObjectsView
from jlayer_py.unit.annotations import annotations_of, evaluate, number_type, record_type
from jlayer_py.unit.numbers import KINDS, WIDE, Number, widen


def snapshot(value: Any) -> Any:
    """A result as it is now, safe from what later units write."""
    if isinstance(value, Live | np.ndarray):
        return np.array(value)[()] if value.shape == () else np.array(value)
    if isinstance(value, tuple | list | ObjectsView):
        return (tuple if isinstance(value, tuple) else list)(map(snapshot, value))
    if dataclasses.is_dataclass(value) and record_type(value.__class__, {}):
        return copy.copy(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError(f"the result {value} does not fit 64 bits")
    return value


def gather(results: list[Any], shape: tuple[int, ...], function: Any) -> np.ndarray | None:
    if not results:
        return _no_results(shape, function) if _returns_a_value(function) else None
    kinds = set(map(type, results))
    if kinds == {type(None)}:
        return None
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return widen(np.array(results)).reshape(shape)
    if len(kinds) == 1 and (record := record_type(kinds.copy().pop(), {})):
        rows = np.recarray(len(results), record.dtype)
        for name, number in record.members:
            members = [getattr(result, name) for result in results]
            rows[name] = Number(WIDE[number.kind]).fit_array(members, f"{record.name}.{name}")
        return rows.reshape(shape)
    if kinds <= {tuple, list, np.ndarray} and (vectors := _vectors(results)) is not None:
        return end_to_end(vectors, shape)
    return np.fromiter(results, object, len(results)).reshape(shape)


def _vectors(results: list[Any]) -> list[np.ndarray] | None:
    try:
        vectors = [np.asarray(result) for result in results]
    except ValueError:  # ragged within one result
        return None
    return list(map(widen, vectors)) if all(vector.dtype.kind in KINDS for vector in vectors) else None


def _no_results(shape: tuple[int, ...], function: Any) -> np.ndarray:
    """The result for an empty selection, where only the return annotation can tell its type."""
    with contextlib.suppress(TypeError):
        annotation = evaluate(annotations_of(function).get("return"), function.__globals__)
        if record := record_type(annotation, function.__globals__):
            return np.recarray(shape, record.dtype)
        if number := number_type(annotation):
            return np.empty(shape, WIDE[number.kind])
    return np.empty(shape)


def _returns_a_value(function: Any) -> bool:
    for before, step in itertools.pairwise(dis.get_instructions(function)):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return True
        if step.opname == "RETURN_VALUE" and not ("CONST" in before.opname and before.argrepr == "None"):
            return True
    return False
