"""An output folder whose work can be interrupted at any moment and taken up again.

    OUTPUT/.blsspeller/result.json     the files of the finished result
    OUTPUT/.blsspeller/lock            held while a command works here
    OUTPUT/.blsspeller/work/state.json what is being computed, and where its shards are
    OUTPUT/.blsspeller/work/shards/    unless --tmp-dir names another place
    OUTPUT/.blsspeller/work/staging/   the new result, until it is whole
    OUTPUT/.blsspeller/work/next.json  the files of the new result, once it is whole

Writing next.json is the commit. What follows only deletes and renames, and can be repeated.
"""

import errno
import json
import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from blsspeller import __version__
from blsspeller.errors import BlsspellerError, SettingsError
from blsspeller.files import StrPath, check_writable, input_files, replacing, sync
from blsspeller.manifest import FORMAT_VERSION, MANIFEST, PRIVATE_FOLDER, Manifest
from blsspeller.parallel import Resources
from blsspeller.shards import Shards

__all__ = ["Shards", "Workspace"]

_log = logging.getLogger(__name__)

CACHE_FOLDER = "nulls"
"""Workspaces under this folder of a result derive from it, and go when it is replaced."""

_WORK = Path(PRIVATE_FOLDER, "work")
_JOURNAL = _WORK / "next.json"
_STATE = _WORK / "state.json"
_SCRATCH_PREFIX = "blsspeller-"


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
        self._name = output
        self.path = Path(output).resolve()
        self.staging = self.path / _WORK / "staging"
        self._resources = resources or Resources()
        self._fingerprint = json.loads(json.dumps({"blsspeller": __version__, **fingerprint}))
        self._cleanup = ExitStack()

    @staticmethod
    def check(
        output: StrPath, resources: Resources | None = None, inputs: Iterable[StrPath | None] = ()
    ) -> None:
        """Refuse a folder that could not be used, without writing anything."""
        resources = resources or Resources()
        folder = Path(output)
        for place in filter(None, (folder, resources.tmp_dir)):
            nearest = next(path for path in (Path(place), *Path(place).parents) if path.exists())
            if not nearest.is_dir():
                raise NotADirectoryError(errno.ENOTDIR, "Is a file, not a folder", str(nearest))
            check_writable(nearest)
        if not (folder / PRIVATE_FOLDER).is_dir():
            if folder.exists() and any(folder.iterdir()):
                raise BlsspellerError(
                    f"{output} holds files that blsspeller did not write; name a new folder"
                )
        elif result := Manifest.of(folder):
            if not (folder / _JOURNAL).exists():
                _refuse_finished(folder, resources)
            old = {path.resolve() for path in result.paths(folder)}
            for file in input_files(inputs):
                if file.resolve() in old:
                    raise SettingsError(f"replacing {output} would delete the input {file}")

    def __enter__(self) -> Self:
        self.check(self._name, self._resources)
        with ExitStack() as cleanup:
            if not self.path.exists():
                cleanup.callback(_remove_if_empty, self.path)
            (self.path / PRIVATE_FOLDER).mkdir(parents=True, exist_ok=True)
            cleanup.callback(_remove_if_empty, self.path / PRIVATE_FOLDER)
            cleanup.enter_context(_lock(self.path))
            self._take_up()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            if (self.path / _STATE).exists() and not (self.path / _JOURNAL).exists():
                shutil.rmtree(self.staging, ignore_errors=True)
                if self.shards.names():
                    _log.info("Finished work is kept: repeat the command to go on from there.")
                else:
                    _discard_work(self.path)

    def commit(self, last: str = "run.json") -> None:
        """Make the staged files the result. `last` is the one whose presence says it is whole."""
        staged = sorted(path for path in self.staging.rglob("*") if path.is_file())
        staged.remove(self.staging / last)
        staged.append(self.staging / last)
        new = Manifest(tuple(path.relative_to(self.staging).as_posix() for path in staged))
        old = Manifest.of(self.path)
        for name in set(new.files).difference(old.files if old else ()):
            if os.path.lexists(self.path / name):
                raise BlsspellerError(
                    f"{Path(self._name, name)} is in the way, and blsspeller did not write it"
                )
        for path in (*staged, *{path.parent for path in staged}):
            sync(path)
        with ExitStack() as locks:
            for cache in _caches(self.path):
                locks.enter_context(_lock(cache))
        _write(self.path / _JOURNAL, new.to_json())
        _publish(self.path)
        _discard_work(self.path)

    def _take_up(self) -> None:
        """Continue from what an earlier attempt left, or start afresh."""
        state = _read_state(self.path)
        changes = _changes(state["fingerprint"], self._fingerprint) if state else []
        committing = (self.path / _JOURNAL).exists()
        if committing:
            _publish(self.path)
            (self.path / _JOURNAL).unlink()
        if changes or not committing:  # a command cut off in its commit may simply be repeated
            _refuse_finished(Path(self._name), self._resources)
        kept = len(Shards(_shard_folder(self.path, state)).names())
        if kept and changes and not committing and not self._resources.force:
            raise BlsspellerError(
                f"{self._name} holds unfinished work that differs in {'; '.join(changes)}. "
                "Repeat the first command to finish it, or add --force to start again"
            )
        if state and kept and not changes:
            _log.info("Resuming from %s finished shards.", f"{kept:,}")
        else:
            _discard_work(self.path)
            state = None
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir(parents=True)
        self.shards = Shards(self._place_shards(state))

    def _place_shards(self, state: dict[str, Any] | None) -> Path:
        """Shards stay where they are, unless --tmp-dir now names another place."""
        folder = _shard_folder(self.path, state)
        scratch = state["scratch"] if state else None
        tmp_dir = self._resources.tmp_dir and Path(self._resources.tmp_dir).resolve()
        if tmp_dir and tmp_dir != folder.parent:
            scratch = str(tmp_dir / (_SCRATCH_PREFIX + secrets.token_hex(8)))
            if state:
                shutil.copytree(folder, scratch)
        record = {
            "format_version": FORMAT_VERSION,
            "fingerprint": self._fingerprint,
            "scratch": scratch,
        }
        _write(self.path / _STATE, json.dumps(record, indent=1))
        place = _shard_folder(self.path, record)
        if place != folder:
            shutil.rmtree(folder, ignore_errors=True)
        place.mkdir(parents=True, exist_ok=True)
        for draft in place.glob(".partial-*"):
            draft.unlink(missing_ok=True)
        return place


