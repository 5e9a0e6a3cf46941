"""Exact medians without full histograms: count F only within a window that should hold them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.confidence import NEVER, families_needed

UNKNOWN = -1
"""In place of a doubled median."""

MAX_LISTED_WORDS = 1 << 21
"""A listed group is merged in one piece."""
MOST_BINS = 1 << 23
"""Beyond this, the groups with the most bins for their size are listed, if they are small."""

_MOST_WORDS_PER_BIN = 64
_SPARE_BINS = 3


@dataclass(frozen=True, eq=False)
class Windows:
    """How one pass over the tree treats each group. A group of neither kind is passed over."""

    tallied: NDArray[np.bool_]
    """Its medians come from bins, and only words that may pass are spilled."""
    listed: NDArray[np.bool_]
    """All its words are spilled, and its medians come from those."""
    low: NDArray[np.int32]
    """By group and threshold: the least that the median should be."""
    high: NDArray[np.int32]

    def with_fewer_bins(self, populations: NDArray[np.int64]) -> "Windows":
        """The windows of short words grow with the number of families; their groups do not."""
        bins = self._bins().sum(axis=1)
        order = np.argsort(bins / populations, kind="stable")
        over = np.empty(len(bins), dtype=bool)
        over[order] = np.cumsum(bins[order]) > MOST_BINS
        worth = np.minimum(bins * np.where(over, _MOST_WORDS_PER_BIN, 1), MAX_LISTED_WORDS)
        list_it = self.tallied & (populations < worth)
        return replace(self, tallied=self.tallied & ~list_it, listed=self.listed | list_it)

    def needed(self, min_families: int, min_confidence: float) -> NDArray[np.uint32]:
        """By group and threshold: the least F for which a word is spilled."""
        needed = families_needed(2 * self.low, min_families, min_confidence)
        needed[~self.tallied] = NEVER
        needed[self.listed, 0] = 1
        return needed

    def for_kernel(self, needed: NDArray[np.uint32]) -> tuple[NDArray[np.int32], int]:
        """The kernel's Window by group and threshold, and the number of bins."""
        floor, top = self._edges()
        bins = self._bins()
        table = np.empty((len(floor) + 1, floor.shape[1], 4), dtype=np.int32)
        table[:] = NEVER, NEVER + 1, 0, NEVER  # no word reaches it, so one set of bins serves all
        first_bins = self._first_bins(bins)
        table[:-1][self.tallied] = np.stack([floor, top, first_bins, top], axis=-1)[self.tallied]
        table[:-1, :, -1] = needed
        return table, _SPARE_BINS + int(bins.sum())

    def medians(
        self, tally: NDArray[np.int64], populations: NDArray[np.int64]
    ) -> tuple[NDArray[np.int32], "Windows"]:
        """The doubled medians that the summed bins settle, and windows sure to hold the rest."""
        floor, top = self._edges()
        bins = self._bins()
        first_bins = self._first_bins(bins)
        before = np.cumsum(np.append(0, tally))
        total = before[first_bins + bins]
        middle = []
        for rank in (populations // 2 + 1, (populations + 1) // 2):  # from the top; F = 0 is unseen
            reached = np.searchsorted(before, total - rank[:, None], side="right") - 1 - first_bins
            middle.append(floor + np.maximum(reached, -1))
        lower, upper = middle
        too_low, too_high = lower < self.low, upper > top
        missed = self.tallied & (too_low | too_high).any(axis=1)
        doubled = np.where((self.tallied & ~missed)[:, None], lower + upper, UNKNOWN)
        again = Windows(
            tallied=missed,
            listed=np.zeros_like(missed),
            low=np.where(too_low, 0, lower).astype(np.int32),
            high=np.where(too_high, NEVER, upper).astype(np.int32),
        )
        return doubled.astype(np.int32), again

    def _edges(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        floor = np.maximum(self.low, 1)
        return floor, np.maximum(self.high, floor + 1)

    def _bins(self) -> NDArray[np.int64]:
        floor, top = self._edges()
        bins: NDArray[np.int64] = (top - floor + 2).astype(np.int64) * self.tallied[:, None]
        return bins

    @staticmethod
    def _first_bins(bins: NDArray[np.int64]) -> NDArray[np.int64]:
        return _SPARE_BINS + np.cumsum(bins).reshape(bins.shape) - bins
