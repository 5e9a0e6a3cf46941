"""How species' names are matched, and which leaf of a tree a gene belongs to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import dropwhile
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.table import read_table
from blsspeller.formats.text import excerpt

_GENE_COLUMN = ("gene", "gene_id", "id", "genes", "gene_name", "name")
_SPECIES_COLUMN = ("species", "species_name", "organism", "genome", "taxon")
_SEPARATOR = re.compile(r"[\W_]")
_SEPARATORS = re.compile(r"[\W_]+")
_LEAVES_SHOWN = 8


@lru_cache(maxsize=1024)
def species_key(name: str) -> str:
    """The same for names that differ only in letter case or punctuation."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", name).casefold()).strip("_") or name


class SpeciesNames:
    """The names that a tree, a table or a run has. Every command matches a species by these."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def fits(self, name: str) -> list[str]:
        """The name itself if it is here, or else those with its `species_key`."""
        return [name] if name in self._names else self._by_key.get(species_key(name), [])

    def find(self, name: str) -> str | None:
        """The name as it is spelled here, unless none or several fit."""
        fits = self.fits(name)
        return fits[0] if len(fits) == 1 else None

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self._names:
            by_key.setdefault(species_key(name), []).append(name)
        return by_key


def read_gene_map(path: Path | str, leaves: Iterable[str]) -> dict[str, str]:
    """Each gene's species. Without a header, the species are in the column that names leaves."""
    table = read_table(path, _GENE_COLUMN, _SPECIES_COLUMN, header_optional=True)
    rows = list(dropwhile(lambda row: len(row.cells) == 1, table.rows))  # a title
    if not rows:
        raise InputError("expected rows of a gene and its species", path)
    if table.header:
        columns = (table.column(*_GENE_COLUMN), table.column(*_SPECIES_COLUMN))
    else:
        known = SpeciesNames(leaves)
        hits = Counter(i for row in rows for i, cell in enumerate(row.cells) if known.fits(cell))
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


class LeafFinder(SpeciesNames):
    """Finds a gene's leaf by its species' name, a gene map, or its id."""

    def __init__(self, leaves: Iterable[str], gene_map: Mapping[str, str] | None = None) -> None:
        super().__init__(leaves)
        self._longest = max(map(len, self._names))
        self._gene_map = gene_map or {}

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
        leaves = list(self._names)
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
