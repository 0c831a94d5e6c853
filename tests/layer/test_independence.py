"""A selection whose units cannot affect each other, and the parts of a layer, need not keep to one order."""

import copy

import networkx as nx
import numpy as np
import pytest

from jlayer_py import (
    CompileError,
    Layer,
    Links,
    explain,
    interpreted,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    others,
    replicated,
    same,
)
from jlayer_py.storage import independence

TORUS = neighbors(diagonal=False, wrap=True)


@layer_unit
class Site:
    x: int = layer_field()
    near: Links["Site"] = layer_field()

    @layer_method
    def pull(self):
        self.x = (self.x + 3 * sum(other.x for other in self.near)) % 1009

    @layer_method
    def push(self):
        for other in self.near:
            other.x = (2 * other.x + self.x) % 1009

    @layer_method
    def pull_farther(self):
        self.x = (self.x + self.near[0].near[0].x) % 1009

    @layer_method(parallel=True)
    def on_threads(self):
        self.x += self.near[0].x


def sites(shape, relation=TORUS):
    layer = Layer[Site](shape)
    layer.near.connect(layer, relation)
    layer.x = np.random.default_rng(0).integers(1009, size=layer.shape)
    return layer


def black(shape):
    return np.indices(shape).sum(axis=0) % 2 == 0


def verdict(layer, key, method):
    """What `explain` says of threads, once the call is seen to do what the plain loop does."""
    twin = copy.deepcopy(layer)
    call = getattr(layer if key is None else layer[key], method)
    call()
    with interpreted():
        getattr(twin if key is None else twin[key], method)()
    assert (layer.x == twin.x).all()
    threads = explain(call).splitlines()[3]
    return (
        "parts" if "parts" in threads else "any order" if threads.startswith("threads: yes") else "one order"
    )


@pytest.mark.parametrize(
    "shape, key, method, expected",
    [
        ((8, 40), black((8, 40)), "pull", "any order"),
        ((9, 41), black((9, 41)), "pull", "one order"),
        ((8, 41), black((8, 41)), "pull", "one order"),
        ((8, 40), black((8, 40)), "push", "one order"),
        ((8, 40), black((8, 40)), "pull_farther", "one order"),
        ((9, 42), np.s_[::3, ::3], "push", "any order"),
        ((120,), np.s_[::-2], "pull", "any order"),
        ((120,), [0, 2, 4, 6, 8, 10, 12, 2], "pull", "one order"),
        ((120,), None, "pull", "one order"),
    ],
)
def test_a_selection_gets_threads_only_if_its_units_are_independent(four_cores, shape, key, method, expected):
    assert verdict(sites(shape), key, method) == expected


@pytest.mark.parametrize(
    "relation", [others, TORUS, np.eye(6, k=2) + np.eye(6, k=-1)], ids=["runs", "grid", "matrix"]
)
@pytest.mark.parametrize("method", ["pull", "push"])
@pytest.mark.parametrize(
    "key, expected", [(None, "parts"), (np.s_[3:, ::-1], "parts"), (np.s_[::-1], "one order")]
)
def test_replicas_get_threads_and_keep_their_order(four_cores, relation, method, key, expected):
    assert verdict(sites((90, 6), replicated(relation)), key, method) == expected
    assert bool(four_cores()) == (expected == "parts")


def test_the_parts_of_a_graph_may_differ_in_size(four_cores):
    graph = nx.disjoint_union_all(nx.gnp_random_graph(n, 0.4, seed=n) for n in range(2, 40))
    assert verdict(sites(graph, graph), None, "push") == "parts" and four_cores()
    graph.add_edge(0, len(graph) - 1)
    assert verdict(sites(graph, graph), None, "push") == "one order"


def test_a_unit_may_link_to_itself():
    assert verdict(sites(100, same), None, "push") == "any order"


def test_a_checkerboard_runs_in_lanes_unless_its_squares_touch():
    assert "lanes: yes" in explain(sites((40, 40))[black((40, 40))].on_threads)
    assert "lanes: no, because order matters" in explain(sites((41, 41))[black((41, 41))].pull)
    with pytest.raises(CompileError, match="cannot run on threads"):
        sites((41, 41))[black((41, 41))].on_threads()


@layer_program
def sweep(layer, mask):
    layer[mask].pull()
    layer[::2, 1::2].pull()


def test_a_proof_is_made_once_for_a_selection_and_a_wiring(monkeypatch):
    proofs, prove = [], independence.are_independent
    monkeypatch.setattr(independence, "are_independent", lambda *given: proofs.append(1) or prove(*given))
    layer = sites((8, 40))
    for _ in range(3):
        layer[black(layer.shape)].pull()
        sweep(layer, black(layer.shape))
    assert len(proofs) == 2 and explain(sweep, layer, black(layer.shape)).count("threads of Site.pull: yes")
    chosen = layer[black(layer.shape)]
    layer.near.connect(layer, neighbors(diagonal=True, wrap=True))
    assert "threads: no" in explain(chosen.pull)


def test_a_program_sees_its_mask_as_it_is_when_it_selects():
    def alternate(layer, mask):
        for _ in range(3):
            layer[mask].pull()
            mask[:] = ~mask

    layer, mask = sites((8, 40)), black((8, 40))
    twin = copy.deepcopy(layer)
    for program in (layer_program(alternate), sweep, sweep):
        mask[0, :3] ^= True
        program.__wrapped__(twin, mask.copy())
        program(layer, mask)
        assert (layer.x == twin.x).all()
