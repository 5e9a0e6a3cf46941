"""The known sites of `train --sites`."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from pathlib import Path

from blsspeller.errors import InputError, SettingsError
from blsspeller.family import GAP, Family
from blsspeller.formats.bed import is_title, parse_coordinate
from blsspeller.formats.table import as_given, read_table
from blsspeller.formats.text import excerpt
from blsspeller.motif import Motif

_log = logging.getLogger(__name__)

_COLUMNS = (
    ("gene", "gene_id", "chrom", "chromosome", "chr"),
    ("start", "chromStart"),
    ("end", "stop", "chromEnd"),
    ("factor", "tf", "name", "motif", "motif_id"),
)


@dataclass(frozen=True)
class KnownSite:
    factor: str
    start: int
    end: int

    def agrees_with(self, other: "KnownSite") -> bool:
        """A footprint is wider than a matrix, so half of the shorter one is enough."""
        shared = min(self.end, other.end) - max(self.start, other.start)
        shorter = min(self.end - self.start, other.end - other.start)
        return self.factor == other.factor and 2 * shared >= shorter


Known = Mapping[str, Mapping[str, Sequence[KnownSite]]]
"""By family and gene."""


def read_known_sites(
    path: Path | str, families: Sequence[Family], factors: Sequence[Motif]
) -> Known:
    """A table with the columns gene, start, end and factor, or the same as BED without a header.

    A `family` column is needed only where gene ids repeat. In place of a gene, a family's name
    stands for its first gene. A factor goes by its id or its name.
    """
    if not factors:
        raise SettingsError("--sites needs --factors")
    ids = {factor.name.lower(): factor.id for factor in factors if factor.name}
    ids |= {factor.id.lower(): factor.id for factor in factors}
    genes = defaultdict(list)
    for family in families:
        for gene in family.genes:
            genes[gene.id].append((family.name, gene))
    first_genes = {family.name: [(family.name, family.genes[0])] for family in families}
    names = {*genes, *first_genes}
    table = read_table(path, *_COLUMNS, header_optional=True, literal=names)
    places, rows, family_place = [0, 1, 2, 3], table.rows, table.find("family")
    if table.header:
        places = [table.column(*column) for column in _COLUMNS]
    else:
        titled = dropwhile(lambda row: row.cells[0] not in names and is_title(row.cells), rows)
        rows = list(titled) or rows

    known: dict[str, dict[str, list[KnownSite]]] = {}
    strangers = set()
    for row in rows:
        refuse = partial(InputError, path=path, line=row.line)
        if len(row.cells) <= max(places):
            raise refuse("a site needs a gene, a start, an end and a factor")
        name, start, end, factor = (as_given(row.cells[place]) for place in places)
        found = genes.get(name) or first_genes.get(name, [])
        if family_place is not None:
            found = [each for each in found if each[0] == as_given(row.cells[family_place])]
        if not found:
            raise refuse(f"the input has no gene {excerpt(name)}")
        if len(found) > 1:
            raise refuse(f"several families have a gene {name}; add a column named family")
        family_name, gene = found[0]
        length = len(gene.sequence) - gene.sequence.count(GAP)
        first, stop = parse_coordinate(start), parse_coordinate(end)
        if first is None or stop is None:
            raise refuse(
                f"{excerpt(start if first is None else end)} is no position; "
                "give a whole number, with all its digits and no separator"
            )
        if not first < stop <= length:
            raise refuse(f"{start} to {end} is no stretch of the {length} bases of {gene.id}")
        if factor.lower() in ids:
            site = KnownSite(ids[factor.lower()], first, stop)
            known.setdefault(family_name, {}).setdefault(gene.id, []).append(site)
        else:
            strangers.add(factor)
    if not known:
        raise InputError("no site here is of one of the --factors", path)
    if strangers:
        _log.warning("Sites of other factors are left out: %s.", ", ".join(sorted(strangers)))
    return known
