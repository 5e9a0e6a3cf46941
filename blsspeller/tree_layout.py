"""Where to draw a tree's nodes and branches, for any kind of canvas."""

from dataclasses import dataclass

from blsspeller.tree import Tree

Point = tuple[float, float]


@dataclass(frozen=True)
class TreeLayout:
    """A rectangular drawing with the root on the left. Nodes are numbered as in the tree."""

    x: tuple[float, ...]
    """Each node's distance from the root, in the units of the branch lengths."""
    y: tuple[float, ...]
    """Leaves stand at 0, 1, 2... in the order of `Tree.leaves`, and parents amid their children."""
    branches: tuple[tuple[Point, Point, Point], ...]
    """The line to each node but the root: from its parent, round the corner, to the node."""

    @property
    def depth(self) -> float:
        return max(self.x)


def lay_out(tree: Tree) -> TreeLayout:
    nodes = range(len(tree.parents))
    x = [0.0] * len(nodes)
    for node in reversed(nodes[:-1]):
        x[node] = x[tree.parents[node]] + tree.lengths[node]
    y: list[float] = []
    rows = {node: row for row, node in enumerate(tree.leaves.values())}
    for node, children in enumerate(tree.children):
        y.append((y[children[0]] + y[children[-1]]) / 2 if children else rows[node])
    branches = tuple(
        ((x[parent], y[parent]), (x[parent], y[node]), (x[node], y[node]))
        for node, parent in enumerate(tree.parents[:-1])
    )
    return TreeLayout(tuple(x), tuple(y), branches)
