"""A locally competitive network recovers 8 non-zero values among 256 from 100 measurements.

Each unit stands for one column of the measuring matrix. It is driven by how well that column matches the
measurements, and inhibited by the active units whose columns explain the same part of them.
"""

import math

import numpy as np

from jlayer_py import (
    Layer,
    Links,
    Vector,
    integrate,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    others,
)
from jlayer_py.plotting import pyplot, show


@layer_unit
class Feature:
    u: float = layer_field()
    a: float = layer_field()
    drive: float = layer_field()
    rivals: Links[float] = layer_field()
    overlap: Vector[float] = layer_field(per="rivals")

    @layer_method
    def fire(self, threshold: float) -> None:
        """Silent below the threshold and equal to u from twice that, so large values are not shrunk."""
        size = abs(self.u)
        self.a = math.copysign(min(size, 2 * max(size - threshold, 0.0)), self.u)

    @layer_method
    def du_dt(self) -> float:
        return self.drive - self.u - self.overlap @ self.rivals


def recover(matrix, measurements, threshold=0.1, duration=30.0):
    """Record the outputs on their way to a sparse `a` with `matrix @ a` near `measurements`."""
    layer = Layer[Feature](matrix.shape[1])
    layer.rivals.connect(layer.a, others)
    overlaps = matrix.T @ matrix
    np.fill_diagonal(overlaps, 0)
    layer.overlap = overlaps
    layer.drive = matrix.T @ measurements

    @layer_program
    def rates(t):
        layer.fire(threshold)
        return layer.du_dt()

    times = np.linspace(0, duration, 301)
    return integrate(rates, layer.u, (0.0, duration), t_eval=times, observe=layer.a)


def problem(rng, size=256, nonzero=8, count=100, noise=0.01):
    """A sparse signal, a random matrix with columns of length 1, and the noisy measurements."""
    signal = np.zeros(size)
    values = rng.choice([-1, 1], nonzero) * rng.uniform(0.5, 1.5, nonzero)
    signal[rng.choice(size, nonzero, replace=False)] = values
    matrix = rng.standard_normal((count, size))
    matrix /= np.linalg.norm(matrix, axis=0)
    return signal, matrix, matrix @ signal + noise * rng.standard_normal(count)


def main(seed=0) -> None:
    signal, matrix, measurements = problem(np.random.default_rng(seed))
    run = recover(matrix, measurements)
    found = run.observed[-1]
    print(f"Non-zero in the signal: {np.flatnonzero(signal)}")
    print(f"Non-zero in the answer: {np.flatnonzero(found)}")
    print(f"Error: {np.linalg.norm(found - signal) / np.linalg.norm(signal):.1%}")
    show(draw(signal, run), "compressed_sensing")


def draw(signal, run):
    figure, (left, right) = pyplot().subplots(1, 2, figsize=(8.4, 3.2), sharey=True, layout="constrained")
    support = np.flatnonzero(signal)
    left.plot(run.t, run.observed[:, signal == 0], color="silver", linewidth=1)
    left.plot(run.t, run.observed[:, support], color="crimson", linewidth=1)
    left.set(title="Outputs, with the true features in red", xlabel="t", xlim=(0, 12))
    right.plot(support, signal[support], "ko", fillstyle="none", markersize=8, label="signal")
    right.plot(run.observed[-1], ".", color="crimson", markersize=4, label="recovered")
    right.set(title="The answer", xlabel="unit")
    right.legend()
    return figure


if __name__ == "__main__":
    main()
