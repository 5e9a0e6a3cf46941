"""Draws a child's path through the pair HMM, given the classes of the parent's residues.

`finish[i, q]` is the chance of spelling the rest of the parent from state q, once i residues are
spelled. A walk from the start that weights each step by it draws a path exactly.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t

from blsspeller.turnover._draw cimport wins
from blsspeller.turnover._kinds cimport PARENT

cimport cython

import numpy as np

cdef int32_t ANY_CLASS = -1
cdef double TOLERANCE = 1e-6


def draw_path(layout, const double[::1] edges, const int32_t[::1] classes, uint64_t seed):
    """The states visited, or None if no path spells `classes`. A class of -1 allows any."""
    cdef Walk walk = Walk(layout, edges, classes)
    cdef Py_ssize_t i
    for i in range(classes.shape[0], -1, -1):
        walk.solve_row(i)
    return walk.draw(seed) if walk.finish[0, 0] > 0 else None


@cython.final
cdef class Walk:
    cdef const int32_t[::1] kinds, parent_classes, classes, departure_starts
    cdef const int32_t[::1] targets, steps  # by departure: its state, and the residues it spells
    cdef const double[::1] chances, endings
    cdef const int32_t[::1] block_starts, lowest_classes, highest_classes
    cdef int32_t region_states
    cdef int32_t[::1] quiet, spelling  # the live states of a row that spell no parent, and the rest
    cdef int32_t quiet_count, spelling_count
    cdef double[:, ::1] finish  # with a row of zeros after the last
    cdef double[::1] shrink  # what each row was multiplied by, against the next

    def __init__(self, layout, edges, classes):
        self.kinds, self.parent_classes = layout.kinds, layout.parent_classes
        self.departure_starts, self.endings = layout.departure_starts, layout.endings
        targets = layout.targets[layout.departures]
        self.targets, self.steps = targets, layout.kinds[targets] & PARENT
        self.chances = np.asarray(edges)[layout.departures]
        self.classes, self.region_states = classes, layout.region_states
        self.block_starts, firsts = layout.block_starts, np.delete(layout.block_starts, -1)
        spelled = layout.parent_classes
        self.highest_classes = np.maximum.reduceat(spelled, firsts)
        self.lowest_classes = np.minimum.reduceat(
            np.where(layout.kinds & PARENT, spelled, spelled.max()), firsts
        )
        self.quiet, self.spelling = np.empty((2, len(layout.kinds)), np.int32)
        self.finish = np.zeros((len(classes) + 2, len(layout.kinds)))
        self.shrink = np.ones(len(classes) + 1)

    cdef inline double through(self, Py_ssize_t i, int32_t place) noexcept:
        cdef double chance = self.chances[place] * self.finish[
            i + self.steps[place], self.targets[place]
        ]
        return chance * self.shrink[i] if self.steps[place] else chance

    cdef void solve_row(self, Py_ssize_t i) noexcept:
        """States that spell no parent form cycles, all of which pass through a region. So the
        blocks and the regions are solved in turn until the regions settle. The rest follow."""
        cdef int32_t size = self.classes.shape[0]
        if not 0 < i < size - 1 or not (
            self.classes[i - 1] == self.classes[i] == self.classes[i + 1]
        ):
            self.list_live_states(i)
        cdef int32_t in_regions = 0, j
        while in_regions < self.quiet_count and self.quiet[in_regions] < self.region_states:
            in_regions += 1
        self.settle(i, 0, in_regions)
        while True:
            self.settle(i, in_regions, self.quiet_count)
            if not self.settle(i, 0, in_regions):
                break
        cdef double largest = 0
        for j in range(self.quiet_count):
            largest = max(largest, self.finish[i, self.quiet[j]])
        for j in range(self.spelling_count):
            largest = max(largest, self.solve(i, self.spelling[j]))
        if i and largest:
            self.shrink[i - 1] = 1 / largest

    cdef void list_live_states(self, Py_ssize_t i) noexcept:
        """A block for a site of the parent can be under way only beside that site."""
        cdef Py_ssize_t block
        self.quiet_count = self.spelling_count = 0
        self.list_states(i, 0, self.region_states)
        for block in range(self.lowest_classes.shape[0]):
            if not self.highest_classes[block] or self.is_in(block, i - 1) or self.is_in(block, i):
                self.list_states(i, self.block_starts[block], self.block_starts[block + 1])

    cdef inline bint is_in(self, Py_ssize_t block, Py_ssize_t i) noexcept:
        return 0 <= i < self.classes.shape[0] and (
            self.classes[i] == ANY_CLASS
            or self.lowest_classes[block] <= self.classes[i] <= self.highest_classes[block]
        )

    cdef void list_states(self, Py_ssize_t i, int32_t first, int32_t stop) noexcept:
        cdef int32_t state
        for state in range(first, stop):
            if not self.kinds[state] & PARENT:
                self.quiet[self.quiet_count] = state
                self.quiet_count += 1
            elif i and self.classes[i - 1] in (ANY_CLASS, self.parent_classes[state]):
                self.spelling[self.spelling_count] = state
                self.spelling_count += 1

    cdef bint settle(self, Py_ssize_t i, int32_t first, int32_t stop) noexcept:
        """Solve some of the quiet states, from the last. Returns whether any value changed."""
        cdef double old, value
        cdef bint changed = False
        cdef int32_t j
        for j in range(stop - 1, first - 1, -1):
            old = self.finish[i, self.quiet[j]]
            value = self.solve(i, self.quiet[j])
            changed |= fabs(value - old) > TOLERANCE * value
        return changed

    cdef inline double solve(self, Py_ssize_t i, int32_t state) noexcept:
        cdef double value = self.endings[state] if i == self.classes.shape[0] else 0, loop = 0
        cdef int32_t place
        for place in range(self.departure_starts[state], self.departure_starts[state + 1]):
            if self.targets[place] == state and not self.steps[place]:
                loop += self.chances[place]
            else:
                value += self.through(i, place)
        if loop:
            value /= 1 - loop
        self.finish[i, state] = value
        return value

    cdef draw(self, uint64_t seed):
        cdef Py_ssize_t i = 0
        cdef int32_t state = 0, following, place
        cdef double total
        path = []
        while True:
            total, following = self.endings[state] * (i == self.classes.shape[0]), -1
            for place in range(self.departure_starts[state], self.departure_starts[state + 1]):
                if wins(&seed, &total, self.through(i, place)):
                    following = self.targets[place]
            if following < 0:
                return np.array(path, dtype=np.int32)
            state = following
            i += self.kinds[state] & PARENT
            path.append(state)
