"""A name keeps what it was given, and no write is lost."""

from dataclasses import dataclass

import numpy as np
import pytest

from jlayer_py import (
    InterpretedWarning,
    Layer,
    LayerParam,
    Links,
    Vector,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    neighbors,
    others,
    synchronous,
)


@dataclass
class Point:
    x: float = 1.0


@layer_unit
class Bird:
    a: Vector[float] = layer_field(size=2, default=1.0)
    b: Vector[float] = layer_field(size=2, default=2.0)
    pos: Point = layer_field()
    last: Point = layer_field(default=Point(5.0))
    x: float = layer_field(default=1.0)
    y: float = layer_field(default=2.0)
    near: Links["Bird"] = layer_field()
    places: Links[Point] = layer_field()
    xs: Links[float] = layer_field()
    w: Vector[float] = layer_field(per="xs")

    @layer_method
    def do(self, action):
        return action(self)

    @layer_method
    def follow(self, leader):
        self.pos.x += leader.x

    @layer_method
    def jump(self, leader):
        self.pos = Point(leader.x + 1)

    @layer_method
    def learn(self, x: LayerParam[Vector[float]]):
        x -= self.a
        self.a += 0.5 * x

    @layer_method
    def poke(self, probe):
        probe.x += 1
        self.x = sum(self.xs)


@pytest.fixture
def flock():
    layer = Layer[Bird](3)
    layer.near.connect(layer, full)
    layer.places.connect(layer.pos, full)
    return layer


def swap(bird):
    bird.a, bird.b = bird.b, bird.a
    bird.pos, bird.last = bird.last, bird.pos


def change(bird):
    old, place = bird.a, bird.pos
    bird.a += 1
    bird.pos.x = 7
    bird.a = bird.a * 3
    bird.pos = Point(9.0)
    return old[0], bird.a[0], place.x, bird.places[2].x


def seen_through_a_link(bird):
    old = bird.near[0].a
    bird.a = bird.a + 1
    return old[0]


def push(bird):
    for a in [other.a for other in bird.near]:
        a += 1.0
    for _, b in enumerate(other.b for other in bird.near):
        b += 1.0


def test_vectors_and_records_swap(engine, flock):
    flock.do(swap)
    assert (flock.a[0, 0], flock.b[0, 0], flock[0].pos.x, flock[0].last.x) == (2, 1, 5, 1)


def test_a_name_shows_changes_in_place_and_keeps_its_values_when_the_field_is_assigned(engine, flock):
    assert flock.do(change).tolist() == [[2, 6, 7, 1], [2, 6, 7, 1], [2, 6, 7, 9]]


def test_a_name_for_another_units_vector_keeps_its_values_only_if_that_one_is_assigned(engine, flock):
    assert flock.do(seen_through_a_link).tolist() == [1, 2, 2]


def test_a_name_outside_the_call_keeps_its_values_too(engine, flock):
    first, place, untouched = flock[0].a, flock[0].pos, flock[2].a
    flock[:2].do(change)
    flock.a += 10
    assert (list(first), place, list(untouched)) == ([2, 2], Point(7.0), [11, 11])
    assert list(flock[0].a) == [16, 16]


def test_a_lone_unit_keeps_to_the_same_rule():
    bird = Bird()
    swap(bird)
    assert (list(bird.a), list(bird.b), bird.pos, bird.last) == ([2, 2], [1, 1], Point(5.0), Point(1.0))


def test_a_loop_goes_on_over_the_vector_that_it_was_given(flock):
    def double(bird):
        total = 0.0
        for value in bird.a:
            bird.a = bird.a * 2
            total += value
        return total

    with pytest.warns(InterpretedWarning, match="Bird.a, which is then assigned"):
        assert flock.do(double).tolist() == [2, 2, 2]


def test_a_list_of_vectors_holds_the_vectors_themselves(engine, flock):
    flock.do(push)
    assert (flock.a[1, 1], flock.b[1, 1]) == (4, 5)


def test_a_record_that_is_passed_stays_live(engine, flock):
    flock.follow(flock[0].pos)
    assert flock.pos.x.tolist() == [2, 3, 3]


def test_a_record_that_is_passed_and_then_assigned_keeps_its_values(flock):
    with pytest.warns(InterpretedWarning, match="Bird.pos, which is then assigned"):
        flock.jump(flock[0].pos)
    assert flock.pos.x.tolist() == [2, 2, 2]


def test_a_method_changes_its_own_copy_of_a_programs_rows(engine, flock):
    @layer_program
    def train(layer, raw):
        data = raw / 85
        for _ in range(2):
            layer.learn(data)
        return data

    assert (train(flock, np.full((3, 2), 255.0)) == 3).all() and (flock.a == 2.5).all()


def test_a_large_synchronous_call_reads_the_past_of_a_unit_that_it_writes(engine):
    grid = Layer[Bird]((200, 200) if engine == "compiled" else (9, 9))
    grid.xs.connect(grid.x, neighbors(diagonal=True))
    synchronous(grid).poke(grid[-6, -6])
    assert grid.x[-6, -5] == 8


