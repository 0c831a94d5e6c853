"""The values, beyond numbers and tuples, that lowering can give a variable."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jlayer_py.compiler.emit.values import Cells, Compound, Flag, Home, Num
from jlayer_py.compiler.liveness import Liveness, Names
from jlayer_py.unit.numbers import Record
from jlayer_py.unit.spec import Field, UnitSpec

#: The `owner` of the unit that a sweep is running, and of everything stored in it.
SELF = "self"


@dataclass(eq=False)
class StoreRef:
    """A store, as the launcher variable that holds it. Different refs are different stores."""

    variable: str
    spec: UnitSpec
    ndim: int


@dataclass(frozen=True)
class Unit(Compound):
    """A unit. It is `past` if a synchronous call reached it through links."""

    store: StoreRef
    index: Num
    owner: str | None = None
    past: bool = False
    #: The code of the index of a unit that a later link leads to, if that is worth prefetching.
    ahead: str | None = None


@dataclass(frozen=True)
class RecordAt(Compound):
    """A live record: a field of a unit."""

    unit: Unit
    field: Field


@dataclass(frozen=True)
class RecordValue(Compound):
    """A record that is not stored, or one array for each member of a record."""

    record: Record
    members: tuple[Any, ...]
    #: For a record that the code made itself, and so may change: which of its constructor calls did.
    identity: Any = None


@dataclass(frozen=True)
class Table(Compound):
    """A dict or set, spelt out. A set has no `values`."""

    keys: tuple[Any, ...]
    values: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Fetched(Compound):
    """Which field layer an array is, and how often it had been assigned from another when it was fetched."""

    store: StoreRef
    path: str
    stamp: Num


@dataclass(frozen=True)
class Stored(Compound):
    """An array in memory. Without `strides` it is contiguous.

    `role` is "array", "list", or "live" for a vector or field, whose slices are copies. `identity` is the
    launcher variable of the outside array that this is part of, or a set of them where paths have met.

    `numpy` is false if it, and what is computed from it, read as Python numbers. So among the live arrays it
    tells a layer's field from a unit's vector. A `read_only` array that `renews` gives a new one for `+=`.
    """

    cells: Cells
    offset: Num
    shape: tuple[Num, ...]
    strides: tuple[Num, ...] | None = None
    role: str = "array"
    label: str = "array"
    owner: str | None = None
    identity: Any = None
    #: For a row of the unit being run, the links that it belongs to, which say where later rows are.
    ahead: Any = None
    #: For a list, Python's type at each depth (list, tuple or ndarray), unless they are all lists.
    nesting: tuple[type, ...] = ()
    numpy: Flag = True
    read_only: Flag = False
    renews: Flag = False
    #: For a list of several types of number, the flags of each element. See `elements.py`.
    tags: Cells | None = None
    fetched: Fetched | None = None


@dataclass(frozen=True, eq=False)
class View:
    """An array whose elements are worked out where they are needed.

    `get` takes one index for each axis or, if `flat`, also a single index into all the elements. `sample`
    is like an element, or None if they are not numbers. `reads` pairs each home that is read with the
    array that reads it element by element, or with None.
    """

    shape: tuple[Num, ...]
    sample: Num | None
    get: Callable[[tuple[Num, ...]], Any]
    put: Callable[[tuple[Num, ...], Any], None] | None = None
    reads: frozenset[tuple[Home, Any]] = frozenset()
    flat: bool = False
    role: str = "array"
    #: A name for messages or, for a new list, the AST node that made it.
    label: Any = "array"
    nesting: tuple[type, ...] = ()
    #: Temporary memory that has to stay as it is while a variable holds this view.
    sources: tuple[Any, ...] = ()
    numpy: Flag = True
    read_only: Flag = False
    renews: Flag = False
    fetched: Fetched | None = None
    #: For a list of arrays that lie elsewhere: the array at an index.
    row: Callable[[Num], Any] | None = None
    #: If Python may share this memory where we copy it: why neither may be written once it is kept.
    shared: str | None = None


Array = Stored | View


@dataclass(frozen=True, eq=False)
class Series:
    """What `range`, `zip`, `enumerate` and `reversed` give: `get(i)` for i from `start` up to `stop`."""

    start: Num
    stop: Num
    get: Callable[[Num], Any]
    #: What it draws on, which has to stay as it is while a loop runs.
    sources: tuple[Any, ...] = ()
    reusable: bool = False
    #: Whether taking an item runs the user's code.
    lazy: bool = False


@dataclass(frozen=True)
class Slice:
    start: Any
    stop: Any
    step: Any


@dataclass(frozen=True)
class Text:
    """An f-string: constant strings, and (value, conversion, format) for the rest."""

    parts: tuple[Any, ...]


@dataclass(frozen=True)
class Rng(Compound):
    """A NumPy `Generator`, as the address of its bit generator."""

    state: Num


@dataclass(frozen=True)
class LayerRef(Compound):
    """A layer or selection. See `Span`."""

    store: StoreRef
    shape: tuple[Num, ...]
    order: Cells | None = None
    distinct: bool = True
    rng: Rng | None = None
    synchronous: bool = False
    identity: str | None = None


@dataclass(frozen=True)
class Outside:
    """A plain object or dict, whose parts the launcher fetches."""

    variable: str


@dataclass(frozen=True)
class Helper:
    """A Python function. `variable` is None for those of the prelude, which need no guards."""

    function: Any
    variable: str | None = None


@dataclass(eq=False)
class Scope:
    """The variables of one inlined call, or of one comprehension."""

    helper: Helper
    names: Names
    live: Liveness
    parent: "Scope | None" = None
    caller: "Scope | None" = None
    node: Any = None
    #: Where `return`, and the `break` and `continue` of each open loop, lead.
    returns: Any = None
    loops: list[Any] = field(default_factory=list)
    first_argument: Any = None
    #: How deep in loops the call was made.
    depth: int = 0

    @property
    def in_prelude(self) -> bool:
        return self.helper.variable is None


@dataclass(frozen=True, eq=False)
class Closure:
    """A lambda or nested function."""

    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Any]

    @property
    def sources(self) -> tuple[Any, ...]:
        return tuple(self.defaults.values())


@dataclass(frozen=True, eq=False)
class Comprehension:
    """A generator expression, with its first iterable already evaluated."""

    node: ast.GeneratorExp | ast.ListComp
    scope: Scope
    first: Any

    @property
    def sources(self) -> tuple[Any, ...]:
        return (self.first,)


@dataclass(frozen=True)
class Bound(Compound):
    """A method with its receiver."""

    function: Any
    receiver: Any


@dataclass(frozen=True)
class Builtin:
    """A function that the compiler implements: `lower(fn, *args, **keywords)`."""

    lower: Callable[..., Any]
    name: str


@dataclass(frozen=True)
class Super:
    receiver: Any
    after: type
