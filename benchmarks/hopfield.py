"""The Hopfield toolbox: recall, storing, memory, files and the experiments."""

import importlib.util
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case, Row, agree, python
from jlayer_py import hopfield
from jlayer_py.batches import run_tasks
from jlayer_py.hopfield import HopfieldNet, UnstablePatternWarning, noisy, random_patterns

LARGE, MEDIUM, SMALL = (4096, 409), (1024, 200), (100, 8)
PROBES = 4


def hebb(patterns):
    x = patterns.astype(np.float32)
    weights = x.T @ x
    np.fill_diagonal(weights, 0)
    return weights


def storkey(patterns):
    n = patterns.shape[1]
    weights = np.zeros((n, n))
    for x in patterns.astype(float):
        u = (x / 2 - weights @ x) / n
        weights *= 1 + 2 / n
        weights += np.stack([x, u], axis=1) @ np.stack([u, x])
        np.fill_diagonal(weights, 0)
    return weights


def pseudo_inverse(patterns):
    x = patterns.astype(float)
    weights = x.T @ np.linalg.solve(x @ x.T, x)
    np.fill_diagonal(weights, 0)
    return weights


def numpy_recall(weights, probe, update, rng=None):
    s, earlier = probe.astype(weights.dtype), None
    while True:
        before = s.copy()
        if update == "synchronous":
            fields = weights @ s
            s = np.where(fields == 0, s, np.sign(fields))
        else:
            for u in rng.permutation(len(s)).tolist() if update == "random" else range(len(s)):
                field = weights[u] @ s
                if field:
                    s[u] = 1 if field > 0 else -1
        if np.array_equal(s, before) or np.array_equal(s, earlier):
            return s
        earlier = before


@cache
def trained(units, count, rule):
    net, patterns = HopfieldNet(units, rule), random_patterns(count, units, rng=0)
    net.store(patterns, check=False)
    return net, patterns


def package(patterns, probes):
    """The `hopfieldnetwork` package on the same job. It has no sequential order, so it takes a random one."""
    from hopfieldnetwork import HopfieldNetwork

    peer = HopfieldNetwork(patterns.shape[1])
    peer.w = hebb(patterns).astype(float) / patterns.shape[1]

    def recall():
        for probe in probes:
            peer.set_initial_neurons_state(probe.astype(np.int8))
            peer.update_neurons(0, "async", run_max=True)

    return recall


def recalling(size, update, rule="hebb"):
    net, patterns = trained(*size, rule)
    probes = [noisy(pattern, share=0.15, rng=k) for k, pattern in enumerate(patterns[:PROBES])]
    weights = hebb(patterns) if rule == "hebb" else net.weights.astype(np.float32)
    our_rng, their_rng = np.random.default_rng(1), np.random.default_rng(1)

    def ours():
        return [net.recall(probe, update, rng=our_rng).state for probe in probes]

    def baseline():
        return [numpy_recall(weights, probe, update, their_rng) for probe in probes]

    peers = {}
    if (update, rule) == ("sequential", "hebb") and importlib.util.find_spec("hopfieldnetwork"):
        peers["hopfieldnetwork"] = package(patterns, probes)
    return Case(ours, baseline, peers, check=lambda: agree(ours(), baseline()), per=PROBES)


def storing(size, rule, learn):
    units, count = size
    patterns = random_patterns(count, units, rng=0)
    floats = patterns.astype(np.float32)

    def ours():
        net = HopfieldNet(units, rule)
        with warnings.catch_warnings(action="ignore", category=UnstablePatternWarning):
            net.store(patterns)
        return net

    baseline = (lambda: floats.T @ floats) if rule == "hebb" else partial(learn, patterns)
    return Case(ours, baseline, check=lambda: agree(ours().weights, learn(patterns)))


def adding_one():
    (pattern,) = random_patterns(1, 1024, rng=0)
    x, net, weights = pattern.astype(np.float32), None, None

    def reset():
        nonlocal net, weights
        net, weights = HopfieldNet(1024), hebb(pattern[None])
        net.store(pattern)

    def baseline():
        np.add(weights, np.outer(x, x), out=weights)
        np.fill_diagonal(weights, 0)

    def check():
        net.store(pattern)  # the baseline ran last, after a reset
        agree(net.weights, weights)

    return Case(lambda: net.store(pattern), baseline, reset=reset, check=check)


