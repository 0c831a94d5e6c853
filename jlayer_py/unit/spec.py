"""The checked description of a unit class."""

import collections
import contextlib
import copy
import dataclasses
import dis
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from enum import Enum
from typing import Annotated, Any, ClassVar, Final, ForwardRef, get_args, get_origin

import numpy as np

from jlayer_py.unit.annotations import (
    annotations_of,
    evaluate,
    module_scope,
    number_type,
    record_type,
    signature_of,
)
from jlayer_py.unit.declare import FieldMark, Options
from jlayer_py.unit.numbers import Number, Record, plain_record
from jlayer_py.unit.types import PER_UNIT, Links, Vector

_CONTAINERS = (list, dict, set, frozenset, tuple, str, bytes, collections.deque)


class Form(Enum):
    NUMBER = "number"
    RECORD = "record"
    VECTOR = "vector"
    LINKS = "links"
    INDEX = "index"
    OBJECT = "object"


@dataclass(frozen=True, eq=False)
class Field:
    """One field. `element` is a `Number`, a `Record` or, for links, a unit class or its name."""

    name: str
    label: str
    form: Form
    element: Any = None
    lifted: bool = True
    size: int | None = None
    per: str | None = None
    default: Any = None
    start: Callable[[Any], Any] | None = None
    doc: str | None = None

    @functools.cached_property
    def numbers(self) -> dict[str, Number | None]:
        return dict(self.columns())

    def columns(self) -> Iterator[tuple[str, Number | None]]:
        """The name and type of each array that holds this field. None stands for objects."""
        if self.form is Form.RECORD:
            for member, number in self.element.members:
                yield f"{self.name}.{member}", number
        elif self.form not in (Form.LINKS, Form.INDEX):
            yield self.name, self.element


@dataclass(frozen=True)
class PerUnit:
    """A `LayerParam`: its number type if it has one, and whether each unit takes a row of them."""

    number: Number | None
    rows: bool


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    function: Callable[..., Any]
    options: Options
    per_unit: Mapping[str, PerUnit]
    #: The function's code when this was made. Reloading a module replaces it.
    code: Any = None


@dataclass(frozen=True, eq=False)
class UnitSpec:
    cls: Any
    fields: Mapping[str, Field]
    methods: dict[str, Method]
    #: The names in the class's own body, as opposed to those that it inherits.
    declared: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return str(self.cls.__name__)

    def has_method(self, name: str) -> bool:
        return name in self.methods or _is_layer_method(inspect.getattr_static(self.cls, name, None))

    def method(self, name: str) -> Method:
        """A layer method as the class has it now."""
        known, function = self.methods.get(name), getattr(self.cls, name)
        if known is None or function is not known.function or function.__code__ is not known.code:
            with _blaming(f"{self.name}.{name}"):
                self.methods[name] = _method(name, function, known, getattr(function, "__globals__", {}))
        return self.methods[name]

    @functools.cached_property
    def stamp_slots(self) -> dict[str, int]:
        """A number for each field, and for each member of a record."""
        paths = dict.fromkeys(path for name, field in self.fields.items() for path in (name, *field.numbers))
        return {path: slot for slot, path in enumerate(paths)}

    def stamps_moved_by(self, path: str) -> list[int]:
        """The slots of what changes when `path` is assigned: itself, its members and its record."""
        name, _, member = path.partition(".")
        paths = {name, path} if member else {name, *self.fields[name].numbers}
        return sorted(self.stamp_slots[moved] for moved in paths if moved in self.stamp_slots)


def spec_of(cls: Any) -> UnitSpec:
    """The description of a class that `layer_unit` has decorated."""
    spec = vars(cls).get("_jl_spec") if isinstance(cls, type) else None
    if spec is None:
        raise TypeError(f"expected a class decorated with @layer_unit, got {getattr(cls, '__name__', cls)!r}")
    return spec


