"""Which cells of the lattice to fill: each row's first and last column."""

import math

import numpy as np

from blsspeller.turnover import _chains
from blsspeller.turnover.arrays import Indexes, indexes, ranges
from blsspeller.turnover.profiles import Side

Band = tuple[Indexes, Indexes]

_WHOLE_CELLS = 160_000
"""A lattice up to this size is filled whole on the first pass."""
_MOST_CELLS = 2_000_000
_LEAST_REACH = 40
_SEED_MARGIN = 30
_PATH_MARGIN = 5
_MOST_REPEATS = 4


def around_seeds(parent: Side, child: Side) -> Band:
    """For two sides that have not been aligned yet."""
    height, width = parent.profile.length, child.profile.length
    if height * width <= _WHOLE_CELLS:
        return np.zeros(height + 1, np.int32), np.full(height + 1, width, np.int32)
    length = max(6, math.ceil(math.log(max(height, width), 4)))
    (our_words, our_places), (words, places) = _words(parent, length), _words(child, length)
    order = np.argsort(words, kind="stable")
    first = np.searchsorted(words[order], our_words)
    stop = np.searchsorted(words[order], our_words, side="right")
    owners, hits = ranges(first, np.where(stop - first > _MOST_REPEATS, first, stop))
    rows, columns = our_places[owners], places[order[hits]]
    chain = _chains.chain_seeds(rows, columns, length)
    return _around(rows[chain], columns[chain], height, width, _SEED_MARGIN)


def around_path(rows: Indexes, columns: Indexes, height: int, width: int) -> Band:
    """Around the columns that are matched at present. It follows the path from pass to pass."""
    return _around(rows, columns, height, width, _PATH_MARGIN)


def _around(rows: Indexes, columns: Indexes, height: int, width: int, margin: int) -> Band:
    """All ways from one anchor to the next, with a margin, as far as memory allows."""
    boundaries = np.arange(height + 1, dtype=np.int32)
    corners = np.concatenate(([0], columns, [width]))
    low = corners[rows.searchsorted(boundaries - margin)] - margin
    high = corners[rows.searchsorted(boundaries + margin) + 1] + margin
    if (high - low).sum() > _MOST_CELLS:
        reach = max(_LEAST_REACH, _MOST_CELLS // (2 * height + 2))
        line = np.interp(np.arange(-1, height + 2), [-1, *rows, height + 1], corners).astype(int)
        low, high = np.maximum(low, line[:-2] - reach), np.minimum(high, line[2:] + reach)
    return indexes(np.maximum(low, 0)), indexes(np.minimum(high, width))


def _words(side: Side, length: int) -> tuple[Indexes, Indexes]:
    """The words that the likeliest residues spell, and their columns."""
    likely = np.ones(side.profile.length, dtype=bool)
    for stop in np.flatnonzero(side.runs.skip_weights > 0.5):
        likely[side.runs.skip_starts[stop] : stop] = False
    places = indexes(np.flatnonzero(likely))
    letters = side.profile.vectors[places].argmax(axis=1)
    words = np.zeros(max(len(places) - length + 1, 0), dtype=np.int32)
    for offset in range(length):
        words = indexes(words * 4 + letters[offset : offset + len(words)])
    return words, places[: len(words)]
