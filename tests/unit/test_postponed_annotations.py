from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar

import pytest

from jlayer_py import Int8, Layer, LayerParam, Links, Vector, layer_field, layer_method, layer_unit, others

if TYPE_CHECKING:
    import networkx as nx

Rate = LayerParam[float]


class Weighted:
    inputs: Links[Int8] = layer_field()
    weights: Vector[float] = layer_field(per="inputs", default=0.5)


def test_local_types_and_the_class_itself_are_found(engine):
    class Phase(IntEnum):
        ON = 1
        OFF = 2

    @dataclass
    class Signal:
        phase: Phase = Phase.OFF
        level: Int8 = 3

    @layer_unit
    class Cell:
        scale: ClassVar[int] = 2
        signal: Signal = layer_field()
        near: Links[Cell] = layer_field()

        @layer_method
        def total(self, rate: Rate) -> float:
            return rate * self.scale * sum(cell.signal.level for cell in self.near)

        @layer_method
        def read(self) -> Signal:
            return self.signal

    layer = Layer[Cell](3)
    layer.near.connect(layer, others)
    assert layer.total([1, 2, 3]).tolist() == [12, 24, 36]
    assert layer[0].signal.phase is Phase.OFF
    assert layer.read().phase.tolist() == [2, 2, 2]


def test_types_that_exist_only_for_the_checker_make_object_fields():
    @layer_unit
    class Unit:
        graph: nx.Graph | None = None
        shared: ClassVar[nx.Graph] = None
        home: Layer[Unit] | None = None

        @layer_method(compile=False)
        def attach(self, graph: nx.Graph):
            self.graph = graph

    layer = Layer[Unit](1)
    layer.attach("anything")
    assert (layer[0].graph, layer[0].home) == ("anything", None)
    with pytest.raises(AttributeError, match="belongs to the class"):
        layer[0].shared = 1


def test_a_library_type_that_was_not_imported_is_refused():
    with pytest.raises(TypeError, match="Unit.x: .*Int16 is not defined; import it from jlayer_py"):

        @layer_unit
        class Unit:
            x: Int16 = 0  # noqa: F821


def test_a_field_may_share_its_name_with_a_type():
    @layer_unit
    class Unit:
        float: float = layer_field(default=0.5)
        y: float = layer_field(default=1)

    assert Layer[Unit](2).y.dtype == float


def test_a_mixin_reads_annotations_in_its_own_module():
    scope = {"Weighted": Weighted, "layer_unit": layer_unit, "__name__": "elsewhere"}
    exec("@layer_unit\nclass Unit(Weighted): pass", scope)
    assert repr(Layer[scope["Unit"]](1).weights) == "<Unit.weights: not connected>"
