"""The probability of each site in one history, where sites compete for the columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blsspeller.turnover import _clusters
from blsspeller.turnover._pruning import Profile
from blsspeller.turnover.arrays import ABSENT, Floats, Indexes, indexes, ranges
from blsspeller.turnover.builder import Kind
from blsspeller.turnover.history import History
from blsspeller.turnover.model import Model

_LEAST_LOG_ODDS = math.log(1e-4)
_LEAST_LOG_ODDS_TO_OVERLAP = math.log(0.05)
_LEAST_PROBABILITY = 2e-3


@dataclass(frozen=True)
class Posterior:
    """The clusters that may hold a site (see `_clusters.pyx`). Tables are by cluster and node."""

    elements: Indexes
    starts: Indexes
    """Of the window in the node, or ABSENT."""
    present: Floats
    arisen: Floats
    """At the root, or by a gain on the branch above the node."""
    lost: Floats
    stretches: float
    """The expected number of conserved stretches at the root."""
    log_odds: float
    """Of the letters and gaps with any sites, against those with none."""


def site_posterior(
    model: Model, history: History, leaves: Sequence[Profile], columns: Sequence[Indexes]
) -> Posterior:
    """`columns` is `history.columns()`."""
    stretch = len(model.elements)
    tracer = _clusters.Clusters(model, history, leaves)
    clusters = tracer.find(stretch if model.priors[stretch] else ABSENT)
    log_odds, letter_part = tracer.weigh(clusters)
    kept = log_odds > _LEAST_LOG_ODDS
    clusters, log_odds, letter_part = clusters[:, kept], log_odds[kept], letter_part[kept]

    elements, tops, starts = clusters
    widths, every_column = model.widths[elements], np.concatenate(columns)
    first = np.cumsum([0, *map(len, columns)])[tops] + starts
    spans = np.array([every_column[first], every_column[first + widths - 1] + 1])
    conservation = np.maximum(log_odds - letter_part, 0) / widths
    # Each of its columns spares a site the background's chance of not starting one.
    log_odds = log_odds - widths * math.log1p(-model.priors[:stretch].sum())

    owners, regions, log_shares = _ways_in(model, elements)
    pairs, pair_spans, pair_odds = _overlapping(model, elements, spans, log_odds, conservation)
    items = np.hstack(
        [np.vstack([spans[:, owners], regions]), np.vstack([pair_spans, 0 * pair_spans])]
    )
    item_odds = np.concatenate([log_odds[owners] + log_shares, pair_odds])
    contest = indexes(items), item_odds, np.array([*model.hmm.endings.values()])
    chances = _clusters.compete(*contest)
    paired = chances[len(owners) :]
    probabilities = np.bincount(
        np.concatenate([owners, *pairs]), np.concatenate([chances, paired]), len(elements)
    )

    likely = (probabilities > _LEAST_PROBABILITY) & (elements != stretch)
    node_starts, present, arisen, lost = tracer.trace(indexes(clusters[:, likely]))
    weights = probabilities[likely, None]
    at_root = (elements == stretch) & (tops == len(columns) - 1)
    return Posterior(
        elements[likely],
        node_starts,
        present * weights,
        arisen * weights,
        lost * weights,
        stretches=float(probabilities[at_root].sum()),
        log_odds=_clusters.log_total(*contest),
    )


def _ways_in(model: Model, elements: Indexes) -> tuple[Indexes, Indexes, Floats]:
    """A cluster stands once for each pair of regions that its element may join.

    Returns each way's cluster, its two regions, and the log of its share of the element's prior.
    """
    layout, stretch = model.layout, len(model.elements)
    blocks = np.flatnonzero((layout.block_sides == Kind.MATCH) & (model.root_entries > 0))
    every_region = np.arange(len(model.hmm.regions))
    way_elements = np.concatenate([layout.block_elements[blocks], 0 * every_region + stretch])
    regions = np.hstack(
        [[layout.block_sources[blocks], layout.block_targets[blocks]], [every_region] * 2]
    )
    shares = np.ones(len(way_elements))
    shares[: len(blocks)] = model.root_entries[blocks] / model.priors[way_elements[: len(blocks)]]
    order = np.argsort(way_elements, kind="stable")
    firsts = np.searchsorted(way_elements[order], np.arange(stretch + 2))
    owners, places = ranges(firsts[elements], firsts[elements + 1])
    return owners, regions[:, order[places]], np.log(shares[order[places]])


def _overlapping(
    model: Model, elements: Indexes, spans: Indexes, log_odds: Floats, conservation: Floats
) -> tuple[Indexes, Indexes, Floats]:
    """Two factors' sites that share columns compete as one item: its clusters, span and log odds.

    Both are credited with the shared letters, but their conservation counts only once. A grammar
    says which site comes first, so under one no sites overlap.
    """
    overlap = model.parameters.sites.overlap if len(model.hmm.regions) == 1 else 0
    eligible = (log_odds > _LEAST_LOG_ODDS_TO_OVERLAP) & (elements < len(model.elements))
    order = np.flatnonzero(eligible & (overlap > 0))
    order = order[np.argsort(spans[0, order], kind="stable")]
    starts, ends = spans[:, order]
    pairs = order[np.array(ranges(np.arange(len(order)) + 1, starts.searchsorted(ends)))]
    first, second = pairs = pairs[:, elements[pairs[0]] // 2 != elements[pairs[1]] // 2]
    shared = np.minimum(
        spans[1, pairs].min(axis=0) - spans[0, second], model.widths[elements[pairs]].min(axis=0)
    )
    odds = log_odds[first] + log_odds[second] - shared * conservation[pairs].min(axis=0)
    pair_spans = np.array([spans[0, first], spans[1, pairs].max(axis=0)])
    return indexes(pairs), pair_spans, odds + math.log(overlap or 1)
