"""A program's call of a layer method, whose loop over units is a kernel of its own."""

import dataclasses
from collections.abc import Callable
from typing import Any

from jlayer_py.compiler.emit import memory
from jlayer_py.compiler.emit.function import Abandon, Function
from jlayer_py.compiler.emit.values import (
    NONE,
    Cells,
    Compound,
    Conflict,
    Home,
    Maybe,
    Num,
    Unsupported,
    leaves,
    map_leaves,
)
from jlayer_py.compiler.lower import arrays, outside, rebinding, stores, sweep
from jlayer_py.compiler.lower.objects import (
    Closure,
    Comprehension,
    LayerRef,
    RecordValue,
    Series,
    View,
)
from jlayer_py.compiler.lower.results import Result, has_even_rows, pointer
from jlayer_py.unit.numbers import WIDE, Number
from jlayer_py.unit.spec import Method

#: Temporary arrays of the calling program.
ARGUMENT = Home("argument", "an array argument")


def call(fn: Function, method: Method, layer: LayerRef, values: list[Any]) -> Any:
    """Write the call, with one of `values` for each parameter after `self`, and return its result."""
    if fn.quick:
        raise Abandon
    inner = Function(fn.probes, in_program=True)
    inner.labels = f"{layer.store.variable}.labels"
    if any(_is_local(value) for value in values):
        raise Unsupported("this kind of argument for a layer method")
    capture = _capturer(inner)
    given = [outside.in_method(inner, map_leaves(value, capture)) for value in values]
    kernel = sweep.lower(inner, method, map_leaves(layer, capture), given)
    mark = len(fn.events)
    for event in dict.fromkeys(e for e in inner.events if isinstance(e, rebinding.Assigned)):
        rebinding.forget(fn, event)
    rebinding.require_unassigned(fn, tuple(values), mark)
    fn.record(fn.callees, kernel)
    fn.note("call")
    fn.note("loop")
    passed = {leaf.code: leaf for leaf in leaves((layer, *values)) if isinstance(leaf, Cells)}
    for access in dict.fromkeys(inner.accesses):
        homes = [home for cells in passed.values() for home in cells.homes] if access.home == ARGUMENT else []
        for home in (access.home, *homes):
            fn.record(fn.accesses, dataclasses.replace(access, home=home))
    result, outputs = kernel.result, []
    if result:
        # Arguments count as held, so that no result takes their memory.
        held, fn.env = fn.env, {**fn.env, (None, "arguments"): (layer, *values)}
        shape = _result_shape(fn, result, layer)
        outputs = [arrays.allocate(fn, shape, Number(WIDE[kind]), method.name) for kind in result.kinds]
        fn.env = held
    words = []
    for spec in kernel.inputs:
        if spec.passed and spec.source.startswith("result"):
            words.append(f"address({outputs[int(spec.source[6:])].cells})")
        else:
            words.append(
                spec.source.removeprefix("=")
                if spec.passed
                else fn.input("input", spec.source, spec.kind).code
            )
    fn.emit(f"fuel = call_kernel({kernel.fixed_input(fn, 'entry')}, notes, fuel, ({', '.join(words)},))")
    fn.stop_if("fuel < 0")
    if not result:
        return NONE
    if result.links and layer.order and not has_even_rows(fn, result.links):
        return Conflict()  # Its shape depends on which units are selected, so it can only be dropped.
    return RecordValue(result.record, tuple(outputs)) if result.record else outputs[0]


def _is_local(value: Any) -> bool:
    """Whether `value` is tied to the variables of the kernel that made it."""
    if isinstance(value, tuple | Compound):
        return any(map(_is_local, value if isinstance(value, tuple) else vars(value).values()))
    return isinstance(value, View | Series | Closure | Comprehension) or (
        isinstance(value, Maybe) and _is_local(value.value)
    )


def _capturer(inner: Function) -> Callable[[Any], Any]:
    """A function that makes a number or pointer of a program into an input of the kernel `inner`."""

    def capture(leaf: Any) -> Any:
        if isinstance(leaf, Cells):
            homes = frozenset(ARGUMENT if memory.is_scratch(home) else home for home in leaf.homes)
            like = Cells("", leaf.number, homes)
            name = inner.input("array", f"=address({leaf})", passed=True, unpack=pointer(inner, like))
            return dataclasses.replace(like, code=name.code)
        if leaf.known is not None:
            return leaf
        source = leaf.origin or f"={leaf}"
        code = inner.input(
            "size" if leaf.origin and leaf.lo >= 0 else "argument", source, leaf.kind, passed=not leaf.origin
        ).code
        return leaf.but(code=code, below=None)

    return capture


def _result_shape(fn: Function, result: Result, layer: LayerRef) -> tuple[Num, ...]:
    if result.links is None:
        row = (
            size if size.known is not None else stores.size_input(fn, "length", size.origin or "")
            for size in result.row
        )
        return (*layer.shape, *row)
    layout = result.links.layout
    if has_even_rows(fn, result.links):
        return (*layer.shape, stores.size_input(fn, "length", f"{layout}.max_degree"))
    return (stores.size_input(fn, "links", f"{layout}.total"),)
