"""Store your own pictures in a Hopfield network, spoil them, and get them back.

    python examples/repair_images.py cat.png dog.jpg
    python examples/repair_images.py cat.png dog.jpg --repair torn.png

With no files it uses four letters.
"""

import argparse
from pathlib import Path

import numpy as np

from jlayer_py.hopfield import HopfieldNet, letters, masked, noisy, plot_patterns, read_image
from jlayer_py.plotting import pyplot, show


def repair(names, pictures, probes, rule, rng):
    """Store the pictures, and return what the network makes of each probe."""
    net = HopfieldNet(pictures[0].shape, rule)
    net.store(pictures)
    repaired = []
    for title, probe in probes:
        result = net.recall(probe, rng=rng)
        nearest = np.abs(net.overlaps(result.state)).argmax()
        if result.match is None:
            wrong = np.count_nonzero(result.state != pictures[nearest])
            verdict = f"no stored picture; it differs from {names[nearest]} in {wrong} pixels"
        else:
            verdict = f"the negative of {names[nearest]}" if result.inverted else f"exactly {names[nearest]}"
        print(f"{title}: {verdict}")
        repaired.append(result.state)
    return repaired


def draw(names, pictures, probes, repaired):
    titles, spoiled = zip(*probes)
    columns = min(len(probes), 8)
    height = 1 + 4 * -(-len(probes) // columns)
    figure, rows = pyplot().subplots(3, figsize=(2 + columns, height), layout="constrained")
    plot_patterns(pictures, names, ax=rows[0]).set_title("stored")
    plot_patterns(spoiled, titles, ax=rows[1]).set_title("spoiled")
    plot_patterns(repaired, titles, ax=rows[2]).set_title("recalled")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", nargs="*", type=Path, help="image files to store")
    parser.add_argument("--repair", nargs="+", type=Path, metavar="FILE", help="your own damaged copies")
    parser.add_argument("--size", type=int, default=40, help="pixels along each side (default: 40)")
    # Real pictures share their background, which is too much in common for Hebb's rule.
    parser.add_argument("--rule", default="pseudo_inverse", choices=["hebb", "storkey", "pseudo_inverse"])
    parser.add_argument("--save", metavar="FILE", help="save the figure and open no window")
    options = parser.parse_args()
    shape, rng = (options.size, options.size), np.random.default_rng(0)

    names = [path.stem for path in options.images] or list("HOPF")
    try:
        pictures = [read_image(path, shape) for path in options.images] or letters("HOPF", shape)
        probes = [(path.stem, read_image(path, shape)) for path in options.repair or []]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not probes:
        for name, picture in zip(names, pictures):
            probes.append((f"{name}, noisy", noisy(picture, share=0.25, rng=rng)))
            probes.append((f"{name}, cut", masked(picture, "bottom", 0.3)))

    repaired = repair(names, pictures, probes, options.rule, rng)
    show(draw(names, pictures, probes, repaired), "repair_images")


if __name__ == "__main__":
    main()
