"""A pair HMM as the flat arrays that the kernels read.

The regions' states come first, each region led by a silent *hub* through which paths enter it.
The site blocks follow, one after another.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from blsspeller.errors import SettingsError
from blsspeller.turnover.arrays import Floats, Indexes, indexes
from blsspeller.turnover.builder import BORDER, Kind, Link, PairHmm, Probability, Region, certain

MAX_REGION_STATES = 256
_TOLERANCE = 1e-9


class Layout:
    """What all branches share. An edge's probability is a product of two of `_functions`."""

    def __init__(self, hmm: PairHmm, first_classes: Sequence[int]) -> None:
        if not any(hmm.endings.values()):
            raise SettingsError("the model has no region in which a path may end")
        self.hmm = hmm
        self._functions: dict[Probability, int] = defaultdict(lambda: len(self._functions))
        self._states: list[tuple[int, int, int, int]] = []
        self._edges: list[tuple[int, int, int, int]] = []
        self._link_functions = [self._functions[link.probability] for link in hmm.links]

        hubs = [self._add_region(region) for region in hmm.regions]
        self.region_states = len(self._states)
        if self.region_states > MAX_REGION_STATES:
            raise SettingsError(f"the regions may have {MAX_REGION_STATES} states in all")
        starts = [self._add_link(link, hubs, first_classes) for link in hmm.links]

        self.block_starts = indexes([*starts, len(self._states)])
        self.block_elements = indexes([link.element.index for link in hmm.links])
        self.block_sides = indexes([link.block.site_sides for link in hmm.links])
        self.block_hubs = indexes([hubs[link.target.index] for link in hmm.links])
        self.block_sources = indexes([link.source.index for link in hmm.links])
        self.block_targets = indexes([link.target.index for link in hmm.links])
        self.blocks_by_element = indexes(np.argsort(self.block_elements, kind="stable"))
        self.element_starts = indexes(
            np.searchsorted(np.sort(self.block_elements), np.arange(len(first_classes) + 1))
        )

        self.kinds, self.parent_classes, self.child_classes, self.steps = map(
            indexes, zip(*self._states, strict=True)
        )
        self.sources, self.targets, self._first, self._second = map(
            indexes, zip(*sorted(self._edges, key=lambda edge: edge[1]), strict=True)
        )
        self.arrival_starts = self._starts(self.targets)
        """Edges are sorted by target, and this gives each state's first."""
        self.departures = indexes(np.argsort(self.sources, kind="stable"))
        self.departure_starts = self._starts(self.sources[self.departures])
        self.endings = np.zeros(len(self.kinds))
        for region, hub in zip(hmm.regions, hubs, strict=True):
            self.endings[hub + 1 : hub + 1 + len(region.block.states)] = hmm.endings[region]

    def probabilities(self, t: float) -> tuple[Floats, Floats]:
        """Of each edge, and of entering each site block, on a branch of length t."""
        values = np.array([function(t) for function in self._functions])
        edges = values[self._first] * values[self._second]
        totals = np.bincount(self.sources, edges, len(self.kinds)) + self.endings
        if not (np.abs(totals - 1).max() < _TOLERANCE and edges.min() >= 0):
            raise SettingsError(f"the model's transitions are no probabilities at length {t:g}")
        return edges, values[self._link_functions]

    def region_transitions(self, edges: Floats) -> Floats:
        """Among the regions' states, by source and then target."""
        size = self.region_states
        inside = np.flatnonzero(self.sources[: self.arrival_starts[size]] < size)
        matrix = np.zeros((size, size))
        np.add.at(matrix, (self.sources[inside], self.targets[inside]), edges[inside])
        return matrix

    def exits(self, edges: Floats) -> Floats:
        """By state: the chance of going on to a hub."""
        leaving = self.kinds[self.targets] == Kind.SILENT
        return np.bincount(self.sources, edges * leaving, len(self.kinds)).astype(float)

    def _starts(self, states: Indexes) -> Indexes:
        return indexes(np.searchsorted(states, np.arange(len(self.kinds) + 1)))

    def _add_edge(self, source: int, target: int, first: Probability, second: Probability) -> None:
        self._edges.append((source, target, self._functions[first], self._functions[second]))

    def _add_region(self, region: Region) -> int:
        hub = len(self._states)
        numbers = {state: hub + i for i, state in enumerate((BORDER, *region.block.states))}
        self._states += [(state.kind, 0, 0, 0) for state in numbers]
        ways_out = [link.probability for link in self.hmm.links if link.source is region]

        def staying(t: float) -> float:
            return 1 - self.hmm.endings[region] - sum(way(t) for way in ways_out)

        for move in region.block.transitions:
            weight = certain if move.source is BORDER else staying
            self._add_edge(numbers[move.source], numbers[move.target], move.probability, weight)
        return hub

    def _add_link(self, link: Link, hubs: list[int], first_classes: Sequence[int]) -> int:
        start, block = len(self._states), link.block
        offset = first_classes[link.element.index] - 1
        numbers = {state: start + i for i, state in enumerate(block.states)}
        numbers[BORDER] = hubs[link.target.index]
        self._states += [
            (s.kind, s.parent and offset + s.parent, s.child and offset + s.child, block.steps[s])
            for s in block.states
        ]
        hub = hubs[link.source.index]
        for move in block.transitions:
            if move.source is BORDER:
                for source in range(hub + 1, hub + 1 + len(link.source.block.states)):
                    self._add_edge(source, numbers[move.target], move.probability, link.probability)
            else:
                self._add_edge(
                    numbers[move.source], numbers[move.target], move.probability, certain
                )
        return start

    def per_element(self, entries: Floats, sides: Kind, elements: int) -> Floats:
        """The chance of entering each element's blocks of one sort, summed over regions."""
        chosen = self.block_sides == sides
        return np.bincount(self.block_elements[chosen], entries[chosen], elements).astype(float)
