"""Compiling a kernel's source with Numba."""

import functools
import math
from typing import Any

from llvmlite import ir
from numba.core import compiler, lowering, registry, typed_passes, types, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass

from jlayer_py.compiler.native import memory
from jlayer_py.compiler.native.calls import CALLS
from jlayer_py.compiler.native.maths import FUNCTIONS
from jlayer_py.compiler.native.pcg import pcg_doubles
from jlayer_py.compiler.native.scalars import PRIMITIVES
from jlayer_py.compiler.vocabulary import FRAME_GROUP

_MEMORY = ("cells", "array_cells", "stack", "address", "copy_bytes", "fetch_add", "prefetch")
NAMESPACE = {**PRIMITIVES, **FUNCTIONS, **CALLS, **{name: getattr(memory, name) for name in _MEMORY}}
NAMESPACE |= {"pcg_doubles": pcg_doubles, "inf": math.inf, "nan": math.nan}


class _Lower(lowering.Lower):
    """Numba's lowering, with each `loop_hint` attached to the jump that follows it."""

    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        module = self.module
        if hints := self.builder.__dict__.pop("pending_hints", None):
            entries = []
            for name, _, value in (hint.partition("=") for hint in hints):
                flag = {"true": 1, "false": 0}.get(value)
                operands = [] if not value else [memory.I32(int(value)) if flag is None else memory.I1(flag)]
                entries.append(module.add_metadata([f"llvm.loop.{name}", *operands]))
            # LLVM knows a loop's metadata by a first operand that refers to itself.
            node = ir.MDValue(module, [], name=str(len(module.metadata)))
            node.operands = (node, *entries)
            self.builder.block.terminator.set_metadata("llvm.loop", node)

    def create_cfunc_wrapper(self) -> None:
        """A bare C entry. Numba's own reports exceptions, which generated code never raises."""
        module, kernel = self.context.create_module("entry"), self.fndesc
        arguments = [self.context.get_argument_type(kind) for kind in kernel.argtypes]
        entry = ir.Function(module, ir.FunctionType(memory.I64, arguments), kernel.llvm_cfunc_wrapper_name)
        builder, callee = (
            ir.IRBuilder(entry.append_basic_block()),
            self.context.declare_function(module, kernel),
        )
        _, result = self.call_conv.call_function(
            builder, callee, kernel.restype, kernel.argtypes, entry.args, attrs=("noinline",)
        )
        builder.ret(result)
        self.library.add_ir_module(module)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "jlayer_lowering"
    lowering_class = _Lower


class _Pipeline(compiler.CompilerBase):
    """Only the passes that generated code needs: each variable has one type, and nothing is nested."""

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("jlayer")
        for step in (
            *(untyped_passes.TranslateByteCode, untyped_passes.FixupArgs, untyped_passes.IRProcessing),
            *(
                typed_passes.NopythonTypeInference,
                typed_passes.AnnotateTypes,
                _Lowering,
                typed_passes.NoPythonBackend,
            ),
        ):
            manager.add_pass(step, step.name())
        manager.finalize()
        return [manager]


@functools.cache
def _flags() -> Any:
    flags = compiler.Flags()
    flags.nrt, flags.error_model = False, "numpy"
    flags.no_cpython_wrapper = flags.no_compile = True
    return flags


def compile_kernel(source: str, name: str) -> tuple[Any, str]:
    """Compile `def kernel(frame, notes, team, fuel)`. Return its library and the symbol of its C entry."""
    namespace: dict[str, Any] = {**NAMESPACE, "__name__": __name__}
    exec(compile(source, f"<{name}>", "exec"), namespace)
    function = namespace["kernel"]
    function.__name__ = function.__qualname__ = name
    target, arguments = registry.cpu_target, (memory.Cells("int64", FRAME_GROUP), *[types.int64] * 3)
    with global_compiler_lock:
        result = compiler.compile_extra(
            target.typing_context,
            target.target_context,
            function,
            arguments,
            types.int64,
            _flags().copy(),
            {},
            pipeline_class=_Pipeline,
        )
        symbol = result.fndesc.llvm_cfunc_wrapper_name
        result.library.get_pointer_to_function(symbol)
    return result.library, symbol
