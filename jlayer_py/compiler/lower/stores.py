"""The arrays of a store, and finding a unit's links in each layout."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.code import bare
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.memory import TABLES
from jlayer_py.compiler.emit.scalars import divide_sizes, greatest, least, plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ONE, ZERO, Cells, Home, Num, Unsupported, const
from jlayer_py.compiler.lower.objects import SELF, StoreRef, Unit
from jlayer_py.errors import not_connected
from jlayer_py.storage.layouts import Csr, Layout, Runs, Stencil
from jlayer_py.storage.store import UNROLLED_LINKS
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


def column(fn: Function, store: StoreRef, path: str, past: bool = False) -> Cells:
    """The array of a field or record member."""
    field = store.spec.fields[path.partition(".")[0]]
    number = dict(field.columns())[path]
    if number is None:
        raise Unsupported(f"{field.label} holds Python objects")
    like = Cells("", number, frozenset([Home((store, path), field.label + path[len(field.name) :])]))
    cells = fn.input_cells(path, f"{store.variable}.columns[{path!r}]", like)
    return fn.sweep.past(fn, store, path, cells) if past else cells


def _in_rows(fn: Function, unit: Unit) -> bool:
    """Whether `unit` is that of a sweep that walks its layer row by row."""
    return unit.owner == SELF and fn.sweep.in_order


def _cut(fn: Function, loop: Any, end: Num) -> None:
    fn.assign(loop.end, f"min({loop.end}, {bare(end.code)})")


def _first_position(fn: Function, store: StoreRef) -> tuple[Num, ...]:
    """The position of a segment's first unit. The segment then keeps to its row."""

    def make() -> tuple[Num, ...]:
        loop, shape = _segment(fn), shape_of(fn, store)
        position = unravel(fn, loop.first, shape)
        if len(shape) > 1:
            _cut(fn, loop, plain("+", plain("-", loop.first, position[-1]), shape[-1]))
        return position

    return fn.shared(UNIT_HEAD, "position", make)


def _segment(fn: Function) -> Any:
    return fn.levels[UNIT_HEAD].loop


def position_of(fn: Function, unit: Unit) -> tuple[Num, ...]:
    shape = shape_of(fn, unit.store)
    if len(shape) == 1 or not _in_rows(fn, unit):
        return _once(fn, unit, "position", lambda: unravel(fn, unit.index, shape))
    *rows, first = _first_position(fn, unit.store)
    start = fn.shared(
        UNIT_HEAD, "row start", lambda: fn.let("row_start", plain("-", _segment(fn).first, first))
    )
    last = Num(f"({unit.index} - {start})", int, 0, MAX_LENGTH, below=shape[-1].code)
    return (*rows, fn.shared(UNIT_BODY, "column", lambda: fn.let("column", last)))


def _once(fn: Function, unit: Unit, key: Any, make: Callable[[], Any]) -> Any:
    """What `make` gives, worked out once at the top of the unit loop if `unit` is the one being run."""
    return fn.shared(UNIT_BODY, key, make) if unit.owner == SELF else make()


