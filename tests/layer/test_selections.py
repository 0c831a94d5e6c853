import numpy as np
import pytest

from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, neighbors, shuffled, synchronous
from tests.layer.units import Cell, chain, grid

NUMBERS = np.arange(12).reshape(3, 4)
KEYS = [
    np.s_[1],
    np.s_[::-1, 1:3],
    np.s_[..., 0],
    np.s_[None, 1:],
    np.s_[[2, 0]],
    np.s_[[0, 2], [-1, 1]],
    np.ix_([2, 1], [0, 3]),
    NUMBERS % 3 == 0,
    [True, False, True],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_selection_holds_and_runs_the_units_that_numpy_would_pick(engine, key):
    layer, picked = grid(), NUMBERS[key]
    selection = layer[key]
    assert selection.shape == picked.shape and np.array_equal(selection.x, picked)
    assert [cell.x for cell in selection] == picked.ravel().tolist()
    expected = NUMBERS.copy()
    expected[key] = stamps = 100 + np.arange(picked.size).reshape(picked.shape)
    assert np.array_equal(selection.stamp(np.array([100])), stamps)
    assert np.array_equal(layer.x, expected)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_selections_compose(key):
    assert np.array_equal(grid()[::-1, ::-1][key][::-1].x, NUMBERS[::-1, ::-1][key][::-1])


def test_a_mask_may_come_from_a_field_and_is_read_once():
    layer = chain([5, 0, 7])
    selection = layer[layer.x > 0]
    selection.x = 0
    selection.x += [1, 2]
    assert layer.x.tolist() == [1, 0, 2]


def test_a_unit_listed_twice_runs_twice(engine):
    layer = chain([0, 0, 0])
    assert layer[[1, 0, 1]].bump().tolist() == [1, 1, 2]


def test_a_reversed_selection_reverses_who_sees_whom(engine):
    layer = chain([1, 1, 1, 1])
    layer[::-1].absorb()
    assert layer.x.tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize("key", [[], np.s_[2:2], [False] * 3], ids=str)
def test_an_empty_selection_runs_nothing(engine, key):
    layer = chain([1, 1, 1])
    assert layer[key].bump().shape == (0,) and layer[key].absorb() is None and layer[key].add(1) is None
    assert layer.x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("key", [3, [0, 3], [True, False], (0, 0), 0.5, "a"], ids=str)
def test_a_bad_index_is_an_index_error(key):
    with pytest.raises(IndexError):
        chain([1, 1, 1])[key]


def test_shuffled_takes_a_fresh_permutation_for_each_call(engine):
    selection, twin = shuffled(grid(), np.random.default_rng(5)), np.random.default_rng(5)
    for _ in range(3):
        stamps = selection.stamp(np.array([0]))
        assert stamps.shape == (3, 4) and np.array_equal(np.argsort(stamps, axis=None), twin.permutation(12))


def test_shuffled_keeps_each_layer_param_with_its_unit(engine):
    layer = grid()
    shuffled(layer[1:], 0).add(NUMBERS[1:])
    assert np.array_equal(layer.x, NUMBERS * [[1], [2], [2]])


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (synchronous, [1, 2, 2, 2]),
        (lambda layer: synchronous(layer)[2:], [1, 1, 2, 2]),
        (lambda layer: synchronous(layer[[1, 1, 2]]), [1, 3, 2, 1]),
        (lambda layer: synchronous(shuffled(layer, 1)), [1, 2, 2, 2]),
        (lambda layer: shuffled(synchronous(layer), 1), [1, 2, 2, 2]),
    ],
)
def test_synchronous_reads_the_values_from_before_the_call(engine, select, expected):
    layer = chain([1, 1, 1, 1])
    select(layer).absorb()
    assert layer.x.tolist() == expected
    layer.absorb()
    assert np.array_equal(layer.x, np.cumsum(expected))


def test_synchronous_reads_the_past_of_linked_units_but_its_own_present(engine):
    @layer_unit
    class Node:
        x: int = layer_field()
        near: Links["Node"] = layer_field()

        @layer_method
        def step(self):
            self.x *= 10
            self.x += sum(node.x for node in self.near)

    layer = Layer[Node](3)
    layer.near.connect(layer, neighbors(diagonal=False))
    layer.x = [1, 2, 3]
    synchronous(layer).step()
    assert layer.x.tolist() == [12, 24, 32]


def test_synchronous_refuses_a_write_through_links_and_changes_nothing(engine):
    layer = chain([1, 1, 1])
    with pytest.raises(ValueError, match="cannot write through links"):
        synchronous(layer).spill()
    assert [(cell.x, cell.calls) for cell in layer] == [(1, 0)] * 3
    layer.spill()
    assert layer.x.tolist() == [2, 2, 1]


@pytest.mark.parametrize("select", [shuffled, synchronous])
def test_only_a_layer_can_be_reordered(select):
    with pytest.raises(TypeError, match="takes a layer or a selection"):
        select(Layer[Cell](2).x)
