"""Reading an annotation as one of the library's types."""

import builtins
import dataclasses
import sys
from collections import ChainMap
from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, Any, ForwardRef, get_args, get_origin

import numpy as np

from jlayer_py.unit.numbers import STORABLE, WIDE, Number, Record


class _Forward(dict[str, Any]):
    """The last scope to search: a name that is not defined yet stands for itself."""

    def __missing__(self, name: str) -> ForwardRef:
        return ForwardRef(name)


def evaluate(annotation: Any, scope: Mapping[str, Any]) -> Any:
    """Evaluate a quoted annotation. An undefined name comes back as a `ForwardRef`."""
    names = ChainMap(scope, vars(builtins), _Forward())  # type: ignore[arg-type]
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    while isinstance(annotation, str):
        annotation = eval(annotation, {}, names)
    return annotation


def number_type(annotation: Any) -> Number | None:
    """The number type that `annotation` names, if it names one."""
    if get_origin(annotation) is Annotated:
        base, *extras = get_args(annotation)
        storage = [extra for extra in extras if isinstance(extra, type) and issubclass(extra, np.generic)]
        return number_type(storage[-1] if storage else base)
    if not isinstance(annotation, type):
        return None
    if annotation in WIDE:
        return Number(WIDE[annotation])
    if issubclass(annotation, IntEnum):
        return Number(WIDE[int], annotation)
    if issubclass(annotation, np.integer | np.floating | np.bool_):
        if np.dtype(annotation) not in STORABLE:
            raise TypeError(f"{annotation.__name__} cannot be stored; use int, float or a narrower type")
        return Number(np.dtype(annotation))
    return None


def record_type(annotation: Any, scope: Mapping[str, Any]) -> Record | None:
    """The record type that `annotation` names, if it is a dataclass of numbers."""
    if not (isinstance(annotation, type) and dataclasses.is_dataclass(annotation)):
        return None
    module = getattr(sys.modules.get(annotation.__module__), "__dict__", {})
    members = []
    for member in dataclasses.fields(annotation):
        number = number_type(evaluate(member.type, {**scope, **module}))
        if number is None:
            return None
        members.append((member.name, number))
    return Record(annotation, tuple(members)) if members else None
