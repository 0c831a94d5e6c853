"""Library functions written in the compiled language itself. They are never run, only inlined.

Here, and only here, an array expression stays unevaluated when it is given a name. The `+=` of `builtin_sum`
groups floats as `storage/sums.py` does.
"""

import math
from typing import Any

import numpy as np


def flat(values: Any) -> Any:
    """The elements of an array, along one axis."""


def zero_like(values: Any) -> Any:
    """The start of a sum of these elements: 0 or 0.0."""


def is_whole(values: Any) -> Any:
    """Whether these elements are of an integer kind."""


def room(length: Any, like: Any) -> Any:
    """An uninitialised array for numbers of the kind of `like`."""


def head(values: Any, count: Any) -> Any:
    """The first `count` elements of a temporary array, which has that many."""


def kept(value: Any) -> Any:
    """`value`, worked out now if it is an array expression."""


def draw_index(rng: Any, most: Any) -> Any:
    """NumPy's `random_interval`: an integer from 0 to `most`."""


def argsort_by_numpy(values: Any, order: Any) -> Any:
    """Have NumPy fill one temporary array from another. How it orders ties depends on the processor."""


PRIMITIVES = (argsort_by_numpy, flat, is_whole, zero_like, room, head, kept, draw_index)


def builtin_sum(items: Any, /, start: Any = 0) -> Any:
    total = start
    for item in items:
        total += item
    return total


def builtin_prod(items: Any, /, *, start: Any = 1) -> Any:
    total = start
    for item in items:
        total = total * item
    return total


def any_of(items: Any, /) -> Any:
    for item in items:
        if item:
            return True
    return False


def all_of(items: Any, /) -> Any:
    for item in items:
        if not item:
            return False
    return True


def contains(items: Any, wanted: Any) -> Any:
    return any_of(item == wanted for item in items)


def best_of(items: Any, largest: Any, key: Any) -> Any:
    """The first of the least or largest items, or None if there are none."""
    found = None
    for item in items:
        rank = item if key is None else key(item)
        if found is None or (rank > found[0] if largest else rank < found[0]):
            found = (rank, kept(item))
    return None if found is None else found[1]


def distance(a: Any, b: Any, /) -> Any:
    return math.sqrt(builtin_sum((float(x) - float(y)) ** 2 for x, y in zip(a, b, strict=True)))


def array_sum(values: Any) -> Any:
    return builtin_sum(flat(values), zero_like(values))


def array_prod(values: Any) -> Any:
    return builtin_prod(flat(values), start=zero_like(values) + 1)


def count_nonzero(values: Any) -> Any:
    return array_sum(np.not_equal(values, 0))


def array_any(values: Any) -> Any:
    # Without an early exit the loop vectorises.
    found = False
    for value in flat(values):
        found |= value != 0
    return found


def array_all(values: Any) -> Any:
    return not array_any(np.equal(values, 0))


def array_mean(values: Any) -> Any:
    return np.divide(array_sum(np.multiply(values, 1.0)), len(flat(values)))


def array_var(values: Any, *, ddof: Any = 0) -> Any:
    squares = np.square(np.subtract(values, array_mean(values)))
    return np.divide(array_sum(squares), max(len(flat(values)) - ddof, 0))


def array_std(values: Any, *, ddof: Any = 0) -> Any:
    return np.sqrt(array_var(values, ddof=ddof))


def norm(values: Any) -> Any:
    return np.sqrt(array_sum(np.square(np.multiply(values, 1.0))))


def _first(values: Any) -> Any:
    if len(values) == 0:
        raise ValueError("an empty array has no least or greatest element")
    return values[0]


def array_min(values: Any) -> Any:
    best = _first(flat(values))
    for value in flat(values):
        best = np.minimum(best, value)
    return best


def array_max(values: Any) -> Any:
    best = _first(flat(values))
    for value in flat(values):
        best = np.maximum(best, value)
    return best


def _place_of_best(values: Any, largest: Any) -> Any:
    """Finding the best value of a block vectorises, so only the best block is searched one by one."""
    if len(values) > 16:
        best, block = values[0], 0
        for start in range(0, len(values), 128):
            part = values[start : start + 128]
            value = array_max(part) if largest else array_min(part)
            if _beats(value, best, largest):
                best, block = value, start
        for index, value in enumerate(values[block:]):
            if not _beats(best, value, largest):
                return block + index
    # A long array gets here only if an element, computed twice, differed in its last bits.
    return _scan(values, largest)


def _beats(value: Any, best: Any, largest: Any) -> Any:
    """The first NaN wins, as in NumPy."""
    return not (value <= best if largest else value >= best) and best == best


def _scan(values: Any, largest: Any) -> Any:
    best, place = _first(values), 0
    for index, value in enumerate(values):
        if _beats(value, best, largest):
            best, place = value, index
    return place


def argmin(values: Any) -> Any:
    return _place_of_best(flat(values), False)


def argmax(values: Any) -> Any:
    return _place_of_best(flat(values), True)


def cumsum(values: Any) -> Any:
    total = zero_like(values)
    sums = room(len(flat(values)), total)
    for index, value in enumerate(flat(values)):
        total = total + value
        sums[index] = total
    return sums


def flatnonzero(values: Any) -> Any:
    places, count = room(len(flat(values)), 0), 0
    for index, value in enumerate(flat(values)):
        if value:
            places[count] = index
            count += 1
    return head(places, count)


def array_equal(a: Any, b: Any) -> Any:
    return np.shape(a) == np.shape(b) and array_all(np.equal(a, b))


def shuffle(rng: Any, values: Any) -> Any:
    for index in range(len(values) - 1, 0, -1):
        other = draw_index(rng, index)
        values[index], values[other] = values[other], values[index]


def permutation(rng: Any, values: Any) -> Any:
    result = kept(np.array(values))
    shuffle(rng, result)
    return result


def isclose(a: Any, b: Any, relative: Any, absolute: Any) -> Any:
    if relative < 0.0 or absolute < 0.0:
        raise ValueError("tolerances must be non-negative")
    gap = abs(a - b)
    return a == b or (
        math.isfinite(a) and math.isfinite(b) and gap <= max(relative * max(abs(a), abs(b)), absolute)
    )


def gcd(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return abs(a)


def lcm(a: Any, b: Any) -> Any:
    return abs(a // gcd(a, b) * b) if a and b else 0


def perm(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = 1 if k <= n else 0
    for taken in range(k * ways):
        ways *= n - taken
    return ways


def factorial(n: Any) -> Any:
    return perm(n, n)


def comb(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = 1 if k <= n else 0
    for taken in range(min(k, n - k)):
        # Dividing first keeps each step within the size of the result.
        common = gcd(ways, taken + 1)
        ways = ways // common * ((n - taken) // ((taken + 1) // common))
    return ways


def isqrt(n: Any) -> Any:
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    # A large n may have been rounded up to the next square.
    return root - 1 if root and root > n // root else root


def modf(x: Any) -> Any:
    return math.copysign(0.0, x) if math.isinf(x) else math.fmod(x, 1.0), float(np.trunc(x))
