"""The forward algorithm of a branch's pair HMM in a band, and paths drawn from it.

Cell (i, j) holds, for each state of the regions, the odds of all paths that have passed i columns
of the parent's side and j of the child's. Odds are against unrelated background, so a gap emits 1
and a match one dot product. Site blocks would multiply the states by a hundred, and are kept out
of the lattice: see `_placements.pyx`.

A path may skip an optional run (see `_columns.pyx`) without changing its state. So that no path is
counted twice, a side is skipped only right after a column of that side, or from a hub; and where
both are, the child's side goes first.
"""

from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t, uint64_t

from blsspeller.turnover._draw cimport wins
from blsspeller.turnover._kinds cimport ABSENT, BOTH, CHILD, PARENT
from blsspeller.turnover._lattice cimport Cursor, Lattice, cell
from blsspeller.turnover._placements cimport Placements
from blsspeller.turnover._windows cimport dot

cimport cython

import numpy as np

cdef double TINY = 1e-250  # what is possible at all stays above this, however unlikely
cdef double HUGE_FACTOR = 1e250  # tells a value below TINY from 0 without a branch
cdef double LARGEST_EXPONENT = 500
cdef int32_t START = -2  # in place of a placement: the traceback is complete

cdef enum:
    MOST_STATES = 256  # layout.MAX_REGION_STATES
    SILENT = 0  # the kind of a hub


