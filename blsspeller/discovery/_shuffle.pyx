"""Seeded shuffles of encoded sequences, in place.

A sequence is a walk on a graph whose vertices are its words of `order` letters, and whose edges
are the letters that follow them. For ACAGA at order 1 the edges are A>C, C>A, A>G and G>A. The
sequences with the same counts of (order + 1)-letter words, and the same start, are the walks that
use every edge once: here ACAGA and AGACA.

A walk does so exactly when the edges by which it leaves each vertex for the last time form a tree
that leads to the final vertex. So a uniform tree (Wilson's loop-erased walks), with the other
edges in random order, gives a uniform sequence (Kandel, Matias, Unger and Winkler 1996).
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

cdef enum:
    BASES = 4
    BITS_PER_BASE = 2
    HIGHEST_ORDER = 5
    VERTICES = 1 << BITS_PER_BASE * HIGHEST_ORDER

MAX_ORDER = HIGHEST_ORDER


cdef struct Vertex:
    int32_t edges[BASES]  # those not yet walked, by their letter
    int64_t in_tree_of  # the stretch whose tree it last joined
    uint8_t last_exit


def shuffle_stretches(uint8_t[::1] codes, int order, uint64_t seed):
    """Shuffle each stretch of bases. Every other code stays where it is."""
    if not 0 <= order <= HIGHEST_ORDER:
        raise ValueError(f"the order must be from 0 to {MAX_ORDER}")
    cdef Vertex graph[VERTICES]
    cdef int64_t start = 0, end, size = codes.shape[0]
    with nogil:
        memset(graph, 0, sizeof(graph))
        for end in range(size + 1):
            if end == size or codes[end] >= BASES:
                if end - start > order + 1:
                    shuffle_stretch(&codes[start], end - start, order, graph, end, &seed)
                start = end + 1


def shuffle_columns(
    uint8_t[::1] codes,
    const int64_t[::1] gene_starts,
    const int64_t[::1] family_genes,
    uint64_t seed,
):
    """Shuffle the columns of each family, whose rows stand back to back, each with an end mark."""
    cdef int64_t family, first, after, stride, column, other, gene, row
    for family in range(family_genes.shape[0] - 1):
        first, after = family_genes[family], family_genes[family + 1]
        stride = gene_starts[first + 1] - gene_starts[first]
        if gene_starts[after] != gene_starts[first] + stride * (after - first):
            raise ValueError("rows must be of equal length")
        for column in range(1, stride - 1):
            other = random_below(column + 1, &seed)
            for gene in range(first, after):
                row = gene_starts[gene]
                codes[row + column], codes[row + other] = codes[row + other], codes[row + column]


cdef void shuffle_stretch(
    uint8_t* letters, int64_t size, int order, Vertex* graph, int64_t stretch, uint64_t* state
) noexcept nogil:
    """The graph has no edges before, and none after."""
    cdef int mask = (1 << BITS_PER_BASE * order) - 1
    cdef int first = 0, vertex
    cdef int64_t i
    for i in range(order):
        first = follow(first, letters[i], mask)
    vertex = first
    for i in range(order, size):
        graph[vertex].edges[letters[i]] += 1
        vertex = follow(vertex, letters[i], mask)

    graph[vertex].in_tree_of = stretch
    vertex = first
    for i in range(order, size):
        join_tree(graph, vertex, mask, stretch, state)
        vertex = follow(vertex, letters[i], mask)

    vertex = first
    for i in range(order, size):
        if edge_count(&graph[vertex]):
            letters[i] = random_edge(&graph[vertex], state)
            graph[vertex].edges[letters[i]] -= 1
        else:
            letters[i] = graph[vertex].last_exit
        vertex = follow(vertex, letters[i], mask)


cdef inline void join_tree(
    Vertex* graph, int start, int mask, int64_t stretch, uint64_t* state
) noexcept nogil:
    """Walk at random up to the tree, and set aside the edges of that walk without its loops."""
    cdef int vertex = start
    while graph[vertex].in_tree_of != stretch:
        graph[vertex].last_exit = random_edge(&graph[vertex], state)
        vertex = follow(vertex, graph[vertex].last_exit, mask)
    vertex = start
    while graph[vertex].in_tree_of != stretch:
        graph[vertex].in_tree_of = stretch
        graph[vertex].edges[graph[vertex].last_exit] -= 1
        vertex = follow(vertex, graph[vertex].last_exit, mask)


cdef inline int follow(int vertex, uint8_t letter, int mask) noexcept nogil:
    return (vertex << BITS_PER_BASE | letter) & mask


cdef inline int32_t edge_count(const Vertex* vertex) noexcept nogil:
    return vertex.edges[0] + vertex.edges[1] + vertex.edges[2] + vertex.edges[3]


cdef inline uint8_t random_edge(const Vertex* vertex, uint64_t* state) noexcept nogil:
    cdef int64_t rank = random_below(edge_count(vertex), state)
    cdef int32_t up_to_c = vertex.edges[0] + vertex.edges[1]
    return (rank >= vertex.edges[0]) + (rank >= up_to_c) + (rank >= up_to_c + vertex.edges[2])


cdef inline int64_t random_below(uint64_t limit, uint64_t* state) noexcept nogil:
    """SplitMix64, so that a seed gives the same shuffle under any version of any library."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return (bits ^ bits >> 31) % limit
