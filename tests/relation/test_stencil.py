"""`stencil` reads what `scipy.ndimage.correlate` does."""

import copy
import enum
import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from scipy import ndimage, sparse

from jlayer_py import (
    Float32,
    Layer,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_unit,
    load,
    neighbors,
    replicated,
    same,
    save,
    stencil,
    synchronous,
)
from jlayer_py.saving.digest import links_digest
from jlayer_py.storage.layouts import Csr
from tests.relation.units import Port, layout_of, links_of, numbered, wired

WRITABLE = ["wrap", "nearest", "reflect"]
each_mode = pytest.mark.parametrize("mode", [*WRITABLE, "constant"])


@layer_unit
class Pixel:
    u: int = layer_field(default=0)
    near: Links[int] = layer_field()
    weight: Vector[int] = layer_field(per="near", default=1)

    @layer_method
    def filtered(self):
        return self.weight @ self.near

    @layer_method
    def blur(self):
        self.u = sum(self.near) % 1009

    @layer_method
    def ends(self):
        return self.near[0] - 7 * self.near[-1] + 100 * self.near[1:].sum()

    @layer_method
    def bump(self):
        self.near += 1

    @layer_method
    def bump_each(self):
        for i in range(len(self.near)):
            self.near[i] += 1

    @layer_method
    def spread(self):
        self.near = self.weight

    @layer_method
    def spread_backwards(self):
        self.near[::-1] = self.weight

    @layer_method
    def restate(self):
        self.near = self.near

    @layer_method
    def poke(self, link):
        if self.u > 100:
            self.near[link] = 1


def image(shape, kernel, mode):
    """A layer of random numbers whose weights are the kernel's."""
    layer, kernel = Layer[Pixel](shape), np.asarray(kernel)
    layer.u = np.random.default_rng(0).integers(1, 99, shape)
    layer.near.connect(layer.u, stencil(kernel, mode))
    layer.weight = np.tile(kernel[kernel != 0], (*shape, 1))
    return layer


def random_kernel(shape):
    kernel = np.random.default_rng(1).integers(-2, 4, shape)
    kernel.flat[0] = 5
    return kernel


