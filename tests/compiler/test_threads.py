"""Threads run only where order cannot matter, and then change nothing but the time."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest

from jlayer_py import (
    CompileError,
    Int8,
    Layer,
    Links,
    Vector,
    explain,
    full,
    get_num_threads,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    set_num_threads,
    shuffled,
    synchronous,
)
from jlayer_py.compiler.runtime import shared_state
from jlayer_py.compiler.runtime.pool import pool

pytestmark = pytest.mark.usefixtures("four_cores")


@layer_unit
class Cell:
    x: float = layer_field(default=1.0)
    y: float = layer_field()
    small: Int8 = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)
    near: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="near", default=0.5)
    peers: Links["Cell"] = layer_field()
    out: Links[float] = layer_field()
    inp: Links[float] = layer_field()

    @layer_method
    def gather(self):
        self.y = np.sin(self.weight @ self.near)

    @layer_method
    def chain(self):
        self.x += sum(self.near)

    @layer_method
    def learn(self):
        self.weight += self.x * self.near

    @layer_method
    def push(self):
        self.near[0] += 1

    @layer_method
    def read_peer(self):
        self.y = self.peers[0].x

    @layer_method
    def copy_peer(self):
        self.y = self.peers[0].y

    @layer_method
    def either(self):
        target = self if self.x > 0 else self.peers[0]
        target.y = 1.0

    @layer_method
    def send(self):
        self.out[0] = self.x

    @layer_method
    def relay(self):
        self.out[0] = self.inp[0]

    @layer_method
    def look_up(self, table):
        self.y = table[0]

    @layer_method
    def write_out(self, table):
        table[0] = self.x

    @layer_method
    def draw(self, rng):
        self.y = rng.random()

    @layer_method
    def grow(self):
        self.small += 1

    @layer_method(parallel=True)
    def demanding(self):
        self.x = sum(self.near)

    @layer_method(parallel=False)
    def modest(self):
        self.y = self.x

    @layer_method
    def spin(self, forever):
        while forever:
            self.y += 1.0


def ring(size=8):
    layer = Layer[Cell](size)
    layer.near.connect(layer.x, neighbors(diagonal=False, wrap=True))
    layer.peers.connect(layer, neighbors(diagonal=False, wrap=True))
    return layer


CALLS = {
    "own field from another's links": (lambda layer: explain(layer.gather), None),
    "own vector": (lambda layer: explain(layer.learn), None),
    "another field of a linked unit": (lambda layer: explain(layer.read_peer), None),
    "synchronous chain": (lambda layer: explain(synchronous(layer).chain), None),
    "own associated cells": (lambda layer: explain(layer.send), None),
    "array argument": (lambda layer: explain(layer.look_up, np.ones(1)), None),
    "another field as argument": (lambda layer: explain(layer.look_up, layer.x), None),
    "distinct selection": (lambda layer: explain(layer[[3, 1]].gather), None),
    "chain": (lambda layer: explain(layer.chain), "writes Cell.x"),
    "write through links": (lambda layer: explain(layer.push), "can change Cell.x"),
    "same field of a linked unit": (lambda layer: explain(layer.copy_peer), "writes Cell.y"),
    "self or another": (lambda layer: explain(layer.either), "can change Cell.y"),
    "both ends of the cells": (lambda layer: explain(layer.relay), "writes Cell.out"),
    "written field as argument": (lambda layer: explain(layer.look_up, layer.y), "writes Cell.y"),
    "written argument": (lambda layer: explain(layer.write_out, np.ones(1)), "can change an array"),
    "generator": (lambda layer: explain(layer.draw, np.random.default_rng()), "random generator"),
    "shuffled": (lambda layer: explain(shuffled(layer, 0).gather), "random generator"),
    "repeated unit": (lambda layer: explain(layer[[1, 1]].gather), "twice"),
    "asked": (lambda layer: explain(layer.modest), "parallel=False"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_proof_accepts_and_rejects(name):
    report, reason = CALLS[name]
    layer = ring()
    layer.out.associate(layer.inp, full)
    (line,) = (line for line in report(layer).splitlines() if line.startswith("threads"))
    assert (
        line.startswith("threads: yes")
        if reason is None
        else line.startswith("threads: no") and reason in line
    )


def test_parallel_true_names_the_field_and_depends_on_the_wiring():
    layer, source = ring(), ring()
    with pytest.raises(CompileError, match=r"Cell.demanding cannot run on threads.*Cell.x \(test_threads.py"):
        layer.demanding()
    layer.near.connect(source.x, full)
    layer.demanding()
    assert layer.x.tolist() == [8.0] * 8


def test_a_million_units_that_each_add_their_left_neighbour():
    size = 1_000_000
    layer = Layer[Cell](size)
    layer.near.connect(layer.x, neighbors(diagonal=False) & (lambda x, y: y[0] < x[0]))
    synchronous(layer).chain()
    assert np.array_equal(layer.x, [1] + [2] * (size - 1))
    layer.x = 1
    layer.chain()
    assert np.array_equal(layer.x, np.arange(1, size + 1))


@layer_program
def relax(layer):
    for _ in range(3):
        layer.gather()
        synchronous(layer).chain()
        layer.learn()


def relaxed(seed=0):
    layer = Layer[Cell]((150, 131))
    layer.near.connect(layer.x, neighbors(diagonal=True))
    layer.x = np.random.default_rng(seed).normal(size=layer.shape) * 1e4
    relax(layer)
    layer.gather()
    return layer.y.tobytes()


def test_results_do_not_depend_on_the_number_of_threads(four_cores):
    set_num_threads(1)
    expected = relaxed()
    assert four_cores() == 0
    for count in (2, 3):
        set_num_threads(count)
        assert relaxed() == expected
        assert (four_cores(), pool.state[shared_state.THREADS]) == (10 * (count - 1), count)


def test_the_first_failure_is_reported_and_earlier_units_are_done():
    layer = Layer[Cell](400_000)
    for _ in range(10):
        layer.small = 0
        layer.small[[250_001, 250_002, 399_999]] = 127
        with pytest.raises(OverflowError, match=r"unit \(250001,\)"):
            layer.grow()
        assert layer.small[:250_001].all() and set(np.unique(layer.small[250_001:])) <= {0, 1, 127}


def test_two_python_threads_call_different_layers():
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(relaxed, range(6))) == [relaxed(seed) for seed in range(6)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_after_fork():
    expected = relaxed()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(relaxed).get(timeout=100) == expected


@layer_program
def endless(layer, forever):
    while forever:
        layer.modest()


@pytest.mark.parametrize(
    "call", [lambda layer, flag: layer[:1].spin(flag), lambda layer, flag: layer.spin(flag), endless]
)
def test_ctrl_c_stops_an_endless_call_within_a_second_and_the_layer_stays_usable(call, request):
    # A process that is started in the background ignores Ctrl-C.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    layer = ring(1000)
    call(layer, False)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    start = time.thread_time()  # which a busy machine does not lengthen
    with pytest.raises(KeyboardInterrupt):
        call(layer, True)
    assert time.thread_time() - start < 1.1
    layer.modest()
    assert layer.y.tolist() == [1.0] * 1000


def test_the_number_of_threads_is_checked():
    set_num_threads(2)
    for count, error in [(0, ValueError), (1.5, TypeError), (True, TypeError)]:
        with pytest.raises(error, match="number of threads"):
            set_num_threads(count)
    assert get_num_threads() == 2


@layer_unit
class Walker:
    x: float = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def draw(self, rng, other):
        return rng.random() + 0 * other.random()

    @layer_method
    def stumble(self, rng, at):
        self.x = rng.random() / (self.ix[0] - at) + rng.normal() + rng.integers(5)


def test_python_threads_that_share_generators_never_repeat_a_draw():
    first, second = np.random.default_rng(0).spawn(2)
    calls = [(Layer[Walker](200_000), *order) for order in [(first, second), (second, first), (first, first)]]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        values = np.concatenate(list(pool.map(lambda call: call[0].draw(*call[1:]), calls * 3)))
    assert len(np.unique(values)) == len(values)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox])
@pytest.mark.parametrize("at", [5, 1500, 9999])
def test_after_an_error_the_generator_is_where_the_loop_left_it(engine, bits, at):
    rng, twin, layer = np.random.Generator(bits(0)), np.random.Generator(bits(0)), Layer[Walker](2100)
    with pytest.raises(ZeroDivisionError) if at < len(layer) else contextlib.nullcontext():
        layer.stumble(rng, at)
    expected = [
        twin.random() / (k - at) + twin.normal() + twin.integers(5) for k in range(min(at, len(layer)))
    ]
    twin.random(int(at < len(layer)))
    assert layer.x[: len(expected)].tolist() == expected
    assert rng.integers(1000, size=3).tolist() == twin.integers(1000, size=3).tolist()
