"""The examples in continuous time give the known figures, and draw them."""

import importlib
import re
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks.dynamics import PHASES, SCIPY_TOLERANCES, TAU, oja_by_numpy, oja_exact
from examples import compressed_sensing, winners_take_all
from examples.oja import Oja
from jlayer_py import IntegrationError


@pytest.mark.parametrize(
    "name, printed",
    [
        ("oja", r"\|w\| = 1.000, \|y\| = 2.159, w\[0\] swings by 0.89\n.*component\) = 1.000"),
        ("graded_recall", "fixed_point, pattern 0.*fixed_point, pattern 1.*fixed_point, pattern 2"),
        ("solver_errors", r"by 2\.0.*by 4\.0.*by 16\..*RK45 .*: \d{4} steps.*Radau .*: \d\d steps"),
        ("winners_take_all", r"Winners: +(\[(?: ?\d+){5}\])\nLargest inputs: \1"),
        ("compressed_sensing", r"signal: (\[(?: *\d+){8}\])\n.*answer: \1\nError: [0-4]\.\d%"),
    ],
)
def test_the_example_prints_its_result_and_draws_it(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example.py", "--save", str(tmp_path / "out.png")])
    importlib.import_module(f"examples.{name}").main()
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)
    with Image.open(tmp_path / "out.png") as picture:
        assert (np.asarray(picture.convert("L")) < 200).mean() > 0.02


def test_ojas_weights_only_look_settled_once_a_millisecond():
    w, y = Oja(PHASES, TAU).learn(0.01 + np.arange(21) * 0.5e-3, step=10e-6)
    np.testing.assert_allclose(w[::2] - w[0], 0, atol=1e-9)
    np.testing.assert_allclose(w[1::2] + w[0], 0, atol=1e-9)
    np.testing.assert_allclose(abs(y), 2.159, atol=1e-3)


@pytest.mark.parametrize("step, error", [(10e-6, 5e-6), (50e-6, 1e-2), (100e-6, 0.35)])
def test_ojas_error_over_five_seconds(step, error):
    times = np.arange(5001) * 1e-3
    w, _ = Oja(PHASES, TAU).learn(times, step=step)
    assert abs(w - oja_exact(times)).max() == pytest.approx(error, rel=0.1)


def test_oja_by_rk45_has_the_solution_and_the_error_of_solve_ivp():
    times = np.arange(51) * 1e-3
    w, _ = Oja(PHASES, TAU).learn(times, "RK45", **SCIPY_TOLERANCES)
    np.testing.assert_allclose(w, oja_by_numpy(times), atol=1e-8)
    # The error swings up to 1.9e-4 without growing. At t = 5 s, too far for a test, it is 3.5e-5.
    assert 3.5e-5 < abs(w - oja_exact(times)).max() < 1.9e-4


def test_ojas_rule_blows_up_with_steps_of_200_microseconds():
    with pytest.raises(IntegrationError, match=r"blew up just after t = 0\.00"):
        Oja(PHASES, TAU).learn([5.0], step=200e-6)


@pytest.mark.parametrize("k", [1, 5])
def test_the_largest_inputs_win_even_by_a_hair(k):
    inputs = np.sort(np.random.default_rng(k).random(100))[::-1]
    inputs[k] = inputs[k - 1] - 1e-6
    outputs = winners_take_all.compete(inputs, k).observed[-1]
    np.testing.assert_allclose(outputs, np.arange(100) < k, atol=1e-3)


@pytest.mark.parametrize("seed", range(1, 4))
def test_other_sparse_signals_are_recovered(seed):
    signal, matrix, measurements = compressed_sensing.problem(np.random.default_rng(seed))
    found = compressed_sensing.recover(matrix, measurements).observed[-1]
    np.testing.assert_array_equal(found != 0, signal != 0)
    assert np.linalg.norm(found - signal) < 0.05 * np.linalg.norm(signal)
