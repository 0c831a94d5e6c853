"""The arrays of a store, and the positions of its units."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.scalars import divide_sizes, plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, Cells, Home, Num, Unsupported
from jlayer_py.compiler.lower.objects import SELF, StoreRef, Unit
from jlayer_py.storage.units import require_fields_in_place
from jlayer_py.unit.numbers import Number

INT64 = Number(np.dtype(np.int64))
#: The levels of the head and the body of a sweep's loop over units.
UNIT_HEAD, UNIT_BODY = 1, 2


def store_ref(fn: Function, expression: str, guarded: bool = False) -> StoreRef:
    """The ref of the store that `expression` gives. If `guarded`, its key has been checked already."""
    probes = fn.probes
    variable = probes.fetch(expression)
    known: dict[str, StoreRef] = probes.shared.setdefault("stores", {})
    if variable not in known:
        store = probes.value(variable)
        if not guarded:
            probes.equal(f"{variable}.key")
        alike = [ref for ref in dict.fromkeys(known.values()) if ref.spec is store.spec]
        twin = next((ref for ref in alike if probes.holds(f"{variable} is {ref.variable}")), None)
        known[variable] = twin or StoreRef(variable, store.spec, len(store.shape))
    return known[variable]


def size_input(fn: Function, hint: str, source: str, lo: int = 0) -> Num:
    return fn.input(hint, source).but(lo=lo, hi=MAX_LENGTH)


def shape_of(fn: Function, store: StoreRef) -> tuple[Num, ...]:
    shape = fn.probes.fetch(f"{store.variable}.shape")
    return tuple(size_input(fn, "size", f"{shape}[{axis}]", 1) for axis in range(store.ndim))


def unravel(fn: Function, index: Num, shape: tuple[Num, ...]) -> tuple[Num, ...]:
    position: tuple[Num, ...] = ()
    for size in shape[:0:-1]:
        index, rest = divide_sizes(fn.let("flat", index), size)
        position = (fn.let("column", rest), *position)
    return (fn.let("row", index.but(below=shape[0].code)), *position)


def column(fn: Function, store: StoreRef, path: str, past: bool = False, anywhere: bool = True) -> Cells:
    """The array of a field or record member, or its `past`, which may be read `anywhere` or only nearby."""
    field = store.spec.fields[path.partition(".")[0]]
    number = dict(field.columns())[path]
    if number is None:
        raise Unsupported(f"{field.label} holds Python objects; for several numbers declare a Vector")
    if cls := store.spec.cls:
        require_fields_in_place(store.spec)
        fn.probes.same(f"{fn.probes.constant(cls)}.{field.name}")
    like = Cells("", number, frozenset([Home((store, path), field.label + path[len(field.name) :])]))
    cells = fn.input_cells(path, f"{store.variable}.columns[{path!r}]", like)
    return fn.sweep.past(fn, store, path, cells, anywhere) if past else cells


def in_rows(fn: Function, unit: Unit) -> bool:
    """Whether `unit` is that of a sweep that walks its layer row by row."""
    return unit.owner == SELF and fn.sweep.in_order


def first_position(fn: Function, store: StoreRef) -> tuple[Num, ...]:
    """The position of a segment's first unit. The segment then keeps to its row."""

    def make() -> tuple[Num, ...]:
        loop, shape = segment(fn), shape_of(fn, store)
        if len(shape) == 1:
            return (loop.first.but(below=shape[0].code),)
        # A row often has several segments, and the last one's position saves dividing again.
        start, rows = fn.shared(0, "row", lambda: _no_row_yet(fn, shape))
        with fn.suite(f"if outside({loop.first} - {start}, {shape[-1]})"):
            *position, last = unravel(fn, loop.first, shape)
            for name, value in zip((start, *rows), (plain("-", loop.first, last), *position)):
                fn.assign(name, value)
        loop.cut(fn, f"{start} + {shape[-1]}")
        codes = (*(f"({name})" for name in rows), f"({loop.first} - {start})")
        return tuple(
            fn.let("at", Num(code, int, 0, MAX_LENGTH, below=size.code), pure=False)
            for code, size in zip(codes, shape)
        )

    return fn.shared(UNIT_HEAD, "position", make)


def _no_row_yet(fn: Function, shape: tuple[Num, ...]) -> tuple[str, list[str]]:
    """Variables for the first unit and the position of the current row."""
    start, rows = fn.name("row_start"), [fn.name("row") for _ in shape[1:]]
    for name in (start, *rows):
        fn.assign(name, f"-{shape[-1]}")
    return start, rows


def segment(fn: Function) -> Any:
    return fn.levels[UNIT_HEAD].loop


def position_of(fn: Function, unit: Unit) -> tuple[Num, ...]:
    shape = shape_of(fn, unit.store)
    if len(shape) == 1 or not in_rows(fn, unit):
        return once(fn, unit, "position", lambda: unravel(fn, unit.index, shape))
    *rows, first = first_position(fn, unit.store)
    start = fn.shared(
        UNIT_HEAD, "row start", lambda: fn.let("row_start", plain("-", segment(fn).first, first))
    )
    last = Num(f"({unit.index} - {start})", int, 0, MAX_LENGTH, below=shape[-1].code)
    return (*rows, fn.shared(UNIT_BODY, "column", lambda: fn.let("column", last)))


def once(fn: Function, unit: Unit, key: Any, make: Callable[[], Any]) -> Any:
    """What `make` gives, worked out once at the top of the unit loop if `unit` is the one being run."""
    return fn.shared(UNIT_BODY, key, make) if unit.owner == SELF else make()
