"""What the discrete and the graded network share: the stored patterns, their coding, and saving."""

import copy
import math
import os
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from jlayer_py.hopfield.coding import Coding, choice, encode, read_shape, read_stack
from jlayer_py.hopfield.rules import RULES, exact_floats
from jlayer_py.saving import SavedFile, write


class UnstablePatternWarning(UserWarning):
    """A network cannot recall some of the patterns that it was given."""


class Memory(ABC):
    """An associative memory. A subclass holds the weights and says how it recalls."""

    def __init__(self, shape: Any, rule: str, binary: bool) -> None:
        if isinstance(rule, int) and isinstance(shape, int):
            raise ValueError(f"give the shape as one tuple, as in {type(self).__name__}(({shape}, {rule}))")
        if binary not in (True, False):
            raise TypeError(f"binary must be True or False, got {binary!r}")
        self._shape, self._rule, self._binary = read_shape(shape), choice(rule, RULES, "rule"), bool(binary)
        self._size = math.prod(self._shape)
        #: One flat int8 row of -1 and 1 for each stored pattern.
        self._spins = np.empty((0, self._size), np.int8)
        self._coding = Coding()
        self._numbers: dict[bytes, int] = {}

    @abstractmethod
    def _learn(self, new: np.ndarray, every: np.ndarray) -> None:
        """Add the rows of spins `new` to the weights. `every` is `_spins` followed by `new`."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The constructor's keywords other than `shape`, `rule` and `binary`, for saving."""

    @abstractmethod
    def _saved_weights(self) -> np.ndarray:
        """The square matrix to save."""

    @abstractmethod
    def _restore(self, saved: SavedFile) -> None:
        """Give a new network the saved weights. `_spins` is in place already."""

    def _complaint(self) -> str | None:
        """What `store` should warn of."""
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one pattern."""
        return self._shape

    @property
    def rule(self) -> str:
        """The name of the learning rule."""
        return self._rule

    @property
    def binary(self) -> bool:
        """Whether a unit that is off sends 0, and not -1."""
        return self._binary

    @property
    def patterns(self) -> np.ndarray:
        """A copy of the stored patterns, as a stack in the coding that they came in."""
        return self._coding.decode(self._spins, self._binary).reshape(-1, *self._shape)

    def store(self, patterns: Any, *, check: bool = True) -> None:
        """Learn one pattern or a stack of them, in addition to those already stored.

        Parameters
        ----------
        patterns
            An array of the network's shape, or a stack of them, coded as -1/1, 0/1, 0/255 or booleans.
        check
            Whether to test that the patterns are stable. Pass False to overload a network on purpose.

        Raises
        ------
        ValueError
            For any other shape or values. Nothing is stored then.

        Warns
        -----
        UnstablePatternWarning
            If the network would move away from some of its patterns, old or new.
        """
        new, coding, _ = read_stack(patterns, self._shape, "the patterns")
        if not len(new):
            return
        every = np.concatenate([self._spins, new]) if len(self._spins) else new
        self._learn(new, every)
        self._remember(every, self._coding.refined(coding))
        if check and (complaint := self._complaint()):
            warnings.warn(complaint, UnstablePatternWarning, stacklevel=2)

    def _remember(self, every: np.ndarray, coding: Coding) -> None:
        known, self._spins, self._coding = len(self._spins), every, coding
        for number in range(known, len(every)):
            self._numbers.setdefault(every[number].tobytes(), number)

    def overlaps(self, state: Any) -> np.ndarray:
        """How like each stored pattern a state is: 1 if equal, -1 if inverted, near 0 if unrelated.

        A stack of states, such as a recall's history, gives a row for each.
        """
        spins, _, alone = read_stack(state, self._shape, "the state")
        sums = exact_floats(spins, self._size) @ exact_floats(self._spins, self._size).T
        return (sums[0] if alone else sums).astype(float) / self._size

    def _require_patterns(self) -> None:
        if not len(self._spins):
            raise ValueError(
                "the network is empty, so there is nothing to recall; call store(patterns) first"
            )

    def _match(self, spins: np.ndarray) -> tuple[int | None, bool]:
        """The first stored pattern that equals these int8 spins or else their inverse, and which it was."""
        if (number := self._numbers.get(spins.tobytes())) is not None:
            return number, False
        number = self._numbers.get((-spins).tobytes())
        return number, number is not None

    def _decode(self, spins: np.ndarray, probe: Coding) -> np.ndarray:
        """Spins in the patterns' coding. Patterns that are all on or all off leave it to the probe."""
        return self._coding.refined(probe).decode(spins, self._binary)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole network to one `.npz` file: its settings, weights and stored patterns."""
        off, on, dtype = self._coding
        options = {"shape": self._shape, "rule": self._rule, "binary": self._binary, **self._settings()}
        settings = {"network": self._kind(), "options": options, "coding": [off, on, dtype.name]}
        write(path, {}, settings=settings, arrays={"patterns": self._spins, "weights": self._saved_weights()})

    @classmethod
    def _kind(cls) -> str:
        """The toolbox's own class, so that a user's subclass reads the same files."""
        return next(base.__name__ for base in cls.__mro__ if Memory in base.__bases__)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a network that `save` wrote.

        Raises
        ------
        ValueError
            If the file is damaged, is newer than this library, or holds something else.
        """
        with SavedFile(path) as saved:
            settings = saved.settings
            if (kind := settings.get("network")) != cls._kind():
                held = f"a {kind}; use {kind}.load" if kind else "layers; use jlayer_py.load"
                raise ValueError(f"{os.fspath(path)} does not hold a {cls._kind()} but {held}")
            spins, square = saved.array("patterns"), saved.array_shape("weights")
            try:
                # The arrays are really there, so checking against them keeps a false shape from being built.
                size = math.prod(read_shape(settings["options"]["shape"]))
                if spins.shape[1:] != (size,) or square != (size, size):
                    raise ValueError(f"its arrays do not have the size of {size} units")
                off, on, dtype = settings["coding"]
                coding = Coding(off, on, np.dtype(dtype))
                encode(coding.levels(), "its coding")
                net = cls(**settings["options"])
                net._remember(encode(spins, "its patterns")[0], coding)
                net._restore(saved)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise ValueError(f"{os.fspath(path)} is not a valid {cls._kind()}: {error}") from None
        return net

    def _notes(self) -> list[str]:
        """More for the repr to say."""
        return []

    def __copy__(self) -> Self:
        # A shallow copy would share the weights but not the list of patterns.
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        count = len(self._spins)
        notes = [
            f"{'x'.join(map(str, self._shape))} {'binary' if self._binary else 'bipolar'} units",
            f"rule {self._rule!r}",
            *self._notes(),
            f"{count:,} pattern{'s' * (count != 1)}",
        ]
        return f"<{type(self).__name__}: {', '.join(notes)}>"
