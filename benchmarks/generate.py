"""Seeded promoter families in bulk, for timing discovery.

    python -m benchmarks.generate paper --families 2000 -o paper2000

A family's ancestor is random sequence with planted motifs and pieces of a few shared repeats. It
evolves down the tree by substitutions: fast in most blocks, slowly in a few, and hardly at all in
what was planted. Each element has a fixed chance of being in a family, so a smaller set is the
start of a larger one, and has the same density.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Literal

import click
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from blsspeller.family import Family, Gene
from blsspeller.files import open_output
from blsspeller.formats.families import read_families
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import format_tree, parse_tree, read_tree
from blsspeller.tree import Tree

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Rates are substitutions per site and unit of branch length. They and the share of slow blocks
# give a family on the grass tree about 30 million conserved motifs, as the paper's had.
BLOCK_LENGTH = 25
SLOW_BLOCK_SHARE = 0.02
NEUTRAL_RATE = 4.0
SLOW_RATE = 0.25
PLANTED_RATE = 0.05
PARALOG_BRANCH = 0.04

# With these, the paper's 17,724 families keep about 38 million motifs at C >= 0.9, as its own did.
MOTIFS = 80
MOTIF_LENGTHS = (7, 12)
MOTIF_FAMILY_SHARES = (0.003, 0.05)
REPEATS = 5
REPEAT_LENGTH = 150
REPEAT_FAMILY_SHARES = (0.004, 0.04)
COPY_DIVERGENCE = 0.02

GENE_TREE_SPREAD = 0.3
"""The standard deviation of the log of a branch's length, from family to family."""

_FAMILIES_AT_ONCE = 100
_LETTERS = np.frombuffer(b"ACGT", dtype=np.uint8)

