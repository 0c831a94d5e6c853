"""`randomly` draws each pair, or each set of sources, with the right probability."""

import collections
import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

from jlayer_py import Layer, full, neighbors, others, randomly, replicated, same, stencil
from tests.relation.units import Node, Port, links_of, peak_bytes, wired

UNLIKELY = 1e-4


def matrix(shape, relation, sources=None):
    return wired(shape, relation, sources).input.to_matrix() != 0


@pytest.mark.parametrize("p", [0.003, 0.1, 0.5, 0.97])
def test_degrees_are_binomial_at_both_ends(p):
    links = matrix(1500, randomly(p, rng=0), (40, 50))
    for degrees, n in ((links.sum(1), 2000), (links.sum(0), 1500)):
        edges = np.unique(stats.binom.ppf(np.linspace(0.1, 0.9, 9), n, p))
        chances = np.diff([0, *stats.binom.cdf(edges, n, p), 1])
        counts = np.bincount(np.searchsorted(edges, degrees), minlength=len(chances))
        assert stats.chisquare(counts, chances * len(degrees)).pvalue > UNLIKELY


def test_pairs_are_independent():
    rng = np.random.default_rng(1)
    outcomes = [matrix(2, randomly(0.4, rng=rng)).ravel() @ [1, 2, 4, 8] for _ in range(1500)]
    expected = [1500 * 0.4 ** n.bit_count() * 0.6 ** (4 - n.bit_count()) for n in range(16)]
    assert stats.chisquare(np.bincount(outcomes, minlength=16), expected).pvalue > UNLIKELY


@pytest.mark.parametrize("k", [1, 3, 4, 5])
def test_every_set_of_k_sources_is_equally_likely(k):
    links = wired(60_000, randomly(k=k, rng=2), 6).input.to_matrix(sparse=True)
    counts = collections.Counter(map(tuple, links.indices.reshape(-1, k).tolist()))
    assert counts.keys() == set(itertools.combinations(range(6), k))
    assert stats.chisquare(list(counts.values())).pvalue > UNLIKELY


@pytest.mark.parametrize("among", [full, others, neighbors(diagonal=True), lambda x, y: y[0] != x[1] % 3])
def test_only_pairs_of_among_are_drawn(among):
    allowed = matrix((6, 7), among)
    assert np.array_equal(matrix((6, 7), randomly(1, among=among)), allowed)
    for nothing in (randomly(0, among=among), randomly(1e-320, among=among), randomly(k=0, among=among)):
        assert not matrix((6, 7), nothing).any()
    half, three = (matrix((6, 7), randomly(**size, among=among, rng=3)) for size in ({"p": 0.5}, {"k": 3}))
    assert not ((half | three) & ~allowed).any() and (three.sum(1) == 3).all()
    assert stats.binomtest(half.sum(), allowed.sum()).pvalue > UNLIKELY


@pytest.mark.parametrize("size", [{"p": 0.2}, {"k": 5}])
def test_one_object_always_gives_the_same_pairs(size):
    relation = randomly(**size)
    links = matrix(30, relation, 40)
    assert np.array_equal(matrix(30, pickle.loads(pickle.dumps(relation)), 40), links)
    assert np.array_equal(matrix(40, relation.T, 30), links.T)
    assert np.array_equal(matrix(30, ~relation, 40), ~links)
    assert np.array_equal(matrix(30, relation - same, 40), links & ~np.eye(30, 40, dtype=bool))
    square = matrix(30, relation)
    assert np.array_equal(matrix(30, relation | relation.T), square | square.T)
    assert not np.array_equal(matrix(30, randomly(**size), 40), links)
    assert links_of(wired(30, randomly(**size, rng=7))) == links_of(wired(30, randomly(**size, rng=7)))


def test_replicas_can_be_alike_or_each_drawn_anew():
    for relation, kinds in ((replicated(randomly(0.5)), 1), (randomly(0.5, among=replicated(full)), 3)):
        links = matrix((3, 12), relation).reshape(3, 12, 3, 12)
        copies = [links[copy, :, copy] for copy in range(3)]
        assert len({copy.tobytes() for copy in copies}) == kinds and np.sum(copies) == links.sum()


def test_memory_follows_the_links_and_not_the_pairs():
    layer = Layer[Port](50_000)
    layer[:2].out.associate(layer.inp, randomly(0))  # imports SciPy
    peak = peak_bytes(lambda: layer.out.associate(layer.inp, randomly(80 / 50_000, rng=0)))
    assert peak < 2 * 28 * len(layer.out)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: randomly, TypeError, r"Call it, as in randomly\(0.1\)"),
        (lambda: randomly(), TypeError, "either"),
        (lambda: randomly(0.1, k=2), TypeError, "either"),
        (lambda: randomly(3), ValueError, "from 0 to 1"),
        (lambda: randomly(-0.1), ValueError, "from 0 to 1"),
        (lambda: randomly(np.nan), ValueError, "from 0 to 1"),
        (lambda: randomly("0.1"), TypeError, "a number"),
        (lambda: randomly(k=1.5), TypeError, "an integer"),
        (lambda: randomly(k=-1), ValueError, "negative"),
        (lambda: randomly(0.5, among=stencil([1], "wrap")), TypeError, "not a set of pairs"),
        (lambda: randomly(k=4, among=others), ValueError, "unit 0 has only 3"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(make, error, message):
    layer = wired(4, same)
    with pytest.raises(error, match=message):
        layer.input.connect(layer.value, make())
    assert links_of(layer) == [[0], [1], [2], [3]]


def test_too_many_links_are_refused_before_any_is_drawn():
    layer = Layer[Node](2_000_000)
    with pytest.raises(MemoryError, match="2,000,000,000,000 links"):
        layer.input.connect(layer.value, randomly(0.5))
