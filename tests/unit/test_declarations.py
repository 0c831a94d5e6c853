import inspect
import pydoc
from collections import deque
from dataclasses import dataclass
from typing import Annotated, ClassVar, Final, NewType

import numpy as np
import pytest

import jlayer_py
from jlayer_py import Int8, Layer, LayerParam, Links, Vector, full, layer_field, layer_method, layer_unit


def declare(body):
    scope = {**vars(jlayer_py), "ClassVar": ClassVar, "np": np, "__name__": __name__}
    exec("@layer_unit\nclass Bad:\n" + "".join(f"    {line}\n" for line in body.splitlines()), scope)


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ("x = layer_field()", TypeError, "Bad.x: a field needs a type"),
        ("@layer_field\ndef x(self): ...", TypeError, "Bad.x: a field needs a type"),
        ("@layer_field\ndef x(self, k) -> int: ...", TypeError, "Bad.x: .*self alone"),
        ("@layer_field(default=1)\ndef x(self) -> int: return 2", TypeError, "Bad.x: give one starting"),
        ("x: int = layer_field(default=1, default_factory=int)", TypeError, "Bad.x: give one starting"),
        ("x: float = layer_field(0.5)", TypeError, "default=0.5"),
        ("x: Int8 = 300", OverflowError, "Bad.x: 300 does not fit Int8. Declare it Int16"),
        ("x: int = 0.5", ValueError, "Bad.x: 0.5 does not fit int"),
        ("x: float = 'a'", TypeError, "Bad.x: expected a number"),
        ("x: np.uint64 = 0", TypeError, "Bad.x: uint64 cannot be stored"),
        ("x: 'np.flaot32' = 0", TypeError, "Bad.x: cannot read the annotation"),
        ("x: int = layer_field(size=3)", TypeError, "Bad.x: size= and per= are for Vector"),
        ("x: Vector = layer_field(size=3)", TypeError, "Bad.x: Vector needs an element type"),
        ("x: Vector[str] = layer_field(size=3)", TypeError, "Bad.x: a Vector holds numbers"),
        ("x: Vector[int] = layer_field()", TypeError, "Bad.x: a Vector needs either"),
        ("x: Vector[int] = layer_field(default=[])", TypeError, "Bad.x: a Vector needs either"),
        ("x: Vector[int] = layer_field(size=2, per='y')", TypeError, "Bad.x: a Vector needs either"),
        ("x: Vector[int] = layer_field(size=0)", TypeError, "Bad.x: size must be a positive"),
        (
            "x: Vector[int] = layer_field(size=2, default=[1, 2, 3])",
            ValueError,
            "Bad.x: expected one number or 2",
        ),
        ("x: Vector[int] = layer_field(per='y')", TypeError, "Bad.x: per='y' must name a Links field"),
        (
            "y: Links[int] = layer_field()\nx: Vector[int] = layer_field(per=y)",
            TypeError,
            "Bad.x: .*in quotes",
        ),
        ("x: Links[str] = layer_field()", TypeError, "Bad.x: Links lead to numbers, records or units"),
        ("x: Links[int]", TypeError, "Bad.x: links must be declared with layer_field"),
        ("x: Links[int] = layer_field(default=np.ones(2))", TypeError, "Bad.x: links cannot have a starting"),
        ("x: int = layer_field(is_index=True)", TypeError, "Bad.x: an index is a tuple"),
        ("x: ClassVar[int] = layer_field()", TypeError, "Bad.x: a ClassVar is shared"),
        ("shape: int = layer_field()", TypeError, "Bad.shape"),
        ("_jl_store: int = 0", TypeError, "Bad._jl_store"),
        ("__slots__ = ()", TypeError, "Bad: .*drop __slots__"),
        ("def __setattr__(self, name, value): ...", TypeError, "Bad: .*drop __setattr__"),
        ("@layer_method\ndef f(): ...", TypeError, "Bad.f: .*self"),
        ("@layer_method\ndef f(self): yield 1", TypeError, "Bad.f: .*cannot yield"),
        ("@staticmethod\n@layer_method\ndef f(x): ...", TypeError, "Bad.f: @staticmethod cannot go with"),
        ("@property\n@layer_field\ndef x(self) -> int: ...", TypeError, "Bad.x: @property cannot go with"),
        (
            "@layer_method\ndef f(self, *x: LayerParam[int]): ...",
            TypeError,
            "Bad.f: a LayerParam is one named",
        ),
        ("@layer_method\ndef f(self, x: LayerParam[int] | None): ...", TypeError, "Bad.f: .*outermost"),
        ("@layer_method(compile='yes')\ndef f(self): ...", TypeError, "compile= takes True, False or None"),
    ],
)
def test_a_wrong_declaration_is_named_when_the_class_is_made(body, error, words):
    with pytest.raises(error, match=words):
        declare(body)


