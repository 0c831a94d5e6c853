"""The learning rules, as matrix algebra on rows of spins. All give symmetric weights with a zero diagonal."""

from collections.abc import Iterator

import numpy as np

RULES = ("hebb", "storkey", "pseudo_inverse")

#: float32 holds every whole number up to this one.
_EXACT = 2**24
_ONE_PIECE, _BLOCK = 4096, 2**21
_STORKEY_BATCH = 128
_DUST = 1e-14
#: Patterns whose overlaps are conditioned this well lose no accuracy by the quicker, squared route.
_WELL_APART = 0.01


def exact_floats(spins: np.ndarray, largest: int) -> np.ndarray:
    """`spins` in the fastest type that BLAS adds exactly, for sums of up to `largest`."""
    return spins.astype(np.float32 if largest <= _EXACT else np.float64)


def block_rows(n: int) -> int:
    """How many rows of n numbers to work on at once, so that temporary arrays stay small."""
    return max(1, _BLOCK // n)


def hebb(spins: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """What these patterns add to the weights, as blocks of whole-numbered rows, each with its first row.

    A large matrix comes in blocks to save memory. A small one comes whole, so that BLAS uses its symmetry.
    """
    count, n = spins.shape
    x = exact_floats(spins, count)
    rows = n if n <= _ONE_PIECE else block_rows(n)
    for first in range(0, n, rows):
        block = x[:, first : first + rows].T @ x
        np.fill_diagonal(block[:, first:], 0)
        yield first, block


def hebb_fields(spins: np.ndarray, states: np.ndarray) -> np.ndarray:
    """`states @ weights` for the Hebbian weights of `spins`, exactly, and without making the weights."""
    count, n = spins.shape
    x, s = exact_floats(spins, count * (n + 1)), exact_floats(states, count * (n + 1))
    fields = (s @ x.T) @ x
    s *= count
    fields -= s
    return fields


def storkey(weights: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """The weights after learning each pattern in turn. `weights` is used as work space.

    One pattern x adds (x_i x_j - x_i h_ji - h_ij x_j) / N, where h_ij is the input to i from all but j. Off
    the diagonal that is W <- (1 + 2/N) W + x u' + u x' with u = (x/2 - W x) / N, so the changes of a batch
    can be kept as vectors and added in one product.
    """
    n = spins.shape[1]
    growth = 1 + 2 / n
    # Terms of size growth**batch cancel, so the batch must be small beside n.
    batch = max(1, min(_STORKEY_BATCH, n // 4))
    for first in range(0, len(spins), batch):
        x = spins[first : first + batch].astype(float)
        inputs, u, diagonal = x @ weights, np.empty_like(x), np.zeros(n)
        for k, row in enumerate(x):
            pending = (u[:k] @ row) @ x[:k] + (x[:k] @ row) @ u[:k] - diagonal * row
            u[k] = (row / 2 - growth**k * (inputs[k] + pending)) / n / growth ** (k + 1)
            diagonal += 2 * row * u[k]
        weights += np.vstack([x, u]).T @ np.vstack([u, x])
        weights *= growth ** len(x)
        np.fill_diagonal(weights, 0)
    return (weights + weights.T) / 2


def pseudo_inverse(spins: np.ndarray) -> np.ndarray:
    """The projection onto the span of the patterns, without its diagonal. They need not be independent."""
    x = spins.T.astype(float)
    squares, axes = np.linalg.eigh(x.T @ x) if len(spins) < len(x) else (np.zeros(1), x)
    if squares[0] > _WELL_APART * squares[-1]:
        basis = x @ (axes / np.sqrt(squares))
    else:
        basis, sizes, _ = np.linalg.svd(x, full_matrices=False)
        basis = np.ascontiguousarray(basis[:, sizes > sizes[0] * max(spins.shape) * np.finfo(float).eps])
    weights = basis @ basis.T
    np.fill_diagonal(weights, 0)
    weights[np.abs(weights) < _DUST] = 0
    return weights


def learned(rule: str, weights: np.ndarray, new: np.ndarray, every: np.ndarray) -> np.ndarray:
    """The whole float matrix after `weights` learns `new`. `every` is the old patterns and then the new."""
    if rule == "pseudo_inverse":
        return pseudo_inverse(every)
    weights = weights.astype(float)
    if rule == "storkey":
        return storkey(weights, new)
    for first, block in hebb(new):
        weights[first : first + len(block)] += block
    return weights
