"""One call of a kernel, cut into chunks that threads claim."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

from jlayer_py.compiler import threads
from jlayer_py.compiler.vocabulary import FUEL

#: A window is this many times as long as its margin, and no shorter than this many bytes of all snapshots.
_WINDOW_MARGINS, _WINDOW_BYTES = 16, 1 << 18


class Cancelled(Exception):
    """An earlier unit has failed on another thread."""


def parts_to_copy(count: int, chunk: int, reach: int) -> list[tuple[int, int]]:
    """The units whose snapshot a stencil needs, when each inner chunk copies itself into a window.

    They are the margins between chunks, and all of the first and last chunks, where a grid wraps.
    """
    last = max(count - reach, 0) // chunk * chunk
    margins = [(edge - reach, edge + reach) for edge in range(2 * chunk, last, chunk)]
    return [(0, min(chunk + reach, count)), *margins, (max(last - reach, 0), count)]


class Team:
    """`words` is what kernels see: the next unit, the size of a chunk, then the address of each snapshot.

    `limit` is the turn of the earliest unit that has failed.
    """

    def __init__(self, size: int, count: int, chunks: int, reach: int, snapshots: list[list[int]]) -> None:
        """Take the snapshots, each given as target, source, length and bytes of an element."""
        chunk = -(-count // (size * chunks if size > 1 else 1)) or 1
        if reach:
            chunk = max(_WINDOW_MARGINS * reach, _WINDOW_BYTES // sum(width for *_, width in snapshots))
        parts = parts_to_copy(count, chunk, reach) if reach else None
        copies = [
            (target + start * width, source + start * width, (stop - start) * width)
            for target, source, length, width in snapshots
            for start, stop in parts or [(0, length)]
        ]
        threads.copy_memory(copies, 1 if reach else size)
        self.words = (ctypes.c_int64 * (2 + len(snapshots)))(0, chunk, *(target for target, *_ in snapshots))
        self.size, self.count, self.limit = size, count, count

    def stop(self, turn: int = -1) -> None:
        self.words[0], self.limit = self.count, min(self.limit, turn)

    def run(self, call: Callable[..., int], frame: int) -> int:
        """Run the kernel, and return about how many nanoseconds one thread would have needed."""
        errors: list[BaseException] = []
        times: list[int] = []

        def work() -> None:
            notes: list[Any] = [self]
            start = time.perf_counter_ns()
            if call(frame, notes, ctypes.addressof(self.words), FUEL) < 0 and not isinstance(
                notes[-1], Cancelled
            ):
                errors.append(notes[-1])
                self.stop(getattr(notes[-1], "_jl_turn", -1))
            times.append(time.perf_counter_ns() - start)

        threads.share(work, self.size, self.stop)
        if errors:
            raise min(errors, key=lambda error: getattr(error, "_jl_turn", -1))
        return max(times) * self.size
