"""`blsspeller cluster`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import thread_options

_PATH = click.Path(path_type=Path)


@click.command("cluster")
@click.argument("run", type=_PATH)
@click.option("--top", default=100, metavar="N", help="Write at most N motifs.")
@click.option(
    "--max-evalue",
    default=0.05,
    metavar="E",
    help="Write only motifs as significant as this. Above 1, expect some that are chance.",
)
@click.option(
    "-o", "--output", type=_PATH, metavar="MOTIFS.meme", help="Write here, not to stdout."
)
@click.option("--table", type=_PATH, show_default="MOTIFS.tsv", help="Write the TSV here.")
@thread_options
def command(run: Path, output: Path | None, **options: Any) -> None:
    """Reduce a run to a short list of distinct motifs.

    Motifs are ranked by conservation beyond what their composition and abundance explain. They
    are written in MEME format, best first, with a table of their statistics beside it. Repeats
    are labelled and come last. The result is kept in RUN for `locate` and `report`.

    \b
    Example:
      blsspeller cluster run -o motifs.meme
    """
    from blsspeller.motifs.commands import cluster_to_files

    cluster_to_files(run, output, **options)
