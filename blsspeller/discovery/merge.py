"""Merges the word shards by permutation group, and writes the words that pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery import _merge
from blsspeller.discovery.confidence import families_needed
from blsspeller.discovery.search import Search
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.sweep import Spill, Tallied
from blsspeller.discovery.table import ROW_GROUP_ROWS, MotifBatch, TableWriter
from blsspeller.files import replacing
from blsspeller.iupac import COMPLEMENT_CODES
from blsspeller.parallel import Executor

MOST_ROWS = 1 << 21
BEST_MOTIFS = 5
_SAMPLE_STEP = 64
_LAST_WORD = np.iinfo(np.uint64).max


@dataclass(frozen=True, eq=False)
class Merged:
    motifs: int
    best: MotifBatch
    """The first few as `filter --top` ranks them."""


@dataclass(frozen=True, eq=False)
class _Part:
    """Neighbouring groups, which become one file. They are numbered from 0 here."""

    number: int
    first_group: int
    spilled: int
    tallied: Tallied
    populations: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class _Rows:
    words: NDArray[np.uint64]
    groups: NDArray[np.int32]
    families: NDArray[np.unsignedinteger]

    def take(self, rows: NDArray[np.int64]) -> "_Rows":
        return _Rows(self.words[rows], self.groups[rows], self.families.take(rows, axis=0))


def all_medians(search: Search, tallied: Tallied, executor: Executor) -> NDArray[np.int32]:
    """The doubled medians, with those of the listed groups filled in."""
    medians = tallied.doubled_medians.copy()
    parts = _parts(search, tallied, _rows_at_once(tallied, executor))
    for part, found in executor.map(partial(_part_medians, search), parts, label="Merging"):
        medians[part.first_group :][: len(found)] = found
    return medians


def write_table(
    search: Search, tallied: Tallied, settings: Settings, folder: Path, executor: Executor
) -> Merged:
    """Write the kept motifs as part-NNNNN.parquet, in the order of their groups and words."""
    most_rows = _rows_at_once(tallied, executor)
    parts = _parts(search, tallied, most_rows)
    work = partial(_write_part, search, settings, folder, most_rows)
    done = executor.map(work, parts, label="Merging", weights=[p.spilled + 1 for p in parts])
    results = [result for _, result in sorted(done, key=lambda pair: pair[0].number)]
    best = MotifBatch.join([b for _, batches, _ in results for b in batches], len(settings.bls))
    excess = np.concatenate([np.zeros(0, np.int32), *(e for *_, some in results for e in some)])
    first = np.argsort(-excess, kind="stable")[:BEST_MOTIFS]
    return Merged(sum(motifs for motifs, _, _ in results), best.take(first))


def part_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.parquet"


def _rows_at_once(tallied: Tallied, executor: Executor) -> int:
    bytes_per_row = 100 + 12 * tallied.doubled_medians.shape[1]
    return min(executor.worker_memory // bytes_per_row, MOST_ROWS)


def _parts(search: Search, tallied: Tallied, most_rows: int) -> list[_Part]:
    """Up to `most_rows` spilled words each, unless one group alone has more."""
    sizes = np.zeros(len(search.groups), dtype=np.int64)
    for spill in tallied.spills:
        for shard in map(search.shards.load, spill.names):
            sizes[shard["groups"]] += shard["sizes"] * spill.groups[shard["groups"]]
    before = np.cumsum(np.append(0, sizes))
    borders = [0]
    while (first := borders[-1]) < len(sizes):
        borders.append(
            max(int(before.searchsorted(before[first] + most_rows, "right")) - 1, first + 1)
        )
    return [
        _Part(
            number,
            first,
            int(before[stop] - before[first]),
            Tallied(
                tallied.doubled_medians[first:stop],
                tallied.listed[first:stop],
                [Spill(spill.names, spill.groups[first:stop]) for spill in tallied.spills],
            ),
            search.groups.populations[first:stop],
        )
        for number, (first, stop) in enumerate(pairwise(borders))
    ]


def _part_medians(search: Search, part: _Part) -> NDArray[np.int32]:
    return _medians(part, _joined(part, list(_pieces(search, part))))


def _write_part(
    search: Search, settings: Settings, folder: Path, most_rows: int, part: _Part
) -> tuple[int, list[MotifBatch], list[NDArray[np.int32]]]:
    """The number of motifs kept, and the best of them with their excess over the background."""
    motifs, best, best_excess = 0, [], []
    with (
        replacing(part_path(folder, part.number), durable=False) as draft,  # a task may run twice
        TableWriter(draft, settings) as writer,
    ):
        for rows in _portions(search, part, most_rows):
            doubled = _medians(part, rows)
            needed = families_needed(doubled, settings.min_families, settings.min_confidence)
            excess = _merge.excesses(rows.families, rows.groups, needed, doubled)
            kept = np.flatnonzero(excess != _merge.FAILS)
            kept = kept[np.argsort(rows.words[kept])]
            kept = kept[_merge.order_by_group(rows.groups[kept], len(doubled))[0]]
            for first in range(0, len(kept), ROW_GROUP_ROWS):
                writer.write(_batch(rows.take(kept[first : first + ROW_GROUP_ROWS]), doubled))
            motifs += len(kept)
            if len(kept):
                excess = excess[kept]
                bar = np.partition(excess, -min(BEST_MOTIFS, len(kept)))[-BEST_MOTIFS:].min()
                top = np.append(
                    np.flatnonzero(excess > bar), np.flatnonzero(excess == bar)[:BEST_MOTIFS]
                )
                best.append(_batch(rows.take(kept[top]), doubled))
                best_excess.append(excess[top])
    return motifs, best, best_excess


def _portions(search: Search, part: _Part, most_rows: int) -> Iterator[_Rows]:
    """The part's words all at once or, for one huge group, by ranges of words."""
    if part.spilled <= most_rows or part.tallied.listed.any():
        yield _joined(part, list(_pieces(search, part)))
        return
    sample = np.concatenate([rows.words[::_SAMPLE_STEP].copy() for rows in _pieces(search, part)])
    step = most_rows // _SAMPLE_STEP + 1
    for low, high in pairwise([0, *np.sort(sample)[step::step], _LAST_WORD]):
        within = [
            rows.take(np.flatnonzero((rows.words > low) & (rows.words <= high)))
            for rows in _pieces(search, part)
        ]
        yield _joined(part, within)


