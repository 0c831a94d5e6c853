"""Locks that survive `fork`."""

import os
import threading


def fork_safe_lock() -> "threading.RLock":
    """A lock that `fork` waits for. A child would otherwise wait for ever for a thread that it lacks."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
