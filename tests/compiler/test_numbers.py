"""Arithmetic means what it means in Python, wherever LLVM or the processor would do otherwise."""

import itertools
import math

import numpy as np
import pytest

from jlayer_py import Float32, Int8, Layer, UInt8, Vector, layer_field, layer_method, layer_unit
from tests.compiler.support import as_method, outcome

INTS = [0, 1, -1, 2, -5, 7, 63, 64, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -2.5, 3.0, -1.0, 1000.0, 2.0**53, 2.0**63, 1e308, math.inf, -math.inf, math.nan]


def integer_operator(which, a, b):
    match which:
        case 0:
            return a + b
        case 1:
            return a - b
        case 2:
            return a * b
        case 3:
            return a // b
        case 4:
            return a % b
        case 5:
            return a << b % 200 if b > 0 else a << b
        case 6:
            return a >> b
        case 7:
            return a & b | a ^ 5
        case 8:
            return abs(a)
        case 9:
            return a ** (b % 70)
        case 10:
            return a // 8 + a % 8
    return max(~a, -b)


def float_operator(which, a, b):
    match which:
        case 0:
            return a / b
        case 1:
            return a // b
        case 2:
            return a % b
        case 3:
            return abs(a) ** b
        case 4:
            return a**2
        case 5:
            return math.sqrt(a)
        case 6:
            return math.log(a)
        case 7:
            return math.exp(a)
        case 8:
            return math.sin(a) + 2 * math.cos(b)
        case 9:
            return math.pow(a, b)
        case 10:
            return math.hypot(a, b)
        case 11:
            return math.acos(a) + math.fmod(a, b)
        case 12:
            return min(a, b)
    return math.tanh(a) + math.atan2(a, b)


def rounding(which, a):
    return int(a) if which == 0 else round(a) if which == 1 else math.floor(a) if which == 2 else math.ceil(a)


def within_64_bits(value):
    return OverflowError if isinstance(value, int) and not -(2**63) <= value < 2**63 else value


def test_integers_are_exact_or_raise(engine):
    compiled = as_method(integer_operator)
    for case in itertools.product(range(11), INTS, INTS):
        assert outcome(compiled, *case) == within_64_bits(outcome(integer_operator, *case)), case


def test_a_quotient_of_large_integers_is_rounded_once(engine):
    def divide(a, b):
        return a / b

    compiled, rng = as_method(divide), np.random.default_rng(0)
    drawn = rng.integers(-(2**63), 2**63, (500, 2)) >> rng.integers(0, 24, (500, 2))
    for case in [*itertools.product(INTS, INTS), *drawn.tolist()]:
        assert repr(outcome(compiled, *case)) == repr(outcome(divide, *case)), case


def test_floats_give_pythons_values_and_errors(engine):
    compiled = as_method(float_operator)
    for case in itertools.product(range(14), FLOATS, FLOATS):
        expected = outcome(float_operator, *case)
        close = expected if isinstance(expected, type) else pytest.approx(expected, rel=1e-15, nan_ok=True)
        assert outcome(compiled, *case) == close, case


def test_floats_become_integers_as_in_python(engine):
    compiled = as_method(rounding)
    for case in itertools.product(range(4), [*FLOATS, 1.5, -0.5]):
        assert outcome(compiled, *case) == within_64_bits(outcome(rounding, *case)), case


def test_integers_and_floats_compare_exactly(engine):
    def compare(a, b):
        return a < b, a <= b, a == b, b != a, b > a, b <= a

    compiled = as_method(compare)
    for case in itertools.product(INTS, FLOATS):
        assert tuple(compiled(*case)) == compare(*case), case