def test_a_dataclass_or_undecorated_class_is_not_a_unit():
    @dataclass
    class Plain:
        x: int = 0

    with pytest.raises(TypeError, match="drop @dataclass"):
        layer_unit(Plain)
    with pytest.raises(TypeError, match="decorated with @layer_unit, got 'Plain'"):
        Layer[Plain]
    with pytest.raises(TypeError, match="name the unit class"):
        Layer(3)


def test_both_styles_give_starting_values():
    @layer_unit
    class Unit:
        a: float = layer_field(default=0.5)
        b: Annotated[Vector[int], "a note"] = layer_field(default=[1, 2])
        c: Vector[float] = layer_field(size=3, default=2)
        ix: tuple[int, ...] = layer_field(is_index=True)
        hidden: int = 7

        @layer_field
        def d(self) -> Int8:
            """Starts at zero."""

        @layer_field
        def e(self) -> int:
            return 10 * self.ix[0] + self.ix[1] + self.hidden

    layer = Layer[Unit]((2, 2))
    assert layer.a.tolist() == [[0.5, 0.5], [0.5, 0.5]]
    assert layer.b[1, 1].tolist() == [1, 2]
    assert layer.c[0, 1].tolist() == [2, 2, 2]
    assert not layer.d.any()
    assert layer.e.tolist() == [[7, 8], [17, 18]]


def test_a_start_that_does_not_fit_names_the_unit():
    @layer_unit
    class Unit:
        ix: tuple[int, ...] = layer_field(is_index=True)

        @layer_field
        def x(self) -> Int8:
            return 100 * self.ix[0]

    with pytest.raises(OverflowError, match=r"Unit.x: 200 does not fit Int8.*unit \(2,\)"):
        Layer[Unit](3)


def test_a_large_layer_starts_like_a_small_one(engine):
    @layer_unit
    class Unit:
        ix: tuple[int, ...] = layer_field(is_index=True)

        @layer_field
        def x(self) -> int:
            return 200 * self.ix[0] + self.ix[1]

    assert np.array_equal(Layer[Unit]((101, 200)).x, np.arange(20200).reshape(101, 200))


def test_containers_start_empty_and_are_not_shared():
    @layer_unit
    class Unit:
        name: str = layer_field()
        recent: deque = layer_field(default=deque([1]))
        made: dict = layer_field(default_factory=dict)
        anything: object = layer_field()

        @layer_field
        def log(self) -> list[int]:
            """What happened."""

    first, second = Layer[Unit](2)
    first.log.append(1)
    first.recent.append(2)
    first.made[0] = 1
    assert (second.name, second.log, list(second.recent), second.made, second.anything) == (
        "",
        [],
        [1],
        {},
        None,
    )
    assert Unit().log == []


