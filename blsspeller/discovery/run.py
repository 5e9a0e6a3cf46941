"""The run folder: all that later commands need, so it can be moved and the input deleted."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from blsspeller import __version__
from blsspeller.corpus import Corpus, encode
from blsspeller.discovery.settings import Settings
from blsspeller.errors import InputError
from blsspeller.family import Family, Gene, Location
from blsspeller.formats.newick import format_tree, parse_tree, read_tree
from blsspeller.tree import Tree

FORMAT_VERSION = 1
MANIFEST = "run.json"
TABLE_FOLDER = "motifs.parquet"
_FAMILIES = "families.parquet"
_SPECIES_TREE = "species.nwk"

_GENE_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("family", "gene", "species", "chromosome")),
        ("start", pa.int64()),
        ("end", pa.int64()),
        ("strand", pa.string()),
        ("sequence", pa.large_string()),
        ("tree", pa.large_string()),
    ]
)


@dataclass(frozen=True, kw_only=True)
class Totals:
    families: int
    genes: int
    bases: int
    species: tuple[str, ...]
    one_leaf_families: int
    """Counted among `families`, though they conserve nothing."""
    skipped_families: tuple[str, ...]
    """Left out, since their trees have too many leaves."""
    motifs: int


@dataclass(frozen=True)
class Run:
    """A finished run of `discover`."""

    path: Path
    settings: Settings
    totals: Totals
    input_checksum: str
    words: tuple[str, ...] | None = None
    """The words of `discover --words`, which were kept whatever the thresholds."""

    @classmethod
    def open(cls, path: Path | str) -> "Run":
        folder = Path(path)
        manifest = folder / MANIFEST
        if not folder.is_dir():
            raise InputError("there is no such run folder", folder)
        if not manifest.is_file():
            raise InputError(
                "this is not a finished run; if `discover` was stopped, repeat it to go on", folder
            )
        try:
            stored = json.loads(manifest.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("this run needs a newer blsspeller", manifest)
            totals = stored["totals"]
            totals.update({key: tuple(totals[key]) for key in ("species", "skipped_families")})
            return cls(
                folder,
                Settings(**stored["parameters"]),
                Totals(**totals),
                stored["input_checksum"],
                stored["words"] and tuple(stored["words"]),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the file is damaged ({error})", manifest) from error

    def write_manifest(self) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "blsspeller_version": __version__,
            "parameters": asdict(self.settings),
            "input_checksum": self.input_checksum,
            "totals": asdict(self.totals),
            "words": self.words,
        }
        (self.path / MANIFEST).write_text(json.dumps(stored, indent=2) + "\n")

    @property
    def table_parts(self) -> list[Path]:
        """The Parquet files of the kept motifs, in the order of their rows."""
        return sorted((self.path / TABLE_FOLDER).glob("part-*.parquet"))

    @cached_property
    def tree(self) -> Tree | None:
        """The species tree, unless every family brought its own."""
        path = self.path / _SPECIES_TREE
        return read_tree(path) if path.exists() else None

    @cached_property
    def families(self) -> list[Family]:
        """The families as they were read, without the skipped ones."""
        with pq.ParquetFile(self.path / _FAMILIES) as file:
            rows = (
                row
                for batch in file.iter_batches(batch_size=4096)
                for row in zip(*batch.to_pydict().values(), strict=True)
            )
            trees: dict[str | None, Tree | None] = {None: None}
            families = []
            for (name, newick), members in groupby(rows, lambda row: (row[0], row[-1])):
                if newick not in trees:
                    trees[newick] = parse_tree(newick)
                genes = tuple(
                    Gene(gene, species, sequence, Location(*place) if place[0] else None)
                    for _, gene, species, *place, sequence, _ in members
                )
                families.append(Family(name, genes, trees[newick]))
        return families

    @cached_property
    def corpus(self) -> Corpus:
        """The families, in the same order, encoded as this run searched them."""
        return encode(self.families, self.tree, self.settings)


def write_input(folder: Path, families: Sequence[Family], tree: Tree | None) -> None:
    """Store the input in a run folder, a row a gene."""
    if tree:
        (folder / _SPECIES_TREE).write_text(format_tree(tree) + "\n", encoding="utf-8")
    families_per_batch = 1024
    with pq.ParquetWriter(folder / _FAMILIES, _GENE_SCHEMA, compression="zstd") as writer:
        for first in range(0, len(families), families_per_batch):
            batch = families[first : first + families_per_batch]
            columns = zip(*(row for family in batch for row in _gene_rows(family)), strict=True)
            writer.write_table(pa.table([list(c) for c in columns], schema=_GENE_SCHEMA))


def _gene_rows(family: Family) -> list[tuple[str | int | None, ...]]:
    newick = format_tree(family.tree) if family.tree else None
    rows = []
    for gene in family.genes:
        at = gene.location
        place = (at.chromosome, at.start, at.end, at.strand) if at else (None,) * 4
        rows.append((family.name, gene.id, gene.species, *place, gene.sequence, newick))
    return rows
