"""Lazy arrays, reused memory and copied lists give what Python gives."""

import numpy as np
import pytest

from jlayer_py import (
    Int32,
    InterpretedWarning,
    Layer,
    Vector,
    explain,
    interpreted,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
)


@layer_unit
class Cell:
    x: float = layer_field()
    v: Vector[float] = layer_field(size=3, default=[1, 2, 3])
    times: Int32 = layer_field()

    @layer_method
    def step(self):
        self.x += 1 + self.x
        return self.x

    def shake(self):
        self.v[0] += 10
        return 1.0

    @layer_method
    def update_part(self):
        self.v[:2] += self.shake()

    @layer_method
    def spin(self):
        for _ in range(10**11):
            self.x = self.x * 0.5 + 1

    @layer_method
    def spin_by_field(self):
        for _ in range(self.times):
            self.x = self.x * 0.5 + 1


def written_by_a_later_operand(cells, grid):
    cells.x[:] += cells.step()
    cells.update_part()
    grid[int(cells.step()[0]) * 0] = cells.x[:2] * 2
    return (cells.x * 2).dot(cells.step()), ((cells.x * 2, 1), cells.step())


def unpacked_into_its_source(cells, grid):
    grid[1], grid[0] = grid * 2


def held_only_by_an_iterator_or_a_field(cells, grid):
    current, part, total = cells.step(), cells[:2], 0.0
    for turn in range(len(cells.x)):
        pairs, field = enumerate(current), part.x
        if turn > 100:
            total += 1
        current, part = cells.step(), cells[turn % 3 : turn % 3 + 2]
        field[0] += 1
        for _, value in pairs:
            total += value
    return total


POSITIONS, ROWS, ON, OTHER = [(0, 1), (1, 1)], [np.arange(2.0), np.ones(2)], np.True_, np.ones((2, 2))


def lists_of_tuples_and_arrays(cells, grid):
    for position in POSITIONS:
        grid[position] += 1
    made = [grid[0] * turn for turn in range(len(cells.x))]
    return grid[POSITIONS[0]], POSITIONS, ROWS[:1], ROWS[1] * 2, made, made[1] * 2, [grid[0] + 1, (1, 2)]


def numpy_numbers_and_short_slices(cells, grid):
    return ~ON, ON + ON, grid - grid[:1]


def swapped_arguments(cells, grid):
    old, new = grid, OTHER
    for _ in range(len(cells.x) + 1):
        new[:] = old * 2
        old, new = new, old
    return old.sum()


def described(value):
    if isinstance(value, list | tuple):
        return type(value), [described(item) for item in value]
    return isinstance(value, np.ndarray), np.asarray(value).dtype, np.asarray(value).tolist()


def outcome(function):
    cells, grid = Layer[Cell](4), np.arange(4.0).reshape(2, 2)
    cells.x = np.arange(4)
    return described((function(cells, grid), cells.x.copy(), cells.v.copy(), grid))


@pytest.mark.parametrize(
    "function",
    [
        written_by_a_later_operand,
        unpacked_into_its_source,
        held_only_by_an_iterator_or_a_field,
        lists_of_tuples_and_arrays,
        numpy_numbers_and_short_slices,
        swapped_arguments,
    ],
)
def test_a_program_gives_what_its_function_gives(function):
    with interpreted():
        expected = outcome(function)
    assert outcome(layer_program(function)) == expected


def test_a_write_is_seen_through_a_list_that_holds_the_array():
    @layer_program
    def write_then_read(rows, target):
        target[0] = 7.0
        return rows[0][0]

    rows = [np.zeros(2), np.ones(2)]
    assert write_then_read(rows, np.zeros(2)) == 0
    with pytest.warns(InterpretedWarning, match="also reads through a list"):
        assert write_then_read(rows, rows[0]) == 7


def test_an_array_without_axes_is_changed_in_place():
    @layer_program
    def count(counter):
        counter += 1

    counter = np.array(3.0)
    with pytest.warns(InterpretedWarning, match="without axes"):
        count(counter)
    assert counter == 4


@pytest.mark.parametrize("name", ["spin", "spin_by_field"])
def test_a_long_loop_in_one_unit_is_cut_into_segments_that_let_ctrl_c_in(name):
    assert explain(getattr(Layer[Cell](2), name)).count(".first < ") == 2


def test_a_slice_that_turns_out_to_have_one_element_broadcasts(engine):
    @layer_program
    def combine(values, a, b):
        return values[:a] * 100 + values[-b:]

    values = np.arange(1.0, 61.0)
    for a, b in [(1, 50), (50, 1), (40, 40), (1, 1), (0, 1)]:
        np.testing.assert_array_equal(combine(values, a, b), values[:a] * 100 + values[-b:])
    with pytest.raises(ValueError):
        combine(values, 2, 3)
