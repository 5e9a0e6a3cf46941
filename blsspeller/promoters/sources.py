"""The table of genomes, and how its species are named in the orthogroups and the tree."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import MAX_LEAVES
from blsspeller.formats.species import SpeciesNames
from blsspeller.formats.table import Row, Table, read_table
from blsspeller.formats.text import excerpt

logger = logging.getLogger(__name__)

_SPECIES = ("species", "species_name", "organism", "name")
_GENOME = ("genome", "fasta", "assembly")
_ANNOTATION = ("annotation", "gff", "gff3", "gtf")
_REPEATS = ("repeats", "repeat")
_NAMES = ("chromosome_names",)
_NO_FILE = ("", "-", ".", "na", "n/a", "none")


@dataclass(frozen=True)
class Source:
    """One species' files."""

    species: str
    genome: Path
    annotation: Path
    repeats: Path | None
    chromosome_names: Path | None

    @property
    def files(self) -> list[Path]:
        return [*filter(None, (self.genome, self.annotation, self.repeats, self.chromosome_names))]


def read_sources(path: Path) -> list[Source]:
    """Read the table, and check that its files exist. Its paths are relative to itself."""
    table = read_table(path, _SPECIES, _GENOME, _ANNOTATION)
    if not 0 < len(table.rows) <= MAX_LEAVES:
        raise InputError(f"the table has {len(table.rows)} species, not 1 to {MAX_LEAVES}", path)
    known = {table.find(*names) for names in (_SPECIES, _GENOME, _ANNOTATION, _REPEATS, _NAMES)}
    if unknown := [name for column, name in enumerate(table.header) if column not in known]:
        logger.info(f"{path}: ignoring the columns {sample(unknown)}.")
    sources: dict[str, Source] = {}
    for row in table.rows:
        species = row.cells[table.column(*_SPECIES)]
        genome, annotation = _file(table, row, _GENOME), _file(table, row, _ANNOTATION)
        if not (species and genome and annotation):
            raise InputError("the row lacks its species, genome or annotation", path, row.line)
        if species in sources:
            raise InputError(f"species {excerpt(species)} is listed twice", path, row.line)
        optional = _file(table, row, _REPEATS), _file(table, row, _NAMES)
        sources[species] = Source(species, genome, annotation, *optional)
    return list(sources.values())


def _file(table: Table, row: Row, names: Sequence[str]) -> Path | None:
    column = table.find(*names)
    if column is None or row.cells[column].casefold() in _NO_FILE:
        return None
    written = row.cells[column]
    file = table.path.parent / (Path(written).expanduser() if written[:2] == "~/" else written)
    if not file.exists() or file.is_dir():
        raise InputError(
            f"there is no {names[0]} file {str(file)!r} (paths are relative to this table)",
            table.path,
            row.line,
        )
    return file


def match_species(species: Sequence[str], names: Collection[str], path: Path) -> list[str]:
    """Each species as the file at `path` spells it.

    OrthoFinder names a species after its file, so Zea_mays may be Zea_mays.B73.pep.all there.
    """
    matched = []
    for wanted in species:
        free = [name for name in names if name == wanted or name not in species]
        fits = SpeciesNames(free).fits(wanted) or [
            name for name in free if SpeciesNames(_stems(name)).fits(wanted)
        ]
        if len(fits) > 1:
            raise InputError(f"species {excerpt(wanted)} could be any of {sample(fits)}", path)
        if not fits:
            raise InputError(
                f"species {excerpt(wanted)} of the genomes table is not in this file, which has "
                f"{sample(names, 20)}",
                path,
            )
        if fits[0] in matched:
            raise InputError(f"{excerpt(fits[0])} fits two species of the genomes table", path)
        matched.append(fits[0])
    return matched


def sample(names: Collection[str], shown: int = 3) -> str:
    """The first few names, for a message."""
    rest = len(names) - shown
    return ", ".join(map(excerpt, islice(names, shown))) + (rest > 0) * f" and {rest:,} more"


def _stems(name: str) -> Iterable[str]:
    ends = re.finditer(r"\.|[_-](?=pep|prot|primary|longest)", name, re.IGNORECASE)
    return (name[: end.start()] for end in ends)
