"""Bodies in three dimensions, each pulled by all the others. Softening makes a body's pull on itself zero."""

import math

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, others

SMALL = 20
SOFTENING, DT = 0.01, 0.001
check = tools.same_states


@layer_unit
class Body:
    mass: float = layer_field(default=1.0)
    x: float = layer_field()
    y: float = layer_field()
    z: float = layer_field()
    vx: float = layer_field()
    vy: float = layer_field()
    vz: float = layer_field()
    bodies: Links["Body"] = layer_field()

    @layer_method
    def accelerate(self, dt):
        ax = ay = az = 0.0
        for other in self.bodies:
            dx, dy, dz = other.x - self.x, other.y - self.y, other.z - self.z
            squared = dx * dx + dy * dy + dz * dz + SOFTENING
            pull = other.mass / (squared * math.sqrt(squared))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        self.vx += dt * ax
        self.vy += dt * ay
        self.vz += dt * az

    @layer_method
    def move(self, dt):
        self.x += dt * self.vx
        self.y += dt * self.vy
        self.z += dt * self.vz


def start(n):
    rng = np.random.default_rng(0)
    return rng.normal(0, 1, (3, n)), rng.normal(0, 0.3, (3, n)), rng.uniform(0.5, 1.5, n) / n


def ours(position, velocity, mass):
    stars = Layer[Body](len(mass))
    stars.bodies.connect(stars, others)
    stars.x, stars.y, stars.z = position
    stars.vx, stars.vy, stars.vz = velocity
    stars.mass = mass

    def step():
        stars.accelerate(DT)
        stars.move(DT)

    return tools.in_place(step, lambda: [stars.x, stars.y, stars.z, stars.vx, stars.vy, stars.vz])


def with_numba(position, velocity, mass):
    from numba import prange

    @tools.numba_kernel
    def step(r, v, mass):
        n = len(mass)
        for i in prange(n):
            x, y, z = r[0, i], r[1, i], r[2, i]
            ax = ay = az = 0.0
            for j in range(n):
                dx, dy, dz = r[0, j] - x, r[1, j] - y, r[2, j] - z
                squared = dx * dx + dy * dy + dz * dz + SOFTENING
                pull = mass[j] / (squared * math.sqrt(squared))
                ax += pull * dx
                ay += pull * dy
                az += pull * dz
            v[0, i] += DT * ax
            v[1, i] += DT * ay
            v[2, i] += DT * az
        for k in range(3):
            for i in range(n):
                r[k, i] += DT * v[k, i]

    r, v = position.copy(), velocity.copy()
    return {"Numba": tools.in_place(lambda: step(r, v, mass), lambda: [r, v])}


def with_jax(position, velocity, mass):
    """Goes in blocks of bodies whose pairs stay in the cache, and sums their pulls by a matrix product."""
    jax, jnp = tools.load_jax()

    def step(state, mass):
        r, v = state
        weighted = jnp.vstack([r * mass, mass])

        def acceleration(here):
            inverse = jax.lax.rsqrt(sum((r[k] - here[k]) ** 2 for k in range(3)) + SOFTENING)
            sums = weighted @ inverse**3
            return sums[:3] - sums[3] * here

        v = v + DT * jax.lax.map(acceleration, r.T, batch_size=50).T
        return r + DT * v, v

    return tools.jax_runs(step, (position, velocity), mass)


def with_taichi(position, velocity, mass):
    ti, n = tools.load_taichi(), len(mass)
    r, v, m = map(tools.taichi_field, (position, velocity, mass))

    @ti.kernel
    def step():
        for i in range(n):
            here, total = ti.Vector([r[0, i], r[1, i], r[2, i]]), ti.Vector([0.0, 0.0, 0.0])
            for j in range(n):
                gap = ti.Vector([r[0, j], r[1, j], r[2, j]]) - here
                squared = gap.norm_sqr() + SOFTENING
                total += m[j] / (squared * ti.sqrt(squared)) * gap
            for k in ti.static(range(3)):
                v[k, i] = v[k, i] + DT * total[k]
        ti.loop_config(serialize=True)
        for i in range(n):
            for k in ti.static(range(3)):
                r[k, i] = r[k, i] + DT * v[k, i]

    return {"Taichi": tools.in_place(step, lambda: [r.to_numpy(), v.to_numpy()])}
