"""A finished kernel: its source, its machine code, and the Python that answers its requests."""

import ctypes
import struct
from typing import Any

import numpy as np

from jlayer_py.compiler.emit.code import Statement, needed_names, render
from jlayer_py.compiler.emit.function import Function, Input, Site
from jlayer_py.compiler.emit.values import Num, Unsupported
from jlayer_py.compiler.threads import crew
from jlayer_py.compiler.vocabulary import ENTRY, FUEL, POLL, RESERVE, START
from jlayer_py.errors import locate
from jlayer_py.storage.memory import require_memory

_WORD, _TWO_WORDS = ctypes.c_int64, ctypes.c_int64 * 2
FORMATS = {bool: "q", int: "q", float: "d"}


def _read(address: int, kinds: Any) -> list[Any]:
    data = ctypes.string_at(address, 8 * len(kinds))
    return [
        kind(value)
        for kind, value in zip(kinds, struct.unpack("".join(FORMATS[kind] for kind in kinds), data))
    ]


class Kernel:
    """Generated code takes `(frame, notes, team, fuel)`, and returns the fuel left or -1 on failure.

    The frame holds the inputs, starting with this object. `notes` is a list for one call: what the call
    keeps alive, and last its exception or result.
    """

    def __init__(self, name: str, result: Any = None) -> None:
        self.name, self.result = name, result
        #: Why the kernel keeps to one thread, if it does.
        self.conflict: str | None = None
        #: Whether it reads across units, so that threads should take many at a time.
        self.long_chunks = False
        self.layouts: list[str] = []
        #: What earlier calls have shown of its speed. See `board.py`.
        self.pace = crew.new_pace()
        self.pace_address, self.itself, self.entry = self.pace.ctypes.data, id(self), 0

    def fixed_input(self, fn: Function, name: str, unpack: str = "") -> Num:
        """An input that holds one of this kernel's attributes."""
        source = f"{fn.probes.constant(self)}.{name}"
        fn.probes.fixed.add(source)
        return fn.input(name, source, unpack=unpack)

    def finish(self, fn: Function, store: str | None = None) -> None:
        fn.require_claims()
        self.sweeps = store is not None
        first = [
            self.fixed_input(fn, "itself").code,
            *([fn.input("store", f"id({store})").code] if store else []),
        ]
        needed = needed_names(fn.body)
        names = [*first, *(name for name in fn.inputs if name in needed)]
        self.inputs: list[Input] = [fn.inputs[name] for name in names]
        unpacking = [
            Statement(f"{name} = {fn.inputs[name].unpack.format(f'frame[{slot}]')}", None, name)
            for slot, name in enumerate(names)
        ]
        self.sites: list[Site] = fn.sites
        self.source, self.listing = render([unpacking, fn.body], needed)
        try:
            compile(self.source, self.name, "exec")
        except SyntaxError as error:
            if "too many" not in error.msg:
                raise
            raise Unsupported("its loops and helpers are nested too deeply") from None

    def load(self) -> None:
        from jlayer_py.compiler.native.cache import entry_point

        self.entry = entry_point(self.source)
        self.call = ENTRY(self.entry)

    def __call__(self, notes: list[Any], request: int, frame: int, details: int) -> int:
        turn, unit = _TWO_WORDS.from_address(details)[:] if self.sweeps else (0, -1)
        details += 16 * self.sweeps
        if request == POLL:
            crew.poll(self.pace, _WORD.from_address(details).value, turn)
            return FUEL
        if request == START:
            crew.start(self.pace, self.entry, _WORD.from_address(details).value)
            return 0
        if request == RESERVE:
            try:
                return _reserve(notes, *_TWO_WORDS.from_address(details)[:])
            except MemoryError as error:
                made, line = error, None
        else:
            site = self.sites[request]
            made, line = site.build(*_read(details, site.kinds)), site.line
            if not site.raises:
                notes.append(made)
                return 0
        vars(made)["_jl_turn"] = id(notes), turn
        store = unit >= 0 and ctypes.cast(_read(frame + 8, (int,))[0], ctypes.py_object).value
        raise locate(made, f"unit {store.position(unit)}" if store else "", line)


def _reserve(notes: list[Any], room: int, size: int) -> int:
    """Memory for the temporary array whose place on the stack is `room`."""
    for kept in notes:
        if type(kept) is dict:
            break
    else:
        notes.append(kept := {})
    if room not in kept or kept[room][0] < size:
        require_memory(size, "a temporary array")
        block = np.empty(size + 64, np.uint8)
        kept[room] = size, -(-ctypes.addressof(ctypes.c_char.from_buffer(block.data)) // 64) * 64, block
    return kept[room][1]
