"""Models written as a user would write them, each against the best of Numba, JAX and Taichi.

All are in float64, and a model is never reworded to suit the compiler. Each module has:

- `start(size)`, which makes the arrays that every contender begins from;
- `ours(*start)`, which gives a `Run`;
- `with_numba`, `with_jax` and `with_taichi`, which take the same and give one or more `Run`s by name;
- `check(start, steps, ours, *peers)`, which raises if the states after `steps` differ;
- `SMALL`, a size for the tests.

A model, like a peer, is imported only when its row is built.
"""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

from benchmarks.harness import BEST_PEER, Case, Mean, Row

TOOLS = ("numba", "jax", "taichi")

#: The module, the size and the steps in one call.
MODELS = {
    "Gray-Scott, 256x256": ("gray_scott", 256, 20),
    "Gray-Scott, 1500x1500": ("gray_scott", 1500, 4),
    "Gravity, 3,000 bodies": ("gravity", 3000, 2),
    "Mandelbrot, 800x800": ("mandelbrot", 800, 1),
    "A 15x15 kernel on 256x256": ("wide_kernel", 256, 4),
    "Kuramoto, 100,000 units with 10 links": ("kuramoto", 100_000, 4),
    "A million Brownian particles": ("brownian", 1_000_000, 4),
    "Ising, 512x512": ("ising", 512, 4),
    "Adaptive exponential neurons, 20,000 with 10 substeps": ("adex", 20_000, 4),
    "Lattice Boltzmann, 256x256": ("lattice_boltzmann", 256, 4),
    "Lennard-Jones, 6,912 atoms with neighbour lists": ("lennard_jones", 12, 4),
    "An epidemic among 200,000 people": ("epidemic", 200_000, 4),
}


def load(name):
    return import_module(f"{__name__}.{name}")


def case(name, size, steps, tools=TOOLS):
    """A model beside those of `tools` that are installed."""
    model = load(name)
    start = model.start(size)
    ours, peers = model.ours(*start), {}
    for tool in filter(find_spec, tools):
        peers |= getattr(model, f"with_{tool}")(*start)
    if not peers:
        raise ModuleNotFoundError(f"None of the peers is installed: {', '.join(tools)}.")
    return Case(
        partial(ours.advance, steps),
        peers={label: partial(peer.advance, steps) for label, peer in peers.items()},
        check=lambda: model.check(start, steps, ours.state(), *(peer.state() for peer in peers.values())),
        per=steps,
    )


def rows():
    mean = Mean("The kernel models", target=2)
    for title, model in MODELS.items():
        yield Row(f"{title}, one step", partial(case, *model), BEST_PEER, target=0.8, mean=mean)
    title = "1,000 replicas of 100 Glauber units, one sweep"
    yield Row(
        f"{title}, two threads", lambda: load("replicas").on_two_threads(1000), "one thread", target=1.8
    )
    yield Row(title, partial(case, "replicas", 1000, 1, ["numba"]), BEST_PEER, target=1)
