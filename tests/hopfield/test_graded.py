"""The graded Hopfield network follows its equations, descends its energy and keeps the toolbox's habits."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

from jlayer_py import IntegrationError
from jlayer_py.hopfield import GradedHopfieldNet, UnstablePatternWarning

PATTERNS = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1, 1, -1, 1, -1, 1, -1]]).reshape(2, 2, 4)
PROBE = np.array([[1, 1, 1, -1], [-1, -1, -1, -1]])
RULES = ["hebb", "storkey", "pseudo_inverse"]


def stored(patterns=PATTERNS, **settings):
    net = GradedHopfieldNet((2, 4), **settings)
    net.store(patterns)
    return net


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("options", [{}, {"method": "rk4", "step": 0.01}])
def test_the_trajectory_is_that_of_the_equations_in_numpy(engine, binary, options):
    x, external, times = PATTERNS.reshape(2, 8), np.linspace(-0.1, 0.2, 8), np.linspace(0, 3, 7)
    weights = (x.T @ x - 2 * np.eye(8)) / 8
    bias = external - binary * weights.sum(axis=1) / 2

    def output(u):
        return 1 / (1 + np.exp(-6 * u)) if binary else np.tanh(3 * u)

    def rates(t, u):
        return (weights @ output(u) + bias - u) / 0.5

    net = stored(gain=3, tau=0.5, binary=binary)
    found = net.recall(PROBE, external=external.reshape(2, 4), t_eval=times, **options)
    expected = solve_ivp(rates, (0, 3), PROBE.ravel(), t_eval=times, rtol=1e-10, atol=1e-12)
    np.testing.assert_array_equal(net.weights, weights)
    np.testing.assert_allclose(found.outputs, output(expected.y.T).reshape(7, 2, 4), atol=1e-5)


@pytest.mark.parametrize("binary", [False, True])
def test_the_energy_is_hopfields(binary):
    net, signed = stored(gain=2, binary=binary), np.linspace(-0.9, 0.8, 8)
    v = (1 + signed) / 2 if binary else signed
    potential = (lambda v: np.arctanh(2 * v - 1) / 2) if binary else (lambda v: np.arctanh(v) / 2)
    bias = 0.3 - binary * net.weights.sum(axis=1) / 2
    expected = -v @ net.weights @ v / 2 - bias @ v + sum(quad(potential, binary / 2, top)[0] for top in v)
    assert net.energy(v.reshape(2, 4), external=0.3) == pytest.approx(expected)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("gain", [6, 1000])
def test_the_energy_falls_until_the_network_settles_on_the_pattern(rule, binary, gain):
    net = stored(rule=rule, binary=binary, gain=gain)
    found = net.recall(PROBE, external=0.02)
    assert (found.outcome, found.match, found.inverted) == ("fixed_point", 0, False)
    assert (np.diff(found.t) > 0).all() and found.outputs.min() >= binary - 1
    assert np.diff(found.energies).max() < 1e-9 and found.energies[-1] < found.energies[0]
    np.testing.assert_allclose(found.energies, net.energy(found.outputs, external=0.02), atol=1e-12)
    np.testing.assert_allclose(net.overlaps(found.outputs)[-1], [1, 0], atol=0.1)


@pytest.mark.filterwarnings("ignore::jlayer_py.hopfield.UnstablePatternWarning")
@pytest.mark.parametrize("gain, share", [(1, 0.02), (2, 0.70), (4, 0.91), (10, 0.96)])
def test_the_share_of_draws_in_which_all_three_patterns_are_recalled(gain, share):
    rng, draws = np.random.default_rng(1), 100

    def recalls(net, pattern):
        probe = np.where(rng.permutation(25) < 3, -pattern, pattern)
        return (net.recall(probe, t_eval=[100], method="rk2", step=0.1).state == pattern).all()

    def trial():
        net, patterns = GradedHopfieldNet(25, gain), rng.choice([-1, 1], (3, 25))
        net.store(patterns)
        return all(recalls(net, pattern) for pattern in patterns)

    spread = np.sqrt(share * (1 - share) / draws)
    assert np.mean([trial() for _ in range(draws)]) == pytest.approx(share, abs=3 * spread)


@pytest.mark.parametrize(
    "code", [lambda x: x, lambda x: x > 0, lambda x: (x > 0) * np.uint8(255), lambda x: (x > 0) * 1.0]
)
@pytest.mark.parametrize("binary", [False, True])
def test_the_state_comes_in_the_coding_of_the_patterns(code, binary):
    net, probe = stored(code(PATTERNS), binary=binary), code(PROBE)
    for form in (probe, PROBE.tolist(), np.asfortranarray(probe)):
        np.testing.assert_array_equal(net.recall(form).state, code(PATTERNS[0]), strict=True)
    np.testing.assert_array_equal(probe, code(PROBE))
    assert net.energy(code(PATTERNS[0])) == stored(binary=binary).energy(PATTERNS[0])


def test_a_probe_may_be_grey():
    grey = np.array([[200, 180, 255, 120], [0, 30, 140, 60]], np.uint8)
    found = stored((PATTERNS > 0) * np.uint8(255), gain=2).recall(grey)
    np.testing.assert_allclose(found.outputs[0], np.tanh(2 * (grey / 127.5 - 1)))
    assert found.match == stored().recall([[1, 1, 1, 0], [0, 0, -1, -1]]).match == 0
    assert stored().energy(np.zeros((2, 4))) == 0


def test_outcomes_and_reprs():
    net = stored(tau=1e-3)
    assert repr(net) == "<GradedHopfieldNet: 2x4 bipolar units, rule 'hebb', gain 10, tau 0.001, 2 patterns>"
    assert repr(net.recall(-PROBE)).startswith(
        "<GradedRecall: fixed_point, the inverse of pattern 0, energy -2.4"
    )
    early = net.recall(PROBE, t_end=1e-4)
    assert (early.outcome, early.match, early.t[-1]) == ("limit", None, 1e-4)
    assert net.recall(PROBE, rtol=1e-2).outcome == net.recall(PROBE, t_end=0.1).outcome == "fixed_point"
    net.gain = 0.5
    faded = net.recall(PATTERNS[0])
    assert (faded.outcome, faded.match) == ("fixed_point", None) and abs(faded.outputs[-1]).max() < 1e-4


def test_an_external_input_can_outweigh_the_probe():
    assert stored().recall(PATTERNS[0], external=2 * PATTERNS[1]).match == 1


def test_storing_adds_and_never_overflows():
    net = GradedHopfieldNet(4)
    for copies, total in [(130, 130), (40_000, 40_130)]:
        net.store(np.ones((copies, 4), np.int8))
        np.testing.assert_array_equal(net.weights, total / 4 * (1 - np.eye(4)))


def test_store_warns_of_patterns_that_it_cannot_hold():
    rows = ["11111 10000 11110 10000 11111", "11111 10000 11110 10000 10000", "11110 10001 11110 10000 10000"]
    letters = [[bit == "1" for bit in row if bit != " "] for row in rows]
    with pytest.warns(UnstablePatternWarning, match="patterns 0, 2 are not stable.*pseudo_inverse"):
        GradedHopfieldNet(25).store(letters)
    net = GradedHopfieldNet(25, rule="pseudo_inverse")
    net.store(letters)
    assert [net.recall(letter).match for letter in letters] == [0, 1, 2]


@pytest.mark.parametrize(
    "act, error, message",
    [
        (lambda net: GradedHopfieldNet(4, gain=0), ValueError, "gain must be finite and above zero"),
        (lambda net: GradedHopfieldNet(4, "hebb"), TypeError, "gain must be a number"),
        (lambda net: setattr(net, "tau", np.nan), ValueError, "tau must be finite"),
        (lambda net: GradedHopfieldNet(4).recall([1, 1, 1, 1]), ValueError, "call store"),
        (lambda net: net.store(PROBE * 0.5), ValueError, "-0.5, 0.5"),
        (lambda net: net.recall(PROBE.T), ValueError, r"shape \(2, 4\), got \(4, 2\)"),
        (lambda net: net.recall(PATTERNS), ValueError, "one pattern"),
        (lambda net: net.recall(PROBE * 3), ValueError, "between -1 and 1; got the values -3, 3"),
        (lambda net: net.recall(PROBE * np.nan), ValueError, "nan"),
        (lambda net: net.recall(PROBE, t_end=-1), ValueError, "t_end"),
        (lambda net: net.recall(PROBE, external=[1, 2]), ValueError, "external"),
        (lambda net: net.recall(PROBE, events=len), TypeError, "events"),
        (lambda net: net.recall(PROBE, method="euler", step=5, t_end=1e4), IntegrationError, "blew up"),
        (lambda net: net.energy(PROBE * 1.5), ValueError, "between -1 and 1"),
    ],
)
def test_bad_input_is_refused_and_the_network_still_works(act, error, message):
    net = stored()
    with pytest.raises(error, match=message):
        act(net)
    np.testing.assert_array_equal(net.recall(PROBE).outputs, stored().recall(PROBE).outputs)


@pytest.mark.parametrize("rule", RULES)
def test_saved_and_copied_networks_are_whole_and_independent(rule, tmp_path):
    net, path = stored(PATTERNS[0] > 0, rule=rule, gain=7, tau=2, binary=True), tmp_path / "net.npz"
    net.save(path)
    twins = GradedHopfieldNet.load(path), pickle.loads(pickle.dumps(net)), copy.copy(net)
    for twin in twins:
        twin.store(PATTERNS[1])
    net.store(PATTERNS[1])
    for twin in twins:
        assert repr(twin) == repr(net)
        np.testing.assert_array_equal(twin.patterns, PATTERNS > 0, strict=True)
        np.testing.assert_array_equal(twin.recall(PROBE).outputs, net.recall(PROBE).outputs)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="net.npz"):
        GradedHopfieldNet.load(path)


def test_threads_can_share_a_network():
    net, probes = stored(), [PROBE, PATTERNS[1], -PROBE] * 4
    with ThreadPoolExecutor(3) as pool:
        for probe, found in zip(probes, list(pool.map(net.recall, probes))):
            np.testing.assert_array_equal(found.outputs, net.recall(probe).outputs)
