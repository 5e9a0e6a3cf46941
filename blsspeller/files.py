"""Output files that appear whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, Literal, TextIO, overload

from blsspeller.errors import BlsspellerError, SettingsError
from blsspeller.manifest import Manifest

StrPath = str | os.PathLike[str]

DRAFT_PREFIX = ".partial-"
"""Starts the name of a file that is still being written, or whose writer was killed."""

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_NEVER_WRITTEN = (".csv", ".xls", ".xlsx")


def as_paths(inputs: StrPath | Iterable[StrPath]) -> list[Path]:
    return list(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))


def check_output(
    path: StrPath | None, inputs: Iterable[StrPath | None] = (), *, replace: bool = True
) -> None:
    """Refuse, before long work, a path that cannot be written or that is one of the inputs.

    An input that is a folder stands for the files in it; for a run, those that blsspeller wrote.
    Unless `replace`, a file that already holds something is refused too.
    """
    if path is None or _is_stdout(path) or _is_stream(Path(path)):
        return
    target = Path(path).resolve()
    if target.suffix.lower() in _NEVER_WRITTEN:
        raise SettingsError(f"the output {path} would not be in that format; tables are .tsv")
    if target.is_dir():
        raise SettingsError(f"the output {path} is a folder; name a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    check_writable(target.parent)
    if target.exists():
        check_writable(target)
        if any(target.samefile(file) for file in input_files(inputs)):
            raise SettingsError(f"the output {path} would overwrite an input")
        if not replace and target.stat().st_size:
            raise BlsspellerError(f"{path} exists; add --force to replace it")


def input_files(inputs: Iterable[StrPath | None]) -> Iterator[Path]:
    """The existing files that a command's inputs stand for."""
    for source in (Path(source) for source in inputs if source is not None):
        files = [source]
        if source.is_dir():
            manifest = Manifest.of(source)
            files = manifest.paths(source) if manifest else list(source.iterdir())
        yield from filter(Path.is_file, files)


def check_writable(path: Path) -> None:
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "No permission to write here", str(path))


@overload
def open_output(
    path: StrPath | None, mode: Literal["w", "wt"] = "w", *, inputs: Iterable[StrPath | None] = ()
) -> AbstractContextManager[TextIO]: ...
@overload
def open_output(
    path: StrPath | None, mode: Literal["wb"], *, inputs: Iterable[StrPath | None] = ()
) -> AbstractContextManager[BinaryIO]: ...
def open_output(
    path: StrPath | None,
    mode: Literal["w", "wt", "wb"] = "w",
    *,
    inputs: Iterable[StrPath | None] = (),
) -> AbstractContextManager[IO[Any]]:
    """Write a file, compressed as its suffix says, or stdout for None or "-".

    An earlier file of that name stays as it is until the block ends without an exception.
    """
    check_output(path, inputs)
    return _writing(path, mode)


@contextmanager
def _writing(path: StrPath | None, mode: Literal["w", "wt", "wb"]) -> Iterator[IO[Any]]:
    if path is None or _is_stdout(path):
        sys.stdout.flush()
        yield sys.stdout.buffer if mode == "wb" else sys.stdout
        sys.stdout.flush()
        return
    path = Path(path)
    if _is_stream(path):
        with _open(path, mode) as stream:
            yield stream
        return
    with replacing(path) as draft, _open(draft, mode) as file:
        yield file


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds.

    If `durable`, the content reaches the disk first, so that a power cut cannot leave it short.
    """
    target = path.resolve()
    draft = target.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(6)}{path.suffix.lower()}")
    try:
        yield draft
        if durable:
            sync(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)  # a failed write names no file
        raise
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def _open(path: Path, mode: Literal["w", "wt", "wb"]) -> IO[Any]:
    if path.suffix in _COMPRESSED:
        from xopen import xopen

        return xopen(path, mode, threads=0)
    return path.open(mode, encoding=None if mode == "wb" else "utf-8")


def _is_stdout(path: StrPath) -> bool:
    return str(path) in ("-", "/dev/stdout")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must be written in place."""
    is_descriptor = str(path).startswith(("/dev/fd/", "/dev/stderr"))
    return is_descriptor or (path.exists() and not (path.is_file() or path.is_dir()))


def beside(path: Path | None, ending: str) -> Path | None:
    """A companion of an output file, with `ending` for its suffix. A stream has none."""
    if path is None or _is_stdout(path) or _is_stream(path) or path.is_dir():
        return None
    plain = path.with_suffix("") if path.suffix in _COMPRESSED else path
    return plain.with_name(plain.stem + ending)
