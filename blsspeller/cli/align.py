"""`blsspeller align`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from blsspeller.cli.options import resource_options

FILE = click.Path(path_type=Path)

_FAMILY_OPTIONS = (
    click.argument("inputs", nargs=-1, required=True, type=FILE, metavar="INPUT..."),
    click.option("--tree", type=FILE, help="The species tree, unless each family has its own."),
    click.option("--factors", type=FILE, help="Motifs whose sites to find, as MEME or JASPAR."),
    click.option("--gene-map", type=FILE, help="A table of genes and their species."),
    click.option(
        "--design",
        type=click.Choice(["full", "complete-orthology", "phylo-hmm"]),
        default="full",
        help="Only `full` lets sites be gained and lost.",
    ),
    click.option("--keep-alignment", is_flag=True, help="INPUT is aligned, and stays as it is."),
    click.option(
        "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="For random choices."
    ),
)


def family_options(command: Callable[..., None]) -> Callable[..., None]:
    """What `align` and `train` share."""
    for option in reversed(_FAMILY_OPTIONS):
        command = option(command)
    return command


@click.command("align")
@family_options
@click.option("--model", type=FILE, help="Parameters from `train`. Without it, they are fitted.")
@click.option("--samples", default=8, metavar="N", help="More are slower, and a little better.")
@click.option("-o", "--output", type=FILE, metavar="DIR", required=True, help="A new folder.")
@resource_options
def command(design: str, **options: Any) -> None:
    """Align families, and trace their binding sites.

    Writes the alignments (aligned.fa) for `discover --mode ab`. With --factors, sites guide the
    alignment, and it also writes them (sites.tsv) and their gains and losses (events.tsv).
    Repeat an interrupted command to go on from where it stopped.

    \b
    Examples:
      blsspeller align families.fa.gz --tree species.nwk -o aligned
      blsspeller align families.fa.gz --tree species.nwk --factors motifs.meme -o sites
    """
    from blsspeller.turnover.align import align
    from blsspeller.turnover.designs import DESIGNS

    align(design=DESIGNS[design], **options)
