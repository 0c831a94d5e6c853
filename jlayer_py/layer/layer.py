"""`Layer`: the wrapper class generated for each unit class."""

import inspect
from collections.abc import Iterator
from typing import Any, Generic, Never, TypeVar

from jlayer_py.labelled import with_masks
from jlayer_py.layer.build import build
from jlayer_py.layer.fields import PLAIN_FIELDS, FieldLayer
from jlayer_py.layer.links import LinksLayer, PerLinkLayer
from jlayer_py.layer.methods import lifted_method
from jlayer_py.relation.graphs import names_of
from jlayer_py.relation.pairs import End
from jlayer_py.storage.arithmetic import plain
from jlayer_py.storage.span import LayerBase, Span, by_label, span_of
from jlayer_py.storage.units import keep_unit_sources
from jlayer_py.unit.spec import Field, Form, UnitSpec, spec_of

U = TypeVar("U")


class _Wrapper:
    """Holds a unit class's wrapper, and comes out empty when the class is pickled by value."""

    cls: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Wrapper, ()


class Layer(LayerBase, Generic[U]):
    """An array of units. `layer.x` is every unit's field, and `layer.f()` runs every unit's method.

    `Layer[Unit](shape)` makes a unit at every position, `Layer[Unit](graph)` one for each node of a
    networkx graph, and `Layer[Unit](units)` wraps a nested list of existing units, which stay live.

    `layer[i, j]` is a live unit. Slices, masks and index lists give a selection, as in NumPy, with the
    same fields and methods. Iteration is flat and row-major, and `len` counts the units.
    """

    __slots__ = ()
    _jl_unit: UnitSpec

    def __class_getitem__(cls, unit: Any) -> Any:
        if not isinstance(unit, type) or unit is Any:
            return super().__class_getitem__(unit)  # type: ignore[misc]
        spec = spec_of(unit)
        if "_jl_wrapper" not in vars(unit):
            unit._jl_wrapper = _Wrapper()  # type: ignore[attr-defined]
        wrapper = vars(unit)["_jl_wrapper"]
        wrapper.cls = wrapper.cls or _generate(spec)
        return wrapper.cls

    def __init__(self, source: Any, /, *sizes: Never) -> None:
        if not hasattr(type(self), "_jl_unit"):
            raise TypeError("name the unit class in brackets, as in Layer[HopfieldUnit]((10, 10))")
        if sizes:
            raise TypeError(f"give the shape as one tuple, as in {type(self).__name__}((10, 10))")
        store = build(self._jl_unit, source)
        object.__setattr__(self, "_jl_span", Span(store, store.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._jl_span.shape

    def __len__(self) -> int:
        return self._jl_span.size

    def __iter__(self) -> Iterator[U]:
        span = self._jl_span
        return map(span.store.unit, range(span.size) if span.order is None else span.order.tolist())

    def __reversed__(self) -> Iterator[U]:
        return map(self._jl_span.store.unit, self._jl_span.units()[::-1].tolist())

    def __getitem__(self, key: Any) -> Any:
        span = self._jl_span
        if span.store.labels is not None:
            key = with_masks(key, lambda mask: by_label(mask, span, "the mask"))
        parts = tuple(map(plain, key)) if isinstance(key, tuple) else (plain(key),)
        if len(parts) == len(span.shape) and all(
            type(i) is int and -n <= i < n for i, n in zip(parts, span.shape)
        ):
            flat = 0
            for i, n in zip(parts, span.shape):
                flat = flat * n + i % n
            return span.store.unit(flat if span.order is None else int(span.order[flat]))
        part = span.at(parts)
        return self._jl_over(part) if part.shape else span.store.unit(int(part.units()[0]))

    def __setattr__(self, name: str, value: Any) -> None:
        if not hasattr(getattr(type(self), name, None), "__set__") or name == "shape":
            raise self._jl_missing(name)
        object.__setattr__(self, name, value)

    def _jl_missing(self, name: str) -> AttributeError:
        spec = self._jl_unit
        if name in spec.fields:
            return AttributeError(f"{spec.name}.{name} is not on the layer; declare it with layer_field")
        if name in spec.methods or name == "shape":
            return AttributeError(f"{type(self).__name__}.{name} cannot be assigned")
        if inspect.isfunction(getattr(spec.cls, name, None)):
            return AttributeError(f"{spec.name}.{name} is not on the layer; decorate it with layer_method")
        if not name.startswith("_") and hasattr(spec.cls, name):
            return AttributeError(f"{name} belongs to the unit class; use {spec.name}.{name}")
        return AttributeError(f"{type(self).__name__} has no field or method {name!r}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_jl_"):
            raise AttributeError(name)
        if not self._jl_unit.has_method(name):
            raise self._jl_missing(name)
        setattr(type(self), name, lifted_method(self._jl_unit, name))  # it was added to the class later
        return getattr(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        keep_unit_sources(self._jl_unit)
        generated = "_jl_unit" in vars(type(self))
        return _rebuild, (self._jl_unit.cls if generated else type(self), self._jl_span)

    def __repr__(self) -> str:
        span, spec = self._jl_span, self._jl_unit
        notes = [
            f"shape {span.shape}" if span.order is None else f"selection {span.shape} of {span.store.shape}",
            *(["shuffled"] if span.rng else []),
            *(["synchronous"] if span.synchronous else []),
        ]
        fields = ", ".join(name for name, field in spec.fields.items() if field.lifted) or "none"
        methods = ", ".join(spec.methods) or "none"
        return f"<{type(self).__name__} {', '.join(notes)}; fields: {fields}; methods: {methods}>"


def _rebuild(cls: Any, span: Span) -> Any:
    """A layer of the unit class `cls`, or of a user's subclass of a wrapper."""
    return (cls if issubclass(cls, Layer) else Layer.__class_getitem__(cls))._jl_over(span)


def nodes(layer: Layer[Any]) -> list[Any]:
    """The graph node of each unit, in order: the `nodelist` to give networkx.

    For a layer that was not made from a graph, these are its indices.
    """
    span = span_of(layer, "nodes")
    names = names_of(End(span.store.shape, span.store.labels))
    return names if span.order is None else [names[unit] for unit in span.order]


def _generate(spec: UnitSpec) -> type:
    namespace: dict[str, Any] = {"__slots__": (), "_jl_unit": spec, "__module__": spec.cls.__module__}
    namespace["__doc__"] = f"A layer of {spec.name} units.\n\n{inspect.getdoc(spec.cls) or ''}".strip()
    namespace.update({name: _lifted_field(field) for name, field in spec.fields.items() if field.lifted})
    namespace.update({name: lifted_method(spec, name) for name in spec.methods})
    return type(f"Layer[{spec.name}]", (Layer,), namespace)


def _lifted_field(field: Field) -> property:
    cls: type[FieldLayer] = PLAIN_FIELDS.get(field.form, FieldLayer)
    if field.form is Form.LINKS or field.per:
        cls = PerLinkLayer if field.per else LinksLayer

    def read(layer: LayerBase) -> FieldLayer:
        return cls(layer._jl_span, field, field.name)

    def write(layer: LayerBase, values: Any) -> None:
        read(layer)._assign(values)

    return property(read, write, doc=field.doc or f"The {field.name} of every unit.")
