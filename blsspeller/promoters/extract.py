"""One species' promoters: from ids to genes, to windows, to letters."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import Gene, Location
from blsspeller.formats.annotation import (
    Annotation,
    FeatureKind,
    Span,
    Transcript,
    read_annotation,
)
from blsspeller.formats.chromosomes import read_chromosome_names
from blsspeller.formats.repeats import read_repeats
from blsspeller.iupac import reverse_complement
from blsspeller.promoters.genome import Cuts, Place, cut_genome
from blsspeller.promoters.ids import IdIndex
from blsspeller.promoters.losses import Loss, Reason, SpeciesReport
from blsspeller.promoters.settings import PromoterSettings
from blsspeller.promoters.sources import Source, sample
from blsspeller.promoters.spans import SpanSet, clipped
from blsspeller.promoters.windows import Window, WindowFinder, primary_order

_ALMOST_NOTHING = 0.1
"""A species is refused below this share of its ids, or of its genes' chromosomes, found."""

_LONGEST_STRUCTURAL_RNA = 20_000


@dataclass(frozen=True)
class Task:
    source: Source
    name: str
    """The species, as the output names it."""
    column: str
    """The species, as the orthogroups name it."""
    members: list[tuple[str, str]]
    """Each family and id."""
    orthogroups: Path
    settings: PromoterSettings


@dataclass(frozen=True, slots=True)
class Promoter:
    """Its gene's letters are not masked yet. Spans count from their 5' end."""

    family: str
    gene: Gene
    clipped_at_gene: bool
    clipped_at_end: bool
    masks: tuple[Span, ...]
    repeats: tuple[Span, ...]
    """Those of the masks whose copies in the family are masked too."""


@dataclass(frozen=True)
class Extract:
    promoters: list[Promoter]
    """In the order of the orthogroups."""
    structural_rnas: set[str]
    """The letters of the genome's tRNA, rRNA and like genes."""
    report: SpeciesReport


@dataclass(frozen=True, slots=True)
class _Choice:
    family: str
    id: str
    gene: int
    transcript: Transcript


def extract_promoters(task: Task) -> Extract:
    source, settings = task.source, task.settings
    report = SpeciesReport(task.name, listed=len(task.members))
    new_names = read_chromosome_names(source.chromosome_names) if source.chromosome_names else {}
    annotation = _renamed(read_annotation(source.annotation), new_names)
    if settings.anchor == "start-codon" and not annotation.has_cds:
        raise InputError(
            "there are no CDS rows, so no start codons; use --anchor tss", source.annotation
        )
    report.trna_genes = sum(feature.kind is FeatureKind.TRNA for feature in annotation.features)
    choices = _choose_transcripts(task, annotation, report)
    finder = WindowFinder(annotation, settings)
    windows = [finder.window(choice.gene, choice.transcript) for choice in choices]
    features = _Features(task, annotation, new_names)
    places = [(at.chromosome, *span) for at in windows for span in at.spans()]
    cuts = cut_genome(source.genome, chain(places, features.structural_rnas), new_names)
    _check_chromosomes([window.chromosome for window in windows], source.annotation, cuts, source)
    if source.repeats and features.listed.chromosomes:
        _check_chromosomes(features.listed.chromosomes, source.repeats, cuts, source, share=0)

    promoters = []
    for choice, window in zip(choices, windows, strict=True):
        outcome = _placement_fault(window, cuts)
        if outcome is None:
            _count_start_codon(window, cuts, report)
            report.without_utr += settings.anchor == "tss" and window.starts_at_codon()
            promoter = _promoter(task, choice, window, cuts, features)
            if len(promoter.gene.sequence) >= settings.shortest:
                promoters.append(promoter)
                continue
        report.losses.append(Loss(choice.family, choice.id, outcome or Reason.TOO_SHORT))
    rnas = {cuts.letters.get(place, "").upper() for place in features.structural_rnas}
    return Extract(promoters, rnas, report)


def _renamed(annotation: Annotation, new_names: Mapping[str, str]) -> Annotation:
    if not new_names:
        return annotation
    genes = [
        replace(gene, chromosome=new_names.get(gene.chromosome, gene.chromosome))
        for gene in annotation.genes
    ]
    features = [
        replace(feature, chromosome=new_names.get(feature.chromosome, feature.chromosome))
        for feature in annotation.features
    ]
    return replace(annotation, genes=genes, features=features)


