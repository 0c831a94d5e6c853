"""The Kohonen map and the encoder of the examples, trained sample by sample."""

import math
from functools import partial

import numpy as np
from scipy.linalg.blas import dgemv, dger
from scipy.special import expit

from benchmarks import ceilings
from benchmarks.harness import Case, Row, agree
from examples.encoder import Encoder
from examples.kohonen import Kohonen

RADIUS, ETA, DECAY = 4.0, 0.2, 0.5


def rates(apart):
    return np.where(apart < RADIUS, ETA * np.exp(-DECAY * apart), 0)


def winner(weights, sample):
    """The sample's offset from every weight, and the place of the least. `weights` is (2, rows, columns)."""
    gaps = sample - weights
    squares = gaps * gaps
    return gaps, *divmod(int((squares[0] + squares[1]).argmin()), weights.shape[2])


def kohonen_whole(weights, samples):
    rows, columns = (
        np.arange(weights.shape[1], dtype=float)[:, None],
        np.arange(weights.shape[2], dtype=float),
    )
    for sample in samples[:, :, None, None]:
        gaps, row, column = winner(weights, sample)
        gaps *= rates(np.sqrt((rows - row) ** 2 + (columns - column) ** 2))
        weights += gaps


def kohonen_window(weights, samples):
    """Does less than the units do: it looks the rates up, and touches only the square around the winner."""
    reach = math.ceil(RADIUS) - 1
    table = rates(np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]))
    for sample in samples[:, :, None, None]:
        gaps, row, column = winner(weights, sample)
        top, left = max(row - reach, 0), max(column - reach, 0)
        window = np.s_[:, top : row + reach + 1, left : column + reach + 1]
        step = gaps[window]
        step *= table[top - row + reach :, left - column + reach :][: step.shape[1], : step.shape[2]]
        weights[window] += step


def kohonen(shape, program, count=100):
    net, samples = Kohonen(shape, rng=0), np.random.default_rng(1).uniform(-1, 1, (count, 2))
    weights, distances = net.map.weight.copy(), np.empty(shape[0] * shape[1])
    whole, windowed = (weights.transpose(2, 0, 1).copy() for _ in range(2))

    def from_python():
        for sample in samples:
            net.map.measure(sample)
            net.judge.pick(shape[1])
            net.map.adapt(sample, RADIUS, ETA, DECAY)

    return Case(
        partial(net.train, samples, RADIUS, ETA, DECAY) if program else from_python,
        partial(kohonen_whole, whole, samples),
        {
            ceilings.NAME: partial(ceilings.kohonen, weights, distances, samples, RADIUS, ETA, DECAY),
            "NumPy on a window": partial(kohonen_window, windowed, samples),
        },
        check=lambda: agree(net.map.weight, weights, whole.transpose(1, 2, 0), windowed.transpose(1, 2, 0)),
        per=count,
    )


def encoder_numpy(patterns, w_hidden, b_hidden, w_output, b_output, eta):
    total = 0.0
    for pattern in patterns:
        hidden = 1 / (1 + np.exp(-(w_hidden @ pattern + b_hidden)))
        output = 1 / (1 + np.exp(-(w_output @ hidden + b_output)))
        error = pattern - output
        output_step = eta * output * (1 - output) * error
        hidden_step = hidden * (1 - hidden) * (output_step @ w_output)
        w_output += output_step[:, None] * hidden
        b_output += output_step
        w_hidden += hidden_step[:, None] * pattern
        b_hidden += hidden_step
        total += math.sqrt(error @ error)
    return total / len(patterns)


def encoder_blas(patterns, w_hidden, b_hidden, w_output, b_output, eta):
    """The same with fewer calls, through SciPy's fused routines."""
    total, into_hidden, into_output = 0.0, w_hidden.T, w_output.T
    for pattern in patterns:
        hidden = expit(dgemv(1.0, into_hidden, pattern, 1.0, b_hidden, trans=1))
        output = expit(dgemv(1.0, into_output, hidden, 1.0, b_output, trans=1))
        error = pattern - output
        output_step = eta * (output - output * output) * error
        hidden_step = (hidden - hidden * hidden) * output_step.dot(w_output)
        dger(1.0, hidden, output_step, a=into_output, overwrite_a=1)
        dger(1.0, pattern, hidden_step, a=into_hidden, overwrite_a=1)
        b_output += output_step
        b_hidden += hidden_step
        total += math.sqrt(error.dot(error))
    return total / len(patterns)


def encoder(inputs, hidden):
    net = Encoder(inputs, hidden, rng=0)

    def parameters():
        layers = net.hidden, net.output
        return [array for layer in layers for array in (layer.weight.to_matrix(), layer.bias.copy())]

    copies = [parameters() for _ in range(3)]
    with_numpy, by_hand, with_blas = (
        partial(epoch, net.patterns, *copy, net.eta)
        for epoch, copy in zip((encoder_numpy, ceilings.encoder, encoder_blas), copies)
    )

    def check():
        agree(net.epoch(), with_numpy(), by_hand(), with_blas())
        for versions in zip(parameters(), *copies):
            agree(*versions)

    return Case(net.epoch, with_numpy, {ceilings.NAME: by_hand, "SciPy's BLAS": with_blas}, check=check)


def rows():
    row = partial(Row, within=ceilings.WITHIN)
    yield row("Kohonen 20x20, one sample, in a program", partial(kohonen, (20, 20), True), target=5)
    yield row("Kohonen 100x100, one sample", partial(kohonen, (100, 100), False), target=3)
    yield row("Encoder 64-6-64, one epoch, in a program", partial(encoder, 64, 6), target=7)
