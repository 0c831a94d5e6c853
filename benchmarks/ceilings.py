"""Single-threaded Numba loops, each written by hand for one job. They show what a compiler could reach.

Inner loops run over slices from zero, so that Numba's fix-up for negative indices does not stop SIMD.
"""

import math

import numpy as np
from numba import int8, int32, int64, njit, uint64

NAME = "hand loop"
WITHIN = {NAME: 1.25}


@njit
def read_once(data):
    """The floor under any job that is bound by memory."""
    words, seen = data[: len(data) // 8 * 8].view(np.uint64), uint64(0)
    for i in range(len(words)):
        seen ^= words[i]
    return seen


@njit(inline="always")
def _dot_int32(weights, signs):
    total = 0
    for i in range(len(weights)):
        total += weights[i] * signs[i]
    return total


@njit(inline="always")
def _dot_int16(weights, signs):
    """A block of 256 products of 16 and 8 bits fits 32 bits, which doubles the lanes."""
    total, whole = 0, len(weights) // 256 * 256
    for start in range(0, whole, 256):
        total += _short_dot(weights[start:], signs[start:], 256)
    return total + _short_dot(weights[whole:], signs[whole:], len(weights) - whole)


@njit(inline="always")
def _short_dot(weights, signs, count):
    total = int32(0)
    for i in range(count):
        total = int32(total + weights[i] * signs[i])
    return total


@njit(inline="always")
def _dot_int64(weights, signs):
    """Multiplies the low halves, and notes whether any number was too large for that to be exact."""
    total = large = 0
    for i in range(len(weights)):
        total += int64(int32(weights[i])) * int64(int32(signs[i]))
        large |= (weights[i] + (1 << 20)) | (signs[i] + (1 << 20))
    if large >> 21:
        raise OverflowError("the hand loop takes numbers of up to 21 bits")
    return total


def _sweeper(dot):
    @njit
    def sweep(weights, signs, prev, sweeps):
        for _ in range(sweeps):
            for u in range(len(signs)):
                total = dot(weights[u, :u], signs[:u]) + dot(weights[u, u:], signs[u + 1 :])
                prev[u] = signs[u]
                if total:
                    signs[u] = 1 if total > 0 else -1

    return sweep


#: Hopfield sweeps by the type of the weights, whose rows leave out the diagonal.
SWEEPS = {np.int16: _sweeper(_dot_int16), np.int32: _sweeper(_dot_int32), np.int64: _sweeper(_dot_int64)}


@njit(inline="always")
def _add_checked(weights, signs, factor):
    """Adds in 32 bits. A sum that wraps keeps the old weight, and makes the result negative."""
    wrapped = int32(0)
    for i in range(len(weights)):
        old, step = weights[i], int32(factor * signs[i])
        new = int32(old + step)
        flag = int32((old ^ new) & (step ^ new))
        weights[i] = old if flag < 0 else new
        wrapped = int32(wrapped | flag)
    return wrapped


@njit
def store(weights, signs):
    for u in range(len(signs)):
        before = _add_checked(weights[u, :u], signs[:u], signs[u])
        if before < 0 or _add_checked(weights[u, u:], signs[u + 1 :], signs[u]) < 0:
            raise OverflowError("a weight does not fit 32 bits")


@njit
def life(old, new):
    """One generation between two boards that have a dead border."""
    for r in range(1, len(old) - 1):
        above, level, below, out = old[r - 1], old[r], old[r + 1], new[r]
        for c in range(len(level) - 2):
            count = above[c] + above[c + 1] + above[c + 2] + level[c] + level[c + 2]
            count = int8(count + below[c] + below[c + 1] + below[c + 2])
            out[c + 1] = int8(count | level[c + 1]) == 3


@njit
def kohonen(weights, distances, samples, radius, eta, decay):
    """Like the units, it visits the whole map twice for each sample."""
    rows, columns, flat = weights.shape[0], weights.shape[1], weights.reshape(-1)
    for s in range(len(samples)):
        x, y = samples[s, 0], samples[s, 1]
        least, nearest = np.inf, 0
        for u in range(len(distances)):
            distances[u] = distance = (x - flat[2 * u]) ** 2 + (y - flat[2 * u + 1]) ** 2
            if distance < least:
                least, nearest = distance, u
        row, column = divmod(nearest, columns)
        for r in range(rows):
            for c in range(columns):
                squared = (r - row) ** 2 + (c - column) ** 2
                if squared < radius * radius:
                    rate = eta * math.exp(-decay * math.sqrt(squared))
                    weights[r, c, 0] += rate * (x - weights[r, c, 0])
                    weights[r, c, 1] += rate * (y - weights[r, c, 1])


@njit(fastmath={"reassoc"}, error_model="numpy")
def _forward(weights, bias, inputs, outputs):
    for u in range(len(outputs)):
        total = 0.0
        for i in range(len(inputs)):
            total += weights[u, i] * inputs[i]
        outputs[u] = 1 / (1 + math.exp(-(total + bias[u])))


@njit
def encoder(patterns, w_hidden, b_hidden, w_output, b_output, eta):
    """One epoch of backpropagation. Returns the mean error."""
    hidden, errors, output = np.empty(len(b_hidden)), np.empty(len(b_hidden)), np.empty(len(b_output))
    total = 0.0
    for pattern in patterns:
        _forward(w_hidden, b_hidden, pattern, hidden)
        _forward(w_output, b_output, hidden, output)
        errors[:] = squares = 0.0
        for u in range(len(output)):
            error = pattern[u] - output[u]
            delta = output[u] * (1 - output[u]) * error
            squares += error * error
            for i in range(len(hidden)):
                errors[i] += delta * w_output[u, i]
                w_output[u, i] += eta * delta * hidden[i]
            b_output[u] += eta * delta
        for u in range(len(hidden)):
            step = eta * hidden[u] * (1 - hidden[u]) * errors[u]
            for i in range(len(pattern)):
                w_hidden[u, i] += step * pattern[i]
            b_hidden[u] += step
        total += math.sqrt(squares)
    return total / len(patterns)