def _choose_transcripts(task: Task, annotation: Annotation, report: SpeciesReport) -> list[_Choice]:
    """One transcript for each gene that the orthogroups name."""
    index = IdIndex(annotation.genes, (task.column, task.source.species))
    named = []
    for family, name in task.members:
        matches = index.find(name)
        if len(matches) == 1:
            transcript = min(matches[0].transcripts, key=primary_order)
            named.append(_Choice(family, name, matches[0].gene, transcript))
        else:
            reason = Reason.AMBIGUOUS if matches else Reason.UNMATCHED
            report.losses.append(Loss(family, name, reason))
    _check_matches(task, annotation, report)

    best: dict[int, _Choice] = {}
    for choice in sorted(named, key=lambda choice: primary_order(choice.transcript)):
        best.setdefault(choice.gene, choice)
    choices = []
    for choice in named:
        chosen = best[choice.gene]
        if chosen is choice and choice.transcript.strand != ".":
            choices.append(choice)
            continue
        if chosen is choice:
            reason = Reason.NO_STRAND
        else:
            reason = Reason.SAME_GENE if chosen.family == choice.family else Reason.OTHER_FAMILY
        report.losses.append(Loss(choice.family, choice.id, reason))
    if not choices:
        raise InputError("none of the matched genes has a strand", task.source.annotation)
    return choices


def _check_matches(task: Task, annotation: Annotation, report: SpeciesReport) -> None:
    if report.matched >= _ALMOST_NOTHING * report.listed:
        return
    missed = report.lost(Reason.UNMATCHED)
    ambiguous = report.lost(Reason.AMBIGUOUS)
    if len(ambiguous) > len(missed):
        cause = f"ids such as {sample(ambiguous)} match several genes each"
    else:
        first = annotation.genes[0]
        known = dict.fromkeys((*first.ids, *first.transcripts[0].ids))
        cause = (
            f"the orthogroups have {sample(missed)}, but the annotation has genes "
            f"{sample([gene.id for gene in annotation.genes])}, the first with the ids "
            f"{sample(known, 5)}"
        )
    raise InputError(
        f"only {report.matched:,} of the {report.listed:,} ids of {task.source.species} in "
        f"{task.orthogroups} match a protein-coding gene: {cause}",
        task.source.annotation,
    )


def _check_chromosomes(
    used: Collection[str], path: Path, cuts: Cuts, source: Source, share: float = _ALMOST_NOTHING
) -> None:
    missing = [name for name in used if name not in cuts.lengths]
    if len(used) - len(missing) <= share * len(used):
        raise InputError(
            f"its chromosomes are named {sample(dict.fromkeys(missing))}, but those of "
            f"{source.genome} {sample(cuts.lengths)}; a chromosome_names file in the genomes "
            "table can rename either",
            path,
        )


class _Features:
    """All that --keep-features would leave in."""

    def __init__(self, task: Task, annotation: Annotation, new_names: Mapping[str, str]) -> None:
        keep, path = task.settings.keep_features, task.source.repeats
        features = [] if keep else annotation.features

        def places(*kinds: FeatureKind) -> list[Place]:
            return [(at.chromosome, at.start, at.end) for at in features if at.kind in kinds]

        structural = places(FeatureKind.TRNA, FeatureKind.STRUCTURAL_RNA)
        self.structural_rnas = [
            (chromosome, start, end)
            for chromosome, start, end in structural
            if task.settings.mask_copies and end - start <= _LONGEST_STRUCTURAL_RNA
        ]
        self.rnas = SpanSet(structural + places(FeatureKind.OTHER_RNA))
        self.transposons = SpanSet(places(FeatureKind.REPEAT))
        listed = read_repeats(path) if path and not keep else ()
        self.listed = SpanSet((new_names.get(name, name), low, high) for name, low, high in listed)


def _placement_fault(window: Window, cuts: Cuts) -> Reason | None:
    if window.chromosome not in cuts.lengths:
        return Reason.NO_CHROMOSOME
    return Reason.OFF_CHROMOSOME if window.anchor > cuts.lengths[window.chromosome] else None


def _count_start_codon(window: Window, cuts: Cuts, report: SpeciesReport) -> None:
    codon = "".join(
        cuts.letters[window.chromosome, start, end] for start, end in window.start_codon
    )
    report.start_codons += bool(window.start_codon)
    report.atg += codon.upper() == ("ATG" if window.strand == "+" else "CAT")


def _promoter(
    task: Task, choice: _Choice, window: Window, cuts: Cuts, features: _Features
) -> Promoter:
    letters = cuts.letters[window.chromosome, window.start, window.end]
    start = max(window.start, 0)
    place = window.chromosome, start, start + len(letters)
    location = Location(*place, window.strand)
    repeats = features.transposons.within(*place) + features.listed.within(*place)
    masks = [*window.gene_masks, *features.rnas.within(*place), *repeats]
    if window.strand == "-":
        letters = reverse_complement(letters)
    return Promoter(
        family=choice.family,
        gene=Gene(choice.id, task.name, letters, location),
        clipped_at_gene=window.meets_gene,
        clipped_at_end=len(letters) < window.end - window.start,
        masks=_from_five_prime(masks, location),
        repeats=_from_five_prime(repeats, location),
    )


def _from_five_prime(spans: Iterable[Span], at: Location) -> tuple[Span, ...]:
    inside = clipped(spans, at.start, at.end)
    if at.strand == "+":
        return tuple((start - at.start, end - at.start) for start, end in inside)
    return tuple((at.end - end, at.end - start) for start, end in inside)
