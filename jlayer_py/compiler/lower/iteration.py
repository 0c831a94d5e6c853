"""Looping over ranges, arrays, tuples, layers and generator expressions."""

import ast
import contextlib
import enum
import functools
from collections.abc import Callable
from typing import Any

from jlayer_py.compiler.emit import flow, loops, scalars
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import arithmetic, as_int, compare, greatest, least, plain
from jlayer_py.compiler.emit.values import FALSE, ONE, ZERO, Const, Num, Unsupported, const
from jlayer_py.compiler.lower import arrays, calls, expressions, indexing, layers, lists, outside, statements
from jlayer_py.compiler.lower.objects import (
    Array,
    Comprehension,
    LayerRef,
    Outside,
    Scope,
    Series,
    Stored,
    View,
)

_LONGEST_TUPLE = 64


def integer(fn: Function, value: Any) -> Num:
    value = arrays.number(fn, value)
    if value.kind is float:
        raise Unsupported("an integer is needed here, but the value is or can be a float")
    return (
        fn.let("bound", as_int(value).but(numpy=False))
        if value.below is None and value.lo < 0
        else as_int(value)
    )


def range_of(fn: Function, first: Any, stop: Any = None, step: Any = ONE, /) -> Series:
    start, stop = (ZERO, integer(fn, first)) if stop is None else (integer(fn, first), integer(fn, stop))
    step = integer(fn, step)
    if step.known == 1:
        return Series(start, stop, lambda index: index, reusable=True)
    fn.check(compare(fn, "==", step, ZERO), ValueError("range() arg 3 must not be zero"), harmless=False)
    count = greatest(
        scalars.unary(fn, "-", arithmetic(fn, "//", arithmetic(fn, "-", start, stop), step)), ZERO
    )
    lo, hi = (
        (start.lo, stop.hi - 1)
        if step.lo > 0
        else (stop.lo + 1, start.hi)
        if step.hi < 0
        else (min(start.lo, stop.lo), max(start.hi, stop.hi))
    )
    below = stop.code if step.lo > 0 else None

    def get(index: Num) -> Num:
        value = plain("+", start, plain("*", index, step))
        return value if value.known is not None else value.but(lo=lo, hi=hi, below=below)

    return Series(ZERO, fn.let("count", count), get, reusable=True)


def _spelt_out(fn: Function, value: Any) -> Any:
    """`value`, or the tuple of its items if it is an enum class or a named tuple."""
    value = flow.solid(fn, value)
    if isinstance(value, Const) and isinstance(value.value, enum.EnumType):
        return tuple(map(outside.constant, value.value))
    if isinstance(value, Outside) and isinstance(actual := fn.probes.value(value.variable), tuple):
        return tuple(outside.lift(fn, f"{value.variable}[{index}]", "item") for index in range(len(actual)))
    return value


def series(fn: Function, value: Any) -> Series:
    value = _spelt_out(fn, value)
    if isinstance(value, Comprehension):
        value = lists.collected(fn, value)
    if isinstance(value, Series):
        return value
    if isinstance(value, tuple):
        return Series(ZERO, const(len(value)), functools.partial(indexing.of_tuple, fn, value), (value,))
    if isinstance(value, LayerRef):
        return Series(
            ZERO, arrays.total_size(value.shape), functools.partial(layers.unit_at, fn, value), (value,)
        )
    if not isinstance(value, Array):
        raise Unsupported("looping over this kind of value")
    if value.role == "live" and fn.sweep is None:
        value = arrays.computed(fn, value) if isinstance(value, Stored) or value.sample else value
    array = value

    def get(index: Num) -> Any:
        return (
            indexing.element_of(fn, array, (index,))
            if len(array.shape) == 1
            else indexing.read(fn, array, index)
        )

    return Series(ZERO, array.shape[0], get, (array,))


def length(fn: Function, items: Series) -> Num:
    return greatest(
        arithmetic(fn, "-", items.stop, items.start) if items.start.known != 0 else items.stop, ZERO
    )


def _nth(items: Series, index: Num) -> Any:
    return items.get(plain("+", items.start, index))


def as_view(fn: Function, items: Series) -> View:
    like = arrays.tried(fn, lambda: items.get(Num("at", int, items.start.lo, items.stop.hi)))
    reads = arrays.scattered(*(source for source in items.sources if isinstance(source, Array)))
    return View(
        (length(fn, items),), arrays.number(fn, like), lambda at: _nth(items, at[0]), reads=reads, role="list"
    )


def zipped(fn: Function, *iterables: Any, strict: Any = FALSE) -> Series:
    parts = [series(fn, iterable) for iterable in iterables]
    lengths = [length(fn, part) for part in parts] or [ZERO]
    if any(size.known is not None for size in lengths):
        lengths = [arrays.pinned(fn, size) for size in lengths]
    if arrays.number(fn, strict).known is not False:
        for size in lengths[1:]:
            differ = scalars.both(scalars.truth(strict), compare(fn, "!=", size, lengths[0]))
            fn.check(differ, ValueError("zip() arguments differ in length"), harmless=False)
    sources = tuple(source for part in parts for source in part.sources)
    return Series(
        ZERO, functools.reduce(least, lengths), lambda at: tuple(_nth(part, at) for part in parts), sources
    )


