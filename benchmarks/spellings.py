"""The example's Hopfield unit as other users would write it."""

from dataclasses import dataclass

from examples.hopfield_net import HopfieldUnit
from jlayer_py import Int8, Int16, Links, Vector, layer_field, layer_method, layer_unit


@layer_unit
class NarrowUnit(HopfieldUnit):
    weight: Vector[Int16] = layer_field(per="input")


@layer_unit
class IntUnit(HopfieldUnit):
    prev: int = 0
    activation: int = layer_field()
    weight: Vector[int] = layer_field(per="input")


@layer_unit
class SettlingUnit(HopfieldUnit):
    """The half of the update that the spellings share."""

    def settle(self, dot):
        self.prev = self.activation
        if dot != 0:
            self.activation = 1 if dot > 0 else -1


@layer_unit
class EnumerateUnit(SettlingUnit):
    @layer_method
    def next_activation(self):
        dot = 0
        for i, signal in enumerate(self.input):
            dot += self.weight[i] * signal
        self.settle(dot)


@layer_unit
class ZipUnit(SettlingUnit):
    @layer_method
    def next_activation(self):
        self.settle(sum(w * x for w, x in zip(self.weight, self.input)))


@layer_unit
class MatmulUnit(SettlingUnit):
    @layer_method
    def next_activation(self):
        self.settle(self.weight @ self.input)


def inner(a, b):
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@layer_unit
class HelperUnit(SettlingUnit):
    @layer_method
    def next_activation(self):
        self.settle(inner(self.weight, self.input))


@dataclass
class Signal:
    val: Int8 = 0


@layer_unit
class RecordUnit(HopfieldUnit):
    activation: Signal = layer_field()
    input: Links[Signal] = layer_field()

    @layer_method
    def set_activation(self, pattern):
        self.activation.val = pattern[self.ix[0]][self.ix[1]]

    @layer_method
    def next_activation(self):
        dot = 0
        for i in range(len(self.input)):
            dot += self.weight[i] * self.input[i].val
        self.prev = self.activation.val
        if dot != 0:
            self.activation.val = 1 if dot > 0 else -1

    @layer_method
    def get_activation(self):
        return self.activation.val


#: The example itself has `range(len(...))`.
SPELLINGS = {
    "enumerate": EnumerateUnit,
    "sum over zip": ZipUnit,
    "@": MatmulUnit,
    "a helper": HelperUnit,
    "a record": RecordUnit,
}
