"""Code as newcomers write it compiles, and gives what the interpreted engine gives."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest

from jlayer_py import (
    InterpretedWarning,
    Layer,
    Links,
    Vector,
    interpreted,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    synchronous,
)
from tests.compiler.support import outcome


@dataclass
class Pair:
    a: int = 0
    b: float = 0.0


@layer_unit
class Agent:
    tired = False
    x: float = layer_field()
    kind: int = layer_field()
    v: Vector[float] = layer_field(size=3)
    near: Links["Agent"] = layer_field()

    @layer_method
    def do(self, function, *args):
        return function(self, *args)


def agents():
    layer, rng = Layer[Agent]((4, 5)), np.random.default_rng(0)
    layer.near.connect(layer, neighbors(diagonal=True))
    layer.x, layer.kind, layer.v = (
        rng.normal(size=(4, 5)),
        rng.integers(3, size=(4, 5)),
        rng.random((4, 5, 3)),
    )
    return layer


def assert_engines_agree(call):
    layer, rng = agents(), np.random.default_rng(1)
    twin, twin_rng = copy.deepcopy((layer, rng))
    with interpreted():
        expected = outcome(call, twin, twin_rng)
    got = outcome(call, layer, rng)
    if isinstance(expected, type):
        assert got is expected
        return got
    np.testing.assert_allclose(got, expected, rtol=1e-13, strict=True)
    np.testing.assert_allclose([layer.x, layer.kind], [twin.x, twin.kind], rtol=1e-13)
    assert rng.random() == twin_rng.random()
    return got


def move_out(unit, rng):
    free = [other for other in unit.near if other.kind == 0]
    if unit.kind and free:
        target = free[rng.integers(len(free))] if unit.x > 0 else rng.choice(free)
        target.kind, unit.kind = unit.kind, 0
    return len(free) + sum(other.x for other in free[1:])


METHODS = {
    "a list of units": move_out,
    "the best of a list of tuples": lambda unit, rng: max([(other.kind, other.x) for other in unit.near]),
    "a sum of a list": lambda unit, rng: sum([rng.random() * other.x for other in unit.near]),
    "reductions are Python numbers": lambda unit, rng: (np.linalg.norm(unit.v) > 0) + (np.median(unit.v) > 0),
    "sorted in reverse": lambda unit, rng: sorted(unit.v, reverse=True)[0],
    "a sample's deviation": lambda unit, rng: np.std(unit.v, ddof=1) + unit.v.var(ddof=2),
    "several choices": lambda unit, rng: rng.choice([-1, 1], size=3) * rng.choice(unit.v, 3, p=[0.2, 0, 0.8]),
    "a choice of rows": lambda unit, rng: rng.choice([(0, 1), (1, 0), (2, 2)]),
}


@pytest.mark.parametrize("name", METHODS)
def test_a_method(name):
    assert isinstance(assert_engines_agree(lambda layer, rng: layer.do(METHODS[name], rng)), np.ndarray)


def test_a_list_of_neighbours_reads_the_past_in_a_synchronous_call():
    def spread(unit):
        same = [other for other in unit.near if other.kind == unit.kind]
        unit.x = same[-1].x if same else 0.0
        return unit.x

    assert assert_engines_agree(lambda layer, rng: synchronous(layer).do(spread)).any()


def test_dividing_by_a_zero_norm_raises_in_both_engines():
    def clipped(unit):
        return min(1, 5 / np.linalg.norm(0 * unit.v))

    assert assert_engines_agree(lambda layer, rng: layer.do(clipped)) is ZeroDivisionError


def bump(unit):
    unit.x += unit.kind
    return unit.x


def by_where(layer, rng):
    layer.x[np.nonzero(layer.kind == 1)] = 0
    return layer[np.where(layer.x > 0)].do(bump)


def by_rows_and_columns(layer, rng):
    rows, columns = rng.integers(-4, 4, size=30), rng.integers(5, size=30)
    return layer[rows, columns].do(bump) + layer.v[rows, columns][:, 0]


def winner(layer, rng):
    row, column = np.unravel_index(layer.x.argmin(), layer.shape)
    return np.array([row, column])


def shuffled_table(layer, rng):
    table = layer.x.copy()
    rng.shuffle(table)
    return table + 2 * rng.permutation(table)


def normalised(layer, rng):
    v = layer.v.copy()
    return (
        v / v.sum(2, keepdims=True) + np.max(v, keepdims=True) + v / np.linalg.norm(v, axis=0, keepdims=True)
    )


@pytest.mark.parametrize("function", [by_where, by_rows_and_columns, winner, shuffled_table, normalised])
def test_a_program(function):
    assert isinstance(assert_engines_agree(layer_program(function)), np.ndarray)


@pytest.mark.parametrize(
    "function, error",
    [
        (lambda layer, rng: np.unravel_index(20, layer.shape), ValueError),
        (lambda layer, rng: layer.x[np.array([0, 4]), np.array([0, 0])], IndexError),
    ],
)
def test_an_index_out_of_range(function, error):
    assert assert_engines_agree(layer_program(function)) is error


def test_results_of_no_units_have_their_shape_and_members(engine):
    nobody = agents()[:0, 0]
    assert nobody.do(lambda unit: unit.v).shape == (0, 3)
    assert nobody.do(lambda unit: Pair(unit.kind, unit.x)).a.dtype == np.int64


def test_slips_get_advice():
    def add(unit, amount):
        unit.x += amount

    def tire(unit):
        unit.tired = True

    layer = agents()
    with pytest.warns(InterpretedWarning, match="not an array"), pytest.raises(TypeError, match="an array"):
        layer.do(add, np.ones((4, 5)))
    with pytest.raises(AttributeError, match="`tired: float = 0.0`"), interpreted():
        layer.do(tire)
    with pytest.raises(AttributeError, match="not a Links field"):
        layer.x.connect(layer.near, neighbors(diagonal=True))
    Agent.x = 5.0
    with pytest.raises(AttributeError, match="was undone"):
        Layer[Agent](2)


def test_an_array_given_for_a_number_suggests_layer_param():
    @layer_unit
    class Unit:
        x: float = layer_field()

        @layer_method
        def add(self, amount):
            self.x += amount

    with (
        pytest.warns(InterpretedWarning, match="LayerParam"),
        pytest.raises(TypeError, match="of shape"),
    ):
        Layer[Unit](4).add(np.ones(4))
