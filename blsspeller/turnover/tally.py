"""What happened in sampled histories: the counts that parameters are estimated from."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from blsspeller.tree import Tree
from blsspeller.turnover._pruning import Profile
from blsspeller.turnover.arrays import Floats, Indexes
from blsspeller.turnover.builder import Kind
from blsspeller.turnover.model import Model
from blsspeller.turnover.posterior import Posterior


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
    overlaps: float = 0
    groups: float = 0
    """Sites that arose anywhere."""
    losses: float = 0
    exposure: float = 0
    """The branch length along which there was a site to lose."""

    def add_path(
        self, model: Model, length: float, parent: Profile, child: Profile, path: Indexes
    ) -> None:
        rows, columns, kinds = path
        matched, joint = kinds == Kind.MATCH, model.branch(length).joint
        ours, theirs = parent.vectors[rows[matched]], child.vectors[columns[matched]]
        odds = ((ours @ joint) * theirs).sum(axis=1, keepdims=True)
        self.pairs[length] += (ours / odds).T @ theirs * joint

        starts = np.flatnonzero(np.diff(kinds, prepend=-1))
        runs, sizes = kinds[starts], np.diff(starts, append=len(kinds))
        is_match, is_gap = runs == Kind.MATCH, (runs == Kind.INSERT) | (runs == Kind.DELETE)
        after_gap = np.concatenate(([False], is_gap[:-1]))
        closed, switched = (is_match & after_gap).sum(), (is_gap & after_gap).sum()
        self.moves[length] += [matched.sum() - closed, is_gap.sum() - switched, closed, switched]
        self.gaps.update((length, size) for size in sizes[is_gap].tolist())

    def add_sites(self, model: Model, tree: Tree, root_length: int, posterior: Posterior) -> None:
        at_root = posterior.present[:, -1]
        for element, count in enumerate(np.bincount(posterior.elements, at_root).tolist()):
            self.sites[model.elements[element].factor] += count
        self.positions += root_length - float(at_root @ model.widths[posterior.elements])
        self.stretches += posterior.stretches
        self.overlaps += posterior.overlaps
        self.groups += posterior.arisen.sum()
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
