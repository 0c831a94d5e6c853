"""A Lennard-Jones crystal in a periodic box. The atoms only vibrate, so their neighbour lists hold."""

import numpy as np
from scipy.spatial import KDTree

from benchmarks.kernels import tools
from benchmarks.matrices import adjacency
from jlayer_py import Layer, Links, Vector, layer_field, layer_method, layer_program, layer_unit

SMALL = 4
SPACING, CUTOFF, SKIN, DT = 1.6, 2.5, 0.3, 0.004
check = tools.same_states


@layer_unit
class Atom:
    position: Vector[float] = layer_field(size=3)
    velocity: Vector[float] = layer_field(size=3)
    near: Links["Atom"] = layer_field()

    @layer_method
    def kick(self, box, dt):
        force = np.zeros(3)
        for other in self.near:
            gap = self.position - other.position
            gap -= box * np.round(gap / box)
            squared = gap @ gap
            if squared < CUTOFF**2:
                sixth = 1 / squared**3
                force += 24 * sixth * (2 * sixth - 1) / squared * gap
        self.velocity += dt * force

    @layer_method
    def drift(self, dt):
        self.position += dt * self.velocity


@layer_program
def simulate(atoms, box, steps):
    for _ in range(steps):
        atoms.kick(box, DT)
        atoms.drift(DT)


def start(cells):
    """A face-centred cubic lattice with `cells` cells along each edge, and four atoms in each."""
    rng, box = np.random.default_rng(0), cells * SPACING
    points = np.indices((2 * cells,) * 3).reshape(3, -1).T
    sites = points[points.sum(axis=1) % 2 == 0] * (SPACING / 2)
    position = (sites + rng.normal(0, 0.02, sites.shape)) % box
    pairs = KDTree(position, boxsize=box).query_pairs(CUTOFF + SKIN, output_type="ndarray")
    near = adjacency(len(sites), pairs.ravel(), pairs[:, ::-1].ravel())
    return position, rng.normal(0, 0.5, sites.shape), near, box


def ours(position, velocity, near, box):
    atoms = Layer[Atom](len(position))
    atoms.near.connect(atoms, near)
    atoms.position, atoms.velocity = position, velocity
    return tools.Run(lambda steps: simulate(atoms, box, steps), lambda: [atoms.position, atoms.velocity])


def with_numba(position, velocity, near, box):
    from numba import prange

    @tools.numba_kernel
    def step(r, v, starts, sources):
        for i in prange(len(r)):
            x, y, z = r[i, 0], r[i, 1], r[i, 2]
            fx = fy = fz = 0.0
            for k in range(starts[i], starts[i + 1]):
                j = sources[k]
                dx, dy, dz = x - r[j, 0], y - r[j, 1], z - r[j, 2]
                dx -= box * np.rint(dx / box)
                dy -= box * np.rint(dy / box)
                dz -= box * np.rint(dz / box)
                squared = dx * dx + dy * dy + dz * dz
                inverse = (squared < CUTOFF**2) / squared
                sixth = inverse * inverse * inverse
                push = sixth * (48 * sixth - 24) * inverse
                fx += push * dx
                fy += push * dy
                fz += push * dz
            v[i, 0] += DT * fx
            v[i, 1] += DT * fy
            v[i, 2] += DT * fz
        for i in range(len(r)):
            for axis in range(3):
                r[i, axis] += DT * v[i, axis]

    r, v, lists = (
        position.copy(),
        velocity.copy(),
        (near.indptr.astype(np.uint64), near.indices.astype(np.uint32)),
    )
    return {"Numba": tools.in_place(lambda: step(r, v, *lists), lambda: [r, v])}


def with_jax(position, velocity, near, box):
    """A short list is made up with the atom itself."""
    _, jnp = tools.load_jax()

    def step(state, lists):
        r, v = state
        gaps = [x[:, None] - x.at[lists].get(mode="promise_in_bounds") for x in r]
        gaps = [gap - box * jnp.rint(gap * (1 / box)) for gap in gaps]
        squared = sum(gap * gap for gap in gaps)
        inverse = jnp.where((squared > 0) & (squared < CUTOFF**2), 1 / squared, 0)
        sixth = inverse**3
        push = sixth * (48 * sixth - 24) * inverse
        v = v + DT * jnp.stack([(push * gap).sum(axis=1) for gap in gaps])
        return r + DT * v, v

    lists = tools.padded_lists(near, np.arange(len(position))[:, None])
    return tools.jax_runs(step, (position.T, velocity.T), lists, read=lambda state: [x.T for x in state])


def with_taichi(position, velocity, near, box):
    ti, n = tools.load_taichi(), len(position)
    starts, sources = (tools.taichi_field(part.astype(np.int32)) for part in (near.indptr, near.indices))
    r, v = ti.Vector.field(3, ti.f64, n), ti.Vector.field(3, ti.f64, n)
    r.from_numpy(position)
    v.from_numpy(velocity)

    @ti.kernel
    def step():
        for i in range(n):
            here, force = r[i], ti.Vector([0.0, 0.0, 0.0])
            for k in range(starts[i], starts[i + 1]):
                gap = here - r[sources[k]]
                gap -= box * ti.floor(gap * (1 / box) + 0.5)
                squared = gap.norm_sqr()
                inverse = ti.select(squared < CUTOFF**2, 1 / squared, 0.0)
                sixth = inverse * inverse * inverse
                force += sixth * (48 * sixth - 24) * inverse * gap
            v[i] = v[i] + DT * force
        ti.loop_config(serialize=True)
        for i in range(n):
            r[i] = r[i] + DT * v[i]

    return {"Taichi": tools.in_place(step, lambda: [r.to_numpy(), v.to_numpy()])}
