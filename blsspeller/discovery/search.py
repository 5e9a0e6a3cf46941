"""A search of one word space in one corpus: what tasks are told, and their way to the kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from blsspeller import _speller
from blsspeller.discovery.groups import (
    COMPOSITION_STEPS,
    COMPOSITIONS,
    Groups,
    WordSpace,
    groups_of,
)
from blsspeller.discovery.patterns import Key, Plan, plan_of
from blsspeller.discovery.strands import Strands
from blsspeller.shards import Shards

BUILDS = {16: "_speller", 32: "_speller_avx2", 64: "_speller_avx512"}
"""Of the kernel, by the lanes in a vector."""
MOST_LANES = _speller.most_lanes()

STRANDS_SHARD = "strands"

MOST_SUFFIXES = 1 << 25
_BYTES_PER_SUFFIX = {"af": 30, "ab": 100}
"""With the lists below it. In ab mode poly-A stays whole down to the last level."""


@dataclass(frozen=True)
class Search:
    shards: Shards
    space: WordSpace
    name: str = "all"
    """Starts the names of its shards."""

    @property
    def plan(self) -> Plan:
        return plan_of(self.space)

    @property
    def groups(self) -> Groups:
        return groups_of(self.space)

    @property
    def strands(self) -> Strands:
        return Strands(**self.shards.load(STRANDS_SHARD))

    @property
    def kernel(self) -> ModuleType:
        """The build with the widest vectors that the processor has and the pages fill."""
        lanes = min(MOST_LANES, self.plan.pages.columns)
        return import_module(f"blsspeller.{BUILDS[lanes]}")

    def list_capacity(self, memory: int) -> int:
        """The most suffixes that a task with this much memory may gather at once."""
        strands = self.strands
        spare = memory - strands.held_bytes
        affordable = max(spare, memory // 4) // _BYTES_PER_SUFFIX["ab" if strands.aligned else "af"]
        return min(affordable, MOST_SUFFIXES, strands.suffixes)

    def speller(self, memory: int) -> _speller.Speller:
        strands = self.strands
        # A family joins a list only if all its positions would fit, though few of them match.
        capacity = min(self.list_capacity(memory) + strands.largest_family, strands.suffixes)
        build: type[_speller.Speller] = self.kernel.Speller
        return build(strands, strands.scorers(), self.plan, capacity)


def blocks(speller: _speller.Speller, key: Key) -> Iterator[NDArray[np.uint64]]:
    """A node's list, as many families at a time as fit. Counts add over them."""
    family = 0
    while family < speller.families:
        suffixes, family = speller.gather(key, family)
        yield suffixes


@dataclass(frozen=True, eq=False)
class Wanted:
    """The parts of the tree that hold some chosen groups."""

    classes: NDArray[np.bool_]
    """By page and rank of the key's composition."""
    compositions: NDArray[np.bool_]
    """Of the keys on the way to those classes."""

    @classmethod
    def of(cls, search: Search, chosen: NDArray[np.bool_]) -> "Wanted":
        pages, groups = search.plan.pages, search.groups
        classes = np.ones((len(pages.rows), len(groups.compositions)), dtype=bool)
        if chosen.all():
            return cls(classes, np.ones(COMPOSITIONS, dtype=bool))
        classes[:] = False
        chosen = np.append(chosen, False)
        sizes = groups.base_counts.sum(axis=1)
        for page, open_places in enumerate(pages.open_places):
            ranks = np.flatnonzero(np.isin(sizes + open_places, search.space.lengths))
            classes[page, ranks] = chosen[pages.groups_at(page, groups, ranks)[1]].any(axis=1)
        compositions = np.zeros(COMPOSITIONS, dtype=bool)
        compositions[groups.compositions] = classes.any(axis=0)
        grid = compositions.reshape((COMPOSITION_STEPS[1],) * 4)[::-1, ::-1, ::-1, ::-1]
        for axis in range(grid.ndim):
            grid[...] = np.logical_or.accumulate(grid, axis)
        return cls(classes, compositions)


def composition_of(key: Key) -> int:
    return sum(COMPOSITION_STEPS[base] for _, base in key)
