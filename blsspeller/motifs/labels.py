"""Tells conserved words that are no regulatory motif by the sequence around their sites."""

from typing import Literal

import numpy as np

from blsspeller.corpus import BLANK
from blsspeller.motifs.evidence import Evidence, Matches

Label = Literal["", "simple repeat", "shared flanks"]

FLANK = 25

_SAMPLE = 200
_REPEAT_WINDOW = 14
_REPEAT_AGREEMENT = 0.8
_LONGEST_PERIOD = 4
_FLANK_Z = 4.5
"""Of the bases on which two sites' flanks agree. About 60% identity, where both are whole."""


def label_of(evidence: Evidence, sites: Matches) -> Label:
    """The label that fits a word's conserved sites."""
    if _repeat_share(evidence, sites) >= 0.5:
        return "simple repeat"
    return "shared flanks" if _shared_flank_share(evidence, sites) >= 0.3 else ""


def _repeat_share(evidence: Evidence, sites: Matches) -> float:
    """The share of sites that are three or more whole units, or lie in a longer, looser repeat."""
    width = len(sites.word)
    margin = max(_REPEAT_WINDOW - width + 1, 0) // 2
    windows = evidence.bases(sites, np.arange(-margin, width + margin))
    is_repeat = np.zeros(len(windows), dtype=bool)
    for period in range(1, _LONGEST_PERIOD + 1):
        agrees = (windows[:, period:] == windows[:, :-period]) & (windows[:, period:] != BLANK)
        is_repeat |= agrees.mean(axis=1) >= _REPEAT_AGREEMENT
        if width >= 3 * period:
            is_repeat |= agrees[:, margin : margin + width - period].all(axis=1)
    return float(np.average(is_repeat, weights=sites.outcomes))


def _shared_flank_share(evidence: Evidence, sites: Matches) -> float:
    """The share of the best families in which a site has flanks like those in two others.

    One other may be the divergent gene, or a duplicate.
    """
    best = np.argsort(-sites.bls, kind="stable")
    _, firsts = np.unique(sites.families[best], return_index=True)
    sites = sites.take(best[np.sort(firsts)[:_SAMPLE]])
    width = len(sites.word)
    flanks = evidence.bases(sites, np.r_[-FLANK:0, width : width + FLANK])
    mirrored = np.where(flanks == BLANK, BLANK, 3 - flanks)[:, ::-1]  # for palindromes
    composition = (flanks[..., None] == np.arange(BLANK)).sum(axis=1) + 1.0
    composition /= composition.sum(axis=1, keepdims=True)
    is_alike = np.zeros((len(flanks), len(flanks)), dtype=bool)
    for others, shares in ((flanks, composition), (mirrored, composition[:, ::-1])):
        compared = (flanks[:, None] != BLANK) & (others != BLANK)
        agreed = (compared & (flanks[:, None] == others)).sum(axis=2)
        chance, trials = composition @ shares.T, compared.sum(axis=2)
        is_alike |= agreed - trials * chance > _FLANK_Z * np.sqrt(trials * chance * (1 - chance))
    np.fill_diagonal(is_alike, False)
    return float(np.average(is_alike.sum(axis=1) >= 2, weights=sites.outcomes))
