"""`replicated` is the inner relation in blocks down the diagonal, and `a - b` is `a & ~b`."""

import collections
import math
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse

from jlayer_py import Layer, Relation, full, interpreted, load, neighbors, others, replicated, same, save
from jlayer_py.storage import memory
from tests.relation.test_properties import cases, order_for, relations
from tests.relation.units import (
    Node,
    Port,
    by_offset,
    every_pair,
    layout_of,
    links_of,
    near,
    peak_bytes,
    wired,
)

RING = neighbors(diagonal=True, wrap=True)


def in_copies(contains):
    return lambda x, y: x[0] == y[0] and contains(x[1:], y[1:])


@settings(max_examples=150)
@given(st.data(), cases().filter(lambda case: math.prod(case[0] + case[1]) < 600), st.integers(1, 3))
def test_any_combination_gives_the_links_of_testing_every_pair(data, case, copies):
    x_shape, y_shape = (copies, *case[0]), (copies, *case[1])
    r, f = replicated(case[2]), in_copies(case[3])
    s, g = data.draw(relations(x_shape, y_shape, 0))
    inner, h = data.draw(relations(case[1], case[0], 0))
    relation, contains = data.draw(
        st.sampled_from(
            [
                (r, f),
                (~r, lambda x, y: not f(x, y)),
                (r & s, lambda x, y: f(x, y) and g(x, y)),
                (s | r, lambda x, y: f(x, y) or g(x, y)),
                (s - r, lambda x, y: g(x, y) and not f(x, y)),
                (r - replicated(inner).T, lambda x, y: f(x, y) and not in_copies(h)(y, x)),
            ]
        )
    )
    with interpreted():
        links = links_of(wired(x_shape, relation, y_shape))
    assert list(map(order_for(relation), links)) == every_pair(x_shape, contains, y_shape)


@pytest.mark.parametrize(("shape", "radius"), [((3, 4, 5), 1), ((2, 40), 15), ((2, 3), 1)])
def test_wrapped_neighbours_keep_their_order(engine, grid_layout, shape, radius):
    ring = neighbors(diagonal=True, radius=radius, wrap=True)
    close, wrap = in_copies(near(shape[1:], True, radius, True)), [False] + [True] * (len(shape) - 1)
    for relation, contains in (
        (replicated(ring), close),
        (replicated(ring) | same, lambda x, y: close(x, y) or x == y),
        (replicated(ring) & replicated(others), close),
    ):
        layer, rows = wired(shape, relation), by_offset(shape, contains, wrap)
        assert links_of(layer) == rows
        assert layer.total().ravel().tolist() == list(map(sum, rows))


def test_replicas_nest():
    assert links_of(wired((2, 2, 2), replicated(replicated(others)))) == [[x ^ 1] for x in range(8)]


def test_a_predicate_is_asked_once_about_each_pair_of_one_copy():
    asked = collections.Counter()

    def before(x, y):
        asked[x, y] += 1
        return y < x

    for relation in (replicated(before), replicated(before) | replicated(before).T):
        asked.clear()
        with interpreted():
            wired((5, 3), relation)
        assert asked == {((x,), (y,)): 1 for x in range(3) for y in range(3)}


def test_many_replicas_need_no_index_for_each_link():
    ports = Layer[Port]((1000, 100))
    source, grids = Layer[Node]((1000, 100)), Layer[Port]((100, 50, 50))
    assert peak_bytes(lambda: ports.out.connect(source.value, replicated(others))) < 2e7
    assert (layout_of(ports, "out"), len(ports.out)) == ("contiguous runs", 9_900_000)
    source = Layer[Node](grids.shape)
    assert peak_bytes(lambda: grids.out.connect(source.value, replicated(RING))) < 1e5
    assert layout_of(grids, "out") == "grid stencil"
    assert grids._jl_span.store.wirings["out"].layout.zones.counts == (1, 3, 3)


def test_replicas_too_large_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**9)
    with pytest.raises(MemoryError, match="links would need 8.0 GB"):
        wired((1000, 1000), replicated(full))


@pytest.mark.parametrize(("x_shape", "y_shape"), [((3,), (3,)), ((2, 3), (3, 3)), ((2, 3), (2,))])
def test_layers_without_the_same_copies_are_refused(x_shape, y_shape):
    for relation in (replicated(full), replicated(same) | same):
        with pytest.raises(ValueError, match=r"needs layers of shape \(copies, ...\)"):
            wired(x_shape, relation, y_shape)


