"""The discrete Hopfield network."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.batches import Seed, whole_number
from jlayer_py.hopfield import rules
from jlayer_py.hopfield.coding import choice, listing, per_unit, read_one, read_stack
from jlayer_py.hopfield.memory import Memory
from jlayer_py.hopfield.units import LIMIT, OUTCOMES, Neuron, relax, storage, wired
from jlayer_py.saving import SavedFile

UPDATES = ("random", "sequential", "synchronous")
#: So few patterns are added sooner one by one than as a matrix product.
_FEW_PATTERNS = 8


@dataclass(eq=False, repr=False, slots=True)
class Recall:
    """Where a recall ended, and how.

    Attributes
    ----------
    state : ndarray
        The last state, in the coding of the stored patterns.
    outcome : str
        "fixed_point" if a sweep changed nothing, "cycle" if synchronous updates swing between two states,
        or "limit" if `max_sweeps` came first.
    sweeps : int
        The number of sweeps, with the one that confirmed the outcome.
    energy : float
        The energy of `state`, with the thresholds and the external input.
    match : int or None
        The index of the stored pattern that `state` equals, or whose inverse it equals.
    inverted : bool
        Whether it is the inverse.
    history, energies : ndarray or None
        With `record=True`, the probe and the state after each sweep, and the energy of each.
    """

    state: np.ndarray
    outcome: str
    sweeps: int
    energy: float
    match: int | None
    inverted: bool
    history: np.ndarray | None = None
    energies: np.ndarray | None = None

    @property
    def found(self) -> str:
        """`match` and `inverted` in words."""
        if self.match is None:
            return "no stored pattern"
        return f"{'the inverse of ' * self.inverted}pattern {self.match}"

    @property
    def summary(self) -> str:
        """The outcome and the match in words."""
        sweeps = f"{self.sweeps} sweep{'s' * (self.sweeps != 1)}"
        return f"{self.outcome.replace('_', ' ')} after {sweeps}, at {self.found}"

    def __repr__(self) -> str:
        return f"<Recall: {self.summary}, energy {self.energy + 0:.10g}>"


class HopfieldNet(Memory):
    """An associative memory of two-state units, each of which reads all the others.

    A unit turns on if its weighted inputs and its external input add up to more than its threshold, turns
    off if they add up to less, and keeps its state on a tie.

    Parameters
    ----------
    shape
        The shape of one pattern, or a number of units.
    rule
        "hebb" gives whole weights, the sum of x_i x_j over the patterns as -1/1. "storkey" holds more
        patterns. "pseudo_inverse" holds any patterns, however alike, while they are fewer than the units.
    binary
        Whether a unit that is off sends 0, and not -1. This changes the dynamics; the coding of the
        patterns does not.
    threshold
        A number, or one for each unit, on the scale of `weights`.

    Examples
    --------
    >>> net = HopfieldNet(6)
    >>> net.store([1, 1, 1, 0, 0, 0])
    >>> net.recall([1, 1, 0, 0, 0, 0]).state
    array([1, 1, 1, 0, 0, 0])
    """

    def __init__(self, shape: Any, rule: str = "hebb", *, binary: bool = False, threshold: Any = 0.0) -> None:
        super().__init__(shape, rule, binary)
        self._layer = self._blank(0)
        self.threshold = threshold
        # The layer is the work space of a recall, so threads take turns at it.
        self._turn = threading.Lock()

    @property
    def threshold(self) -> np.ndarray:
        """Each unit's threshold. Assign a number or an array to change them."""
        return _read_only(self._thresholds.reshape(self._shape))

    @threshold.setter
    def threshold(self, values: Any) -> None:
        self._thresholds = per_unit(values, self._shape, "threshold")

    @property
    def weights(self) -> np.ndarray:
        """A copy of the weights, with a row and a column for each unit in row-major order."""
        return self._layer.weight.to_matrix()

    def recall(
        self,
        probe: Any,
        update: str = "random",
        *,
        rng: Seed = None,
        external: Any = None,
        record: bool = False,
        max_sweeps: int = 1000,
    ) -> Recall:
        """Start from `probe`, and update the units until the state settles.

        Parameters
        ----------
        probe
            One pattern, in any coding.
        update
            A sweep updates each unit once: one at a time in a fresh "random" order, one at a time in
            row-major order ("sequential"), or all at once ("synchronous"), which can cycle.
        rng
            A seed or a `Generator` for the random order.
        external
            A steady input, on the scale of `weights`: a number, or one for each unit. It is taken as numbers,
            and not as a pattern in some coding.
        record
            Whether to keep `history` and `energies`.
        max_sweeps
            Stop after this many sweeps, with the outcome "limit".
        """
        spins, coding = read_one(probe, self._shape, "the probe")
        together = choice(update, UPDATES, "update") == "synchronous"
        limit = whole_number(max_sweeps, "max_sweeps")
        self._require_patterns()
        order = np.random.default_rng(rng) if update == "random" else None
        start = spins, self._levels(external), self._spins if self._rule == "hebb" else None
        state, history, energies = np.empty_like(spins), None, None
        with self._turn:
            how = self._binary, together, order
            outcome, sweeps, energy = relax(self._layer, start, False, *how, 0 if record else limit, state)
            if record:
                steps = [(spins, energy)]
                while outcome == LIMIT and sweeps < limit:
                    outcome, _, energy = relax(self._layer, start, True, *how, 1, state)
                    steps.append((state.copy(), energy))
                    sweeps += 1
                states, energies = map(np.array, zip(*steps))
                history = self._decode(states, coding).reshape(-1, *self._shape)
        decoded = self._decode(state, coding).reshape(self._shape)
        return Recall(
            decoded, OUTCOMES[outcome], sweeps, float(energy), *self._match(state), history, energies
        )

    def energy(self, state: Any, *, external: Any = None) -> Any:
        """The energy `-s @ weights @ s / 2 + (threshold - external) @ s`, or one for each of a stack.

        Here s is the state as -1/1, or as 0/1 for binary units. No update of a single unit raises it.
        """
        spins, _, alone = read_stack(state, self._shape, "the state")
        sent = self._sent(spins)
        energies = ((self._levels(external) - self._fields(sent) / 2) * sent).sum(axis=1)
        return float(energies[0]) if alone else energies

    def unstable_units(self, state: Any) -> np.ndarray:
        """True for each unit that would flip if it were updated now, for a state or a stack of them."""
        spins, _, alone = read_stack(state, self._shape, "the state")
        return self._unstable(spins).reshape(self._shape if alone else (-1, *self._shape))

    def unstable_patterns(self) -> list[int]:
        """The indices of the stored patterns that are not fixed points."""
        rows = rules.block_rows(self._size)
        return [
            first + k
            for first in range(0, len(self._spins), rows)
            for k in np.flatnonzero(self._unstable(self._spins[first : first + rows]).any(axis=1)).tolist()
        ]

    def _levels(self, external: Any) -> np.ndarray:
        """What each unit's field must exceed."""
        if external is None:
            return self._thresholds
        return self._thresholds - per_unit(external, self._shape, "external")

    def _sent(self, spins: np.ndarray) -> np.ndarray:
        return (spins > 0).view(np.int8) if self._binary else spins

    def _fields(self, sent: np.ndarray) -> np.ndarray:
        """The weighted inputs of every unit, for each row of states."""
        if self._rule == "hebb" and len(self._spins) <= self._size:
            return rules.hebb_fields(self._spins, sent)
        return sent @ self._saved_weights().astype(float, copy=False)

    def _unstable(self, spins: np.ndarray) -> np.ndarray:
        fields, tie = self._fields(self._sent(spins)), self._storage(0)[0].tie
        on = spins > 0
        return (on & (fields < self._thresholds - tie)) | (~on & (fields > self._thresholds + tie))

    def _complaint(self) -> str | None:
        count = len(self._spins)
        if unstable := self.unstable_patterns():
            which = f"patterns {listing(unstable)} are" if unstable[1:] else f"pattern {unstable[0]} is"
            return f"Of {count:,} stored, {which} not stable and cannot be recalled exactly. {self._advice()}"
        # Fewer patterns than units cannot cancel under Hebb's rule, which spares reading a large matrix.
        if (self._rule != "hebb" or count >= self._size) and not self._saved_weights().any():
            return (
                f"Every weight is 0 with these {count:,} patterns on {self._size:,} units, so no state is "
                "preferred to another and nothing is repaired. Store fewer patterns."
            )
        return None

    def _advice(self) -> str:
        if len(self._numbers) >= self._size:
            return (
                'Even rule="pseudo_inverse" repairs nothing once there are as many independent patterns as '
                "units. Store fewer, or use more units."
            )
        needs = [
            *['rule="pseudo_inverse"'] * (self._rule != "pseudo_inverse"),
            *["binary=False"] * self._binary,
            *["threshold=0"] * bool(self._thresholds.any()),
        ]
        return f"A network with {', '.join(needs)} holds them all."

    def _storage(self, count: int) -> tuple[type[Neuron], type[np.generic]]:
        return storage(self._rule, count, self._size)

    def _blank(self, count: int) -> Any:
        return wired(self._storage(count)[0], self._size)

    def _learn(self, new: np.ndarray, every: np.ndarray) -> None:
        with self._turn:
            if self._rule != "hebb":
                self._layer.weight = rules.learned(self._rule, self._saved_weights(), new, every).ravel()
                return
            try:
                if self._storage(len(every)) != self._storage(len(self._spins)):
                    self._layer, new = self._blank(len(every)), every
                self._add(new)
            except BaseException:
                # Ctrl-C must not leave half a pattern in the weights.
                self._layer = self._blank(len(self._spins))
                self._add(self._spins)
                raise

    def _add(self, spins: np.ndarray) -> None:
        if len(spins) <= _FEW_PATTERNS:
            for pattern in spins:
                self._layer.imprint(pattern)
            return
        for first, block in rules.hebb(spins):
            self._layer[first : first + len(block)].learn(block, first)

    def _settings(self) -> dict[str, Any]:
        return {"threshold": self.threshold if self._thresholds.any() else 0.0}

    def _saved_weights(self) -> np.ndarray:
        matrix = np.empty((self._size, self._size), self._storage(len(self._spins))[1])
        self._layer.export(matrix)
        return matrix

    def _restore(self, saved: SavedFile) -> None:
        self._layer = self._blank(len(self._spins))
        saved.pour("weights", self._layer.weight)

    def _notes(self) -> list[str]:
        low, high = self._thresholds.min(), self._thresholds.max()
        if low != high:
            return [f"thresholds {low:g} to {high:g}"]
        return [f"threshold {low:g}"] if low else []

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_turn"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _turn=threading.Lock())


def _read_only(view: np.ndarray) -> np.ndarray:
    view.flags.writeable = False
    return view
