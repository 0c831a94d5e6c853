"""Each construct of the compiled language gives what plain Python gives."""

import functools
import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pytest

from jlayer_py import Layer, layer_field, layer_method, layer_unit, shuffled
from tests.compiler.support import as_method, outcome

VALUES = np.array([3.0, -1.5, 4.0, 1.0, -5.0, 9.0, 2.5, 6.0, 0.0, 3.0, 7.0, -2.0])
TABLE = [[1, 2, 3], [4, 5, 6]]
LONG = np.random.default_rng(0).integers(-2, 600, 1000) * 1.0
RULE, BORN = {0: 1, 1: 5, 3: -2, 4: 0}, {3, 6}


class Mood(IntEnum):
    CALM = 0
    ANGRY = 5

    def flipped(self):
        return Mood.ANGRY if self is Mood.CALM else Mood.CALM


class Point(NamedTuple):
    x: float
    y: float


@dataclass
class Settings:
    rate: float = 0.5

    @property
    def double(self):
        return 2 * self.rate

    def scaled(self, x, *, extra=1):
        return self.rate * x + extra


SETTINGS, OPTIONS, ORIGIN = Settings(), {"gain": 3}, Point(1.0, 2.0)


def collatz(n):
    steps = 0
    while n != 1:
        if n < 1:
            raise ValueError(f"{n} is not positive")
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def loops_with_jumps(n):
    total = 0
    for i in range(n, 20, 3):
        if i % 2:
            continue
        for j in reversed(range(i)):
            if j * j < n:
                break
            total += j
        else:
            total -= 100
    return total


def first_above(limit):
    for row in TABLE:
        for value in row:
            if value > limit:
                return value
    return -1


def sometimes_unbound(n):
    for i in range(n):
        last = i * i
    if n == 3:
        other = 1
    return last + (other if n > 2 else 0)


def starts_as_none(n):
    best = None
    for value in VALUES[:n]:
        if best is None or value < best:
            best = value
    return best + 1


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def matching(n):
    match (n % 3, n > 2):
        case (0, False):
            return 1
        case (0 | 1, True) if n < 5:
            return 2
        case (rest, _):
            return 10 * rest


def enums(n):
    mood = Mood(n).flipped()
    match mood:
        case Mood.ANGRY:
            return mood.value + sum(member for member in Mood)
        case _:
            return mood in (Mood.CALM,)


def histogram(n):
    counts, shares = [0] * 4, [0] * 4
    for value in VALUES:
        counts[int(value) % 4] += 1
    shares[n] += 0.5
    return counts[n] + shares[n] + len([value for value in VALUES if value > n])


def nested_functions(n):
    offset = 2

    def shifted(x, scale=n):
        return scale * x + offset

    offset = 3
    return max(range(5), key=lambda i: -abs(shifted(i) - 7)) + (twice := shifted(1)) + twice


def vector_locals(n):
    previous, current = np.zeros(len(VALUES) * 30), np.ones(len(VALUES) * 30)
    for _ in range(n):
        previous, current = current, current + previous
    alias = current
    alias[0] = -1.0
    return current.sum() + previous[-1]


def vector_sum_from_zero(n):
    total = 0
    for i in range(max(n, 1)):
        total += VALUES * i
    return total[2] + sum(VALUES + i for i in range(1, 3 + abs(n)))[0]


def overlapping_assignment(n):
    values = VALUES.copy()
    values[1:] = values[:-1]
    values[::-1] += values
    return values[n]


@dataclass
class Pair:
    x: float = 0.0
    y: float = 0.0


def local_record(n):
    total = Pair()
    for value in VALUES[:n]:
        total.x += value
    alias = total
    alias.y = n
    return total.x + 100 * total.y + alias.x


def kept_iterators(n):
    first, *rest = (n, 2, 3)
    scaled = (first * value for value in VALUES)
    first = 10
    pairs = zip(rest, VALUES)
    return sum(scaled) + sum(a * b for a, b in pairs)


def loop_over_an_expression(n):
    values = VALUES.copy()
    for i, value in enumerate(reversed(values * 2)):
        values[i] = value
    return values[n]


