"""Everything else that a user calls, each at two sizes ten times apart, to show what grows too fast.

A job takes a size, makes its data and returns the function to time.
"""

import math
import tracemalloc
from functools import partial

import networkx as nx
import numpy as np

from benchmarks.harness import Case, Row
from benchmarks.matrices import random_weights
from benchmarks.overheads import peak_bytes
from jlayer_py import (
    Int8,
    Layer,
    Links,
    Vector,
    full,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    randomly,
    replicated,
    same,
    shuffled,
    synchronous,
    within,
)

#: Linear growth gives 10 and a square law 100. Time gets twice 10, for data that no longer fits the cache.
GROWTH = {"s": {"baseline": 20}, "B": {"baseline": 10.5}}


@layer_unit
class Unit:
    x: float = layer_field(default=0.5)
    flag: Int8 = layer_field(default=0)
    input: Links[float] = layer_field()
    output: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")

    @layer_method
    def relax(self):
        self.x = 1 - self.x


@layer_unit
class Bare:
    """No weights, so that connecting costs only what the links themselves do."""

    x: float = layer_field(default=0.5)
    input: Links[float] = layer_field()


def grid(units):
    side = round(math.sqrt(units))
    return Layer[Unit]((side, side))


def sparse_matrix(links):
    return random_weights(links // 10, np.random.default_rng(0))


def graph(links):
    return nx.from_scipy_sparse_array(sparse_matrix(links).T, create_using=nx.DiGraph)


def wired(links):
    matrix = sparse_matrix(links)
    layer = Layer[Unit](matrix.shape[0])
    layer.input.connect(layer.x, matrix)
    layer.weight = matrix
    return layer


def all_wired(links):
    layer = Layer[Unit](math.isqrt(links))
    layer.input.connect(layer.x, others)
    return layer


def connect(layer, relation):
    return lambda: layer.input.connect(layer.x, relation)


def connect_pairs(relation, pairs):
    return connect(Layer[Unit](math.isqrt(pairs)), relation)


def scattered(x, y):
    return (7 * x[0] + y[0] * y[0]) % 10 == 0


def associate(relation, n):
    a, b = Layer[Unit](n), Layer[Unit](n)
    return lambda: a.output.associate(b.input, relation)


def at_random(links):
    """Each unit has about 80 links."""
    return randomly(80 / (links // 80), rng=0), links // 80


def by_distance(links):
    """Each unit has about 30 links."""
    points = np.random.default_rng(0).random((links // 30, 2))
    return connect(Layer[Unit](len(points)), within(math.sqrt(30 / math.pi / len(points)), points, period=1))


def rewire(links, part, keep):
    relation, units = at_random(links)
    connect(layer := Layer[Unit](units), relation)()
    target = layer[: units // 2] if part else layer
    return lambda: target.input.connect(layer.x, relation, keep=keep)


def memory_of_cells(relation, units):
    """The peak while associating, and what is still held afterwards."""

    def traced(which):
        job = associate(relation, units)
        tracemalloc.start()
        job()
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return {"held": held, "peak": peak}[which]

    return Case(partial(traced, "peak"), partial(traced, "held"), measured=True)


def replicas(links):
    """Copies of 100 units, each of which has about 10,000 links."""
    layer = Layer[Unit]((links // 10**4, 100))
    layer.input.connect(layer.x, replicated(others))
    return layer


def stack(links):
    return np.tile(dense_matrix(10**4), (links // 10**4, 1, 1))


def dense_matrix(entries):
    n = math.isqrt(entries)
    return np.random.default_rng(0).random((n, n)) * ~np.eye(n, dtype=bool)


def assign(layer, name, values):
    return lambda: setattr(layer, name, values)


def select(key, units):
    layer, key = Layer[Unit](units), key(units, np.random.default_rng(0))
    return lambda: layer[key].relax()


def reorder(selection, units):
    layer = Layer[Unit](units)
    return lambda: selection(layer).relax()


def each_unit(units):
    layer = Layer[Unit](units)
    return lambda: sum(unit.x for unit in layer)


def each_index(units):
    layer = Layer[Unit](units)

    def run():
        for i in range(units):
            layer.x[i] += 1.0

    return run


#: The name of each job, its larger size, what the size counts, and the job.
JOBS = (
    ("Build from a shape", 10**6, "units", lambda n: partial(Layer[Unit], n)),
    ("Build from a graph", 10**5, "nodes", lambda n: partial(Layer[Unit], nx.path_graph(n))),
    ("Connect others", 10**7, "links", partial(connect_pairs, others)),
    ("Connect full", 10**7, "links", partial(connect_pairs, full)),
    ("Connect same", 10**6, "units", lambda n: connect(Layer[Unit](n), same)),
    ("Connect neighbors", 10**6, "units", lambda n: connect(grid(n), neighbors(diagonal=True))),
    (
        "Connect neighbors, wrapped",
        10**6,
        "units",
        lambda n: connect(grid(n), neighbors(diagonal=False, wrap=True)),
    ),
    ("Connect a union", 10**6, "units", lambda n: connect(grid(n), neighbors(diagonal=True) | same)),
    ("Connect a complement", 10**7, "links", partial(connect_pairs, others & ~neighbors(diagonal=False))),
    ("Connect randomly, k = 80", 10**7, "links", lambda n: connect(Layer[Unit](n // 80), randomly(k=80))),
    ("Connect within", 10**6, "links", by_distance),
    ("Connect a block", 10**6, "links", partial(rewire, part=True, keep=False)),
    ("Connect and keep", 10**6, "links", partial(rewire, part=False, keep=True)),
    (
        "Connect replicas",
        10**7,
        "links",
        lambda n: connect(Layer[Bare]((n // 10**4, 100)), replicated(others)),
    ),
    ("Connect a predicate", 10**7, "pairs", partial(connect_pairs, scattered)),
    ("Connect a dense matrix", 10**7, "entries", lambda n: connect_pairs(dense_matrix(n) > 0.5, n)),
    ("Connect a sparse matrix", 10**6, "links", lambda n: connect(Layer[Unit](n // 10), sparse_matrix(n))),
    ("Connect a graph", 10**5, "links", lambda n: connect(Layer[Unit](n // 10), graph(n))),
    ("Associate full", 10**6, "links", lambda n: associate(full, math.isqrt(n))),
    ("Associate a sparse matrix", 10**6, "links", lambda n: associate(sparse_matrix(n), n // 10)),
    ("Read a float field", 10**6, "units", lambda n: partial(np.asarray, Layer[Unit](n).x)),
    ("Read an Int8 field", 10**6, "units", lambda n: partial(np.asarray, Layer[Unit](n).flag)),
    ("Write a float field", 10**6, "units", lambda n: assign(Layer[Unit](n), "x", np.ones(n))),
    (
        "Write an Int8 field, checked",
        10**6,
        "units",
        lambda n: assign(Layer[Unit](n), "flag", np.ones(n, int)),
    ),
    ("Read each unit from Python", 10**4, "units", each_unit),
    ("Add to each element from Python", 10**4, "units", each_index),
    (
        "Write weights, dense matrix",
        10**7,
        "links",
        lambda n: assign(all_wired(n), "weight", dense_matrix(n)),
    ),
    ("Write weights, sparse matrix", 10**6, "links", lambda n: assign(wired(n), "weight", sparse_matrix(n))),
    ("Write weights, stack of matrices", 10**7, "links", lambda n: assign(replicas(n), "weight", stack(n))),
    ("Write weights, graph", 10**5, "links", lambda n: assign(wired(n), "weight", graph(n))),
    ("Select a slice and call", 10**6, "units", partial(select, lambda n, rng: slice(1, None, 2))),
    ("Select a mask and call", 10**6, "units", partial(select, lambda n, rng: rng.random(n) < 0.5)),
    ("Select indices and call", 10**6, "units", partial(select, lambda n, rng: rng.integers(n, size=n))),
    (
        "Select shuffled and call",
        10**6,
        "units",
        partial(reorder, lambda a: shuffled(a, np.random.default_rng(0))),
    ),
    ("Select synchronous and call", 10**6, "units", partial(reorder, synchronous)),
    ("to_matrix, dense", 10**7, "links", lambda n: all_wired(n).weight.to_matrix),
    ("to_matrix, sparse", 10**6, "links", lambda n: partial(wired(n).weight.to_matrix, sparse=True)),
    ("to_networkx", 10**5, "links", lambda n: wired(n).input.to_networkx),
)


def two_sizes(job, size):
    return Case(job(size), job(size // 10))


def wrapping(size):
    """A unit can be wrapped only once, so each call gets fresh ones."""
    units = {}

    def reset():
        units.update({n: [Unit() for _ in range(n)] for n in (size, size // 10)})

    return Case(lambda: Layer[Unit](units[size]), lambda: Layer[Unit](units[size // 10]), reset=reset)


def wide_stencil():
    return connect(Layer[Bare]((40, 40, 40)), neighbors(diagonal=True, radius=10))


def growth_row(name, build, unit="s"):
    return Row(name, build, "a tenth of the size", within=GROWTH[unit], unit=unit)


def rows():
    yield growth_row("Wrap existing units, 10,000 units", partial(wrapping, 10**4))
    wide = "Connect neighbors of radius 10, 40 x 40 x 40"
    yield Row(wide, lambda: Case(wide_stencil()), limit=0.05)
    yield Row(
        f"{wide}, peak memory",
        lambda: Case(partial(peak_bytes, wide_stencil()), measured=True),
        limit=5e6,
        unit="B",
    )
    cells, network = "Associate randomly, 100,000 units, 8,000,000 links", at_random(8 * 10**6)
    yield Row(cells, lambda: Case(associate(*network)), limit=1)
    memory = partial(memory_of_cells, *network)
    yield Row(f"{cells}, peak memory", memory, "what is kept", within={"baseline": 2}, unit="B")
    for name, size, counted, job in JOBS:
        yield growth_row(f"{name}, {size:,} {counted}", partial(two_sizes, job, size))
