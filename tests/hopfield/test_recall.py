"""Storing and recalling: known answers, JLayer's recordings, and the textbook loop."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jlayer_py.hopfield import (
    HopfieldNet,
    UnstablePatternWarning,
    letters,
    noisy,
    orthogonal_patterns,
    random_patterns,
    rules,
)

pytestmark = pytest.mark.filterwarnings("error::jlayer_py.hopfield.UnstablePatternWarning")

UPDATES = ["random", "sequential", "synchronous"]
CODINGS = {
    "bipolar": lambda x: x,
    "int8": lambda x: x.astype(np.int8),
    "float32": lambda x: x.astype(np.float32),
    "bits": lambda x: (x > 0).astype(int),
    "uint8 bits": lambda x: (x > 0).astype(np.uint8),
    "bool": lambda x: x > 0,
    "0/255": lambda x: (x > 0).astype(np.uint8) * 255,
    "list": lambda x: x.tolist(),
    "transposed": np.asfortranarray,
    "big-endian": lambda x: x.astype(">i4"),
}
seeds, any_rule = st.integers(0, 2**32), st.sampled_from(rules.RULES)


def network(patterns, *args, **options):
    net = HopfieldNet(np.shape(patterns)[1:], *args, **options)
    net.store(patterns, check=False)
    return net


@pytest.mark.parametrize("coded", CODINGS.values(), ids=CODINGS)
def test_a_pattern_comes_back_in_its_own_coding_and_the_callers_arrays_are_untouched(coded):
    pattern, probe = coded(np.array([1, 1, 1, -1, -1, -1])), coded(np.array([1, 1, -1, -1, -1, -1]))
    before = copy.deepcopy((pattern, probe))
    net = HopfieldNet(6)
    net.store(pattern)
    result = net.recall(probe)
    np.testing.assert_array_equal(result.state, np.asarray(pattern), strict=True)
    assert (result.outcome, result.sweeps, result.match, result.inverted) == ("fixed_point", 2, 0, False)
    assert result.energy == -15
    result.state[:] = net.patterns[:] = net.weights[:] = 0
    np.testing.assert_array_equal((pattern, probe), before)
    np.testing.assert_array_equal(net.recall(probe).state, pattern)


def test_patterns_that_are_all_on_leave_the_coding_open():
    net = network([[1, 1, 1, 1]])
    assert net.recall([0, 0, 0, 1]).state.tolist() == [0, 0, 0, 0]
    assert net.recall([-1, -1, -1, 1]).state.tolist() == [-1, -1, -1, -1]
    net.store([1, 1, 0, 0])
    assert net.recall([1, 1, -1, -1]).state.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("update", UPDATES)
def test_a_tie_keeps_the_state(engine, update):
    result = network([[1, 1, 1], [-1, 1, 1]]).recall([-1, 1, 1], update)
    assert (result.state.tolist(), result.sweeps, result.match) == ([-1, 1, 1], 1, 1)


def test_rounding_error_does_not_break_a_tie():
    # The two patterns differ in one unit, whose pseudo-inverse weights are then all zero.
    for seed in range(20):
        patterns = random_patterns(6, 30, rng=seed)
        patterns[1], patterns[1, 7] = patterns[0], -patterns[0, 7]
        net = network(patterns, "pseudo_inverse")
        assert [net.recall(pattern).match for pattern in patterns] == list(range(6))


def test_synchronous_updates_report_their_cycle(engine):
    net = network([[1, -1, 1, -1]])
    result = net.recall([1, 1, 1, 1], "synchronous", record=True)
    assert (result.outcome, result.match, result.energies.tolist()) == ("cycle", None, [2, 2, 2])
    assert result.history[:, 0].tolist() == [1, -1, 1]
    result = net.recall([1, 1, 1, 1], "sequential")
    assert (result.state.tolist(), result.match, result.inverted) == ([-1, 1, -1, 1], 0, True)
    assert repr(result) == "<Recall: fixed point after 2 sweeps, at the inverse of pattern 0, energy -6>"
    assert net.recall([1, 1, 1, 1], "sequential", max_sweeps=1).outcome == "limit"


def test_a_stored_pattern_is_matched_before_the_inverse_of_another():
    result = network([[1, 1, -1], [-1, -1, 1]]).recall([-1, -1, 1])
    assert (result.match, result.inverted) == (1, False)


def test_weights_widen_before_they_overflow():
    net = HopfieldNet(4)
    for copies, weight in [(130, 130), (40_000, 40_130), (1, 40_131)]:
        net.store(np.ones((copies, 4), np.int8))
        assert net.weights.tolist() == (weight * (1 - np.eye(4, dtype=int))).tolist()
    assert net.recall([1, 1, 1, -1], "sequential").energy == -6 * 40_131


def test_binary_units_take_the_probe_as_external_input(engine):
    net, probe = network([[1, 1, 1, 0]], binary=True), [0, 0, 1, 0]
    assert net.recall(probe, external=probe).state.tolist() == [1, 1, 1, 0]
    assert net.energy([1, 1, 1, 0], external=probe) == -4


def test_similar_letters_warn_and_name_the_rule_that_holds_them():
    patterns, net = letters("EFP", (5, 5)), HopfieldNet((5, 5))
    with pytest.warns(
        UnstablePatternWarning, match='patterns 0, 2 are not stable.*rule="pseudo_inverse"'
    ) as w:
        net.store(patterns)
    assert w[0].filename == __file__
    assert [net.recall(pattern, rng=0).match for pattern in patterns] == [1, 1, 1]
    net = HopfieldNet((5, 5), rule="pseudo_inverse")
    net.store(patterns)
    assert [net.recall(pattern, rng=0).match for pattern in patterns] == [0, 1, 2]


def test_the_warning_blames_a_threshold_and_not_the_rule_when_that_is_the_cause():
    with pytest.warns(UnstablePatternWarning, match="with threshold=0 holds"):
        HopfieldNet(4, "pseudo_inverse", threshold=5).store([1, 1, -1, -1])


@pytest.mark.parametrize("rule", ["hebb", "pseudo_inverse"])
def test_a_full_set_of_orthogonal_patterns_warns_that_nothing_is_repaired(rule):
    net = HopfieldNet((4, 4), rule)
    with pytest.warns(UnstablePatternWarning, match="Every weight is 0.*nothing is repaired"):
        net.store(orthogonal_patterns(16, (4, 4)))
    assert not net.weights.any()
    assert net.recall(random_patterns(1, (4, 4), rng=0)[0]).sweeps == 1


def test_sylvester_rows_repair_every_single_flip_up_to_five():
    def repairs(count):
        net = network(orthogonal_patterns(count, 16))
        probes = itertools.product(range(count), 1 - 2 * np.eye(16, dtype=int))
        return all(
            (net.recall(net.patterns[k] * f, "sequential").state == net.patterns[k]).all() for k, f in probes
        )

    assert [count for count in range(1, 17) if repairs(count)] == [1, 2, 3, 4, 5]


def test_sequential_recall_equals_jlayer(reference):
    for case in reference("hopfield"):
        net = network(case["patterns"])
        assert net.weights[-1, :-1].tolist() == case["weights_of_last_unit"]
        for recall in case["recalls"]:
            result = net.recall(recall["probe"], "sequential", record=True)
            assert result.history.tolist() == [recall["probe"], *recall["sweeps"]]
            assert result.sweeps == len(recall["sweeps"])


def textbook(weights, state, level, off, update, rng):
    """The probe and the state after each sweep, with every input added up afresh."""
    history = [state.copy()]
    while len(history) == 1 or not any((state == earlier).all() for earlier in history[:-1]):
        seen = state.copy() if update == "synchronous" else state
        for i in rng.permutation(len(state)) if update == "random" else range(len(state)):
            if abs(drive := weights[i] @ seen - level[i]) > 1e-11:
                state[i] = 1 if drive > 0 else off
        history.append(state.copy())
    return np.array(history)


@settings(max_examples=150)
@given(seeds, st.integers(10, 24), st.integers(2, 20), any_rule, st.sampled_from(UPDATES), st.booleans())
def test_recall_is_the_textbook_loop_and_single_updates_never_raise_the_energy(
    seed, n, count, rule, update, binary
):
    rng, off = np.random.default_rng(seed), 0 if binary else -1
    probe, *patterns = np.where(random_patterns(count + 1, n, rng=rng) > 0, 1, off)
    threshold, external = rng.integers(-1, 2, (2, n)) * (seed % 2) * (1 if rule == "hebb" else 0.1)
    net = network(patterns, rule, binary=binary, threshold=threshold)
    weights, level = net.weights, threshold - external
    expected = textbook(weights, probe.copy(), level, off, update, np.random.default_rng(seed))
    energies = [level @ state - state @ weights @ state / 2 for state in expected]

    recorded = net.recall(probe, update, rng=seed, external=external, record=True)
    np.testing.assert_array_equal(recorded.history, expected)
    np.testing.assert_allclose(recorded.energies, energies, atol=1e-9)
    np.testing.assert_allclose(net.energy(expected, external=external), energies, atol=1e-9)
    for result in recorded, net.recall(probe, update, rng=seed, external=external):
        assert (result.state.tolist(), result.sweeps) == (expected[-1].tolist(), len(expected) - 1)
        assert result.outcome == ("fixed_point" if (expected[-1] == expected[-2]).all() else "cycle")
    if update != "synchronous":
        assert recorded.outcome == "fixed_point"
        assert (np.diff(recorded.energies) <= 1e-9).all()
    moved = [k for k, pattern in enumerate(patterns) if net.recall(pattern, update, rng=0).sweeps > 1]
    assert net.unstable_patterns() == moved


def defined_weights(rule, patterns):
    n = patterns.shape[1]
    weights = patterns.T @ patterns if rule == "hebb" else np.linalg.pinv(patterns, 1e-10) @ patterns
    if rule == "storkey":
        weights = np.zeros((n, n))
        for x in patterns:
            h = (weights @ x)[:, None] - weights * x
            weights = (weights + (np.outer(x, x) - x[:, None] * h.T - h * x) / n) * (1 - np.eye(n))
    return weights * (1 - np.eye(n, dtype=int))


@settings(max_examples=60)
@given(seeds, st.just(2) | st.integers(10, 30), st.integers(1, 25), any_rule)
def test_weights_follow_the_definition_whether_stored_together_or_one_by_one(seed, n, count, rule):
    patterns, singly = random_patterns(count, n, rng=seed), HopfieldNet(n, rule)
    for pattern in patterns:
        singly.store(pattern, check=False)
    for weights in singly.weights, network(patterns, rule).weights:
        assert (weights == weights.T).all() and not weights.diagonal().any()
        np.testing.assert_allclose(weights, defined_weights(rule, patterns), atol=1e-10)


def test_hebbs_rule_gives_the_same_weights_in_blocks(monkeypatch):
    monkeypatch.setattr(rules, "_ONE_PIECE", 10)
    monkeypatch.setattr(rules, "_BLOCK", 100)
    patterns = random_patterns(11, 23, rng=0)
    net, weights = network(patterns), defined_weights("hebb", patterns)
    np.testing.assert_array_equal(net.weights, weights, strict=True)
    assert net.unstable_patterns() == np.flatnonzero((patterns @ weights * patterns < 0).any(axis=1)).tolist()


@settings(max_examples=60)
@given(seeds, st.sampled_from(list(CODINGS)), st.sampled_from(list(CODINGS)), any_rule, st.booleans())
def test_the_coding_of_the_input_does_not_change_the_result(seed, stored, probed, rule, binary):
    patterns, probe = np.split(random_patterns(5, (4, 6), rng=seed), [4])
    expected = network(patterns, rule, binary=binary).recall(probe[0], rng=seed)
    net = network(CODINGS[stored](patterns), rule, binary=binary)
    result = net.recall(CODINGS[probed](probe[0]), rng=seed)
    np.testing.assert_array_equal(result.state, CODINGS[stored](expected.state))
    assert repr(result) == repr(expected)
    assert net.overlaps(CODINGS[probed](probe[0])).tolist() == (patterns * probe).mean(axis=(1, 2)).tolist()


GOOD = [1, 1, 1, -1, -1, -1]


@pytest.mark.parametrize(
    "bad, message",
    [
        ([1, -1, 1], "shape"),
        ([0, 0.5, 1, 1, 1, 1], r"0, 0.5, 1\. Turn grey"),
        ([1, 1, 1, 1, -1, np.nan], "-1, 1, nan"),
        ([1, 0, -1, 1, 1, 1], "-1, 0, 1.*mixes codings"),
        (np.array([1, 1, 1, 255, 255, 255], np.uint8), "1, 255"),
    ],
)
def test_a_bad_pattern_is_refused_and_changes_nothing(bad, message):
    net = network([GOOD])
    weights = net.weights
    for call in net.store, net.recall, net.energy, net.overlaps:
        with pytest.raises(ValueError, match=message):
            call(bad)
    with pytest.raises(ValueError, match="shape|got the values"):
        net.store([GOOD, GOOD, bad])
    assert (net.weights == weights).all() and net.patterns.tolist() == [GOOD]


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: HopfieldNet(6, "hebbian"), ValueError, "'hebb', 'storkey', 'pseudo_inverse', got 'hebbian'"),
        (lambda: HopfieldNet(10, 10), ValueError, r"one tuple.*\(10, 10\)"),
        (lambda: HopfieldNet((3, 0)), ValueError, "at least 1"),
        (lambda: HopfieldNet(2.5), TypeError, "whole number"),
        (lambda: HopfieldNet((1000, 1000)), MemoryError, "would need"),
        (lambda: HopfieldNet(6, threshold=[1, 2]), ValueError, "threshold.*shape"),
        (lambda: HopfieldNet(6).recall(GOOD), ValueError, "empty"),
        (lambda: HopfieldNet(6).store("111000"), TypeError, "numbers"),
        (lambda: HopfieldNet(6).store([GOOD, [1, 1, 0, 0, 0, 0]]), ValueError, "mixes codings"),
        (lambda: HopfieldNet((2, 3)).store(np.ones((3, 2))), ValueError, r"\(2, 3\).*got \(3, 2\)"),
        (lambda: network([GOOD]).recall(GOOD, "async"), ValueError, "'sequential'.*got 'async'"),
        (lambda: network([GOOD]).recall(GOOD, external=np.inf), ValueError, "external must be finite"),
        (lambda: network([GOOD]).recall(GOOD, max_sweeps=0), ValueError, "max_sweeps"),
    ],
)
def test_a_bad_option_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("count", [1, 20])
def test_an_interrupted_store_leaves_the_network_as_it_was(monkeypatch, count):
    net = network([GOOD])
    weights = net.weights

    def interrupted(net, spins):
        monkeypatch.undo()
        net._add(spins)
        raise KeyboardInterrupt

    monkeypatch.setattr(HopfieldNet, "_add", interrupted)
    with pytest.raises(KeyboardInterrupt):
        net.store([[1, -1, 1, -1, 1, -1]] * count)
    assert (net.weights == weights).all() and len(net.patterns) == 1


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_learns_on_its_own(clone):
    net = network([GOOD], threshold=0.5)
    other = clone(net)
    other.store(GOOD)
    assert (other.weights == 2 * net.weights).all() and other.recall(GOOD).match == 0
    assert repr(net) == "<HopfieldNet: 6 bipolar units, rule 'hebb', threshold 0.5, 1 pattern>"


def test_threads_can_share_a_network():
    patterns = random_patterns(10, 500, rng=0)
    net = network(patterns)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: net.recall(noisy(patterns[k % 10], 50, rng=k), record=True), range(200))
    assert [result.match for result in results] == list(range(10)) * 20
