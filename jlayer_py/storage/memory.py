"""What memory the arrays need: not more than the machine has, and writable."""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np


@functools.cache
def memory_limit() -> int:
    """The bytes of memory that this process may use: the machine's, or its container's if that is less."""
    limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**40
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limit = min(limit, int(text))
    return limit


def writable(state: dict[str, Any]) -> dict[str, Any]:
    """Unpickled `state`, with a copy of each array that arrived in a read-only or unaligned buffer."""
    return {
        name: np.require(value, requirements=["C", "A", "W"]) if isinstance(value, np.ndarray) else value
        for name, value in state.items()
    }


def require_memory(size: float, what: str) -> None:
    """Raise `MemoryError` if `size` bytes for `what` cannot fit."""
    if size > memory_limit():
        raise MemoryError(
            f"{what} would need {size / 1e9:,.1f} GB, but this machine has {memory_limit() / 1e9:,.1f} GB"
        )
