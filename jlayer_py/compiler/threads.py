"""Running a kernel on several threads."""

import concurrent.futures
import ctypes
import operator
import os
from collections.abc import Callable

_PIECE = 1 << 21

_cap: int | None = None
_pool: concurrent.futures.ThreadPoolExecutor | None = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads for a layer call. None restores the default, one for each core."""
    global _cap
    if count is not None and (isinstance(count, bool) or not hasattr(count, "__index__")):
        raise TypeError(f"the number of threads must be an integer, got {count!r}")
    if count is not None and count < 1:
        raise ValueError(f"the number of threads must be at least 1, got {count}")
    _cap = None if count is None else operator.index(count)


def get_num_threads() -> int:
    """The most threads that a layer call will use."""
    return min(_cap or cores(), cores())


def _forget_pool() -> None:
    global _pool
    _pool = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def copy_memory(copies: list[tuple[int, int, int]], threads: int) -> None:
    """Copy each (target, source, length), sharing the work if there is enough."""
    pieces = [
        (target + at, source + at, min(_PIECE, length - at))
        for target, source, length in copies
        for at in range(0, length, _PIECE)
    ]
    remaining = iter(pieces)

    def work() -> None:
        for piece in remaining:
            ctypes.memmove(*piece)

    if sum(length for _, _, length in copies) >= 2 * _PIECE and threads > 1:
        share(work, threads, pieces.clear)
    else:
        work()


def share(work: Callable[[], None], threads: int, stop: Callable[[], None]) -> None:
    """Call `work` on this thread and on up to `threads - 1` others, and return when all are done.

    If this thread is interrupted, `stop` must make the others finish soon.
    """
    global _pool
    pool = _pool = _pool or concurrent.futures.ThreadPoolExecutor(cores(), "jlayer")
    helpers: list[concurrent.futures.Future[None]] = []
    try:
        helpers += (pool.submit(work) for _ in range(threads - 1))
    except RuntimeError:  # the interpreter is exiting, and starts no more threads
        pass
    try:
        work()
        for helper in helpers:
            helper.cancel() or helper.result()
    except BaseException:
        stop()
        # The others use memory that the caller is about to free, so not even Ctrl-C may cut this short.
        while not all(helper.cancel() or helper.done() for helper in helpers):
            try:
                concurrent.futures.wait(helpers, timeout=0.01)
            except KeyboardInterrupt:
                continue
        raise
