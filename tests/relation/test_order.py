"""Wrapped neighbours keep their places, and a relation is one set of pairs."""

import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, sparse

from jlayer_py import (
    Layer,
    Links,
    Relation,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    same,
    synchronous,
)
from tests.relation.units import Port, by_offset, every_pair, layout_of, links_of, near, wired


@layer_unit
class Site:
    u: float = layer_field()
    near: Links[float] = layer_field()

    @layer_method
    def copy_left(self):
        left, _ = self.near
        self.u = left

    @layer_method
    def correlate(self, kernel):
        return kernel @ self.near


def test_the_left_neighbour_comes_first_at_the_ends_of_a_ring(engine):
    ring = Layer[Site](5)
    ring.near.connect(ring.u, neighbors(diagonal=False, wrap=True))
    ring.u = [1, 2, 3, 4, 5]
    synchronous(ring).copy_left()
    assert ring.u.tolist() == [5, 1, 2, 3, 4]


@pytest.mark.parametrize(("shape", "radius"), [((6,), 1), ((70,), 20), ((5, 7), 1), ((8, 9), 3)])
def test_a_kernel_on_a_torus_is_scipys_correlation(engine, shape, radius):
    rng, torus = np.random.default_rng(0), Layer[Site](shape)
    kernel = rng.integers(9, size=[2 * radius + 1] * len(shape)).astype(float)
    torus.u = rng.integers(9, size=shape)
    torus.near.connect(torus.u, neighbors(diagonal=True, radius=radius, wrap=True) | same)
    assert np.array_equal(torus.correlate(kernel.ravel()), ndimage.correlate(torus.u, kernel, mode="wrap"))


def uneven(x, y):
    return (sum(x) + 2 * sum(y)) % 5 != 0


@settings(max_examples=150)
@given(st.data(), st.booleans(), st.integers(1, 3) | st.integers(1, 20))
def test_links_and_cells_follow_their_offsets_in_every_layout(data, diagonal, radius):
    sides = data.draw(st.sampled_from([[45], [8, 8], [4, 4, 4]]))
    shape = tuple(data.draw(st.integers(1, side)) for side in sides)
    wrap = [data.draw(st.sampled_from([True, True, False])) for _ in shape]
    grid, close = neighbors(diagonal=diagonal, radius=radius, wrap=wrap), near(shape, diagonal, radius, wrap)
    inner = near(shape, False, 1, False)
    relation, contains = data.draw(
        st.sampled_from(
            [
                (grid.T, close),
                (same | grid, lambda x, y: close(x, y) or x == y),
                (grid & uneven | same, lambda x, y: close(x, y) and uneven(x, y) or x == y),
                (others & grid & ~neighbors(diagonal=False), lambda x, y: close(x, y) and not inner(x, y)),
                (neighbors(diagonal=False) | grid, close),
            ]
        )
    )
    ports = Layer[Port](shape)
    with interpreted():
        layer = wired(shape, relation)
        ports.out.associate(ports.inp, relation)
    assert links_of(layer) == by_offset(shape, contains, wrap)

    count = len(layer)
    matrix = layer.input.to_matrix() * (1 + np.arange(count * count).reshape(count, count))
    for form in (matrix, sparse.csr_array(matrix)):
        layer.weight = ports.out = 0
        layer.weight = ports.out = form
        rows = [matrix[x, row].tolist() for x, row in enumerate(links_of(layer))]
        assert [list(unit.weight) for unit in layer] == [list(unit.out) for unit in ports] == rows
    table = layer.weight.to_matrix(sparse=True)
    assert table.has_canonical_format and np.array_equal(table.toarray(), matrix)
    senders = by_offset(shape, lambda x, y: contains(y, x), wrap)
    assert [list(unit.inp) for unit in ports] == [matrix[row, y].tolist() for y, row in enumerate(senders)]


def test_a_union_with_anything_else_is_in_the_order_of_the_sources():
    with interpreted():
        layer = wired((7,), neighbors(diagonal=False, wrap=True) | (lambda x, y: y == (3,)))
    assert links_of(layer)[0] == [1, 3, 6]


def test_a_wide_ring_needs_no_index_for_each_link():
    assert layout_of(wired((500,), neighbors(diagonal=False, radius=100, wrap=True))) == "contiguous runs"


@pytest.mark.parametrize(
    ("wrap", "error", "words"),
    [
        ([True], ValueError, "one flag in wrap for each axis"),
        ((True, 1), TypeError, "wrap must be True or False"),
    ],
)
def test_bad_flags_are_refused(wrap, error, words):
    with pytest.raises(error, match=words):
        wired((3, 3), neighbors(diagonal=True, wrap=wrap))


def test_a_random_relation_joined_with_its_transpose_is_symmetric(engine):
    rng = np.random.default_rng(0)
    drawn = Relation(lambda x, y: rng.random() < 0.1)
    matrix = wired((50,), drawn | drawn.T).input.to_matrix()
    assert np.array_equal(matrix, matrix.T) and 0.16 < matrix.mean() < 0.22
    assert not wired((50,), drawn & ~drawn).input.to_matrix().any()


def test_a_predicate_is_asked_once_about_each_pair():
    class Counting:
        asked = collections.Counter()

        def contains(self, x, y):
            self.asked[x, y] += 1
            return uneven(x, y)

    source = Counting()
    with interpreted():
        layer = wired((3, 4), (neighbors(diagonal=True) & source) | (Relation(source).T & ~Relation(source)))
    close = near((3, 4), True, 1, False)
    assert set(source.asked.values()) == {1}
    assert links_of(layer) == every_pair((3, 4), lambda x, y: close(x, y) if uneven(x, y) else uneven(y, x))
