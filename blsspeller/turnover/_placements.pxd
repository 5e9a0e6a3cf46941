from libc.stdint cimport int32_t

from blsspeller.turnover._lattice cimport Cursor, Lattice
from blsspeller.turnover._pruning cimport Profile, Window
from blsspeller.turnover._windows cimport Elements


cdef struct Placement:
    int32_t block
    int32_t sides  # where the site is: PARENT, CHILD or BOTH
    const Window* parent
    const Window* child
    int32_t entry_i, entry_j, exit_i, exit_j  # on the sides that have the site
    int32_t first_x, last_x  # the free coordinate
    int32_t following  # the next placement that is due at the same row or column
    double weight
    Py_ssize_t offset  # in `values`: 4 emission numbers a state, then the states for each x


cdef class Placements:
    cdef const Lattice* lattice
    cdef Elements elements
    cdef Profile parent, child
    cdef const double[:, ::1] parent_vectors, child_vectors
    cdef const int32_t[::1] kinds, parent_classes, child_classes, steps, sources, arrival_starts
    cdef const int32_t[::1] block_starts, block_sides, block_hubs, blocks, element_starts
    cdef const double[::1] edges, entries
    cdef const double[:, :, :, ::1] matrices
    cdef double[::1] exits, values
    cdef int32_t[::1] due_at_row, due_at_column
    cdef double log_no_gap
    cdef Placement* items
    cdef Py_ssize_t count, capacity, cells, widest

    cdef int place(self, const Lattice* lattice, parent_runs, child_runs, double least) except -1
    cdef int add(self, int32_t block, const Window* parent, const Window* child, double) except -1
    cdef void fill_emissions(self, const Placement* placement) noexcept
    cdef double emission(self, const Placement* placement, int32_t state, int32_t x) noexcept
    cdef double before(self, const Placement*, int32_t state, int32_t x, int32_t edge) noexcept
    cdef double* states_at(self, const Placement* placement, int32_t x) noexcept
    cdef double advance(self, const Placement* placement, int32_t x) noexcept
    cdef double exit_weight(self, const Placement* placement) noexcept
    cdef void finish_row(self, Py_ssize_t i, double* inflow) noexcept
    cdef void pass_column(self, Py_ssize_t i, Py_ssize_t j, double* inflow) noexcept
    cdef void offer_exits(self, Cursor*, int32_t i, int32_t j, int32_t hub, double) noexcept
    cdef Py_ssize_t trace(self, Cursor* cursor, int32_t[:, ::1] path, Py_ssize_t at) except -1
