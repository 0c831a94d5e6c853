"""Showing an interpreted function its outside arrays as `Values`, to read what compiled code reads."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.storage.arithmetic import Values, as_values
from jlayer_py.unit.numbers import WIDE
from jlayer_py.unit.source import reachable


@dataclass
class _Swap:
    holder: Any
    key: Any
    original: Any
    view: Any
    users: int = 0


_swaps: dict[tuple[int, Any], _Swap] = {}
_lock = threading.RLock()


def viewed(value: Any, narrow_only: bool = False) -> Any:
    """`value` with its NumPy arrays and numbers replaced by ones that read as Python numbers."""
    if type(value) is tuple:
        items = tuple(viewed(item, narrow_only) for item in value)
        return value if all(new is old for new, old in zip(items, value)) else items
    if narrow_only and isinstance(value, np.ndarray | np.generic) and value.dtype in WIDE.values():
        return value
    if type(value) is np.ndarray and value.ndim == 0:
        return value.view(Values)
    return as_values(value)


@contextlib.contextmanager
def widened(roots: Iterable[Any], narrow_only: bool = False) -> Iterator[None]:
    """Swap each array that the code in `roots` names for a view of the same memory, and swap it back.

    Running a copy of the function over other globals would lose the writes that it makes to them.
    """
    held = []
    with _lock:
        for holder, key, value in list(reachable(roots)):
            if holder is None:
                continue
            swap = _swaps.get((id(holder), key))
            if swap is None and (view := viewed(value, narrow_only)) is not value:
                swap = _swaps[id(holder), key] = _Swap(holder, key, value, view)
                _put(holder, key, view)
            if swap is not None:
                swap.users += 1
                held.append(swap)
    try:
        yield
    finally:
        with _lock:
            for swap in held:
                swap.users -= 1
                if not swap.users:
                    del _swaps[id(swap.holder), swap.key]
                    _swap_back(swap)


def _put(holder: Any, key: Any, value: Any) -> None:
    if isinstance(holder, dict | list):
        holder[key] = value
    else:
        setattr(holder, key, value)


def _swap_back(swap: _Swap) -> None:
    holder, key = swap.holder, swap.key
    if isinstance(holder, list) and not (key < len(holder) and holder[key] is swap.view):
        key = next((i for i, item in enumerate(holder) if item is swap.view), None)
    with contextlib.suppress(LookupError, AttributeError, ValueError, TypeError):  # the code removed it
        if (holder[key] if isinstance(holder, dict | list) else getattr(holder, key)) is swap.view:
            _put(holder, key, swap.original)
