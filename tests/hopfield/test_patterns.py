import string

import numpy as np
import pytest

from jlayer_py.hopfield import hadamard, letters, masked, noisy, orthogonal_patterns, random_patterns


def test_random_patterns_follow_their_seed_and_activity():
    patterns = random_patterns(20, (25, 20), rng=0, activity=0.2)
    assert patterns.shape == (20, 25, 20) and set(patterns.flat) == {-1, 1}
    assert (patterns > 0).mean() == pytest.approx(0.2, abs=0.02)
    assert (patterns == random_patterns(20, (25, 20), rng=np.random.default_rng(0), activity=0.2)).all()
    assert (patterns != random_patterns(20, (25, 20), rng=1, activity=0.2)).any()


def test_every_hadamard_matrix_on_offer_is_orthogonal():
    orders = list(filter(hadamard.can_build, range(1, 201)))
    assert {1, 2, *range(4, 92, 4), 100, 144} <= set(orders)
    for order in orders:
        patterns = orthogonal_patterns(order, order)
        assert set(patterns.flat) <= {-1, 1}
        assert (patterns @ patterns.T == order * np.eye(order)).all()


def test_orthogonal_patterns_are_sylvesters_rows_and_fit_other_sizes_too():
    pair = np.array([[1, 1], [1, -1]])
    assert (orthogonal_patterns(8, (2, 4)).reshape(8, 8) == np.kron(pair, np.kron(pair, pair))).all()
    patterns = orthogonal_patterns(4, 92)
    assert (patterns @ patterns.T == 92 * np.eye(4)).all()


def test_letters_and_digits_are_distinct_and_stretch():
    font = letters(string.ascii_lowercase + string.digits, (5, 5))
    assert len(np.unique(font, axis=0)) == 36
    rows = [" ".join("".join(map(str, row)) for row in letter.clip(0)) for letter in letters("EFP", (5, 5))]
    assert rows == [
        "11111 10000 11110 10000 11111",
        "11111 10000 11110 10000 10000",
        "11110 10001 11110 10000 10000",
    ]
    assert (letters("A")[0] == np.kron(font[0], np.ones((2, 2)))).all()


def test_noise_flips_exactly_so_many_units_of_a_copy_in_the_same_coding():
    pattern = ((letters("A")[0] > 0).astype(np.uint8) * 255).T
    for spoiled in noisy(pattern, 15, rng=0), noisy(pattern, share=0.15, rng=0):
        assert np.count_nonzero(spoiled != pattern) == 15
        assert spoiled.dtype == np.uint8 and set(spoiled.flat) == {0, 255}
    assert (noisy(pattern, 15, rng=0) == spoiled).all() and (noisy(pattern, 15, rng=1) != spoiled).any()


@pytest.mark.parametrize(
    "part, left",
    [
        ("top", [0, 0, 1, 1]),
        ("bottom", [1, 1, 0, 0]),
        ("left", [0, 1, 0, 1]),
        ("right", [1, 0, 1, 0]),
        (np.eye(2) > 0, [0, 1, 1, 0]),
    ],
)
def test_a_mask_turns_a_part_off(part, left):
    pattern = np.ones((2, 2), bool)
    assert masked(pattern, part).ravel().tolist() == left and pattern.all()


def test_a_random_mask_hides_its_share():
    assert np.count_nonzero(masked(np.ones(100), "random", 0.3, rng=0) == -1) == 30


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: orthogonal_patterns(17, (4, 4)), ValueError, "at most 16"),
        (lambda: orthogonal_patterns(2, (5, 5)), ValueError, "at most 1 "),
        (lambda: letters("A?"), ValueError, "A to Z"),
        (lambda: letters("A", (4, 4)), ValueError, r"\(5, 5\)"),
        (lambda: noisy([1, -1], 0.5), TypeError, "share=0.5"),
        (lambda: noisy([1, -1], 3), ValueError, "at most"),
        (lambda: noisy([1, -1], share=15), ValueError, "0 to 1"),
        (lambda: noisy([1, -1]), TypeError, "either"),
        (lambda: masked([1, -1], "middle"), ValueError, "'top'"),
        (lambda: masked([1, -1], [0, 1]), ValueError, "booleans"),
    ],
)
def test_what_cannot_be_made_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
