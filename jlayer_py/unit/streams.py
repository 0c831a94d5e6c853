"""`RandomStream`: random numbers that belong to one unit.

Both engines run the methods below. The compiled one writes them out in place, but for the `PRIMITIVES`.
"""

import math
from collections.abc import Sized
from dataclasses import MISSING, dataclass
from typing import Any

import numpy as np

from jlayer_py.unit import philox
from jlayer_py.unit.numbers import WIDE, Number, Record


def _advance(stream: Any) -> tuple[int, int]:
    """The next 128 random bits."""
    count = stream.count
    stream.count = philox.signed(count + 1)
    return philox.words(count, stream.number)


def _fraction(word: int) -> float:
    """A number between 0 and 1, and never either, from the top 52 bits of a word."""
    return ((word >> 12 & 2**52 - 1) + 0.5) * 2.0**-52


PRIMITIVES = _advance, _fraction


@dataclass(init=False, repr=False)
class RandomStream:
    """A field that gives each unit random numbers of its own: `rng: RandomStream = layer_field()`.

    Only the unit's own draws advance its stream, so the order of units does not matter, and calls can use
    threads and SIMD lanes. `layer.rng = 42` seeds the field, as does a `np.random.Generator`. Each unit gets
    a different stream. Without a seed, the streams differ from run to run.

    The methods take the arguments of NumPy's `Generator`, and give one value at a time.
    """

    #: The two halves of Philox's counter: which stream this is, and how far it has got.
    number: int
    count: int

    def __init__(self) -> None:
        raise TypeError(
            "declare a field `rng: RandomStream = layer_field()`, and seed it by `layer.rng = 42`"
        )

    def __repr__(self) -> str:
        return f"<RandomStream {self.number % 2**64:016x} at {self.count % 2**64:016x}>"

    def random(self, size: None = None) -> float:
        """A number between 0 and 1."""
        _require_one(size)
        return _fraction(_advance(self)[0])

    def uniform(self, low: float = 0.0, high: float = 1.0, size: None = None) -> float:
        """A number between `low` and `high`."""
        width = _number(high) - _number(low)
        if not 0.0 <= width < math.inf:
            raise ValueError(f"uniform() needs finite bounds with low <= high, got {low} and {high}")
        return float(low) + width * self.random(size)

    def integers(
        self, low: int, high: int | None = None, size: None = None, *, endpoint: bool = False
    ) -> int:
        """An integer from `low` up to `high`, or from 0 up to `low`. Only `endpoint` includes the top."""
        _require_one(size)
        first, last = (0, _whole(low)) if high is None else (_whole(low), _whole(high))
        if first > last or (first == last and not endpoint):
            raise ValueError(f"integers() needs low < high, got {first} and {last}")
        return first + _up_to(self, last - first - (not endpoint))

    def standard_normal(self, size: None = None) -> float:
        """A number from the normal distribution with mean 0 and standard deviation 1."""
        _require_one(size)
        first, second = _advance(self)
        return math.sqrt(-2.0 * math.log(_fraction(first))) * math.cos(math.tau * _fraction(second))

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: None = None) -> float:
        """A number from the normal distribution with mean `loc` and standard deviation `scale`."""
        return _number(loc) + _scale(scale) * self.standard_normal(size)

    def exponential(self, scale: float = 1.0, size: None = None) -> float:
        """A waiting time with mean `scale`."""
        return _scale(scale) * -math.log(self.random(size))

    def poisson(self, lam: float = 1.0, size: None = None) -> int:
        """How many events happen, if `lam` are expected."""
        _require_one(size)
        mean = _number(lam)
        if not 0.0 <= mean <= 1e12:
            raise ValueError(f"poisson() needs a lam from 0 to 1e12, got {lam}")
        if mean >= 10.0:
            return _many_events(self, mean)
        left, chance, count = self.random(), math.exp(-mean), 0
        while left >= chance > 1e-18:
            left, count = left - chance, count + 1
            chance *= mean / count
        return count

    def binomial(self, n: int, p: float, size: None = None) -> int:
        """How many of `n` trials succeed, if each does with probability `p`."""
        _require_one(size)
        trials, chance = _whole(n), _number(p)
        if not (0 <= trials <= 10**12 and 0.0 <= chance <= 1.0):
            raise ValueError(f"binomial() needs an n from 0 to 10**12 and a p from 0 to 1, got {n} and {p}")
        rarer = min(chance, 1.0 - chance)
        count = _many_successes(self, trials, rarer) if trials * rarer >= 10.0 else _few(self, trials, rarer)
        return trials - count if chance > 0.5 else count

    def choice(self, a: Any, size: None = None, replace: bool = True, p: Any = None) -> Any:
        """An item of the sequence `a`, or an integer below it. `p` gives each its probability."""
        _require_one(size)
        count = len(a) if isinstance(a, Sized) else _whole(a)
        if count < 1:
            raise ValueError("choice() has no items to choose from")
        place = _up_to(self, count - 1) if p is None else _weighted(self, p, count)
        return a[place] if isinstance(a, Sized) else place  # type: ignore[index]


def _require_one(size: Any) -> None:
    if size is not None:
        raise TypeError("a RandomStream gives one value at a time; for several, draw in a loop")


def _number(value: Any) -> float:
    if isinstance(value, Sized):
        raise TypeError("a RandomStream gives one value at a time, so its parameters are single numbers")
    return float(value)


def _whole(value: Any) -> int:
    if _number(value) % 1.0 != 0.0:
        raise TypeError(f"this draw needs an integer, got {value}")
    return int(value)


def _scale(scale: float) -> float:
    if not _number(scale) >= 0.0:
        raise ValueError(f"a draw's scale cannot be {scale}")
    return float(scale)


