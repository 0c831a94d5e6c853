"""Bad input gets a clear error, and the old wiring and values stay."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from jlayer_py import (
    Layer,
    Links,
    NotConnectedError,
    Vector,
    full,
    layer_field,
    layer_unit,
    neighbors,
    others,
    progress,
)
from jlayer_py.relation import predicate
from jlayer_py.storage import memory
from tests.relation.units import Node, Port, links_of, wired


@pytest.fixture
def layer():
    """A path of three units, which the test must leave as it was."""
    layer = wired(3, nx.path_graph(3))
    layer.weight = [5, 6, 7, 8]
    yield layer
    assert links_of(layer) == [[1], [0, 2], [1]]
    assert list(layer.weight) == [5, 6, 7, 8]


@pytest.mark.parametrize(
    "relation, error, message",
    [
        (np.ones((3, 4)), ValueError, r"shape \(3, 3\).*got \(3, 4\)"),
        (sparse.eye_array(2), ValueError, r"shape \(3, 3\).*got \(2, 2\)"),
        ([(0, 1), (1, 2)], ValueError, r"got \(2, 2\)"),
        ([[1, 0, 0], [1]], ValueError, "differ in length"),
        (np.full((3, 3), np.nan), ValueError, "NaN"),
        (np.full((3, 3), "1"), TypeError, "real numbers"),
        (nx.path_graph(5), ValueError, "not in the layer: 3, 4"),
        (nx.Graph([(0, -1)]), ValueError, "not in the layer: -1"),
        (nx.empty_graph("a"), ValueError, "not in the layer: 'a'"),
        (nx.DiGraph([(0, 1), ((0,), 1)]), ValueError, "a link twice"),
        ("others", TypeError, "expected a relation"),
        (None, TypeError, "expected a relation"),
        (neighbors, TypeError, r"neighbors\(diagonal=True\)"),
        (lambda x: True, TypeError, "two indices"),
    ],
)
def test_a_bad_relation_is_refused(layer, relation, error, message):
    with pytest.raises(error, match=message):
        layer.input.connect(layer.value, relation)


def divides_by_zero(x, y):
    return 1 // (x[0] + 2 * y[0] - 5) > 0


def test_a_predicate_that_raises_keeps_its_error_and_names_the_pair(engine, layer):
    with pytest.raises(ZeroDivisionError, match=r"x=\(1,\), y=\(2,\)"):
        layer.input.connect(layer.value, divides_by_zero)
    with pytest.raises(ZeroDivisionError, match=r"x=\(1,\), y=\(2,\)"):
        layer.input.connect(layer.value, (others & divides_by_zero).T)


@pytest.mark.parametrize(
    "weights, error, message",
    [
        (np.eye(3), ValueError, r"no link \(unit 0, source 0\)"),
        (sparse.eye_array(3, k=-2), ValueError, r"no link \(unit 2, source 0\)"),
        (nx.DiGraph([(0, 1), (0, 2)]), ValueError, r"no link \(unit 2, source 0\)"),
        (nx.path_graph(4), ValueError, "not in the layer: 3"),
        (np.ones((2, 3)), ValueError, r"shape \(3, 3\).*got \(2, 3\)"),
        ([1, 2, 3], ValueError, r"shape \(4,\), got \(3,\)"),
        ([[0, 1, 0], [1, 0, 1], [0, 0.5, 0]], ValueError, "0.5 does not fit int"),
        (sparse.eye_array(3, k=1) * 1j, TypeError, "real numbers"),
        (nx.Graph([(0, 1, {"weight": "heavy"})]), TypeError, "number"),
        (nx.MultiGraph([(0, 1, {"weight": None})]), TypeError, "number"),
    ],
)
def test_bad_weights_are_refused(layer, weights, error, message):
    with pytest.raises(error, match=message):
        layer.weight = weights


@layer_unit
class Mixed:
    real: float = layer_field(default=0.0)
    name: str = layer_field(default="")
    vector: Vector[int] = layer_field(size=2)
    ix: tuple[int, ...] = layer_field(is_index=True)
    reals: Links[float] = layer_field()
    peers: Links["Mixed"] = layer_field()


@pytest.mark.parametrize("field", ["real", "name", "vector", "ix", "reals"])
def test_a_source_field_of_the_wrong_type_is_refused(layer, field):
    with pytest.raises(TypeError, match=rf"Node.input is declared Links\[int\].*Mixed.{field}"):
        layer.input.connect(getattr(Layer[Mixed](3), field), full)


def test_a_source_of_the_wrong_kind_is_refused(layer):
    with pytest.raises(TypeError, match="a layer of Node units"):
        layer.input.connect(layer, full)
    with pytest.raises(TypeError, match=r"Links\[Mixed\].*a layer of Node units"):
        Layer[Mixed](3).peers.connect(layer, full)
    with pytest.raises(TypeError, match="field of a layer.*got ndarray"):
        layer.input.connect(np.zeros(3), full)


def test_associate_needs_two_links_fields_of_one_type(layer):
    with pytest.raises(TypeError, match="another Links field, got Node.value"):
        layer.input.associate(layer.value, full)
    with pytest.raises(TypeError, match="holds int and Mixed.reals holds float"):
        layer.input.associate(Layer[Mixed](3).reals, full)
    with pytest.raises(ValueError, match="with itself"):
        layer.input.associate(layer.input, full)


@layer_unit
class Fragile:
    inp: Links[int] = layer_field()

    @layer_field(per="inp")
    def share(self) -> Vector[float]:
        return 1 / len(self.inp)


def test_a_failure_at_the_far_end_of_associate_restores_both_ends(layer):
    far = Layer[Fragile](3)
    with pytest.raises(ZeroDivisionError):
        layer.input.associate(far.inp, np.eye(3, k=1))
    with pytest.raises(NotConnectedError):
        far.inp.to_matrix()


def test_neighbors_checks_its_options_and_its_layers(layer):
    with pytest.raises(TypeError, match="diagonal"):
        neighbors()
    with pytest.raises(TypeError, match="True or False"):
        neighbors(diagonal="no")
    with pytest.raises(TypeError, match="integer, got 1.5"):
        neighbors(diagonal=True, radius=1.5)
    with pytest.raises(ValueError, match="at least 1, got 0"):
        neighbors(diagonal=True, radius=0)
    with pytest.raises(ValueError, match="same number of dimensions"):
        layer.input.connect(Layer[Node]((3, 3)).value, neighbors(diagonal=True))
    with pytest.raises(ValueError, match="same shape"):
        layer.input.connect(Layer[Node](4).value, neighbors(diagonal=True, wrap=True))


def test_pythons_own_and_is_refused():
    with pytest.raises(TypeError, match="combine relations with &"):
        wired(3, others and full)


def test_an_edge_must_lead_from_the_source_to_the_target():
    with pytest.raises(ValueError, match=r"edge \('a', 'p'\)"):
        wired(nx.empty_graph("ab"), nx.DiGraph([("a", "p")]), nx.empty_graph("pq"))


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**9)


@pytest.mark.parametrize(
    "relation, size",
    [
        (others, "8,000.0 GB"),
        (full, "8,000.0 GB"),
        (neighbors(diagonal=True, radius=10, wrap=True), "3.5 GB"),
    ],
)
def test_a_relation_too_large_for_memory_is_refused_before_it_is_built(one_gigabyte, relation, size):
    layer = Layer[Node]((1000, 1000))
    tracemalloc.start()
    with pytest.raises(MemoryError, match=f"links would need {size}"):
        layer.input.connect(layer.value, relation)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


def test_too_many_cells_or_too_large_a_dense_matrix_are_refused(one_gigabyte):
    ports = Layer[Port](20_000)
    with pytest.raises(MemoryError, match="6.4 GB"):
        ports.out.associate(ports.inp, full)
    with pytest.raises(MemoryError, match="sparse=True.*3.2 GB"):
        wired(20_000, neighbors(diagonal=True)).weight.to_matrix()


def is_checkered(x, y):
    return (x[0] + y[0]) % 2


def test_a_predicate_has_a_limit_on_pairs():
    layer = Layer[Node](10**6)
    with pytest.raises(ValueError, match="1,000,000,000,000 pairs, and the limit is 100,000,000,000"):
        layer.input.connect(layer.value, is_checkered)


def test_only_the_pairs_that_another_relation_leaves_count_towards_the_limit(engine, monkeypatch):
    monkeypatch.setattr(predicate, "MAX_PAIRS", 200)
    assert len(wired(100, is_checkered & neighbors(diagonal=True)).input) == 198
    with pytest.raises(ValueError, match="limit is 200"):
        wired(100, is_checkered)


def fails_late(x, y):
    if x[0] >= 100:
        raise RuntimeError("the scan should have stopped by now")
    return is_checkered(x, y)


def test_a_predicate_is_stopped_before_its_links_outgrow_memory(engine, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**5)
    monkeypatch.setattr(predicate, "_PAIRS_AT_ONCE", 1000)
    with pytest.raises(MemoryError, match="links would need"):
        wired(200, fails_late)


@pytest.mark.parametrize("delay, shown", [(0, True), (float("inf"), False)])
def test_a_predicate_shows_progress_only_when_it_is_slow(engine, monkeypatch, capsys, delay, shown):
    monkeypatch.setattr(progress, "DELAY", delay)
    wired(10, is_checkered)
    assert ("Testing pairs" in capsys.readouterr().err) == shown
