"""A wide stencil gives the same values when it is read from a copy with margins."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

from jlayer_py import (
    Float32,
    Layer,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    replicated,
    stencil,
    synchronous,
)
from jlayer_py.storage import footprint

each_mode = pytest.mark.parametrize("mode", ["wrap", "nearest", "reflect", "constant"])
SIZES = [((70,), (29,)), ((9, 21), (5, 4)), ((30, 40), (9, 12)), ((3, 8), (7, 7)), ((4, 5, 17), (3, 4, 5))]


@dataclass(frozen=True)
class Signal:
    level: float = 0.0
    on: bool = False


@layer_unit
class Cell:
    x: float = layer_field(default=0.0)
    y: float = layer_field(default=0.0)
    small: Float32 = layer_field(default=0.0)
    signal: Signal = layer_field(default=Signal())
    near: Links[float] = layer_field()
    smalls: Links[Float32] = layer_field()
    heard: Links[Signal] = layer_field()
    weight: Vector[float] = layer_field(per="near", default=1.0)

    @layer_method
    def smooth(self, kernel):
        self.x = kernel @ self.near

    @layer_method
    def gather(self):
        self.y = self.weight @ self.near + self.smalls.sum()

    @layer_method
    def listen(self):
        self.y = sum(signal.level for signal in self.heard if signal.on)

    @layer_method
    def invert(self):
        self.x = 1 / sum(self.near)


def cells(shape, relation):
    layer, rng = Layer[Cell](shape), np.random.default_rng(0)
    layer.x, layer.small, layer.signal.level = rng.integers(1, 9, (3, *shape))
    layer.signal.on = rng.random(shape) < 0.5
    layer.near.connect(layer.x, relation)
    layer.smalls.connect(layer.small, relation)
    return layer


def copies(layer):
    return len(layer._jl_span.store.spares.others)


@each_mode
@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_each_kind_of_column_is_read_as_scipy_reads_it(shape, size, mode):
    ones, kernel = np.ones(size), np.random.default_rng(1).integers(-3, 4, size).astype(float)
    layer = cells(shape, stencil(ones, mode))
    layer.weight = np.tile(kernel.ravel(), (*shape, 1))
    for _ in range(2):
        expected = ndimage.correlate(layer.x, kernel, mode=mode)
        layer.gather()
        assert np.array_equal(layer.y, expected + ndimage.correlate(layer.small, ones, mode=mode))
        synchronous(layer).smooth(kernel.ravel())
        assert np.array_equal(layer.x, expected)
    assert copies(layer) == 2


def test_each_member_of_a_record_gets_its_copy():
    layer = cells((12, 19), relation := neighbors(radius=3, diagonal=True, wrap=True))
    layer.heard.connect(layer.signal, relation)
    layer.listen()
    heard = layer.signal.level * layer.signal.on
    assert np.array_equal(layer.y, ndimage.correlate(heard, np.ones((7, 7)), mode="wrap") - heard)
    assert copies(layer) == 2


@pytest.mark.parametrize(
    ("shape", "relation"),
    [
        ((200, 70), neighbors(radius=4, diagonal=True, wrap=True)),
        ((6, 50, 40), replicated(stencil(np.ones((6, 7)), "reflect"))),
    ],
)
def test_the_bits_are_those_without_a_copy(four_cores, monkeypatch, shape, relation):
    def smoothed():
        layer, rng = cells(shape, relation), np.random.default_rng(2)
        layer.x, kernel = rng.normal(size=shape), rng.normal(size=len(next(iter(layer)).near))
        for _ in range(3):
            synchronous(layer).smooth(kernel)
        return layer.x.tobytes(), copies(layer)

    bits, count = smoothed()
    monkeypatch.setattr(footprint, "repays", lambda *_: False)
    assert count == 1 and smoothed() == (bits, 0)


def test_a_call_in_turn_reads_what_it_has_just_written():
    layer, plain = (cells((6, 20), stencil(np.ones((5, 5)), "wrap")) for _ in range(2))
    layer.smooth(kernel := np.full(25, 1 / 32))
    for unit in plain:
        unit.smooth(kernel)
    assert np.array_equal(layer.x, plain.x) and not copies(layer)


def test_a_wider_stencil_gets_a_larger_copy():
    layer = cells((20, 20), stencil(np.ones((5, 5)), "wrap"))
    for width in (7, 19, 9):
        layer.near.connect(layer.x, stencil(ones := np.ones((width, width)), "wrap"))
        expected = ndimage.correlate(layer.x, ones, mode="wrap")
        synchronous(layer).smooth(ones.ravel())
        assert np.array_equal(layer.x, expected) and copies(layer) == 1


def test_an_error_leaves_the_earlier_units_done():
    layer = cells((1, 64), stencil(np.ones((1, 21)), "constant"))
    layer.x = before = np.where(np.arange(64) < 30, 1.0, 0.0)[None]
    with pytest.raises(ZeroDivisionError):
        synchronous(layer).invert()
    totals = ndimage.correlate(before, np.ones((1, 21)), mode="constant")
    assert np.array_equal(layer.x[0, :40], 1 / totals[0, :40]) and not layer.x[0, 40:].any()
