"""The one way in which a method's sums of floats group their terms, in both engines.

Fewer than `SHORTEST` terms are added in order. Of more, each whole block of `PARTS` terms is added to as
many partial sums, which suits SIMD. The second half of those is added to the first until one is left, and
the remaining terms are added to that in order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

PARTS, SHORTEST = 16, 32


def grouped(terms: np.ndarray) -> Any:
    """The sums along the last axis."""
    *shape, count = terms.shape
    whole = count // PARTS * PARTS if count >= SHORTEST else 0
    total = np.zeros((*shape, 1))
    if whole:
        # Unlike `np.sum`, this promises to add in order.
        parts = np.add.accumulate(terms[..., :whole].reshape(*shape, whole // PARTS, PARTS), -2)[..., -1, :]
        while half := parts.shape[-1] // 2:
            parts = parts[..., :half] + parts[..., half:]
        total += parts
    return np.add.accumulate(np.concatenate([total, terms[..., whole:]], -1), -1)[..., -1].copy()[()]


def _sum(a: Any, axis: Any = None, *, keepdims: bool = False, mean: bool = False) -> Any:
    terms = np.asarray(a, float)
    rows = terms.reshape(-1) if axis is None else np.moveaxis(terms, axis, -1)
    total = grouped(rows) / rows.shape[-1] if mean else grouped(rows)
    return np.expand_dims(total, tuple(range(terms.ndim)) if axis is None else axis) if keepdims else total


def _product(a: Any, b: Any) -> Any:
    a, b = np.asarray(a, float), np.asarray(b, float)
    return np.array([_product(row, b) for row in a]) if a.ndim == b.ndim == 2 else grouped(a * b.T)


_PRODUCTS: dict[Any, Callable[[Any, Any], Any]] = {
    np.matmul: _product,
    np.dot: _product,
    np.inner: lambda a, b: _product(a, np.transpose(b)),
    np.vdot: lambda a, b: _product(np.ravel(a), np.ravel(b)),
    np.vecdot: lambda a, b: grouped(np.multiply(a, b, dtype=float)),
}
GROUPED = frozenset([np.sum, np.mean, *_PRODUCTS])


def regrouped(function: Any, inputs: list[Any], options: dict[str, Any], result: Any) -> Any:
    """The `result` of one of the `GROUPED` functions, worked out again if it is a sum that compiles."""
    if getattr(result, "dtype", None) != np.float64 or not result.size:
        return result
    # NumPy has given its warnings already.
    with np.errstate(all="ignore"):
        if function in _PRODUCTS:
            suits = len(inputs) == 2 and not options and all(np.ndim(side) in (1, 2) for side in inputs)
            return _PRODUCTS[function](*inputs) if suits else result
        axes = [*inputs[1:], *(value for name, value in options.items() if name != "keepdims")]
        if options.keys() - {"axis", "keepdims"} or len(axes) > 1 or any(isinstance(n, tuple) for n in axes):
            return result
        return _sum(*inputs, **options, mean=function is np.mean) if inputs and np.ndim(inputs[0]) else result
