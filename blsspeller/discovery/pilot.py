"""Scores random members of each large group, to place the windows of its medians.

The pilot only steers. A window that misses its median costs a second pass, never a wrong result.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from operator import getitem

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.confidence import families_needed
from blsspeller.discovery.pages import open_places_for
from blsspeller.discovery.patterns import Placement
from blsspeller.discovery.probe import Probe, run_probes
from blsspeller.discovery.search import Search
from blsspeller.discovery.subtrees import Subtree, Workload
from blsspeller.discovery.windows import MAX_LISTED_WORDS, Windows
from blsspeller.parallel import Executor

WINDOW_RANKS = {24: (0, 23), 64: (11, 52), 128: (35, 92)}
"""Of the sorted samples, by their number. They miss the median under once in three million times.
Few samples serve where the walk is short and the groups many."""

# Rough costs in nanoseconds, to choose between sampling a class and listing all its words.
LISTING_A_WORD = 150
_PROBING_A_NODE = 15_000
_PROBING_A_SUFFIX = 15
_WALKING_A_UNIT = 1.5
_SLOWING_AT_ONE_SAMPLE = 12
"""Wide windows slow the walk: by about half with 24 samples."""
FEW_WORDS = 1 << 22
"""An input that cannot conserve more than this needs no pilot."""

_WORDS_PER_SUFFIX_AND_FRAME = 16
_MOST_EXAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Sampled words that would be spilled, from which the size of the result is foretold."""

    families: NDArray[np.uint32]
    doubled_medians: NDArray[np.uint32]
    weights: NDArray[np.float64]
    """The motifs that each stands for."""

    def kept(self, min_families: int, min_confidence: float) -> float:
        needed = families_needed(self.doubled_medians, min_families, min_confidence)
        return float(self.weights[(self.families >= needed).any(axis=1)].sum())


@dataclass(frozen=True, eq=False)
class _Source:
    """The nodes whose keys have one composition, and the groups that are sampled there."""

    length: int
    base_counts: NDArray[np.int64]
    lanes: list[tuple[int, NDArray[np.int64]]]
    groups: NDArray[np.int32]
    probing: float
    """The cost of one sample."""
    listing: float
    """The cost of doing without any."""


