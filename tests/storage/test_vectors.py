import numpy as np
import pytest

from jlayer_py import Int8, Layer, Links, Vector, full, interpreted, layer_field, layer_method, layer_unit

TABLE = np.array([10, 200], np.uint8)


@layer_unit
class Unit:
    x: Int8 = layer_field(default=100)
    inputs: Links[int] = layer_field()
    w: Vector[Int8] = layer_field(per="inputs", default=100)
    big: Vector[int] = layer_field(size=2, default=2**62)

    @layer_method
    def dot(self):
        return self.w @ self.inputs

    @layer_method
    def differences(self, image):
        return image[0] - image[1], TABLE[0] - TABLE[1]

    @layer_method(compile=False)
    def call(self, function, argument):
        return function(self, argument)


@pytest.fixture
def layer():
    layer = Layer[Unit](3)
    layer.inputs.connect(layer.x, full)
    return layer


def test_vectors_and_links_read_wide(engine, layer):
    assert layer.dot().tolist() == [30000] * 3
    assert (layer[0].w * layer[0].inputs).tolist() == [10000] * 3


def test_narrow_arguments_and_globals_read_wide_and_are_left_as_they_were(engine, layer):
    table = TABLE
    assert layer.differences(TABLE.copy())[0].tolist() == [-190, -190]
    assert TABLE is table


def test_a_vector_is_a_sequence(layer):
    w = layer[1].w
    w[:] = [1, 2, 3]
    w[-1] += 1
    w[:2] *= 5
    assert (len(w), list(w), list(reversed(w)), 4 in w) == (3, [5, 10, 4], [4, 10, 5], True)
    assert layer.w.tolist() == [100, 100, 100, 5, 10, 4, 100, 100, 100]


def test_links_are_live_both_ways(layer):
    inputs = layer[0].inputs
    layer.x = [1, 2, 3]
    inputs[2] = 9
    layer[1].inputs += 1
    assert list(inputs) == layer.x.tolist() == [2, 3, 10]


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("unit.w[3]", IndexError, "Unit.w: index 3 is out of range for length 3"),
        ("unit.inputs[-4] = 1", IndexError, "Unit.inputs: index -4"),
        ("unit.w[1.0]", TypeError, "must be an integer"),
        ("unit.w[1.0] = 1", TypeError, "must be an integer"),
        ("unit.w = [1]", ValueError, "expected length 3, got 1"),
        ("unit.w = [1, 2, 300]", OverflowError, "300 does not fit"),
        ("unit.w += unit.inputs", OverflowError, "200 does not fit"),
        ("unit.w /= 3", ValueError, "does not fit"),
        ("unit.inputs[0] = 0.5", ValueError, "does not fit"),
        ("unit.w @ unit.big", ValueError, "expected length 3, got 2"),
        ("unit.big * 2", OverflowError, "64 bits"),
        ("unit.big.sum()", OverflowError, "64 bits"),
        ("unit.big @ unit.big", OverflowError, "64 bits"),
        ("unit.big << 2", OverflowError, "64 bits"),
        ("unit.big ** 10**9", OverflowError, "64 bits"),
    ],
)
def test_a_bad_use_raises_and_changes_nothing(layer, statement, error, words):
    with pytest.raises(error, match=words):
        exec(statement, {"unit": layer[0]})
    assert set(layer.w) == set(layer.x) == {100}


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a.mean() + a.std() + a.max(),
        lambda a: np.concatenate([[1], a]),
        lambda a: np.linalg.norm(a - a[::-1]),
        lambda a: np.where(a > 4, a, -a),
        lambda a: np.sort(a)[1:] @ a[np.argsort(a)][:2],
        lambda a: np.clip(a, 2, 6, out=np.zeros(3, int)),
        lambda a: np.outer(a, a).T.cumsum(),
    ],
)
def test_numpy_works_on_vectors_and_arguments_in_python(layer, function):
    values = np.array([5, 1, 120])
    layer.w = np.tile(values, 3)
    with interpreted():
        of_vector = layer.call(lambda unit, _: function(unit.w), None)
        of_argument = layer.call(lambda _, array: function(array), values.astype(np.int8))
    assert np.allclose(of_vector[0], function(values)) and np.allclose(of_argument[0], function(values))


@pytest.mark.filterwarnings("error")
def test_a_generator_shuffles_vectors_and_arguments(layer):
    argument, layer.w = np.arange(8), np.arange(9)
    layer[:1].call(lambda _, array: np.random.default_rng(0).shuffle(array), argument)
    np.random.default_rng(0).shuffle(layer[0].w)
    assert np.array_equal(argument, np.random.default_rng(0).permutation(8))
    assert np.array_equal(layer.w[:3], np.random.default_rng(0).permutation(3))


def test_a_method_writes_to_an_array_argument_with_checks(layer):
    target = np.zeros(3, np.int8)
    layer.call(lambda unit, array: np.copyto(array, unit.w), target)
    with pytest.raises(OverflowError):
        layer.call(lambda unit, array: np.add(array, unit.w, out=array), target)
    assert target.tolist() == [100] * 3
