"""A Hopfield network stores two pictures, then repairs noisy copies of them."""

import numpy as np

from jlayer_py import Int8, Int32, Layer, Links, Vector, layer_field, layer_method, layer_unit, others


@layer_unit
class HopfieldUnit:
    """One bipolar neuron."""

    prev: Int8 = 0

    @layer_field
    def activation(self) -> Int8:
        """Bipolar signal that the other units read."""

    @layer_field
    def input(self) -> Links[int]:
        """Activations of the other units."""

    @layer_field(per="input")
    def weight(self) -> Vector[Int32]:
        """One weight for each input."""

    @layer_field(is_index=True)
    def ix(self) -> tuple[int, ...]:
        """Position of this unit in its layer."""

    @layer_method
    def init_weights(self) -> None:
        """Forget every stored pattern."""
        for i in range(len(self.input)):
            self.weight[i] = 0

    @layer_method
    def set_activation(self, pattern) -> None:
        """Take this unit's pixel of the pattern."""
        self.activation = pattern[self.ix[0]][self.ix[1]]

    @layer_method
    def store_pattern(self) -> None:
        """Hebb's rule: strengthen the weight to each unit that agrees with this one."""
        for i in range(len(self.input)):
            self.weight[i] += self.activation * self.input[i]

    @layer_method
    def next_activation(self) -> None:
        """Take the sign of the weighted inputs. A tie changes nothing."""
        dot = 0
        for i in range(len(self.input)):
            dot += self.weight[i] * self.input[i]
        self.prev = self.activation
        if dot != 0:
            self.activation = 1 if dot > 0 else -1

    @layer_method
    def is_stable(self) -> bool:
        """Whether the last update left this unit as it was."""
        return self.activation == self.prev

    @layer_method
    def get_activation(self) -> int:
        """This unit's pixel."""
        return self.activation


class HopfieldNet:
    """A two-dimensional layer of units, each of which reads all the others."""

    def create_net(self, lines: int, cols: int) -> None:
        layer = Layer[HopfieldUnit]((lines, cols))
        layer.input.connect(layer.activation, others)
        layer.init_weights()
        self.layer = layer

    def set_activations(self, pattern) -> None:
        pattern = np.asarray(pattern)
        if pattern.shape != self.layer.shape:
            raise ValueError(f"expected a pattern of shape {self.layer.shape}, got {pattern.shape}")
        if not np.isin(pattern, (-1, 1)).all():
            raise ValueError(f"a pattern holds only -1 and 1, got the values {np.unique(pattern)}")
        self.layer.set_activation(pattern.astype(np.int8))

    def store_pattern(self, pattern) -> None:
        self.set_activations(pattern)
        self.layer.store_pattern()

    def next_activations(self) -> bool:
        """Update each unit once, in order, and say whether none of them changed."""
        self.layer.next_activation()
        return bool(self.layer.is_stable().all())

    def get_activations(self) -> np.ndarray:
        return self.layer.get_activation()


PICTURES = {
    "heart": """
        ..........
        .###..###.
        ##########
        ##########
        ##########
        .########.
        ..######..
        ...####...
        ....##....
        ..........
    """,
    "house": """
        ....##....
        ...#..#...
        ..#....#..
        .#......#.
        ##########
        .#......#.
        .#..##..#.
        .#..##..#.
        .#..##..#.
        .########.
    """,
}


def parse(picture: str) -> np.ndarray:
    return np.array([[1 if pixel == "#" else -1 for pixel in row] for row in picture.split()])


def show(**patterns: np.ndarray) -> None:
    print("    ".join(f"{title:20}" for title in patterns).rstrip())
    for rows in zip(*patterns.values()):
        print("    ".join("".join("##" if pixel > 0 else " ." for pixel in row) for row in rows))


def main() -> None:
    rng = np.random.default_rng(0)
    patterns = {name: parse(picture) for name, picture in PICTURES.items()}
    net = HopfieldNet()
    net.create_net(10, 10)
    for pattern in patterns.values():
        net.store_pattern(pattern)

    for name, pattern in patterns.items():
        noisy = pattern.copy()
        noisy.flat[rng.choice(pattern.size, size=20, replace=False)] *= -1
        net.set_activations(noisy)
        sweeps = 1
        while not net.next_activations():
            sweeps += 1
        repaired = net.get_activations()
        show(stored=pattern, noisy=noisy, repaired=repaired)
        print(f"The {name}: {(repaired != pattern).sum()} of 20 flipped pixels left after {sweeps} sweeps.\n")


if __name__ == "__main__":
    main()
