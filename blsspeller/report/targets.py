"""A motif's sites as seen from the genes: how far upstream they lie, and in which genes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import searched_rows
from blsspeller.discovery.run import Run
from blsspeller.family import GAP, Family, Gene
from blsspeller.iupac import reverse_complement
from blsspeller.motifs.coordinates import SpeciesMap
from blsspeller.motifs.sites import Sites
from blsspeller.report.scales import round_step
from blsspeller.tree import Tree

TOP_TARGETS = 10
MOST_PARALOGS = 3
"""Rows of a leaf in a family's view."""

_FLANK = 10
_BINS = 25
_SHOWN_LENGTHS = 0.98
"""The histogram spans this share of the promoters, lest a few long ones squeeze it."""


@dataclass(frozen=True)
class Distances:
    """A histogram of the bases from a site to the end of its promoter, where the gene starts."""

    bin_width: int
    counts: NDArray[np.int64]
    expected: NDArray[np.float64]
    """If each site lay anywhere in its own promoter."""
    median: float


@dataclass(frozen=True)
class Target:
    gene: Gene
    family_number: int
    family: str
    bls: float
    sites: int
    distance: int
    """Of the nearest site."""


@dataclass(frozen=True)
class GeneRow:
    gene: Gene
    leaf: str
    length: int
    distances: tuple[int, ...]
    """Of all its conserved sites."""
    shown: int | None
    """The distance of the site that is spelled out."""
    letters: tuple[str, str, str]
    """That site between its flanks, on the motif's strand."""


@dataclass(frozen=True)
class FamilyView:
    target: Target
    tree: Tree
    rows: tuple[GeneRow, ...]
    """In the order of the tree's leaves."""
    hidden_paralogs: int


@dataclass(frozen=True)
class Targets:
    """In one species."""

    gene_count: int
    distances: Distances
    top: tuple[Target, ...]
    family: FamilyView


class TargetFinder:
    def __init__(self, run: Run, species_map: SpeciesMap) -> None:
        self._run, self._map = run, species_map
        self._genes = [gene for family in run.families for gene in family.genes]
        self._lengths = np.array([len(g.sequence) - g.sequence.count(GAP) for g in self._genes])
        reach = np.quantile(self._lengths[species_map.has_gene], _SHOWN_LENGTHS)
        self._bin_width = max(1, int(round_step(reach, _BINS)))
        self._edges = np.arange(0, reach + self._bin_width, self._bin_width)

    def find(self, sites: Sites) -> Targets | None:
        """None if the species has no site."""
        own = sites.take(self._map.has_gene[sites.genes])
        if not len(own):
            return None
        distances = self._distances(own)
        firsts = np.flatnonzero(np.diff(own.genes, prepend=-1))
        bls = np.maximum.reduceat(own.bls, firsts)
        counts = np.diff(firsts, append=len(own))
        nearest = np.minimum.reduceat(distances, firsts)
        top = tuple(
            Target(
                self._genes[own.genes[firsts[n]]],
                family := int(own.families[firsts[n]]),
                self._run.families[family].name,
                float(bls[n]),
                int(counts[n]),
                int(nearest[n]),
            )
            for n in np.lexsort((nearest, -counts, -bls.round(9)))[:TOP_TARGETS]
        )
        histogram = self._histogram(distances, self._lengths[own.genes] - own.width + 1)
        return Targets(len(firsts), histogram, top, self._view(top[0], sites))

    def _distances(self, sites: Sites) -> NDArray[np.int64]:
        starts = self._map.place(sites.genes, sites.offsets, 0).starts
        origins = self._map.place(sites.genes, np.zeros_like(sites.offsets), 0).starts
        lengths: NDArray[np.int64] = self._lengths[sites.genes]
        return lengths - sites.width - (starts - origins) * self._map.gene_strands[sites.genes]

    def _histogram(self, distances: NDArray[np.int64], choices: NDArray[np.int64]) -> Distances:
        bins = len(self._edges) - 1
        below = [np.minimum(edge / choices, 1).sum() for edge in self._edges]
        counts = np.bincount(distances // self._bin_width, minlength=bins)[:bins]
        return Distances(self._bin_width, counts, np.diff(below), float(np.median(distances)))

    def _view(self, target: Target, sites: Sites) -> FamilyView:
        family = self._run.families[target.family_number]
        first = int(self._run.corpus.family_genes[target.family_number])
        tree = family_tree(self._run, family)
        by_leaf: dict[str, list[GeneRow]] = {leaf: [] for leaf in tree.leaves}
        searched = [row.decode() for row in searched_rows(family, self._run.settings)]
        index = family.genes.index(target.gene)
        own = sites.take(sites.genes == first + index)
        anchor = len(searched[index]) - int(own.offsets[np.lexsort((own.offsets, own.bls))[-1]])
        for number, (gene, letters) in enumerate(zip(family.genes, searched, strict=True), first):
            own = sites.take(sites.genes == number)
            row = _gene_row(gene, family.leaf_of(gene), letters, own, len(letters) - anchor)
            by_leaf[row.leaf].append(row)
        rows = []
        for paralogs in by_leaf.values():
            paralogs.sort(key=lambda row: (row.gene is not target.gene, not row.distances))
            rows += paralogs[:MOST_PARALOGS]
        return FamilyView(target, tree, tuple(rows), len(family.genes) - len(rows))


def family_tree(run: Run, family: Family) -> Tree:
    tree = family.tree or run.tree
    assert tree is not None
    return tree.pruned({family.leaf_of(gene) for gene in family.genes})


def _gene_row(gene: Gene, leaf: str, searched: str, sites: Sites, near: int) -> GeneRow:
    """The site that is spelled out is the one closest to the offset `near`.

    That is as far from the row's end as the target's best site: in an alignment, the same column.
    """
    bases = searched.replace(GAP, "").upper()
    starts = [offset - searched.count(GAP, 0, offset) for offset in sites.offsets.tolist()]
    distances = tuple(len(bases) - sites.width - start for start in starts)
    if not distances:
        return GeneRow(gene, leaf, len(bases), (), None, ("", "", ""))
    chosen = int(np.abs(sites.offsets - near).argmin())
    start, end = starts[chosen], starts[chosen] + sites.width
    before, site, after = bases[:start][-_FLANK:], bases[start:end], bases[end : end + _FLANK]
    if sites.strands[chosen] < 0:
        after, site, before = map(reverse_complement, (before, site, after))
    return GeneRow(gene, leaf, len(bases), distances, distances[chosen], (before, site, after))
