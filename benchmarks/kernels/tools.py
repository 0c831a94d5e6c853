"""What the models share: ways to step a simulation, the peers' settings and draws, and the checks."""

import contextlib
import ctypes.util
import io
import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.harness import agree

#: The units that Taichi's threads take at a time, where a unit is little work.
BLOCK = 1024
#: The constants of SplitMix64, which turns a counter into a draw faster than the peers' own generators draw.
GAMMA, MIX_1, MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


class Run(NamedTuple):
    """One contender's simulation: `advance(steps)` returns when they are done, and `state()` reads it."""

    advance: Callable[[int], object]
    state: Callable[[], object]


def in_place(step, state):
    """The run of `step()`."""

    def advance(steps):
        for _ in range(steps):
            step()

    return Run(advance, state)


def double_buffered(step, old, new, read):
    """The run of `step(old, new)`, whose arguments change places. Its state is `read(latest)`."""

    def advance(steps):
        nonlocal old, new
        for _ in range(steps):
            step(old, new)
            old, new = new, old

    return Run(advance, lambda: read(old))


def with_halo(grid, width=1):
    """A copy with columns from the opposite edge on each side, so that a loop along a row never wraps."""
    return np.concatenate([grid[..., -width:], grid, grid[..., :width]], axis=-1)


def numba_kernel(function):
    import numba

    return numba.njit(function, parallel=True, fastmath=True, error_model="numpy")


def numba_uniform():
    """A compiled function from a counter to a draw from [0, 1)."""
    import numba

    u64 = np.uint64

    @numba.njit
    def uniform(counter):
        z = u64(counter) * u64(GAMMA)
        z = (z ^ (z >> u64(30))) * u64(MIX_1)
        z = (z ^ (z >> u64(27))) * u64(MIX_2)
        return np.int64((z ^ (z >> u64(31))) >> u64(11)) * 2.0**-53

    return uniform


def load_jax():
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    return jax, jax.numpy


def jax_uniform(first, shape):
    """Draws from [0, 1), for the counters from `first` on."""
    _, jnp = load_jax()
    z = (first + jnp.arange(np.prod(shape)).reshape(shape)).astype(np.uint64) * np.uint64(GAMMA)
    z = (z ^ (z >> 30)) * np.uint64(MIX_1)
    z = (z ^ (z >> 27)) * np.uint64(MIX_2)
    return ((z ^ (z >> 31)) >> 11).astype(np.int64) * 2.0**-53


def jax_runs(step, start, *fixed, read=lambda state: state, name="JAX"):
    """Two runs of `state = step(state, *fixed)`, since either can win: a call a step, and one compiled loop.

    Both write into donated buffers.
    """
    jax, jnp = load_jax()

    def fresh(arrays):
        return jax.tree.map(lambda array: jnp.array(np.asarray(array)), arrays)

    fixed, old, spare, carried = fresh(fixed), fresh(start), fresh(start), fresh(start)
    into = jax.jit(lambda _, *arguments: step(*arguments), donate_argnums=0, keep_unused=True)
    loop = jax.jit(
        lambda steps, state, *fixed: jax.lax.fori_loop(0, steps, lambda _, now: step(now, *fixed), state),
        static_argnums=0,
        donate_argnums=1,
    )

    def by_calls(steps):
        nonlocal old, spare
        for _ in range(steps):
            old, spare = into(spare, old, *fixed), old
        jax.block_until_ready(old)

    def by_loop(steps):
        nonlocal carried
        carried = jax.block_until_ready(loop(steps, carried, *fixed))

    return {
        name: Run(by_calls, lambda: read(jax.tree.map(np.array, old))),
        f"{name} in one loop": Run(by_loop, lambda: read(jax.tree.map(np.array, carried))),
    }


@contextlib.contextmanager
def float_settings_kept():
    """Starting Taichi makes this thread flush tiny floats to zero, which would affect every contender."""
    libm = ctypes.CDLL("ucrtbase" if os.name == "nt" else ctypes.util.find_library("m"))
    settings = ctypes.create_string_buffer(256)
    libm.fegetenv(settings)
    try:
        yield
    finally:
        libm.fesetenv(settings)


@cache
def load_taichi():
    """Taichi on the CPU, where a kernel returns only when it is done. It prints nothing and stays offline.

    Its threads take blocks of the outer loop as they come free, so that a loop over a few rows is shared too.
    """
    os.environ.update(TI_SKIP_VERSION_CHECK="ON", ENABLE_TAICHI_HEADER_PRINT="False")
    import taichi as ti

    with contextlib.redirect_stdout(io.StringIO()), float_settings_kept():
        ti.init(ti.cpu, default_fp=ti.f64, offline_cache=False, make_cpu_multithreading_loop=False)
    return ti


def taichi_field(array):
    """A field that holds a copy of the array."""
    ti = load_taichi()
    kinds = {"float64": ti.f64, "int64": ti.i64, "int32": ti.i32, "int8": ti.i8}
    field = ti.field(kinds[array.dtype.name], array.shape)
    field.from_numpy(np.ascontiguousarray(array))
    return field


def taichi_uniform():
    """A Taichi function from a counter to a draw from [0, 1)."""
    ti = load_taichi()

    @ti.func
    def uniform(counter):
        z = ti.cast(counter, ti.u64) * ti.u64(GAMMA)
        z = (z ^ (z >> 30)) * ti.u64(MIX_1)
        z = (z ^ (z >> 27)) * ti.u64(MIX_2)
        return ti.cast((z ^ (z >> 31)) >> 11, ti.i64) * 2.0**-53

    return uniform


def same_states(start, steps, ours, *peers):
    """The check of a model without chance."""
    agree(ours, *peers)


def alike(ours, *others, batches=32):
    """Raise if the mean of any observable differs from ours by more than six standard errors.

    Each side is a list of observables, with a value for each unit. Neighbours are correlated, so the error
    is estimated from batches of consecutive units.
    """
    for other in others:
        for number, (mine, theirs) in enumerate(zip(ours, other, strict=True)):
            gaps = np.ravel(mine).astype(float) - np.ravel(theirs)
            means = np.array([batch.mean() for batch in np.array_split(gaps, batches)])
            gap, error = means.mean(), means.std(ddof=1) / np.sqrt(batches)
            assert abs(gap) <= 6 * error, f"Observable {number} differs by {gap:.3g} ± {error:.2g}."


def padded_lists(matrix, filler):
    """The columns of the entries in each row of a CSR matrix. `filler` makes up the short rows."""
    counts = np.diff(matrix.indptr)
    lists = np.empty((len(counts), counts.max()), np.uint32)
    lists[:] = filler
    lists[np.arange(counts.max()) < counts[:, None]] = matrix.indices
    return lists
