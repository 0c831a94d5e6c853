"""Random sparse matrices, made with NumPy because networkx takes minutes over ten million links."""

import numpy as np
from scipy import sparse

#: Up to this many units, a dense BLAS product beats the overhead of SciPy's sparse one.
DENSE_UP_TO = 128


def adjacency(n, readers, sources):
    """A matrix with a one for each distinct pair, and none on the diagonal."""
    keep = readers != sources
    pairs = readers[keep].astype(np.int32), sources[keep].astype(np.int32)
    matrix = sparse.csr_array((np.ones(keep.sum()), pairs), shape=(n, n))
    matrix.sum_duplicates()  # SciPy 1.13.0 keeps repeated pairs
    matrix.data[:] = 1
    return matrix


def random_weights(n, rng, links=10):
    """Each unit reads about `links` others, chosen evenly, with weights from the standard normal."""
    matrix = adjacency(n, np.arange(n).repeat(links), rng.integers(n, size=n * links))
    matrix.data[:] = rng.standard_normal(matrix.nnz)
    return matrix


def small_world(n, rng, reach=5, rewired=0.1):
    """Watts and Strogatz: a ring joined `reach` steps each way, with some edges sent to random nodes."""
    near = np.arange(n).repeat(reach)
    far = (near + np.tile(np.arange(1, reach + 1), n)) % n
    far = np.where(rng.random(far.size) < rewired, rng.integers(n, size=far.size), far)
    return adjacency(n, np.concatenate([near, far]), np.concatenate([far, near]))


def scale_free(n, rng, links=10):
    """Each node has about `links` edges out, and the edges in follow a power law with exponent 3."""
    targets = (n * rng.random(n * links) ** 2).astype(int)
    return adjacency(n, targets, np.arange(n).repeat(links))


def fastest(matrix):
    """The matrix in the form that multiplies a vector soonest."""
    return matrix.toarray() if matrix.shape[0] <= DENSE_UP_TO else sparse.csr_array(matrix)
