"""What `connect` and `associate` give in cases with known answers."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from jlayer_py import (
    Layer,
    Links,
    Relation,
    full,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    same,
)
from tests.relation.units import Node, Port, links_of, numbered, wired


def two_ahead(x, y):
    return 0 < y[0] - x[0] < 3 and not x[0] % 2


def two_ahead_as_number(x, y):
    return 1 if two_ahead(x, y) else 0


class TwoAhead:
    def contains(self, x, y):
        return two_ahead(x, y)


class TwoAheadRelation(TwoAhead, Relation):
    pass


@pytest.mark.parametrize("relation", [two_ahead, two_ahead_as_number, TwoAhead(), TwoAheadRelation()])
def test_a_predicate_follows_pythons_truth_rules(engine, relation):
    assert links_of(wired(4, relation)) == [[1, 2], [], [3], []]


@pytest.mark.filterwarnings("ignore::jlayer_py.InterpretedWarning")
def test_a_predicate_is_called_once_for_each_pair_with_python_ints(engine):
    seen = []
    wired((1, 2), lambda x, y: seen.append((x, y)), (2,))
    assert seen == [((0, 0), (0,)), ((0, 0), (1,)), ((0, 1), (0,)), ((0, 1), (1,))]
    assert {type(i) for x, y in seen for i in x + y} == {int}


@pytest.mark.parametrize(
    "shape, radius, expected",
    [
        (4, 2, [[2, 3, 1], [3, 0, 2], [0, 1, 3], [1, 2, 0]]),
        ((2, 2), 1, [[2, 1], [3, 0], [0, 3], [1, 2]]),
        (1, 1, [[]]),
        (3, 10**30, [[2, 1], [0, 2], [1, 0]]),
    ],
)
def test_wrapping_never_gives_the_unit_itself_or_a_neighbour_twice(shape, radius, expected):
    assert links_of(wired(shape, neighbors(diagonal=False, radius=radius, wrap=True))) == expected


def test_the_head_of_an_edge_reads_its_tail(engine):
    layer = wired(2, nx.DiGraph([(0, 1)]))
    layer.value = [7, 0]
    assert layer.total().tolist() == [0, 7]


def test_a_weight_matrix_has_a_row_for_each_target(engine):
    source, target = Layer[Node](2), Layer[Node](3)
    source.value = [1, 10]
    target.input.connect(source.value, full)
    target.weight = [[1, 4], [2, 5], [3, 6]]
    with pytest.raises(ValueError, match=r"shape \(3, 2\).*got \(2, 3\)"):
        target.weight = [[1, 2, 3], [4, 5, 6]]
    assert target.total().tolist() == [41, 52, 63]


MATRIX = np.array([[0, 2, 0], [0, 0, 0], [-1, 0, 3]])


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        MATRIX.tolist(),
        MATRIX != 0,
        MATRIX.astype(np.float32) / 8,
        MATRIX.T.copy().T,
        [[0, np.inf, 0], [0, 0, 0], [-np.inf, 0, 10**30]],
        sparse.csr_matrix(MATRIX).todense(),
        sparse.csr_matrix(MATRIX),
        *(sparse.csr_array(MATRIX).asformat(form) for form in "csr csc coo lil dok dia bsr".split()),
        # Unsorted, with a stored zero, a repeat, and two entries that cancel.
        sparse.csr_array(([2, 0, 1, -1, 3, -1, -1], [1, 2, 0, 0, 2, 0, 0], [0, 2, 4, 7]), (3, 3)),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_links(matrix):
    assert links_of(wired(3, matrix)) == [[1], [], [0, 2]]


def test_links_do_not_follow_later_changes_to_the_matrix():
    matrix = sparse.random_array((300, 300), density=0.1, format="csr", random_state=0)
    layer, expected = wired(300, matrix), matrix.toarray() != 0
    matrix.indices[:] = 0
    matrix.indptr[:] = 0
    assert np.array_equal(layer.input.to_matrix(), expected)


def test_connecting_again_replaces_the_links_and_restarts_their_vectors():
    layer = wired(3, others)
    layer.weight = 5
    layer.input.connect(layer.value, same)
    assert links_of(layer) == [[0], [1], [2]]
    assert list(layer.weight) == [1, 1, 1]


def test_connect_gives_jlayers_links(reference):
    for case in reference("links"):
        layer = wired(tuple(case["x_shape"]), case["related"], tuple(case["y_shape"]))
        assert links_of(layer) == case["connect"]


def in_my_row(x, y):
    row, _ = y
    return x[0] == row


def test_a_predicate_and_its_transpose_join_layers_of_different_dimensions(engine):
    assert links_of(wired(2, in_my_row, (2, 2))) == [[0, 1], [2, 3]]
    assert links_of(wired((2, 2), Relation(in_my_row).T, 2)) == [[0], [0], [1], [1]]


def looked_up(related, x_shape, y_shape):
    """A predicate that answers from a matrix over flat indices."""
    table = np.array(related)

    def flat(index, shape):
        total = 0
        for axis in range(len(shape)):
            total = total * shape[axis] + index[axis]
        return total

    return lambda x, y: table[flat(x, x_shape), flat(y, y_shape)]


def test_a_predicate_gives_jlayers_links(engine, reference):
    for case in reference("links"):
        x, y = tuple(case["x_shape"]), tuple(case["y_shape"])
        assert links_of(wired(x, looked_up(case["related"], x, y), y)) == case["connect"]


def test_associate_gives_jlayers_cells(engine, reference):
    for case in reference("links"):
        a, b = Layer[Port](case["x_shape"]), Layer[Port](case["y_shape"])
        a.out.associate(b.inp, case["related"])
        a.out = np.arange(len(a.out))
        assert [list(unit.out) for unit in a] == case["associate_x"]
        assert [list(unit.inp) for unit in b] == case["associate_y"]
        assert b.receive().ravel().tolist() == [sum(cells) for cells in case["associate_y"]]


@pytest.mark.parametrize(
    "relation, received", [(full, [30, 33, 36]), (others, [20, 21, 22]), (~full, [0, 0, 0])]
)
def test_what_one_end_writes_the_other_reads(engine, relation, received):
    a, b = Layer[Port](3), Layer[Port](3)
    a.out.associate(b.inp, relation)
    a.send(10)
    assert b.receive().tolist() == received


def test_two_fields_of_one_layer_can_be_associated():
    layer = Layer[Port](3)
    layer.out.associate(layer.inp, np.eye(3, k=1))
    layer.out = [4, 5]
    assert [list(unit.inp) for unit in layer] == [[], [4], [5]]


@dataclass
class Signal:
    forward: float = 0.0
    backward: float = 1.0


@layer_unit
class Relay:
    out: Links[Signal] = layer_field()
    inp: Links[Signal] = layer_field()


def test_associated_cells_can_be_records():
    a, b = Layer[Relay](2), Layer[Relay](2)
    a.out.associate(b.inp, full)
    a.out.forward = [[1, 2], [3, 4]]
    assert list(b.inp.forward) == [1, 3, 2, 4]
    assert b[1].inp[0].backward == 1


@layer_unit
class Giver:
    coins: int = layer_field(default=0)
    friends: Links["Giver"] = layer_field()

    @layer_method
    def give(self):
        for friend in self.friends:
            friend.coins += 1


def test_links_to_units_can_be_written_through(engine):
    layer = Layer[Giver]((2, 3))
    layer.friends.connect(layer, neighbors(diagonal=False))
    layer.give()
    assert layer.coins.tolist() == [[2, 3, 2], [2, 3, 2]]


def test_links_are_live():
    source, target = numbered(2), Layer[Node](1)
    target.input.connect(source.value, full)
    source.value = [5, 6]
    target[0].input[1] = 9
    assert list(target.input) == list(source.value) == [5, 9]
