"""State fields and their `rates`, as the function of one flat vector that a solver wants."""

import contextlib
import inspect
import itertools
import math
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from jlayer_py.engine.runner import Runner
from jlayer_py.layer.fields import FieldLayer
from jlayer_py.layer.links import PerLinkLayer
from jlayer_py.program import layer_program
from jlayer_py.tables import is_table
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.declare import Options
from jlayer_py.unit.numbers import exact_array


class IntegrationError(RuntimeError):
    """A solver failed, or the state blew up. `t` is the time of the last accepted state."""

    t: float


def blow_up(t: float, advice: str) -> IntegrationError:
    return IntegrationError(f"the state blew up just after t = {t:.10g}. {advice}")


def field_layers(given: Any, role: str) -> tuple[FieldLayer, ...]:
    """The checked fields of an argument that is one field layer or a list of them."""
    fields = tuple(given) if isinstance(given, list | tuple) else (given,)
    for field in fields:
        if not isinstance(field, FieldLayer):
            raise TypeError(
                f"{role} takes a field layer such as layer.u, or a list of them; got {type(field).__name__}. "
                "For part of a layer write layer[2:5].u, since layer.u[2:5] is a snapshot."
            )
        if field._number is None:
            raise TypeError(
                f"{role} takes fields of numbers, got {field._label}. Of a record, name a member."
            )
    return fields


def _alone(result: Any) -> tuple[Any]:
    return (result,)


def evaluate_rates(rates: Any, parts: Any, listed: Any, t: float, y: np.ndarray, slope: np.ndarray) -> None:
    """Put the flat state `y` in its fields, and its rates of change in `slope`."""
    for field, start, stop in parts:
        field[...] = y[start:stop].reshape(field.shape)
    for (_, start, stop), result in zip(parts, listed(rates(t))):
        slope[start:stop] = np.ravel(result)


def observe_fields(rates: Any, parts: Any, listed: Any, times: Any, states: Any, tables: Any) -> None:
    slope = np.empty(states.shape[1])
    for row in range(len(times)):
        evaluate_rates(rates, parts, listed, float(times[row]), states[row], slope)
        for field, table in tables:
            table[row] = field


def _evaluate_in_place(rates: Any, parts: Any, listed: Any, t: Any, y: np.ndarray, slope: np.ndarray) -> None:
    evaluate_rates(rates, parts, listed, float(t[0]), y, slope)


_in_place = Runner.of_program("evaluate_rates", _evaluate_in_place, Options())
_evaluate_rates = layer_program(evaluate_rates)
_observe_fields = layer_program(observe_fields)


