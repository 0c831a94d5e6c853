"""Finding a unit's links, in each layout."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.code import bare
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.loops import UNROLLED
from jlayer_py.compiler.emit.memory import TABLES
from jlayer_py.compiler.emit.scalars import greatest, least, plain
from jlayer_py.compiler.emit.values import MAX_LENGTH, ONE, ZERO, Cells, Num, const
from jlayer_py.compiler.lower import prefetch, stores
from jlayer_py.compiler.lower.objects import SELF, StoreRef, Unit
from jlayer_py.compiler.lower.stores import INT64, UNIT_BODY, UNIT_HEAD, in_rows, segment, size_input
from jlayer_py.errors import not_connected
from jlayer_py.storage.layouts import UNROLLED_LINKS
from jlayer_py.unit.numbers import Number


@dataclass(frozen=True, eq=False)
class Links:
    """One connected `Links` field of a store. `layout` is the launcher variable of its layout."""

    store: StoreRef
    name: str
    layout: str
    source: StoreRef
    # The rest is from the wiring's key.
    layout_name: str
    detail: Any
    field: str | None
    associated: bool

    is_stencil = False

    def length(self, fn: Function, unit: Unit) -> Num:
        length = self._length(fn, unit)
        if unit.owner == SELF and length.known is None:
            fn.sweep.lengths[length.code] = self
        return length

    def start(self, fn: Function, unit: Unit) -> Num:
        """The number of the unit's first link, which is where its `per=` vectors start."""
        return self._named(fn, unit, "start", lambda: self._table(fn, "ptr", unit.index))

    def source_index(self, fn: Function, unit: Unit, link: Num) -> Num:
        """The flat index of the source of one of the unit's links."""
        return self._source(fn, unit, link).but(lo=0, hi=MAX_LENGTH, below=None)

    def is_unrolled(self, fn: Function, unit: Unit, link: Num) -> bool:
        """Whether this is one offset of a stencil in the quick loop over units."""
        return False

    def later_source(self, fn: Function, unit: Unit, link: Num) -> str | None:
        """The code of the source of a link that the sweep comes to soon, if that is worth prefetching."""
        return None

    def _source(self, fn: Function, unit: Unit, link: Num) -> Num:
        raise NotImplementedError

    def _length(self, fn: Function, unit: Unit) -> Num:
        end, start = self._table(fn, "ptr", plain("+", unit.index, ONE)), self.start(fn, unit)
        return self._named(fn, unit, "count", lambda: plain("-", end, start).but(lo=0))

    def _cells(self, fn: Function, name: str, number: Number) -> Cells:
        return fn.input_cells(
            f"{self.name}_{name}", f"{self.layout}.{name}", Cells("", number, frozenset([TABLES]))
        )

    def _table(self, fn: Function, name: str, index: Num, number: Number = INT64) -> Num:
        cells = self._cells(fn, name, number)
        lo = -MAX_LENGTH if name in ("offset", "run_shift") else 0
        return Num(f"{cells}[{bare(index.code)}]", int, lo, MAX_LENGTH)

    def _named(self, fn: Function, unit: Unit, what: str, make: Callable[[], Num]) -> Num:
        """Other units' values stay expressions, so that each mention of one has the same code."""
        if unit.owner != SELF:
            return make()
        return fn.shared(UNIT_BODY, (self.name, what), lambda: fn.let(f"{self.name}_{what}", make()))


class _CsrLinks(Links):
    def _source(self, fn: Function, unit: Unit, link: Num) -> Num:
        fn.note("gather")
        if unit.owner == SELF:
            prefetch.next_row(fn, self._cells(fn, "index", Number(np.dtype(self.detail))), self, link)
        return self._entry(fn, plain("+", self.start(fn, unit), link))

    def _entry(self, fn: Function, number: Num) -> Num:
        return self._table(fn, "index", number, Number(np.dtype(self.detail)))

    def later_source(self, fn: Function, unit: Unit, link: Num) -> str | None:
        loop = fn.levels[-1].loop
        if not (
            in_rows(fn, unit)
            and loop
            and loop.index.code == link.code
            and loop.index.lo >= 0
            and loop.index.below == self._length(fn, unit).code
        ):
            return None
        if fn.tests or not fn.probes.holds(f"{self.layout}.sources >= {prefetch.MANY_SOURCES}"):
            return None
        later = plain("+", plain("+", self.start(fn, unit), link), const(prefetch.LINKS_AHEAD))
        return self._entry(
            fn, least(later, plain("-", size_input(fn, "links", f"{self.layout}.total"), ONE))
        ).code


