"""Layers made from graphs, and weights to and from graphs and matrices."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from jlayer_py import Layer, full, neighbors, nodes, others
from jlayer_py.storage import layouts
from tests.relation.units import Node, links_of, numbered, wired

CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
LABELS = [
    [0, 1, 2, 3],
    [1, 2, 3, 4],
    list("abcd"),
    [(0, 0), (0, 1), (1, 0), (1, 1)],
    [1, "1", (1,), frozenset([1])],
]


def weighted(graph):
    layer = wired(graph, graph)
    layer.weight = graph
    return layer


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("cls", CLASSES)
def test_results_follow_labels_and_not_the_order_of_insertion(engine, cls, labels):
    a, b, c, isolated = labels
    graph = cls()
    graph.add_weighted_edges_from([(c, a, 5), (a, b, 1)])
    graph.add_node(isolated)
    layer = weighted(graph)
    layer.value = {a: 1, b: 10, c: 100, isolated: 1000}
    expected = [500, 1, 0, 0] if graph.is_directed() else [510, 1, 5, 0]
    assert dict(zip(nodes(layer), layer.total())) == dict(zip(labels, expected))
    assert np.array_equal(layer.weight.to_matrix(), nx.to_numpy_array(graph, nodes(layer)).T)
    back = layer.weight.to_networkx()
    assert set(back) == set(labels)
    assert set(back.edges(data="weight")) == set(graph.to_directed().edges(data="weight"))


@pytest.mark.parametrize("dtype", [int, np.int32, float])
def test_node_k_is_unit_k_when_the_nodes_count_from_zero(dtype):
    graph = nx.DiGraph(list(np.array([(2, 0), (0, 1)], dtype)))
    assert nodes(Layer[Node](graph)) == [0, 1, 2]
    assert links_of(wired(graph, graph)) == links_of(wired(3, graph)) == [[2], [0], []]


def test_other_labels_keep_the_graphs_order():
    assert nodes(Layer[Node](nx.Graph([(3, 1), (1, 2)]))) == [3, 1, 2]
    assert nodes(Layer[Node](nx.path_graph("cab"))[1:]) == ["a", "b"]


def test_the_nodes_of_a_plain_layer_are_its_indices():
    assert nodes(Layer[Node](2)) == [0, 1]
    assert nodes(Layer[Node]((1, 2))) == [(0, 0), (0, 1)]


def test_parallel_edges_make_one_link_with_the_sum_of_their_weights():
    graph = nx.MultiGraph()
    graph.add_weighted_edges_from([(0, 1, 2), (0, 1, 3), (1, 2, 4), (0, 2, 4)])
    layer = weighted(graph)
    assert links_of(layer) == [[1, 2], [0, 2], [0, 1]]
    assert layer.weight.to_matrix().tolist() == [[0, 5, 4], [5, 0, 4], [4, 4, 0]]


def test_a_self_loop_is_one_link_and_a_missing_weight_is_one():
    graph = nx.path_graph(3)
    graph.add_edge(1, 1, weight=5)
    assert weighted(graph).weight.to_matrix().tolist() == [[0, 1, 0], [1, 5, 1], [0, 1, 0]]


def test_an_edge_of_weight_zero_is_still_a_link():
    layer = weighted(nx.Graph([(0, 1, {"weight": 0})]))
    assert links_of(layer) == [[1], [0]]
    assert list(layer.weight) == [0, 0]


def test_a_graph_may_leave_units_out_or_name_labelled_units_by_index():
    layer = numbered(nx.empty_graph("abc"))
    for graph in (nx.DiGraph([("c", "a")]), nx.DiGraph([(2, 0)])):
        layer.input.connect(layer.value, graph)
        assert links_of(layer) == [[2], [], []]


@pytest.mark.parametrize("cls", CLASSES)
def test_a_graph_can_join_two_layers(cls):
    graph = cls([("q", "a"), ("p", "b"), ("q", "b")])
    assert links_of(wired(nx.empty_graph("ab"), graph, nx.empty_graph("pq"))) == [[1], [0, 1]]


def test_links_between_layers_of_different_shapes_survive_a_trip_through_networkx():
    layer = wired(3, [[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]], (2, 2))
    assert links_of(wired(3, layer.input.to_networkx(), (2, 2))) == [[0, 3], [], [1, 2]]


@pytest.mark.parametrize(
    "shape, relation",
    [
        (5, full),
        (450, others),
        ((6, 7), neighbors(diagonal=True, wrap=True)),
        (30, nx.gnm_random_graph(30, 70, seed=1, directed=True)),
        (3, ~full),
    ],
)
def test_every_form_of_weights_gives_the_same_matrix(monkeypatch, shape, relation):
    monkeypatch.setattr(layouts, "BLOCK_LINKS", 100)
    layer = wired(shape, relation)
    related = layer.input.to_matrix() != 0
    matrix = related * np.random.default_rng(0).integers(-3, 4, related.shape)
    flat = [matrix[x, y] for x, row in enumerate(links_of(layer)) for y in row]
    forms = [matrix, np.asfortranarray(matrix, np.float32), flat, sparse.coo_array(matrix)]
    if len(layer) < 100:
        forms += [matrix.tolist(), nx.from_numpy_array(matrix.T, create_using=nx.DiGraph)]
    for form in forms:
        layer.weight = 9
        assert np.array_equal(layer.weight.to_matrix(), 9 * related)
        layer.weight = form
        assert np.array_equal(layer.weight.to_matrix(), matrix)
        assert np.array_equal(layer.weight.to_matrix(sparse=True).toarray(), matrix)


def test_repeated_entries_of_a_narrow_sparse_matrix_are_summed_exactly_and_left_alone():
    matrix = sparse.coo_array((np.array([100, 100], np.int8), ([0, 0], [1, 1])), (2, 2))
    layer = wired(2, others)
    layer.weight = matrix
    assert list(layer.weight) == [200, 0]
    assert matrix.data.tolist() == [100, 100]


def test_an_exported_matrix_is_a_snapshot():
    layer = wired(2, others)
    matrix = layer.weight.to_matrix(sparse=True)
    matrix.data[:] = 0
    matrix.eliminate_zeros()
    assert layer.weight.to_matrix().tolist() == [[0, 1], [1, 0]]
