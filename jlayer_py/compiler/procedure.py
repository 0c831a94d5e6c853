"""A kernel in the making: what the front end and the passes both add to, besides its statements."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.guards import Guards
from jlayer_py.compiler.runtime.kernel import Kernel, Site
from jlayer_py.compiler.runtime.protocol import RESERVE

#: The alias class of the stack memory that the compiler uses for itself.
PRIVATE = ir.READ_ONLY + 1


@dataclass(frozen=True)
class Input:
    """A word of the frame. `source` is Python for the launcher or, if `passed`, what the caller supplies.

    If it `is_object`, the word is the `id` of what the source gives: for a pointer, that of an `ndarray`.
    """

    source: str | ir.Expr
    type: ir.Type = ir.INT
    passed: bool = False
    is_object: bool = False

    def as_word(self) -> "Input":
        """The same word, for a kernel that only hands it on."""
        return Input(
            self.source, self.type if isinstance(self.type, ir.Scalar) else ir.INT, is_object=self.is_object
        )

    def unpacked(self, word: ir.Expr) -> ir.Expr:
        if self.is_object and isinstance(self.type, ir.Pointer):
            # In NumPy's C API, an array's data pointer follows the object's header.
            word = ir.load(ir.convert(word, ir.WORDS), object.__basicsize__ // 8)
        if self.type is ir.BOOL:
            return word.ne(0)
        return ir.from_bits(word) if self.type is ir.FLOAT else ir.convert(word, self.type)


@dataclass(frozen=True)
class Snapshot:
    """`old` points to a column as it was before a synchronous call. Nothing assigns it until the passes."""

    live: ir.Expr
    old: ir.Var
    #: Python for the launcher that gives an array to copy it into.
    spare: str
    #: Whether the call writes the column at all, and whether it writes other units' elements.
    changes: bool
    changes_others: bool
    #: How many elements each unit has, if that is fixed. The links through which a unit itself reads them,
    #: unless it goes further.
    size: int | None = None
    roads: frozenset[str] | None = None

    @property
    def unit_bytes(self) -> int:
        assert isinstance(self.old.type, ir.Pointer)
        return self.old.type.element_bits // 8 * (self.size or 1)


@dataclass
class Sweep:
    """The facts about a kernel's loop over units. `store` is the launcher's variable for the layer's."""

    store: str
    count: ir.Expr
    #: Whether it runs the whole layer in row-major order, so that a unit's index is its turn.
    in_order: bool
    #: The index in its store of the unit being run.
    unit: ir.Expr
    #: The loads that are within bounds for every unit, whatever path it takes.
    own_loads: set[ir.Expr] = field(default_factory=set)
    snapshots: list[Snapshot] = field(default_factory=list)
    #: The layer's own columns, each with the number of elements that a unit has in it.
    own_columns: dict[ir.Expr, int] = field(default_factory=dict)
    #: Why the order of units matters, and why they must keep to one thread, if that is so.
    order_matters: str | None = None
    conflict: str | None = None
    #: The launcher's variable for the span, if there is one.
    span: str | None = None
    #: If order matters only within parts of the layer: the launcher's `selections.Proof`, and its edges.
    proof: str | None = None
    edges: ir.Expr | None = None
    #: The number of units in each of those parts, if they all have the same.
    part_size: ir.Expr | None = None
    #: The names of the stencils that are read from a copy with margins.
    with_halo: set[str] = field(default_factory=set)
    #: Whether a unit writes through its links.
    writes_others: bool = False
    #: What `explain` says of lanes, and the number of units that they take at a time.
    lanes: str = "no, because order matters"
    grain: ir.Operand = 1
    #: Whether each unit hands its result to Python.
    sends_results: bool = False


class Procedure(ir.Builder):
    def __init__(self, name: str, guards: Guards) -> None:
        super().__init__()
        self.title, self.guards = name, guards
        self.inputs: dict[Input, ir.Var] = {}
        #: The least and greatest values of some integer variables.
        self.bounds: dict[ir.Var, tuple[int, int]] = {}
        self.sites: list[Site] = []
        self.sweep: Sweep | None = None
        #: Whether any loop inside a unit is meant for SIMD.
        self.along = False
        self.wirings: dict[ir.Wiring, None] = {}
        #: The layer calls of a program. Each has its inputs that are `passed`, in the order of `call_layer`.
        self.callees: list[tuple[Procedure, list[Input]]] = []

    @functools.cached_property
    def kernel(self) -> Kernel:
        return Kernel(self.title, self.sites, self.sweep is not None)

    def read_input(self, hint: str, spec: Input, bounds: tuple[int, int] | None = None) -> ir.Var:
        if spec not in self.inputs:
            self.inputs[spec] = self.name(hint, spec.type)
        if bounds:
            self.bounds.setdefault(self.inputs[spec], bounds)
        return self.inputs[spec]

    def size_input(self, hint: str, source: str) -> ir.Var:
        return self.read_input(hint, Input(source), (0, ir.MAX_LENGTH))

    def array_input(self, hint: str, array: str, element: str) -> ir.Var:
        """The memory of the `ndarray` that a launcher expression gives."""
        return self.read_input(hint, Input(self.guards.fetch(array), ir.Pointer(element), is_object=True))

    def fixed_input(self, kernel: Kernel, name: str, kind: ir.Type = ir.INT) -> ir.Var:
        """An input that holds an attribute of a kernel."""
        source = f"{self.guards.constant(kernel)}.{name}"
        self.guards.fixed.add(source)
        return self.read_input(name, Input(source, kind))

    def ask(self, request: int, *details: ir.Operand, turn: ir.Operand = 0, unit: ir.Operand = -1) -> ir.Expr:
        return ir.op("ask", request, *((turn, unit) if self.sweep else ()), *details)

    def stop_if(self, failed: ir.Operand) -> None:
        """Pass on a failure that Python has recorded."""
        with self.if_(failed):
            self.add(ir.Return(ir.expr(-1)))

    def private_stack(self, hint: str, count: int, element: str) -> ir.Var:
        # One more cache line keeps arrays that are filled side by side out of each other's cache sets.
        count += 64 // np.dtype(element).itemsize
        return self.variable(hint, ir.op("stack", count, gives=ir.Pointer(element)))

    def reserve(
        self, top: ir.Draft, size: ir.Expr, words: int, busy: Sequence[ir.Expr] = (), **place: ir.Operand
    ) -> ir.Expr:
        """The address of `size` bytes that belong to this place in the code, and start at none of `busy`.

        Up to so many `words` lie on the stack, in rooms that are set up in `top`. More come from Python,
        which keeps them for the next time. A room starts with the address and the size that it offers.
        """
        with self.into(top):
            rooms = [self.private_stack("room", words, "int64") for _ in range(len(busy) + 1)]
            for room in rooms:
                self.store(room, 0, ir.address(room) + 64, PRIVATE)
                self.store(room, 1, 8 * words, PRIVATE)
        room = rooms[0]
        for other in rooms[1:]:
            taken = ir.any_in_turn(*(ir.load(room, 0, PRIVATE).eq(ir.address(pointer)) for pointer in busy))
            room = self.variable("room", ir.select(taken, other, room))
        with self.if_(size > ir.load(room, 1, PRIVATE)):
            start = self.variable("start", self.ask(RESERVE, ir.address(room), size, **place))
            self.stop_if(start < 0)
            self.store(room, 0, start, PRIVATE)
            self.store(room, 1, size, PRIVATE)
        return self.variable("start", ir.load(room, 0, PRIVATE))
