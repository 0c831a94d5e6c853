"""Elementwise operations on numbers and arrays that broadcast."""

from collections.abc import Callable

from jlayer_py.compiler.frontend.emit import scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, View
from jlayer_py.compiler.frontend.emit.values import Num, Unreachable, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, displays, shapes


def elementwise(fn: Function, operation: Callable[..., Num], *operands: Value) -> Value:
    """Apply an operation on numbers, with NumPy's rules, to numbers and arrays."""
    operands = tuple(displays.as_array(fn, operand) for operand in operands)
    inputs = [operand for operand in operands if isinstance(operand, Array)]
    if not inputs:
        numbers = [arrays.number(fn, operand) for operand in operands]
        scalars.require_double(*numbers)
        return operation(*(number.but(numpy=True) for number in numbers)).but(numpy=True, enum=None)
    shape = shapes.common_shape(fn, inputs)
    label = next((array.label for array in inputs if array.role == "live"), "an elementwise operation")
    strict = sum(array.role == "live" and not array.numpy for array in inputs) > 1
    numpy = arrays.numpy_flag(*operands)
    if numpy:
        scalars.require_double(*(_strength(part) for part in operands if isinstance(part, Array | Num)))
    parts: list[Array | Num] = [
        shapes.stretched(fn, part, shape, label, strict and part.role == "live")
        if isinstance(part, Array)
        else fn.let("scalar", arrays.number(fn, part))
        for part in operands
    ]
    inputs = [part for part in parts if isinstance(part, Array)]

    def apply(read: Callable[[Array], Num]) -> Num:
        values = (read(part).bare() if isinstance(part, Array) else part for part in parts)
        return operation(*(value.but(numpy=True, single=False) for value in values)).bare().but(enum=None)

    names = iter(range(len(parts)))
    try:
        like = arrays.tried(fn, lambda: apply(lambda part: arrays.sample(part).named(f"sample{next(names)}")))
    except Unreachable:
        raise Unsupported("this operation fails on every element") from None
    reads = frozenset().union(*map(arrays.reads_of, inputs))
    return View(
        shape,
        like,
        lambda index: scalars.promoted(fn, apply(lambda part: arrays.number_at(fn, part, index)), like.kind),
        reads=reads,
        flat=all(map(arrays.is_flat, inputs)),
        numpy=numpy,
    )


def _strength(operand: Array | Num) -> Num:
    """A number that counts in NumPy's choice of precision as `operand` does."""
    return arrays.sample(operand).but(numpy=True) if isinstance(operand, Array) else operand
