"""What theory predicts for random patterns under Hebb's rule, with bipolar units."""

import math

#: The load above which a very large network recalls nothing.
CRITICAL_LOAD = 0.138


def bit_error(load: float) -> float:
    """The chance that a unit of a stored pattern is unstable, at `load` patterns for each unit.

    The other patterns add Gaussian noise to a unit's field, which gives erfc(sqrt(1 / (2 load))) / 2.
    """
    return math.erfc(math.sqrt(0.5 / load)) / 2 if load else 0.0


def patterns_before_error(units: int) -> float:
    """The mean number of patterns that can be stored with every bit stable, if bits fail independently."""
    mean, count = 1.0, 2
    while units > 1 and (chance := (1 - bit_error((count - 1) / (units - 1))) ** (units * count)) > 1e-9:
        mean, count = mean + chance, count + 1
    return mean


def final_overlap(load: float) -> float:
    """The overlap with a stored pattern at which a very large network settles; 0 above the critical load.

    This is the mean-field result: erf(y), for the largest y with
    erf(y) = y (sqrt(2 load) + 2 exp(-y^2) / sqrt(pi)).
    """
    if not load:
        return 1.0
    y = 1 / math.sqrt(2 * load)
    for _ in range(5000):
        y, before = math.erf(y) / (math.sqrt(2 * load) + 2 * math.exp(-y * y) / math.sqrt(math.pi)), y
        if before - y < 1e-12:
            break
    return math.erf(y) if y > 1e-6 else 0.0


def one_step_repair(units: int, count: int, flips: int) -> float:
    """The chance that one synchronous sweep repairs `flips` wrong units, with `count` patterns stored.

    Later sweeps repair more, so a whole recall usually does better.
    """
    overlap = 1 - 2 * flips / units
    return (1 - bit_error((count - 1) / units / overlap**2)) ** units if overlap > 0 else 0.0
