"""Running a kernel's generated source as Python, for tests that need thousands of kernels.

That takes a few milliseconds where machine code takes a quarter of a second. It checks all that lowering
decides, and nothing of what LLVM then makes of it.
"""

import ast
import contextlib
import ctypes
import functools
import itertools
import math
import operator
import struct
import sys
from unittest import mock

import numpy as np
import scipy.special

from jlayer_py.compiler import vocabulary
from jlayer_py.compiler.kernel import Kernel
from jlayer_py.compiler.threads import crew

_TYPES = {name: np.ctypeslib.as_ctypes_type(name) for name in "bool i1 i2 i4 i8 u1 u2 u4 f4 f8".split()}
_TYPES = {np.dtype(name).name: kind for name, kind in _TYPES.items()}


def _wrap(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _cells(address, dtype, group=0):
    return ctypes.cast(address, ctypes.POINTER(_TYPES[dtype]))


def _address(cells):
    return ctypes.cast(cells, ctypes.c_void_p).value or 0


def _words(values):
    data = b"".join(struct.pack("d" if isinstance(value, float) else "q", value) for value in values)
    return (ctypes.c_int64 * len(values)).from_buffer_copy(data)


def _ask(frame, notes, request, details):
    words = _words(details)
    try:
        host = ctypes.cast(frame[0], ctypes.py_object).value
        return host(notes, request, _address(frame), _address(words))
    except Exception as error:
        notes.append(error)
        return -1


def _call(result, function, args):
    kinds = [ctypes.c_double if isinstance(arg, float) else ctypes.c_int64 for arg in args]
    return ctypes.CFUNCTYPE(result, *kinds)(function)(*args)


def _on_floats(function):
    return lambda *args: float(function(*map(np.float64, args)))


def _anywhere(function):
    return lambda _beyond, *args: _on_floats(function)(*args)


def _overflows(operation):
    return lambda a, b: operation(a, b) != _wrap(operation(a, b))


def _operator(name):
    on_floats = _on_floats(getattr(operator, name))
    return lambda a, b: on_floats(a, b) if isinstance(a, float) else _wrap(getattr(operator, name)(a, b))


class _LikeTheMachine(ast.NodeTransformer):
    """Dividing a float by zero does not raise, and a shift wraps."""

    NAMES = {ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.LShift: "lshift"}

    def visit_BinOp(self, node):
        name = self.NAMES.get(type(self.generic_visit(node).op))
        return ast.Call(ast.Name(f"_{name}", ast.Load()), [node.left, node.right], []) if name else node


_FLOATS = {
    name: getattr(np, name, None) for name in vocabulary.RESERVED - {"min", "max", "abs", "inf", "nan"}
}
_FLOATS |= {"erf": scipy.special.erf, "erfc": scipy.special.erfc}
_FLOATS |= {"tgamma": scipy.special.gamma, "lgamma": scipy.special.gammaln}
_NAMES = {
    **{name: _on_floats(function) for name, function in _FLOATS.items() if isinstance(function, np.ufunc)},
    **{f"_{name}": _operator(name) for name in _LikeTheMachine.NAMES.values()},
    **{f"{name}_near": _on_floats(getattr(np, name)) for name in ("sin", "cos", "pow")},
    **{name: _anywhere(getattr(np, name)) for name in ("sin", "cos", "pow")},
    **{f"{name}_overflows": _overflows(getattr(operator, name)) for name in ("add", "sub", "mul")},
    "inf": math.inf,
    "nan": math.nan,
    "cells": _cells,
    "array_cells": lambda array, dtype, _: _cells(
        ctypes.cast(array, ctypes.py_object).value.ctypes.data, dtype
    ),
    "address": _address,
    "copy_bytes": ctypes.memmove,
    "select": lambda test, yes, no: yes if test else no,
    "narrow": _wrap,
    "in_bits": lambda bits, a, op, b: eval(f"a {op} b", {"a": a, "b": b}),
    "zero32": int,
    "add32": operator.add,
    "add_regrouped": operator.add,
    "add_wrapping": lambda a, b: _wrap(a + b),
    "sub_wrapping": lambda a, b: _wrap(a - b),
    "quotient": lambda a, b: _wrap(a % 2**64 // (b % 2**64)),
    "remainder": lambda a, b: _wrap(a % 2**64 % (b % 2**64)),
    "outside": lambda a, b: a % 2**64 >= b % 2**64,
    "block_end": lambda first, stop, size: min(first + size, stop),
    "from_bool": int,
    "to_float": float,
    "to_int": lambda x: int(x) if abs(x) < 2.0**63 else -(2**63),
    "to_bits": lambda x: _words([x])[0],
    "from_bits": lambda word: struct.unpack("d", struct.pack("q", word))[0],
    "ask": _ask,
    "call_int": functools.partial(_call, ctypes.c_int64),
    "call_float": functools.partial(_call, ctypes.c_double),
    "pcg_doubles": lambda *_: 0,
    "prefetch": lambda *_: None,
    "loop_hint": lambda *_: None,
}


@functools.lru_cache(maxsize=256)
def _code(source):
    return compile(ast.fix_missing_locations(_LikeTheMachine().visit(ast.parse(source))), "<kernel>", "exec")


def _run(source, frame, notes, team, fuel):
    rooms = {}

    def room(site, size, taken=()):
        """As in machine code, each place in the source has memory of its own, which it uses again."""
        for turn in itertools.count():
            if (site, turn) not in rooms or len(rooms[site, turn][-1]) < size:
                rooms.setdefault((site, turn), []).append(
                    ctypes.create_string_buffer(b"\x55" * size, size + 8)
                )
            if (start := _address(rooms[site, turn][-1])) not in map(_address, taken):
                return start

    def call_kernel(entry, notes, fuel, inputs):
        return _run(ctypes.cast(entry, ctypes.py_object).value.source, _words(inputs), notes, 0, fuel)

    names = {
        **_NAMES,
        "stack": lambda count, dtype, _: _cells(room(sys._getframe(1).f_lineno, 8 * count), dtype),
        "reserve": lambda _, __, size, ___, taken, ____: room(sys._getframe(1).f_lineno, size, taken),
        "call_kernel": call_kernel,
    }
    exec(_code(source), names)
    with np.errstate(all="ignore"):
        return names["kernel"](_cells(ctypes.cast(frame, ctypes.c_void_p).value, "int64"), notes, team, fuel)


def _load(kernel):
    kernel.entry, kernel.call = id(kernel), functools.partial(_run, kernel.source)


@contextlib.contextmanager
def as_python():
    """Run the kernels that are planned in this block from their source, on one thread."""
    with mock.patch.object(Kernel, "load", _load), mock.patch.object(crew, "start", lambda *_: None):
        yield
