"""The one form of every problem here: signs s of +1 or -1 that make `s @ couplings @ s` least.

`couplings` is a symmetric SciPy CSR array with an empty diagonal.
"""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py import Layer


def real_numbers(values: Any, name: Callable[[int], str]) -> np.ndarray:
    """A flat list or array as finite numbers. `name(i)` says what value i is, for the error."""
    try:
        array = np.asarray(values) if len(values) else np.empty(0, int)
    except ValueError:  # some of the values are sequences
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf" or array.ndim != 1:
        for i, value in enumerate(values):
            # Decimal is a Number but not a Real.
            real = isinstance(value, numbers.Real) or not isinstance(value, numbers.Complex)
            if not (real and isinstance(value, numbers.Number | np.bool_)):
                raise TypeError(f"{name(i)} must be a real number, got {value!r}")
        array = np.array(values, object)
    floats = array.astype(float, copy=False)
    if not np.isfinite(floats).all():
        first = int(np.argmin(np.isfinite(floats)))
        raise ValueError(f"{name(first)} must be finite, got {floats[first]}")
    return array


def exact_sum(values: np.ndarray) -> int | float:
    """The sum as a Python number: exact for integers, else rounded once."""
    if values.dtype.kind in "biu" and np.abs(values.astype(float)).sum() < 2**62:
        return int(values.sum())
    items = values.tolist()
    whole = values.dtype.kind in "biu" or (values.dtype == object and all(type(x) is int for x in items))
    return int(sum(items)) if whole else math.fsum(items)


def scaled(weights: np.ndarray) -> np.ndarray:
    """Floats of at most 1 in size, so that no sum or square overflows. A power of two rounds nothing."""
    floats = weights.astype(float)
    return np.ldexp(floats, -math.frexp(np.abs(floats).max(initial=0))[1])


def couplings_of(size: int, u: np.ndarray, v: np.ndarray, weights: np.ndarray) -> Any:
    """The couplings of edges that are listed one way. Parallel edges add up, and loops are dropped."""
    from scipy.sparse import coo_array

    one_way = coo_array((np.where(u == v, 0.0, weights), (u, v)), (size, size)).tocsr()
    return one_way + one_way.T


def energy(couplings: Any, signs: np.ndarray) -> float:
    # Not `signs @ ...`: BLAS may group the sum by its thread count, and a seed must give one answer.
    return float((signs * (couplings @ signs)).sum())


def wired(unit: Any, couplings: Any, source: str) -> Any:
    """A layer of `unit` whose links `near` lead to the field `source`, with the couplings as `weight`."""
    layer = Layer[unit](couplings.shape[0])
    layer.near.connect(getattr(layer, source), couplings)
    layer.weight = couplings.data
    return layer
