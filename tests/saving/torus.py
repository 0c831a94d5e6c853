"""Layers on a torus and on rings, in which each link carries a value that names its pair."""

from dataclasses import dataclass

import numpy as np

from jlayer_py import Int16, Layer, Links, Vector, layer_field, layer_unit, neighbors, same


@dataclass
class Synapse:
    pair: Int16 = 0
    gain: float = 0.0


@layer_unit
class Site:
    number: Int16 = layer_field()
    near: Links[int] = layer_field()
    weight: Vector[Int16] = layer_field(per="near")
    out: Links[Synapse] = layer_field()
    inp: Links[Synapse] = layer_field()


def not_a_third(x, y):
    return (sum(x) + sum(y)) % 3 != 0


WIRINGS = {
    "torus": ((4, 5), neighbors(diagonal=True, wrap=True)),
    "ring": ((31,), neighbors(diagonal=False, radius=14, wrap=True) | same),
    "thinned": ((3, 4), neighbors(diagonal=True, wrap=True) & not_a_third),
    "whole": ((3,), neighbors(diagonal=False, wrap=True) | same),
}


def build(**relations):
    layers = {}
    for name, (shape, relation) in WIRINGS.items():
        layer = layers[name] = Layer[Site](shape)
        layer.near.connect(layer.number, relations.get(name, relation))
        layer.out.associate(layer.inp, relations.get(name, relation))
    return layers


def filled():
    layers = build()
    for layer in layers.values():
        layer.number = np.arange(len(layer)).reshape(layer.shape)
        for unit in layer:
            unit.weight = [100 * unit.number + source for source in unit.near]
            for synapse, pair in zip(unit.out, unit.weight):
                synapse.pair, synapse.gain = pair, pair / 4
    return layers
