"""Random problems, and their answers by brute force."""

import networkx as nx
import numpy as np

WEIGHTS = {
    "ones": lambda rng, shape: np.ones(shape, int),
    "signed": lambda rng, shape: rng.integers(-9, 10, shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "nearly equal": lambda rng, shape: 1000 + rng.normal(size=shape),
    "eight decades": lambda rng, shape: rng.choice([-1, 1], shape) * 10 ** rng.uniform(-4, 4, shape),
}


def random_matrix(kind, seed):
    rng = np.random.default_rng(seed)
    shape = (14 - seed % 6,) * 2
    return WEIGHTS[kind](rng, shape) * (rng.random(shape) < rng.choice([0.25, 0.5, 1]))


def every_choice(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(float)


def least_value(Q):
    x = every_choice(len(Q))
    return (x @ Q * x).sum(axis=1).min()


def best_cut(graph):
    x = every_choice(len(graph))
    return (x @ nx.to_numpy_array(graph) * (1 - x)).sum(axis=1).max()


def weighted(edges, kind=nx.Graph):
    graph = kind()
    graph.add_weighted_edges_from(edges)
    return graph
