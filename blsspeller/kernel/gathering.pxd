# Lists the suffixes of one node by scanning the packed input.
#
# The list of the root would not fit in memory, so each task starts a few letters down. One XOR
# tests a letter of the key in 28 windows at once.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from blsspeller.kernel.suffixes cimport (
    LEAF_SHIFT, MAX_UNITS, REACH_SHIFT, UNIT_SHIFT, WINDOW, Prefix
)
from blsspeller.kernel.vector cimport LIST_SLACK, leading_zeros, list_bits, lowest_bit


cdef enum:
    SCAN_STEP = 28  # the letters that one unaligned 64-bit read always holds
    SCAN_STEPS = 64
    SCAN_RUN = SCAN_STEPS * SCAN_STEP


cdef struct Text:
    # Both strands of every gene, one after the other, with genes sorted by family and leaf.
    const uint8_t* letters  # 2 bits a position
    const uint8_t* blanks  # 1 bit a position
    const int64_t* strand_starts
    const uint8_t* gene_leaves
    const int64_t* family_genes
    int64_t families
    bint aligned
    int anchor
    int shortest_word
    uint32_t window_mask  # the letters that some word uses


cdef struct Gathering:
    uint64_t* suffixes
    int64_t size
    int64_t capacity
    int32_t* unit_families
    int64_t units


cdef inline uint64_t bits_at(const uint8_t* packed, int64_t bit) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, packed + (bit >> 3), 8)
    return bits >> (bit & 7)


cdef inline void find_matches(
    const Text* text, const Prefix* prefix, int64_t window, int64_t windows, uint64_t* hits
) noexcept nogil:
    """For up to SCAN_RUN windows, SCAN_STEP to a word: bit 2i says that window i has the prefix."""
    cdef int64_t i, step, bit, steps = (windows + SCAN_STEP - 1) // SCAN_STEP
    cdef const uint8_t* letters
    cdef uint64_t bases
    for step in range(steps):
        hits[step] = 0
    for i in range(prefix.length):
        bit = 2 * (window + prefix.offsets[i])
        bases = (prefix.letters >> 2 * prefix.offsets[i] & 3) * 0x5555555555555555ULL
        letters = text.letters + (bit >> 3)
        for step in range(steps):
            hits[step] |= bits_at(letters + step * (SCAN_STEP >> 2), bit & 7) ^ bases
    for step in range(steps):
        hits[step] = ~(hits[step] | hits[step] >> 1) & 0x55555555555555ULL
    hits[steps - 1] &= (<uint64_t>1 << 2 * (windows - (steps - 1) * SCAN_STEP)) - 1


cdef inline uint64_t suffix_at(
    const Text* text, const Prefix* prefix, int64_t window, uint64_t tag, bint* usable
) noexcept nogil:
    cdef uint64_t blanks = <uint16_t>bits_at(text.blanks, window)
    tag |= bits_at(text.letters, 2 * window) & text.window_mask
    if not blanks:
        usable[0] = True
        return tag | <uint64_t>(WINDOW - 1) << REACH_SHIFT
    cdef uint64_t before = (<uint64_t>1 << text.anchor) - 1
    cdef int first = 63 - leading_zeros((blanks & before) << 1 | 1)
    cdef int end = lowest_bit(blanks & ~before | 1 << WINDOW)
    cdef uint64_t reach = first << 4 | (end - 1) & 15
    usable[0] = (end >= prefix.end) & (end - first >= text.shortest_word)
    return tag | reach << REACH_SHIFT


cdef inline int64_t gather(
    const Text* text, const Prefix* prefix, int64_t family, Gathering* found
) noexcept nogil:
    """List the suffixes with a prefix, for as many whole families as fit. Returns the next."""
    cdef int64_t positions
    found.size = found.units = 0
    while family < text.families:
        positions = (
            text.strand_starts[2 * text.family_genes[family + 1]]
            - text.strand_starts[2 * text.family_genes[family]]
        )
        if found.size + positions > found.capacity:
            break
        if not text.aligned:
            gather_family(text[0], prefix, family, found)
        elif found.units + 2 * strand_length(text, 2 * text.family_genes[family]) <= MAX_UNITS:
            gather_columns(text, prefix, family, found)
        else:
            break
        family += 1
    return family


