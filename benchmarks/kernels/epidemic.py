"""An epidemic on a small-world network. Immunity wanes, so it never ends.

The peers keep a byte for each person, and look the chance of infection up in a table.
"""

import itertools
from enum import IntEnum

import numpy as np

from benchmarks.kernels import tools
from benchmarks.matrices import small_world
from jlayer_py import Layer, Links, RandomStream, layer_field, layer_method, layer_unit, synchronous

SMALL = 8000
TRANSMISSION, RECOVERY, WANING = 0.06, 0.15, 0.05


class Health(IntEnum):
    SUSCEPTIBLE = 0
    INFECTED = 1
    RECOVERED = 2


@layer_unit
class Person:
    health: Health = layer_field()
    contacts: Links["Person"] = layer_field()
    rng: RandomStream = layer_field()

    @layer_method
    def live_a_day(self):
        if self.health == Health.SUSCEPTIBLE:
            ill = sum(other.health == Health.INFECTED for other in self.contacts)
            if self.rng.random() < 1 - (1 - TRANSMISSION) ** ill:
                self.health = Health.INFECTED
        elif self.health == Health.INFECTED:
            if self.rng.random() < RECOVERY:
                self.health = Health.RECOVERED
        elif self.rng.random() < WANING:
            self.health = Health.SUSCEPTIBLE


def start(n):
    rng = np.random.default_rng(0)
    return rng.choice(3, n, p=[0.35, 0.15, 0.5]).astype(np.int8), small_world(n, rng)


def check(start, steps, *states):
    """Compares how many have gone from each state to each."""
    moves = (3 * start[0] + np.asarray(health) for health in states)
    tools.alike(*([move == kind for kind in range(9)] for move in moves))


def ours(health, network):
    people = Layer[Person](len(health))
    people.contacts.connect(people, network)
    people.health, people.rng = health, 42
    return tools.in_place(synchronous(people).live_a_day, lambda: people.health)


def chances(network):
    """The chance of infection, by the number of contacts who are ill."""
    return 1 - (1 - TRANSMISSION) ** np.arange(np.diff(network.indptr).max() + 1)


def with_numba(health, network):
    from numba import prange

    uniform, counters = tools.numba_uniform(), itertools.count(1, len(health))

    @tools.numba_kernel
    def day(old, new, starts, contacts, table, drawn):
        for i in prange(len(old)):
            state = old[i]
            chance = RECOVERY if state == 1 else WANING
            if state == 0:
                ill = 0
                for k in range(starts[i], starts[i + 1]):
                    ill += old[contacts[k]] & 1
                chance = table[ill]
            state += uniform(drawn + i) < chance
            new[i] = 0 if state == 3 else state

    fixed = network.indptr.astype(np.uint64), network.indices.astype(np.uint32), chances(network)
    run = tools.double_buffered(
        lambda old, new: day(old, new, *fixed, next(counters)), health.copy(), health.copy(), np.asarray
    )
    return {"Numba": run}


def with_jax(health, network):
    """A short list of contacts is made up with the person, who is not ill when the count matters."""
    _, jnp = tools.load_jax()

    def day(state, columns, table):
        health, drawn = state
        ill = sum(health.at[column].get(mode="promise_in_bounds") & 1 for column in columns)
        infection = table.at[ill].get(mode="promise_in_bounds")
        chance = jnp.where(health == 0, infection, jnp.where(health == 1, RECOVERY, WANING))
        health = health + (tools.jax_uniform(drawn, health.shape) < chance)
        return jnp.where(health == 3, 0, health), drawn + health.size

    columns = tools.padded_lists(network, np.arange(len(health))[:, None]).T
    return tools.jax_runs(day, (health, 1), columns, chances(network), read=lambda state: state[0])


def with_taichi(health, network):
    ti, n, uniform = tools.load_taichi(), len(health), tools.taichi_uniform()
    starts, contacts = (
        tools.taichi_field(part.astype(np.int32)) for part in (network.indptr, network.indices)
    )
    table, counters = tools.taichi_field(chances(network)), itertools.count(1, n)

    @ti.kernel
    def day(old: ti.template(), new: ti.template(), drawn: ti.i64):
        ti.loop_config(block_dim=tools.BLOCK)
        for i in range(n):
            state = ti.cast(old[i], ti.i32)
            chance = ti.select(state == 1, RECOVERY, WANING)
            if state == 0:
                ill = 0
                for k in range(starts[i], starts[i + 1]):
                    ill += old[contacts[k]] & 1
                chance = table[ill]
            state += ti.select(uniform(drawn + i) < chance, 1, 0)
            new[i] = ti.cast(ti.select(state == 3, 0, state), ti.i8)

    buffers = [tools.taichi_field(health) for _ in range(2)]
    run = tools.double_buffered(
        lambda old, new: day(old, new, next(counters)), *buffers, lambda field: field.to_numpy()
    )
    return {"Taichi": run}
