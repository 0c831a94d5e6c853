import copy

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from jlayer_py import Layer
from tests.layer.units import Cell, Pair, grid

START = np.arange(12).reshape(3, 4) * 10


@pytest.fixture
def layer():
    layer = grid()
    layer.small = START
    return layer


@pytest.mark.parametrize(
    "expression",
    [
        "x * x",
        "200 - x",
        "-x // 7 % 3",
        "x / 4",
        "x @ x.T",
        "np.ones(3) @ x",
        "x @ sparse",
        "sparse @ x.T",
        "(x > 30) & (x != 50)",
        "x[1]",
        "x[:, ::-2]",
        "x[x > 40]",
        "x[[2, 0], [1, 1]]",
        "x.sum(axis=0)",
        "x.mean() + x.std() + x.argmax()",
        "x.cumsum()",
        "x.reshape(-1).astype(float)",
        "x.copy()",
        "copy.copy(x)",
        "np.asarray(x)",
        "np.array(list(x))",
        "np.array([x, x])",
        "np.tanh(x)",
        "np.where(x > 20, x, 0)",
        "np.stack([x, x])",
        "np.block([[x, x], [x, x]])",
        "np.add.reduceat(x, [0, 2], axis=1)",
        "np.add.reduceat(x, np.array([0, 2]))",
        "np.unique(x)",
        "np.linalg.norm(x)",
        "np.array([len(x), x.ndim, x.size, *x.shape, 30 in x, 31 in x])",
    ],
)
def test_a_narrow_field_reads_as_a_wide_array(layer, expression):
    scope = {"np": np, "copy": copy, "sparse": scipy.sparse.csr_array(np.eye(4, dtype=int))}
    ours, expected = (eval(expression, {**scope, "x": x}) for x in (layer.small, START))
    assert isinstance(ours, type(expected)) and ours.dtype == expected.dtype
    assert np.array_equal(ours, expected)


@pytest.mark.parametrize(
    "statement",
    [
        "x[...] = [1, 2, 3, 4]",
        "x[1, 2] = 5",
        "x[x > 40] -= 7",
        "x[:, 1:] = x[:, :-1]",
        "x += 3",
        "x //= 3",
        "x.fill(2)",
        "x[...] = -x; x.sort(axis=0)",
        "np.clip(x, 20, 50, out=x)",
        "np.add(x, 1, out=x, where=x > 50)",
        "np.fill_diagonal(x, -1)",
        "np.add.at(x, ([0, 0], [1, 1]), 2)",
        "x[0] = np.random.default_rng(0).permutation(x[0])",
        "x[...] = np.random.default_rng(0).permutation(x)",
        "x[1:] += 1",
    ],
)
@pytest.mark.parametrize("key", [None, np.s_[::-1, :]], ids=["layer", "selection"])
def test_writes_act_as_on_an_array(layer, statement, key):
    expected = START.copy()
    exec(statement, {"np": np, "x": expected[key] if key else expected})
    exec(statement, {"np": np, "x": layer[key].small if key else layer.small})
    assert np.array_equal(layer.small, expected)


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("layer.small += 20", OverflowError, "130 does not fit Int8"),
        ("layer.small /= 4", ValueError, "2.5 does not fit"),
        ("np.add.at(layer.small, (0, 0), 0.5)", ValueError, "0.5 does not fit"),
        ("layer.small = np.ones((4, 3))", ValueError, r"expected values of shape \(3, 4\), got \(4, 3\)"),
        ("layer.small = [[1, 2], [3]]", ValueError, "differ in length"),
        ("layer.small.val = 1", AttributeError, "no member 'val'"),
        ("layer.small * 2**60", OverflowError, "64 bits"),
    ],
)
def test_a_bad_write_changes_nothing(layer, statement, error, words):
    with pytest.raises(error, match=words):
        exec(statement, {"np": np, "layer": layer})
    assert np.array_equal(layer.small, START)


def test_the_proxy_is_live_and_what_comes_out_is_a_snapshot(engine):
    layer, history = Layer[Cell](2), []
    x = layer.x
    for _ in range(3):
        history.append((layer.bump(), x.copy(), np.asarray(x), x[:]))
    assert np.array(history)[:, :, 0].tolist() == [[1] * 4, [2] * 4, [3] * 4]


def test_a_thousand_narrow_ones_sum_to_a_thousand():
    ones = Layer[Cell](1000).small
    assert ones @ ones == ones.sum() == 1000


def test_a_field_can_be_copied_into_a_narrow_array(layer):
    target = np.zeros((3, 4), np.int8)
    np.copyto(target, layer.small)
    assert np.array_equal(target, START)


def test_vectors_and_indices_have_one_more_axis(layer):
    layer.v = [1, 2]
    layer[1:, 0].v[:, 1] = [8, 9]
    assert layer.v.shape == (3, 4, 2) and layer.v[:, 0].tolist() == [[1, 2], [1, 8], [1, 9]]
    assert np.array_equal(layer.ix, np.indices((3, 4)).transpose(1, 2, 0))
    assert layer[2, 1:3].ix.tolist() == [[2, 1], [2, 2]]


def test_a_record_field_has_a_field_layer_for_each_member():
    layer = Layer[Cell](3)
    layer.pair = Pair(1, 0.5)
    layer.pair.a += [0, 1, 2]
    layer.pair.size[2] = 4
    layer.pair[0] = np.array([(7, 1.5)], [("a", "i1"), ("size", "f4")])[0]
    assert [layer.pair[i] for i in range(3)] == [Pair(7, 1.5), Pair(2, 0.5), Pair(3, 4)]
    assert (layer.pair == Pair(2, 0.5)).tolist() == (~(layer.pair != layer[::-1].pair)).tolist() == [0, 1, 0]
    layer.pair = layer[::-1].pair
    with pytest.raises(OverflowError):
        layer.pair = [Pair(0, 0), Pair(0, 0), Pair(300, 0)]
    assert layer.pair.copy().tolist() == [(3, 4), (2, 0.5), (7, 1.5)]


@pytest.mark.parametrize("labels", ["abc", range(3)])
def test_a_dict_writes_by_label(labels):
    layer = Layer[Cell](nx.path_graph(labels))
    layer.x = {labels[2]: 5, labels[0]: 1}
    layer.x = {}
    layer.v = {labels[1]: (1, 2)}
    layer.pair = {labels[1]: Pair(3, 1)}
    with pytest.raises(KeyError, match="no node 'z'"):
        layer.x = {labels[1]: 9, "z": 1}
    assert (layer.x.tolist(), layer.v[1].tolist(), layer.pair.a.tolist()) == ([1, 0, 5], [1, 2], [0, 3, 0])


def test_matplotlib_draws_a_field(layer):
    from matplotlib.figure import Figure

    assert np.array_equal(Figure().subplots().imshow(layer.small).get_array(), START)
