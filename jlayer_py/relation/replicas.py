"""The rule of `replicated`, and the values of its links from one matrix for each copy."""

import dataclasses
import math
from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.graphs import find, is_graph
from jlayer_py.relation.matrices import graph_matrix, is_sparse, link_values
from jlayer_py.relation.offsets import zero_key
from jlayer_py.relation.order import Wrap
from jlayer_py.relation.pairs import End, Ends, Pairs
from jlayer_py.storage.layouts import Csr, Layout
from jlayer_py.storage.store import Copies
from jlayer_py.unit.numbers import Number, exact_array


def _one_copy(ends: Ends) -> Ends:
    """The ends without their first axis. A link there stands for one in every copy."""
    (copies, *x), (_, *y) = ends.x.shape, ends.y.shape
    return dataclasses.replace(ends, x=End(tuple(x)), y=End(tuple(y)), link_bytes=ends.link_bytes * copies)


class Replicated(Rule):
    copies = Copies.ALIKE

    def __init__(self, rule: Rule) -> None:
        self.rule, self.tests_pairs, self.local, self.mode = rule, rule.tests_pairs, rule.local, rule.mode
        self.reach = None if rule.far else rule.reach

    def _inner(self, ends: Ends) -> Ends:
        x, y = ends.x.shape, ends.y.shape
        if min(len(x), len(y)) < 2 or x[0] != y[0]:
            raise ValueError(
                f"{self!r} needs layers of shape (copies, ...), with as many copies and at least one more "
                f"axis, got {x} and {y}"
            )
        return _one_copy(ends)

    def transposed(self) -> Rule:
        return Replicated(self.rule.transposed())

    def wrap(self, ends: Ends) -> Wrap:
        inner = self.rule.wrap(self._inner(ends))
        return (False, *inner) if inner else ()

    def offsets(self, ends: Ends) -> np.ndarray:
        inner = self._inner(ends)
        return self.rule.offsets(inner) + (zero_key(ends.x.shape) - zero_key(inner.x.shape))

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        inner, copies = self._inner(ends), ends.x.shape[0]
        found = self.rule.within(candidates.overlaid(inner.x.size, inner.y.size), inner)
        ends.require_memory(0, copies * len(found.edges) // 2)
        return candidates & found.tiled(inner.x.size, copies)

    def layout(self, ends: Ends) -> Layout:
        one, copies = self.rule.layout(self._inner(ends)), ends.x.shape[0]
        ends.require_memory(copies * one.total)
        layout = one.tiled(copies)
        layout.wrap = self.wrap(ends)
        return layout

    def __repr__(self) -> str:
        return f"replicated({self.rule!r})"


def stack_shape(ends: Ends) -> tuple[int, int, int]:
    return ends.x.shape[0], math.prod(ends.x.shape[1:]), math.prod(ends.y.shape[1:])


def is_sparse_list(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and is_sparse(data[0])


def replica_values(
    data: Any, layout: Layout, ends: Ends, copies: Copies, number: Number, label: str
) -> np.ndarray:
    """As `link_values`, where `data` may also be a stack of matrices, or one matrix or graph for all."""
    count, n, m = shape = stack_shape(ends)
    # The rows of all the matrices, one below another, have a column for each source of one copy.
    stacked = dataclasses.replace(ends, y=_one_copy(ends).y)
    if is_graph(data):
        if not _names_one_copy(data, _one_copy(ends)):
            return link_values(data, layout, ends, number, label)
        data = graph_matrix(data, _one_copy(ends), number, label)
    if is_sparse_list(data):
        rows = _sparse_rows(data, shape, label)
    elif data.shape == shape:
        rows = data.reshape(count * n, m)
    elif data.shape == (n, m):
        first = link_values(data, _folded(layout, n, m), _one_copy(ends), number, label)
        if copies is Copies.ALIKE:
            return np.tile(first, count)
        rows = _sparse_rows(
            [data if is_sparse(data) else number.fit_array(data, label)] * count, shape, label
        )
    elif data.shape == (count * n, count * m):
        return link_values(data, layout, ends, number, label)
    else:
        raise _wrong_shape(str(data.shape), shape, label)
    return link_values(rows, _folded(layout, count * n, m), stacked, number, label)


def _names_one_copy(graph: Any, inner: Ends) -> bool:
    nodes = list(graph)
    return bool(((find(nodes, inner.x) >= 0) | (find(nodes, inner.y) >= 0)).all())


def _sparse_rows(matrices: Any, shape: tuple[int, int, int], label: str) -> Any:
    from scipy import sparse

    parts = [matrix if is_sparse(matrix) else exact_array(matrix, label) for matrix in matrices]
    shapes = sorted({part.shape for part in parts})
    if (len(parts), shapes) != (shape[0], [shape[1:]]):
        raise _wrong_shape(f"{len(parts)} of shape {' and '.join(map(str, shapes))}", shape, label)
    return sparse.vstack([part if is_sparse(part) else sparse.csr_array(part) for part in parts])


def _folded(layout: Layout, units: int, sources: int) -> Layout:
    """The links of the first so many units, with each source numbered within its copy."""
    index = np.empty(layout.ptr[units], np.int32 if sources < 2**31 else np.int64)
    for start, stop in layout.blocks():
        if start >= units:
            break
        stop = min(stop, units)
        index[layout.ptr[start] : layout.ptr[stop]] = layout.indices(start, stop) % sources
    folded = Csr(layout.ptr[: units + 1], index, sources)
    folded.wrap = layout.wrap
    return folded


def _wrong_shape(got: str, shape: tuple[int, int, int], label: str) -> ValueError:
    count, n, m = shape
    return ValueError(
        f"{label}: expected a stack of matrices of shape {shape}, one matrix of shape {(n, m)} for all "
        f"the copies, or the whole matrix of shape {(count * n, count * m)}, got {got}"
    )
