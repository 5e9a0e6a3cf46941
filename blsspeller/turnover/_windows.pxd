"""Felsenstein pruning for a site's whole window, one branch at a time.

A window at a node is the hypothesis that an element stands there. It has the log odds of the
letters and gaps beyond the node against background, and for each column a vector that says which
letter they favour, scaled so that the column's equilibrium weighs it at 1.

On a branch the site is retained or lost as a whole. The two cases are summed for the odds. The
vectors of the sum are no product over columns, so each column takes the mean of the two cases,
weighted by their shares.
"""

from libc.math cimport INFINITY, exp, fabs, log, log1p
from libc.stdint cimport int32_t

from blsspeller.turnover._kinds cimport ABSENT, GAINED, LOST, RETAINED

cdef enum:
    WIDEST = 300  # formats.motifs.MAX_WIDTH


cdef struct Elements:
    const int32_t* widths
    const int32_t* first_classes
    const double* equilibria  # by class; the background's come first
    Py_ssize_t classes


cdef struct Edge:
    # A branch, and the node at its far end.
    const int32_t* positions  # of each near residue in the far node, or ABSENT
    const double* vectors  # the far node's, under the background
    const double* matrices
    const double* log_retention  # by element
    const double* log_loss
    const double* log_gain


cdef inline double dot(const double* a, const double* b) noexcept nogil:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


cdef inline void multiply(const double* matrix, const double* vector, double* out) noexcept nogil:
    cdef int x
    for x in range(4):
        out[x] = dot(matrix + 4 * x, vector)


cdef inline void premultiply(
    const double* vector, const double* matrix, double* out
) noexcept nogil:
    cdef int y
    for y in range(4):
        out[y] = (
            (vector[0] * matrix[y] + vector[1] * matrix[4 + y])
            + (vector[2] * matrix[8 + y] + vector[3] * matrix[12 + y])
        )


cdef inline double normalize(double* vector, const double* equilibrium) noexcept nogil:
    cdef double total = dot(vector, equilibrium), inverse = 1 / total
    cdef int x
    for x in range(4):
        vector[x] *= inverse
    return total


cdef inline double log_add(double a, double b) noexcept nogil:
    if a == -INFINITY or b == -INFINITY or fabs(a - b) > 37:  # beyond a double's precision
        return max(a, b)
    return max(a, b) + log1p(exp(-fabs(a - b)))


cdef inline const double* matrix_of(
    const Elements* elements, const double* matrices, int fate, Py_ssize_t class_
) noexcept nogil:
    return matrices + 16 * (fate * elements.classes + class_)


cdef inline void lift_background(const Edge* edge, Py_ssize_t near, double* out) noexcept nogil:
    """Multiply in what the far node says about one near residue."""
    cdef int x
    if edge.positions[near] != ABSENT:
        for x in range(4):
            out[x] *= dot(edge.matrices + 4 * x, edge.vectors + 4 * edge.positions[near])


cdef inline int32_t gapless_start(
    const int32_t* positions, const int32_t* window, int32_t width
) noexcept nogil:
    """Where a window's residues start in another node, if they are consecutive there."""
    cdef int32_t k, start = positions[window[0]]
    for k in range(1, width):
        if positions[window[k]] != start + k:
            return ABSENT
    return start


cdef inline double lift_window(
    const Elements* elements,
    int32_t element,
    const Edge* edge,
    const int32_t* window,
    const double* far_vectors,
    double far_log_odds,
    double* vectors,
    double* retained_share,
) noexcept nogil:
    """Multiply a branch into a window's `vectors`, and return what it adds to the log odds.

    `far_vectors` is NULL where a gap rules out retention.
    """
    cdef double[4 * WIDEST] retained
    cdef double[4 * WIDEST] lost
    cdef double retained_odds = 1, lost_odds = 1, share = 0
    cdef const double* equilibrium
    cdef Py_ssize_t k, x, class_, far, width = elements.widths[element]
    for k in range(width):
        class_, far = elements.first_classes[element] + k, edge.positions[window[k]]
        equilibrium = elements.equilibria + 4 * class_
        if far == ABSENT:
            for x in range(4):
                lost[4 * k + x] = 1
            continue
        multiply(
            matrix_of(elements, edge.matrices, LOST, class_), edge.vectors + 4 * far, lost + 4 * k
        )
        lost_odds *= normalize(lost + 4 * k, equilibrium)
        if far_vectors:
            multiply(
                matrix_of(elements, edge.matrices, RETAINED, class_),
                far_vectors + 4 * k,
                retained + 4 * k,
            )
            retained_odds *= normalize(retained + 4 * k, equilibrium)
    cdef double total = edge.log_loss[element] + log(lost_odds), kept
    if far_vectors:
        kept = edge.log_retention[element] + far_log_odds + log(retained_odds)
        total = log_add(total, kept)
        if kept > -INFINITY:
            share = exp(kept - total)
            for x in range(4 * width):
                lost[x] += share * (retained[x] - lost[x])
    for x in range(4 * width):
        vectors[x] *= lost[x]
    retained_share[0] = share
    return total


cdef inline double close_window(
    const Elements* elements, int32_t element, const int32_t* window, const double* scales,
    double* vectors,
) noexcept nogil:
    """Scale a window's vectors once all branches are in, and return the log odds that this frees.

    `scales` are what the node's background vectors were divided by.
    """
    cdef const double* equilibria = elements.equilibria + 4 * elements.first_classes[element]
    cdef double odds = 1
    cdef Py_ssize_t k
    for k in range(elements.widths[element]):
        odds *= normalize(vectors + 4 * k, equilibria + 4 * k) / scales[window[k]]
    return log(odds)


cdef inline Elements elements_of(model):
    """The pointers hold for as long as the model lives."""
    cdef const int32_t[::1] widths = model.widths, first_classes = model.first_classes
    cdef const double[:, ::1] equilibria = model.classes.equilibria
    if model.widest > WIDEST:
        raise ValueError("an element is too wide")
    return Elements(&widths[0], &first_classes[0], &equilibria[0, 0], equilibria.shape[0])


cdef inline const int32_t* start_of(const int32_t[::1] values) noexcept:
    if values.shape[0]:
        return &values[0]
    return NULL


cdef inline Edge edge_of(branch, const int32_t[::1] positions, const double[:, ::1] vectors):
    cdef const double[:, :, :, ::1] matrices = branch.matrices
    cdef const double[:, ::1] fates = branch.log_fates
    cdef Edge edge = Edge(
        NULL, NULL, &matrices[0, 0, 0, 0], &fates[RETAINED, 0], &fates[LOST, 0], &fates[GAINED, 0]
    )
    edge.positions = start_of(positions)
    if vectors.shape[0]:
        edge.vectors = &vectors[0, 0]
    return edge
