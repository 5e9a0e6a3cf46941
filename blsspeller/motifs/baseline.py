"""How conserved the ordinary words of a corpus are, by their length and by family.

A word's *outcome* in a family that has it is its BLS to the fourth power, which favours the wide
conservation that chance and descent rarely give.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from blsspeller.corpus import Corpus
from blsspeller.motifs import _vocabulary
from blsspeller.motifs.copies import gene_sizes
from blsspeller.motifs.patterns import Floats

LENGTHS = np.array([3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 17, 20])

_BINS = 64
_TILTS = np.geomspace(0.01, 100, 64)
_PRIOR_WORDS = 10
"""A family's mean is drawn towards the corpus's by as many words."""


def outcome_of(bls: Floats) -> Floats:
    return np.square(np.square(bls))


@dataclass(frozen=True)
class Baseline:
    """Each array has a row for each of LENGTHS. Lengths between them are interpolated."""

    means: Floats
    """Strictly falling."""
    variances: Floats
    family_means: Floats
    generating: Floats
    """The outcome's moment-generating function at each of _TILTS."""
    chance_shares: Floats
    """From 0, where a word's abundance has no bearing on its outcome, to 1, where it alone has."""
    leaf_sizes: Floats
    """The bases of each leaf of each family."""

    @classmethod
    def measure(cls, corpus: Corpus, aligned: bool, threads: Executor) -> "Baseline":
        def profile(length: int, paired: bool) -> tuple[Floats, Floats]:
            by_family, by_bin = _vocabulary.Vocabulary(corpus, aligned, length, 0, paired).profile(
                _BINS
            )
            by_bin[[0, -1]] += [[1, 0], [1, 1]]  # so that no outcome is impossible
            return by_family, by_bin

        plain = list(threads.map(profile, LENGTHS, [False] * len(LENGTHS)))
        paired = threads.map(profile, LENGTHS, [True] * len(LENGTHS))
        words, outcomes = np.dstack([by_family for by_family, _ in plain]).transpose(1, 2, 0)
        counts, sums = np.dstack([by_bin for _, by_bin in plain]).transpose(1, 2, 0)
        shares, values = counts / counts.sum(axis=1, keepdims=True), sums / np.maximum(counts, 1)
        raw_means = (shares * values).sum(axis=1)
        means = np.minimum.accumulate(raw_means) * (1 - 1e-6 * np.arange(len(LENGTHS)))
        # Twice the chance matches are worth half a base where chance explains all conservation.
        doubled = [by_bin[:, 1].sum() / by_bin[:, 0].sum() for _, by_bin in paired]
        gained = LENGTHS - np.interp(-np.log(doubled), -np.log(means), LENGTHS)
        return cls(
            means=means,
            variances=(shares * (values - raw_means[:, None]) ** 2).sum(axis=1),
            family_means=(outcomes + _PRIOR_WORDS * means[:, None]) / (words + _PRIOR_WORDS),
            generating=(shares[..., None] * np.exp(values[..., None] * _TILTS)).sum(axis=1),
            chance_shares=np.maximum.accumulate(np.clip(2 * gained, 0, 1)[::-1])[::-1],
            leaf_sizes=_leaf_sizes(corpus),
        )

    def mean(self, lengths: ArrayLike) -> Floats:
        means: Floats = np.exp(np.interp(np.asarray(lengths), LENGTHS, np.log(self.means)))
        return means

    def slope(self, lengths: Floats) -> Floats:
        """How much the mean falls with one more base."""
        return self.mean(lengths - 0.5) - self.mean(lengths + 0.5)

    def variance(self, means: Floats) -> Floats:
        return np.interp(-means, -self.means, self.variances)

    def by_family(self, length: float) -> Floats:
        row, part = self._rows(self.mean(length))
        means: Floats = (1 - part) * self.family_means[row] + part * self.family_means[row + 1]
        return means

    def surprise(self, observed: Floats, expected: Floats) -> Floats:
        """Minus the log of Chernoff's bound, per family, on a mean outcome as high as observed."""
        rows, parts = self._rows(expected)
        generating = self.generating[rows] * (1 - parts[:, None])
        generating += self.generating[rows + 1] * parts[:, None]
        bounds: Floats = (observed[:, None] * _TILTS - np.log(generating)).max(axis=1)
        return np.maximum(bounds, 0)

    def length_as_abundant(self, leaves: Floats) -> Floats:
        """The length of a random word that as many leaves would have."""
        lengths, counts = self._abundances
        return np.interp(-np.log(np.maximum(leaves, 1)), -np.log(counts), lengths)

    @cached_property
    def _abundances(self) -> tuple[Floats, Floats]:
        lengths = np.arange(LENGTHS[0], LENGTHS[-1], 0.25, dtype=np.float64)
        counts = [-np.expm1(-2 * self.leaf_sizes / 4**length).sum() for length in lengths]
        return lengths, np.maximum(counts, 1e-300)

    def _rows(self, means: Floats) -> tuple[np.ndarray, Floats]:
        """The two neighbouring lengths whose mixture has each mean: the first, and its rest."""
        place = np.interp(-means, -self.means, np.arange(len(LENGTHS)))
        rows = np.minimum(place.astype(np.int64), len(LENGTHS) - 2)
        return rows, place - rows


def _leaf_sizes(corpus: Corpus) -> Floats:
    families = np.repeat(np.arange(corpus.family_count), np.diff(corpus.family_genes))
    _, leaves = np.unique(families * 256 + corpus.gene_leaves, return_inverse=True)
    return np.bincount(leaves, gene_sizes(corpus)).astype(np.float64)
