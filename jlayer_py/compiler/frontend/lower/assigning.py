"""Assigning to all the elements of an array."""

import dataclasses
import functools

from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Array, Either, Stored
from jlayer_py.compiler.frontend.emit.values import ONE, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import arrays, displays, either, shapes
from jlayer_py.unit.numbers import WIDE, Number


def assign(fn: Function, target: Array, value: Value) -> None:
    """`target[...] = value`."""
    if isinstance(value, Either):
        either.split(fn, functools.partial(assign, fn, target), value)
        return
    value = displays.as_array(fn, value)
    if isinstance(value, Array):
        if (value is target or value == target) and not target.read_only:
            return
        if getattr(value, "sample", ONE) is None:
            raise Unsupported("assigning several records or units at once; assign them in a loop")
        if len(value.shape) > len(target.shape):
            raise Unsupported(f"assigning an array with more axes than {target.label}")
        strict = target.role == "live" and not target.numpy
        value = shapes.stretched(fn, value, target.shape, target.label, strict)
        written = dict(arrays.reads_of(target))
        overlaps = any(
            home in written and (way is None or way != written[home]) for home, way in arrays.reads_of(value)
        )
        element = target.cells.number if isinstance(target, Stored) else None
        # A program's assignment to a field changes nothing if a value does not fit, as it does in Python.
        atomic = fn.running is None and target.role == "live" and (element is None or element.dtype != float)
        if overlaps or atomic:
            copy = arrays.allocate(
                fn, value.shape, element or Number(WIDE[arrays.sample(value).kind]), "values"
            )
            arrays.fill_new(fn, dataclasses.replace(copy, label=target.label), value)
            value = copy
    elif isinstance(value, Num):
        value = fn.let("value", value)
    arrays.fill(fn, target, value)
