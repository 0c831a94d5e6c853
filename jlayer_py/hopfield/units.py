"""The discrete neuron, and the program that lets a layer of them settle.

A neuron does not add up its inputs at each update. It keeps their sum, its local field, and a neuron that
flips pushes the change to the others. The weights are symmetric, so its own row serves for that.
"""

from typing import Any, ClassVar

import numpy as np

from jlayer_py import (
    Int8,
    Int16,
    Int32,
    Layer,
    Links,
    Vector,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    shuffled,
)

LIMIT, FIXED_POINT, CYCLE = range(3)
OUTCOMES = ("limit", "fixed_point", "cycle")


@layer_unit
class Neuron:
    """A neuron with real weights."""

    #: A field this close to the threshold is a tie. It is above the rounding error of the field's sum.
    tie: ClassVar[float] = 1e-11

    state: Int8 = layer_field()
    flipping: bool = layer_field()
    threshold: float = layer_field()
    field: float = layer_field()
    fields: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="fields")
    ix: tuple[int, ...] = layer_field(is_index=True)

    def disagrees(self) -> bool:
        """Whether the field asks for the other state. A tie asks for nothing."""
        drive = self.field - self.threshold
        return drive < -self.tie if self.state == 1 else drive > self.tie

    def flip(self, off: int) -> None:
        change = off - 1 if self.state == 1 else 1 - off
        self.state += change
        self.fields += change * self.weight

    @layer_method
    def announce(self) -> None:
        """Add this neuron's share to every field."""
        self.fields += self.state * self.weight

    @layer_method
    def update(self, binary: bool) -> bool:
        """Follow the field at once, and say whether that was a change."""
        if not self.disagrees():
            return False
        self.flip(0 if binary else -1)
        return True

    @layer_method
    def decide(self) -> bool:
        """Choose whether to flip in a synchronous sweep, and say if the choice is the same as last time."""
        before = self.flipping
        self.flipping = self.disagrees()
        return self.flipping == before

    @layer_method
    def act(self, binary: bool) -> bool:
        """Do as decided, and say whether that was a change."""
        if self.flipping:
            self.flip(0 if binary else -1)
        return self.flipping

    @layer_method
    def energy(self) -> float:
        """This neuron's share of the energy."""
        return self.state * (self.threshold - self.field / 2)

    @layer_method
    def imprint(self, pattern: np.ndarray) -> None:
        """Hebb's rule for one pattern of spins."""
        self.weight += pattern[self.ix[0]] * pattern
        self.weight[self.ix[0]] = 0

    @layer_method
    def learn(self, rows: np.ndarray, first: int) -> None:
        """Add this neuron's row of a block that starts at row `first` of the matrix."""
        self.weight += rows[self.ix[0] - first]

    @layer_method
    def export(self, matrix: np.ndarray) -> None:
        """Write this neuron's row of the matrix."""
        matrix[self.ix[0]] = self.weight


@layer_unit
class HebbNeuron(Neuron):
    """A neuron with whole weights, so that ties are exact. Narrow ones are quicker to read."""

    tie: ClassVar[float] = 0.0

    field: Int32 = layer_field()
    fields: Links[int] = layer_field()  # type: ignore[assignment]
    weight: Vector[Int16] = layer_field(per="fields")  # type: ignore[assignment]


@layer_unit
class WideHebbNeuron(HebbNeuron):
    """For more patterns than `Int16` can count."""

    field: int = layer_field()
    weight: Vector[Int32] = layer_field(per="fields")


def storage(rule: str, count: int, size: int) -> tuple[type[Neuron], type[np.generic]]:
    """The narrowest neuron that `count` patterns cannot overflow, and the type of its weights."""
    if rule != "hebb":
        return Neuron, np.float64
    if count < 2**15 and count * (size + 1) < 2**31:
        return HebbNeuron, np.int16
    return WideHebbNeuron, np.int32


def wired(neuron: type[Neuron], size: int) -> Any:
    """A flat layer in which every neuron reaches every field. Its weight on its own stays zero."""
    layer = Layer[neuron](size)  # type: ignore[valid-type]
    layer.fields.connect(layer.field, full)
    return layer


@layer_program
def impose(layer: Any, probe: np.ndarray, thresholds: np.ndarray, binary: bool, patterns: Any) -> None:
    """Set the state to the spins `probe`, and work out the fields.

    Hebb's weights are a sum over `patterns`, so with few patterns these give the fields with less reading.
    For other weights `patterns` is None.
    """
    layer.state = probe
    if binary:
        layer.state = probe > 0
    layer.threshold = thresholds
    layer.flipping = False
    if patterns is not None and 2 * len(patterns) < len(probe):
        layer.field = -len(patterns) * layer.state
        for pattern in patterns:
            layer.field += (pattern @ layer.state) * pattern
    else:
        layer.field = 0
        layer.announce()


@layer_program
def relax(
    layer: Any,
    start: Any,
    resume: bool,
    binary: bool,
    together: bool,
    rng: Any,
    limit: int,
    spins: np.ndarray,
) -> Any:
    """Sweep at most `limit` times, write the state to `spins`, and return the outcome, sweeps and energy.

    `start` is the probe, thresholds and patterns for `impose`, unless this is to `resume` the last call.
    Neurons update `together`, or one at a time: in order, or at random if there is an `rng`.
    """
    if not resume:
        impose(layer, start[0], start[1], binary, start[2])
    outcome, sweeps = LIMIT, 0
    while outcome == LIMIT and sweeps < limit:
        sweeps += 1
        if together:
            # The same flips twice undo each other. Symmetric weights allow no longer cycle.
            if layer.decide().all():
                outcome = CYCLE
            changed = layer.act(binary).any()
        elif rng is None:
            changed = layer.update(binary).any()
        else:
            changed = shuffled(layer, rng).update(binary).any()
        if not changed:
            outcome = FIXED_POINT
    spins[:] = 2 * (layer.state > 0) - 1
    return outcome, sweeps, layer.energy().sum()
