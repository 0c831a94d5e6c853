"""The kernel of a layer call: the loop over units, with the method written out as its body."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jlayer_py.compiler import effects
from jlayer_py.compiler.emit import loops, memory
from jlayer_py.compiler.emit.function import Abandon, Access, Function
from jlayer_py.compiler.emit.interchange import interchange
from jlayer_py.compiler.emit.scalars import plain
from jlayer_py.compiler.emit.values import (
    MAX_LENGTH,
    NONE,
    ZERO,
    Cells,
    Compound,
    Home,
    Num,
    Unsupported,
    leaves,
    map_leaves,
)
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.lower import arrays, calls, draws, export, indexing, layers, stores, units
from jlayer_py.compiler.lower.links import Links
from jlayer_py.compiler.lower.objects import (
    SELF,
    Array,
    Closure,
    Comprehension,
    LayerRef,
    RecordAt,
    RecordValue,
    Series,
    Stored,
    StoreRef,
    Unit,
    View,
)
from jlayer_py.compiler.vocabulary import FORK
from jlayer_py.errors import CompileError
from jlayer_py.unit.numbers import WIDE, Number, Record
from jlayer_py.unit.spec import Method, PerUnit

#: Temporary arrays of the calling program.
ARGUMENT = Home("argument", "an array argument")
_TEAM = 'cells(team, "int64", 0)'


@dataclass(frozen=True)
class Result:
    """One array for each of `kinds`, in which each unit fills a `row`, or one element for each link."""

    kinds: tuple[type, ...]
    record: Record | None = None
    row: tuple[Num, ...] = ()
    links: Links | None = None
    #: Whether each unit sends its vector to the host instead.
    one_by_one: bool = False


class Sweep:
    def __init__(self, layer: LayerRef, arguments: tuple[Any, ...]) -> None:
        self.layer, self.arguments = layer, arguments
        self.in_order = layer.order is None and layer.rng is None
        self.result: Result | None = None
        self.units: Any = None
        self.draws_ahead = False
        #: The links that the method uses, and those of its own unit by the code of their length.
        self.links: dict[Links, None] = {}
        self.lengths: dict[str, Links] = {}
        self.snapshots: dict[Cells, tuple[Cells, str]] = {}
        #: How far the call has got, and the unit being run or -1.
        self.place: tuple[Any, Any] = (0, -1)

    def past(self, fn: Function, store: StoreRef, path: str, cells: Cells) -> Cells:
        """A column as it was before the call. Only the layer's own can change in a synchronous call."""
        if store is not self.layer.store:
            return cells
        if cells not in self.snapshots:
            name = fn.lasting_name(f"old_{cells}")
            self.snapshots[cells] = Cells(name, cells.number, frozenset([Home((path, "past"), path)])), path
        return self.snapshots[cells][0]


def lower(fn: Function, method: Method, layer: LayerRef, values: list[Any]) -> Kernel:
    """Write the kernel that runs `method` on `layer`, with a value for each parameter after `self`."""
    sweep = fn.sweep = Sweep(layer, tuple(values))
    count = fn.let("count", arrays.total_size(layer.shape))
    turns = layer.rng and draws.permutation(fn, layer.rng, count)
    before = fn.place()
    low, high = (Num(fn.name(hint), int, 0, MAX_LENGTH) for hint in ("low", "high"))
    names = list(inspect.signature(method.function).parameters)[1:]

    def run(turn: Num) -> None:
        sweep.units, sweep.place = stores.segment(fn), (turn, -1)

        def locate() -> tuple[Num, Num]:
            position = arrays.get(fn, turns, (turn,)).but(lo=0, hi=MAX_LENGTH) if turns else turn
            return position.but(below=count.code), layers.unit_index(fn, layer, position)

        position, index = fn.shared(stores.UNIT_BODY, "unit", locate)
        unit = Unit(layer.store, index, SELF)
        sweep.place = turn, index
        try:
            given = [
                _own_share(fn, value, position, method.per_unit[name]) if name in method.per_unit else value
                for name, value in zip(names, values)
            ]
            result = calls.call_with_parameters(fn, method.function, [unit, *given])
            if result != NONE:
                _keep(fn, sweep, result, unit, position)
        finally:
            sweep.place = low, -1

    loop: list[Any] = []
    with fn.into(loop):
        roll_back, mark = fn.checkpoint(), len(fn.events)
        loops.counted(fn, low, high, run, "unit")
        if draws.can_draw_ahead(fn.events[mark:]):
            roll_back()
            sweep.draws_ahead = True
            loops.counted(fn, low, high, run, "unit")
    for reduction in fn.reductions:
        interchange(fn, sweep.units, reduction)
    conflict = effects.conflict(fn.accesses, layer.distinct)
    if method.options.parallel and conflict:
        raise CompileError(f"{layer.store.spec.name}.{method.name} cannot run on threads: {conflict}")
    kernel = Kernel(f"{layer.store.spec.name}.{method.name}", sweep.result)
    kernel.conflict = "parallel=False" if method.options.parallel is False else conflict
    kernel.layouts = [f"{links.store.spec.name}.{links.name}: {links.layout_name}" for links in sweep.links]
    sweep.place = 0, -1
    with fn.into(before):
        _prepare(fn, sweep, kernel, count, low, high)
    if kernel.conflict:
        fn.block.append(loop)
    else:
        with fn.suite(f"while {low} < {count}"):
            fn.block.append(loop)
            with fn.suite("if team == 0"):
                fn.emit("break")
            _claim(fn, count, low, high)
    fn.emit("return fuel")
    kernel.finish(fn, layer.store.variable)
    return kernel


