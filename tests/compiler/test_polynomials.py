"""The functions that the compiler computes itself, so that they vectorise, are as good as the C library's."""

import itertools
import math

import numpy as np
import pytest

from jlayer_py import Layer, layer_field, layer_method, layer_unit
from tests.compiler.support import as_method, outcome

EDGES = [0.0, -0.0, 5e-324, 1e-320, 0.5, 1.0, -1.0, 2.0, -2.5, 3.0, 709.78, 710, -740, -746, 1e9, 1e15, 1e300]
EDGES += [1.7976931348623157e308, math.inf, -math.inf, math.nan]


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


@pytest.mark.parametrize("name", ["exp", "sin", "cos", "tanh", "log", "log2", "log10", "log1p"])
def test_a_function_is_right_to_the_last_bits(name):
    rng, function = np.random.default_rng(0), getattr(np, name)
    near = [rng.uniform(-scale, scale, 20_000) for scale in (1e-15, 1e-9, 1, 30, 700)]
    far = 2 ** rng.uniform(-1074, 1023, 20_000)
    x = np.concatenate([*near, 1 + near[1], far, np.arange(4000) * (math.pi / 2), EDGES])
    assert_close(layer_of(x).apply(function), function, x, places=2)


def test_a_power_is_right_to_the_last_bits():
    rng = np.random.default_rng(0)
    x = np.concatenate([2 ** rng.uniform(-spread, spread, 40_000) for spread in (1e-9, 0.5, 5, 1023)])
    y = rng.uniform(-760, 720, len(x)) / np.log(x) * rng.choice([1, 0.01], len(x))
    edges = np.array(list(itertools.product(EDGES, repeat=2))).T
    x, y = np.concatenate([[x, y], edges], axis=1)
    assert_close(layer_of(x, y).power(), np.power, x, y, places=2)


def test_results_that_a_float_can_hold_are_exact():
    pairs = [(x, y) for x in range(1, 400) for y in range(54) if x**y < 2**53]
    bases, exponents = np.array(pairs).T
    assert layer_of(bases, exponents).power().tolist() == [x**y for x, y in pairs]
    assert layer_of(bases**2, 0.5).power().tolist() == bases.tolist()
    twos = list(range(-1074, 1024))
    assert layer_of(np.full(len(twos), 2), twos).power().tolist() == [math.ldexp(1, k) for k in twos]
    assert layer_of(np.ldexp(1.0, twos)).apply(math.log2).tolist() == twos
    assert layer_of([float(10**k) for k in range(309)]).apply(math.log10).tolist() == list(range(309))


@pytest.mark.parametrize("function", [math.log, math.log1p, lambda x: x**1.5, lambda x: 0.5**x])
def test_edges_give_what_python_gives(function):
    compiled = as_method(function)
    for x in map(float, EDGES):
        expected = outcome(function, x)
        expected = TypeError if isinstance(expected, complex) else expected
        wanted = expected if isinstance(expected, type) else pytest.approx(expected, 4e-16, 0, nan_ok=True)
        assert outcome(compiled, x) == wanted, x
