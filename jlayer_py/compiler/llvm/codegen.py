"""Having LLVM optimise a kernel and turn it into an object file."""

import functools

from llvmlite import binding

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm.module import module_text
from jlayer_py.compiler.llvm.target import Target

_machine = functools.cache(Target.machine)


def optimised(body: ir.Body, symbol: str, target: Target) -> binding.ModuleRef:
    machine = _machine(target)
    module = binding.parse_assembly(
        module_text(body, symbol, target, str(machine.target_data)), binding.create_context()
    )
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return module


def object_file(body: ir.Body, symbol: str, target: Target) -> bytes:
    with optimised(body, symbol, target) as module:
        return bytes(_machine(target).emit_object(module))
