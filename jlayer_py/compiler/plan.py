"""A plan: the kernels for one kind of call, and the launcher that recognises such a call and runs them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.findings import Findings
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.values import NONE, Unreachable, Unsupported, Value
from jlayer_py.compiler.frontend.lower import elements, export, outside, outside_arrays, rebinding, sweep
from jlayer_py.compiler.frontend.lower.results import Result
from jlayer_py.compiler.frontend.lower.translator import Translator
from jlayer_py.compiler.frontend.source import alone
from jlayer_py.compiler.guards import Guards
from jlayer_py.compiler.linking import Linked, linked
from jlayer_py.compiler.procedure import Input, Sweep
from jlayer_py.compiler.runtime import entering
from jlayer_py.compiler.runtime.kernel import Kernel
from jlayer_py.compiler.runtime.pool import get_num_threads
from jlayer_py.compiler.runtime.protocol import FUEL
from jlayer_py.storage.arithmetic import end_to_end
from jlayer_py.storage.layouts import Layout, offsets_of
from jlayer_py.storage.span import Span
from jlayer_py.unit.annotations import signature_of
from jlayer_py.unit.spec import Method


class Prepared(NamedTuple):
    """A call that is ready to run, and all the values that it reaches."""

    again: Callable[[], None]
    held: list[Any]


class Plan:
    """`kernels` starts with the one that Python calls. If there are none, `reason` says why."""

    def __init__(
        self, guards: Guards, kernels: list[Linked], reason: str | None = None, result: Result | bool = False
    ) -> None:
        self.guards, self.kernels, self.reason = guards, kernels, reason
        #: What a layer call returns, or whether a program returns anything.
        self.result = result
        guards.forget_call()

    def guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A launcher that hands this kind of call to `function`."""
        guards = self.guards
        call = f"{guards.constant(function)}({', '.join(guards.parameters)})"
        return guards.function([f"return None if repeat else {call}"])

    def launcher(self) -> Callable[..., Any]:
        """A function that runs this kind of call, or returns MISS. With `repeat=True` it only prepares it."""
        for each in self.kernels:
            each.kernel.load()
        kernel, inputs, guards = self.kernels[0].kernel, self.kernels[0].inputs, self.guards
        name = guards.constant
        formats = "".join(map(_format, inputs))
        sources = (str(spec.source) for spec in inputs)
        words = ", ".join(
            str(guards.value(source)) if source in guards.fixed else source for source in sources
        )
        if isinstance(self.result, Result):
            before, result = _results(guards, self.result)
        else:
            before, result = [], "notes[-1]" if self.result else "None"
        run = f"if {name(kernel.function(formats))}(notes, {words}) < 0: raise notes.pop()"
        locks = [f"{variable}.bit_generator.lock" for variable in guards.generators]
        held = locks[0] if len(locks) == 1 else f"{name(_holding)}({', '.join(locks)})"
        frame = f"{name(entering.packed)}({formats!r}, {words})"
        ending = [
            f"if repeat: return {name(_prepared)}({name(kernel)}, {frame}, locals(), [{', '.join(locks)}])",
            "notes = []",
            *([f"with {held}:", f"    {run}"] if locks else [run]),
        ]
        return guards.function([*before, *ending, f"return {result}"])

    def describe(self) -> str:
        kernels = {f"{each.kernel.name}\n{ir.listing(each.kernel.body, True)}": each for each in self.kernels}
        lines = []
        for each in kernels.values():
            if each.sweep:
                subject = "" if each is self.kernels[0] else f" of {each.kernel.name}"
                lines += [
                    f"links{subject}: {'; '.join(each.layouts) or 'none'}",
                    f"threads{subject}: {_threads(each.sweep)}",
                    f"lanes{subject}: {each.sweep.lanes}{_along(each)}",
                ]
        return "\n".join([*lines, *(f"\n# {listing}" for listing in kernels)])


def _format(spec: Input) -> str:
    return (
        entering.OBJECT if spec.is_object else entering.FLOAT if spec.type is ir.FLOAT else entering.INTEGER
    )


@contextlib.contextmanager
def _holding(*locks: Any) -> Iterator[None]:
    """Hold the locks of several generators. Every call takes them in one order, so none waits for ever."""
    with contextlib.ExitStack() as stack:
        for lock in sorted(set(locks), key=id):
            stack.enter_context(lock)
        yield


def _prepared(kernel: Kernel, frame: bytes, variables: dict[str, Any], locks: list[Any]) -> Prepared:
    call, held = kernel.call, list(variables.values())
    # The notes keep what the frame points to alive.
    notes: list[Any] = [held]

    def again() -> None:
        if call(frame, notes, 0, FUEL) < 0:
            raise notes.pop()

    return Prepared(_holding(*locks)(again) if locks else again, held)