def _lock(folder: Path) -> ExitStack:
    """The system lets go of this lock when its holder dies, so it is never stale."""
    path = folder / PRIVATE_FOLDER / "lock"
    held = ExitStack()
    try:
        held.enter_context(FileLock(path, timeout=0))
    except Timeout:
        raise BlsspellerError(f"another blsspeller process is working in {folder}") from None
    held.callback(path.unlink, missing_ok=True)  # or copies made with hard links would share it
    return held


def _refuse_finished(folder: Path, resources: Resources) -> None:
    result = Manifest.of(folder)
    if result and any(path.exists() for path in result.paths(folder)) and not resources.force:
        raise BlsspellerError(f"{folder} holds a finished result; add --force to replace it")


def _read_state(folder: Path) -> dict[str, Any] | None:
    """None if it is absent or unreadable: nothing then vouches for the shards."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        state: dict[str, Any] = json.loads((folder / _STATE).read_bytes())
        if state["format_version"] == FORMAT_VERSION and {"fingerprint", "scratch"} <= set(state):
            return state
    return None


def _shard_folder(folder: Path, state: dict[str, Any] | None) -> Path:
    if state and state["scratch"] and Path(state["scratch"]).name.startswith(_SCRATCH_PREFIX):
        return Path(state["scratch"])
    return folder / _WORK / "shards"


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


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    sync(path.parent)


def _publish(folder: Path) -> None:
    """Swap the old result for the staged one. A kill at any point is mended by calling it again."""
    new, old = Manifest.read(folder / _JOURNAL), Manifest.of(folder)
    assert new is not None
    staging = folder / _WORK / "staging"
    if all(path.exists() for path in new.paths(staging)):  # nothing has moved yet
        if old:
            _delete_result(folder, old)
        _write(folder / MANIFEST, new.to_json())
    for source, target in zip(new.paths(staging), new.paths(folder), strict=True):
        if source.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    for parent in {path.parent for path in new.paths(folder)}:
        sync(parent)


def _delete_result(folder: Path, result: Manifest) -> None:
    for name in reversed(result.files):  # first the file that says the result is whole
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            _remove_if_empty(folder / parent)
    for cache in _caches(folder):
        if cached := Manifest.of(cache):
            _delete_result(cache, cached)
        _discard_work(cache)
        shutil.rmtree(cache / PRIVATE_FOLDER)
        for path in (cache, *cache.parents[: len(cache.parents) - len(folder.parents) - 1]):
            _remove_if_empty(path)


def _caches(folder: Path) -> list[Path]:
    return [private.parent for private in (folder / CACHE_FOLDER).rglob(PRIVATE_FOLDER)]


def _discard_work(folder: Path) -> None:
    shutil.rmtree(_shard_folder(folder, _read_state(folder)), ignore_errors=True)
    (folder / _JOURNAL).unlink(missing_ok=True)
    (folder / _STATE).unlink(missing_ok=True)
    shutil.rmtree(folder / _WORK, ignore_errors=True)  # NFS keeps files that are still mapped


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
