"""Two shear layers on a torus, by the lattice Boltzmann method with nine velocities (D2Q9, BGK).

The peers keep a plane for each velocity.
"""

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import (
    Layer,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    same,
    synchronous,
)

SMALL = 8
OMEGA = 1.6
#: The velocities, in the order of a cell's links. So velocity i arrives from link 8 - i.
CX = np.array([-1, 0, 1, -1, 0, 1, -1, 0, 1])
CY = np.array([-1, -1, -1, 0, 0, 0, 1, 1, 1])
WEIGHTS = np.array([1, 4, 1, 4, 16, 4, 1, 4, 1]) / 36
check = tools.same_states


def equilibrium(density, ux, uy):
    along = CX * ux + CY * uy
    return WEIGHTS * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))


@layer_unit
class Cell:
    f: Vector[float] = layer_field(size=9)
    near: Links["Cell"] = layer_field()

    @layer_method
    def stream_and_collide(self):
        f = np.array([self.near[8 - i].f[i] for i in range(9)])
        density = f.sum()
        ux, uy = CX @ f / density, CY @ f / density
        self.f = f + OMEGA * (equilibrium(density, ux, uy) - f)


def start(side):
    y, x = np.indices((side, side, 1))[:2] * (2 * np.pi / side)
    return (equilibrium(1.0, 0.05 * np.tanh(5 * np.sin(y)), 0.005 * np.sin(x)),)


def ours(f):
    cells = Layer[Cell](f.shape[:2])
    cells.near.connect(cells, neighbors(diagonal=True, wrap=True) | same)
    cells.f = f
    return tools.in_place(synchronous(cells).stream_and_collide, lambda: cells.f)


def planes(f):
    return np.ascontiguousarray(tools.with_halo(np.moveaxis(f, -1, 0)))


def by_cell(planes):
    return np.moveaxis(planes[..., 1:-1], 0, -1)


def with_numba(f):
    """Flat arrays with constant strides let LLVM see that the planes are apart, and vectorise along a row."""
    from numba import njit, prange

    n, u64 = len(f), np.uint64
    width, plane = n + 2, n * (n + 2)

    @njit(fastmath=True, error_model="numpy")
    def relaxed(f, weighted, along, rest):
        return (1 - OMEGA) * f + weighted * (rest + along * (3 + 4.5 * along))

    @tools.numba_kernel
    def step(old, new):
        for i in prange(n):
            up, here, down = (i + n - 1) % n * width, i * width, (i + 1) % n * width
            for j in range(1, n + 1):
                f0, f1 = old[u64(down + j + 1)], old[u64(plane + down + j)]
                f2, f3 = old[u64(2 * plane + down + j - 1)], old[u64(3 * plane + here + j + 1)]
                f4, f5 = old[u64(4 * plane + here + j)], old[u64(5 * plane + here + j - 1)]
                f6, f7 = old[u64(6 * plane + up + j + 1)], old[u64(7 * plane + up + j)]
                f8 = old[u64(8 * plane + up + j - 1)]
                density = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8
                ux, uy = (f2 + f5 + f8 - f0 - f3 - f6) / density, (f6 + f7 + f8 - f0 - f1 - f2) / density
                rest, corner, at = 1 - 1.5 * (ux * ux + uy * uy), OMEGA / 36 * density, here + j
                new[u64(at)] = relaxed(f0, corner, -ux - uy, rest)
                new[u64(plane + at)] = relaxed(f1, 4 * corner, -uy, rest)
                new[u64(2 * plane + at)] = relaxed(f2, corner, ux - uy, rest)
                new[u64(3 * plane + at)] = relaxed(f3, 4 * corner, -ux, rest)
                new[u64(4 * plane + at)] = relaxed(f4, 16 * corner, 0.0, rest)
                new[u64(5 * plane + at)] = relaxed(f5, 4 * corner, ux, rest)
                new[u64(6 * plane + at)] = relaxed(f6, corner, uy - ux, rest)
                new[u64(7 * plane + at)] = relaxed(f7, 4 * corner, uy, rest)
                new[u64(8 * plane + at)] = relaxed(f8, corner, ux + uy, rest)
            for row in range(here, 9 * plane, plane):
                new[row], new[row + n + 1] = new[row + n], new[row + 1]

    buffers = [planes(f).ravel() for _ in range(2)]
    return {"Numba": tools.double_buffered(step, *buffers, lambda flat: by_cell(flat.reshape(9, n, width)))}


def with_jax(f):
    _, jnp = tools.load_jax()

    def step(state):
        f = [jnp.roll(plane, (cy, cx), (0, 1)) for plane, cx, cy in zip(state, CX, CY)]
        density = sum(f)
        ux = (f[2] + f[5] + f[8] - f[0] - f[3] - f[6]) / density
        uy = (f[6] + f[7] + f[8] - f[0] - f[1] - f[2]) / density
        rest = 1 - 1.5 * (ux * ux + uy * uy)
        return [
            (1 - OMEGA) * plane + OMEGA * weight * density * (rest + along * (3 + 4.5 * along))
            for plane, weight, along in zip(f, WEIGHTS, (cx * ux + cy * uy for cx, cy in zip(CX, CY)))
        ]

    return tools.jax_runs(step, list(np.moveaxis(f, -1, 0)), read=lambda state: np.stack(state, axis=-1))


def with_taichi(f):
    ti, n = tools.load_taichi(), len(f)
    cx, cy, weights = CX.tolist(), CY.tolist(), WEIGHTS.tolist()

    @ti.kernel
    def step(old: ti.template(), new: ti.template()):
        for i in range(n):
            rows = ti.Vector([(i + 1) % n, i, (i + n - 1) % n])
            for j in range(1, n + 1):
                f = ti.Vector([old[q, rows[q // 3], j - cx[q]] for q in ti.static(range(9))])
                density = f.sum()
                ux, uy = f.dot(ti.Vector(cx)) / density, f.dot(ti.Vector(cy)) / density
                rest = 1 - 1.5 * (ux * ux + uy * uy)
                for q in ti.static(range(9)):
                    along = cx[q] * ux + cy[q] * uy
                    settled = density * (rest + along * (3 + 4.5 * along))
                    new[q, i, j] = (1 - OMEGA) * f[q] + OMEGA * weights[q] * settled
            for q in ti.static(range(9)):
                new[q, i, 0], new[q, i, n + 1] = new[q, i, n], new[q, i, 1]

    buffers = [tools.taichi_field(planes(f)) for _ in range(2)]
    return {"Taichi": tools.double_buffered(step, *buffers, lambda field: by_cell(field.to_numpy()))}
