"""UCSC's Multiple Alignment Format, a family a block."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import GAP, Gene, Location
from blsspeller.formats.records import Draft, clean_sequence
from blsspeller.formats.species import LeafFinder
from blsspeller.formats.text import Lines, excerpt

_IGNORED_KINDS = frozenset(["i", "e", "q", "p", "r", "track", "browser"])


def starts_maf(lines: Sequence[str]) -> bool:
    """Whether the first lines of a file, without comments, open a block."""
    kinds = [word.lower() for line in lines for word in line.split()[:1]]
    return kinds[0] in ("a", "track", "browser") and not {"s", "a"}.isdisjoint(kinds[1:])


def parse_maf(lines: Lines, path: Path, leaves: LeafFinder) -> Iterator[Draft]:
    """Each block as a family, named after the place of its first row."""
    draft, block_line = None, 0
    for number, line in chain(lines, [(0, "")]):
        fields = line.split()
        kind = fields[0].lower() if fields else ""
        if kind in ("a", ""):
            if draft:
                yield _finished(draft, block_line)
            draft, block_line = Draft("", path) if kind else None, number
        elif kind == "s":
            if draft is None:
                raise InputError("an s line stands outside any block", path, number)
            draft.add(_parse_row(fields, path, number, leaves), number)
            length, width = len(draft.genes[-1].sequence), len(draft.genes[0].sequence)
            if length != width:
                raise InputError(
                    f"the row has {length:,} columns, but its block has {width:,}", path, number
                )
        elif kind[0] != "#" and kind not in _IGNORED_KINDS:
            raise InputError(
                f"expected a line of a MAF block, but found {excerpt(line.strip())}", path, number
            )


def _parse_row(fields: list[str], path: Path, line: int, leaves: LeafFinder) -> Gene:
    try:
        _, source, start_text, size_text, strand, total_text, letters = fields
        start, size, total = int(start_text), int(size_text), int(total_text)
    except ValueError:
        raise InputError(
            "an s line needs a source, start, size, strand, source size and letters; "
            "is the file cut off?",
            path,
            line,
        ) from None
    sequence = clean_sequence([letters], path, line)
    if (found := len(sequence) - sequence.count(GAP)) != size:
        raise InputError(
            f"the row has {found:,} letters, but its size is {size:,}; is the file cut off?",
            path,
            line,
        )
    if strand == "-":  # counted from the other end
        start = total - start - size
    if strand not in ("+", "-") or not 0 <= start < 2**62:
        raise InputError("the row's start or strand is impossible", path, line)
    species = leaves.species_of(source, None, path, line)
    if source.startswith(species + "."):
        chromosome = source[len(species) + 1 :]
    else:
        chromosome = source.partition(".")[2]
    location = Location(sys.intern(chromosome or source), start, start + size, strand)
    return Gene(sys.intern(source), species, sequence, location)


def _finished(draft: Draft, line: int) -> Draft:
    if not draft.genes:
        raise InputError("the block has no s lines; is the file cut off?", draft.path, line)
    draft.name = _with_place(draft.genes[0])
    seen = set()
    for index, gene in enumerate(draft.genes):
        if gene.id in seen:  # a paralog on the same chromosome
            draft.genes[index] = replace(gene, id=_with_place(gene))
        seen.add(gene.id)
    return draft


def _with_place(gene: Gene) -> str:
    assert gene.location
    reverse = "(-)" if gene.location.strand == "-" else ""
    return f"{gene.id}:{gene.location.start + 1}-{gene.location.end}{reverse}"