class System:
    """An initial value problem. `t` and `y` follow the last state that a solver has accepted."""

    def __init__(self, rates: Callable[[float], Any], state: Any, t: float) -> None:
        if not callable(rates):
            raise TypeError(f"rates must be a function of time, got {type(rates).__name__}")
        try:
            signature_of(rates).bind(t)
        except TypeError:
            raise TypeError(
                "rates takes the time alone, as in def rates(t), and reads the state from the layer"
            ) from None
        self.fields = field_layers(state, "state")
        for field in self.fields:
            if field.dtype.kind != "f":
                raise TypeError(f"{field._label} holds {field.dtype} values; declare a state field as float")
            if not np.isfinite(field).all():
                raise ValueError(f"{field._label} must start finite, but it holds NaN or infinity")
        edges = [0, *itertools.accumulate(math.prod(field.shape) for field in self.fields)]
        if not edges[-1]:
            raise ValueError("state must hold at least one number, but it is empty")
        self.rates, self.several = rates, isinstance(state, list | tuple)
        self.parts = tuple(zip(self.fields, edges, edges[1:]))
        #: The first arguments of `evaluate_rates`. A function, unlike a flag, is known when it is compiled.
        self.equations: tuple[Any, ...] = self.rates, self.parts, tuple if self.several else _alone
        program = getattr(rates, "_jl_program", None)
        self.compiled = program is not None and program.runner.options.compile is not False
        self.evaluate = self.engine(_evaluate_rates)
        if not self.compiled:
            self._stay_in_python()
        self.t, self.y = t, self.read()

    def _stay_in_python(self) -> None:
        self.compiled, self.evaluate = False, evaluate_rates
        self.equations = self.rates, self.parts, self._arrays

    def _arrays(self, results: Any) -> list[Any]:
        """What `rates` has returned, for each field. A table goes by its labels."""
        return [
            result if type(result) is np.ndarray else exact_array(field._beside(result), "rates")
            for field, result in zip(self.fields, results if self.several else [results])
        ]

    def engine(self, program: Callable[..., Any]) -> Callable[..., Any]:
        """`program` if `rates` is one too, else its plain Python, which calls anything without a warning."""
        return program if self.compiled else inspect.unwrap(program)

    def read(self) -> np.ndarray:
        return np.concatenate([np.ravel(field) for field in self.fields])

    def write(self, y: np.ndarray) -> None:
        for field, start, stop in self.parts:
            field[...] = y[start:stop].reshape(field.shape)

    def slope(self, t: float, y: np.ndarray) -> np.ndarray:
        slope = np.empty(len(y))
        self.evaluate(*self.equations, float(t), y, slope)
        return slope

    def quick_slope(self) -> Callable[[float, np.ndarray], np.ndarray]:
        """`slope`, for a solver that runs none of the user's Python between its calls."""
        if not self.compiled:
            return self.slope
        time, state, result = np.array([self.t], float), self.y.copy(), np.empty(len(self.y))
        evaluate = _in_place.repeater(*self.equations, time, state, result)

        def slope(t: float, y: np.ndarray) -> np.ndarray:
            time[0], state[:] = t, y
            evaluate()
            return result.copy()

        return slope

    def split(self, states: np.ndarray) -> Any:
        """Rows of flat states, in the form that `state` was given in."""
        arrays = [
            states[:, start:stop].reshape(len(states), *field.shape) for field, start, stop in self.parts
        ]
        return arrays if self.several else arrays[0]

    def observe(
        self, fields: tuple[FieldLayer, ...], times: np.ndarray, states: np.ndarray
    ) -> list[np.ndarray]:
        tables = [np.empty((len(times), *field.shape), field.dtype) for field in fields]
        self.engine(_observe_fields)(*self.equations, times, states, tuple(zip(fields, tables)))
        return tables

    def restore(self) -> None:
        """Leave the layer at the last accepted state, even if `rates` is what has failed."""
        self.write(self.y)
        with contextlib.suppress(Exception):
            _as_written(self.rates)(self.t)
        self.write(self.y)

    def check(self, end: float) -> None:
        """Refuse equations that are not a finite function of time and state alone."""
        self._check_distinct()
        self._check_shapes(results := _as_written(self.rates)(self.t))
        if any(is_table(r) or np.ma.isMaskedArray(r) for r in (results if self.several else [results])):
            self._stay_in_python()
        first = self.slope(self.t, self.y)
        if not np.array_equal(self.read(), self.y):
            raise ValueError(
                "rates changed a state field. It must return the rates, and leave the state alone."
            )
        if not np.isfinite(first).all():
            raise IntegrationError(f"rates gave NaN or infinity for the starting state, at t = {self.t:.10g}")
        for share in (1, 0.382):
            self._visit_another_state(self.t + share * (end - self.t))
        # BLAS may round the same product differently from call to call.
        if not np.allclose(self.slope(self.t, self.y), first, rtol=0, atol=1e-12 * abs(first).max()):
            raise ValueError(
                "rates must depend only on time and state, but gave two answers for the starting state. "
                "A method that fires and reads its neighbours too sees stale values: fire in one layer call "
                "and compute the rates in the next. Random draws and counters cannot be integrated either."
            )

    def _visit_another_state(self, t: float) -> None:
        # A far state gets outputs out of saturation. The near one is for equations that the far one breaks.
        uneven = 1 + np.arange(1, len(self.y) + 1) * 0.618 % 1
        far = np.where(self.y > 0, -uneven, uneven) - self.y
        near = np.where(self.y == 0, 0.01 * uneven, self.y * (1 - 0.01 * uneven))
        for y in (far, near):
            with contextlib.suppress(Exception):
                self.slope(t, y)
                return

    def _check_distinct(self) -> None:
        labels = np.arange(len(self.y), dtype=np.float32).astype(float)
        self.write(labels)
        distinct = np.array_equal(self.read(), labels)
        self.write(self.y)
        if not distinct:
            raise ValueError("state must name each value once, but it repeats a field or a unit")

    def _check_shapes(self, results: Any) -> None:
        count = len(self.fields)
        # In an array of the shape that a method's tuples give, the rows could be units or fields.
        stacked = isinstance(results, np.ndarray) and results.shape != (*self.fields[0].shape, count)
        listed = isinstance(results, list | tuple) or (stacked and results.ndim > 1)
        if self.several and not (listed and len(results) == count):
            got = f"{len(results)} of them" if listed else type(results).__name__
            raise ValueError(
                f"rates must return a list of {count} arrays, one for each state field; got {got}. "
                "If a method returns a tuple, split its result as in [rates[..., 0], rates[..., 1]]."
            )
        for field, result in zip(self.fields, results if self.several else [results]):
            array = np.asarray(result)
            if array.dtype.kind not in "biuf":
                got = "None. Is a return missing?" if result is None else f"values of type {array.dtype}"
                raise TypeError(f"rates must return real numbers for {field._label}, got {got}")
            by_unit = isinstance(field, PerLinkLayer) and array.shape[:-1] == field._jl_span.shape
            if array.shape != field.shape and not (by_unit and array.size == field.shape[0]):
                raise ValueError(
                    f"rates must return an array of shape {field.shape} for {field._label}, got {array.shape}"
                )


def _as_written(rates: Any) -> Any:
    """`rates` without its `layer_program`, which may refuse to hand back the very result that is wrong."""
    if not hasattr(rates, "_jl_program"):
        return rates
    function = rates._jl_program.function
    return MethodType(function, rates.__self__) if isinstance(rates, MethodType) else function
