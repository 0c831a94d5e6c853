"""Rows of Hadamard matrices, by Paley's two constructions and Sylvester's doubling."""

import math

import numpy as np


def can_build(order: int) -> bool:
    return _core(order) is not None


def rows(order: int, count: int) -> np.ndarray:
    """The first `count` rows of a matrix of -1 and 1 whose `order` rows are orthogonal."""
    core = _core(order)
    assert core
    row, column = np.ogrid[:count, :order]
    doubling = np.where(np.bitwise_count(row // core & column // core) % 2, -1, 1)
    return doubling if core == 1 else doubling * _paley(core, row % core, column % core)


def _core(order: int) -> int | None:
    """The least order that doubles up to this one and is 1 or has a Paley matrix."""
    core = order // (order & -order)
    while core <= order:
        if core == 1 or (core % 4 == 0 and (_prime(core - 1) or (core % 8 == 4 and _prime(core // 2 - 1)))):
            return core
        core *= 2
    return None


def _prime(q: int) -> int | None:
    """The odd prime of which `q` is the first or second power."""
    least = next((p for p in range(2, math.isqrt(q) + 1) if q % p == 0), q)
    return least if least > 2 and q in (least, least**2) else None


def _paley(order: int, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    if _prime(order - 1):
        return _conference(order - 1, row, column) + (row == column)
    entries = _conference(order // 2 - 1, row // 2, column // 2)
    on_zero, elsewhere = np.array([[1, -1], [-1, -1]]), np.array([[1, 1], [1, -1]])
    return np.where(entries == 0, on_zero[row % 2, column % 2], entries * elsewhere[row % 2, column % 2])


def _conference(q: int, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Entries of the matrix that says whether x - y is a square in the field of q elements, with a border."""
    p = _prime(q)
    assert p
    sign = np.full(p, -1)
    sign[np.arange(p) ** 2 % p] = 1
    sign[0] = 0
    x, y = row - 1, column - 1
    if q == p:
        inner = sign[(x - y) % p]
    else:
        # An element is a + b sqrt(r) for a non-square r, and is a square just if its norm is one.
        inner = sign[((x - y) ** 2 - sign.argmin() * (x // p - y // p) ** 2) % p]
    return np.select([row == column, row == 0, column == 0], [0, 1, 1 if q % 4 == 1 else -1], inner)
