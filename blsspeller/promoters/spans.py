"""Sets of positions on a genome."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from blsspeller.formats.annotation import Span
from blsspeller.intervals import union


class SpanSet:
    """The union of spans, by chromosome. It holds millions of repeats in 16 bytes each."""

    def __init__(self, spans: Iterable[tuple[str, int, int]]) -> None:
        flat: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for chromosome, start, end in spans:
            flat[chromosome].extend((start, end))
        self._edges = {name: union(*np.reshape(ends, (-1, 2)).T) for name, ends in flat.items()}

    @property
    def chromosomes(self) -> list[str]:
        return list(self._edges)

    def within(self, chromosome: str, start: int, end: int) -> list[Span]:
        """The parts of the set that lie from `start` to `end`."""
        if chromosome not in self._edges:
            return []
        starts, ends = self._edges[chromosome]
        first, last = ends.searchsorted(start, "right"), starts.searchsorted(end)
        if first >= last:
            return []
        pairs = zip(starts[first:last].tolist(), ends[first:last].tolist(), strict=True)
        return clipped(pairs, start, end)


def clipped(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    cut = ((max(low, start), min(high, end)) for low, high in spans)
    return [(low, high) for low, high in cut if low < high]


def masked(sequence: str, spans: Sequence[Span]) -> str:
    """N, rather than lower case, since discovery ignores letter case unless told otherwise."""
    if not spans:
        return sequence
    letters = bytearray(sequence, "ascii")
    for start, end in spans:
        letters[start:end] = b"N" * (end - start)
    return letters.decode()
