"""What generated source, the intrinsics that it calls and the host that it calls back agree on."""

import ctypes

# A kernel takes `(frame, notes, team, fuel)`.
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object, ctypes.c_int64, ctypes.c_int64)

# Requests to the host. A request of zero or more is the number of a `Site`.
POLL, RESERVE, START, WAKE, FAILED, RAISE = range(-1, -7, -1)

# Loop iterations between two chances for Python to handle Ctrl-C.
FUEL = 1 << 22

# The alias group of the frame and of the link tables, which no kernel writes.
FRAME_GROUP = 1

# The functions that vectorise, but are costly.
POLYNOMIALS = ("exp", "tanh", "log", "log2", "log10", "log1p", "sin", "cos", "pow")
UNARY_INSTRUCTIONS = ("sqrt", "fabs", "floor", "ceil", "trunc", "rint")
UNARY_C = tuple("tan asin acos atan sinh cosh asinh acosh atanh expm1 exp2 cbrt".split())
UNARY_C += ("erf", "erfc", "tgamma", "lgamma")
BINARY_C = ("atan2", "hypot", "nextafter")

# Names that a generated variable must not take.
RESERVED = frozenset(
    """kernel frame notes team fuel range min max abs inf nan cells array_cells stack address copy_bytes
    fetch_add select add_overflows sub_overflows mul_overflows narrow zero32 add32 add_wrapping
    sub_wrapping add_regrouped quotient remainder outside block_end from_bool to_float to_int to_bits
    from_bits ask reserve in_bits prefetch call_kernel loop_hint call_int call_float
    sin_near cos_near pow_near pcg_doubles copysign minimum maximum""".split()
).union(POLYNOMIALS, UNARY_INSTRUCTIONS, UNARY_C, BINARY_C)
