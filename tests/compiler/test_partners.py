"""`partners` gives the units at the other end of any kind of link."""

import copy
import gc
import pickle
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

from jlayer_py import (
    Layer,
    Links,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    others,
    partners,
    randomly,
    stencil,
    synchronous,
    verified,
)
from jlayer_py.storage.memory import cycles

SHAPE = (4, 40)
each_relation = pytest.mark.parametrize(
    "relation",
    [full, others, neighbors(diagonal=True, wrap=True), neighbors(diagonal=False), randomly(0.02, rng=0)],
)
each_side = pytest.mark.parametrize("apart", [False, True])


@dataclass
class Synapse:
    weight: int = 1


@layer_unit
class Neuron:
    v: int = layer_field()
    w: int = layer_field()
    heard: Links[int] = layer_field()
    out: Links[Synapse] = layer_field()
    inp: Links[Synapse] = layer_field()

    def receive(self, synapse):
        self.v = (self.v + synapse.weight) % 1009

    @layer_method
    def fire(self):
        if self.v % 3 == 0:
            for synapse, target in zip(self.out, partners(self.out)):
                target.receive(synapse)

    @layer_method
    def pull(self):
        self.v = (self.inp.weight @ partners(self.inp).v + self.heard @ partners(self.heard).w) % 1009

    @layer_method
    def mark(self):
        partners(self.heard).w += 1

    @layer_method
    def shout(self):
        partners(self.out).v += 1

    @layer_method
    def of_numbers(self):
        return len(partners(self.heard))


@layer_program
def run(senders, steps):
    for _ in range(steps):
        senders.fire()


def network(relation, apart):
    """Two layers or one layer twice, and the weights with a row for each sender."""
    senders, rng = Layer[Neuron](SHAPE), np.random.default_rng(0)
    targets = Layer[Neuron](SHAPE) if apart else senders
    senders.v, senders.w, targets.v = rng.integers(99, size=(3, *SHAPE))
    senders.out.associate(targets.inp, relation)
    targets.heard.connect(senders.v, relation.T)
    senders.out.weight = rng.integers(1, 9, len(senders.out))
    return senders, targets, senders.out.weight.to_matrix()


def values(senders, targets):
    here = np.array(senders.v).ravel()
    return here, here if targets is senders else np.array(targets.v).ravel()


@each_relation
@each_side
def test_pushing_reaches_the_unit_that_shares_each_cell(engine, four_cores, relation, apart):
    senders, targets, weights = network(relation, apart)
    here, there = values(senders, targets)
    run(senders, 2)
    for unit in [*range(len(senders))] * 2:
        if here[unit] % 3 == 0:
            there[:] = (there + weights[unit]) % 1009
    assert np.array_equal(targets.v.ravel(), there)
    senders.shout()
    targets.mark()
    assert np.array_equal(targets.v.ravel(), there + (weights != 0).sum(0))


@each_relation
@each_side
def test_pulling_reads_the_present_or_the_past(engine, four_cores, relation, apart):
    senders, targets, weights = network(relation, apart)
    (here, there), total = values(senders, targets), weights.T + (weights.T != 0) * senders.w.ravel()
    targets.pull()
    for unit, row in enumerate(total):
        there[unit] = row @ here % 1009
    assert np.array_equal(targets.v.ravel(), there)
    synchronous(targets).pull()
    assert np.array_equal(targets.v.ravel(), total @ here % 1009)


@each_side
def test_a_synchronous_call_cannot_change_a_partner(engine, apart):
    senders, targets, _ = network(others, apart)
    before = np.array(targets.v)
    with pytest.raises(ValueError, match="synchronous"):
        synchronous(senders).shout()
    assert np.array_equal(targets.v, before)


def test_verifying_changes_the_other_layer_once():
    senders, targets, _ = network(full, apart=True)
    before = np.array(targets.v)
    with verified():
        senders.shout()
    assert np.array_equal(targets.v, before + len(senders))


@each_side
@pytest.mark.parametrize("twin", [copy.deepcopy, lambda layers: pickle.loads(pickle.dumps(layers))])
def test_copies_are_each_others_partners(apart, twin):
    senders, targets, _ = network(full, apart)
    senders.shout()
    before, (new_senders, new_targets) = np.array(targets.v), twin((senders, targets))
    new_senders.shout()
    assert partners(new_senders[0, 0].out)[1] is new_targets[0, 1]
    assert np.array_equal(new_targets.v, before + len(senders)) and np.array_equal(targets.v, before)


def test_partners_follow_a_new_association(engine):
    senders, targets, _ = network(full, apart=True)
    senders.shout()
    before, newer = np.array(targets.v), Layer[Neuron](3)
    senders.out.associate(newer.inp, full)
    senders.shout()
    assert newer.v.tolist() == [len(senders)] * 3 and np.array_equal(targets.v, before)


def test_dropped_networks_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(cycles, "MOST_BYTES", 0)
    senders = network(full, apart=True)[0]
    gc.collect()  # makes the layers old, which Python is slow to look at again
    store = weakref.ref(senders._jl_span.store)
    del senders
    network(full, apart=True)
    assert store() is None


def test_only_the_links_of_one_unit_have_partners(engine):
    layer = Layer[Neuron](5)
    layer.heard.connect(layer.v, stencil([1, 1], "wrap"))
    with pytest.raises(TypeError, match="stencil can repeat a pair"):
        layer.of_numbers()
    for value in (layer.heard, [1], layer[0].heard[:], layer[0]):
        with pytest.raises(TypeError, match="Links field of one unit"):
            partners(value)
