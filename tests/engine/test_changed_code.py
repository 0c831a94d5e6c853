"""A layer runs the method that its class has now."""

import sys
from unittest import mock

import pytest

import jlayer_py
from jlayer_py import Layer, LayerParam, full, layer_field, layer_method, layer_program, layer_unit
from tests.compiler.support import defined, python, script


def test_a_replaced_or_added_method_reaches_layers_and_programs(engine):
    @layer_unit
    class Cell:
        x: int = layer_field()

        @layer_method
        def step(self):
            self.x += 1

    @layer_unit
    class Child(Cell):
        pass

    def step(self, by: LayerParam[int] = 100):
        self.x += by

    old, child = Layer[Cell](2), Layer[Child](2)
    program = layer_program(lambda: old.step())
    program()
    with mock.patch.object(Cell, "step", step):
        program()
        old.step([1000, 2000])
        child.step()
    old.step()
    assert (old.x.tolist(), child.x.tolist()) == ([1102, 2102], [100, 100])
    Cell.later = layer_method(step)
    child.later(5)
    assert child.x.tolist() == [105, 105]


MODEL = """
from jlayer_py import *

@layer_unit
class Cell:
    x: int = layer_field()
    v: Vector[float] = layer_field(size=2)
    {extra}
    @layer_method
    def step(self{parameter}):
        self.x += {amount}
        self.v += 1

@layer_program
def run(layer):
    layer.x *= {factor}
"""

SHELL = r"""
import os, pathlib, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()

def run(cell):
    shell.run_cell(cell, store_history=True).raise_error()
"""

RELOADING = r"""
def edit(time, extra="", parameter="", amount=1, factor=1):
    path = pathlib.Path(__file__).with_name("model.py")
    path.write_text(sys.argv[1].format(**locals()))
    os.utime(path, (time, time))

edit(1e9)
run("%load_ext autoreload\n%autoreload 2 " + sys.argv[2] + "\nfrom model import *")
run("layer = Layer[Cell](2); layer[0].v; layer.step(); run(layer)")
edit(2e9, amount=10, factor=2)
run("layer.step(); run(layer); print(layer.x)")
edit(3e9, parameter=", by=100", amount="by", extra="LIMIT = 3\n")
run("layer.step(); print(layer.x)")
run("with interpreted(): layer.step(1000)\nprint(layer.x, layer.v[0])")
edit(4e9, extra="y: int = 0\n", amount="self.y")
run("try: layer.step()\nexcept TypeError as error: print(error)")
"""

TIMED = r"""
run("from jlayer_py import *\nimport numpy as np")
run("%%time\ndef helper():\n    return 3\n")
run('''%%time
@layer_unit
class Cell:
    x: int = layer_field()
    near: Links[int] = layer_field()

    @layer_method
    def step(self):
        self.x += helper() + len(self.near)

layer = Layer[Cell](4)
layer.near.connect(layer.x, lambda x, y: x < y)
''')
run("%time layer.near.connect(layer.x, lambda x, y: x > y)")
run("layer.step(); print(layer.x)")
"""


@pytest.mark.parametrize("option", ["", "--full"])
def test_a_reloaded_method_runs_compiled_on_an_existing_layer(tmp_path, option):
    printed = python(script(tmp_path, SHELL + RELOADING), MODEL, option, IPYTHONDIR=tmp_path).splitlines()
    assert printed[:3] == ["[22 22]", "[122 122]", "[1122 1122] [4. 4.]"]
    # Only a full reload declares the class again.
    assert not option or "the fields of Cell were changed when it was reloaded" in printed[3]


def test_code_that_ipython_times_is_compiled(tmp_path):
    assert python(script(tmp_path, SHELL + TIMED), IPYTHONDIR=tmp_path).endswith("[3 4 5 6]")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once before Python 3.14")
def test_a_class_can_name_itself_without_quotes(engine):
    source = """
@layer_unit
class Cell:
    x: int = layer_field(default=1)
    near: Links[Cell] = layer_field()

    @layer_method
    def meet(self, other: Cell, later: Undefined = None) -> int:
        return other.x + len(self.near)
"""
    layer = Layer[defined(source, **vars(jlayer_py))["Cell"]](2)
    layer.near.connect(layer, full)
    assert layer.meet(layer[0]).tolist() == [3, 3]
