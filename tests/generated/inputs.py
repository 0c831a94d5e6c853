"""The wiring, selection and values of a case, as ordinary lists and arrays that any engine can be given."""

import functools
import itertools
import math

import numpy as np

DTYPES = {
    "int": np.int64, "Int8": np.int8, "Int16": np.int16, "Int32": np.int32, "UInt8": np.uint8,
    "float": np.float64, "Float32": np.float32, "bool": np.bool_, "Mood": np.int64,
}  # fmt: skip
MOODS = (-1, 0, 1, 5)
#: The sets of values that each method runs on: the least ordinary number, and the share of edge values.
TRIALS = {"positive": (1, 0.0), "signed": (-9, 0.0), "few edges": (1, None), "edges": (-9, 0.4)}
#: For each grid: whether it has diagonals, its radius, and whether it wraps.
GRIDS = {
    "grid4": (False, 1, False),
    "grid8": (True, 1, False),
    "torus": (True, 1, True),
    "wide": (True, 2, True),
}
#: What each copy is wired by.
REPLICATED = {"replicas": "others", "replicated torus": "torus"}

_INTEGERS = [
    0,
    1,
    -1,
    63,
    64,
    127,
    -128,
    255,
    2**26,
    2**31,
    -(2**31),
    3037000500,
    2**53 + 1,
    -(2**53) - 1,
    2**62,
]
_FLOATS = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.5,
    1e-40,
    5e-324,
    710.0,
    -750.0,
    1e10,
    2.0**53,
    2.0**63,
    -(2.0**63),
    3e38,
]
_FLOATS += [1e155, 1.7e308, -1.7e308, math.inf, -math.inf, math.nan]


def predicate(x, y):
    return (x[0] + 2 * y[-1]) % 3 != 1


@functools.lru_cache(maxsize=64)
def related(relation, shape, source):
    """For each unit of `shape`, the flat indices of its sources, in order."""
    here, there = list(np.ndindex(shape)), list(np.ndindex(source))
    count, rng = len(there), np.random.default_rng(0)
    if relation in REPLICATED:
        rows = related(REPLICATED[relation], shape[1:], shape[1:])
        return [[copy * len(rows) + y for y in row] for copy in range(shape[0]) for row in rows]
    if relation in GRIDS:
        diagonal, radius, wrap = GRIDS[relation]
        flat = {index: number for number, index in enumerate(there)}
        steps = itertools.product(range(-radius, radius + 1), repeat=len(shape))
        steps = [step for step in steps if diagonal or sum(map(abs, step)) <= radius]

        def row(unit):
            # Round a small ring, only the shortest step to a neighbour counts.
            short = (s for s in steps if not wrap or all(-n <= 2 * d < n for d, n in zip(s, shape)))
            moved = (zip(here[unit], step, shape) for step in short if any(step))
            places = (tuple((i + d) % n if wrap else i + d for i, d, n in axes) for axes in moved)
            return [flat[place] for place in places if place in flat]

        return [row(unit) for unit in range(len(here))]
    row = {
        "others": lambda unit: set(range(count)) - {unit},
        "full": lambda unit: range(count),
        "same": lambda unit: [unit],
        "band": lambda unit: range(max(unit - 14, 0), min(unit + 3 + unit % 5, count)),
        "sparse": lambda unit: set(rng.integers(count, size=rng.integers(3, 7)).tolist()),
        "ragged": lambda unit: set(rng.integers(count, size=rng.choice([0, 1, 2, 5, 20])).tolist()),
        "predicate": lambda unit: [y for y in range(count) if predicate(here[unit], there[y])],
    }[relation]
    return [sorted(row(unit)) for unit in range(len(here))]


def selection_key(case):
    """The index that selects the units to call, or None for the layer itself."""
    rng, rows = np.random.default_rng(case.seed), case.shape[0]
    mask = rng.random(case.shape) < 0.6
    mask.flat[0] = True
    return {
        "whole": None,
        "slice": slice(rows // 3, None),
        "backwards": (..., slice(None, None, -2)),
        "mask": mask,
        "black": np.indices(case.shape).sum(0) % 2 == 0,
        "sparse": (slice(None, None, 2),) * len(case.shape),
        "inner": tuple(slice(1, -1) if n > 2 else slice(None) for n in case.shape),
        "repeats": rng.integers(rows, size=rows + 1).tolist(),
    }[case.selection]


def selected(case):
    """The flat index of each selected unit, in the selection's shape."""
    key, units = selection_key(case), np.arange(math.prod(case.shape)).reshape(case.shape)
    return units if key is None else units[key]


def numbers(rng, kind, shape, trial):
    """An array of numbers that fit the type named `kind`."""
    least, share = TRIALS[trial]
    dtype = np.dtype(DTYPES[kind])
    if kind in ("bool", "Mood"):
        return rng.choice(MOODS if kind == "Mood" else [False, True], shape)
    if dtype.kind == "f":
        values = np.where(
            rng.random(shape) < 0.5, rng.integers(least, 10, shape) / 2, rng.uniform(least / 3, 3, shape)
        )
        edges = [edge for edge in _FLOATS if not float(np.finfo(dtype).max) < abs(edge) < math.inf]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = rng.integers(max(least, low), 10, shape)
        edges = [edge for edge in (*_INTEGERS, low, low + 1, high - 1, high) if low <= edge <= high]
    share = min(0.1, 1.5 / max(values.size, 1)) if share is None else share
    return np.where(rng.random(shape) < share, rng.choice(edges, shape), values).astype(dtype)


def outside_values(case, rng, trial):
    """A value for each argument, global and class variable."""

    def draw(kind, *shape):
        return numbers(rng, kind, shape, trial)

    shape = selected(case).shape
    return {
        **{name: draw("int").item() for name in ("n", "LIMIT")},
        **{name: draw("float").item() for name in ("r", "GAIN", "eta")},
        "table": draw(case.type_of("table"), 5),
        "LEVELS": draw(case.type_of("LEVELS"), 3),
        "rows": draw("int", 2, 3).tolist(),
        "tally": draw("int", 4),
        "p": draw("float", *shape),
        "q": draw("int", shape[-1]),
        "rng": np.random.default_rng(case.seed),
    }
