from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from jlayer_py.optimize import max_cut
from tests.optimize.problems import WEIGHTS, best_cut, random_matrix, weighted

methods = pytest.mark.parametrize("method", ["anneal", "ode"])


@methods
@pytest.mark.parametrize("a, b, c", [(0, 1, 2), "xyz", ((0, 0), (0, 1), (1, 0)), (1, "b", (2,))])
def test_results_follow_labels_and_no_node_is_lost(method, a, b, c):
    graph = weighted([(c, a, 5), (a, b, 1)])
    graph.add_node("alone")
    value, (left, right) = max_cut(graph, method=method, restarts=2, rng=0)
    assert (value, left - {"alone"}, right - {"alone"}) == (6, {b, c}, {a})
    assert len(left) + len(right) == 4


@methods
@pytest.mark.parametrize(
    "graph, best",
    [
        (weighted([(0, 1, 2), (0, 1, 3), (1, 2, 4), (0, 2, 4)], nx.MultiGraph), 9),
        (weighted([(0, 1, 1), (1, 2, 1), (1, 1, 5)]), 2),
        (weighted([(0, 1, 2), (0, 1, -2)], nx.MultiGraph), 0),
        (weighted([(0, 1, -1), (1, 2, -1), (0, 2, -1)]), 0),
        (nx.complete_graph(9).subgraph([8, 2, 5, 3]), 4),
        (nx.empty_graph(3), 0),
        (nx.Graph(), 0),
    ],
)
def test_known_cuts(method, graph, best):
    value, (left, right) = max_cut(graph, method=method, restarts=8, rng=0)
    assert value == best and type(value) is int
    assert sorted([*left, *right]) == sorted(graph)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_the_defaults_match_brute_force(kind):
    for seed in range(18):
        graph = nx.from_numpy_array(np.triu(random_matrix(kind, seed)))
        value, sides = max_cut(graph, rng=seed)
        assert value == pytest.approx(best_cut(graph), rel=1e-11, abs=1e-9)
        assert value == pytest.approx(nx.cut_size(graph, *sides, weight="weight"))


@pytest.mark.parametrize(
    "unit", [1e-300, 1e300, 2**62, 10**30, np.int8(100), Fraction(1, 4), Decimal(2), True]
)
def test_weights_of_any_scale_and_type(unit):
    graph = nx.petersen_graph()
    nx.set_edge_attributes(graph, unit, "weight")
    assert max_cut(graph, rng=0)[0] == 12 * (100 if isinstance(unit, np.int8) else unit)


def test_the_weight_can_be_another_attribute_or_none():
    graph = nx.Graph([(0, 1, {"weight": 7, "cost": 2}), (1, 2, {})])
    assert [max_cut(graph, weight=name)[0] for name in ("weight", "cost", None)] == [8, 3, 2]


def test_trees_and_rings_are_solved_without_annealing():
    rng = np.random.default_rng(0)
    tree = weighted((rng.integers(node), node, int(rng.integers(-9, 10))) for node in range(1, 2000))
    gains = sum(max(weight, 0) for *_, weight in tree.edges(data="weight"))
    cuts = [max_cut(graph, sweeps=0)[0] for graph in (tree, nx.cycle_graph(2000), nx.cycle_graph(2001))]
    assert cuts == [gains, 2000, 2000]


def test_annealing_finds_a_planted_cut_that_descent_misses():
    # Flipping a set of nodes and the signs of the edges that leave it hides the chessboard of a torus.
    torus = nx.convert_node_labels_to_integers(nx.grid_2d_graph(20, 20, periodic=True))
    sign = np.random.default_rng(0).choice([-1, 1], 400).tolist()
    graph = weighted((u, v, sign[u] * sign[v]) for u, v in torus.edges)
    best = sum(weight > 0 for *_, weight in graph.edges(data="weight"))
    assert max_cut(graph, sweeps=0, rng=0)[0] < max_cut(graph, rng=0)[0] == best


@pytest.mark.parametrize("sweeps", [0, 1, 30])
def test_no_single_move_improves_the_answer(sweeps):
    graph = nx.gnm_random_graph(80, 200, seed=1)
    value, (left, _) = max_cut(graph, sweeps=sweeps, restarts=1, rng=0)
    assert max(nx.cut_size(graph, left ^ {node}) for node in graph) <= value


