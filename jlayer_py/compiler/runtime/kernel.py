"""A finished kernel: its IR, its machine code, and the Python that answers its requests."""

import ctypes
import enum
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.runtime import cache, entering, protocol
from jlayer_py.compiler.runtime.pool import pool
from jlayer_py.errors import Line, locate
from jlayer_py.storage.memory import require_memory

_WORDS = ctypes.c_int64 * 4


class Use(enum.Enum):
    """What becomes of the object that a `Site` builds."""

    RAISE, RESULT, NOTHING = range(3)


@dataclass(frozen=True)
class Site:
    """A place where the kernel hands numbers of these kinds to `build`."""

    build: Callable[..., Any]
    kinds: tuple[type, ...]
    line: Line | None
    use: Use


def _read(address: int, kinds: Sequence[type]) -> list[Any]:
    formats = "".join(entering.FLOAT if kind is float else entering.INTEGER for kind in kinds)
    numbers = struct.unpack(formats, ctypes.string_at(address, 8 * len(kinds)))
    return [kind(number) for kind, number in zip(kinds, numbers)]


def object_at(address: int) -> Any:
    """The object with this `id`, which the caller keeps alive."""
    return ctypes.cast(address, ctypes.py_object).value


class Kernel:
    """Machine code takes `(frame, notes, team, fuel)`, and returns the fuel left or -1 on failure.

    The frame holds the inputs. The first is this object and, if it `sweeps` a layer, the second is its store.
    `notes` is a list for one call: what the call keeps alive, and last its exception or result.
    """

    def __init__(self, name: str, sites: list[Site], sweeps: bool) -> None:
        self.name, self.sites, self.sweeps = name, sites, sweeps
        self.body: ir.Body = ()
        #: What earlier calls have shown of its speed. See `shared_state.py`.
        self.pace = pool.new_pace()
        self.pace_address, self.itself, self.entry = self.pace.ctypes.data, id(self), 0

    def load(self) -> None:
        self.entry = cache.entry_point(self.body, self.name)
        self.call: Callable[..., int] = protocol.ENTRY(self.entry)

    def function(self, formats: str) -> Callable[..., int]:
        """The loaded kernel as a function of its notes and inputs. See `entering.py`."""
        return entering.built_in(self.entry, formats)

    def __call__(self, notes: list[Any], request: int, frame: int, details: int) -> int:
        """Answer a request. In a sweep, its details start with the turn and the unit being run, or -1."""
        words = _WORDS.from_address(details)
        turn, unit, first = (words[0], words[1], 2) if self.sweeps else (0, -1, 0)
        made: Any = None
        match request:
            case protocol.POLL:
                pool.poll(self.pace, words[first], turn)
                return protocol.FUEL
            case protocol.START:
                pool.start(self.pace, self.entry, words[first])
                return 0
            case protocol.SAVE_GENERATOR:
                _kept(notes)["generator", words[first]] = object_at(words[first]).state
                return 0
            case protocol.RESTORE_GENERATOR:
                object_at(words[first]).state = _kept(notes)["generator", words[first]]
                return 0
            case protocol.RESERVE:
                try:
                    return _reserve(_kept(notes), words[first], words[first + 1])
                except MemoryError as error:
                    made, line = error, None
            case _:
                site = self.sites[request]
                made, line = site.build(*_read(details + 8 * first, site.kinds)), site.line
                if site.use is Use.RESULT:
                    notes.append(made)
                if site.use is not Use.RAISE:
                    return 0
        vars(made)["_jl_turn"] = id(notes), turn
        store = unit >= 0 and object_at(_read(frame + 8, (int,))[0])
        raise locate(made, f"unit {store.position(unit)}" if store else "", line)


def _kept(notes: list[Any]) -> dict[object, Any]:
    """Where a call keeps what its kernels come back for."""
    for note in notes:
        if type(note) is dict:
            return note
    notes.append(kept := dict[object, Any]())
    return kept


def _reserve(kept: dict[object, Any], room: int, size: int) -> int:
    """Memory for the temporary array whose place on the stack is `room`."""
    if room not in kept or kept[room][0] < size:
        require_memory(size, "a temporary array")
        block = np.empty(size + 64, np.uint8)
        kept[room] = size, -(-ctypes.addressof(ctypes.c_char.from_buffer(block.data)) // 64) * 64, block
    return int(kept[room][1])
