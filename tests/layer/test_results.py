import collections
from enum import IntEnum

import numpy as np
import pytest

from jlayer_py import Layer, LayerParam, Vector, full, layer_method, layer_unit
from tests.layer.units import Cell, Pair, chain, grid


class Side(IntEnum):
    LEFT = 0
    RIGHT = 1


@layer_unit
class Probe(Cell):
    @layer_method
    def get_small(self):
        return self.small

    @layer_method
    def is_odd(self) -> bool:
        return self.x % 2 == 1

    @layer_method
    def int_or_float(self):
        return 0.5 if self.x else 1

    @layer_method
    def both(self):
        return self.x, 0.5

    @layer_method
    def get_near(self):
        return self.near

    @layer_method
    def get_pair(self) -> Pair:
        return Pair(self.x, 1.0)

    @layer_method
    def too_big(self):
        return (self.x + 2**62) * 4

    @layer_method(compile=False)
    def anything(self, values):
        return values[self.x]

    @layer_method
    def set_v(self, row: LayerParam[Vector[float]]):
        self.v = row

    @layer_method(compile=False)
    def name_of(self, side: LayerParam[Side], suffix: LayerParam = "!"):
        return side.name + suffix


@pytest.fixture
def layer():
    layer = Layer[Probe]((1, 3))
    layer.x = [0, 1, 2]
    return layer


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("get_small", [1, 1, 1]),
        ("is_odd", [False, True, False]),
        ("int_or_float", [1.0, 0.5, 0.5]),
        ("both", [[0, 0.5], [1, 0.5], [2, 0.5]]),
    ],
)
def test_a_result_is_a_wide_array_of_the_layers_shape(engine, layer, method, expected):
    result, expected = getattr(layer, method)(), np.array([expected])
    assert type(result) is np.ndarray and result.dtype == expected.dtype
    assert np.array_equal(result, expected)


def test_vectors_are_stacked_if_alike_and_otherwise_end_to_end(engine, layer):
    layer.near.connect(layer.x, full)
    assert layer.get_near().tolist() == [[[0, 1, 2]] * 3]
    layer.near.connect(layer.x, np.tri(3, k=-1))
    assert layer.get_near().tolist() == [0, 0, 1]


def test_records_come_back_as_a_record_array(engine, layer):
    result = layer.get_pair()
    assert (result.a.tolist(), result["size"].tolist()) == ([[0, 1, 2]], [[1, 1, 1]])


def test_a_returned_record_or_named_tuple_is_taken_as_it_is_then():
    tally, Both = Pair(), collections.namedtuple("Both", "low high")

    @layer_unit
    class Unit:
        @layer_method(compile=False)
        def count(self):
            tally.a += 1
            return tally

        @layer_method(compile=False)
        def bounds(self):
            return Both(1, 2)

    assert Layer[Unit](3).count().a.tolist() == [1, 2, 3]
    assert Layer[Unit](1).bounds().tolist() == [[1, 2]]


def test_an_empty_selection_gives_the_declared_type(engine, layer):
    nobody = layer[layer.x < 0]
    assert nobody.is_odd().dtype == bool and nobody.get_pair().a.shape == (0,)


def test_a_result_beyond_64_bits_raises(engine, layer):
    with pytest.raises(OverflowError):
        layer.too_big()


@pytest.mark.parametrize("values", [["a", "b", "c"], [1, None, 2], [{}, (1, 2), 3]])
def test_other_results_come_back_as_objects(layer, values):
    result = layer.anything(values)
    assert result.dtype == object and result.tolist() == [values]


@pytest.mark.parametrize(
    "amount", [2, [1, 2, 3, 4], [[1], [2], [3]], np.arange(12, dtype=np.uint8).reshape(4, 3).T, np.ones(4)]
)
def test_a_layer_param_broadcasts(engine, amount):
    layer = grid()
    expected = layer.x + 100 * np.array(amount, int)
    layer.add(amount, times=100)
    assert np.array_equal(layer.x, expected)


def test_a_layer_param_is_read_before_the_call(engine):
    layer = chain([1, 2, 3])
    layer.add(layer[::-1].x)
    assert layer.x.tolist() == [4, 4, 4]


def test_a_layer_param_has_the_shape_of_the_selection(engine):
    layer = chain([0, 0, 0])
    layer[[2, 0, 2]].add([1, 10, 100])
    assert layer.x.tolist() == [10, 0, 101]


@pytest.mark.parametrize(
    ("amount", "words"),
    [
        ([1, 2, 3], r"shape \(3,\) does not broadcast to the layer's \(3, 4\)"),
        (np.ones((1, 3, 4)), "does not broadcast"),
        ([1, 1, 1, 0.5], "0.5 does not fit int"),
    ],
)
def test_a_bad_layer_param_is_refused_before_any_unit_runs(amount, words):
    layer = grid()
    with pytest.raises(ValueError, match=rf"Cell.add\(amount\): .*{words}"):
        layer.add(amount)
    assert np.array_equal(layer.x, grid().x)


def test_a_layer_param_can_be_a_vector(engine, layer):
    layer.set_v([[1, 2], [3, 4], [5, 6]])
    with pytest.raises(ValueError, match="expected a vector"):
        layer.set_v(1.0)
    assert layer.v.tolist() == [[[1, 2], [3, 4], [5, 6]]]


def test_a_layer_param_can_be_an_enum_or_any_object(layer):
    assert layer.name_of([0, 1, 0], ["?", ".", ""]).tolist() == [["LEFT?", "RIGHT.", "LEFT"]]
    assert layer.name_of(Side.RIGHT)[0, 0] == "RIGHT!"
