"""Calls out of generated code: to Python, to other kernels and to NumPy's random distributions."""

import os
import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from jlayer_py.compiler.native.memory import F64, I32, I64, word
from jlayer_py.compiler.vocabulary import RESERVE

INT = types.int64


def _python(builder: Any, name: str, result: Any, *args: Any, fixed: int | None = None) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args[:fixed]], var_arg=fixed is not None)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _ask_function(context: Any, module: Any) -> Any:
    """`host(notes, request, frame, details)`, under the GIL. An exception goes to `notes` and gives -1."""
    if "ask_host" in module.globals:
        return module.globals["ask_host"]
    function = ir.Function(module, ir.FunctionType(I64, [I64] * 4), "ask_host")
    function.linkage = "internal"
    for attribute in ("noinline", "cold", "nounwind"):
        function.attributes.add(attribute)
    builder, void = ir.IRBuilder(function.append_basic_block()), ir.VoidType()
    frame, notes, request, details = function.args
    error = [builder.alloca(I64) for _ in range(3)]
    # A daemon thread that runs on while Python exits must stay away from it.
    exiting = _python(builder, "_" * (sys.version_info < (3, 13)) + "Py_IsFinalizing", I32)
    with builder.if_then(builder.icmp_signed("!=", exiting, I32(0))):
        builder.ret(I64(-1))
    state = _python(builder, "PyGILState_Ensure", I32)
    host, formats = builder.load(word(builder, frame, 0)), context.insert_const_string(module, "OLLL")
    answer = _python(
        builder, "PyObject_CallFunction", I64, host, formats, notes, request, frame, details, fixed=2
    )
    with builder.if_then(builder.icmp_unsigned("==", answer, I64(0))):
        _python(builder, "PyErr_Fetch", void, *error)
        _python(builder, "PyErr_NormalizeException", void, *error)
        _python(builder, "PyList_Append", I32, notes, builder.load(error[1]))
        for part in error:
            _python(builder, "Py_DecRef", void, builder.load(part))
        _python(builder, "PyGILState_Release", void, state)
        builder.ret(I64(-1))
    number = _python(builder, "PyLong_AsLongLong", I64, answer)
    _python(builder, "Py_DecRef", void, answer)
    _python(builder, "PyGILState_Release", void, state)
    builder.ret(number)
    return function


def _words(builder: Any, values: Any) -> Any:
    """The address of `values`, laid out on the stack as 64-bit words."""
    with builder.goto_entry_block():
        space = builder.alloca(ir.ArrayType(I64, max(len(values), 1)))
    for index, value in enumerate(values):
        bits = builder.bitcast(value, I64) if value.type == F64 else builder.zext(value, I64)
        builder.store(bits, builder.gep(space, [I32(0), I32(index)]))
    return builder.ptrtoint(space, I64)


def _ask(context: Any, builder: Any, frame: Any, notes: Any, request: Any, details: Any) -> Any:
    arguments = [builder.ptrtoint(frame, I64), notes, request, _words(builder, details)]
    return builder.call(_ask_function(context, builder.module), arguments)


def _plain(values: Any) -> Any:
    return types.BaseTuple.from_types([types.unliteral(value) for value in values])


@intrinsic
def ask(typing: Any, frame: Any, notes: Any, request: Any, details: Any) -> Any:
    """Put a request, with a tuple of numbers, to the kernel's `Host`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _ask(context, builder, args[0], args[1], args[2], cgutils.unpack_tuple(builder, args[3]))

    return INT(frame, INT, INT, _plain(details)), generate


@intrinsic(prefer_literal=True)
def reserve(typing: Any, frame: Any, notes: Any, size: Any, words: Any, busy: Any, place: Any) -> Any:
    """The address of `size` bytes that belong to this call site and start at none of `busy`, or -1.

    Up to so many `words` lie on the stack. More come from the host, which keeps them for the next time.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        taken = cgutils.unpack_tuple(builder, args[4])
        with builder.goto_entry_block():
            rooms = []
            for _ in range(len(taken) + 1):
                space = builder.alloca(ir.ArrayType(I64, words.literal_value + 8))
                space.align = 64
                room = builder.ptrtoint(space, I64)
                builder.store(builder.add(room, I64(64)), word(builder, room, 0))
                builder.store(I64(8 * words.literal_value), word(builder, room, 1))
                rooms.append(room)
        room = rooms[0]
        for other in rooms[1:]:
            start, clash = builder.load(word(builder, room, 0)), cgutils.false_bit
            for pointer in taken:
                clash = builder.or_(clash, builder.icmp_unsigned("==", start, builder.ptrtoint(pointer, I64)))
            room = builder.select(clash, other, room)
        with builder.if_then(
            builder.icmp_signed(">", args[2], builder.load(word(builder, room, 1))), likely=False
        ):
            details = [*cgutils.unpack_tuple(builder, args[5]), room, args[2]]
            builder.store(
                _ask(context, builder, args[0], args[1], I64(RESERVE), details), word(builder, room, 0)
            )
            builder.store(args[2], word(builder, room, 1))
        return builder.load(word(builder, room, 0))

    return INT(frame, INT, INT, words, busy, _plain(place)), generate


def _enter(builder: Any, entry: Any, *args: Any) -> Any:
    return builder.call(builder.inttoptr(entry, ir.FunctionType(I64, [I64] * 4).as_pointer()), args)


@intrinsic
def call_kernel(typing: Any, entry: Any, notes: Any, fuel: Any, inputs: Any) -> Any:
    """Run another kernel on a frame that holds the tuple `inputs`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        frame = _words(builder, cgutils.unpack_tuple(builder, args[3]))
        return _enter(builder, args[0], frame, args[1], I64(0), args[2])

    return INT(INT, INT, INT, _plain(inputs)), generate


@intrinsic
def call_kernel_on(typing: Any, entry: Any, frame: Any, notes: Any, team: Any, fuel: Any) -> Any:
    """Run another kernel on the frame at an address."""
    return INT(*[INT] * 5), lambda context, builder, signature, args: _enter(builder, *args)


@intrinsic
def clock(typing: Any) -> Any:
    """`time.perf_counter_ns()`, without the GIL."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if sys.version_info < (3, 13):
            return _python(builder, "_PyTime_GetPerfCounter", I64)
        result = _words(builder, [])
        _python(builder, "PyTime_PerfCounterRaw", I32, result)
        return builder.load(word(builder, result, 0))

    return INT(), generate


@intrinsic
def give_way(typing: Any) -> Any:
    """Let any other thread have this core."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda context, builder, signature, args: _python(builder, name, I32)


def _foreign(result: Any) -> Any:
    @intrinsic
    def call(typing: Any, function: Any, arguments: Any) -> Any:
        """Call the C function at an address with a tuple of integers and doubles."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[1])
            kind = ir.FunctionType(context.get_value_type(result), [value.type for value in values])
            return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values, attrs=("nounwind",))

        return result(INT, _plain(arguments)), generate

    return call


@intrinsic(prefer_literal=True)
def loop_hint(typing: Any, hints: Any) -> Any:
    """Tell LLVM how to treat the loop whose body ends here: "name=value" pairs of its loop metadata."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.pending_hints = hints.literal_value.split()
        return context.get_dummy_value()

    return types.none(hints), generate


CALLS = {"ask": ask, "reserve": reserve, "call_kernel": call_kernel, "loop_hint": loop_hint}
CALLS |= {"call_int": _foreign(INT), "call_float": _foreign(types.float64)}
