"""Half-open intervals on one line, in bulk."""

import numpy as np
from numpy.typing import NDArray

Edges = NDArray[np.int64]


def union(starts: Edges, ends: Edges) -> tuple[Edges, Edges]:
    """Sorted, with those that overlap or touch joined. There must be at least one."""
    starts, ends = np.sort(starts), np.sort(ends)
    is_gap = starts[1:] > ends[:-1]
    return starts[np.append(True, is_gap)], ends[np.append(is_gap, True)]
