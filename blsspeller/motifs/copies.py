"""Finds sequence that stands in several families, as the promoter of divergent genes does."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import BLANK, Corpus
from blsspeller.family import Family
from blsspeller.motifs import _stretches

_STRETCH = 32
_SAMPLE_ONE_IN = 4
_MOST_COPIES = 3
"""More are a repeat rather than overlapping promoters. Repeats stay in view, to be labelled."""


def count_copies(families: Sequence[Family], corpus: Corpus) -> NDArray[np.uint8]:
    """For each position, in how many families its species has the same stretch of 32 bases.

    Going by sequence serves input without genome coordinates too.
    """
    is_base = corpus.codes != BLANK
    # Without blanks, an alignment's gaps do not break a stretch.
    bases = corpus.codes[is_base]
    starts = np.r_[0, np.cumsum(gene_sizes(corpus))].tolist()
    by_species = defaultdict(list)
    for number, family in enumerate(families):
        for gene, member in enumerate(family.genes, int(corpus.family_genes[number])):
            by_species[member.species].append((number, gene))

    base_copies = np.ones(len(bases), dtype=np.uint8)
    for members in by_species.values():
        samples = [
            _stretches.sample_stretches(bases, starts[gene], starts[gene + 1], _SAMPLE_ONE_IN)
            for _, gene in members
        ]
        owners = np.repeat([number for number, _ in members], [len(at) for at, _ in samples])
        positions = np.concatenate([at for at, _ in samples])
        counts = _owners_per_hash(np.concatenate([hashes for _, hashes in samples]), owners)
        for count in range(2, _MOST_COPIES + 1):
            shared = positions[counts >= count]
            for offset in range(_STRETCH):
                base_copies[shared + offset] = count
    copies = np.ones(len(is_base), dtype=np.uint8)
    copies[is_base] = base_copies
    return copies


def gene_sizes(corpus: Corpus) -> NDArray[np.int64]:
    """The bases of each gene that can match."""
    rows = np.split(corpus.codes, corpus.gene_starts[1:-1])
    return np.array([np.count_nonzero(row != BLANK) for row in rows], dtype=np.int64)


def _owners_per_hash(hashes: NDArray[np.uint64], owners: NDArray[np.int64]) -> NDArray[np.int64]:
    order = np.argsort(hashes, kind="stable")
    is_new_hash, is_new_owner = np.ones((2, len(order)), dtype=bool)
    is_new_hash[1:] = np.diff(hashes[order]) != 0
    is_new_owner[1:] = np.diff(owners[order]) != 0
    groups = np.cumsum(is_new_hash) - 1
    counts = np.empty(len(order), dtype=np.int64)
    counts[order] = np.bincount(groups[is_new_hash | is_new_owner])[groups]
    return counts
