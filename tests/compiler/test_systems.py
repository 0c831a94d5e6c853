"""Code for other processors and systems, and other builds of NumPy."""

import functools
import math
import os
import re
import time

import numpy as np
import pytest

from examples.life import Life
from jlayer_py import InterpretedWarning, explain, layer_program
from jlayer_py.compiler import ir, plan
from jlayer_py.compiler.frontend.lower import draws
from jlayer_py.compiler.llvm import codegen, host
from jlayer_py.compiler.llvm.target import Target
from jlayer_py.compiler.runtime import cache, sharing
from tests.compiler.support import as_method
from tests.compiler.test_polynomials import layer_of


def body_of(monkeypatch, *call):
    bodies = []
    monkeypatch.setattr(plan.Plan, "describe", lambda self: bodies.append(self.kernels[0].kernel.body))
    explain(*call)
    return bodies[0]


def symbols_needed(body, target):
    assembly = target.machine().emit_assembly(codegen.optimised(body, "kernel", target))
    code = "\n".join(line for line in assembly.splitlines() if not line.lstrip().startswith("."))
    return set(re.findall(r"(?<![\w.%])_([\w.]+)", code)) - set(re.findall(r"(?m)^_([\w.]+):", code))


#: What every macOS has in libSystem.
_SYSTEM = {*ir.C_FUNCTIONS, *ir.INSTRUCTIONS, *ir.POLYNOMIALS, "memcpy", "memset", "bzero", "sched_yield"}
_SYSTEM |= {"__sincos_stret", "__bzero", "__chkstk_darwin"}


def many_functions(x):
    return sum(f(x) for f in (math.sin, math.cos, math.exp, math.tanh, math.gamma, math.erf)) % x**x


@pytest.mark.skipif(os.name == "nt", reason="on Windows, llvmlite makes every JIT target an ELF one")
@pytest.mark.parametrize("triple", ["arm64-apple-macosx13.0.0", "x86_64-apple-macosx13.0.0"])
def test_code_for_macos_needs_only_python_and_the_system(monkeypatch, triple):
    bodies = [sharing.leader(), sharing.worker(), body_of(monkeypatch, Life((300, 300)).at_once.step)]
    bodies += [body_of(monkeypatch, layer_of([1.0]).apply, many_functions)]
    needed = set().union(*(symbols_needed(body, Target(triple)) for body in bodies))
    assert {"PyGILState_Ensure", "sched_yield", "tgamma"} <= needed <= {*host.PYTHON_API, *_SYSTEM}


@pytest.mark.parametrize(("features", "fused"), [("+avx2,+fma", True), ("+sse4.2,-fma", False)])
def test_without_a_fused_multiply_add_the_c_library_takes_the_place_of_polynomials(
    monkeypatch, features, fused
):
    body = body_of(monkeypatch, layer_of([1.0]).apply, math.tanh)
    text = str(codegen.optimised(body, "kernel", Target("x86_64-unknown-linux-gnu", features=features)))
    assert ("@llvm.fma" in text, bool(re.search(r"@(llvm\.)?tanh", text))) == (fused, not fused)


def test_draws_are_scaled_in_one_rounding_where_numpy_does_that(monkeypatch):
    program = layer_program(lambda rng: rng.normal(0.1, 0.7) + rng.uniform(0.2, 0.9))
    for fuses in (True, False):
        monkeypatch.setattr(draws, "numpy_fuses", lambda fuses=fuses: fuses)
        assert explain(program, np.random.default_rng()).count("fma(") == 2 * fuses


def test_a_numpy_that_hides_its_distributions_causes_a_fallback(monkeypatch):
    monkeypatch.setattr(
        draws, "_address", functools.partial(lambda find, name: find(f"no_{name}"), draws._address)
    )
    with pytest.warns(InterpretedWarning, match="does not export"):
        assert as_method(lambda rng: rng.poisson(3))(np.random.default_rng(0)) == np.random.default_rng(
            0
        ).poisson(3)


def test_a_slow_compilation_says_so(monkeypatch, capsys, tmp_path):
    compile_it = codegen.object_file
    monkeypatch.setenv("JLAYER_CACHE_DIR", str(tmp_path))
    assert as_method(lambda x: x + 918273)(1) == 918274 and capsys.readouterr().err == ""
    monkeypatch.setattr(cache, "_PATIENCE", 0.01)
    monkeypatch.setattr(codegen, "object_file", lambda *given: time.sleep(0.5) or compile_it(*given))
    assert as_method(lambda x: x * 918273)(1) == 918273 and "compiling Unit.run" in capsys.readouterr().err
