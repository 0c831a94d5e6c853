"""Calling a kernel from Python as a built-in function, which takes a third of the time that ctypes does.

The function takes the call's notes and then its inputs. It packs those into a frame, lets go of the GIL, and
runs the kernel. It is a kernel itself, since `METH_FASTCALL` passes three words: its `self`, which tells it
what to do, the address of the arguments, and their number.
"""

import ctypes
import functools
import struct
from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.runtime import cache, protocol

#: How an input becomes a word, as `struct` spells it. "P" takes an object's `id`.
OBJECT, INTEGER, FLOAT = "P", "q", "d"
_MOST_INPUTS = 256
_API = ["PyLong_AsLongLong", "PyFloat_AsDouble", "PyErr_Occurred", "PyLong_FromLongLong"]
_API += ["PyEval_SaveThread", "PyEval_RestoreThread"]
_METH_FASTCALL = 0x80


class _MethodDef(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("entry", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    ]


def _body() -> ir.Body:
    """`self` is a `bytes` with a word for each function of `_API`, for the kernel, and for each format."""
    code = ir.Builder()
    # The data of a `bytes` follows its header, which counts one byte of it.
    words = code.variable("words", ir.convert(ir.address(ir.FRAME) + (bytes.__basicsize__ - 1), ir.WORDS))
    arguments, count = code.variable("arguments", ir.convert(ir.NOTES, ir.WORDS)), ir.TEAM

    def api(name: str, *operands: ir.Operand, gives: ir.Type = ir.INT) -> ir.Expr:
        return ir.op("call", ir.load(words, _API.index(name)), *operands, gives=gives)

    frame = code.variable("inputs", ir.op("stack", _MOST_INPUTS, gives=ir.WORDS))
    with code.for_(at := code.name("at"), 1, count, hint=ir.Hint.SCALAR):
        word, form = code.variable("word", ir.load(arguments, at)), ir.load(words, at + len(_API))
        with code.if_(form.eq(ord(INTEGER))):
            code.assign(word, api("PyLong_AsLongLong", word))
        with code.if_(form.eq(ord(FLOAT))):
            code.assign(word, ir.to_bits(api("PyFloat_AsDouble", word, gives=ir.FLOAT)))
        code.store(frame, at - 1, word)
    with code.if_(api("PyErr_Occurred").ne(0)):
        code.add(ir.Return(ir.expr(0)))
    state = code.variable("state", api("PyEval_SaveThread"))
    run = ir.op(
        "call", ir.load(words, len(_API)), frame, ir.load(arguments, 0), 0, protocol.FUEL, gives=ir.INT
    )
    left = code.variable("left", run)
    code.evaluate(api("PyEval_RestoreThread", state))
    code.add(ir.Return(api("PyLong_FromLongLong", ir.op("min", left, 0))))
    return ir.frozen(code.body)


@functools.cache
def _definition() -> _MethodDef:
    entry = cache.entry_point(_body(), "the way into kernels")
    definition = _MethodDef(b"kernel", entry, _METH_FASTCALL, None)
    # The functions point to it without owning it, and may outlast this module.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return definition


def packed(formats: str, *inputs: object) -> bytes:
    """The frame that holds these inputs."""
    words = (id(value) if form == OBJECT else value for form, value in zip(formats, inputs))
    return struct.pack(formats, *words)


def through(call: Callable[..., int], formats: str) -> Callable[..., int]:
    """The same function as `built_in` gives, for a kernel that is called on a packed frame."""
    return lambda notes, *inputs: call(packed(formats, *inputs), notes, 0, protocol.FUEL)


def built_in(entry: int, formats: str) -> Callable[..., int]:
    """A function of the notes and the inputs, which gives a negative number if the kernel fails."""
    if len(formats) > _MOST_INPUTS:
        return through(protocol.ENTRY(entry), formats)
    api = (ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value for name in _API)
    words = [*api, entry, *map(ord, formats)]
    kind = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    make = kind(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[..., int] = make(
        ctypes.addressof(_definition()), struct.pack(f"{len(words)}q", *words), None
    )
    return function
