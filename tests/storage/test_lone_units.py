import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

from jlayer_py import Int8, Layer, Links, NotConnectedError, Vector, layer_field, layer_method, layer_unit


@layer_unit
class Unit:
    x: Int8 = layer_field(default=1)
    w: Vector[float] = layer_field(size=2, default=0.5)
    ix: tuple[int, ...] = layer_field(is_index=True)
    inputs: Links[int] = layer_field()

    @layer_field
    def twice(self) -> int:
        return 2 * self.x

    @layer_field
    def row(self) -> Int8:
        return self.ix[0]

    @property
    def half(self):
        return self.x / 2

    @half.setter
    def half(self, value):
        self.x = 2 * value

    @layer_method
    def grow(self):
        self.x += 1
        self.w *= self.x
        return self.w.sum()


def test_keywords_set_fields_before_the_bodies_run():
    assert repr(Unit(x=4, w=[1, 2])) == "Unit(x=4, w=[1.0, 2.0], twice=8)"
    assert Unit(twice=3, row=5).twice == 3
    with pytest.raises(TypeError, match="Unit has no field 'y'"):
        Unit(y=1)


def test_a_unit_behaves_alike_alone_and_in_a_layer(engine):
    alone, layer = Unit(), Layer[Unit](2)
    assert alone.grow() == layer.grow()[0] == 2.0
    assert alone.grow() == layer[1].grow() == 6.0


@pytest.mark.parametrize("make", [Unit, lambda: Layer[Unit](1)[0]], ids=["lone", "in a layer"])
def test_only_declared_names_can_be_assigned(make):
    unit = make()
    unit.half = 3
    assert unit.x == 6
    with pytest.raises(AttributeError, match="Unit has no field 'y'"):
        unit.y = 1
    with pytest.raises(AttributeError, match="read-only"):
        unit.ix = (1,)
    with pytest.raises(NotConnectedError, match="Unit.inputs was never connected"):
        len(unit.inputs)


def test_a_start_that_needs_the_index_waits_for_a_layer():
    units = [Unit(), Unit(row=9), Unit(), Unit()]
    with pytest.raises(OverflowError):
        units[2].row = 300
    units[3] = copy.copy(units[2])
    for name in ("ix", "row"):
        with pytest.raises(AttributeError, match="index"):
            getattr(units[2], name)
    assert Layer[Unit](units).row.tolist() == [0, 9, 2, 3]


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda unit: pickle.loads(pickle.dumps(unit))]
)
@pytest.mark.parametrize("make", [Unit, lambda: Layer[Unit](2)[1]], ids=["lone", "in a layer"])
def test_a_copy_of_a_unit_is_independent(make, duplicate):
    unit = make()
    unit.x = 3
    twin = duplicate(unit)
    twin.grow()
    assert (unit.x, list(unit.w), twin.x, list(twin.w)) == (3, [0.5, 0.5], 4, [2, 2])


@pytest.mark.parametrize("container", [list, np.array], ids=["lists", "object array"])
def test_wrapped_units_stay_live(engine, container):
    units = [[Unit(x=3 * i + j) for j in range(3)] for i in range(2)]
    layer = Layer[Unit](container(units))
    layer.grow()
    units[0][1].x = 50
    assert layer.x.tolist() == [[1, 50, 3], [4, 5, 6]]
    assert layer[1, 2] is units[1][2] and units[1][2].ix == (1, 2) and list(units[1][2].w) == [3, 3]


@layer_unit
class Child(Unit):
    pass


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda unit: [[unit, Unit()], [Unit()]], ValueError, "ragged"),
        (lambda unit: [unit, [Unit()]], ValueError, "ragged"),
        (lambda unit: [unit, Child()], TypeError, r"at \(1,\) has type Child"),
        (lambda unit: [unit, unit], ValueError, "listed twice"),
        (lambda unit: [unit, Layer[Unit](1)[0]], ValueError, "already in a layer"),
        (lambda unit: [unit, *(Unit() for _ in range(128))], OverflowError, "128 does not fit"),
    ],
)
def test_a_refused_list_leaves_its_units_free(make, error, words):
    unit = Unit(x=7)
    with pytest.raises(error, match=words):
        Layer[Unit](make(unit))
    assert Layer[Unit]([unit]).x.tolist() == [7]


def test_a_layer_makes_each_unit_whole_before_the_next():
    ticket = itertools.count()

    @layer_unit
    class Own:
        first: int = layer_field(default_factory=ticket.__next__)
        second: int = layer_field()

        def __init__(self, extra=0):
            self.second = next(ticket) + extra

    layer = Layer[Own](2)
    assert (layer.first.tolist(), layer.second.tolist()) == ([0, 2], [1, 3])
    assert repr(Own(10)) == "Own(first=4, second=15)"
    assert str(inspect.signature(Own)) == "(extra=0)"


def test_an_init_that_needs_arguments_asks_for_a_list_of_units():
    @layer_unit
    class Own(Unit):
        def __init__(self, level):
            super().__init__(x=level)

    with pytest.raises(TypeError, match="'level'. Make the units yourself"):
        Layer[Own](2)
    assert Layer[Own]([Own(4), Own(5)]).x.tolist() == [4, 5]
