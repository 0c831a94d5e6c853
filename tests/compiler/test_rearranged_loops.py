"""Work that runs ahead of the loop over units gives the plain loop's results, to the bit."""

import copy

import numpy as np
import pytest

from jlayer_py import Layer, Links, Vector, explain, full, interpreted, layer_field, layer_method, layer_unit


@layer_unit
class Unit:
    x: float = layer_field()
    y: float = layer_field()
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    out: Links[float] = layer_field()
    back: Links[float] = layer_field()

    @layer_method
    def in_order(self):
        total = self.x
        for i in range(len(self.input)):
            total += self.weight[i] * self.input[i]
        self.y = total

    @layer_method
    def feeding_back(self):
        total = 0.0
        for weight, value in zip(self.weight, self.input):
            total += weight * value
        self.x = total / 8

    @layer_method
    def down_columns(self, values):
        if self.x > 0:
            self.y = self.back @ values

    @layer_method
    def noisy(self, rng):
        first, second = rng.normal(self.x, 2.0), rng.integers(5)
        self.y = first / second if second else -first

    @layer_method
    def sometimes_noisy(self, rng):
        if self.x < 0:
            return
        self.y = rng.random()


def wired(size=43):
    rng = np.random.default_rng(0)
    layer = Layer[Unit](size)
    layer.x = rng.normal(size=size)
    if size < 100:
        layer.input.connect(layer.x, full)
        layer.out.associate(layer.back, full)
        layer.weight, layer.out = rng.normal(size=(2, size, size))
    return layer


def both_engines(layer, call):
    twin = copy.deepcopy(layer)
    call(layer, np.random.default_rng(1))
    with interpreted():
        call(twin, np.random.default_rng(1))
    return np.array([layer.x, layer.y]), np.array([twin.x, twin.y])


@pytest.mark.parametrize("part", [slice(None), slice(40, 3, -2)])
def test_sums_in_order_run_side_by_side_unless_a_unit_feeds_the_next(part):
    layer = wired()
    assert "all_total" in explain(layer.in_order) and "all_total" not in explain(layer.feeding_back)
    np.testing.assert_array_equal(*both_engines(layer, lambda layer, _: layer[part].in_order()))
    np.testing.assert_array_equal(*both_engines(layer, lambda layer, _: layer[part].feeding_back()))


def test_columns_are_summed_row_by_row_only_once_the_lengths_are_known_to_match():
    layer, values = wired(), np.arange(43.0)
    assert "all_total" in explain(layer.down_columns, values)
    np.testing.assert_allclose(*both_engines(layer, lambda layer, _: layer.down_columns(values)), rtol=1e-12)
    with pytest.raises(ValueError, match="length"):
        layer.down_columns(values[:20])
    layer.x = -1
    layer.down_columns(values[:20])


@pytest.mark.parametrize(("method", "ahead"), [("noisy", True), ("sometimes_noisy", False)])
def test_draws_are_made_ahead_only_if_every_unit_makes_them(method, ahead):
    layer = wired(2500)
    assert ("draws = " in explain(getattr(layer, method), np.random.default_rng())) == ahead

    def twice(layer, rng):
        getattr(layer, method)(rng)
        layer.x += rng.random()

    np.testing.assert_array_equal(*both_engines(layer, twice))
