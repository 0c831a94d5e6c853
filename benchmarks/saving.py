"""`save` and `load` against `np.savez` and `np.load` on the same arrays."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case, Row, agree
from examples.hopfield_net import HopfieldUnit
from jlayer_py import Layer, load, others, save

SHAPE = (64, 64)


class Files:
    """A Hopfield layer with random weights, the same values as plain arrays, and a file for each."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.ours, self.numpys = Path(self.folder.name, "ours.npz"), Path(self.folder.name, "numpy.npz")
        self.layer = Layer[HopfieldUnit](SHAPE)
        self.layer.input.connect(self.layer.activation, others)
        weight = np.random.default_rng(0).integers(-100, 100, len(self.layer.weight), np.int32)
        self.layer.weight = weight
        self.arrays = {
            "weight": weight,
            "activation": np.zeros(SHAPE, np.int8),
            "prev": np.zeros(SHAPE, np.int8),
        }

    def save(self):
        save(self.ours, net=self.layer)

    def savez(self):
        np.savez(self.numpys, **self.arrays)

    def load(self):
        load(self.ours, net=self.layer)

    def load_arrays(self):
        with np.load(self.numpys) as file:
            return dict(file)

    def check(self):
        with np.load(self.ours) as file:
            agree(self.layer.weight, file["layers/net/weight"], self.load_arrays()["weight"])


def saving(files):
    return files.save, files.savez


def loading(files):
    files.save()
    files.savez()
    files.layer.weight = 0
    return files.load, files.load_arrays


def case(contenders):
    files = Files()
    return Case(*contenders(files), check=files.check)


def rows():
    yield Row("Save, Hopfield 64x64", partial(case, saving), "`np.savez`", within={"baseline": 1.5})
    yield Row("Load, Hopfield 64x64", partial(case, loading), "`np.load`", within={"baseline": 1.5})
