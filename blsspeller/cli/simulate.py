"""`blsspeller simulate`"""

from pathlib import Path
from typing import Any

import click

_FILE = click.Path(path_type=Path)


@click.command("simulate")
@click.option("--tree", type=_FILE, required=True, help="The species tree, in Newick format.")
@click.option("--factors", type=_FILE, help="Motifs whose sites to plant, as MEME or JASPAR.")
@click.option("--model", type=_FILE, help="Parameters from `train`, in place of the defaults.")
@click.option("--families", default=10, metavar="N", help="How many families to draw.")
@click.option("--length", default=500, metavar="L", help="Bases at the root of the tree.")
@click.option("--seed", default=0, help="The same seed gives the same families.")
@click.option("-o", "--output", type=_FILE, metavar="DIR", required=True, help="A new folder.")
@click.option("--force", is_flag=True, help="Replace an earlier result.")
def command(**options: Any) -> None:
    """Evolve families with known binding sites.

    Writes the true alignment (aligned.fa), sites (sites.tsv), and gains and losses (events.tsv).

    \b
    Example:
      blsspeller simulate --tree species.nwk --factors motifs.meme --families 100 -o simulated
    """
    from blsspeller.turnover.simulate import simulate

    simulate(**options)
