"""The knapsack problem as a QUBO, beside the exact optimum.

There is a unit for each item, and a few slack units that count the unused room in binary. A penalty on
(load + unused room - capacity)² turns "at most the capacity" into an equation.
"""

import itertools

import numpy as np

from jlayer_py.optimize import minimize_qubo
from jlayer_py.plotting import pyplot, show


def knapsack_qubo(values: np.ndarray, weights: np.ndarray, capacity: int, penalty: float) -> np.ndarray:
    # The best load leaves less room than any item that stays behind, so that is all the slack must count.
    room = max(weights.max(), capacity - weights.sum())
    sizes = np.append(weights, 2 ** np.arange(int(room).bit_length()))
    Q = penalty * (np.outer(sizes, sizes) - 2.0 * capacity * np.diag(sizes))
    Q[np.diag_indices(len(values))] -= values
    return Q


def annealed_choice(values: np.ndarray, weights: np.ndarray, capacity: int, rng=None) -> np.ndarray:
    """Which items to take. The penalty starts low, where items move freely, and rises until they fit."""
    rng, penalty = np.random.default_rng(rng), values.max() / weights.max() ** 2
    while True:
        Q = knapsack_qubo(values, weights, capacity, penalty)
        taken = minimize_qubo(Q, sweeps=10, restarts=20_000, rng=rng)[1][: len(values)] == 1
        if weights[taken].sum() <= capacity:
            return taken
        penalty *= 4


def exact_choice(values: np.ndarray, weights: np.ndarray, capacity: int) -> np.ndarray:
    choices = np.array(list(itertools.product([False, True], repeat=len(values))))
    fitting = choices[choices @ weights <= capacity]
    return fitting[np.argmax(fitting @ values)]


def random_items(n: int, rng=None) -> tuple[np.ndarray, np.ndarray, int]:
    """Values, whole weights, and a capacity of half the total weight."""
    rng = np.random.default_rng(rng)
    values, weights = rng.integers(1, 100, n), rng.integers(1, 30, n)
    return values, weights, weights.sum() // 2


def main(items=10) -> None:
    values, weights, capacity = problem = random_items(items, rng=0)
    choices = {"Annealed": annealed_choice(*problem, rng=0), "Exact": exact_choice(*problem)}
    titled = {
        f"{name}: value {values[taken].sum()}, weight {weights[taken].sum()} of {capacity}": taken
        for name, taken in choices.items()
    }
    print(*titled, sep="\n")
    show(draw(values, weights, titled), "knapsack")


def draw(values, weights, choices):
    figure, panels = pyplot().subplots(1, len(choices), figsize=(8, 3.4), sharey=True, layout="constrained")
    for axes, (title, taken) in zip(panels, choices.items()):
        axes.scatter(weights[taken], values[taken], 120, label="taken")
        axes.scatter(weights[~taken], values[~taken], 120, "white", edgecolors="gray", label="left behind")
        axes.set(title=title, xlabel="weight")
    panels[0].set(ylabel="value")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


if __name__ == "__main__":
    main()
