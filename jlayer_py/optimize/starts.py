"""Reading a user's `start=`."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from jlayer_py.optimize.couplings import real_numbers
from jlayer_py.tables import aligned, is_table, require_unmasked


def start_values(start: Any, labels: Any) -> np.ndarray:
    """One number in -1..1 for each label, from a dict or a sequence. Zeros and ones mean -1 and 1."""
    require_unmasked(start, "start")
    if is_table(start) and not isinstance(labels, range):
        start = aligned(start, "start", labels)
    if isinstance(start, Mapping):
        _check_known(start, labels)
        if missing := [label for label in labels if label not in start]:
            raise ValueError(f"start needs a value for each of the {len(labels)}, but lacks {missing[:5]}")
        start = [start[label] for label in labels]
    if isinstance(start, Set | str) or not np.iterable(start):
        raise TypeError(f"start must be a dict or a sequence of numbers, got {type(start).__name__}")
    start = list(start)
    if len(start) != len(labels):
        raise ValueError(f"start needs {len(labels)} values, got {len(start)}")
    values = real_numbers(start, lambda i: f"the start of {labels[i]!r}").astype(float)
    if (outside := values[np.abs(values) > 1]).size:
        raise ValueError(f"start's values must be 0 and 1, or lie between -1 and 1, got {outside[0]:g}")
    return 2 * values - 1 if np.isin(values, (0, 1)).all() else values


def start_sides(start: Any, nodes: list[Any]) -> np.ndarray:
    """As `start_values`, but also from one side of a cut as a set, or from a pair of sides."""
    if isinstance(start, tuple | list) and len(start) == 2 and all(map(np.iterable, start)):
        left, right = map(set, start)
        _check_known(right, nodes)
        if wrong := [node for node in nodes if (node in left) == (node in right)]:
            raise ValueError(f"start must put each node on exactly one side, but does not for {wrong[:5]}")
        start = left
    if isinstance(start, Set):
        _check_known(start, nodes)
        start = [node in start for node in nodes]
    return start_values(start, nodes)


def _check_known(given: Any, labels: Any) -> None:
    known = set(labels)
    if unknown := [label for label in given if label not in known]:
        raise ValueError(f"start names {unknown[:5]}, which the problem does not have")
