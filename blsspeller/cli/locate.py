"""`blsspeller locate`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import thread_options

_PATH = click.Path(path_type=Path)


@click.command("locate")
@click.argument("run", type=_PATH)
@click.option(
    "--motifs",
    type=_PATH,
    metavar="FILE",
    show_default="the motifs of `cluster`; with --regions or a --words run, the run's words",
    help="MEME, JASPAR, the TSV of `filter`, or a list of IUPAC words.",
)
@click.option("--species", required=True, metavar="NAME", help="Whose sites to write.")
@click.option(
    "--min-bls",
    type=float,
    metavar="T",
    show_default="the run's lowest threshold",
    help="The BLS that a site needs, in percent.",
)
@click.option(
    "--min-score",
    type=float,
    metavar="S",
    show_default="0.8, but the motifs of `cluster` match by their consensus",
    help="The share of a matrix's best log-odds score that a site needs.",
)
@click.option("--regions", is_flag=True, help="Merge the sites, of any number of words.")
@click.option(
    "--min-confidence",
    type=float,
    metavar="C",
    show_default="0.9",
    help="With --regions: the run's words with this confidence.",
)
@click.option(
    "--min-families", type=int, metavar="N", help="With --regions: the run's words in N families."
)
@click.option("-o", "--output", type=_PATH, metavar="SITES.bed", help="Write here, not to stdout.")
@click.option(
    "--families",
    type=_PATH,
    show_default="SITES.families.tsv",
    help="Write each motif's families and target genes here.",
)
@click.option(
    "--cover",
    type=_PATH,
    show_default="SITES.cover.tsv",
    help="Write here which few motifs cover the families and genes of all.",
)
@thread_options
def command(run: Path, output: Path | None, regions: bool, **options: Any) -> None:
    """Write the conserved sites of motifs as BED.

    Sites are found under the run's own mode and masking, and scored by BLS in percent.

    \b
    Examples:
      blsspeller locate run --motifs motifs.meme --species Scer -o sites.bed
      blsspeller locate run --regions --species Scer --min-bls 90 -o regions.bed
    """
    for name in ("families", "cover") if regions else ("min_confidence", "min_families"):
        if options.pop(name) is not None:
            verb = "does not go with" if regions else "needs"
            raise click.UsageError(f"--{name.replace('_', '-')} {verb} --regions")

    from blsspeller.motifs.commands import locate_to_files, regions_to_file

    (regions_to_file if regions else locate_to_files)(run, output, **options)
