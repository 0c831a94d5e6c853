"""Start the lab: `python -m jlayer_py.hopfield`."""

import argparse

from jlayer_py.hopfield.lab import Lab
from jlayer_py.hopfield.patterns import letters
from jlayer_py.hopfield.rules import RULES
from jlayer_py.plotting import show


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m jlayer_py.hopfield", description="Draw patterns, store them and watch them come back."
    )
    parser.add_argument("--size", type=int, default=10, help="cells along each side (default: 10)")
    parser.add_argument("--rule", choices=RULES, default="hebb", help="the learning rule (default: hebb)")
    parser.add_argument("--letters", metavar="TEXT", help="letters or digits to have stored at the start")
    parser.add_argument("--seed", type=int, help="makes the noise and the order of updates repeatable")
    parser.add_argument("--save", metavar="FILE", help="save a picture of the lab and open no window")
    options = parser.parse_args()
    shape = options.size, options.size
    try:
        patterns = letters(options.letters, shape) if options.letters else None
        lab = Lab(shape, options.rule, patterns=patterns, rng=options.seed)
    except (ValueError, ImportError) as error:
        parser.error(str(error))
    show(lab.figure, "lab")


if __name__ == "__main__":
    main()
