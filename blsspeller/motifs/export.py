"""The files that `cluster` and `locate` write."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from blsspeller.discovery.run import Run
from blsspeller.files import StrPath, open_output
from blsspeller.formats.bed import write_bed
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.table import write_table
from blsspeller.motifs.coordinates import Spans, SpeciesMap
from blsspeller.motifs.coverage import CoverStep
from blsspeller.motifs.locate import Located
from blsspeller.motifs.regions import Regions

if TYPE_CHECKING:  # it would cost `locate` the import of SciPy
    from blsspeller.motifs.cluster import Clustering

MOTIF_COLUMNS = (
    "id", "consensus", "width", "families", "sites", "conservation", "expected", "z",
    "log10_evalue", "label",
)  # fmt: skip
FAMILY_COLUMNS = ("motif", "family", "bls", "species", "target_genes", "genes")
COVER_COLUMNS = tuple(field.name for field in fields(CoverStep))
_SMALLEST_LOG10 = -300
"""Readers of MEME files hold an E-value in a double."""


def write_motifs(path: Path | None, clustering: "Clustering") -> None:
    """Write MEME format, to stdout if `path` is None."""
    write_meme(
        path,
        [found.motif for found in clustering.motifs],
        background=clustering.background,
        evalues=[10 ** max(found.log10_evalue, _SMALLEST_LOG10) for found in clustering.motifs],
    )


def write_motif_table(path: Path | None, clustering: "Clustering") -> None:
    rows = (
        (
            *(found.motif.id, found.consensus, found.motif.width, found.families, found.sites),
            *(round(found.conservation, 4), round(found.expected, 4)),
            *(round(found.z, 2), round(found.log10_evalue, 2), found.label),
        )
        for found in clustering.motifs
    )
    write_table(path, MOTIF_COLUMNS, rows)


def write_sites(path: StrPath | None, located: Located) -> None:
    """Write BED6, named by motif and scored by BLS in percent."""
    names = _texts(located.names, located.motif_ids)
    strands = _texts("+-", (located.strands < 0).astype(np.int64))
    _write_bed6(path, located.species_map, located.spans, names, located.bls, strands)


def write_regions(path: StrPath | None, regions: Regions) -> None:
    """Write BED6 without strands, scored by the best site's BLS in percent."""
    first = np.zeros(len(regions.spans), dtype=np.int64)
    names, strands = _texts(["conserved"], first), _texts(".", first)
    _write_bed6(path, regions.species_map, regions.spans, names, regions.bls, strands)


def write_families(path: Path | None, run: Run, located: Located) -> None:
    """Write a row for each motif and each family in which it is conserved."""
    write_table(path, FAMILY_COLUMNS, _family_rows(run, located))


def write_cover(path: Path | None, steps: Sequence[CoverStep]) -> None:
    write_table(path, COVER_COLUMNS, map(astuple, steps))


def _family_rows(run: Run, located: Located) -> Iterator[tuple[object, ...]]:
    genes = [gene for family in run.families for gene in family.genes]
    for name, found in zip(located.names, located.families, strict=True):
        starts, ends = (
            found.genes.searchsorted(run.corpus.family_genes[found.families + i]).tolist()
            for i in (0, 1)
        )
        having = [genes[number] for number in found.genes.tolist()]
        columns = zip(found.families.tolist(), found.bls.tolist(), starts, ends, strict=True)
        for family, bls, start, end in columns:
            own = having[start:end]
            yield (
                name,
                run.families[family].name,
                round(100 * bls, 1),
                ",".join(dict.fromkeys(gene.species for gene in own)),
                ",".join(gene.id for gene in own if gene.species == located.species_map.species),
                ",".join(gene.id for gene in own),
            )


def _write_bed6(
    path: StrPath | None,
    species_map: SpeciesMap,
    spans: Spans,
    names: pa.Array,
    bls: NDArray[np.float64],
    strands: pa.Array,
) -> None:
    columns = {
        "chromosome": _texts(species_map.chromosomes, spans.chromosome_ids),
        "start": spans.starts,
        "end": spans.ends,
        "name": names,
        "score": (100 * bls + 0.5).astype(np.int64),
        "strand": strands,
    }
    with open_output(path, "wb") as stream:
        write_bed(stream, pa.table(columns))


def _texts(texts: Sequence[str], numbers: NDArray[np.int64]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(numbers, pa.array(list(texts), pa.string()))
