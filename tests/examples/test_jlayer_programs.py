"""The examples' own classes give what JLayer's programs gave."""

import numpy as np
from numpy.testing import assert_allclose

from examples.encoder import Encoder
from examples.kohonen import Kohonen
from examples.life import Life


def test_life_gives_jlayers_generations(engine, reference):
    for case in reference("life"):
        life = Life(case["shape"])
        life.cells.alive, *later = case["generations"]
        for generation in later:
            life.step()
            assert life.cells.alive.tolist() == generation


def test_kohonen_gives_jlayers_weights(engine, reference):
    for case in reference("kohonen"):
        net = Kohonen(case["shape"])
        net.map.weight = case["initial_weights"]
        net.train(np.array(case["samples"]), case["radius"], case["eta"], case["decay"])
        assert_allclose(net.map.weight, case["final_weights"], rtol=0, atol=1e-9)


def test_the_encoder_gives_jlayers_errors_and_weights(engine, reference):
    for case in reference("encoder"):
        net = Encoder(case["inputs"], case["hidden"], case["eta"])
        layers = {"hidden": net.hidden, "output": net.output}
        for name, layer in layers.items():
            layer.weight, layer.bias = case["initial"][f"{name}_weights"], case["initial"][f"{name}_bias"]
        assert_allclose([net.epoch() for _ in case["epoch_errors"]], case["epoch_errors"], rtol=0, atol=1e-9)
        for name, layer in layers.items():
            assert_allclose(layer.weight.to_matrix(), case["final"][f"{name}_weights"], rtol=0, atol=1e-9)
            assert_allclose(layer.bias, case["final"][f"{name}_bias"], rtol=0, atol=1e-9)
