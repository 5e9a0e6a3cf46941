"""What happened in sampled histories: the counts that parameters are estimated from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from blsspeller.tree import Tree
from blsspeller.turnover._maps import inverted
from blsspeller.turnover.arrays import ABSENT, Floats, Indexes
from blsspeller.turnover.builder import Kind
from blsspeller.turnover.history import width_of
from blsspeller.turnover.model import Model
from blsspeller.turnover.posterior import Posterior
from blsspeller.turnover.profiles import letter_vectors

SPEED_STEPS = (-0.3, 0.0, 0.3)
"""Logs of the factors by which the sites' speed is varied, to see which way it should go."""


@dataclass
class Tally:
    """The tables are by branch length, in the tree's own unit."""

    pairs: dict[float, Floats] = field(
        default_factory=lambda: defaultdict(partial(np.zeros, (4, 4)))
    )
    """Expected letters at the two ends of background matches."""
    moves: dict[float, Floats] = field(default_factory=lambda: defaultdict(partial(np.zeros, 4)))
    """Match to match, match to gap, gap to match, and gap to the other kind of gap."""
    gaps: Counter[tuple[float, int]] = field(default_factory=Counter)
    """By branch length and gap length."""
    sites: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """At the root, by factor."""
    stretches: float = 0
    positions: float = 0
    """Of the root's background."""
    losses: float = 0
    exposure: float = 0
    """The branch length along which there was a site to lose."""

    speed_odds: Floats = field(default_factory=lambda: np.zeros(len(SPEED_STEPS)))
    """The log odds of the sites at each of the `SPEED_STEPS`."""

    def add_path(
        self, model: Model, length: float, parent: Floats, child: Floats, path: Indexes
    ) -> None:
        rows, columns, kinds = path
        matched, joint = kinds == Kind.MATCH, model.branch(length).joint
        ours, theirs = parent[rows[matched]], child[columns[matched]]
        odds = ((ours @ joint) * theirs).sum(axis=1, keepdims=True)
        self.pairs[length] += (ours / odds).T @ theirs * joint

        starts = np.flatnonzero(np.diff(kinds, prepend=-1))
        runs, sizes = kinds[starts], np.diff(starts, append=len(kinds))
        is_match, is_gap = runs == Kind.MATCH, (runs == Kind.INSERT) | (runs == Kind.DELETE)
        after_gap = np.concatenate(([False], is_gap[:-1]))
        closed, switched = (is_match & after_gap).sum(), (is_gap & after_gap).sum()
        self.moves[length] += [matched.sum() - closed, is_gap.sum() - switched, closed, switched]
        self.gaps.update((length, size) for size in sizes[is_gap].tolist())

    def add_pair(
        self, model: Model, length: float, sequences: Sequence[str], columns: Sequence[Indexes]
    ) -> None:
        """Two rows of a given alignment, all taken for background."""
        ours, theirs = (inverted(own, width_of(columns)) for own in columns)
        kinds = Kind.DELETE * (ours != ABSENT) + Kind.INSERT * (theirs != ABSENT)
        parent, child = (letter_vectors(sequence, model.frequencies) for sequence in sequences)
        self.add_path(model, length, parent, child, np.array([ours, theirs, kinds])[:, kinds > 0])

    def add_sites(self, model: Model, tree: Tree, root_length: int, posterior: Posterior) -> None:
        at_root = posterior.present[:, -1]
        for element, count in enumerate(np.bincount(posterior.elements, at_root).tolist()):
            self.sites[model.elements[element].factor] += count
        self.positions += root_length - float(at_root @ model.widths[posterior.elements])
        self.stretches += posterior.stretches
        self.losses += posterior.lost.sum()
        kept = posterior.present - posterior.arisen
        self.exposure += (kept + posterior.lost / 2).sum(axis=0) @ np.array(tree.lengths)

    def merge(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if isinstance(value, dict):
                for key, count in value.items():
                    getattr(self, name)[key] += count
            else:
                setattr(self, name, getattr(self, name) + value)
