"""Running one call in both engines, and comparing all that it leaves."""

import contextlib
import copy
import dataclasses
import io
import numbers
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jlayer_py.errors import VerificationError
from jlayer_py.storage.arithmetic import Live
from jlayer_py.storage.span import FieldBase, LayerBase, Span
from jlayer_py.storage.store import Store
from jlayer_py.unit.numbers import KINDS

RTOL, ATOL = 1e-9, 1e-12

_ADVICE = (
    "If they differ only in the last digits, rounding is the likely cause: the engines may round a sum or a "
    "function such as exp differently, and a threshold, a chaotic program or terms that cancel magnify that. "
    "Otherwise the compiled engine is at fault; `with interpreted():` avoids it."
)


class _State:
    """The arrays and generators that a call can change."""

    def __init__(self, reached: Iterable[Any]) -> None:
        values = list(reached)
        values += [value._jl_span for value in values if isinstance(value, LayerBase | FieldBase)]
        values += [part for value in values if isinstance(value, Span) for part in (value.store, value.rng)]
        stores = list(dict.fromkeys(value for value in values if isinstance(value, Store)))
        for store in stores:
            stores += store.linked().difference(stores)
        #: By id: each array, with its store and name if it is a column.
        self.arrays = {id(c): (c, store, name) for store in stores for name, c in store.columns.items()}
        self.stamps = [store.stamps for store in stores]
        for value in values:
            if isinstance(value, np.ndarray) and value.flags.writeable:
                self.arrays.setdefault(id(value), (np.asarray(value), None, ""))  # type: ignore[arg-type]
        self.arrays = {key: entry for key, entry in self.arrays.items() if not entry[0].dtype.hasobject}
        self.sources = list({v.bit_generator for v in values if isinstance(v, np.random.Generator)})

    def read(self) -> tuple[list[np.ndarray], list[Any]]:
        return [array.copy() for array in self._memory()], [source.state for source in self.sources]

    def _memory(self) -> list[np.ndarray]:
        return [*(array for array, _, _ in self.arrays.values()), *self.stamps]

    def write(self, arrays: list[np.ndarray], states: list[Any]) -> None:
        for array, values in zip(self._memory(), arrays):
            array[...] = values
        for source, state in zip(self.sources, states):
            source.state = state

    def difference(self, arrays: list[np.ndarray], states: list[Any]) -> str | None:
        """The first way in which things as they are differ from what the interpreted engine left."""
        for (array, store, name), expected in zip(self.arrays.values(), arrays):
            if (at := _first_difference(array, expected)) is not None:
                place = _place(store, name, at[0]) if store else f"an array of shape {array.shape} at {at}"
                return _both(place, array[at].item(), expected[at].item())
        if any(repr(source.state) != repr(state) for source, state in zip(self.sources, states)):
            return "a random generator is left in different states"
        return None


def _both(what: str, compiled: Any, interpreted: Any) -> str:
    return f"{what} is {compiled!r} compiled, but {interpreted!r} interpreted"


def _place(store: Store, column: str, index: int) -> str:
    field = store.spec.fields[column.partition(".")[0]]
    label = field.label + column[len(field.name) :]
    if store.spec.cls is None:
        return f"{label} of cell {index}"
    if field.per:
        ptr = store.wiring(field.per).layout.ptr
        unit = int(np.searchsorted(ptr, index, "right")) - 1
        label += f"[{index - ptr[unit]}]"
    else:
        unit, element = divmod(index, field.size or 1)
        label += f"[{element}]" if field.size else ""
    return f"{label} of unit {store.position(unit)}"


def _first_difference(got: np.ndarray, expected: np.ndarray) -> tuple[int, ...] | None:
    if got.dtype.names:
        return next(filter(None, (_first_difference(got[n], expected[n]) for n in got.dtype.names)), None)
    with np.errstate(all="ignore"):
        floats = "f" in (got.dtype.kind, expected.dtype.kind)
        wrong = ~np.isclose(got, expected, RTOL, ATOL, equal_nan=True) if floats else got != expected
    return tuple(map(int, np.argwhere(wrong)[0])) if np.any(wrong) else None


def _kept(result: Any) -> Any:
    """A result as it is now, safe from what the other engine writes."""
    if isinstance(result, Live | np.ndarray):
        return np.array(result)
    if isinstance(result, tuple | list):
        return (tuple if isinstance(result, tuple) else list)(map(_kept, result))
    return copy.copy(result) if hasattr(result, "_jl_detach") else result


def result_difference(got: Any, expected: Any, what: str = "the result") -> str | None:
    """How two results differ beyond rounding. A whole number equals the same float."""
    if got is expected:
        return None
    if isinstance(got, tuple | list) and type(got) is type(expected) and len(got) == len(expected):
        parts = (result_difference(a, b, f"{what}[{k}]") for k, (a, b) in enumerate(zip(got, expected)))
        return next(filter(None, parts), None)
    if dataclasses.is_dataclass(got) and got.__class__ is expected.__class__:
        names = [member.name for member in dataclasses.fields(got)]
        parts = (result_difference(getattr(got, n), getattr(expected, n), f"{what}.{n}") for n in names)
        return next(filter(None, parts), None)
    if not all(isinstance(side, np.ndarray | np.bool_ | numbers.Real) for side in (got, expected)):
        return None if type(got) is type(expected) and got == expected else _both(what, got, expected)
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape or got.dtype.names != expected.dtype.names:
        return _both(f"the shape of {what}", got.shape, expected.shape)
    if not (got.dtype.names or expected.dtype.kind in KINDS):
        return _both(what, got, expected)
    at = _first_difference(got, expected)
    return (
        None if at is None else _both(f"{what} at {at}" if at else what, got[at].item(), expected[at].item())
    )


def verify(
    name: str, reached: Iterable[Any], interpret: Callable[[], Any], compiled: Callable[[], Any]
) -> Any:
    """Return what `compiled` does. `interpret` runs first, and what it changes of `reached` is undone."""
    state, failure, expected = _State(reached), None, None
    before = state.read()
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            expected = _kept(interpret())
        left = state.read()
    except Exception as error:
        failure = error
    finally:
        state.write(*before)
    result = compiled()
    if failure:
        raise VerificationError(f"{name} ran compiled, but raises {failure!r} interpreted") from failure
    if difference := state.difference(*left) or result_difference(_kept(result), expected):
        raise VerificationError(f"{name}: {difference}. {_ADVICE}")
    return result
