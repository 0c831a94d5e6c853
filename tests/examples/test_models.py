"""Each example's model does what its textbook says."""

import copy
import math

import networkx as nx
import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose

from examples.epidemic import Epidemic, Health
from examples.heat import Plate
from examples.ising import Ising
from examples.kohonen import Kohonen
from examples.life import Life
from examples.mandelbrot import Mandelbrot
from examples.neural_field import Field, mexican_hat
from examples.perceptron import Perceptron
from jlayer_py import nodes


def test_a_glider_crosses_the_edge_of_a_torus(engine):
    board = np.zeros((6, 7), int)
    board[3:, 4:] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    life = Life(board.shape, wrap=True)
    life.cells.alive = board
    for _ in range(8):
        life.step()
    assert np.array_equal(life.cells.alive, np.roll(board, (2, 2), (0, 1)))


def test_the_first_of_the_nearest_units_wins(engine):
    net = Kohonen((2, 3))
    net.map.weight = 9
    net.map.weight[0, 2] = net.map.weight[1, 0] = 0
    net.train(np.array([[1.0, 2.0]]), radius=1, eta=0.5)
    assert net.map.weight.tolist() == [[[9, 9], [9, 9], [0.5, 1]], [[0, 0], [9, 9], [9, 9]]]


def test_a_perceptron_learns_and_but_not_xor(engine):
    corners = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    net = Perceptron(2)
    assert net.train(corners, np.array([-1, -1, -1, 1]))
    assert [net.classify(corner) for corner in corners] == [-1, -1, -1, 1]
    assert not Perceptron(2).train(corners, np.array([-1, 1, 1, -1]))
    with pytest.raises(ValueError, match="1 or -1"):
        net.train(corners, np.array([0, 0, 0, 1]))


@pytest.mark.parametrize("rows, columns", [(5, 6), (4, 20)])
def test_ising_makes_the_draws_of_a_plain_metropolis_loop(engine, rows, columns):
    model = Ising((rows, columns), rng=1)
    s, dice = model.sites.spin.copy(), copy.deepcopy(model.sites)
    model.relax(2.5, 4)
    for _ in range(4):
        for i, j in sorted(np.ndindex(s.shape), key=lambda place: sum(place) % 2):
            cost = 2 * s[i, j] * (s[i - 1, j] + s[(i + 1) % rows, j] + s[i, j - 1] + s[i, (j + 1) % columns])
            if cost <= 0 or dice[i, j].rng.random() < math.exp(-cost / 2.5):
                s[i, j] *= -1
    assert np.array_equal(model.sites.spin, s)
    assert model.sites.energy().sum() == -(s * (np.roll(s, 1, 0) + np.roll(s, 1, 1))).sum()


@pytest.mark.parametrize("temperature, magnetisation", [(1.5, 0.9865), (5.0, 0.0)])
def test_ising_has_onsagers_magnetisation(temperature, magnetisation):
    model = Ising((40, 40), rng=0)
    model.sites.spin = 1
    model.relax(temperature, 30)
    assert model.sites.spin.mean() == pytest.approx(magnetisation, abs=0.01 if magnetisation else 0.15)


def test_a_cosine_of_heat_decays_at_its_known_rate_and_no_heat_is_lost(engine):
    mode = np.cos(np.pi * (np.arange(9) + 0.5) / 9)
    plate = Plate((4, 9))
    plate.patches.temperature = 5 + mode
    plate.diffuse(20)
    factor = 1 - 2 * 0.2 * (1 - np.cos(np.pi / 9))
    assert_allclose(plate.patches.temperature, np.tile(5 + factor**20 * mode, (4, 1)), rtol=1e-12)


def test_mandelbrot_has_the_known_escape_times(engine):
    times = Mandelbrot((2, 5), extent=(-2, 2, 0, 1)).escape_times(50)
    assert times.tolist() == [[50, 50, 50, 3, 2], [1, 3, 50, 2, 1]]


def test_a_certain_infection_travels_one_contact_a_day(engine):
    graph = nx.les_miserables_graph()
    graph.add_node("Hermit")
    epidemic = Epidemic(graph, "Cosette", infection=1.0, recovery=1.0, rng=0)
    history = epidemic.run()
    days = {node: np.flatnonzero(sick).tolist() for node, sick in zip(nodes(epidemic.people), history.T == 1)}
    distances = nx.single_source_shortest_path_length(graph, "Cosette")
    assert days == {"Hermit": [], **{node: [distance] for node, distance in distances.items()}}
    assert Health.INFECTED not in history[-1]


def test_a_neural_field_follows_amaris_equation(engine):
    kernel = mexican_hat(radius=3)
    field = Field((8, 20), kernel, rng=0)
    u = field.columns.potential.copy()
    field.run(3, threshold=0.5)
    for _ in range(3):
        u += 0.2 * (scipy.ndimage.correlate(1 / (1 + np.exp(0.5 - u)), kernel, mode="wrap") - u)
    assert_allclose(field.columns.potential, u, atol=1e-13)
