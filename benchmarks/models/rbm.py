"""A dense restricted Boltzmann machine, trained sample by sample with one step of contrastive divergence."""

import math

import numpy as np
from scipy.linalg.blas import dgemm, dgemv
from scipy.special import expit

from benchmarks.harness import Case, agree
from jlayer_py import Layer, LayerParam, Links, full, layer_field, layer_method, layer_program, layer_unit

SMALL, LARGE = (64, 36), (4000, 2500)
RATE = 0.01


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@layer_unit
class Visible:
    data: float = layer_field(default=0.0)
    dream: float = layer_field(default=0.0)
    bias: float = layer_field(default=0.0)
    hidden: Links[float] = layer_field()
    weight: Links[float] = layer_field()

    @layer_method
    def clamp(self, value: LayerParam[float]):
        self.data = value

    @layer_method
    def reconstruct(self):
        self.dream = sigmoid(self.bias + self.weight @ self.hidden)
        self.bias += RATE * (self.data - self.dream)


@layer_unit
class Hidden:
    chance: float = 0.0
    state: float = layer_field(default=0.0)
    bias: float = layer_field(default=0.0)
    data: Links[float] = layer_field()
    dream: Links[float] = layer_field()
    weight: Links[float] = layer_field()

    @layer_method
    def sample(self, rng):
        self.chance = sigmoid(self.bias + self.weight @ self.data)
        self.state = 1.0 if rng.random() < self.chance else 0.0

    @layer_method
    def learn(self):
        dreamt = sigmoid(self.bias + self.weight @ self.dream)
        self.weight += RATE * (self.chance * self.data - dreamt * self.dream)
        self.bias += RATE * (self.chance - dreamt)


class Machine:
    def __init__(self, weights):
        self.hidden, self.visible = Layer[Hidden](weights.shape[0]), Layer[Visible](weights.shape[1])
        self.hidden.data.connect(self.visible.data, full)
        self.hidden.dream.connect(self.visible.dream, full)
        self.visible.hidden.connect(self.hidden.state, full)
        self.hidden.weight.associate(self.visible.weight, full)
        self.hidden.weight = weights

    @layer_program
    def train(self, samples, rng):
        for sample in samples:
            self.visible.clamp(sample)
            self.hidden.sample(rng)
            self.visible.reconstruct()
            self.hidden.learn()


def with_numpy(weights, visible_bias, hidden_bias, samples, rng):
    """Both outer products are one call in place. All BLAS is SciPy's: NumPy's threads would compete."""
    columns = weights.T
    visible, hidden = np.empty((2, len(visible_bias))), np.empty((2, len(hidden_bias)))
    (data, dream), (chance, dreamt), left, right = visible, hidden, visible.T, hidden.T
    for sample in samples:
        data[:] = sample
        expit(dgemv(1.0, columns, data, 1.0, hidden_bias, trans=1), out=chance)
        state = rng.random(len(chance)) < chance
        expit(dgemv(1.0, columns, state, 1.0, visible_bias), out=dream)
        expit(dgemv(1.0, columns, dream, 1.0, hidden_bias, trans=1), out=dreamt)
        np.negative(dreamt, out=dreamt)
        dgemm(RATE, left, right, 1.0, columns, trans_b=1, overwrite_c=1)
        visible_bias += RATE * (data - dream)
        hidden_bias += RATE * (chance + dreamt)


def case(size, steps):
    rng, (visible, hidden) = np.random.default_rng(0), size
    weights = rng.normal(0, 0.01, (hidden, visible))
    samples = (rng.random((steps, visible)) < 0.3).astype(float)
    machine, visible_bias, hidden_bias = Machine(weights), np.zeros(visible), np.zeros(hidden)
    our_rng, their_rng = np.random.default_rng(1), np.random.default_rng(1)

    def check():
        agree(machine.hidden.weight.to_matrix(), weights)
        agree(machine.visible.bias, visible_bias)
        agree(machine.hidden.bias, hidden_bias)

    return Case(
        lambda: machine.train(samples, our_rng),
        lambda: with_numpy(weights, visible_bias, hidden_bias, samples, their_rng),
        check=check,
        per=steps,
    )
