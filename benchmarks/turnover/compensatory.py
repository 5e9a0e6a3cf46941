"""Evolution that the pair HMM does not describe, to test it on.

Mutations strike one at a time. Gap lengths follow a power law. A site is any sequence above its
matrix's threshold: a mutation that would take it below is rejected, and no column is otherwise
preferred. A site is lost only when another of its factor is gained nearby.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blsspeller.family import Family, Gene
from blsspeller.tree import Tree
from blsspeller.turnover.arrays import Floats
from blsspeller.turnover.model import Model
from blsspeller.turnover.results import AlignedFamily, Site

_SUBSTITUTIONS, _INDELS, _MOVES = 1.0, 0.1, 1.0
"""For each unit of branch length: the first two for each base, and moves for each site."""
_LONGEST_GAP, _GAP_EXPONENT = 80, 1.7
_NEARBY = 50
_THRESHOLD = 0.65
"""Of a matrix's best log odds."""


@dataclass(frozen=True)
class _Site:
    start: int
    factor: str
    scores: Floats
    """By column and base."""

    @property
    def end(self) -> int:
        return self.start + len(self.scores)

    def shortfall(self, bases: Sequence[int]) -> float:
        score = self.scores[range(len(self.scores)), bases[self.start : self.end]].sum()
        return float(_THRESHOLD * self.scores.max(axis=1).sum() - score)


def evolve(
    tree: Tree, model: Model, *, length: int, sites: int, seed: int, decoy: bool = False
) -> AlignedFamily:
    """Unaligned genes and their sites. In a `decoy`, what is conserved matches no factor: each
    matrix has its columns and bases shuffled, and no site is reported."""
    random = np.random.default_rng(seed)
    bases = random.choice(4, length, p=model.frequencies).tolist()
    planted = []
    for slot in range(sites):
        element = model.elements[random.integers(len(model.elements))]
        columns = element.columns
        if decoy:
            columns = random.permuted(random.permutation(columns), axis=1)
        start = slot * length // sites + int(random.integers(length // sites - element.width))
        planted.append(_Site(start, element.factor, np.log(columns / model.frequencies)))
        _mend(bases, planted[-1], random)
    nodes = {len(tree.parents) - 1: (bases, planted)}
    for node in reversed(range(len(tree.parents) - 1)):
        bases, planted = nodes[tree.parents[node]]
        nodes[node] = _along(list(bases), list(planted), tree.lengths[node], model, random)
    genes = tuple(
        Gene(name, name, "".join("ACGT"[base] for base in nodes[leaf][0]))
        for name, leaf in tree.leaves.items()
    )
    truth = tuple(
        Site(name, name, site.start, site.end, ".", site.factor, 1.0, 0, 0)
        for name, leaf in tree.leaves.items()
        for site in nodes[leaf][1]
        if not decoy
    )
    return AlignedFamily(Family(f"F{seed}", genes), tree, truth)


def _along(
    bases: list[int], sites: list[_Site], time: float, model: Model, random: np.random.Generator
) -> tuple[list[int], list[_Site]]:
    rates = np.array([_SUBSTITUTIONS * len(bases), _INDELS * len(bases), _MOVES * len(sites)])
    for kind in random.choice(3, random.poisson(rates.sum() * time), p=rates / rates.sum()):
        at = int(random.integers(len(bases)))
        size = min(int(random.zipf(_GAP_EXPONENT)), _LONGEST_GAP)
        if kind == 0:
            old, bases[at] = bases[at], int(random.choice(4, p=model.frequencies))
            if any(site.start <= at < site.end and site.shortfall(bases) > 0 for site in sites):
                bases[at] = old
        elif kind == 2:
            _move(bases, sites, int(random.integers(len(sites))), random)
        elif random.random() < 0.5:
            if not any(site.start < at < site.end for site in sites):
                bases[at:at] = random.choice(4, size, p=model.frequencies).tolist()
                sites = [replace(s, start=s.start + size * (s.start >= at)) for s in sites]
        elif size < len(bases) and not any(s.start < at + size and at < s.end for s in sites):
            del bases[at : at + size]
            sites = [replace(s, start=s.start - size * (s.start >= at)) for s in sites]
    return bases, sites


def _move(bases: list[int], sites: list[_Site], index: int, random: np.random.Generator) -> None:
    """The free window nearby that is closest to being a site becomes one, and frees the old."""
    old = sites[index]
    windows = [replace(old, start=old.start + shift) for shift in range(-_NEARBY, _NEARBY + 1)]
    free = [
        window
        for window in windows
        if window.start >= 0
        and window.end <= len(bases)
        and not any(site.start < window.end and window.start < site.end for site in sites)
    ]
    if free:
        sites[index] = min(free, key=lambda window: window.shortfall(bases))
        _mend(bases, sites[index], random)


def _mend(bases: list[int], site: _Site, random: np.random.Generator) -> None:
    for column in random.permutation(len(site.scores)):
        if site.shortfall(bases) <= 0:
            return
        bases[site.start + column] = int(site.scores[column].argmax())
