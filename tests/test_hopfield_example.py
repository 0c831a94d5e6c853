from dataclasses import dataclass

import numpy as np
import pytest

from examples import hopfield_net
from jlayer_py import Layer, Links, Vector, layer_field, layer_method, layer_unit


@dataclass
class Signal:
    val: int = 0


@layer_unit
class JavaUnit:
    """JLayer's HopfieldUnit, statement for statement."""

    activation: Signal = layer_field(default_factory=Signal)
    prev: Signal = Signal()
    input: Links[Signal] = layer_field()
    weight: Vector[int] = layer_field(per="input")
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def init_weights(self):
        self.weight = [0] * len(self.input)
        for i in range(len(self.input)):
            self.weight[i] = 0

    @layer_method
    def set_activation(self, pattern):
        self.activation.val = pattern[self.ix[0]][self.ix[1]]

    @layer_method
    def store_pattern(self):
        for i in range(len(self.input)):
            self.weight[i] = self.weight[i] + self.activation.val * self.input[i].val

    @layer_method
    def next_activation(self):
        dotproduct = 0
        for i in range(len(self.input)):
            dotproduct += self.weight[i] * self.input[i].val
        self.prev.val = self.activation.val
        self.activation.val = int(np.sign(dotproduct))
        if self.activation.val == 0:
            self.activation.val = self.prev.val

    @layer_method
    def is_stable(self):
        return self.activation.val == self.prev.val

    @layer_method
    def get_activation(self):
        return self.activation


class Others:
    def contains(self, x, y):
        return (x[0] != y[0]) | (x[1] != y[1])


class JavaNet:
    def create_net(self, lines, cols):
        self.lines, self.cols = lines, cols
        self.array = [[JavaUnit() for _ in range(cols)] for _ in range(lines)]
        self.layer = Layer[JavaUnit](self.array)
        self.layer.input.connect(self.layer.activation, Others())
        self.layer.init_weights()

    def set_activations(self, pattern):
        self.layer.set_activation(pattern)

    def store_pattern(self, pattern):
        self.set_activations(pattern)
        self.layer.store_pattern()

    def next_activations(self):
        self.layer.next_activation()
        is_stable = self.layer.is_stable()
        return all(is_stable[i, j] for i in range(self.lines) for j in range(self.cols))

    def get_activations(self):
        return self.layer.get_activation().val


@pytest.mark.parametrize("kind", [hopfield_net.HopfieldNet, JavaNet])
def test_weights_and_every_sweep_are_jlayers(engine, reference, kind):
    for case in reference("hopfield"):
        net = kind()
        net.create_net(*case["shape"])
        for pattern in case["patterns"]:
            net.store_pattern(pattern)
        assert list(net.layer[-1, -1].weight) == case["weights_of_last_unit"]
        for recall in case["recalls"]:
            net.set_activations(recall["probe"])
            for number, state in enumerate(recall["sweeps"], 1):
                assert net.next_activations() == (number == len(recall["sweeps"]))
                assert net.get_activations().tolist() == state


@pytest.mark.parametrize("method", ["store_pattern", "set_activations"])
@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ([[1, 1], [1, 1], [1, 1]], r"shape \(2, 3\), got \(3, 2\)"),
        ([1, -1, 1, -1, 1, -1], r"got \(6,\)"),
        ([[1, 0, 1], [0, 1, 0]], r"only -1 and 1, got the values \[0 1\]"),
        (np.array([[1, 1, 1], [255, 255, 255]], np.uint8), "255"),
        ([[1, 1, 1], [1, 1, np.nan]], "nan"),
    ],
)
def test_a_bad_pattern_is_refused_and_changes_nothing(method, pattern, words):
    net = hopfield_net.HopfieldNet()
    net.create_net(2, 3)
    net.store_pattern([[-1, -1, 1], [1, -1, 1]])
    weights = net.layer.weight.copy()
    with pytest.raises(ValueError, match=words):
        getattr(net, method)(pattern)
    assert net.get_activations().tolist() == [[-1, -1, 1], [1, -1, 1]]
    assert np.array_equal(net.layer.weight, weights)


def test_the_program_prints_each_picture_stored_noisy_and_repaired(engine, capsys):
    hopfield_net.main()
    reports = capsys.readouterr().out.strip("\n").split("\n\n")
    for report, (name, picture) in zip(reports, hopfield_net.PICTURES.items(), strict=True):
        titles, *rows, summary = report.splitlines()
        stored, noisy, repaired = ("".join(row[at + 1 : at + 20 : 2] for row in rows) for at in (0, 24, 48))
        assert titles.split() == ["stored", "noisy", "repaired"]
        assert stored == repaired == "".join(picture.split())
        assert sum(a != b for a, b in zip(stored, noisy)) == 20
        assert summary == f"The {name}: 0 of 20 flipped pixels left after 2 sweeps."