def describe(cls: type, scope: Mapping[str, Any]) -> UnitSpec:
    """Check the declarations of `cls` and its bases. `scope` holds the names around the class statement."""
    fields: dict[str, Field] = {}
    methods: dict[str, Method] = {}
    for base in reversed(cls.__mro__[:-1]):
        known = vars(base).get("_jl_spec")
        annotations, names = annotations_of(base), _scope_of(base, cls, scope)
        declared = known.declared if known else tuple(dict.fromkeys([*annotations, *vars(base)]))
        for name in declared:
            value, label = vars(base).get(name, MISSING), f"{cls.__name__}.{name}"
            with _blaming(label):
                if known and name in known.fields:
                    fields[name] = dataclasses.replace(known.fields[name], label=label)
                elif known and name in known.methods:
                    methods[name] = known.methods[name]
                elif name in methods or _is_layer_method(value):
                    methods[name] = _method(name, value, methods.get(name), names)
                elif known and name not in fields:
                    continue
                elif field := _field(
                    cls, name, annotations.get(name, MISSING), value, fields.get(name), names
                ):
                    fields[name] = field
    _check_together(cls.__name__, fields, methods)
    return UnitSpec(cls, fields, methods, declared)


def _scope_of(base: type, cls: type, around: Mapping[str, Any]) -> dict[str, Any]:
    """The names that a quoted annotation in the body of `base` can use."""
    module, annotated = module_scope(base), annotations_of(base)
    outer = {**module, **around} if base.__module__ == cls.__module__ else {**around, **module}
    inner = {
        name: value
        for name, value in vars(base).items()
        if name not in annotated and (isinstance(value, type) or get_origin(value))
    }
    return {**outer, **inner, cls.__name__: cls, "__class__": cls}


