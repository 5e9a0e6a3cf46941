"""`blsspeller filter`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import parse_percentages


@click.command("filter")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--min-families", type=int, metavar="N", help="Conserved in at least N families.")
@click.option("--min-confidence", type=float, metavar="C", help="Confidence of at least C, 0 to 1.")
@click.option(
    "--bls",
    metavar="T,T,...",
    callback=parse_percentages,
    help="Pass only at these of the run's thresholds. All columns are still written.",
)
@click.option("--min-length", type=int, metavar="K", help="At least K letters.")
@click.option("--max-length", type=int, metavar="K", help="At most K letters.")
@click.option("--max-degenerate", type=int, metavar="E", help="At most E letters other than ACGT.")
@click.option(
    "--match",
    metavar="IUPAC",
    help="Words of this length whose every letter is a subset of the pattern's, on either strand.",
)
@click.option(
    "--top",
    type=int,
    metavar="N",
    help="The best N, best first, by families less background at a passing threshold.",
)
@click.option("--count", is_flag=True, help="Print only the number of motifs.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="Write to this .tsv, .tsv.gz or .parquet file, not to stdout.",
)
def command(run: Path, top: int | None, count: bool, output: Path | None, **limits: Any) -> None:
    """List, count or rank the motifs that a run kept.

    With no options it writes them all. A limit may be stricter than the run's, but no looser.

    \b
    Examples:
      blsspeller filter run --top 20
      blsspeller filter run --min-confidence 0.9 --bls 90,95 -o best.tsv.gz
      blsspeller filter run --match CGGGTNN --count
    """
    from blsspeller.discovery.export import filter_motifs
    from blsspeller.discovery.selection import Selection

    filter_motifs(run, Selection(**limits), top=top, count=count, output=output)
