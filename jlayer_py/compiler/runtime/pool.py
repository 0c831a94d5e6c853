"""How many threads a call may use, and the Python side of sharing it among them."""

import _thread
import functools
import operator
import os
import queue
import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.runtime import cache, sharing
from jlayer_py.compiler.runtime import shared_state as at
from jlayer_py.compiler.runtime.protocol import ENTRY, FAILED, FUEL, RAISE, WAKE

#: Work that takes less gains too little from a second thread to pay for moving its data between caches.
_WORTH_SHARING_NS = 15_000
#: A call is first timed at this many units plus links. From then on, measured time decides.
_FIRST_THRESHOLD = 256
#: So much work justifies compiling the leader.
WORTH_COMPILING = 1 << 18

#: Dask and joblib set this for workers that share a machine. It is read once, as OpenMP reads it, because
#: starting a local cluster also leaves it set in the process that does so.
_OMP_SETTING = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()

_cap: int | None = None


@functools.cache
def cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _wanted() -> int:
    return min(_cap or (_OMP_SETTING.isdecimal() and int(_OMP_SETTING)) or at.MOST_WORKERS, at.MOST_WORKERS)


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads for a layer call.

    None restores the default: one for each core that the process may use, up to `OMP_NUM_THREADS`.
    """
    global _cap
    if count is not None and (isinstance(count, bool) or not hasattr(count, "__index__")):
        raise TypeError(f"the number of threads must be an integer, got {count!r}")
    if count is not None and count < 1:
        raise ValueError(f"the number of threads must be at least 1, got {count}")
    _cap = None if count is None else operator.index(count)
    pool.count_threads()


def get_num_threads() -> int:
    """The most threads that a layer call will use."""
    return min(_wanted(), cores())


class Cancelled(Exception):
    """An earlier unit has failed on another thread."""


@functools.cache
def _entry(write: Callable[[], ir.Body]) -> int:
    return cache.entry_point(write(), "the thread pool")


@functools.cache
def _leader_is_cached() -> bool:
    return cache.is_at_hand(sharing.leader())


class Pool:
    """The process's worker threads and their shared state. It answers the requests of `sharing.py`."""

    def __init__(self) -> None:
        words = np.zeros(at.WORKERS + at.MOST_WORKERS * at.WORKER_WORDS + 8, np.int64)
        self.state = words[-words.ctypes.data % 64 // 8 :]
        self.address = self.state.ctypes.data
        self.frame = struct.pack("qq", id(self), self.address)
        #: The work of the calls that have asked for a leader.
        self.unled = 0
        self.reset()

    def reset(self) -> None:
        """Start without workers, as a forked child must."""
        self.state[:] = 0
        self.state[at.WORTH] = _WORTH_SHARING_NS
        # Counting the cores takes a slow import, so it waits until there is work to share.
        self.state[at.MOST_THREADS] = min(_wanted(), os.cpu_count() or 1)
        #: Each worker sleeps until the entry point of its kernel is put in its queue.
        self.wake_queues: dict[int, queue.SimpleQueue[int]] = {}
        self.lock, self.errors = threading.Lock(), list[BaseException]()

    def count_threads(self) -> None:
        self.state[at.MOST_THREADS] = get_num_threads()

    def new_pace(self) -> np.ndarray:
        pace = np.zeros(at.STATE + 1, np.int64)
        pace[[at.THRESHOLD, at.POOL, at.STATE]] = _FIRST_THRESHOLD, id(self), self.address
        return pace

    def start(self, pace: np.ndarray, kernel: int, work: int) -> None:
        """Give a kernel its leader, unless that must be compiled first and there has been little work."""
        self.unled += work
        if self.unled >= WORTH_COMPILING or _leader_is_cached():
            pace[at.KERNEL] = kernel
            pace[at.LEADER] = _entry(sharing.leader)

    def poll(self, pace: np.ndarray, team: int, turn: int) -> None:
        """A kernel has run for a while: it may have to stop, want help, or be slower than it was."""
        pace[at.THRESHOLD], pace[at.RATE] = min(pace[at.THRESHOLD], _FIRST_THRESHOLD), 0
        self.unled = WORTH_COMPILING
        if 0 <= team - self.address < self.state.nbytes:
            if turn > self.state[at.LIMIT]:
                raise Cancelled
            if self.state[at.JOB] % 2:
                self._wake()

    def __call__(self, notes: list[Any], request: int, frame: int, details: int) -> int:
        if request == WAKE:
            self._wake()
        elif request == FAILED:
            self._keep_if_first(notes)
        elif request == RAISE:
            raise self.errors.pop()
        return 0

    def _keep_if_first(self, notes: list[Any]) -> None:
        error = notes.pop()
        call, turn = getattr(error, "_jl_turn", (0, 0))
        # What no unit of this call raised came from a signal handler, and stops everything.
        turn = turn if call == id(notes) else -1
        with self.lock:
            if turn < self.state[at.LIMIT] and not isinstance(error, Cancelled):
                self.errors, self.state[at.LIMIT] = [error], turn

    def _wake(self) -> None:
        """Ctrl-C can strike anywhere here, and would leave a lock of `threading` or of an executor held."""
        self.count_threads()
        serve = _entry(sharing.worker)
        for worker in range(1, min(self.state[at.THREADS], self.state[at.MOST_THREADS])):
            if worker not in self.wake_queues:
                wake_queue = queue.SimpleQueue[int]()
                try:
                    _thread.start_new_thread(self._work, (worker, wake_queue))
                except RuntimeError:  # the interpreter is exiting, or the system allows no more threads
                    return
                self.wake_queues[worker] = wake_queue
            if (
                not self.state[at.WORKERS + worker * at.WORKER_WORDS + at.AWAKE]
                and self.wake_queues[worker].empty()
            ):
                self.wake_queues[worker].put(serve)

    def _work(self, worker: int, wake_queue: "queue.SimpleQueue[int]") -> None:
        while True:
            ENTRY(wake_queue.get())(self.frame, [], worker, FUEL)


pool = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)
