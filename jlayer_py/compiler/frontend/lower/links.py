"""A unit's links. How their layout finds them is left to the passes."""

from dataclasses import dataclass, replace

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.loops import UNROLLED
from jlayer_py.compiler.frontend.emit.objects import SELF, StoreRef, Unit
from jlayer_py.compiler.frontend.emit.values import MAX_LENGTH, Num, const
from jlayer_py.compiler.frontend.lower import stores
from jlayer_py.errors import no_partners, not_connected
from jlayer_py.storage.layouts import UNROLLED_LINKS


@dataclass(frozen=True, eq=False)
class Links:
    """One connected `Links` field of a store. `layout` is the launcher variable of its layout."""

    store: StoreRef
    name: str
    layout: str
    source: StoreRef
    # The rest is from the wiring's key.
    addressing: str
    layout_name: str
    detail: object
    even: bool
    field: str | None
    associated: bool
    may_repeat: bool
    has_absent: bool
    tabulated: bool

    def length(self, fn: Function, unit: Unit) -> Num:
        length = self._each(fn) or self._asked(fn, "count", unit).but(hi=self._most)
        if unit.owner == SELF and length.known is None:
            assert fn.running
            fn.running.lengths[length.code] = self
        return length

    def start(self, fn: Function, unit: Unit) -> Num:
        """The number of the unit's first link, which is where its `per=` vectors start."""
        return self._asked(fn, "start", unit)

    def source_index(self, fn: Function, unit: Unit, link: Num) -> Num:
        """The flat index of the source of one of the unit's links."""
        return Num(ir.link("link_source", self.wiring(fn), unit.index, link), int, 0, MAX_LENGTH)

    def or_zero(self, fn: Function, unit: Unit, link: Num, value: Num) -> Num:
        """What one of the unit's links reads, given the `value` of its source."""
        if not self.has_absent:
            return value
        absent = ir.link("link_absent", self.wiring(fn), unit.index, link)
        return fn.let("linked", value.but(code=ir.select(absent, ir.zero(value.code.type), value)))

    def wiring(self, fn: Function) -> ir.Wiring:
        store, each = self.store, self._each(fn)
        return ir.Wiring(
            *(self.name, self.layout, store.variable, store.ndim, self.addressing, self.detail, self._most),
            each=each.code if each else None,
            of_sweep=fn.running is not None and store is fn.running.layer.store,
            description=f"{store.spec.name}.{self.name}: {self.layout_name}",
            has_absent=self.has_absent,
            tabulated=self.tabulated,
        )

    @property
    def _most(self) -> int:
        if self.addressing == "offsets" and isinstance(self.detail, int) and self.detail <= UNROLLED_LINKS:
            return self.detail
        return MAX_LENGTH

    def _each(self, fn: Function) -> Num | None:
        """The number of links, if every unit has the same."""
        if self.addressing != "steps" and not self.even:
            return None
        if self._most < MAX_LENGTH:
            return const(self._most)
        degree = f"{self.layout}.max_degree"
        # Unrolling costs a compilation for each number of links, which a handful of units would not repay.
        if fn.guards.holds(f"{degree} <= {UNROLLED} and {self.layout}.units > {2 * UNROLLED}"):
            return const(fn.guards.equal(degree))
        return stores.size_input(fn, f"{self.name}_count", degree, 1)

    def _asked(self, fn: Function, what: str, unit: Unit) -> Num:
        """Other units' values stay expressions, so that each mention of one has the same code."""
        value = Num(ir.link(f"link_{what}", self.wiring(fn), unit.index), int, 0, MAX_LENGTH)
        if unit.owner != SELF:
            return value
        own: Num = fn.once((self.name, what), lambda: fn.let(f"{self.name}_{what}", value))
        return own


def links_of(fn: Function, store: StoreRef, name: str) -> Links:
    guards = fn.guards
    variable = guards.fetch(f"{store.variable}.wirings.get({name!r})")
    if guards.value(variable) is None:
        guards.holds(f"{variable} is None")
        fn.fail(not_connected(store.spec.name, name))
    return _of_wiring(fn, store, name, variable)


def to_partners(fn: Function, links: Links) -> Links:
    """As many links, to the units at the other end."""
    if links.may_repeat:
        fn.fail(no_partners(f"{links.store.spec.name}.{links.name}"))
    if not links.associated:
        return replace(links, field=None)
    variable = fn.guards.fetch(f"{links.store.variable}.wirings[{links.name!r}].to_partners")
    return _of_wiring(fn, links.store, f"{links.name}.partners", variable)


def _of_wiring(fn: Function, store: StoreRef, name: str, variable: str) -> Links:
    guards = fn.guards
    if (store, name) not in fn.found.links:
        *key, own = guards.equal(f"{variable}.key")
        source = store if own else stores.store_ref(fn, f"{variable}.source")
        fn.found.links[store, name] = Links(store, name, guards.fetch(f"{variable}.layout"), source, *key)
    links = fn.found.links[store, name]
    assert isinstance(links, Links)
    fn.wirings[links.wiring(fn)] = None
    return links
