"""Typed pointers for generated code.

Numba's arrays cost compile time, reference counts and a negative-index fix-up that blocks SIMD. `Cells` is
a bare pointer: generated code checks its own indices, and every load is widened.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
_STORED = {"bool": I8, "int8": I8, "uint8": I8, "int16": ir.IntType(16), "uint16": ir.IntType(16)}
_STORED |= {"int32": I32, "uint32": I32, "int64": I64, "float32": F32, "float64": F64}


class Cells(types.Type):
    """A pointer to elements of one dtype. Pointers of different non-zero groups never overlap."""

    def __init__(self, element: str, group: int) -> None:
        self.element, self.group, self.stored = element, group, _STORED[element]
        self.wide = (
            types.boolean if element == "bool" else types.float64 if "float" in element else types.int64
        )
        super().__init__(f"Cells({element}, {group})")


@register_model(Cells)
class _CellsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, cells: Cells) -> None:
        super().__init__(manager, cells, cells.stored.as_pointer())


@infer_global(operator.getitem)
class _Load(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return args[0].wide(args[0], types.int64) if isinstance(args[0], Cells) else None


@infer_global(operator.setitem)
class _Store(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return types.none(args[0], types.int64, args[0].wide) if isinstance(args[0], Cells) else None


def _mark_group(access: Any, module: Any, group: int) -> None:
    if group:
        kind = module.add_metadata([f"group {group}", module.add_metadata(["cells"]), I64(0)])
        access.set_metadata("tbaa", module.add_metadata([kind, kind, I64(0)]))


@lower_builtin(operator.getitem, Cells, types.int64)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    cells = signature.args[0]
    value = builder.load(builder.gep(args[0], [args[1]], inbounds=True))
    _mark_group(value, builder.module, cells.group)
    if cells.element == "bool":
        return builder.icmp_unsigned("!=", value, I8(0))
    if cells.wide == types.float64:
        return builder.fpext(value, F64)
    return (builder.zext if cells.element.startswith("u") else builder.sext)(value, I64)


@lower_builtin(operator.setitem, Cells, types.int64, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    cells = signature.args[0]
    narrow = (
        builder.zext
        if cells.element == "bool"
        else builder.fptrunc
        if "float" in cells.element
        else builder.trunc
    )
    access = builder.store(narrow(args[2], cells.stored), builder.gep(args[0], [args[1]], inbounds=True))
    _mark_group(access, builder.module, cells.group)
    return context.get_dummy_value()


def word(builder: Any, address: Any, index: int) -> Any:
    """A pointer to the 64-bit word `index` places after an integer address."""
    return builder.gep(builder.inttoptr(address, I64.as_pointer()), [I64(index)])


@intrinsic(prefer_literal=True)
def cells(typing: Any, address: Any, element: Any, group: Any) -> Any:
    """The cells at an address."""
    result = Cells(element.literal_value, group.literal_value)
    return result(types.int64, element, group), lambda c, b, s, a: b.inttoptr(
        a[0], result.stored.as_pointer()
    )


@intrinsic(prefer_literal=True)
def array_cells(typing: Any, array: Any, element: Any, group: Any) -> Any:
    """The cells of the `ndarray` with this `id`. In NumPy's C API its data pointer follows the header."""
    result = Cells(element.literal_value, group.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        field = builder.bitcast(
            word(builder, args[0], object.__basicsize__ // 8), result.stored.as_pointer().as_pointer()
        )
        return builder.load(field)

    return result(types.int64, element, group), generate


@intrinsic(prefer_literal=True)
def stack(typing: Any, count: Any, element: Any, group: Any) -> Any:
    """Cells that last until the kernel returns."""
    result = Cells(element.literal_value, group.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(result.stored, max(count.literal_value, 1)))
            space.align = 64
        return builder.bitcast(space, result.stored.as_pointer())

    return result(count, element, group), generate


@intrinsic
def address(typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda c, b, s, a: b.ptrtoint(a[0], I64)


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[0], args[1], args[2], 1)
        return context.get_dummy_value()

    return types.none(target, source, types.int64), generate


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    """Start loading an element into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = builder.bitcast(builder.gep(args[0], [args[1]]), I8.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [target.type, I32, I32, I32])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [target, I32(0), I32(3), I32(1)],
        )
        return context.get_dummy_value()

    return types.none(pointer, types.int64), generate


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(typing: Any, words: Any, index: Any, value: Any) -> Any:
        """Change `words[index]` in one step that all threads see in the same order. Return what it held."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, builder.gep(args[0], [args[1]]), args[2], "seq_cst")

        return types.int64(words, types.int64, types.int64), generate

    return change


fetch_add, swap = _atomic("add"), _atomic("xchg")
