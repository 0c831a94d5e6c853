"""A relation means testing every pair in plain Python, whichever layout stores the answer."""

import math
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from jlayer_py import (
    Layer,
    Links,
    Relation,
    full,
    interpreted,
    layer_field,
    layer_unit,
    neighbors,
    others,
    same,
)
from jlayer_py.relation import predicate
from jlayer_py.relation.algebra import Rule
from jlayer_py.storage.layouts import Csr, Runs, Stencil, Zones
from tests.relation.units import Port, by_offset, every_pair, layout_of, links_of, near, wired

SIDES = {1: 40, 2: 8, 3: 4, 4: 3}


def shapes(dimensions):
    return st.tuples(*[st.integers(1, SIDES[dimensions])] * dimensions)


any_shape = st.integers(1, 4).flatmap(shapes)


@st.composite
def relations(draw, x_shape, y_shape, depth=2):
    """A relation, and a plain function that means the same."""
    kinds = ["built-in", "table"] + ["neighbors"] * 2 * (len(x_shape) == len(y_shape))
    kind = draw(st.sampled_from(kinds + ["&", "|", "~", "T"] * depth))
    if kind == "built-in":
        meanings = [(others, lambda x, y: x != y), (same, lambda x, y: x == y), (full, lambda x, y: True)]
        return draw(st.sampled_from(meanings))
    if kind == "neighbors":
        diagonal, radius = draw(st.booleans()), draw(st.integers(1, 3))
        wrap = x_shape == y_shape and draw(st.booleans())
        return neighbors(diagonal=diagonal, radius=radius, wrap=wrap), near(x_shape, diagonal, radius, wrap)
    if kind == "table":
        rng = np.random.default_rng(draw(st.integers(0, 99)))
        table = rng.random(x_shape + y_shape) < draw(st.sampled_from([0.05, 0.5, 0.97]))
        matrix = table.reshape(math.prod(x_shape), -1)
        graph = nx.DiGraph(np.argwhere(matrix)[::-1, ::-1].tolist())
        forms = [matrix, sparse.coo_array(matrix), graph, lambda x, y: table[x + y]]
        return Relation(forms[draw(st.integers(0, 3))]), lambda x, y: table[x + y]
    if kind == "T":
        r, f = draw(relations(y_shape, x_shape, depth - 1))
        return r.T, lambda x, y: f(y, x)
    r, f = draw(relations(x_shape, y_shape, depth - 1))
    if kind == "~":
        return ~r, lambda x, y: not f(x, y)
    s, g = draw(relations(x_shape, y_shape, depth - 1))
    if kind == "&":
        return r & s, lambda x, y: f(x, y) and g(x, y)
    return r | s, lambda x, y: f(x, y) or g(x, y)


def order_for(relation):
    """Wrapped neighbours have an order of their own, which `test_order.py` checks."""
    return sorted if "wrap=True" in repr(relation) else list


@st.composite
def cases(draw):
    x_shape = draw(any_shape)
    y_shape = draw(st.just(x_shape) | shapes(len(x_shape)) | any_shape)
    return x_shape, y_shape, *draw(relations(x_shape, y_shape))


@settings(max_examples=200)
@given(cases())
def test_any_combination_gives_the_links_of_testing_every_pair(case):
    x_shape, y_shape, relation, contains = case
    # Each drawn predicate would be a compilation of its own.
    with interpreted():
        links = links_of(wired(x_shape, relation, y_shape))
    assert list(map(order_for(relation), links)) == every_pair(x_shape, contains, y_shape)


@settings(max_examples=120)
@given(any_shape, st.booleans(), st.integers(1, 4) | st.integers(1, 30), st.booleans())
def test_neighbors_are_those_of_testing_every_pair(shape, diagonal, radius, wrap):
    layer = wired(shape, neighbors(diagonal=diagonal, radius=radius, wrap=wrap))
    assert links_of(layer) == by_offset(shape, near(shape, diagonal, radius, wrap), [wrap] * len(shape))


@settings(max_examples=60)
@given(cases())
def test_associated_ends_are_transposes(case):
    x_shape, y_shape, relation, contains = case
    a, b = Layer[Port](x_shape), Layer[Port](y_shape)
    with interpreted():
        a.out.associate(b.inp, relation)
    related = np.array([[contains(x, y) for y in np.ndindex(y_shape)] for x in np.ndindex(x_shape)])
    cells = related * np.arange(1, related.size + 1).reshape(related.shape)
    a.out = cells
    listed = order_for(relation)
    assert [listed(unit.out) for unit in a] == [row[row > 0].tolist() for row in cells]
    assert [listed(unit.inp) for unit in b] == [column[column > 0].tolist() for column in cells.T]
    assert np.array_equal(b.inp.to_matrix(), cells.T)


def is_before(x, y):
    return y < x


