"""Comparing both engines with the plain loop."""

import collections
import math
import traceback
import warnings
from unittest import mock

import numpy as np

from jlayer_py.compiler.passes import lanes
from tests.compiler.support import eager_threads
from tests.generated import inputs
from tests.generated.check_sharing import check_sharing
from tests.generated.library import Fault, Network
from tests.generated.plain import Loop
from tests.generated.plain_numbers import Undecided


def _same(got, expected):
    return got == expected or (got != got and expected != expected)


def _compare_state(got, loop, expected):
    scale = loop.watch.scale

    def close(a, b):
        return (
            _same(a, b) or scale > 1e307 or math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-12 * scale + 1e-305)
        )

    for key, cells in loop.cells().items():
        if got.state[key] == expected.state[key]:
            continue
        agree = close if key[1] == "rough" else _same
        for index, (value, cell) in enumerate(zip(got.state[key], cells, strict=True)):
            if cell.allowed is not None and not any(agree(value, v) for v in cell.allowed or [cell.value]):
                kind = "state after an error" if expected.error else "state"
                raise Fault(kind, f"{'.'.join(key)}[{index}] is {value}, not {cell.allowed or cell.value}")


def _compare_results(got, expected, shape):
    if not isinstance(expected, list):
        got, expected = [got], [expected]
    elif expected[0] is None or got is None:
        got, expected = [got], expected[:1]
    else:
        if isinstance(expected[0], list):
            lengths = set(map(len, expected))
            expected = [value for row in expected for value in row]
            if not got.dtype.names:
                shape = (*shape, *lengths) if len(lengths) == 1 else (len(expected),)
        if got.shape != shape:
            raise Fault("result shape", f"{got.shape}, not {shape}")
        got = [value for row in got.ravel().tolist() for value in (row if got.dtype.names else [row])]
    for index, (a, b) in enumerate(zip(got, expected, strict=True)):
        if not _same(a, b) or not isinstance(b, type(a)):
            raise Fault("result", f"element {index} is {a!r}, not {b!r}")


def _compare(got, loop, expected):
    if type(got.error) is not type(expected.error) or got.unit != expected.unit:
        names = [type(outcome.error).__name__ if outcome.error else "no error" for outcome in (got, expected)]
        detail = f"{got.error!r} in unit {got.unit}, not {expected.error!r} in unit {expected.unit}"
        if got.error and got.unit is None:
            detail += "\n" + "".join(traceback.format_tb(got.error.__traceback__)[-3:])
        raise Fault(" instead of ".join(names), detail)
    _compare_state(got, loop, expected)
    if not expected.error:
        _compare_results(got.result, expected.result, loop.selected.shape)
        if got.draw != expected.draw:
            raise Fault("draws", "the generator is left in another state")


def _check_any_order(loop, state, outside, forwards, how):
    """Test the order proof itself, since a race between threads seldom shows."""
    backwards = loop.run(state, outside, backwards=how)
    if repr(backwards) != repr(forwards):
        raise Fault("order proof", "threads are allowed, but the plain loop gives another answer backwards")


def _trial(loop, network, trial, totals):
    case = loop.case
    rng = np.random.default_rng([case.seed, list(inputs.TRIALS).index(trial)])
    outside = inputs.outside_values(case, rng, trial)
    state = {
        key: inputs.numbers(rng, cells[0].kind, len(cells), trial).tolist() if cells else []
        for key, cells in sorted(loop.world.columns.items())
    }
    expected = exact = loop.run(state, outside)
    for engine in ("interpreted", "compiled"):
        got = network.run(state, outside, interpreted=engine == "interpreted")
        if expected is not exact:
            expected = exact = loop.run(state, outside)
        if isinstance(got.error, OverflowError) and got.unit in loop.watch.wide:
            if case.script:  # nothing says in which of its calls the unit failed
                raise Undecided
            totals["calls that overflowed 64 bits"] += engine == "compiled"
            expected = loop.run(state, outside, overflows_in=got.unit)
        try:
            _compare(got, loop, expected)
        except Fault as fault:
            raise Fault(f"{engine}, {fault.kind}", f"on {trial} values, {fault.detail}") from None
    totals["calls that raised" if exact.error else "calls that ran to the end"] += 1
    if trial == "positive" and not (exact.error or case.script):
        verdicts = network.verdicts()
        totals["methods in lanes"] += "lanes: yes" in verdicts
        if "parts that no link joins" in verdicts:
            totals["proofs of independent parts"] += 1
            if case.relation in inputs.REPLICATED:
                _check_any_order(loop, state, outside, exact, "replicas")
        elif "threads: yes" in verdicts:
            totals["order proofs"] += 1
            _check_any_order(loop, state, outside, exact, "units")


def check(case):
    """Run `case` on each set of values. Raise `Fault`, or return counts of what was tried."""
    if case.shares:
        return check_sharing(case)
    totals = collections.Counter(methods=1, programs=bool(case.script))
    with (
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
        # Otherwise only the first call would use threads, as these are all too short to gain from them.
        eager_threads() as shared,
        # Lanes must be right even where they would not be quicker.
        mock.patch.object(lanes, "WORTH", math.inf if case.seed % 4 else lanes.WORTH),
    ):
        loop, network = Loop(case), Network(case)
        for trial in inputs.TRIALS:
            try:
                _trial(loop, network, trial, totals)
            except Undecided:
                totals["calls left undecided"] += 1
    totals["calls on several threads"] += shared()
    totals[f"links: {network.layout()}"] += 1
    if network.fallback:
        totals.update(["fallbacks", f"fallback: {network.fallback}"])
    return totals
