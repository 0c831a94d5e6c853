"""Machine code for a kernel's source: from this process, from the disk, or compiled afresh.

A cache file is named by a hash of everything that shapes the code, starts with a checksum of its name and
contents, and appears atomically. One that cannot be read, checked or written only costs a compilation.
"""

import contextlib
import functools
import hashlib
import itertools
import marshal
import os
import secrets
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import registry
from numba.core.compiler_lock import global_compiler_lock

from jlayer_py.compiler.threads import hold_across_fork

#: Past this many bytes, the entries that have gone unused for longest are deleted.
MOST_BYTES = 200_000_000
#: A process looks at the size of the folder after its first compilation, and after each this many.
_TRIM_EVERY = 100

_compilations = itertools.count()
_loaded: dict[str, tuple[int, Any]] = {}

hold_across_fork(global_compiler_lock)


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("JLAYER_CACHE_DIR") or Path(base, "jlayer_py"))


@functools.cache
def _toolchain() -> bytes:
    """A digest of the compiler's own source, the versions under it and the processor."""
    machine = registry.cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((sys.version, numba.__version__, llvmlite.__version__, machine)).encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _path(source: str) -> Path:
    return cache_folder() / f"kernel_{hashlib.sha256(_toolchain() + source.encode()).hexdigest()[:40]}.bin"


def is_at_hand(source: str) -> bool:
    """Whether `entry_point` is likely to need no compilation."""
    return source in _loaded or os.path.exists(_path(source))


def entry_point(source: str) -> int:
    """The address of the compiled kernel."""
    with global_compiler_lock:
        if source not in _loaded:
            path = _path(source)
            library, symbol = _read(path) or _compile(source, path)
            _loaded[source] = library.get_pointer_to_function(symbol), library
        return _loaded[source][0]


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read(path: Path) -> tuple[Any, str] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if data[:32] != _checksum(path, data[32:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    state, symbol = marshal.loads(data[32:])
    return registry.cpu_target.target_context.codegen().unserialize_library(state), symbol


def _compile(source: str, path: Path) -> tuple[Any, str]:
    from jlayer_py.compiler.native.build import compile_kernel

    library, symbol = compile_kernel(source, path.stem)
    payload = marshal.dumps((library.serialize_using_object_code(), symbol))
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Not `tempfile`, which on Windows tries name after name in a folder that cannot be written.
        draft = path.with_suffix(f".{secrets.token_hex(8)}.tmp")
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)
        if next(_compilations) % _TRIM_EVERY == 0:
            _trim(path.parent)
    return library, symbol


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
