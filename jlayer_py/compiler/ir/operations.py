"""The operations of the IR: what each takes and gives, and whether it can be moved or dropped."""

import enum
from dataclasses import dataclass
from typing import TypeAlias

from jlayer_py.compiler.ir.types import BOOL, FLOAT, INT, NARROW, Pointer, Scalar, Type


class Effect(enum.Enum):
    NONE = "depends only on its operands"
    TRAP = "stops the process if its divisor is zero, so it must stay after the check for that"
    CHANGE = "changes something, so it runs exactly where it is written"


#: A place in a signature: one type, or any of several.
Allowed: TypeAlias = Type | tuple[Type, ...] | type[Pointer] | type[object]


@dataclass(frozen=True)
class Operation:
    """`gives` is a type, the place of the operand whose type it has, or None if each use states it."""

    takes: tuple[Allowed, ...]
    gives: Type | int | None
    effect: Effect = Effect.NONE
    #: Whether the last two operands must have one type.
    alike: bool = False
    #: Whether any number of further operands may follow.
    more: bool = False
    #: Whether it works across lanes, so that its result need not have those of its operands.
    across: bool = False

    def accepts(self, types: list[Type]) -> bool:
        if len(types) != len(self.takes) and not (self.more and len(types) > len(self.takes)):
            return False
        return all(map(_allows, self.takes, types)) and not (self.alike and types[-1] != types[-2])


def _allows(allowed: Allowed, given: Type) -> bool:
    if isinstance(allowed, type):
        return isinstance(given, allowed)
    return given in allowed if isinstance(allowed, tuple) else given == allowed


_INTEGERS: tuple[Scalar, ...] = (INT, *NARROW.values())
_NUMBERS, _BITS = (*_INTEGERS, FLOAT), (INT, BOOL)

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
#: Functions of floats that are one instruction.
INSTRUCTIONS = dict.fromkeys(("sqrt", "fabs", "floor", "ceil", "trunc", "rint"), 1)
INSTRUCTIONS |= {"copysign": 2, "minimum": 2, "maximum": 2, "fma": 3}
#: Functions of floats that vectorise, but are costly. Those named `_near` hold only for usual arguments.
POLYNOMIALS = dict.fromkeys("exp exp2 expm1 log log2 log10 log1p sinh cosh tanh asinh acosh atanh".split(), 1)
POLYNOMIALS |= dict.fromkeys("sin_near cos_near tan_near asin acos atan cbrt erf".split(), 1)
POLYNOMIALS |= dict.fromkeys(("atan2", "pow_near", "fmod_near"), 2)
#: Functions of floats that call the C library, which stops a loop from vectorising.
C_FUNCTIONS = dict.fromkeys(("sin", "cos", "tan", "erfc", "tgamma", "lgamma"), 1)
C_FUNCTIONS |= dict.fromkeys(("pow", "hypot", "nextafter", "fmod"), 2)

OPERATIONS: dict[str, Operation] = {}


def _add(names: str, operation: Operation) -> None:
    OPERATIONS.update(dict.fromkeys(names.split(), operation))


# On `int`, these three are undefined if they overflow, so a check or a range must rule that out.
_add("+ - *", Operation((_NUMBERS, _NUMBERS), 0, alike=True))
_add("add_overflows sub_overflows mul_overflows", Operation((INT, INT), BOOL))
_add("add_wrapping sub_wrapping mul_wrapping << >> min max", Operation((INT, INT), INT))
# These two round down, as Python's do. A divisor of zero gives some number.
_add("// %", Operation((INT, INT), INT))
# The first two read their operands as unsigned, and the others round towards zero.
_add("quotient remainder signed_quotient signed_remainder", Operation((INT, INT), INT, Effect.TRAP))
# `abs(a / b)`, rounded once however large the integers are. A divisor of zero gives some number.
_add("long_division", Operation((INT, INT), FLOAT))
# `a >= b` on unsigned numbers: whether an index lies outside a length, at either end.
_add("outside", Operation((INT, INT), BOOL))
# A loop's sum that is made with `add_regrouped` groups its terms as `storage/sums.py` does.
_add("/ add_regrouped", Operation((FLOAT, FLOAT), FLOAT))
_add("negative", Operation((FLOAT,), FLOAT))
_add("& | ^", Operation((_BITS, _BITS), 0, alike=True))
_add("not", Operation((BOOL,), BOOL))
_add(" ".join(COMPARISONS), Operation(((*_NUMBERS, BOOL), object), BOOL, alike=True))
# `select` evaluates all of its operands. The others evaluate only the one that they choose.
_add("select branch branch_rarely", Operation((BOOL, object, object), 1, alike=True))
# `convert` keeps the value, or an integer's low bits, and is undefined for a float that no integer holds.
_add("convert", Operation((object,), None))
_add("reinterpret", Operation(((INT, FLOAT),), None))
for _name, _arity in (INSTRUCTIONS | POLYNOMIALS | C_FUNCTIONS).items():
    _add(_name, Operation((FLOAT,) * _arity, FLOAT))

