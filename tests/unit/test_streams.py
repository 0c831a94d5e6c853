"""`RandomStream`: its generator, its distributions, and its life as a field."""

import copy
import math
import pickle

import numpy as np
import pytest
from scipy import stats

from jlayer_py import (
    Layer,
    Links,
    RandomStream,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    load,
    others,
    save,
)
from jlayer_py.unit import philox, streams

#: From the known answers that come with Random123, by the authors of Philox: counter, key and result.
KNOWN = [
    ("00000000 00000000 00000000 00000000", "00000000 00000000", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
]


def words(text):
    return np.array([int(word, 16) for word in text.split()], np.uint32)


@layer_unit
class Die:
    rng: RandomStream = layer_field()
    peers: Links["Die"] = layer_field()
    x: float = layer_field()

    @layer_method
    def roll(self):
        return self.rng.random()

    @layer_method
    def draw(self, how):
        return how(self.rng)

    @layer_method
    def fill(self, how, out):
        for i in range(len(out)):
            out[i] = how(self.rng)

    @layer_method
    def pick(self):
        return self.rng.choice(self.peers).x


def dice(shape, seed=0):
    layer = Layer[Die](shape)
    layer.rng = seed
    return layer


@pytest.mark.parametrize("counter, key, result", KNOWN)
def test_the_generator_gives_the_published_answers(counter, key, result):
    got = philox.words(*words(counter).view(np.int64).tolist(), tuple(words(key).tolist()))
    assert list(got) == words(result).view(np.int64).tolist()


@pytest.mark.parametrize("count", [1, 100])
def test_a_stream_at_zero_gives_the_first_published_answer(engine, count):
    layer = dice(count)
    layer.rng.number = layer.rng.count = 0
    assert set(layer.roll()) == {((0xE169C58D6627E8D5 >> 12) + 0.5) / 2**52}


CHANCES = np.array([0.1, 0.0, 0.6, 0.3])
DISTRIBUTIONS = {
    "random": (lambda rng: rng.random(), stats.uniform()),
    "uniform": (lambda rng: rng.uniform(-2, high=5), stats.uniform(-2, 7)),
    "standard_normal": (lambda rng: rng.standard_normal(), stats.norm()),
    "normal": (lambda rng: rng.normal(3, scale=0.5), stats.norm(3, 0.5)),
    "exponential": (lambda rng: rng.exponential(4), stats.expon(scale=4)),
    "integers": (lambda rng: rng.integers(7), stats.randint(0, 7)),
    "endpoint": (lambda rng: rng.integers(-3, 3, endpoint=True), stats.randint(-3, 4)),
    "wide integers": (lambda rng: rng.integers(3 * 2**61) / 2**61, stats.uniform(0, 3)),
    "few events": (lambda rng: rng.poisson(2.5), stats.poisson(2.5)),
    "ten events": (lambda rng: rng.poisson(10), stats.poisson(10)),
    "many events": (lambda rng: rng.poisson(lam=3000), stats.poisson(3000)),
    "few successes": (lambda rng: rng.binomial(20, 0.3), stats.binom(20, 0.3)),
    "few failures": (lambda rng: rng.binomial(n=500, p=0.99), stats.binom(500, 0.99)),
    "ten successes": (lambda rng: rng.binomial(20, 0.5), stats.binom(20, 0.5)),
    "many successes": (lambda rng: rng.binomial(10**5, 0.8), stats.binom(10**5, 0.8)),
    "choice": (lambda rng: rng.choice(5), stats.randint(0, 5)),
    "choice of items": (lambda rng: rng.choice([2, 3, 4]), stats.randint(2, 5)),
    "weighted choice": (lambda rng: rng.choice(4, p=CHANCES), stats.rv_discrete(values=(range(4), CHANCES))),
}


def p_value(values, law):
    if hasattr(law, "pmf"):
        # A point drawn evenly within each step of the distribution function makes it continuous.
        return p_value(
            law.cdf(values) - np.random.default_rng(0).random(len(values)) * law.pmf(values), stats.uniform()
        )
    counts = np.histogram(law.cdf(values), 50, (0, 1))[0]
    return min(stats.kstest(values, law.cdf).pvalue, stats.chisquare(counts).pvalue)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draws_have_their_distribution_across_units_and_along_one_stream(name):
    how, law = DISTRIBUTIONS[name]
    across, along = dice(100_000).draw(how), np.empty(100_000)
    dice(1).fill(how, along)
    for values in (across, along):
        assert p_value(values, law) > 1e-4
        assert abs(stats.pearsonr(values[1:], values[:-1]).statistic) < 4.5 / len(values) ** 0.5
    with interpreted():
        plain = dice(300).draw(how)
    assert plain.dtype == across.dtype
    np.testing.assert_allclose(across[:300], plain, rtol=1e-13, atol=1e-15)


def test_the_logarithm_of_a_factorial_is_exact_enough():
    for count in (0, 1, 5, 30, 10**6, 10**12):
        assert streams._log_factorial(count) == pytest.approx(math.lgamma(count + 1), rel=1e-14, abs=1e-11)


def test_the_statistical_test_can_fail():
    assert p_value(dice(100_000).draw(lambda rng: rng.poisson(10.1)), stats.poisson(10)) < 1e-4


def test_no_stream_repeats_another_even_with_a_seed_that_is_one_more():
    layers = dice(300, 1), dice(300, 2)
    draws = np.array([layer.roll() for layer in layers for _ in range(300)])
    assert len(np.unique(draws)) == draws.size
    assert abs(np.corrcoef(draws.T) - np.eye(300)).max() < 5.5 / 600**0.5


def test_equal_seeds_give_equal_streams_and_a_generator_gives_new_ones(engine):
    assert dice(9, 5).roll().tolist() == dice(9, np.int32(5)).roll().tolist()
    rng = np.random.default_rng(0)
    first, second = dice(9, rng).roll(), dice(9, rng).roll()
    assert not set(first) & set(second)
    assert dice(9, np.random.default_rng(0)).roll().tolist() == first.tolist()
    assert not set(Layer[Die](9).roll()) & set(Layer[Die](9).roll())


def test_only_a_units_own_draws_advance_its_stream(engine):
    whole, apart = dice(70), dice(70)
    first, second = whole.roll(), whole.roll()
    assert apart[::-2].roll().tolist() == first[::-2].tolist()
    assert [apart[0].rng.random(), apart[1].rng.random()] == [first[0], second[1]]


def test_every_way_of_giving_one_seed_keeps_the_units_apart():
    @layer_unit
    class Seeded(Die):
        rng: RandomStream = layer_field(default=3)

    one_by_one, in_parts = Layer[Die](6), Layer[Die](6)
    for unit in one_by_one:
        unit.rng = 3
    in_parts[:2].rng = in_parts.rng[2:] = 3
    wrapped = Layer[Die]([Die(rng=3) for _ in range(6)]), Layer[Seeded]([Seeded() for _ in range(6)])
    for layer in (one_by_one, in_parts, Layer[Seeded](6), *wrapped):
        assert layer.roll().tolist() == dice(6, 3).roll().tolist()


def test_streams_are_saved_and_copied_with_their_layer(tmp_path):
    layer, loaded, assigned = dice((4, 5)), Layer[Die]((4, 5)), Layer[Die]((4, 5))
    layer[1:].roll()
    save(tmp_path / "dice.npz", dice=layer)
    load(tmp_path / "dice.npz", dice=loaded)
    assigned.rng = layer.rng
    twins = loaded, assigned, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))
    expected = layer.roll().tolist()
    assert all(twin.roll().tolist() == expected for twin in twins)


