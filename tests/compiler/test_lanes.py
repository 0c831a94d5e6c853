"""Units that run side by side in SIMD lanes give the plain loop's results and errors."""

import contextlib
import copy
import ctypes
import math
import mmap
import re
import sys

import numpy as np
import pytest
import scipy.sparse

from jlayer_py import (
    Int8,
    Layer,
    LayerParam,
    Links,
    RandomStream,
    Vector,
    explain,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    others,
    replicated,
)
from jlayer_py.compiler.passes import lanes
from jlayer_py.compiler.passes.simd import control


@pytest.fixture(autouse=True)
def wherever_possible(monkeypatch):
    monkeypatch.setattr(lanes, "WORTH", math.inf)


@layer_unit
class Unit:
    n: int = layer_field()
    x: float = layer_field()
    small: Int8 = layer_field()
    pair: Vector[float] = layer_field(size=2)
    many: Vector[int] = layer_field(size=7)
    peers: Links["Unit"] = layer_field()
    weight: Vector[float] = layer_field(per="peers")
    rng: RandomStream = layer_field()

    @layer_method
    def collatz(self):
        steps = 0
        while self.n != 1:
            self.n = self.n // 2 if self.n % 2 == 0 else 3 * self.n + 1
            steps += 1
        self.n = 0  # on which the loop would never end
        return steps

    @layer_method
    def jumps(self):
        total = 0
        for i in range(self.n % 5, self.n):
            if i % 3 == 0:
                continue
            for j in range(i):
                if j * i > 40:
                    break
                if j == 5 and self.x > 0.5:
                    return -total
                total += j
            else:
                total -= 1
        self.small = total % 100
        return total

    def first_below(self, limit):
        for i in range(40):
            if self.n < limit * i:
                return i
        raise ValueError

    @layer_method
    def searches(self):
        for i in range(self.n + 20):
            if i * i > self.n:
                break
        else:
            return -1
        self.many[i % 7] = self.first_below(3)
        return i

    @layer_method
    def carries(self):
        state = self.pair * 1.0
        for _ in range(10):
            state = state[::-1] + 0.1 * np.sqrt(abs(state))
        self.pair = state

    @layer_method
    def mutates(self):
        for i in range(self.n % 8):
            self.many[i] += 100 // (self.n - 40)

    @layer_method
    def vectors(self, shift: LayerParam[float]):
        counts = np.zeros(4)
        counts[self.n % 4] += shift
        counts[2] += 1
        if self.x > 0:
            self.pair = self.pair[::-1] * counts[1] + counts[self.n % 3]
            self.many[self.n % 7] += self.n
        return counts

    @layer_method
    def links(self):
        pull = 0.0
        for weight, other in zip(self.weight, self.peers):
            if other.n > self.n:
                pull += weight / math.sqrt(other.n * other.n + 1.0)
        self.x = pull + sum(other.n for other in self.peers)

    @layer_method
    def draws(self):
        if self.rng.random() < 0.5:
            self.n = self.rng.integers(self.n) + self.rng.choice((3, 5, 8))
        while self.rng.random() < 0.7:
            self.x += 1

    @layer_method
    def fails_in_two_places(self):
        self.small += 1
        self.pair[0] += 1
        self.x = 1 / self.x
        self.many[self.n % 7] += 1
        self.n = self.many[self.n]

    @layer_method
    def guarded(self, table, far):
        if 0 <= self.n < len(table):
            self.x = table[self.n] + 100 // (self.n - far)
        elif self.n == far:
            self.x = table[far] + 1 // (far - far)

    @layer_method
    def spins_or_fails(self):
        while self.n == 2:
            for _ in range(60000):
                self.x += 1
        self.x = 1 / self.n

    @layer_method
    def settles(self):
        self.small += 1
        self.x = math.tanh(sum(other.x for other in self.peers)) + 1 / self.n


def units(count=203, relation="ragged"):
    rng = np.random.default_rng(0)
    layer = Layer[Unit](count)
    layer.n, layer.x = rng.integers(1, 30, count), rng.normal(size=count)
    layer.pair, layer.rng = rng.normal(size=(*layer.shape, 2)), 1
    if relation == "ragged":
        relation = scipy.sparse.random_array((count, count), density=0.03, random_state=0)
    layer.peers.connect(layer, relation)
    layer.weight = rng.normal(size=layer.weight.shape)
    return layer


def state(layer):
    return [
        field.copy().tolist() for field in (layer.n, layer.x, layer.small, layer.pair, layer.many, layer.rng)
    ]


@pytest.mark.parametrize("part", [np.s_[:], np.s_[3:-20], np.s_[::2], np.s_[::-1]], ids=str)
@pytest.mark.parametrize("method", ["collatz", "jumps", "searches", "carries", "vectors", "links", "draws"])
def test_lanes_give_the_bits_of_the_plain_loop(method, part):
    layer = units(relation=others if part == np.s_[::2] else "ragged")
    twin = copy.deepcopy(layer)
    ours, plain = (layer, twin) if part == np.s_[:] else (layer[part], twin[part])
    args = [np.linspace(0, 1, len(ours))] * (method == "vectors")
    assert "lanes: yes" in explain(getattr(ours, method), *args)
    with interpreted():
        expected = getattr(plain, method)(*args)
    np.testing.assert_array_equal(getattr(ours, method)(*args), expected)
    assert state(layer) == state(twin)


