import numpy as np
import pytest
from scipy import sparse

from jlayer_py.optimize import minimize_qubo
from tests.optimize.problems import WEIGHTS, least_value, random_matrix


@pytest.mark.parametrize("form", [list, np.array, np.int8, np.float32, sparse.csr_array, sparse.lil_matrix])
@pytest.mark.parametrize("Q", [[[2, -3], [-4, 2]], [[2, -7], [0, 2]], [[2, 0], [-7, 2]]])
def test_every_entry_counts(Q, form):
    value, x = minimize_qubo(form(Q), rng=0)
    assert (value, x.tolist(), x.dtype) == (-3, [1, 1], np.int64)


def test_a_dict_gives_a_dict_with_every_label():
    Q = {("a", "a"): 2, ("a", (1, 2)): -3, ((1, 2), "a"): -4, ((1, 2), (1, 2)): 2, (0, 0): 0}
    assert minimize_qubo(Q, rng=0) == (-3, {"a": 1, (1, 2): 1, 0: 0})


def test_repeated_sparse_entries_add_up_without_wrapping():
    Q = sparse.coo_array((np.int8([-100, -100]), ([0, 0], [0, 0])), (2, 2))
    value, x = minimize_qubo(Q)
    assert (value, x.tolist(), Q.nnz) == (-200, [1, 0], 2)


def test_problems_with_nothing_to_choose():
    assert minimize_qubo({}) == (0, {})
    for n in (0, 3):
        value, x = minimize_qubo(np.zeros((n, n)))
        assert (value, x.tolist()) == (0, [0] * n)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_the_defaults_match_brute_force(kind):
    for seed in range(18):
        Q = random_matrix(kind, seed)
        if Q.min() >= 0:
            Q = Q - np.diag(Q.sum(axis=1))  # else all zeros would be best
        value, x = minimize_qubo(Q, rng=seed)
        assert value == pytest.approx(least_value(Q), rel=1e-11, abs=1e-9)
        assert value == pytest.approx(x @ Q @ x)


def test_the_answer_is_never_worse_than_the_start():
    Q = np.random.default_rng(0).integers(-9, 10, (120, 120))
    value, x = minimize_qubo(Q, rng=0)
    assert minimize_qubo(Q, sweeps=1, restarts=1, rng=0)[0] > value
    assert minimize_qubo(Q, sweeps=1, restarts=1, start=x, rng=0)[0] <= value


@pytest.mark.parametrize(
    "Q, error, message",
    [
        (np.ones((2, 3)), ValueError, r"square matrix.*\(2, 3\)"),
        ([1, 2], ValueError, "square matrix"),
        ([[1, 2], [3]], ValueError, "rows of different lengths"),
        ([[1, np.nan], [0, 1]], ValueError, r"Q\[0, 1\] must be finite"),
        (sparse.csr_array([[0, 0], [np.inf, 0]]), ValueError, r"Q\[1, 0\] must be finite"),
        ([[1, 0], [None, 1]], TypeError, r"Q\[1, 0\] must be a real number"),
        ([[1j]], TypeError, "real number"),
        ({("a", "b"): "1"}, TypeError, r"Q\[\('a', 'b'\)\] must be a real number"),
        ({"ab": 1}, TypeError, "must be a pair"),
    ],
)
def test_a_bad_problem_is_refused(Q, error, message):
    with pytest.raises(error, match=message):
        minimize_qubo(Q)
