"""Shrinking a problem without losing its optimum.

A node whose heaviest edge weighs as much as all its others together does best to satisfy that edge,
whatever the rest do, so it can be merged into the node at the other end. That solves trees and rings
outright, and frees the annealer of pairs that could only move together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.optimize.couplings import couplings_of

# A round costs about as much as twenty sweeps, so on a large problem it must remove one node in this many.
_WORTH_A_ROUND = 50


@dataclass(frozen=True)
class Contracted:
    """A smaller problem. Node i of the original takes the sign of node `leader[i]` times `relative[i]`.

    `kept` names the original node that each new one is. A leader of -1 is a node left without edges.
    """

    couplings: Any
    kept: np.ndarray
    leader: np.ndarray
    relative: np.ndarray

    def expand(self, signs: np.ndarray) -> np.ndarray:
        return np.append(signs, 1.0)[self.leader] * self.relative


def contract(couplings: Any) -> Contracted:
    nodes = np.arange(couplings.shape[0])
    problem = Contracted(couplings, nodes, nodes, np.ones(len(nodes)))
    while size := len(problem.kept):
        leader, relative = _leaders(problem.couplings)
        stays = (leader == np.arange(size)) & (np.diff(problem.couplings.indptr) > 0)
        if _WORTH_A_ROUND * (size - stays.sum()) < size:
            break
        edges = problem.couplings.tocoo()
        u, v, weights = (column[edges.row < edges.col] for column in (edges.row, edges.col, edges.data))
        leader = np.where(stays, np.cumsum(stays) - 1, -1)[leader]
        problem = Contracted(
            couplings_of(int(stays.sum()), leader[u], leader[v], weights * relative[u] * relative[v]),
            problem.kept[stays],
            np.append(leader, -1)[problem.leader],
            problem.expand(relative),
        )
    return problem


def _leaders(couplings: Any) -> tuple[np.ndarray, np.ndarray]:
    """The node that each follows in the end (itself, if none), and its sign relative to that one."""
    size, degree = couplings.shape[0], np.diff(couplings.indptr)
    leader, relative = np.arange(size), np.ones(size)
    strength, linked = np.abs(couplings.data), np.flatnonzero(degree)
    heaviest, follows = np.zeros(size), np.zeros(size, bool)
    heaviest[linked] = np.maximum.reduceat(strength, couplings.indptr[linked])
    follows[linked] = 2 * heaviest[linked] >= np.add.reduceat(strength, couplings.indptr[linked])
    if not follows.any():
        return leader, relative
    edges = np.flatnonzero(strength == np.repeat(np.where(follows, heaviest, np.inf), degree))
    node = np.repeat(leader, degree)[edges]
    first = np.diff(node, prepend=-1) > 0
    node, edges = node[first], edges[first]
    other = couplings.indices[edges]
    # Followers could form a circle only along edges of one weight, and the node numbers break that.
    safe = ~follows[other] | (heaviest[other] > heaviest[node]) | (other < node)
    leader[node[safe]], relative[node[safe]] = other[safe], -np.sign(couplings.data[edges[safe]])
    while (leader[leader] != leader).any():
        leader, relative = leader[leader], relative * relative[leader]
    return leader, relative