@pytest.mark.parametrize(
    "statement",
    [
        "layer.a[1][0] = 5",
        "layer.a.T[0, 1] = 5",
        "layer.a.flat[0] = 5",
        "np.asarray(layer.a)[0] = 5",
        "layer.a.reshape(-1)[0] = 5",
        "np.ravel(layer.a)[0] = 5",
        "layer.a[:, 0].fill(5)",
        "np.add(layer.x, 1, out=layer.x[:])",
        "next(iter(layer.a))[0] = 5",
        "layer.pos[0].x = 5",
        "layer.pos[1:].x[0] = 5",
        "layer.places[:].x[0] = 5",
        "layer[1:].a[0][0] = 5",
        "layer[0].a[:1][0] = 5",
        "np.asarray(layer[0].a)[0] = 5",
    ],
)
def test_a_write_to_a_snapshot_raises(flock, statement):
    with pytest.raises(ValueError, match="read-only"):
        exec(statement, {"layer": flock, "np": np})


@pytest.mark.parametrize(
    "expression",
    [
        "layer.a.copy()",
        "np.array(layer.a)",
        "layer.a[0].copy()",
        "layer.a[[0, 1]]",
        "layer.a[0] * 1",
        "layer.a[0][[0, 1]]",
    ],
)
def test_a_copy_is_an_ordinary_array(flock, expression):
    copy = eval(expression, {"layer": flock, "np": np})
    copy[0] = 5
    assert type(copy) is np.ndarray and (flock.a == 1).all()


def test_adding_to_a_snapshot_gives_a_new_array(engine, flock):
    def add(layer):
        row = kept = layer.a[0]
        row += 1
        layer.a[1:] += 5
        return row, kept.copy()

    assert np.array_equal(layer_program(add)(flock), [[2, 2], [1, 1]]) and flock.a[:, 0].tolist() == [1, 6, 6]


def swap_fields(layer):
    layer.x, layer.y = layer.y, layer.x


def swap_copies(layer):
    for _ in range(3):
        layer.x, layer.y = layer.y.copy(), layer.x.copy()
        layer.last = layer.pos
        layer.pos.x = layer.x


@pytest.mark.parametrize("run", [lambda function: function, layer_program])
def test_field_layers_swap_only_as_copies(flock, run):
    run(swap_copies)(flock)
    assert (flock.x[0], flock.y[0], flock.last.x[0], flock.pos.x[0]) == (2, 1, 1, 2)
    with pytest.raises(ValueError, match=r"Bird.x has been assigned from another field.*\.copy\(\)"):
        run(swap_fields)(flock)
    with pytest.raises(ValueError, match="Bird.pos has been assigned"):
        flock.pos, flock.last = flock.last, flock.pos


def test_the_transpose_of_weights_is_that_of_their_matrix():
    visible, hidden = Layer[Bird](3), Layer[Bird](2)
    hidden.xs.connect(visible.x, full)
    visible.xs.connect(hidden.x, full)
    hidden.w = [[1, 2, 3], [4, 5, 6]]
    for transposed in (hidden.w.T, np.transpose(hidden.w), hidden.w.transpose()):
        visible.w = 0
        visible.w = transposed
        assert visible.w.to_matrix().tolist() == [[1, 4], [2, 5], [3, 6]]
    visible.xs.connect(visible.x, others)
    with pytest.raises(TypeError, match="no transpose"):
        visible.w = visible.xs.T


@pytest.mark.parametrize("part", [lambda flock: flock.a, lambda flock: flock.a[1:]])
def test_the_rows_of_a_loop_cannot_be_changed_in_place(flock, part):
    @layer_program
    def halve(flock):
        for row in part(flock):
            row /= 2

    with pytest.warns(InterpretedWarning), pytest.raises(ValueError, match="read-only"):
        halve(flock)


def test_a_program_keeps_to_what_a_subclass_of_its_layer_overrides():
    class Flock(Layer[Bird]):
        __slots__ = ()

    class Still(Flock):
        def follow(self, leader):
            pass

    @layer_program
    def total(flock):
        flock.follow(Point(2.0))
        return flock.pos.x.sum()

    assert total(Flock(2)) == 6
    with pytest.warns(InterpretedWarning, match="Still overrides follow"):
        assert total(Still(2)) == 2


def overwrite(bird):
    bird.xs = bird.xs + 1


def test_a_synchronous_call_refuses_to_assign_to_all_links(engine, flock):
    flock.xs.connect(flock.x, others)
    with pytest.raises(ValueError, match="cannot write through links"):
        synchronous(flock).do(overwrite)


def align(bird):
    bird.a = np.mean([other.a for other in bird.near], axis=0)


def test_a_synchronous_call_lists_the_vectors_of_the_past(engine):
    flock = Layer[Bird](3)
    flock.near.connect(flock, others)
    flock.a = [[0], [2], [4]]
    synchronous(flock).do(align)
    assert flock.a[:, 0].tolist() == [3, 2, 1]


def test_a_method_returns_several_vectors_or_what_where_gives(engine):
    flock = Layer[Bird](2)
    flock.xs.connect(flock.x, others)
    flock.y = [-1, 3]
    assert flock.do(lambda bird: (bird.xs, bird.w)).tolist() == [[[1], [0]]] * 2
    assert flock.do(lambda bird: np.where(bird.a > 0)).tolist() == [[[0, 1]]] * 2
    chosen = flock.do(lambda bird: 0.0 if bird.y < 0 else np.where(bird.y > 1, 1.0, bird.y))
    assert (chosen.dtype, chosen.tolist()) == (float, [0, 1])