def sources(shape, footprint, mode):
    """For each unit, the source of each link or -1, found by padding the grid."""
    footprint, name = np.asarray(footprint), {"nearest": "edge", "reflect": "symmetric"}.get(mode, mode)
    padded = np.pad(
        np.arange(1, np.prod(shape) + 1).reshape(shape), [(k // 2, k) for k in footprint.shape], name
    )
    return np.array([[padded[tuple(x + at)] - 1 for at in np.argwhere(footprint)] for x in np.ndindex(shape)])


SIZES = [
    ((9,), (3,)),
    ((1,), (4,)),
    ((3,), (11,)),
    ((90,), (40,)),
    ((6, 17), (3, 3)),
    ((7, 5), (2, 4)),
    ((2, 3), (7, 8)),
    ((4, 1, 6), (3, 2, 3)),
    ((3, 4, 2, 5), (1, 3, 3, 2)),
]


@each_mode
@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_a_stencil_is_scipys_correlation(engine, grid_layout, shape, size, mode):
    layer = image(shape, kernel := random_kernel(size), mode)
    assert layout_of(layer, "near") == grid_layout
    assert np.array_equal(layer.filtered(), ndimage.correlate(layer.u, kernel, mode=mode))


@each_mode
@pytest.mark.parametrize(("shape", "size"), [*SIZES, ((2,), (21,))])
def test_links_matrices_and_digests_follow_the_padded_grid(grid_layout, shape, size, mode):
    layer = image(shape, kernel := random_kernel(size), mode)
    where = sources(shape, kernel, mode)
    read = np.append(layer.u, 0)[where]
    assert [list(unit.near) for unit in layer] == read.tolist()
    assert np.array_equal(layer.near, read.ravel()) and layer.near[0] == read[0, 0]
    assert np.array_equal(layer[-1:].near, read.reshape(shape[0], -1)[-1])

    weights, counts = np.zeros((2, len(layer), len(layer) + 1), int)
    np.add.at(weights, (np.arange(len(layer))[:, None], where), kernel[kernel != 0])
    np.add.at(counts, (np.arange(len(layer))[:, None], where), 1)
    for field, matrix in ((layer.weight, weights[:, :-1]), (layer.near, counts[:, :-1])):
        table, graph = field.to_matrix(sparse=True), field.to_networkx()
        assert np.array_equal(field.to_matrix(), matrix)
        assert table.has_canonical_format and np.array_equal(table.toarray(), matrix)
        assert np.array_equal(nx.to_numpy_array(graph).T, matrix)
        assert graph.number_of_edges() == np.count_nonzero(counts[:, :-1])

    layout = layer._jl_span.store.wirings["near"].layout
    assert links_digest(layout) == links_digest(Csr(layout.ptr, layout.indices(0, len(layer)), len(layer)))


@each_mode
def test_calls_keep_the_order_of_the_loop(engine, grid_layout, mode):
    layer = image((5, 6), kernel := random_kernel((3, 4)), mode)
    where, u = sources((5, 6), kernel, mode), np.append(layer.u, 0)
    read = u[where]
    assert np.array_equal(layer.ends().ravel(), read[:, 0] - 7 * read[:, -1] + 100 * read[:, 1:].sum(1))
    layer.blur()
    layer[::-1, ::2].blur()
    for x in [*range(30), *np.arange(30).reshape(5, 6)[::-1, ::2].flat]:
        u[x] = u[where[x]].sum() % 1009
    assert np.array_equal(layer.u.ravel(), u[:-1])
    synchronous(layer).blur()
    assert np.array_equal(layer.u.ravel(), u[where].sum(1) % 1009)


@each_mode
@pytest.mark.parametrize(("shape", "size"), [((700, 60), (4, 3)), ((50_000,), (41,)), ((3, 12_000), (9, 2))])
def test_a_large_synchronous_call_on_threads_reads_the_past(four_cores, grid_layout, shape, size, mode):
    layer = image(shape, np.ones(size, int), mode)
    expected = np.array(layer.u)
    for _ in range(2):
        synchronous(layer).blur()
        expected = ndimage.correlate(expected, np.ones(size, int), mode=mode) % 1009
    assert np.array_equal(layer.u, expected)


@pytest.mark.parametrize("footprint", [[1, 0, 1], (True, False, True), np.array([-0.5, 0.0, np.inf])])
def test_only_being_non_zero_counts(footprint):
    assert links_of(wired(3, stencil(footprint, "nearest"))) == [[0, 1], [0, 2], [1, 2]]


def test_the_source_can_be_another_layer(engine):
    source, layer = image((4, 5), [[1]], "wrap"), Layer[Pixel]((4, 5))
    layer.near.connect(source.u, stencil(np.ones((3, 3)), "constant"))
    assert np.array_equal(layer.filtered(), ndimage.correlate(source.u, np.ones((3, 3)), mode="constant"))


@each_mode
def test_replicas_of_a_stencil_stay_apart(engine, grid_layout, mode):
    layer = image((3, 4, 5), [[[1]]], mode)
    layer.near.connect(layer.u, replicated(stencil(np.ones((3, 2)), mode)))
    assert np.array_equal(layer.filtered(), ndimage.correlate(layer.u, np.ones((1, 3, 2)), mode=mode))
    assert np.array_equal(layer.near.to_matrix() @ layer.u.ravel(), layer.filtered().ravel())


@pytest.mark.parametrize("mode", WRITABLE)
@pytest.mark.parametrize("size", [5, 41])
def test_the_last_write_to_a_repeated_source_stays(engine, grid_layout, mode, size):
    layer = image((4,), weights := np.arange(1, size + 1), mode)
    where, u = sources((4,), weights, mode).tolist(), layer.u.tolist()

    def check(method, writes):
        method()
        for links in where:
            for source, value in writes(links):
                u[source] = value
        assert layer.u.tolist() == u

    check(layer.bump, lambda links: [(y, u[y] + 1) for y in links])
    check(layer.bump_each, lambda links: ((y, u[y] + 1) for y in links))
    check(layer.restate, lambda links: [])
    check(layer.spread, lambda links: zip(links, weights))
    check(layer.spread_backwards, lambda links: zip(links[::-1], weights))


@pytest.mark.parametrize("method", ["bump", "bump_each", "spread", "spread_backwards", "restate"])
def test_constant_refuses_writes_in_methods(engine, method):
    layer = image((5,), [1, 1, 1], "constant")
    before = layer.u.tolist()
    for units in (layer, layer[2:3]):
        with pytest.raises(ValueError, match='Pixel.near is a stencil with mode "constant"'):
            getattr(units, method)()
    assert layer.u.tolist() == before


def test_constant_refuses_only_the_writes_that_are_made(engine):
    layer = image((5,), [1, 1, 1], "constant")
    layer.poke(0)
    layer.u[3] = 101
    with pytest.raises(IndexError, match="out of range"):
        layer.poke(3)
    with pytest.raises(ValueError, match="read-only"):
        layer.poke(0)
    with pytest.raises(ValueError, match="synchronous call cannot write"):
        synchronous(layer).poke(0)
    with pytest.raises(ValueError, match="read-only"):
        layer.near = 0
    with pytest.raises(ValueError, match="read-only"):
        layer[1].near[0] = 0


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


class State(enum.IntEnum):
    OFF = 0
    ON = 1


@dataclass
class Point:
    x: float = 1.5


@layer_unit
class Various:
    flag: bool = layer_field(default=True)
    level: Float32 = layer_field(default=float("inf"))
    state: State = layer_field(default=State.ON)
    colour: Colour = layer_field(default=Colour.RED)
    point: Point = layer_field()
    flags: Links[bool] = layer_field()
    levels: Links[float] = layer_field()
    states: Links[State] = layer_field()
    colours: Links[Colour] = layer_field()
    points: Links[Point] = layer_field()
    peers: Links["Various"] = layer_field()
    marks: Vector[bool] = layer_field(per="flags", default=True)

    @layer_method
    def left(self):
        return (1 if self.flags[0] else 0) + 2 * (self.levels[0] == 0) + 4 * (self.states[0] is State.OFF)


def test_constant_reads_the_zero_of_each_type(engine):
    layer, left = Layer[Various](3), stencil([1, 0, 0], "constant")
    for links, source in (
        (layer.flags, layer.flag),
        (layer.levels, layer.level),
        (layer.states, layer.state),
    ):
        links.connect(source, left)
    assert layer.left().tolist() == [6, 1, 1]
    layer.levels.connect(layer.point.x, left)
    assert layer.levels.tolist() == [0, 1.5, 1.5]
    with pytest.raises(ValueError, match="Colour has no member"):
        layer.colours.connect(layer.colour, left)


def test_repeated_bools_are_counted():
    layer = Layer[Various](2)
    layer.flags.connect(layer.flag, stencil([1, 1, 1], "nearest"))
    assert layer.marks.to_matrix().tolist() == [[2, 1], [1, 2]]


def test_a_stencil_connects_only_numbers_and_does_not_associate():
    layer, ports, line = Layer[Various](3), Layer[Port]((2, 3)), stencil([1, 1], "wrap")
    for links, source in ((layer.points, layer.point), (layer.peers, layer)):
        with pytest.raises(TypeError, match="a stencil connects numbers"):
            links.connect(source, line)
    for relation in (stencil([[1, 1]], "wrap"), replicated(line)):
        with pytest.raises(TypeError, match="can repeat a pair"):
            ports.out.associate(ports.inp, relation)


@pytest.mark.parametrize("line", [stencil([1, 1], "wrap"), replicated(stencil([1, 1], "wrap"))])
@pytest.mark.parametrize(
    "combine",
    [
        lambda r: r & same,
        lambda r: same | r,
        lambda r: r - same,
        lambda r: same - r,
        lambda r: ~r,
        lambda r: r.T,
    ],
)
def test_a_stencil_does_not_combine(line, combine):
    with pytest.raises(TypeError, match="does not combine"):
        combine(line)


@pytest.mark.parametrize("matrix", [np.eye(4), sparse.eye_array(4), nx.path_graph(4)])
def test_weights_are_flat_or_in_rows_but_never_a_matrix(matrix):
    layer = image((4,), [1, 1, 1], "reflect")
    layer.weight = np.arange(12)
    layer.weight += np.arange(12).reshape(4, 3)
    with pytest.raises(ValueError, match=r"no matrix or graph.*\(12,\).*\(4, 3\)"):
        layer.weight = matrix
    assert layer.weight.tolist() == list(range(0, 24, 2))


@pytest.mark.parametrize(
    ("footprint", "mode", "error", "words"),
    [
        ([1], "mirror", ValueError, "'wrap', 'nearest', 'reflect', 'constant', got 'mirror'"),
        ([1], ["wrap"], ValueError, "mode must be one of"),
        ([0, 0], "wrap", ValueError, "has none"),
        ([], "wrap", ValueError, "has none"),
        ([1, np.nan], "wrap", ValueError, "NaN"),
        (3, "wrap", ValueError, "got the number 3"),
        (["a"], "wrap", TypeError, "real numbers"),
        ([[1], [1, 1]], "wrap", ValueError, "differ in length"),
        ([[1, 1]], "wrap", ValueError, r"as many axes as the shape \(3,\), but it has 2"),
    ],
)
def test_a_bad_footprint_or_mode_is_refused(footprint, mode, error, words):
    with pytest.raises(error, match=words):
        wired(3, stencil(footprint, mode))


def test_layers_of_two_shapes_are_refused():
    with pytest.raises(ValueError, match=r"same shape, got \(3,\) and \(4,\)"):
        numbered(3).input.connect(numbered(4).value, stencil([1], "wrap"))


@each_mode
def test_a_stencil_is_copied_and_saved(engine, grid_layout, mode, tmp_path):
    layer = image((4, 5), kernel := random_kernel((3, 3)), mode)
    expected, loaded = layer.filtered(), image((4, 5), kernel != 0, mode)
    save(tmp_path / "image.npz", image=layer)
    load(tmp_path / "image.npz", image=loaded)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), loaded):
        assert np.array_equal(twin.filtered(), expected)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (stencil([0, 0, 1, 1, 1], "wrap"), "has another footprint"),
        (stencil([1, 1, 1], "reflect"), "mode of image.near is wrap in the file, but reflect here"),
        (neighbors(diagonal=True, wrap=True) | same, "is a stencil in the file but not here"),
    ],
)
def test_load_refuses_another_order_or_mode(tmp_path, other, words):
    layer = image((3,), [1, 2, 3], "wrap")
    save(tmp_path / "image.npz", image=layer)
    layer.near.connect(layer.u, other)
    with pytest.raises(ValueError, match=words):
        load(tmp_path / "image.npz", image=layer)


def test_one_row_of_weights_serves_every_unit():
    layer = Layer[Pixel]((3, 4))
    layer.near.connect(layer.u, stencil([[1, 0, 1], [0, 1, 0]], "wrap"))
    layer.weight = [5, 6, 7]
    layer[1].weight = [1, 2, 3]
    assert [list(layer[row, 3].weight) for row in range(3)] == [[5, 6, 7], [1, 2, 3], [5, 6, 7]]