@contextlib.contextmanager
def _blaming(label: str) -> Iterator[None]:
    """Start the message of an error in a declaration with its name."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        if not str(error).startswith(label):
            error.args = (f"{label}: {error}",)
        raise


def _check_together(owner: str, fields: Mapping[str, Field], methods: Mapping[str, Method]) -> None:
    if "shape" in methods or ("shape" in fields and fields["shape"].lifted):
        raise TypeError(f"{owner}.shape: the layer uses this name for its own shape; choose another")
    for name in (*fields, *methods):
        if name.startswith("_jl_"):
            raise TypeError(f"{owner}.{name}: names that start with _jl_ are the library's; choose another")
    for name, field in fields.items():
        if name in methods:
            raise TypeError(f"{field.label}: declared both as a field and as a method")
        if field.per is not None and not (field.per in fields and fields[field.per].form is Form.LINKS):
            raise TypeError(f"{field.label}: per={field.per!r} must name a Links field of {owner}")
        if field.form is Form.LINKS and not field.lifted:
            raise TypeError(f"{field.label}: links must be declared with layer_field, to be connected")


def _is_layer_method(value: Any) -> bool:
    inner = value.fget if isinstance(value, property) else value
    inner = inner.__func__ if isinstance(inner, staticmethod | classmethod) else inner
    marked = inspect.isfunction(inner) and hasattr(inner, "_jl_options")
    if inner is not value and (marked or isinstance(inner, FieldMark)):
        raise TypeError(f"@{type(value).__name__} cannot go with layer_field or layer_method; drop it")
    return marked


def _method(name: str, function: Any, overridden: Method | None, scope: Mapping[str, Any]) -> Method:
    if not inspect.isfunction(function):
        raise TypeError("it overrides a layer method, so it must be a method too")
    parameters = list(signature_of(function).parameters.values())
    if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
        raise TypeError("a layer method takes the unit as its first parameter, self")
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise TypeError("a layer method runs to its end on each unit, so it cannot yield or be async")
    per_unit = {p.name: kind for p in parameters[1:] if (kind := _per_unit(p, scope))}
    options = getattr(function, "_jl_options", overridden and overridden.options)
    assert options
    return Method(name, function, options, per_unit, function.__code__)


def _per_unit(parameter: inspect.Parameter, scope: Mapping[str, Any]) -> PerUnit | None:
    try:
        annotation = evaluate(parameter.annotation, scope)
    except TypeError:
        if "LayerParam" in str(parameter.annotation):
            raise
        return None  # other annotations are only notes to the reader
    if get_origin(annotation) is not Annotated or PER_UNIT not in get_args(annotation):
        if PER_UNIT in repr(annotation):
            raise TypeError(f"LayerParam must be the outermost part of the annotation of {parameter.name}")
        return None
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"a LayerParam is one named parameter, not {parameter.name} with a star")
    inner = get_args(annotation)[0]
    rows = get_origin(inner) is Vector
    return PerUnit(number_type(get_args(inner)[0] if rows else annotation), rows)


def _field(
    cls: type, name: str, annotation: Any, value: Any, inherited: Field | None, scope: Mapping[str, Any]
) -> Field | None:
    """The field that one name in a class body declares, if it declares one."""
    label = f"{cls.__name__}.{name}"
    if isinstance(value, FieldMark):
        mark = value
        if mark.body:
            annotation = annotations_of(mark.body).get("return", MISSING)
    elif annotation is MISSING:
        if inherited and (
            isinstance(value, property) or (callable(value) and inherited.form is not Form.OBJECT)
        ):
            raise TypeError("it overrides a field, so it must be a field too")
        return inherited and _with_start(inherited, FieldMark(None, value, None, None, None, False))
    elif isinstance(value, dataclasses.Field):
        factory = None if value.default_factory is MISSING else value.default_factory
        mark = FieldMark(None, value.default, factory, None, None, False)
    else:
        mark = FieldMark(None, value, None, None, None, False)

    doc = mark.body and inspect.getdoc(mark.body)
    if mark.is_index:
        return _index_field(Field(name, label, Form.INDEX, doc=doc), annotation, mark, scope)
    if annotation is MISSING:
        raise TypeError("a field needs a type annotation")
    annotation = evaluate(annotation, scope)
    if annotation is ClassVar or get_origin(annotation) is ClassVar:
        if mark is value:
            raise TypeError("a ClassVar is shared by all units, so it cannot be a layer_field")
        if inherited:
            raise TypeError("it overrides a field, so it cannot be a ClassVar")
        return None
    form, element = _form(annotation, scope)
    lifted = mark is value or bool(inherited and inherited.lifted)
    size, per = mark.size, mark.per
    if inherited and mark is not value and form is Form.VECTOR:
        size, per = inherited.size, inherited.per
    _check_length(form, size, per, mark.default)
    if form is Form.VECTOR and size is None and per is None:
        size = len(mark.default)
    container = get_origin(annotation) or annotation
    empty = container() if container in _CONTAINERS else None
    doc = doc or (inherited.doc if inherited else None)
    field = _with_start(Field(name, label, form, element, lifted, size, per, empty, doc=doc), mark)
    if inherited and field.start and "super" in field.start.__code__.co_names:
        return dataclasses.replace(field, start=_after(inherited, field.start))
    return field


def _after(inherited: Field, body: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`body`, run on a unit that holds the inherited starting value, which is what `super().x` then reads."""

    def start(unit: Any) -> Any:
        if inherited.form is Form.RECORD:
            record = inherited.element
            setattr(
                unit,
                inherited.name,
                plain_record(record.cls, record.starting(inherited.default, unit._jl_index)),
            )
        else:
            setattr(unit, inherited.name, copy.copy(inherited.default))
        if inherited.start and (value := inherited.start(unit)) is not None:
            setattr(unit, inherited.name, value)
        return body(unit)

    return start


def _index_field(field: Field, annotation: Any, mark: FieldMark, scope: Mapping[str, Any]) -> Field:
    if annotation is not MISSING and number_type(evaluate(annotation, scope)):
        raise TypeError("an index is a tuple; annotate it tuple[int, ...]")
    _check_length(Form.INDEX, mark.size, mark.per, MISSING)
    return _with_start(field, mark)


