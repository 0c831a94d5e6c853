"""Each pass, on a small piece of IR."""

import types

import numpy as np
import pytest

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import features
from jlayer_py.compiler.guards import Guards
from jlayer_py.compiler.passes import (
    addressing,
    dead_code,
    draws,
    drop_checks,
    hints,
    interchange,
    narrow_lanes,
    prefetch,
    rows,
    runs,
    segments,
    snapshots,
    speculate,
    threads,
)
from jlayer_py.compiler.procedure import Input, Procedure, Snapshot, Sweep
from jlayer_py.storage.layouts import Csr, Runs

FAIL, UNIT, LINK = ir.expr(-1), ir.Var("unit"), ir.Var("link")


class Piece(Procedure):
    """A kernel over `count` units. `a0` stands for a store, or for a layout."""

    def __init__(self, a0=None):
        super().__init__("piece", Guards((a0 or types.SimpleNamespace(size=1),)))
        self.count = self.size_input("count", "count")
        self.sweep = Sweep("a0", self.count, True, UNIT)
        self.small, self.wide, self.real, self.out = (
            self.read_input(name, Input(name, ir.Pointer(dtype)))
            for name, dtype in {"small": "int8", "wide": "int64", "real": "float64", "out": "float64"}.items()
        )

    def loop(self, index, stop=None):
        inner = []
        self.add(ir.Loop(index, ir.expr(0), stop or self.count, inner, over_units=index == UNIT))
        return self.into(inner)

    def wired(self, kind, detail):
        self.wirings[wiring := ir.Wiring("near", "a0", "a0", 1, kind, detail, of_sweep=True)] = None
        return wiring

    def after(self, *steps):
        """Every statement that the passes leave."""
        body = ir.frozen([self.body, ir.Return(ir.FUEL)])
        for step in steps:
            body = step.run(self, body)
            ir.verify(body, [*self.inputs.values(), *(snapshot.old for snapshot in self.sweep.snapshots)])
        return ir.walk(body)


def of_type(kind, nodes):
    return [node for node in nodes if type(node) is kind]


def test_dead_code_goes_but_effects_stay():
    code = Piece()
    unused = code.variable("unused", code.variable("feeds", ir.load(code.wide, 0)) + 1)
    with code.labelled("end") as end, code.if_(code.count > 0):
        asked = code.variable("asked", code.ask(0))
        code.add(ir.Leave(end))
    nodes = code.after(dead_code)
    assert [type(node) for node in nodes] == [ir.If, ir.Assign, ir.Return]
    assert nodes[1].target == asked != unused


def test_a_check_is_dropped_only_where_the_ranges_settle_it():
    code = Piece()
    total = code.variable("total", ir.load(code.small, 0))
    code.add(ir.Check(ir.op("mul_overflows", total, total), FAIL))
    with code.loop(UNIT):
        code.add(kept := ir.Check(ir.op("add_overflows", total, 1), FAIL))
        code.assign(total, total + 1)
    assert [check.bad for check in of_type(ir.Check, code.after(drop_checks))] == [kept.bad]


def test_ranges_take_in_the_paths_that_jump_out_of_a_loop():
    code = Piece()
    with code.labelled("found") as found:
        with code.loop(LINK), code.if_(ir.load(code.wide, LINK) > 0):
            code.assign(answer := code.name("answer"), 1)
            code.add(ir.Leave(found))
        code.assign(answer, 0)
    code.add(ir.Check(answer > 0, FAIL))
    assert len(of_type(ir.Check, code.after(drop_checks, speculate))) == 1


def checked_increment(index_of):
    code = Piece()
    with code.loop(UNIT):
        value = code.variable("value", ir.load(code.wide, UNIT, 3))
        code.add(ir.Check(ir.op("add_overflows", value, 1), FAIL, deferrable=True))
        code.store(code.wide, UNIT, value + ir.load(code.small, index_of(value), 4), 3)
    return of_type(ir.Loop, code.after(speculate))[0]


def test_a_speculative_loop_has_no_checks_and_can_be_undone():
    forward, undo = of_type(ir.For, ir.walk(checked_increment(lambda value: UNIT).before))
    assert "check" not in features(forward.body) and undo.step == ir.expr(-1)


def test_no_check_is_deferred_if_an_address_depends_on_what_it_guards():
    assert not checked_increment(lambda value: value & 1).before


