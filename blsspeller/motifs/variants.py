"""Tells a variant of a chosen motif from another motif that looks like it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blsspeller.motifs.evidence import Matches
from blsspeller.motifs.patterns import Floats

_SAME = 0.8
_ALIKE = 0.6
_INTERCHANGE = 0.4
_SHARED_PLACES = 0.1


@dataclass(frozen=True)
class Profile:
    counts: Floats
    """The bases of the conserved sites, and of the flanks that favour a base."""
    sites: Matches
    """The conserved ones that earlier motifs left."""
    has_word: NDArray[np.bool_]
    """For each family, whether any species has a match."""
    outcomes: Floats
    """For each family, or 0 where the word is not conserved."""

    def is_remnant_of(self, earlier: "Profile", unerased: Matches) -> bool:
        """Whether this is a like word that lost many of its `unerased` matches to the other.

        Such a word is the same motif in a shifted frame, at the sites that the first word missed.
        """
        if _cosine(self.counts, earlier.counts) < _ALIKE:
            return False
        middles, taken = _middles(unerased), _middles(earlier.sites)
        reach = max(len(unerased.word), len(earlier.sites.word)) / 2
        is_lost = taken.searchsorted(middles - reach) < taken.searchsorted(middles + reach, "right")
        return bool(np.average(is_lost, weights=unerased.votes) >= _SHARED_PLACES)

    def is_variant_of(self, earlier: "Profile") -> bool:
        """Nearly the same matrix is a variant. So is a like one that stands in for the other.

        The spellings of one factor's site replace each other from species to species, so where
        one is conserved the other turns up more than it does elsewhere.
        """
        likeness = _cosine(self.counts, earlier.counts)
        if likeness < _ALIKE:
            return False
        elsewhere = earlier.has_word.mean()
        here = np.average(earlier.has_word, weights=self.outcomes)
        return likeness >= _SAME or bool(here - elsewhere >= _INTERCHANGE * (1 - elsewhere))


def _middles(matches: Matches) -> Floats:
    return (matches.hits >> 1) + len(matches.word) / 2


def _cosine(first: Floats, second: Floats) -> float:
    """Of two matrices about the uniform one, at the best offset on either strand."""
    one, other = (counts / counts.sum(axis=1, keepdims=True) - 0.25 for counts in (first, second))
    diagonals = np.add.outer(np.arange(len(one))[::-1], np.arange(len(other))).ravel()
    best = max(
        np.bincount(diagonals, (one @ strand.T).ravel()).max()
        for strand in (other, other[::-1, ::-1])
    )
    return float(best / np.sqrt((one**2).sum() * (other**2).sum()))
