"""The files that `align` and `train` both read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blsspeller.family import Family
from blsspeller.formats.families import read_families
from blsspeller.formats.newick import read_tree
from blsspeller.formats.query import read_as_matrices
from blsspeller.motif import Motif
from blsspeller.parallel import Executor
from blsspeller.tree import Tree
from blsspeller.turnover.decode import check_family


@dataclass(frozen=True)
class Inputs:
    families: Sequence[Family]
    tree: Tree | None
    factors: Sequence[Motif]

    @classmethod
    def read(
        cls,
        paths: Sequence[Path],
        tree: Path | str | None,
        factors: Path | str | None,
        gene_map: Path | str | None,
        aligned: bool,
        executor: Executor,
    ) -> "Inputs":
        species = read_tree(tree) if tree else None
        motifs = read_as_matrices(factors) if factors else []
        families = read_families(
            paths, tree=species, gene_map=gene_map, aligned=aligned, executor=executor
        )
        for family in families:
            check_family(family, species)
        return cls(families, species, motifs)
