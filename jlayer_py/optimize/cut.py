"""Max-Cut on a networkx graph."""

import struct
from concurrent.futures import Executor
from itertools import chain, compress, count
from typing import Any, Literal

import numpy as np

from jlayer_py.batches import Seed
from jlayer_py.optimize.couplings import couplings_of, exact_sum, real_numbers, scaled
from jlayer_py.optimize.search import Search
from jlayer_py.optimize.starts import start_sides


def max_cut(
    graph: Any,
    *,
    weight: str | None = "weight",
    method: Literal["anneal", "ode"] = "anneal",
    sweeps: int | None = None,
    restarts: int | None = None,
    start: Any = None,
    gain: float = 5.0,
    rng: Seed = None,
    executor: Executor | None = None,
) -> tuple[int | float, tuple[set[Any], set[Any]]]:
    """Split a graph's nodes in two, so that the edges between the sides weigh as much as possible.

    This is a search: the cut is real, but nothing proves that it is the best.

    Parameters
    ----------
    graph
        An undirected networkx graph or multigraph. Weights may have any sign. Self-loops are never cut.
    weight
        The edge attribute that holds the weight, which is 1 where it is missing. None makes every weight 1.
    method
        "anneal" for simulated annealing, or "ode" for the graded Hopfield network, which is far slower.
    sweeps
        The length of a run. Annealing visits each node once in a sweep, and takes 10 to 1,000 by default,
        by the size of the graph. For "ode" it counts time constants, 30 by default.
    restarts
        The number of runs, of which the best is returned. By default 8, or thousands if they are short.
        For "ode" it is 32, or 1 with a `start`.
    start
        Where each run begins, in place of a random cut: a pair of sides, one side as a set, or a value for
        each node (0 and 1, or -1 to 1) as a dict or in the graph's order. Annealing never returns less.
    gain
        For "ode", the slope of a unit's `tanh`. The weights are scaled to a mean size of 1.
    rng
        A seed or `np.random.Generator`. A seed gives one answer on any number of threads and any executor.
    executor
        A `concurrent.futures.Executor` for the restarts. Without one, annealing uses all cores.

    Returns
    -------
    value, (left, right)
        The weight of the cut, an int if the weights are, and two sets of nodes. The first node is in `left`.

    Examples
    --------
    >>> import networkx as nx
    >>> max_cut(nx.cycle_graph(4), rng=0)
    (4, ({0, 2}, {1, 3}))
    """
    if method not in ("anneal", "ode"):
        raise ValueError(f'method must be "anneal" or "ode", got {method!r}')
    search = Search(sweeps, restarts, rng, executor)
    nodes, u, v, weights = _edges(graph, weight)
    start = None if start is None else start_sides(start, nodes)
    couplings = couplings_of(len(nodes), u, v, scaled(np.where(u == v, 0, weights)))
    signs = (
        search.by_ode(couplings, start, gain) if method == "ode" else search.by_annealing(couplings, start)
    )
    left = signs == signs[:1]
    sides = set(compress(nodes, left.tolist())), set(compress(nodes, (~left).tolist()))
    return exact_sum(weights[left[u] != left[v]]), sides


def _edges(graph: Any, weight: str | None) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray]:
    """The nodes, and the two ends and the weight of each edge.

    Reading a graph can take longer than annealing it, so this avoids `graph.edges`, which runs in Python.
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise TypeError(
            f"max_cut takes a networkx graph, got {type(graph).__name__}. "
            "Make one with nx.Graph(edges) or nx.from_numpy_array(matrix)."
        )
    if graph.is_directed():
        # to_undirected() would keep only one of two opposite edges.
        raise ValueError(
            "max_cut needs an undirected graph, got a directed one. To count each edge, whichever way it "
            "points, and leave out nodes that have none, pass nx.MultiGraph(list(graph.edges(data=True)))."
        )
    nodes = list(graph)
    rows = list(map(dict(graph.adjacency()).__getitem__, nodes))
    u = np.repeat(np.arange(len(nodes), dtype=np.intc), list(map(len, rows)))
    ends = map(dict(zip(nodes, count())).__getitem__, chain.from_iterable(rows))
    v = np.frombuffer(struct.pack(f"{len(u)}i", *ends), np.intc)
    once = u <= v
    u, v = u[once], v[once]
    data: Any = compress(chain.from_iterable([row.values() for row in rows]), once.tobytes())
    if graph.is_multigraph():
        parallel = [edges.values() for edges in data]
        u, v = (np.repeat(end, list(map(len, parallel))) for end in (u, v))
        data = chain.from_iterable(parallel)
    weights = np.ones(len(u), int) if weight is None else [edge.get(weight, 1) for edge in data]
    return nodes, u, v, real_numbers(weights, lambda i: f"the weight of edge {nodes[u[i]], nodes[v[i]]}")
