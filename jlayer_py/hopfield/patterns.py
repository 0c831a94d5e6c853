"""Patterns to store, as int64 arrays of -1 and 1, and spoiled copies to recall them from."""

import math
from typing import Any

import numpy as np

from jlayer_py.batches import Seed, whole_number
from jlayer_py.hopfield import hadamard
from jlayer_py.hopfield.coding import as_array, choice, encode, read_shape

_FONT = """
A     B     C     D     E     F     G     H     I     J     K     L
.###. ####. .#### ####. ##### ##### .#### #...# ##### ..### #...# #....
#...# #...# #.... #...# #.... #.... #.... #...# ..#.. ...#. #..#. #....
##### ####. #.... #...# ####. ####. #..## ##### ..#.. ...#. ###.. #....
#...# #...# #.... #...# #.... #.... #...# #...# ..#.. #..#. #..#. #....
#...# ####. .#### ####. ##### #.... .###. #...# ##### .##.. #...# #####

M     N     O     P     Q     R     S     T     U     V     W     X
#...# #...# .###. ####. .###. ####. .#### ##### #...# #...# #...# #...#
##.## ##..# #...# #...# #...# #...# #.... ..#.. #...# #...# #...# .#.#.
#.#.# #.#.# #...# ####. #.#.# ####. .###. ..#.. #...# #...# #.#.# ..#..
#...# #..## #...# #.... #..#. #..#. ....# ..#.. #...# .#.#. ##.## .#.#.
#...# #...# .###. #.... .##.# #...# ####. ..#.. .###. ..#.. #...# #...#

Y     Z     0     1     2     3     4     5     6     7     8     9
#...# ##### .###. ..#.. ####. ####. #..#. ##### .###. ##### .###. .###.
.#.#. ...#. #..## .##.. ....# ....# #..#. #.... #.... ....# #...# #...#
..#.. ..#.. #.#.# ..#.. .###. .###. ##### ####. ####. ...#. .###. .####
..#.. .#... ##..# ..#.. #.... ....# ...#. ....# #...# ..#.. #...# ....#
..#.. ##### .###. .###. ##### ####. ...#. ####. .###. ..#.. .###. .###.
"""
_GLYPHS = {
    name: np.array([[1 if pixel == "#" else -1 for pixel in row] for row in rows])
    for block in _FONT.strip().split("\n\n")
    for name, *rows in zip(*map(str.split, block.splitlines()))
}


def random_patterns(count: int, shape: Any, *, rng: Seed = None, activity: float = 0.5) -> np.ndarray:
    """A stack of `count` patterns in which each unit is on with the probability `activity`."""
    patterns = np.empty((whole_number(count, "count", 0), *read_shape(shape)), np.int64)
    activity, generator = _share(activity, "activity"), np.random.default_rng(rng)
    for pattern in patterns:
        pattern[...] = 2 * (generator.random(pattern.shape) < activity) - 1
    return patterns


def orthogonal_patterns(count: int, shape: Any) -> np.ndarray:
    """A stack of `count` patterns of which any two agree in exactly half of the units.

    They are the first rows of a Hadamard matrix: Sylvester's if the number of units is a power of two. There
    are as many as units for 4x4, 6x6, 8x8, 10x10 and most other small multiples of 4.

    Raises
    ------
    ValueError
        If that many cannot be made. An odd number of units has no two, and twice an odd number no three.
    """
    count, shape = whole_number(count, "count"), read_shape(shape)
    size = math.prod(shape)
    order = next(m for m in range(size, 0, -1) if size % m == 0 and hadamard.can_build(m))
    if count > order:
        raise ValueError(
            f"at most {order} orthogonal patterns can be made on {size} units, but {count} were asked for. "
            "Ask for fewer, or use a larger power of two as the number of units."
        )
    return np.tile(hadamard.rows(order, count), size // order).reshape(count, *shape)


def letters(text: str, shape: Any = (10, 10)) -> np.ndarray:
    """A stack with a pattern for each letter or digit of `text`, in 5x5 capitals stretched to `shape`."""
    shape = read_shape(shape)
    if len(shape) != 2 or min(shape) < 5:
        raise ValueError(f"letters need a shape of at least (5, 5), got {shape}")
    if not isinstance(text, str):
        raise TypeError(f'text must be a string such as "ABC", got {text!r}')
    if not text or any(character.upper() not in _GLYPHS for character in text):
        raise ValueError(f"text must be one or more of the letters A to Z and the digits, got {text!r}")
    rows, columns = (((np.arange(n) + 0.5) * 5 / n).astype(int) for n in shape)
    return np.array([_GLYPHS[character.upper()][np.ix_(rows, columns)] for character in text])


def noisy(
    pattern: Any, flips: int | None = None, *, share: float | None = None, rng: Seed = None
) -> np.ndarray:
    """A copy of one pattern, in its coding, with exactly `flips` units flipped, or that `share` of them."""
    spins, coding = encode(as_array(pattern, "the pattern"), "the pattern")
    if (flips is None) == (share is None):
        raise TypeError("give either flips, a number of units, or share=, a fraction of them")
    if share is not None:
        flips = round(_share(share, "share") * spins.size)
    elif isinstance(flips, float):
        raise TypeError(f"flips must be a whole number, got {flips}; for a fraction, write share={flips}")
    if (flips := whole_number(flips, "flips", 0)) > spins.size:
        raise ValueError(f"flips must be at most the pattern's {spins.size} units, got {flips}")
    spins.flat[np.random.default_rng(rng).choice(spins.size, flips, replace=False)] *= -1
    return coding.decode(spins)


def masked(pattern: Any, part: Any = "bottom", share: float = 0.5, *, rng: Seed = None) -> np.ndarray:
    """A copy of one pattern, in its coding, with a part of it turned off.

    Parameters
    ----------
    part
        "top", "bottom", "left" or "right"; "random" for scattered units; or a boolean array of the pattern's
        shape that is True where it is hidden.
    share
        The fraction of the rows, columns or units to hide.
    """
    spins, coding = encode(as_array(pattern, "the pattern"), "the pattern")
    share = _share(share, "share")
    if not isinstance(part, str):
        part = np.asarray(part)
        if part.dtype != bool or part.shape != spins.shape:
            raise ValueError(
                f"a mask must hold booleans in the shape {spins.shape}, got {part.dtype} in {part.shape}"
            )
        spins[part] = -1
    elif choice(part, ("top", "bottom", "left", "right", "random"), "part") == "random":
        spins.flat[np.random.default_rng(rng).permutation(spins.size)[: round(share * spins.size)]] = -1
    else:
        lines = spins if part in ("top", "bottom") else spins.T
        lines = lines if part in ("top", "left") else lines[::-1]
        lines[: round(share * len(lines))] = -1
    return coding.decode(spins)


def _share(value: float, what: str) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{what} must be a fraction from 0 to 1, got {value}")
    return value