def _form(annotation: Any, scope: Mapping[str, Any]) -> tuple[Form, Any]:
    if annotation is Vector or annotation is Links:
        raise TypeError(f"{annotation.__name__} needs an element type, as in {annotation.__name__}[float]")
    if number := number_type(annotation):
        return Form.NUMBER, number
    if get_origin(annotation) in (Annotated, Final):
        return _form(get_args(annotation)[0], scope)
    origin = get_origin(annotation)
    if origin not in (Vector, Links):
        record = record_type(annotation, scope)
        return (Form.RECORD, record) if record else (Form.OBJECT, None)
    inner = evaluate(get_args(annotation)[0], scope)
    element = number_type(inner) or record_type(inner, scope)
    if origin is Vector:
        if not isinstance(element, Number):
            raise TypeError(f"a Vector holds numbers, not {inner!r}")
        return Form.VECTOR, element
    if isinstance(inner, ForwardRef):
        return Form.LINKS, inner.__forward_arg__
    if element is None and not hasattr(inner, "_jl_spec") and inner is not scope["__class__"]:
        raise TypeError(f"Links lead to numbers, records or units, not {inner!r}")
    return Form.LINKS, element or inner


def _check_length(form: Form, size: Any, per: Any, default: Any) -> None:
    if form is not Form.VECTOR:
        if size is not None or per is not None:
            raise TypeError("size= and per= are for Vector fields")
    elif per is not None and not isinstance(per, str):
        raise TypeError('per= takes the name of a Links field in quotes, as in per="input"')
    elif size is None and per is None and hasattr(default, "__len__") and len(default):
        return
    elif (size is None) == (per is None):
        raise TypeError('a Vector needs either layer_field(size=k) or layer_field(per="links_name")')
    elif size is not None and (isinstance(size, bool) or not hasattr(size, "__index__") or size < 1):
        raise TypeError(f"size must be a positive integer, got {size!r}")


def _with_start(field: Field, mark: FieldMark) -> Field:
    """Give `field` its checked default, or the function that computes its starting value."""
    default, start = mark.default, mark.body
    if start:
        if len(signature_of(start).parameters) != 1:
            raise TypeError("a field's method takes self alone")
        if (constant := _constant_result(start)) is not MISSING:
            start = None
            if constant is not None:
                default = constant if default is MISSING else _two_starts()
    if factory := mark.default_factory:
        start = _two_starts() if start else lambda unit: factory()
    if start and default is not MISSING:
        _two_starts()
    if field.form in (Form.LINKS, Form.INDEX):
        if start or not (default is MISSING or default is None or np.size(default) == 0):
            raise TypeError(
                f"{'links' if field.form is Form.LINKS else 'an index'} cannot have a starting value"
            )
        return field
    size = None if field.size is None else int(field.size)
    return dataclasses.replace(field, size=size, default=_checked_default(field, default), start=start)


def _two_starts() -> Any:
    raise TypeError("give one starting value: a body, default= or default_factory=")


def _checked_default(field: Field, default: Any) -> Any:
    element = field.element
    if element is None:
        return field.default if default is MISSING else default
    if isinstance(element, Record):
        return element.checked_default(default, field.label)
    if default is MISSING:
        return element.zero
    if field.form is Form.NUMBER or not hasattr(default, "__len__"):
        return element.fit(default, field.label)
    values = element.fit_array(default, field.label)
    if values.shape != (field.size,):
        raise ValueError(
            f"expected one number{f' or {field.size}' if field.size else ''}, got shape {values.shape}"
        )
    return values.copy()


def _constant_result(function: Callable[..., Any]) -> Any:
    """The constant that a body such as `return 0` or a lone docstring gives, else MISSING."""
    steps = [step.opname for step in dis.get_instructions(function)]
    loads = [step for step in steps if step not in ("RESUME", "NOP", "RETURN_VALUE")]
    return function(None) if len(loads) == 1 and ("CONST" in loads[0] or "INT" in loads[0]) else MISSING
