"""Scores sets of leaves. A set is 64 bits, and a branch is the set of the leaves below it."""

from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np


def spans(
    const int64_t[::1] tree_branches,
    const uint64_t[::1] branch_leaves,
    const double[::1] branch_lengths,
    const int32_t[::1] trees,
    const uint64_t[::1] leaf_sets,
):
    """The span of each leaf set, on its own tree."""
    if trees.shape[0] != leaf_sets.shape[0]:
        raise ValueError("each leaf set needs one tree")
    result = np.zeros(leaf_sets.shape[0])
    cdef double[::1] out = result
    cdef int64_t i, first, branches
    with nogil:
        for i in range(leaf_sets.shape[0]):
            first = tree_branches[trees[i]]
            branches = tree_branches[trees[i] + 1] - first
            if branches:
                out[i] = span(&branch_leaves[first], &branch_lengths[first], branches, leaf_sets[i])
    return result
