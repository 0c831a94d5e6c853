import itertools
import re
import sys

import numpy as np
import pytest
from PIL import Image

from examples import knapsack, max_cut
from examples import travelling_salesman as salesman


@pytest.mark.parametrize(
    "example, printed",
    [
        (max_cut, r"(.*: cut 1[12]\n){3}Brute force: cut 12"),
        (salesman, r"Annealed tour: length (\S+)\nExact tour: length \1"),
        (knapsack, r"Annealed: value (\d+),.*\nExact: value \1,"),
    ],
)
def test_the_example_prints_its_result_and_saves_a_picture(example, printed, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["example.py", "--save", str(tmp_path / "out.png")])
    example.main()
    assert re.match(printed, capsys.readouterr().out)
    with Image.open(tmp_path / "out.png") as picture:
        assert (np.asarray(picture.convert("L")) < 200).mean() > 0.02


def test_the_exact_tour_is_the_shortest_of_all():
    _, distances = salesman.random_cities(7, rng=0)
    lengths = [salesman.tour_length(distances, [0, *rest]) for rest in itertools.permutations(range(1, 7))]
    assert salesman.tour_length(distances, salesman.exact_tour(distances)) == pytest.approx(min(lengths))


@pytest.mark.parametrize("cities, seed", [*((10, seed) for seed in range(6)), (14, 1), (14, 2)])
def test_tours_come_within_five_percent(cities, seed):
    _, distances = salesman.random_cities(cities, seed)
    tour, exact = salesman.annealed_tour(distances, seed), salesman.exact_tour(distances)
    assert sorted(tour) == list(range(cities))
    assert salesman.tour_length(distances, tour) <= 1.05 * salesman.tour_length(distances, exact)


@pytest.mark.parametrize("seed", range(1, 7))
def test_knapsacks_of_ten_items_reach_the_optimum(seed):
    values, weights, capacity = problem = knapsack.random_items(10, seed)
    taken = knapsack.annealed_choice(*problem, rng=seed)
    assert weights @ taken <= capacity
    assert values @ taken == values @ knapsack.exact_choice(*problem)


@pytest.mark.parametrize("capacity, taken", [(0, [0, 0]), (4, [1, 0]), (1000, [1, 1])])
def test_a_knapsack_may_hold_nothing_or_everything(capacity, taken):
    assert knapsack.annealed_choice(np.array([5, 9]), np.array([3, 6]), capacity, rng=0).tolist() == taken
