"""`self.near.x` is the vector of one field of the linked units or records."""

import dataclasses
import enum

import numpy as np
import pytest

from jlayer_py import (
    Int8,
    InterpretedWarning,
    Layer,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    randomly,
    synchronous,
)

RELATIONS = [others, neighbors(diagonal=True, wrap=True), randomly(0.03, rng=0)]


class Mood(enum.IntEnum):
    CALM = 0
    WILD = 1


@dataclasses.dataclass
class Synapse:
    weight: float = 1.0
    delay: Int8 = 1


@dataclasses.dataclass(frozen=True)
class Fixed:
    level: int = 0


@layer_unit
class Cell:
    x: int = layer_field()
    mood: Mood = layer_field()
    size: int = layer_field()
    count: int = layer_field()
    pair: Vector[int] = layer_field(size=2)
    fixed: Fixed = layer_field()
    near: Links["Cell"] = layer_field()
    heard: Links[Fixed] = layer_field()
    out: Links[Synapse] = layer_field()
    inp: Links[Synapse] = layer_field()

    @layer_method
    def gather(self):
        self.x = (self.near.x.sum() + (self.near.mood == Mood.WILD).sum() + sum(self.heard.level)) % 1000

    @layer_method
    def push(self):
        before = self.near.x
        self.near.x = self.near.x[::-1]
        self.near.x += 1
        return before @ self.near.x

    @layer_method
    def learn(self, rate):
        self.out.weight += rate * self.near.x

    @layer_method
    def drive(self):
        return self.inp.weight @ self.inp.delay

    @layer_method
    def wait(self, delay):
        self.out.delay = delay

    @layer_method
    def poke(self):
        self.near.x[0] = 1

    @layer_method
    def thaw(self):
        self.heard.level = 1

    @layer_method
    def sizes(self):
        return self.near.size.sum()

    @layer_method
    def counts(self):
        return self.near.count.sum()

    @layer_method
    def pairs(self):
        return self.near.pair.sum()


def cells(relation):
    layer, rng = Layer[Cell]((3, 24)), np.random.default_rng(0)
    layer.x, layer.fixed.level = rng.integers(99, size=(2, 3, 24))
    layer.mood = rng.integers(2, size=(3, 24))
    layer.near.connect(layer, relation)
    layer.heard.connect(layer.fixed, relation)
    layer.out.associate(layer.inp, relation)
    return layer, layer.near.to_matrix()


@pytest.mark.parametrize("relation", RELATIONS)
def test_reading_sees_the_present_or_the_past(engine, relation):
    layer, links = cells(relation)
    x, rest = np.array(layer.x).ravel(), links @ (layer.mood + layer.fixed.level).ravel()
    layer.gather()
    for unit, row in enumerate(links):
        x[unit] = (row @ x + rest[unit]) % 1000
    assert np.array_equal(layer.x.ravel(), x)
    synchronous(layer).gather()
    assert np.array_equal(layer.x.ravel(), (links @ x + rest) % 1000)


@pytest.mark.parametrize("relation", RELATIONS)
def test_assigning_writes_through_and_a_name_keeps_its_values(engine, relation):
    layer, _ = cells(relation)
    x, results = np.array(layer.x).ravel(), []
    for unit in (units := list(layer)):
        sources = np.array([units.index(other) for other in unit.near], int)
        before = x[sources]
        x[sources] = before[::-1] + 1
        results.append(before @ x[sources])
    assert layer.push().ravel().tolist() == results and np.array_equal(layer.x.ravel(), x)


@pytest.mark.parametrize("relation", RELATIONS)
def test_members_of_cells_reach_the_other_end(engine, relation):
    layer, links = cells(relation)
    layer.learn(0.5)
    layer.wait(3)
    assert np.array_equal(layer.drive().ravel(), 3 * (links * (1 + 0.5 * layer.x.ravel())).sum(0))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda layer: layer.sizes(), AttributeError, "vectors have an attribute of that name"),
        (lambda layer: layer.counts(), AttributeError, r"other.count for other in self.near"),
        (lambda layer: layer.pairs(), AttributeError, "Cell.pair is not one number"),
        (lambda layer: layer.thaw(), dataclasses.FrozenInstanceError, "level"),
        (lambda layer: layer.wait(300), OverflowError, "Int8"),
        (lambda layer: synchronous(layer).push(), ValueError, "synchronous"),
    ],
)
def test_misuse_is_named_and_changes_nothing(engine, call, error, message):
    layer, _ = cells(others)
    x = np.array(layer.x)
    with pytest.raises(error, match=message):
        call(layer)
    assert np.array_equal(layer.x, x) and (layer.out.delay == 1).all()


def test_the_vector_is_a_read_only_snapshot():
    layer, _ = cells(others)
    with pytest.warns(InterpretedWarning), pytest.raises(ValueError, match="read-only"):
        layer.poke()


def test_links_are_still_a_sequence():
    layer, _ = cells(others)
    assert layer[0, 0].near.index(layer[0, 2]) == 1 and not hasattr(layer[0, 0].near, "missing")
