"""A seeded slice of the campaign that `./run -m tests.generated` runs at length."""

import collections
import dataclasses
import itertools
import os

import pytest

from jlayer_py.compiler import passes
from tests.compiler.support import OPTIONAL_PASSES, passes_without
from tests.generated.case import Case
from tests.generated.check import Fault, check
from tests.generated.shrink import shrink
from tests.generated.strategies import sharing_cases, stream
from tests.generated.worker import Worker


def checked(cases):
    totals = collections.Counter()
    for case in cases:
        try:
            totals += check(case)
        except Fault as fault:
            fault.add_note(f"{case.text}\n{case!r}")
            raise
    return totals


def test_both_engines_agree_with_the_plain_loop():
    totals = checked(itertools.islice(stream(0), 40))
    assert totals["calls that ran to the end"] > 2 * totals["calls that raised"] > 0
    assert totals["calls left undecided"] < 20
    assert totals["order proofs"]
    assert totals["fallbacks"] <= 2, totals


@pytest.mark.parametrize(
    "features, layer, counted",
    [
        (["luck", "on", "ok"], {"shape": (300,)}, "methods in lanes"),
        (
            ["near", "ilinks", "luck"],
            {"shape": (6, 70), "relation": "grid4", "selection": "black"},
            "methods in lanes",
        ),
        (["peers", "through"], {"shape": (70, 3), "relation": "replicas"}, "proofs of independent parts"),
    ],
    ids=["streams", "a checkerboard", "replicas"],
)
def test_they_agree_in_lanes_and_in_parts(features, layer, counted):
    usual = {"source": None, "selection": "whole", "order": "plain", "seed": 1}
    suited = (case for case in stream(1, features) if features[0] in case.names and not case.script)
    totals = checked(dataclasses.replace(case, **usual | layer) for case in itertools.islice(suited, 6))
    assert totals[counted] >= 2, totals


#: For each layout of links: a relation that gives it, and the links that must be used to meet it.
LAYOUTS = {
    "contiguous": ("others", "peers"),
    "grid": ("torus", "peers"),
    "CSR": ("sparse", "peers"),
    "strided": ("full", "inp"),
}


@pytest.mark.parametrize("seed", range(6))
def test_the_engines_agree_where_values_share_memory_and_change_type(seed):
    totals = checked(itertools.islice(sharing_cases(seed), 28))
    assert totals["calls that ran to the end"] > 3 * totals["calls that raised"]
    assert totals["programs"] >= 10 and totals["fallbacks"] <= 12, totals


@pytest.mark.parametrize("layout", LAYOUTS)
def test_they_agree_on_each_layout_of_links(layout):
    relation, links = LAYOUTS[layout]
    suited = (case for case in sharing_cases(layout) if case.relation == relation and links in case.names)
    totals = checked(itertools.islice(suited, 5))
    assert totals[f"links: {layout}"] > totals["fallbacks"]


@pytest.mark.parametrize("name", [*OPTIONAL_PASSES, "all"])
def test_they_agree_with_a_pass_switched_off(monkeypatch, name):
    monkeypatch.setattr(passes, "in_order", passes_without(name))
    totals = checked([*itertools.islice(stream(name), 5), *itertools.islice(sharing_cases(name), 4)])
    assert totals["calls that ran to the end"] > 0


def test_a_failing_case_is_cut_down_to_its_cause():
    case = Case("t = self.b + 2\nif t > 0:\n    self.a = abs(t * (self.a // 3))\nreturn t", shape=(300,))
    smallest = shrink(case, lambda smaller: "self.a // 3" in smaller.body and "self.a =" in smaller.body, 60)
    assert smallest == Case("self.a = self.a // 3")


class _Fatal:
    def __reduce__(self):
        return os._exit, (7,)


def test_a_campaign_outlives_a_crash():
    worker = Worker()
    assert worker.check(_Fatal()) == ("crash", "the process ended with status 7")
    assert worker.process is None
