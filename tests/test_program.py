"""A program gives what the same function gives without its decorator."""

import copy
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

from jlayer_py import (
    CompileError,
    Int8,
    InterpretedWarning,
    Layer,
    LayerParam,
    Links,
    NotConnectedError,
    Vector,
    explain,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    others,
    shuffled,
    synchronous,
)

RATE = 0.1


@dataclass
class Trace:
    level: float = 0.0
    count: int = 0


@layer_unit
class Node:
    x: float = layer_field()
    small: Int8 = layer_field()
    pair: Vector[float] = layer_field(size=2, default=[1, 2])
    trace: Trace = layer_field()
    near: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="near", default=0.25)

    @layer_method
    def relax(self, rate=0.5):
        self.x += rate * (self.weight @ self.near - self.x)
        return self.x

    @layer_method
    def drive(self, amount: LayerParam[float]):
        self.x += amount

    @layer_method
    def observe(self):
        self.trace = Trace(self.x, self.trace.count + 1)
        return self.trace

    @layer_method
    def flows(self):
        return self.weight * self.near

    @layer_method
    def grow(self):
        self.small += 50


def network(shape=(20, 17), relation=None):
    layer = Layer[Node](shape)
    layer.near.connect(layer.x, neighbors(diagonal=False) if relation is None else relation)
    layer.x = np.random.default_rng(0).normal(size=shape)
    return layer


def until_settled(layer, rng):
    previous, sweeps = layer.x.copy(), 0
    while True:
        current = layer.relax(rate=RATE)
        sweeps += 1
        if np.abs(current - previous).max() < 0.01:
            return sweeps, previous, current.mean()
        previous = current


def selections(layer, rng):
    first = shuffled(layer, rng).relax()
    synchronous(layer[2:9, ::-2]).relax()
    layer[layer.x > 0].drive(-1.0)
    layer[[3, 3, 0]].drive(np.arange(17))
    layer[1, 2].relax()
    layer[-1].x = 7.0
    return first, layer[layer.x.argmax() // 17].relax()


def fields(layer, rng):
    layer.x = layer.x * 2 + layer.relax()
    layer.x += layer.x[::-1]
    layer.pair *= layer.x[:, :, None]
    layer.weight = layer.flows()
    layer.small[2, 3] = (layer.x > 0).any()
    return layer.pair.sum(axis=2), layer.x.min(), layer.x.argmin(), (layer.small == 0).all(), layer.shape


def records(layer, rng):
    layer.trace.count = 4
    seen = layer.observe()
    return seen.level.sum() + layer.trace.count.max(), seen.count


def runge_kutta(layer, rng):
    history = np.zeros((3, *layer.shape))
    for step in range(3):
        start = layer.x.copy()
        k1 = synchronous(layer).relax() - start
        layer.x = start + 0.5 * k1
        layer.drive(rng.normal(size=layer.shape) * k1)
        history[step] = layer.x
    return history


@layer_program
def inner(layer, times):
    return sum(layer.relax().sum() for _ in range(times))


def nested(layer, rng):
    return [inner(layer, times) for times in range(12)], sum(unit.x for unit in layer)


@pytest.mark.parametrize("script", [until_settled, selections, fields, records, runge_kutta, nested])
def test_the_decorator_changes_nothing(engine, script):
    layer = network()
    twin = copy.deepcopy(layer)
    result = layer_program(script)(layer, np.random.default_rng(1))
    expected = script(twin, np.random.default_rng(1))
    for ours, theirs in zip(result, expected, strict=True):
        assert type(ours) is type(theirs) or np.isscalar(ours)
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)
    for name in ("x", "small", "pair", "weight"):
        np.testing.assert_allclose(getattr(layer, name), getattr(twin, name), rtol=1e-12, atol=1e-12)


class Model:
    def __init__(self):
        self.layer, self.rate = network((5,), others), 1.0

    @layer_program
    def total(self, times=1):
        for _ in range(times):
            synchronous(self.layer).relax(self.rate * RATE)
        return self.layer.x.sum()


def test_a_program_sees_new_attributes_globals_and_wiring(engine, monkeypatch):
    model = Model()
    model.layer.x = 1.0
    assert model.total() == 5.0
    monkeypatch.setitem(globals(), "RATE", 1.0)
    model.layer.near.connect(model.layer.x, full)
    assert model.total() == 6.25
    model.layer = Layer[Node](3)
    with pytest.raises(NotConnectedError, match="Node.near was never connected"):
        model.total()
    assert model.total(times=0) == 0


def test_the_same_layer_passed_twice_is_not_taken_for_two(engine):
    @layer_program
    def shift(target, source):
        target.x[1:] = source.x[:-1]

    a, b = network((40,)), network((40,))
    a.x = b.x = np.arange(40)
    shift(a, b)
    shift(a, a)
    assert a.x.tolist() == [0, 0, *range(38)]


def test_errors_name_the_unit_and_line_and_a_failed_assignment_changes_nothing(engine):
    @layer_program
    def overflow(layer, times, values):
        for _ in range(times):
            layer.grow()
        layer.small = values

    layer = network((4,))
    layer.small[2] = 50
    with pytest.raises(OverflowError, match=r"150 does not fit Int8.*unit \(2,\), test_program.py"):
        overflow(layer, 5, np.zeros(4, int))
    with pytest.raises(OverflowError, match=r"300 does not fit Int8.*test_program.py"):
        overflow(layer, 0, np.array([1, 2, 300, 4]))
    with pytest.raises(ValueError, match="Node.small"):
        overflow(layer, 0, np.zeros(3, int))
    assert layer.small.tolist() == [100, 100, 100, 50]


def test_a_program_that_does_not_compile_runs_as_written():
    def script(layer, log):
        log.append(layer.relax().shape)

    log = []
    with pytest.warns(InterpretedWarning, match=r"(?s)script runs interpreted.*log.append"):
        layer_program(script)(network((4,)), log)
    layer_program(compile=False)(script)(network((5,)), log)
    with pytest.raises(CompileError, match="script cannot be compiled"):
        layer_program(compile=True)(script)(network((6,)), log)
    assert log == [(4,), (5,)]


def test_explain_covers_the_program_and_the_methods_that_it_calls():
    report = explain(Model().total)
    assert "engine: compiled" in report and "threads of Node.relax: yes" in report
    assert "links of Node.relax: Node.near: contiguous runs" in report
    assert report.count("def kernel(") == 2


def test_a_layers_method_can_be_handed_to_a_program(engine):
    @layer_program
    def twice(step):
        step()
        return step()

    layer = network((4,))
    twin = copy.deepcopy(layer)
    np.testing.assert_allclose(twice(layer.relax), [twin.relax(), twin.relax()][1])


def test_a_list_that_a_program_appends_to_is_not_copied_at_each_call():
    program, log = layer_program(lambda log: log.append(1.0)), [0.5] * 100_000
    with pytest.warns(InterpretedWarning):
        program(log)
    tracemalloc.start()
    program(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and log[-3:] == [0.5, 1.0, 1.0]
