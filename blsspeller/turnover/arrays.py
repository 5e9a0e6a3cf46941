"""Names for the kinds of array that the kernels take."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.int32]

ABSENT = -1
"""In place of a position: there is no such residue."""


def indexes(values: object) -> Indexes:
    return np.ascontiguousarray(values, dtype=np.int32)


def inverted(mapping: Indexes, length: int) -> Indexes:
    """A one-to-one map of positions the other way round, for a target of this length."""
    inverse = np.full(length + 1, ABSENT, dtype=np.int32)
    inverse[mapping] = np.arange(len(mapping), dtype=np.int32)  # ABSENT lands in the spare cell
    return inverse[:-1]


def followed(first: Indexes, second: Indexes) -> Indexes:
    """Where one map of positions and then another lead."""
    return np.concatenate((second, _NOWHERE))[first]


_NOWHERE = indexes([ABSENT])