def _along(each: Linked) -> str:
    return "; each unit's loops over links and vectors use SIMD" if each.along else ""


def _threads(sweep: Sweep) -> str:
    if sweep.conflict:
        return f"no, because {sweep.conflict}"
    reason = "the layer has parts that no link joins" if sweep.edges else "no unit reads what another writes"
    return f"yes, up to {get_num_threads()} on large work, since {reason}"


def _results(guards: Guards, result: Result) -> tuple[list[str], str]:
    """The launcher's lines that make the result arrays of a call on the span `a0`, and their final form."""
    name, lines = guards.constant, []
    if result.one_by_one:
        return [], f"{name(_vectors)}(notes, a0.shape, {name(result.kinds[0])})"
    shape = " + ".join(
        ["a0.shape", *(f"({size.origin if size.known is None else size.known},)" for size in result.row)]
    )
    if result.links:
        lines, shape = [f"starts, shape = {name(_link_rows)}(a0, {result.links.layout})"], "shape"
    arrays = [f"result{slot}" for slot in range(len(result.kinds))]
    lines += [
        f"{array} = {name(np.empty)}({shape}, {name(np.dtype(kind))})"
        for array, kind in zip(arrays, result.kinds)
    ]
    if result.record:
        return lines, f"{name(_records)}([{', '.join(arrays)}], {name(result.record.dtype)})"
    return lines, arrays[0]


def _vectors(notes: list[Any], shape: tuple[int, ...], kind: type) -> np.ndarray:
    sent: dict[int, np.ndarray] = dict(note for note in notes if isinstance(note, tuple))
    return (
        end_to_end([sent[position] for position in range(len(sent))], shape)
        if sent
        else np.empty(shape, kind)
    )


def _records(arrays: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    records = np.empty(arrays[0].shape, dtype)
    for name, array in zip(dtype.names or (), arrays):
        records[name] = array
    return records.view(np.recarray)


def _link_rows(span: Span, layout: Layout) -> tuple[np.ndarray | None, tuple[int, ...]]:
    """Where each selected unit's values start in a result with one for each link, and that result's shape."""
    if span.order is None:
        even = layout.min_degree == layout.max_degree
        return None, (*span.shape, layout.max_degree) if even else (layout.total,)
    degrees = layout.ptr[span.order + 1] - layout.ptr[span.order]
    starts = offsets_of(degrees)
    return starts, (*span.shape, int(degrees[0])) if len(set(degrees.tolist())) == 1 else (int(starts[-1]),)


@alone()
def _plan(name: str, roots: tuple[Any, ...], write: Callable[[Function], Result | bool]) -> Plan:
    mixed_lists: dict[object, type] = {}
    pins_flags, selects_first = False, True
    while True:
        guards = Guards(roots)
        fn = Translator(name, guards, Findings(mixed_lists, pins_flags, selects_first))
        try:
            result = write(fn)
            if outside_arrays.are_written(fn, fn.found.masks):
                selects_first = False
                continue
            fn.require_claims()
            outside_arrays.require_fresh_copies(fn)
            rebinding.require_views_left_alone(fn)
            return Plan(guards, linked(fn), result=result)
        except elements.MixedList as error:
            mixed_lists[error.node] = error.kind
        except Unsupported as error:
            if fn.found.has_flags and not pins_flags:
                # The trouble may lie behind a flag that is off, as in `if verbose: print(...)`.
                pins_flags = True
                continue
            line = error.line
            return Plan(guards, [], f"{error} ({line})\n    {line.text}" if line else str(error))


def _arguments(fn: Function, function: Any, skip: int) -> list[Value]:
    names = list(signature_of(function).parameters)
    return [
        outside.lift(fn, variable, name) for variable, name in list(zip(fn.guards.parameters, names))[skip:]
    ]


def plan_method(method: Method, span: Span, *args: Any) -> Plan:
    """Plan a call of `method` on `span`, with one of `args` for each parameter after `self`."""
    return _plan(
        f"{span.store.spec.name}.{method.name}",
        (span, *args),
        lambda fn: (
            sweep.lower(fn, method, outside.span(fn, "a0"), _arguments(fn, method.function, 1)) or False
        ),
    )


def plan_program(function: Callable[..., Any], *args: Any) -> Plan:
    """Plan a call of a program, with one of `args` for each parameter."""

    def write(fn: Function) -> bool:
        fn.found.of_program = True
        try:
            result = sweep.call_with_parameters(fn, function, _arguments(fn, function, 0))
            if result != NONE:
                export.send_result(fn, result)
        except Unreachable:
            result = NONE
        fn.add(ir.Return(ir.expr(0)))
        return bool(result != NONE)

    return _plan(function.__name__, args, write)