HUGE = """
import resource, sys, warnings
from jlayer_py.hopfield import HopfieldNet, UnstablePatternWarning, noisy, random_patterns
warnings.simplefilter("ignore", UnstablePatternWarning)
patterns, net = random_patterns(1000, 10_000, rng=0), HopfieldNet(10_000)
net.store(patterns)
assert net.recall(noisy(patterns[0], share=0.15, rng=0), rng=0).state @ patterns[0] > 9900
if sys.platform == "linux":  # there ru_maxrss starts at the parent's size
    print(1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def memory():
    return Case(lambda: int(python("-c", HUGE)), measured=True)


def files(loading):
    net, patterns = trained(*LARGE, "hebb")
    folder = tempfile.TemporaryDirectory()
    arrays = {"weights": net.weights.astype(np.int16), "patterns": patterns.astype(np.int8)}

    def path(name):
        return Path(folder.name, f"{name}.npz")

    def read():
        with np.load(path("numpy")) as file:
            return dict(file)

    def check():
        agree(HopfieldNet.load(path("ours")).weights, read()["weights"])

    savers = lambda: net.save(path("ours")), lambda: np.savez(path("numpy"), **arrays)
    for save in savers:
        save()
    return Case(*((lambda: HopfieldNet.load(path("ours")), read) if loading else savers), check=check)


def generators(count):
    """Those that an experiment gives its trials, so that both sides do the same work."""
    return run_tasks(lambda task, rng: rng, range(count), rng=0, executor=None, title="", progress=False)


def numpy_capacity(units, trials):
    counts = []
    for rng in generators(trials):
        x = np.empty((0, units), np.float32)
        while not len(x) or (((x @ x.T) @ x) * x).min() >= len(x):
            x = np.vstack([x, random_patterns(1, units, rng=rng)], dtype=np.float32)
        counts.append(len(x) - 1)
    return counts


def numpy_load(units, counts, trials, probes):
    overlaps = []
    for count, rng in zip(np.repeat(counts, trials), generators(len(counts) * trials)):
        patterns = random_patterns(count, units, rng=rng)
        weights = hebb(patterns)
        for pattern in patterns[rng.permutation(count)[:probes]]:
            overlaps.append(numpy_recall(weights, pattern, "random", rng) @ pattern / units)
    return np.reshape(overlaps, (len(counts), -1)).mean(axis=1)


def numpy_noise(units, count, levels, trials):
    overlaps = []
    for rng in generators(trials):
        patterns = random_patterns(count, units, rng=rng)
        weights = hebb(patterns)
        for flips, pattern in zip(levels, rng.choice(patterns, len(levels))):
            probe = pattern.copy()
            probe[rng.choice(units, flips, replace=False)] *= -1
            overlaps.append(numpy_recall(weights, probe, "random", rng) @ pattern / units)
    return np.reshape(overlaps, (trials, -1)).mean(axis=0)


def experiment(run, column, by_hand, *args, **options):
    def ours():
        return getattr(run(*args, **options, rng=0, progress=False), column)

    baseline = partial(by_hand, *args, **options)
    return Case(ours, baseline, check=lambda: agree(ours(), baseline()))


def rows():
    def named(size):
        return f"{size[0]:,} units, {size[1]} patterns"

    for size, target in (LARGE, 15), (SMALL, 8):
        yield Row(f"Recall, {named(size)}", partial(recalling, size, "sequential"), target=target)
        for update in "random", "synchronous":
            yield Row(f"Recall, {named(size)}, {update}", partial(recalling, size, update))
    product = partial(storing, LARGE, "hebb", hebb)
    yield Row(f"Store and check, {named(LARGE)}", product, "float32 `P.T @ P`", within={"baseline": 3})
    yield Row("Store and check one more pattern, 1,024 units", adding_one)
    for rule, learn in ("storkey", storkey), ("pseudo_inverse", pseudo_inverse):
        yield Row(f"Store and check, {named(MEDIUM)}, {rule}", partial(storing, MEDIUM, rule, learn))
        yield Row(f"Recall, {named(MEDIUM)}, {rule}", partial(recalling, MEDIUM, "sequential", rule))
    yield Row("Peak memory of the process, 10,000 units, 1,000 patterns", memory, limit=600e6, unit="B")
    yield Row("Save a network, 4,096 units", partial(files, False), "`np.savez`", within={"baseline": 1.5})
    yield Row("Load a network, 4,096 units", partial(files, True), "`np.load`", within={"baseline": 1.5})
    for units, trials in (100, 100), (1000, 10):
        case = partial(experiment, hopfield.capacity, "counts", numpy_capacity, units, trials=trials)
        yield Row(f"Capacity experiment, {units:,} units, {trials} trials", case)
    case = partial(
        experiment, hopfield.recall_against_load, "overlap", numpy_load, 1000, [100, 138, 160, 200]
    )
    yield Row("Load experiment, 1,000 units, 40 recalls", partial(case, trials=2, probes=5))
    case = partial(experiment, hopfield.recall_against_noise, "overlap", numpy_noise, 100, 8, range(0, 51, 5))
    yield Row("Noise experiment, 100 units, 550 recalls", partial(case, trials=50))
