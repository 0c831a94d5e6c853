import gc
import sys
import weakref

import numpy as np
import pytest

from jlayer_py import Layer, NotConnectedError, full, layer_field, layer_method, layer_unit
from tests.layer.units import Cell, chain, grid


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        (3, (3,)),
        (np.int32(3), (3,)),
        ([2, 3], (2, 3)),
        (np.array([2, 3]), (2, 3)),
        ((2, 1, 2, 2), (2, 1, 2, 2)),
    ],
)
def test_a_shape_is_given_as_in_numpy(source, shape):
    layer = Layer[Cell](source)
    assert layer.shape == layer.x.shape == shape
    assert [cell.ix for cell in layer] == list(np.ndindex(shape))
    assert list(reversed(layer)) == list(layer)[::-1] and len(layer) == np.prod(shape)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ([0], ValueError, "at least 1"),
        ([()], ValueError, "one or more sizes"),
        ([(3, -1)], ValueError, r"got \(3, -1\)"),
        ([[[]]], ValueError, "at least 1"),
        ([(2.0, 2)], TypeError, "shape of integers"),
        ([True], TypeError, "shape of integers"),
        (["3"], TypeError, "shape of integers"),
        ([3, 3], TypeError, "one tuple"),
        ([(10**6, 10**6)], MemoryError, "would need .* GB"),
    ],
)
def test_a_bad_shape_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        Layer[Cell](*arguments)


def test_each_unit_sees_the_writes_of_those_before_it(engine):
    layer = chain([1, 1, 1, 1])
    assert layer.absorb() is None
    assert layer.x.tolist() == [1, 2, 3, 4]


def test_units_run_in_row_major_order(engine):
    assert Layer[Cell]((2, 3)).stamp(np.zeros(1, int)).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_an_indexed_unit_is_live():
    layer = grid()
    assert layer[1, -1] is layer[np.int64(1), 3] is layer[1][3]
    assert layer[1, 3].bump() == layer.x[1, 3] == 8
    with pytest.raises(IndexError):
        layer[3, 0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("y", "has no field or method 'y'"),
        ("calls", "declare it with layer_field"),
        ("helper", "decorate it with layer_method"),
    ],
)
def test_a_name_that_is_not_on_the_layer_says_why(name, words):
    with pytest.raises(AttributeError, match=words):
        getattr(grid(), name)
    with pytest.raises(AttributeError, match=words):
        setattr(grid(), name, 1)


@pytest.mark.parametrize("name", ["shape", "bump", "ix"])
def test_the_shape_methods_and_index_cannot_be_assigned(name):
    with pytest.raises(AttributeError, match="cannot be assigned|read-only"):
        setattr(grid(), name, 1)


def test_links_that_were_never_connected_are_an_error(engine):
    with pytest.raises(NotConnectedError, match="Cell.near was never connected"):
        Layer[Cell](2).absorb()


def test_an_exception_names_the_first_unit_and_leaves_the_layer_usable(engine):
    @layer_unit
    class Pixel:
        value: int = layer_field()
        ix: tuple[int, ...] = layer_field(is_index=True)

        @layer_method
        def take(self, pattern):
            self.value = pattern[self.ix[0]][self.ix[1]]

    layer = Layer[Pixel]((4, 4))
    with pytest.raises(IndexError, match=r"unit \(0, 3\), test_layers.py:\d+"):
        layer.take(np.full((3, 3), 7))
    assert layer.value[0].tolist() == [7, 7, 7, 0]
    layer.take(np.full((4, 4), 2))
    assert layer.value.sum() == 32


def test_arguments_bind_as_in_python(engine):
    @layer_unit
    class Unit:
        @layer_method
        def mix(self, a, b=2, *, c=3):
            return 100 * a + 10 * b + c

    layer = Layer[Unit](1)
    assert [layer.mix(1)[0], layer.mix(b=5, a=4)[0], layer.mix(1, 1, c=1)[0]] == [123, 453, 111]
    with pytest.raises(TypeError, match=r"Unit.mix\(\): missing a required argument: 'a'"):
        layer.mix()


def test_reprs_say_what_is_there():
    layer = chain([4, 5])
    assert repr(layer).startswith(
        "<Layer[Cell] shape (2,); fields: x, small, v, pair, ix, near, w; methods: bump,"
    )
    assert "selection (1,) of (2,)" in repr(layer[1:])
    assert repr(layer.small) == "<Cell.small: Int8, shape (2,)>\n[1 1]"
    assert repr(layer[1]) == (
        "Cell(x=5, small=1, v=[0.0, 0.0], pair=Pair(a=0, size=0.0), ix=(1,), near=<1 links>, w=[1], calls=0)"
    )


def test_a_dropped_layer_is_freed():
    layer = grid()
    layer.absorb()
    column = weakref.ref(layer._jl_span.store.columns["x"])
    del layer
    gc.collect()
    assert column() is None


def test_making_and_dropping_10000_layers_does_not_grow_memory():
    def churn(count):
        for number in range(count):
            layer = Layer[Cell](2 + number % 3)
            layer.bump()
            if number % 50 == 0:
                layer.near.connect(layer.x, full)
                layer.absorb()
                layer[0].pair.a = 1
        gc.collect()

    churn(300)
    before = sys.getallocatedblocks()
    churn(10_000)
    assert sys.getallocatedblocks() - before < 1000  # a leak would keep at least one object for each layer