@cython.final
cdef class Forward:
    """`low` and `high` are each row's first and last column, and neither may fall."""

    cdef Lattice lattice
    cdef Placements placements
    cdef object buffers
    cdef Py_ssize_t rows, columns
    cdef const int32_t[::1] kinds, parent_skips, child_skips
    cdef const double[::1] endings, parent_skip_weights, child_skip_weights
    cdef const double[::1] parent_keeps, child_keeps
    cdef const double[:, ::1] transitions  # by source, then target
    cdef const double[:, ::1] lifted, child_vectors
    cdef double[:, ::1] inflow, unskipped  # the present row: from blocks, and before parent skips
    cdef double[:, ::1] onward
    cdef readonly double log_odds

    def __init__(self, model, branch, parent, child, low, high, *, double least_weight):
        self.rows, self.columns = parent.profile.length, child.profile.length
        self.kinds, self.endings = model.layout.kinds, model.layout.endings
        self.transitions = branch.region_transitions
        self.parent_skips, self.child_skips = parent.runs.skip_starts, child.runs.skip_starts
        self.parent_skip_weights = parent.runs.skip_weights
        self.child_skip_weights = child.runs.skip_weights
        self.parent_keeps, self.child_keeps = parent.runs.keep_weights, child.runs.keep_weights
        parent_vectors = parent.profile.vectors * parent.runs.keep_weights[:, None]
        child_vectors = child.profile.vectors * child.runs.keep_weights[:, None]
        self.lifted, self.child_vectors = parent_vectors @ branch.joint, child_vectors
        self.allocate(low, high)
        self.placements = Placements(
            model, branch, parent.profile, child.profile, parent_vectors, child_vectors
        )
        self.placements.place(&self.lattice, parent.runs, child.runs, least_weight)
        self.fill()

    cdef allocate(self, const int32_t[::1] low, const int32_t[::1] high):
        cdef Py_ssize_t states = self.transitions.shape[0], i
        if states > MOST_STATES:
            raise ValueError("the regions have too many states")
        if not low.shape[0] == high.shape[0] == self.rows + 1:
            raise ValueError("the band needs a row for each boundary")
        cdef int64_t[::1] offsets = np.zeros(self.rows + 2, dtype=np.int64)
        for i in range(self.rows + 1):
            if not 0 <= low[i] <= high[i] <= self.columns or (
                i and (low[i] < low[i - 1] or high[i] < high[i - 1])
            ):
                raise ValueError("the band must rise, within the lattice")
            offsets[i + 1] = offsets[i] + high[i] - low[i] + 1
        cdef double[::1] values = np.empty(offsets[self.rows + 1] * states)
        cdef double[::1] zeros = np.zeros(states)
        cdef double[:, ::1] scales = np.zeros((2, self.rows + 2))
        self.inflow, self.unskipped, self.onward = np.zeros((3, self.columns + 1, states))
        self.buffers = low, high, offsets, values, zeros, scales
        self.lattice = Lattice(
            states, &low[0], &high[0], &offsets[0], &values[0], &zeros[0], &scales[0, 0],
            &scales[1, 0],
        )

    cdef void fill(self) noexcept:
        cdef Lattice* lattice = &self.lattice
        cdef Py_ssize_t i, state
        cdef double largest, total = 0
        self.inflow[0, 0] = 1
        for i in range(self.rows + 1):
            self.placements.finish_row(i, &self.inflow[0, 0])
            if lattice.states == 6:  # the usual model: a constant lets the compiler unroll
                largest = fill_row(self, i, 6)
            else:
                largest = fill_row(self, i, lattice.states)
            lattice.shrink[i + 1] = 1 / largest if largest else 1
            lattice.log_scale[i + 1] = lattice.log_scale[i] + log(lattice.shrink[i + 1])
        for state in range(lattice.states):
            total += cell(lattice, self.rows, self.columns)[state] * self.endings[state]
        self.log_odds = log(total) - lattice.log_scale[self.rows]

    cdef inline double parent_skip(self, Py_ssize_t i) noexcept:
        """The weight of skipping to row i, on that row's scale."""
        cdef const double* log_scale = self.lattice.log_scale
        if self.parent_skips[i] == ABSENT:
            return 0
        return self.parent_skip_weights[i] * exp(
            min(log_scale[i] - log_scale[self.parent_skips[i]], LARGEST_EXPONENT)
        )

    cdef inline double emission(self, int kind, Py_ssize_t i, Py_ssize_t j) noexcept:
        if (kind & PARENT and not i) or (kind & CHILD and not j):
            return 0
        if kind == CHILD:
            return self.child_keeps[j - 1]
        if kind == PARENT:
            return self.lattice.shrink[i] * self.parent_keeps[i - 1]
        return self.lattice.shrink[i] * dot(&self.lifted[i - 1, 0], &self.child_vectors[j - 1, 0])

    def draw(self, uint64_t seed):
        """A path by its probability: each step's parent column, child column and state."""
        result = np.empty((3, self.rows + self.columns), dtype=np.int32)
        cdef int32_t[:, ::1] path = result
        cdef Py_ssize_t at = path.shape[1], state
        cdef Cursor cursor = Cursor(self.rows, self.columns, ABSENT, ABSENT, 0, seed)
        cdef const double* last = cell(&self.lattice, self.rows, self.columns)
        for state in range(self.lattice.states):
            if wins(&cursor.seed, &cursor.total, last[state] * self.endings[state]):
                cursor.state = state
        while cursor.total:
            state = cursor.state
            self.step_back(&cursor)
            if cursor.placement == START:
                return result[:, at:]
            if cursor.placement != ABSENT:
                at = self.placements.trace(&cursor, path, at)
            elif cursor.total:
                at -= 1
                path[0, at] = cursor.i if self.kinds[state] & PARENT else ABSENT
                path[1, at] = cursor.j if self.kinds[state] & CHILD else ABSENT
                path[2, at] = state
        raise FloatingPointError("the traceback met a dead end")

    cdef void step_back(self, Cursor* cursor) noexcept:
        """Draw where the cursor's state was entered, before any skips, and from what."""
        cdef int32_t state = cursor.state, i = cursor.i, last_j = cursor.j, j
        cdef double row_weight = 1, weight
        cursor.total = 0
        while i != ABSENT and last_j <= self.lattice.high[i] and last_j >= self.lattice.low[i]:
            j, weight = last_j, row_weight
            while j >= self.lattice.low[i]:
                self.offer_sources(cursor, i, j, state, weight)
                if self.kinds[state] == PARENT:
                    break
                j, weight = self.child_skips[j], weight * self.child_skip_weights[j]
            if self.kinds[state] == CHILD:
                break
            i, row_weight = self.parent_skips[i], row_weight * self.parent_skip(i)

    cdef void offer_sources(
        self, Cursor* cursor, int32_t i, int32_t j, int32_t state, double weight
    ) noexcept:
        cdef int kind = self.kinds[state], source
        cdef double arriving
        if not kind:
            if i == j == state == 0 and wins(&cursor.seed, &cursor.total, weight):
                cursor.placement = START
            self.placements.offer_exits(cursor, i, j, state, weight)
            return
        weight *= self.emission(kind, i, j)
        i, j = i - (kind & PARENT != 0), j - (kind & CHILD != 0)
        cdef const double* values = cell(&self.lattice, i, j)
        for source in range(self.lattice.states):
            arriving = values[source] * self.transitions[source, state]
            if wins(&cursor.seed, &cursor.total, weight * arriving):
                cursor.i, cursor.j, cursor.state = i, j, source