def _up_to(stream: Any, most: int) -> int:
    """An integer from 0 to `most`. Bits that would favour some are rejected."""
    if most >= 2**63 - 1:
        raise ValueError("a RandomStream chooses among fewer than 2**63 integers")
    count = most + 1
    while True:
        bits = _advance(stream)[0] & 2**63 - 1
        if count <= 2**24:
            # Lemire's method, which seldom needs to divide.
            product = (bits & 2**32 - 1) * (count & 2**25 - 1)
            if product & 2**32 - 1 >= count or product & 2**32 - 1 >= 2**32 % count:
                return product >> 32
        elif bits - bits % count <= 2**63 - 1 - most:
            return bits % count


def _weighted(stream: Any, p: Any, count: int) -> int:
    total, lowest = 0.0, 0.0
    for chance in p:
        total, lowest = total + chance, min(lowest, float(chance))
    if len(p) != count or lowest < 0.0 or not abs(total - 1.0) <= 1.5e-8:
        raise ValueError("p must hold one probability for each item, and sum to 1")
    wanted, total, place = stream.random() * total, 0.0, 0
    for chance in p:
        total += chance
        place += int(total < wanted)
    return place


def _few(stream: Any, trials: int, p: float) -> int:
    """A small count of successes, found by taking off the chance of each in turn."""
    left, chance, count = stream.random(), math.exp(trials * math.log1p(-p)), 0
    while left >= chance > 1e-18 and count < trials:
        left, count = left - chance, count + 1
        chance *= (trials - count + 1) * p / (count * (1.0 - p))
    return count


def _candidate(stream: Any, a: float, b: float, centre: float) -> tuple[float, float, float]:
    """For Hörmann's transformed rejection (1993): a value, its distance from the tails, and a fraction."""
    first, second = _advance(stream)
    offset = _fraction(first) - 0.5
    margin = 0.5 - abs(offset)
    return (2.0 * a / margin + b) * offset + centre, margin, _fraction(second)


def _many_events(stream: Any, mean: float) -> int:
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        value, margin, luck = _candidate(stream, a, b, mean + 0.43)
        if 0.0 <= value < 1e18:
            count = int(value)
            if margin >= 0.07 and luck <= 0.9277 - 3.6224 / (b - 2.0):
                return count
            height = luck * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
            if math.log(height) <= count * math.log(mean) - mean - _log_factorial(count):
                return count


def _many_successes(stream: Any, trials: int, p: float) -> int:
    spread, mode = math.sqrt(trials * p * (1.0 - p)), int((trials + 1) * p)
    b = 1.15 + 2.53 * spread
    a = 0.0248 * b - 0.0873 + 0.01 * p
    while True:
        value, margin, luck = _candidate(stream, a, b, trials * p + 0.5)
        if 0.0 <= value < trials + 1.0:
            count = int(value)
            if margin >= 0.07 and luck <= 0.92 - 4.2 / b:
                return count
            height = luck * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b)
            odds = (count - mode) * math.log(p / (1.0 - p))
            if math.log(height) <= odds + _log_orders(mode, trials) - _log_orders(count, trials):
                return count


def _log_orders(count: int, trials: int) -> float:
    return _log_factorial(count) + _log_factorial(trials - count)


def _log_factorial(count: int) -> float:
    """Stirling's series for eight more, less those factors. Unlike `math.lgamma`, it runs in lanes."""
    k = float(count)
    z, factors = k + 9.0, (k + 1) * (k + 2) * (k + 3) * (k + 4) * (k + 5) * (k + 6) * (k + 7) * (k + 8)
    small = 1.0 / (z * z)
    series = (1 / 12 - small * (1 / 360 - small * (1 / 1260 - small / 1680))) / z
    return (z - 0.5) * math.log(z) - z + series + math.log(math.sqrt(math.tau) / factors)


class _Streams(Record):
    """The type of a `RandomStream` field. In place of a record it takes a seed."""

    def checked_default(self, default: Any, label: str) -> Any:
        if default is MISSING or default is None:
            return None
        _require_seed(default, label)
        return default

    def starting(self, default: Any, units: Any) -> dict[str, Any]:
        """A seed decides where the numbers of the streams start, and where each stream does."""
        if isinstance(default, np.random.Generator):
            words: np.ndarray = default.integers(2**64, size=2, dtype=np.uint64)
        else:
            sequence = (
                default if isinstance(default, np.random.SeedSequence) else np.random.SeedSequence(default)
            )
            words = sequence.generate_state(2, np.uint64)
        first, count = words.view(np.int64)
        units = np.arange(len(units)) if isinstance(units, range) else units
        return {"number": np.add(units, first), "count": count}

    def given(self, value: Any, units: Any, label: str) -> Any:
        if isinstance(value, RandomStream) and np.size(units) > 1:
            raise ValueError(f"{label}: units with one stream would all draw the same; give them a seed")
        if isinstance(value, RandomStream) or getattr(getattr(value, "dtype", None), "names", None):
            return value
        _require_seed(value, label)
        records = np.empty(np.shape(units), self.dtype)
        for name, values in self.starting(value, units).items():
            records[name] = values
        return records[()]


def _require_seed(seed: Any, label: str) -> None:
    if isinstance(seed, bool) or not isinstance(
        seed, int | np.integer | np.random.Generator | np.random.SeedSequence | None
    ):
        got = type(seed).__name__
        raise TypeError(f"{label}: a seed is one integer, a np.random.Generator or None, got {got}")
    if isinstance(seed, int | np.integer) and seed < 0:
        raise ValueError(f"{label}: a seed cannot be negative, got {seed}")


STREAMS = _Streams(RandomStream, tuple((name, Number(WIDE[int])) for name in ("number", "count")))
RandomStream._jl_record = STREAMS  # type: ignore[attr-defined]
