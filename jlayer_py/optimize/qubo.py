"""Quadratic unconstrained binary optimisation."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from jlayer_py.batches import Seed
from jlayer_py.optimize.couplings import couplings_of, exact_sum, real_numbers, scaled
from jlayer_py.optimize.search import Search
from jlayer_py.optimize.starts import start_values
from jlayer_py.tables import aligned, is_table, require_unmasked

Entries = tuple[Any, np.ndarray, np.ndarray, np.ndarray]


def minimize_qubo(
    Q: Any,
    *,
    sweeps: int | None = None,
    restarts: int | None = None,
    start: Any = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> tuple[int | float, Any]:
    """Search by simulated annealing for the zeros and ones x that make `x @ Q @ x` least.

    Parameters
    ----------
    Q
        A square matrix, dense or SciPy sparse, or a dict `{(u, v): coefficient}` with any labels. Every entry
        counts, above or below the diagonal. The diagonal holds the linear terms, since x * x = x. The columns
        of a DataFrame are matched to its rows by their labels, and x is in the order of the rows.
    sweeps, restarts, rng, executor
        As for `max_cut`.
    start
        Where each run begins, as a sequence or dict of zeros and ones. The answer is never worse.

    Returns
    -------
    value, x
        `x @ Q @ x`, an int if the entries are, and x as an int64 array or, for a dict, as a dict.

    Examples
    --------
    >>> minimize_qubo([[2, -3], [-4, 2]], rng=0)
    (-3, array([1, 1]))
    """
    search = Search(sweeps, restarts, rng, executor)
    require_unmasked(Q, "Q")
    labels, u, v, entries = (
        _of_dict if isinstance(Q, Mapping) else _of_table if is_table(Q) else _of_matrix
    )(Q)
    size, weights = len(labels), scaled(entries)
    start = None if start is None else np.append(1.0, start_values(start, labels))
    # With x = (1 + s) / 2 the linear terms become edges to one more node, 0, whose sign stands for x = 1.
    linear = np.bincount(u, weights, size) + np.bincount(v, weights, size)
    ends = np.append(np.zeros(size, int), u + 1), np.append(np.arange(size), v) + 1
    signs = search.by_annealing(couplings_of(size + 1, *ends, np.append(linear, weights)), start)
    matters = np.bincount(np.append(u[entries != 0], v[entries != 0]), minlength=size) > 0
    chosen = (signs[1:] == signs[0]) & matters
    value, x = exact_sum(entries[chosen[u] & chosen[v]]), chosen.astype(np.int64)
    return value, dict(zip(labels, x.tolist())) if isinstance(Q, Mapping) else x


def _of_dict(Q: Mapping[Any, Any]) -> Entries:
    keys = list(Q)
    for key in keys:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"each key of Q must be a pair (u, v), got {key!r}. A linear term is (u, u).")
    number: dict[Any, int] = {}
    ends = np.array([number.setdefault(label, len(number)) for key in keys for label in key], int)
    return list(number), ends[::2], ends[1::2], real_numbers(list(Q.values()), lambda i: f"Q[{keys[i]!r}]")


def _of_table(Q: Any) -> Entries:
    """A DataFrame, whose columns are matched to its rows by their labels."""
    if Q.ndim != 2 or Q.shape[0] != Q.shape[1]:
        return _of_matrix(Q)
    labels = list(Q.index)
    return labels, *_of_matrix(aligned(Q, "Q", labels, labels))[1:]


def _of_matrix(Q: Any) -> Entries:
    from scipy.sparse import issparse

    expected = "Q must be a square matrix or a dict {(u, v): coefficient}"
    try:
        matrix: Any = Q if issparse(Q) else np.asarray(Q)
    except ValueError:
        raise ValueError(f"{expected}, got rows of different lengths") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{expected}, got {type(Q).__name__} of shape {matrix.shape}")
    size = matrix.shape[0]
    if issparse(matrix):
        listed = matrix.tocoo()
        u, v = listed.row.astype(int), listed.col.astype(int)
        return range(size), u, v, real_numbers(listed.data, lambda i: f"Q[{u[i]}, {v[i]}]")
    entries = real_numbers(matrix.ravel(), lambda i: f"Q[{i // size}, {i % size}]")
    used = np.flatnonzero(entries)
    return range(size), used // size, used % size, entries[used]
