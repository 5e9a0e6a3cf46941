"""The merged conserved sites of any number of words, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from typing import IO

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import TOLERANCE
from blsspeller.discovery.run import Run
from blsspeller.discovery.selection import Selection, select_motifs
from blsspeller.errors import InputError
from blsspeller.files import StrPath
from blsspeller.iupac import MAX_WORD_LENGTH, checked_word, pack
from blsspeller.motif import Motif
from blsspeller.motifs import _cover
from blsspeller.motifs.coordinates import Spans, SpeciesMap
from blsspeller.motifs.locate import chosen_threshold
from blsspeller.motifs.sites import SiteFinder, word_of
from blsspeller.parallel import Resources
from blsspeller.parallel.executor import resident_memory
from blsspeller.parallel.progress import Progress

DEFAULT_MIN_CONFIDENCE = 0.9

_WORDS_PER_SORT = 1 << 21
_WORDS_PER_TASK = 1 << 16
_WORD_BYTES = 8
_INDEX_BYTES = 30
"""For each position of a batch."""
_THREAD_BYTES = 8
_RESERVE = 96 << 20
_SMALLEST_BATCH = 1 << 20

_Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Regions:
    """Sorted stretches of one species' genome that neither overlap nor touch."""

    species_map: SpeciesMap
    spans: Spans
    bls: NDArray[np.float64]
    """Of each region's best site, as a fraction that is rounded to a whole percent."""
    motif_count: int

    @property
    def searched_bases(self) -> int:
        """Of the species' promoters, in which overlaps count once."""
        return self.species_map.promoters.merged().bases

    @property
    def coverage(self) -> float:
        return self.spans.bases / max(self.searched_bases, 1)


def locate_regions(
    run: Run | StrPath,
    *,
    species: str,
    motifs: Sequence[str | Motif] | Selection | None = None,
    min_bls: float | None = None,
    min_score: float | None = None,
    resources: Resources | None = None,
) -> Regions:
    """Merge the sites that `locate` would give for the same motifs.

    `motifs` may also be a selection of the run's words, and defaults to those with C >= 0.9.
    """
    run = run if isinstance(run, Run) else Run.open(Path(run))
    resources = resources or Resources()
    threshold = chosen_threshold(run, min_bls, min_score)
    others: list[str | Motif] = []
    if motifs is None or isinstance(motifs, Selection):
        chosen = select_motifs(run, motifs or default_selection(run))
        batches: Iterable[_Words] = (batch.words for batch in chosen)
    else:
        packed = []
        for motif in motifs:
            word = checked_word(motif) if isinstance(motif, str) else word_of(motif)
            if word and len(word) <= MAX_WORD_LENGTH and min_score is None:
                packed.append(pack(word))
            else:
                others.append(motif)
        batches = [np.array(packed, dtype=np.uint64)]
    species_map = SpeciesMap(run, species)
    with tempfile.TemporaryFile(dir=resources.ensure_tmp_dir()) as file:
        words = _WordFile(file, batches)
        marks = _mark_words(run, species_map, words, threshold, resources)
    finder = SiteFinder(run.corpus, run.settings.mode)
    for motif in others:
        sites = finder.find(motif, min_bls=threshold, min_score=min_score)
        sites = sites.take(species_map.has_gene[sites.genes])
        starts = run.corpus.gene_starts[sites.genes] + sites.offsets
        for column in range(sites.width):
            np.maximum.at(marks, starts + column, (100 * sites.bls + 1.5).astype(np.uint8))
    return _merge(run, species_map, marks, words.count + len(others))


def default_selection(
    run: Run, min_families: int | None = None, min_confidence: float | None = None
) -> Selection:
    """The run's words at these thresholds, or else at C >= 0.9 or the run's own, if higher."""
    if min_confidence is None and run.words is None:
        min_confidence = max(DEFAULT_MIN_CONFIDENCE, run.settings.min_confidence)
    return Selection(min_families=min_families, min_confidence=min_confidence)


