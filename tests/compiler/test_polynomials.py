"""The functions that the compiler computes itself, so that they vectorise, are as good as the C library's."""

import decimal
import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from jlayer_py import Layer, layer_field, layer_method, layer_unit
from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm import expansions
from jlayer_py.compiler.llvm.maths.fitting import fit
from jlayer_py.compiler.llvm.target import this_machine
from tests.compiler.support import as_method, outcome

EDGES = [0.0, 5e-324, 1e-320, 2.0**-1022, 1e-200, 0.5, 1 - 2.0**-53, 1.0, 1 + 2.0**-52, 2.0, 2.5, 3.0]
EDGES += [709.78, 710, 710.47, 710.48, 740, 746, 1023.9, 1024, 1074, 1076, 1e9, 1e15]
EDGES += [2.0**51 - 1, 2.0**52 + 1, 1e300, 1e308, 1.7976931348623157e308, math.inf]
EDGES += [*(-edge for edge in EDGES), math.nan]
NAMES = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt".split()
NAMES += "arcsin arccos arctan arcsinh arccosh arctanh".split()

our_own = pytest.mark.skipif(not this_machine().has_fma, reason="the C library's `cbrt` may be less exact")


@layer_unit
class Pair:
    x: float = layer_field()
    y: float = layer_field()

    @layer_method
    def apply(self, function):
        return function(self.x)

    @layer_method
    def power(self):
        return np.power(self.x, self.y)

    @layer_method
    def combine(self, function):
        return function(self.x, self.y)


def layer_of(x, y=0.0):
    layer = Layer[Pair](len(x))
    layer.x, layer.y = x, y
    return layer


def assert_close(got, function, *args, places):
    with np.errstate(all="ignore"):
        expected = function(*(np.asarray(arg, np.longdouble) for arg in args)).astype(float)
    got, expected = (np.where(np.isnan(values), 7, values) for values in (got, expected))
    np.testing.assert_array_equal(np.signbit(got), np.signbit(expected))
    np.testing.assert_array_equal(np.isinf(got), np.isinf(expected))
    np.testing.assert_array_max_ulp(np.nan_to_num(got), np.nan_to_num(expected), places)


def arguments(count=10_000):
    """Numbers of every size and sign, with more where functions change their method or lose digits."""
    rng = np.random.default_rng(0)
    near = [rng.uniform(-scale, scale, count) for scale in (1e-15, 1e-9, 1, 3, 30, 750, 1e9)]
    far = [2 ** rng.uniform(*ends, count) for ends in ((-1074, 1024), (-60, 60))]
    sizes = np.concatenate([1 + near[1], *far, np.arange(count * 15, step=7) * (math.pi / 2)])
    return np.concatenate([*near, sizes, -sizes, EDGES])


def with_edges(x, y):
    return np.concatenate([[x, y], np.array(list(itertools.product(EDGES, repeat=2))).T], axis=1)


@our_own
@pytest.mark.parametrize("name", NAMES)
def test_a_function_is_right_to_the_last_bits(name):
    x, function = arguments(), getattr(np, name)
    assert_close(layer_of(x).apply(function), function, x, places=2)


def test_the_error_function_is_right_to_the_last_bits():
    x = arguments()
    reference = np.vectorize(lambda value: math.erf(float(value)))
    assert_close(layer_of(x).apply(math.erf), reference, x, places=2)


def test_an_angle_is_right_to_the_last_bits():
    rng, wide = np.random.default_rng(0), arguments()
    y, x = with_edges(*np.concatenate([[wide, rng.permutation(wide)], rng.normal(size=(2, 50_000))], axis=1))
    assert_close(layer_of(y, x).combine(np.arctan2), np.arctan2, y, x, places=2)


def test_a_power_is_right_to_the_last_bits():
    rng = np.random.default_rng(0)
    x = np.concatenate([2 ** rng.uniform(-spread, spread, 40_000) for spread in (1e-9, 0.5, 5, 1023)])
    y = rng.uniform(-760, 720, len(x)) / np.log(x) * rng.choice([1, 0.01], len(x))
    x, y = with_edges(np.concatenate([x, -x, -x]), np.concatenate([y, np.rint(y), y]))
    assert_close(layer_of(x, y).power(), np.power, x, y, places=1)


def divisions():
    """Dividends and divisors. Many quotients lie so near a whole number that they round to it."""
    rng, wide = np.random.default_rng(0), arguments(2000)
    y = np.concatenate([rng.normal(size=20_000), rng.choice([0.1, 1, -2 * math.pi, 3e-320], 20_000)])
    x = y * np.rint(2 ** rng.uniform(0, 50, len(y))) * rng.choice([1, -1, 1 - 2.0**-53, 0.37], len(y))
    return with_edges(np.concatenate([x, wide]), np.concatenate([y, rng.permutation(wide)]))


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(*(np.signbit(values)[~np.isnan(got)] for values in (got, expected)))


