"""NumPy's rules for arrays of different shapes."""

import dataclasses
import functools

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, View
from jlayer_py.compiler.frontend.emit.values import ONE, ZERO, Num, Value
from jlayer_py.compiler.frontend.lower import arrays
from jlayer_py.storage.number_views import wrong_length


def is_one(fn: Function, size: Num) -> bool:
    """Whether an axis of this size broadcasts. That of a slice such as `[:1]` may still be empty."""
    return fn.guards.holds(f"{size.origin} == 1") if size.origin else size.hi == 1


def stretched(fn: Function, array: Array, shape: tuple[Num, ...], label: str, strict: bool = False) -> Array:
    """`array`, broadcast to `shape`."""
    extra, spread = len(shape) - len(array.shape), []
    if not strict and any(
        size.code != wanted.code and _may_be_one(fn, size) for size, wanted in zip(array.shape, shape[extra:])
    ):
        return _stretched_if_one(fn, array, shape, label)
    for size, wanted in zip(array.shape, shape[extra:]):
        spread.append(size.code != wanted.code and not strict and is_one(fn, size))
        if not spread[-1] or (size.known is None and size.origin is None):
            differ = scalars.compare(fn, "!=", size, wanted)
            differ = scalars.both(differ, scalars.compare(fn, "!=", size, ONE)) if spread[-1] else differ
            fn.check(differ, functools.partial(wrong_length, label), size, wanted, harmless=False)
    if not extra and not any(spread):
        return dataclasses.replace(array, shape=shape)

    def element(index: tuple[Num, ...]) -> Value:
        return arrays.get(fn, array, tuple(ZERO if one else at for at, one in zip(index[extra:], spread)))

    return View(shape, arrays.sample(array), element, reads=arrays.scattered(array), numpy=array.numpy)


def _may_be_one(fn: Function, size: Num) -> bool:
    """Whether only the kernel can tell if this length, of a slice or a mask, is 1. Links never broadcast."""
    of_links = fn.running and size.code in fn.running.lengths
    return size.known is None and size.origin is None and size.lo <= 1 < size.hi and not of_links


def _stretched_if_one(fn: Function, array: Array, shape: tuple[Num, ...], label: str) -> View:
    """`array` broadcast to `shape`, where the kernel decides which of its axes repeat."""
    extra, error, repeats = len(shape) - len(array.shape), functools.partial(wrong_length, label), []
    for size, wanted in zip(array.shape, shape[extra:]):
        repeats.append(differ := scalars.compare(fn, "!=", size, wanted))
        fn.check(
            scalars.both(differ, scalars.compare(fn, "!=", size, ONE)), error, size, wanted, harmless=False
        )

    def along(at: Num, repeat: Num) -> Num:
        if repeat.known is None and len(repeats) == 1:
            return Num(ir.op("branch_rarely", repeat, 0, at), int, min(at.lo, 0), at.hi)
        return flow.choose(fn, repeat, ZERO, at)

    def element(index: tuple[Num, ...]) -> Value:
        return arrays.get(fn, array, tuple(map(along, index[extra:], repeats)))

    return View(shape, arrays.sample(array), element, reads=arrays.scattered(array), numpy=array.numpy)


def common_shape(fn: Function, inputs: list[Array]) -> tuple[Num, ...]:
    def longer(a: Num, b: Num) -> Num:
        return fn.let("length", flow.choose(fn, scalars.compare(fn, "==", a, ONE), b, a))

    shape = []
    for axis in range(-max(len(array.shape) for array in inputs), 0):
        sizes = list({a.shape[axis].code: a.shape[axis] for a in inputs if len(a.shape) >= -axis}.values())
        if len(sizes) > 1:
            sizes = [size for size in sizes if not is_one(fn, size)] or sizes
        sizes = [size for size in sizes if not _may_be_one(fn, size)] or [functools.reduce(longer, sizes)]
        # A constant unrolls, and the length of a unit's links lets a loop follow their runs.
        shape.append(min(sizes, key=lambda size: (size.known is None, size.origin is not None)))
    return tuple(shape)
