"""The binary tree of genes along which a family is aligned."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from blsspeller.family import Family, Gene
from blsspeller.tree import Tree
from blsspeller.turnover.results import with_node_names

_WORD = 10
_SHORTEST_INNER, _SHORTEST_LEAF = 0.1, 0.01
"""In median leaf branches. Across a branch of no length, no gap could ever be moved."""


@dataclass(frozen=True)
class _Clade:
    length: float
    name: str = ""
    children: tuple["_Clade", ...] = ()


def gene_tree(family: Family, genes: Sequence[Gene], tree: Tree) -> Tree:
    """The species tree, pruned to these ungapped genes, with its polytomies resolved.

    Paralogs are sorted into sets with at most one gene for each species. The largest set takes the
    tree, and each other becomes the sister of the smallest clade that has all its species.
    """
    sets = _ortholog_sets(family, genes)
    tree = tree.pruned({leaf for members in sets for leaf in members})
    tips = [tree.lengths[leaf] for leaf in tree.leaves.values() if tree.lengths[leaf]]
    unit = statistics.median(tips) if tips else 0.01

    below: list[set[str]] = []
    for node, children in enumerate(tree.children):
        below.append(set().union(*(below[c] for c in children)) if children else {tree.names[node]})
    homes = [next(n for n, leaves in enumerate(below) if leaves >= set(own)) for own in sets]

    def copy(node: int, members: dict[str, str], with_paralogs: bool) -> _Clade | None:
        name = members.get(tree.names[node]) if not tree.children[node] else None
        parts = [copy(child, members, with_paralogs) for child in tree.children[node]]
        own = _Clade(tree.lengths[node], name) if name else _joined(parts, tree.lengths[node])
        if not with_paralogs:
            return own
        guests = (s for s, home in zip(sets[1:], homes[1:], strict=True) if home == node)
        return _joined([own, *(copy(node, guest, False) for guest in guests)], 0.0)

    root = copy(len(tree.parents) - 1, sets[0], True)
    assert root is not None
    return with_node_names(_flattened(root, unit))


def _joined(parts: Sequence[_Clade | None], length: float) -> _Clade | None:
    clades = [part for part in parts if part]
    if len(clades) < 2:
        return next((_Clade(c.length + length, c.name, c.children) for c in clades), None)
    halves = (_joined(clades[: len(clades) // 2], 0.0), _joined(clades[len(clades) // 2 :], 0.0))
    return _Clade(length, children=tuple(half for half in halves if half))


def _flattened(root: _Clade, unit: float) -> Tree:
    parents: list[int] = []
    lengths: list[float] = []
    names: list[str] = []

    def add(clade: _Clade) -> int:
        for child in [add(child) for child in clade.children]:
            parents[child] = len(parents)
        parents.append(-1)
        lengths.append(
            max(clade.length, unit * (_SHORTEST_INNER if clade.children else _SHORTEST_LEAF))
        )
        names.append(clade.name)
        return len(parents) - 1

    add(root)
    return Tree(tuple(parents), (*lengths[:-1], 0.0), tuple(names))


def _ortholog_sets(family: Family, genes: Sequence[Gene]) -> list[dict[str, str]]:
    """Each set's genes by leaf, largest set first. The genes that share most words join first."""
    leaves = [family.leaf_of(gene) for gene in genes]
    if len(set(leaves)) == len(genes):
        return [{leaf: gene.id for leaf, gene in zip(leaves, genes, strict=True)}]
    words = [
        {letters[at : at + _WORD] for at in range(len(letters) - _WORD + 1)}
        for letters in (gene.sequence.upper() for gene in genes)
    ]
    pairs = [(a, b) for a in range(len(genes)) for b in range(a) if leaves[a] != leaves[b]]
    pairs.sort(key=lambda pair: -len(words[pair[0]] & words[pair[1]]))
    sets = [{leaf: number} for number, leaf in enumerate(leaves)]
    for a, b in pairs:
        if sets[a].keys().isdisjoint(sets[b]):
            merged = sets[a] | sets[b]
            for number in merged.values():
                sets[number] = merged
    distinct = [own for number, own in enumerate(sets) if number == min(own.values())]
    distinct.sort(key=len, reverse=True)
    return [{leaf: genes[number].id for leaf, number in own.items()} for own in distinct]
