"""A program's call of a layer method, whose loop over units is a kernel of its own."""

import dataclasses
from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import memory
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import leaves, map_leaves
from jlayer_py.compiler.frontend.emit.objects import (
    OUTERMOST,
    Closure,
    Comprehension,
    LayerRef,
    RecordValue,
    Series,
    View,
)
from jlayer_py.compiler.frontend.emit.values import (
    NONE,
    Cells,
    Compound,
    Conflict,
    Home,
    Leaf,
    Maybe,
    Num,
    Unsupported,
    Value,
)
from jlayer_py.compiler.frontend.lower import arrays, rebinding, stores, sweep, widening
from jlayer_py.compiler.frontend.lower.results import Result, has_even_rows
from jlayer_py.compiler.procedure import Input
from jlayer_py.unit.numbers import WIDE, Number
from jlayer_py.unit.spec import Method

#: Temporary arrays of the calling program.
ARGUMENT = Home("argument", "an array argument")


def call(fn: Function, method: Method, layer: LayerRef, values: list[Value]) -> Value:
    """Write the call, with one of `values` for each parameter after `self`, and return its result."""
    inner = type(fn)(f"{layer.store.spec.name}.{method.name}", fn.guards, fn.found, in_program=True)
    inner.labels = f"{layer.store.variable}.labels"
    if any(_is_local(value) for value in values):
        raise Unsupported("this kind of argument for a layer method")
    capture = _capturer(inner)
    given = [widening.in_method(inner, map_leaves(value, capture)) for value in values]
    result = sweep.lower(inner, method, map_leaves(layer, capture), given)
    inner.require_claims()
    mark = len(fn.events)
    for event in dict.fromkeys(e for e in inner.events if isinstance(e, rebinding.Assigned)):
        rebinding.forget(fn, event)
    rebinding.require_unassigned(fn, tuple(values), mark)
    passed = {leaf.code: leaf for leaf in leaves((layer, *values)) if isinstance(leaf, Cells)}
    for access in dict.fromkeys(inner.accesses):
        homes = [home for cells in passed.values() for home in cells.homes] if access.home == ARGUMENT else []
        for home in (access.home, *homes):
            fn.record(fn.accesses, dataclasses.replace(access, home=home))
    outputs = []
    if result:
        # Arguments count as held, so that no result takes their memory.
        held, fn.env = fn.env, {**fn.env, (OUTERMOST, "arguments"): (layer, *values)}
        shape = _result_shape(fn, result, layer)
        outputs = [arrays.allocate(fn, shape, Number(WIDE[kind]), method.name) for kind in result.kinds]
        fn.env = held
    made = {f"result{slot}": output.cells.code for slot, output in enumerate(outputs)}
    specs = [
        spec
        for spec in inner.inputs
        if spec.passed and (isinstance(spec.source, ir.Expr) or spec.source in made)
    ]
    words = (made[spec.source] if isinstance(spec.source, str) else spec.source for spec in specs)
    fn.assign(ir.FUEL, ir.op("call_layer", len(fn.callees), ir.FUEL, *words))
    fn.record(fn.callees, (inner, specs))
    fn.stop_if(ir.FUEL < 0)
    if not result:
        return NONE
    if result.links and layer.order and not has_even_rows(fn, result.links):
        return Conflict()  # Its shape depends on which units are selected, so it can only be dropped.
    return RecordValue(result.record, tuple(outputs)) if result.record else outputs[0]


def _is_local(value: Value) -> bool:
    """Whether `value` is tied to the variables of the kernel that made it."""
    if isinstance(value, tuple | Compound):
        return any(map(_is_local, value if isinstance(value, tuple) else vars(value).values()))
    return isinstance(value, View | Series | Closure | Comprehension) or (
        isinstance(value, Maybe) and _is_local(value.value)
    )


def _capturer(inner: Function) -> Callable[[Leaf], Leaf]:
    """A function that makes a number or pointer of a program into an input of the kernel `inner`."""

    def capture(leaf: Leaf) -> Leaf:
        if isinstance(leaf, Cells):
            homes = frozenset(ARGUMENT if memory.is_scratch(home) else home for home in leaf.homes)
            return Cells(
                inner.read_input("array", Input(leaf.code, leaf.code.type, passed=True)), leaf.number, homes
            )
        if leaf.known is not None:
            return leaf
        spec = Input(leaf.origin or leaf.code, leaf.code.type, passed=not leaf.origin)
        hint = "size" if leaf.origin and leaf.lo >= 0 else "argument"
        code = inner.read_input(hint, spec, (int(leaf.lo), int(leaf.hi)) if leaf.kind is int else None)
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
