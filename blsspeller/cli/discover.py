"""`blsspeller discover`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from blsspeller.cli.options import parse_percentages, resource_options
from blsspeller.discovery.settings import Alphabet, Mode, Normalize, Settings, threshold_label
from blsspeller.errors import SettingsError
from blsspeller.parallel.resources import Resources

_Function = Callable[..., None]
_FILE = click.Path(path_type=Path)


def _setting(name: str, text: str, **options: Any) -> Callable[[_Function], _Function]:
    default = getattr(Settings, name.replace("-", "_"))
    return click.option(f"--{name}", default=default, help=text, **options)


def _choice(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


@click.command("discover")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=_FILE)
@click.option("-o", "--output", metavar="RUN", required=True, type=_FILE, help="The run folder.")
@click.option("--tree", metavar="FILE", type=_FILE, help="The species tree, in Newick.")
@_setting("mode", "Alignment-free, or in the same columns of an alignment.", type=_choice(Mode))
@_setting("min-length", "The shortest word.", metavar="K")
@_setting("max-length", "The longest word, up to 16.", metavar="K")
@_setting("max-degenerate", "Letters other than ACGT in a word, up to 4.", metavar="E")
@_setting("alphabet", "ACGT; with N; with RYSWKM too; or all 15.", type=_choice(Alphabet))
@click.option(
    "--bls",
    metavar="T,T,...",
    default=",".join(map(threshold_label, Settings.bls)),
    callback=parse_percentages,
    help="The branch length thresholds, in percent.",
)
@_setting("normalize", "100% is the span of all species, or a family's.", type=_choice(Normalize))
@_setting("min-families", "Keep words conserved in at least N families...", metavar="N")
@_setting("min-confidence", "...with a confidence of at least C, at some T.", metavar="C")
@_setting("mask-lowercase", "Read lower case as N.", is_flag=True)
@click.option("--words", metavar="FILE", type=_FILE, help="Score only these, and keep them all.")
@click.option("--gene-map", metavar="FILE", type=_FILE, help="A table of genes and their species.")
@click.option("--dry-run", is_flag=True, help="Estimate time, memory and disk, and stop.")
@resource_options
def command(
    inputs: tuple[Path, ...],
    output: Path,
    tree: Path | None,
    words: Path | None,
    gene_map: Path | None,
    dry_run: bool,
    resources: Resources,
    **parameters: Any,
) -> None:
    """Score every word by conservation, and keep the best.

    INPUT is a file or folder of gene families: FASTA, Clustal, MAF or BLSSpeller's own format.
    If a run is interrupted, repeat the command to go on.

    \b
    Examples:
      blsspeller discover families.fa.gz --tree species.nwk -o run
      blsspeller discover aligned.fa --tree species.nwk --mode ab --max-length 8 -o run-ab
    """
    settings = Settings(**parameters)
    if dry_run and words:
        raise SettingsError("--dry-run estimates a search of all words, so takes no --words")

    from blsspeller.discovery.discover import discover, estimate_discovery
    from blsspeller.discovery.summary import describe_estimate

    given: dict[str, Any] = {"tree": tree, "gene_map": gene_map, "resources": resources}
    if dry_run:
        estimate = estimate_discovery(inputs, output=output, settings=settings, **given)
        click.echo(describe_estimate(estimate))
    else:
        discover(inputs, output, settings=settings, words=words, **given)
