"""The two sides that the pair HMM aligns: a leaf, or an ancestor whose residues are free."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blsspeller.iupac import BASE_MASKS
from blsspeller.turnover import _pruning
from blsspeller.turnover._pruning import Profile
from blsspeller.turnover.arrays import ABSENT, Floats, Indexes
from blsspeller.turnover.model import Branch, Model

_ALLOWED = np.ones((256, 4))
for _letter, _mask in BASE_MASKS.items():
    _ALLOWED[[ord(_letter), ord(_letter.lower())]] = [_mask >> base & 1 for base in range(4)]


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A node at the far end of a branch, as seen from a row of residues or columns."""

    branch: Branch
    profile: Profile
    positions: Indexes
    """Of each of ours, in the neighbour."""
    columns: Indexes
    """Of each of the neighbour's, among ours."""


@dataclass(frozen=True, slots=True)
class Runs:
    """The stretches of columns that a path may skip. Boundary i lies before column i."""

    skip_starts: Indexes
    """By boundary: where the run that ends there starts, or ABSENT."""
    skip_weights: Floats
    keep_weights: Floats
    """By column. A run's weight is on its first."""

    @classmethod
    def none(cls, length: int) -> "Runs":
        return cls(np.full(length + 1, ABSENT, np.int32), np.zeros(length + 1), np.ones(length))


@dataclass(frozen=True, slots=True)
class Side:
    profile: Profile
    runs: Runs


def letter_vectors(sequence: str, frequencies: Floats) -> Floats:
    """Felsenstein's vectors for a leaf. N and other codes allow each of their bases."""
    allowed = _ALLOWED / (_ALLOWED @ frequencies)[:, None]
    vectors: Floats = allowed[np.frombuffer(sequence.encode(), dtype=np.uint8)]
    return vectors


def leaf_profiles(model: Model, sequences: Sequence[str], log_cutoffs: Floats) -> list[Profile]:
    return [
        _pruning.scan(model, letter_vectors(sequence, model.frequencies), log_cutoffs)
        for sequence in sequences
    ]
