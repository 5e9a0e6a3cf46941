"""`blsspeller train`"""

from typing import Any

import click

from blsspeller.cli.align import FILE, family_options
from blsspeller.cli.options import resource_options


@click.command("train")
@family_options
@click.option("--sites", type=FILE, help="Known sites to tune for: gene, start, end and factor.")
@click.option("-o", "--output", type=FILE, metavar="MODEL", help="A JSON file, in place of stdout.")
@resource_options
def command(design: str, **options: Any) -> None:
    """Fit the model of `align` and `simulate` to families.

    It needs no labels: substitution rates, the tree's scale, gaps and, with --factors, the density,
    shares and turnover of sites all come from a sample of the sequences.

    \b
    Example:
      blsspeller train families.fa.gz --tree species.nwk --factors motifs.meme -o model.json
    """
    from blsspeller.turnover.designs import DESIGNS
    from blsspeller.turnover.train import train

    train(design=DESIGNS[design], **options)
