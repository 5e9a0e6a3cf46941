"""Measures words in a corpus from which the sites of chosen motifs can be erased."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import BLANK, Corpus
from blsspeller.discovery.settings import Mode
from blsspeller.motifs import _neighbours, _scan
from blsspeller.motifs.baseline import Baseline, outcome_of
from blsspeller.motifs.patterns import ANY, MAX_WIDTH, Floats, Patterns, information, masks_of
from blsspeller.motifs.sites import SiteFinder


@dataclass(frozen=True)
class Tallies:
    """For each of several words, sums over the families that have it in any species."""

    patterns: Patterns
    sums: Floats
    """A row a word: weights, weighted outcomes, weighted ordinary outcomes, and leaves."""
    reference_lengths: Floats
    """The length of the words whose outcomes in the same families are the ordinary ones."""

    @classmethod
    def joined(cls, parts: Sequence["Tallies"]) -> "Tallies":
        return cls(
            np.concatenate([part.patterns for part in parts]),
            np.concatenate([part.sums for part in parts]),
            np.concatenate([part.reference_lengths for part in parts]),
        )

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Tallies":
        return Tallies(self.patterns[rows], self.sums[rows], self.reference_lengths[rows])

    @property
    def families(self) -> Floats:
        """Families that share their sites add up to one."""
        return self.sums[:, 0]

    @property
    def observed(self) -> Floats:
        return self.sums[:, 1] / np.maximum(self.families, 1e-9)

    @property
    def ordinary(self) -> Floats:
        return self.sums[:, 2] / np.maximum(self.families, 1e-9)

    @property
    def leaves(self) -> Floats:
        return self.sums[:, 3]


@dataclass(frozen=True)
class Matches:
    """All the matches of one word, a row each, with the hits as `SiteFinder.word_hits` has them."""

    word: str
    hits: NDArray[np.int64]
    families: NDArray[np.int64]
    genes: NDArray[np.int64]
    bls: Floats
    weights: Floats
    """Below 1 where the same sequence stands in other families."""

    @property
    def outcomes(self) -> Floats:
        return outcome_of(self.bls)

    @property
    def votes(self) -> Floats:
        """Each family's outcome, split among its matches."""
        return self.weights * self.outcomes / np.bincount(self.families)[self.families]

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Matches":
        columns = ("hits", "families", "genes", "bls", "weights")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})


class Evidence:
    def __init__(
        self, corpus: Corpus, mode: Mode, baseline: Baseline, copies: NDArray[np.uint8]
    ) -> None:
        self.original = corpus
        self.corpus = replace(corpus, codes=corpus.codes.copy())
        self.baseline = baseline
        self.copies = copies
        self.finder = SiteFinder(self.corpus, mode)
        self._unerased = SiteFinder(corpus, mode)
        self.erasures = 0

    def matches(self, word: str, *, near: bool = False) -> Matches:
        hits = self.finder.word_hits(word, near=near)
        if near:  # the mismatch may lie past the end
            hits = hits[: hits.searchsorted(2 * (len(self.copies) - len(word) + 1))]
        return self._scored(word, hits)

    def unerased_matches(self, word: str) -> Matches:
        return self._scored(word, self._unerased.word_hits(word))

    def _scored(self, word: str, hits: NDArray[np.int64]) -> Matches:
        families, genes, _, bls = _scan.score_hits(self.corpus, hits, self.finder.aligned)
        weights = 1 / self.copies[(hits >> 1) + len(word) // 2]
        return Matches(word, hits, families, genes, bls, weights)

    def tally(self, matches: Matches, reference_length: float) -> Tallies:
        firsts = np.flatnonzero(np.diff(matches.families, prepend=-1))
        sizes = np.diff(firsts, append=len(matches.hits))
        weights = np.add.reduceat(matches.weights, firsts) / sizes
        outcomes = outcome_of(np.maximum.reduceat(matches.bls, firsts))
        ordinary = self.baseline.by_family(reference_length)[matches.families[firsts]]
        bits = np.uint64(1) << self.corpus.gene_leaves[matches.genes].astype(np.uint64)
        leaves = np.bitwise_count(np.bitwise_or.reduceat(bits, firsts)).sum()
        sums = [weights.sum(), (weights * outcomes).sum(), (weights * ordinary).sum(), leaves]
        pattern = np.zeros((1, MAX_WIDTH), dtype=np.uint8)
        pattern[0, : len(matches.word)] = masks_of(matches.word)
        return Tallies(pattern, np.array([sums], dtype=np.float64), np.array([reference_length]))

    def tally_words(self, words: Sequence[str], threads: Executor) -> Tallies:
        parts = threads.map(lambda word: self.tally(self.matches(word), information(word)), words)
        return Tallies.joined(list(parts))

    def neighbours(self, word: str, reference_length: float, flank: int) -> Tallies:
        """The words that differ in one column, up to `flank` columns beyond the ends.

        There are 15 for each column in turn, by base mask. Ns at their ends are dropped.
        """
        near = self.matches(word, near=True)
        groups = np.zeros_like(near.hits)
        if self.finder.aligned:
            groups = near.hits - 2 * self.corpus.gene_starts[near.genes]
            order = np.argsort(near.families << 32 | groups, kind="stable")
            near, groups = near.take(order), groups[order]
        masks = masks_of(word)
        sums = _neighbours.tally_neighbours(
            self.corpus, masks, flank, near.hits, near.families, near.genes, groups,
            self.copies, self.baseline.by_family(reference_length),
        )[:, 1:].reshape(-1, 4)  # fmt: skip
        rows = np.arange(len(sums))
        variants = np.tile(np.pad(masks, flank, constant_values=ANY), (len(sums), 1))
        variants[rows, rows // ANY] = rows % ANY + 1
        return Tallies(_trimmed(variants), sums, np.full(len(sums), reference_length))

    def erase(self, matches: Matches, margin: int = 0) -> None:
        """Blank the letters of these sites, or else the sites whole and `margin` bases around."""
        masks = masks_of(matches.word)
        columns = np.arange(-margin, len(masks) + margin) if margin else np.flatnonzero(masks < ANY)
        positions = self.positions(matches, columns).ravel()
        self.erasures += 1
        self.corpus.codes[positions] = BLANK
        bits = np.uint64(1) << (positions % 64).astype(np.uint64)
        for plane in self.finder.planes:
            np.bitwise_and.at(plane, positions // 64, ~bits)

    def positions(self, matches: Matches, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where each site has these columns of the word. Beyond its gene, that is a blank."""
        offsets = np.where(matches.hits[:, None] & 1, len(matches.word) - 1 - columns, columns)
        starts, ends = (self.corpus.gene_starts[matches.genes + i][:, None] for i in (0, 1))
        positions = (matches.hits[:, None] >> 1) + offsets
        return np.where((starts <= positions) & (positions < ends), positions, ends - 1)

    def bases(self, matches: Matches, columns: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The codes of these columns before any erasing, on the word's strand."""
        codes = self.original.codes[self.positions(matches, columns)]
        return np.where((matches.hits[:, None] & 1 == 1) & (codes != BLANK), 3 - codes, codes)


def _trimmed(variants: Patterns) -> Patterns:
    is_letter = variants != ANY
    firsts = is_letter.argmax(axis=1)[:, None]
    ends = variants.shape[1] - is_letter[:, ::-1].argmax(axis=1)[:, None]
    columns = firsts + np.arange(MAX_WIDTH)
    letters = np.take_along_axis(variants, np.minimum(columns, ends - 1), axis=1)
    return np.where(columns < ends, letters, 0).astype(np.uint8)