# A Python index made to count from the front, given the length.
_add("wrapped", Operation((INT, INT), INT))
# These three are their first operand, and tell the passes about it. It is an index that jumps about as the
# loop goes on; or that goes down a column of a matrix; or the source of link i of n in a unit's stencil.
_add("scattered strided", Operation((INT,), INT))
# So is this one: a number that is mostly the same for a unit as for the next.
_add("shared", Operation((INT,), INT))
# Which partial sum takes the term that has this number.
_add("part", Operation((INT,), INT))
_add("nearby", Operation((INT, INT, INT), INT))
# How many links a unit has, the number of its first, and the unit at the far end of one. See `Link`.
_add("link_count link_start", Operation((INT,), INT))
_add("link_source", Operation((INT, INT), INT))
# Whether a link leads off the grid. Its source is then the unit itself, so that it is safe to load from.
_add("link_absent", Operation((INT, INT), BOOL))
# The position of a unit along an axis, given the layer's shape.
_add("coordinate", Operation((INT, INT), INT, more=True))

# One half (0 or 1) of the 128 random bits that Philox4x32-10 makes of a counter's low and high words.
_add("philox", Operation((INT, INT, INT), INT))

# The operations above also work lane by lane, if any operand is `Lanes`. Those below make or combine lanes.
# A number in every lane, and `first + lane * step`.
_add("broadcast", Operation(((*_NUMBERS, BOOL),), None, across=True))
_add("ramp", Operation((INT, INT), None, across=True))
# `first + lane * size + at`, as an index into memory that holds all `size` elements for every lane.
_add("interleaved", Operation((INT, INT, INT), None, across=True))
# An index, of which a load or store uses only the lanes that are true. The others load zero.
_add("masked", Operation((INT, BOOL), 0))
_add("any_lane", Operation((BOOL,), BOOL, across=True))
# A bit for each lane, and the place of the lowest bit that is set.
_add("lane_bits", Operation((BOOL,), INT, across=True))
_add("lowest_bit", Operation((INT,), INT))
_add("first_lane least_lane greatest_lane", Operation((INT,), INT, across=True))

# So many elements of memory that last until the kernel returns. Each place in the code has its own.
_add("stack", Operation((INT,), None))
# Copy so many bytes to the first address from the second.
_add("copy_bytes", Operation((INT, INT, INT), INT, Effect.CHANGE))
# Nothing, but LLVM then moves no earlier load of this iteration into a later branch.
_add("anchor", Operation((), INT, Effect.CHANGE))
# Start loading an element into the cache. Any index is safe.
_add("prefetch", Operation((Pointer, INT), INT, Effect.CHANGE))
# Change an element in one step that all threads see in the same order, and give what it held.
_add("fetch_add swap", Operation((Pointer, INT, INT), INT, Effect.CHANGE))
# Put a request, and the numbers that follow it, to the Python object at the start of the frame.
_add("ask", Operation((INT,), INT, Effect.CHANGE, more=True))
# Call the C function at an address.
_add("call", Operation((INT,), None, Effect.CHANGE, more=True))
# The same, for a function that advances the bit generator with this `id`, and changes nothing else.
_add("draw", Operation((INT, INT), None, Effect.CHANGE, more=True))
# Run the layer call that has this number in its program, with this much fuel, on the numbers that follow.
_add("call_layer", Operation((INT, INT), INT, Effect.CHANGE, more=True))
# Call the kernel at an address with this much fuel, on a frame that holds the numbers that follow.
_add("call_kernel", Operation((INT, INT), INT, Effect.CHANGE, more=True))
# `time.perf_counter_ns()`, and letting any other thread have this core.
_add("clock give_way", Operation((), INT, Effect.CHANGE))
