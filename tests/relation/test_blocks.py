"""Wiring selections, and keeping values, beside a dict of pairs."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest

from jlayer_py import (
    Layer,
    Links,
    Vector,
    full,
    layer_field,
    layer_unit,
    load,
    neighbors,
    others,
    same,
    save,
    stencil,
)
from tests.relation.units import Port, layout_of, links_of, numbered, wired

SHAPE = (4, 5)


def selection(rng):
    mask, some = rng.random(SHAPE) < 0.5, rng.permutation(4)[: rng.integers(5)]
    return [None, None, np.s_[1:3], np.s_[::-1, ::2], mask, some][rng.integers(6)]


def rewirings(seed, values):
    """Yields the keys of two selections, a relation and `keep`, with `values` brought up to date."""
    rng, numbers = np.random.default_rng(seed), np.arange(20).reshape(SHAPE)
    for _ in range(12):
        keys, keep = (selection(rng), selection(rng)), bool(rng.integers(2))
        x, y = ((numbers if key is None else numbers[key]).ravel().tolist() for key in keys)
        relation = links = rng.random((len(x), len(y))) < rng.choice([0, 0.3, 1])
        if keys[0] is None and keys[1] is None and rng.integers(2):
            relation = neighbors(diagonal=False, wrap=True)
            links = wired(SHAPE, relation).input.to_matrix()
        inside = {pair: values.pop(pair) for pair in list(values) if pair[0] in x and pair[1] in y}
        for i, j in np.argwhere(links):
            values[x[i], y[j]] = inside.get((x[i], y[j]), 0) if keep else 0
        yield keys, relation, keep


def part(layer, key):
    return layer if key is None else layer[key]


def as_matrix(values, fresh=0):
    matrix = np.zeros((20, 20), int)
    for pair, value in values.items():
        matrix[pair] = value or fresh
    return matrix


@pytest.mark.parametrize("seed", range(12))
def test_connect_replaces_only_the_block(engine, seed):
    layer, values = numbered(SHAPE), {}
    for (x, y), relation, keep in rewirings(seed, values):
        part(layer, x).input.connect(part(layer, y).value, relation, keep=keep)
        assert np.array_equal(layer.weight.to_matrix(), as_matrix(values, fresh=1))
        assert np.array_equal(layer.total().ravel(), as_matrix(values, fresh=1) @ np.arange(20))
        assert (x is None and y is None) or all(row == sorted(row) for row in links_of(layer))
        layer.weight = as_matrix(refilled(values, seed))


@pytest.mark.parametrize("seed", range(12))
def test_associate_keeps_cells_and_vectors_whichever_end_is_named_first(engine, seed):
    here, there, values = Layer[Port](SHAPE), Layer[Port](SHAPE), {}
    for turn, ((x, y), relation, keep) in enumerate(rewirings(seed, values)):
        if turn % 3:
            part(here, x).out.associate(part(there, y).inp, relation, keep=keep)
        else:
            part(there, y).inp.associate(part(here, x).out, relation.T, keep=keep)
        cells, gains = as_matrix(values), as_matrix(values, fresh=1)
        assert np.array_equal(here.out.to_matrix(), cells) and np.array_equal(there.gain.to_matrix(), gains.T)
        assert np.array_equal(there.receive().ravel(), (cells * gains).sum(0)) and len(here.out) == len(
            values
        )
        here.out = as_matrix(refilled(values, seed))
        there.gain = as_matrix(values).T


def refilled(values, seed):
    values.update(zip(list(values), np.random.default_rng(seed).integers(2, 99, len(values)).tolist()))
    return values


@dataclass(frozen=True)
class Synapse:
    weight: float = 0.5
    delay: int = 1


@layer_unit
class Neuron:
    out: Links[Synapse] = layer_field()
    inp: Links[Synapse] = layer_field()
    trace: Vector[float] = layer_field(per="out", default=1.0)


def in_blocks():
    cells = Layer[Neuron](4)
    cells[:2].out.associate(cells.inp, others)
    cells[:2].out.delay = 3
    cells[2:].out.associate(cells[:2].inp, full)
    return cells


def test_records_stay_and_a_network_wired_in_blocks_can_be_saved(tmp_path):
    cells, again = in_blocks(), in_blocks()
    assert [[synapse.delay for synapse in cell.inp] for cell in cells] == [
        [3, 1, 1],
        [3, 1, 1],
        [3, 3],
        [3, 3],
    ]
    cells.out.weight = np.arange(10)
    save(tmp_path / "net.npz", cells=cells)
    load(tmp_path / "net.npz", cells=again)
    assert np.array_equal(again.inp.weight.to_matrix(), cells.out.weight.to_matrix().T)


def test_blocks_that_add_up_to_a_simple_wiring_get_its_layout():
    layer = numbered(40)
    for block in (layer[:25], layer[25:]):
        block.input.connect(layer.value, full)
    assert layout_of(layer) == "contiguous runs"


def test_a_selection_keeps_its_labels():
    layer = numbered(nx.empty_graph("abcd"))
    layer[2:].input.connect(layer[:2].value, nx.DiGraph([("b", "c"), ("a", "d")]))
    assert links_of(layer) == [[], [], [1], [0]]


@pytest.mark.parametrize(
    ("rewire", "error", "message"),
    [
        (lambda layer: layer[:2].input.connect(numbered(3).value, full), ValueError, "another source"),
        (lambda layer: layer.input.connect(numbered(3).value, full, keep=True), ValueError, "another source"),
        (lambda layer: layer[[0, 0]].input.connect(layer.value, full), ValueError, "twice"),
        (
            lambda layer: layer.input.connect(layer.value, stencil([1], "wrap"), keep=True),
            ValueError,
            "repeat",
        ),
        (lambda layer: layer.input.connect(layer.value, full, keep="no"), TypeError, "True or False"),
        (lambda layer: layer[:2].input.connect(layer.value, np.eye(3)), ValueError, r"shape \(2, 3\)"),
        (lambda layer: layer[:2].input.associate(Layer[Port](2).inp, full), ValueError, "not associated"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(rewire, error, message):
    layer = wired(3, same)
    layer.weight = [4, 5, 6]
    with pytest.raises(error, match=message):
        rewire(layer)
    assert links_of(layer) == [[0], [1], [2]] and layer.weight.tolist() == [4, 5, 6]
