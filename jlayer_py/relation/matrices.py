"""Matrices and graphs as relations, and as the values that links carry."""

import numbers
import sys
from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Listing, Rule
from jlayer_py.relation.choose import listing_of
from jlayer_py.relation.graphs import edge_list, is_graph, names_of
from jlayer_py.relation.order import find_links
from jlayer_py.relation.pairs import Ends
from jlayer_py.storage.layouts import Layout, Runs, offsets_of
from jlayer_py.storage.memory import require_memory
from jlayer_py.tables import aligned, is_table
from jlayer_py.unit.numbers import KINDS, WIDE, Number, exact_array, widen

# From this mean length on, copying run by run beats indexing link by link.
_SLICED_RUN = 200


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def _check_shape(matrix: Any, ends: Ends, what: str) -> None:
    expected = ends.x.size, ends.y.size
    if matrix.shape != expected:
        raise ValueError(
            f"{what}: expected a matrix of shape {expected}, with a row for each unit and a column for "
            f"each source, got {matrix.shape}"
        )


def _tidy(matrix: Any) -> Any:
    """A sparse matrix as CSR with sorted indices and no repeated or zero entry. The caller's is untouched."""
    if matrix.dtype.kind not in KINDS:
        raise TypeError(f"a sparse matrix must hold real numbers, got {matrix.dtype.name} values")
    if matrix.format == "csr" and matrix.has_canonical_format and matrix.data.all():
        return matrix
    matrix = matrix.astype(WIDE[KINDS[matrix.dtype.kind]]).tocsr()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def labelled_matrix(frame: Any, ends: Ends, label: str) -> np.ndarray:
    """A DataFrame as a matrix whose rows and columns are in the order of the ends that have labels."""
    return aligned(frame, label, ends.x.labels, ends.y.labels if frame.ndim == 2 else None)


def dense_matrix(data: Any, label: str = "the relation") -> np.ndarray:
    matrix = exact_array(data, label)
    # Lists with huge or infinite entries come as objects, but only their being non-zero matters.
    if matrix.dtype == object and all(isinstance(entry, numbers.Real | np.bool_) for entry in matrix.flat):
        return matrix.astype(float)
    return matrix


