"""The field layers of links and of `per=` vectors: flat, in link order."""

from typing import Any, Self

import numpy as np

from jlayer_py.errors import writes_through_constant
from jlayer_py.layer.fields import FieldLayer, member_arrays, snapshot
from jlayer_py.layer.wiring import associate, connect
from jlayer_py.relation.graphs import is_graph, to_graph
from jlayer_py.relation.matrices import is_sparse, labelled_matrix, link_values, to_matrix
from jlayer_py.relation.pairs import End, Ends
from jlayer_py.relation.replicas import is_sparse_list, replica_values, stack_shape
from jlayer_py.relation.stencils import by_pair
from jlayer_py.storage.layouts import ranges
from jlayer_py.storage.snapshots import Snapshot, is_basic, locked
from jlayer_py.storage.store import Wiring
from jlayer_py.tables import is_table
from jlayer_py.unit.numbers import WIDE, Number, Record, exact_array, widen


class PerLinkLayer(FieldLayer):
    """One value for each link. It takes a number, a flat array, a dense or sparse matrix, or a graph."""

    __slots__ = ()

    @property
    def _links(self) -> str:
        return self._jl_field.per or self._jl_field.name

    @property
    def _wiring(self) -> Wiring:
        return self._jl_span.store.wiring(self._links)

    @property
    def _ends(self) -> Ends:
        store, wiring = self._jl_span.store, self._wiring
        return Ends(End(store.shape, store.labels), End(wiring.peer_shape, wiring.peer_labels))

    def _numbers(self) -> Any:
        """An index into all the layer's links that gives those of the selected units."""
        order, ptr = self._jl_span.order, self._wiring.layout.ptr
        return slice(None) if order is None else ranges(ptr[order], ptr[order + 1] - ptr[order])

    def _place(self) -> tuple[np.ndarray, Any]:
        """The array that holds the values, and where in it they are."""
        where = self._numbers()
        return self._jl_span.store.columns[self._jl_path], where

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._wiring.layout.total if self._jl_span.order is None else len(self._numbers()),)

    def _stored(self) -> np.ndarray:
        column, where = self._place()
        return column[where]

    def _find(self, key: Any) -> tuple[np.ndarray, Any]:
        column, where = self._place()
        return column, key if isinstance(where, slice) else where[key]

    def __iadd__(self, values: Any) -> Self:
        return super().__iadd__(self._flat(values, wide=True))

    def __isub__(self, values: Any) -> Self:
        return super().__isub__(self._flat(values, wide=True))

    def __setitem__(self, key: Any, values: Any) -> None:
        if key is ... or (isinstance(key, slice) and key == slice(None)):
            values = self._flat(values)
        super().__setitem__(key, values)

    def _assign_values(self, values: Any) -> None:
        self[...] = values

    def _beside(self, operand: Any) -> Any:
        return self._flat(operand, wide=True) if is_table(operand) and self._ends.has_labels else operand

    def _labelled(self, values: np.ndarray, key: Any) -> Any:
        return snapshot(values, key)

    def _derived(self, result: Any) -> Any:
        return result

    def _at_key(self, key: Any, values: Any) -> Any:
        return values

    def _transposed(self) -> np.ndarray:
        return locked(self.to_matrix().T.view(Snapshot))

    def __getattr__(self, name: str) -> Any:
        # On the flat array these would do nothing.
        if name in ("T", "transpose"):
            return self._transposed() if name == "T" else self._transposed
        return super().__getattr__(name)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is np.transpose and len(inputs) + len(options) == 1:
            return self._transposed()
        return super().__array_function__(function, types, inputs, options)

    def _flat(self, values: Any, wide: bool = False) -> Any:
        """`values` in link order. If `wide`, they need not fit the field's own width."""
        wiring, number = self._wiring, self._number
        if is_table(values) and values.ndim == 2 and self._ends.has_labels:
            values = labelled_matrix(values, self._ends, self._label)
        elif is_table(values) and values.index.nlevels > 1 and self._ends.has_labels:
            raise TypeError(
                f"{self._label}: give weights by their edges as a graph or a DataFrame, not as a Series"
            )
        elif not (is_graph(values) or is_sparse(values) or (wiring.copies and is_sparse_list(values))):
            values = exact_array(values, self._label)
            if wiring.pairs.mode and values.shape == (wiring.pairs.max_degree,):
                return np.tile(values, self._jl_span.size)  # a stencil's links mean the same at every unit
            if values.ndim < 2:
                return values
            if self._is_row_for_each_unit(values.shape):
                return values.reshape(-1)
        if wiring.pairs.mode:
            raise self._not_for_a_stencil(values)
        self._whole("A matrix or a graph")
        assert number
        number = Number(WIDE[number.kind]) if wide else number
        if wiring.copies:
            return replica_values(values, wiring.pairs, self._ends, wiring.copies, number, self._label)
        return link_values(values, wiring.pairs, self._ends, number, self._label)

    def _is_row_for_each_unit(self, shape: tuple[int, ...]) -> bool:
        span, wiring = self._jl_span, self._wiring
        is_stack = wiring.copies and span.order is None and shape == stack_shape(self._ends)
        # On a small ring a matrix can also look like a row of links for each unit, in another order.
        if wiring.pairs.wrap and (is_stack or shape == (wiring.pairs.units, wiring.pairs.sources)):
            return False
        return shape[:-1] == span.shape and bool(
            (np.diff(wiring.layout.ptr)[span.units()] == shape[-1]).all()
        )

    def _not_for_a_stencil(self, values: Any) -> ValueError:
        rows = (*self._jl_span.shape, self._wiring.layout.max_degree)
        got = f"shape {values.shape}" if isinstance(values, np.ndarray) else f"a {type(values).__name__}"
        return ValueError(
            f"{self._label}: a stencil can repeat a pair, so it takes no matrix or graph. Expected a flat "
            f"array of shape {self.shape} or a row for each unit, of shape {rows}, got {got}"
        )

    def _whole(self, what: str) -> None:
        if self._jl_span.order is not None:
            raise TypeError(f"{self._label}: {what} needs the whole layer, not a selection")

    def to_matrix(self, sparse: bool = False) -> Any:
        """The matrix whose entry `[x, y]` is the value on unit x's link to source y, over flat indices."""
        self._whole("to_matrix")
        return to_matrix(*by_pair(self._stored(), self._wiring.pairs), sparse)

    def to_networkx(self) -> Any:
        """A `DiGraph` with an edge y -> x for each link of x to y, and the link's value as its `weight`."""
        self._whole("to_networkx")
        return self._graph(self._stored())

    def _graph(self, values: np.ndarray) -> Any:
        weights, pairs = by_pair(values, self._wiring.pairs)
        return to_graph(pairs, self._ends, widen(weights))

    def __repr__(self) -> str:
        if self._links not in self._jl_span.store.wirings:
            return f"<{self._label}: not connected>"
        return super().__repr__()


