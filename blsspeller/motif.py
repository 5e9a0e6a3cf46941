"""A DNA motif as a matrix of base probabilities."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blsspeller.iupac import BASE_MASKS, BASES, BASES_OF

DEFAULT_SITE_COUNT = 20
"""What MEME's own programs assume of a matrix that does not say how many sites it came from."""

_LETTER_OF = {mask: letter for letter, mask in BASE_MASKS.items()}


@dataclass(frozen=True, eq=False)
class Motif:
    id: str
    name: str
    """What people call it, such as ABF1 for MA0265.3. It may be empty, and need not be unique."""
    probabilities: NDArray[np.float64]
    """A row a position and a column for each of ACGT. Rows sum to 1."""
    site_count: float = DEFAULT_SITE_COUNT

    @classmethod
    def from_counts(cls, id: str, counts: ArrayLike, *, name: str = "") -> "Motif":
        """From a row of ACGT counts for each position."""
        matrix = np.asarray(counts, dtype=np.float64)
        totals = matrix.sum(axis=1, keepdims=True)
        return cls(id, name, matrix / totals, float(totals.max()))

    @classmethod
    def from_word(cls, word: str) -> "Motif":
        """From upper-case IUPAC letters. The bases of a letter get equal shares."""
        allowed = np.array([[base in BASES_OF[letter] for base in BASES] for letter in word])
        return cls(word, "", allowed / allowed.sum(axis=1, keepdims=True))

    @property
    def width(self) -> int:
        return len(self.probabilities)

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def consensus(self) -> str:
        """IUPAC letters, by Cavener's rule (1987). A word's motif gives the word back."""
        return "".join(_consensus_letter(row) for row in self.probabilities)

    @property
    def information(self) -> NDArray[np.float64]:
        """The bits of each position, from 0 to 2."""
        logs = np.log2(np.where(self.probabilities > 0, self.probabilities, 1))
        bits: NDArray[np.float64] = 2 + (self.probabilities * logs).sum(axis=1)
        return bits

    def reverse_complement(self) -> "Motif":
        return replace(self, probabilities=self.probabilities[::-1, ::-1].copy())


def _consensus_letter(row: NDArray[np.float64]) -> str:
    order = np.argsort(-row, kind="stable")
    first, second, _, fourth = row[order]
    if first > 0.5 and first >= 2 * second:
        size = 1
    elif first + second > 0.75:
        size = 2
    else:
        size = 3 if fourth == 0 else 4
    return _LETTER_OF[sum(1 << int(base) for base in order[:size])]