def asserting(n):
    assert n != 2, f"got {n:>3}"
    return n


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords) + 1

    return wrapper


@logged
@logged
def decorated(n, scale=2):
    return scale * n


FUNCTIONS = {
    "negative and bad indices": lambda n: VALUES[3 * n] + TABLE[n % 2][n] + (10, 20, 30)[n - 1],
    "an index that is never reached": lambda n: (1, 2)[5] if n > 3 else 0,
    "and, or and chains": lambda n: (n and 5, n or 0.5, 0 < n <= 3, not n, (n, 1) < (2, 0), n in {1, 3}),
    "generator expressions": lambda n: (
        sum(x * y for x in range(n) for y in range(x) if y != 1),
        any(value < -n for value in VALUES),
        all(value > -n - 2 for value in VALUES),
        min((abs(value - n) for value in VALUES), default=0),
        math.prod(i + 1 for i in range(n)),
    ),
    "an empty max": lambda n: max(value for value in VALUES if value > 2 * n),
    "zip and enumerate": lambda n: sum(i * a * b for i, (a, b) in enumerate(zip(VALUES, VALUES[n:]), 1)),
    "slices": lambda n: VALUES[n:].sum() + VALUES[:n:-2].sum() + len(VALUES[-n : n * 3]),
    "reductions": lambda n: (
        *(np.argmin(abs(VALUES - n)), VALUES.argmax(), VALUES.min(), np.max(VALUES * n), VALUES.mean()),
        *(np.linalg.norm(VALUES - n), np.std(VALUES), (VALUES > n).sum(), (VALUES == n).any()),
    ),
    "elementwise": lambda n: np.where(VALUES > n, np.tanh(VALUES), np.clip(np.sign(VALUES) * n, -2, 1)),
    "masks and index arrays": lambda n: VALUES[VALUES > n].sum() + VALUES[np.arange(3) * n].sum(),
    "matrices": lambda n: np.outer(VALUES, VALUES + n).T @ VALUES + np.array(TABLE).sum(axis=0)[1],
    "objects and dicts": lambda n: SETTINGS.scaled(n, extra=SETTINGS.double) * OPTIONS["gain"] + ORIGIN.y,
    "math": lambda n: (math.dist(ORIGIN, (n, 0)), math.gcd(n, 6), math.isclose(n, 2 + 1e-12), *divmod(n, 2)),
    "division by zero": lambda n: 1 / (n - 2) + 1 // (n - 3) + 1.0 % (n - 4),
    "dicts and sets": lambda n: (RULE[n] + RULE.get(n + 1, 9) + {0: 0.5, 1: 2}[n % 2], n in BORN, n in RULE),
    "map and sorted": lambda n: sum(map(abs, VALUES + n)) + sorted(VALUES)[n] + [3, 0, 1, 0].index(n % 4),
    "sorting": lambda n: np.sort(VALUES * n) + np.median(VALUES[n:]) + np.roll(VALUES, n),
    "norms": lambda n: (*(np.linalg.norm(VALUES, k) for k in (None, 1, 3, np.inf)), np.ptp(VALUES[n:])),
    "composed functions": lambda n: (
        *(np.round(VALUES[n] / 7, 2), np.round(VALUES[n]), np.logaddexp(n, 0), np.isclose(n, 2 + 1e-9)),
        *(
            np.average(VALUES, weights=VALUES + n),
            np.diff(VALUES)[n],
            np.bincount([1, n, 1, 3]).argmax(),
            np.where(VALUES > n)[0][1],
        ),
        *(np.cross(VALUES[:3], (1, n, 2))[0], np.linspace(0, n, 7)[n], np.fmax(n, math.nan)),
        *(np.vecdot(VALUES, VALUES + n), np.signbit(-0.0 * n), np.reciprocal(n + 0.5), np.reciprocal(n + 1)),
        np.mean([np.array([i, n]) for i in range(20)], axis=0)[0],
    ),
    "the first of the best": lambda n: (
        np.argmin(abs(LONG - n)),
        np.argmax(LONG % 7),
        np.sqrt(LONG + n).argmin(),
    ),
    "decorators": lambda n: decorated(n, scale=3),
}
for _function in (
    *(collatz, loops_with_jumps, first_above, sometimes_unbound, starts_as_none, fibonacci, matching, enums),
    *(loop_over_an_expression, local_record, kept_iterators),
    *(histogram, nested_functions, vector_locals, vector_sum_from_zero, overlapping_assignment, asserting),
):
    FUNCTIONS[_function.__name__.replace("_", " ")] = _function


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_construct_gives_what_python_gives(engine, name):
    function = FUNCTIONS[name]
    method = as_method(function)
    for n in (-3, -1, 0, 1, 2, 3, 4, 5, 6):
        expected = outcome(function, n)
        close = (
            expected if isinstance(expected, type) else pytest.approx(np.asarray(expected, float).tolist())
        )
        result = outcome(method, n)
        assert (result if isinstance(result, type) else np.asarray(result, float).tolist()) == close, n


