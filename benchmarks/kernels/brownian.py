"""Brownian particles in a harmonic well, with one normal draw for each in a step."""

import itertools
import math

import numpy as np
from scipy import stats

from benchmarks.kernels import tools
from jlayer_py import Layer, RandomStream, layer_field, layer_method, layer_unit

SMALL = 4000
STIFFNESS, NOISE, DT = 1.0, 0.5, 0.01
DECAY, KICK = 1 - STIFFNESS * DT, NOISE * math.sqrt(DT)


@layer_unit
class Particle:
    x: float = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def move(self, dt):
        self.x += -STIFFNESS * self.x * dt + NOISE * math.sqrt(dt) * self.rng.normal()


def start(n):
    """An even number of particles."""
    return (np.random.default_rng(0).uniform(-1, 1, n),)


def check(start, steps, *states):
    """What the draws have added must be normal with the exact variance, and independent between particles."""
    spread = KICK * math.sqrt(sum(DECAY ** (2 * step) for step in range(steps)))
    for x in states:
        z = (np.asarray(x) - DECAY**steps * start[0]) / spread
        assert stats.kstest(z, "norm").pvalue > 1e-6, "The displacements have the wrong distribution."
        assert abs(z[1:] @ z[:-1]) < 6 * math.sqrt(len(z)), "Neighbours move together."


def ours(x):
    particles = Layer[Particle](len(x))
    particles.x, particles.rng = x, 42
    return tools.in_place(lambda: particles.move(DT), lambda: particles.x)


def with_numba(x):
    """Gives each thread a `Generator`, whose ziggurat is faster than `np.random.normal`."""
    from numba import get_num_threads, prange, typed

    @tools.numba_kernel
    def move(x, generators):
        parts = len(generators)
        for part in prange(parts):
            k = np.int64(part)
            rng, mine = generators[k], x[k * len(x) // parts : (k + 1) * len(x) // parts]
            for i in range(len(mine)):
                mine[i] = DECAY * mine[i] + KICK * rng.standard_normal()

    x = x.copy()
    generators = typed.List(np.random.Generator(np.random.SFC64(1)).spawn(get_num_threads()))
    return {"Numba": tools.in_place(lambda: move(x, generators), lambda: x)}


def with_jax(x):
    """Inverts the error function, as `jax.random.normal` does, but on cheaper bits."""
    jax, _ = tools.load_jax()

    def move(state):
        x, drawn = state
        centred = 2 * tools.jax_uniform(drawn, x.shape) - (1 - 2.0**-53)
        return DECAY * x + KICK * math.sqrt(2) * jax.lax.erf_inv(centred), drawn + x.size

    return tools.jax_runs(move, (x, 1), read=lambda state: state[0])


def with_taichi(x):
    """Uses both of the normals that Box and Muller's method gives."""
    ti, n, uniform = tools.load_taichi(), len(x), tools.taichi_uniform()
    x, counters = tools.taichi_field(x), itertools.count(1, n)

    @ti.kernel
    def move(drawn: ti.i64):
        ti.loop_config(block_dim=tools.BLOCK)
        for pair in range(n // 2):
            i = 2 * pair
            radius = KICK * ti.sqrt(-2 * ti.log(1 - uniform(drawn + i)))
            angle = 2 * math.pi * uniform(drawn + i + 1)
            x[i] = DECAY * x[i] + radius * ti.cos(angle)
            x[i + 1] = DECAY * x[i + 1] + radius * ti.sin(angle)

    return {"Taichi": tools.in_place(lambda: move(next(counters)), x.to_numpy)}