class _WordFile:
    """Packed words on disk, in long sorted stretches, since each batch of families reads all."""

    def __init__(self, file: IO[bytes], batches: Iterable[_Words]) -> None:
        self._file, self._lock = file, Lock()
        held: list[_Words] = []
        for batch in batches:
            held.append(batch)
            if sum(map(len, held)) >= _WORDS_PER_SORT:
                file.write(np.sort(np.concatenate(held)).data)
                held = []
        if held:
            file.write(np.sort(np.concatenate(held)).data)
        self.count = file.tell() // _WORD_BYTES

    def read(self, first: int) -> _Words:
        with self._lock:
            self._file.seek(first * _WORD_BYTES)
            return np.frombuffer(self._file.read(_WORDS_PER_TASK * _WORD_BYTES), dtype=np.uint64)


def _mark_words(
    run: Run, species_map: SpeciesMap, words: _WordFile, min_bls: float, resources: Resources
) -> NDArray[np.uint8]:
    """For each position of the corpus, 0, or 1 more than the percent BLS of its best site."""
    corpus = run.corpus
    marks = np.zeros(len(corpus.codes), dtype=np.uint8)
    starts = corpus.gene_starts[corpus.family_genes]
    tasks = range(0, words.count, _WORDS_PER_TASK)
    jobs = max(1, min(resources.jobs, len(tasks)))
    spare = resources.memory - resident_memory() - len(marks) - _RESERVE
    limit = max(spare // (_INDEX_BYTES + _THREAD_BYTES * jobs), _SMALLEST_BATCH)

    def mark_batch(first: int, end: int) -> None:
        is_target = species_map.has_gene.view(np.uint8)
        index = _cover.Index(corpus, run.settings.mode == "ab", is_target, first, end)
        own = marks[starts[first] : starts[end]]
        sheets = [own, *(np.zeros_like(own) for _ in range(jobs - 1))]  # one for each thread
        free: SimpleQueue[NDArray[np.uint8]] = SimpleQueue()
        for sheet in sheets:
            free.put(sheet)

        def mark(first_word: int) -> None:
            sheet = free.get()
            try:
                index.mark(words.read(first_word), min_bls / 100 - TOLERANCE, sheet)
            finally:
                free.put(sheet)

        for _ in threads.map(mark, tasks):
            progress.advance(len(own))
        for sheet in sheets[1:]:
            np.maximum(own, sheet, out=own)

    with (
        Progress("Mapping words", len(tasks) * len(marks), quiet=resources.quiet) as progress,
        ThreadPoolExecutor(jobs) as threads,
    ):
        for first, end in pairwise(_batch_borders(run, limit) if tasks else ()):
            mark_batch(first, end)
    return marks


def _batch_borders(run: Run, limit: int) -> Iterator[int]:
    starts = run.corpus.gene_starts[run.corpus.family_genes]
    sizes = np.diff(starts)
    if sizes.max() > _cover.MAX_POSITIONS:
        raise InputError(
            f"family {run.families[sizes.argmax()].name} has {sizes.max():,} positions; "
            f"--regions takes up to {_cover.MAX_POSITIONS:,}"
        )
    first = 0
    while first < len(sizes):
        yield first
        reach = starts[first] + min(limit, _cover.MAX_POSITIONS)
        first = max(first + 1, int(starts.searchsorted(reach, side="right")) - 1)
    yield first


def _merge(run: Run, species_map: SpeciesMap, marks: NDArray[np.uint8], count: int) -> Regions:
    # The blank that ends each gene is never marked, so every stretch lies in one gene.
    edges = np.flatnonzero(np.diff(marks > 0, prepend=False))
    starts, ends = edges[::2], edges[1::2]
    genes = run.corpus.gene_starts.searchsorted(starts, side="right") - 1
    stretches = species_map.place(genes, starts - run.corpus.gene_starts[genes], ends - starts)
    spans = stretches.merged()
    best = np.zeros(len(spans), dtype=np.uint8)
    np.maximum.at(best, spans.rows_holding(stretches), np.maximum.reduceat(marks, starts))
    return Regions(species_map, spans, (best - 1) / 100, count)