class LinksLayer(PerLinkLayer):
    """A `Links` field. As an array it holds the linked values."""

    __slots__ = ()

    def connect(self, source: Any, relation: Any, *, keep: bool = False) -> None:
        """Give the unit at x one link for each index y of `source` with `relation(x, y)`.

        They are in row-major order of y or, for wrapped neighbours and stencils, of their offsets. `source`
        is a field layer, or a layer if the links are units. Connecting again replaces the links and restarts
        their `per=` vectors; with `keep`, the pairs that stay keep their values. If either side is a
        selection, only the links between the two are replaced.
        """
        connect(self, source, relation, keep)

    def associate(self, other: "LinksLayer", relation: Any, *, keep: bool = False) -> None:
        """Make one new cell for each related pair (x here, y in the layer of `other`), shared by both ends.

        Each end lists its cells in the order in which `connect` would list the units at the other end. Both
        ends' `per=` vectors restart. `keep` and selections work as in `connect`.
        """
        associate(self, other, relation, keep)

    @property
    def _column(self) -> str:
        """The name of the linked array in the source."""
        member = self._jl_path.partition(".")[2]
        column = f"{self._wiring.field}.{member}" if member else self._wiring.field
        if column not in self._jl_span.store.source(self._links).columns:
            hint = "read the units' own field" if self._wiring.field is None else "choose one member"
            raise TypeError(f"{self._label} does not link to numbers; {hint}")
        assert column
        return column

    @property
    def _number(self) -> Number | None:
        source = self._jl_span.store.source(self._links)
        return source.spec.fields[self._column.partition(".")[0]].numbers[self._column]

    @property
    def _record(self) -> Record | None:
        element = self._jl_field.element
        return element if isinstance(element, Record) and "." not in self._jl_path else None

    def _place(self) -> tuple[np.ndarray, Any]:
        layout = self._wiring.layout
        column = self._jl_span.store.source(self._links).columns[self._column]
        sources = layout.indices(0, layout.units)
        if (absent := layout.absent(0, layout.units)) is None:
            return column, sources[self._numbers()]
        # Nothing writes through such links, so a copy will do.
        values = column[sources]
        values[absent] = 0
        return values, self._numbers()

    def _member(self, name: str) -> "LinksLayer":
        return LinksLayer(self._jl_span, self._jl_field, f"{self._jl_path}.{name}")

    def _read(self) -> np.ndarray:
        if record := self._record:
            return np.rec.fromarrays([self._member(name)._read() for name, _ in record.members], record.dtype)
        return super()._read()

    def __getitem__(self, key: Any) -> Any:
        if not self._record:
            return super().__getitem__(key)
        return (locked(self._read()) if is_basic(key) or isinstance(key, str) else self._read())[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        if self._wiring.layout.has_absent:
            raise writes_through_constant(self._label)
        if not self._record:
            super().__setitem__(key, values)
            return
        for name, column in member_arrays(self._record, values, self._label).items():
            self._member(name)[key] = column

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and self._record and name in dict(self._record.members):
            return self._member(name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, values: Any) -> None:
        if not self._record or name not in dict(self._record.members):
            super().__setattr__(name, values)
        self._member(name)._assign(values)

    def _transposed(self) -> np.ndarray:
        if not self._carries_values():
            raise TypeError(
                f"{self._label} is flat, so it has no transpose; use .to_matrix().T for its links"
            )
        return super()._transposed()

    def _ones(self) -> np.ndarray:
        return np.ones(self._wiring.layout.total, np.int8)

    def _carries_values(self) -> bool:
        return self._wiring.peers is not None and not self._record

    def to_matrix(self, sparse: bool = False) -> Any:
        """The matrix of associated cells or, for links made by `connect`, of how many links each pair has."""
        if self._carries_values():
            return super().to_matrix(sparse)
        self._whole("to_matrix")
        return to_matrix(*by_pair(self._ones(), self._wiring.pairs), sparse)

    def to_networkx(self) -> Any:
        """A `DiGraph` with an edge y -> x for each link of x to y. Associated cells become its weights."""
        if self._carries_values():
            return super().to_networkx()
        self._whole("to_networkx")
        pairs = self._wiring.pairs
        return self._graph(self._ones()) if pairs.mode else to_graph(pairs, self._ends, None)

    def __repr__(self) -> str:
        if self._links not in self._jl_span.store.wirings:
            return super().__repr__()
        return f"<{self._label}: {self.shape[0]:,} links, stored as {self._wiring.layout.name}>"
