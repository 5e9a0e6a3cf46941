"""What a word's composition and abundance predict for its conservation, and how far it exceeds it.

Every word is given an *effective length*: the length of the plain words that are as conserved.
The baseline turns that into a mean outcome for the very families that have the word. Effective
length is near to a sum over the word's letters, so a linear model predicts it. The model is
fitted to random words in the same corpus, and so learns its CpG decay, transition bias, indels
and base composition.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import log_ndtr

from blsspeller.iupac import BASE_MASKS, BASES, reverse_complement
from blsspeller.motifs.baseline import LENGTHS, Baseline
from blsspeller.motifs.evidence import Evidence, Tallies
from blsspeller.motifs.patterns import (
    ALLOWS,
    INFORMATION,
    LEAST_INFORMATION,
    MAX_WIDTH,
    SHARES,
    SIZES,
    Floats,
    Patterns,
    log_trials,
)

_CONTROLS = 2000
_FITTING_ROUNDS = 8
_OUTLIER_Z = 2.0
"""Controls further out, such as parts of real motifs, weigh less in the fit."""
_PRIOR_SD = 0.25
"""Of each coefficient, in bases."""
_LEAST_SCATTER = 0.05
_MEDIAN_ABSOLUTE_Z = 0.6745

# Letters that are each other's complements, and the bases that one is worth before fitting.
_LETTER_WORTH = {
    "AT": 1, "CG": 1, "RY": 0.5, "KM": 0.75, "S": 0.75, "W": 0.75, "BV": 0.35, "DH": 0.35, "N": 0,
}  # fmt: skip
_LETTER_CLASSES = np.array(
    [[mask in map(BASE_MASKS.get, letters) for letters in _LETTER_WORTH] for mask in range(16)]
)


@dataclass(frozen=True)
class Scores:
    """A row for each word of some Tallies."""

    lengths: Floats
    """The predicted effective length."""
    expected: Floats
    z: Floats
    """Allowing for the scatter of ordinary words about the model, and for its own doubt."""
    log_evalues: Floats
    fit: Floats
    """The log likelihood ratio less the cost of the letters: what decides a motif's shape."""


@dataclass(frozen=True)
class Expectation:
    baseline: Baseline
    coefficients: Floats
    covariance: Floats
    scatters: Floats
    """The standard deviation of effective lengths about the prediction: without and with a CpG."""

    @classmethod
    def fit(cls, evidence: Evidence, threads: Executor) -> "Expectation":
        controls = evidence.tally_words(_random_words(), threads)
        controls = controls.take(controls.families > 0)
        baseline = evidence.baseline
        features, offsets = _design(baseline, controls)
        prior = np.zeros(features.shape[1])
        prior[: len(_LETTER_WORTH)] = list(_LETTER_WORTH.values())
        precision = np.eye(len(prior)) / _PRIOR_SD**2
        model = cls(baseline, prior, np.eye(len(prior)) * _PRIOR_SD**2, np.full(2, _PRIOR_SD))
        for _ in range(_FITTING_ROUNDS):  # Gauss-Newton steps, with Huber's weights
            expected, slopes, noise = model._predict(
                controls, features @ model.coefficients + offsets
            )
            excess = controls.observed - expected
            variances = noise + (slopes * _scatter(excess, slopes, noise)) ** 2
            weights = _OUTLIER_Z / np.maximum(abs(excess) / np.sqrt(variances), _OUTLIER_Z)
            gradients = -slopes[:, None] * features
            weighted = gradients.T * (weights / variances)
            covariance = np.linalg.inv(weighted @ gradients + precision).astype(np.float64)
            step = covariance @ (weighted @ excess + precision @ (prior - model.coefficients))
            model = replace(model, coefficients=model.coefficients + step, covariance=covariance)
        expected, slopes, noise = model._predict(controls, features @ model.coefficients + offsets)
        excess, cpg = controls.observed - expected, _has_cpg(controls.patterns) == 1
        scatters = _scatter(excess, slopes, noise), _scatter(excess[cpg], slopes[cpg], noise[cpg])
        return replace(model, scatters=np.maximum.accumulate(scatters))

    def score(self, tallies: Tallies) -> Scores:
        features, offsets = _design(self.baseline, tallies)
        lengths = features @ self.coefficients + offsets
        expected, slopes, noise = self._predict(tallies, lengths)
        doubt = self.scatters[_has_cpg(tallies.patterns)] ** 2
        doubt += ((features @ self.covariance) * features).sum(axis=1)
        ratios = tallies.families * self.baseline.surprise(tallies.observed, expected)
        excess = tallies.observed - expected
        plain_z = np.where(excess > 0, np.sqrt(2 * ratios), excess / np.sqrt(noise))
        z = plain_z * np.sqrt(noise / (noise + slopes**2 * doubt))
        trials = log_trials(tallies.patterns)
        return Scores(lengths, expected, z, log_ndtr(-z) + trials, ratios - trials)

    def _predict(self, tallies: Tallies, lengths: Floats) -> tuple[Floats, Floats, Floats]:
        """The expected mean outcome, its fall for one more base, and its sampling variance."""
        baseline = self.baseline
        references = baseline.mean(tallies.reference_lengths)
        # The word's own families may be more or less conserved than most.
        odds = _odds(baseline.mean(lengths)) * _odds(tallies.ordinary) / _odds(references)
        expected = odds / (1 + odds)
        noise = baseline.variance(expected) / np.maximum(tallies.families, 1e-9)
        return expected, baseline.slope(lengths) * expected / baseline.mean(lengths), noise


