"""The alignment of maximum expected accuracy, from sampled ones."""

from collections.abc import Sequence

import numpy as np

from blsspeller.tree import Tree
from blsspeller.turnover import _chains
from blsspeller.turnover.arrays import Indexes, indexes

THRESHOLD = 0.3
"""Residues are worth aligning if this share of the samples does so."""


def consensus(tree: Tree, samples: Sequence[Sequence[Indexes]]) -> list[Indexes]:
    """Each sample, and the result, has the columns of each leaf's residues, left to right."""
    sampled = np.array([np.concatenate(sample) for sample in samples])
    ends = np.cumsum([len(columns) for columns in samples[0]])
    columns = np.concatenate([np.arange(len(own), dtype=np.int32) for own in samples[0]])
    spans = {
        leaf: slice(end - len(own), end)
        for leaf, own, end in zip(tree.leaves.values(), samples[0], ends, strict=True)
    }
    for node, children in enumerate(tree.children):
        if not children:
            continue
        left, right = (spans[child] for child in children)
        sides = _by_column(columns, left), _by_column(columns, right)
        joined = _chains.join_columns(*sides, sampled, THRESHOLD)
        new_left, new_right = _merged(joined, len(sides[0][1]) - 1, len(sides[1][1]) - 1)
        columns[left], columns[right] = new_left[columns[left]], new_right[columns[right]]
        spans[node] = slice(left.start, right.stop)
    return np.split(columns, ends[:-1])


def _by_column(columns: Indexes, span: slice) -> tuple[Indexes, Indexes]:
    residues = span.start + np.argsort(columns[span], kind="stable")
    return indexes(residues), indexes([0, *np.bincount(columns[span]).cumsum().tolist()])


def _merged(joined: Indexes, left_width: int, right_width: int) -> tuple[Indexes, Indexes]:
    """The new number of each side's columns. Between two joined ones, the left's come first."""
    left, right = joined
    ours, theirs = np.arange(left_width), np.arange(right_width)
    passed = np.arange(len(left))
    right_alone = np.concatenate(([0], right - passed))  # up to each joined column
    left_alone = np.concatenate((left - passed, [left_width - len(left)]))
    new_left = ours + right_alone[left.searchsorted(ours, side="right")]
    return indexes(new_left), indexes(theirs + left_alone[right.searchsorted(theirs)])
