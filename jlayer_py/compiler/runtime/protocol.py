"""What kernels and the Python that calls them agree on."""

import ctypes

#: A kernel's C signature. See `ir.PARAMETERS`.
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object, ctypes.c_int64, ctypes.c_int64)

# What a kernel can `ask`. A request of zero or more is the number of a `Site`.
POLL, RESERVE, START, SAVE_GENERATOR, RESTORE_GENERATOR = range(-1, -6, -1)
# What the pool's own kernels can ask.
WAKE, FAILED, RAISE = range(-6, -9, -1)

#: Loop iterations between two chances for Python to handle Ctrl-C.
FUEL = 1 << 22
