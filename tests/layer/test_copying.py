import copy
import pickle
import subprocess
import sys

import cloudpickle
import networkx as nx
import pytest

from jlayer_py import Layer, full, layer_field, layer_unit, nodes, same, shuffled
from tests.layer.units import Cell, chain


def through_read_only_buffers(value):
    buffers = []
    data = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


@pytest.fixture(
    params=[
        pytest.param(copy.deepcopy, id="deepcopy"),
        pytest.param(lambda value: pickle.loads(pickle.dumps(value)), id="pickle"),
        pytest.param(lambda value: pickle.loads(cloudpickle.dumps(value)), id="cloudpickle"),
        pytest.param(through_read_only_buffers, id="buffers"),
    ]
)
def duplicate(request):
    return request.param


def test_a_copy_is_wired_to_itself_and_independent(engine, duplicate):
    layer = chain([1, 1, 1])
    layer.w, layer[0].calls = [4, 5], 6
    twin = duplicate(layer)
    twin.absorb()
    assert type(twin) is type(layer) and (twin.w.tolist(), twin[0].calls) == ([4, 5], 6)
    assert (twin.x.tolist(), layer.x.tolist()) == ([1, 2, 3], [1, 1, 1])


def test_layers_copied_together_stay_connected(duplicate):
    a, b = Layer[Cell](2), Layer[Cell](2)
    a.near.connect(b.x, same)
    b.near.connect(a.x, full)
    a2, b2 = duplicate((a, b))
    b2.x = [1, 2]
    a2.absorb()
    b2.absorb()
    assert (b2.x.tolist(), a.x.tolist(), b.x.tolist()) == ([4, 5], [0, 0], [0, 0])


def test_associated_cells_stay_shared(duplicate):
    a, b = Layer[Cell](2), Layer[Cell](3)
    a.near.associate(b.near, full)
    a2, b2 = duplicate([a, b])
    a2[1].near[2] = 7
    assert (list(b2[2].near), list(b[2].near)) == ([0, 7], [0, 0])


def test_units_selections_and_fields_follow_their_layer(duplicate):
    units = [Cell(), Cell(), Cell()]
    layer = Layer[Cell](units)
    units2, x, selection, layer2 = duplicate((units, layer.x, layer[1:], layer))
    selection.bump()
    assert layer2[2] is units2[2] and units2[2].x == 1
    assert (x.tolist(), layer.x.tolist()) == ([0, 1, 1], [0, 0, 0])


def test_a_shuffled_copy_goes_on_with_the_same_orders(duplicate):
    selection = shuffled(chain([1] * 8), 3)
    twin = duplicate(selection)
    selection.absorb()
    twin.absorb()
    assert twin.x.tolist() == selection.x.tolist()


def test_a_method_that_has_run_can_be_sent(duplicate):
    layer = chain([1, 2])
    layer.bump()
    assert duplicate(layer.bump)().tolist() == [3, 4]
    assert layer.x.tolist() == [2, 3]


@layer_unit
class Person:
    friend: object = layer_field()


class Crowd(Layer[Person]):
    pass


def test_labels_objects_and_the_wrappers_subclass_are_kept(duplicate):
    layer = Crowd(nx.path_graph("ab"))
    layer[0].friend = layer[1]
    twin = duplicate(layer)
    assert type(twin) is Crowd and nodes(twin) == ["a", "b"] and twin[0].friend is twin[1]


SENDER = """
import sys
from dataclasses import dataclass
from enum import IntEnum
import cloudpickle
from jlayer_py import *

class Phase(IntEnum):
    ON = 1

@dataclass
class Signal:
    level: int
    phase: Phase = Phase.ON

def double(x):
    return 2 * x

@layer_unit
class Unit:
    signal: Signal = layer_field(default=Signal(3))
    near: Links[Signal] = layer_field()
    out: Links[Signal] = layer_field()

    @layer_method(compile=True)
    def total(self):
        return double(sum(s.level for s in self.near))

layer = Layer[Unit](3)
layer.near.connect(layer.signal, others)
layer.total()
sys.stdout.buffer.write(cloudpickle.dumps((layer, Layer[Unit], layer.total)))
"""


def test_a_class_from_a_script_travels_with_its_layer(tmp_path):
    script = tmp_path / "sender.py"
    script.write_text(SENDER)
    data = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, check=True).stdout
    script.unlink()
    layer, wrapper, total = pickle.loads(data)
    assert layer.total().tolist() == total().tolist() == [12, 12, 12]
    fresh = wrapper(2)
    fresh.near.associate(fresh.out, full)
    assert fresh.total().tolist() == [0, 0] and fresh[0].out[0].phase.name == "ON"
