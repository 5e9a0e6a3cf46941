"""IUPAC words in bulk, as rows of base masks that are padded with 0 on the right."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from blsspeller.iupac import BASE_MASKS

MAX_WIDTH = 20
LEAST_INFORMATION = 4.5
"""In bases. Vaguer words are too common for the baseline to speak of."""
ANY = BASE_MASKS["N"]
FAINT_LETTERS = "BDHVN"
"""At the end of a word, these tell of the composition around a motif, not of the motif."""

Patterns = NDArray[np.uint8]
Floats = NDArray[np.float64]

ALLOWS = (np.arange(16)[:, None] >> np.arange(4) & 1).astype(np.float64)
"""For each mask, 1 for each base that it matches."""
SIZES = ALLOWS.sum(axis=1)
SHARES = ALLOWS / np.maximum(SIZES, 1)[:, None]
INFORMATION = np.where(SIZES > 0, 1 - np.log2(np.maximum(SIZES, 1)) / 2, 0)
"""For each mask, in bases: 1 for A, a half for R, and 0 for N."""

_LETTERS = {0: ""} | {mask: letter for letter, mask in BASE_MASKS.items()}
_WIDTHS = 16
"""How many widths are in real use."""
_THREEFOLD_PART = 1 / 8


def masks_of(word: str) -> Patterns:
    return np.array([BASE_MASKS[letter] for letter in word], dtype=np.uint8)


def to_word(masks: Patterns) -> str:
    return "".join(_LETTERS[mask] for mask in masks.tolist())


def log_trials(patterns: Patterns) -> Floats:
    """The log of the factor that turns each word's p-value into an E-value.

    Words fall into classes by their width and their numbers of runs of N, twofold letters and
    threefold letters. The error rate is split among the classes, and then evenly within a class.
    Each further run or twofold letter halves a class's part, and a threefold letter leaves an
    eighth. So the correction covers every word that a search could reach, and is lightest on
    plain ones.
    """
    sizes = SIZES[patterns]
    exact, twofold, threefold = ((sizes == size).sum(axis=1) for size in (1, 2, 3))
    letters = exact + twofold + threefold
    runs = ((sizes[:, 1:] == 4) & (sizes[:, :-1] != 4)).sum(axis=1)
    gaps = (sizes == 4).sum(axis=1)
    arrangements = (
        _log_choices(letters, twofold)
        + _log_choices(letters - twofold, threefold)
        + _log_choices(np.maximum(letters - 1, runs), runs)
        + _log_choices(np.maximum(gaps - 1, 0), np.maximum(runs - 1, 0))
    )
    spellings = (exact + threefold) * np.log(4) + twofold * np.log(6) - np.log(2)
    classes = np.log(_WIDTHS) * (1 + (runs > 0)) + (runs + twofold + 2) * np.log(2)
    classes -= threefold * np.log(_THREEFOLD_PART) + np.log(1 - _THREEFOLD_PART)
    trials: Floats = arrangements + spellings + classes
    return trials


def information(word: str) -> float:
    return float(INFORMATION[masks_of(word)].sum())


def _log_choices(total: NDArray[np.int64], chosen: NDArray[np.int64]) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