def _own_share(fn: Function, value: Any, position: Num, kind: PerUnit) -> Any:
    """One unit's value of a `LayerParam`."""
    if isinstance(value, RecordValue):
        return RecordValue(
            value.record, tuple(_own_share(fn, member, position, kind) for member in value.members)
        )
    if isinstance(value, Array):
        value = indexing.read(fn, value, position.but(below=value.shape[0].code))
    return value.but(enum=kind.number.enum) if isinstance(value, Num) and kind.number else value


def _claim(fn: Function, count: Num, low: Num, high: Num) -> None:
    fn.emit(f"{low} = claim({_TEAM})")
    fn.assign(high.code, f"min({low} + {_TEAM}[1], {count})")


def _prepare(fn: Function, sweep: Sweep, kernel: Kernel, count: Num, low: Num, high: Num) -> None:
    """Write what the caller does before the loop: take snapshots, and hand large work to the threads.

    A team is a row of words: the next unit, the size of a chunk, then the address of each snapshot.
    """
    written = {access.home for access in fn.accesses if access.write}
    with fn.suite("if team == 0") if not kernel.conflict else fn.into(fn.place()):
        for cells, (old, path) in sweep.snapshots.items():
            source = cells
            if cells.homes & written:
                size = stores.size_input(fn, "cells", f"len({sweep.layer.store.variable}.columns[{path!r}])")
                source = memory.scratch(fn, size, cells.number, "copy")
                fn.emit(f"copy_bytes({source}, {cells}, {size} * {cells.number.dtype.itemsize})")
            fn.assign(old.code, f"cells(address({source}), {fn.cells_type(old)})")
        fn.assign(low.code, ZERO)
        fn.assign(high.code, count)
        if kernel.conflict:
            return
        work = count
        for links in sweep.links:
            work = plain("+", work, stores.size_input(fn, "links", f"{links.layout}.total"))
        threshold = kernel.fixed_input(fn, "threshold", 'array_cells({}, "int64", 0)')
        with fn.suite(f"if {work} >= {threshold}[0]"):
            addresses = [f"address({old})" for old, _ in sweep.snapshots.values()]
            fn.emit(f"return {fn.ask(FORK, count, work, len(addresses), *addresses)}")
    with fn.into(fn.block[-1].orelse):
        for slot, (old, _) in enumerate(sweep.snapshots.values(), 2):
            fn.assign(old.code, f"cells({_TEAM}[{slot}], {fn.cells_type(old)})")
        _claim(fn, count, low, high)


def snapshot(fn: Function, value: Any) -> Any:
    """What a method returns, in the form that its other `return`s can share."""
    if isinstance(value, RecordAt):
        return units.record_value(fn, value, value.field.element)
    return arrays.computed(fn, value) if isinstance(value, Array) else value


