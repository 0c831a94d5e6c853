"""A grid with margins that hold what a stencil finds beyond its edges."""

import functools
import math
from collections.abc import Sequence

import numpy as np

#: A narrower stencil's edges take less time than the copy.
FEWEST_LINKS = 20
#: The most that margins may add to a grid, as a factor.
_MOST_GROWTH = 16


class Halo:
    """Element j of row i is the grid's element `rows[i] + columns[j]`, or 0 if that is negative.

    Link k of a unit reads `offsets[k]` beyond the element that has the unit's position.
    """

    def __init__(self, places: Sequence[np.ndarray], margins: Sequence[int], moves: np.ndarray) -> None:
        self.shape, self.margin = tuple(map(len, places)), margins[-1]
        self.size = math.prod(self.shape)
        self.rows = functools.reduce(np.add.outer, places[:-1], np.zeros(1, np.int64)).ravel()
        self.columns = places[-1]
        self.offsets = np.ravel_multi_index(tuple(moves + np.array(margins)[:, None]), self.shape)


def repays(shape: Sequence[int], margins: Sequence[int], links: int) -> bool:
    """Whether the units at the ends of the rows have as many links as the copy has elements."""
    units, size = math.prod(shape), math.prod(n + 2 * margin for n, margin in zip(shape, margins))
    at_ends = units // shape[-1] * min(2 * margins[-1], shape[-1])
    return links >= FEWEST_LINKS and size <= min(at_ends * links, _MOST_GROWTH * units)