@pytest.mark.parametrize("function", [np.fmod, np.remainder, np.floor_divide])
def test_a_division_gives_the_bits_that_numpy_gives(function):
    x, y = divisions()
    with np.errstate(all="ignore"):
        assert_same(layer_of(x, y).combine(function), function(x, y))


@pytest.mark.parametrize(
    ("function", "python"), [(lambda x, y: x % y, operator.mod), (lambda x, y: x // y, operator.floordiv)]
)
def test_a_division_gives_the_bits_that_python_gives(function, python):
    x, y = divisions()
    x, y = x[y != 0], y[y != 0]
    assert_same(layer_of(x, y).combine(function), list(map(python, x.tolist(), y.tolist())))


@our_own
def test_results_that_a_float_can_hold_are_exact():
    pairs = [(x, y) for x in range(-400, 400) for y in range(54) if abs(x**y) < 2**53]
    bases, exponents = np.array(pairs).T
    assert layer_of(bases, exponents).power().tolist() == [x**y for x, y in pairs]
    assert layer_of(bases**2, 0.5).power().tolist() == abs(bases).tolist()
    twos = list(range(-1074, 1024))
    assert layer_of(np.full(len(twos), 2), twos).power().tolist() == [math.ldexp(1, k) for k in twos]
    assert layer_of(np.ldexp(1.0, twos)).apply(math.log2).tolist() == twos
    assert layer_of([float(10**k) for k in range(309)]).apply(math.log10).tolist() == list(range(309))
    assert layer_of(twos).apply(np.exp2).tolist() == [math.ldexp(1, k) for k in twos]
    roots = np.concatenate([np.arange(-200_000, 200_000, 7) / 64, np.ldexp(3.0, np.arange(-358, 340))])
    assert layer_of([float(Fraction(root) ** 3) for root in roots]).apply(np.cbrt).tolist() == roots.tolist()


def test_familiar_values_are_those_of_python():
    assert layer_of([1.0, math.e]).apply(np.log).tolist() == [0, 1]
    assert layer_of([1.0, math.inf]).apply(np.arctan).tolist() == [math.pi / 4, math.pi / 2]
    sides = [-1.0, 0.0, 1.0]
    assert layer_of(sides).apply(np.arccos).tolist() == [math.pi, math.pi / 2, 0]
    assert layer_of(sides).apply(np.arcsin).tolist() == [-math.pi / 2, 0, math.pi / 2]
    assert layer_of(np.arange(4) * (math.pi / 2)).apply(np.sin)[1::2].tolist() == [1, -1]
    y, x = zip(*itertools.product([*sides, -0.0, math.inf, -math.inf], repeat=2))
    assert_same(layer_of(y, x).combine(np.arctan2), list(map(math.atan2, y, x)))


@pytest.mark.parametrize(
    "function",
    [
        *(getattr(math, name) for name in "log log1p expm1 tan sinh cosh asin acos acosh atanh".split()),
        *(lambda x: abs(x) ** 1.5, lambda x: x**0.7, lambda x: x**-1, lambda x: x**-3.0),
        *(lambda x: 0.5**x, lambda x: (-1.0) ** x),
        *(lambda x: x % 1.0, lambda x: 7.5 // x, lambda x: math.fmod(x, -0.3), lambda x: math.fmod(2, x)),
    ],
)
def test_edges_give_what_python_gives(function):
    compiled = as_method(function)
    for x in map(float, EDGES):
        expected = outcome(function, x)
        expected = TypeError if isinstance(expected, complex) else expected
        wanted = expected if isinstance(expected, type) else pytest.approx(expected, 5e-16, 0, nan_ok=True)
        assert outcome(compiled, x) == wanted, x


@pytest.mark.parametrize(("name", "arity"), ir.POLYNOMIALS.items())
def test_a_function_can_be_written_out_for_lanes(name, arity):
    lanes = ir.Var("x", ir.Lanes(ir.FLOAT, 4))
    for args in itertools.product([lanes, ir.expr(1.5)], repeat=arity):
        assert expansions.POLYNOMIALS[name](*args).type == ir.op(name, *args).type


def test_a_fit_is_as_close_as_theory_says_whatever_the_settings_of_decimal():
    with decimal.localcontext(decimal.Context(3, traps=[decimal.Inexact, decimal.FloatOperation])):
        coefficients = fit(decimal.Decimal.exp, -1.0, 1.0, 10)
    x = np.linspace(-1, 1, 1001)
    error = np.abs(np.polynomial.polynomial.polyval(x, coefficients) - np.exp(x)).max()
    assert error < math.e / (2**9 * math.factorial(10))
