"""A program can take turns with two layers, and change associated cells as an array."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from jlayer_py import (
    InterpretedWarning,
    Layer,
    Links,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    synchronous,
)


@layer_unit
class Cell:
    x: float = layer_field()
    near: Links[float] = layer_field()
    out: Links[float] = layer_field()
    inp: Links[float] = layer_field()

    @layer_method
    def step(self, gain=1.0):
        self.x = gain * expit(sum(self.near))
        return self.x

    @layer_method
    def copy_first(self, other):
        self.x += other[0].x

    @layer_method
    def vote(self):
        return softmax(self.near) @ np.argsort(self.near)


def network(relation=full):
    a, b = Layer[Cell](3), Layer[Cell](4)
    a.near.connect(b.x, full)
    b.near.connect(a.x, full)
    a.out.associate(b.inp, relation)
    a.x, b.x, a.out = [1, -2, 0.5], [0, 1, 1, -3], np.arange(len(a.out))
    return a, b


def swapping(a, b):
    total = 0.0
    for _ in range(11):
        total += a.step(gain=2.0).sum() + len(b)
        b.x += 0.25
        b.step()
        a.copy_first(b)
        a, b = b, a
    return total + a.x[0]


def choosing(a, b):
    for step in range(20):
        active = a if step % 3 else b
        active.x = active.vote() - active.x / 2
        synchronous(active).step()


def learning(a, b):
    for _ in range(10):
        a.out += 0.5
        b.inp += 0.01 * np.arange(len(b.inp)) * b.inp
        b.inp[1] = a.out[2]
    a.out = a.out / b.inp.sum()
    return b.inp[::-1] * 2


@pytest.mark.parametrize("relation", [full, lambda x, y: x != y])
@pytest.mark.parametrize("function", [swapping, choosing, learning])
def test_a_program_gives_what_its_plain_form_gives(engine, function, relation):
    ours, plain = network(relation), network(relation)
    got, expected = layer_program(function)(*ours), function(*plain)
    assert got is expected is None or got == pytest.approx(expected)
    for layer, twin in zip(ours, plain):
        assert layer.x.tolist() == pytest.approx(twin.x.tolist())
    assert ours[0].out.tolist() == pytest.approx(plain[0].out.tolist())


def test_swapping_the_fields_of_chosen_layers_raises_as_in_python():
    @layer_program
    def swap(a, b, turn):
        a, b = (a, b) if turn % 2 else (b, a)
        a.x, b.x = b.x, a.x

    with pytest.warns(InterpretedWarning), pytest.raises(ValueError, match="copy"):
        swap(Layer[Cell](2), Layer[Cell](2), 1)


@pytest.mark.parametrize("size", [5, 40, 3000])
def test_ties_are_ordered_as_numpy_orders_them_here(size):
    values = np.random.default_rng(0).integers(4, size=size).astype(float)
    values[::7] = np.nan
    both = layer_program(lambda x: (np.argsort(x), x.argsort(kind="stable")))(values)
    np.testing.assert_array_equal(both, [np.argsort(values), np.argsort(values, kind="stable")])
