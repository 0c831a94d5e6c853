"""A compiled program shares memory where Python does, takes items when Python does, and keeps its types.

Each function is also run without its decorator, which is the right answer.
"""

import copy
import enum
import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from jlayer_py import InterpretedWarning, interpreted, layer_program
from tests.compiler.listing import as_python
from tests.compiler.support import defined


@dataclass
class Rec:
    a: float = 0.0
    time: int = field(default=0, compare=False)

    def bump(self):
        self.a += 1
        return self.a

    def times(self, k):
        return self.a * k


@dataclass
class Doubled:
    a: float

    def __init__(self, a):
        self.a = 2 * a


class Bits(enum.IntFlag):
    P = 1
    Q = 2


ARGUMENTS = {
    "W": np.array([[1.0, 3.0], [2.0, 2.0]]),
    "a": np.ones(4),
    "x": -1.0,
    "params": [123456789, 0.5],
    "arrays": [np.array([True, False, True, False]), np.array([0, 1, 2, 2])],
    "image": np.array([1, 255], np.uint8),
    "single": np.array([0.1, 0.7], np.float32),
    "rng": np.random.default_rng(0),
}

COMPILED = {
    "the sign of what may be an int": "return np.sign(max(2, a.min())), np.sign(min(99, a.min()))",
    "sort of a matrix": "return np.sort(-W)",
    "linspace of vectors": "return np.linspace(a, 2 * a, 4)",
    "a short sum in a long loop keeps its NaN": "z = 0.5\nfor _ in range(40):\n"
    "    z += sum(np.outer([1.0, 2.0, z], [0.5, 1.0, 2.0]) @ [0.0, 0.5, z])\nreturn math.isnan(z)",
    "a list of rows": "for row in [W[i] for i in range(len(W))]:\n    row /= row.sum()",
    "a list of rows follows them": "rows = [row for row in W]\nW += 1\nreturn rows[1:][0].copy()",
    "a list of new rows": "rows = [row * 2 for row in W]\nrows[0][0] = 9\nreturn rows",
    "a repeated row": "rows = [[0] * 3] * 2\nrows[0][0] = 9\nreturn rows[1][0]",
    "a repeated array": "b, c = [np.zeros(2)] * 2\nb += 1\nreturn c[0]",
    "a slice broadcasts": "j = int(a[0])\nreturn W - W[j : j + 1], W / W[:, -1:], W * W[W[:, 0] > 1]",
    "a kept generator reads late": (
        "k = x\npairs = zip(a, (k * e for e in a))\nfor p, q in pairs:\n    x += q\nreturn x"
    ),
    "NumPy's sum of no rows": "t = np.sum([2 * r for r in W if r[0] > 5], axis=0)\nreturn np.sum(t + 1)",
    "NumPy's sum of some rows": "return np.sum([2 * r for r in W if r[0] > 1], axis=0)",
    "a number from where": "t = np.where(x < 0, x, 0.0)\nt *= 0.5\nreturn float(t)",
    "a reshaped column": "column = W[:, 0].reshape(-1, 1)\ncolumn *= 10",
    "a patch that is only read": "flat = W[:, :1].T.ravel()\nreturn flat @ flat",
    "indices that the write changes": "p = np.array([2, 0, 3, 1])\np[p] = np.arange(4)\nreturn p",
    "clip without bounds": "b = np.clip(a, None, None)\nb += 1",
    "a lazy generator": "for i, v in enumerate(2 * a[j] for j in range(len(a) - 1)):\n    a[i + 1] = v",
    "draws that are never taken": "for v, r in zip(a, (rng.random() for _ in range(100))):\n    pass",
    "a generator reads a variable late": (
        "k = 1\nfor i, v in enumerate(k * e for e in a):\n    k += v\nreturn k"
    ),
    "a loop sees its own writes": "for i, v in enumerate(a[:-1]):\n    a[i + 1] += v",
    "ints stay ints in a list": (
        "s, _ = params\nfor _ in range(3):\n    s = (s * 1103515245 + 12345) % 2**31\nreturn s"
    ),
    "a mask stays a mask in a list": "mask, labels = arrays\nreturn np.arange(4)[mask].sum()",
    "a list keeps each type": "out = [0] * 3\nout[1] += 0.5\nout[2] = a[0] > 0\nreturn out",
    "a Python zero": "b, c = max(0.0, np.tanh(x)), max(0.0, np.tanh(2 * x))\nreturn (b == 0) + (c == 0)",
    "a NumPy number": (
        "b, c = max(0.0, np.tanh(-x)), max(0.0, np.tanh(-x))\nreturn (b > 0) + (c > 0), ~(b > 0)"
    ),
    "an int on one path": "return (3 if x < 0 else 0.5) // 2, -(0 if x < 0 else 0.5), sum(a[:0])",
    "a large float on the other": "return (len(a) * 2**20 if x > 0 else 1e300) * 2**40 > 0",
    "a bool on one path": "t = True if x < 0 else 2\nreturn t, t is True, t & t",
    "a sum of no vectors": "t = 0\nfor row in W[2:]:\n    t += row\nreturn np.sum(t + 1.0), t",
    "a sum of some vectors": "t = 0\nfor row in W:\n    t += row\nreturn t",
    "members that are not compared": "return Rec(1.0, 1) == Rec(1.0, 2)",
    "a tuple is not a list": "return (W[0, 0], None) == [W[0, 0], None]",
    "narrow numbers stay NumPy's": "return ~(image[0] > 3)",
    "single precision beside double": "return single + W[0], float(single[0]), single.astype(float) * 0.1",
}

