"""Machine code for a kernel: from this process, from the disk, or compiled afresh.

A cache file is named by a hash of everything that shapes the code, starts with a checksum of its name and
contents, and appears atomically. One that cannot be read, checked or written only costs a compilation.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from jlayer_py.compiler import ir
from jlayer_py.compiler.runtime.locks import fork_safe_lock

#: Past this many bytes, the entries that have gone unused for longest are deleted.
MOST_BYTES = 200_000_000
#: A process looks at the size of the folder after its first compilation, and after each this many.
_TRIM_EVERY = 100
#: A compilation that takes longer than this many seconds says so.
_PATIENCE = 2.0

_compilations = itertools.count()
_loaded: dict[str, int] = {}
_compiling = fork_safe_lock()


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("JLAYER_CACHE_DIR") or Path(base, "jlayer_py"))


def _backend() -> ModuleType:
    """Loading LLVM takes a while, so it waits for the first compiled call."""
    from jlayer_py.compiler.llvm import loader

    return loader


@functools.cache
def _toolchain() -> bytes:
    """A digest of the back end's own source, the versions under it and the processor."""
    digest = hashlib.sha256(repr((sys.version, _backend().identity())).encode())
    for path in sorted(Path(__file__).parent.with_name("llvm").rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _path(body: ir.Body) -> Path:
    digest = hashlib.sha256(_toolchain() + ir.listing(body).encode())
    return cache_folder() / f"kernel_{digest.hexdigest()[:40]}.bin"


def is_at_hand(body: ir.Body) -> bool:
    """Whether `entry_point` is likely to need no compilation."""
    path = _path(body)
    return path.stem in _loaded or os.path.exists(path)


def entry_point(body: ir.Body, name: str) -> int:
    """The address of the compiled kernel."""
    with _compiling:
        path = _path(body)
        if path.stem not in _loaded:
            _loaded[path.stem] = _backend().load(_read(path) or _compile(body, name, path), path.stem)
        return _loaded[path.stem]


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read(path: Path) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if data[:32] != _checksum(path, data[32:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return data[32:]


def _compile(body: ir.Body, name: str, path: Path) -> bytes:
    notice = threading.Timer(_PATIENCE, lambda: print(f"jlayer_py: compiling {name} ...", file=sys.stderr))
    with contextlib.suppress(RuntimeError):  # the system allows no more threads
        notice.start()
    try:
        payload: bytes = _backend().compile_for_this_machine(body, path.stem)
    finally:
        notice.cancel()
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Not `tempfile`, which on Windows tries name after name in a folder that cannot be written.
        draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)
        if next(_compilations) % _TRIM_EVERY == 0:
            _trim(path.parent)
    return payload


def _trim(folder: Path) -> None:
    entries = []
    for path in folder.glob("kernel_*"):
        with contextlib.suppress(OSError):  # another process may be trimming too
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
