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