@pytest.mark.parametrize("first", [0, 5, 70, 199])
def test_the_first_unit_to_fail_raises_even_if_a_later_lane_fails_sooner(first):
    layer = units()
    layer.n = layer.n % 7
    layer.n[first], layer.x[first + 1] = 9, 0.0
    twin = copy.deepcopy(layer)
    assert "lanes: yes" in explain(layer.fails_in_two_places)
    with pytest.raises(IndexError, match=rf"unit \({first},\)"):
        layer.fails_in_two_places()
    with interpreted(), pytest.raises(IndexError):
        twin.fails_in_two_places()
    assert state(layer[: first + 1]) == state(twin[: first + 1])
    assert layer.small.max() == 1


def test_what_a_loop_has_written_is_taken_back_before_the_plain_loop_goes_on():
    layer = units()
    layer.n[90], layer.many[90, 0] = 41, 2**63 - 1
    twin = copy.deepcopy(layer)
    assert "lanes: yes" in explain(layer.mutates)
    with interpreted():
        twin[:90].mutates()
    with pytest.raises(OverflowError, match=r"unit \(90,\)"):
        layer.mutates()
    assert state(layer[:91]) == state(twin[:91])


def test_a_lane_that_is_masked_off_neither_raises_nor_reads():
    layer, far = units(), 2**45
    layer.n[::3] = far + 1
    assert "lanes: yes" in explain(layer.guarded, np.arange(20.0), far)
    before = layer.x.copy()
    layer.guarded(np.arange(20.0), far)
    np.testing.assert_array_equal(layer.x, np.where(layer.n < 20, layer.n - 1, before))
    layer.guarded(np.zeros(0), far)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs mprotect")
def test_no_lane_reads_past_the_end_of_an_array():
    memory = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    table = np.frombuffer(memory, float, 37, mmap.PAGESIZE - 37 * 8)
    table[:] = np.arange(37)
    forbidden = ctypes.c_void_p(table.ctypes.data + table.nbytes)
    assert ctypes.CDLL(None).mprotect(forbidden, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0

    @layer_unit
    class Reader:
        ix: tuple[int, ...] = layer_field(is_index=True)

        @layer_method
        def read(self, table):
            return table[self.ix[0]] if self.ix[0] < len(table) else -1.0

    layer = Layer[Reader](100)
    assert "lanes: yes" in explain(layer.read, table)
    assert layer.read(table).tolist() == [*range(37), *[-1] * 63]


def test_an_endless_loop_does_not_keep_an_earlier_unit_from_raising(monkeypatch):
    monkeypatch.setattr(control, "_PATIENCE", 10**7)
    layer = units()
    layer.n = 1
    layer.n[40:42] = 0, 2
    assert "lanes: yes" in explain(layer.spins_or_fails)
    with pytest.raises(ZeroDivisionError, match=r"unit \(40,\)"):
        layer.spins_or_fails()


@pytest.mark.parametrize("failing", [None, (3, 4), (20, 0), (69, 5)])
def test_replicas_run_in_lanes_and_each_keeps_its_order(failing):
    layer = units((70, 6), replicated(others))
    if failing:
        layer.n[failing] = layer.n[-1, -1] = 0
    twin = copy.deepcopy(layer)
    assert re.search(r"lanes: yes, \d+ parts", explain(layer.settles))
    done = np.ravel_multi_index(failing, layer.shape) if failing else len(layer)
    for network, engine in ((layer, contextlib.nullcontext()), (twin, interpreted())):
        with (
            engine,
            pytest.raises(ZeroDivisionError, match=re.escape(str(failing)))
            if failing
            else contextlib.nullcontext(),
        ):
            network.settles()
    np.testing.assert_allclose(layer.x.ravel()[:done], twin.x.ravel()[:done], rtol=1e-10)
    assert (layer.small.ravel()[:done] == 1).all() and layer.small.max() == 1


def test_explain_says_which_kind_of_simd_a_call_gets_or_why_neither(monkeypatch):
    monkeypatch.undo()

    @layer_unit
    class Neuron:
        x: float = layer_field()
        y: float = layer_field()
        input: Links[float] = layer_field()
        weight: Vector[float] = layer_field(per="input")

        @layer_method
        def squash(self):
            self.y = math.tanh(self.x)

        @layer_method
        def in_turn(self):
            self.x = self.weight @ self.input

        @layer_method
        def copy_one(self):
            self.x = self.input[0]

    def verdict(method, count=100):
        layer = Layer[Neuron](count)
        layer.input.connect(layer.x, others)
        return explain(getattr(layer, method)).splitlines()[4]

    assert re.fullmatch(r"lanes: yes, \d+ units at a time", verdict("squash"))
    assert verdict("squash", 5) == "lanes: no, because the layer is small"
    assert verdict("copy_one") == "lanes: no, because order matters"
    assert verdict("in_turn").endswith("order matters; each unit's loops over links and vectors use SIMD")
