"""Globals, closures, class variables and helpers are read as they are at the call."""

from typing import ClassVar

import numpy as np
import pytest

from jlayer_py import Int8, Layer, layer_field, layer_method, layer_unit
from jlayer_py.compiler.runtime import cache
from tests.compiler.support import as_method

GAIN = 2
GAINS = np.array([2])
IMAGE = np.array([10, 200], np.uint8)


def gain():
    return 2


@layer_unit
class Unit:
    rate: ClassVar[int] = 2
    x: int = layer_field()
    pixel: Int8 = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def by_global(self):
        self.x += GAIN

    @layer_method
    def by_class_variable(self):
        self.x += self.rate

    @layer_method
    def by_array(self):
        self.x += GAINS[0]

    @layer_method
    def by_helper(self):
        self.x += gain()

    @layer_method
    def set_pixel(self, pattern):
        self.pixel = pattern[self.ix[0]][self.ix[1]]


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("by_global", lambda patch: patch.setitem(globals(), "GAIN", 5)),
        ("by_class_variable", lambda patch: patch.setattr(Unit, "rate", 5)),
        ("by_array", lambda patch: GAINS.fill(5)),
        ("by_helper", lambda patch: patch.setitem(globals(), "gain", lambda: 5)),
        ("by_global", lambda patch: patch.setitem(globals(), "GAIN", 5.0)),
    ],
)
def test_a_changed_value_takes_effect_at_once(engine, monkeypatch, method, change):
    GAINS.fill(2)
    layer = Layer[Unit](3)
    getattr(layer, method)()
    change(monkeypatch)
    getattr(layer, method)()
    assert layer.x.tolist() == [7, 7, 7]


def test_a_field_assigned_on_the_class_is_refused_and_put_back(engine):
    @layer_unit
    class Leaky:
        tau: float = 10.0

        @layer_method
        def read(self):
            return self.tau

    layer = Layer[Leaky](1)
    layer.read()
    Leaky.tau = 5.0
    with pytest.raises(AttributeError, match="Leaky.tau is a field of each unit.*ClassVar"):
        layer.read()
    assert layer.read().tolist() == [10.0]


def test_a_changed_closure_takes_effect_and_a_changed_number_does_not_recompile(engine):
    step = 2
    method = as_method(lambda: step)
    assert method() == 2
    kernels = len(cache._loaded)
    step = 2**40
    assert method() == 2**40
    assert len(cache._loaded) == kernels


def test_two_closures_of_one_function_keep_their_own_values(engine):
    def adding(amount):
        return lambda x: x + amount

    method = as_method(lambda f: f(1))
    assert [method(adding(2)), method(adding(5))] == [3, 6]


def test_a_global_can_shadow_a_builtin_later(engine, monkeypatch):
    method = as_method(lambda x: abs(x))
    assert method(-1) == 1
    monkeypatch.setitem(globals(), "abs", lambda x: 42)
    assert method(-1) == 42


def test_a_missing_global_is_a_name_error_until_it_is_defined(engine, monkeypatch):
    method = as_method(lambda: LATER)  # noqa: F821
    with pytest.raises(NameError, match="LATER"):
        method()
    monkeypatch.setitem(globals(), "LATER", 3)
    assert method() == 3


def test_a_narrow_global_array_is_widened_and_left_as_it_was(engine):
    assert as_method(lambda: IMAGE[0] - IMAGE[1])() == -190
    assert type(IMAGE) is np.ndarray


@pytest.mark.parametrize("pattern", [np.ones((3, 3), int), [[1] * 3] * 3])
def test_an_error_names_the_first_unit_and_the_line_and_earlier_units_are_done(engine, pattern):
    layer = Layer[Unit]((4, 4))
    line = Unit.set_pixel.__code__.co_firstlineno + 2
    with pytest.raises(IndexError, match=rf"unit \(0, 3\), test_outside_values.py:{line}"):
        layer.set_pixel(pattern)
    assert layer.pixel.tolist() == [[1, 1, 1, 0]] + [[0] * 4] * 3
    layer.set_pixel(np.full((4, 4), -1))
    assert layer.pixel.sum() == -16


def test_names_that_generated_code_uses_or_that_are_not_ascii_stay_the_users(engine):
    @layer_unit
    class Ünit:
        frame: int = layer_field(default=1)
        größe: float = layer_field(default=2.0)
        __hidden: int = 3

        @layer_method
        def kernel(self, notes, fuel, θ):
            select = cells = 权重 = first = 0
            for team in range(notes):
                select, cells, 权重, first = cells + team, select + fuel, 权重 + θ, first + self.__hidden
            if θ < 0:
                raise ValueError("'\"\n{import os}")
            return select + cells + 权重 + first + self.frame * self.größe

    layer = Layer[Ünit](1)
    assert layer.kernel(20, 2, 0.5).tolist() == [302.0]
    with pytest.raises(ValueError, match="'\"\n{import os}"):
        layer.kernel(1, 1, -1.0)


def test_an_index_that_equals_a_short_arguments_length_is_out_of_range():
    def past_the_end(a):
        return a[len(list(map(max, (1.0, 2.0, 3.0, 4.0), a)))]

    with pytest.raises(IndexError):
        as_method(past_the_end)(np.arange(6.0)[:4])
