from libc.stdint cimport int32_t, int64_t, uint64_t


cdef struct Lattice:
    # The forward values of the regions' states. Row i holds the columns low[i] to high[i].
    Py_ssize_t states
    const int32_t* low
    const int32_t* high
    const int64_t* offsets
    double* values
    double* zeros  # stands for every cell outside the band
    double* shrink  # what each row was multiplied by, against the one before
    double* log_scale  # the sum of the logs of these


cdef struct Cursor:
    # A traceback: where it stands, and its draw among the places that it could go to next.
    int32_t i
    int32_t j
    int32_t state
    int32_t placement
    double total
    uint64_t seed


cdef inline double* cell(const Lattice* lattice, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if i < 0 or j < lattice.low[i] or j > lattice.high[i]:
        return lattice.zeros
    return lattice.values + (lattice.offsets[i] + j - lattice.low[i]) * lattice.states
