"""A graded Hopfield network of 25 units stores three letters, and converges to each from a damaged copy.

The weights are W = (1/25) * sum of x x' over the letters as -1/1, with a zero diagonal, and the potentials
follow du/dt = -u + W tanh(gain u).
"""

import numpy as np

from jlayer_py.hopfield import GradedHopfieldNet
from jlayer_py.plotting import pyplot, show

LETTERS = {
    "T": "11111 00100 00100 00100 00100",
    "X": "10001 01010 00100 01010 10001",
    "C": "01111 10000 10000 10000 01111",
}


def main(flips=5, seed=0) -> None:
    letters = np.array([[[int(bit) for bit in row] for row in text.split()] for text in LETTERS.values()])
    net = GradedHopfieldNet((5, 5), gain=4.0, tau=1.0)
    net.store(letters)

    rng, recalls = np.random.default_rng(seed), []
    for name, letter in zip(LETTERS, letters):
        probe = letter.copy()
        probe.flat[rng.choice(25, flips, replace=False)] ^= 1
        recalls.append(net.recall(probe, t_eval=np.linspace(0, 15, 301)))
        print(f"{name} with {flips} flips: {recalls[-1]}")
    show(draw(letters, recalls), "graded_recall")


def draw(letters, recalls, moments=(0, 15, 20, 30, 300)):
    widths = [1] * (1 + len(moments)) + [2.2, 2.2]
    figure, rows = pyplot().subplots(
        3, len(widths), figsize=(10, 3.9), width_ratios=widths, layout="constrained"
    )
    for (*pictures, outputs, energy), letter, recall in zip(rows, letters, recalls):
        for axes, image in zip(pictures, [2 * letter - 1, *recall.outputs[list(moments)]]):
            axes.imshow(image, cmap="gray_r", vmin=-1, vmax=1)
            axes.set(xticks=[], yticks=[])
        outputs.plot(recall.t, recall.outputs.reshape(len(recall.t), -1), linewidth=1)
        energy.plot(recall.t, recall.energies, color="black")
        for axes in (outputs, energy):
            axes.set_xlim(0, 4)
    titles = ["stored", *(f"t = {recalls[0].t[k]:g}" for k in moments), "outputs", "energy"]
    for axes, title in zip(rows[0], titles):
        axes.set_title(title, fontsize="medium")
    for axes in rows[-1, -2:]:
        axes.set_xlabel("t")
    return figure


if __name__ == "__main__":
    main()
