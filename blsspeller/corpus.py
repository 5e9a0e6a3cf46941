"""Families as flat arrays: the one encoding that discovery, nulls and site finding share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blsspeller import _bls
from blsspeller.errors import InputError
from blsspeller.family import GAP, MAX_LEAVES, Family
from blsspeller.iupac import BASES
from blsspeller.tree import Tree

BLANK = 4
"""The code of all that matches nothing: N, masked letters, gaps and the end of a gene."""

TOLERANCE = 1e-9
"""A BLS this far below a threshold still meets it."""

NEAR_ZERO = 1e-5
"""In a gene tree, leaves joined only by branches up to this share of the tree are one leaf."""

_Branches = tuple[tuple[int, float], ...]


class Encoding(Protocol):
    """The part of a run's settings that shapes its corpus."""

    @property
    def mode(self) -> str: ...
    @property
    def normalize(self) -> str: ...
    @property
    def mask_lowercase(self) -> bool: ...


@dataclass(frozen=True)
class Corpus:
    """Families and their genes stand in the order of the input.

    In af mode gaps are removed. In ab mode only the columns that are all gaps are, so equal
    offsets in a family's genes are one column.
    """

    codes: NDArray[np.uint8]
    """0 to 3 for ACGT, or BLANK. Genes stand back to back, each ended by one BLANK."""
    gene_starts: NDArray[np.int64]
    """Where each gene starts in `codes`, and then the end."""
    gene_leaves: NDArray[np.uint8]
    """The bit that stands for the gene's leaf in a leaf set of its family's tree."""
    family_genes: NDArray[np.int64]
    """Each family's first gene, and then the end."""
    family_trees: NDArray[np.int32]
    family_divisors: NDArray[np.float64]
    """The span that scores 100%, or infinity where nothing can be conserved."""
    tree_branches: NDArray[np.int64]
    """Each tree's first branch, and then the end."""
    branch_leaves: NDArray[np.uint64]
    """The leaves below each branch. Branches are in postorder."""
    branch_lengths: NDArray[np.float64]

    @property
    def family_count(self) -> int:
        return len(self.family_trees)

    def bls(self, families: ArrayLike, leaf_sets: ArrayLike) -> NDArray[np.float64]:
        """The BLS of each leaf set in its family, as a fraction."""
        index = np.asarray(families, dtype=np.int64)
        return self.spans(index, leaf_sets) / self.family_divisors[index]

    def spans(self, families: NDArray[np.int64], leaf_sets: ArrayLike) -> NDArray[np.float64]:
        return _bls.spans(
            self.tree_branches,
            self.branch_leaves,
            self.branch_lengths,
            self.family_trees[families],
            np.ascontiguousarray(leaf_sets, dtype=np.uint64),
        )

    def family_leaves(self) -> NDArray[np.uint64]:
        """The set of the leaves that each family has."""
        bits = np.uint64(1) << self.gene_leaves.astype(np.uint64)
        return np.bitwise_or.reduceat(bits, self.family_genes[:-1])


