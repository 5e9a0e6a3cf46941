"""A Corpus as C pointers, for the kernels of this package. The caller keeps the Corpus alive."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from blsspeller._bls cimport span
from blsspeller.kernel.arrays cimport address


cdef enum:
    BLANK = 4

cdef struct Arrays:
    const uint8_t* codes
    const int64_t* gene_starts
    const uint8_t* gene_leaves
    const int64_t* family_genes
    const int32_t* family_trees
    const double* family_divisors
    const int64_t* tree_branches
    const uint64_t* branch_leaves
    const double* branch_lengths
    int64_t size
    int64_t families


cdef inline Arrays arrays_of(corpus) except *:
    cdef Arrays arrays
    arrays.codes = <uint8_t*>address(corpus.codes, "uint8")
    arrays.gene_starts = <int64_t*>address(corpus.gene_starts, "int64")
    arrays.gene_leaves = <uint8_t*>address(corpus.gene_leaves, "uint8")
    arrays.family_genes = <int64_t*>address(corpus.family_genes, "int64")
    arrays.family_trees = <int32_t*>address(corpus.family_trees, "int32")
    arrays.family_divisors = <double*>address(corpus.family_divisors, "float64")
    arrays.tree_branches = <int64_t*>address(corpus.tree_branches, "int64")
    arrays.branch_leaves = <uint64_t*>address(corpus.branch_leaves, "uint64")
    arrays.branch_lengths = <double*>address(corpus.branch_lengths, "float64")
    arrays.size = len(corpus.codes)
    arrays.families = corpus.family_count
    return arrays


cdef inline uint64_t leaf_of(const Arrays* arrays, int64_t gene) noexcept nogil:
    return <uint64_t>1 << arrays.gene_leaves[gene]


cdef inline double bls_of(const Arrays* arrays, int64_t family, uint64_t leaves) noexcept nogil:
    if leaves & (leaves - 1) == 0:  # one leaf, as most words have
        return 0
    cdef int64_t first = arrays.tree_branches[arrays.family_trees[family]]
    cdef int64_t branches = arrays.tree_branches[arrays.family_trees[family] + 1] - first
    return span(
        arrays.branch_leaves + first, arrays.branch_lengths + first, branches, leaves
    ) / arrays.family_divisors[family]


cdef inline uint64_t scrambled(uint64_t value) noexcept nogil:
    """A hash whose high bits depend on all of the value's."""
    return value * 0x9E3779B97F4A7C15ULL
