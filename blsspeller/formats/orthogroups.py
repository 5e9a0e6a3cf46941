"""Orthogroups: OrthoFinder's tables with a column for each species, or a row for each gene."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import MAX_FAMILIES
from blsspeller.formats.species import species_key
from blsspeller.formats.table import Row, Table, read_table
from blsspeller.formats.text import excerpt

_FAMILY = (
    "hog", "orthogroup", "family", "family_id", "gf_id", "gene_family", "orthogroup_id", "group",
    "og", "gene_tree_stable_id", "gene_tree", "ensembl_family_id", "ensembl_family_id(s)",
)  # fmt: skip
_SPECIES = ("species", "species_name", "organism", "genome")
_GENE = (
    "gene", "gene_id", "genes", "gene_stable_id", "ensembl_gene_id", "locus", "locus_tag",
    "protein", "protein_id", "protein_stable_id", "transcript", "transcript_id",
    "transcript_stable_id",
)  # fmt: skip
_NOT_SPECIES = ("og", "gene_tree_parent_clade")
_BETWEEN_GENES = re.compile(r"[\s,;]+")


@dataclass(frozen=True)
class Orthogroups:
    families: tuple[str, ...]
    """In the order of the file."""
    members: dict[str, list[tuple[str, str]]]
    """By species, each family and gene id, as the file spells them."""


def read_orthogroups(path: Path) -> Orthogroups:
    """Read Orthogroups.tsv, N0.tsv, or a table with the columns family, species and gene."""
    table = read_table(path, _FAMILY)
    family = table.column(*_FAMILY)
    is_long = table.find(*_SPECIES) is not None or table.find(*_GENE) is not None
    members = _read_long(table, family) if is_long else _read_wide(table, family)
    families = tuple(dict.fromkeys(row.cells[family] for row in table.rows if row.cells[family]))
    if not any(members.values()):
        raise InputError("the table lists no genes", path)
    if len(families) > MAX_FAMILIES:
        raise InputError(
            f"there are {len(families):,} families; the limit is {MAX_FAMILIES:,}", path
        )
    return Orthogroups(families, {name: list(dict.fromkeys(ids)) for name, ids in members.items()})


def _read_long(table: Table, family: int) -> dict[str, list[tuple[str, str]]]:
    species, gene = table.column(*_SPECIES), table.column(*_GENE)
    members: dict[str, list[tuple[str, str]]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for row in table.rows:
        if not row.cells[family]:
            continue  # exports list the genes that have no family too
        if not row.cells[species] or not row.cells[gene]:
            raise InputError("the row lacks its species or its gene", table.path, row.line)
        name = spellings.setdefault(species_key(row.cells[species]), row.cells[species])
        members[name] += _members(row, family, gene)
    return members


def _read_wide(table: Table, family: int) -> dict[str, list[tuple[str, str]]]:
    if table.find("total") is not None:
        raise InputError("this table counts genes; give Orthogroups.tsv instead", table.path)
    skipped = {family, *(table.find(name) for name in _NOT_SPECIES)}
    columns: dict[str, int] = {}
    for column, name in enumerate(table.header):
        if name and column not in skipped and columns.setdefault(name, column) != column:
            raise InputError(f"two columns are named {excerpt(name)}", table.path)
    members: dict[str, list[tuple[str, str]]] = {name: [] for name in columns}
    for row in table.rows:
        if not row.cells[family]:
            raise InputError("the row has no family name", table.path, row.line)
        for name, column in columns.items():
            members[name] += _members(row, family, column)
    return members


def _members(row: Row, family: int, column: int) -> list[tuple[str, str]]:
    entries = _BETWEEN_GENES.split(row.cells[column])
    return [(row.cells[family], entry) for entry in entries if entry not in ("", "NA", "*")]
