"""Scores sets of leaves. A set is 64 bits, and a branch is the set of the leaves below it."""

from libc.math cimport INFINITY, ceil, lround
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

from blsspeller.kernel.arrays cimport address
from blsspeller.kernel.vector cimport leading_zeros

import numpy as np

cdef enum:
    TABLE_LEAVES = 8
    WIDE_TABLE_LEAVES = 16
    WHOLE_TREE = 60000  # as a rounded span: 16 bits, with room for the errors of rounding
    OUT_OF_REACH = 65000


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


cdef class Scorers:
    """What the speller needs to turn any family's leaf sets into levels.

    Families with the same tree and divisor share a scorer. `fractions` are the rising thresholds.
    """

    def __init__(self, tree_branches, branch_leaves, branch_lengths, trees, divisors, fractions):
        if not 1 <= len(fractions) <= MAX_THRESHOLDS:
            raise ValueError("too many or too few thresholds")
        kinds, family_scorers = np.unique(trees + 1j * (1 / divisors), return_inverse=True)
        examples = np.empty(len(kinds), dtype=np.int64)
        examples[family_scorers] = np.arange(len(trees))
        self.arrays = [branch_leaves, branch_lengths]
        self.scoring.thresholds = len(fractions)
        for i, fraction in enumerate(fractions):
            self.scoring.fractions[i] = fraction
        self.scoring.family_scorers = <int32_t*>_own(self, family_scorers.astype(np.int32))
        self.scoring.scorer_count = len(kinds)
        cdef Scorer* scorers = <Scorer*>_own(self, np.zeros(len(kinds) * sizeof(Scorer), np.uint8))
        self.scoring.scorers = scorers
        cdef int most_leaves = _describe(
            scorers,
            tree_branches,
            <uint64_t*>address(branch_leaves, "uint64"),
            <double*>address(branch_lengths, "float64"),
            trees[examples],
            divisors[examples],
        )
        if most_leaves <= TABLE_LEAVES:
            _tabulate(self, max(16, 1 << most_leaves))
            self.scoring.any_pair_is_viable = all(
                [self.scoring.viable[1 << a | 1 << b] for a in range(most_leaves) for b in range(a)]
            )
        else:
            _round_depths(self, scorers)
            if len(kinds) == 1 and most_leaves <= WIDE_TABLE_LEAVES:
                _tabulate_widely(self, scorers)


cdef void* _own(Scorers owner, array) except? NULL:
    owner.arrays.append(array)
    return address(array, array.dtype.name)


cdef int _describe(
    Scorer* scorers,
    const int64_t[::1] tree_branches,
    const uint64_t* branch_leaves,
    const double* branch_lengths,
    const int32_t[::1] trees,
    const double[::1] divisors,
):
    """Point each scorer at its tree. Returns the most leaves that any has."""
    cdef int64_t i, first, branch
    cdef uint64_t leaves
    cdef int most_leaves = 0
    for i in range(trees.shape[0]):
        first = tree_branches[trees[i]]
        scorers[i].branch_leaves = branch_leaves + first
        scorers[i].branch_lengths = branch_lengths + first
        scorers[i].branches = tree_branches[trees[i] + 1] - first
        scorers[i].divisor = divisors[i]
        leaves = 1
        for branch in range(scorers[i].branches):
            leaves |= scorers[i].branch_leaves[branch]
        scorers[i].leaves = 64 - leading_zeros(leaves)
        most_leaves = max(most_leaves, scorers[i].leaves)
    return most_leaves


