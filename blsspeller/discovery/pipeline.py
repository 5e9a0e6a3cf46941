"""The ways to search a corpus: keep what passes, only count it, or score given words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import Corpus
from blsspeller.discovery.confidence import NEVER, families_needed
from blsspeller.discovery.groups import WordSpace, group_key
from blsspeller.discovery.merge import all_medians
from blsspeller.discovery.pilot import Examples, run_pilot
from blsspeller.discovery.probe import run_probes, word_probes
from blsspeller.discovery.search import STRANDS_SHARD, Search
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.strands import Strands
from blsspeller.discovery.sweep import census, tally
from blsspeller.discovery.table import MotifBatch
from blsspeller.discovery.windows import Windows
from blsspeller.iupac import ALPHABETS, BASES, canonical, degeneracy, pack
from blsspeller.parallel import Executor
from blsspeller.shards import Shards


@dataclass(frozen=True)
class Cell:
    """One choice of thresholds. `min_bls` is one of the run's, and means it and all above."""

    min_families: int
    min_confidence: float
    min_bls: float


def start_search(corpus: Corpus, settings: Settings, shards: Shards, executor: Executor) -> Search:
    """Put the corpus where the workers find it."""
    executor.require_shared(shards.folder)
    if not shards.has(STRANDS_SHARD):
        shards.save(STRANDS_SHARD, vars(Strands.of(corpus, settings)))
    return Search(shards, WordSpace.of(settings))


def piloted(
    search: Search,
    min_families: int,
    min_confidence: float,
    executor: Executor,
    chosen: NDArray[np.bool_] | None = None,
) -> tuple[Windows, Examples]:
    """The pilot's findings on the chosen groups, or on all, from its checkpoint if there is one."""
    name = f"{search.name}-pilot"
    if not search.shards.has(name):
        chosen = np.ones(len(search.groups), dtype=bool) if chosen is None else chosen
        windows, examples = run_pilot(search, chosen, min_families, min_confidence, executor)
        search.shards.save(name, vars(windows) | vars(examples))
    stored = search.shards.load(name)
    return (
        Windows(*(stored[field.name] for field in fields(Windows))),
        Examples(*(stored[field.name] for field in fields(Examples))),
    )


def count_kept(
    corpus: Corpus, settings: Settings, cells: Sequence[Cell], shards: Shards, executor: Executor
) -> NDArray[np.int64]:
    """The motifs that each cell would keep, by [cell, length, degenerate letters].

    Loose cells keep billions, so none is stored: one pass finds the medians and a second counts.
    """
    search = start_search(corpus, settings, shards, executor)
    medians = _medians(search, executor)
    rules = sorted({(cell.min_families, cell.min_confidence) for cell in cells})
    needed = np.stack([families_needed(medians, *rule) for rule in rules], axis=1)
    passed = census(search, needed, executor)
    return np.array(
        [
            passed[
                :, :, rules.index((c.min_families, c.min_confidence)), settings.bls.index(c.min_bls)
            ]
            for c in cells
        ]
    )


def score_words(started: Search, words: Sequence[str], executor: Executor) -> MotifBatch:
    """F and the background of each word's motif, in the order of a result table."""
    motifs = sorted({canonical(word) for word in words}, key=lambda m: (group_key(m), m))
    families, doubled = np.zeros((2, len(motifs), len(started.strands.fractions)), dtype=np.uint32)
    # A search is as slow as its most degenerate words make it, so each degeneracy has its own.
    rows_by_degeneracy = defaultdict(list)
    for row, motif in enumerate(motifs):
        rows_by_degeneracy[degeneracy(motif)].append(row)
    for degenerate, rows in rows_by_degeneracy.items():
        some = [motifs[row] for row in rows]
        used = set("".join(some)) - set(BASES)
        letters = next(letters for letters in ALPHABETS.values() if used <= set(letters))
        space = WordSpace(tuple(sorted(set(map(len, some)))), degenerate, letters)
        search = Search(started.shards, space, f"listed{degenerate}")
        probes = list(word_probes(search, some))
        families[rows] = run_probes(search, probes, len(rows), executor, "Scoring")
        groups = search.groups.of_words(some)
        chosen = np.zeros(len(search.groups), dtype=bool)
        chosen[groups] = True
        doubled[rows] = _medians(search, executor, chosen)[groups]
    return MotifBatch(
        np.array([pack(motif) for motif in motifs], dtype=np.uint64),
        np.ascontiguousarray(families.T),
        np.ones(len(motifs), dtype=np.int64),
        np.ascontiguousarray(doubled.T),
    )


def _medians(
    search: Search, executor: Executor, chosen: NDArray[np.bool_] | None = None
) -> NDArray[np.int32]:
    windows, _ = piloted(search, NEVER, 0, executor, chosen)
    return all_medians(search, tally(search, windows, NEVER, 0, executor), executor)
