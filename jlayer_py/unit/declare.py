"""`layer_field` and `layer_method`: marks that `layer_unit` reads."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class FieldMark:
    body: Callable[[Any], Any] | None
    default: Any
    default_factory: Callable[[], Any] | None
    size: int | None
    per: str | None
    is_index: bool

    def __call__(self, body: Callable[[Any], Any]) -> "FieldMark":
        if not inspect.isfunction(body):
            raise TypeError(f"layer_field decorates a method; for a starting value write default={body!r}")
        return FieldMark(body, self.default, self.default_factory, self.size, self.per, self.is_index)


@dataclass(frozen=True)
class Options:
    """What a decorator demands of the compiler. None leaves the choice to the library."""

    compile: bool | None = None
    parallel: bool | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not isinstance(value, bool):
                raise TypeError(f"{name}= takes True, False or None, got {value!r}")
        if self.parallel and self.compile is False:
            raise TypeError("parallel=True needs the compiled engine, so it cannot go with compile=False")


def layer_field(
    body: Callable[[Any], Any] | None = None,
    /,
    *,
    default: Any = MISSING,
    default_factory: Callable[[], Any] | None = None,
    size: int | None = None,
    per: str | None = None,
    is_index: bool = False,
) -> Any:
    """Declare a field that appears on the layer.

    Decorate a method, whose return annotation is the type and whose body gives each unit's starting
    value, or write `x: float = layer_field(default=0.5)`. Without a value a field starts at zero.

    Parameters
    ----------
    default, default_factory
        The starting value, or a function that makes one for each unit.
    size
        For a `Vector`: the number of elements.
    per
        For a `Vector`: the name of a `Links` field. It gets one element for each link.
    is_index
        The field is the unit's position in its layer, as a read-only tuple.
    """
    mark = FieldMark(None, default, default_factory, size, per, is_index)
    return mark if body is None else mark(body)


@overload
def layer_method(function: F, /) -> F: ...
@overload
def layer_method(*, compile: bool | None = None, parallel: bool | None = None) -> Callable[[F], F]: ...
def layer_method(
    function: Any = None, /, *, compile: bool | None = None, parallel: bool | None = None
) -> Any:
    """Declare a method that appears on the layer, where a call runs it on every unit in row-major order.

    Parameters
    ----------
    compile
        False runs it interpreted, without a warning. True raises `CompileError` if it cannot be compiled.
    parallel
        True raises `CompileError` unless the order of units provably cannot matter. False keeps it on
        one thread.
    """
    options = Options(compile, parallel)

    def mark(function: Any) -> Any:
        if not inspect.isfunction(function):
            raise TypeError(f"layer_method decorates a plain method, got {type(function).__name__}")
        vars(function)["_jl_options"] = options
        return function

    return mark if function is None else mark(function)
