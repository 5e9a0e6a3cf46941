"""Which leaf of a tree a gene belongs to: by its species' name, a gene map, or its id."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import dropwhile
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.table import read_table
from blsspeller.formats.text import excerpt

_GENE_COLUMN = ("gene", "gene_id", "id", "genes", "gene_name", "name")
_SPECIES_COLUMN = ("species", "species_name", "organism", "genome", "taxon")
_SEPARATOR = re.compile(r"[\W_]")
_LEAVES_SHOWN = 8


def read_gene_map(path: Path | str, leaves: Iterable[str]) -> dict[str, str]:
    """Each gene's species. Without a header, the species are in the column that names leaves."""
    table = read_table(path, _GENE_COLUMN, _SPECIES_COLUMN, header_optional=True)
    rows = list(dropwhile(lambda row: len(row.cells) == 1, table.rows))  # a title
    if not rows:
        raise InputError("expected rows of a gene and its species", path)
    if table.header:
        columns = (table.column(*_GENE_COLUMN), table.column(*_SPECIES_COLUMN))
    else:
        known = set(map(_loosely, leaves))
        hits = Counter(
            i for row in rows for i, cell in enumerate(row.cells) if _loosely(cell) in known
        )
        best = max([1, *hits], key=hits.__getitem__)
        columns = (0 if best else 1, best)
    species_of: dict[str, str] = {}
    for row in rows:
        gene, species = (row.cells[i] if i < len(row.cells) else "" for i in columns)
        if not gene or not species:
            raise InputError("the row lacks its gene or its species", path, row.line)
        if species_of.setdefault(gene, species) != species:
            raise InputError(
                f"gene {excerpt(gene)} is listed under both {excerpt(species_of[gene])} "
                f"and {excerpt(species)}",
                path,
                row.line,
            )
    return species_of


class LeafFinder:
    """Finds leaves by name. Where it is unambiguous, case and space against _ do not matter."""

    def __init__(self, leaves: Iterable[str], gene_map: Mapping[str, str] | None = None) -> None:
        self._exact = {leaf: leaf for leaf in leaves}
        self._longest = max(map(len, self._exact))
        self._gene_map = gene_map or {}
        self._loose: dict[str, str | None] = {}
        for leaf in self._exact:
            key = _loosely(leaf)
            self._loose[key] = None if key in self._loose else leaf

    def find(self, name: str) -> str | None:
        """The name as the tree spells it."""
        return self._exact.get(name) or self._loose.get(_loosely(name))

    def species_of(self, gene: str, stated: str | None, path: Path, line: int) -> str:
        """The leaf of a gene, whose species the file may state."""
        name = stated or self._gene_map.get(gene)
        if leaf := self.find(name) if name else self._by_prefix(gene):
            return leaf
        if name:
            cause = f"species {excerpt(name)} is not in the tree, {self.describe()}"
        else:
            cause = (
                f"the species of {excerpt(gene)} is not in the tree, {self.describe()}; start the "
                "id with a leaf's name, add species= to a FASTA header, or list it in --gene-map"
            )
        raise InputError(cause, path, line)

    def describe(self) -> str:
        leaves = list(self._exact)
        rest = len(leaves) - _LEAVES_SHOWN
        shown = ", ".join(map(excerpt, leaves[:_LEAVES_SHOWN]))
        return f"whose leaves are {shown}" + (f" and {rest:,} more" if rest > 0 else "")

    def _by_prefix(self, gene: str) -> str | None:
        if leaf := self.find(gene):
            return leaf
        ends = [match.start() for match in _SEPARATOR.finditer(gene, 0, self._longest + 1)]
        for end in reversed(ends):  # Oryza_sativa_indica before Oryza_sativa
            if leaf := self.find(gene[:end]):
                return leaf
        return None


def _loosely(name: str) -> str:
    return name.casefold().replace(" ", "_")
