"""More of the prelude: library functions that are made of others. `RECIPES` says what each stands for."""

import math
import operator
from typing import Any

import numpy as np

from jlayer_py.compiler.lower.prelude import flat, is_whole, kept, norm, room


def vector_norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if axis is None and ord is None and not keepdims:
        return norm(x)
    if axis is None and ord is not None and len(np.shape(x)) != 1:
        return np.linalg.matrix_norm(x, ord=ord)  # which does not compile
    sizes = np.abs(np.multiply(x, 1.0))
    if ord is None or ord == 2:
        return np.sqrt(np.sum(np.square(sizes), axis, keepdims=keepdims))
    if ord == 0:
        return np.sum(sizes != 0, axis, keepdims=keepdims) * 1.0
    if abs(ord) == math.inf:
        return np.max(sizes, axis, keepdims=keepdims) if ord > 0 else np.min(sizes, axis, keepdims=keepdims)
    return np.sum(sizes**ord, axis, keepdims=keepdims) ** (1 / ord)


def average(a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a)
    if np.shape(a) != np.shape(weights):
        raise TypeError("np.average() needs weights of the shape of the array")
    return float(np.dot(np.multiply(flat(a), 1.0), flat(weights))) / float(np.sum(weights))


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    gap = np.abs(np.multiply(a, 1.0) - b)
    return (np.less_equal(gap, atol + rtol * np.abs(b)) & np.isfinite(b)) | np.equal(a, b)


def logaddexp(a: Any, b: Any, /) -> Any:
    gap = np.abs(np.multiply(a, 1.0) - b)
    return np.maximum(a, b) + np.where(np.equal(a, b), math.log(2), np.log1p(np.exp(-gap)))


def reciprocal(x: Any, /) -> Any:
    return np.floor_divide(1, np.abs(x)) * np.sign(x) if is_whole(x) else np.divide(1.0, x)


def nan_to_num(x: Any, *, nan: Any = 0.0) -> Any:
    return np.where(np.isnan(x), nan, np.clip(x, -1.7976931348623157e308, 1.7976931348623157e308))


def rounded(a: Any, decimals: Any = None) -> Any:
    if decimals is None or (decimals >= 0 and is_whole(a)):
        return np.add(a, 0) if is_whole(a) else np.rint(a)
    scaled = np.multiply(a, 10.0**decimals) if decimals >= 0 else np.divide(a, 10.0**-decimals)
    return np.rint(scaled) / 10.0**decimals if decimals >= 0 else np.rint(scaled) * 10.0**-decimals