def test_annealing_never_returns_less_than_its_start_in_any_form():
    graph = nx.gnm_random_graph(150, 600, seed=0)
    value, (left, right) = max_cut(graph, rng=0)
    bits = [int(node in left) for node in graph]
    assert max_cut(graph, sweeps=2, restarts=1, rng=1)[0] < value
    for start in (
        (left, right),
        [list(left), list(right)],
        left,
        bits,
        dict(enumerate(bits)),
        np.array(bits) - 0.5,
    ):
        assert max_cut(graph, start=start, sweeps=2, restarts=1, rng=1)[0] >= value


def test_the_graded_network_solves_petersen_and_leaves_a_uniform_start():
    graph = nx.petersen_graph()
    assert max_cut(graph, method="ode", restarts=3, rng=0)[0] == 12
    for start in (np.ones(10), set()):
        assert max_cut(graph, method="ode", start=start, rng=0)[0] >= 11


def test_the_graded_network_keeps_a_stable_start():
    start = {0, 2, 4}, {1, 3, 5}
    assert max_cut(nx.complete_graph(6), method="ode", start=start, rng=0) == (9, start)


@pytest.mark.parametrize("nodes", [6, 8, 10])
def test_three_random_starts_of_the_graded_network_are_nearly_always_enough(nodes):
    graphs = [nx.gnp_random_graph(nodes, 0.5, seed) for seed in range(25)]
    cuts = [
        max_cut(graph, method="ode", gain=5, restarts=3, rng=seed)[0] for seed, graph in enumerate(graphs)
    ]
    assert sum(cut == best_cut(graph) for cut, graph in zip(cuts, graphs)) >= 23


@pytest.mark.parametrize(
    "graph, error, message",
    [
        (nx.DiGraph([(0, 1)]), ValueError, "undirected"),
        (np.eye(2), TypeError, "networkx graph, got ndarray"),
        (weighted([(0, 1, 1), ("a", "b", np.nan)]), ValueError, r"edge \('a', 'b'\) must be finite, got nan"),
        (weighted([(0, 0, np.inf)]), ValueError, "must be finite"),
        *[
            (weighted([(0, 1, 1), (1, 2, bad)]), TypeError, r"edge \(1, 2\) must be a real number")
            for bad in ("3", None, 1j, [1, 2])
        ],
    ],
)
def test_a_bad_graph_is_refused(graph, error, message):
    with pytest.raises(error, match=message):
        max_cut(graph)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"method": "exact"}, ValueError, '"anneal" or "ode"'),
        ({"sweeps": -1}, ValueError, "sweeps must be at least 0"),
        ({"sweeps": 2.5}, TypeError, "sweeps must be a whole number"),
        ({"restarts": 0}, ValueError, "restarts must be at least 1"),
        ({"method": "ode", "gain": 0}, ValueError, "gain must be a positive"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"start": [1, 0]}, ValueError, "needs 3 values, got 2"),
        ({"start": [0, 1, 2]}, ValueError, "between -1 and 1, got 2"),
        ({"start": [0, 1, np.nan]}, ValueError, "start of 2 must be finite"),
        ({"start": {0: 1}}, ValueError, r"lacks \[1, 2\]"),
        ({"start": {7}}, ValueError, r"names \[7\]"),
        ({"start": ({0, 1}, {1, 2})}, ValueError, "exactly one side"),
        ({"start": 1}, TypeError, "dict or a sequence"),
    ],
)
def test_a_bad_option_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        max_cut(nx.path_graph(3), **options)


def test_the_advice_for_a_directed_graph_keeps_every_weight():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(0, 1, 2), (1, 0, 3), (1, 2, 4), (0, 2, 4)])
    with pytest.raises(ValueError, match="undirected") as caught:
        max_cut(graph)
    advice = str(caught.value).partition("pass ")[2].rstrip(".")
    assert max_cut(eval(advice, {"nx": nx, "graph": graph}), rng=0)[0] == 9
