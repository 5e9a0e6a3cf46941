# Drops the units that can no longer conserve any word below a node.
#
# From about seven exact letters on, that is most of a list. To keep too much is never wrong.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from blsspeller._bls cimport Scorer, Scoring, may_reach, shared_depth
from blsspeller.kernel.suffixes cimport (
    LEAF_SHIFT, UNIT_SHIFT, append_chosen, joins, leaf_of, whole_run
)
from blsspeller.kernel.vector cimport load, store, vector


cdef inline int64_t prune(
    uint64_t* suffixes, int64_t size, const Scoring* scoring, const int32_t* unit_families
) noexcept nogil:
    """Drop, in place, the units whose leaves cannot reach the lowest threshold."""
    size = drop_lone_leaves(suffixes, size)
    if scoring.tables == NULL:
        return prune_by_tour(suffixes, size, scoring, unit_families)
    return size if scoring.any_pair_is_viable else prune_by_table(suffixes, size, scoring)


cdef inline int64_t drop_lone_leaves(uint64_t* suffixes, int64_t size) noexcept nogil:
    """Drop the units of one leaf, which are most, with a bit for each of 64 suffixes at a time."""
    cdef uint64_t* out = suffixes
    cdef uint64_t* start = suffixes
    cdef uint64_t joined, keep
    cdef int64_t run
    cdef vector following
    cdef bint continues = False  # a unit that is longer than a run, and so is simply kept
    while size > 0:
        joined = joins(suffixes, size, UNIT_SHIFT)
        run = whole_run(joined, size)
        keep = joined & ~joins(suffixes, size, LEAF_SHIFT) | continues | (not ~joined)
        continues = not ~joined
        following = load(suffixes + run)  # which the copy may overwrite
        out = append_chosen(out, suffixes, run, whole_units(keep, joined))
        suffixes += run
        size -= run
        store(suffixes, following)
    return out - start


cdef inline uint64_t whole_units(uint64_t marked, uint64_t joined) noexcept nogil:
    """Spread marks both ways along joins, twice as far with each turn."""
    cdef int turn
    for turn in range(6):
        marked |= (marked & joined) << (1 << turn) | (marked >> (1 << turn)) & joined
        joined &= joined >> (1 << turn)
    return marked


cdef inline int64_t prune_by_table(
    uint64_t* suffixes, int64_t size, const Scoring* scoring
) noexcept nogil:
    """Units are a few suffixes long, so a branch at their end would mostly be mispredicted.

    Instead every suffix is copied, and `keep` moves past it once its unit has leaves enough. The
    next unit starts at `keep`, over whatever did not pass.
    """
    cdef const uint8_t* viable = &scoring.viable[0]
    cdef uint64_t suffix, same, leaves = 0, previous = 0
    cdef int64_t i, out = 0, keep = 0
    for i in range(size):
        suffix = suffixes[i]
        same = -<uint64_t>((suffix ^ previous) >> UNIT_SHIFT == 0)
        previous = suffix
        leaves = leaves & same | <uint64_t>1 << leaf_of(suffix)
        out = keep + ((out - keep) & same)
        suffixes[out] = suffix
        out += 1
        keep = out if viable[leaves] else keep
    return keep


cdef inline int64_t prune_by_tour(
    uint64_t* suffixes, int64_t size, const Scoring* scoring, const int32_t* unit_families
) noexcept nogil:
    """As `prune_by_table`, where leaves are too many for a table. `_bls.pxd` explains the tour."""
    cdef const Scorer* scorer = scoring.scorers
    cdef uint64_t suffix, previous = 0
    cdef int64_t i, same, fork, rooted = 0, top = 0, out = 0, keep = 0
    cdef int leaf, last_leaf = 0
    for i in range(size):
        suffix = suffixes[i]
        same = -<int64_t>(((suffix ^ previous) >> UNIT_SHIFT == 0) & (i > 0))
        previous = suffix
        if scoring.scorer_count > 1:
            scorer = &scoring.scorers[scoring.family_scorers[unit_families[suffix >> UNIT_SHIFT]]]
        leaf = leaf_of(suffix)
        fork = shared_depth(scorer, leaf, leaf + ((last_leaf - leaf) & same))
        last_leaf = leaf
        rooted = ((rooted - fork) & same) + shared_depth(scorer, leaf, leaf)
        top = fork + (min(top - fork, 0) & same)
        out = keep + ((out - keep) & same)
        suffixes[out] = suffix
        out += 1
        keep = out if may_reach(scorer, rooted - top) else keep
    return keep
