"""Tuples and lists that the code spells out, as arrays."""

from collections.abc import Sequence

from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import Mismatch, merge
from jlayer_py.compiler.frontend.emit.objects import Array, View
from jlayer_py.compiler.frontend.emit.values import NUMBER_FLAGS, Num, Unsupported, Value, const
from jlayer_py.compiler.frontend.lower import arrays, shapes


def as_array(fn: Function, value: Value) -> Value:
    """A tuple of numbers, or of equal rows, as an array. Anything else as it is."""
    value = flow.solid(fn, value)
    return listed(fn, value) if isinstance(value, tuple) else value


def common(items: Sequence[Num]) -> Num:
    """A number that is like any of `items`."""
    try:
        like: Num = merge(list(items), flow.joined)
        return like.named("sample")
    except Mismatch:
        raise Unsupported("a list of unlike things") from None


def held_as(fn: Function, value: Num, like: Num) -> Num:
    """`value` in the kind of `like`, with flags that say what it was."""
    if value.kind is like.kind:
        return value
    flags = {name: value.flag(name, like.kind) for name in NUMBER_FLAGS}
    return scalars.promoted(fn, value, like.kind).but(whole_size=value.most_whole, **flags)


def listed(fn: Function, items: tuple[Value, ...], maker: object = "list") -> View:
    """The list of `items`, which are numbers or rows of one length."""
    given = [as_array(fn, item) for item in items]
    rows = [row for row in given if isinstance(row, Array)]
    if rows and len(rows) == len(given) and len({len(row.shape) for row in rows}) == 1:
        rows = [shapes.stretched(fn, row, rows[0].shape, "a row", strict=True) for row in rows]
        shape, samples = rows[0].shape, [arrays.sample(row) for row in rows]
    else:
        shape, samples = (), [fn.let("item", arrays.number(fn, item)) for item in given]
    like, reads = common(samples or [const(0.0)]), arrays.scattered(*rows)

    def element(index: arrays.Index) -> Value:
        def item(at: int) -> Num:
            return held_as(fn, arrays.number_at(fn, rows[at], index[1:]) if shape else samples[at], like)

        if index[0].known is not None:
            return item(index[0].known)
        return picked(fn, [item(at) for at in range(len(given))] or [const(like.kind())], index[0])

    return View(
        (const(len(given)), *shape), like, element, reads=reads, role="list", label="list", maker=maker
    )


def picked(fn: Function, items: Sequence[Value], index: Num) -> Value:
    """`items[index]`, for a valid index that is not known until the kernel runs."""
    index, result = fn.let("index", index), items[0]
    for place, item in enumerate(items[1:], 1):
        result = flow.choose(fn, scalars.compare(fn, "==", index, const(place)), item, result)
    return result