def test_a_unit_can_choose_among_its_links(engine):
    layer = dice(3)
    layer.peers.connect(layer, others)
    layer.x = [0, 1, 2]
    picks = np.array([layer.pick() for _ in range(40)])
    assert [set(column) for column in picks.T] == [{1, 2}, {0, 2}, {0, 1}]


@pytest.mark.parametrize("seed", [1.5, "7", True, [1, 2, 3], np.arange(3), np.random.RandomState(0)])
def test_a_seed_of_the_wrong_type_changes_nothing(seed):
    layer = dice(3)
    for target in (layer, layer[0]):
        with pytest.raises(TypeError, match="Die.rng: a seed is one integer"):
            target.rng = seed
    with pytest.raises(ValueError, match="negative"):
        layer.rng = -1
    with pytest.raises(ValueError, match="all draw the same"):
        layer.rng = layer[0].rng
    with pytest.raises(AttributeError, match="seed it by assigning"):
        layer.rng.seed(3)
    assert layer.roll().tolist() == dice(3).roll().tolist()


@pytest.mark.parametrize(
    "how, error, message",
    [
        (lambda rng: rng.normal(0, -1), ValueError, "scale cannot be -1"),
        (lambda rng: rng.exponential(np.nan), ValueError, "scale cannot be nan"),
        (lambda rng: rng.uniform(2, 1), ValueError, "low <= high"),
        (lambda rng: rng.integers(0), ValueError, "low < high"),
        (lambda rng: rng.integers(2.5), TypeError, "needs an integer"),
        (lambda rng: rng.poisson(-0.5), ValueError, "lam from 0"),
        (lambda rng: rng.binomial(5, 1.5), ValueError, "p from 0 to 1"),
        (lambda rng: rng.choice(0), ValueError, "no items"),
        (lambda rng: rng.choice(3, p=CHANCES), ValueError, "one probability for each"),
        (lambda rng: rng.normal(CHANCES), TypeError, "single numbers"),
        (lambda rng: rng.random(3), TypeError, "one value at a time"),
    ],
)
def test_a_bad_argument_is_named_with_the_users_line(engine, how, error, message):
    with pytest.raises(error, match=rf"(?s){message}.*test_streams\.py"):
        dice(70).draw(how)
