"""Comparing the engines on a case from the grammar of `sharing.py`.

The interpreted engine is the definition here. A program that widens nothing is also run undecorated.
"""

import collections
import re

import numpy as np

from tests.generated.library import Fault, Network

#: What the manual lets the compiled engine refuse, although Python goes on.
_REFUSALS = re.compile(
    "does not fit 64 bits|a float cannot hold|expected an array here"
    "|synchronous call cannot write|does not fit int"
)


def _quarters(rng, *shape):
    return rng.integers(-6, 9, shape) / 4


def _run(case, seed, way):
    """What a call leaves, on fresh layers and arguments."""
    network, rng = Network(case), np.random.default_rng([case.seed, seed])
    layer, state = network.layers["layer"], []
    for name in case.fields:
        if name in ("a", "x", "y", "u", "s", "g", "out", "sig"):
            state.append(field := network.field(("layer", "sig.level" if name == "sig" else name)))
            field[...] = _quarters(rng, *field.shape) * (4 if name in ("a", "out") else 1)
    first, M = next(iter(layer)), _quarters(rng, 3, 3)
    outside = {
        "M": M,
        "part": M[:, 1],
        "A": _quarters(rng, 3),
        "idx": rng.permutation(3),
        "image": rng.integers(256, size=3).astype(np.uint8),
        "mixed": rng.permutation(np.array([2, 0.5, True], object)).tolist(),
        "arrays": [rng.random(3) < 0.5, rng.permutation(3), _quarters(rng, 3)],
        "each": _quarters(rng, *network.selection.shape, 3),
        "rng": rng,
    }
    arrays = [outside[name] for name in ("M", "A", "idx", "image", "each")] + outside["arrays"]
    live = {"lead": lambda: first.sig, "vector": lambda: first.u, "column": lambda: layer.x}
    outside |= {name: make() for name, make in live.items() if name in case.parameters}
    # A name outside the call keeps what it was given too.
    held = [getattr(first, name) for name in ("u", "s") if name in case.fields and case.seed % 4 == 0]
    if way == "undecorated":
        network.module["run"] = network.module["run"].__wrapped__
    outcome = network.call_with(outside, interpreted=way != "compiled")
    outcome.state = [np.array(values) for values in (*state, *arrays, *held, outside["mixed"])]
    return network, outcome


def _difference(got, expected, exact_types):
    if isinstance(expected, tuple | list):
        if type(got) is not type(expected) or len(got) != len(expected):
            return f"{got!r}, not {expected!r}"
        return next(filter(None, (_difference(a, b, exact_types) for a, b in zip(got, expected))), None)
    if expected is None or got is None:
        return None if got is expected else f"{got!r}, not {expected!r}"
    a, b = np.asarray(got), np.asarray(expected)
    if exact_types and not a.ndim and type(got) is not type(expected):
        return f"{got!r}, not {expected!r}"
    alike = a.shape == b.shape and b.dtype != object and np.allclose(a, b, 1e-9, 1e-12, equal_nan=True)
    return None if alike else f"{got!r}, not {expected!r}"


def _compare(got, expected, case, way):
    """Return a word for what happened, or raise `Fault`."""
    if got.error and type(got.error) is not type(expected.error):
        if _REFUSALS.search(str(got.error)) or (isinstance(got.error, ZeroDivisionError) and expected.warned):
            return "were refused"
    if type(got.error) is not type(expected.error):
        names = [type(outcome.error).__name__ if outcome.error else "no error" for outcome in (got, expected)]
        raise Fault(f"{way}, {' instead of '.join(names)}", f"{got.error!r}, not {expected.error!r}")
    if expected.error:
        return "raised"
    for what in ("state", "result", "draw"):
        if difference := _difference(getattr(got, what), getattr(expected, what), bool(case.script)):
            raise Fault(f"{way}, {what}", difference)
    return "ran to the end"


def check_sharing(case):
    """Run `case` on two sets of values. Raise `Fault`, or return counts of what was tried."""
    totals = collections.Counter(methods=1, programs=bool(case.script))
    for seed in range(2):
        _, expected = _run(case, seed, "interpreted")
        network, got = _run(case, seed, "compiled")
        totals[f"calls that {_compare(got, expected, case, 'compiled')}"] += 1
        if case.script and "image" not in case.parameters:
            _compare(expected, _run(case, seed, "undecorated")[1], case, "interpreted")
    totals[f"links: {network.layout()}"] += 1
    if network.fallback:
        totals.update(["fallbacks", "fallback: " + re.sub(r"^[a-z]\d+ ", "a name ", network.fallback)])
    return totals
