"""Draws alignments of a family, with their ancestors, by about their posterior probability.

There is one move. It cuts a branch, frees the residues of the nodes at its ends, and draws a path
through the branch's pair HMM, which settles both nodes and their alignment. The up-pass makes the
move once for each pair of siblings; a down-pass makes it on every branch, from the root outwards.

The model is reversible, so the root is no node here: its two branches count as one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from blsspeller.errors import BlsspellerError
from blsspeller.tree import Tree
from blsspeller.turnover import _columns, _pruning, band
from blsspeller.turnover._maps import followed, inverted
from blsspeller.turnover._pairhmm import Forward
from blsspeller.turnover._pruning import Profile
from blsspeller.turnover.arrays import ABSENT, Floats, Indexes, indexes
from blsspeller.turnover.history import History
from blsspeller.turnover.model import Model
from blsspeller.turnover.profiles import Neighbour, Runs, Side, leaf_profiles

_LEAST_WEIGHT = 0.05
"""A site block that is less likely than this, against the background, is not tried."""

Observer = Callable[[float, Floats, Floats, Indexes], None]
"""Is shown each move of a down-pass: the branch's length, its sides' vectors, and the path,
which has each step's parent column, child column and kind. The kind is 0 in a site."""


@dataclass(frozen=True, slots=True)
class _Opened:
    """A node with free residues."""

    side: Side
    neighbours: dict[int, Neighbour]
    former: Indexes
    """Each column's position among the residues that the node had."""