def test_a_sum_of_small_terms_and_small_data_get_narrow_lanes():
    code = Piece()
    total = code.variable("total", 0)
    with code.loop(LINK):
        term = code.variable("term", ir.load(code.small, LINK, 3) * 3)
        code.add(ir.Check(ir.op("add_overflows", total, term), FAIL, deferrable=True))
        code.assign(total, total + term)
    (fast,) = of_type(ir.For, code.after(speculate, narrow_lanes))
    widths = {part.type for node in fast.body for part in node.value.walk() if isinstance(part, ir.Op)}
    assert {ir.NARROW[16], ir.NARROW[32]} <= widths


@pytest.mark.parametrize("always", [True, False])
def test_draws_go_ahead_only_if_every_unit_makes_them(always):
    code = Piece()
    with code.loop(UNIT), code.into(code.place()) if always else code.if_(UNIT > 3):
        code.store(code.out, UNIT, code.variable("drawn", ir.op("draw", 1, 2, gives=ir.FLOAT)))
    (loop,) = of_type(ir.Loop, code.after(draws))
    assert ("draw" in features(loop.before), "draw" in features(loop.body)) == (always, not always)


@pytest.mark.parametrize(("written", "moved"), [(4, True), (3, False)])
def test_an_ordered_sum_runs_ahead_unless_the_call_writes_what_it_reads(written, moved):
    code = Piece()
    with code.loop(UNIT):
        total = code.variable("total", 0.0)
        with code.loop(LINK):
            code.assign(total, total + ir.load(code.real, UNIT * code.count + LINK, 3))
        code.store(code.out, UNIT, total, written)
    assert len(of_type(ir.Loop, code.after(interchange))) == 2 - moved


def summing_links(layout, kind, detail):
    code = Piece(layout)
    wiring = code.wired(kind, detail)
    with code.loop(UNIT), code.loop(LINK, code.variable("links", ir.link("link_count", wiring, UNIT))):
        source = code.variable("source", ir.link("link_source", wiring, UNIT, LINK))
        code.store(code.out, UNIT, ir.load(code.real, source, 3), 4)
    return code


def test_a_loop_over_runs_is_cut_so_that_its_body_reads_no_table():
    layout = Runs(np.array([0, 2]), np.array([0, 5]), np.array([2, 2]), 9)
    for steps, tables in (((runs, addressing), False), ((addressing,), True)):
        inner = of_type(ir.Loop, summing_links(layout, "runs", 2).after(*steps))[1]
        assert ("@1" in ir.listing(inner.body)) == tables and "link_" not in ir.listing([inner])


@pytest.mark.parametrize(("sources", "requests"), [(9, 0), (10**6, 1)])
def test_sources_are_prefetched_only_from_a_large_layer(sources, requests):
    code = summing_links(Csr(np.array([0, 1]), np.array([0]), sources), "index", "int32")
    inner = of_type(ir.Loop, code.after(prefetch, addressing, hints))[1]
    assert len(inner.prefetches) == requests and inner.hint is ir.Hint.SCALAR


def test_walking_by_rows_takes_the_division_out_of_the_loop():
    code = Piece()
    with code.loop(UNIT):
        code.store(code.wide, UNIT, ir.op("coordinate", UNIT, 1, code.count, 7))
    divides = [
        "remainder" in features(of_type(ir.Loop, code.after(step))[0].body) for step in (addressing, rows)
    ]
    assert divides == [True, False]


@pytest.mark.parametrize("changes", [True, False])
def test_only_a_column_that_changes_is_copied(changes):
    code = Piece()
    code.sweep.snapshots = [Snapshot(code.real, ir.Var("old", code.real.type), "a0", changes, False)]
    assert ("copy_bytes" in features(code.after(snapshots))) == changes


@pytest.mark.parametrize("conflict", [None, "a unit writes what others read"])
def test_units_are_claimed_in_chunks_unless_order_matters(conflict):
    code = Piece()
    code.sweep.conflict = conflict
    with code.loop(UNIT):
        code.store(code.out, UNIT, 0.0)
    nodes = code.after(threads, segments)
    assert ("fetch_add" in features(nodes)) == (conflict is None)
    assert not of_type(ir.Loop, nodes) and ir.FUEL in ir.assigned(nodes)