def enumerated(fn: Function, iterable: Any, start: Any = ZERO) -> Series:
    items, first = series(fn, iterable), integer(fn, start)

    def get(index: Num) -> Any:
        return index if first.known == 0 else arithmetic(fn, "+", index, first), _nth(items, index)

    return Series(ZERO, length(fn, items), get, items.sources)


def mapped(fn: Function, function: Any, /, *iterables: Any) -> Series:
    rows = zipped(fn, *iterables)
    return Series(rows.start, rows.stop, lambda at: calls.call(fn, function, *rows.get(at)), rows.sources)


def backwards(fn: Function, iterable: Any, /) -> Series:
    items = series(fn, iterable)
    last = fn.let("last", plain("-", items.stop, ONE))

    def get(index: Num) -> Any:
        at = plain("-", last, index)
        return items.get(at if at.known is not None else at.but(lo=items.start.lo, below=items.stop.code))

    return Series(ZERO, length(fn, items), get, items.sources)


def overwritten(fn: Function, array: Array, mark: int) -> bool:
    """Whether anything that `array` reads has been written since access number `mark`."""
    homes = {home for home, _ in arrays.reads_of(array)}
    return any(access.write and access.home in homes for access in fn.accesses[mark:])


def is_static(items: Series) -> bool:
    """Whether the loop must be written out, since its items may be of different kinds."""
    known = items.start.known is not None and items.stop.known is not None
    return known and any(isinstance(source, tuple) for source in items.sources)


def each(fn: Function, iterable: Any, body: Callable[[Any], None], hint: str = "i") -> None:
    """Write a loop that runs `body` on each item."""
    if isinstance(iterable, Comprehension):
        _comprehend(fn, iterable, body)
        return
    items = series(fn, iterable)
    stop = arrays.pinned(fn, items.stop)
    mark, held = len(fn.accesses), (fn.scope, f"items of loop {len(fn.levels)} {len(fn.env)}")
    # The variables decide which temporary memory is in use, so the loop's own source has to be among them.
    fn.env[held] = items.sources
    if is_static(items):
        loops.unrolled(fn, range(items.start.known, stop.known), lambda index: body(items.get(const(index))))
    else:
        loops.counted(fn, items.start, stop, lambda index: body(items.get(index)), hint)
    fn.env.pop(held, None)
    if any(arrays.is_pending(source) and overwritten(fn, source, mark) for source in items.sources):
        raise Unsupported("a loop changes the values that it is computed from; put them in a variable first")


def _comprehend(fn: Function, items: Comprehension, body: Callable[[Any], None]) -> None:
    node, consumer, parent = items.node, fn.scope, items.scope
    targets = [part for clause in node.generators for part in ast.walk(clause.target)]
    own = frozenset(part.id for part in targets if isinstance(part, ast.Name))
    scope = Scope(parent.helper, own, parent.live, parent, consumer)

    @contextlib.contextmanager
    def within(inner: Scope) -> Any:
        outer, fn.scope = fn.scope, inner
        try:
            yield
        finally:
            fn.scope = outer

    def proceed(depth: int, tests: list[ast.expr]) -> None:
        if tests:
            flow.branch(fn, expressions.test(fn, tests[0]), lambda: proceed(depth, tests[1:]), lambda: None)
        elif depth + 1 < len(node.generators):
            clause(depth + 1, expressions.evaluate(fn, node.generators[depth + 1].iter))
        else:
            value = expressions.evaluate(fn, node.elt)
            with within(consumer):
                body(value)

    def clause(depth: int, iterable: Any) -> None:
        before = {key for key in fn.env if key[0] is scope}

        def step(item: Any) -> None:
            with within(scope):
                statements.assign(fn, node.generators[depth].target, item)
                proceed(depth, node.generators[depth].ifs)
            fn.env = {
                key: value
                for key, value in fn.env.items()
                if key[0] is not scope or key in before or " " in key[1]
            }

        each(fn, iterable, step)

    clause(0, items.first)


def unpacked(fn: Function, value: Any, count: int | None = None) -> tuple[Any, ...]:
    """The items of `value`, of which there are `count` if that is given."""
    value = _spelt_out(fn, value)
    if isinstance(value, Comprehension):
        value = lists.written_out(fn, value) or lists.collected(fn, value)
    items = series(fn, value)
    size = length(fn, items)
    if count is None:
        count = fn.probes.equal(size.origin) if size.origin else size.known
        if count is None or count > _LONGEST_TUPLE:
            raise Unsupported("a tuple whose length is not fixed, or is very long")
    else:
        error = lambda got: ValueError(f"expected {count} values to unpack, got {got}")  # noqa: E731
        fn.check(compare(fn, "!=", size, const(count)), error, size, harmless=False)
    return tuple(_nth(items, const(index)) for index in range(count))
