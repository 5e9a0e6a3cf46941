"""The conserved sites of a word or a matrix in a corpus, for all species."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import BLANK, TOLERANCE, Corpus
from blsspeller.discovery.settings import Mode
from blsspeller.errors import InputError
from blsspeller.iupac import BASE_MASKS, checked_word, reverse_complement
from blsspeller.motif import Motif
from blsspeller.motifs import _scan

DEFAULT_MIN_SCORE = 0.8
"""The share of a matrix's best log-odds score that a site needs."""

_PSEUDO_PROBABILITY = 0.01


@dataclass(frozen=True)
class Sites:
    """The sites of one motif, a row each, in the order of the corpus."""

    width: int
    families: NDArray[np.int64]
    genes: NDArray[np.int64]
    """Counted through all the families of the corpus."""
    offsets: NDArray[np.int64]
    """The leftmost position in the gene's searched row, which in ab mode has gaps."""
    strands: NDArray[np.int8]
    """1 where the row reads as the motif, -1 as its reverse complement, and 0 as both."""
    bls: NDArray[np.float64]
    """A fraction: the family's score in af mode, and the column's in ab mode."""

    def __len__(self) -> int:
        return len(self.genes)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Sites":
        columns = ("families", "genes", "offsets", "strands", "bls")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def family_scores(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The families that have a site, and the BLS of each."""
        firsts = np.flatnonzero(np.diff(self.families, prepend=-1))
        return self.families[firsts], np.maximum.reduceat(self.bls, firsts)


class SiteFinder:
    """Make one for a corpus, and ask it for any number of motifs, from any thread."""

    def __init__(self, corpus: Corpus, mode: Mode) -> None:
        self.corpus = corpus
        self.aligned = mode == "ab"

    def find(self, motif: str | Motif, *, min_bls: float, min_score: float | None = None) -> Sites:
        """The sites of an IUPAC word or a matrix that are conserved at `min_bls` percent.

        A matrix that stands for a word (see `word_of`) is matched as that word, unless
        `min_score` is given.
        """
        if isinstance(motif, str):
            motif = Motif.from_word(checked_word(motif))
        if motif.width > _scan.WIDTH_LIMIT:
            raise InputError(f"a motif is {motif.width} wide; the limit is {_scan.WIDTH_LIMIT}")
        word = word_of(motif) if min_score is None else None
        if word:
            hits = self.word_hits(word)
        else:
            hits = self._matrix_hits(motif, DEFAULT_MIN_SCORE if min_score is None else min_score)
        families, genes, _, bls = _scan.score_hits(self.corpus, hits, self.aligned)
        offsets = (hits >> 1) - self.corpus.gene_starts[genes]
        strands = (1 - 2 * (hits & 1)).astype(np.int8)
        sites = Sites(motif.width, families, genes, offsets, strands, bls)
        return _join_strands(sites.take(bls >= min_bls / 100 - TOLERANCE))

    def word_hits(self, word: str, *, near: bool = False) -> NDArray[np.int64]:
        """Every match, conserved or not, as twice its position plus 1 on the reverse strand."""
        masks = [[BASE_MASKS[letter] for letter in w] for w in (word, reverse_complement(word))]
        return _scan.match_word(self.planes, np.array(masks, dtype=np.uint8), near)

    @cached_property
    def planes(self) -> NDArray[np.uint64]:
        """For each base, a bit for each position that holds it."""
        codes = self.corpus.codes
        planes = np.zeros((BLANK, len(codes) // 64 + 1 + _scan.PADDING), dtype=np.uint64)
        for base, plane in enumerate(planes):
            bits = np.packbits(codes == base, bitorder="little")
            plane.view(np.uint8)[: len(bits)] = bits
        return planes

    def _matrix_hits(self, motif: Motif, min_score: float) -> NDArray[np.int64]:
        smoothed = (motif.probabilities + _PSEUDO_PROBABILITY) / (1 + 4 * _PSEUDO_PROBABILITY)
        scores = np.log2(4 * smoothed)
        best = scores.max(axis=1, keepdims=True)
        losses = np.full((2, motif.width, BLANK + 1), np.inf)
        losses[0, :, :BLANK] = best - scores
        losses[1, :, :BLANK] = (best - scores)[::-1, ::-1]
        allowance = (1 - min_score) * float(best.sum()) + TOLERANCE
        return _scan.match_matrix(self.corpus.codes, losses, allowance)


def word_of(motif: Motif) -> str | None:
    """The word that a matrix stands for, if any.

    That is the word that it was made from, or its name where this spells its consensus, as the
    names that `cluster` gives do.
    """

    def spelled(text: str) -> NDArray[np.float64] | None:
        is_word = len(text) == motif.width and set(text) <= BASE_MASKS.keys()
        return Motif.from_word(text).probabilities if is_word else None

    named, own = spelled(motif.name), spelled(motif.id)
    if named is not None and named[range(motif.width), motif.probabilities.argmax(axis=1)].all():
        return motif.name
    if own is not None and np.array_equal(own, motif.probabilities):
        return motif.id
    return None


def _join_strands(sites: Sites) -> Sites:
    """A place that matches on both strands is one site."""
    pairs = np.flatnonzero((np.diff(sites.genes) == 0) & (np.diff(sites.offsets) == 0))
    sites.strands[pairs] = 0
    sites.bls[pairs] = np.maximum(sites.bls[pairs], sites.bls[pairs + 1])
    return sites.take(np.delete(np.arange(len(sites)), pairs + 1))
