"""Looping over ranges, arrays, tuples, layers and generator expressions."""

import ast
import contextlib
import dataclasses
import enum
import functools
from collections.abc import Callable, Iterator
from typing import cast

from jlayer_py.compiler.analysis.liveness import names_read
from jlayer_py.compiler.frontend.emit import flow, loops, memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Comprehension,
    LayerRef,
    Outside,
    Scope,
    Series,
    View,
)
from jlayer_py.compiler.frontend.emit.scalars import arithmetic, as_int, compare, greatest, least, plain
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    ONE,
    ZERO,
    Const,
    Num,
    Unreachable,
    Unsupported,
    Value,
    any_index,
    const,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    dataframes,
    either,
    indexing,
    known,
    names,
    rebinding,
    units,
)


def integer(fn: Function, value: Value) -> Num:
    value = arrays.number(fn, value)
    if value.kind is float:
        raise Unsupported("an integer is needed here, but the value is or can be a float")
    return (
        fn.let("bound", as_int(value).bare())
        if value.below is None and value.lo < 0
        else as_int(value).bare()
    )


def range_of(fn: Function, first: Value, stop: Value | None = None, step: Value = ONE, /) -> Series:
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


def spelt_out(fn: Function, value: Value) -> Value:
    """`value`, or the tuple of its items if it is an enum class or a named tuple."""
    value = dataframes.items_of_series(fn, either.as_array(fn, flow.solid(fn, value)))
    if isinstance(value, Const) and isinstance(value.value, enum.EnumType):
        return tuple(map(known.constant, value.value))
    if isinstance(value, Outside) and isinstance(actual := fn.guards.value(value.variable), tuple):
        return tuple(fn.lift(f"{value.variable}[{index}]", "item") for index in range(len(actual)))
    return value


def series(fn: Function, value: Value) -> Series:
    value = spelt_out(fn, value)
    if isinstance(value, Comprehension):
        return _of_generator(fn, value)
    if isinstance(value, Series):
        return value
    if isinstance(value, tuple):
        return Series(ZERO, const(len(value)), functools.partial(indexing.of_tuple, fn, value), (value,))
    if isinstance(value, LayerRef):
        return Series(
            ZERO, arrays.total_size(value.shape), functools.partial(units.unit_at, fn, value), (value,)
        )
    if not isinstance(value, Array):
        raise Unsupported("looping over this kind of value")
    array = arrays.snapshot(fn, value) if value.role == "live" and value.numpy else value
    array = dataclasses.replace(array, renews=False) if array.renews else array

    def get(index: Num) -> Value:
        return (
            indexing.element_of(fn, array, (index,))
            if len(array.shape) == 1
            else indexing.read(fn, array, index)
        )

    return Series(ZERO, array.shape[0], get, (array,))


def _of_generator(fn: Function, items: Comprehension) -> Series:
    """The items of a generator expression, each worked out when it is taken."""
    clause, *more = items.node.generators
    if more or clause.ifs:
        return _worked_out_early(fn, items)
    source = series(fn, items.first)

    def get(index: Num) -> Value:
        taken: list[Value] = []
        one = dataclasses.replace(items, first=Series(ZERO, ONE, lambda _: source.get(index)))
        _comprehend(fn, one, lambda value: taken.append(arrays.settled(fn, value)))
        return taken[0]

    return Series(source.start, source.stop, get, source.sources, lazy=True)


def started(fn: Function, iterable: Value) -> Value:
    """What a generator expression runs over. Python takes a field layer's values when it makes one."""
    if isinstance(iterable, Array) and iterable.role == "live" and iterable.numpy:
        return arrays.snapshot(fn, iterable)
    return iterable


