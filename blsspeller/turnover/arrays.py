"""Names for the kinds of array that the kernels take."""

from collections.abc import Sequence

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


def batched(sizes: Sequence[int], least: int) -> list[slice]:
    """Runs of items, each but the last with at least this total size."""
    spans: list[slice] = []
    total = 0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= least or stop == len(sizes):
            spans.append(slice(spans[-1].stop if spans else 0, stop))
            total = 0
    return spans


def ranges(starts: NDArray[np.integer], stops: NDArray[np.integer]) -> tuple[Indexes, Indexes]:
    """Every number of many ranges: which range it is of, and the number."""
    counts = stops - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return indexes(owners), indexes(np.arange(len(owners)) + (stops - counts.cumsum())[owners])
