"""The Hopfield network with graded outputs, in continuous time."""

import math
import numbers
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py import (
    Int16,
    Layer,
    Links,
    Vector,
    full,
    integrate,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
)
from jlayer_py.hopfield import rules
from jlayer_py.hopfield.coding import Coding, as_array, encode, listing, per_unit
from jlayer_py.hopfield.memory import Memory
from jlayer_py.saving import SavedFile

#: In time constants: how often a recall looks whether it has settled, and when it gives up.
_LEG, _LONGEST = 5, 1000
#: Outputs that all end this close to the middle of their range have faded, and their signs mean nothing.
_FADED = 0.01
#: A network's layer is the work space of a recall, so threads take turns.
_TURN = threading.RLock()


@layer_unit
class GradedNeuron:
    """An amplifier behind a leaky capacitor. Its weight on its own output stays zero."""

    u: float = layer_field()
    v: float = layer_field()
    bias: float = layer_field()
    field: float = layer_field()
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")

    @layer_method
    def fire(self, gain: float, binary: bool) -> None:
        signed = math.tanh(gain * self.u)
        self.v = (1 + signed) / 2 if binary else signed

    @layer_method
    def du_dt(self, scale: float, tau: float) -> float:
        self.field = scale * (self.weight @ self.input)
        return self.leak(tau)

    @layer_method
    def leak(self, tau: float) -> float:
        """The rate of change of `u`, once `field` is up to date."""
        return (self.field + self.bias - self.u) / tau


@layer_unit
class GradedHebbNeuron(GradedNeuron):
    """Keeps Hebb's sums as narrow whole numbers, because each evaluation waits for memory."""

    weight: Vector[Int16] = layer_field(per="input")  # type: ignore[assignment]


@dataclass(eq=False, repr=False, slots=True)
class GradedRecall:
    """The course of a recall, and where it ended.

    Attributes
    ----------
    t, outputs, energies : ndarray
        The times, and at each the outputs (in the network's shape) and the energy, which never rises.
    state : ndarray
        The last outputs rounded to off and on, in the coding of the stored patterns.
    outcome : str
        "fixed_point" if the network has come to rest, or "limit" if the time ran out first.
    match : int or None
        The index of the stored pattern that `state` equals, or whose inverse it equals. It is None too if
        the outputs have faded to the middle of their range, as they do when the gain is too low.
    inverted : bool
        Whether it is the inverse.
    """

    t: np.ndarray
    outputs: np.ndarray
    energies: np.ndarray
    state: np.ndarray
    outcome: str
    match: int | None
    inverted: bool

    def __repr__(self) -> str:
        found = "no stored pattern" if self.match is None else f"pattern {self.match}"
        last = f", energy {self.energies[-1]:.6g} at t = {self.t[-1]:g}" if len(self.t) else ""
        return f"<GradedRecall: {self.outcome}, {'the inverse of ' * self.inverted}{found}{last}>"


