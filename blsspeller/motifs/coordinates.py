"""From positions in a corpus to the genome of one species."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import searched_rows
from blsspeller.discovery.run import Run
from blsspeller.errors import SettingsError
from blsspeller.family import GAP, Location
from blsspeller.formats.species import SpeciesNames
from blsspeller.intervals import union
from blsspeller.motifs.sites import Sites

SITE_ROW = np.dtype(
    [("chromosome", "i8"), ("start", "i8"), ("end", "i8"), ("strand", "i1"), ("bls", "f8")]
)


@dataclass(frozen=True)
class Spans:
    """Intervals as in BED, each on one of `SpeciesMap.chromosomes`."""

    chromosome_ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def bases(self) -> int:
        return int((self.ends - self.starts).sum())

    def merged(self) -> "Spans":
        """Sorted, with intervals that overlap or touch joined."""
        if not len(self):
            return self
        stride = int(self.ends.max()) + 1  # lays chromosomes end to end
        shift = self.chromosome_ids * stride
        starts, ends = union(shift + self.starts, shift + self.ends)
        return Spans(starts // stride, starts % stride, ends % stride)

    def rows_holding(self, parts: "Spans") -> NDArray[np.int64]:
        """For merged spans: the row in which each of `parts` starts."""
        stride = int(self.ends.max(initial=0)) + 1
        places = parts.chromosome_ids * stride + parts.starts
        return (self.chromosome_ids * stride + self.starts).searchsorted(places, side="right") - 1


class SpeciesMap:
    """Where the genes of one species lie. A gene without a location is its own chromosome."""

    def __init__(self, run: Run, species: str) -> None:
        self.species = resolve_species(run.totals.species, species)
        corpus = run.corpus
        locations: dict[int, Location] = {}
        gaps = [np.empty(0, dtype=np.int64)]
        for family, first in zip(run.families, corpus.family_genes.tolist(), strict=False):
            rows = searched_rows(family, run.settings)
            for number, (gene, row) in enumerate(zip(family.genes, rows, strict=True), first):
                if gene.species == self.species:
                    is_gap = np.frombuffer(row, dtype=np.uint8) == ord(GAP)
                    gaps.append(np.flatnonzero(is_gap) + corpus.gene_starts[number])
                    locations[number] = gene.location or Location(
                        gene.id, 0, len(row) - int(is_gap.sum()), "+"
                    )
        self.chromosomes = tuple(sorted({at.chromosome for at in locations.values()}))
        ids = {name: number for number, name in enumerate(self.chromosomes)}
        table = np.full((len(corpus.gene_leaves), 4), -1, dtype=np.int64)
        for number, at in locations.items():
            table[number] = ids[at.chromosome], at.start, at.end, 1 if at.strand == "+" else -1
        self._chromosome_ids, self._starts, self._ends, self.gene_strands = table.T
        self._gene_starts = corpus.gene_starts
        self._gaps = np.concatenate(gaps)
        self.has_gene: NDArray[np.bool_] = self._chromosome_ids >= 0
        """For each gene of the corpus, whether it is of this species."""

    @property
    def promoters(self) -> Spans:
        """The searched sequences, a row a gene. They may overlap."""
        own = self.has_gene
        return Spans(self._chromosome_ids[own], self._starts[own], self._ends[own])

    def place(
        self, genes: NDArray[np.int64], offsets: NDArray[np.int64], widths: NDArray[np.int64] | int
    ) -> Spans:
        """Place stretches without gaps, given by their offsets in the genes' searched rows."""
        firsts = self._gene_starts[genes]
        skipped = self._gaps.searchsorted(firsts + offsets) - self._gaps.searchsorted(firsts)
        starts = np.where(
            self.gene_strands[genes] > 0,
            self._starts[genes] + (offsets - skipped),
            self._ends[genes] - (offsets - skipped) - widths,
        ).astype(np.int64)
        return Spans(self._chromosome_ids[genes], starts, starts + widths)

    def distinct_rows(self, sites: Sites) -> NDArray[np.void]:
        """This species' sites, sorted. One that lies in two promoters keeps its better BLS."""
        sites = sites.take(self.has_gene[sites.genes])
        spans = self.place(sites.genes, sites.offsets, sites.width)
        rows = np.empty(len(sites), SITE_ROW)
        rows["chromosome"], rows["bls"] = spans.chromosome_ids, sites.bls
        rows["start"], rows["end"] = spans.starts, spans.ends
        rows["strand"] = np.where(sites.strands * self.gene_strands[sites.genes] < 0, -1, 1)
        rows = rows[np.lexsort((-sites.bls, spans.starts, spans.chromosome_ids))]
        moved = np.diff(rows["chromosome"], prepend=-1) | np.diff(rows["start"], prepend=-1)
        return rows[np.flatnonzero(moved)]


def resolve_species(known: Sequence[str], name: str) -> str:
    """The run's spelling of a species that may be typed in another way."""
    if found := SpeciesNames(known).find(name):
        return found
    raise SettingsError(f"the run has no species {name!r}; it has {', '.join(sorted(known))}")
