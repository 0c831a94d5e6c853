"""The check can fail: a fault planted in each part of the compiler is found by generated methods."""

import ast
import dataclasses
import itertools
import re

import numpy as np
import pytest

from jlayer_py.compiler import passes
from jlayer_py.compiler.analysis import effects, ranges
from jlayer_py.compiler.frontend.emit import scalars
from jlayer_py.compiler.frontend.lower import operators
from jlayer_py.compiler.passes import speculate
from jlayer_py.compiler.passes.simd import control
from jlayer_py.compiler.runtime import pool
from jlayer_py.storage import independence
from tests.compiler.support import passes_without
from tests.generated.case import Case
from tests.generated.check import Fault, check
from tests.generated.strategies import stream


def first_fault(pattern, features=(), **changes):
    """The first fault among the short generated methods that use what `pattern` matches."""
    for case in itertools.islice(stream(0, features), 300):
        if len(case.body) < 400 and re.search(pattern, case.text):
            try:
                check(dataclasses.replace(case, **changes))
            except Fault as fault:
                return fault.kind
    pytest.fail("the planted fault was not found")


def test_a_wrong_operator_in_the_lowering_is_found(monkeypatch):
    monkeypatch.setitem(operators.SYMBOLS, ast.FloorDiv, "%")
    assert first_fault(r"self\.\w = .* // ").startswith("compiled")


def test_a_range_that_forgets_negative_numbers_is_found(monkeypatch):
    bounds = scalars._bounds

    def never_negative(op, a, b):
        return tuple(max(bound, type(bound)(0)) for bound in bounds(op, a, b))

    monkeypatch.setattr(scalars, "_bounds", never_negative)
    assert first_fault(r"-= .*self|abs\(\(.* - |- [\w.]+\) (%|//)").startswith("compiled")


def test_a_pass_that_takes_narrow_fields_to_be_positive_is_found(monkeypatch):
    of_element = ranges._of_element
    monkeypatch.setattr(ranges, "_of_element", lambda pointer: (0, of_element(pointer)[1]))
    assert first_fault(r"self\.[abc] [<>]|abs\(self\.[abc]|self\.[abc] [-*]").startswith("compiled")


def test_a_range_that_hides_an_overflow_is_found(monkeypatch):
    monkeypatch.setattr(scalars, "_exact", lambda fn, op, a, b: scalars.plain(op, a, b))
    assert first_fault(r"(?s)a: int.*b: int.*\n {8}t [*+]= [^\n]*self\.[ab]").startswith("compiled")


def test_an_order_proof_that_ignores_reads_is_found(monkeypatch):
    conflict = effects.conflict

    def writes_only(accesses, distinct):
        return conflict([access for access in accesses if access.write], distinct)

    monkeypatch.setattr(effects, "conflict", writes_only)
    # On one thread no race can show, so this is found without luck.
    monkeypatch.setattr(pool, "cores", lambda: 1)
    assert re.match("order proof|compiled", first_fault(r"self\.a = .*self\.near", ["near", "ilinks"]))


def test_a_speculative_loop_that_is_not_undone_is_found(monkeypatch):
    prepare = speculate._prepare_undo
    monkeypatch.setattr(speculate, "_prepare_undo", lambda *given: (prepare(*given)[0], ()))
    monkeypatch.setattr(passes, "in_order", passes_without("lanes"))
    case = Case("self.b += 1\nself.c = self.a * 3", types={"b": "Int32"}, shape=(1100,))
    with pytest.raises(Fault, match="compiled"):
        check(case)


IN_LANES = {"shape": (9, 40), "selection": "whole", "order": "plain", "seed": 1}


def test_lanes_that_assign_without_their_mask_are_found(monkeypatch):
    assign = control.Vectoriser._assign

    def to_every_lane(self, target, code):
        masked, self.divergence.masked = self.divergence.masked, set()
        assign(self, target, code)
        self.divergence.masked = masked

    monkeypatch.setattr(control.Vectoriser, "_assign", to_every_lane)
    assert first_fault(r"if .*self.*:\n +[tz] .?= ", **IN_LANES).startswith("compiled")


def test_lanes_that_store_without_their_mask_are_found(monkeypatch):
    under = control.Vectoriser._under
    monkeypatch.setattr(control.Vectoriser, "_under", lambda self, _, *given: under(self, self.fresh, *given))
    assert first_fault(r"if .*self.*:\n +self\.\w .?= ", **IN_LANES).startswith("compiled")


def test_lanes_that_give_up_without_undoing_are_found(monkeypatch):
    monkeypatch.setattr(control.Vectoriser, "undo", lambda self: None)
    assert first_fault(r"(?s)self\.[abxy] [-+*]= .*self\.[ab] .?= ", **IN_LANES).startswith("compiled")


READS_NEIGHBOURS = r"self\.a = .*self\.near", ["near", "ilinks"]


def test_a_proof_that_overlooks_the_edge_of_an_odd_torus_is_found(monkeypatch):
    steps = independence._steps

    def without_wrapping(*given):
        return ((units[near], to[near]) for units, to in steps(*given) for near in [abs(to - units) < 2])

    monkeypatch.setattr(independence, "_steps", without_wrapping)
    ring = {"shape": (37,), "source": None, "relation": "torus", "selection": "black", "order": "plain"}
    assert re.match("order proof|compiled", first_fault(*READS_NEIGHBOURS, **ring))


def test_parts_that_are_cut_in_the_wrong_place_are_found(monkeypatch):
    cuts = independence.cuts
    monkeypatch.setattr(independence, "cuts", lambda *given: np.arange(2, cuts(*given)[-1] + 4, 2))
    replicas = {
        "shape": (80, 4),
        "source": None,
        "relation": "replicas",
        "selection": "whole",
        "order": "plain",
    }
    assert first_fault(*READS_NEIGHBOURS, **replicas, seed=1).startswith("compiled")
