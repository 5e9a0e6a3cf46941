"""An output folder whose work can be interrupted at any moment and taken up again.

Beside the result, the folder holds `.blsspeller/`:

    result.json        the files of the finished result
    lock               held while a command works here
    work/state.json    what is being computed, and where its shards are
    work/shards-*/     unless --tmp-dir names another place
    work/staging-*/    the new result while it is written
    work/whole/        the new result once it is whole
    work/next.json     its files

Writing next.json is the commit. What follows only deletes and renames, and can be repeated.
The starred names are random, so that a task which a cluster is still running for an abandoned
attempt cannot write into a later one.
"""

import errno
import json
import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from blsspeller import __version__
from blsspeller.errors import BlsspellerError, SettingsError
from blsspeller.files import DRAFT_PREFIX, StrPath, check_writable, input_files, replacing, sync
from blsspeller.manifest import FORMAT_VERSION, MANIFEST, PRIVATE_FOLDER, Manifest
from blsspeller.parallel import Resources
from blsspeller.shards import Shards

__all__ = ["Shards", "Workspace"]

_log = logging.getLogger(__name__)

CACHE_FOLDER = "nulls"
"""Workspaces under this folder of a result derive from it, and go when it is replaced."""

_LOCK = Path(PRIVATE_FOLDER, "lock")
_WORK = Path(PRIVATE_FOLDER, "work")
_STATE = _WORK / "state.json"
_WHOLE = _WORK / "whole"
_JOURNAL = _WORK / "next.json"
_SHARDS_PREFIX = "shards-blsspeller-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Workspace:
    """Holds an output folder for one command, from `with` until `commit`.

    `fingerprint` is everything that the result depends on, as JSON values under names that a
    user would know. Shards of an earlier attempt are kept only if it is the same.
    """

    shards: Shards
    staging: Path
    """Where to write the result's files. It starts empty on every attempt."""

    def __init__(
        self, output: StrPath, fingerprint: Mapping[str, Any], resources: Resources | None = None
    ) -> None:
        self._name = Path(output)
        self.path = self._name.resolve()
        self.staging = self.path / _WORK / f"staging-{secrets.token_hex(6)}"
        self._resources = resources or Resources()
        self._fingerprint = json.loads(json.dumps({"blsspeller": __version__, **fingerprint}))
        self._cleanup = ExitStack()

    @staticmethod
    def check(
        output: StrPath, resources: Resources | None = None, inputs: Iterable[StrPath | None] = ()
    ) -> None:
        """Refuse a folder that could not be used. It is quick, so call it before reading input."""
        resources = resources or Resources()
        folder = Path(output)
        for place in filter(None, (folder, resources.tmp_dir)):
            _check_can_create(Path(place))
        if not (folder / PRIVATE_FOLDER).is_dir():
            if folder.exists() and not all(map(_is_incidental, folder.iterdir())):
                raise BlsspellerError(
                    f"{output} holds files that blsspeller did not write; name a new folder"
                )
            return
        _refuse_busy(folder)
        if not (folder / _JOURNAL).exists():
            _refuse_finished(folder, resources)
        if result := Manifest.of(folder):
            doomed = {path.resolve() for path in result.paths(folder)}
            for file in input_files(inputs):
                if file.resolve() in doomed:
                    raise SettingsError(f"replacing {output} would delete the input {file}")

    @staticmethod
    def tidy(output: Path) -> None:
        """Complete a commit that was killed, for one who will use its result and not enter."""
        if (output / _JOURNAL).exists():
            with _lock(output):
                if (output / _JOURNAL).exists():
                    _publish(output)
                    _discard_work(output)

    def __enter__(self) -> Self:
        self.check(self._name, self._resources)
        with ExitStack() as cleanup:
            if not self.path.exists():
                cleanup.callback(_remove_if_empty, self.path)
            (self.path / PRIVATE_FOLDER).mkdir(parents=True, exist_ok=True)
            cleanup.callback(_remove_if_empty, self.path / PRIVATE_FOLDER)
            cleanup.enter_context(_lock(self._name))
            cleanup.callback(self._remove_spent_lock)
            self._take_up()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            if not (self.path / _JOURNAL).exists():
                shutil.rmtree(self.staging, ignore_errors=True)
                if self.shards.names():
                    _log.info("Finished work is kept: repeat the command to go on from there.")
                else:
                    _discard_work(self.path)
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            place = self._name
            if self.shards.folder in Path(error.filename or "").parents:
                place = self._resources.tmp_dir or place
            raise OSError(error.errno, os.strerror(error.errno), str(place)) from error

    def commit(self, last: str = "run.json") -> None:
        """Make the staged files the result. `last` is the one whose presence says it is whole."""
        files = (path for path in self.staging.rglob("*") if path.is_file())
        staged = sorted(path for path in files if not path.name.startswith(DRAFT_PREFIX))
        staged.remove(self.staging / last)
        staged.append(self.staging / last)
        new = Manifest(tuple(path.relative_to(self.staging).as_posix() for path in staged))
        old = Manifest.of(self.path)
        for name in set(new.files).difference(old.files if old else ()):
            if os.path.lexists(self.path / name):
                raise BlsspellerError(
                    f"{self._name / name} is in the way, and blsspeller did not write it"
                )
        _refuse_busy(*_caches(self._name))
        for path in (*staged, *{path.parent for path in staged}):
            sync(path)
        self.staging.rename(self.path / _WHOLE)
        _write(self.path / _JOURNAL, new.to_json())
        _publish(self.path)
        _discard_work(self.path)

    def _remove_spent_lock(self) -> None:
        """Or copies of the result that are made with hard links would share one lock."""
        if not (self.path / _WORK).exists():
            (self.path / _LOCK).unlink(missing_ok=True)

    def _take_up(self) -> None:
        """Continue from what an earlier attempt left, or start afresh."""
        was_cut_off = (self.path / _JOURNAL).exists() and _finish_commit(self.path)
        state = _State.read(self.path)
        changes = _changes(state.fingerprint, self._fingerprint) if state else []
        if changes or not was_cut_off:  # one who saw no result must be able to repeat the command
            _refuse_finished(self._name, self._resources)
        _refuse_busy(*_caches(self._name))
        kept = len(Shards(self.path / state.shards).names()) if state else 0
        if kept and changes and not self._resources.force:
            raise BlsspellerError(
                f"{self._name} holds unfinished work that differs in {'; '.join(changes)}. "
                "Repeat the first command to finish it, or add --force to start again"
            )
        if state and kept and not changes:
            _log.info("Resuming from %s finished shards.", f"{kept:,}")
            folder = self._move_shards(self.path / state.shards)
        else:
            _discard_work(self.path)
            folder = self._record_shards(self._new_shard_folder())
        folder.mkdir(parents=True, exist_ok=True)
        self.shards = Shards(folder)
        for draft in folder.glob(f"{DRAFT_PREFIX}*"):
            draft.unlink(missing_ok=True)
        for stale in (*(self.path / _WORK).glob("staging-*"), self.path / _WHOLE):
            shutil.rmtree(stale, ignore_errors=True)
        self.staging.mkdir()

    def _new_shard_folder(self) -> Path:
        parent = Path(self._resources.tmp_dir or self.path / _WORK).resolve()
        return parent / (_SHARDS_PREFIX + secrets.token_hex(6))

    def _record_shards(self, folder: Path) -> Path:
        inside = folder.is_relative_to(self.path)  # so that unfinished work can be moved
        place = folder.relative_to(self.path) if inside else folder
        (self.path / _WORK).mkdir(exist_ok=True)
        _write(self.path / _STATE, json.dumps(asdict(_State(self._fingerprint, str(place)))))
        return folder

    def _move_shards(self, old: Path) -> Path:
        """Shards stay where they are, unless --tmp-dir now names another place."""
        new = self._new_shard_folder()
        if self._resources.tmp_dir is None or new.parent == old.parent:
            return old
        with ExitStack() as undo:
            undo.callback(shutil.rmtree, new, ignore_errors=True)
            new.mkdir(parents=True)
            for name in Shards(old).names():
                shutil.copyfile(Shards(old).path(name), Shards(new).path(name))
            self._record_shards(new)
            undo.pop_all()
        shutil.rmtree(old, ignore_errors=True)
        return new


