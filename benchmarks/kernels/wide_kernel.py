"""A torus smoothed again and again by a 15x15 kernel that has no symmetry."""

import numpy as np

from benchmarks.kernels import tools
from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, stencil, synchronous

SMALL = 18
WIDTH, RADIUS = 15, 7
check = tools.same_states


@layer_unit
class Pixel:
    value: float = layer_field()
    near: Links[float] = layer_field()

    @layer_method
    def smooth(self, kernel):
        self.value = kernel @ self.near


def start(side):
    rng = np.random.default_rng(0)
    kernel = rng.random((WIDTH, WIDTH))
    return rng.standard_normal((side, side)), kernel / kernel.sum()


def ours(image, kernel):
    pixels = Layer[Pixel](image.shape)
    pixels.near.connect(pixels.value, stencil(np.ones(kernel.shape), "wrap"))
    pixels.value = image
    together, weights = synchronous(pixels), kernel.ravel()
    return tools.in_place(lambda: together.smooth(weights), lambda: pixels.value)


def with_numba(image, kernel):
    from numba import prange

    n = len(image)

    @tools.numba_kernel
    def smooth(old, new):
        for i in prange(n):
            for j in range(n):
                new[i, j + RADIUS] = 0.0
            for a in range(WIDTH):
                row = (i + a + n - RADIUS) % n
                for j in range(n):
                    total = new[i, j + RADIUS]
                    for b in range(WIDTH):
                        total += kernel[a, b] * old[row, j + b]
                    new[i, j + RADIUS] = total
            for j in range(RADIUS):
                new[i, j], new[i, n + RADIUS + j] = new[i, n + j], new[i, RADIUS + j]

    buffers = [tools.with_halo(image, RADIUS) for _ in range(2)]
    return {"Numba": tools.double_buffered(smooth, *buffers, lambda grid: grid[:, RADIUS:-RADIUS])}


def with_jax(image, kernel):
    _, jnp = tools.load_jax()
    n = len(image)

    def directly(image):
        padded = jnp.pad(image, RADIUS, mode="wrap")
        return sum(weight * padded[a : a + n, b : b + n] for (a, b), weight in np.ndenumerate(kernel))

    def by_fft(image, spectrum):
        return jnp.fft.irfft2(jnp.fft.rfft2(image) * spectrum, image.shape)

    centred = np.roll(np.pad(kernel, (0, n - WIDTH)), (-RADIUS, -RADIUS), axis=(0, 1))
    spectrum = np.fft.rfft2(centred).conj()
    return tools.jax_runs(directly, image) | tools.jax_runs(by_fft, image, spectrum, name="JAX's FFT")


def with_taichi(image, kernel):
    ti, n, weights = tools.load_taichi(), len(image), tools.taichi_field(kernel)

    @ti.kernel
    def smooth(old: ti.template(), new: ti.template()):
        for i in range(n):
            for j in range(n):
                new[i, j + RADIUS] = 0.0
            for a in range(WIDTH):
                row = (i + a + n - RADIUS) % n
                line = ti.Vector([weights[a, b] for b in ti.static(range(WIDTH))])
                for j in range(n):
                    total = new[i, j + RADIUS]
                    for b in ti.static(range(WIDTH)):
                        total += line[b] * old[row, j + b]
                    new[i, j + RADIUS] = total
            for j in range(RADIUS):
                new[i, j], new[i, n + RADIUS + j] = new[i, n + j], new[i, RADIUS + j]

    buffers = [tools.taichi_field(tools.with_halo(image, RADIUS)) for _ in range(2)]
    run = tools.double_buffered(smooth, *buffers, lambda grid: grid.to_numpy()[:, RADIUS:-RADIUS])
    return {"Taichi": run}
