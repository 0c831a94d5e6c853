"""A value means the same when it is loaded as it did when it was saved."""

import datetime
import enum
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from jlayer_py import Layer, Links, Vector, full, layer_field, layer_unit, load, save
from tests.compiler.support import python
from tests.saving import torus

DATA = Path(__file__).parent.parent / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.npz"


def assert_each_value_is_on_its_pair(layers):
    for layer in layers.values():
        assert layer.number.ravel().tolist() == list(range(len(layer)))
        pairs = layer.near.to_matrix() * np.add.outer(100 * np.arange(len(layer)), np.arange(len(layer)))
        assert np.array_equal(layer.inp.gain.to_matrix(), pairs.T / 4)
        for unit in layer:
            expected = [100 * unit.number + source for source in unit.near]
            assert list(unit.weight) == [synapse.pair for synapse in unit.out] == expected
            assert {synapse.pair % 100 for synapse in unit.inp} == {unit.number}


def by_matrices():
    return torus.build(**{name: layer.near.to_matrix() for name, layer in torus.build().items()})


@pytest.mark.parametrize("build", [torus.build, by_matrices])
@pytest.mark.parametrize("version", [1, 2])
def test_a_torus_of_every_version_loads_each_value_on_its_pair(version, build):
    load(DATA / f"torus_version_{version}.npz", **(layers := build()))
    assert_each_value_is_on_its_pair(layers)


def test_values_keep_their_pairs_through_another_order_of_links(path):
    save(path, **torus.filled())
    load(path, **(between := by_matrices()))
    save(path, **between)
    load(path, **(layers := torus.build()))
    assert_each_value_is_on_its_pair(layers)


def people(names, per="a"):
    State = enum.IntEnum("State", list(names), start=0)

    @dataclass
    class Visit:
        state: State = State(0)

    @layer_unit
    class Person:
        state: State = layer_field()
        past: Vector[State] = layer_field(size=2)
        visit: Visit = layer_field()
        x: float = layer_field()
        a: Links[float] = layer_field()
        b: Links[float] = layer_field()
        out: Links[State] = layer_field()
        inp: Links[State] = layer_field()
        w: Vector[float] = layer_field(per=per)

    layer = Layer[Person](2)
    layer.a.connect(layer.x, [[0, 0], [1, 0]])
    layer.b.connect(layer.x, [[0, 1], [0, 0]])
    layer.out.associate(layer.inp, full)
    return layer


def test_an_enum_loads_by_name(path):
    old = people("SIR")
    old.state = old.past = old.visit.state = [1, 2]
    old.out = [0, 1, 2, 1]
    save(path, net=old)
    load(path, net=(new := people("REIS")))
    members = [new[0].state, new[1].state, *new[0].past, new[1].visit.state, *new[0].out, *new[1].out]
    assert "".join(member.name for member in members) == "IRIRRSIRI"


def test_a_member_that_has_gone_is_refused_only_if_a_unit_holds_it(path):
    old = people("SIR")
    old.state = 1
    save(path, net=old)
    load(path, net=(new := people("IS")))
    assert new[0].state.name == "I"
    with pytest.raises(ValueError, match="net.state holds I, which is not one State here"):
        load(path, net=(new := people("SER")))
    assert not new.state.any()


def test_weights_that_have_moved_to_other_links_are_refused(path):
    save(path, net=people("SIR"))
    with pytest.raises(ValueError, match="net.w belongs to the links a in the file, but to b here"):
        load(path, net=people("SIR", per="b"))


@dataclass(frozen=True)
class Town:
    name: str
    roads: frozenset = frozenset("nsew")


class Named:
    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return f"Named({self.name})"


@layer_unit
class Spot:
    x: float = layer_field()


def spots(labels):
    return Layer[Spot](nx.empty_graph(labels))


@pytest.mark.parametrize(
    "label",
    [
        Town,
        Named,
        Path,
        lambda name: datetime.date(2020, 1, ord(name) - 96),
        enum.Enum("E", "a b").__getitem__,
    ],
)
def test_nodes_of_any_type_must_be_in_the_same_order(path, label):
    save(path, net=spots(map(label, "ab")))
    load(path, net=spots(map(label, "ab")))
    with pytest.raises(ValueError, match="the nodes of net"):
        load(path, net=spots(map(label, "ba")))


def test_labels_match_in_another_process(path):
    old = spots([Town("a"), object()])
    old.x = 3
    save(path, net=old)
    code = "import sys; from tests.saving.test_meanings import *; net = spots([Town('a'), object()])"
    code += "; load(sys.argv[1], net=net); print(net.x)"
    assert python("-c", code, path, PYTHONHASHSEED=1) == "[3. 3.]"


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_a_generator_resumes_exactly(path, bits):
    rng, resumed = np.random.Generator(bits(1)), np.random.Generator(bits(2))
    rng.integers(5)
    save(path, net=spots("ab"), rng=rng)
    load(path, net=spots("ab"), rng=resumed)
    assert resumed.integers(1000, size=9).tolist() == rng.integers(1000, size=9).tolist()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, r"generators \['rng'\], but \[\]"),
        ({"rng": np.random.Generator(np.random.SFC64())}, "from PCG64 in"),
    ],
)
def test_other_generators_are_refused_and_nothing_changes(path, given, words):
    old, new = spots("ab"), spots("ab")
    old.x = 1
    save(path, net=old, rng=np.random.default_rng(0))
    with pytest.raises(ValueError, match=words):
        load(path, net=new, **given)
    assert not new.x.any()