_Codes = NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A kind of input."""

    tree: Path | int
    """A file that has the species tree, or the number of leaves of a random uneven one."""
    families: int
    genes_per_species: int = 1
    extra_paralogs: float = 0
    """The mean for a family."""
    absent_share: float = 0
    low_complexity_share: float = 0
    first_family_paralogs: int = 0
    length: int = 2000
    """Of a promoter: a multiple of BLOCK_LENGTH, and above REPEAT_LENGTH."""
    gc_percent: int = 44
    """An even number."""
    layout: Literal["one file", "a file a family", "gene trees"] = "one file"


_PAPER = Shape(tree=DATA / "grass" / "groupOrtho1.txt", families=17_724, extra_paralogs=0.6)
SHAPES = {
    "paper": _PAPER,
    "species16": Shape(tree=16, families=2000, absent_share=0.1),
    "species64": Shape(tree=64, families=1000, absent_share=0.1),
    "monocots": Shape(
        tree=DATA / "formats" / "orthofinder" / "SpeciesTree_rooted.txt",
        families=500,
        genes_per_species=2,
        absent_share=0.2,
    ),
    "low-complexity": replace(_PAPER, families=500, low_complexity_share=0.2),
    "paralogs": replace(_PAPER, families=391, first_family_paralogs=500),  # the bases of 500
}


@dataclass(frozen=True)
class _Element:
    """A motif or a repeat, and the share of families that have it."""

    codes: _Codes
    family_share: float


def write_set(folder: Path, shape: Shape, seed: int = 0) -> Path:
    """Write species.nwk and the families, and return the path of those."""
    tree = species_tree(shape, seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "species.nwk").write_text(format_tree(tree) + "\n")
    families = islice(endless_families(shape, tree, seed), shape.families)
    if shape.layout == "a file a family":
        path = folder / "families"
        path.mkdir()
        for family in families:
            with (path / f"{family.name}.fa").open("w") as file:
                write_families([family], file)
    elif shape.layout == "gene trees":
        path, rng = folder / "families.txt", np.random.default_rng([seed, 2])
        with open_output(path) as file:
            file.writelines(_with_gene_tree(rng, family, tree) for family in families)
    else:
        with open_output(path := folder / "families.fa") as file:
            write_families(families, file)
    return path


def planted_words(shape: Shape, seed: int = 0) -> list[str]:
    """The motifs, from the one in most families down."""
    motifs = _elements(np.random.default_rng(seed), shape.gc_percent)[:MOTIFS]
    return [_text(motif.codes) for motif in reversed(motifs)]


def species_tree(shape: Shape, seed: int) -> Tree:
    if isinstance(shape.tree, int):
        return _uneven_tree(np.random.default_rng(seed), shape.tree)
    if shape.tree.read_text().startswith("("):
        return read_tree(shape.tree)
    tree = read_families(shape.tree)[0].tree
    assert tree
    return tree


def endless_families(shape: Shape, tree: Tree, seed: int) -> Iterator[Family]:
    elements = _elements(np.random.default_rng(seed), shape.gc_percent)
    for first in count(0, _FAMILIES_AT_ONCE):
        rng = np.random.default_rng([seed, 1, first])
        ancestors, rates = _ancestors(rng, elements, shape)
        at_node = {len(tree.parents) - 1: ancestors}
        for node in reversed(range(len(tree.parents) - 1)):
            above = at_node[tree.parents[node]]
            at_node[node] = _evolved(rng, above, rates * tree.lengths[node], shape.gc_percent)
        for row, number in enumerate(range(first, first + _FAMILIES_AT_ONCE)):
            orthologs = {name: at_node[node][row] for name, node in tree.leaves.items()}
            yield _family(rng, number, shape, orthologs, rates[row])


def _family(
    rng: Generator,
    number: int,
    shape: Shape,
    orthologs: dict[str, _Codes],
    rates: NDArray[np.float32],
) -> Family:
    present = [name for name in orthologs if rng.random() >= shape.absent_share] or [*orthologs]
    extra = rng.poisson(shape.extra_paralogs) + (shape.first_family_paralogs if number == 0 else 0)
    copied = [*present * (shape.genes_per_species - 1), *rng.choice(present, extra).tolist()]
    rows = [orthologs[name] for name in present]
    rows += [
        _evolved(rng, orthologs[name], rates * PARALOG_BRANCH, shape.gc_percent) for name in copied
    ]
    genes = (
        Gene(f"F{number}g{index}", species, _text(row))
        for index, (species, row) in enumerate(zip(present + copied, rows, strict=True))
    )
    return Family(f"F{number}", tuple(genes))


def _with_gene_tree(rng: Generator, family: Family, tree: Tree) -> str:
    """BLSSpeller's format of 2015. Paralogs are sisters, and no two families have one tree."""
    tree = tree.pruned({gene.species for gene in family.genes})
    lengths = rng.lognormal(0, GENE_TREE_SPREAD, len(tree.lengths)) * tree.lengths
    clades: list[str] = []
    for name, children in zip(tree.names, tree.children, strict=True):
        parts = [f"{clades[child]}:{lengths[child]:.5f}" for child in children] or [
            f"{gene.id}:{PARALOG_BRANCH}" for gene in family.genes if gene.species == name
        ]
        clades.append(f"({','.join(parts)})")
    entries = "".join(f"{gene.id}\t{gene.species}\n{gene.sequence}\n" for gene in family.genes)
    return f"{family.name}\n{clades[-1]};\n{len(family.genes)}\n{entries}"


def _text(codes: _Codes) -> str:
    return _LETTERS[codes].tobytes().decode()


def _elements(rng: Generator, gc_percent: int) -> list[_Element]:
    lengths = (
        rng.integers(*MOTIF_LENGTHS, MOTIFS, endpoint=True).tolist() + [REPEAT_LENGTH] * REPEATS
    )
    shares = [
        *np.geomspace(*MOTIF_FAMILY_SHARES, MOTIFS),
        *np.geomspace(*REPEAT_FAMILY_SHARES, REPEATS),
    ]
    return [
        _Element(_random_bases(rng, length, gc_percent), share)
        for length, share in zip(lengths, shares, strict=True)
    ]


