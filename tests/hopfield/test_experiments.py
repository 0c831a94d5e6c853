"""The experiments give the known figures, and the same ones on every executor."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from jlayer_py import progress
from jlayer_py.hopfield import capacity, letters, recall_against_load, recall_against_noise, theory


@pytest.mark.parametrize(
    "units, trials, mean, std", [(16, 300, 4.0, 1.0), (100, 150, 10.6, 1.9), (1000, 30, 55, 6)]
)
def test_patterns_stored_before_the_first_error(units, trials, mean, std):
    result = capacity(units, trials=trials, rng=0)
    assert result.mean == pytest.approx(mean, abs=3 * std / trials**0.5)
    assert result.std == pytest.approx(std, rel=2.5 / trials**0.5)
    assert result.theory == pytest.approx(mean, rel=0.15)


def test_the_other_rules_hold_more():
    storkey = capacity((10, 10), rule="storkey", trials=5, rng=0)
    assert 25 < storkey.mean < 50 and storkey.theory is None
    assert capacity(16, rule="pseudo_inverse", trials=2, rng=0).counts.tolist() == [16, 16]


def test_recall_breaks_down_past_the_critical_load():
    curve = recall_against_load(1000, [100, 138, 160, 200], trials=6, probes=25, rng=0)
    assert (abs(curve.recalled - [1, 0.94, 0.6, 0.04]) <= [0.01, 0.06, 0.12, 0.05]).all()
    assert curve.overlap[0] == pytest.approx(curve.overlap_theory[0], abs=0.002)
    assert theory.final_overlap(0.1379) == pytest.approx(0.967, abs=0.003)
    assert theory.final_overlap(0.138) == 0


def test_the_share_of_bits_that_flip_in_one_step_follows_the_error_function():
    curve = recall_against_load(1000, [105, 138, 185, 370, 610], trials=3, probes=1, rng=0)
    for errors in curve.bit_error, curve.bit_error_theory:
        np.testing.assert_allclose(errors, [0.001, 0.0036, 0.01, 0.05, 0.1], rtol=0.15)


def test_recall_against_noise():
    curve = recall_against_noise((10, 10), 8, [10, 20, 30, 40, 50], trials=500, rng=0)
    assert (abs(curve.exact - [0.99, 0.97, 0.82, 0.27, 0]) <= [0.02, 0.03, 0.05, 0.06, 0.01]).all()
    assert repr(curve).splitlines()[1].split() == ["flips", "exact", "overlap"]


def test_noise_can_be_tried_on_given_patterns():
    def exact(rule):
        return recall_against_noise(
            (10, 10), letters("EFP"), [0] * 50, rule=rule, trials=10, rng=0
        ).exact.mean()

    assert exact("hebb") == pytest.approx(1 / 3, abs=0.06) and exact("pseudo_inverse") == 1


def answers(executor=None, rng=7):
    options = {"trials": 4, "rng": rng, "executor": executor}
    return (
        capacity(60, **options).counts.tolist(),
        recall_against_load(60, [6, 15], **options).overlap.tolist(),
        recall_against_noise(60, 6, [10, 25], **options).overlap.tolist(),
    )


def test_a_seed_gives_the_same_answers_on_threads_and_processes():
    expected = answers()
    assert all(one != other for one, other in zip(answers(rng=8), expected))
    with ThreadPoolExecutor(3) as pool:
        assert answers(pool) == expected
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert answers(pool) == expected


def test_a_seed_gives_the_same_answers_on_a_dask_cluster():
    from distributed import Client, LocalCluster

    expected = answers()
    # Without an address for it, the scheduler's HTTP server would listen on every interface.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=quiet,
        ) as cluster,
        Client(cluster) as client,
    ):
        assert answers(client.get_executor()) == expected
        assert cluster.scheduler.n_tasks == 4 + 8 + 4


def test_a_long_run_shows_progress_unless_told_not_to(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    capacity(16, trials=2, progress=False)
    assert not capsys.readouterr().err
    capacity(16, trials=2)
    assert "capacity" in capsys.readouterr().err


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: capacity(16, trials=0), ValueError, "trials"),
        (lambda: capacity(16, rule="oja"), ValueError, "rule"),
        (lambda: capacity(16, executor=4), TypeError, "Executor"),
        (lambda: recall_against_load(16, [0.1]), TypeError, "counts must be a whole number"),
        (lambda: recall_against_load(16, []), ValueError, "at least one"),
        (lambda: recall_against_noise(16, 2, [17]), ValueError, "at most the 16"),
        (lambda: recall_against_noise(16, 2, update="all"), ValueError, "update"),
    ],
)
def test_bad_settings_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