@dataclass(frozen=True, eq=False)
class Links:
    """One connected `Links` field of a store. `layout` is the launcher variable of its layout."""

    store: StoreRef
    name: str
    layout: str
    source: StoreRef
    # The rest is the wiring's key.
    kind: type[Layout]
    detail: int
    field: str | None
    associated: bool

    def table(self, fn: Function, name: str, index: Num, number: Number = INT64) -> Num:
        cells = fn.input_cells(
            f"{self.name}_{name}", f"{self.layout}.{name}", Cells("", number, frozenset([TABLES]))
        )
        return Num(
            f"{cells}[{bare(index.code)}]",
            int,
            -MAX_LENGTH if name in ("offset", "run_shift") else 0,
            MAX_LENGTH,
        )

    def _named(self, fn: Function, unit: Unit, what: str, make: Callable[[], Num]) -> Num:
        """Other units' values stay expressions, so that each mention of one has the same code."""
        if unit.owner != SELF:
            return make()
        return fn.shared(UNIT_BODY, (self.name, what), lambda: fn.let(f"{self.name}_{what}", make()))

    @property
    def unrolls(self) -> bool:
        return self.kind is Stencil and self.detail <= UNROLLED_LINKS

    def length(self, fn: Function, unit: Unit) -> Num:
        if self.kind is not Stencil:
            ends = (self.table(fn, "ptr", plain("+", unit.index, ONE)), self.start(fn, unit))
            length = self._named(fn, unit, "count", lambda: plain("-", *ends).but(lo=0))
        else:
            length = self._zone(fn, unit)[1]
            if self.unrolls and _in_rows(fn, unit):
                fn.note(("stencil", UNIT_BODY))
                if fn.quick and fn.quick.depth == UNIT_BODY:
                    fn.quick.requires(fn, f"{length} != {self.detail}")
                    fn.quick.lengths.add(self.detail)
                    return const(self.detail)
        if unit.owner == SELF:
            fn.sweep.lengths[length.code] = self
        return length

    def start(self, fn: Function, unit: Unit) -> Num:
        """The number of the unit's first link, which is where its `per=` vectors start."""
        if not (self.kind is Stencil and _in_rows(fn, unit)):
            return self._named(fn, unit, "start", lambda: self.table(fn, "ptr", unit.index))
        first, length = _segment(fn).first, self.length(fn, unit)
        base = fn.shared(UNIT_HEAD, (self.name, "base"), lambda: fn.let("base", self.table(fn, "ptr", first)))
        return self._named(
            fn, unit, "start", lambda: plain("+", base, plain("*", plain("-", unit.index, first), length))
        )

    def source_index(self, fn: Function, unit: Unit, link: Num) -> Num:
        """The flat index of the source of one of the unit's links."""
        if self.kind is Csr:
            fn.note("gather")
            index = self.table(
                fn, "index", plain("+", self.start(fn, unit), link), Number(np.dtype(f"i{self.detail}"))
            )
        elif self.kind is Runs:
            index = plain("+", link, self._shift(fn, unit, link))
        elif self.kind is Stencil:
            offset = functools.partial(self.table, fn, "offset", plain("+", self._zone(fn, unit)[0], link))
            if fn.quick and link.known is not None and self.detail in fn.quick.lengths and _in_rows(fn, unit):
                index = plain("+", unit.index, self._named(fn, unit, f"offset_{link}", offset))
            else:
                fn.note("gather" if not self.unrolls or not _in_rows(fn, unit) else None)
                index = plain("+", unit.index, offset())
        else:
            fn.note("gather")
            index = plain("+", plain("*", link, size_input(fn, "stride", f"{self.layout}.units")), unit.index)
        return index.but(lo=0, hi=MAX_LENGTH, below=None)

    def _shift(self, fn: Function, unit: Unit, link: Num) -> Num:
        """What to add to a link's number to get its source. A loop over the links is cut into runs."""
        loop = next(
            (level.loop for level in fn.levels if level.loop and level.loop.index.code == link.code), None
        )
        if loop is None or fn.expanded(unit.index.code, loop.depth) != unit.index.code:
            return self.table(fn, "run_shift", self._run(fn, unit, link))
        length = self.length(fn, unit)

        def cut() -> Num:
            shift = fn.name(f"{self.name}_shift")
            fn.assign(shift, ZERO)
            proven = loop.index.lo >= 0 and loop.index.below == length.code
            with fn.into(fn.place()) if proven else fn.suite(f"if not outside({loop.first}, {length})"):
                run = self._run(fn, unit, loop.first)
                fn.assign(shift, self.table(fn, "run_shift", run))
                _cut(fn, loop, self.table(fn, "run_end", run))
            return Num(shift, int, -MAX_LENGTH, MAX_LENGTH)

        return fn.shared(loop.depth - 1, (self.layout, unit.index.code), cut)

    def _run(self, fn: Function, unit: Unit, link: Num) -> Num:
        first = self._named(fn, unit, "run", lambda: self.table(fn, "run_ptr", unit.index))
        most = self.detail
        if most == 1:
            return first
        if most == 2:
            return fn.let(
                "run",
                first.but(code=f"({first} + from_bool({link} >= {self.table(fn, 'run_end', first)}))"),
                pure=False,
            )
        fn.note("call")
        low, high, middle = (first.but(code=fn.name(hint)) for hint in ("run", "last_run", "middle"))
        fn.assign(low.code, first)
        fn.assign(high.code, plain("-", self.table(fn, "run_ptr", plain("+", unit.index, ONE)), ONE))
        with fn.suite(f"while {low} < {high}"):
            fn.assign(middle.code, f"({low} + {high}) >> 1")
            beyond = f"{link} >= {self.table(fn, 'run_end', middle)}"
            fn.assign(low.code, f"select({beyond}, {middle} + 1, {low})")
            fn.assign(high.code, f"select({beyond}, {high}, {middle})")
        return low

    def _zone(self, fn: Function, unit: Unit) -> tuple[Num, Num]:
        """Where a unit's offsets start in a stencil, and how many there are."""
        in_rows = _in_rows(fn, unit)
        position = _first_position(fn, unit.store) if in_rows else position_of(fn, unit)

        def make() -> tuple[Num, Num]:
            zones, zone = fn.probes.fetch(f"{self.layout}.zones"), ZERO
            for axis, at in enumerate(position):
                low, high, count = (
                    size_input(fn, name, f"{zones}.{name}[{axis}]") for name in ("low", "high", "counts")
                )
                inner = fn.let("inner", least(greatest(at, low), high))
                zone = plain("+", plain("*", zone, count), plain("+", plain("-", at, inner), low))
            if in_rows:
                loop = _segment(fn)
                _cut(fn, loop, at.but(code=f"{loop.first} + select({at} == {inner}, {high} - {at}, 0) + 1"))
            zone = fn.let("zone", zone)
            first = fn.let(f"{self.name}_offsets", self.table(fn, "zone_ptr", zone))
            count = plain("-", self.table(fn, "zone_ptr", plain("+", zone, ONE)), first)
            most = self.detail if self.unrolls else MAX_LENGTH
            return first, fn.let(f"{self.name}_count", count.but(lo=0, hi=most))

        return (
            fn.shared(UNIT_HEAD, (self.name, "zone"), make)
            if in_rows
            else _once(fn, unit, (self.name, "zone"), make)
        )


def links_of(fn: Function, store: StoreRef, name: str) -> Links:
    probes = fn.probes
    variable = probes.fetch(f"{store.variable}.wirings.get({name!r})")
    if probes.value(variable) is None:
        probes.holds(f"{variable} is None")
        fn.fail(not_connected(store.spec.name, name))
    if (store, name) not in probes.shared:
        *key, own = probes.equal(f"{variable}.key")
        source = store if own else store_ref(fn, f"{variable}.source")
        probes.shared[store, name] = Links(store, name, probes.fetch(f"{variable}.layout"), source, *key)
    links: Links = probes.shared[store, name]
    if fn.sweep:
        fn.sweep.links[links] = None
    return links
