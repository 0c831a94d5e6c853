"""`within` relates the points that `math.dist` finds near."""

import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from jlayer_py import Layer, Links, Vector, layer_field, layer_unit, same, within
from tests.relation.units import Node, every_pair, links_of, wired

POINTS = np.random.default_rng(0).uniform(-2, 3, (60, 2))


@layer_unit
class Bird:
    position: Vector[float] = layer_field(size=2)
    near: Links["Bird"] = layer_field()


def distance(a, b, period):
    sizes = np.broadcast_to(period or math.inf, len(a))
    return math.hypot(*(min(gap := abs(x - y) % size, size - gap) for x, y, size in zip(a, b, sizes)))


@pytest.mark.parametrize("period", [None, 2.5, (1.5, 4), (math.inf, 2)])
@pytest.mark.parametrize("radius", [0, 0.6, 1.7, math.inf])
def test_the_pairs_are_those_of_the_definition(radius, period):
    def near(x, y):
        return distance(POINTS[x[0]], POINTS[y[0]], period) <= radius

    relation = within(radius, POINTS[:20], POINTS, period=period)
    assert links_of(wired(20, relation, 60)) == every_pair(20, near, 60)
    assert links_of(wired(60, relation.T, 20)) == every_pair(60, near, 20)
    alone = within(radius, POINTS, period=period)
    assert links_of(wired(60, alone)) == every_pair(60, lambda x, y: x != y and near(x, y))


def test_points_at_just_the_radius_or_at_one_place_are_related():
    assert links_of(wired(3, within(math.sqrt(3), [[0, 0, 0], [1, 1, 1], [1, 1, 1]]))) == [
        [1, 2],
        [0, 2],
        [0, 1],
    ]
    assert links_of(wired(3, within(0, [5, 5, 6]))) == [[1], [0], []]
    assert links_of(wired(2, within(0.2, [-1e-20, 0.9], period=1))) == [[1], [0]]


def test_each_form_of_the_points_gives_the_same_pairs():
    expected = links_of(wired((6, 10), within(1, POINTS)))
    grid = POINTS.reshape(6, 10, 2)
    for points in (grid, grid.tolist(), np.asfortranarray(POINTS), pd.DataFrame(POINTS)):
        assert links_of(wired((6, 10), within(1, points))) == expected


def test_points_go_by_label():
    places = {"c": (5, 0), "a": (0, 0), "b": (5, 1)}
    for points in (places, pd.DataFrame(places).T):
        assert links_of(wired(nx.empty_graph("abc"), within(1, points))) == [[], [2], [1]]


def test_a_field_is_read_at_each_connect():
    birds = Layer[Bird](3)
    relation = within(1, birds.position)
    for positions, degrees in (([[0, 0], [0, 1], [9, 9]], [1, 1, 0]), ([[0, 0], [9, 8], [9, 9]], [0, 1, 1])):
        birds.position = positions
        birds.near.connect(birds, relation)
        assert [len(bird.near) for bird in birds] == degrees


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: within(-1, [0, 1, 2]), ValueError, "0 or more"),
        (lambda: within(math.nan, [0, 1, 2]), ValueError, "0 or more"),
        (lambda: within([0, 1, 2], 1), TypeError, "radius must be a number"),
        (lambda: within(1, np.zeros((2, 3))), ValueError, r"last axis, got shape \(2, 3\)"),
        (lambda: within(1, [0, math.nan, 2]), ValueError, "unit 1 is at"),
        (lambda: within(1, ["a", "b", "c"]), TypeError, "points"),
        (lambda: within(1, {0: 1, 1: 1}), ValueError, "no point for unit 2"),
        (lambda: within(1, np.zeros((3, 2)), np.zeros((3, 3))), ValueError, "2 coordinates"),
        (lambda: within(1, [0, 1, 2], period=0), ValueError, "positive"),
        (lambda: within(1, [0, 1, 2], period=(1, 2)), ValueError, "period has length 2"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(make, error, message):
    layer = wired(3, same)
    with pytest.raises(error, match=message):
        layer.input.connect(layer.value, make())
    assert links_of(layer) == [[0], [1], [2]]


def test_layers_of_two_sizes_need_two_sets_of_points():
    with pytest.raises(ValueError, match="needs source_points"):
        wired(3, within(1, [0, 1, 2]), 4)


def test_too_many_links_are_refused_before_any_is_listed():
    layer = Layer[Node](300_000)
    with pytest.raises(MemoryError, match="links"):
        layer.input.connect(layer.value, within(2, np.linspace(0, 1, 300_000)))