def _has_cpg(patterns: Patterns) -> NDArray[np.intp]:
    """1 or 0. Where CpGs decay, the model fits the words that demand one less well."""
    is_cpg = (patterns[:, :-1] == BASE_MASKS["C"]) & (patterns[:, 1:] == BASE_MASKS["G"])
    return np.asarray(is_cpg.any(axis=1), dtype=np.intp)


def _odds(means: Floats) -> Floats:
    clipped = np.clip(means, 1e-12, 1 - 1e-9)
    return clipped / (1 - clipped)


def _scatter(excess: Floats, slopes: Floats, noise: Floats) -> float:
    """The scatter that gives the better-measured half of the controls a unit spread of z."""
    rows = np.argsort(-(slopes**2) / noise)[: (len(excess) + 1) // 2]

    def surplus(scatter: float) -> float:
        z = excess[rows] / np.sqrt(noise[rows] + (slopes[rows] * scatter) ** 2)
        return float(np.median(abs(z))) - _MEDIAN_ABSOLUTE_Z

    if not len(rows) or surplus(_LEAST_SCATTER) <= 0:
        return _LEAST_SCATTER
    return 1.0 if surplus(1) > 0 else brentq(surplus, _LEAST_SCATTER, 1, xtol=1e-4)


def _random_words() -> list[str]:
    """Words of the kinds that the search meets, and short enough to be measured well."""
    rng = np.random.default_rng(0)
    letters = [*BASES, *"RYKMSW", *"BDHV", "N"]
    words: list[str] = []
    while len(words) < _CONTROLS:
        loose, target, gc = rng.uniform(0, 0.6), rng.uniform(LEAST_INFORMATION, 9), rng.beta(3, 3)
        exact = np.array([1 - gc, gc, gc, 1 - gc]) * (1 - loose) / 2
        shares = np.r_[exact, [loose * 0.1] * 6, [loose * 0.05] * 4, loose * 0.2]
        drawn = rng.choice(letters, MAX_WIDTH, p=shares)
        known = np.cumsum(INFORMATION[[BASE_MASKS[letter] for letter in drawn]])
        word = "".join(drawn[: known.searchsorted(target) + 1]).strip("N")
        cut = rng.integers(2, len(word) - 1)
        gap = rng.integers(1, 13) * (rng.random() < 0.3)
        if len(word) + gap <= MAX_WIDTH:
            words.append(word[:cut] + "N" * gap + word[cut:])
    return words


def _pair_features() -> Floats:
    """For two neighbouring masks: their shares of each dinucleotide, and how they bear a CpG."""
    pairs = [first + second for first in BASES for second in BASES]
    kinds = sorted({min(pair, reverse_complement(pair)) for pair in pairs})
    folding = np.array([[kind in (p, reverse_complement(p)) for kind in kinds] for p in pairs])
    present = (SIZES > 0)[:, None]
    centred = SHARES - 0.25 * present
    shares = np.einsum("ia,jb->ijab", centred, centred).reshape(16, 16, 16) @ folding
    # A CpG decays to TpG or CpA, so a letter may demand it, allow it, or outlast its decay.
    a, c, g, t = ALLOWS.T
    left = np.array([c * (SIZES == 1), c * (SIZES > 1) * (1 - t), c * t * (SIZES < 4)])
    right = np.array([g * (SIZES == 1), g * (SIZES > 1) * (1 - a), g * a * (SIZES < 4)])
    roles = [
        np.maximum(np.outer(left[i], right[j]), np.outer(left[j], right[i]))
        for i in range(3)
        for j in range(i, 3)
    ]
    return np.dstack([shares, *roles])


_PAIR_FEATURES = _pair_features().reshape(256, -1)
_OVERLAP = SHARES @ ALLOWS.T
"""The chance that a base which fits one mask fits another. 0 stands for any base, and fits all."""
_OVERLAP[0], _OVERLAP[:, 0] = SIZES / 4, 1


def _design(baseline: Baseline, tallies: Tallies) -> tuple[Floats, Floats]:
    """The features of each word, and the part of its effective length that abundance fixes."""
    patterns = tallies.patterns
    rows = np.arange(len(patterns))
    last = patterns[rows, (patterns > 0).sum(axis=1) - 1]
    letters = _counts(patterns, 16)
    balance = letters @ (SHARES @ [-1, 1, 1, -1])
    composition = np.column_stack(
        [
            letters @ _LETTER_CLASSES,
            _counts(patterns[:, :-1] * 16 + patterns[:, 1:], 256) @ _PAIR_FEATURES,
            SHARES[patterns[:, 0]] + SHARES[last][:, ::-1],
            balance**2 / np.maximum(letters @ INFORMATION, 1) / 4,
            4 * _self_overlap(patterns),
            np.ones(len(patterns)),
        ]
    )
    abundance = baseline.length_as_abundant(tallies.leaves)
    chance = np.interp(abundance, LENGTHS, baseline.chance_shares)[:, None]
    return np.hstack([composition * (1 - chance), composition * chance]), abundance * chance[:, 0]


def _counts(codes: Patterns, kinds: int) -> Floats:
    cells = np.arange(len(codes))[:, None] * kinds + codes
    counts = np.bincount(cells.ravel(), minlength=len(codes) * kinds)
    return counts.reshape(-1, kinds).astype(np.float64)


def _self_overlap(patterns: Patterns) -> Floats:
    """The further matches expected 1 to 3 bases after a match. Clumps of matches decay slowly."""
    padded = np.pad(patterns, ((0, 0), (0, 3)))
    chances = [
        _OVERLAP[padded[:, shift : shift + MAX_WIDTH], patterns].prod(axis=1) for shift in (1, 2, 3)
    ]
    total: Floats = np.sum(chances, axis=0)
    return total
