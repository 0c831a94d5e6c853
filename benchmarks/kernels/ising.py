"""The Ising model on a torus by Metropolis's rule: the black squares, and then the white.

The peers keep each colour in an array of its own, and work out the two chances of a flip beforehand.
"""

import itertools
import math

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import Int8, Layer, Links, RandomStream, layer_field, layer_method, layer_unit, neighbors

SMALL = 256
TEMPERATURE = 2.5
CHANCE_4, CHANCE_8 = math.exp(-4 / TEMPERATURE), math.exp(-8 / TEMPERATURE)


@layer_unit
class Site:
    spin: Int8 = layer_field(default=1)
    near: Links[int] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def update(self, temperature):
        cost = 2 * self.spin * sum(self.near)
        if cost <= 0 or self.rng.random() < math.exp(-cost / temperature):
            self.spin = -self.spin


def start(side):
    """An even side."""
    return (np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (side, side)),)


def check(start, steps, *states):
    """Compares the bonds along each axis, and the overlap with the start."""
    grids = map(np.asarray, states)
    tools.alike(*([s * np.roll(s, 1, 0), s * np.roll(s, 1, 1), s * start[0]] for s in grids))


def black_squares(side):
    return np.indices((side, side)).sum(axis=0) % 2 == 0


def ours(spins):
    sites = Layer[Site](spins.shape)
    sites.near.connect(sites.spin, neighbors(diagonal=False, wrap=True))
    sites.spin, sites.rng = spins, 42
    mask = black_squares(len(spins))
    black, white = sites[mask], sites[~mask]

    def sweep():
        black.update(TEMPERATURE)
        white.update(TEMPERATURE)

    return tools.in_place(sweep, lambda: sites.spin)


def split(spins):
    mask = black_squares(len(spins))
    return spins[mask].reshape(len(spins), -1), spins[~mask].reshape(len(spins), -1)


def join(black, white):
    mask = black_squares(len(black))
    spins = np.empty(mask.shape, np.int8)
    spins[mask], spins[~mask] = black.ravel(), white.ravel()
    return spins


def sweeps(update, black, white, read):
    """The run of `update(mine, other, colour, drawn)` on two arrays with halos."""
    counters = itertools.count(1, math.prod(black.shape))

    def sweep():
        update(black, white, 0, next(counters))
        update(white, black, 1, next(counters))

    return tools.in_place(sweep, lambda: join(read(black)[:, 1:-1], read(white)[:, 1:-1]))


def with_numba(spins):
    from numba import prange

    n, half, uniform = len(spins), len(spins) // 2, tools.numba_uniform()

    @tools.numba_kernel
    def update(mine, other, colour, drawn):
        for i in prange(n):
            up, down, beside = (i + n - 1) % n, (i + 1) % n, other[i, (i + colour) % 2 :]
            for k in range(half):
                spin = mine[i, k + 1]
                agreement = spin * (other[up, k + 1] + other[down, k + 1] + beside[k] + beside[k + 1])
                chance = CHANCE_8 if agreement == 4 else CHANCE_4
                flips = (agreement <= 0) | (uniform(drawn + i * half + k) < chance)
                mine[i, k + 1] = -spin if flips else spin
            mine[i, 0], mine[i, half + 1] = mine[i, half], mine[i, 1]

    return {"Numba": sweeps(update, *map(tools.with_halo, split(spins)), np.asarray)}


def with_jax(spins):
    _, jnp = tools.load_jax()
    odd = np.arange(len(spins))[:, None] % 2 == 1

    def update(mine, other, rightwards, drawn):
        beside = jnp.where(rightwards, jnp.roll(other, -1, 1), jnp.roll(other, 1, 1))
        agreement = mine * (jnp.roll(other, 1, 0) + jnp.roll(other, -1, 0) + other + beside)
        chance = jnp.where(agreement == 4, CHANCE_8, CHANCE_4)
        return jnp.where((agreement <= 0) | (tools.jax_uniform(drawn, mine.shape) < chance), -mine, mine)

    def sweep(state):
        black, white, drawn = state
        black = update(black, white, odd, drawn)
        return black, update(white, black, ~odd, drawn + black.size), drawn + spins.size

    return tools.jax_runs(sweep, (*split(spins), 1), read=lambda state: join(*state[:2]))


def with_taichi(spins):
    ti, n, half, uniform = tools.load_taichi(), len(spins), len(spins) // 2, tools.taichi_uniform()

    @ti.kernel
    def update(mine: ti.template(), other: ti.template(), colour: ti.i32, drawn: ti.i64):
        for i in range(n):
            up, down, shift = (i + n - 1) % n, (i + 1) % n, (i + colour) % 2
            for k in range(half):
                spin, beside = mine[i, k + 1], other[i, k + shift] + other[i, k + shift + 1]
                agreement = spin * (other[up, k + 1] + other[down, k + 1] + beside)
                chance = ti.select(agreement == 4, CHANCE_8, CHANCE_4)
                flips = (agreement <= 0) | (uniform(drawn + i * half + k) < chance)
                mine[i, k + 1] = ti.select(flips, -spin, spin)
            mine[i, 0], mine[i, half + 1] = mine[i, half], mine[i, 1]

    colours = [tools.taichi_field(tools.with_halo(colour)) for colour in split(spins)]
    return {"Taichi": sweeps(update, *colours, lambda field: field.to_numpy())}
