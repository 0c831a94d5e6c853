"""The rule behind every relation, and the ways to combine rules."""

import functools
import itertools

import numpy as np

from jlayer_py.relation.choose import layout_of_pairs, stencil_of
from jlayer_py.relation.order import Wrap, ordered
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.layouts import UNROLLED_LINKS, Layout, Zones
from jlayer_py.storage.memory import require_memory


class Rule:
    """How one kind of relation finds its pairs."""

    #: Whether each pair has to be tested, so that other rules should narrow the candidates first.
    tests_pairs = False
    #: If the rule depends only on grid offsets: the offset beyond which its answer is `far`.
    reach: int | None = None
    far = False
    #: Whether all its pairs are those of `same` or `neighbors`.
    local = False

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        """The related pairs among `candidates`."""
        raise NotImplementedError

    def transposed(self) -> "Rule":
        return self

    def wrap(self, ends: Ends) -> Wrap:
        """The axes along which its links are listed by their offsets."""
        return ()

    def layout(self, ends: Ends) -> Layout:
        return ordered(self._layout_by_source(ends), ends.x.shape, self.wrap(ends))

    def _layout_by_source(self, ends: Ends) -> Layout:
        shape, sources = ends.x.shape, ends.y.size
        if self.reach is None:
            return self._layout_by_rows(ends)
        if self.far:
            ends.require_memory(ends.x.size * max(sources - (2 * self.reach + 1) ** len(shape), 0))
        if self.far or shape != ends.y.shape or (len(shape) == 1 and 2 * self.reach > UNROLLED_LINKS):
            return self._layout_by_rows(ends)
        zones = Zones(shape, (self.reach,) * len(shape))
        rows = zones.first_units()
        pairs = self.within(Pairs.whole_rows(rows, sources), ends)
        row, _, length = pairs.runs()
        members = functools.reduce(np.multiply.outer, zones.widths()).ravel()
        links = int(length @ members[zones.of(row)])
        require_memory(links * ends.link_bytes + 32 * int(length.sum()), f"{links:,} links")
        return stencil_of(zones, *pairs.listing(rows))

    def _layout_by_rows(self, ends: Ends) -> Layout:
        return layout_of_pairs(self.within(Pairs.whole_rows(np.arange(ends.x.size), ends.y.size), ends), ends)


class Not(Rule):
    def __init__(self, rule: Rule) -> None:
        self.rule, self.tests_pairs, self.reach, self.far = rule, rule.tests_pairs, rule.reach, not rule.far

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        return candidates - self.rule.within(candidates, ends)

    def transposed(self) -> Rule:
        return Not(self.rule.transposed())

    def __repr__(self) -> str:
        return f"~{self.rule!r}"


class Both(Rule):
    def __init__(self, left: Rule, right: Rule, union: bool) -> None:
        self.rules, self.union = (left, right), union
        self.tests_pairs = left.tests_pairs or right.tests_pairs
        if left.reach is not None and right.reach is not None:
            self.reach = max(left.reach, right.reach)
        self.far = (left.far or right.far) if union else (left.far and right.far)
        self.local = (left.local and right.local) if union else (left.local or right.local)

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        first, second = sorted(self.rules, key=lambda rule: rule.tests_pairs)
        found = first.within(candidates, ends)
        return found | second.within(candidates - found, ends) if self.union else second.within(found, ends)

    def wrap(self, ends: Ends) -> Wrap:
        if self.union and not self.local:
            return ()
        return tuple(map(any, itertools.zip_longest(*(rule.wrap(ends) for rule in self.rules))))

    def transposed(self) -> Rule:
        return Both(self.rules[0].transposed(), self.rules[1].transposed(), self.union)

    def __repr__(self) -> str:
        return f"({self.rules[0]!r} {'|' if self.union else '&'} {self.rules[1]!r})"
