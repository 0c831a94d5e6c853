"""Sums of floats have the same bits in both engines, on any layout, thread count and vector width."""

import hashlib
import math

import numpy as np
import pytest

from jlayer_py import (
    Layer,
    Links,
    RandomStream,
    Vector,
    full,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    synchronous,
)
from jlayer_py.compiler import passes
from jlayer_py.compiler.llvm.target import this_machine
from jlayer_py.storage.layouts import Csr
from tests.compiler.support import passes_without, python


@layer_unit
class Unit:
    x: float = layer_field()
    y: float = layer_field()
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    out: Links[float] = layer_field()
    back: Links[float] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def sums(self):
        return (
            self.weight @ self.input,
            np.dot(self.input, self.input),
            self.input.sum(),
            np.mean(self.weight),
        )

    @layer_method
    def in_turn(self):
        self.x = (self.weight @ self.input + np.sum(self.input / (1 + self.weight * self.weight))) / 64

    @layer_method
    def columns(self, values):
        return self.back @ values

    @layer_method
    def products(self, matrix):
        return (matrix @ self.input)[1], (self.input @ matrix.T)[2], (matrix * self.input).sum(axis=1).mean()

    @layer_method
    def start(self):
        self.x = self.rng.normal()
        for i in range(len(self.weight)):
            self.weight[i] = self.rng.uniform(-1, 1)

    @layer_method
    def mix(self):
        pull = sum(math.sin(other - self.x) for other in self.input) + self.weight @ self.input
        self.x = math.tanh(pull) + math.atan2(pull, 2.0) * math.exp(-self.rng.exponential()) ** 1.7


def wired(shape, relation):
    rng, layer = np.random.default_rng(0), Layer[Unit](shape)
    layer.input.connect(layer.x, relation)
    layer.x, layer.weight = rng.normal(size=shape), rng.normal(size=layer.weight.shape)
    return layer


def by_definition(terms):
    whole, total = len(terms) // 16 * 16 if len(terms) >= 32 else 0, 0.0
    parts = [0.0] * 16
    for at in range(whole):
        parts[at % 16] += terms[at]
    while len(parts) > 1:
        parts = [a + b for a, b in zip(parts, parts[len(parts) // 2 :])]
    for term in (*parts, *terms[whole:]):
        total += term
    return total


@pytest.mark.parametrize("count", [2, 17, 32, 33, 49, 150])
def test_a_sum_groups_its_terms_as_the_manual_says(engine, count):
    layer = wired(count, others)
    expected = [by_definition([w * x for w, x in zip(unit.weight, unit.input)]) for unit in layer]
    assert layer.sums()[:, 0].tolist() == expected


WIRINGS = {
    "runs": (100, others),
    "steps": (77, full),
    "ring": (120, neighbors(diagonal=False, radius=25, wrap=True)),
    "torus": ((9, 80), neighbors(diagonal=True, radius=3, wrap=True)),
    "grid": ((8, 45), neighbors(diagonal=True, radius=3)),
    "sparse": (90, np.random.default_rng(0).random((90, 90)) < np.linspace(0.1, 0.9, 90)[:, None]),
}


@pytest.mark.parametrize("name", WIRINGS)
def test_the_bits_do_not_depend_on_the_engine_the_layout_or_the_threads(four_cores, name):
    outcomes = []
    for how in ("interpreted", "compiled", "indexed"):
        layer = wired(*WIRINGS[name])
        if how == "indexed":
            store = layer._jl_span.store
            layout = store.wirings["input"].layout
            store.wirings["input"].layout = Csr(layout.ptr, layout.indices(0, layout.units), layout.sources)
        with interpreted() if how == "interpreted" else np.errstate():
            sums = layer.sums()
            layer.in_turn()
        outcomes.append((sums.tolist(), layer.x.tolist()))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert four_cores()


@pytest.mark.parametrize("without", ["", "lanes", "all"])
@pytest.mark.parametrize("count", [20, 70, 300])
def test_columns_and_matrices_are_summed_in_the_same_way(monkeypatch, count, without):
    monkeypatch.setattr(passes, "in_order", passes_without(without))

    @layer_unit
    class Fresh(Unit): ...

    rng, layer = np.random.default_rng(1), Layer[Fresh](count)
    layer.input.connect(layer.x, full)
    layer.out.associate(layer.back, full)
    layer.x, layer.out, matrix = (
        rng.normal(size=count),
        rng.normal(size=count**2),
        rng.normal(size=(3, count)),
    )
    with interpreted():
        expected = layer.columns(matrix[0]).tolist(), layer[:3].products(matrix).tolist()
    assert (layer.columns(matrix[0]).tolist(), layer[:3].products(matrix).tolist()) == expected


def test_a_sum_over_some_of_a_few_links_goes_in_order():
    @layer_unit
    class Choosy(Unit):
        @layer_method
        def positive(self):
            return self.input[self.input > 0].sum()

    layer = Layer[Choosy]((4, 80))
    layer.input.connect(layer.x, neighbors(diagonal=True, wrap=True))
    layer.x = np.random.default_rng(0).normal(size=layer.shape)
    assert layer.positive().ravel().tolist() == [by_definition([x for x in u.input if x > 0]) for u in layer]


def fingerprint():
    digest = hashlib.sha256()
    for shape, relation in list(WIRINGS.values())[:5]:
        layer = Layer[Unit](shape)
        layer.input.connect(layer.x, relation)
        layer.rng = 7
        layer.start()
        layer.mix()
        synchronous(layer).mix()
        digest.update(layer.x.tobytes())
    return digest.hexdigest()[:16]


@pytest.mark.skipif(not this_machine().has_fma, reason="the C library then takes the place of polynomials")
def test_the_bits_are_those_of_every_other_processor():
    assert fingerprint() == "ae4463471de45cfa"


def test_the_bits_do_not_depend_on_the_width_of_a_vector():
    code = "from tests.compiler.test_grouped_sums import *; print(fingerprint(), this_machine().vector_bits)"
    narrower, bits = python("-c", code, JLAYER_AVX512=0).split()
    assert int(bits) <= 256
    assert fingerprint() == narrower
