"""The rule behind every relation, and the ways to combine rules."""

import dataclasses
import itertools

import numpy as np

from jlayer_py.relation.choose import by_source, layout_of_listing, layout_of_pairs
from jlayer_py.relation.offsets import layout_of_offsets
from jlayer_py.relation.order import Wrap, ordered
from jlayer_py.relation.pairs import Ends, Pairs
from jlayer_py.storage.layouts import UNROLLED_LINKS, Csr, Layout
from jlayer_py.storage.store import Copies


class Rule:
    """How one kind of relation finds its pairs."""

    #: Whether each pair has to be tested, so that other rules should narrow the candidates first.
    tests_pairs = False
    #: If the rule depends only on grid offsets: the offset beyond which its answer is `far`.
    reach: int | None = None
    far = False
    #: Whether all its pairs are those of `same` or `neighbors`.
    local = False
    #: The mode of a stencil. That is a list of links and not a set of pairs, so it has only a `layout`.
    mode: str | None = None
    #: Set if it is replicated, so that no pair joins two places on the first axis.
    copies: Copies | None = None

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        """The related pairs among `candidates`."""
        raise NotImplementedError

    def offsets(self, ends: Ends) -> np.ndarray:
        """If it has a `reach`, between layers of one shape: the offsets at which its answer is not `far`."""
        raise NotImplementedError

    def transposed(self) -> "Rule":
        return self

    def wrap(self, ends: Ends) -> Wrap:
        """The axes along which its links are listed by their offsets."""
        return ()

    def layout(self, ends: Ends) -> Layout:
        shape, sources, wrap = ends.x.shape, ends.y.size, self.wrap(ends)
        if self.reach is not None and self.far:
            ends.require_memory(ends.x.size * max(sources - (2 * self.reach + 1) ** len(shape), 0))
        elif self.reach is not None and shape == ends.y.shape:
            # A wide band along one axis is better held as runs.
            if len(shape) > 1 or 2 * self.reach <= UNROLLED_LINKS:
                layout = layout_of_offsets(self.offsets(ends), shape, wrap)
                ends.require_memory(layout.total)
                return layout
        pairs = self.within(Pairs.whole_rows(np.arange(ends.x.size), sources), ends)
        return ordered(layout_of_pairs(pairs, ends), shape, wrap)


class Listing(Rule):
    """A rule that lists all its pairs, whichever of them are asked for."""

    def listing(self, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        """Where each unit's sources start, and those sources in ascending order, as in a CSR matrix."""
        raise NotImplementedError

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        ptr, index = self.listing(ends)
        return candidates & Pairs.listed(np.repeat(np.arange(ends.x.size), np.diff(ptr)), index, ends.y.size)

    def layout(self, ends: Ends) -> Layout:
        return layout_of_listing(*self.listing(ends), ends)

    def transposed(self) -> Rule:
        return _Transposed(self)


class _Transposed(Listing):
    def __init__(self, rule: Listing) -> None:
        self.rule, self.copies = rule, rule.copies

    def listing(self, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
        ptr, index = self.rule.listing(dataclasses.replace(ends, x=ends.y, y=ends.x))
        return by_source(Csr(ptr, index, ends.x.size))[:2]

    def transposed(self) -> Rule:
        return self.rule

    def __repr__(self) -> str:
        return f"{self.rule!r}.T"


class Not(Rule):
    def __init__(self, rule: Rule) -> None:
        self.rule, self.tests_pairs, self.reach, self.far = rule, rule.tests_pairs, rule.reach, not rule.far

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        return candidates - self.rule.within(candidates, ends)

    def offsets(self, ends: Ends) -> np.ndarray:
        return self.rule.offsets(ends)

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
        confined = (rule.copies or (rule.reach == 0 and not rule.far) for rule in self.rules)
        if (left.copies or right.copies) and (not union or all(confined)):
            self.copies = Copies.UNLIKE

    def within(self, candidates: Pairs, ends: Ends) -> Pairs:
        first, second = sorted(self.rules, key=lambda rule: rule.tests_pairs)
        found = first.within(candidates, ends)
        return found | second.within(candidates - found, ends) if self.union else second.within(found, ends)

    def offsets(self, ends: Ends) -> np.ndarray:
        sets = [rule.offsets(ends) for rule in self.rules]
        keys = np.sort(np.concatenate(sets))
        keys = keys[np.diff(keys, prepend=-1) != 0]
        left, right = (np.isin(keys, own, True) != rule.far for rule, own in zip(self.rules, sets))
        return keys[(left | right if self.union else left & right) != self.far]

    def wrap(self, ends: Ends) -> Wrap:
        if self.union and not self.local:
            return ()
        return tuple(map(any, itertools.zip_longest(*(rule.wrap(ends) for rule in self.rules))))

    def transposed(self) -> Rule:
        return Both(self.rules[0].transposed(), self.rules[1].transposed(), self.union)

    def __repr__(self) -> str:
        return f"({self.rules[0]!r} {'|' if self.union else '&'} {self.rules[1]!r})"
