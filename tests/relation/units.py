"""Units that show their links, and the plain-Python meaning of relations."""

import tracemalloc

import numpy as np

from jlayer_py import Layer, Links, Vector, layer_field, layer_method, layer_unit


@layer_unit
class Node:
    value: int = layer_field(default=0)
    input: Links[int] = layer_field()
    weight: Vector[int] = layer_field(per="input", default=1)

    @layer_method
    def total(self):
        return self.weight @ self.input

    @layer_method
    def absorb(self):
        """Depends on the order of the links and on the order of the units."""
        for i in range(len(self.input)):
            self.value = (3 * self.value + self.weight[i] * self.input[i]) % 1009


@layer_unit
class Port:
    out: Links[int] = layer_field()
    inp: Links[int] = layer_field()
    gain: Vector[int] = layer_field(per="inp", default=1)

    @layer_method
    def send(self, value):
        for i in range(len(self.out)):
            self.out[i] += value + i

    @layer_method
    def receive(self):
        return self.gain @ self.inp


def numbered(source):
    """A layer whose values are the flat indices."""
    layer = Layer[Node](source)
    layer.value = np.arange(len(layer)).reshape(layer.shape)
    return layer


def wired(x_shape, relation, y_shape=None):
    layer = numbered(x_shape)
    layer.input.connect((layer if y_shape is None else numbered(y_shape)).value, relation)
    return layer


def links_of(layer):
    """What each unit reads, in order."""
    return [list(unit.input) for unit in layer]


def every_pair(x_shape, contains, y_shape=None):
    sources = list(np.ndindex(y_shape or x_shape))
    return [[j for j, y in enumerate(sources) if contains(x, y)] for x in np.ndindex(x_shape)]


def by_offset(shape, contains, wrap):
    """As `every_pair`, with each unit's sources in row-major order of the shortest steps to them."""
    places = list(np.ndindex(shape))

    def offset(x, y):
        return [
            min((b - a - n, b - a, b - a + n), key=abs) if w else b - a
            for a, b, n, w in zip(x, y, shape, wrap)
        ]

    rows = zip(places, every_pair(shape, contains))
    return [sorted(row, key=lambda j, x=x: offset(x, places[j])) for x, row in rows]


def near(shape, diagonal, radius, wrap):
    """The definition of `neighbors`."""

    def contains(x, y):
        axes = zip(x, y, shape, np.broadcast_to(wrap, len(shape)))
        apart = [min(abs(a - b), n - abs(a - b)) if wraps else abs(a - b) for a, b, n, wraps in axes]
        return 0 < (max(apart) if diagonal else sum(apart)) <= radius

    return contains


def layout_of(layer, links="input"):
    return repr(getattr(layer, links)).partition("stored as ")[2].rstrip(">")


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
