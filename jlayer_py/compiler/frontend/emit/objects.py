"""The values, beyond numbers and tuples, that lowering can give a variable."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from jlayer_py.compiler.analysis.effects import SELF as SELF
from jlayer_py.compiler.analysis.liveness import Liveness, Names
from jlayer_py.compiler.frontend.emit.values import Cells, Compound, Flag, Home, Num, Single, Value
from jlayer_py.unit.numbers import Record
from jlayer_py.unit.spec import Field, Form, UnitSpec

#: Each piece of memory that an array reads, with what reads it element by element, or with None.
Reads = frozenset[tuple[Home, object]]


class Target(Protocol):
    """Where a jump leads. See `flow.Junction`."""

    @property
    def is_used(self) -> bool: ...

    def jump(self, value: Value = ...) -> NoReturn: ...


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


@dataclass(frozen=True)
class RecordAt(Compound):
    """A live record: a field of a unit."""

    unit: Unit
    field: Field


@dataclass(frozen=True)
class RecordValue(Compound):
    """A record that is not stored, or one array for each member of a record."""

    record: Record
    members: tuple[Value, ...]
    #: For a record that the code made itself, and so may change: which of its constructor calls did.
    identity: object = None


@dataclass(frozen=True)
class Table(Compound):
    """A dict or set, spelt out. A set has no `values`."""

    keys: tuple[Value, ...]
    values: tuple[Value, ...] | None = None


@dataclass(frozen=True)
class Fetched(Compound):
    """Which field layer an array is, and how often it had been assigned from another when it was fetched."""

    store: StoreRef
    path: str
    stamp: Num

    @property
    def is_per_link(self) -> bool:
        spec = self.store.spec.fields[self.path.partition(".")[0]]
        return bool(spec.per) or spec.form is Form.LINKS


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
    identity: object = None
    #: For a list, Python's type at each depth (list, tuple or ndarray), unless they are all lists.
    nesting: tuple[type, ...] = ()
    numpy: Flag = True
    read_only: Flag = False
    renews: Flag = False
    #: For a list of several types of number, the flags of each element. See `elements.py`.
    tags: Cells | None = None
    fetched: Fetched | None = None


@dataclass(frozen=True, eq=False)
class View(Single):
    """An array whose elements are worked out where they are needed.

    `get` takes one index for each axis or, if `flat`, also a single index into all the elements. `sample`
    is like an element, or None if they are not numbers.
    """

    shape: tuple[Num, ...]
    sample: Num | None
    get: Callable[[tuple[Num, ...]], Value]
    put: Callable[[tuple[Num, ...], Value], None] | None = None
    reads: Reads = frozenset()
    flat: bool = False
    role: str = "array"
    label: str = "array"
    #: For a new list, what made it: an AST node, or some words.
    maker: object = None
    nesting: tuple[type, ...] = ()
    #: Temporary memory that has to stay as it is while a variable holds this view.
    sources: tuple[Value, ...] = ()
    numpy: Flag = True
    read_only: Flag = False
    renews: Flag = False
    fetched: Fetched | None = None
    #: For a list of arrays that lie elsewhere: the array at an index.
    row: Callable[[Num], Value] | None = None
    #: If Python may share this memory where we copy it: why neither may be written once it is kept.
    shared: str | None = None
    #: For links to units or records: the live numbers that they have under a name, given whether to write.
    member: "Callable[[str, bool], View | None] | None" = None
    #: For any links: the units at their other end.
    partners: "Callable[[], View] | None" = None


Array = Stored | View


@dataclass(frozen=True, eq=False)
class Series(Single):
    """What `range`, `zip`, `enumerate` and `reversed` give: `get(i)` for i from `start` up to `stop`."""

    start: Num
    stop: Num
    get: Callable[[Num], Value]
    #: What it draws on, which has to stay as it is while a loop runs.
    sources: tuple[Value, ...] = ()
    reusable: bool = False
    #: Whether taking an item runs the user's code.
    lazy: bool = False


@dataclass(frozen=True)
class Slice(Single):
    start: Value
    stop: Value
    step: Value


@dataclass(frozen=True)
class Text(Single):
    """An f-string: constant strings, and (value, conversion, format) for the rest."""

    parts: tuple[Value, ...]


@dataclass(frozen=True)
class Rng(Compound):
    """A NumPy `Generator`, as the address of its C struct and the `id` of its bit generator."""

    state: Num
    owner: Num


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

    @property
    def is_lasting(self) -> bool:
        """Whether it rests only on the kernel's inputs, and so means the same on every path."""
        return self.identity is not None or (self.order is None and self.rng is None)


@dataclass(frozen=True)
class Outside(Single):
    """A plain object or dict, whose parts the launcher fetches."""

    variable: str


@dataclass(frozen=True)
class Helper(Single):
    """A Python function. `variable` is None for those of the library, which need no guards."""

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
    node: ast.FunctionDef | ast.Lambda | None = None
    #: Where `return`, and the `break` and `continue` of each open loop, lead.
    returns: list[Target] = field(default_factory=list)
    loops: list[tuple[Target, Target]] = field(default_factory=list)
    first_argument: Value | None = None
    #: How deep in loops the call was made.
    depth: int = 0

    @property
    def in_library(self) -> bool:
        return self.helper.variable is None


@dataclass(frozen=True, eq=False)
class Closure(Single):
    """A lambda or nested function."""

    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Value]

    @property
    def sources(self) -> tuple[Value, ...]:
        return tuple(self.defaults.values())


@dataclass(frozen=True, eq=False)
class Comprehension(Single):
    """A generator expression, with its first iterable already evaluated."""

    node: ast.GeneratorExp | ast.ListComp
    scope: Scope
    first: Value

    @property
    def sources(self) -> tuple[Value, ...]:
        return (self.first,)


@dataclass(frozen=True)
class Bound(Compound):
    """A method with its receiver."""

    function: Value
    receiver: Value


@dataclass(frozen=True)
class Builtin(Single):
    """A function that the compiler implements: `lower(fn, *args, **keywords)`."""

    lower: Callable[..., Value]
    name: str


@dataclass(frozen=True)
class Super(Single):
    receiver: Value
    after: type


@dataclass(frozen=True)
class Either(Compound):
    """A number or an array, as `total` is after `total = 0` and a loop that may add vectors to it."""

    is_number: Num
    number: Num
    array: Stored


@dataclass(frozen=True)
class Choice(Compound):
    """One of several layers, whose fields lie in different memory: `options[index]`."""

    index: Num
    options: tuple[LayerRef, ...]


@dataclass(frozen=True, eq=False)
class Keywords(Single):
    """The `**keywords` of a call, which can only be passed on."""

    values: dict[str, Value]


#: Stands for the caller of the function that a kernel starts with.
OUTERMOST = Scope(Helper(None), frozenset(), Liveness())
#: Where a variable is kept: its scope and its name. A name with a space in it is the compiler's own.
Key = tuple[Scope, str]
Env = dict[Key, Value]