class GradedHopfieldNet(Memory):
    """An associative memory that follows `tau du/dt = -u + weights @ v + external`, with `v = tanh(gain u)`.

    Parameters
    ----------
    shape
        The shape of one pattern, or a number of units.
    gain
        The steepness of the outputs. Patterns fade at about 1 and below; 10 is close to two-state units.
    tau
        The time constant.
    rule
        "hebb", "storkey" or "pseudo_inverse", as in `HopfieldNet`. Hebb's sums are divided by the number of
        units, so that a gain means the same at every size.
    binary
        Whether outputs lie in 0..1, and not -1..1. Then `v = (1 + tanh(gain u)) / 2`, and each unit has a
        bias of minus half the sum of its weights. It behaves like a bipolar network of half the gain.

    Examples
    --------
    >>> net = GradedHopfieldNet(6)
    >>> net.store([1, 1, 1, 0, 0, 0])
    >>> net.recall([1, 1, 0, 0, 0, 0]).state
    array([1, 1, 1, 0, 0, 0])
    """

    def __init__(
        self, shape: Any, gain: float = 10.0, tau: float = 1.0, *, rule: str = "hebb", binary: bool = False
    ) -> None:
        super().__init__(shape, rule, binary)
        self.gain, self.tau = gain, tau
        self._scale = 1 / self._size if rule == "hebb" else 1.0
        self._layer, self._bias = self._blank(0), np.zeros(self._size)

    @property
    def gain(self) -> float:
        """The steepness of the outputs. It can be assigned."""
        return self._gain

    @gain.setter
    def gain(self, value: float) -> None:
        self._gain = _positive(value, "gain")

    @property
    def tau(self) -> float:
        """The time constant. It can be assigned."""
        return self._tau

    @tau.setter
    def tau(self, value: float) -> None:
        self._tau = _positive(value, "tau")

    @property
    def weights(self) -> np.ndarray:
        """A copy of the weights, with a row and a column for each unit in row-major order."""
        return self._scale * self._matrix()

    def recall(
        self, probe: Any, *, t_end: float | None = None, external: Any = None, **options: Any
    ) -> GradedRecall:
        """Start from `probe`, and follow the network until it settles.

        Parameters
        ----------
        probe
            A pattern in any coding, or grey levels between the off and on of the stored patterns. The
            potentials u start at -1 for off and 1 for on.
        t_end
            Stop at this time, settled or not. By default that is the last of `t_eval` or, without that, when
            the network has settled, and after 1,000 time constants at the latest.
        external
            A steady input, on the scale of `weights`: a number, or one for each unit.
        **options
            Those of `integrate`, such as `method`, `step`, `rtol` and `t_eval`.
        """
        self._require_patterns()
        start, coding, alone = self._read(probe, self._coding.levels(self._binary), "the probe")
        if not alone:
            raise ValueError(f"the probe must be one pattern of shape {self._shape}, got a stack of them")
        if refused := options.keys() & {"events", "observe"}:
            raise TypeError(f"recall does not take {min(refused)}=; use integrate on a layer of your own")
        if t_end is None and options.get("t_eval") is not None:
            t_end = np.max(options["t_eval"], initial=0)
        ends = (
            self._tau * np.arange(0, _LONGEST + 1, _LEG) if t_end is None else [0, _positive(t_end, "t_end")]
        )
        bias, legs = self._bias_with(external), list[tuple[np.ndarray, ...]]()
        with _TURN:
            layer = self._layer
            layer.u, layer.bias = start[0], bias
            for span in zip(ends, ends[1:]):
                run = integrate(self._rates, layer.u, span, observe=[layer.v, layer.field], **options)
                # A leg starts with the last sample of the one before.
                legs.append(tuple(part[bool(legs) :] for part in (run.t, *run.observed)))
                if settled := self._has_settled(options):
                    break
            last = np.tanh(self._gain * layer.u)
        t, outputs, fields = map(np.concatenate, zip(*legs))
        spins = np.where(last > 0, 1, -1).astype(np.int8)
        return GradedRecall(
            t,
            outputs.reshape(-1, *self._shape),
            self._energies(outputs, fields, bias),
            self._decode(spins, coding).reshape(self._shape),
            "fixed_point" if settled else "limit",
            *(self._match(spins) if abs(last).max() > _FADED else (None, False)),
        )

    def energy(self, outputs: Any, *, external: Any = None) -> Any:
        """The Lyapunov energy of outputs or of a pattern in any coding, or one for each of a stack.

        It is `-v @ weights @ v / 2 - (bias + external) @ v`, plus for each unit the integral of u over v
        from the middle of its range.
        """
        signed, _, alone = self._read(outputs, self._range, "the outputs")
        v = (1 + signed) / 2 if self._binary else signed
        energies = self._energies(v, v @ self.weights, self._bias_with(external))
        return float(energies[0]) if alone else energies

    def overlaps(self, state: Any) -> np.ndarray:
        """How like each stored pattern some outputs or a pattern are: 1 if equal, -1 if inverted.

        A stack, such as a recall's `outputs`, gives a row for each.
        """
        signed, _, alone = self._read(state, self._range, "the outputs")
        return (signed[0] if alone else signed) @ self._spins.T / self._size

    @layer_program
    def _rates(self, t: float) -> np.ndarray:
        self._layer.fire(self._gain, self._binary)
        if self._rule != "hebb" or 4 * len(self._spins) > self._size:
            return self._layer.du_dt(self._scale, self._tau)
        # Hebb's weights are a sum over the patterns, so a few of those give the fields with less reading.
        layer = self._layer
        layer.field = -len(self._spins) * layer.v
        for pattern in self._spins:
            layer.field += (pattern @ layer.v) * pattern
        layer.field *= self._scale
        return layer.leak(self._tau)

    def _has_settled(self, options: dict[str, Any]) -> bool:
        """Whether the potentials are as close to rest as the solver's tolerances let them come."""
        u = np.asarray(self._layer.u)
        tolerance = max(1e-5, *(10 * np.max(options.get(name, 0)) for name in ("rtol", "atol")))
        return bool(abs(self._layer.field + self._layer.bias - u).max() <= tolerance * max(1, abs(u).max()))

    def _bias_with(self, external: Any) -> np.ndarray:
        return self._bias if external is None else self._bias + per_unit(external, self._shape, "external")

    def _energies(self, v: np.ndarray, fields: np.ndarray, bias: np.ndarray) -> np.ndarray:
        signed = 2 * v - 1 if self._binary else v
        # The integral of artanh, in a form that holds for saturated outputs too.
        leak = sum(side * np.log(np.maximum(side, 1e-300)) for side in (1 + signed, 1 - signed))
        return (leak / (self._gain * (4 if self._binary else 2)) - (fields / 2 + bias) * v).sum(axis=1)

    @property
    def _range(self) -> tuple[int, int]:
        return 0 if self._binary else -1, 1

    def _read(self, values: Any, levels: Any, what: str) -> tuple[np.ndarray, Coding, bool]:
        """Rows in -1..1 from patterns, or from grey values between two `levels`; their coding; if alone."""
        array, (off, on) = as_array(values, what), map(float, levels)
        if self._shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"{what} must have the network's shape {self._shape}, got {array.shape}")
        rows, alone = array.reshape(-1, self._size), array.shape == self._shape
        # Where off is -1, real zeros are undecided units, and not a pattern in the 0/1 coding.
        if rows.any() or rows.dtype.kind != "f" or self._coding.off == 0 or off == 0:
            try:
                spins, coding = encode(rows, what)
                return spins.astype(float), coding, alone
            except ValueError:
                pass
        if (outside := ~((rows >= off) & (rows <= on))).any():
            raise ValueError(
                f"{what} must be a pattern, or lie between {off:g} and {on:g}; got the values "
                f"{listing(np.unique(rows[outside]))}. Scale or clip them."
            )
        return (2 * rows.astype(float) - off - on) / (on - off), Coding(), alone

    def _is_narrow(self, count: int) -> bool:
        return self._rule == "hebb" and count < 2**15

    def _blank(self, count: int) -> Any:
        layer: Any = (Layer[GradedHebbNeuron] if self._is_narrow(count) else Layer[GradedNeuron])(self._size)
        layer.input.connect(layer.v, full)
        return layer

    def _matrix(self) -> np.ndarray:
        return np.reshape(self._layer.weight, (self._size, self._size))

    def _adopt(self, weights: np.ndarray, count: int) -> None:
        layer = self._blank(count)
        layer.weight = weights.ravel()
        bias = -self._scale * weights.sum(axis=1) / 2 if self._binary else self._bias
        with _TURN:
            self._layer, self._bias = layer, bias

    def _learn(self, new: np.ndarray, every: np.ndarray) -> None:
        self._adopt(rules.learned(self._rule, self._matrix(), new, every), len(every))

    def _complaint(self) -> str | None:
        # A unit without support fades, so unlike in the discrete network a tie does not keep its state.
        unstable = np.flatnonzero((self._spins * (self._spins @ self.weights) < 1e-11).any(axis=1))
        if not len(unstable):
            return None
        which = f"patterns {listing(unstable)} are" if len(unstable) > 1 else f"pattern {unstable[0]} is"
        crowded = self._rule == "pseudo_inverse" or len(self._numbers) >= self._size
        advice = "Store fewer, or use more units." if crowded else 'Try rule="pseudo_inverse".'
        return f"Of {len(self._spins):,} stored, {which} not stable at high gain. {advice}"

    def _settings(self) -> dict[str, Any]:
        return {"gain": self._gain, "tau": self._tau}

    def _saved_weights(self) -> np.ndarray:
        return self._matrix().astype(np.int16 if self._is_narrow(len(self._spins)) else float, copy=False)

    def _restore(self, saved: SavedFile) -> None:
        self._adopt(saved.array("weights"), len(self._spins))

    def _notes(self) -> list[str]:
        return [f"gain {self._gain:g}", f"tau {self._tau:g}"]


def _positive(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{what} must be a number, got {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{what} must be finite and above zero, got {value!r}")
    return float(value)
