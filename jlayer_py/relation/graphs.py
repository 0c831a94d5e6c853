"""Between networkx graphs and flat indices."""

import itertools
import numbers
import sys
from typing import Any

import numpy as np

from jlayer_py.relation.pairs import End, Ends
from jlayer_py.storage.layouts import Layout


def is_graph(value: Any) -> bool:
    # Nobody holds a graph without having imported networkx, so there is no need to import it here.
    return "networkx" in sys.modules and isinstance(value, sys.modules["networkx"].Graph)


def labels_of(graph: Any) -> list[Any]:
    """The node of each unit: node k is unit k if the nodes are 0..n-1, else the graph's order holds."""
    nodes = list(graph)
    counted = range(len(nodes))
    return list(counted) if set(nodes).issuperset(counted) else nodes


def names_of(end: End) -> list[Any]:
    """What each unit is called in a graph: its label, else its index (a number, in one dimension)."""
    if end.labels is not None:
        return list(end.labels)
    return list(range(end.size)) if len(end.shape) == 1 else list(np.ndindex(end.shape))


def find(nodes: list[Any], end: End, or_indices: bool = True) -> np.ndarray:
    """The flat index of each node among the units of `end`, or -1.

    Where there are labels, `or_indices` lets the nodes count as indices if none is a label.
    """
    if end.labels is not None:
        position = dict(zip(end.labels, itertools.count()))
        found = np.fromiter(map(position.get, nodes, itertools.repeat(-1)), np.int64, len(nodes))
        if (found >= 0).any() or not or_indices:
            return found
    return np.fromiter((_flat_index(node, end) for node in nodes), np.int64, len(nodes))


def _is_whole(value: Any) -> bool:
    # Edge lists read from text files often hold floats, and networkx takes 2.0 and 2 for one node.
    return isinstance(value, numbers.Integral) or (
        isinstance(value, float | np.floating) and value.is_integer()
    )


def _flat_index(node: Any, end: End) -> int:
    if type(node) is int or _is_whole(node):
        return int(node) if 0 <= int(node) < end.size else -1
    if not isinstance(node, tuple) or len(node) != len(end.shape):
        return -1
    flat = 0
    for position, n in zip(node, end.shape):
        if not (type(position) is int or _is_whole(position)) or not 0 <= int(position) < n:
            return -1
        flat = flat * n + int(position)
    return flat


def edge_list(graph: Any, ends: Ends, weighted: bool) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """The flat indices (x, y) of each edge y -> x and, if asked, its weight with parallel edges summed."""
    nodes = list(graph)
    as_x = find(nodes, ends.x)
    as_y = as_x if ends.x == ends.y else find(nodes, ends.y)
    if (unknown := np.flatnonzero((as_x < 0) & (as_y < 0))).size:
        raise ValueError(
            f"the graph has nodes that are not in the layer: {_some([nodes[i] for i in unknown[:6]])}. "
            "Nodes must be the layer's labels or its indices, as nodes(layer) lists them."
        )
    number = dict(zip(nodes, itertools.count()))
    adjacency = dict(graph.adjacency())
    rows = [adjacency[node] for node in nodes]
    tail = np.repeat(np.arange(len(nodes)), [len(row) for row in rows])
    head = np.fromiter(map(number.__getitem__, itertools.chain.from_iterable(rows)), np.int64, len(tail))
    usable = (as_y[tail] >= 0) & (as_x[head] >= 0)
    stray = ~usable if graph.is_directed() else ~usable & ((as_y[head] < 0) | (as_x[tail] < 0))
    if stray.any():
        edge = nodes[tail[stray][0]], nodes[head[stray][0]]
        raise ValueError(
            f"the graph's edge {edge} does not lead from a node of the source to a node of the target"
        )
    x, y = as_x[head[usable]], as_y[tail[usable]]
    if (_repeats(as_x[as_x >= 0]) or _repeats(as_y[as_y >= 0])) and _repeats(x * ends.y.size + y):
        raise ValueError("the graph gives a link twice, by naming a unit both as a number and as a tuple")
    weights: list[Any] = []
    if weighted:
        data = itertools.compress(
            itertools.chain.from_iterable(row.values() for row in rows), usable.tolist()
        )
        if graph.is_multigraph():
            weights = [sum(_weight(edge) for edge in parallel.values()) for parallel in data]
        else:
            weights = [edge.get("weight", 1) for edge in data]
    return x, y, weights


def _repeats(values: np.ndarray) -> bool:
    return not np.diff(np.sort(values)).all()


def _weight(edge: Any) -> Any:
    weight = edge.get("weight", 1)
    if not isinstance(weight, numbers.Real | np.bool_):
        raise TypeError(f"an edge's weight must be a number, got {weight!r}")
    return weight.item() if isinstance(weight, np.generic) else weight


def _some(nodes: list[Any]) -> str:
    return ", ".join(map(repr, nodes[:5])) + (", ..." if len(nodes) > 5 else "")


def to_graph(layout: Layout, ends: Ends, weights: np.ndarray | None) -> Any:
    """A `DiGraph` with an edge y -> x for each link."""
    import networkx as nx

    targets, sources = names_of(ends.x), names_of(ends.y)
    graph = nx.DiGraph()
    graph.add_nodes_from(targets)
    graph.add_nodes_from(sources)
    tails = map(sources.__getitem__, layout.indices(0, layout.units).tolist())
    heads = map(targets.__getitem__, layout.owners(0, layout.units).tolist())
    if weights is None:
        graph.add_edges_from(zip(tails, heads))
    else:
        graph.add_weighted_edges_from(zip(tails, heads, weights.tolist()))
    return graph
