"""`cluster` and `locate` from files to files, as the command line runs them."""

import logging
from itertools import combinations
from pathlib import Path

from blsspeller.discovery.run import Run
from blsspeller.errors import SettingsError
from blsspeller.files import StrPath, beside, check_output
from blsspeller.formats.query import read_query
from blsspeller.motifs import export
from blsspeller.motifs.coverage import greedy_cover
from blsspeller.motifs.locate import Located, locate
from blsspeller.motifs.regions import Regions, default_selection, locate_regions
from blsspeller.parallel import Resources

_log = logging.getLogger(__name__)


def cluster_to_files(
    run: StrPath,
    output: Path | None,
    *,
    table: Path | None = None,
    top: int,
    max_evalue: float,
    resources: Resources | None = None,
) -> None:
    """Write MEME format to `output`, or stdout, and TSV to `table`, or beside `output`."""
    from blsspeller.motifs.cluster import cluster  # SciPy is slow to import

    table = table or _table_beside(output, ".tsv", export.MOTIF_COLUMNS, "--table")
    _check_outputs([output, table], [run])
    clustering = cluster(run, top=top, max_evalue=max_evalue, resources=resources)
    export.write_motifs(output, clustering)
    if table:
        export.write_motif_table(table, clustering)
    if clustering.motifs:
        labelled = sum(bool(found.label) for found in clustering.motifs)
        _log.info(
            f"Motifs with E <= {max_evalue:g}: {len(clustering.motifs):,}"
            + (f", the last {labelled:,} labelled as repeats." if labelled else ".")
            + (f" Table: {table}" if table else "")
        )
    else:
        _log.warning(
            "No motif is significant at E <= %g. A higher --max-evalue lists weaker candidates.",
            max_evalue,
        )


def locate_to_files(
    run: StrPath,
    output: Path | None,
    *,
    species: str,
    motifs: StrPath | None = None,
    min_bls: float | None = None,
    min_score: float | None = None,
    families: Path | None = None,
    cover: Path | None = None,
    resources: Resources | None = None,
) -> Located:
    """Write BED to `output`, or stdout, and the two tables where told, or beside `output`."""
    families = families or _table_beside(
        output, ".families.tsv", export.FAMILY_COLUMNS, "--families"
    )
    cover = cover or _table_beside(output, ".cover.tsv", export.COVER_COLUMNS, "--cover")
    _check_outputs([output, families, cover], [run, motifs])
    opened = Run.open(Path(run))
    located = locate(
        opened,
        species=species,
        motifs=read_query(motifs) if motifs else None,
        min_bls=min_bls,
        min_score=min_score,
        resources=resources,
    )
    steps = greedy_cover(located)
    export.write_sites(output, located)
    if families:
        export.write_families(families, opened, located)
    if cover:
        export.write_cover(cover, steps)
    needed = [step for step in steps if step.new_families or step.new_genes]
    if needed:
        _log.info(
            f"{len(located.spans):,} sites in {needed[-1].union_genes:,} genes of "
            f"{located.species_map.species}. The {len(steps):,} motifs are conserved in "
            f"{needed[-1].union_families:,} families, and {len(needed):,} of them cover all these."
        )
    else:
        _log.warning("No motif has a conserved site.")
    if tables := [str(path) for path in (families, cover) if path]:
        _log.info("Tables: %s", ", ".join(tables))
    return located


def regions_to_file(
    run: StrPath,
    output: Path | None,
    *,
    species: str,
    motifs: StrPath | None = None,
    min_families: int | None = None,
    min_confidence: float | None = None,
    min_bls: float | None = None,
    min_score: float | None = None,
    resources: Resources | None = None,
) -> Regions:
    """Write BED for the motifs of a file, or else for the run's words at these thresholds."""
    if motifs and (min_families, min_confidence) != (None, None):
        raise SettingsError(
            "--min-families and --min-confidence choose among the run's words; leave out --motifs"
        )
    _check_outputs([output], [run, motifs])
    opened = Run.open(Path(run))
    chosen = (
        read_query(motifs) if motifs else default_selection(opened, min_families, min_confidence)
    )
    regions = locate_regions(
        opened,
        species=species,
        motifs=chosen,
        min_bls=min_bls,
        min_score=min_score,
        resources=resources,
    )
    export.write_regions(output, regions)
    _log.info(
        f"{regions.motif_count:,} motifs give {len(regions.spans):,} regions, which cover "
        f"{regions.spans.bases:,} of the {regions.searched_bases:,} promoter bases of "
        f"{regions.species_map.species} ({regions.coverage:.1%})."
    )
    if not regions.motif_count:
        _log.warning("No word of the run passes; try a lower --min-confidence or --min-families.")
    return regions


def _table_beside(
    output: Path | None, ending: str, columns: tuple[str, ...], option: str
) -> Path | None:
    """The user never named this file, so it may replace only an earlier table of its own kind."""
    path = beside(output, ending)
    if path and path.is_file():
        header = "\t".join(columns).encode()
        with path.open("rb") as file:
            if file.read(len(header)) not in (b"", header):
                raise SettingsError(
                    f"the table beside {output} would overwrite {path}, which holds something "
                    f"else; name another file with {option}"
                )
    return path


def _check_outputs(outputs: list[Path | None], inputs: list[StrPath | None]) -> None:
    for path in outputs:
        check_output(path, inputs)
    for one, other in combinations(filter(None, outputs), 2):
        if one.resolve() == other.resolve() and not one.is_char_device():
            raise SettingsError(f"two of the outputs would both be {one}; name them apart")