cdef inline double fill_row(Forward self, Py_ssize_t i, const Py_ssize_t states) noexcept:
    """Returns the row's largest value.

    Each finished cell is multiplied by the transitions once, into `onward`. A state then only
    picks its number from the neighbour that its kind comes from. The loops over states work on
    local arrays and have no branches, so that the compiler can use vector instructions.
    """
    cdef const Lattice* lattice = &self.lattice
    cdef const double* transitions = &self.transitions[0, 0]
    cdef const int32_t* kinds = &self.kinds[0]
    cdef double* inflow = &self.inflow[0, 0]
    cdef double* unskipped = &self.unskipped[0, 0]
    cdef Py_ssize_t low = lattice.low[i], j, state, source
    cdef double* out = cell(lattice, i, low)
    cdef double* onward = &self.onward[low, 0]  # of the row above, until it is overwritten
    cdef const double* skipped
    cdef (const double*)[4] before  # by kind
    cdef double[4] emissions
    cdef double[MOST_STATES] values, diagonal, sums, largest, skips_parent, skips_child
    cdef double row_skip = self.parent_skip(i), weight
    largest[0] = 0
    skipped = onward - states if i and low > lattice.low[i - 1] else lattice.zeros
    for state in range(states):
        diagonal[state], largest[state] = skipped[state], 0
        skips_parent[state], skips_child[state] = kinds[state] != CHILD, kinds[state] != PARENT
    before[CHILD], before[BOTH] = lattice.zeros, diagonal
    emissions[SILENT], emissions[PARENT] = 1, self.emission(PARENT, i, 0)
    for j in range(low, lattice.high[i] + 1):
        before[SILENT], before[PARENT] = inflow + j * states, onward
        emissions[BOTH], emissions[CHILD] = self.emission(BOTH, i, j), self.emission(CHILD, i, j)
        for state in range(states):
            values[state] = before[kinds[state]][state] * emissions[kinds[state]]
        if self.child_skips[j] >= low:
            skipped, weight = unskipped + self.child_skips[j] * states, self.child_skip_weights[j]
            for state in range(states):
                values[state] += weight * skips_child[state] * skipped[state]
        for state in range(states):
            unskipped[j * states + state] = values[state]
        if row_skip:
            skipped = cell(lattice, self.parent_skips[i], j)
            for state in range(states):
                values[state] += row_skip * skips_parent[state] * skipped[state]
        for state in range(states):
            values[state] = max(values[state], min(values[state] * HUGE_FACTOR, TINY))
            largest[state] = max(largest[state], values[state])
            diagonal[state], sums[state] = onward[state], 0
        for source in range(states):
            for state in range(states):
                sums[state] += values[source] * transitions[source * states + state]
        for state in range(states):
            out[state], onward[state], inflow[j * states + state] = values[state], sums[state], 0
        before[CHILD] = onward
        out += states
        onward += states
        if self.placements.due_at_column[j] != ABSENT:
            self.placements.pass_column(i, j, inflow)
    for state in range(states):
        largest[0] = max(largest[0], largest[state])
    return largest[0]
