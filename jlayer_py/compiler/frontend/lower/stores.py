"""The arrays of a store, and the positions of its units."""

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import SELF, StoreRef, Unit
from jlayer_py.compiler.frontend.emit.scalars import divide_sizes
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, Cells, Home, Num, Unsupported, cells_in
from jlayer_py.storage.units import require_fields_in_place
from jlayer_py.unit.numbers import Number

INT64 = Number(np.dtype(np.int64))


def store_ref(fn: Function, expression: str, guarded: bool = False) -> StoreRef:
    """The ref of the store that `expression` gives. If `guarded`, its key has been checked already."""
    guards = fn.guards
    variable = guards.fetch(expression)
    known: dict[str, StoreRef] = fn.found.stores
    if variable not in known:
        store = guards.value(variable)
        if not guarded:
            guards.equal(f"{variable}.key")
        alike = [ref for ref in dict.fromkeys(known.values()) if ref.spec is store.spec]
        twin = next((ref for ref in alike if guards.holds(f"{variable} is {ref.variable}")), None)
        known[variable] = twin or StoreRef(variable, store.spec, len(store.shape))
    return known[variable]


def size_input(fn: Function, hint: str, source: str, lo: int = 0) -> Num:
    return Num(fn.size_input(hint, source), int, lo, MAX_LENGTH, origin=source)


def shape_of(fn: Function, store: StoreRef) -> tuple[Num, ...]:
    shape = fn.guards.fetch(f"{store.variable}.shape")
    return tuple(size_input(fn, "size", f"{shape}[{axis}]", 1) for axis in range(store.ndim))


def unravel(fn: Function, index: Num, shape: tuple[Num, ...]) -> tuple[Num, ...]:
    position: tuple[Num, ...] = ()
    for size in shape[:0:-1]:
        index, rest = divide_sizes(fn.let("flat", index), size)
        position = (fn.let("column", rest), *position)
    return (fn.let("row", index.but(below=shape[0].code)), *position)


def column(fn: Function, store: StoreRef, path: str, past: bool = False) -> Cells:
    """The array of a field or record member, or its `past`."""
    field = store.spec.fields[path.partition(".")[0]]
    number = dict(field.columns())[path]
    if number is None:
        raise Unsupported(f"{field.label} holds Python objects; for several numbers declare a Vector")
    if cls := store.spec.cls:
        require_fields_in_place(store.spec)
        fn.guards.same(f"{fn.guards.constant(cls)}.{field.name}")
    like = cells_in(Home((store, path), field.label + path[len(field.name) :]), number)
    cells = fn.input_cells(path, f"{store.variable}.columns[{path!r}]", like)
    running = fn.running
    if running and store is running.layer.store and not field.per:
        running.own_columns[cells.code] = field.size or 1
    # Only the layer's own columns can change in a synchronous call.
    if not (past and running and store is running.layer.store):
        return cells
    if cells not in running.pasts:
        old = ir.Var(fn.label(f"old_{path}"), cells.code.type)
        running.pasts[cells] = path, Cells(old, number, frozenset([Home((path, "past"), path)]))
    return running.pasts[cells][1]


def position_of(fn: Function, unit: Unit) -> tuple[Num, ...]:
    shape = shape_of(fn, unit.store)
    if len(shape) == 1 or unit.owner != SELF:
        return unravel(fn, unit.index, shape)

    def along(axis: int) -> Num:
        code = ir.op("coordinate", unit.index, axis, *shape)
        return fn.let("position", Num(code, int, 0, MAX_LENGTH, below=shape[axis].code))

    position: tuple[Num, ...] = fn.once("position", lambda: tuple(map(along, range(len(shape)))))
    return position