def test_a_raised_exception_keeps_its_type_and_message(engine):
    class Stuck(Exception):
        pass

    def complain(x):
        raise Stuck(f"x is {x:.2f}, mood {Mood.ANGRY!r}")

    with pytest.raises(Stuck, match=r"x is 0.50, mood <Mood.ANGRY: 5> \(unit \(0,\), test_language.py:\d+\)"):
        as_method(complain)(0.5)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        tuple(map(tuple, TABLE)),
        [np.array(row, np.uint8) for row in TABLE],
        np.array(TABLE, np.uint64),
        np.array(TABLE, ">i4"),
        np.array(TABLE, np.float16),
        np.array(TABLE).T.copy().T,
        np.array(TABLE)[::-1, ::-1].copy()[::-1, ::-1],
        np.broadcast_to(np.array(TABLE, np.int16), (2, 3)),
    ],
)
def test_every_form_of_a_table_reads_the_same(engine, table):
    assert as_method(lambda rows, i: rows[0][i] - 100 * rows[i][-1] + len(rows[0]))(table, 1) == -595


def test_an_array_argument_can_be_written_and_is_checked(engine):
    def write(out, value):
        out[1] = value

    out = np.zeros((3, 2), np.uint8)[:, 0]
    method = as_method(write)
    method(out, 7)
    assert outcome(method, out, 300) is OverflowError
    assert out.tolist() == [0, 7, 0]


def draws(rng):
    return (
        *(rng.random(), rng.normal(), rng.normal(1, scale=2), rng.uniform(-1, 1), rng.standard_normal()),
        *(rng.integers(10), rng.integers(-5, 2**40), rng.integers(1, 6, endpoint=True), rng.exponential(2)),
        *(rng.poisson(30), rng.binomial(100, 0.3), rng.gamma(2.0), rng.beta(1, 2), rng.geometric(0.1)),
        *(rng.choice(3, p=[0.2, 0.3, 0.5]), rng.normal(VALUES, 2).sum()),
        *(rng.choice(VALUES), rng.choice([-1, 1]), rng.choice(7), rng.permutation(9)[4], rng.random(3).sum()),
    )


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_draws_are_numpys_own_stream(engine, bits):
    ours, theirs = np.random.Generator(bits(5)), np.random.Generator(bits(5))
    method = as_method(draws)
    for _ in range(50):
        assert method(ours) == pytest.approx(draws(theirs), rel=1e-14)
    assert ours.random() == theirs.random()


def test_bad_parameters_of_a_draw_raise(engine):
    method = as_method(lambda rng, a, b, c: rng.normal(0, a) + rng.integers(3, b) + rng.poisson(c))
    for args in [(-1.0, 5, 1.0), (1.0, 3, 1.0), (1.0, 5, math.nan)]:
        assert outcome(method, np.random.default_rng(0), *args) is ValueError


def test_vectors_of_any_length_come_back_end_to_end(engine):
    @layer_unit
    class Unit:
        n: int = layer_field()

        @layer_method
        def first(self):
            if self.n > 5:
                return VALUES
            return VALUES[: self.n] * 2

    layer = Layer[Unit](3)
    layer.n = [2, 0, 1]
    assert shuffled(layer, 0).first().tolist() == [6, -3, 6]
    layer.n = 9
    assert layer.first().shape == (3, 12)
