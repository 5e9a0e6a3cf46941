"""Takes families through `discover` as a user would, from files to the stored table."""

import pyarrow.parquet as pq

from blsspeller.discovery.discover import discover
from blsspeller.discovery.run import TABLE_FOLDER
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import format_tree
from blsspeller.parallel import Resources


def write_case(folder, families, tree):
    """The input files and the tree file. Families with their own trees get BLSSpeller's format."""
    folder.mkdir(parents=True, exist_ok=True)
    inputs = []
    if plain := [family for family in families if not family.tree]:
        inputs.append(folder / "families.fa")
        with inputs[-1].open("w") as file:
            write_families(plain, file)
    if with_trees := [family for family in families if family.tree]:
        inputs.append(folder / "families.txt")
        inputs[-1].write_text("".join(map(_speller_text, with_trees)))
    if tree:
        (folder / "species.nwk").write_text(format_tree(tree))
    return inputs, tree and folder / "species.nwk"


def run_case(folder, families, tree, settings, words=None, **resources):
    inputs, tree_path = write_case(folder, families, tree)
    resources = Resources(**{"jobs": 1, "quiet": True} | resources)
    return discover(
        inputs, folder / "run", tree=tree_path, settings=settings, words=words, resources=resources
    )


def stored_table(run):
    """As `reference_table` gives it, in the order of the rows, read by PyArrow alone."""
    motifs, *scores = pq.read_table(run.path / TABLE_FOLDER).to_pydict().values()
    rows = zip(zip(*scores[0::2], strict=True), zip(*scores[1::2], strict=True), strict=True)
    table = dict(zip(motifs, rows, strict=True))
    assert len(table) == len(motifs) == run.totals.motifs
    return table


def _speller_text(family):
    entries = []
    for leaf in family.tree.leaves:
        genes = [gene for gene in family.genes if family.leaf_of(gene) == leaf]
        entries.append(f"{' '.join(gene.id for gene in genes)}\t{genes[0].species}")
        entries.append(" ".join(gene.sequence or "N" for gene in genes))
    return "\n".join([family.name, format_tree(family.tree), str(len(entries) // 2), *entries, ""])