def quarters():
    total = 0
    for _ in range(3):
        total += 0.25
    return total


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (quarters, (), 0.75),
        (lambda: (-5 // 2, -1 % 4, 2**-1), (), [-3, 3, 0.5]),
        (lambda a, b: a**b, (2, -1), 0.5),
        (lambda a, b: a**b, (3, 39), 3**39),
        (lambda a: (~a, a + a, -a), (True,), [-2, 2, -1]),
        (lambda a: 1 << a, (64,), OverflowError),
        (lambda a: (np.sqrt(-a), np.log(a - 1), np.exp(1000 * a)), (1.0,), [math.nan, -math.inf, math.inf]),
        (lambda img: img[0] - img[1], (np.array([10, 200], np.uint8),), -190),
        (lambda a, b: a - b, (np.uint8(1), np.uint8(2)), -1),
        (lambda a: a[0] * a[0], (np.array([0.1], np.float32),), float(np.float32(0.1)) ** 2),
        (lambda a: a @ a, (np.full(1000, 100, np.int8),), 10**7),
        (lambda a, b: np.dot(a, b), (np.ones(3, np.float32), np.arange(3)), 3.0),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_known_answers(engine, function, args, expected):
    result = outcome(as_method(function), *args)
    assert result == (
        pytest.approx(expected, rel=0, abs=0, nan_ok=True) if isinstance(expected, list) else expected
    )


@layer_unit
class Rounded:
    x: float = layer_field()

    @layer_method
    def to(self, digits):
        return round(self.x, digits), round(np.float64(self.x), digits), round(7, ndigits=digits)


@pytest.mark.parametrize("digits", [0, 2, 9, 22])
def test_rounding_to_digits_is_pythons_to_the_bit(digits):
    rng = np.random.default_rng(0)
    ties = (rng.integers(-3000, 3000, 3000) + 0.5) / 10**digits
    x = [*ties.tolist(), *(2 ** rng.uniform(-5, 56, 6000) / 10**digits).tolist(), 2.675, -1e-30, *FLOATS]
    layer = Layer[Rounded](len(x))
    layer.x = x
    pythons, numpys, whole = layer.to(digits).T
    assert list(map(repr, pythons.tolist())) == [repr(round(value, digits)) for value in x]
    np.testing.assert_array_equal(numpys[:3000], np.round(ties, digits))
    assert (whole == 7).all()


@layer_unit
class Narrow:
    small: Int8 = layer_field(default=100)
    byte: UInt8 = layer_field(default=1)
    whole: int = layer_field(default=3)
    single: Float32 = layer_field(default=0.5)
    row: Vector[Int8] = layer_field(size=3000, default=1)

    @layer_method
    def put(self, name, value):
        setattr(self, name, value)

    @layer_method
    def widened(self):
        return self.small * self.small, self.byte - 2

    @layer_method
    def huge(self):
        self.whole = 2**62 * 4

    @layer_method
    def grow(self):
        self.small += 1

    @layer_method
    def grow_row(self):
        for i in range(len(self.row)):
            self.row[i] += 1


def test_fields_read_as_python_numbers(engine):
    assert Layer[Narrow](1).widened().tolist() == [[10000, -1]]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("whole", 0.5, ValueError),
        ("whole", math.nan, ValueError),
        ("whole", 2.0**63, OverflowError),
        ("small", 128, OverflowError),
        ("small", -129, OverflowError),
        ("byte", -1, OverflowError),
        ("single", 1e39, OverflowError),
    ],
)
def test_a_value_that_does_not_fit_is_refused_and_the_field_keeps_its_own(engine, name, value, error):
    layer = Layer[Narrow](2)
    before = getattr(layer, name).tolist()
    with pytest.raises(error, match=rf"Narrow.{name}: .* does not fit .*unit \(0,\), test_numbers.py:\d+"):
        layer.put(name, value)
    assert getattr(layer, name).tolist() == before


def test_a_whole_float_fits_an_integer_and_a_huge_constant_does_not(engine):
    layer = Layer[Narrow](1)
    layer.put("whole", 2.0)
    with pytest.raises(OverflowError):
        layer.huge()
    assert layer.whole[0] == 2


def test_a_vectorised_loop_over_units_stops_where_python_would(engine):
    layer = Layer[Narrow](3000)[:200]
    layer.small[[150, 170]] = 127
    with pytest.raises(OverflowError, match=r"128 does not fit Int8.*unit \(150,\)"):
        layer.grow()
    assert layer.small.tolist() == [101] * 150 + [127] + [100] * 19 + [127] + [100] * 29


def test_a_vectorised_loop_over_a_vector_stops_where_python_would(engine):
    layer = Layer[Narrow](1)
    layer.row[0, 1500] = 127
    with pytest.raises(OverflowError, match="128 does not fit Int8"):
        layer.grow_row()
    assert layer.row[0].tolist() == [2] * 1500 + [127] + [1] * 1499


def test_sums_of_large_integers_are_exact_or_raise(engine):
    dot = as_method(lambda a, b: sum(x * y for x, y in zip(a, b)))
    a = np.arange(3000) - 1000
    a[[5, 2500]] = 2**40, -(2**45)
    b = np.full(3000, 3)
    assert dot(a, b) == 3 * sum(a.tolist())
    assert outcome(dot, a, a) is OverflowError
    extreme = np.full(5000, -32768, np.int16), np.full(5000, -128, np.int8)
    assert dot(*extreme) == 5000 * 2**22


def test_floats_in_a_loop_are_added_in_the_order_written(engine):
    def total(values):
        result = 0.0
        for value in values:
            result += value
        return result

    values = np.random.default_rng(1).normal(size=5000) * 10.0 ** np.arange(-10, 10).repeat(250)
    assert as_method(total)(values) == total(values.tolist())