class Listed(Listing):
    """The pairs that a graph or a matrix lists."""

    def __init__(self, data: Any, swapped: bool = False) -> None:
        self.data, self.swapped = data, swapped
        dtype = (
            dense_matrix(data).dtype if is_table(data) else np.dtype(bool) if is_graph(data) else data.dtype
        )
        if dtype.kind not in KINDS:
            raise TypeError(f"a relation's matrix must hold real numbers, got {dtype.name} values")

    def transposed(self) -> Rule:
        return Listed(self.data, not self.swapped)

    def listing(self, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        if is_graph(self.data):
            x, y, _ = edge_list(self.data, Ends(ends.y, ends.x) if self.swapped else ends, weighted=False)
            x, y = (y, x) if self.swapped else (x, y)
            return listing_of(np.sort(x * ends.y.size + y), ends)
        matrix: Any = self.data.T if self.swapped else self.data
        matrix = dense_matrix(labelled_matrix(matrix, ends, "the relation")) if is_table(matrix) else matrix
        _check_shape(matrix, ends, "the transposed relation" if self.swapped else "the relation")
        matrix = _tidy(matrix) if is_sparse(matrix) else matrix
        values = matrix.data if is_sparse(matrix) else matrix
        if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
            raise ValueError("the relation's matrix holds NaN, which is neither a link nor the lack of one")
        if is_sparse(matrix):
            return matrix.indptr, matrix.indices.copy()
        return offsets_of(np.count_nonzero(matrix, axis=1)), np.flatnonzero(matrix) % ends.y.size

    def __repr__(self) -> str:
        return f"<{type(self.data).__name__}>" + (".T" if self.swapped else "")


def graph_matrix(graph: Any, ends: Ends, number: Number, label: str) -> Any:
    """The weights of a graph as a sparse matrix."""
    from scipy.sparse import csr_array

    x, y, weights = edge_list(graph, ends, weighted=True)
    return csr_array((number.fit_array(weights, label), (x, y)), (ends.x.size, ends.y.size))


def link_values(data: Any, layout: Layout, ends: Ends, number: Number, label: str) -> np.ndarray:
    """The entries of a dense matrix, sparse matrix or graph at the links of `layout`, in link order."""
    if is_graph(data):
        x, y, weights = edge_list(data, ends, weighted=True)
        return _scattered(x, y, number.fit_array(weights, label), layout, ends, label)
    _check_shape(data, ends, label)
    if is_sparse(data):
        matrix = _tidy(data)
        values = number.fit_array(matrix.data, label)
        if np.array_equal(matrix.indptr, layout.ptr) and np.array_equal(
            matrix.indices, layout.indices(0, layout.units)
        ):
            return values
        x = np.repeat(np.arange(layout.units), np.diff(matrix.indptr))
        return _scattered(x, matrix.indices, values, layout, ends, label)
    values = np.empty(layout.total, number.dtype)
    for start, stop in layout.blocks():
        rows = number.fit_array(data[start:stop], label)
        part = values[layout.ptr[start] : layout.ptr[stop]]
        for links, entries in _copies(layout, start, stop):
            part[links] = rows[entries]
        if np.count_nonzero(part != 0) != np.count_nonzero(rows.astype(number.dtype, copy=False) != 0):
            stray = rows != 0
            stray[layout.owners(start, stop) - start, layout.indices(start, stop)] = False
            x, y = np.argwhere(stray)[0]
            raise _no_link(start + x, y, rows[x, y], ends, label)
    return values


def _copies(layout: Layout, start: int, stop: int) -> Any:
    """Pairs of indices, into the links and into the matrix rows of a block of units, that match."""
    if not isinstance(layout, Runs) or layout.total < _SLICED_RUN * len(layout.run_end):
        yield slice(None), (layout.owners(start, stop) - start, layout.indices(start, stop))
        return
    at = 0
    for row, first, length in zip(*(column.tolist() for column in layout.runs(start, stop))):
        yield slice(at, at + length), (row - start, slice(first, first + length))
        at += length


def _scattered(x: Any, y: Any, entries: np.ndarray, layout: Layout, ends: Ends, label: str) -> np.ndarray:
    keys = x * layout.sources + y
    order = np.argsort(keys, kind="stable")
    order = order[entries[order] != 0]
    keys, entries = keys[order], entries[order]
    values = np.zeros(layout.total, entries.dtype)
    for start, stop in layout.blocks():
        part = slice(*np.searchsorted(keys, [start * layout.sources, stop * layout.sources]))
        links = layout.owners(start, stop) * layout.sources + layout.indices(start, stop)
        at, found = find_links(links, keys[part], layout.wrap)
        if (stray := np.flatnonzero(~found)).size:
            unit, source = divmod(keys[part][stray[0]], layout.sources)
            raise _no_link(unit, source, entries[part][stray[0]], ends, label)
        values[layout.ptr[start] + at] = entries[part]
    return values


def _no_link(x: int, y: int, value: Any, ends: Ends, label: str) -> ValueError:
    unit, source = names_of(ends.x)[x], names_of(ends.y)[y]
    return ValueError(
        f"{label}: {value} is given where there is no link (unit {unit!r}, source {source!r}). "
        "Make that entry zero, or connect the pair first."
    )


def to_matrix(values: np.ndarray, layout: Layout, sparse: bool) -> Any:
    """The matrix whose entry [x, y] is the value of x's link to y."""
    shape = layout.units, layout.sources
    if sparse:
        from scipy.sparse import csr_array

        table = csr_array(
            (widen(values, copy=True), layout.indices(0, layout.units), layout.ptr.copy()), shape
        )
        if layout.wrap:
            table.sort_indices()
        return table
    require_memory(8 * shape[0] * shape[1], f"a dense {shape[0]:,} x {shape[1]:,} matrix (pass sparse=True)")
    matrix = np.zeros(shape, WIDE[KINDS[values.dtype.kind]])
    for start, stop in layout.blocks():
        rows, part = matrix[start:stop], values[layout.ptr[start] : layout.ptr[stop]]
        for links, entries in _copies(layout, start, stop):
            rows[entries] = part[links]
    return matrix
