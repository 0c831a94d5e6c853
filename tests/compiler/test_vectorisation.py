"""The loops that the speed rests on do come out as SIMD. LLVM gives no sign when one stops doing so."""

import math
import re

import numpy as np
import pytest

from benchmarks.models import forest_fire, gray_scott
from examples.hopfield_net import HopfieldNet
from examples.kohonen import Kohonen
from examples.life import Life
from jlayer_py import explain
from jlayer_py.compiler import plan
from jlayer_py.compiler.llvm.codegen import optimised
from jlayer_py.compiler.llvm.target import this_machine
from tests.compiler.test_polynomials import layer_of
from tests.compiler.test_rearranged_loops import wired


def hopfield():
    net = HopfieldNet()
    net.create_net(9, 9)
    return net.layer


def synchronous_grid(model, unit, field):
    layer = model.Layer[unit]((30, 30))
    layer.around.connect(getattr(layer, field), model.neighbors(diagonal=True))
    return model.synchronous(layer)


CALLS = {
    "a sum over runs": lambda: explain(hopfield().next_activation),
    "a checked store": lambda: explain(hopfield().store_pattern),
    "a narrow stencil": lambda: explain(Life((30, 30)).at_once.step),
    "a large stencil": lambda: explain(Life((1000, 1000)).at_once.step),
    "a stencil of records": lambda: explain(synchronous_grid(gray_scott, gray_scott.Patch, "mix").react),
    "a stencil with draws": lambda: explain(synchronous_grid(forest_fire, forest_fire.Plot, "state").step),
    "draws from a generator": lambda: explain(wired(2500).noisy, np.random.default_rng()),
    "a power": lambda: explain(layer_of(np.ones(9)).power),
    "a logarithm": lambda: explain(layer_of(np.ones(9)).apply, math.log),
    "exp under a branch": lambda: explain(Kohonen((30, 30)).map.adapt, np.ones(2), 4.0, 0.2, 0.5),
}


@pytest.mark.skipif(
    "+avx512bw" not in this_machine().features,
    reason="what is worth vectorising depends on the processor",
)
@pytest.mark.parametrize("name", CALLS)
def test_a_loop_is_vectorised_quietly(name, capfd, monkeypatch):
    bodies = []
    monkeypatch.setattr(plan.Plan, "describe", lambda self: bodies.append(self.kernels[0].kernel.body))
    CALLS[name]()
    assert re.search(r"load <\d+ x ", str(optimised(bodies[0], "kernel", this_machine())))
    assert capfd.readouterr().err == ""
