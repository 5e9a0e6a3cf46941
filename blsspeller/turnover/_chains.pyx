"""Best chains of points that rise in both coordinates: of seeds, and of columns to be joined."""

from libc.math cimport log2
from libc.stdint cimport int32_t
from libc.stdlib cimport abs

from blsspeller.turnover._kinds cimport ABSENT

import numpy as np

cdef Py_ssize_t LOOK_BACK = 200
cdef double SHIFT_COST = 1.2  # in matched bases, for each doubling of a change of diagonal


def chain_seeds(const int32_t[::1] rows, const int32_t[::1] columns, int32_t length):
    """The indexes of the best chain of shared words of this length, which come sorted by row."""
    cdef Py_ssize_t count = rows.shape[0], seed, other, best = ABSENT, step
    cdef double[::1] scores = np.full(count, float(length))
    cdef int32_t[::1] links = np.full(count, ABSENT, dtype=np.int32)
    cdef int32_t down, across
    cdef double score
    for seed in range(count):
        for step in range(min(seed, LOOK_BACK) + (seed > 0)):
            other = seed - step if step else best  # the best so far can bridge any gap
            down, across = rows[seed] - rows[other], columns[seed] - columns[other]
            score = scores[other] + min(down, across, length)
            if down > 0 and across > 0 and score > scores[seed]:
                score -= SHIFT_COST * log2(1 + abs(down - across))
                if score > scores[seed]:
                    scores[seed], links[seed] = score, other
        if best == ABSENT or scores[seed] > scores[best]:
            best = seed
    return chain_to(best, links)


cdef chain_to(Py_ssize_t last, const int32_t[::1] links):
    chain = []
    while last != ABSENT:
        chain.append(last)
        last = links[last]
    return np.array(chain[::-1], dtype=np.int32)


def join_columns(left, right, const int32_t[:, ::1] sampled, double threshold):
    """Pair the columns of two alignments, for the most expected right pairs of residues.

    Each side is (residues, starts): its residues column by column. `sampled` has every residue's
    column in each sampled alignment. A pair of residues earns the share of samples that align it,
    less `threshold`. Returns the left and the right columns that are joined.
    """
    cdef const int32_t[::1] residues = left[0], starts = left[1], right_starts = right[1]
    cdef Py_ssize_t samples = sampled.shape[0], width = right_starts.shape[0] - 1
    cdef Sharers sharers = Sharers(right, sampled)
    cdef int32_t[::1] votes = np.zeros(width, dtype=np.int32)
    cdef int32_t[::1] voted = np.empty(width, dtype=np.int32)
    cdef RisingChain chain = RisingChain(width)
    cdef Py_ssize_t column, place, sample, candidates, k
    cdef int32_t entry, other
    cdef double pairs
    for column in range(starts.shape[0] - 1):
        candidates = 0
        for place in range(starts[column], starts[column + 1]):
            for sample in range(samples):
                entry = sharers.first[sample, sampled[sample, residues[place]]]
                while entry != ABSENT:
                    other = sharers.columns[entry]
                    if not votes[other]:
                        voted[candidates] = other
                        candidates += 1
                    votes[other] += sharers.counts[entry]
                    entry = sharers.following[entry]
        for k in range(candidates):
            other = voted[k]
            pairs = starts[column + 1] - starts[column]
            pairs *= right_starts[other + 1] - right_starts[other]
            chain.offer(column, other, votes[other] / <double>samples - threshold * pairs)
            votes[other] = 0
        chain.close_row()
    return chain.best()


cdef class Sharers:
    """For each column of each sample, a list of an alignment's columns that have residues in it."""

    cdef int32_t[:, ::1] first
    cdef int32_t[::1] columns, counts, following

    def __init__(self, side, const int32_t[:, ::1] sampled):
        cdef const int32_t[::1] residues = side[0], starts = side[1]
        cdef Py_ssize_t samples = sampled.shape[0], sample, column, place, used = 0
        cdef int32_t* head
        self.first = np.full((samples, sampled.base.max(initial=0) + 1), ABSENT, dtype=np.int32)
        self.columns, self.counts, self.following = np.empty(
            (3, samples * residues.shape[0]), dtype=np.int32
        )
        for sample in range(samples):
            for column in range(starts.shape[0] - 1):
                for place in range(starts[column], starts[column + 1]):
                    head = &self.first[sample, sampled[sample, residues[place]]]
                    if head[0] == ABSENT or self.columns[head[0]] != column:
                        self.columns[used], self.counts[used] = column, 0
                        self.following[used], head[0] = head[0], used
                        used += 1
                    self.counts[head[0]] += 1


cdef class RisingChain:
    """The heaviest chain of points given row by row, with a Fenwick tree over the columns."""

    cdef list points, links, pending
    cdef double[::1] totals
    cdef int32_t[::1] ends

    def __init__(self, width):
        self.points, self.links, self.pending = [], [], []
        self.totals, self.ends = np.zeros(width + 1), np.full(width + 1, ABSENT, dtype=np.int32)

    cdef Py_ssize_t best_before(self, Py_ssize_t column) noexcept:
        cdef Py_ssize_t best = 0
        while column:
            if self.totals[column] > self.totals[best]:
                best = column
            column &= column - 1
        return best

    cdef offer(self, Py_ssize_t row, Py_ssize_t column, double gain):
        if gain > 0:
            before = self.best_before(column)
            self.pending.append((len(self.points), column + 1, self.totals[before] + gain))
            self.points.append((row, column))
            self.links.append(self.ends[before])

    cdef close_row(self):
        cdef Py_ssize_t point, node
        cdef double total
        for point, node, total in self.pending:
            while node < self.totals.shape[0]:
                if total > self.totals[node]:
                    self.totals[node], self.ends[node] = total, point
                node += node & -node
        self.pending.clear()

    cdef best(self):
        last = self.ends[self.best_before(self.totals.shape[0] - 1)]
        chain = chain_to(last, np.array(self.links, dtype=np.int32))
        return np.array(self.points, dtype=np.int32).reshape(-1, 2)[chain].T
