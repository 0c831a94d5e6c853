"""Max-Cut by a graded Hopfield network, from three very different starts, beside the best cut.

Each node is a unit that pushes its neighbours towards the opposite sign, and the final signs are the sides.
"""

import itertools

import networkx as nx
import numpy as np

from jlayer_py.optimize import max_cut
from jlayer_py.plotting import pyplot, show


def brute_force(graph) -> tuple[int, set]:
    """The best cut and one side of it, by trying every side."""
    sides = (set(side) for k in range(len(graph) // 2 + 1) for side in itertools.combinations(graph, k))
    best = max(sides, key=lambda side: nx.cut_size(graph, side))
    return nx.cut_size(graph, best), best


def main() -> None:
    graph = nx.petersen_graph()
    starts = {
        "All on one side": np.ones(10),
        "Outer ring against inner": np.repeat([1.0, -1.0], 5),
        "Faint random values": np.random.default_rng(0).uniform(-0.3, 0.3, 10),
    }
    runs = {}
    for name, start in starts.items():
        value, (left, _) = max_cut(graph, method="ode", start=start, gain=5, rng=0)
        runs[name] = start, value, left
        print(f"{name}: cut {value}")
    best = brute_force(graph)
    print(f"Brute force: cut {best[0]}")
    show(draw(graph, runs, best), "max_cut")


def draw(graph, runs, best):
    figure, (top, bottom) = pyplot().subplots(2, len(runs) + 1, figsize=(9.6, 5), layout="constrained")
    places = nx.shell_layout(graph, [range(5, 10), range(5)], rotate=0)

    def panel(axes, title, values):
        cut = [(u, v) for u, v in graph.edges if values[u] * values[v] < 0]
        nx.draw(graph, places, axes, node_color=values, cmap="coolwarm", vmin=-1, vmax=1, edge_color="0.8")
        nx.draw_networkx_edges(graph, places, cut, width=2, ax=axes)
        axes.set_title(f"{title}\ncut {len(cut)}", fontsize=10)

    for k, (name, (start, _, left)) in enumerate(runs.items()):
        panel(top[k], name, start)
        panel(bottom[k], "The network settles at", [1 if node in left else -1 for node in graph])
    top[-1].axis("off")
    top[-1].text(0.5, 0.5, "Colours are the sides.\nBlack edges are cut.", ha="center", va="center")
    panel(bottom[-1], "Brute force", [1 if node in best[1] else -1 for node in graph])
    return figure


if __name__ == "__main__":
    main()
