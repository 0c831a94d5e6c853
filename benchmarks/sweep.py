"""The Hopfield example's sweep and store, at several widths, shapes, orders and spellings."""

from functools import partial

import numpy as np

from benchmarks import ceilings, spellings
from benchmarks.harness import Case, Row, agree
from examples.hopfield_net import HopfieldUnit
from jlayer_py import Layer, layer_program, others, shuffled, synchronous

FLOOR = "reading the weights once"


class Net:
    """One network with ten patterns in it, three times over: as a layer, for NumPy and for a hand loop."""

    def __init__(self, unit, shape, width):
        rng, n = np.random.default_rng(0), shape[0] * shape[1]
        patterns = rng.choice(np.float32([-1, 1]), (10, n))
        self.matrix, self.state = patterns.T @ patterns, rng.choice(np.float32([-1, 1]), n)
        np.fill_diagonal(self.matrix, 0)

        self.weights = self.matrix[~np.eye(n, dtype=bool)].astype(width).reshape(n, n - 1)
        self.signs = self.state.astype(np.int64 if width is np.int64 else np.int8)
        self.prev = np.zeros_like(self.signs)

        self.layer = Layer[unit](shape)
        self.layer.input.connect(self.layer.activation, others)
        self.layer.weight = self.weights.ravel()
        self.layer.set_activation(self.signs.reshape(shape))

    def read_weights(self):
        return ceilings.read_once(self.weights.ravel().view(np.uint8))


def numpy_sweep(matrix, state, order):
    for u in order:
        dot = matrix[u] @ state
        if dot:
            state[u] = 1 if dot > 0 else -1


def sweep(unit, shape, width=np.int32):
    net = Net(unit, shape, width)
    by_hand = partial(ceilings.SWEEPS[width], net.weights, net.signs, net.prev, 1)
    return Case(
        net.layer.next_activation,
        lambda: numpy_sweep(net.matrix, net.state, range(len(net.state))),
        {ceilings.NAME: by_hand, FLOOR: net.read_weights},
        check=lambda: agree(net.layer.get_activation(), net.state, net.signs),
    )


@layer_program
def relax(layer, sweeps):
    for _ in range(sweeps):
        layer.next_activation()


def sweeps_in_a_program(shape, sweeps=100):
    net = Net(HopfieldUnit, shape, np.int32)

    def with_numpy():
        for _ in range(sweeps):
            numpy_sweep(net.matrix, net.state, range(len(net.state)))

    return Case(
        lambda: relax(net.layer, sweeps),
        with_numpy,
        {ceilings.NAME: lambda: ceilings.SWEEPS[np.int32](net.weights, net.signs, net.prev, sweeps)},
        check=lambda: agree(net.layer.get_activation(), net.state, net.signs),
        per=sweeps,
    )


def store(shape):
    net = Net(HopfieldUnit, shape, np.int32)
    whole = net.matrix.astype(np.int32)

    def with_numpy(matrix, state):
        matrix += np.outer(state, state)
        np.fill_diagonal(matrix, 0)

    def check():
        agree(net.layer.weight.to_matrix(), whole, net.matrix)
        agree(net.layer.weight, net.weights)

    return Case(
        net.layer.store_pattern,
        lambda: with_numpy(whole, net.signs),
        {
            ceilings.NAME: lambda: ceilings.store(net.weights, net.signs),
            "NumPy in float32": lambda: with_numpy(net.matrix, net.state),
        },
        check=check,
    )


def synchronous_sweep(shape):
    net = Net(spellings.NarrowUnit, shape, np.int16)

    def with_numpy():
        dots = net.matrix @ net.state
        np.copyto(net.state, np.sign(dots), where=dots != 0)

    return Case(
        synchronous(net.layer).next_activation,
        with_numpy,
        {FLOOR: net.read_weights},
        check=lambda: agree(net.layer.get_activation(), net.state),
    )


def shuffled_sweep(shape):
    net, in_order = Net(HopfieldUnit, shape, np.int32), Net(HopfieldUnit, shape, np.int32).layer
    rng = np.random.default_rng(1)
    return Case(
        shuffled(net.layer, np.random.default_rng(1)).next_activation,
        in_order.next_activation,
        {"NumPy": lambda: numpy_sweep(net.matrix, net.state, rng.permutation(len(net.state)).tolist())},
        check=lambda: agree(net.layer.get_activation(), net.state),
    )


def rows():
    row = partial(Row, within=ceilings.WITHIN)
    yield row("Sweep 10x10, in a program", partial(sweeps_in_a_program, (10, 10)), target=40)
    yield row("Sweep 32x32, Int32", partial(sweep, HopfieldUnit, (32, 32)), target=7)
    yield row("Sweep 64x64, Int32", partial(sweep, HopfieldUnit, (64, 64)), target=3)
    yield row("Sweep 64x64, Int16", partial(sweep, spellings.NarrowUnit, (64, 64), np.int16), target=6)
    yield row("store_pattern 64x64, overflow checked", partial(store, (64, 64)), target=2)
    yield Row(
        "Sweep 32x32, every field an int", partial(sweep, spellings.IntUnit, (32, 32), np.int64), target=4.5
    )
    for name, unit in spellings.SPELLINGS.items():
        yield row(f"Sweep 32x32, spelled with {name}", partial(sweep, unit, (32, 32)), target=7)
    # Each odd shape has the target of the smallest square above that holds it.
    for (lines, cols), target in {(27, 37): 7, (37, 53): 3, (59, 69): 3}.items():
        yield row(
            f"Sweep {lines}x{cols}, an odd shape", partial(sweep, HopfieldUnit, (lines, cols)), target=target
        )
    yield Row("Sweep 64x64, Int16, synchronous", partial(synchronous_sweep, (64, 64)), "W @ s", target=1.3)
    yield Row(
        "Sweep 64x64, shuffled", partial(shuffled_sweep, (64, 64)), "in order", within={"baseline": 1.3}
    )
