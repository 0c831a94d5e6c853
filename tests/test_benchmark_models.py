"""The benchmarks compare like with like: each model gives what its NumPy or Numba version gives."""

import numpy as np
import pytest

from benchmarks import kernels
from benchmarks.harness import BEST_PEER, Case, Row, agree, choose_baseline, verify
from benchmarks.matrices import DENSE_UP_TO
from benchmarks.models import MODELS, boids, echo_state, gray_scott, kuramoto, lif, pagerank
from benchmarks.report import result
from jlayer_py import interpreted

KERNELS = sorted({name for name, _, _ in kernels.MODELS.values()} | {"replicas"})


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_model_agrees_with_numpy(model, engine):
    verify(model.case(model.SMALL, 5))


@pytest.mark.parametrize("model", [boids, echo_state, gray_scott, kuramoto, lif, pagerank])
def test_the_baselines_for_large_sizes_agree_too(model, monkeypatch):
    monkeypatch.setattr(gray_scott.WithSlices, "STRIP", 50)
    with interpreted():
        verify(model.case(12 if model is gray_scott else DENSE_UP_TO + 9, 3))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_the_check_notices_a_baseline_that_ran_further(model):
    case = model.case(model.SMALL, 2)
    case.baseline()
    with interpreted(), pytest.raises(AssertionError):
        verify(case)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_model_agrees_with_numba_only_after_as_many_steps(name):
    case = kernels.case(name, kernels.load(name).SMALL, 2, ["numba"])
    case.ours()
    with pytest.raises(AssertionError):
        case.check()
    for peer in case.peers.values():
        peer()
    case.check()
    if name != "mandelbrot":  # whose every step draws the same picture
        for _ in range(3):
            case.ours()
        with pytest.raises(AssertionError):
            case.check()


def test_replicas_end_the_same_on_two_threads_as_on_one(four_cores):
    verify(kernels.load("replicas").on_two_threads(8))


def test_a_peer_that_is_not_installed_is_left_out():
    assert list(kernels.case("mandelbrot", 4, 1, ["absent_tool", "numba"]).peers) == ["Numba"]
    with pytest.raises(ModuleNotFoundError, match="absent_tool"):
        kernels.case("mandelbrot", 4, 1, ["absent_tool"])


def test_the_best_peer_is_the_baseline_and_the_rest_are_listed():
    row = Row("Work", lambda: Case(print), BEST_PEER, target=3)
    cells = result(*choose_baseline(row, {"ours": 2e-3, "Numba": 8e-3, "JAX": 4e-3}), "").split(" | ")
    assert cells[2:6] == ["JAX 4 ms", "2x", "3x", "**no**"]
    assert cells[6] == "Numba 8 ms (ours is 0.25x that) |"


@pytest.mark.parametrize("pair", [([1, 2], [1, 3]), ([1.0], [1.000001]), ([np.nan], [np.nan]), ([1], [1, 2])])
def test_different_or_undefined_results_do_not_agree(pair):
    with pytest.raises(AssertionError):
        agree(*pair)


@pytest.mark.parametrize(
    ("goals", "met"),
    [
        ({"target": 3}, "yes"),
        ({"target": 5}, "**no**"),
        ({"limit": 3e-3}, "yes"),
        ({"limit": 1e-3}, "**no**"),
        ({"target": 3, "within": {"hand loop": 2.5}}, "yes"),
        ({"target": 3, "within": {"hand loop": 1.25}}, "**no**"),
    ],
)
def test_a_row_is_met_only_when_all_its_goals_are(goals, met):
    row = Row("Work", lambda: Case(print), **goals)
    cells = result(row, {"ours": 2e-3, "baseline": 8e-3, "hand loop": 1e-3}, "").split(" | ")
    assert (cells[1], cells[2], cells[3], cells[5]) == ("2 ms", "NumPy 8 ms", "4x", met)