def encode(families: Sequence[Family], species_tree: Tree | None, settings: Encoding) -> Corpus:
    """Encode families under the mode, masking and normalization of `settings`."""
    species = {gene.species for family in families if not family.tree for gene in family.genes}
    if len(species) > MAX_LEAVES:
        raise InputError(f"the input has {len(species)} species; the limit is {MAX_LEAVES}")
    shared = _number_leaves(species_tree.pruned(species)) if species_tree and species else ({}, ())
    table = _code_table(settings.mask_lowercase)
    trees: dict[_Branches, int] = {}
    rows, gene_leaves, family_trees = [], [], []
    for family in families:
        bits, branches = _own_leaves(family, family.tree) if family.tree else shared
        family_trees.append(trees.setdefault(branches, len(trees)))
        gene_leaves += [bits[family.leaf_of(gene)] for gene in family.genes]
        rows += [row.translate(table) for row in searched_rows(family, settings)]
    branch_list = [branch for branches in trees for branch in branches]
    corpus = Corpus(
        codes=np.frombuffer(bytes([BLANK]).join([*rows, b""]), dtype=np.uint8),
        gene_starts=_starts([len(row) + 1 for row in rows]),
        gene_leaves=np.array(gene_leaves, dtype=np.uint8),
        family_genes=_starts([len(family.genes) for family in families]),
        family_trees=np.array(family_trees, dtype=np.int32),
        family_divisors=np.empty(len(families)),
        tree_branches=_starts([len(branches) for branches in trees]),
        branch_leaves=np.array([leaves for leaves, _ in branch_list], dtype=np.uint64),
        branch_lengths=np.array([length for _, length in branch_list], dtype=np.float64),
    )
    leaves = corpus.family_leaves()
    if settings.normalize == "species":
        leaves[[family.tree is None for family in families]] = (1 << len(species)) - 1
    divisors = corpus.spans(np.arange(len(families)), leaves)
    corpus.family_divisors[:] = np.where(divisors > 0, divisors, np.inf)
    return corpus


def searched_rows(family: Family, settings: Encoding) -> list[bytes]:
    """Each gene's letters as they are searched, position for position with its codes."""
    if settings.mode == "af":
        return [gene.sequence.replace(GAP, "").encode() for gene in family.genes]
    rows = [gene.sequence.encode() for gene in family.genes]
    if len({len(row) for row in rows}) > 1:
        raise InputError(f"family {family.name} has rows of unequal length, so is not aligned")
    if not all(GAP in gene.sequence for gene in family.genes):
        return rows
    grid = np.frombuffer(b"".join(rows), dtype=np.uint8).reshape(len(rows), -1)
    return [row.tobytes() for row in grid[:, (grid != ord(GAP)).any(axis=0)]]


def has_too_many_leaves(family: Family) -> bool:
    if not family.tree or len(family.genes) <= MAX_LEAVES:
        return False
    return max(_own_leaves(family, family.tree)[0].values()) >= MAX_LEAVES


def _own_leaves(family: Family, tree: Tree) -> tuple[dict[str, int], _Branches]:
    leaves = {family.leaf_of(gene) for gene in family.genes}
    tree = tree.pruned(leaves)
    is_gene_tree = not leaves <= {gene.species for gene in family.genes}
    return _number_leaves(tree, NEAR_ZERO * sum(tree.lengths) if is_gene_tree else -1)


def _number_leaves(tree: Tree, near_zero: float = -1) -> tuple[dict[str, int], _Branches]:
    """Each leaf's bit, and the branches that part leaves with different bits."""
    top = list(range(len(tree.parents)))  # of the patch of near-zero branches that a node is in
    for node in reversed(top[:-1]):
        if tree.lengths[node] <= near_zero:
            top[node] = top[tree.parents[node]]
    patch_bits: dict[int, int] = {}
    below = [0] * len(top)
    bits = {}
    for name, node in tree.leaves.items():
        bits[name] = patch_bits.setdefault(top[node], len(patch_bits))
        below[node] = 1 << bits[name]
    branches = []
    for node, parent in enumerate(tree.parents[:-1]):
        below[parent] |= below[node]
        if top[node] == node or top[node] not in patch_bits:
            branches.append((below[node], tree.lengths[node]))
    if top[-1] in patch_bits:  # a leaf at the root: scorers learn of leaves from the branches
        branches.append((1 << patch_bits[top[-1]], 0.0))
    return bits, tuple(branches)


def _code_table(mask_lowercase: bool) -> bytes:
    table = bytearray([BLANK]) * 256
    for code, base in enumerate(BASES):
        table[ord(base)] = code
        table[ord(base.lower())] = BLANK if mask_lowercase else code
    return bytes(table)


def _starts(sizes: Sequence[int]) -> NDArray[np.int64]:
    return np.cumsum([0, *sizes], dtype=np.int64)
