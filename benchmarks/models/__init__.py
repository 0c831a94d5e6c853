"""Eight models written as a user would write them, each against the best NumPy or SciPy that we can write.

Each module has `case(size, steps)`, and the sizes `SMALL` (about 100 units) and `LARGE` (about ten million
links). A model is never reworded to suit the compiler.
"""

from functools import partial

from benchmarks.harness import Mean, Row
from benchmarks.models import boids, echo_state, forest_fire, gray_scott, kuramoto, lif, pagerank, rbm

MODELS = {
    "Kuramoto": kuramoto,
    "Integrate-and-fire": lif,
    "Gray-Scott": gray_scott,
    "Boltzmann machine": rbm,
    "PageRank": pagerank,
    "Boids": boids,
    "Forest fire": forest_fire,
    "Echo state network": echo_state,
}


def rows():
    for scale, steps in (("small", 100), ("large", 4)):
        mean = Mean(f"The {scale} models", target=2 if scale == "small" else 3)
        for name, model in MODELS.items():
            build = partial(model.case, model.SMALL if scale == "small" else model.LARGE, steps)
            yield Row(f"{name}, {scale} model, one step", build, target=0.8, mean=mean)
