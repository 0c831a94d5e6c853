"""Draw the picture in relations.md: python docs/draw_relations.py --save docs/images/relations.png"""

import numpy as np

from jlayer_py import Layer, Links, full, layer_field, layer_unit, neighbors, others, same
from jlayer_py.plotting import pyplot, show

SHAPE, READER = (7, 7), (1, 3)
RELATIONS = {
    "others": others,
    "full": full,
    "same": same,
    "neighbors(diagonal=False)": neighbors(diagonal=False),
    "neighbors(diagonal=True)": neighbors(diagonal=True),
    "neighbors(diagonal=False,\nradius=2)": neighbors(diagonal=False, radius=2),
    "neighbors(diagonal=True,\nradius=2)": neighbors(diagonal=True, radius=2),
    "neighbors(diagonal=True,\nradius=2, wrap=True)": neighbors(diagonal=True, radius=2, wrap=True),
}


@layer_unit
class Unit:
    value: int = layer_field(default=0)
    input: Links[int] = layer_field()


def main() -> None:
    layer = Layer[Unit](SHAPE)
    figure, panels = pyplot().subplots(2, 4, figsize=(8.4, 4.8), layout="constrained")
    for axes, (title, relation) in zip(panels.flat, RELATIONS.items()):
        layer.input.connect(layer.value, relation)
        sources = layer.input.to_matrix()[np.ravel_multi_index(READER, SHAPE)].reshape(SHAPE)
        axes.pcolormesh(sources, cmap="Blues", vmin=-0.2, vmax=1.6, edgecolors="white")
        axes.plot(READER[1] + 0.5, READER[0] + 0.5, "o", color="black")
        axes.set_title(title, family="monospace", size=9)
        axes.set(aspect="equal", ylim=(SHAPE[0], 0))
        axes.set_axis_off()
    show(figure, "relations")


if __name__ == "__main__":
    main()
