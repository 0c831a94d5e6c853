"""Running a kernel's IR in Python, for tests that need thousands of kernels.

That is several times quicker than making machine code. It checks the front end and the passes, and nothing
of the back end.
"""

import contextlib
import ctypes
import functools
import math
import operator
import struct
from fractions import Fraction
from unittest import mock

import numpy as np
import scipy.special

from jlayer_py.compiler import ir, passes
from jlayer_py.compiler.analysis.ranges import PYTHON
from jlayer_py.compiler.passes import along, lanes
from jlayer_py.compiler.runtime import entering
from jlayer_py.compiler.runtime.kernel import Kernel, object_at
from jlayer_py.compiler.runtime.pool import pool
from jlayer_py.storage import sums
from jlayer_py.unit import philox


def _wrap(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _element(pointer, address, index):
    kind = np.ctypeslib.as_ctypes_type(pointer.type.element)
    return kind.from_address(address + index * ctypes.sizeof(kind))


def _words(values):
    data = b"".join(struct.pack("d" if isinstance(value, float) else "q", value) for value in values)
    return (ctypes.c_int64 * len(values)).from_buffer_copy(data)


def _overflows(operation):
    return lambda a, b: operation(a, b) != _wrap(operation(a, b))


def _fma(a, b, c):
    return float(Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(a * b + c) else a * b + c


_ON_FLOATS = {
    **{
        name: getattr(np, name.removesuffix("_near"), None)
        for name in ir.INSTRUCTIONS | ir.POLYNOMIALS | ir.C_FUNCTIONS
    },
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "tgamma": scipy.special.gamma,
    "lgamma": scipy.special.gammaln,
    "fma": _fma,
    "negative": operator.neg,
    **PYTHON,
}
_ON_INTEGERS = {
    **PYTHON,
    **{f"{name}_overflows": _overflows(getattr(operator, name)) for name in ("add", "sub", "mul")},
    **dict.fromkeys(("scattered", "strided", "nearby", "shared"), lambda index, *_: index),
    "add_wrapping": operator.add,
    "sub_wrapping": operator.sub,
    "part": lambda number: number % sums.PARTS,
    "philox": lambda low, high, half: philox.words(low, high)[half],
    "min": min,
    "max": max,
    "not": operator.not_,
    "//": lambda a, b: a // (b or 1),
    "%": lambda a, b: a % (b or 1),
    "quotient": lambda a, b: a % 2**64 // (b % 2**64),
    "remainder": lambda a, b: a % 2**64 % (b % 2**64),
    "outside": lambda a, b: a % 2**64 >= b % 2**64,
    "wrapped": lambda index, length: index + length if index < 0 else index,
    "copy_bytes": ctypes.memmove,
    "prefetch": lambda *_: 0,
}


class _Jump(Exception):
    """A `Leave` with its label, or a `Return` with its value."""


class _Call:
    def __init__(self, frame, notes, team, fuel):
        self.notes, self.rooms = notes, {}
        self.values = dict(zip(ir.PARAMETERS, (frame, id(notes), team, fuel)))

    def value(self, code):
        if isinstance(code, ir.Var):
            return self.values[code]
        if isinstance(code, ir.Literal):
            return code.value
        if isinstance(code, ir.Load):
            return _element(code.pointer, *map(self.value, code.operands)).value
        if code.name.startswith("branch"):
            return self.value(code.args[1 if self.value(code.args[0]) else 2])
        args = [self.value(arg) for arg in code.args]
        if special := getattr(self, f"_{code.name}", None):
            return special(code, *args)
        if code.args[0].type is ir.FLOAT:
            return code.type.kind(_ON_FLOATS[code.name](*map(np.float64, args)))
        result = _ON_INTEGERS[code.name](*args)
        return bool(result) if code.type is ir.BOOL else _wrap(result or 0, code.type.bits)

    def _anchor(self, code):
        return 0

    def _long_division(self, code, a, b):
        return abs(a / (b or 1))

    def _select(self, code, test, yes, no):
        return yes if test else no

    def _convert(self, code, value):
        if code.type is ir.FLOAT:
            return float(value)
        return _wrap(int(value), getattr(code.type, "bits", 64)) if math.isfinite(value) else 0

    def _reinterpret(self, code, value):
        return struct.unpack("d" if code.type is ir.FLOAT else "q", _words([value]))[0]

    def _stack(self, code, count):
        """As in machine code, each place has memory of its own, which it uses again."""
        if id(code) not in self.rooms:
            self.rooms[id(code)] = ctypes.create_string_buffer(b"\x55" * 8 * count)
        return ctypes.addressof(self.rooms[id(code)])

    def _ask(self, code, request, *details):
        frame, words = self.values[ir.FRAME], _words(details)
        try:
            host = object_at(ctypes.c_int64.from_address(frame).value)
            return host(self.notes, request, frame, ctypes.addressof(words))
        except Exception as error:
            self.notes.append(error)
            return -1

    def _draw(self, code, _, function, *args):
        kinds = [
            ctypes.c_double if isinstance(arg, float) else ctypes.c_int64 for arg in (code.type.kind(), *args)
        ]
        return ctypes.CFUNCTYPE(*kinds)(function)(*args)

    def _call_kernel(self, code, entry, fuel, *inputs):
        return _run(object_at(entry).body, _words(inputs), self.notes, 0, fuel)

    def run(self, body):
        for node in body:
            match node:
                case ir.Assign(target, value):
                    self.values[target] = self.value(value)
                case ir.Store(pointer, index, value):
                    _element(pointer, self.value(pointer), self.value(index)).value = self.value(value)
                case ir.Evaluate(value):
                    self.value(value)
                case ir.Return(value):
                    raise _Jump(self.value(value))
                case ir.Check(bad, failure):
                    if self.value(bad):
                        raise _Jump(self.value(failure))
                case ir.If(test, yes, no):
                    self.run(yes if self.value(test) else no)
                case ir.While(test, inner):
                    while self.value(test):
                        self.run(inner)
                case ir.For(index, _, _, inner):
                    for at in range(*map(self.value, node.reads)):
                        self.values[index] = at
                        self.run(inner)
                case ir.Block(label, inner):
                    try:
                        self.run(inner)
                    except _Jump as jump:
                        if jump.args != (label,):
                            raise
                case ir.Leave(label):
                    raise _Jump(label)


def _run(body, frame, notes, team, fuel):
    try:
        with np.errstate(all="ignore"):
            _Call(ctypes.cast(frame, ctypes.c_void_p).value, notes, team, fuel).run(body)
    except _Jump as jump:
        return jump.args[0]


def _load(kernel):
    kernel.entry, kernel.call = id(kernel), functools.partial(_run, kernel.body)
    kernel.function = functools.partial(entering.through, kernel.call)


@contextlib.contextmanager
def as_python():
    """Run the kernels that are planned in this block from their IR, on one thread and without lanes."""
    steps = [step for step in passes.in_order() if step not in (lanes.run, along.run)]
    with (
        mock.patch.object(Kernel, "load", _load),
        mock.patch.object(pool, "start", lambda *_: None),
        mock.patch.object(passes, "in_order", lambda: steps),
    ):
        yield
