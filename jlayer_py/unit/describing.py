"""Reading a unit class into its description, and refusing what is declared wrongly."""

import collections
import copy
import dataclasses
import dis
import inspect
from collections.abc import Callable, Mapping
from dataclasses import MISSING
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
from jlayer_py.unit.declare import FieldMark
from jlayer_py.unit.numbers import Number, Record, plain_record
from jlayer_py.unit.spec import (
    Field,
    Form,
    Method,
    UnitSpec,
    blaming,
    describe_method,
    is_layer_method,
)
from jlayer_py.unit.types import Links, Vector

_CONTAINERS = (list, dict, set, frozenset, tuple, str, bytes, collections.deque)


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
            with blaming(label):
                if known and name in known.fields:
                    fields[name] = dataclasses.replace(known.fields[name], label=label)
                elif known and name in known.methods:
                    methods[name] = known.methods[name]
                elif name in methods or is_layer_method(value):
                    methods[name] = describe_method(name, value, methods.get(name), names)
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
