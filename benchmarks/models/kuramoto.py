"""Kuramoto oscillators on a small-world graph, by Euler's method."""

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.matrices import fastest, small_world
from jlayer_py import Layer, Links, layer_field, layer_method, layer_program, layer_unit, synchronous

SMALL, LARGE = 100, 1_000_000
COUPLING, DT = 0.3, 0.01


@layer_unit
class Oscillator:
    theta: float = layer_field(default=0.0)
    omega: float = layer_field(default=0.0)
    near: Links[float] = layer_field()

    @layer_method
    def advance(self, dt):
        pull = np.sin(self.near - self.theta).sum()
        self.theta += dt * (self.omega + COUPLING * pull)


@layer_program
def simulate(oscillators, steps):
    for _ in range(steps):
        oscillators.advance(DT)


def with_numpy(theta, drift, coupling, steps):
    """Expands sin(a - b), so that it takes a sine and a cosine for each unit and none for a link."""
    sin, cos = np.empty((2, len(theta)))
    for _ in range(steps):
        np.sin(theta, out=sin)
        np.cos(theta, out=cos)
        ahead, behind = coupling.dot(sin), coupling.dot(cos)
        ahead *= cos
        behind *= sin
        theta += ahead
        theta -= behind
        theta += drift


def with_a_sine_for_each_link(theta, drift, readers, sources, starts, steps):
    for _ in range(steps):
        gaps = theta.take(sources)
        gaps -= theta.take(readers)
        pull = np.add.reduceat(np.sin(gaps, out=gaps), starts)
        pull *= DT * COUPLING
        theta += pull
        theta += drift


def case(n, steps):
    rng = np.random.default_rng(0)
    graph = small_world(n, rng)
    theta, omega = rng.uniform(0, 2 * np.pi, n), rng.standard_normal(n)

    layer = Layer[Oscillator](n)
    layer.near.connect(layer.theta, graph)
    layer.theta, layer.omega = theta, omega
    together = synchronous(layer)

    drift, coupling, direct = DT * omega, fastest(DT * COUPLING * graph), theta.copy()
    links = [part.astype(np.intp) for part in (*graph.nonzero(), graph.indptr[:-1])]
    return Case(
        lambda: simulate(together, steps),
        lambda: with_numpy(theta, drift, coupling, steps),
        {"NumPy with a sine for each link": lambda: with_a_sine_for_each_link(direct, drift, *links, steps)},
        check=lambda: agree(layer.theta, theta, direct),
        per=steps,
    )
