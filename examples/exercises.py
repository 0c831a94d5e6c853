"""The classic exercises on networks of 4x4 and 10x10 units, with each measured answer beside the theory."""

import numpy as np

from jlayer_py import hopfield
from jlayer_py.hopfield import HopfieldNet, theory
from jlayer_py.plotting import pyplot, show

TRIALS = 200


def answer(question, **answers):
    print(question)
    for label, text in answers.items():
        print(f"    {label + ':':10}{text}")


def network(patterns, rule="hebb"):
    net = HopfieldNet(patterns.shape[1:], rule)
    net.store(patterns, check=False)  # overloading is the point here
    return net


def repairs_every_flip(net):
    """Whether each stored pattern comes back from each copy with one wrong unit."""
    flips = np.where(np.eye(net.patterns[0].size), -1, 1).reshape(-1, *net.shape)
    return all(
        (net.recall(pattern * flip, "sequential").state == pattern).all()
        for pattern in net.patterns
        for flip in flips
    )


def orthogonal_patterns():
    nets = {count: network(hopfield.orthogonal_patterns(count, (4, 4))) for count in range(1, 17)}
    stable = max(count for count, net in nets.items() if not net.unstable_patterns())
    useful = max(count for count, net in nets.items() if repairs_every_flip(net))
    answer(
        "1. How many orthogonal patterns can be stored in theory?",
        theory="16. No more vectors of length N are orthogonal, and p of them give fields of (N - p) x.",
    )
    answer(
        "2. How many in practice?", measured=f"{stable} are stable; up to {useful} repair every single flip."
    )
    answer(
        "3. Do they agree?",
        measured=f"With {stable} stored, {np.count_nonzero(nets[stable].weights)} weights differ from zero.",
        so="In number only. At the limit every state is stable, so nothing is remembered.",
    )


def random_patterns(side, first, rng):
    units = side * side
    result = hopfield.capacity((side, side), trials=TRIALS, rng=rng)
    answer(
        f"{first}. How many random patterns can be stored in theory?",
        theory=f"0.138 N = {theory.CRITICAL_LOAD * units:.1f} by the rule for a very large network, which "
        f"allows some wrong units; {result.theory:.1f} with none wrong.",
    )
    answer(
        f"{first + 1}. How many in practice?",
        measured=f"{', '.join(map(str, result.counts[:8]))}, ... before the first error, in repeated trials.",
    )
    answer(
        f"{first + 2}. Do they agree?",
        measured=f"{result.mean:.1f} +- {result.std:.1f} over {TRIALS} trials.",
        so=f"That is {result.mean / result.theory:.2f} times the figure for no wrong unit, "
        f"and {result.mean / (theory.CRITICAL_LOAD * units):.2f} times 0.138 N.",
    )
    return result


def noise(rng):
    curve = hopfield.recall_against_noise((10, 10), 8, trials=TRIALS, rng=rng)
    one_step = [theory.one_step_repair(100, 8, flips) for flips in curve.flips]
    answer(
        "4. How many wrong pixels can be repaired, with 8 patterns stored?",
        flips="".join(f"{flips:5}" for flips in curve.flips),
        theory="".join(f"{chance:5.0%}" for chance in one_step) + "  repaired by a single step",
        measured="".join(f"{share:5.0%}" for share in curve.exact) + "  repaired in the end",
        so=f"Up to {curve.flips[curve.exact >= 0.9].max()} are repaired nine times in ten.",
    )
    return curve


def characters():
    patterns = hopfield.letters("ABCDEFGH")
    hebb, projection = network(patterns), network(patterns, "pseudo_inverse")
    alike = np.abs(hebb.overlaps(patterns)[~np.eye(8, dtype=bool)]).mean()
    answer(
        "5. How well are the letters A to H recalled, and why?",
        theory=f"Hebb needs small overlaps. Random patterns have about {np.sqrt(2 / np.pi / 100):.2f}.",
        measured=f"The letters have {alike:.2f}, and {8 - len(hebb.unstable_patterns())} of 8 are stable.",
        so=f"They need the pseudo-inverse rule, which holds {8 - len(projection.unstable_patterns())} of 8.",
    )
    return [*patterns, *(hebb.recall(pattern, "sequential").state for pattern in patterns)]


def draw(small, large, curve, recalled):
    figure, axes = pyplot().subplots(2, 2, figsize=(9, 6), layout="constrained")
    hopfield.plot_capacity(small, ax=axes[0, 0])
    hopfield.plot_capacity(large, ax=axes[0, 1])
    hopfield.plot_noise(curve, ax=axes[1, 0])
    hopfield.plot_patterns(recalled, ax=axes[1, 1])
    axes[1, 1].set_title("Letters, and what Hebb's rule recalls from them", size="medium")
    return figure


def main():
    rng = np.random.default_rng(0)
    print("4x4 units\n")
    orthogonal_patterns()
    small = random_patterns(4, 4, rng)
    print("\n10x10 units\n")
    large = random_patterns(10, 1, rng)
    curve = noise(rng)
    show(draw(small, large, curve, characters()), "exercises")


if __name__ == "__main__":
    main()
