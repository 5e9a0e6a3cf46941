"""The site blocks of the pair HMM, run only where a profile has a window for them.

A *placement* is a block laid on a window. The window fixes one coordinate of each of the block's
states, so a placement is a small table over its states and the other, free coordinate x:

    retention   both are fixed, so there is one x, and the block is a jump along a diagonal
    loss        x is the child's position; the table is filled at once, when its last row is due
    gain        x is the parent's position; the table grows by one x with each row

A path enters from a region's states in the lattice, and leaves into a hub there.
"""

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport exp
from libc.stdint cimport int32_t

from blsspeller.turnover._draw cimport wins
from blsspeller.turnover._kinds cimport ABSENT, BOTH, CHILD, GAINED, LOST, PARENT, RETAINED
from blsspeller.turnover._lattice cimport cell
from blsspeller.turnover._windows cimport dot, elements_of, matrix_of, multiply, premultiply

cimport cython

import numpy as np

cdef double RETENTION_MARGIN = 3  # a site is likelier than its two sides say if they agree
cdef double SUREST = 60  # log odds; more would only risk overflow


@cython.final
cdef class Placements:
    def __init__(self, model, branch, parent, child, parent_vectors, child_vectors):
        layout = model.layout
        self.elements, self.parent, self.child = elements_of(model), parent, child
        self.parent_vectors, self.child_vectors = parent_vectors, child_vectors
        self.kinds, self.steps = layout.kinds, layout.steps
        self.parent_classes, self.child_classes = layout.parent_classes, layout.child_classes
        self.sources, self.arrival_starts = layout.sources, layout.arrival_starts
        self.block_starts, self.block_sides = layout.block_starts, layout.block_sides
        self.blocks, self.element_starts = layout.blocks_by_element, layout.element_starts
        self.block_hubs = layout.block_hubs
        self.edges, self.entries, self.exits = branch.edges, branch.entries, branch.exits
        self.matrices, self.log_no_gap = branch.matrices, branch.log_no_gap
        self.due_at_row = np.full(parent.length + 1, ABSENT, dtype=np.int32)
        self.due_at_column = np.full(child.length + 1, ABSENT, dtype=np.int32)

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef int place(self, const Lattice* lattice, parent_runs, child_runs, double least) except -1:
        """Lay gain and loss on windows, and retention on pairs of like windows in the band, where
        their odds and the chance of the block come to `least`."""
        cdef double[::1] ours = window_weights(&self.elements, self.parent, parent_runs)
        cdef double[::1] theirs = window_weights(&self.elements, self.child, child_runs)
        cdef Py_ssize_t index, other, place, i
        cdef const Window* window
        cdef int32_t block, element
        cdef double weight
        self.lattice = lattice
        for index in range(self.parent.window_count):
            window = &self.parent.windows[index]
            element, i = window.element, self.parent.window_positions[window.offset]
            for place in range(self.element_starts[element], self.element_starts[element + 1]):
                block = self.blocks[place]
                if self.block_sides[block] == PARENT and ours[index] * self.entries[block] > least:
                    self.add(block, window, NULL, ours[index])
                elif self.block_sides[block] == BOTH:
                    weight = ours[index] * self.entries[block] * RETENTION_MARGIN
                    weight *= exp(-self.elements.widths[element] * self.log_no_gap)
                    for other in range(
                        self.child.first_windows[lattice.low[i]],
                        self.child.first_windows[lattice.high[i] + 1],
                    ):
                        if self.child.windows[other].element == element and (
                            weight * theirs[other] > least
                        ):
                            self.add(
                                block, window, &self.child.windows[other],
                                ours[index] * theirs[other],
                            )
        for index in range(self.child.window_count):
            window = &self.child.windows[index]
            element = window.element
            for place in range(self.element_starts[element], self.element_starts[element + 1]):
                block = self.blocks[place]
                if self.block_sides[block] == CHILD and theirs[index] * self.entries[block] > least:
                    self.add(block, NULL, window, theirs[index])
        self.values = np.empty(self.cells + 1)
        for index in range(self.count):
            self.fill_emissions(&self.items[index])
        return 0

    cdef int add(
        self, int32_t block, const Window* parent, const Window* child, double weight
    ) except -1:
        cdef Placement new = Placement(
            block, self.block_sides[block], parent, child, 0, 0, 0, 0, 0, 0, 0, weight, self.cells
        )
        cdef const Lattice* lattice = self.lattice
        cdef Py_ssize_t last = self.elements.widths[(parent if parent else child).element] - 1
        cdef int32_t* due
        if parent:
            new.entry_i = self.parent.window_positions[parent.offset]
            new.exit_i = self.parent.window_positions[parent.offset + last] + 1
        if child:
            new.entry_j = self.child.window_positions[child.offset]
            new.exit_j = self.child.window_positions[child.offset + last] + 1
        if new.sides == PARENT:
            new.first_x, new.last_x = lattice.low[new.entry_i], lattice.high[new.exit_i]
        elif new.sides == CHILD:
            new.first_x = count_below(lattice.high, self.parent.length + 1, new.entry_j)
            new.last_x = count_below(lattice.low, self.parent.length + 1, new.exit_j + 1) - 1
            self.widest = max(self.widest, new.exit_j - new.entry_j)
        if self.count == self.capacity:
            self.capacity = 2 * self.capacity + 64
            grown = PyMem_Realloc(self.items, self.capacity * sizeof(Placement))
            if not grown:
                raise MemoryError
            self.items = <Placement*>grown
        due = &self.due_at_row[new.exit_i] if parent else &self.due_at_column[new.entry_j]
        new.following, due[0] = due[0], self.count
        self.items[self.count] = new
        self.count += 1
        self.cells += (
            (self.block_starts[block + 1] - self.block_starts[block])
            * <Py_ssize_t>(4 + new.last_x - new.first_x + 1)
        )
        return 0

    cdef void fill_emissions(self, const Placement* placement) noexcept:
        """Sum out the site's letter. That leaves a vector to meet the free side's, or, for a
        state that emits nothing there, one number."""
        cdef double* out = &self.values[placement.offset]
        cdef const double* background = self.elements.equilibria
        cdef const double* matrices = &self.matrices[0, 0, 0, 0]
        cdef const double* ours = NULL
        cdef const double* theirs = NULL
        cdef double[4] joint = [0, 0, 0, 0]
        cdef int32_t state, class_, x, k
        for state in range(
            self.block_starts[placement.block], self.block_starts[placement.block + 1]
        ):
            class_ = self.parent_classes[state] | self.child_classes[state]
            k = self.steps[state] - 1
            if placement.parent:
                ours = self.parent.window_vectors + 4 * (placement.parent.offset + k)
                for x in range(4):
                    joint[x] = ours[x] * background[4 * class_ + x]
            if placement.child:
                theirs = self.child.window_vectors + 4 * (placement.child.offset + k)
            if not class_:
                for x in range(4):
                    out[x] = background[x]
            elif self.kinds[state] != BOTH:
                out[0] = 1  # a window's vectors are scaled to this
            elif placement.sides == CHILD:
                multiply(matrix_of(&self.elements, matrices, GAINED, class_), theirs, out)
                for x in range(4):
                    out[x] *= background[x]
            elif placement.sides == PARENT:
                premultiply(joint, matrix_of(&self.elements, matrices, LOST, class_), out)
            else:
                premultiply(joint, matrix_of(&self.elements, matrices, RETAINED, class_), out)
                out[0] = dot(out, theirs)
            out += 4

    cdef inline double emission(
        self, const Placement* placement, int32_t state, int32_t x
    ) noexcept:
        cdef const double* numbers = &self.values[
            placement.offset + 4 * (state - self.block_starts[placement.block])
        ]
        cdef int free = self.kinds[state] & ~placement.sides
        if not free:
            return numbers[0]
        if x == 0:
            return 0
        if free == CHILD:
            return dot(numbers, &self.child_vectors[x - 1, 0])
        return dot(numbers, &self.parent_vectors[x - 1, 0]) * self.lattice.shrink[x]

    cdef inline double* states_at(self, const Placement* placement, int32_t x) noexcept:
        """To be indexed by a state's number in the layout."""
        cdef Py_ssize_t first = self.block_starts[placement.block]
        cdef Py_ssize_t states = self.block_starts[placement.block + 1] - first
        return &self.values[0] + (placement.offset + states * (4 + x - placement.first_x) - first)

    cdef inline double before(
        self, const Placement* placement, int32_t state, int32_t x, int32_t edge
    ) noexcept:
        """The forward value that one edge brings to a state."""
        cdef int32_t source = self.sources[edge]
        x -= (self.kinds[state] & ~placement.sides) != 0
        if x < placement.first_x:
            return 0
        if source >= self.lattice.states:
            return self.edges[edge] * self.states_at(placement, x)[source]
        return self.edges[edge] * cell(
            self.lattice,
            placement.entry_i if placement.parent else x,
            placement.entry_j if placement.child else x,
        )[source]

    cdef double advance(self, const Placement* placement, int32_t x) noexcept:
        """Fill the table at x, and return what leaves the block there."""
        cdef double* values = self.states_at(placement, x)
        cdef double value, leaving = 0
        cdef int32_t state, edge
        for state in range(
            self.block_starts[placement.block], self.block_starts[placement.block + 1]
        ):
            value = 0
            for edge in range(self.arrival_starts[state], self.arrival_starts[state + 1]):
                value += self.before(placement, state, x, edge)
            values[state] = value = value * self.emission(placement, state, x)
            leaving += value * self.exits[state]
        return leaving

    cdef inline double exit_weight(self, const Placement* placement) noexcept:
        """A table that is filled at once is on the scale of its first row."""
        cdef const double* log_scale = self.lattice.log_scale
        return placement.weight * exp(log_scale[placement.exit_i] - log_scale[placement.entry_i])

    cdef void finish_row(self, Py_ssize_t i, double* inflow) noexcept:
        """Run what ends in row i, or has its entry to the left of it. `inflow` is by column."""
        cdef const Placement* placement
        cdef int32_t index = self.due_at_row[i], x, j, low = self.lattice.low[i]
        cdef double leaving, weight
        while index != ABSENT:
            placement = &self.items[index]
            weight = self.exit_weight(placement)
            for x in range(placement.first_x, placement.last_x + 1):
                leaving, j = self.advance(placement, x), placement.exit_j if placement.child else x
                if low <= j <= self.lattice.high[i]:
                    inflow[j * self.lattice.states + self.block_hubs[placement.block]] += (
                        leaving * weight
                    )
            index = placement.following
        for j in range(max(0, low - self.widest), low):
            self.pass_column(i, j, inflow)

    cdef void pass_column(self, Py_ssize_t i, Py_ssize_t j, double* inflow) noexcept:
        """Advance the gains that are entered from column j."""
        cdef const Placement* placement
        cdef int32_t index = self.due_at_column[j]
        cdef double leaving
        while index != ABSENT:
            placement = &self.items[index]
            if i <= placement.last_x:
                leaving = self.advance(placement, i) * placement.weight
                if placement.exit_j <= self.lattice.high[i]:
                    inflow[
                        placement.exit_j * self.lattice.states + self.block_hubs[placement.block]
                    ] += leaving
            index = placement.following

    cdef void offer_exits(
        self, Cursor* cursor, int32_t i, int32_t j, int32_t hub, double weight
    ) noexcept:
        """Offer the traceback each block state that leaves into a hub of cell (i, j)."""
        cdef const Placement* placement
        cdef int32_t index, state, x
        cdef double value
        for index in range(self.count):
            placement = &self.items[index]
            x = free_coordinate(placement, i, j)
            if (
                (placement.parent and placement.exit_i != i)
                or (placement.child and placement.exit_j != j)
                or not placement.first_x <= x <= placement.last_x
                or self.block_hubs[placement.block] != hub
            ):
                continue
            for state in range(
                self.block_starts[placement.block], self.block_starts[placement.block + 1]
            ):
                value = self.states_at(placement, x)[state] * self.exits[state]
                if wins(&cursor.seed, &cursor.total, value * weight * self.exit_weight(placement)):
                    cursor.i, cursor.j, cursor.state, cursor.placement = i, j, state, index

    cdef Py_ssize_t trace(self, Cursor* cursor, int32_t[:, ::1] path, Py_ssize_t at) except -1:
        """Walk back through the cursor's placement, writing the path leftwards from `at`."""
        cdef const Placement* placement = &self.items[cursor.placement]
        cdef int32_t state = cursor.state, edge, source, k, kind
        cdef int32_t x = free_coordinate(placement, cursor.i, cursor.j)
        cdef double total
        while state >= self.lattice.states:
            at -= 1
            kind, k = self.kinds[state], self.steps[state] - 1
            path[0, at] = x - 1 if kind & PARENT else ABSENT
            path[1, at] = x - 1 if kind & CHILD else ABSENT
            path[2, at] = state
            if kind & placement.sides & PARENT:
                path[0, at] = self.parent.window_positions[placement.parent.offset + k]
            if kind & placement.sides & CHILD:
                path[1, at] = self.child.window_positions[placement.child.offset + k]
            total, source = 0, ABSENT
            for edge in range(self.arrival_starts[state], self.arrival_starts[state + 1]):
                if wins(&cursor.seed, &total, self.before(placement, state, x, edge)):
                    source = self.sources[edge]
            if source == ABSENT:
                raise FloatingPointError("the traceback met a dead end")
            x -= (kind & ~placement.sides) != 0
            state = source
        cursor.i = placement.entry_i if placement.parent else x
        cursor.j = placement.entry_j if placement.child else x
        cursor.state, cursor.placement = state, ABSENT
        return at


