"""A plan: the kernels for one kind of call, and the launcher that recognises such a call and runs them."""

import contextlib
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.probes import Probes
from jlayer_py.compiler.emit.values import NONE, Unreachable, Unsupported
from jlayer_py.compiler.kernel import FORMATS, Kernel
from jlayer_py.compiler.lower import (
    calls,
    elements,
    export,
    outside,
    outside_arrays,
    rebinding,
    sweep,
)
from jlayer_py.compiler.lower.results import Result
from jlayer_py.compiler.source import alone
from jlayer_py.compiler.threads import get_num_threads
from jlayer_py.compiler.vocabulary import FUEL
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

    def __init__(self, probes: Probes, kernels: list[Kernel], reason: str | None = None) -> None:
        self.probes, self.kernels, self.reason = probes, kernels, reason
        probes.forget_call()

    def guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A launcher that hands this kind of call to `function`."""
        probes = self.probes
        call = f"{probes.constant(function)}({', '.join(probes.parameters)})"
        return probes.function([f"return None if repeat else {call}"])

    def launcher(self) -> Callable[..., Any]:
        """A function that runs this kind of call, or returns MISS. With `repeat=True` it only prepares it."""
        for kernel in self.kernels:
            kernel.load()
        kernel, probes = self.kernels[0], self.probes
        name = probes.constant
        pack = struct.Struct("".join(FORMATS[spec.kind] for spec in kernel.inputs)).pack
        words = [
            f"id({spec.source})"
            if spec.passed
            else str(probes.value(spec.source))
            if spec.source in probes.fixed
            else spec.source
            for spec in kernel.inputs
        ]
        before, result = (
            _results(probes, kernel.result)
            if kernel.sweeps
            else ([], "notes[-1]" if kernel.result else "None")
        )
        run = f"if {name(kernel.call)}(frame, notes, 0, {FUEL}) < 0: raise notes.pop()"
        locks = [f"{variable}.bit_generator.lock" for variable in probes.generators]
        held = locks[0] if len(locks) == 1 else f"{name(_holding)}({', '.join(locks)})"
        ending = [
            f"frame, notes = {name(pack)}({', '.join(words)}), []",
            f"if repeat: return {name(_prepared)}({name(kernel)}, frame, locals(), [{', '.join(locks)}])",
            *([f"with {held}:", f"    {run}"] if locks else [run]),
        ]
        return probes.function([*before, *ending, f"return {result}"])

    def describe(self) -> str:
        kernels = list({(kernel.name, kernel.source): kernel for kernel in self.kernels}.values())
        lines = []
        for kernel in kernels:
            if kernel.sweeps:
                subject = "" if kernel is kernels[0] else f" of {kernel.name}"
                lines += [
                    f"links{subject}: {'; '.join(kernel.layouts) or 'none'}",
                    f"threads{subject}: {_threads(kernel)}",
                ]
        return "\n".join([*lines, *(f"\n# {kernel.name}\n{kernel.listing}" for kernel in kernels)])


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


def _threads(kernel: Kernel) -> str:
    if kernel.conflict:
        return f"no, because {kernel.conflict}"
    return f"yes, up to {get_num_threads()} on large work, since no unit reads what another writes"


def _results(probes: Probes, result: Result | None) -> tuple[list[str], str]:
    """The launcher's lines that make the result arrays of a call on the span `a0`, and their final form."""
    if result is None:
        return [], "None"
    name, lines = probes.constant, []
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
def _plan(roots: tuple[Any, ...], write: Callable[[Function], Kernel]) -> Plan:
    mixed_lists: dict[Any, type] = {}
    pins_flags = False
    while True:
        probes = Probes(roots, mixed_lists, pins_flags)
        fn = Function(probes)
        try:
            kernel = write(fn)
            outside_arrays.require_fresh_copies(fn)
            rebinding.require_views_left_alone(fn)
            return Plan(probes, [kernel, *fn.callees])
        except elements.MixedList as error:
            mixed_lists[error.node] = error.kind
        except Unsupported as error:
            if probes.has_flags and not pins_flags:
                # The trouble may lie behind a flag that is off, as in `if verbose: print(...)`.
                pins_flags = True
                continue
            line = error.line
            return Plan(probes, [], f"{error} ({line})\n    {line.text}" if line else str(error))


def _arguments(fn: Function, function: Any, skip: int) -> list[Any]:
    names = list(signature_of(function).parameters)
    return [
        outside.lift(fn, variable, name) for variable, name in list(zip(fn.probes.parameters, names))[skip:]
    ]


def plan_method(method: Method, span: Span, *args: Any) -> Plan:
    """Plan a call of `method` on `span`, with one of `args` for each parameter after `self`."""
    return _plan(
        (span, *args),
        lambda fn: sweep.lower(fn, method, outside.span(fn, "a0"), _arguments(fn, method.function, 1)),
    )


def plan_program(function: Callable[..., Any], *args: Any) -> Plan:
    """Plan a call of a program, with one of `args` for each parameter."""

    def write(fn: Function) -> Kernel:
        fn.probes.of_program = True
        try:
            result = calls.call_with_parameters(fn, function, _arguments(fn, function, 0))
            if result != NONE:
                export.send_result(fn, result)
        except Unreachable:
            result = NONE
        fn.emit("return 0")
        kernel = Kernel(function.__name__, result != NONE)
        kernel.finish(fn)
        return kernel

    return _plan(args, write)