@dataclass(frozen=True)
class _State:
    fingerprint: dict[str, Any]
    shards: str
    """Their folder: absolute, or relative to the output folder."""
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if it is absent or damaged: nothing then vouches for the shards."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            state = cls(**json.loads((folder / _STATE).read_bytes()))
            is_ours = Path(state.shards).name.startswith(_SHARDS_PREFIX)
            if is_ours and state.format_version == FORMAT_VERSION:
                return state
        return None


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = []
    for key in {**old, **new}:
        before, now = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(now, dict):
            changes += _changes(before, now)
        elif before != now:
            brief = max(len(str(before)), len(str(now))) < 32  # a checksum would tell nobody much
            changes.append(f"{key} (was {before}, is now {now})" if brief else key)
    return changes


def _check_can_create(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Is a file, not a folder", str(nearest))
    check_writable(nearest)


def _is_incidental(path: Path) -> bool:
    """Whether a folder is as good as empty with this in it: `.DS_Store`, or this command's log."""
    if path.name.startswith(("lost+found", PRIVATE_FOLDER)) or (
        path.name.startswith(".") and path.is_file()
    ):
        return True
    return path.is_file() and any(os.path.samestat(path.stat(), os.fstat(fd)) for fd in (1, 2))


def _lock(folder: Path) -> ExitStack:
    """The system lets go of this lock when its holder dies, so it is never stale."""
    path = (folder / _LOCK).resolve()
    held = ExitStack()
    try:
        held.enter_context(FileLock(path, timeout=0))
    except Timeout:
        raise BlsspellerError(f"another blsspeller process is working in {folder}") from None
    return held


def _refuse_finished(folder: Path, resources: Resources) -> None:
    result = Manifest.of(folder)
    if result and any(path.exists() for path in result.paths(folder)) and not resources.force:
        raise BlsspellerError(f"{folder} holds a finished result; add --force to replace it")


def _refuse_busy(*folders: Path) -> None:
    for folder in folders:
        if (folder / _LOCK).exists():
            _lock(folder).close()


def _caches(folder: Path) -> list[Path]:
    return [private.parent for private in (folder / CACHE_FOLDER).rglob(PRIVATE_FOLDER)]


def _finish_commit(folder: Path) -> bool:
    """Do what a killed commit left undone, and tell whether its result was still incomplete."""
    if _publish(folder):
        (folder / _JOURNAL).unlink()
        return True
    _discard_work(folder)
    return False


def _publish(folder: Path) -> bool:
    """Swap the old result for the whole new one, and tell whether anything was left to move."""
    new, old = Manifest.read(folder / _JOURNAL), Manifest.of(folder)
    assert new is not None
    moves = [name for name in new.files if (folder / _WHOLE / name).exists()]
    if len(moves) == len(new.files):
        if old:
            _delete_result(folder, old)
        _write(folder / MANIFEST, new.to_json())
    for name in moves:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / _WHOLE / name).replace(folder / name)
    for parent in {path.parent for path in new.paths(folder)}:
        sync(parent)
    return bool(moves)


def _delete_result(folder: Path, result: Manifest) -> None:
    for name in reversed(result.files):  # first the file that says the result is whole
        (folder / name).unlink(missing_ok=True)
        _remove_empty_parents(folder, Path(name))
    for cache in _caches(folder):
        if cached := Manifest.of(cache):
            _delete_result(cache, cached)
        _discard_work(cache)
        shutil.rmtree(cache / PRIVATE_FOLDER)
        _remove_empty_parents(folder, cache.relative_to(folder) / PRIVATE_FOLDER)


def _discard_work(folder: Path) -> None:
    if state := _State.read(folder):
        shutil.rmtree(folder / state.shards, ignore_errors=True)
    (folder / _JOURNAL).unlink(missing_ok=True)
    shutil.rmtree(folder / _WORK, ignore_errors=True)  # NFS keeps files that are still mapped


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    sync(path.parent)


def _remove_empty_parents(folder: Path, name: Path) -> None:
    for parent in name.parents[:-1]:
        _remove_if_empty(folder / parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
