"""`blsspeller fdr`"""

from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import resource_options


@click.command("fdr")
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--null",
    type=click.Choice(["bases", "columns", "genes"], case_sensitive=False),
    show_default="bases for af, columns for ab",
    help="Shuffle the bases of each sequence, the columns of each alignment, "
    "or each species' genes among the families.",
)
@click.option(
    "--order",
    type=int,
    default=1,
    metavar="K",
    help="For bases: keep the counts of words of K + 1 letters. 0, the paper's, is too kind.",
)
@click.option("--replicates", type=int, default=1, metavar="N", help="Shuffled copies to average.")
@click.option("--seed", type=int, default=0, metavar="N", help="Fixes the shuffled copies.")
@click.option(
    "--target",
    type=float,
    default=0.01,
    metavar="FDR",
    help="Name the setting that keeps most motifs within this rate, 0 to 1.",
)
@click.option(
    "--grid",
    type=click.Choice(["run", "paper"], case_sensitive=False),
    default="run",
    help="The run's thresholds and stricter ones, or the 27 cells of the 2015 paper.",
)
@click.option("--by-length", is_flag=True, help="Split the rows by word length and degeneracy.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write to this file, not to stdout."
)
@resource_options
def command(run: Path, **options: Any) -> None:
    """Estimate false discovery rates on shuffled input.

    Each shuffled copy costs about one discovery. Its counts are kept in the run folder, so asking
    again is instant; --force counts afresh.

    \b
    Examples:
      blsspeller fdr run
      blsspeller fdr run --null genes --replicates 3 --target 0.05 -o fdr.tsv
      blsspeller fdr run --grid paper --order 0
    """
    from blsspeller.discovery.fdr import report_fdr

    report_fdr(run, **options)
