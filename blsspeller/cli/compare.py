"""`blsspeller compare`"""

from pathlib import Path

import click

from blsspeller.files import check_output


@click.command("compare")
@click.argument("motifs", type=click.Path(path_type=Path))
@click.argument("known", type=click.Path(path_type=Path))
@click.option(
    "--max-q", default=0.5, metavar="Q", help="List matches up to this q-value; 1 for all."
)
@click.option("--top", type=int, metavar="N", help="List at most N matches for each motif.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write here, not to stdout.")
def command(motifs: Path, known: Path, max_q: float, top: int | None, output: Path | None) -> None:
    """Match motifs to a collection of known ones.

    Either file may be MEME, JASPAR, or IUPAC words such as `filter` writes. Both strands and all
    offsets are tried, and each motif's matches are listed best first.

    \b
    Examples:
      blsspeller compare motifs.meme JASPAR2024_CORE_fungi.jaspar --top 3
      blsspeller compare words.txt known.meme --max-q 0.05 -o matches.tsv
    """
    from blsspeller.formats.query import read_as_matrices as read
    from blsspeller.motifs.compare import compare, write_matches

    check_output(output, [motifs, known])
    write_matches(output, compare(read(motifs), read(known), max_q=max_q, top=top))
