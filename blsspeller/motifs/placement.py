"""Count the sites that hit a track, where they lie and under random placements.

A placement turns each promoter like a wheel: one random fraction moves all its sites that share of
the way round the starts that they could have. So each site is equally likely anywhere in its own
promoter, and sites that lie together stay together, as they must for the p-value to hold.

The starts at which a site hits a feature are a range, and so are the fractions that take it there.
With the promoter's fractions sorted, that is a +1 and a -1 in a row whose running sum is the count.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blsspeller.motifs.coordinates import Spans

Overlap = Literal["any", "inside", "covers"]
Ints = NDArray[np.int64]

_PAIRS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Grouped:
    """Intervals on one axis, along which the chromosomes are laid end to end."""

    starts: Ints
    ends: Ints
    groups: Ints
    """The row or column of the result that each one counts for."""

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: NDArray[np.bool_] | Ints | slice) -> "Grouped":
        return Grouped(self.starts[rows], self.ends[rows], self.groups[rows])


@dataclass(frozen=True)
class Hits:
    """Numbers of sites, with a row for each group of sites and a column for each of features."""

    observed: Ints
    expected: NDArray[np.float64]
    """The mean over all possible placements."""
    placed: NDArray[np.int32]
    """The third axis has the random placements."""
    most: Ints
    """No promoter can add more than this."""

    def log_tail_bounds(self) -> NDArray[np.float64]:
        """The log of Chernoff's bound on the chance of at least the observed hits.

        It holds because promoters are turned independently, and each adds from 0 to `most`.
        """
        bounds = np.zeros(self.observed.shape)
        above = self.observed > self.expected
        observed, expected = self.observed[above], self.expected[above]
        surprise = observed * np.log(observed / expected) - (observed - expected)
        bounds[above] = -surprise / self.most[above]
        return bounds


class Territory:
    """Where sites may lie: promoters, joined where they overlap, without their masked bases."""

    def __init__(self, promoters: Spans, searched: Spans) -> None:
        joined, stretches = promoters.merged(), searched.merged()
        self._room = int(joined.ends.max(initial=0)) + 2
        self._promoters = self.lay(joined, np.arange(len(joined)))
        laid = self.lay(stretches, np.zeros(len(stretches), dtype=np.int64))
        self._stretches = Grouped(laid.starts, laid.ends, self._promoter_at(laid.starts))

    def lay(self, spans: Spans, groups: Ints) -> Grouped:
        shift = spans.chromosome_ids * self._room
        starts, ends = (shift + np.minimum(at, self._room - 1) for at in (spans.starts, spans.ends))
        return Grouped(starts, ends, groups)

    def holds(self, sites: Grouped) -> NDArray[np.bool_]:
        before = self._stretches.starts.searchsorted(sites.starts, "right")
        limits: Ints = np.r_[-1, self._stretches.ends][before]
        return sites.ends <= limits

    def touches(self, features: Grouped) -> NDArray[np.bool_]:
        first, end = self._promoters_under(features)
        return first < end

    def count_hits(
        self, sites: Grouped, features: Grouped, *, overlap: Overlap, placements: int, seed: int
    ) -> Hits:
        """The territory must hold the sites. Groups are numbered from 0, and none may be empty."""
        shape = int(sites.groups.max()) + 1, int(features.groups.max()) + 1
        hits = Hits(
            observed=np.zeros(shape, np.int64),
            expected=np.zeros(shape),
            placed=np.zeros((*shape, placements), np.int32),
            most=np.zeros(shape, np.int64),
        )
        first, end = self._promoters_under(features)
        copies = np.repeat(np.arange(len(features)), end - first)
        feature_homes = first[copies] + np.arange(len(copies)) - copies.searchsorted(copies)
        features = features.take(copies)
        keys = features.ends if overlap == "covers" else features.starts
        order = np.lexsort((keys, features.groups, feature_homes))
        features, feature_homes = features.take(order), feature_homes[order]
        sites = sites.take(np.argsort(sites.starts))
        site_homes = self._promoter_at(sites.starts)
        for home in np.intersect1d(site_homes, feature_homes).tolist():
            own_sites = sites.take(_rows_of(home, site_homes))
            own_features = features.take(_rows_of(home, feature_homes))
            stretches = self._stretches.take(_rows_of(home, self._stretches.groups))
            site_groups, sizes = np.unique(own_sites.groups, return_counts=True)
            cells = np.ix_(site_groups, np.unique(own_features.groups))
            hits.most[cells] = np.maximum(hits.most[cells], sizes[:, None])
            fractions = np.random.default_rng([seed, home]).random(placements)
            step = max(1, _PAIRS_AT_ONCE // len(own_features))
            for row in range(0, len(own_sites), step):
                some = own_sites.take(slice(row, row + step))
                _add_promoter(hits, some, own_features, stretches, overlap, fractions)
        return hits

    def _promoter_at(self, positions: Ints) -> Ints:
        return self._promoters.starts.searchsorted(positions, "right") - 1

    def _promoters_under(self, features: Grouped) -> tuple[Ints, Ints]:
        first = self._promoters.ends.searchsorted(features.starts, "right")
        return first, np.maximum(first, self._promoters.starts.searchsorted(features.ends))


def _rows_of(home: int, homes: Ints) -> slice:
    return slice(*homes.searchsorted((home, home + 1)).tolist())


def _add_promoter(
    hits: Hits,
    sites: Grouped,
    features: Grouped,
    stretches: Grouped,
    overlap: Overlap,
    fractions: NDArray[np.float64],
) -> None:
    site_rows, columns, lows, highs = _hitting_starts(sites, features, overlap)
    sites = sites.take(site_rows)
    widths = sites.ends - sites.starts
    starts = np.array([lows, highs, sites.starts])
    ranks, choices = np.zeros_like(starts), np.zeros_like(widths)
    for start, end in zip(stretches.starts.tolist(), stretches.ends.tolist(), strict=True):
        fitting = np.maximum(end - start + 1 - widths, 0)
        ranks += np.minimum(np.maximum(starts - start, 0), fitting)
        choices += fitting
    low, high = ranks[:2] - ranks[2]  # steps from where the site is
    is_hit = (low <= 0) & (high > 0)
    cells, slots = np.unique(sites.groups * hits.observed.shape[1] + columns, return_inverse=True)
    hits.observed.reshape(-1)[cells] += np.bincount(slots[is_hit], minlength=len(cells))
    hits.expected.reshape(-1)[cells] += np.bincount(slots, (high - low) / choices)

    order = fractions.argsort()
    turns, steps = np.divmod([low, high], choices)
    on, off = fractions[order].searchsorted(steps / choices)
    changes = np.zeros((len(cells), len(fractions) + 1), dtype=np.int32)
    np.add.at(changes, (slots, on), np.int32(1))
    np.add.at(changes, (slots, off), np.int32(-1))
    np.add.at(changes[:, 0], slots, (turns[1] - turns[0]).astype(np.int32))  # ranges that wrap
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    counts = changes.cumsum(axis=1, dtype=np.int32).take(rank, axis=1)
    hits.placed.reshape(-1, len(fractions))[cells] += counts


def _hitting_starts(
    sites: Grouped, features: Grouped, overlap: Overlap
) -> tuple[Ints, Ints, Ints, Ints]:
    """Rows of site, group of features, and a half-open range of starts that hit that group.

    A site's ranges for one group do not overlap, so it counts once.
    """
    widths = (sites.ends - sites.starts)[:, None]
    if overlap == "any":
        lows, highs = features.starts - widths + 1, features.ends + 0 * widths
    elif overlap == "inside":
        lows, highs = features.starts + 0 * widths, features.ends - widths + 1
    else:
        lows, highs = features.ends - widths, features.starts + 1 + 0 * widths
    # Lows rise within a group. Lifting each group above the last lets one running maximum serve.
    span = max(highs.max(), lows.max()) - min(highs.min(), lows.min()) + 1
    lifts = np.cumsum(np.diff(features.groups, prepend=0) > 0) * span
    reach = np.maximum.accumulate(highs + lifts, axis=1)
    lows[:, 1:] = np.maximum(lows[:, 1:], reach[:, :-1] - lifts[1:])
    rows, columns = np.nonzero(lows < highs)
    return rows, features.groups[columns], lows[rows, columns], highs[rows, columns]
