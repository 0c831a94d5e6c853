"""Each example runs under `verified()`, at a size that the interpreted engine can manage."""

import importlib
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import examples.life
from jlayer_py import hopfield, optimize, verified
from jlayer_py.engine import runner


def brief(Q, rng, **effort):
    """A short search, on whole numbers, so that rounding does not decide between equal energies."""
    return optimize.minimize_qubo(np.round(64 * Q), sweeps=10, restarts=2, rng=rng)


def main(**sizes):
    return lambda example: example.main(**sizes)


def compressed_sensing(example):
    _, matrix, measurements = example.problem(np.random.default_rng(0), size=8, nonzero=2, count=5)
    example.recover(matrix, measurements, duration=1.0)


def exercises(example):
    example.repairs_every_flip(example.network(hopfield.orthogonal_patterns(2, (4, 4))))
    example.characters()


def life(example):
    game = example.Life((8, 8), wrap=True)
    game.cells.alive = np.random.default_rng(0).random((8, 8)) < 0.3
    for _ in range(5):
        game.step()


def solver_errors(example):
    for method in ("euler", "rk2", "rk4"):
        example.solve(1.0, 2.0, method, step=0.25)
    for method in ("RK45", "Radau"):
        example.solve(100.0, 0.1, method, max_step=np.inf)


RUNS = {
    "compressed_sensing": compressed_sensing,
    "encoder": main(epochs=3),
    "epidemic": main(people=20),
    "exercises": exercises,
    "graded_recall": main(),
    "heat": main(size=8, steps=(0, 3)),
    "hopfield_net": main(),
    "ising": main(shape=(6, 6), sweeps=3),
    "knapsack": main(items=3),
    "kohonen": main(shape=(4, 4), count=12),
    "life": life,
    "magnetisation": main(side=4, sweeps=2),
    "mandelbrot": main(shape=(12, 12), limit=20),
    "max_cut": main(),
    "neural_field": main(side=6, steps=2),
    "oja": lambda example: example.Oja(np.arange(4.0), tau=0.2e-3).learn([1e-3], step=10e-6),
    "perceptron": main(),
    "repair_images": main(),
    "solver_errors": solver_errors,
    "travelling_salesman": main(cities=4),
    "winners_take_all": main(units=6, k=2),
}


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in Path(examples.life.__file__).parent.glob("*.py"))
)
def test_the_engines_agree_on_an_example(name, monkeypatch):
    example, compared, verify = importlib.import_module(f"examples.{name}"), [], runner.verify
    monkeypatch.setattr(runner, "verify", lambda *call: compared.append(call[0]) or verify(*call))
    monkeypatch.setattr(sys, "argv", ["example.py", "--size", "10"])
    for helper, value in {"draw": Mock(), "show": Mock(), "minimize_qubo": brief}.items():
        monkeypatch.setattr(example, helper, value, raising=False)
    with verified():
        RUNS[name](example)
    assert compared
