"""Text files, plain or compressed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from xopen import xopen

from blsspeller.errors import InputError

Lines = Iterator[tuple[int, str]]
"""Lines with their numbers, counted from 1."""

_QUOTED_LETTERS = 60


@contextmanager
def open_text(path: Path | str) -> Iterator[TextIO]:
    """Read UTF-8 text with any line ends. A damaged or cut-off file raises InputError."""
    with xopen(path, "rb", threads=0) as source:
        checked = io.BufferedReader(_CheckedReader(source, path), 1 << 16)
        with io.TextIOWrapper(checked, encoding="utf-8-sig") as text:
            try:
                yield text
            except UnicodeDecodeError as error:
                raise InputError("this is not UTF-8 text; save it as such", path) from error


def excerpt(text: str) -> str:
    """A piece of a file, made short and printable for a message."""
    return repr(text if len(text) <= _QUOTED_LETTERS else text[:_QUOTED_LETTERS] + "...")


class _CheckedReader(io.RawIOBase):
    """Each decompressor has exceptions of its own, so they are caught where they arise."""

    def __init__(self, source: Any, path: Path | str) -> None:
        self._source, self._path = source, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._source.readinto(buffer))
        except Exception as error:
            fault = "is cut off" if isinstance(error, EOFError) else f"is damaged ({error})"
            raise InputError(f"the file {fault}", self._path) from error
