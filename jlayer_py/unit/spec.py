"""The checked description of a unit class."""

import dataclasses
import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from enum import Enum
from typing import Annotated, Any, ClassVar, ForwardRef, get_args, get_origin

from jlayer_py.unit.annotations import evaluate, number_type, record_type
from jlayer_py.unit.declare import FieldMark, Options
from jlayer_py.unit.numbers import Number, Record
from jlayer_py.unit.types import PER_UNIT, Links, Vector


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


@dataclass(frozen=True, eq=False)
class UnitSpec:
    cls: Any
    fields: Mapping[str, Field]
    methods: Mapping[str, Method]

    @property
    def name(self) -> str:
        return str(self.cls.__name__)


def spec_of(cls: Any) -> UnitSpec:
    """The description of a class that `layer_unit` has decorated."""
    spec = vars(cls).get("_jl_spec") if isinstance(cls, type) else None
    if spec is None:
        raise TypeError(f"expected a class decorated with @layer_unit, got {getattr(cls, '__name__', cls)!r}")
    return spec


def describe(cls: type, scope: Mapping[str, Any]) -> UnitSpec:
    """Check the declarations of `cls` and its bases. `scope` resolves quoted annotations."""
    scope = {**scope, cls.__name__: cls, "__class__": cls}
    fields: dict[str, Field] = {}
    methods: dict[str, Method] = {}
    for base in reversed(cls.__mro__[:-1]):
        known = vars(base).get("_jl_spec")
        annotations = inspect.get_annotations(base)
        for name in dict.fromkeys([*annotations, *vars(base)]):
            value = vars(base).get(name, MISSING)
            if known and name in known.fields:
                fields[name] = dataclasses.replace(known.fields[name], label=f"{cls.__name__}.{name}")
                continue
            try:
                if inspect.isfunction(value) and (name in methods or hasattr(value, "_jl_options")):
                    inherited = known.methods.get(name) if known else None
                    methods[name] = inherited or _method(name, value, methods.get(name), scope)
                elif field := _field(
                    cls, name, annotations.get(name, MISSING), value, fields.get(name), scope
                ):
                    fields[name] = field
            except (TypeError, ValueError, OverflowError) as error:
                label = f"{cls.__name__}.{name}: "
                raise type(error)(label + str(error).removeprefix(label)) from None
    _check_together(cls.__name__, fields, methods)
    return UnitSpec(cls, fields, methods)


def _check_together(owner: str, fields: Mapping[str, Field], methods: Mapping[str, Method]) -> None:
    if "shape" in methods or ("shape" in fields and fields["shape"].lifted):
        raise TypeError(f"{owner}.shape: the layer uses this name for its own shape; choose another")
    for name, field in fields.items():
        if name in methods:
            raise TypeError(f"{field.label}: declared both as a field and as a method")
        links = fields.get(field.per or "")
        if field.per is not None and not (links and links.form is Form.LINKS):
            raise TypeError(f"{field.label}: per={field.per!r} must name a Links field of {owner}")
        if links and not links.lifted:
            raise TypeError(f"{links.label}: links must be declared with layer_field, to be connected")


def _method(name: str, function: Any, overridden: Method | None, scope: Mapping[str, Any]) -> Method:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind in (
        inspect.Parameter.KEYWORD_ONLY,
        inspect.Parameter.VAR_KEYWORD,
    ):
        raise TypeError("a layer method takes the unit as its first parameter, self")
    per_unit = {}
    for parameter in parameters[1:]:
        annotation = parameter.annotation
        if isinstance(annotation, str) and "LayerParam" in annotation:
            annotation = evaluate(annotation, scope)
        if get_origin(annotation) is Annotated and PER_UNIT in get_args(annotation):
            inner = get_args(annotation)[0]
            rows = get_origin(inner) is Vector
            per_unit[parameter.name] = PerUnit(number_type(get_args(inner)[0] if rows else annotation), rows)
    options = getattr(function, "_jl_options", overridden and overridden.options)
    assert options
    return Method(name, function, options, per_unit)


def _field(
    cls: type, name: str, annotation: Any, value: Any, inherited: Field | None, scope: Mapping[str, Any]
) -> Field | None:
    """The field that one name in a class body declares, if it declares one."""
    label = f"{cls.__name__}.{name}"
    if isinstance(value, FieldMark):
        mark = value
        if mark.body:
            annotation = inspect.get_annotations(mark.body).get("return", MISSING)
    elif annotation is MISSING:
        if inherited and (callable(value) or isinstance(value, property)):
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
        return None
    form, element = _form(annotation, scope)
    lifted = mark is value or bool(inherited and inherited.lifted)
    size, per = mark.size, mark.per
    if inherited and mark is not value and form is Form.VECTOR:
        size, per = inherited.size, inherited.per
    _check_length(form, size, per, mark.default)
    if form is Form.VECTOR and size is None and per is None:
        size = len(mark.default)
    return _with_start(Field(name, label, form, element, lifted, size, per, doc=doc), mark)


def _index_field(field: Field, annotation: Any, mark: FieldMark, scope: Mapping[str, Any]) -> Field:
    if annotation is not MISSING and number_type(evaluate(annotation, scope)):
        raise TypeError("an index is a tuple; annotate it tuple[int, ...]")
    _check_length(Form.INDEX, mark.size, mark.per, MISSING)
    return _with_start(field, mark)


def _form(annotation: Any, scope: Mapping[str, Any]) -> tuple[Form, Any]:
    if annotation is Vector or annotation is Links:
        raise TypeError(f"{annotation.__name__} needs an element type, as in {annotation.__name__}[float]")
    if isinstance(annotation, ForwardRef) and annotation.__forward_arg__ in (
        "Int8",
        "Int16",
        "Int32",
        "UInt8",
        "Float32",
    ):
        raise TypeError(f"{annotation.__forward_arg__} is not defined; import it from jlayer_py")
    origin = get_origin(annotation)
    if origin not in (Vector, Links):
        if number := number_type(annotation):
            return Form.NUMBER, number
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
    elif size is None and per is None and hasattr(default, "__len__"):
        return
    elif (size is None) == (per is None):
        raise TypeError('a Vector needs either layer_field(size=k) or layer_field(per="links_name")')
    elif size is not None and (isinstance(size, bool) or not hasattr(size, "__index__") or size < 1):
        raise TypeError(f"size must be a positive integer, got {size!r}")


def _with_start(field: Field, mark: FieldMark) -> Field:
    """Give `field` its checked default, or the function that computes its starting value."""
    default, start = mark.default, mark.body
    if start:
        if len(inspect.signature(start).parameters) != 1:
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
        if start or default not in (MISSING, None, (), []):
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
        return None if default is MISSING else default
    if isinstance(element, Record):
        if default is not MISSING:
            return element.fit(default, field.label)
        values = element.defaults()
        return {name: number.fit(values[name], field.label) for name, number in element.members}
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
    steps = [
        step
        for step in dis.get_instructions(function)
        if step.opname not in ("RESUME", "NOP", "RETURN_VALUE")
    ]
    if len(steps) == 1 and steps[0].opname in ("LOAD_CONST", "RETURN_CONST", "LOAD_SMALL_INT"):
        return steps[0].argval
    return MISSING