cdef inline int32_t free_coordinate(const Placement* placement, int32_t i, int32_t j) noexcept:
    return 0 if placement.sides == BOTH else j if placement.parent else i


cdef double[::1] window_weights(const Elements* elements, Profile profile, runs):
    """Each window's odds, times the chance that its columns are kept and those between skipped."""
    cdef const int32_t[::1] skip_starts = runs.skip_starts
    cdef const double[::1] skip_weights = runs.skip_weights, keep_weights = runs.keep_weights
    cdef double[::1] weights = np.empty(profile.window_count)
    cdef const int32_t* positions
    cdef Py_ssize_t index, k, boundary
    for index in range(profile.window_count):
        positions = profile.window_positions + profile.windows[index].offset
        weights[index] = exp(min(profile.windows[index].log_odds, SUREST))
        for k in range(elements.widths[profile.windows[index].element]):
            boundary = positions[k]
            weights[index] *= keep_weights[boundary]
            while k and boundary > positions[k - 1] + 1:
                weights[index] *= skip_weights[boundary]
                boundary = skip_starts[boundary]
    return weights


cdef int32_t count_below(const int32_t* ascending, int32_t size, int32_t value) noexcept:
    cdef int32_t low = 0, middle
    while low < size:
        middle = (low + size) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            size = middle
    return low