def _keep(fn: Function, sweep: Sweep, value: Any, unit: Unit, position: Num) -> None:
    """Store what one unit returned."""
    value = snapshot(fn, value)
    if isinstance(value, RecordValue):
        parts, result = value.members, Result(tuple(n.kind for _, n in value.record.members), value.record)
    elif isinstance(value, Num):
        parts, result = (value,), Result((value.kind,))
    elif isinstance(value, tuple | Array):
        array = arrays.as_array(fn, value)
        links = sweep.lengths.get(array.shape[0].code) if len(array.shape) == 1 else None
        if not links and any(size.known is None and size.origin is None for size in array.shape):
            _hand_over(fn, sweep, array, position)
            return
        parts, result = (
            (array,),
            Result((arrays.sample(array).kind,), None, () if links else array.shape, links),
        )
    else:
        raise Unsupported("the method must return None, or on every path a number, a vector or a record")
    if fn.quick:
        if (
            sweep.result is None
            or sweep.result.one_by_one
            or any(new is not old and old is not float for new, old in zip(result.kinds, sweep.result.kinds))
        ):
            raise Abandon
        result = sweep.result
    sweep.result = result
    for slot, (part, kind) in enumerate(zip(parts, result.kinds)):
        like = Cells("", Number(WIDE[kind]), frozenset([Home(("result", slot), "the result", "result")]))
        name = fn.input("result", f"result{slot}", passed=True, unpack=_pointer(fn, like)).code
        cells = dataclasses.replace(like, code=name)
        if isinstance(part, Num):
            memory.store(fn, cells, position, part, "the result", SELF)
            continue
        start = (
            _start_of_links(fn, sweep, result.links, unit, position)
            if result.links
            else plain("*", position, arrays.size_of(result.row))
        )
        arrays.assign(fn, Stored(cells, start, part.shape, label="the result", owner=SELF), part)


def _hand_over(fn: Function, sweep: Sweep, array: Array, position: Num) -> None:
    """Give Python a vector whose length was not known before the call."""
    if fn.in_program:
        raise Unsupported("the method returns a vector whose length is neither fixed nor that of its links")
    if fn.quick:
        raise Abandon
    sweep.result = Result((arrays.sample(array).kind,), one_by_one=True)
    fn.record(fn.accesses, Access(Home("vectors", "the list of results"), True, None, fn.line))
    fn.stop_if(f"{export.sending(fn, (position, array))} < 0")


def _pointer(fn: Function, like: Cells) -> str:
    """How to unpack an array that the caller makes: Python passes its id, and a program its address."""
    return f"{'cells' if fn.in_program else 'array_cells'}({{}}, {fn.cells_type(like)})"


def _start_of_links(fn: Function, sweep: Sweep, links: Links, unit: Unit, position: Num) -> Num:
    if sweep.layer.order is None:
        return links.start(fn, unit)
    like = Cells("", stores.INT64, frozenset([memory.TABLES]))
    starts = fn.input("starts", "starts", passed=True, unpack=_pointer(fn, like))
    return fn.let("start", Num(f"{starts}[{position}]", int, 0, MAX_LENGTH), pure=False)


def call_from_program(fn: Function, method: Method, layer: LayerRef, values: list[Any]) -> Any:
    """Write a program's call of a layer method, whose loop is a kernel of its own."""
    if fn.quick:
        raise Abandon
    inner = Function(fn.probes, in_program=True)
    if any(_is_local(value) for value in values):
        raise Unsupported("this kind of argument for a layer method")
    capture = _capturer(inner)
    kernel = lower(
        inner, method, map_leaves(layer, capture), [map_leaves(value, capture) for value in values]
    )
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
    return RecordValue(result.record, tuple(outputs)) if result.record else outputs[0]


def _is_local(value: Any) -> bool:
    """Whether `value` is tied to the variables of the kernel that made it."""
    if isinstance(value, tuple | Compound):
        return any(map(_is_local, value if isinstance(value, tuple) else vars(value).values()))
    return isinstance(value, View | Series | Closure | Comprehension)


def _capturer(inner: Function) -> Callable[[Any], Any]:
    """A function that makes a number or pointer of a program into an input of the kernel `inner`."""

    def capture(leaf: Any) -> Any:
        if isinstance(leaf, Cells):
            homes = frozenset(ARGUMENT if memory.is_scratch(home) else home for home in leaf.homes)
            like = Cells("", leaf.number, homes)
            name = inner.input("array", f"=address({leaf})", passed=True, unpack=_pointer(inner, like))
            return dataclasses.replace(like, code=name.code)
        if leaf.known is not None:
            return leaf.but(numpy=False)
        source = leaf.origin or f"={leaf}"
        code = inner.input(
            "size" if leaf.origin and leaf.lo >= 0 else "argument", source, leaf.kind, passed=not leaf.origin
        ).code
        return leaf.but(code=code, below=None, numpy=False)

    return capture


def _result_shape(fn: Function, result: Result, layer: LayerRef) -> tuple[Num, ...]:
    if result.links is None:
        row = (
            size if size.known is not None else stores.size_input(fn, "length", size.origin or "")
            for size in result.row
        )
        return (*layer.shape, *row)
    if layer.order is not None:
        raise Unsupported("a selection's method returns one value for each link")
    layout = result.links.layout
    if fn.probes.holds(f"{layout}.min_degree == {layout}.max_degree"):
        return (*layer.shape, stores.size_input(fn, "length", f"{layout}.max_degree"))
    return (stores.size_input(fn, "links", f"{layout}.total"),)
