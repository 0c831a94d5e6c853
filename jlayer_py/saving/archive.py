"""The container: an uncompressed `.npz` whose JSON header holds a checksum of everything in it."""

import contextlib
import json
import math
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

FORMAT = "jlayer_py"
VERSION = 2
HEADER = "header"
_PIECE = 1 << 18


def write_archive(
    path: str | os.PathLike[str], content: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write `arrays`, and a header that holds `content`."""
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        checksums = {name: _add(archive, name, array) for name, array in arrays.items()}
        content = {**content, "checksums": checksums}
        header = {"format": FORMAT, "version": VERSION, "checksum": _checksum(content), "content": content}
        _add(archive, HEADER, np.array(json.dumps(header).encode()))


def _add(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> int:
    entry = zipfile.ZipInfo(f"{name}.npy")
    with archive.open(entry, "w", force_zip64=True) as member:
        array = np.asarray(array, order="C")
        npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
        member.write(array.reshape(-1).view(np.uint8).data)
    return entry.CRC


def _checksum(content: Any) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


@contextlib.contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only when it is complete."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: the folder {target.parent} does not exist")
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            yield file
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


class Archive:
    """An open file whose header has been checked. No read allocates more than the file's own size."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name, self._size = name, os.fstat(file.fileno()).st_size
        with self.checking():
            self._zip = zipfile.ZipFile(file)
            header = json.loads(self._read(HEADER).item()) if f"{HEADER}.npy" in self._zip.namelist() else {}
            _require(header.get("format") == FORMAT, "it has no header")
            version = self.version = header["version"]
            _require(type(version) is int and version >= 1, f"its version is {version!r}")
        if version > VERSION:
            raise ValueError(
                f"{name} has format version {version}, but this jlayer_py reads up to version {VERSION}. "
                "Upgrade jlayer_py."
            )
        with self.checking():
            self.content = header["content"]
            _require(header["checksum"] == _checksum(self.content), "its header was altered")
            self.checksums = dict(self.content["checksums"])
            entries = [(e.filename, e.CRC) for e in self._zip.infolist() if e.filename != f"{HEADER}.npy"]
            listed = [(f"{array}.npy", checksum) for array, checksum in self.checksums.items()]
            _require(sorted(entries) == sorted(listed), "arrays were added, removed or altered")

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Report a failure to parse as damage. On bad bytes the parsers raise a dozen kinds of error."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"{self.name} is damaged, or was not written by jlayer_py: {error}") from error

    def describe(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        """The shape and type of an array, without reading its values."""
        with self.checking(), self._open(name) as (_, shape, dtype, _):
            return shape, dtype.newbyteorder("=")

    def read(self, name: str) -> np.ndarray:
        with self.checking():
            return self._read(name)

    def read_into(self, name: str, target: np.ndarray) -> bool:
        """Fill a flat array, if the file holds just its bytes. A damaged file leaves it part filled."""
        with self.checking(), self._open(name) as (member, shape, dtype, by_columns):
            if by_columns or (math.prod(shape), dtype) != (len(target), target.dtype):
                return False
            data = target.data.cast("B")
            for start in range(0, len(data), _PIECE):
                data[start : start + _PIECE] = member.read(_PIECE)
            return True

    def _read(self, name: str) -> np.ndarray:
        with self._open(name) as (member, *_):
            member.seek(0)
            return npy.read_array(member, allow_pickle=False)

    @contextlib.contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], np.dtype, bool]]:
        entry = self._zip.getinfo(f"{name}.npy")
        _require(entry.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
        with self._zip.open(entry) as member:
            _require(npy.read_magic(member) == (1, 0), f"{name} is not an array of version 1.0")
            shape, by_columns, dtype = npy.read_array_header_1_0(member)
            _require(not dtype.hasobject, f"{name} holds Python objects")
            claimed = member.tell() + math.prod(shape) * dtype.itemsize
            # With the sizes equal, reading the values reaches the end, where zipfile checks the CRC.
            _require(claimed == entry.file_size <= self._size, f"{name} claims a size that it does not have")
            yield member, shape, dtype, by_columns


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
