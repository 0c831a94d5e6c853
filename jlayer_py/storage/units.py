"""`layer_unit`: turns a class into a live view of one position in a store."""

import collections
import inspect
import sys
import types
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from jlayer_py.errors import NotConnectedError, not_connected, writes_through_links
from jlayer_py.storage.arithmetic import Exact, as_values
from jlayer_py.storage.record_views import number_property
from jlayer_py.storage.store import default_columns, forget_views, own_copy
from jlayer_py.storage.views import view_of, write_cell, write_record, write_vector
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.describing import describe
from jlayer_py.unit.source import keep_sources
from jlayer_py.unit.spec import Field, Form, UnitSpec

C = TypeVar("C", bound=type)


class NoIndexError(AttributeError):
    """A unit outside a layer was asked for its position."""


def _needs_index(name: str) -> NoIndexError:
    return NoIndexError(f"{name} starts from the unit's index, which it gets when it joins a layer")


class _Lazy(dict[str, Any]):
    """The values of a lone unit. One whose start needs the index is absent until it is assigned."""

    def __missing__(self, column: str) -> Any:
        raise _needs_index(column)


class LoneStore:
    """The storage of a unit outside a layer: the interface of `Store`, but cheap to make."""

    read_only = False
    units: dict[int, Any] = {}

    def __init__(self, spec: UnitSpec) -> None:
        self.spec = spec
        self.columns: dict[str, Any] = {}
        self.cells = _Lazy()
        self.views: dict[str, dict[int, Any]] = collections.defaultdict(dict)
        self.waiting: dict[str, Any] = {}
        for field in spec.fields.values():
            if field.form is Form.NUMBER or field.form is Form.OBJECT:
                self.cells[field.name] = [own_copy(field.default)]
            elif field.form is Form.RECORD:
                members = field.element.starting(field.default, 0).items()
                self.cells.update({f"{field.name}.{name}": [as_values(value)] for name, value in members})
            elif field.size:
                self.columns.update(default_columns(field, 1))

    def position(self, index: int) -> tuple[int, ...]:
        raise NoIndexError(f"this {self.spec.name} is not in a layer, so it has no index")

    def wiring(self, links: str) -> Any:
        raise not_connected(self.spec.name, links)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "spec": self.spec.cls, "views": collections.defaultdict(dict)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, spec=state["spec"]._jl_spec)


class _View:
    """A vector, links, record or index attribute. After the first read the unit's own dict answers."""

    def __init__(self, field: Field) -> None:
        self.field, self.__doc__ = field, field.doc

    def __get__(self, unit: Any, owner: type | None = None) -> Any:
        if unit is None:
            return self
        store = unit._jl_store
        if self.field.name in store.waiting:
            raise _needs_index(self.field.name)
        field, index = self.field, unit._jl_index
        view = store.position(index) if field.form is Form.INDEX else view_of(store, field, index)
        unit.__dict__[field.name] = view
        return view


def _attribute(field: Field) -> Any:
    name = field.name
    if field.form is Form.NUMBER:
        number = number_property(name, field.element, field.label)
        return property(number.fget, number.fset, doc=field.doc or "")
    if field.form is Form.OBJECT:

        def write(unit: Any, value: Any) -> None:
            # An array argument is `Values` only for the length of the call.
            value = value.view(np.ndarray) if isinstance(value, Exact) else value
            write_cell(unit._jl_store, name, unit._jl_index, value, field.label)

        return property(lambda unit: unit._jl_store.cells[name][unit._jl_index], write, doc=field.doc or "")
    return _View(field)


def _set_attribute(unit: Any, name: str, value: Any) -> None:
    setter, store = unit._jl_setters.get(name), unit._jl_store
    if store.waiting and name in store.waiting:
        _set_waiting(unit, name, value)
    elif setter is not None:
        setter(unit, value)
    elif (field := unit._jl_spec.fields.get(name)) is None:
        if not hasattr(inspect.getattr_static(type(unit), name, None), "__set__"):
            raise undeclared(unit._jl_spec, name)
        object.__setattr__(unit, name, value)
    elif field.form is Form.INDEX:
        raise AttributeError(f"{field.label} is the unit's index, which is read-only")
    elif store.read_only:
        raise writes_through_links(field.label)
    else:
        index = unit._jl_index
        if field.form is Form.RECORD:
            write_record(store, field, index, field.element.given(value, index, field.label))
        else:
            write_vector(store, field, index, value)
        unit.__dict__.pop(name, None)


