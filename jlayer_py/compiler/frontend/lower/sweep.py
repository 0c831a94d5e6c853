"""The kernel of a layer call: the loop over units, with the method written out as its body."""

import dataclasses
import functools
from typing import Any, cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis import effects
from jlayer_py.compiler.analysis.shape import expressions
from jlayer_py.compiler.frontend.emit import loops
from jlayer_py.compiler.frontend.emit.function import Function, Running
from jlayer_py.compiler.frontend.emit.memory import TABLES
from jlayer_py.compiler.frontend.emit.objects import SELF, Array, LayerRef, RecordValue, Unit
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, NONE, ZERO, Cells, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, draws, indexing, results, units
from jlayer_py.compiler.procedure import Snapshot, Sweep
from jlayer_py.errors import CompileError
from jlayer_py.storage.independence import Uses
from jlayer_py.storage.selections import Verdict
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.spec import Method, PerUnit


def lower(fn: Function, method: Method, layer: LayerRef, values: list[Value]) -> results.Result | None:
    """Write the kernel that runs `method` on `layer`, with a value for each parameter after `self`."""
    count = fn.let("count", arrays.total_size(layer.shape))
    running = fn.running = Running(layer, tuple(values))
    sweep = fn.sweep = Sweep(
        layer.store.variable, count.code, layer.order is None and layer.rng is None, count.code
    )
    # For a shuffled call, the position that has each turn.
    turns = layer.rng and draws.permutation(fn, layer.rng, count)
    names = list(signature_of(method.function).parameters)[1:]

    def run(turn: Num) -> None:
        running.turn, start = turn, len(fn.block)
        position = arrays.number_at(fn, turns, (turn,)).but(lo=0, hi=MAX_LENGTH) if turns else turn
        position = position.but(below=count.code)
        unit = Unit(layer.store, units.unit_index(fn, layer, position), SELF)
        running.unit = sweep.unit = unit.index.code
        running.top = fn.place()
        given = [
            _own_share(fn, value, position, method.per_unit[name]) if name in method.per_unit else value
            for name, value in zip(names, values)
        ]
        running.own_loads.update(code for code in expressions(fn.block[start:]) if isinstance(code, ir.Load))
        result = call_with_parameters(fn, method.function, [unit, *given])
        if result != NONE:
            results.keep(fn, result, unit, position)

    loops.counted(fn, ZERO, count.but(hi=MAX_LENGTH), run, "unit", over_units=True)
    fn.add(ir.Return(ir.FUEL))
    returned = cast(results.Result | None, running.result)
    _prove_order(fn, sweep, layer)
    if method.options.parallel and sweep.conflict:
        raise CompileError(f"{fn.title} cannot run on threads: {sweep.conflict}")
    sweep.conflict = "parallel=False" if method.options.parallel is False else sweep.conflict
    sweep.own_columns = running.own_columns
    sweep.own_loads, sweep.sends_results = (running.own_loads, bool(returned and returned.one_by_one))
    sweep.snapshots = [_snapshot(fn, layer, live, *past) for live, past in running.pasts.items()]
    return returned


def span_variable(fn: Function, layer: LayerRef) -> str | None:
    """The launcher's variable for a layer's span, unless a program has picked the units itself."""
    is_outside = layer.order is None or layer.order.homes == {TABLES}
    return fn.found.spans.get(layer.shape[0].origin) if is_outside and layer.shape[0].origin else None


@functools.lru_cache(maxsize=1024)
def _shared(uses: Uses) -> Uses:
    """One object for equal sets, which a lookup then need not compare."""
    return uses


def _prove_order(fn: Function, sweep: Sweep, layer: LayerRef) -> None:
    sweep.span = span_variable(fn, layer)
    sweep.conflict = sweep.order_matters = effects.conflict(fn.accesses, layer.distinct)
    sweep.writes_others = any(
        access.write and str(access.owner).startswith(effects.THROUGH) for access in fn.accesses
    )
    if not (sweep.conflict and sweep.span and layer.distinct and (uses := effects.uses(fn.accesses))):
        return
    name = fn.guards.constant(_shared(uses))
    quickly = f"{sweep.store}.proofs.get({name}) or " * (layer.order is None)
    proof = fn.guards.fetch(f"{quickly}{sweep.span}.proof({name})")
    verdict = fn.guards.same(f"{proof}.verdict")
    if verdict is not Verdict.ONE_ORDER:
        sweep.conflict = None
    if verdict is Verdict.PARTS:
        sweep.proof, sweep.edges = proof, fn.array_input("edges", f"{proof}.edges", "int64")
        if layer.order is None and fn.guards.holds(f"{proof}.part_size"):
            sweep.part_size = fn.size_input("part_size", f"{proof}.part_size")
    elif verdict is Verdict.ANY_ORDER:
        sweep.order_matters = None


def _snapshot(fn: Function, layer: LayerRef, live: Cells, path: str, old: Cells) -> Snapshot:
    owners = {access.owner for access in fn.accesses if access.write and access.home in live.homes}
    assert isinstance(old.code, ir.Var)
    spare = f"{layer.store.variable}.spares[{path!r}]"
    readers = {str(access.owner) for access in fn.accesses if access.home in old.homes}
    roads = frozenset(reader.removeprefix(effects.THROUGH) for reader in readers)
    field = layer.store.spec.fields[path.partition(".")[0]]
    return Snapshot(
        *(live.code, old.code, spare, bool(owners), bool(owners - {SELF})),
        size=None if field.per else field.size or 1,
        roads=None if roads & readers else roads,
    )


def _own_share(fn: Function, value: Value, position: Num, kind: PerUnit) -> Value:
    """One unit's value of a `LayerParam`."""
    if isinstance(value, RecordValue):
        return RecordValue(
            value.record, tuple(_own_share(fn, member, position, kind) for member in value.members)
        )
    if isinstance(value, Array):
        value = indexing.read(fn, value, position.but(below=value.shape[0].code))
    if isinstance(value, Num):
        return value.but(numpy=False, enum=kind.number.enum if kind.number else None)
    return dataclasses.replace(arrays.expect(value), numpy=False)


def call_with_parameters(fn: Function, function: Any, values: list[Value]) -> Value:
    """Call the user's `function` with one value for each of its parameters."""
    args: list[Value] = []
    keywords = {}
    for parameter, value in zip(signature_of(function).parameters.values(), values):
        if parameter.kind is parameter.KEYWORD_ONLY:
            keywords[parameter.name] = value
        elif parameter.kind is parameter.VAR_POSITIONAL and isinstance(value, tuple):
            args += value
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise Unsupported(f"the parameter {parameter}")
        else:
            args.append(value)
    return fn.call(fn.lift(fn.guards.constant(function), "function"), *args, **keywords)
