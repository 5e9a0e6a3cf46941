"""Clustal alignments, a family a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import Gene
from blsspeller.formats.records import Draft, clean_sequence, uncompressed_name
from blsspeller.formats.species import LeafFinder
from blsspeller.formats.text import Lines, excerpt

_RUNNING_COUNT = "0123456789 \t\n"
_CONSENSUS_MARKS = "*:. \t\n"


def starts_clustal(lines: Sequence[str]) -> bool:
    title = lines[0].lower()
    return title.startswith("clustal") or "multiple sequence alignment" in title


def parse_clustal(lines: Lines, path: Path, leaves: LeafFinder) -> Iterator[Draft]:
    """The family of a file, from its title on."""
    title_line, _ = next(lines)
    rows = _rows(lines, path)
    if not rows:
        raise InputError("the alignment has no rows", path, title_line)
    draft = Draft(uncompressed_name(path).stem, path)
    for name, pieces in rows.items():
        line = min(pieces)
        species = leaves.species_of(name, None, path, line)
        draft.add(Gene(name, species, clean_sequence(pieces.values(), path, pieces)), line)
        length, width = len(draft.genes[-1].sequence), len(draft.genes[0].sequence)
        if length != width:
            raise InputError(
                f"row {excerpt(name)} has {length:,} columns, but the first has {width:,}; "
                "is the file cut off?",
                path,
                max(pieces),
            )
    yield draft


def _rows(lines: Lines, path: Path) -> dict[str, dict[int, str]]:
    """Each row's pieces by their line."""
    rows: dict[str, dict[int, str]] = {}
    in_block: set[str] = set()
    for number, line in lines:
        if not line.strip(_CONSENSUS_MARKS):
            in_block.clear()
            continue
        try:
            name, letters = line.split(None, 1)
        except ValueError:
            raise InputError("expected a name and its aligned letters", path, number) from None
        if name == "CLUSTAL":
            raise InputError("a second alignment starts here; give one a file", path, number)
        if name in in_block:
            raise InputError(
                f"gene {excerpt(name)} is repeated; did the aligner shorten the names?",
                path,
                number,
            )
        in_block.add(name)
        rows.setdefault(name, {})[number] = letters.rstrip(_RUNNING_COUNT)
    return rows
