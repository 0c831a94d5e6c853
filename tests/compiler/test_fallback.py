"""What does not compile runs interpreted and says why; `explain` reports either way."""

import importlib.util
import random
import sys
import warnings

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import jlayer_py
from jlayer_py import (
    CompileError,
    InterpretedWarning,
    Layer,
    Links,
    explain,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
)
from tests.compiler.support import as_method, python, script

CALLS = 0

COUNTER = """
from jlayer_py import Layer, layer_field, layer_method, layer_unit

@layer_unit
class Counter:
    x: int = layer_field()

    @layer_method
    def step(self):
        self.x += {}
"""


SQUARE = np.poly1d([1, 0, 0])


def counting(n):
    global CALLS
    CALLS += 1
    return n


def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


@pytest.mark.parametrize(
    ("function", "reason", "expected"),
    [
        (counting, "writes the global or outer variable CALLS", 4),
        (factorial, "factorial calls itself", 24),
        (lambda n: n + int(random.random()), r"random\(\) keeps hidden state", 4),
        (lambda n: SQUARE(n), r"is not among the functions", 16),
        (lambda n: len(str(n)), r"str\(\) is not among", 1),
        (lambda n: round(2.675, n - 2), r"round\(\) to other than a fixed", 2.67),
    ],
)
def test_a_fallback_warns_once_with_the_line_and_reason(function, reason, expected):
    method = as_method(function)
    with pytest.warns(InterpretedWarning, match=rf"(?s){reason}.*test_fallback.py:\d+\)\n    \S") as caught:
        assert [method(4), method(4), method(4)] == [expected] * 3
    assert len(caught) == 1


@layer_unit
class Unit:
    x: float = layer_field(default=1.0)
    near: Links[float] = layer_field()

    @layer_method
    def mean(self):
        return sum(self.near) / len(self.near)

    @layer_method
    def smooth(self, rate: float):
        self.x += rate * sum(self.near)

    @layer_method(compile=False)
    def quiet(self):
        return len(str(self.x))

    @layer_method(compile=True)
    def strict(self):
        return len(str(self.x))


def test_compile_false_is_quiet_and_compile_true_raises():
    layer = Layer[Unit](2)
    assert layer.quiet().tolist() == [3, 3]
    with pytest.raises(CompileError, match=r"Unit.strict cannot be compiled: str\(\).*test_fallback.py"):
        layer.strict()
    with interpreted():
        assert layer.strict().tolist() == [3, 3]


def test_explain_gives_engine_layout_threads_and_source_without_running():
    layer = Layer[Unit]((20, 20))
    layer.near.connect(layer.x, others)
    report = explain(layer.smooth)
    assert "engine: compiled" in report and "Unit.near: contiguous runs" in report
    assert "threads: no, because a unit writes Unit.x" in report
    assert "self.x += rate * sum(self.near)" in report and "def kernel(" in report
    assert layer.x.sum() == 400
    layer.near.connect(layer.x, neighbors(diagonal=True))
    assert "grid stencil\nthreads: yes" in explain(layer.mean)
    assert "interpreted, because str()" in explain(layer.strict)
    assert "interpreted, as compile=False" in explain(layer.quiet)
    with pytest.raises(TypeError, match="explain takes a layer's method"):
        explain(Unit.mean)


def test_a_bug_in_the_compiler_is_raised_and_not_passed_off_as_unsupported(monkeypatch):
    monkeypatch.setattr(jlayer_py.compiler.frontend.emit.scalars, "arithmetic", lambda *args: None.broken)
    with pytest.raises(AttributeError, match="broken"):
        as_method(lambda x: x + 1)(1)


def steps(namespace):
    layer = Layer[namespace["Counter"]](1)
    layer.step()
    return layer.x[0]


def test_a_class_without_source_runs_its_own_body_and_says_why():
    for amount in (1, 2):
        namespace = {}
        exec(COUNTER.format(amount), namespace)
        with pytest.warns(InterpretedWarning, match="source of step is not available"):
            assert steps(namespace) == amount


def test_a_class_redefined_in_ipython_compiles_its_new_body(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell, classes = InteractiveShell(), []
    for amount in (1, 2):
        shell.run_cell(COUNTER.format(amount)).raise_error()
        classes.append(dict(shell.user_ns))
    assert [steps(namespace) for namespace in classes] == [1, 2]


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_file_edited_after_import_still_runs_the_imported_body(tmp_path):
    module = load(script(tmp_path, COUNTER.format(1)))
    script(tmp_path, COUNTER.format(200))
    assert steps(vars(module)) == 1


def test_a_helper_edited_before_its_source_was_read_is_not_trusted(tmp_path):
    helper = load(script(tmp_path, "def amount():\n    return 1\n")).amount
    script(tmp_path, "def amount():\n    return 200\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert as_method(helper)() == 1
    assert "has changed since Python read it" in str(caught[0].message)


def test_the_environment_variable_interprets_without_importing_llvm(tmp_path):
    source = COUNTER.format(1) + "Layer[Counter](1).step()\nimport sys\nprint('llvmlite' in sys.modules)"
    assert python(script(tmp_path, source), JLAYER_INTERPRET=1) == "False"


def test_what_lies_behind_a_flag_that_is_off_need_not_compile(capsys):
    def step(x, verbose):
        if verbose:
            print(x)
        return x + 1

    method = as_method(step)
    assert method(1, False) == 2
    with pytest.warns(InterpretedWarning, match="print"):
        assert method(2, True) == 3
    assert capsys.readouterr().out == "2\n"
