"""PageRank on a scale-free graph, by power iteration."""

import numpy as np

from benchmarks.harness import Case, agree
from benchmarks.matrices import fastest, scale_free
from jlayer_py import Layer, Links, layer_field, layer_method, layer_program, layer_unit, synchronous

SMALL, LARGE = 100, 1_000_000


@layer_unit
class Page:
    rank: float = layer_field(default=1.0)
    out_degree: int = layer_field(default=0)
    cited_by: Links["Page"] = layer_field()

    @layer_method
    def update(self, damping=0.85) -> float:
        """Take a share of the rank of each page that links here, and return the size of the change."""
        old = self.rank
        self.rank = 1 - damping + damping * sum(page.rank / page.out_degree for page in self.cited_by)
        return abs(self.rank - old)


@layer_program
def iterate(pages, steps):
    change = 0.0
    for _ in range(steps):
        change = pages.update().sum()
    return change


def with_numpy(rank, shares, steps):
    """The damping and the degrees are folded into the matrix beforehand."""
    old = rank
    for _ in range(steps):
        new = shares.dot(old)
        new += 0.15
        old -= new
        change = np.abs(old, out=old).sum()
        old = new
    rank[:] = old
    return change


def case(n, steps):
    graph = scale_free(n, np.random.default_rng(0))
    out_degree = graph.sum(axis=0)

    layer = Layer[Page](n)
    layer.cited_by.connect(layer, graph)
    layer.out_degree = out_degree
    together = synchronous(layer)

    rank, shares, change = np.ones(n), fastest(graph * (0.85 / out_degree)), {}

    def check():
        agree(layer.rank, rank)
        np.testing.assert_allclose(change["ours"], change["numpy"], atol=1e-9)

    return Case(
        lambda: change.update(ours=iterate(together, steps)),
        lambda: change.update(numpy=with_numpy(rank, shares, steps)),
        check=check,
        per=steps,
    )
