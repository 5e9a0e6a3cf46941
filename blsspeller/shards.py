"""Checkpoints: named sets of arrays on disk, each written whole and with a checksum.

A shard is a fixed preamble, a JSON table of its arrays, and the arrays, each aligned to 64 bytes.
"""

import json
import logging
import math
import mmap
import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from blsspeller.errors import InputError
from blsspeller.files import replacing

_log = logging.getLogger(__name__)

_MAGIC = b"BLSSHRD1"  # ends in the format version
_PREAMBLE = struct.Struct("<8sII")  # magic, CRC-32 of all that follows, length of the table
_ALIGNMENT = 64
_SUFFIX = ".shard"


@dataclass(frozen=True)
class _Entry:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int


@dataclass(frozen=True)
class Shards:
    """A folder of shards. It is picklable, and any number of workers may use it at once."""

    folder: Path

    def save(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        # Not durable: after a power cut the checksum tells which shards to redo.
        with replacing(self.path(name), durable=False) as draft, draft.open("wb") as file:
            table = json.dumps(
                {key: (dtype_to_descr(array.dtype), array.shape) for key, array in arrays.items()}
            ).encode()
            file.seek(_PREAMBLE.size)
            checksum = len(table)  # as the seed, so that it is checked too
            for piece in _pieces(table, arrays):
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
            file.seek(0)
            file.write(_PREAMBLE.pack(_MAGIC, checksum, len(table)))

    def has(self, name: str) -> bool:
        """Whether the shard is there and sound. This reads all of it, and deletes a damaged one."""
        try:
            with self.path(name).open("rb") as file:
                sound = _is_sound(file)
        except FileNotFoundError:
            return False
        if not sound:
            _log.warning("The shard %s is damaged, and will be redone.", name)
            self.remove(name)
        return sound

    def load(self, name: str) -> dict[str, NDArray[Any]]:
        """The arrays as read-only memory maps, unchecked."""
        with self.path(name).open("rb") as file:
            entries = _read_table(file)
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return {
            key: np.frombuffer(content, entry.dtype, math.prod(entry.shape), entry.offset).reshape(
                entry.shape
            )
            for key, entry in entries.items()
        }

    def read(self, name: str, key: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """A copy of `array[start:stop]`, unchecked. Unlike a map, it leaves no pages resident."""
        with self.path(name).open("rb") as file:
            entry = _read_table(file)[key]
            start, stop, _ = slice(start, stop).indices(entry.shape[0])
            rows = np.empty((max(stop - start, 0), *entry.shape[1:]), entry.dtype)
            file.seek(entry.offset + start * entry.dtype.itemsize * math.prod(entry.shape[1:]))
            if file.readinto(_bytes_of(rows)) != rows.nbytes:
                raise InputError("the shard is cut off; repeat the command to redo it", file.name)
        return rows

    def names(self, prefix: str = "") -> list[str]:
        """The shards that are there, sound or not, in sorted order."""
        names = (unquote(path.stem) for path in self.folder.glob(f"[!.]*{_SUFFIX}"))
        return sorted(name for name in names if name.startswith(prefix))

    def remove(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / (quote(name, safe="").replace(".", "%2E") + _SUFFIX)


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _pieces(table: bytes, arrays: Mapping[str, NDArray[Any]]) -> Iterator[bytes | memoryview]:
    yield table
    position = _PREAMBLE.size + len(table)
    for array in arrays.values():
        padding = -position % _ALIGNMENT
        yield bytes(padding)
        yield _bytes_of(array)
        position += padding + array.nbytes


def _is_sound(file: BinaryIO) -> bool:
    preamble = file.read(_PREAMBLE.size)
    if len(preamble) < _PREAMBLE.size:
        return False
    magic, expected, table_size = _PREAMBLE.unpack(preamble)
    checksum = table_size
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return (magic, expected) == (_MAGIC, checksum)


def _read_table(file: BinaryIO) -> dict[str, _Entry]:
    _, _, table_size = _PREAMBLE.unpack(file.read(_PREAMBLE.size))
    position = _PREAMBLE.size + table_size
    entries = {}
    for key, (description, shape) in json.loads(file.read(table_size)).items():
        position += -position % _ALIGNMENT
        entries[key] = entry = _Entry(descr_to_dtype(description), tuple(shape), position)
        position += entry.dtype.itemsize * math.prod(shape)
    return entries
