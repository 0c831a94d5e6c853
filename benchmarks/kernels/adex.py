"""Brette and Gerstner's adaptive exponential neurons, each with its own current. A step is ten of Euler's.

The units are mV, ms, pF, nS and pA.
"""

import math

import numpy as np

from benchmarks.harness import agree
from benchmarks.kernels import tools
from jlayer_py import Layer, layer_field, layer_method, layer_unit

SMALL = 150
CAPACITANCE, LEAK, REST, THRESHOLD, SLOPE, PEAK = 281.0, 30.0, -70.6, -50.4, 2.0, -40.0
TAU_W, SUBTHRESHOLD, JUMP = 144.0, 4.0, 80.5
SUBSTEPS, DT = 10, 0.1
#: Numba and Taichi take this many neurons through a substep together, as no one of them waits for another.
GROUP = 128


@layer_unit
class Neuron:
    v: float = layer_field(default=REST)
    w: float = layer_field(default=0.0)
    current: float = layer_field()
    spikes: int = layer_field()

    def upswing(self):
        return LEAK * SLOPE * math.exp((self.v - THRESHOLD) / SLOPE)

    @layer_method
    def advance(self, dt):
        for _ in range(SUBSTEPS):
            dv = (LEAK * (REST - self.v) + self.upswing() - self.w + self.current) / CAPACITANCE
            dw = (SUBTHRESHOLD * (self.v - REST) - self.w) / TAU_W
            self.v += dt * dv
            self.w += dt * dw
            if self.v > PEAK:
                self.v = REST
                self.w += JUMP
                self.spikes += 1


def start(n):
    rng = np.random.default_rng(0)
    return rng.uniform(REST, -45, n), rng.uniform(0, 300, n), rng.uniform(500, 1500, n)


def check(start, steps, ours, *peers):
    assert np.any(ours[2]), "No neuron has fired."
    for variable in zip(ours, *peers):
        agree(*variable)


def ours(v, w, current):
    neurons = Layer[Neuron](len(v))
    neurons.v, neurons.w, neurons.current = v, w, current
    return tools.in_place(lambda: neurons.advance(DT), lambda: [neurons.v, neurons.w, neurons.spikes])


def with_numba(v, w, current):
    """The exponentials have a loop of their own, so that the rest is vectorised."""
    from numba import prange

    @tools.numba_kernel
    def advance(all_v, all_w, all_spikes, currents):
        for group in prange((len(all_v) + GROUP - 1) // GROUP):
            a, b, rise = group * GROUP, (group + 1) * GROUP, np.empty(GROUP)
            v, w, spikes, current = all_v[a:b], all_w[a:b], all_spikes[a:b], currents[a:b]
            for _ in range(SUBSTEPS):
                for i in range(len(v)):
                    rise[i] = math.exp((v[i] - THRESHOLD) / SLOPE)
                for i in range(len(v)):
                    inflow = LEAK * (REST - v[i] + SLOPE * rise[i]) - w[i] + current[i]
                    new_v = v[i] + DT / CAPACITANCE * inflow
                    new_w = w[i] + DT / TAU_W * (SUBTHRESHOLD * (v[i] - REST) - w[i])
                    fires = new_v > PEAK
                    v[i] = REST if fires else new_v
                    w[i] = new_w + JUMP if fires else new_w
                    spikes[i] += fires

    state = v.copy(), w.copy(), np.zeros(len(v), np.int64)
    return {"Numba": tools.in_place(lambda: advance(*state, current), lambda: state)}


def with_jax(v, w, current):
    jax, jnp = tools.load_jax()

    def advance(state, current):
        def substep(_, state):
            v, w, spikes = state
            inflow = LEAK * (REST - v + SLOPE * jnp.exp((v - THRESHOLD) / SLOPE)) - w + current
            v, w = v + DT / CAPACITANCE * inflow, w + DT / TAU_W * (SUBTHRESHOLD * (v - REST) - w)
            fires = v > PEAK
            return jnp.where(fires, REST, v), jnp.where(fires, w + JUMP, w), spikes + fires

        return jax.lax.fori_loop(0, SUBSTEPS, substep, state)

    return tools.jax_runs(advance, (v, w, np.zeros(len(v), np.int64)), current)


def with_taichi(v, w, current):
    ti, n = tools.load_taichi(), len(v)
    v, w, spikes, current = map(tools.taichi_field, (v, w, np.zeros(n, np.int64), current))

    @ti.kernel
    def advance():
        ti.loop_config(block_dim=4)
        for group in range((n + GROUP - 1) // GROUP):
            for _ in range(SUBSTEPS):
                for i in range(group * GROUP, ti.min((group + 1) * GROUP, n)):
                    rise = ti.exp((v[i] - THRESHOLD) / SLOPE)
                    inflow = LEAK * (REST - v[i] + SLOPE * rise) - w[i] + current[i]
                    w[i] = w[i] + DT / TAU_W * (SUBTHRESHOLD * (v[i] - REST) - w[i])
                    v[i] = v[i] + DT / CAPACITANCE * inflow
                    if v[i] > PEAK:
                        v[i], w[i], spikes[i] = REST, w[i] + JUMP, spikes[i] + 1

    return {"Taichi": tools.in_place(advance, lambda: [v.to_numpy(), w.to_numpy(), spikes.to_numpy()])}
