"""A corpus as the kernel reads it: both strands, packed, in a shard that every worker maps."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from blsspeller import _bls
from blsspeller.corpus import TOLERANCE, Corpus
from blsspeller.discovery import _strands
from blsspeller.discovery.settings import Settings
from blsspeller.errors import InputError

MAX_ALIGNMENT_COLUMNS = 500_000
"""A suffix has 20 bits to tell the columns of both strands apart."""

_MARGIN = 32
"""Blank positions before the first gene, since a window starts before its anchor."""
_SCORER_BYTES = 400
"""With its table of up to 256 leaf sets. A larger tree has the depths of its pairs instead."""


@dataclass(frozen=True, eq=False)
class Strands:
    """Only families that can conserve something, with their genes sorted by leaf."""

    letters: NDArray[np.uint8]
    blanks: NDArray[np.uint8]
    strand_starts: NDArray[np.int64]
    gene_leaves: NDArray[np.uint8]
    family_genes: NDArray[np.int64]
    family_trees: NDArray[np.int32]
    family_divisors: NDArray[np.float64]
    tree_branches: NDArray[np.int64]
    branch_leaves: NDArray[np.uint64]
    branch_lengths: NDArray[np.float64]
    fractions: NDArray[np.float64]
    """The thresholds, less the tolerance."""
    aligned: NDArray[np.bool_]

    @classmethod
    def of(cls, corpus: Corpus, settings: Settings) -> "Strands":
        fractions = np.array(settings.bls) / 100 - TOLERANCE
        best = corpus.bls(np.arange(corpus.family_count), corpus.family_leaves())
        usable = (best > 0) & (best >= fractions[0])
        sizes = np.diff(corpus.family_genes)
        gene_families = np.repeat(np.arange(corpus.family_count), sizes)
        genes = np.lexsort((corpus.gene_leaves, gene_families))[usable[gene_families]]
        lengths = np.diff(corpus.gene_starts)[genes]
        if settings.mode == "ab" and lengths.max(initial=0) > MAX_ALIGNMENT_COLUMNS + 1:
            raise InputError(f"an alignment has over {MAX_ALIGNMENT_COLUMNS:,} columns; cut it up")
        strand_starts = np.cumsum(np.append(_MARGIN, np.repeat(lengths, 2)))
        return cls(
            *_strands.pack(corpus.codes, corpus.gene_starts, genes, strand_starts),
            strand_starts=strand_starts,
            gene_leaves=corpus.gene_leaves[genes],
            family_genes=np.cumsum(np.append(0, sizes[usable])),
            family_trees=corpus.family_trees[usable],
            family_divisors=corpus.family_divisors[usable],
            tree_branches=corpus.tree_branches,
            branch_leaves=corpus.branch_leaves,
            branch_lengths=corpus.branch_lengths,
            fractions=fractions,
            aligned=np.array([settings.mode == "ab"]),
        )

    @property
    def families(self) -> int:
        return len(self.family_trees)

    @property
    def count_type(self) -> np.dtype[np.unsignedinteger]:
        """The narrower of the two types in which F is stored."""
        return np.promote_types(np.min_scalar_type(self.families), np.uint16)

    @property
    def suffixes(self) -> int:
        return int(self.strand_starts[-1]) - _MARGIN

    @property
    def largest_family(self) -> int:
        """In suffixes."""
        return int(np.diff(self.strand_starts[2 * self.family_genes]).max(initial=0))

    @property
    def held_bytes(self) -> int:
        """At most what a worker holds beside its lists: the letters, and the scorers' tables."""
        trees = len(self.tree_branches) - 1
        scorers = len(np.unique(self.family_trees + 1j / self.family_divisors))
        leaves = int(self.branch_leaves.max(initial=0)).bit_length()
        tables = scorers * _SCORER_BYTES + trees * 2 * leaves**2
        copies = self.branch_leaves.nbytes + self.branch_lengths.nbytes
        return self.letters.nbytes + self.blanks.nbytes + tables + copies

    def base_shares(self) -> NDArray[np.float64]:
        """Roughly, from a sample."""
        sample = self.letters[:: len(self.letters) // 10_000 + 1] & 3
        return (np.bincount(sample, minlength=4) + 100) / (len(sample) + 400)

    def scorers(self) -> _bls.Scorers:
        """A process builds them once, since with a tree a family they cost as much as a task."""
        arrays = (
            self.tree_branches,
            self.branch_leaves,
            self.branch_lengths,
            self.family_trees,
            self.family_divisors,
            self.fractions,
        )
        return _scorers_of(*((array.tobytes(), array.dtype.str) for array in arrays))


@lru_cache(maxsize=1)
def _scorers_of(*contents: tuple[bytes, str]) -> _bls.Scorers:
    """From copies, which keep no shard mapped."""
    return _bls.Scorers(*(np.frombuffer(content, dtype) for content, dtype in contents))
