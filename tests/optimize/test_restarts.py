"""A seed gives one answer, wherever the restarts run."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import pytest
from distributed import Client, LocalCluster

from jlayer_py import interpreted, set_num_threads
from jlayer_py.optimize import max_cut, minimize_qubo, search

# Too hard for these short runs to agree by finding the optimum.
GRAPH = nx.gnm_random_graph(1000, 4000, seed=0)


def answers(rng=0, **options):
    value, x = minimize_qubo(nx.laplacian_matrix(GRAPH) * -1, sweeps=100, restarts=30, rng=rng, **options)
    return (
        max_cut(GRAPH, sweeps=100, restarts=30, rng=rng, **options),
        max_cut(GRAPH, method="ode", sweeps=2, restarts=6, rng=rng, **options),
        (value, x.tolist()),
    )


@pytest.fixture(scope="module")
def expected():
    return answers()


def test_another_seed_gives_other_answers(expected):
    assert all(ours != other for ours, other in zip(expected, answers(rng=1)))


def test_one_thread_gives_the_same(expected):
    set_num_threads(1)
    try:
        assert answers() == expected
    finally:
        set_num_threads(None)


def test_a_process_pool_gives_the_same(expected):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert answers(executor=pool) == expected


def test_a_dask_cluster_gives_the_same(expected):
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, scheduler_kwargs=http, **local) as cluster:
        with Client(cluster) as client:
            assert answers(executor=client.get_executor()) == expected


def test_the_interpreted_engine_gives_the_same():
    graph = nx.gnm_random_graph(60, 240, seed=0)
    compiled = max_cut(graph, sweeps=10, restarts=2, rng=0)
    with interpreted():
        assert max_cut(graph, sweeps=10, restarts=2, rng=0) == compiled


def test_an_interrupt_stops_the_other_threads(monkeypatch):
    def interrupted(work, tasks, *, executor, **options):
        # So many runs would take many minutes, and leaving the pool waits for them.
        executor.submit(work, 500, np.random.default_rng(0))
        raise KeyboardInterrupt

    monkeypatch.setattr(search, "run_tasks", interrupted)
    monkeypatch.setattr(search, "get_num_threads", lambda: 2)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        max_cut(GRAPH, sweeps=10**6)
    assert not [thread for thread in set(threading.enumerate()) - before if not thread.daemon]


@pytest.mark.parametrize(
    "make", [np.random.default_rng, lambda seed: np.random.Generator(np.random.Philox(key=seed))]
)
def test_the_answer_follows_the_state_of_a_generator(make):
    graph, rng = nx.gnm_random_graph(100, 500, seed=0), make(1)
    state, first = rng.bit_generator.state, max_cut(graph, sweeps=3, restarts=1, rng=rng)
    assert max_cut(graph, sweeps=3, restarts=1, rng=rng) != first
    rng.bit_generator.state = state
    assert max_cut(graph, sweeps=3, restarts=1, rng=rng) == first


def test_a_random_state_will_do():
    assert max_cut(nx.petersen_graph(), rng=np.random.RandomState(0))[0] == 12
