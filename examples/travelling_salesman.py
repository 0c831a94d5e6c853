"""The travelling salesman as a QUBO, beside the exact tour.

Unit (city, step) is on if the tour is in that city at that step. Penalties ask for one unit in each row and
each column, and units in neighbouring columns pay the distance between their cities.
"""

import itertools

import numpy as np

from jlayer_py.optimize import minimize_qubo
from jlayer_py.plotting import pyplot, show


def reduced(distances: np.ndarray) -> np.ndarray:
    """Distances that rank tours alike, but put each city's two nearest neighbours at about zero.

    Every tour enters and leaves each city once, so a rebate for each city shortens all tours equally.
    Leaving out a remote city then saves little, so the penalty can be low enough for cities to move.
    """
    others = np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
    for _ in range(30):
        rebate = np.sort(others)[:, :2].mean(axis=1) / 4
        others -= rebate[:, None] + rebate
    return np.where(np.isinf(others), 0, others)


def tour_qubo(distances: np.ndarray, penalty: float) -> np.ndarray:
    same = np.eye(len(distances))
    next_step = np.roll(same, 1, axis=1)
    exactly_one = 1 - 2 * same  # (sum of x - 1)² without its constant, since x² = x
    return np.kron(distances, next_step) + penalty * (np.kron(same, exactly_one) + np.kron(exactly_one, same))


def annealed_tour(distances: np.ndarray, rng=None, sweeps=10_000, restarts=4) -> list[int]:
    """The cities in order. The penalty starts low and rises until the answer is a tour."""
    n, rng, costs = len(distances), np.random.default_rng(rng), reduced(distances)
    penalty = 0.4 * distances.mean() or 1.0
    while True:
        _, x = minimize_qubo(tour_qubo(costs, penalty), sweeps=sweeps, restarts=restarts, rng=rng)
        visits = x.reshape(n, n)
        if (visits.sum(axis=0) == 1).all() and (visits.sum(axis=1) == 1).all():
            return visits.argmax(axis=0).tolist()
        penalty *= 1.4


def exact_tour(distances: np.ndarray) -> list[int]:
    """Held and Karp's method: the shortest path from city 0 through each set of cities to each last one."""
    d, rest = distances.tolist(), range(1, len(distances))
    paths = {(frozenset([city]), city): (d[0][city], [0, city]) for city in rest}
    for size in range(2, len(distances)):
        for cities in map(frozenset, itertools.combinations(rest, size)):
            for last in cities:
                earlier = cities - {last}
                ways = (paths[earlier, city] for city in earlier)
                length, path = min((length + d[path[-1]][last], path) for length, path in ways)
                paths[cities, last] = length, [*path, last]
    return min((paths[frozenset(rest), last][1] for last in rest), key=lambda t: tour_length(distances, t))


def tour_length(distances: np.ndarray, tour: list[int]) -> float:
    return distances[tour, np.roll(tour, -1)].sum()


def random_cities(n: int, rng=None) -> tuple[np.ndarray, np.ndarray]:
    """Places in the unit square, and the distances between them."""
    places = np.random.default_rng(rng).random((n, 2))
    return places, np.linalg.norm(places[:, None] - places, axis=2)


def main(cities=14) -> None:
    places, distances = random_cities(cities, rng=0)
    tours = {"Annealed": annealed_tour(distances, rng=0), "Exact": exact_tour(distances)}
    titled = {f"{name} tour: length {tour_length(distances, tour):.3f}": tour for name, tour in tours.items()}
    print(*titled, sep="\n")
    show(draw(places, titled), "travelling_salesman")


def draw(places, tours):
    figure, panels = pyplot().subplots(1, len(tours), figsize=(7.2, 4.4), layout="constrained")
    for axes, (title, tour) in zip(panels, tours.items()):
        axes.plot(*places[[*tour, tour[0]]].T, "o-", linewidth=2)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    return figure


if __name__ == "__main__":
    main()
