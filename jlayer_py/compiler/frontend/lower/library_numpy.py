"""More of the library: functions of NumPy and SciPy that are made of others."""

import math
import operator
from typing import Any

import numpy as np

from jlayer_py.compiler.frontend.lower.library import argsort_by_numpy, flat, is_whole, kept, norm, room

#: Older versions of NumPy round an array of integers by returning it.
ROUND_GIVES_ITSELF = np.round(_whole := np.arange(1)) is _whole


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
        if ROUND_GIVES_ITSELF and is_whole(a) and len(np.shape(a)):
            return np.asarray(a)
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


def _turned(rows: Any, steps: Any) -> Any:
    """Rows of three, in which element k is the one that was so many `steps` later."""
    source = (np.arange(3) + steps) % 3
    return np.where(source == 0, rows[..., :1], np.where(source == 1, rows[..., 1:2], rows[..., 2:3]))


def cross(a: Any, b: Any) -> Any:
    if np.shape(a)[-1] != 3 or np.shape(b)[-1] != 3:
        raise ValueError(
            "np.cross() takes vectors of 3 numbers; in the plane, write a[0] * b[1] - a[1] * b[0]"
        )
    if len(np.shape(a)) > 1 or len(np.shape(b)) > 1:
        x, y = kept(np.array(a)), kept(np.array(b))
        return _turned(x, 1) * _turned(y, 2) - _turned(x, 2) * _turned(y, 1)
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
    steps = np.arange(num)[:, None] if len(np.shape(start) + np.shape(stop)) else np.arange(num)
    points = steps * (np.subtract(np.multiply(stop, 1.0), start) / max(num - 1, 1)) + start
    return np.where((steps == num - 1) & (num > 1), stop, points)


def _sift(values: Any, root: Any, end: Any, before: Any) -> Any:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and before(values[child], values[child + 1]):
            child += 1
        if not before(values[root], values[child]):
            break
        values[root], values[child] = values[child], values[root]
        root = child


def _before(a: Any, b: Any) -> Any:
    """NaN comes last."""
    return a < b or (b != b and a == a)


def sort(a: Any) -> Any:
    values = kept(np.array(a))
    for row in values if len(values.shape) > 1 else (values,):
        _sort_in_place(row, _before)
    return values


def argsort(a: Any, *, kind: Any = None) -> Any:
    values = kept(np.array(a))

    def before(i: Any, j: Any) -> Any:
        return _before(values[i], values[j]) or (i < j and not _before(values[j], values[i]))

    order = _sort_in_place(kept(np.arange(len(values))), before)
    if kind != "stable":
        if kind is not None:
            return np.argpartition(a, kind)  # which does not compile
        if any(not _before(values[order[at - 1]], values[order[at]]) for at in range(1, len(order))):
            argsort_by_numpy(values, order)
    return order


def softmax(x: Any, axis: Any = None) -> Any:
    weights = kept(np.exp(np.subtract(x, np.max(x, axis, keepdims=True))))
    return weights / np.sum(weights, axis, keepdims=True)


def sorted_list(items: Any, /, *, reverse: Any = False) -> Any:
    values = _sort_in_place(kept(list(items)), _before)
    if any(value != value for value in values):
        raise ValueError("sorted() cannot order NaN; use np.sort, which puts it last")
    return values[::-1] if reverse else values[:]


def _sort_in_place(values: Any, before: Any) -> Any:
    """Heapsort."""
    count = len(values)
    for step in range(count + count // 2 - 1, 0, -1):
        if step < count:
            values[0], values[step] = values[step], values[0]
        _sift(values, max(step - count, 0), min(step, count), before)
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


STANDS_FOR = {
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
    np.argsort: argsort,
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
#: These go by name, so that SciPy is imported only by those who use it.
OF_SCIPY = {"expit": lambda x, /: np.divide(1.0, 1.0 + np.exp(np.multiply(x, -1.0))), "softmax": softmax}
