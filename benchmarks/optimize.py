"""Max-Cut against the annealer of `dwave-samplers`, on one thread: `pip install dwave-samplers` first.

`--gset FOLDER` names a folder with Gset's G1.txt and so on. Without it, similar graphs are generated.
"""

import statistics
from functools import cache, partial

import networkx as nx
import numpy as np

from benchmarks.harness import FOLDERS, Case, Mean, Row
from benchmarks.threads import on_threads
from jlayer_py.optimize import max_cut

#: Nodes, edges and the best known cut, from the tables of microsoft/AOCoptimizer.jl and optsuite/MCPG.
GSET = {
    "G1": (800, 19176, 11624),
    "G11": (800, 1600, 564),
    "G14": (800, 4694, 3064),
    "G22": (2000, 19990, 13359),
    "G43": (1000, 9990, 6660),
    "G55": (5000, 12498, 10299),
    "G70": (10000, 9999, 9595),
}
#: For each number of dwave's sweeps, the number of ours that reaches its mean cut, and the seeds to average.
SETTINGS = {1000: (700, 20), 10_000: (8000, 10)}


@cache
def graph_of(name):
    nodes, edges, _ = GSET[name]
    rng, graph = np.random.default_rng(0), nx.empty_graph(nodes)
    if folder := FOLDERS.get("gset"):
        graph.add_weighted_edges_from(
            (np.loadtxt(folder / f"{name}.txt", int, skiprows=1) - (1, 1, 0)).tolist()
        )
    elif name == "G11":
        torus = nx.convert_node_labels_to_integers(nx.grid_2d_graph(100, 8, periodic=True))
        graph.add_weighted_edges_from((u, v, int(rng.choice([-1, 1]))) for u, v in torus.edges)
    elif name == "G14":
        graph.add_edges_from(nx.powerlaw_cluster_graph(nodes, 6, 0.8, seed=0).edges, weight=1)
    else:
        graph.add_edges_from(nx.gnm_random_graph(nodes, edges, seed=0).edges, weight=1)
    return graph


def recounted(graph, answer):
    value, sides = answer
    assert value == nx.cut_size(graph, *sides, weight="weight"), "the value is not that of the cut"
    return value


def against_dwave(name, their_sweeps):
    """Our time includes reading the graph. dwave's model is built beforehand."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    graph, (sweeps, seeds), found = graph_of(name), SETTINGS[their_sweeps], {}
    model = dimod.BQM.from_ising({}, {(u, v): weight for u, v, weight in graph.edges(data="weight")})

    def ours():
        found["ours"] = [max_cut(graph, sweeps=sweeps, restarts=1, rng=seed) for seed in range(seeds)]

    def theirs():
        found["dwave"] = [
            SimulatedAnnealingSampler().sample(model, num_sweeps=their_sweeps, seed=seed).record.energy[0]
            for seed in range(seeds)
        ]

    def cuts():
        total = graph.size("weight")
        return [recounted(graph, cut) for cut in found["ours"]], [(total - e) / 2 for e in found["dwave"]]

    def note():
        mine, other = map(statistics.mean, cuts())
        return f"mean cut {mine:,.1f}, dwave {other:,.1f}" + ("" if mine >= other else " (**lower**)")

    def check():
        mine, other = cuts()
        error = ((np.var(mine, ddof=1) + np.var(other, ddof=1)) / seeds) ** 0.5
        assert np.mean(mine) >= np.mean(other) - 2 * error, f"lower by more than chance: {note()}"

    return Case(on_threads(1, ours), theirs, check=check, per=seeds, note=note)


def long_run(name):
    graph, best, found = graph_of(name), GSET[name][2] if FOLDERS.get("gset") else None, []
    sweeps = 100_000_000 // len(graph)

    def ours():
        found[:] = [max_cut(graph, sweeps=sweeps, restarts=4, rng=0)]

    def note():
        value = found[0][0]
        return f"cut {value:,}, " + (f"{value / best:.2%} of the best known" if best else "best not known")

    def check():
        assert recounted(graph, found[0]) >= 0.995 * (best or 0), note()

    return Case(on_threads(1, ours), check=check, note=note)


def rows():
    titles = {name: name if FOLDERS.get("gset") else f"a graph like {name}" for name in GSET}
    for sweeps in SETTINGS:
        mean = Mean(f"Max-Cut, dwave's cut at {sweeps:,} sweeps", 3)
        for name, title in titles.items():
            build = partial(against_dwave, name, sweeps)
            yield Row(f"{mean.name}, {title}", build, "dwave-samplers", target=1.5, mean=mean)
    for name, title in titles.items():
        yield Row(f"Max-Cut, a long run, {title}", partial(long_run, name), limit=10)