def _ancestors(
    rng: Generator, elements: list[_Element], shape: Shape
) -> tuple[_Codes, NDArray[np.float32]]:
    """The root sequences of some families, and the rate at each of their sites."""
    codes = _random_bases(rng, (_FAMILIES_AT_ONCE, shape.length), shape.gc_percent)
    blocks = (_FAMILIES_AT_ONCE, shape.length // BLOCK_LENGTH)
    block_rates = np.where(rng.random(blocks) < SLOW_BLOCK_SHARE, SLOW_RATE, NEUTRAL_RATE)
    rates = np.repeat(block_rates.astype(np.float32), BLOCK_LENGTH, axis=1)
    is_simple = rng.random(blocks) < shape.low_complexity_share
    codes.reshape(*blocks, -1)[is_simple] = _simple_blocks(
        rng, int(is_simple.sum()), shape.gc_percent
    )
    rates.reshape(*blocks, -1)[is_simple] = PLANTED_RATE
    for element in elements:
        for row in np.flatnonzero(rng.random(_FAMILIES_AT_ONCE) < element.family_share):
            distances = np.full(len(element.codes), COPY_DIVERGENCE)
            copy = _evolved(rng, element.codes, distances, shape.gc_percent)
            start = rng.integers(shape.length - len(copy))
            codes[row, start : start + len(copy)] = copy if rng.random() < 0.5 else 3 - copy[::-1]
            rates[row, start : start + len(copy)] = PLANTED_RATE
    return codes, rates


def _simple_blocks(rng: Generator, blocks: int, gc_percent: int) -> _Codes:
    """Half are poly-A, and half microsatellites with a unit of 2 to 4 bases."""
    units = _random_bases(rng, (blocks, 4), gc_percent)
    units[rng.random(blocks) < 0.5] = 0
    places = np.arange(BLOCK_LENGTH) % rng.integers(2, 5, (blocks, 1))
    return np.take_along_axis(units, places, axis=1)


def _evolved(
    rng: Generator, codes: _Codes, distances: NDArray[np.floating], gc_percent: int
) -> _Codes:
    """Felsenstein's model of 1981: a site that is hit draws its base anew."""
    hit = rng.random(codes.shape, dtype=np.float32) > np.exp(distances * (-4 / 3))
    evolved = codes.copy()
    evolved[hit] = _random_bases(rng, int(hit.sum()), gc_percent)
    return evolved


def _random_bases(rng: Generator, size: int | tuple[int, int], gc_percent: int) -> _Codes:
    strong, weak = gc_percent // 2, 50 - gc_percent // 2
    by_percent = np.repeat(np.arange(4, dtype=np.uint8), [weak, strong, strong, weak])
    return by_percent[rng.integers(100, size=size, dtype=np.uint8)]


def _uneven_tree(rng: Generator, leaves: int) -> Tree:
    """Random joins and exponential branch lengths, with leaves about as deep as the grasses."""
    mean_length = 0.3 / np.log2(leaves)
    clades = [f"S{number}" for number in range(leaves)]
    while len(clades) > 1:
        pair = [clades.pop(rng.integers(len(clades))) for _ in range(2)]
        branches = (f"{clade}:{0.001 + rng.exponential(mean_length):.4f}" for clade in pair)
        clades.append(f"({','.join(branches)})")
    return parse_tree(clades[0] + ";")


@click.command()
@click.argument("shape", type=click.Choice(SHAPES))
@click.option("--families", type=click.IntRange(min=1), help="In place of the shape's own number.")
@click.option("--seed", default=0)
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="A folder.")
def main(shape: str, families: int | None, seed: int, output: Path) -> None:
    """Write families.fa and species.nwk for one of the benchmark inputs."""
    chosen = SHAPES[shape]
    write_set(output, replace(chosen, families=families or chosen.families), seed)


if __name__ == "__main__":
    main()
