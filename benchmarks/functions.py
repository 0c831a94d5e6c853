"""NumPy's elementwise functions, one at a time, on arrays that stay in the cache."""

from functools import partial

import numpy as np

from benchmarks.harness import Case, Row, agree
from jlayer_py import Layer, layer_field, layer_method, layer_unit

UNITS = 4096
_ANY, _POSITIVE, _SMALL = (-5, 5), (0.01, 100), (-0.99, 0.99)
#: Each function, and the interval that each of its arguments is drawn from.
FUNCTIONS = {
    **dict.fromkeys("exp exp2 expm1 sin cos tan arctan sinh cosh tanh arcsinh cbrt".split(), (_ANY,)),
    **dict.fromkeys("log log2 log10 log1p sqrt".split(), (_POSITIVE,)),
    **dict.fromkeys("arcsin arccos arctanh".split(), (_SMALL,)),
    "arccosh": ((1, 100),),
    **dict.fromkeys("arctan2 hypot fmod remainder floor_divide".split(), (_ANY, _ANY)),
    "power": (_POSITIVE, _ANY),
}


def unit_for(function):
    @layer_unit
    class Unit:
        x: float = layer_field()
        other: float = layer_field()
        y: float = layer_field()

        @layer_method(parallel=False)
        def of_one(self):
            self.y = function(self.x)

        @layer_method(parallel=False)
        def of_two(self):
            self.y = function(self.x, self.other)

    return Unit


def elementwise(name):
    function, rng = getattr(np, name), np.random.default_rng(0)
    arguments, y = [rng.uniform(*ends, UNITS) for ends in FUNCTIONS[name]], np.empty(UNITS)
    layer = Layer[unit_for(function)](UNITS)
    layer.x, layer.other = arguments[0], arguments[-1]
    ours = layer.of_one if len(arguments) == 1 else layer.of_two
    return Case(ours, partial(function, *arguments, out=y), check=lambda: agree(layer.y, y, tolerance=1e-14))


def rows():
    for name in FUNCTIONS:
        yield Row(f"`np.{name}`, {UNITS:,} units", partial(elementwise, name), target=1)
