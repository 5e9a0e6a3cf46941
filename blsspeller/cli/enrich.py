"""`blsspeller enrich`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import chromosome_names_option
from blsspeller.files import check_output


@click.command("enrich")
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("sites", metavar="SITES.bed", type=click.Path(path_type=Path))
@click.argument("track", metavar="TRACK.bed", type=click.Path(path_type=Path))
@click.option("--species", required=True, metavar="NAME", help="The species of both BED files.")
@chromosome_names_option
@click.option(
    "--by",
    type=click.Choice(["none", "motif", "name", "both"]),
    default="motif",
    help="After the overall row, add one for each motif, each name in the track, or each pair.",
)
@click.option(
    "--overlap",
    type=click.Choice(["any", "inside", "covers"]),
    default="any",
    help="A site counts if it shares a base with a feature, lies wholly inside one, or covers one.",
)
@click.option("--placements", default=1000, metavar="N", help="How many random placements.")
@click.option("--seed", default=0, metavar="N", help="Seed of the random placements.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write here, not to stdout.")
def command(run: Path, sites: Path, track: Path, output: Path | None, **options: Any) -> None:
    """Test sites or regions for overlap with a track.

    SITES.bed comes from `locate`, and TRACK.bed may be ChIP peaks or open chromatin. The overlap is
    compared with that of random placements of each site within its own promoter.

    \b
    Examples:
      blsspeller enrich run sites.bed open_chromatin.bed --species Scer
      blsspeller enrich run sites.bed summits.bed --species Scer --by both -o pairs.tsv
      blsspeller enrich run regions.bed summits.bed --species Scer --overlap covers
    """
    from blsspeller.motifs.enrich import enrich, write_enrichment

    check_output(output, [run, sites, track, options["chromosome_names"]])
    write_enrichment(output, enrich(run, sites, track, **options))
