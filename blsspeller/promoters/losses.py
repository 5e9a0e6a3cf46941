"""What became of each id and family, and the report that says so."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from blsspeller.promoters.sources import sample

_MOST = 0.8
"""A species below this share of matched ids, or of start codons that read ATG, gets a warning."""


class Reason(Enum):
    UNMATCHED = "it matches no protein-coding gene"
    AMBIGUOUS = "it matches several genes"
    SAME_GENE = "its gene is listed already"
    OTHER_FAMILY = "its gene is in another family"
    NO_STRAND = "its gene has no one strand or place"
    NO_CHROMOSOME = "its chromosome is not in the genome"
    OFF_CHROMOSOME = "its gene lies past the chromosome's end"
    TOO_SHORT = "its promoter is too short"
    ALL_MASKED = "its promoter is all N"
    FEW_LISTED = "its family lists too few of the species"
    FEW_LEFT = "its family has too few species left"


_FAMILY_REASONS = (Reason.FEW_LISTED, Reason.FEW_LEFT)


@dataclass(frozen=True, slots=True)
class Loss:
    """An id of the orthogroups that gave no promoter."""

    family: str
    id: str
    reason: Reason


@dataclass
class SpeciesReport:
    species: str
    listed: int
    """Ids in the orthogroups."""
    losses: list[Loss] = field(default_factory=list)
    trna_genes: int = 0
    """In the annotation."""
    start_codons: int = 0
    """Of the matched genes that lie in the genome."""
    atg: int = 0
    without_utr: int = 0
    """Matched genes whose transcript starts at the start codon, if the anchor is the TSS."""
    written: int = 0
    """The counts below are of these promoters."""
    clipped_at_gene: int = 0
    clipped_at_end: int = 0
    masked: int = 0
    masked_as_copy: int = 0
    bases: int = 0
    masked_bases: int = 0
    soft_masked_bases: int = 0

    @property
    def matched(self) -> int:
        return self.listed - len(self.lost(Reason.UNMATCHED)) - len(self.lost(Reason.AMBIGUOUS))

    def lost(self, reason: Reason) -> list[str]:
        return [loss.id for loss in self.losses if loss.reason is reason]

    def lines(self) -> Iterator[str]:
        yield f"{self.species}: {self.written:,} promoters, {self.bases:,} bases"
        rows = [
            ("ids matched", _share(self.matched, self.listed)),
            ("start codons that read ATG", _share(self.atg, self.start_codons)),
            ("clipped at a gene", f"{self.clipped_at_gene:,}"),
            ("clipped at a contig's end", f"{self.clipped_at_end:,}"),
            (
                "partly masked",
                f"{self.masked:,}, {_percent(self.masked_bases, self.bases)} of bases",
            ),
            ("  for unannotated copies", f"{self.masked_as_copy:,}"),
            (
                "soft-masked (lower case)",
                f"{_percent(self.soft_masked_bases, self.bases)} of bases",
            ),
            ("too short", f"{len(self.lost(Reason.TOO_SHORT)):,}"),
        ]
        for label, value in rows:
            yield f"  {label:<28}{value}"
        for reason in Reason:
            if reason not in (Reason.TOO_SHORT, *_FAMILY_REASONS) and (ids := self.lost(reason)):
                yield f"  {len(ids):,} lost ({reason.value}): {sample(ids)}"

    def warnings(self) -> Iterator[str]:
        if self.matched < _MOST * self.listed:
            yield (
                f"{self.species}: only {_share(self.matched, self.listed)} ids match a gene; are "
                "the orthogroups from this annotation?"
            )
        if ids := self.lost(Reason.AMBIGUOUS):
            yield f"{self.species}: left out ids that match several genes: {sample(ids)}."
        if outside := self.lost(Reason.NO_CHROMOSOME) + self.lost(Reason.OFF_CHROMOSOME):
            yield (
                f"{self.species}: left out genes that lie outside the genome: {sample(outside)}. "
                "Is the genome whole, and the one that was annotated?"
            )
        if self.atg < _MOST * self.start_codons:
            yield (
                f"{self.species}: only {_share(self.atg, self.start_codons)} start codons read "
                "ATG; is the annotation for this version of the genome?"
            )
        if self.without_utr > self.matched / 2:
            yield (
                f"{self.species}: {_share(self.without_utr, self.matched)} genes have no 5' UTR "
                "in the annotation, so their TSS is the start codon."
            )


@dataclass(frozen=True)
class Report:
    species: list[SpeciesReport]
    min_species: int
    families_written: int
    families_dropped: Counter[Reason]

    def lines(self) -> Iterator[str]:
        for species in self.species:
            yield from species.lines()
        listed = self.families_written + self.families_dropped.total()
        yield f"Families: {self.families_written:,} of {listed:,} written"
        few = f"fewer than {self.min_species} species"
        yield f"  {self.families_dropped[Reason.FEW_LISTED]:,} dropped, as they list {few}"
        yield f"  {self.families_dropped[Reason.FEW_LEFT]:,} dropped, as losses left them {few}"


def _percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "none"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({_percent(part, whole)})"