def _halves(x: Any) -> Any:
    """Two floats of 26 bits that add up to x, so that products of them are exact."""
    spread = x * (2**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def to_decimals(x: Any, scale: Any) -> Any:
    """Python's `round`, which goes by the exact value of x where `x * scale` only seems to be a tie."""
    scaled = x * scale
    if not abs(scaled) < 2.0**53:
        return x
    (a, b), (c, d) = _halves(x), _halves(scale)
    lost, whole = a * c - scaled + a * d + b * c + b * d, float(np.rint(scaled))
    if abs(scaled - whole) == 0.5 and lost != 0:
        whole = scaled + math.copysign(0.5, lost)
    return math.copysign(whole / scale, x)


def cross(a: Any, b: Any) -> Any:
    if len(a) != 3 or len(b) != 3:
        raise ValueError(
            "np.cross() takes vectors of 3 numbers; in the plane, write a[0] * b[1] - a[1] * b[0]"
        )
    (a0, a1, a2), (b0, b1, b2) = a, b
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


def vecdot(a: Any, b: Any, /) -> Any:
    if np.shape(a)[-1] != np.shape(b)[-1]:
        raise ValueError("np.vecdot() needs vectors of one length")
    return np.sum(np.multiply(a, b), axis=-1)


def diff(a: Any) -> Any:
    return np.subtract(np.asarray(a)[..., 1:], np.asarray(a)[..., :-1])


def roll(a: Any, shift: Any) -> Any:
    count = len(flat(a))
    return np.asarray(flat(a))[(np.arange(count) - shift) % max(count, 1)].reshape(np.shape(a))


def linspace(start: Any, stop: Any, num: Any = 50) -> Any:
    if num < 0:
        raise ValueError("np.linspace() needs a number of points that is not negative")
    points = np.arange(num) * ((stop - start) / max(num - 1, 1)) + start
    return np.where((np.arange(num) == num - 1) & (num > 1), stop, points)


def _sift(values: Any, root: Any, end: Any) -> Any:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and _before(values[child], values[child + 1]):
            child += 1
        if not _before(values[root], values[child]):
            break
        values[root], values[child] = values[child], values[root]
        root = child


def _before(a: Any, b: Any) -> Any:
    return a < b or (b != b and a == a)


def sort(a: Any) -> Any:
    return _sort_in_place(kept(np.array(a)))


def sorted_list(items: Any, /, *, reverse: Any = False) -> Any:
    values = _sort_in_place(kept(list(items)))
    if any(value != value for value in values):
        raise ValueError("sorted() cannot order NaN; use np.sort, which puts it last")
    return values[::-1] if reverse else values[:]


def _sort_in_place(values: Any) -> Any:
    """Heapsort, with NaN last."""
    count = len(values)
    for step in range(count + count // 2 - 1, 0, -1):
        if step < count:
            values[0], values[step] = values[step], values[0]
        _sift(values, max(step - count, 0), min(step, count))
    return values


def median(a: Any) -> Any:
    values = sort(flat(a))
    if len(values) == 0 or values[-1] != values[-1]:
        return np.float64(math.nan)
    return np.add(values[(len(values) - 1) // 2] * 1.0, values[len(values) // 2]) / 2


def bincount(x: Any, /, *, minlength: Any = 0) -> Any:
    if len(x) and np.min(x) < 0:
        raise ValueError("np.bincount() takes no negative numbers")
    counts = room(max(np.max(x) + 1 if len(x) else 0, minlength, 0), 0)
    counts[:] = 0
    for value in x:
        counts[value + 0] += 1
    return counts


def choice_edges(p: Any, count: Any) -> Any:
    edges = np.cumsum(np.multiply(p, 1.0))
    if len(edges) != count or np.min(p) < 0 or not abs(edges[-1] - 1) <= 1.4901161193847656e-08:
        raise ValueError("p must hold one probability for each item, and sum to 1")
    return edges


def weighted_choice(rng: Any, edges: Any) -> Any:
    return np.count_nonzero(edges / edges[-1] <= rng.random())


def shuffled_rows(rng: Any, x: Any) -> Any:
    return np.asarray(x)[rng.permutation(len(x))]


def list_index(items: Any, wanted: Any, /) -> Any:
    for index, item in enumerate(items):
        if item == wanted:
            return index
    raise ValueError("the value is not in the list")


def list_count(items: Any, wanted: Any, /) -> Any:
    return sum(item == wanted for item in items)


RECIPES = {
    np.linalg.norm: vector_norm,
    np.average: average,
    np.isclose: isclose,
    np.allclose: lambda a, b, rtol=1e-5, atol=1e-8: bool(np.all(isclose(a, b, rtol, atol))),
    np.logaddexp: logaddexp,
    np.nan_to_num: nan_to_num,
    np.cross: cross,
    np.bincount: bincount,
    np.round: rounded,
    np.around: rounded,
    np.diff: diff,
    np.roll: roll,
    np.linspace: linspace,
    np.sort: sort,
    np.median: median,
    np.ptp: lambda a: np.max(a) - np.min(a),
    np.vdot: lambda a, b, /: np.dot(flat(a), flat(b)),
    np.vecdot: vecdot,
    np.signbit: lambda x, /: np.less(np.copysign(1.0, x), 0),
    np.reciprocal: reciprocal,
    np.inner: lambda a, b, /: np.dot(a, np.asarray(b).T),
    np.float_power: lambda a, b, /: np.power(np.multiply(a, 1.0), b),
    np.fmax: lambda a, b, /: np.where(np.greater_equal(a, b) | np.isnan(b), a, b),
    np.fmin: lambda a, b, /: np.where(np.less_equal(a, b) | np.isnan(b), a, b),
    sorted: sorted_list,
    operator.add: lambda a, b, /: a + b,
    operator.sub: lambda a, b, /: a - b,
    operator.mul: lambda a, b, /: a * b,
}
