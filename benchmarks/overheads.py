"""What is paid around the arithmetic: building, memory, one call, starting up and interpreting."""

import linecache
import tempfile
import tracemalloc
from functools import partial

import numpy as np

from benchmarks.harness import Case, Row, agree, python
from benchmarks.sweep import Net
from examples.hopfield_net import HopfieldUnit
from jlayer_py import Layer, interpreted, layer_field, layer_method, layer_unit, others

HOPFIELD = """
from examples.hopfield_net import HopfieldUnit, Layer, others
layer = Layer[HopfieldUnit]((10, 10))
layer.input.connect(layer.activation, others)
"""
BOLTZMANN = "from benchmarks.models import rbm; case = rbm.case(rbm.SMALL, 1)"
LONG = "from benchmarks.overheads import long_method; layer = long_method({})"


def long_method(lines):
    """A layer whose method has so many lines of branches and checked arithmetic."""
    source = "def step(self):\n" + "".join(
        f"    if self.x > {i} * 0.01: self.k += {i}\n    else: self.x += 1 / (self.k + {i})\n"
        for i in range(lines // 2)
    )
    linecache.cache["<long>"] = len(source), None, source.splitlines(keepends=True), "<long>"
    exec(compile(source, "<long>", "exec"), names := {"__name__": __name__})

    @layer_unit
    class Long:
        x: float = layer_field(default=1.0)
        k: int = layer_field(default=1)
        step = layer_method(names["step"])

    return Layer[Long]((5, 5))


def differs(x, y):
    return x != y


def build(shape, relation):
    layer = Layer[HopfieldUnit](shape)
    layer.input.connect(layer.activation, relation)
    return layer


def building(shape, relation):
    n = shape[0] * shape[1]
    return Case(
        lambda: build(shape, relation), check=lambda: agree(len(build(shape, relation)[0, 1].weight), n - 1)
    )


def peak_bytes(job):
    """The most memory that Python and NumPy held for `job` at one time."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def memory(shape, relation):
    def job():
        layer = build(shape, relation)
        layer.store_pattern()
        layer.next_activation()

    # Compiling takes memory too, but none for each link.
    job()
    n = shape[0] * shape[1]
    return Case(lambda: peak_bytes(job), lambda: 4 * n * (n - 1), measured=True)


def tiny_call(method, shape=(2, 2)):
    return Case(getattr(build(shape, others), method))


def in_a_process(*arguments, warm):
    """A function that runs Python with a cache of its own, which is kept between runs only if `warm`.

    Python's bytecode is always kept, as it is for an installed package.
    """
    kept = tempfile.TemporaryDirectory()

    def run():
        with tempfile.TemporaryDirectory() as fresh:
            bytecode = {"PYTHONPYCACHEPREFIX": kept.name, "PYTHONDONTWRITEBYTECODE": ""}
            return python(*arguments, JLAYER_CACHE_DIR=kept.name if warm else fresh, **bytecode)

    return run


def whole_process(warm):
    return Case(
        in_a_process("examples/hopfield_net.py", warm=warm), in_a_process("-c", "import numpy", warm=True)
    )


def first_time(setup, statement, warm=False):
    """The time of one statement in a fresh process, with whatever it imports or compiles."""
    script = (
        f"import time\n{setup}\nstart = time.perf_counter()\n{statement}\nprint(time.perf_counter() - start)"
    )
    run = in_a_process("-c", script, warm=warm)
    return lambda: float(run())


def first_call(setup, statement, warm):
    return Case(first_time(setup, statement, warm), measured=True)


def importing():
    ours, numpy, numba = (first_time("", f"import {name}") for name in ("jlayer_py", "numpy", "numba"))
    return Case(ours, numpy, {"import numba": numba}, measured=True)


class PlainUnit:
    """The example's methods on an ordinary object with lists, as the interpreted engine's baseline.

    `input` is a list of numbers, the quickest thing to read, so a unit that changes must tell its readers.
    """

    next_activation = HopfieldUnit.next_activation
    store_pattern = HopfieldUnit.store_pattern
    is_stable = HopfieldUnit.is_stable

    def __init__(self, u, signs, weights):
        self.activation, self.prev = signs[u], 0
        self.input, self.weight = signs[:u] + signs[u + 1 :], weights[u]


def interpreting(method, shape):
    net = Net(HopfieldUnit, shape, np.int32)
    signs, weights = net.signs.tolist(), net.weights.tolist()
    units, function = [PlainUnit(u, signs, weights) for u in range(len(signs))], getattr(PlainUnit, method)

    def ours():
        with interpreted():
            getattr(net.layer, method)()

    def sweep():
        for u, unit in enumerate(units):
            unit.next_activation()
            if unit.activation != unit.prev:
                for r, reader in enumerate(units):
                    if r != u:
                        reader.input[u - (u > r)] = unit.activation

    def check():
        agree(net.layer.activation, [unit.activation for unit in units])
        agree(net.layer.weight, [unit.weight for unit in units])

    return Case(
        ours, sweep if method == "next_activation" else lambda: list(map(function, units)), check=check
    )


def rows():
    shape = 64, 64
    for name, relation, limit in (("others", others, 0.05), ("a predicate", differs, 0.3)):
        yield Row(f"Build and connect 64x64 with {name}", partial(building, shape, relation), limit=limit)
        peak = partial(memory, shape, relation)
        yield Row(f"Peak memory, 64x64 with {name}", peak, "the weights", within={"baseline": 1.25}, unit="B")
    yield Row("One call on a tiny layer", partial(tiny_call, "next_activation"), limit=1e-6)
    yield Row("One call on a tiny layer, with a result", partial(tiny_call, "is_stable"), limit=1e-6)
    sweep = partial(tiny_call, "next_activation", (10, 10))
    yield Row("One sweep of 10x10 units, from Python", sweep, limit=2.7e-6)
    yield Row("Import", importing, "import numpy")
    yield Row(
        "The example, whole process, warm",
        partial(whole_process, True),
        "import numpy",
        within={"baseline": 3},
    )
    yield Row(
        "The example, whole process, cold",
        partial(whole_process, False),
        "import numpy",
        within={"baseline": 8},
    )
    method, program = (HOPFIELD, "layer.next_activation()"), (BOLTZMANN, "case.ours()")
    yield Row("First call of a method, cold", partial(first_call, *method, False), limit=1.5)
    yield Row("First call of a method, warm", partial(first_call, *method, True))
    yield Row("First call of a program of four methods, cold", partial(first_call, *program, False), limit=5)
    yield Row("First call of a program of four methods, warm", partial(first_call, *program, True))
    for lines, limit in ((125, None), (500, 3)):
        case = partial(first_call, LONG.format(lines), "layer.step()", False)
        yield Row(f"First call of a method of {lines} lines, cold", case, limit=limit)
    for name in ("next_activation", "store_pattern", "is_stable"):
        case = partial(interpreting, name, (16, 16))
        yield Row(f"Interpreted {name}, 16x16", case, "plain objects", within={"baseline": 5})