def test_predicates_and_matrices_combine_on_either_side(engine):
    ring, upper = neighbors(diagonal=True, wrap=True), np.triu(np.ones((4, 4)))
    assert links_of(wired(4, is_before & ring)) == [[], [0], [1], [2, 0]]
    assert links_of(wired(4, ring & Relation(is_before).T)) == [[3, 1], [2], [3], []]
    assert links_of(wired(4, upper & ring)) == [[3, 1], [2], [3], []]
    assert links_of(wired(4, sparse.eye_array(4) | ~ring)) == [[0, 2], [1, 3], [0, 2], [1, 3]]


@pytest.mark.parametrize("batch", [1, 7, 40])
def test_a_predicates_links_do_not_depend_on_how_its_pairs_are_batched(engine, monkeypatch, batch):
    monkeypatch.setattr(predicate, "_PAIRS_AT_ONCE", batch)
    assert links_of(wired(9, others & is_before)) == every_pair((9,), is_before)


class Stored(Rule):
    """Stores the given links in the given layout, whatever would have been chosen."""

    def __init__(self, rows, name):
        self.rows, self.name = rows, name

    def layout(self, ends):
        ptr = np.cumsum([0, *map(len, self.rows)])
        index, units = np.concatenate(self.rows).astype(np.int64), len(self.rows)
        if self.name == "CSR":
            return Csr(ptr, index, units)
        owner = np.repeat(np.arange(units), np.diff(ptr))
        if self.name == "grid stencil":
            return Stencil(Zones(ends.x.shape, ends.x.shape), ptr, index - owner)
        starts = np.flatnonzero((np.diff(index, prepend=-2) != 1) | (np.diff(owner, prepend=-1) != 0))
        run_ptr = np.searchsorted(owner[starts], np.arange(units + 1))
        return Runs(run_ptr, index[starts], np.diff(starts, append=len(index)), units)


@pytest.mark.parametrize("wrap", [False, True])
def test_results_do_not_depend_on_the_layout(engine, wrap):
    shape = (6, 21)
    rows = by_offset(shape, near(shape, True, 1, wrap), [wrap, wrap])
    weights = np.random.default_rng(0).integers(-9, 10, (len(rows), len(rows)))
    expected = list(range(len(rows)))
    for x, row in enumerate(rows):
        for y in row:
            expected[x] = (3 * expected[x] + weights[x, y] * expected[y]) % 1009
    forced = [Stored(rows, name) for name in ("CSR", "grid stencil", "contiguous runs")]
    for relation in [neighbors(diagonal=True, wrap=wrap), *forced]:
        layer = wired(shape, relation)
        assert layout_of(layer) == getattr(relation, "name", "grid stencil")
        matrix = weights * layer.input.to_matrix()
        layer.weight = matrix
        assert np.array_equal(layer.total().ravel(), matrix @ np.arange(len(rows)))
        layer.absorb()
        assert layer.value.ravel().tolist() == expected


def differs(x, y):
    return x[0] != y[0] or x[1] != y[1]


def touches(x, y):
    return abs(x[0] - y[0]) + abs(x[1] - y[1]) == 1


def test_the_layout_follows_the_result_and_not_the_spelling(engine):
    for relation in (others, differs, 1 - np.eye(64)):
        assert layout_of(wired((8, 8), relation)) == "contiguous runs"
    for relation in (neighbors(diagonal=False), touches, nx.grid_2d_graph(8, 8)):
        assert layout_of(wired((8, 8), relation)) == "grid stencil"
    assert layout_of(wired(64, nx.gnm_random_graph(64, 200, seed=0))) == "CSR"


def test_a_grid_with_one_link_missing_is_not_taken_for_a_stencil():
    graph = nx.grid_2d_graph(40, 40)
    graph.remove_edge((20, 20), (20, 21))
    expected = nx.to_scipy_sparse_array(graph, list(np.ndindex(40, 40)))
    assert (wired((40, 40), graph).input.to_matrix(sparse=True) != expected).nnz == 0


@layer_unit
class Bare:
    value: bool = layer_field(default=False)
    input: Links[bool] = layer_field()


def test_a_large_grid_is_connected_with_no_memory_for_each_link():
    layer = Layer[Bare]((2048, 2048))
    tracemalloc.start()
    layer.input.connect(layer.value, neighbors(diagonal=True, wrap=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(layer.input) == 8 * 2048**2
    assert peak < 1e6


def test_large_sparse_relations_never_visit_every_pair():
    n = 400_000
    layer = Layer[Bare](n)
    layer.input.connect(layer.value, neighbors(diagonal=True, radius=5000, wrap=True))
    assert len(layer.input) == 10_000 * n
    scatter = sparse.csr_array((np.ones(n), np.random.default_rng(0).permutation(n), np.arange(n + 1)))
    layer.input.connect(layer.value, Relation(scatter).T)
    assert (layer.input.to_matrix(sparse=True) != scatter.T).nnz == 0