@layer_unit
class Base:
    """A documented unit."""

    gain: ClassVar[int] = 2
    hidden: int = 0

    @layer_field
    def x(self) -> int:
        """The state."""
        return 1

    def bonus(self):
        return 0

    @layer_method
    def step(self, by: int = 1) -> None:
        """Move on."""
        self.x += self.gain * by + self.bonus()


def test_a_subclass_overrides_defaults_helpers_and_class_variables(engine):
    @layer_unit
    class Child(Base):
        x = 5
        gain = 10

        def bonus(self):
            return 100

    child, base = Layer[Child](1), Layer[Base](1)
    child.step()
    base.step()
    assert (child.x[0], base.x[0]) == (115, 3)


def test_an_overriding_method_stays_on_the_layer_and_may_call_super(engine):
    @layer_unit
    class Child(Base):
        x: float = 0.5

        def step(self, by=1):
            super().step(by)
            self.x *= 2

    layer = Layer[Child](2)
    layer.step()
    assert layer.x.tolist() == [5.0, 5.0]


def test_a_starting_value_may_build_on_the_inherited_one():
    @layer_unit
    class Child(Base):
        @layer_field
        def x(self) -> int:
            return super().x + 10

    @layer_unit
    class Grandchild(Child):
        @layer_field
        def x(self) -> float:
            return super().x / 2

    assert Grandchild().x == Layer[Grandchild](1).x[0] == 5.5


def test_a_number_type_under_another_name_is_a_number():
    @layer_unit
    class Unit:
        a: Final[Int8] = layer_field()
        b: NewType("Volts", float) = layer_field()

    layer = Layer[Unit](1)
    assert (layer.a.dtype, layer.b.dtype) == (np.int64, np.float64)


def test_a_diamond_takes_each_name_from_where_python_would():
    @layer_unit
    class Left(Base):
        y: int = layer_field(default=3)

    @layer_unit
    class Right(Base):
        x = 9

    @layer_unit
    class Both(Left, Right):
        pass

    assert (Both().x, Both().y, Layer[Both](1).x[0]) == (9, 3, 9)


def test_an_undecorated_mixin_gives_fields_and_methods(engine):
    class Summing:
        inputs: Links[int] = layer_field()

        @layer_method
        def total(self):
            return sum(self.inputs)

    @layer_unit
    class Unit(Summing, Base):
        pass

    layer = Layer[Unit](3)
    layer.inputs.connect(layer.x, full)
    assert layer.total().tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"x": lambda self: 1}, "Child.x: it overrides a field"),
        ({"x": 1, "__annotations__": {"x": ClassVar[int]}}, "Child.x: .*cannot be a ClassVar"),
        ({"step": None}, "Child.step: it overrides a layer method"),
    ],
)
def test_an_override_of_another_kind_is_refused(names, words):
    with pytest.raises(TypeError, match=words):
        layer_unit(type("Child", (Base,), names))


def test_a_subclass_needs_the_decorator_too():
    class Child(Base):
        pass

    with pytest.raises(TypeError, match="needs @layer_unit too"):
        Child()


def test_the_wrapper_and_the_class_document_themselves():
    layer = Layer[Base](2)
    assert Layer[Base] is type(layer)
    assert {name for name in dir(layer) if not name.startswith("_")} == {"shape", "step", "x"}
    assert str(inspect.signature(layer.step)) == "(by: int = 1) -> None"
    assert str(inspect.signature(Base)) == "(*, hidden=0, x=1)"
    for subject in (Layer[Base], Base):
        text = pydoc.render_doc(subject)
        assert all(words in text for words in ("A documented unit.", "The state.", "Move on."))


def test_any_name_but_shape_is_free(engine):
    @layer_unit
    class Unit:
        size: int = layer_field(default=2)
        größe: float = layer_field(default=1.5)

        @layer_method
        def connect(self, span: LayerParam[int], run=1):
            return self.size * self.größe + span + run

    assert Layer[Unit](2).connect(span=[0, 1]).tolist() == [4.0, 5.0]