def _worked_out_early(fn: Function, items: Comprehension) -> Series:
    """A generator whose length is not known must run ahead of its loop, so neither may affect the other."""
    mark, outer, fn.scope = len(fn.accesses), fn.scope, items.scope
    read = {key: fn.env.get(key) for name in names_read(items.node) if (key := names.key_of(fn, name))}
    fn.scope, earlier = outer, memory.count_scratch(fn)
    found = series(fn, fn.call(Const(list), items))
    accesses = [access for access in fn.accesses[mark:] if not memory.is_new(access.home, earlier)]
    advice = "a generator with `if` or several `for` must not {} here; make it a list"
    if any(access.write for access in accesses):
        raise Unsupported(advice.format("draw or write"))
    own = {
        name.id
        for clause in items.node.generators
        for name in ast.walk(clause.target)
        if isinstance(name, ast.Name)
    }

    def get(index: Num) -> Value:
        if any(key in fn.env and fn.env[key] != value for key, value in read.items() if key[1] not in own):
            raise Unsupported(advice.format("read a variable that its loop changes"))
        return found.get(index)

    reads = View((), ZERO, lambda _: ZERO, reads=frozenset((access.home, None) for access in accesses))
    return Series(found.start, found.stop, get, (*found.sources, reads))


def _has_effects(fn: Function, items: Series) -> bool:
    """Whether taking an item draws or writes."""

    def take() -> bool:
        mark, earlier = len(fn.accesses), memory.count_scratch(fn)
        with contextlib.suppress(Unreachable):
            items.get(any_index(items.start.lo, items.stop.hi))
        return any(a.write and not memory.is_new(a.home, earlier) for a in fn.accesses[mark:])

    return items.lazy and arrays.tried(fn, take)


def length(fn: Function, items: Series) -> Num:
    return greatest(
        arithmetic(fn, "-", items.stop, items.start) if items.start.known != 0 else items.stop, ZERO
    )


def nth(items: Series, index: Num) -> Value:
    return items.get(plain("+", items.start, index))


def as_view(fn: Function, items: Series, node: object = None) -> View:
    like = arrays.tried(fn, lambda: items.get(any_index(items.start.lo, items.stop.hi)))
    reads = arrays.scattered(*(source for source in items.sources if isinstance(source, Array)))
    return View(
        (length(fn, items),),
        arrays.number(fn, like),
        lambda at: nth(items, at[0]),
        reads=reads,
        role="list",
        label="list",
        maker=node,
    )


def zipped(fn: Function, *iterables: Value, strict: Value = FALSE) -> Series:
    parts = [series(fn, iterable) for iterable in iterables]
    lengths = [length(fn, part) for part in parts] or [ZERO]
    if any(size.known is not None for size in lengths):
        lengths = [arrays.pinned(fn, size) for size in lengths]
    if arrays.number(fn, strict).known is not False:
        for size in lengths[1:]:
            differ = scalars.both(
                scalars.truth(arrays.number(fn, strict)), compare(fn, "!=", size, lengths[0])
            )
            fn.check(differ, ValueError("zip() arguments differ in length"), harmless=False)
    # When a later iterable runs out, Python has already taken one more item from each earlier one.
    for index, part in enumerate(parts[:-1]):
        if any(size.code != lengths[index].code for size in lengths[index + 1 :]) and _has_effects(fn, part):
            raise Unsupported("zip() of a generator that draws or writes; make it the last argument")
    sources = tuple(source for part in parts for source in part.sources)
    count, lazy = functools.reduce(least, lengths), any(part.lazy for part in parts)
    return Series(ZERO, count, lambda at: tuple(nth(part, at) for part in parts), sources, lazy=lazy)


def enumerated(fn: Function, iterable: Value, start: Value = ZERO) -> Series:
    items, first = series(fn, iterable), integer(fn, start)

    def get(index: Num) -> Value:
        return index if first.known == 0 else arithmetic(fn, "+", index, first), nth(items, index)

    return Series(ZERO, length(fn, items), get, items.sources, lazy=items.lazy)


def mapped(fn: Function, function: Value, /, *iterables: Value) -> Series:
    rows = zipped(fn, *iterables)
    return Series(
        rows.start,
        rows.stop,
        lambda at: arrays.settled(fn, fn.call(function, *cast("tuple[Value, ...]", rows.get(at)))),
        rows.sources,
        lazy=True,
    )


