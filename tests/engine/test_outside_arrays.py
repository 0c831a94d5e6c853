"""The interpreted engine widens the arrays that a method finds, and other code sees nothing of that."""

import collections
import types
from typing import ClassVar

import numpy as np
import pytest

from jlayer_py import Layer, interpreted, layer_field, layer_method, layer_unit
from tests.compiler.listing import as_python

TABLE = np.array([100, 7], np.int8)
MASK = np.array([True, False])
TABLES, NAMED = [TABLE.copy(), TABLE.copy()], {"table": TABLE.copy()}
SETTINGS = types.SimpleNamespace(table=TABLE.copy(), gain=np.int8(100))
PAIR = collections.namedtuple("Pair", "table")(TABLE.copy())
calls = 0


def helper(k):
    return TABLE[k] * TABLE[0]


class Squarer:
    def __call__(self):
        return helper(0)


class Inheritor(Squarer):
    @property
    def square(self):
        return helper(0)


class Heir(Inheritor):
    @property
    def square(self):
        return super().square


SQUARER, HEIR, ITEMS = Squarer(), Heir(), [np.int8(100)]


@layer_unit
class Unit:
    table: ClassVar[np.ndarray] = TABLE.copy()
    x: int = layer_field()

    @layer_field
    def start(self) -> int:
        return TABLE[0] * 100

    @property
    def square(self):
        return TABLE[0] ** 2

    @layer_method
    def do(self, action):
        return action(self)


@pytest.mark.parametrize(
    "action",
    [
        lambda unit: helper(0),
        lambda unit: unit.square,
        lambda unit: unit.start,
        lambda unit: SQUARER(),
        lambda unit: HEIR(),
        lambda unit: np.dot(*TABLES) - 49,
        lambda unit: np.dot(ITEMS, ITEMS),
        lambda unit: unit.table[0] * Unit.table[0],
        lambda unit: TABLES[1][0] * NAMED["table"][0],
        lambda unit: SETTINGS.table[0] * SETTINGS.gain,
        lambda unit: PAIR.table[0] * 100,
        lambda unit: sum(TABLES)[0] * 50,
        lambda unit: max(table[0] * 100 for table in TABLES),
        lambda unit: max(map(helper, range(2))),
        lambda unit: (np.array(TABLE) * np.asarray(TABLE))[0],
        lambda unit, table=TABLES[0]: table[0] * table[0],
        lambda unit: 10000 * ~MASK[1],
    ],
)
def test_a_narrow_array_reads_wide_however_it_is_reached(engine, action):
    with as_python():
        assert Layer[Unit](1).do(action).tolist() == [10000]


def test_other_code_sees_the_users_own_arrays_during_a_call():
    def spy(unit):
        global calls
        calls += 1
        seen = eval("set(map(type, [TABLE, TABLES[0], Unit.table]))")
        return (seen == {np.ndarray}) * TABLE[0] * (TABLES[0][0] + Unit.table[1])

    with interpreted():
        assert Layer[Unit](2).do(spy).tolist() == [10700] * 2
    assert calls == 2


def test_a_function_with_no_source_reads_its_globals_wide():
    names = {"TABLE": TABLE, "__name__": __name__}
    exec("def inner(): return TABLE[0] * TABLE[0]\ndef action(unit): return inner()", names)
    with interpreted():
        assert Layer[Unit](1).do(names["action"]).tolist() == [10000]


def test_an_error_still_names_the_users_line():
    with interpreted(), pytest.raises(IndexError, match=f"py:{helper.__code__.co_firstlineno + 1}"):
        Layer[Unit](1).do(lambda unit: helper(5))


def test_a_property_of_a_base_class_reads_wide_too():
    with interpreted():
        assert Layer[Unit](1).do(lambda unit: HEIR.square).tolist() == [10000]
