"""`connect` and `associate`: checking the two ends, and changing the wiring all at once or not at all."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jlayer_py.layer.build import start_fields
from jlayer_py.layer.fields import FieldLayer
from jlayer_py.relation.algebra import Rule
from jlayer_py.relation.blocks import Block
from jlayer_py.relation.choose import cell_layouts
from jlayer_py.relation.pairs import End, Ends
from jlayer_py.relation.relation import rule_of
from jlayer_py.storage.layouts import Layout
from jlayer_py.storage.memory import cycles
from jlayer_py.storage.span import LayerBase, Span
from jlayer_py.storage.store import Copies, Store, Wiring, bytes_each
from jlayer_py.unit.numbers import Number, Record
from jlayer_py.unit.spec import Field, Form, UnitSpec


def connect(links: FieldLayer, source: Any, relation: Any, keep: bool) -> None:
    field, store = links._jl_field, links._jl_span.store
    if not isinstance(source, FieldLayer | LayerBase):
        raise TypeError(
            f"{field.label}: the source must be a field of a layer, such as layer.x, or a layer, "
            f"got {type(source).__name__}"
        )
    home, change = source._jl_span.store, _Change(links._jl_span, source._jl_span, field.label, keep)
    _check_source(field, source)
    rule = rule_of(relation)
    if rule.mode:
        _check_stencil_source(field, source, rule.mode)
    path = source._jl_path if isinstance(source, FieldLayer) else None
    old = store.wirings.get(field.name) if change.carries else None
    if old and (store.source(field.name) is not home or (change.is_partial and old.field != path)):
        raise change.refusal("its links lead to another source")
    layout, copies = change.layout(rule, old, _link_bytes(store, field))
    wiring = Wiring(layout, None if home is store else home, path, home.shape, home.labels, None, copies)
    with _all_or_nothing(store):
        _wire(store, field, wiring, change.block.staying(old.pairs, layout, keep) if old else None)


def associate(links: FieldLayer, other: Any, relation: Any, keep: bool) -> None:
    field, store = links._jl_field, links._jl_span.store
    if not isinstance(other, FieldLayer) or other._jl_field.form is not Form.LINKS:
        got = other._label if isinstance(other, FieldLayer) else type(other).__name__
        raise TypeError(f"{field.label}: associate takes another Links field, got {got}")
    far_field, far = other._jl_field, other._jl_span.store
    element = field.element
    if not isinstance(element, Number | Record) or element != far_field.element:
        raise TypeError(
            f"associated links must hold the same number or record type, but {field.label} holds "
            f"{_name(element)} and {far_field.label} holds {_name(far_field.element)}"
        )
    if far is store and far_field.name == field.name:
        raise ValueError(f"{field.label} cannot be associated with itself; declare a second Links field")
    form, default = (
        (Form.NUMBER, element.zero) if isinstance(element, Number) else (Form.RECORD, element.defaults())
    )
    cell = Field("cell", field.label, form, element, default=default)
    link_bytes = bytes_each(cell) + _link_bytes(store, field) + _link_bytes(far, far_field)
    rule = rule_of(relation)
    if rule.mode:
        raise TypeError(
            f"{field.label}: associate makes one cell for each pair, but a stencil can repeat a pair. "
            "Use neighbors() instead."
        )
    change = _Change(links._jl_span, other._jl_span, field.label, keep)
    old, far_old = (
        (store.wirings.get(field.name), far.wirings.get(far_field.name)) if change.carries else (None, None)
    )
    if (old or far_old) and not (old and far_old and old.peers and old.source is far_old.source):
        raise change.refusal(f"it is not associated with {far_field.label}, and one of the two has links")
    pairs, copies = change.layout(rule, old, link_bytes)
    if far is not store:
        columns = (*store.columns.values(), *far.columns.values())
        cycles.note(pairs.total * link_bytes + sum(column.nbytes for column in columns))
    by_x, by_y, transposed = cell_layouts(pairs, store.shape)
    cells = Store(UnitSpec(None, {"cell": cell}, {}), (pairs.total,))
    staying = far_staying = None
    if old and far_old and old.source:
        staying = change.block.staying(old.pairs, pairs, keep)
        far_staying = change.block.transposed().staying(far_old.pairs, transposed, keep)
        old_cells = old.layout.indices(0, store.size)[staying[0]]
        for name, column in cells.columns.items():
            column[staying[1]] = old.source.columns[name][old_cells]
    with _all_or_nothing(store), _all_or_nothing(far):
        here, there = (None, None) if far is store else (store, far)
        wiring = Wiring(by_x, cells, "cell", far.shape, far.labels, pairs, copies, there)
        _wire(store, field, wiring, staying)
        wiring = Wiring(by_y, cells, "cell", store.shape, store.labels, transposed, copies, here)
        _wire(far, far_field, wiring, far_staying)


class _Change:
    """What one call does to the links between two layers, either of which may be a selection."""

    def __init__(self, x: Span, y: Span, label: str, keep: bool) -> None:
        if not isinstance(keep, bool | np.bool_):
            raise TypeError(f"{label}: keep must be True or False, got {keep!r}")
        if not (x.distinct and y.distinct):
            raise ValueError(f"{label}: a selection that is wired must not hold a unit twice")
        self.x, self.y, self.label = x, y, label
        self.is_partial = x.order is not None or y.order is not None
        #: Whether values can pass from the old links to the new.
        self.carries = keep or self.is_partial

    @functools.cached_property
    def block(self) -> Block:
        x, y = (End(span.store.shape) for span in (self.x, self.y))
        return Block(Ends(x, y), self.x.units(), self.y.units())

    def refusal(self, reason: str) -> ValueError:
        what = "wire a selection" if self.is_partial else "keep values"
        return ValueError(
            f"{self.label}: cannot {what}, as {reason}. "
            "To replace all the links, wire whole layers without keep=."
        )

    def layout(self, rule: Rule, old: Wiring | None, link_bytes: int) -> tuple[Layout, Copies | None]:
        """All the pairs after the change, and how they compare between replicas."""
        if self.carries and (rule.mode or (old and old.pairs.mode)):
            raise self.refusal("a stencil can repeat a pair")
        if not self.is_partial:
            return rule.layout(Ends(_end(self.x), _end(self.y), link_bytes)), rule.copies
        inner = None
        if self.x.size and self.y.size:
            inner = rule.layout(Ends(_end(self.x), _end(self.y), link_bytes))
        return self.block.merged(old.pairs if old else None, inner), None


def _wire(store: Store, field: Field, wiring: Wiring, staying: tuple[np.ndarray, np.ndarray] | None) -> None:
    """`staying` has the old and the new numbers of the links that keep their values."""
    before, vectors = store.columns, _vectors(store, field)
    store.connect(field.name, wiring)
    start_fields(store, vectors)
    if staying:
        for name, _ in (column for vector in vectors for column in vector.columns()):
            store.columns[name][staying[1]] = before[name][staying[0]]


@contextlib.contextmanager
def _all_or_nothing(store: Store) -> Iterator[None]:
    before = store.wirings, store.columns
    try:
        yield
    except BaseException:
        store.rewire(*before)
        raise


def _end(span: Span) -> End:
    labels = span.store.labels
    if labels is None or span.order is None:
        return End(span.shape, labels)
    return End(span.shape, [labels[unit] for unit in span.order.tolist()] if len(span.shape) == 1 else None)


def _vectors(store: Store, links: Field) -> list[Field]:
    return [field for field in store.spec.fields.values() if field.per == links.name]


def _link_bytes(store: Store, links: Field) -> int:
    return sum(map(bytes_each, _vectors(store, links)))


def _name(element: Any) -> str:
    if isinstance(element, str | Number | Record):
        return element if isinstance(element, str) else element.name
    return getattr(element, "__name__", "object")


def _check_stencil_source(links: Field, source: FieldLayer | LayerBase, mode: str) -> None:
    number = source._number if isinstance(source, FieldLayer) else None
    if number is None:
        raise TypeError(
            f"{links.label}: a stencil connects numbers, but this is Links[{_name(links.element)}]. "
            "Link to one number field, or use neighbors()."
        )
    if mode == "constant" and number.enum and 0 not in list(number.enum):
        raise ValueError(
            f'{links.label}: mode "constant" reads 0 beyond an edge, but {number.name} has no member with '
            "that value. Add one, or choose another mode."
        )


def _check_source(links: Field, source: FieldLayer | LayerBase) -> None:
    wanted = links.element
    if isinstance(source, LayerBase):
        cls = source._jl_span.store.spec.cls
        got = f"a layer of {cls.__name__} units"
        fits = not isinstance(wanted, Number | Record) and _name(wanted) in [
            base.__name__ for base in cls.__mro__
        ]
    else:
        field = source._jl_field
        element = field.numbers.get(source._jl_path) or field.element
        scalar = field.form in (Form.NUMBER, Form.RECORD)
        got = f"{source._label}, which holds {_name(element) if scalar else 'a ' + field.form.value}"
        if isinstance(wanted, Number) and isinstance(element, Number):
            order = [bool, int, float]
            fits = (
                scalar
                and order.index(element.kind) <= order.index(wanted.kind)
                and wanted.enum in (None, element.enum)
            )
        else:
            fits = (
                scalar
                and isinstance(element, Record)
                and _name(wanted) in [c.__name__ for c in element.cls.__mro__]
            )
    if not fits:
        raise TypeError(f"{links.label} is declared Links[{_name(wanted)}], but the source is {got}")