def _set_waiting(unit: Any, name: str, value: Any) -> None:
    """Assign to a field that waits for the index, which then waits no longer."""
    store = unit._jl_store
    store.cells.update(store.waiting.pop(name))
    try:
        _set_attribute(unit, name, value)
    except BaseException:
        _wait(unit, unit._jl_spec.fields[name])
        raise


def _wait(unit: Any, field: Field) -> None:
    """Hide the value of a lone unit's field until it is assigned or the unit joins a layer."""
    cells = unit._jl_store.cells
    unit._jl_store.waiting[field.name] = {
        name: cells.pop(name) for name, _ in field.columns() if name in cells
    }
    forget_views(unit)


def undeclared(spec: UnitSpec, name: str) -> AttributeError:
    if hasattr(spec.cls, name):
        return AttributeError(
            f"{spec.name}.{name} belongs to the class. To give each unit its own, declare it with a type "
            f"and no ClassVar, as in `{name}: float = 0.0`. To change all, assign to {spec.name}.{name}."
        )
    return AttributeError(f"{spec.name} has no field {name!r}. Declare it in the class, with a type.")


def _start(unit: Any, skip: Any = ()) -> None:
    """Run the bodies of a lone unit's fields. Those that need its index wait until it joins a layer."""
    for field in unit._jl_spec.fields.values():
        if field.start and not field.per and field.name not in skip:
            try:
                value = field.start(unit)
            except NoIndexError:
                _wait(unit, field)
            else:
                if value is not None:
                    setattr(unit, field.name, value)


def _new(cls: Any, *args: Any, **values: Any) -> Any:
    if "_jl_spec" not in vars(cls):
        raise TypeError(f"{cls.__name__} derives from a unit class, so it needs @layer_unit too")
    unit = object.__new__(cls)
    unit.__dict__.update(_jl_store=LoneStore(cls._jl_spec), _jl_index=0)
    if has_own_init(cls):
        _start(unit)
    return unit


def _keyword_init(self: Any, **values: Any) -> None:
    """Make a unit outside a layer. Any field can be given by keyword."""
    for name, value in values.items():
        if name not in self._jl_spec.fields:
            raise TypeError(f"{type(self).__name__} has no field {name!r}")
        setattr(self, name, value)
    if not has_own_init(type(self)):
        _start(self, values)


def _signature(spec: UnitSpec) -> inspect.Signature:
    """What `help` and editors show for the class, in place of the signature of `_new`."""
    if has_own_init(spec.cls):
        return signature_of(types.MethodType(spec.cls.__init__, spec.cls))
    return inspect.Signature(
        [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default if field.form is Form.NUMBER and not field.start else ...,
            )
            for name, field in spec.fields.items()
            if field.form not in (Form.LINKS, Form.INDEX) and not field.per
        ]
    )


def has_own_init(cls: Any) -> bool:
    return cls.__init__ is not _keyword_init


def _repr(unit: Any) -> str:
    parts = []
    for name, field in unit._jl_spec.fields.items():
        try:
            value = getattr(unit, name)
        except (NotConnectedError, NoIndexError):
            continue
        if field.form is Form.LINKS or (field.form is Form.VECTOR and len(value) > 8):
            parts.append(f"{name}=<{len(value)} {'links' if field.form is Form.LINKS else 'values'}>")
        elif field.form is Form.OBJECT and hasattr(value, "_jl_spec"):
            parts.append(f"{name}=<{type(value).__name__}>")
        else:
            parts.append(f"{name}={list(value) if field.form is Form.VECTOR else value!r}")
    return f"{type(unit).__name__}({', '.join(parts)})"


def _equal(unit: Any, other: Any) -> bool:
    """Whether both stand for one position, even if one is its past in a synchronous call."""
    if type(other) is not type(unit):
        return NotImplemented
    stores = [getattr(u._jl_store, "present", u._jl_store) for u in (unit, other)]
    return stores[0] is stores[1] and unit._jl_index == other._jl_index


def _reduce(unit: Any, protocol: int) -> tuple[Any, ...]:
    return object.__new__, (type(unit),), (unit._jl_store, unit._jl_index)


