"""Lists and tuples from outside the kernel, which the launcher turns into arrays."""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.memory import OUTSIDE
from jlayer_py.compiler.frontend.emit.objects import Stored
from jlayer_py.compiler.frontend.emit.values import Items, Unsupported, Value, cells_in
from jlayer_py.compiler.frontend.lower import elements, known, outside_arrays, widening
from jlayer_py.storage.snapshots import Snapshot
from jlayer_py.unit.numbers import KINDS, STORABLE, WIDE
from jlayer_py.unit.source import ARRAYS

_LONGEST_TUPLE = 32


class _Listed(NamedTuple):
    """A nested list as an array. `key` is Python's type at each depth, and the types of its numbers."""

    key: tuple[tuple[type, ...], frozenset[type]] | None
    values: np.ndarray | None = None
    tags: np.ndarray | None = None


def _listed(items: Any) -> _Listed:
    """`items` as an array, if it is a table of numbers, or of arrays of one type. Otherwise it has no key."""
    nesting, level = (list if isinstance(items, list) else tuple,), items
    while (types := frozenset(map(type, level))) in (frozenset([list]), frozenset([tuple])):
        nesting, level = (*nesting, *types), list(itertools.chain.from_iterable(level))  # type: ignore[assignment]
    if types and types <= {*ARRAYS, Snapshot}:
        nesting, types = (*nesting, np.ndarray), frozenset(row.dtype.type for row in level)  # type: ignore[assignment]
        if len(types) > 1 or not level[0].ndim:
            return _Listed(None)
    if not all(cls in WIDE or issubclass(cls, np.integer | np.floating | np.bool_) for cls in types):
        return _Listed(None)
    try:
        values = np.array(items, WIDE.get(next(iter(types))) if len(types) == 1 else None)
    except (ValueError, OverflowError):
        return _Listed(None)
    if values.dtype not in STORABLE:
        return _Listed(None)
    if len(types) < 2:
        return _Listed((nesting, types), values)
    whole = (item for item in level if isinstance(item, int | np.integer))
    if values.dtype.kind == "f" and (np.float32 in types or any(abs(int(item)) >= 2**53 for item in whole)):
        return _Listed(None)
    tag = {cls: elements.tag_of_type(cls, KINDS[values.dtype.kind]) for cls in types}
    return _Listed((nesting, types), values, np.array([tag[type(item)] for item in level], np.uint8))


def lift_sequence(fn: Function, variable: str, hint: str) -> Value:
    guards = fn.guards
    is_tuple = type(guards.value(variable)) is tuple
    short = guards.holds(f"len({variable}) <= {_LONGEST_TUPLE}") if is_tuple else None
    if not short:
        guards.tables.add(listed := guards.fetch(f"{guards.constant(_listed)}({variable})"))
        if key := guards.equal(f"{listed}.key"):
            nesting, types = key
            if np.ndarray in nesting:
                fn.found.copied[variable] = None
            numpy = any(issubclass(cls, np.generic) for cls in types)
            array = outside_arrays.lift_numbers(
                fn, guards.fetch(f"{listed}.values"), hint, "list", numpy or len(types) > 1
            )
            like = cells_in(OUTSIDE, elements.TAG)
            tags = fn.input_cells("tags", f"{listed}.tags", like) if len(types) > 1 else None
            array = dataclasses.replace(array, nesting=nesting if set(nesting) != {list} else (), tags=tags)
            seen = array if known.in_program(fn) else widening.in_method(fn, array)
            if tags and len(nesting) == 1:
                fn.found.tagged_lists[seen] = variable
            return seen
    if not guards.holds(f"len({variable}) <= {_LONGEST_TUPLE}"):
        raise Unsupported(f"{hint} is a long list that is ragged, or not of numbers")
    items = (fn.lift(f"{variable}[{index}]", hint) for index in range(guards.equal(f"len({variable})")))
    return tuple(items) if is_tuple else Items(items)


def item_of_mixed_list(fn: Function, value: Value, index: int) -> Value | None:
    """`value[index]` in its own type, if `value` is a list from outside of several types. Otherwise None."""
    variable = isinstance(value, Stored) and value.tags and fn.found.tagged_lists.get(value)
    if not variable or not fn.guards.holds(f"-len({variable}) <= {index} < len({variable})"):
        return None
    return fn.lift(f"{variable}[{index}]", "item")
