"""Counts of kept motifs, stored under a run's `nulls` folder so that each is made only once."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.nulls import Null
from blsspeller.discovery.run import Run
from blsspeller.errors import SettingsError
from blsspeller.parallel import Resources
from blsspeller.workspace import CACHE_FOLDER, Shards, Workspace

FORMAT_VERSION = 1
"""Raise it also when a shuffle or a grid changes, so that old counts are made again."""

_FILE = "counts.json"

Counts = NDArray[np.int64]
"""Kept motifs by [cell, word length, degenerate letters]."""


@dataclass(frozen=True)
class Sample:
    """One count over the cells of a grid: on the real input, or on one shuffled copy."""

    grid: str
    null: Null | None = None
    replicate: int = 0

    @property
    def name(self) -> str:
        if self.null is None:
            return f"{self.grid}-grid_real"
        order = "" if self.null.order is None else f"_order-{self.null.order}"
        return (
            f"{self.grid}-grid_{self.null.kind}{order}_seed-{self.null.seed}"
            f"_replicate-{self.replicate}"
        )


def load_counts(run: Run, sample: Sample) -> Counts | None:
    """None if the counts are absent, damaged, or were made from something else."""
    stored = _read(run.path / CACHE_FOLDER / sample.name / _FILE)
    if stored and stored.get("of") == _fingerprint(run, sample):
        return np.array(stored["counts"], dtype=np.int64)
    return None


def make_counts(
    run: Run, sample: Sample, count: Callable[[Shards], Counts], resources: Resources
) -> Counts:
    """Call `count`, with the shards that an interrupted call left, and store its result."""
    fingerprint = _fingerprint(run, sample)
    folder = run.path / CACHE_FOLDER / sample.name
    with Workspace(folder, fingerprint, replace(resources, force=True)) as workspace:
        counts = count(workspace.shards)
        stored = {"of": fingerprint, "counts": counts.tolist()}
        text = json.dumps({**stored, "crc32": _checksum(stored)}, separators=(",", ":"))
        (workspace.staging / _FILE).write_text(text + "\n", encoding="utf-8")
        workspace.commit(_FILE)
    return counts


def stored_samples(run: Run) -> Iterator[Sample]:
    for path in sorted((run.path / CACHE_FOLDER).glob(f"*/{_FILE}")):
        if stored := _read(path):
            with suppress(KeyError, TypeError, SettingsError):  # from another format version
                of = stored["of"]
                yield Sample(of["grid"], of["null"] and Null(**of["null"]), of["replicate"])


def _fingerprint(run: Run, sample: Sample) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "input_checksum": run.input_checksum,
        "parameters": {**asdict(run.settings), "bls": list(run.settings.bls)},
        **asdict(sample),
    }


def _read(path: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored: dict[str, Any] = dict(json.loads(path.read_bytes()))
        if stored.pop("crc32") == _checksum(stored):
            return stored
    return None


def _checksum(stored: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(stored).encode())