def _restore(unit: Any, state: tuple[Any, int]) -> None:
    store, index = state
    unit.__dict__.update(_jl_store=store, _jl_index=index)
    if not isinstance(store, LoneStore):
        vars(store).setdefault("units", {})[index] = unit


def _copy(unit: Any) -> Any:
    """A unit outside any layer with the same values."""
    twin = object.__new__(type(unit))
    twin.__dict__.update(_jl_store=LoneStore(unit._jl_spec), _jl_index=0)
    for name, field in unit._jl_spec.fields.items():
        if name in unit._jl_store.waiting:
            _wait(twin, field)
        elif field.form not in (Form.LINKS, Form.INDEX) and not field.per:
            setattr(twin, name, getattr(unit, name))
    return twin


def move(unit: Any, store: Any, index: int) -> None:
    """Make `unit` the view of one position in `store`."""
    forget_views(unit)
    unit.__dict__.update(_jl_store=store, _jl_index=index)


# layer_field is no field specifier, so a type checker sees a default in it: every field has a starting value.
@dataclass_transform(kw_only_default=True, eq_default=False)
def layer_unit(cls: C) -> C:
    """Declare a unit class: one neuron, cell or agent. `Layer[Unit]` is then a whole array of them.

    The declarations are checked at once. An annotated attribute is state that each unit keeps to itself,
    a `layer_field` also appears on the layer, and a `ClassVar` is one value for all units. The class gets
    a keyword `__init__` unless it has its own.
    """
    if not isinstance(cls, type):
        raise TypeError(f"layer_unit decorates a class, got {type(cls).__name__}")
    if "_jl_spec" in vars(cls):
        return cls
    for name in ("__slots__", "__dataclass_fields__", "__setattr__", "__new__"):
        if name in vars(cls):
            culprit = "@dataclass" if name == "__dataclass_fields__" else name
            raise TypeError(f"{cls.__name__}: layer_unit makes units and stores their fields; drop {culprit}")
    caller = sys._getframe(1)
    spec = describe(cls, {**caller.f_globals, **caller.f_locals})
    attributes = {name: _attribute(field) for name, field in spec.fields.items()}
    setters = {name: value.fset for name, value in attributes.items() if isinstance(value, property)}
    attributes.update(
        _jl_attributes=dict(attributes),
        _jl_spec=spec,
        _jl_setters=setters,
        __new__=staticmethod(_new),
        __setattr__=_set_attribute,
    )
    defaults = {"__init__": _keyword_init, "__repr__": _repr, "__reduce_ex__": _reduce}
    defaults.update(__setstate__=_restore, __copy__=_copy, __eq__=_equal)
    for name, function in defaults.items():
        if getattr(cls, name, None) is getattr(object, name, None):
            attributes[name] = function
    for name, value in attributes.items():
        setattr(cls, name, value)
    cls.__signature__ = _signature(spec)  # type: ignore[attr-defined]
    keep_unit_sources(spec)
    return cls


def require_fields_in_place(spec: UnitSpec) -> None:
    """Refuse a class in which `Unit.field = value` has replaced a field, which would hide its values."""
    cls = spec.cls
    if cls._jl_spec is not spec and _storage(cls._jl_spec) != _storage(spec):
        raise TypeError(f"the fields of {spec.name} were changed when it was reloaded; build the layer again")
    for name, attribute in cls._jl_attributes.items():
        found = vars(cls).get(name)
        # Reloading a module leaves the class a mix of its earlier and later attributes.
        if not getattr(getattr(found, "fget", found), "__module__", "").startswith("jlayer_py.storage"):
            setattr(cls, name, attribute)
            raise AttributeError(
                f"{cls.__name__}.{name} is a field of each unit, so assigning it on the class was undone. "
                f"For one value that all units share, declare it `{name}: ClassVar[...]`."
            )


def _storage(spec: UnitSpec) -> list[Any]:
    return [
        (name, field.form, field.size, field.per, [(path, n and n.dtype) for path, n in field.columns()])
        for name, field in spec.fields.items()
    ]


def keep_unit_sources(spec: UnitSpec) -> None:
    methods = [
        value for base in spec.cls.__mro__[:-1] for value in vars(base).values() if inspect.isfunction(value)
    ]
    keep_sources([spec.cls, *methods, *(field.start for field in spec.fields.values())])
