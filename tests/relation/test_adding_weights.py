import numpy as np
import pytest
import scipy.sparse

from jlayer_py import Layer, Links, UInt8, Vector, layer_field, layer_unit, others


@layer_unit
class Unit:
    x: int = layer_field()
    input: Links[int] = layer_field()
    weight: Vector[UInt8] = layer_field(per="input", default=10)


def test_a_matrix_can_be_added_to_weights_and_the_sum_is_checked():
    layer = Layer[Unit](3)
    layer.input.connect(layer.x, others)
    change = np.array([[0, 1, -2], [3, 0, 0], [0, -5, 0]])
    layer.weight += change
    layer.weight -= scipy.sparse.csr_array(2 * change)
    layer.weight += 1
    assert layer.weight.tolist() == [10, 13, 8, 11, 11, 16]
    with pytest.raises(OverflowError):
        layer.weight += 4 * change
    with pytest.raises(ValueError, match="no link"):
        layer.weight += np.eye(3, dtype=int)
    assert layer.weight.tolist() == [10, 13, 8, 11, 11, 16]
