"""Linking object files into this process."""

import ctypes
import functools

import llvmlite
from llvmlite import binding

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm.host import PYTHON_API
from jlayer_py.compiler.llvm.target import this_machine


def identity() -> str:
    """All that shapes machine code, besides the IR and this package."""
    return f"{llvmlite.__version__} {this_machine()}"


def compile_for_this_machine(body: ir.Body, symbol: str) -> bytes:
    from jlayer_py.compiler.llvm.codegen import object_file  # a warm cache does without it

    return object_file(body, symbol, this_machine())


@functools.cache
def _engine() -> binding.ExecutionEngine:
    for name in PYTHON_API:
        binding.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    empty = binding.parse_assembly("", binding.create_context())
    return binding.create_mcjit_compiler(empty, this_machine().machine())


def load(object_file: bytes, symbol: str) -> int:
    """The address of a function of an object file, which stays loaded from now on."""
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