def _pieces(search: Search, part: _Part) -> Iterator[_Rows]:
    for spill in part.tallied.spills:
        for name in spill.names if spill.groups.any() else ():
            shard = search.shards.load(name)
            groups = shard["groups"] - np.int32(part.first_group)
            first, stop = groups.searchsorted([0, len(spill.groups)])
            start, sizes = int(shard["sizes"][:first].sum()), shard["sizes"][first:stop]
            rows = _Rows(
                search.shards.read(name, "words", start, start + int(sizes.sum())),
                np.repeat(groups[first:stop], sizes),
                search.shards.read(name, "families", start, start + int(sizes.sum())),
            )
            yield (
                rows if spill.groups.all() else rows.take(np.flatnonzero(spill.groups[rows.groups]))
            )


def _joined(part: _Part, pieces: list[_Rows]) -> _Rows:
    no_families = np.zeros((0, part.tallied.doubled_medians.shape[1]), dtype=np.uint16)
    return _Rows(
        np.concatenate([np.zeros(0, np.uint64), *(rows.words for rows in pieces)]),
        np.concatenate([np.zeros(0, np.int32), *(rows.groups for rows in pieces)]),
        np.concatenate([no_families, *(rows.families for rows in pieces)]),
    )


def _medians(part: _Part, rows: _Rows) -> NDArray[np.int32]:
    doubled, listed = part.tallied.doubled_medians.copy(), part.tallied.listed.view(np.uint8)
    if listed.any():
        complements = np.array(COMPLEMENT_CODES, dtype=np.uint8)
        _merge.fill_medians(
            rows.families, rows.words, rows.groups, part.populations, listed, complements, doubled
        )
    return doubled


def _batch(rows: _Rows, doubled: NDArray[np.int32]) -> MotifBatch:
    firsts = np.flatnonzero(np.diff(rows.groups, prepend=-1))
    return MotifBatch(
        rows.words,
        np.ascontiguousarray(rows.families.T, dtype=np.uint32),
        np.diff(firsts, append=len(rows.words)),
        np.ascontiguousarray(doubled[rows.groups[firsts]].T, dtype=np.uint32),
    )
