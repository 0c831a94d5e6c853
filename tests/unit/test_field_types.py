import copy
import dataclasses
import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pytest

from jlayer_py import (
    Float32,
    Int8,
    Int16,
    Int32,
    Layer,
    Links,
    UInt8,
    layer_field,
    layer_method,
    layer_unit,
    others,
)


class Mood(IntEnum):
    CALM = 1
    WILD = 4


@layer_unit
class Numbers:
    flag: bool = layer_field()
    i8: Int8 = layer_field()
    u8: UInt8 = layer_field()
    i16: Int16 = layer_field()
    i32: Int32 = layer_field()
    u16: np.uint16 = layer_field()
    i64: int = layer_field()
    f32: Float32 = layer_field()
    f64: float = layer_field()
    mood: Mood = layer_field()

    @layer_method
    def square(self):
        return self.i8 * self.i8 - self.u8

    @layer_method
    def put(self, value):
        self.i8 = value

    @layer_method
    def quadruple(self):
        self.i64 = self.i64 * 4


WRITES = {
    "lone unit": lambda layer, name, value: setattr(unit := Numbers(), name, value) or getattr(unit, name),
    "unit": lambda layer, name, value: setattr(layer[1], name, value) or getattr(layer[1], name),
    "list": lambda layer, name, value: setattr(layer, name, [1, value]) or getattr(layer, name)[1],
    "array": lambda layer, name, value: setattr(layer, name, np.array([value])) or getattr(layer, name)[1],
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("flag", 1, True),
        ("i8", -128, -128),
        ("i8", 2.0, 2),
        ("i8", True, 1),
        ("u8", np.int64(255), 255),
        ("i64", 2**63 - 1, 2**63 - 1),
        ("i64", np.uint64(7), 7),
        ("f32", 0.1, float(np.float32(0.1))),
        ("f32", math.inf, math.inf),
        ("f64", 3, 3.0),
        ("mood", 4, Mood.WILD),
    ],
)
def test_a_value_that_fits_reads_back_as_a_python_number(write, name, value, expected):
    result = write(Layer[Numbers](2), name, value)
    assert result == expected and type(result) is type(expected)


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("flag", 2, OverflowError),
        ("i8", 128, OverflowError),
        ("u8", -1, OverflowError),
        ("i16", 40000, OverflowError),
        ("i32", 2**31, OverflowError),
        ("u16", 65536.0, OverflowError),
        ("i64", 2**63, OverflowError),
        ("i64", 2.0**63, OverflowError),
        ("i64", math.inf, OverflowError),
        ("i64", 0.5, ValueError),
        ("i64", math.nan, ValueError),
        ("f32", 1e39, OverflowError),
        ("f64", 1j, TypeError),
        ("f64", "1", TypeError),
        ("f64", None, TypeError),
        ("mood", 2, ValueError),
    ],
)
def test_a_value_that_does_not_fit_is_refused_and_changes_nothing(write, name, value, error):
    layer = Layer[Numbers](2)
    before = getattr(layer, name).copy()
    with pytest.raises(error, match=f"Numbers.{name}"):
        write(layer, name, value)
    assert np.array_equal(getattr(layer, name), before)


def test_narrow_fields_are_wide_inside_a_method(engine):
    layer = Layer[Numbers](2)
    layer.i8, layer.u8 = [100, 0], [0, 200]
    assert layer.square().tolist() == [10000, -200]


def test_a_method_cannot_wrap_or_truncate(engine):
    layer = Layer[Numbers](2)
    layer.i8, layer.i64 = 5, 2**62
    with pytest.raises(OverflowError, match=r"128 does not fit Int8.*unit \(0,\), test_field_types.py:\d+"):
        layer.put(128)
    with pytest.raises(ValueError, match="0.5 does not fit"):
        layer.put(0.5)
    with pytest.raises(OverflowError):
        layer.quadruple()
    assert (layer.i8.tolist(), layer.i64.tolist()) == ([5, 5], [2**62, 2**62])


def test_an_enum_without_zero_starts_at_its_first_member():
    assert Numbers().mood is Layer[Numbers](1)[0].mood is Mood.CALM


@dataclass(order=True)
class Point:
    x: Int8 = 1
    y: float = 0.5

    def total(self):
        return self.x + self.y


@dataclass(frozen=True, slots=True)
class Fixed:
    value: int
    double: int = dataclasses.field(init=False, default=0)

    def __post_init__(self):
        object.__setattr__(self, "double", 2 * self.value)


@layer_unit
class Records:
    now: Point = layer_field()
    before: Point = layer_field(default=Point(0, 0))
    fixed: Fixed = layer_field(default=Fixed(3))
    seen: Links[Point] = layer_field()

    @layer_method
    def advance(self):
        self.before = self.now
        self.now.x += 1
        return self.now

    @layer_method
    def push(self):
        for point in self.seen:
            point.y += self.now.x


def test_assigning_a_record_takes_a_snapshot(engine):
    layer = Layer[Records](2)
    result = layer.advance()
    layer.advance()
    assert (result.x.tolist(), result.y.tolist(), result.x.dtype) == ([2, 2], [0.5, 0.5], np.int64)
    assert (layer[0].before, layer[0].now) == (Point(2, 0.5), Point(3, 0.5))


def test_records_are_written_through_links(engine):
    layer = Layer[Records](3)
    layer.seen.connect(layer.now, others)
    layer.now.x = [1, 2, 4]
    layer.push()
    assert layer.now.y.tolist() == [6.5, 5.5, 3.5]


@pytest.mark.parametrize("make", [Records, lambda: Layer[Records](2)[1]], ids=["lone", "in a layer"])
def test_a_stored_record_behaves_as_its_dataclass(make):
    unit = make()
    assert isinstance(unit.now, Point) and unit.now.total() == 1.5 and repr(unit.now) == "Point(x=1, y=0.5)"
    assert unit.before < unit.now < Point(2, 0) and Point() == unit.now
    assert dataclasses.asdict(unit.now) == {"x": 1, "y": 0.5}
    copies = [copy.copy(unit.now), copy.deepcopy(unit.now), dataclasses.replace(unit.now)]
    unit.now.x = 9
    assert copies == [Point()] * 3
    with pytest.raises(OverflowError, match="Records.now.x"):
        unit.now = Point(300, 2.0)
    with pytest.raises(AttributeError, match="no member 'z'"):
        unit.now.z = 1
    assert unit.now == Point(9, 0.5)


def test_a_frozen_record_is_replaced_whole():
    layer = Layer[Records](2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        layer[0].fixed.value = 1
    layer[0].fixed = Fixed(5)
    assert layer.fixed[0] == copy.copy(layer[0].fixed) == Fixed(5)
    assert layer[1].fixed in {Fixed(3)}


def test_object_fields_hold_anything_as_it_is():
    @layer_unit
    class Unit:
        thing: object = layer_field()
        rule: object = math.sin

        @layer_method(compile=False)
        def apply(self):
            return self.rule(self.thing)

        @layer_method(compile=False)
        def keep(self, thing):
            self.thing = thing

    @layer_unit
    class Other(Unit):
        rule = len

    layer, row = Layer[Other](2), np.zeros((2, 3), np.int8)[0]
    layer.thing = [[1, 2], [3, 4]]
    layer.thing[1] = row
    assert layer.thing[1] is row and layer[::-1].thing[0] is row
    with pytest.raises(ValueError, match="read-only snapshot"):
        layer.thing[:][0] = "lost"
    assert layer.apply().tolist() == [2, 3]
    layer.keep(row)
    assert type(layer[0].thing) is np.ndarray and np.shares_memory(layer[0].thing, row)
