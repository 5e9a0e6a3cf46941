"""What the kernels that add up conservation share: a tally, and a memo of BLS by leaf set.

A word's *outcome* in a family that has it is its BLS to the fourth power. A *tally* holds four
sums over those families: their weights, their weighted outcomes, their weighted expected outcomes,
and the leaves that have the word. A family's weight is below 1 where its sites stand in other
families too.
"""

from libc.stdint cimport int64_t, uint64_t

from blsspeller.kernel.vector cimport count_bits
from blsspeller.motifs._arrays cimport Arrays, bls_of, scrambled


cdef enum:
    MEMO_BITS = 8

cdef struct Memo:
    uint64_t leaves
    int64_t family
    double bls


cdef inline double remembered_bls(
    const Arrays* arrays, Memo* memos, int64_t family, uint64_t leaves
) noexcept nogil:
    cdef Memo* memo = &memos[scrambled(leaves) >> (64 - MEMO_BITS)]
    if memo.leaves != leaves or memo.family != family:
        memo[0] = Memo(leaves, family, bls_of(arrays, family, leaves))
    return memo.bls


cdef inline void forget(Memo* memos) noexcept nogil:
    cdef int i
    for i in range(1 << MEMO_BITS):
        memos[i] = Memo(0, -1, 0)


cdef inline double outcome_of(double bls) noexcept nogil:
    return bls * bls * bls * bls


cdef inline void add(
    double* tally, double weight, double bls, double expected, uint64_t leaves
) noexcept nogil:
    tally[0] += weight
    tally[1] += weight * outcome_of(bls)
    tally[2] += weight * expected
    tally[3] += count_bits(leaves)
