"""Unit classes that the tests of layers share, so that each method is compiled once."""

from dataclasses import dataclass

from jlayer_py import Int8, Layer, LayerParam, Links, Vector, layer_field, layer_method, layer_unit, neighbors


@dataclass
class Pair:
    a: Int8 = 0
    size: float = 0.0


@layer_unit
class Cell:
    x: int = layer_field()
    small: Int8 = layer_field(default=1)
    v: Vector[float] = layer_field(size=2)
    pair: Pair = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)
    near: Links[int] = layer_field()
    w: Vector[Int8] = layer_field(per="near", default=1)
    calls: int = 0

    def helper(self):
        return 1

    @layer_method
    def bump(self):
        self.x += 1
        return self.x

    @layer_method
    def absorb(self):
        self.x += sum(self.near)

    @layer_method
    def spill(self):
        self.calls += 1
        for i in range(len(self.near)):
            self.near[i] += 1

    @layer_method
    def stamp(self, clock):
        self.x = clock[0]
        clock[0] += 1
        return self.x

    @layer_method
    def add(self, amount: LayerParam[int], times=1):
        self.x += amount * times


def chain(values):
    """A row of cells, each of which reads the one on its left."""
    layer = Layer[Cell](len(values))
    layer.x = values
    layer.near.connect(layer.x, [[y == x - 1 for y in range(len(values))] for x in range(len(values))])
    return layer


def grid(shape=(3, 4)):
    layer = Layer[Cell](shape)
    layer.near.connect(layer.x, neighbors(diagonal=False))
    for number, cell in enumerate(layer):
        cell.x = number
    return layer
