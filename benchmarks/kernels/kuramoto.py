"""Kuramoto oscillators, each reading ten others at random.

The peers expand sin(a - b), so that they take a sine and a cosine for each unit and none for a link. Numba
also runs the formula as it is written.
"""

import math

import numpy as np

from benchmarks.kernels import tools
from benchmarks.matrices import adjacency
from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, synchronous

SMALL = 50
LINKS, COUPLING, DT = 10, 0.3, 0.01
check = tools.same_states


@layer_unit
class Oscillator:
    theta: float = layer_field()
    omega: float = layer_field()
    near: Links[float] = layer_field()

    @layer_method
    def advance(self, dt):
        pull = np.sin(self.near - self.theta).sum()
        self.theta += dt * (self.omega + COUPLING * pull)


def start(n):
    rng = np.random.default_rng(0)
    ahead = np.sort(rng.integers(1, n - LINKS, (n, LINKS))) + np.arange(LINKS)  # all different
    sources = np.sort((np.arange(n)[:, None] + ahead) % n).astype(np.int32)
    return rng.uniform(0, 2 * np.pi, n), rng.standard_normal(n), sources


def ours(theta, omega, sources):
    n = len(theta)
    oscillators = Layer[Oscillator](n)
    oscillators.near.connect(oscillators.theta, adjacency(n, np.arange(n).repeat(LINKS), sources.ravel()))
    oscillators.theta, oscillators.omega = theta, omega
    together = synchronous(oscillators)
    return tools.in_place(lambda: together.advance(DT), lambda: oscillators.theta)


def with_numba(theta, omega, sources):
    from numba import prange

    @tools.numba_kernel
    def expanded(theta, omega, sources, sin_cos):
        for i in prange(len(theta)):
            sin_cos[i, 0], sin_cos[i, 1] = math.sin(theta[i]), math.cos(theta[i])
        for i in prange(len(sources)):
            sines = cosines = 0.0
            for k in range(LINKS):
                sines += sin_cos[sources[i, k], 0]
                cosines += sin_cos[sources[i, k], 1]
            theta[i] += DT * (omega[i] + COUPLING * (sines * sin_cos[i, 1] - cosines * sin_cos[i, 0]))

    @tools.numba_kernel
    def as_written(old, new, omega, sources):
        for i in prange(len(old)):
            pull = 0.0
            for k in range(LINKS):
                pull += math.sin(old[sources[i, k]] - old[i])
            new[i] = old[i] + DT * (omega[i] + COUPLING * pull)

    angles, sin_cos, unsigned = theta.copy(), np.empty((len(theta), 2)), sources.astype(np.uint32)
    return {
        "Numba": tools.in_place(lambda: expanded(angles, omega, unsigned, sin_cos), lambda: angles),
        "Numba with a sine for each link": tools.double_buffered(
            lambda old, new: as_written(old, new, omega, unsigned), theta.copy(), theta.copy(), np.asarray
        ),
    }


def with_jax(theta, omega, sources):
    """The state holds the sines and cosines, so that they cannot be fused into the gather."""
    jax, jnp = tools.load_jax()

    def advance(state, omega, sources):
        theta, phasor = state
        total = sum(phasor.at[column].get(mode="promise_in_bounds") for column in sources)
        theta = theta + DT * (omega + COUPLING * (total * phasor.conj()).imag)
        return theta, jax.lax.complex(jnp.cos(theta), jnp.sin(theta))

    columns = sources.T.astype(np.uint32, order="C")
    return tools.jax_runs(advance, (theta, np.exp(1j * theta)), omega, columns, read=lambda state: state[0])


def with_taichi(theta, omega, sources):
    ti, n = tools.load_taichi(), len(theta)
    theta, omega, sources = map(tools.taichi_field, (theta, omega, sources))
    sin_cos = ti.Vector.field(2, ti.f64, n)

    @ti.kernel
    def advance():
        ti.loop_config(block_dim=tools.BLOCK)
        for i in range(n):
            sin_cos[i] = ti.Vector([ti.sin(theta[i]), ti.cos(theta[i])])
        ti.loop_config(block_dim=tools.BLOCK)
        for i in range(n):
            total = ti.Vector([0.0, 0.0])
            for k in ti.static(range(LINKS)):
                total += sin_cos[sources[i, k]]
            theta[i] = theta[i] + DT * (omega[i] + COUPLING * total.cross(sin_cos[i]))

    return {"Taichi": tools.in_place(advance, theta.to_numpy)}
