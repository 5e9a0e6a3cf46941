"""Unannotated copies of masked features.

A tRNA gene that two species leave unannotated is still conserved between them, and its words would
rank with the best motifs. So what one annotation marks is looked for in the other promoters.
"""

from collections.abc import Iterable, Sequence

from blsspeller.formats.annotation import Span
from blsspeller.iupac import reverse_complement
from blsspeller.promoters._copies import Library
from blsspeller.promoters.extract import Promoter


class CopyFinder:
    """Structural RNA genes are few, and sought everywhere; repeats only in their own family."""

    def __init__(self, structural_rnas: Iterable[str]) -> None:
        self._rnas = _library(structural_rnas)

    def copies_in(self, family: Sequence[Promoter]) -> list[list[Span]]:
        """For each promoter, the spans that match."""
        repeats = _library(
            promoter.gene.sequence[start:end]
            for promoter in family
            for start, end in promoter.repeats
        )
        libraries = [library for library in (self._rnas, repeats) if library]
        sequences = [promoter.gene.sequence.encode() for promoter in family]
        return [
            [span for library in libraries for span in library.copies_in(sequence)]
            for sequence in sequences
        ]


def _library(sequences: Iterable[str]) -> Library | None:
    letters = "N".join(sorted(set(sequences)))  # sorted, so that no result depends on the order
    return Library(f"{letters}N{reverse_complement(letters)}".encode()) if letters else None
