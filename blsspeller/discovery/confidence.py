"""The rule that keeps a word, in whole numbers, so that ties pass."""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blsspeller.family import MAX_FAMILIES

NEVER = MAX_FAMILIES + 1
"""More families than any word can have."""


def families_needed(
    doubled_background: ArrayLike, min_families: int, min_confidence: float
) -> NDArray[np.uint32]:
    """The least F that passes, for each background.

    Backgrounds travel doubled, since a median may end in .5.
    """
    doubled = np.asarray(doubled_background, dtype=np.int64)
    slack = 1 - Fraction(min_confidence).limit_denominator(10**9)
    if slack == 1:  # C is never below 0
        needed = np.zeros_like(doubled)
    elif slack == 0:
        needed = np.where(doubled == 0, 0, NEVER)
    else:
        needed = -(-doubled * slack.denominator // (2 * slack.numerator))
    return np.clip(needed, min(min_families, NEVER), NEVER).astype(np.uint32)