class _EvenLinks(Links):
    """Every unit has as many links, at even steps, so no table is needed."""

    def _length(self, fn: Function, unit: Unit) -> Num:
        degree = f"{self.layout}.max_degree"
        # Unrolling costs a compilation for each number of links, which a handful of units would not repay.
        if fn.probes.holds(f"{degree} <= {UNROLLED} and {self.layout}.units > {2 * UNROLLED}"):
            return const(fn.probes.equal(degree))
        return size_input(fn, f"{self.name}_count", degree, 1)

    def start(self, fn: Function, unit: Unit) -> Num:
        return self._named(
            fn, unit, "start", lambda: plain("*", unit.index, self._length(fn, unit)).but(hi=MAX_LENGTH)
        )

    def _source(self, fn: Function, unit: Unit, link: Num) -> Num:
        first, by_unit, by_link = (
            fn.input(hint, f"{self.layout}.steps[{index}]").but(lo=-MAX_LENGTH, hi=MAX_LENGTH)
            if step is None
            else const(step)
            for index, (hint, step) in enumerate(zip(("first_source", "unit_step", "link_step"), self.detail))
        )
        if by_unit.known is None and fn.probes.holds(f"{self.layout}.steps[1] == {self.layout}.max_degree"):
            # Rows that lie end to end, with a length that may be known: SIMD then needs no scatter.
            by_unit = self._length(fn, unit)
        if by_link.known != 1:
            fn.note("gather")
            fn.note("strided" if unit.owner == SELF and by_unit.known == 1 else None)
        return plain("+", plain("+", first, plain("*", unit.index, by_unit)), plain("*", link, by_link))


class _RunLinks(Links):
    def _source(self, fn: Function, unit: Unit, link: Num) -> Num:
        return plain("+", link, self._shift(fn, unit, link))

    def _shift(self, fn: Function, unit: Unit, link: Num) -> Num:
        """What to add to a link's number to get its source. A loop over the links is cut into runs."""
        loop = next(
            (level.loop for level in fn.levels if level.loop and level.loop.index.code == link.code), None
        )
        if loop is None or fn.expanded(unit.index.code, loop.depth) != unit.index.code:
            return self._table(fn, "run_shift", self._run(fn, unit, link))
        length = self.length(fn, unit)

        def cut() -> Num:
            shift = fn.name(f"{self.name}_shift")
            fn.assign(shift, ZERO)
            proven = loop.index.lo >= 0 and loop.index.below == length.code
            with fn.into(fn.place()) if proven else fn.suite(f"if not outside({loop.first}, {length})"):
                run = self._run(fn, unit, loop.first)
                fn.assign(shift, self._table(fn, "run_shift", run))
                loop.cut(fn, self._table(fn, "run_end", run))
            return Num(shift, int, -MAX_LENGTH, MAX_LENGTH)

        return fn.shared(loop.depth - 1, (self.layout, unit.index.code), cut)

    def _run(self, fn: Function, unit: Unit, link: Num) -> Num:
        first = self._named(fn, unit, "run", lambda: self._table(fn, "run_ptr", unit.index))
        most = self.detail
        if most == 1:
            return first
        if most == 2:
            return fn.let(
                "run",
                first.but(code=f"({first} + from_bool({link} >= {self._table(fn, 'run_end', first)}))"),
                pure=False,
            )
        fn.note("call")
        low, high, middle = (first.but(code=fn.name(hint)) for hint in ("run", "last_run", "middle"))
        fn.assign(low.code, first)
        fn.assign(high.code, plain("-", self._table(fn, "run_ptr", plain("+", unit.index, ONE)), ONE))
        with fn.suite(f"while {low} < {high}"):
            fn.assign(middle.code, f"({low} + {high}) >> 1")
            beyond = f"{link} >= {self._table(fn, 'run_end', middle)}"
            fn.assign(low.code, f"select({beyond}, {middle} + 1, {low})")
            fn.assign(high.code, f"select({beyond}, {high}, {middle})")
        return low


