"""An alignment on a tree: which residue of each node comes from which of its parent's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blsspeller.family import GAP
from blsspeller.tree import Tree
from blsspeller.turnover._maps import followed
from blsspeller.turnover.arrays import ABSENT, Indexes, indexes


@dataclass(frozen=True)
class History:
    """Ancestors have residues but no letters."""

    tree: Tree
    origins: tuple[Indexes, ...]
    """For each residue of each node, its position in the parent, or ABSENT."""

    def columns(self) -> list[Indexes]:
        """Each residue's column in the multiple alignment of all nodes."""
        total = len(self.origins[-1])
        order = np.arange(total, dtype=np.int32)
        labels = [order] * len(self.origins)
        for node in reversed(range(len(self.origins) - 1)):
            own = followed(self.origins[node], labels[self.tree.parents[node]])
            is_new = own == ABSENT
            before = np.maximum.accumulate(followed(own, indexes(np.argsort(order))))[is_new]
            own[is_new] = total + np.arange(len(before))
            order = np.insert(order, before + 1, own[is_new])
            labels[node], total = own, total + len(before)
        ranks = indexes(np.argsort(order))
        return [ranks[own] for own in labels]

    @classmethod
    def by_dollo(cls, tree: Tree, leaf_columns: Sequence[Indexes]) -> "History":
        """From the columns of the leaves' residues, left to right. Each column arises once, so
        the ancestors that have it are those on the paths between the leaves that do."""
        counts = np.zeros((len(tree.parents), width_of(leaf_columns)), dtype=np.int32)
        for leaf, columns in zip(tree.leaves.values(), leaf_columns, strict=True):
            counts[leaf, columns] = 1
        forks = np.zeros_like(counts)
        for node, parent in enumerate(tree.parents[:-1]):
            counts[parent] += counts[node]
            forks[parent] += counts[node] > 0
        present = (counts > 0) & ((counts < counts[-1]) | (forks != 1))
        positions = np.where(present, present.cumsum(axis=1) - 1, ABSENT)
        origins = [positions[up, present[node]] for node, up in enumerate(tree.parents[:-1])]
        origins.append(np.full(present[-1].sum(), ABSENT))
        return cls(tree, tuple(map(indexes, origins)))


def width_of(columns: Sequence[Indexes]) -> int:
    return max((int(own[-1]) + 1 for own in columns if len(own)), default=0)


def gapped_rows(sequences: Sequence[str], columns: Sequence[Indexes]) -> list[str]:
    """Spread sequences over their columns, leaving out the columns that none of them has."""
    used = np.zeros(width_of(columns), dtype=bool)
    grid = np.full((len(sequences), len(used)), ord(GAP), dtype=np.uint8)
    for row, sequence, own in zip(grid, sequences, columns, strict=True):
        row[own] = np.frombuffer(sequence.encode(), dtype=np.uint8)
        used[own] = True
    return [row[used].tobytes().decode() for row in grid]


def columns_of(row: str) -> Indexes:
    """The columns in which a gapped row has its residues."""
    return indexes(np.flatnonzero(np.frombuffer(row.encode(), dtype=np.uint8) != ord(GAP)))
