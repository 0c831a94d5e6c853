"""A stencil that is too wide for a table of offsets gives the same links, in next to no memory."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from jlayer_py import (
    Layer,
    Links,
    interpreted,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    replicated,
    same,
    shuffled,
    stencil,
    synchronous,
)
from jlayer_py.compiler import passes
from jlayer_py.saving.digest import links_digest
from jlayer_py.storage.layouts import Csr
from tests.compiler.support import defined, passes_without
from tests.relation.units import Port, by_offset, layout_of, links_of, near, peak_bytes, wired


@settings(max_examples=120)
@given(st.data())
def test_combinations_of_neighbours_are_those_of_testing_every_pair(grid_layout, data):
    sides = data.draw(st.sampled_from([[20], [9, 9], [4, 4, 5]]))
    shape = tuple(data.draw(st.integers(1, side)) for side in sides)
    flags = st.tuples(*[st.booleans()] * len(shape))
    options = [data.draw(st.tuples(st.booleans(), st.integers(1, 6), flags)) for _ in range(2)]
    a, b = (neighbors(diagonal=d, radius=r, wrap=w) for d, r, w in options)
    f, g = (near(shape, *option) for option in options)
    wrap, either = options[0][2], np.logical_or(options[0][2], options[1][2])
    relation, contains, order = data.draw(
        st.sampled_from(
            [
                (a, f, wrap),
                (a | same, lambda x, y: f(x, y) or x == y, wrap),
                (a - b, lambda x, y: f(x, y) and not g(x, y), wrap),
                (a | b, lambda x, y: f(x, y) or g(x, y), either),
                (a & b, lambda x, y: f(x, y) and g(x, y), either),
                (~(~a | b), lambda x, y: f(x, y) and not g(x, y), [False] * len(shape)),
            ]
        )
    )
    layer, rows = wired(shape, relation), by_offset(shape, contains, order)
    assert layout_of(layer) == grid_layout
    assert links_of(layer) == rows
    assert layer.total().ravel().tolist() == list(map(sum, rows))
    layout, degrees = layer._jl_span.store.wirings["input"].layout, list(map(len, rows))
    assert np.diff(layout.ptr).tolist() == degrees
    assert (layout.min_degree, layout.max_degree, layout.total) == (min(degrees), max(degrees), sum(degrees))
    assert links_digest(layout) == links_digest(Csr(layout.ptr, layout.indices(0, len(rows)), len(rows)))


@layer_unit
class Cell:
    u: int = layer_field(default=0)
    near: Links[int] = layer_field()
    peers: Links["Cell"] = layer_field()

    @layer_method
    def total(self):
        return sum(self.near)

    @layer_method
    def blur(self):
        self.u = sum(self.near) % 1009

    @layer_method
    def second_hand(self):
        total = 0
        for peer in self.peers:
            for i in range(min(len(peer.near), len(self.near))):
                total += peer.near[i] * self.near[i] - self.peers[0].near[-1]
        return total

    @layer_method
    def jitter(self, rng):
        self.u = (self.u * self.near[0] + (rng.random() < 0.5)) % 1009


def cells(shape, relation):
    layer = Layer[Cell](shape)
    layer.u = np.random.default_rng(0).integers(99, size=shape)
    layer.near.connect(layer.u, relation)
    return layer


BOX = neighbors(diagonal=True, radius=10)


@pytest.mark.parametrize(
    "relation",
    [
        BOX,
        BOX | same,
        BOX - neighbors(diagonal=True, radius=3),
        neighbors(diagonal=False, radius=10),
        neighbors(diagonal=True, radius=10, wrap=True),
        neighbors(diagonal=False, radius=10, wrap=(True, False, True)) | same,
        stencil(np.ones((21, 21, 21)), "constant"),
        stencil(np.ones((21, 21, 21)), "reflect"),
    ],
)
def test_a_wide_stencil_is_connected_in_a_few_megabytes(relation):
    layer = Layer[Cell]((40, 40, 40))
    assert peak_bytes(lambda: layer.near.connect(layer.u, relation)) < 5e6
    assert layout_of(layer, "near") == "wide grid stencil"


def test_a_narrow_stencil_on_a_long_axis_takes_no_memory_for_each_position():
    layer = Layer[Cell](10**6)
    assert peak_bytes(lambda: layer.near.connect(layer.u, neighbors(diagonal=True, wrap=True))) < 1e5


@pytest.mark.parametrize("mode", ["constant", "wrap"])
@pytest.mark.parametrize(("shape", "radius"), [((14, 15, 16), 6), ((1100, 36), 16)])
def test_a_wide_box_on_threads_is_scipys_correlation(four_cores, shape, radius, mode):
    layer = cells(shape, neighbors(diagonal=True, radius=radius, wrap=mode == "wrap") | same)
    expected = np.array(layer.u)
    for axis in range(len(shape)):
        expected = ndimage.correlate1d(expected, np.ones(2 * radius + 1), axis, mode=mode)
    assert layout_of(layer, "near") == "wide grid stencil"
    assert np.array_equal(layer.total(), expected)
    synchronous(layer).blur()
    assert np.array_equal(layer.u, expected % 1009)


@layer_program
def corners(layer):
    layer.blur()
    return sum(layer[0, 0].near) + 1000 * sum(layer[-1, 2].near)


def exercised(relation):
    layer, rng = cells((5, 12), relation), np.random.default_rng(0)
    layer.peers.connect(layer, neighbors(diagonal=False, radius=2))
    layer.jitter(rng)
    shuffled(layer, rng).blur()
    return layer.second_hand().tolist(), corners(layer), layer.u.tolist()


@pytest.mark.parametrize(
    "relation",
    [
        neighbors(diagonal=True, radius=3, wrap=(False, True)),
        replicated(neighbors(diagonal=True, radius=2)),
        stencil(np.ones((2, 3)), "constant"),
    ],
)
def test_other_units_links_programs_and_draws_agree_with_the_interpreter(grid_layout, relation):
    with interpreted():
        expected = exercised(relation)
    assert exercised(relation) == expected


SUMMING = """
@layer_unit
class Summing:
    u: int = layer_field(default=0)
    near: Links[int] = layer_field()

    @layer_method
    def total(self):
        return sum(self.near)
"""


@pytest.mark.parametrize("without", ["rows", "speculate", "drop_checks", "all"])
def test_absent_links_need_no_optional_pass(grid_layout, monkeypatch, without):
    monkeypatch.setattr(passes, "in_order", passes_without(without))
    names = {
        "layer_unit": layer_unit,
        "layer_field": layer_field,
        "layer_method": layer_method,
        "Links": Links,
    }
    layer = Layer[defined(SUMMING, **names)["Summing"]]((6, 9))
    layer.u = np.arange(54).reshape(6, 9)
    layer.near.connect(layer.u, stencil(np.ones((3, 4)), "constant"))
    assert np.array_equal(layer.total(), ndimage.correlate(layer.u, np.ones((3, 4)), mode="constant"))


def test_cells_are_associated_by_a_wide_stencil(grid_layout):
    ports, shape = Layer[Port]((4, 5)), (4, 5)
    ports.out.associate(ports.inp, neighbors(diagonal=True, wrap=True))
    matrix = (
        np.arange(400).reshape(20, 20) * wired(shape, neighbors(diagonal=True, wrap=True)).input.to_matrix()
    )
    ports.out = matrix
    assert np.array_equal(ports.receive().ravel(), matrix.sum(axis=0))
