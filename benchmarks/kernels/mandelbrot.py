"""Escape times of the Mandelbrot set. A step is the whole picture."""

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import Layer, layer_field, layer_method, layer_unit

SMALL = 16
LIMIT = 200


@layer_unit
class Point:
    re: float = layer_field()
    im: float = layer_field()
    time: int = layer_field()

    @layer_method
    def escape(self, limit):
        x, y, time = 0.0, 0.0, 0
        while time < limit and x * x + y * y <= 4:
            x, y = x * x - y * y + self.re, 2 * x * y + self.im
            time += 1
        self.time = time


def start(side):
    return np.linspace(-2.1, 0.7, side), np.linspace(-1.4, 1.4, side)


def check(start, steps, ours, *peers):
    """Rounding can change the time of a point on the very edge of the set."""
    for peer in peers:
        wrong = np.mean(np.asarray(ours) != peer)
        assert wrong <= 1e-4, f"{wrong:.3%} of the points differ."


def ours(re, im):
    points = Layer[Point]((len(im), len(re)))
    points.re, points.im = re, im[:, None]
    return tools.in_place(lambda: points.escape(LIMIT), lambda: points.time)


def with_numba(re, im):
    from numba import parallel_chunksize, prange

    @tools.numba_kernel
    def escape(re, im, times):
        for i in prange(len(im)):
            for j in range(len(re)):
                x, y, time = 0.0, 0.0, 0
                while time < LIMIT and x * x + y * y <= 4:
                    x, y = x * x - y * y + re[j], 2 * x * y + im[i]
                    time += 1
                times[i, j] = time

    def step():
        with parallel_chunksize(8):  # the rows are unequal work
            escape(re, im, times)

    times = np.zeros((len(im), len(re)), np.int32)
    return {"Numba": tools.in_place(step, lambda: times)}


def with_jax(re, im):
    """Iterates a row at a time, until the last of its points has escaped."""
    jax, jnp = tools.load_jax()

    def row(re, im):
        def going(state):
            x, y, _, done = state
            return (done < LIMIT) & jnp.any(x * x + y * y <= 4)

        def four_more(state):
            x, y, times, done = state
            for _ in range(4):
                x, y, times = x * x - y * y + re, 2 * x * y + im, times + (x * x + y * y <= 4)
            return x, y, times, done + 4

        zeros = jnp.zeros_like(re)
        return jax.lax.while_loop(going, four_more, (zeros, zeros, zeros.astype(np.int32), 0))[2]

    escape = jax.jit(lambda re, im: jax.lax.map(lambda height: row(re, height), im))
    axes, times = (jnp.array(re), jnp.array(im)), None

    def step():
        nonlocal times
        times = escape(*axes).block_until_ready()

    return {"JAX": tools.in_place(step, lambda: np.asarray(times))}


def with_taichi(re, im):
    ti, rows, columns = tools.load_taichi(), len(im), len(re)
    re, im, times = map(tools.taichi_field, (re, im, np.zeros((rows, columns), np.int32)))

    @ti.kernel
    def escape():
        ti.loop_config(block_dim=8)
        for i in range(rows):
            for j in range(columns):
                x, y, time = 0.0, 0.0, 0
                while time < LIMIT and x * x + y * y <= 4:
                    x, y = x * x - y * y + re[j], 2 * x * y + im[i]
                    time += 1
                times[i, j] = time

    return {"Taichi": tools.in_place(escape, times.to_numpy)}
