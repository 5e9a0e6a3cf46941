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
    cdef const int32_t[::1] kinds, parent_classes, targets, departures, departure_starts, classes
    cdef const double[::1] edges, endings
    cdef int32_t region_states
    cdef double[:, ::1] finish
    cdef double[::1] shrink  # what each row was multiplied by, against the next

    def __init__(self, layout, edges, classes):
        self.kinds, self.parent_classes = layout.kinds, layout.parent_classes
        self.targets, self.endings = layout.targets, layout.endings
        self.departures, self.departure_starts = layout.departures, layout.departure_starts
        self.edges, self.classes, self.region_states = edges, classes, layout.region_states
        self.finish = np.zeros((len(classes) + 1, len(layout.kinds)))
        self.shrink = np.ones(len(classes) + 1)

    cdef inline double through(self, Py_ssize_t i, int32_t edge) noexcept:
        cdef int32_t target = self.targets[edge]
        if not self.kinds[target] & PARENT:
            return self.edges[edge] * self.finish[i, target]
        if i == self.classes.shape[0]:
            return 0
        return self.edges[edge] * self.finish[i + 1, target] * self.shrink[i]

    cdef void solve_row(self, Py_ssize_t i) noexcept:
        """States that spell no parent form cycles, all of which pass through a region. So the
        blocks and the regions are solved in turn until the regions settle."""
        cdef double largest = 0
        cdef int32_t state
        self.solve_states(i, 0, self.region_states)
        while True:
            self.solve_states(i, self.region_states, self.kinds.shape[0])
            if not self.solve_states(i, 0, self.region_states):
                break
        for state in range(self.kinds.shape[0]):
            largest = max(largest, self.finish[i, state])
        if i and largest:
            self.shrink[i - 1] = 1 / largest

    cdef bint solve_states(self, Py_ssize_t i, int32_t first, int32_t stop) noexcept:
        """Returns whether any value changed."""
        cdef double value, loop
        cdef int32_t state, place, edge
        cdef bint changed = False
        for state in range(stop - 1, first - 1, -1):
            if self.kinds[state] & PARENT and not (i and self.may_spell(state, i - 1)):
                continue
            value, loop = self.endings[state] * (i == self.classes.shape[0]), 0
            for place in range(self.departure_starts[state], self.departure_starts[state + 1]):
                edge = self.departures[place]
                if self.targets[edge] == state and not self.kinds[state] & PARENT:
                    loop += self.edges[edge]
                else:
                    value += self.through(i, edge)
            value /= 1 - loop
            changed |= fabs(value - self.finish[i, state]) > TOLERANCE * value
            self.finish[i, state] = value
        return changed

    cdef inline bint may_spell(self, int32_t state, Py_ssize_t i) noexcept:
        return self.classes[i] == ANY_CLASS or self.classes[i] == self.parent_classes[state]

    cdef draw(self, uint64_t seed):
        cdef Py_ssize_t i = 0
        cdef int32_t state = 0, following, place
        cdef double total
        path = []
        while True:
            total, following = self.endings[state] * (i == self.classes.shape[0]), -1
            for place in range(self.departure_starts[state], self.departure_starts[state + 1]):
                if wins(&seed, &total, self.through(i, self.departures[place])):
                    following = self.targets[self.departures[place]]
            if following < 0:
                return np.array(path, dtype=np.int32)
            state = following
            i += self.kinds[state] & PARENT
            path.append(state)
