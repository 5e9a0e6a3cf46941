"""`blsspeller report`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import chromosome_names_option, resource_options

_PATH = click.Path(path_type=Path)


@click.command("report")
@click.argument("run", type=_PATH)
@click.option("-o", "--output", required=True, type=_PATH, help="The HTML file to write.")
@click.option(
    "--species",
    metavar="NAME",
    show_default="the tracks' species, or the one in most families",
    help="Show this species' sites and target genes.",
)
@click.option("--known", type=_PATH, help="Match the motifs to this MEME or JASPAR collection.")
@click.option(
    "--track",
    "tracks",
    multiple=True,
    type=_PATH,
    metavar="BED",
    help="Test the sites for overlap with this track. May be repeated.",
)
@chromosome_names_option
@click.option(
    "--top", default=100, type=click.IntRange(min=1), metavar="N", help="List at most N motifs."
)
@resource_options
def command(run: Path, output: Path, **options: Any) -> None:
    """Write one HTML page about a run.

    It lists the distinct motifs with their logos, sites, target genes and evidence, and opens
    offline. The run is clustered first if need be. The FDR grid appears once `fdr` has been run.

    \b
    Examples:
      blsspeller report run -o report.html
      blsspeller report run --species Scer --known JASPAR.meme --track peaks.bed -o report.html
    """
    from blsspeller.report.page import report

    report(run, output, **options)
