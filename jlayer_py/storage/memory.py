"""What memory the arrays need: not more than the machine has, and writable."""

import functools
import gc
import os
from typing import Any

import numpy as np

_SLURM = ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")


@functools.cache
def memory_limit() -> int:
    """The bytes of memory that this process may use: the machine's, or less if a job scheduler says so."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_RSS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_RSS, psutil.RLIMIT_AS)]
    slurm = {name: int(os.environ.get(f"SLURM_{name}", 0)) for name in _SLURM}
    limits.append(2**20 * (slurm["MEM_PER_NODE"] or slurm["MEM_PER_CPU"] * slurm["CPUS_ON_NODE"]))
    return int(min(limit for limit in limits if limit > 0))


def writable(state: dict[str, Any]) -> dict[str, Any]:
    """Unpickled `state`, with a copy of each array that arrived in a read-only or unaligned buffer."""
    return {
        name: np.require(value, requirements=["C", "A", "W"]) if isinstance(value, np.ndarray) else value
        for name, value in state.items()
    }


class _Cycles:
    """Python frees objects that refer to each other only after it has made many more, whatever their size."""

    MOST_BYTES = 1 << 28

    def __init__(self) -> None:
        self.bytes = 0

    def note(self, size: int) -> None:
        """Count so many bytes that a cycle will hold, and free the dead cycles if there may be many."""
        if self.bytes > self.MOST_BYTES and gc.isenabled():
            gc.collect()
            self.bytes = 0
        self.bytes += size


cycles = _Cycles()


def require_memory(size: float, what: str) -> None:
    """Raise `MemoryError` if `size` bytes for `what` cannot fit."""
    if size > memory_limit():
        raise MemoryError(
            f"{what} would need {size / 1e9:,.1f} GB, but the limit here is {memory_limit() / 1e9:,.1f} GB"
        )