cdef inline int64_t strand_length(const Text* text, int64_t strand) noexcept nogil:
    return text.strand_starts[strand + 1] - text.strand_starts[strand]


cdef inline void gather_family(
    const Text text, const Prefix* prefix, int64_t family, Gathering* found
) noexcept nogil:
    cdef uint64_t* out = found.suffixes + found.size
    cdef uint64_t suffix, tag, last = ~<uint64_t>0, before_last = last
    cdef int64_t gene, window, windows, stop, i
    cdef uint64_t hits[SCAN_STEPS]
    cdef uint16_t places[SCAN_RUN + LIST_SLACK]
    cdef bint usable
    for gene in range(text.family_genes[family], text.family_genes[family + 1]):
        tag = <uint64_t>found.units << UNIT_SHIFT | <uint64_t>text.gene_leaves[gene] << LEAF_SHIFT
        window = text.strand_starts[2 * gene] - text.anchor
        stop = text.strand_starts[2 * gene + 2] - text.anchor
        while window < stop:
            windows = min(stop - window, <int64_t>SCAN_RUN)
            find_matches(&text, prefix, window, windows, hits)
            for i in range(list_hits(hits, windows, places)):
                out[0] = suffix = suffix_at(&text, prefix, window + places[i], tag, &usable)
                # Copies never split apart, so a simple repeat would weigh on every level below.
                out += usable & (suffix != last) & (suffix != before_last)
                # An unusable suffix may have the bits of a usable one: an end of 0 packs as 16.
                before_last, last = last, suffix | -<uint64_t>(not usable)
            window += SCAN_RUN
    found.size = out - found.suffixes
    found.unit_families[found.units] = family
    found.units += 1


cdef inline int64_t list_hits(
    const uint64_t* hits, int64_t windows, uint16_t* places
) noexcept nogil:
    cdef int64_t step, count = 0
    for step in range((windows + SCAN_STEP - 1) // SCAN_STEP):
        count = list_bits(hits[step], 2 * step * SCAN_STEP, places, count)
    for step in range(count):
        places[step] >>= 1
    return count


cdef inline void gather_columns(
    const Text* text, const Prefix* prefix, int64_t family, Gathering* found
) noexcept nogil:
    cdef int64_t first = text.family_genes[family], rows = text.family_genes[family + 1] - first
    cdef int64_t columns = strand_length(text, 2 * first)
    cdef int64_t strand, column, window, windows, step, row
    cdef uint64_t hits[SCAN_STEPS]
    cdef uint64_t once[SCAN_STEPS]
    cdef uint64_t twice[SCAN_STEPS]
    cdef uint16_t places[SCAN_RUN + LIST_SLACK]
    for strand in range(2):
        column = 0
        while column < columns:
            window = text.strand_starts[2 * first + strand] - text.anchor + column
            windows = min(columns - column, <int64_t>SCAN_RUN)
            for step in range(SCAN_STEPS):
                hits[step] = once[step] = twice[step] = 0
            for row in range(rows):
                find_matches(text, prefix, window + 2 * columns * row, windows, hits)
                for step in range(SCAN_STEPS):
                    twice[step] |= once[step] & hits[step]
                    once[step] |= hits[step]
            for step in range(list_hits(twice, windows, places)):
                gather_column(text, prefix, family, window + places[step], found)
            column += windows


cdef inline void gather_column(
    const Text* text, const Prefix* prefix, int64_t family, int64_t window, Gathering* found
) noexcept nogil:
    cdef int64_t gene, size = found.size
    cdef uint64_t tag
    cdef bint usable
    for gene in range(text.family_genes[family], text.family_genes[family + 1]):
        tag = <uint64_t>found.units << UNIT_SHIFT | <uint64_t>text.gene_leaves[gene] << LEAF_SHIFT
        found.suffixes[size] = suffix_at(text, prefix, window, tag, &usable)
        size += usable & (found.suffixes[size] & prefix.mask == prefix.letters)
        window += 2 * strand_length(text, 2 * gene)
    found.unit_families[found.units] = family
    found.units += size > found.size
    found.size = size
