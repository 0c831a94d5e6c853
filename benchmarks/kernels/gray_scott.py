"""Gray-Scott reaction-diffusion on a torus."""

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, neighbors, synchronous

SMALL = 12
DU, DV, FEED, KILL = 0.16, 0.08, 0.04, 0.055
check = tools.same_states


@layer_unit
class Patch:
    u: float = layer_field(default=1.0)
    v: float = layer_field(default=0.0)
    near_u: Links[float] = layer_field()
    near_v: Links[float] = layer_field()

    @layer_method
    def react(self):
        u, v = self.u, self.v
        reaction = u * v * v
        self.u = u + DU * (sum(self.near_u) - 4 * u) - reaction + FEED * (1 - u)
        self.v = v + DV * (sum(self.near_v) - 4 * v) + reaction - (FEED + KILL) * v


def start(side):
    rng = np.random.default_rng(0)
    return rng.uniform(0.3, 0.6, (side, side)), rng.uniform(0.2, 0.3, (side, side))


def ours(u, v):
    patches = Layer[Patch](u.shape)
    patches.near_u.connect(patches.u, neighbors(diagonal=False, wrap=True))
    patches.near_v.connect(patches.v, neighbors(diagonal=False, wrap=True))
    patches.u, patches.v = u, v
    return tools.in_place(synchronous(patches).react, lambda: [patches.u, patches.v])


def with_numba(u, v):
    from numba import prange

    n = len(u)

    @tools.numba_kernel
    def react(u, v, new_u, new_v):
        for i in prange(n):
            up, down = (i + n - 1) % n, (i + 1) % n
            for j in range(1, n + 1):
                a, b = u[i, j], v[i, j]
                around_a = u[up, j] + u[down, j] + u[i, j - 1] + u[i, j + 1]
                around_b = v[up, j] + v[down, j] + v[i, j - 1] + v[i, j + 1]
                reaction = a * b * b
                new_u[i, j] = (1 - 4 * DU - FEED) * a + DU * around_a - reaction + FEED
                new_v[i, j] = (1 - 4 * DV - FEED - KILL) * b + DV * around_b + reaction
            new_u[i, 0], new_u[i, n + 1] = new_u[i, n], new_u[i, 1]
            new_v[i, 0], new_v[i, n + 1] = new_v[i, n], new_v[i, 1]

    buffers = [(tools.with_halo(u), tools.with_halo(v)) for _ in range(2)]
    run = tools.double_buffered(
        lambda old, new: react(*old, *new), *buffers, lambda grids: np.stack(grids)[..., 1:-1]
    )
    return {"Numba": run}


def with_jax(u, v):
    _, jnp = tools.load_jax()

    def around(grid):
        padded = jnp.pad(grid, 1, mode="wrap")
        return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]

    def react(state):
        u, v = state
        reaction = u * v * v
        return (
            (1 - 4 * DU - FEED) * u + DU * around(u) - reaction + FEED,
            (1 - 4 * DV - FEED - KILL) * v + DV * around(v) + reaction,
        )

    return tools.jax_runs(react, (u, v))


def with_taichi(u, v):
    ti, n = tools.load_taichi(), len(u)

    @ti.kernel
    def react(old: ti.template(), new: ti.template()):
        for i in range(n):
            up, down = (i + n - 1) % n, (i + 1) % n
            for j in range(1, n + 1):
                a, b = old[0, i, j], old[1, i, j]
                around_a = old[0, up, j] + old[0, down, j] + old[0, i, j - 1] + old[0, i, j + 1]
                around_b = old[1, up, j] + old[1, down, j] + old[1, i, j - 1] + old[1, i, j + 1]
                reaction = a * b * b
                new[0, i, j] = (1 - 4 * DU - FEED) * a + DU * around_a - reaction + FEED
                new[1, i, j] = (1 - 4 * DV - FEED - KILL) * b + DV * around_b + reaction
            for k in ti.static(range(2)):
                new[k, i, 0], new[k, i, n + 1] = new[k, i, n], new[k, i, 1]

    buffers = [tools.taichi_field(tools.with_halo(np.stack([u, v]))) for _ in range(2)]
    return {"Taichi": tools.double_buffered(react, *buffers, lambda grids: grids.to_numpy()[..., 1:-1])}
