"""Each library function that compiles gives what Python gives, or falls back.

All calls are run from their generated source. A sample is also run as machine code, or every call with
`JLAYER_TEST_MACHINE_CODE=1`.
"""

import contextlib
import math
import operator
import os
import warnings

import numpy as np
import pytest
import scipy.special

from jlayer_py import CompileError, interpreted, layer_program
from jlayer_py.compiler.frontend.lower import draws, lookup, numpy_calls
from jlayer_py.compiler.frontend.table import TABLE
from tests.compiler.listing import as_python
from tests.compiler.support import as_method, defined
from tests.conformance import cases

ENTRIES = [entry for entry in TABLE.values() if all(p.ranks or p.examples for p in entry.parameters.values())]
OF_NUMPY = [
    e for e in ENTRIES if e.name.startswith(("np", "array")) and e.name not in ("array.item", "array.fill")
]
LAYOUTS = ("contiguous", "empty", "strided", "Fortran", "list")
#: Their values are arbitrary.
UNFILLED = ("np.empty", "np.empty_like")
#: Where NumPy warns or wraps, the compiled engine may raise instead.
STRICTER = (ZeroDivisionError, OverflowError, ValueError)
ALL_MACHINE_CODE = bool(os.environ.get("JLAYER_TEST_MACHINE_CODE"))


def function_of(entry, call, probes_aliasing):
    """The call as a function. To show whether the result is a view, it can then change the first operand."""
    names = [f"a{k}" for k in range(len(call.operands))]
    text = (
        f"list({call.text})" if entry.name in ("range", "zip", "map", "enumerate", "reversed") else call.text
    )
    lines = [f"result = {text}"]
    if entry.name in ("zip", "enumerate") or call.text == "reversed(x)":
        lines = [
            "result = 0",
            f"for item in {call.text}:",
            "    result = 2 * result + np.sum(item[0]) - item[-1]",
        ]
    if entry.name in UNFILLED:
        lines.append("result.fill(1)")
    if probes_aliasing:
        lines += ["a0[...] = a0 == 0", "result = result.copy()"]
    body = "".join(f"    {line}\n" for line in [*lines, "return result"])
    source = f"def call({', '.join([*names, 'x', 'v', 'rng'])}):\n{body}"
    return defined(source, np=np, math=math, operator=operator, scipy=scipy)["call"]


def outcome(function, call, layout, edges):
    """The result or the exception, the arguments afterwards, and whether NumPy warned."""
    rng = np.random.default_rng(edges)
    args = [cases.array(rng, *operand, layout, edges) for operand in call.operands]
    own = layout if layout in ("strided", "Fortran") else "contiguous"
    args += [cases.array(rng, rank, call.kind, own, edges) for rank in (2, 1)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*args, rng)
        except CompileError:
            raise
        except Exception as error:
            result = error
    return result, [*args, rng.random()], bool(caught)


def assert_same(got, expected):
    if isinstance(expected, np.ndarray) and not expected.ndim:
        expected = expected[()]
    if isinstance(expected, tuple | list):
        assert type(got) is type(expected) and len(got) == len(expected)
        for pair in zip(got, expected):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic | int | float):
        assert type(got) is type(expected)
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert np.array_equal(got, expected) or np.allclose(got, expected, 1e-12, 1e-14, equal_nan=True)
    else:
        assert type(got) is type(expected) and got == expected


def compare(compiled, plain, call, layout):
    """Raise if the engines differ. Return True for a result, None for an error and False for a fallback."""
    agreed = False
    for edges in (False, True):
        expected, after, warned = outcome(plain, call, layout, edges)
        try:
            got, changed, _ = outcome(compiled, call, layout, edges)
        except CompileError:
            return None if isinstance(expected, Exception) else False
        try:
            if isinstance(got, Exception):
                assert (
                    isinstance(expected, Exception)
                    or (edges or warned or layout == "empty")
                    and isinstance(got, STRICTER)
                )
            else:
                assert_same(got, expected)
                assert_same(changed, after)
                agreed = True
        except AssertionError as error:
            error.add_note(f"{call} on {layout} operands {after}:\ngot {got!r}\nexpected {expected!r}")
            raise
    return agreed or None


def check(entry, call, layouts):
    """Compare the call on each layout, and return what `compare` says of the first."""
    plain = function_of(entry, call, probes_aliasing=False)
    result, after, _ = outcome(plain, call, "contiguous", False)
    is_array = isinstance(result, np.ndarray) and result.ndim and call.operands and call.operands[0][0]
    if is_array and np.shares_memory(result, after[0]):
        assert entry.view or not call.allowed, f"{call} gives a view"
    program = layer_program(compile=True)
    probing = function_of(entry, call, probes_aliasing=True) if is_array else plain
    compiled = {function: program(function) for function in (plain, probing)}
    functions = [plain if layout == "list" else probing for layout in layouts if call.allowed] or [plain]
    return [compare(compiled[f], f, call, layout) for f, layout in zip(functions, layouts)][0]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_function_equals_pythons_or_falls_back(entry):
    worked = set()
    with contextlib.nullcontext() if ALL_MACHINE_CODE else as_python():
        for turn, call in enumerate(cases.calls(entry)):
            # Strided and Fortran arrays share a kernel, as do contiguous and empty ones.
            more = [LAYOUTS[1], *(LAYOUTS[2:4], LAYOUTS[4:])[turn % 2]]
            ran = check(entry, call, ["contiguous", *(LAYOUTS[1:] if ALL_MACHINE_CODE else more)])
            assert ran is not False or call.settings or not call.allowed, f"{call} does not compile"
            assert not ran or call.allowed, f"{call} compiles, but is not in the table"
            worked.update([None, *call.settings] if ran else [])
    assert worked == {None, *((name, text) for name, p in entry.parameters.items() for text in p.examples)}


@pytest.mark.parametrize("entry", OF_NUMPY, ids=lambda e: e.name)
def test_in_a_method_a_result_reads_as_it_does_interpreted(entry):
    """A comparison of NumPy numbers is a NumPy bool, and two of those add up to True instead of 2."""
    allowed = [call for call in cases.calls(entry) if call.allowed]
    call = max(allowed, key=lambda call: ([rank for rank, _ in call.operands[:1]] == [1], call.kind is float))
    function = function_of(entry, call, probes_aliasing=False)
    result = outcome(function, call, "contiguous", False)[0]
    path = (0,) * (isinstance(result, tuple | list))
    first = (0,) * np.ndim(result[0] if path else result)

    def doubled(*args):
        value = function(*args)
        value = value[0] if len(path) else value
        value = value[first] if len(first) else value
        return 1 * ((value != 77) + (value != 77))

    method = as_method(doubled)
    with as_python():
        got = outcome(method, call, "contiguous", False)[0]
    with interpreted():
        assert got == outcome(method, call, "contiguous", False)[0] in (1, 2)


@pytest.mark.parametrize("entry", ENTRIES[::12], ids=lambda entry: entry.name)
def test_machine_code_agrees_too(entry):
    assert any(check(entry, call, LAYOUTS[:2]) for call in reversed(cases.calls(entry)) if call.allowed)


def test_every_function_that_compiles_is_in_the_table():
    own = {
        function
        for function in lookup._lowerings()
        if not str(getattr(function, "__module__", "")).startswith("jlayer_py")
    }
    assert own == {entry.function for entry in TABLE.values() if "scipy" not in entry.name} - {None}
    methods = {*(f"rng.{name}" for name in draws.table()), *(f"array.{name}" for name in numpy_calls.METHODS)}
    assert methods <= TABLE.keys()
