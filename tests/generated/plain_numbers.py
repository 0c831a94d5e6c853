"""Numbers and vectors for the plain loop, written from the manual's promises and without the library."""

import ast
import math
import operator
import types

import numpy as np

_MOST_STEPS = 600_000


class Undecided(BaseException):
    """The promises allow any outcome here, or the numbers or the work have grown too large."""


class Watch:
    """Notes what the promises leave to an engine: integers past 64 bits, and the rounding of sums."""

    def __init__(self):
        #: The unit being run, or None in a program's own lines.
        self.unit = None
        #: The units in which some integer needed more than 64 bits.
        self.wide = set()
        #: The largest sum of magnitudes that an engine was free to regroup.
        self.scale = 0.0
        self.steps = 0

    def spend(self, steps):
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise Undecided

    def seen(self, value):
        self.spend(1)
        if type(value) is tuple:  # as `divmod` gives
            return tuple(map(self.seen, value))
        if type(value) is int and not -(2**63) <= value < 2**63:
            self.wide.add(self.unit)
            if value.bit_length() > 900:
                raise Undecided
        return value

    def shift(self, value, count):
        if value and count > 900:
            self.seen(2**901)
        return value << count

    def sum(self, items, start=0):
        total, gains, losses = start, max(start, 0), min(start, 0)
        for item in items:
            total += item
            if isinstance(item, int):
                gains, losses = self.seen(gains + max(item, 0)), self.seen(losses + min(item, 0))
            elif math.isfinite(item):
                gains += abs(item)
                self.scale = max(self.scale, gains)
        return total


class _Watched(ast.NodeTransformer):
    def visit(self, node):
        if isinstance(node, ast.pattern):
            return node
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift):
            node = ast.Call(ast.Name("_shift", ast.Load()), [node.left, node.right], [])
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call):
            return ast.Call(ast.Name("_seen", ast.Load()), [node], [])
        if isinstance(node, ast.For):
            node.body.insert(0, *ast.parse("_seen(0)").body)
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            return [node, *ast.parse(f"_seen({node.target.id})").body]
        return node


def watched(text):
    """Compile `text` so that each result of arithmetic passes through `_seen`."""
    return compile(ast.fix_missing_locations(_Watched().visit(ast.parse(text))), "<plain>", "exec")


_OPERATORS = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide",
    "mod": "remainder", "and": "bitwise_and", "xor": "bitwise_xor", "lt": "less", "le": "less_equal",
    "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal", "neg": "negative", "abs": "abs",
}  # fmt: skip
_CAN_WRAP = {"add", "subtract", "multiply", "negative", "abs", "square", "cumsum"}
_ON_WHOLE_NUMBERS = _CAN_WRAP | {"remainder", "floor_divide", "bitwise_and", "bitwise_xor", "less", "greater"}
_REGROUPED = {"mean": 1, "var": 2, "std": 2, "norm": 2}


class Vector:
    """A sequence of Python numbers with NumPy's arithmetic, except that integers never wrap."""

    def __init__(self, watch, values):
        self.watch, self.values = watch, values

    def array(self):
        return self.values

    def copy(self):
        return Vector(self.watch, self.array().copy())

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        self.watch.spend(len(self))
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key):
        array = self.array()
        return Vector(self.watch, array[key]) if isinstance(key, slice) else array.item(key)

    def __matmul__(self, other):
        return call(self.watch, "dot", self, other)

    def __getattr__(self, name):
        return lambda: call(self.watch, name, self)


for _method, _name in _OPERATORS.items():
    setattr(Vector, f"__{_method}__", lambda *args, name=_name: call(args[0].watch, name, *args))
    setattr(Vector, f"__r{_method}__", lambda a, b, name=_name: call(a.watch, name, b, a))


def call(watch, name, *args):
    """NumPy's function `name`, on numbers and vectors."""
    lengths = {len(arg) for arg in args if isinstance(arg, Vector)}
    watch.spend(10 + sum(lengths) // 4)
    if any(type(arg) is int and not -(2**63) <= arg < 2**63 for arg in args):
        raise Undecided
    if name in ("sum", "dot"):
        terms = args[0] if name == "sum" else map(watch.seen, map(operator.mul, *args))
        total = watch.sum(terms, 0.0 if any(arg.array().dtype.kind == "f" for arg in args) else 0)
        if watch.unit is None and None in watch.wide:
            raise Undecided
        return total
    arrays = [arg.array() if isinstance(arg, Vector) else arg for arg in args]
    function = getattr(np.linalg if name == "norm" else np, name)
    kinds = {np.asarray(array).dtype.kind for array in arrays}
    if "O" in kinds and (name not in _ON_WHOLE_NUMBERS or "f" in kinds):
        raise Undecided
    result = function(*arrays)
    if name in _REGROUPED:
        sizes = np.abs(arrays[0].astype(float))
        watch.scale = max(watch.scale, (sizes[np.isfinite(sizes)] ** _REGROUPED[name]).sum())
    if name in _CAN_WRAP and result.dtype.kind in "iO":
        exact = function(*(np.asarray(array).astype(object) for array in arrays))
        if np.any(exact != result):
            # Away from a unit's vectors this is NumPy's own arithmetic, which wraps.
            if not lengths or watch.unit is None:
                raise Undecided
            result = exact
    if result.dtype.kind == "O" and max((watch.seen(item).bit_length() for item in result), default=0) < 64:
        result = result.astype(np.int64)
    return Vector(watch, result) if np.ndim(result) else result.item() if lengths else result


def numpy_for(watch):
    """A stand-in for the `numpy` module."""

    class Module(types.SimpleNamespace):
        def __getattr__(self, name):
            return self if name == "linalg" else lambda *args: call(watch, name, *args)

    return Module()
