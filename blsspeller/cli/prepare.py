from pathlib import Path
from typing import Any, get_args

import click

from blsspeller.cli.options import resource_options
from blsspeller.parallel.resources import Resources
from blsspeller.promoters.settings import Anchor, Neighbours, PromoterSettings

_DEFAULTS = PromoterSettings()
_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("genomes", type=_FILE)
@click.option(
    "--orthogroups",
    type=_FILE,
    required=True,
    metavar="FILE",
    help="OrthoFinder's Orthogroups.tsv or N0.tsv, or a table of family, species and gene.",
)
@click.option(
    "-o", "--output", type=_FILE, required=True, metavar="FILE", help="The FASTA file to write."
)
@click.option(
    "--tree",
    type=_FILE,
    metavar="FILE",
    help="Check the species against this Newick tree, and name them as it does.",
)
@click.option("--upstream", default=_DEFAULTS.upstream, help="Bases before the anchor.")
@click.option(
    "--downstream",
    default=_DEFAULTS.downstream,
    help="Bases from the anchor into the gene. Coding sequence in them is masked.",
)
@click.option(
    "--anchor",
    type=click.Choice(get_args(Anchor), case_sensitive=False),
    default=_DEFAULTS.anchor,
    help="Where the promoter ends and the gene begins.",
)
@click.option(
    "--neighbours",
    "--neighbors",
    type=click.Choice(get_args(Neighbours), case_sensitive=False),
    default=_DEFAULTS.neighbours,
    help="What to do where a promoter meets another protein-coding gene.",
)
@click.option(
    "--keep-features", is_flag=True, help="Leave RNA genes, transposons and repeats unmasked."
)
@click.option(
    "--mask-copies/--no-mask-copies",
    default=_DEFAULTS.mask_copies,
    help="Also mask unannotated copies of the tRNA genes and the like that any species marks.",
)
@click.option(
    "--min-length", default=_DEFAULTS.min_length, help="Drop promoters clipped to fewer bases."
)
@click.option(
    "--min-species", default=_DEFAULTS.min_species, help="Drop families with fewer species."
)
@click.option(
    "--losses", type=_FILE, metavar="FILE", help="List each id that gave no promoter, and why."
)
@resource_options
def command(
    genomes: Path,
    orthogroups: Path,
    output: Path,
    tree: Path | None,
    losses: Path | None,
    resources: Resources,
    **settings: Any,
) -> None:
    """Cut families of promoters from annotated genomes.

    GENOMES is a table with the columns species, genome (FASTA) and annotation (GFF3 or GTF), and
    optionally repeats (BED, GFF or RepeatMasker) and chromosome_names. Its paths are relative to
    the table. Any file may be compressed.

    \b
    Example:
      blsspeller prepare genomes.tsv --orthogroups Orthogroups.tsv -o families.fa.gz
    """
    from blsspeller.promoters.prepare import prepare

    prepare(
        genomes,
        orthogroups=orthogroups,
        output=output,
        tree=tree,
        losses=losses,
        settings=PromoterSettings(**settings),
        resources=resources,
    )