REFUSED = {
    "ravel of a column of a new array": "c = np.ones((3, 3))[:, 2]\nnp.ravel(c)[1] += 1\nreturn c",
    "a reshaped matrix that is written": "flat = W.T.reshape(-1)\nflat += 1\nreturn flat",
    "a ravel in Fortran order": "B = W.T * 2\nB.ravel()[1] = 99\nreturn B",
    "an array without axes": "t = u = np.array(x)\nu += 1\nreturn float(t)",
    "two names for what where gives": "t = np.where(x < 0, x, 0.0)\nu = t\nu *= 2\nreturn float(t)",
    "the inverse of a flag": "return int(7 & ~(Bits.P | Bits.P))",
    "a tuple beside a NumPy number": "return (0,) == np.argmax(a)",
    "a slice of a nested list": "rows = [[0.0] * 2 for _ in a]\nrows[1:][0][0] = 5.0\nreturn rows",
    "a generator that draws too far": "for r, v in zip((rng.random() for _ in range(9)), a):\n    pass",
    "a filter reads what the loop writes": "for i, v in enumerate(e for e in a if e):\n    a[:] += v",
    "a record in a dict": "r = Rec(1.0)\nd = {'r': r}\nr.a = 5.0\nreturn d['r'].a",
    "a record that its argument changes": "r = Rec(1.0)\nreturn r.times(r.bump())",
    "a record's own __init__": "return Doubled(1.0).a",
    "one array returned twice": "b = a + 1\nreturn b, b",
    "cross of a matrix": "return np.cross(np.arange(9.0).reshape(3, 3), np.array([0, 0, 1.0]))",
    "inverted pixels": (
        "return (~image).tolist(), int(~image[0]), (~(image // 2 | 1)).tolist(), int(~(image[1] >> 1))"
    ),
    "single precision": "return single > 0.1, single * 0.1, single.sum()",
}

RAISING = {
    "dividing by a Python zero": ("return 1.0 / max(0.0, np.tanh(x))", ZeroDivisionError),
    "an int too large for a float": (
        "h = 17 if x < 0 else 0.5\nfor _ in a:\n    h = h * 31**5\nreturn h",
        OverflowError,
    ),
    "a sum of no vectors is no vector": ("t = 0\nfor row in W[2:]:\n    t += row\nreturn t[0]", TypeError),
    "slices that do not broadcast": ("return W - np.ones((3, 3))[: int(a[0]) + 2, 1:]", ValueError),
    "sorting NaN": ("return sorted([x, math.nan, 0.0])", ValueError),
}


def function_of(body):
    source = f"def f({', '.join(ARGUMENTS)}):\n" + "".join(f"    {line}\n" for line in body.splitlines())
    return defined(source, np=np, math=math, Rec=Rec, Bits=Bits, Doubled=Doubled)["f"]


def outcome(function):
    arguments = copy.deepcopy(ARGUMENTS)
    result = function(**arguments)
    return repr((result, arguments.pop("rng").random(), arguments))


@pytest.mark.parametrize("name", COMPILED)
def test_what_is_modelled_gives_pythons_answer(name):
    if name == "indices that the write changes" and np.lib.NumpyVersion(np.__version__) < "2.3.0":
        pytest.skip("this NumPy reads the indices while it writes them")
    function = function_of(COMPILED[name])
    with as_python():
        assert outcome(layer_program(function)) == outcome(function)
    with interpreted():
        assert outcome(layer_program(function)) == outcome(function)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_modelled_falls_back_to_pythons_answer(name):
    function = function_of(REFUSED[name])
    with pytest.warns(InterpretedWarning):
        assert outcome(layer_program(function)) == outcome(function)


@pytest.mark.parametrize("name", RAISING)
def test_what_cannot_be_exact_raises(name):
    body, error = RAISING[name]
    with as_python(), pytest.raises(error):
        outcome(layer_program(function_of(body)))


@pytest.mark.parametrize(
    "expression", ["image * image", "np.asarray(image) * image[1]", "np.array(image) ** 2"]
)
def test_widening_gives_the_result_that_numpy_would_have_wrapped(engine, expression):
    assert layer_program(function_of(f"return {expression}"))(**ARGUMENTS)[1] == 255**2


@pytest.mark.parametrize(
    "expression", ["rng.choice(rows)", "rng.permutation(rows)[0]", "np.max(pair, axis=0)"]
)
def test_what_is_picked_from_narrow_arrays_is_wide(engine, expression):
    program = layer_program(
        defined(f"def f(rows, pair, rng):\n    q = {expression}\n    return q @ q", np=np)["f"]
    )
    rows = np.ones((2, 200), np.int8)
    assert program(rows, list(rows) if "pair" in expression else None, np.random.default_rng(0)) == 200
