"""The rows of GFF3 and GTF files, which differ only in how the last column is written."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from blsspeller.errors import InputError

MAX_POSITION = 10**12

Row = tuple[int, str, str, str, int, int, str, str]
"""Line, chromosome, source, type, start, end, strand and attributes; 0-based and half-open.

A plain tuple, since a file may have millions. Source and type are in lower case.
"""

_GFF3_PAIR = re.compile(r'(?:^|;)[ "]*(\w+) *= *([^;]*)')
_GTF_PAIR = re.compile(r'\b(\w++) +(?:"+([^"]*)"+|([^; ]*))')
_STARTS_AS_GFF3 = re.compile(r'[ ";]*[^ =;"]+ *=')
_GFF3_PARENT = re.compile(r'(?:^|;)[ "]*(?i:parent) *= *([^;]*)')
_GTF_PARENT = re.compile(r'(?i:transcript_id)(?<!\w{14}) +"*([^";]*)')
_STRANDS = frozenset("+-.?")


def parse_rows(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[Row]:
    """The features of numbered lines, up to any sequences at the end of the file."""
    for number, line in lines:
        line = line.strip()
        if not line or line[0] in "#>":
            if line[:1] == ">" or line.upper() == "##FASTA":
                return
            continue
        cells = line.split("\t")
        if len(cells) < 8:
            if line.startswith(("track ", "browser ")):
                continue
            cells = line.split(None, 8)
        if len(cells) < 8:
            raise InputError(
                f"GFF3 and GTF rows have 9 columns, but this one has {len(cells)}", path, number
            )
        start, end = parse_span(cells[3], cells[4], path, number)
        strand = cells[6].strip()
        if strand not in _STRANDS:
            raise InputError(f"the strand is {strand[:20]!r}, not +, - or .", path, number)
        chromosome = cells[0].strip()
        attributes = cells[8] if len(cells) == 9 else " ".join(cells[8:])
        if "%" in chromosome:
            chromosome = unquote(chromosome)
        source, kind = cells[1].lower(), cells[2].strip().lower()
        yield number, chromosome, source, kind, start, end, strand, attributes


def parse_span(start: str, end: str, path: Path, line: int, first: int = 1) -> tuple[int, int]:
    """A 0-based, half-open span, from a format in which a chromosome starts at `first`."""
    try:
        low, high = int(start) - first, int(end)
    except ValueError:
        raise InputError(
            f"the start and end must be whole numbers, not {start[:20]!r} and {end[:20]!r}",
            path,
            line,
        ) from None
    if not 0 <= low <= high <= MAX_POSITION:
        raise InputError(
            f"the start and end are {start[:20]} and {end[:20]}, but must be in rising order, "
            f"from {first} to {MAX_POSITION:,}",
            path,
            line,
        )
    return low, high


def is_gff3(attributes: str) -> bool:
    return _STARTS_AS_GFF3.match(attributes) is not None


def parse_attributes(attributes: str) -> dict[str, str]:
    """Values as written, by lower-case key. Those of a repeated key are joined by commas."""
    if is_gff3(attributes):
        pairs = _GFF3_PAIR.findall(attributes)
    else:
        pairs = [(key, quoted or bare) for key, quoted, bare in _GTF_PAIR.findall(attributes)]
    values: dict[str, str] = {}
    for key, value in pairs:
        key = key.lower()
        values[key] = f"{values[key]},{value}" if key in values else value
    return values


def parent_ids(attributes: str, gff3: bool) -> tuple[str, ...]:
    """The transcripts that an exon or CDS belongs to, without the cost of all its attributes."""
    found = (_GFF3_PARENT if gff3 else _GTF_PARENT).search(attributes)
    return split_values(found[1]) if found else ()


@lru_cache(maxsize=256)  # neighbouring rows repeat their values
def split_values(value: str) -> tuple[str, ...]:
    return tuple([text for piece in value.split(",") if (text := unquote(piece.strip(' "')))])
