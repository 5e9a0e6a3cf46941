from libc.stdint cimport int32_t


cdef struct Window:
    int32_t element
    int32_t offset  # of its columns, in the profile's `window_positions` and `window_vectors`
    double log_odds


cdef class Profile:
    cdef readonly object vectors
    cdef readonly Py_ssize_t length, window_count
    cdef double[:, ::1] background
    cdef int32_t[::1] first_windows  # by start, and one more for the end
    cdef Window* windows
    cdef int32_t* window_positions
    cdef double* window_vectors
    cdef Py_ssize_t columns_used, capacity

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef void keep(self, int32_t element, Py_ssize_t width, double log_odds) noexcept
    cdef const Window* find(self, int32_t start, int32_t element) noexcept
