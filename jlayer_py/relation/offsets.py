"""Sets of offsets y - x on a grid, and the stencil that links each unit to the sources at those offsets.

An offset's key is its flat index in the box of all offsets, which has 2n - 1 places for an axis of n.
A set is a sorted array of keys.
"""

import math

import numpy as np

from jlayer_py.relation.order import Wrap
from jlayer_py.storage.footprint import Footprint
from jlayer_py.storage.layouts import Layout


def box_of(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(2 * n - 1 for n in shape)


def zero_key(shape: tuple[int, ...]) -> int:
    """The key of a unit's offset to itself."""
    return math.prod(box_of(shape)) // 2


def _short_way(steps: np.ndarray, n: int) -> np.ndarray:
    """The same steps round a ring, taken the short way. Half way round counts as behind."""
    return (steps + n // 2) % n - n // 2


def _round_a_ring(keys: np.ndarray, shape: tuple[int, ...], axis: int) -> np.ndarray | None:
    """The offsets that go the short way along an axis, if the others are just those the long way round."""
    n, stride = shape[axis], math.prod(box_of(shape)[axis + 1 :])
    steps = keys // stride % (2 * n - 1) - (n - 1)
    turn = _short_way(steps, n) - steps
    short, long = keys[(turn == 0) & (steps != 0)], (keys + turn * stride)[turn != 0]
    return keys[turn == 0] if np.array_equal(short, np.sort(long)) else None


def layout_of_offsets(keys: np.ndarray, shape: tuple[int, ...], wrap: Wrap) -> Layout:
    """The links at these offsets that stay on the grid, in the order of `wrap`."""
    edges, rings = ["constant"] * len(shape), np.flatnonzero(wrap).tolist()
    for axis in rings:
        if (fewer := _round_a_ring(keys, shape, axis)) is not None:
            keys, edges[axis] = fewer, "wrap"
    moves = np.array(np.unravel_index(keys, box_of(shape))) - np.array(shape)[:, None] + 1
    ranks = [_short_way(steps, shape[axis]) if axis in rings else steps for axis, steps in enumerate(moves)]
    layout = Footprint(shape, moves[:, np.lexsort(ranks[::-1])], tuple(edges)).fastest()
    layout.wrap = wrap
    return layout