def run_pilot(
    search: Search,
    chosen: NDArray[np.bool_],
    min_families: int,
    min_confidence: float,
    executor: Executor,
) -> tuple[Windows, Examples]:
    """Windows for the chosen groups."""
    populations, thresholds = search.groups.populations, len(search.strands.fractions)
    low, high = np.zeros((2, len(chosen), thresholds), dtype=np.int32)
    tallied = np.zeros_like(chosen)
    none = np.zeros((0, thresholds), dtype=np.uint32)
    examples = [Examples(none, none, np.zeros(0))]
    generator = np.random.default_rng(0)
    candidates = list(_sources(search, chosen))
    size = _sample_size(search, candidates)
    groups_at_once = executor.worker_memory // (size * (24 + 12 * thresholds))
    sampled = (source for source in candidates if size * source.probing < source.listing)
    for sources in _in_rounds(sampled, groups_at_once):
        groups = np.concatenate([source.groups for source in sources])
        probes = list(_random_probes(search, sources, size, generator))
        found = run_probes(search, probes, len(groups) * size, executor, "Pilot")
        del probes
        samples = found.reshape(len(groups), size, thresholds)
        medians = np.empty((len(groups), thresholds), dtype=np.uint32)
        for t in range(thresholds):
            ranked = np.sort(samples[:, :, t].astype(np.uint32), axis=1)
            low[groups, t], high[groups, t] = ranked[:, WINDOW_RANKS[size]].T
            medians[:, t] = ranked[:, (size - 1) // 2] + ranked[:, size // 2]
        tallied[groups] = True
        needed = families_needed(2 * low[groups], min_families, min_confidence)
        group, member = np.nonzero((samples >= needed[:, None]).any(axis=2))
        step = len(group) // _MOST_EXAMPLES + 1
        group, member = group[::step], member[::step]
        weights = populations[groups[group]] / 2 / size * step
        examples.append(Examples(samples[group, member].astype(np.uint32), medians[group], weights))
    windows = Windows(tallied, chosen & ~tallied, low, high).with_fewer_bins(populations)
    columns = zip(*(vars(some).values() for some in examples), strict=True)
    return windows, Examples(*map(np.concatenate, columns))


def most_conserved_words(search: Search) -> int:
    """A generous guess from the size of the input alone."""
    return search.strands.suffixes * len(search.plan.frames) * _WORDS_PER_SUFFIX_AND_FRAME


def _sources(search: Search, chosen: NDArray[np.bool_]) -> Iterator[_Source]:
    """Give each group one class to be sampled in.

    Any class will do: a random node of it, with its open places in random order, holds a uniformly
    random member of each of its groups.
    """
    if most_conserved_words(search) <= FEW_WORDS:
        return
    pages, groups, suffixes = search.plan.pages, search.groups, search.strands.suffixes
    unclaimed = np.append(chosen, False)
    for length in search.space.lengths:
        open_places = open_places_for(search.space, length)
        ranks = np.flatnonzero(groups.base_counts.sum(axis=1) == length - open_places)
        on_pages = {
            int(page): pages.groups_at(int(page), groups, ranks)
            for page in np.flatnonzero(pages.open_places == open_places)
        }
        probing = _PROBING_A_NODE + _PROBING_A_SUFFIX * suffixes / 4 ** (length - open_places)
        for row, rank in enumerate(ranks):
            mirror = groups.base_counts[rank][::-1]
            if tuple(mirror) < tuple(groups.base_counts[rank]):
                continue
            lanes, claimed = [], []
            for page, (page_lanes, lane_groups) in on_pages.items():
                here, first = np.unique(lane_groups[row], return_index=True)
                if (new := unclaimed[here]).any():
                    unclaimed[here] = False
                    lanes.append((page, page_lanes[first[new]]))
                    claimed.append(here[new])
            if not claimed:
                continue
            members = np.concatenate(claimed)
            sizes = groups.populations[members]
            listing = np.inf if sizes.max() > MAX_LISTED_WORDS else sizes.sum() / 2 * LISTING_A_WORD
            yield _Source(length, groups.base_counts[rank], lanes, members, probing, listing)


def _sample_size(search: Search, sources: list[_Source]) -> int:
    """The one at which the pilot and the walk together cost least."""
    walk = _WALKING_A_UNIT * Workload(search).work(Subtree(0, ()))

    def cost(size: int) -> float:
        pilot = sum(min(size * source.probing, source.listing) for source in sources)
        return pilot + walk * _SLOWING_AT_ONE_SAMPLE / size

    return min(WINDOW_RANKS, key=cost)


def _in_rounds(sources: Iterator[_Source], most_groups: int) -> Iterator[list[_Source]]:
    held: list[_Source] = []
    groups = 0
    for source in sources:
        if held and groups + len(source.groups) > most_groups:
            yield held
            held, groups = [], 0
        held.append(source)
        groups += len(source.groups)
    if held:
        yield held


def _random_probes(
    search: Search, sources: list[_Source], size: int, generator: np.random.Generator
) -> Iterator[Probe]:
    """Rows of the result go by group and then by sample."""
    anchor, first_row = search.plan.anchor, 0
    letters_at = cache(lambda offset: [(offset, base) for base in range(4)])

    @cache
    def place(length: int, *host: int) -> tuple[Placement, list[list[tuple[int, int]]]]:
        """With the pairs that its keys are made of. All keys share them, to stay in cache."""
        placement = Placement.of(anchor, length, host)
        return placement, list(map(letters_at, placement.key_offsets))

    for source in sources:
        bases = np.tile(np.repeat(np.arange(4), source.base_counts), (size, 1))
        places = np.tile(np.arange(source.length), (size, 1))
        keys = generator.permuted(bases, axis=1).tolist()
        hosts = generator.permuted(places, axis=1)[:, bases.shape[1] :].tolist()
        for sample, (key, host) in enumerate(zip(keys, hosts, strict=True)):
            placement, letters = place(source.length, *host)
            rows = range(first_row + sample, first_row + len(source.groups) * size, size)
            yield Probe(tuple(map(getitem, letters, key)), placement, source.lanes, rows)
        first_row += len(source.groups) * size
