"""Graded units that inhibit their neighbours in a graph settle on a large cut."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from jlayer_py import integrate
from tests.dynamics.models import cells


def settled_cuts(matrices, starts):
    """The cut that each graph reaches from its start. They run side by side in one layer."""
    layer = cells(starts.size, sparse.block_diag([sparse.csr_array(matrix) for matrix in matrices]))
    layer.u, layer.weight = starts.ravel(), -1

    def rates(t):
        layer.fire()
        return layer.coupled(0.0)

    integrate(rates, layer.u, (0, 30), "rk2", step=0.04, t_eval=[])
    sides = (layer.u > 0).reshape(starts.shape)
    return np.einsum("gi,gij,gj->g", sides, np.array(matrices), ~sides)


@pytest.mark.parametrize("n, share", [(6, 0.99), (8, 0.98), (10, 0.97)])
def test_the_best_of_three_starts_is_nearly_always_optimal(n, share):
    rng = np.random.default_rng(n)
    upper = np.triu(rng.random((200, n, n)) < 0.5, 1) * 1.0
    graphs = upper + upper.transpose(0, 2, 1)
    sides = np.array(list(itertools.product([0, 1], repeat=n)))
    best = ((sides @ graphs) * (1 - sides)).sum(axis=2).max(axis=1)
    found = settled_cuts(graphs.repeat(3, axis=0), rng.uniform(-0.1, 0.1, (600, n)))
    assert np.mean(found.reshape(200, 3).max(axis=1) == best) == pytest.approx(share, abs=0.035)


def test_the_petersen_graph_gives_12_unless_the_start_is_uniform():
    starts = np.vstack([np.full(10, 0.1), np.random.default_rng(0).uniform(-0.1, 0.1, (3, 10))])
    cuts = settled_cuts([nx.to_numpy_array(nx.petersen_graph())] * 4, starts)
    assert (cuts[0], cuts[1:].max()) == (0, 12)