cdef _tabulate(Scorers owner, int leaf_sets):
    cdef Scoring* scoring = &owner.scoring
    scoring.leaf_sets, scoring.has_increments = leaf_sets, leaf_sets == 16
    cdef int pair, pairs = 3 * ((scoring.thresholds + 5) // 6) if scoring.has_increments else 0
    cdef int64_t i, leaves, size = leaf_sets * (1 + pairs)
    cdef uint8_t* table = <uint8_t*>_own(  # a vector may read past the last table
        owner, np.zeros(scoring.scorer_count * size + 64, np.uint8)
    )
    scoring.tables, scoring.table_size = table, size
    for i in range(scoring.scorer_count):
        for leaves in range(1 << scoring.scorers[i].leaves):
            table[leaves] = level_of(scoring, &scoring.scorers[i], leaves)
            scoring.viable[leaves] |= table[leaves] > 0
            for pair in range(pairs):
                table[(1 + pair) * leaf_sets + leaves] = increments(table[leaves], pair)
        table += size


cdef _tabulate_widely(Scorers owner, Scorer* scorer):
    cdef uint8_t* levels = <uint8_t*>_own(owner, np.zeros(1 << scorer.leaves, np.uint8))
    cdef int64_t leaves
    for leaves in range(1 << scorer.leaves):
        levels[leaves] = level_of(&owner.scoring, scorer, leaves)
    scorer.levels = levels


cdef _round_depths(Scorers owner, Scorer* scorers):
    """Scorers are sorted by tree, and those of one tree share its depths."""
    cdef Scoring* scoring = &owner.scoring
    cdef Scorer* scorer
    cdef int64_t i, branch, threshold
    cdef double scale = 0, length
    cdef uint16_t* depths = NULL
    cdef int error = 0
    for i in range(scoring.scorer_count):
        scorer = &scorers[i]
        if i == 0 or (
            scorer.branch_leaves != scorers[i - 1].branch_leaves
            or scorer.branches != scorers[i - 1].branches
        ):
            length = 0
            for branch in range(scorer.branches):
                length += scorer.branch_lengths[branch]
            scale = WHOLE_TREE / length if length > 0 else 0
            depths = <uint16_t*>_own(owner, np.empty(scorer.leaves * scorer.leaves, np.uint16))
            error = _fill_depths(scorer, scale, depths)
        scorer.shared_depths, scorer.error = depths, error
        for threshold in range(scoring.thresholds):
            scorer.cuts[threshold] = OUT_OF_REACH if scorer.divisor == INFINITY else lround(
                min(scoring.fractions[threshold] * scorer.divisor * scale, OUT_OF_REACH)
            )


cdef int _fill_depths(const Scorer* scorer, double scale, uint16_t* depths) noexcept:
    """Leaves are numbered from left to right, so a pair forks at the highest fork between them.

    Returns the most that rounding can put a span off: all errors of one sign, and the top's.
    """
    cdef int leaf, other, leaves = scorer.leaves
    cdef double errors[2]
    errors[:] = [0.5, 0.5]
    for leaf in range(leaves):
        depths[leaf * leaves + leaf] = _depth(scorer, scale, <uint64_t>1 << leaf, 1, errors)
        if leaf:
            depths[leaf * leaves + leaf - 1] = _depth(
                scorer, scale, <uint64_t>3 << (leaf - 1), -1, errors
            )
        for other in range(leaf - 1):
            depths[leaf * leaves + other] = min(
                depths[(leaf - 1) * leaves + other], depths[leaf * leaves + leaf - 1]
            )
        for other in range(leaf):
            depths[other * leaves + leaf] = depths[leaf * leaves + other]
    return <int>ceil(max(errors[0], errors[1]))


cdef uint16_t _depth(
    const Scorer* scorer, double scale, uint64_t leaves, int sign_in_span, double* errors
) noexcept:
    """Of the leaves' common ancestor, rounded. Adds the error to those of its sign."""
    cdef double depth = 1, error
    cdef int64_t branch
    for branch in range(scorer.branches):
        if scorer.branch_leaves[branch] & leaves == leaves:
            depth += scorer.branch_lengths[branch] * scale
    error = sign_in_span * (lround(depth) - depth)
    errors[error < 0] += abs(error)
    return lround(depth)
