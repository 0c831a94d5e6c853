"""`verified()` runs a call in both engines, keeps the compiled result, and raises if they differ."""

import ast
from dataclasses import dataclass

import numpy as np
import pytest

from jlayer_py import (
    InterpretedWarning,
    Layer,
    Links,
    Vector,
    VerificationError,
    full,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    shuffled,
    verified,
)
from jlayer_py.compiler.frontend.lower import operators
from tests.compiler.listing import as_python
from tests.compiler.support import python, script

TALLY = np.zeros(1)


@dataclass
class Signal:
    level: float = 0.0


@layer_unit
class Unit:
    x: float = layer_field(default=3.0)
    signal: Signal = layer_field()
    out: Links[float] = layer_field()
    inp: Links[float] = layer_field()
    w: Vector[float] = layer_field(per="inp")
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def do(self, action, *args):
        return action(self, *args)


def wired():
    layer = Layer[Unit]((2, 2))
    layer.out.associate(layer.inp, full)
    return layer


def step(unit, rng, counts):
    unit.x += rng.normal()
    unit.out += unit.x
    counts[0] += 1
    TALLY[0] += 1
    return unit.x


def test_a_verified_call_leaves_what_the_compiled_call_leaves():
    def run():
        layer, rng, counts, TALLY[0] = wired(), np.random.default_rng(0), np.zeros(1), 0
        result = shuffled(layer, rng).do(step, rng, counts)
        return result.tolist(), layer.inp.tolist(), rng.random(), counts[0], TALLY[0]

    with verified():
        got = run()
    assert got == run() and got[-2:] == (4, 4)


def last_only(unit):
    return 1.0 * (unit.ix == (1, 1))


def in_field(unit):
    unit.x = unit.x - last_only(unit)


def in_member(unit):
    unit.signal.level = 2 - last_only(unit)


def in_weight(unit):
    unit.w[2] = 2 - last_only(unit)


def in_cell(unit):
    unit.out[0] = 2 - last_only(unit)


def in_array(unit):
    TALLY[0] = 2 - last_only(unit)


def in_draws(unit, rng):
    for _ in range(3 - 1):
        rng.random()


@pytest.fixture
def miscompiled(monkeypatch):
    """Compile `-` as `+`."""
    monkeypatch.setitem(operators.SYMBOLS, ast.Sub, "+")
    with as_python(), verified():
        yield


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (
            in_field,
            r"Unit.do: Unit.x of unit \(1, 1\) is 4.0 compiled, but 2.0 interpreted.*rounding.*threshold",
        ),
        (in_member, r"Unit.signal.level of unit \(1, 1\)"),
        (in_weight, r"Unit.w\[2\] of unit \(1, 1\)"),
        (in_cell, "Unit.out of cell 12"),
        (in_array, r"an array of shape \(1,\) at \(0,\)"),
        (lambda unit: 2 - last_only(unit), r"the result at \(1, 1\) is 3.0"),
        (lambda unit: Signal(2 - last_only(unit)), r"the result at \(1, 1\)"),
        (lambda unit: 1 / (1 - last_only(unit)), "ran compiled, but raises ZeroDivisionError"),
    ],
)
def test_a_difference_is_named(miscompiled, action, words):
    with pytest.raises(VerificationError, match=words):
        wired().do(action)


def test_a_generator_that_is_left_elsewhere_is_a_difference(miscompiled):
    with pytest.raises(VerificationError, match="random generator"):
        wired().do(in_draws, np.random.default_rng(0))


def test_rounding_within_the_tolerance_passes_and_the_compiled_result_is_kept(miscompiled):
    assert wired().do(lambda unit: unit.x - 1e-9)[0, 0] == 3 + 1e-9
    with pytest.raises(VerificationError):
        wired().do(lambda unit: unit.x - 2e-9)


def test_a_program_is_checked_whole(miscompiled):
    @layer_program
    def restoring(layer):
        layer.do(in_field)
        layer.x = 3

    layer = wired()
    restoring(layer)
    with pytest.raises(VerificationError, match=r"Unit.x of unit \(1, 1\) is 4.0"):
        layer_program(lambda: layer.do(in_field))()
    assert layer.x[1, 1] == 4


def test_an_error_in_both_engines_is_the_users_own():
    with verified(), pytest.raises(ZeroDivisionError):
        wired().do(lambda unit: 1 / last_only(unit))


def test_a_call_that_falls_back_runs_once(capsys):
    with verified(), pytest.warns(InterpretedWarning):
        wired().do(lambda unit: print("once"))
    assert capsys.readouterr().out == "once\n" * 4


def test_the_environment_can_ask_for_it(tmp_path):
    source = """
        import math
        from jlayer_py import VerificationError, layer_program

        @layer_program
        def chaos(x):
            for _ in range(2000):
                x = 3.9 * math.tanh(x) * math.exp(-x * x) * math.sin(9 * x) + 0.1
            return x

        try:
            chaos(0.3)
        except VerificationError as error:
            print(error)
    """
    assert "chaotic program" in python(script(tmp_path, source), JLAYER_VERIFY=1)


def count(unit, counts):
    counts[0] += 1
    unit.x = counts[0]


@pytest.mark.parametrize("whole_program", [False, True])
def test_both_engines_get_the_same_shuffle(whole_program):
    def visits():
        layer = wired()
        mixed = shuffled(layer, np.random.default_rng(0))

        def visit(counts):
            mixed.do(count, counts)

        for _ in range(3):
            (layer_program(visit) if whole_program else visit)(np.zeros(1))
        return layer.x.tolist()

    with verified():
        checked = visits()
    assert checked == visits()
