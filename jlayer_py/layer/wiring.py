"""`connect` and `associate`: checking the two ends, and changing the wiring all at once or not at all."""

import contextlib
from collections.abc import Iterator
from typing import Any

from jlayer_py.layer.build import start_fields
from jlayer_py.layer.fields import FieldLayer
from jlayer_py.relation.choose import cell_layouts
from jlayer_py.relation.pairs import End, Ends
from jlayer_py.relation.relation import rule_of
from jlayer_py.storage.span import LayerBase, Span
from jlayer_py.storage.store import Store, Wiring, bytes_each
from jlayer_py.unit.numbers import Number, Record
from jlayer_py.unit.spec import Field, Form, UnitSpec


def connect(links: FieldLayer, source: Any, relation: Any) -> None:
    field, store = links._jl_field, _whole(links._jl_span, links._label)
    if not isinstance(source, FieldLayer | LayerBase):
        raise TypeError(
            f"{field.label}: the source must be a field of a layer, such as layer.x, or a layer, "
            f"got {type(source).__name__}"
        )
    home = _whole(source._jl_span, field.label)
    _check_source(field, source)
    rule = rule_of(relation)
    if rule.mode:
        _check_stencil_source(field, source, rule.mode)
    layout = rule.layout(Ends(_end(store), _end(home), _link_bytes(store, field)))
    path = source._jl_path if isinstance(source, FieldLayer) else None
    wiring = Wiring(layout, None if home is store else home, path, home.shape, home.labels, None, rule.copies)
    with _all_or_nothing(store):
        _wire(store, field, wiring)


def associate(links: FieldLayer, other: Any, relation: Any) -> None:
    field, store = links._jl_field, _whole(links._jl_span, links._label)
    if not isinstance(other, FieldLayer) or other._jl_field.form is not Form.LINKS:
        got = other._label if isinstance(other, FieldLayer) else type(other).__name__
        raise TypeError(f"{field.label}: associate takes another Links field, got {got}")
    far_field, far = other._jl_field, _whole(other._jl_span, field.label)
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
    pairs = rule.layout(Ends(_end(store), _end(far), link_bytes))
    by_x, by_y, transposed = cell_layouts(pairs, store.shape)
    cells = Store(UnitSpec(None, {"cell": cell}, {}), (pairs.total,))
    with _all_or_nothing(store), _all_or_nothing(far):
        _wire(store, field, Wiring(by_x, cells, "cell", far.shape, far.labels, pairs, rule.copies))
        _wire(far, far_field, Wiring(by_y, cells, "cell", store.shape, store.labels, transposed, rule.copies))


def _wire(store: Store, field: Field, wiring: Wiring) -> None:
    store.connect(field.name, wiring)
    start_fields(store, _vectors(store, field))


@contextlib.contextmanager
def _all_or_nothing(store: Store) -> Iterator[None]:
    before = store.wirings, store.columns
    try:
        yield
    except BaseException:
        store.rewire(*before)
        raise


def _whole(span: Span, label: str) -> Store:
    if span.order is not None:
        raise TypeError(f"{label}: links join whole layers, not selections; let the relation leave units out")
    return span.store


def _end(store: Store) -> End:
    return End(store.shape, store.labels)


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