def stack_for(layer, copies):
    """Different weights on all the links of a layer, as a matrix for each copy."""
    links = layer.input.to_matrix()
    blocks = links.reshape(copies, len(links) // copies, copies, -1)[range(copies), :, range(copies)]
    return blocks * np.arange(1, blocks.size + 1).reshape(blocks.shape)


WIRINGS = [
    ((3, 4), replicated(others), None),
    ((3, 3), replicated(RING | same), None),
    ((3, 3), replicated(RING) | same, None),
    ((3, 2, 3), replicated(RING), None),
    ((3, 2), replicated(full), (3, 5)),
    ((3, 5), replicated(nx.star_graph(4)) - same, None),
]


@pytest.mark.parametrize(("shape", "relation", "source"), WIRINGS)
def test_weights_take_a_stack_or_one_matrix(engine, shape, relation, source):
    layer = wired(shape, relation, source)
    stack = stack_for(layer, 3)
    whole, alike = linalg.block_diag(*stack), linalg.block_diag(*[stack[1]] * 3)
    stacks = [stack, stack.tolist(), list(map(sparse.csr_array, stack)), whole, sparse.csr_array(whole)]
    graph = nx.DiGraph([(y, x, {"weight": stack[1, x, y]}) for x, y in np.argwhere(stack[1]).tolist()])
    singles = [stack[1], stack[1].tolist(), sparse.coo_array(stack[1]), graph]
    for form, matrix in [*((form, whole) for form in stacks), *((form, alike) for form in singles)]:
        layer.weight = 0
        layer.weight = form
        assert np.array_equal(layer.weight.to_matrix(), matrix)
        layer.weight += form
        assert np.array_equal(layer.total().ravel(), 2 * matrix @ np.arange(matrix.shape[1]))


def test_a_sparse_stack_and_an_exported_graph_are_taken():
    layer = wired((3, 4), replicated(others))
    stack = stack_for(layer, 3)
    layer.weight = sparse.coo_array(stack)
    graph, layer.weight = layer.weight.to_networkx(), 0
    layer.weight = graph
    assert np.array_equal(layer.weight.to_matrix(), linalg.block_diag(*stack))


def test_rows_of_links_are_still_taken():
    layer, rows = wired((2, 4), replicated(RING)), np.arange(16).reshape(2, 4, 2)
    layer.weight = rows
    layer[1].weight = -rows[1]
    assert layer.weight.tolist() == [*range(8), *range(-8, -16, -1)]


@pytest.mark.parametrize(("shape", "relation", "source"), WIRINGS)
def test_associated_cells_take_them_at_both_ends(engine, shape, relation, source):
    a, b = Layer[Port](shape), Layer[Port](source or shape)
    a.out.associate(b.inp, relation)
    stack = stack_for(wired(shape, relation, source), 3)
    a.out = stack
    b.inp += stack[0].T
    b.gain = stack.transpose(0, 2, 1)
    assert np.array_equal(a.out.to_matrix(), linalg.block_diag(*stack + stack[0]))
    assert np.array_equal(b.receive().ravel(), ((stack + stack[0]) * stack).sum(axis=1).ravel())


SHAPES = r"stack of matrices of shape \(2, 3, 3\), one matrix of shape \(3, 3\).*\(6, 6\), got "


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (np.zeros((3, 3, 3)), SHAPES + r"\(3, 3, 3\)"),
        (np.zeros((2, 2)), SHAPES + r"\(2, 2\)"),
        (sparse.eye_array(4), SHAPES + r"\(4, 4\)"),
        ([sparse.eye_array(3)] * 3, SHAPES + r"3 of shape \(3, 3\)"),
        (np.eye(3), r"no link \(unit 0, source 0\)"),
        ([np.zeros((3, 3)), np.eye(3)], r"no link \(unit \(1, 0\), source 0\)"),
        ([sparse.eye_array(3, k=1), sparse.eye_array(3)], r"no link \(unit \(1, 0\), source 0\)"),
        (np.eye(6, k=3), r"no link \(unit \(0, 0\), source \(1, 0\)\)"),
        (np.eye(3, k=1) / 2, "does not fit int"),
    ],
)
def test_bad_weights_are_refused_and_change_nothing(weights, words):
    layer = wired((2, 3), replicated(others))
    with pytest.raises(ValueError, match=words):
        layer.weight = weights
    assert layer.weight.tolist() == [1] * 12


def test_one_matrix_must_suit_every_copy():
    layer = wired((2, 3), replicated(others) - np.diag([0, 0, 0, 1, 0], k=1))
    layer.weight = np.eye(3, k=-1)
    with pytest.raises(ValueError, match=r"no link \(unit \(1, 0\), source 1\)"):
        layer.weight = np.eye(3, k=1)
    assert np.array_equal(layer.weight.to_matrix(), np.kron(np.eye(2), np.eye(3, k=-1)))


def test_weights_are_assigned_without_the_whole_matrix():
    layer = wired((300, 50), replicated(others))
    stack = np.random.default_rng(0).integers(9, size=(300, 50, 50)) * (1 - np.eye(50, dtype=int))
    for weights in (stack[0], stack):
        assert peak_bytes(lambda weights=weights: setattr(layer, "weight", weights)) < 5 * stack.nbytes
    assert np.array_equal(layer.total(), np.einsum("rxy,ry->rx", stack, np.array(layer.value)))


def test_replicas_are_pickled_and_saved(tmp_path):
    layer, other = wired((3, 5), replicated(RING)), wired((3, 5), replicated(nx.cycle_graph(5)))
    stack = stack_for(layer, 3)
    twin = pickle.loads(pickle.dumps(layer))
    twin.weight = stack
    save(tmp_path / "rings.npz", rings=twin)
    for target in (layer, other):
        load(tmp_path / "rings.npz", rings=target)
        assert np.array_equal(target.weight.to_matrix(), linalg.block_diag(*stack))


def is_before(x, y):
    return y < x


def test_subtracting_takes_pairs_away_on_either_side(engine):
    assert links_of(wired(4, RING - is_before)) == [[3, 1], [2], [3], []]
    assert links_of(wired(3, is_before - Relation(np.eye(3, k=-1)))) == [[], [], [0]]
    for matrix in (np.tri(3), sparse.csr_array(np.tri(3))):
        assert links_of(wired(3, matrix - same)) == [[], [0], [0, 1]]
