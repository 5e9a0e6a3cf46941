"""Profiles: what the leaves on one side of a branch say about each residue at its end.

A profile has Felsenstein's vector for each residue under the background, and a sparse list of
windows (see `_windows.pxd`). Windows are found by scanning the leaves, and travel from node to
node for as long as their odds stay above the element's cut-off.
"""

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport log
from libc.stdint cimport int32_t

from blsspeller.turnover._kinds cimport ABSENT, GAINED
from blsspeller.turnover._windows cimport (
    Edge, Elements, close_window, dot, edge_of, elements_of, gapless_start, lift_background,
    lift_window, log_add, matrix_of, multiply, normalize, start_of,
)

cimport cython

import numpy as np


cdef class Profile:
    def __init__(self, vectors):
        self.background = self.vectors = vectors
        self.length = len(vectors)
        self.first_windows = np.zeros(self.length + 2, dtype=np.int32)

    def __dealloc__(self):
        PyMem_Free(self.windows)
        PyMem_Free(self.window_positions)
        PyMem_Free(self.window_vectors)

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Make room to draft one more window, after the `columns_used`."""
        if self.columns_used + width > self.capacity:
            self.capacity = 2 * (self.columns_used + width) + 512
            self.windows = <Window*>grown(self.windows, self.capacity * sizeof(Window))
            self.window_positions = <int32_t*>grown(
                self.window_positions, self.capacity * sizeof(int32_t)
            )
            self.window_vectors = <double*>grown(
                self.window_vectors, self.capacity * 4 * sizeof(double)
            )
        return 0

    cdef void keep(self, int32_t element, Py_ssize_t width, double log_odds) noexcept:
        self.windows[self.window_count] = Window(element, self.columns_used, log_odds)
        self.window_count += 1
        self.columns_used += width

    cdef const Window* find(self, int32_t start, int32_t element) noexcept:
        cdef Py_ssize_t index
        for index in range(self.first_windows[start], self.first_windows[start + 1]):
            if self.windows[index].element == element:
                return &self.windows[index]
        return NULL


cdef void* grown(void* memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if not memory:
        raise MemoryError
    return memory


def scan(model, vectors, const double[::1] log_cutoffs):
    """A leaf's profile, with a window wherever an element's matrix passes its cut-off."""
    cdef Elements elements = elements_of(model)
    cdef Profile leaf = Profile(vectors)
    cdef const double[::1] cutoffs = np.exp(log_cutoffs)
    cdef const double* equilibria
    cdef double* draft
    cdef double odds
    cdef int32_t start, element, width, k, x
    for start in range(leaf.length):
        for element in range(cutoffs.shape[0]):
            width = elements.widths[element]
            if start + width > leaf.length:
                continue
            equilibria, odds = elements.equilibria + 4 * elements.first_classes[element], 1
            for k in range(width):
                odds *= dot(equilibria + 4 * k, &leaf.background[start + k, 0])
            if odds > cutoffs[element] and not is_mostly_unknown(leaf, start, width):
                leaf.reserve(width)
                for k in range(width):
                    leaf.window_positions[leaf.columns_used + k] = start + k
                    draft = leaf.window_vectors + 4 * (leaf.columns_used + k)
                    for x in range(4):
                        draft[x] = leaf.background[start + k, x]
                    normalize(draft, equilibria + 4 * k)
                leaf.keep(element, width, log(odds))
        leaf.first_windows[start + 1] = leaf.window_count
    leaf.first_windows[leaf.length + 1] = leaf.window_count
    return leaf


cdef bint is_mostly_unknown(Profile leaf, int32_t start, int32_t width) noexcept:
    """A run of N has even odds for every element, and would fill the profile with windows."""
    cdef int32_t at, x, unknown = 0, allowed
    for at in range(start, start + width):
        allowed = 0
        for x in range(4):
            allowed += leaf.background[at, x] > 0
        unknown += allowed == 4
    return 2 * unknown > width


def combine(model, sides, const double[::1] log_cutoffs, *, bint gains):
    """The profile of a node, or of a pairwise alignment, from those of two neighbours.

    Each of `sides` has a `branch`, the neighbour's `profile`, and the `positions` of our residues
    in it and the `columns` of its residues here. With `gains` (Gain-Loss Felsenstein) the odds of
    a window are against a background that may have gained the site further out; without (Lossy
    Felsenstein), against one that has not.
    """
    cdef Combiner combiner = Combiner(model, sides, log_cutoffs, gains)
    cdef Profile result = combiner.result
    cdef Py_ssize_t i
    combiner.prune_background()
    for i in range(result.length):
        combiner.carry_windows(i, 0)
        combiner.carry_windows(i, 1)
        result.first_windows[i + 1] = result.window_count
    result.first_windows[result.length + 1] = result.window_count
    return result


@cython.final
cdef class Combiner:
    cdef Elements elements
    cdef Edge[2] edges
    cdef Profile result, first, second
    cdef (const int32_t*)[2] columns
    cdef const double[::1] log_cutoffs
    cdef double[::1] scales
    cdef bint gains

    def __init__(self, model, sides, log_cutoffs, gains):
        first, second = sides
        self.elements, self.log_cutoffs, self.gains = elements_of(model), log_cutoffs, gains
        self.first, self.second = first.profile, second.profile
        self.columns[0], self.columns[1] = start_of(first.columns), start_of(second.columns)
        self.edges[0] = edge_of(first.branch, first.positions, self.first.background)
        self.edges[1] = edge_of(second.branch, second.positions, self.second.background)
        self.result = Profile(np.empty((len(first.positions), 4)))
        self.scales = np.empty(self.result.length)

    cdef void prune_background(self) noexcept:
        cdef Py_ssize_t i
        cdef double* vector
        for i in range(self.result.length):
            vector = &self.result.background[i, 0]
            vector[0] = vector[1] = vector[2] = vector[3] = 1
            lift_background(&self.edges[0], i, vector)
            lift_background(&self.edges[1], i, vector)
            self.scales[i] = normalize(vector, self.elements.equilibria)

    cdef int carry_windows(self, Py_ssize_t i, int side) except -1:
        """Take over a neighbour's windows that start at residue i."""
        cdef int32_t start = self.edges[side].positions[i], element, width, k, twin
        if start == ABSENT or not (self.second if side else self.first).window_count:
            return 0
        cdef Profile far = self.second if side else self.first
        cdef const int32_t* columns = self.columns[side]
        cdef int32_t* window
        cdef Py_ssize_t index
        for index in range(far.first_windows[start], far.first_windows[start + 1]):
            element = far.windows[index].element
            width = self.elements.widths[element]
            self.result.reserve(width)
            window = self.result.window_positions + self.result.columns_used
            for k in range(width):
                window[k] = columns[far.window_positions[far.windows[index].offset + k]]
                if window[k] == ABSENT:
                    break
            else:
                twin = gapless_start(self.edges[0].positions, window, width) if side else ABSENT
                if twin == ABSENT or not self.first.find(twin, element):
                    self.score(element, window)
        return 0

    cdef void score(self, int32_t element, const int32_t* window) noexcept:
        cdef double* vectors = self.result.window_vectors + 4 * self.result.columns_used
        cdef Py_ssize_t x, width = self.elements.widths[element]
        for x in range(4 * width):
            vectors[x] = 1
        cdef double log_odds = self.lift(&self.edges[0], self.first, element, window, vectors)
        log_odds += self.lift(&self.edges[1], self.second, element, window, vectors)
        log_odds += close_window(&self.elements, element, window, &self.scales[0], vectors)
        if log_odds > self.log_cutoffs[element]:
            self.result.keep(element, width, log_odds)

    cdef double lift(
        self, const Edge* edge, Profile far, int32_t element, const int32_t* window, double* vectors
    ) noexcept:
        """Where the neighbour lists no such window, its background vectors stand in."""
        cdef int32_t start = gapless_start(edge.positions, window, self.elements.widths[element])
        cdef const Window* listed = NULL
        cdef const double* far_vectors = NULL
        cdef double share, far_log_odds = 0, log_odds
        if start != ABSENT:
            far_vectors = edge.vectors + 4 * start
            listed = far.find(start, element)
        if listed:
            far_vectors, far_log_odds = far.window_vectors + 4 * listed.offset, listed.log_odds
        log_odds = lift_window(
            &self.elements, element, edge, window, far_vectors, far_log_odds, vectors, &share
        )
        if self.gains and listed:
            log_odds -= log_add(0, far_log_odds + self.log_gain(edge, element, far_vectors))
        return log_odds

    cdef double log_gain(self, const Edge* edge, int32_t element, const double* vectors) noexcept:
        cdef double[4] near
        cdef double odds = 1
        cdef Py_ssize_t k, class_
        for k in range(self.elements.widths[element]):
            class_ = self.elements.first_classes[element] + k
            multiply(
                matrix_of(&self.elements, edge.matrices, GAINED, class_), vectors + 4 * k, near
            )
            odds *= dot(self.elements.equilibria, near)
        return edge.log_gain[element] + log(odds)
