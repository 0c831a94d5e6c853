"""Reading an annotation as one of the library's types."""

import builtins
import dataclasses
import functools
import inspect
import sys
from collections import ChainMap
from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, Any, ClassVar, ForwardRef, NewType, get_args, get_origin

import numpy as np

from jlayer_py.unit.numbers import STORABLE, WIDE, Number, Record

_OURS = ("Int8", "Int16", "Int32", "UInt8", "Float32", "Vector", "Links", "LayerParam", "RandomStream")


# From Python 3.14 on, an annotation may name a class that does not exist yet, such as the one being defined.
if sys.version_info >= (3, 14):
    from annotationlib import Format

    annotations_of = functools.partial(inspect.get_annotations, format=Format.FORWARDREF)
    signature_of = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    annotations_of, signature_of = inspect.get_annotations, inspect.signature


class _Forward(dict[str, Any]):
    """The last scope to search: a name that is not defined yet stands for itself."""

    def __missing__(self, name: str) -> ForwardRef:
        # Left to stand for itself, such a name would quietly turn a field into an object field.
        if name in _OURS or name == "ClassVar":
            raise NameError(
                f"{name} is not defined; import it from {'jlayer_py' if name in _OURS else 'typing'}"
            )
        return self.setdefault(name, ForwardRef(name))


def evaluate(annotation: Any, scope: Mapping[str, Any]) -> Any:
    """Evaluate a quoted annotation. What rests on an undefined name comes back as a `ForwardRef`."""
    undefined = _Forward()
    names = ChainMap(scope, vars(builtins), undefined)  # type: ignore[arg-type]
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    while isinstance(annotation, str):
        try:
            annotation = eval(annotation, {}, names)
        except (NameError, SyntaxError) as error:
            raise TypeError(f"cannot read the annotation {annotation!r}: {error}") from None
        except (AttributeError, TypeError) as error:
            # A unit class has no Layer[...] until its own annotations have been read.
            if not undefined and "Layer[" not in annotation:
                raise TypeError(f"cannot read the annotation {annotation!r}: {error}") from None
            return ClassVar if "ClassVar[" in annotation else ForwardRef(annotation)
    return annotation


def module_scope(owner: Any) -> Mapping[str, Any]:
    """The global names of the module that defined a class or function."""
    return getattr(sys.modules.get(owner.__module__), "__dict__", {})


def number_type(annotation: Any) -> Number | None:
    """The number type that `annotation` names, if it names one."""
    if get_origin(annotation) is Annotated:
        base, *extras = get_args(annotation)
        storage = [extra for extra in extras if isinstance(extra, type) and issubclass(extra, np.generic)]
        return number_type(storage[-1] if storage else base)
    if isinstance(annotation, NewType):
        return number_type(annotation.__supertype__)
    if not isinstance(annotation, type):
        return None
    if annotation in (np.integer, np.floating):
        return Number(WIDE[int if annotation is np.integer else float])
    if annotation in WIDE:
        return Number(WIDE[annotation])
    if issubclass(annotation, IntEnum):
        return Number(WIDE[int], annotation)
    if issubclass(annotation, np.integer | np.floating | np.bool_):
        if np.dtype(annotation) not in STORABLE:
            raise TypeError(f"{annotation.__name__} cannot be stored; use int, float or a narrower type")
        return Number(np.dtype(annotation))
    return None


def is_generated(cls: type, name: str) -> bool:
    """Whether the method of a record's class is the one that `dataclass` writes for that very class."""
    code = getattr(vars(cls).get(name), "__code__", None)
    return code is not None and code.co_filename == "<string>"


def record_type(annotation: Any, scope: Mapping[str, Any]) -> Record | None:
    """The record type that `annotation` names, if it is a dataclass of numbers."""
    if not (isinstance(annotation, type) and dataclasses.is_dataclass(annotation)):
        return None
    # Kept on the class, because later callers may no longer see the scope that it was defined in.
    if "_jl_record" not in vars(annotation):
        scope = {**scope, **module_scope(annotation)}
        members = []
        for member in dataclasses.fields(annotation):
            number = number_type(evaluate(member.type, scope))
            if number is None:
                return None
            members.append((member.name, number))
        annotation._jl_record = Record(annotation, tuple(members)) if members else None  # type: ignore[attr-defined]
    return vars(annotation)["_jl_record"]
