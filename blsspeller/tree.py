"""Phylogenetic trees with branch lengths."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Tree:
    """Nodes in postorder, so children come before their parent and the root is last.

    The root's parent is -1 and its length 0. Inner nodes may have any name, or "".
    """

    parents: tuple[int, ...]
    lengths: tuple[float, ...]
    names: tuple[str, ...]

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[:-1]):
            children[parent].append(node)
        return tuple(map(tuple, children))

    @cached_property
    def leaves(self) -> dict[str, int]:
        """Each leaf's node by its name, from left to right."""
        return {self.names[node]: node for node, below in enumerate(self.children) if not below}

    def pruned(self, leaves: Collection[str]) -> "Tree":
        """The smallest subtree that joins these leaves, without nodes of one child."""
        parents: list[int] = []
        lengths: list[float] = []
        names: list[str] = []
        stand_in: dict[int, int] = {}
        for node, children in enumerate(self.children):
            kept = [stand_in[child] for child in children if child in stand_in]
            if len(kept) == 1:
                stand_in[node] = kept[0]
                lengths[kept[0]] += self.lengths[node]
            elif kept or (not children and self.names[node] in leaves):
                stand_in[node] = len(parents)
                for child in kept:
                    parents[child] = stand_in[node]
                parents.append(-1)
                lengths.append(self.lengths[node])
                names.append(self.names[node])
        return Tree(tuple(parents), (*lengths[:-1], 0.0), tuple(names))