def backwards(fn: Function, iterable: Value, /) -> Series:
    if isinstance(iterable, Comprehension) or (isinstance(iterable, Series) and not iterable.reusable):
        raise Unsupported("reversed() of an iterator")
    dataframes.refuse(fn, iterable, "reversed() of")
    items = series(fn, iterable)
    if isinstance(iterable, Array) and iterable.role == "live":  # it is indexed afresh for each item
        items = Series(ZERO, items.stop, functools.partial(indexing.read, fn, iterable), (iterable,))
    last = fn.let("last", plain("-", items.stop, ONE))

    def get(index: Num) -> Value:
        at = plain("-", last, index)
        return items.get(at if at.known is not None else at.but(lo=items.start.lo, below=items.stop.code))

    return Series(ZERO, length(fn, items), get, items.sources)


def overwritten(fn: Function, array: Array, mark: int) -> bool:
    """Whether anything that `array` reads has been written since access number `mark`."""
    return fn.written_since(mark, {home for home, _ in arrays.reads_of(array)})


def is_static(items: Series) -> bool:
    """Whether the loop must be written out, since its items may be of different kinds."""
    known = items.start.known is not None and items.stop.known is not None
    return known and any(isinstance(source, tuple) for source in items.sources)


def each(fn: Function, iterable: Value, body: Callable[[Value], None], hint: str = "i") -> None:
    """Write a loop that runs `body` on each item."""
    if isinstance(iterable, Comprehension):
        _comprehend(fn, iterable, body)
        return
    items = series(fn, iterable)
    stop = arrays.pinned(fn, items.stop)
    mark, held = len(fn.accesses), (fn.scope, f"{rebinding.LOOP_ITEMS} {len(fn.loops)} {len(fn.env)}")
    # The variables decide which temporary memory is in use, so the loop's own source has to be among them.
    fn.env[held] = items.sources

    def step(index: Num) -> None:
        body(items.get(index))
        if any(arrays.is_pending(source) and overwritten(fn, source, mark) for source in items.sources):
            raise Unsupported(
                "a loop changes the values that it is computed from; put them in a variable first"
            )

    if is_static(items):
        loops.unrolled(fn, [const(at) for at in range(items.start.known, stop.known)], step)
    else:
        loops.counted(fn, items.start, stop, step, hint)
    fn.env.pop(held, None)


def _comprehend(fn: Function, items: Comprehension, body: Callable[[Value], None]) -> None:
    node, consumer, parent = items.node, fn.scope, items.scope
    targets = [part for clause in node.generators for part in ast.walk(clause.target)]
    own = frozenset(part.id for part in targets if isinstance(part, ast.Name))
    scope = Scope(parent.helper, own, parent.live, parent, consumer)

    @contextlib.contextmanager
    def within(inner: Scope) -> Iterator[None]:
        outer, fn.scope = fn.scope, inner
        try:
            yield
        finally:
            fn.scope = outer

    def proceed(depth: int, tests: list[ast.expr]) -> None:
        if tests:
            flow.branch(fn, fn.test(tests[0]), lambda: proceed(depth, tests[1:]), lambda: None)
        elif depth + 1 < len(node.generators):
            clause(depth + 1, fn.evaluate_node(node.generators[depth + 1].iter))
        else:
            value = fn.evaluate_node(node.elt)
            with within(consumer):
                body(value)

    def clause(depth: int, iterable: Value) -> None:
        before = {key for key in fn.env if key[0] is scope}

        def step(item: Value) -> None:
            with within(scope):
                fn.assign_to(node.generators[depth].target, item)
                proceed(depth, node.generators[depth].ifs)
            fn.env = {
                key: value
                for key, value in fn.env.items()
                if key[0] is not scope or key in before or " " in key[1]
            }

        each(fn, iterable, step)

    clause(0, items.first)
