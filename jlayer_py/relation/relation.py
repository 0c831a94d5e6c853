"""`Relation` and the built-in relations."""

import operator
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from jlayer_py.relation.algebra import Both, Not, Rule
from jlayer_py.relation.chance import Randomly
from jlayer_py.relation.graphs import is_graph
from jlayer_py.relation.grid import Full, Neighbors, Same
from jlayer_py.relation.matrices import Listed, dense_matrix, is_sparse
from jlayer_py.relation.points import Within
from jlayer_py.relation.predicate import Predicate
from jlayer_py.relation.replicas import Replicated
from jlayer_py.relation.stencils import Stenciled
from jlayer_py.tables import is_table


class Relation:
    """Says which units x get a link to which sources y. Combine relations with `&`, `|`, `-`, `~` and `.T`.

    Parameters
    ----------
    relation
        A function `f(x, y)` of two index tuples; an object with `contains(x, y)`; a networkx graph, where
        an edge u -> v makes v read u; or a dense or sparse matrix, where a non-zero `A[x, y]` makes x read y.
    """

    _rule: Rule
    __array_ufunc__ = None  # makes `matrix & relation` come here
    __pandas_priority__ = 5000  # and `frame & relation`

    def __init__(self, relation: Any = None) -> None:
        if relation is not None or not hasattr(self, "contains"):
            self._rule = rule_of(relation)

    def __and__(self, other: Any) -> "Relation":
        return Relation(Both(_combinable(self), _combinable(other), union=False))

    def __or__(self, other: Any) -> "Relation":
        return Relation(Both(_combinable(self), _combinable(other), union=True))

    __rand__, __ror__ = __and__, __or__

    def __sub__(self, other: Any) -> "Relation":
        return self & Not(_combinable(other))

    def __rsub__(self, other: Any) -> "Relation":
        return Relation(rule_of(other)) - self

    def __invert__(self) -> "Relation":
        return Relation(Not(_combinable(self)))

    @property
    def T(self) -> "Relation":
        """The relation with x and y exchanged."""
        return Relation(_combinable(self).transposed())

    def __bool__(self) -> bool:
        raise TypeError("combine relations with &, | and ~, not with and, or and not")

    def __repr__(self) -> str:
        return f"Relation({rule_of(self)!r})"


def rule_of(relation: Any) -> Rule:
    if isinstance(relation, Rule):
        return relation
    if is_graph(relation) or is_sparse(relation) or is_table(relation):
        return Listed(relation)
    if callable(getattr(relation, "contains", None)) and not isinstance(relation, type):
        return Predicate(relation.contains)
    if isinstance(relation, Relation):
        return relation._rule
    if isinstance(relation, list | tuple) or (hasattr(relation, "__array__") and not callable(relation)):
        return Listed(dense_matrix(relation))
    if isinstance(relation, FunctionType) and relation in _EXAMPLES:
        name = relation.__name__
        raise TypeError(f"{name} makes a relation. Call it, as in {name}({_EXAMPLES[relation]})")
    if callable(relation) and not isinstance(relation, type):
        return Predicate(relation)
    raise TypeError(
        "expected a relation (others, neighbors(...), a function of two indices, an object with contains, "
        f"a graph or a matrix), got {relation!r}"
    )


def _combinable(relation: Any) -> Rule:
    rule = rule_of(relation)
    if rule.mode:
        raise TypeError(
            f"{rule!r} lists links and is not a set of pairs, so it does not combine by &, |, -, ~ or .T. "
            "Change its footprint instead, or use neighbors()."
        )
    return rule


def neighbors(*, diagonal: bool, radius: int = 1, wrap: bool | Sequence[bool] = False) -> Relation:
    """Grid neighbours in any dimension: never the unit itself, and never one twice.

    A unit lists them in row-major order of their offsets, at a wrapped edge as anywhere else.

    Parameters
    ----------
    diagonal
        True takes the box around the unit (8 neighbours in a plane). False takes the units within `radius`
        steps along the axes (4 neighbours).
    radius
        How many steps away a neighbour may be.
    wrap
        Join opposite edges, making a ring or a torus. One flag for each axis, as in `(False, True)`, joins
        only some.
    """
    flags: Any = tuple(wrap) if isinstance(wrap, list | tuple | np.ndarray) else None
    for name, flag in (("diagonal", diagonal), *(("wrap", flag) for flag in flags or [wrap])):
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {flag!r}")
    if isinstance(radius, bool) or not hasattr(radius, "__index__"):
        raise TypeError(f"radius must be an integer, got {radius!r}")
    if radius < 1:
        raise ValueError(f"radius must be at least 1, got {radius}")
    wraps = tuple(map(bool, flags)) if flags else bool(wrap)
    return Relation(Neighbors(bool(diagonal), operator.index(radius), wraps))


def stencil(footprint: Any, mode: str) -> Relation:
    """One link for each non-zero entry of `footprint`, in row-major order, at every unit.

    The links read what `scipy.ndimage.correlate` would. They lead to numbers in a layer of the same shape,
    and near an edge several can lead to one source. A stencil does not combine with other relations.

    Parameters
    ----------
    footprint
        An array with as many axes as the layer. The unit sits at index `length // 2` along each.
    mode
        What lies beyond an edge. "wrap": the opposite edge. "nearest": the edge itself. "reflect": the
        grid's mirror image. "constant": zeros, and no link can then be written through.
    """
    return Relation(Stenciled(footprint, mode))


def replicated(relation: Any) -> Relation:
    """Independent copies along the first axis: x reads y if `x[0] == y[0]` and `relation(x[1:], y[1:])`.

    Its `per=` vectors and associated cells also take a stack with a matrix for each copy, or one matrix
    for them all.
    """
    return Relation(Replicated(rule_of(relation)))


full = Relation(Full())
full.__doc__ = "Every pair: each unit reads every source, itself included."
same = Relation(Same())
same.__doc__ = "x == y: each unit reads the source at its own index."
others = ~same
others.__doc__ = "x != y: each unit reads every source but the one at its own index."


def randomly(p: float | None = None, *, k: int | None = None, among: Any = full, rng: Any = None) -> Relation:
    """Each pair with probability `p`, or exactly `k` different sources for each unit.

    The same object always gives the same pairs between layers of the same shapes.

    Parameters
    ----------
    among
        The relation whose pairs may be drawn. Pass `others` to keep a unit from reading itself.
    rng
        A seed or a `numpy.random.Generator`, which is drawn from once, here.
    """
    return Relation(Randomly(p, k, _combinable(among), rng))


def within(radius: float, points: Any, source_points: Any = None, *, period: Any = None) -> Relation:
    """The pairs whose points are at most `radius` apart. The points are read at each `connect`.

    Parameters
    ----------
    points
        An array, field, table or dict with a point for each unit. Coordinates lie along the last axis.
    source_points
        The same for the sources. Without it they have the units' points, and no unit reads itself.
    period
        The size of a space that wraps round: one number, or one for each coordinate, with `math.inf` for
        those that do not wrap.
    """
    return Relation(Within(radius, points, source_points, period))


#: Arguments for each function that could be mistaken for a predicate.
_EXAMPLES: dict[object, str] = {
    neighbors: "diagonal=True",
    randomly: "0.1",
    replicated: "others",
    stencil: 'footprint, "wrap"',
    within: "radius, points",
}