class Sampler:
    """`tree` is binary, with a leaf for each of at least two sequences, none of them empty."""

    def __init__(
        self, model: Model, tree: Tree, sequences: Sequence[str], random: np.random.Generator
    ) -> None:
        self._model, self._tree, self._random = model, tree, random
        self._cutoffs = model.log_cutoffs if model.hmm.sites_guide_alignment else np.empty(0)
        profiles = leaf_profiles(model, sequences, self._cutoffs)
        self._leaves = {
            leaf: _Opened(Side(profile, Runs.none(profile.length)), {}, _range(profile.length))
            for leaf, profile in zip(tree.leaves.values(), profiles, strict=True)
        }
        self._top = left, right = tree.children[-1]
        self._above = {**dict(enumerate(tree.parents[:-1])), left: right, right: left}
        self._lengths = {(node, up): tree.lengths[node] for node, up in self._above.items()}
        self._lengths[left, right] = self._lengths[right, left] = sum(
            tree.lengths[node] for node in self._top
        )
        self._lengths |= {(up, node): length for (node, up), length in self._lengths.items()}
        self._maps: dict[tuple[int, int], Indexes] = {}
        """For (a, b): the position in b of each of a's residues."""
        self._messages: dict[tuple[int, int], Profile] = {}
        """For (a, b): the profile of a's residues, from all that lies beyond a as seen from b."""

    def up_pass(self) -> None:
        """Align from scratch, with Lossy Felsenstein."""
        tree = self._tree
        for node, children in enumerate(tree.children):
            if not children:
                continue
            left, right = sides = [self._open(c, self._above[c], gains=False) for c in children]
            length = sum(tree.lengths[child] for child in children)
            path = self._draw(length, left, right, band.around_seeds(left.side, right.side))
            positions = [self._close(*each) for each in zip(children, sides, path, strict=False)]
            if children == self._top:
                self._join(children[0], children[1], positions)
            else:
                for child, own in zip(children, positions, strict=True):
                    self._set_map(node, child, own, int((own != ABSENT).sum()))
            for child in children:
                self._send(child, self._above[child], gains=False)

    def down_pass(self, observe: Observer | None = None) -> None:
        """Redraw each branch, with Gain-Loss Felsenstein and in a band around its last path."""
        left, right = self._top
        self._move(left, right, observe)
        for node, other in ((left, right), (right, left)):
            if node not in self._leaves:
                self._send(other, node)
                self._descend(node, observe)

    def history(self) -> History:
        """The root gets the residues of its nearer child."""
        near, far = sorted(self._top, key=lambda node: self._tree.lengths[node])
        size = len(self._maps[near, far])
        origins = [self._maps[node, self._above[node]] for node in range(len(self._above))]
        origins[near] = _range(size)
        return History(self._tree, (*origins, np.full(size, ABSENT, dtype=np.int32)))

    def resume(self, history: History) -> None:
        """Go on from a history, in place of the up-pass."""
        origins, (left, right) = history.origins, self._top
        for node, up in enumerate(self._tree.parents[:-1]):
            if node not in self._top:
                self._set_map(node, up, origins[node], len(origins[up]))
        across = followed(origins[left], inverted(origins[right], len(origins[-1])))
        self._set_map(left, right, across, len(origins[right]))
        for node in range(len(self._above)):
            self._send(node, self._above[node])

    def _descend(self, node: int, observe: Observer | None) -> None:
        for child in self._tree.children[node]:
            self._move(node, child, observe)
            if child not in self._leaves:
                self._send(node, child)
                self._descend(child, observe)
                self._send(child, node)

    def _move(self, upper: int, lower: int, observe: Observer | None) -> None:
        parent, child = self._open(upper, lower), self._open(lower, upper)
        facing = followed(
            followed(parent.former, self._maps[upper, lower]),
            inverted(child.former, len(self._maps[lower, upper])),
        )
        rows = indexes(np.flatnonzero(facing != ABSENT))
        cells = band.around_path(rows, facing[rows], len(facing), len(child.former))
        path = self._draw(self._lengths[upper, lower], parent, child, cells)
        if observe:
            layout = self._model.layout
            path[2] = layout.kinds[path[2]] * (path[2] < layout.region_states)
            vectors = parent.side.profile.vectors, child.side.profile.vectors
            observe(self._lengths[upper, lower], *vectors, path)
        positions = [self._close(upper, parent, path[0]), self._close(lower, child, path[1])]
        self._join(upper, lower, positions)

    def _open(self, node: int, facing: int, *, gains: bool = True) -> _Opened:
        if node in self._leaves:
            return self._leaves[node]
        others = self._others(node, facing)
        profiles = [self._messages[other, node] for other in others]
        branches = [self._model.branch(self._lengths[node, other]) for other in others]
        columns = _columns.pair_up(
            np.array([self._maps[node, other] for other in others]),
            [profile.length for profile in profiles],
            math.exp(sum(branch.log_gaps[1] for branch in branches)),
            self._seed(),
        )
        neighbours = {
            other: Neighbour(branch, profile, positions, inverted(positions, profile.length))
            for other, branch, profile, positions in zip(
                others, branches, profiles, columns, strict=False
            )
        }
        profile = _pruning.combine(self._model, [*neighbours.values()], self._cutoffs, gains=gains)
        runs = Runs(*_columns.optional_runs(columns, branches, self._seed()))
        return _Opened(Side(profile, runs), neighbours, columns[2])

    def _draw(self, length: float, parent: _Opened, child: _Opened, cells: band.Band) -> Indexes:
        if not len(parent.former) and not len(child.former):
            return np.empty((3, 0), dtype=np.int32)
        forward = Forward(
            self._model,
            self._model.branch(length),
            parent.side,
            child.side,
            *cells,
            least_weight=_LEAST_WEIGHT,
        )
        if not math.isfinite(forward.log_odds):
            raise BlsspellerError("the model allows no alignment of these sequences")
        return forward.draw(self._seed())

    def _close(self, node: int, opened: _Opened, columns: Indexes) -> Indexes:
        """Give a node the columns that a path kept. Returns each step's new position in it."""
        steps = np.flatnonzero(columns != ABSENT)
        kept = columns[steps]
        for other, neighbour in opened.neighbours.items():
            self._set_map(
                node, other, followed(kept, neighbour.positions), neighbour.profile.length
            )
        return inverted(indexes(steps), len(columns))

    def _join(self, upper: int, lower: int, positions: Sequence[Indexes]) -> None:
        ours, theirs = positions
        self._maps[upper, lower] = theirs[ours != ABSENT]
        self._maps[lower, upper] = ours[theirs != ABSENT]

    def _set_map(self, node: int, other: int, positions: Indexes, other_length: int) -> None:
        self._maps[node, other] = positions
        self._maps[other, node] = inverted(positions, other_length)

    def _send(self, node: int, towards: int, *, gains: bool = True) -> None:
        if node in self._leaves:
            self._messages[node, towards] = self._leaves[node].side.profile
            return
        neighbours = [
            Neighbour(
                self._model.branch(self._lengths[node, other]),
                self._messages[other, node],
                self._maps[node, other],
                self._maps[other, node],
            )
            for other in self._others(node, towards)
        ]
        self._messages[node, towards] = _pruning.combine(
            self._model, neighbours, self._cutoffs, gains=gains
        )

    def _others(self, node: int, but: int) -> list[int]:
        return [other for other in (*self._tree.children[node], self._above[node]) if other != but]

    def _seed(self) -> int:
        return int(self._random.bit_generator.random_raw())


def _range(length: int) -> Indexes:
    return np.arange(length, dtype=np.int32)
