"""Joining the values that a variable has on several paths, and taking values apart."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar, cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.objects import Choice, Either, LayerRef, Stored
from jlayer_py.compiler.frontend.emit.values import (
    ARRAY_FLAGS,
    FALSE,
    NONE,
    NUMBER_FLAGS,
    TRUE,
    UNBOUND,
    Cells,
    Compound,
    Const,
    Flag,
    Leaf,
    Maybe,
    Num,
    Value,
    as_flag,
    as_test,
    const,
)

T = TypeVar("T")
#: Makes one number or pointer of those that the paths have. None stands for one that does not matter.
Join: TypeAlias = Callable[[list[Leaf | None]], Leaf]


class Mismatch(Exception):
    """Two values are too unlike to share variables."""


def merge(values: Sequence[T | None], leaf: Join) -> T:
    """Join values of one structure, calling `leaf` on each list of matching numbers or pointers."""
    return cast(T, _merge(values, leaf))


def _each(values: Sequence[object], part: Callable[[object], T]) -> list[T | None]:
    return [None if value is None else part(value) for value in values]


def _merge(values: Sequence[object], leaf: Join) -> object:
    given = [value for value in values if value is not None]
    first = given[0]
    if len(given) == len(values) and all(value == first for value in given):
        return first
    if any(isinstance(value, Maybe) or value == NONE or value == UNBOUND for value in given):
        return _merge_maybes(values, leaf)
    alike = all(type(value) is type(first) for value in given)
    if isinstance(first, tuple) and alike:
        rows = [value if isinstance(value, tuple) else (None,) * len(first) for value in values]
        if all(len(row) == len(first) for row in rows):
            return type(first)(_merge(column, leaf) for column in zip(*rows))
    if options := _options(given):
        return Choice(merge(_each(values, lambda value: _index_among(value, options)), leaf), options)
    if not alike:
        return _merge(_each(values, _as_either), leaf)
    if isinstance(first, Num):
        return _merge_numbers(cast(Sequence[Num | None], values), leaf)
    if isinstance(first, Cells) and all(cast(Cells, value).number == first.number for value in given):
        return leaf(cast(list[Leaf | None], list(values)))
    if isinstance(first, Either):
        return Either(**{name: merge([getattr(v, name, None) for v in values], leaf) for name in vars(first)})
    if isinstance(first, Compound):
        return type(first)(*(_merge_field(name, values, leaf) for name in vars(first)))
    if all(value == first for value in given):
        return first
    raise Mismatch


def _options(values: list[object]) -> tuple[LayerRef, ...]:
    """All the layers that `values` can be, if they need a `Choice`."""
    layers: list[LayerRef] = []
    for value in values:
        if isinstance(value, Choice):
            layers += value.options
        elif isinstance(value, LayerRef) and value.is_lasting:
            layers.append(value)
        else:
            return ()
    return tuple(dict.fromkeys(layers)) if len({layer.store for layer in layers}) > 1 else ()


def _index_among(value: object, options: tuple[LayerRef, ...]) -> Num:
    if not isinstance(value, Choice):
        return const(options.index(value))
    if value.options == options[: len(value.options)]:
        return value.index
    code = ir.expr(0)
    for place, layer in enumerate(value.options):
        code = ir.select(value.index.code.eq(place), options.index(layer), code)
    return Num(code, int, 0, len(options) - 1)


def _as_either(value: object) -> Either:
    """The half that a path lacks is None, until another path fills it."""
    if isinstance(value, Num):
        return Either(TRUE, value, cast(Stored, None))
    if isinstance(value, Stored) and value.role != "list":
        return Either(FALSE, cast(Num, None), value)
    if isinstance(value, Either):
        return value
    raise Mismatch


def _merge_numbers(values: Sequence[Num | None], leaf: Join) -> Num:
    kind = max((value.kind for value in values if value), key=[bool, int, float].index)
    result = cast(Num, leaf([value and value.bare().but(whole_size=value.whole_size) for value in values]))
    flags = {
        name: _merge_flags([v.flag(name, kind) if v else None for v in values], leaf) for name in NUMBER_FLAGS
    }
    return result.but(**flags)


def _merge_flags(flags: Sequence["Flag | None"], leaf: Join) -> Flag:
    given = [flag for flag in flags if flag is not None]
    if all(flag == given[0] for flag in given) and (len(given) == len(flags) or type(given[0]) is bool):
        return given[0]
    return as_flag(cast(Num, leaf([None if flag is None else as_test(flag) for flag in flags])))


def alternatives(identity: object) -> frozenset[str]:
    """The launcher variables of the outside objects that a value with this `identity` may be part of."""
    if isinstance(identity, str):
        return frozenset([identity])
    return identity if isinstance(identity, frozenset) else frozenset()


def _merge_field(name: str, values: Sequence[object], leaf: Join) -> object:
    fields = [getattr(value, name, None) for value in values]
    parts = [part for part, value in zip(fields, values) if value is not None]
    if name in ARRAY_FLAGS:
        return _merge_flags(fields, leaf)
    if name == "identity" and len(set(parts)) > 1 and all(map(alternatives, parts)):
        return frozenset[str]().union(*map(alternatives, parts))
    if name in ("owner", "label", "identity", "fetched") and any(part != parts[0] for part in parts):
        # These only add knowledge, so a join can do without them.
        return parts[0] if name == "label" else None
    if name == "role" and len(set(parts)) > 1 and "list" not in parts:
        return "live or array"
    if any(part is None for part in parts):
        if any(part is not None for part in parts):
            raise Mismatch
        return None
    return _merge(fields, leaf)


def _merge_maybes(values: Sequence[object], leaf: Join) -> Value:
    absences, flags, contents = set[Const](), list[Num | None](), list[Value | None]()
    for value in cast(Sequence["Value | None"], values):
        if isinstance(value, Maybe):
            absences.add(value.otherwise)
            present, value = value.present, value.value
        elif isinstance(value, Const) and value in (NONE, UNBOUND):
            absences.add(value)
            present, value = FALSE, None
        else:
            present = TRUE
        flags.append(None if value is None and present is TRUE else present)
        contents.append(value)
    if len(absences) > 1:
        raise Mismatch
    if all(content is None for content in contents):
        return absences.pop()
    return Maybe(merge(flags, leaf), merge(contents, leaf), absences.pop())


def _held_by(value: object) -> Sequence[object]:
    return (
        value
        if isinstance(value, tuple)
        else [*vars(value).values()]
        if isinstance(value, Compound | Maybe)
        else ()
    )


def leaves(value: object) -> Iterator[Leaf]:
    if isinstance(value, Num | Cells):
        yield value
        yield from (flag for name in NUMBER_FLAGS if isinstance(flag := getattr(value, name, None), Num))
    for part in _held_by(value):
        yield from leaves(part)


def parts_of(value: object) -> Iterator[object]:
    """`value` and all that it holds, including the `sources` of views, iterators and closures."""
    yield value
    for part in _held_by(value) or (() if isinstance(value, type) else getattr(value, "sources", ())):
        yield from parts_of(part)


def map_leaves(value: T, change: Callable[[Leaf], Leaf]) -> T:
    changed: object = value
    if isinstance(value, Num):
        flags = {name: map_leaves(getattr(value, name), change) for name in NUMBER_FLAGS}
        changed = cast(Num, change(value)).but(**flags)
    elif isinstance(value, Cells):
        changed = change(value)
    elif isinstance(value, tuple):
        changed = type(value)(map_leaves(part, change) for part in value)
    elif isinstance(value, Compound | Maybe):
        changed = cast(Callable[..., object], type(value))(
            *(map_leaves(part, change) for part in _held_by(value))
        )
    return cast(T, changed)
