"""Where each promoter lies, and what is masked in it, from the annotation alone."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from blsspeller.formats.annotation import Annotation, GeneModel, Span, Transcript
from blsspeller.promoters.settings import PromoterSettings
from blsspeller.promoters.spans import SpanSet, clipped

_Owned = tuple[int, int, int]
"""A span, and its gene's place in the annotation."""


@dataclass(frozen=True, slots=True)
class Window:
    """A promoter's place. It may still reach past either end of its chromosome."""

    chromosome: str
    start: int
    end: int
    strand: str
    anchor: int
    start_codon: tuple[Span, ...]
    """In the order of the chromosome: an intron may split it."""
    meets_gene: bool
    """Whether it was clipped at a neighbour."""
    gene_masks: tuple[Span, ...]

    def spans(self) -> list[Span]:
        """All that is read from the genome."""
        return [(self.start, self.end), *self.start_codon]

    def starts_at_codon(self) -> bool:
        return any(self.anchor in span for span in self.start_codon)


def primary_order(transcript: Transcript) -> tuple[int, int, str]:
    """Sorts a gene's transcripts, the one that gives its promoter first."""
    coding = sum(end - start for start, end in transcript.coding)
    return -coding, transcript.start - transcript.end, transcript.id


class WindowFinder:
    def __init__(self, annotation: Annotation, settings: PromoterSettings) -> None:
        self._genes, self._settings = annotation.genes, settings
        by_chromosome: dict[str, list[_Owned]] = defaultdict(list)
        for place, gene in enumerate(self._genes):
            if gene.is_protein_coding:
                by_chromosome[gene.chromosome] += [(*span, place) for span in gene.spans]
        self._neighbours = {name: _GeneSpans(spans) for name, spans in by_chromosome.items()}
        self._coding = SpanSet(
            (gene.chromosome, *span)
            for gene in (self._genes if settings.downstream else [])
            for span in _coding_spans(gene)
        )

    def window(self, place: int, transcript: Transcript) -> Window:
        gene, settings = self._genes[place], self._settings
        forward = transcript.strand == "+"
        anchor = self._anchor(transcript)
        before, after = settings.upstream, settings.downstream
        start, end = (
            (anchor - before, anchor + after) if forward else (anchor - after, anchor + before)
        )
        neighbours = []
        if settings.neighbours != "keep" and gene.chromosome in self._neighbours:
            neighbours = self._neighbours[gene.chromosome].within(start, end, but=place)
        masks = _coding_spans(gene)  # another transcript's may lie upstream
        if settings.neighbours == "clip":
            start = max([start, *(min(high, anchor) for low, high in neighbours if low < anchor)])
            end = min([end, *(max(low, anchor) for low, high in neighbours if high > anchor)])
        else:
            masks += neighbours
        masks += self._coding.within(
            gene.chromosome, *((anchor, end) if forward else (start, anchor))
        )
        return Window(
            chromosome=gene.chromosome,
            start=start,
            end=end,
            strand=transcript.strand,
            anchor=anchor,
            start_codon=_start_codon(transcript),
            meets_gene=end - start < before + after,
            gene_masks=tuple(clipped(masks, start, end)),
        )

    def _anchor(self, transcript: Transcript) -> int:
        """The edge between the upstream and the downstream window."""
        if self._settings.anchor == "tss":
            return transcript.start if transcript.strand == "+" else transcript.end
        if transcript.strand == "+":
            return transcript.coding[0][0]
        return transcript.coding[-1][1]


class _GeneSpans:
    """The genes of one chromosome, which may overlap or lie inside each other."""

    def __init__(self, spans: Iterable[_Owned]) -> None:
        # By size class, so that one huge gene does not make every search a long one.
        self._classes: dict[int, list[_Owned]] = defaultdict(list)
        for span in sorted(spans):
            self._classes[16 ** ((span[1] - span[0]).bit_length() // 4 + 1)].append(span)

    def within(self, start: int, end: int, but: int) -> list[Span]:
        found = []
        for longest, spans in self._classes.items():
            near = spans[bisect_right(spans, (start - longest,)) : bisect_left(spans, (end,))]
            found += [(low, high) for low, high, gene in near if gene != but]
        return clipped(found, start, end)


def _coding_spans(gene: GeneModel) -> list[Span]:
    return [span for transcript in gene.transcripts for span in transcript.coding]


def _start_codon(transcript: Transcript) -> tuple[Span, ...]:
    forward = transcript.strand == "+"
    pieces, missing = [], 3
    for start, end in transcript.coding if forward else reversed(transcript.coding):
        size = min(missing, end - start)
        pieces.append((start, start + size) if forward else (end - size, end))
        missing -= size
        if not missing:
            break
    return tuple(sorted(pieces))
