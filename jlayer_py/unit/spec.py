"""The checked description of a unit class."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, get_args, get_origin

from jlayer_py.unit.annotations import (
    evaluate,
    number_type,
    signature_of,
)
from jlayer_py.unit.declare import FieldMark, Options
from jlayer_py.unit.numbers import Number
from jlayer_py.unit.types import PER_UNIT, Vector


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
        return name in self.methods or is_layer_method(inspect.getattr_static(self.cls, name, None))

    def method(self, name: str) -> Method:
        """A layer method as the class has it now."""
        known, function = self.methods.get(name), getattr(self.cls, name)
        if known is None or function is not known.function or function.__code__ is not known.code:
            with blaming(f"{self.name}.{name}"):
                self.methods[name] = describe_method(
                    name, function, known, getattr(function, "__globals__", {})
                )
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


@contextlib.contextmanager
def blaming(label: str) -> Iterator[None]:
    """Start the message of an error in a declaration with its name."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        if not str(error).startswith(label):
            error.args = (f"{label}: {error}",)
        raise


def is_layer_method(value: Any) -> bool:
    inner = value.fget if isinstance(value, property) else value
    inner = inner.__func__ if isinstance(inner, staticmethod | classmethod) else inner
    marked = inspect.isfunction(inner) and hasattr(inner, "_jl_options")
    if inner is not value and (marked or isinstance(inner, FieldMark)):
        raise TypeError(f"@{type(value).__name__} cannot go with layer_field or layer_method; drop it")
    return marked


def describe_method(name: str, function: Any, overridden: Method | None, scope: Mapping[str, Any]) -> Method:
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
