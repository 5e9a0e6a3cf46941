"""`blsspeller draw`"""

from pathlib import Path
from typing import Any

import click


@click.command("draw")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--family", metavar="NAME", help="Needed unless DIR has only one.")
@click.option(
    "--columns",
    type=(int, int),
    metavar="START END",
    help="Only this part of the alignment. Up to 130 columns show their letters.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="A .svg, .pdf or .png."
)
def command(**options: Any) -> None:
    """Draw a family from `align` or `simulate`.

    Shows the tree, the alignment, the sites, and each gain and loss on its branch.

    \b
    Example:
      blsspeller draw sites --family F1 -o F1.svg
    """
    from blsspeller.turnover.draw import draw

    draw(**options)
