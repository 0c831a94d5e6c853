"""What the front end has found so far, in all the kernels of one plan."""

from dataclasses import dataclass, field

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit.objects import StoreRef
from jlayer_py.compiler.frontend.emit.values import Value


@dataclass
class Findings:
    """Strings here are variables or expressions of the launcher."""

    #: The AST nodes of lists that turned out to hold several types of number, with the widest kind.
    mixed_lists: dict[object, type]
    #: Whether bools from outside count as constants, and whether there are any.
    pins_flags: bool
    #: Whether the launcher makes a program's selections by masks from outside, and those masks.
    selects_first: bool = True
    masks: dict[str, None] = field(default_factory=dict)
    has_flags: bool = False
    of_program: bool = False

    stores: dict[str, StoreRef] = field(default_factory=dict)
    #: The span that has this many units along its first axis, and the span that this many are a part of.
    spans: dict[str | None, str] = field(default_factory=dict)
    parts: dict[ir.Expr, str] = field(default_factory=dict)
    #: The `Links` of each connected field, by its store and name.
    links: dict[tuple[StoreRef, str], object] = field(default_factory=dict)
    #: The fields that a view from outside leads to, and those that a kernel assigns.
    viewed: set[object] = field(default_factory=set)
    assigned: set[object] = field(default_factory=set)

    #: Each array from outside as a program has it, and the variable of each list of several types.
    arrays: dict[str, Value] = field(default_factory=dict)
    tagged_lists: dict[Value, str] = field(default_factory=dict)
    #: The outside arrays that the launcher copies, and those that a kernel writes.
    copied: dict[str, None] = field(default_factory=dict)
    written: dict[str, None] = field(default_factory=dict)
    #: The numbers that stand for arrays without axes.
    without_axes: set[str] = field(default_factory=set)

    #: Whether the code has made an array without axes, which is held as a number too.
    has_boxed: bool = False
    #: Whether it has called `np.where` on numbers, which gives such an array too.
    has_chosen: bool = False
    #: Whether it has met an array that is not in C order. What NumPy computes from one is not either.
    has_transposed: bool = False
    #: Whether any array or number from outside is unsigned.
    has_unsigned: bool = False
    #: Whether any number from outside is of an `IntFlag`, whose `~` keeps to its members.
    has_bit_sets: bool = False
