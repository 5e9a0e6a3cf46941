"""FASTA whose headers may carry the tags species=, family= and location=."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from blsspeller.errors import InputError
from blsspeller.family import GAP, Family, Gene, Location
from blsspeller.formats.records import Draft, clean_sequence, uncompressed_name
from blsspeller.formats.species import LeafFinder
from blsspeller.formats.text import Lines, excerpt

logger = logging.getLogger(__name__)

_USUAL_HEADER = re.compile(
    r""">([^\s=]+) species=([^\s;,"']+) family=([^\s;,"']+)(?: location=([^\s;,"']+))?\n"""
)
"""What `write_families` writes, which is read in a third of the time that `_TAG` takes."""
_TAG = re.compile(
    r"""(?<![^\s;,>]) (species|family|location) [ ]*=(?:[ ]+(?!\S*=))?
    (?: "((?:[^"]|"")*)" | '([^']*)' | ([^\s;]*) )""",
    re.VERBOSE | re.IGNORECASE,
)
_MATRIX_ROW = re.compile(r"(?:A\s*\[?)?\s*[0-9][0-9.\s]*\]?")
_LOCATION = re.compile(r"(.+):([0-9]{1,15})-([0-9]{1,15})(?:\(([-+])\))?")
_NEEDS_QUOTES = re.compile(r"""[\s;"']|,$""")


def write_families(families: Iterable[Family], stream: TextIO) -> None:
    """Write tagged FASTA, a line a sequence. A family's own tree is not written."""
    for family in families:
        family_tag = _tag("family", family.name)
        for gene in family.genes:
            header = ["_".join(gene.id.split()), _tag("species", gene.species), family_tag]
            if (at := gene.location) and at.end > at.start:
                place = f"{at.chromosome}:{at.start + 1}-{at.end}({at.strand})"
                header.append(_tag("location", place))
            stream.write(f">{' '.join(header)}\n{gene.sequence}\n")


def starts_fasta(lines: Sequence[str]) -> bool:
    """JASPAR files have such headers too, and are often kept beside the sequences."""
    return lines[0].startswith(">") and not _MATRIX_ROW.fullmatch(lines[1])


def parse_fasta(lines: Lines, path: Path, leaves: LeafFinder) -> Iterator[Draft]:
    """The families of a file, from its first header on."""
    drafts: dict[str | None, Draft] = {}
    misplaced = []
    located = 0
    for line, header, sequence in _records(lines, path):
        gene_id, species, family, place = _parse_header(header, path, line)
        if (draft := drafts.get(family)) is None:
            if drafts and (family is None or None in drafts):
                raise InputError("some headers have family= and others lack it", path, line)
            name = family or uncompressed_name(path).stem
            draft = drafts[family] = Draft(name, path, is_tagged=family is not None)
        species = leaves.species_of(gene_id, species, path, line)
        gene = Gene(
            gene_id, species, sequence, _parse_location(place, path, line) if place else None
        )
        if gene.location:
            located += 1
            if shortfall := _shortfall(sequence, gene.location):
                misplaced.append((line, shortfall))
                gene = replace(gene, location=None)
        draft.add(gene, line)
    if misplaced:
        first, shortfall = misplaced[0]
        if first == line and shortfall > 0 and located > 1:
            raise InputError(
                f"the file is cut off: its last sequence lacks {shortfall:,} of the letters that "
                "its location= spans",
                path,
                line,
            )
        logger.warning(
            f"{path}, line {first}: ignoring location= where it does not span as many letters as "
            f"the sequence has ({len(misplaced):,} of {located:,})"
        )
    return iter(drafts.values())


def stated_species(lines: Lines, path: Path) -> set[str]:
    """Those that the headers name with species=."""
    headers = (_parse_header(header, path, line) for line, header, _ in _records(lines, path))
    return {species for _, species, _, _ in headers if species}


def _records(lines: Lines, path: Path) -> Iterator[tuple[int, str, str]]:
    start, header = next(lines)
    body: list[str] = []
    for number, line in lines:
        if line[0] in " \t":
            line = line.lstrip() or "\n"
        if line[0] == ">":
            yield start, header, clean_sequence(body, path, start + 1)
            start, header, body = number, line, []
        else:
            body.append("" if line[0] in ";#" else line)
    if not header.endswith("\n"):
        raise InputError("the file is cut off in a header", path, start)
    yield start, header, clean_sequence(body, path, start + 1)


def _parse_header(
    header: str, path: Path, line: int
) -> tuple[str, str | None, str | None, str | None]:
    """The id, species, family and location."""
    if usual := _USUAL_HEADER.fullmatch(header):
        return usual[1], usual[2], usual[3], usual[4]
    words = header.lstrip()[1:].split(maxsplit=1)
    if not words:
        raise InputError("the header has no id", path, line)
    tags: dict[str, str] = {}
    for key, quoted, single_quoted, bare in _TAG.findall(header):
        value = bare.rstrip(",") or quoted.replace('""', '"') or single_quoted
        if not value:
            raise InputError(f"{key}= has no value", path, line)
        if tags.setdefault(key.lower(), value) != value:
            raise InputError(f"the header has {key}= twice", path, line)
    return words[0], tags.get("species"), tags.get("family"), tags.get("location")


def _parse_location(text: str, path: Path, line: int) -> Location:
    if match := _LOCATION.fullmatch(text):
        start, end = int(match[2]) - 1, int(match[3])
        if 0 <= start <= end:
            return Location(sys.intern(match[1]), start, end, match[4] or "+")
    raise InputError(
        f"location= must look like chrI:1001-2000(-), counted from 1, not {excerpt(text)}",
        path,
        line,
    )


def _shortfall(sequence: str, location: Location) -> int:
    gaps = sequence.count(GAP) if GAP in sequence else 0
    return location.end - location.start - (len(sequence) - gaps)


def _tag(key: str, value: str) -> str:
    if _NEEDS_QUOTES.search(value):
        value = '"' + value.replace('"', '""').replace("\n", " ") + '"'
    return f"{key}={value}"
