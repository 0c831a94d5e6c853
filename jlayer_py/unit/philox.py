"""Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

It scrambles a counter of 128 bits into as many random ones. No two counters give the same bits.
"""

import functools

LOW = 2**32 - 1
MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
#: Streams differ in their counters, so one key serves them all. Saved streams depend on it.
KEY = (0, 0)


@functools.cache
def round_keys(key: tuple[int, int]) -> list[tuple[int, ...]]:
    return [tuple(word + turn * step & LOW for word, step in zip(key, _KEY_STEPS)) for turn in range(10)]


def signed(word: int) -> int:
    """The low 64 bits, as a column of integers holds them."""
    return (word + 2**63) % 2**64 - 2**63


def words(low: int, high: int, key: tuple[int, int] = KEY) -> tuple[int, int]:
    """The random bits for a counter. Both come as two signed words of 64 bits."""
    a, b, c, d = low & LOW, low >> 32 & LOW, high & LOW, high >> 32 & LOW
    for first, second in round_keys(key):
        left, right = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = right >> 32 ^ b ^ first, right & LOW, left >> 32 ^ d ^ second, left & LOW
    return signed(a | b << 32), signed(c | d << 32)