class _StencilLinks(Links):
    """The detail is the most links of a unit. In the quick loop over units, every unit has that many."""

    is_stencil = True

    def is_unrolled(self, fn: Function, unit: Unit, link: Num) -> bool:
        return link.known is not None and self._length(fn, unit).known is not None

    def _unrolls(self, fn: Function, unit: Unit) -> bool:
        return self.detail <= UNROLLED_LINKS and in_rows(fn, unit)

    def _length(self, fn: Function, unit: Unit) -> Num:
        length = self._zone(fn, unit)[1]
        if not self._unrolls(fn, unit):
            return length
        fn.note(("stencil", UNIT_BODY))
        if not fn.quick or fn.quick.depth != UNIT_BODY:
            return length
        fn.quick.requires(fn, f"{length} != {self.detail}")
        fn.quick.lengths.add(self.detail)
        return const(self.detail)

    def start(self, fn: Function, unit: Unit) -> Num:
        if not in_rows(fn, unit):
            return super().start(fn, unit)
        first, length = segment(fn).first, self._length(fn, unit)
        base = fn.shared(
            UNIT_HEAD, (self.name, "base"), lambda: fn.let("base", self._table(fn, "ptr", first))
        )
        return self._named(
            fn, unit, "start", lambda: plain("+", base, plain("*", plain("-", unit.index, first), length))
        )

    def _source(self, fn: Function, unit: Unit, link: Num) -> Num:
        offset = functools.partial(self._table, fn, "offset", plain("+", self._zone(fn, unit)[0], link))
        if self.is_unrolled(fn, unit, link):
            return plain("+", unit.index, self._named(fn, unit, f"offset_{link}", offset))
        fn.note(None if self._unrolls(fn, unit) else "gather")
        return plain("+", unit.index, offset())

    def _zone(self, fn: Function, unit: Unit) -> tuple[Num, Num]:
        """Where a unit's offsets start, and how many there are. A segment of units keeps to one zone."""
        by_rows, key = in_rows(fn, unit), (self.name, "zone")
        position = stores.first_position(fn, unit.store) if by_rows else stores.position_of(fn, unit)

        def make() -> tuple[Num, Num]:
            zones, zone = fn.probes.fetch(f"{self.layout}.zones"), ZERO
            for axis, at in enumerate(position):
                low, high, count = (
                    size_input(fn, f"zone_{name}", f"{zones}.{name}[{axis}]")
                    for name in ("low", "high", "counts")
                )
                inner = fn.let("inner", least(greatest(at, low), high))
                zone = plain("+", plain("*", zone, count), plain("+", plain("-", at, inner), low))
            if by_rows:
                segment(fn).cut(fn, f"{segment(fn).first} + select({at} == {inner}, {high} - {at}, 0) + 1")
            zone = fn.let("zone", zone)
            first = fn.let(f"{self.name}_offsets", self._table(fn, "zone_ptr", zone))
            count = plain("-", self._table(fn, "zone_ptr", plain("+", zone, ONE)), first)
            most = self.detail if self.detail <= UNROLLED_LINKS else MAX_LENGTH
            return first, fn.let(f"{self.name}_count", count.but(lo=0, hi=most))

        return fn.shared(UNIT_HEAD, key, make) if by_rows else stores.once(fn, unit, key, make)


_ADDRESSING = {"index": _CsrLinks, "steps": _EvenLinks, "runs": _RunLinks, "offsets": _StencilLinks}


def links_of(fn: Function, store: StoreRef, name: str) -> Links:
    probes = fn.probes
    variable = probes.fetch(f"{store.variable}.wirings.get({name!r})")
    if probes.value(variable) is None:
        probes.holds(f"{variable} is None")
        fn.fail(not_connected(store.spec.name, name))
    if (store, name) not in probes.shared:
        addressing, *key, own = probes.equal(f"{variable}.key")
        source = store if own else stores.store_ref(fn, f"{variable}.source")
        probes.shared[store, name] = _ADDRESSING[addressing](
            store, name, probes.fetch(f"{variable}.layout"), source, *key
        )
    links: Links = probes.shared[store, name]
    if fn.sweep:
        fn.sweep.links[links] = None
    return links
