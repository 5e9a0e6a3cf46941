# Suffixes, and what is done to a list of them: gather, split, select and prune.
#
# A suffix is one integer that holds a window of 16 letters and all else that the walk needs:
#
#     bit 63        44 43  38 37 36 35  32 31                 0
#        |    unit    | leaf |first|end - 1| letters, 2 bits each |
#
# The window's letter 0 is in the lowest bits. Letters `first` to `end` are the run of real bases
# around the anchor, a place that every word covers; together they are the suffix's reach. The
# others are arbitrary, and are ruled out only when a word is counted. A unit is what must conserve
# a word: a family (af), or one column of one strand of a family (ab). Lists stay sorted by unit
# and then by leaf.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from blsspeller._bls cimport Scorer, Scoring, may_reach, shared_depth
from blsspeller.kernel.vector cimport (
    WIDTH, bit_of_words, compress, count_bits, leading_zeros, load, lowest_bit, store, vector
)


cdef enum:
    WINDOW = 16
    REACH_SHIFT = 32
    LEAF_SHIFT = 38
    UNIT_SHIFT = 44
    MAX_UNITS = 1 << 20
    SCAN_STEP = 28  # the letters that one unaligned 64-bit read always holds
    RECENT = 256
    SELECT_RUN = 32
    PER_VECTOR = WIDTH // 8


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


cdef struct Prefix:
    # The exact letters on the way from the root to a node.
    int length
    int offsets[WINDOW]
    uint64_t repeated_bases[WINDOW]
    int end


cdef struct Gathering:
    uint64_t* suffixes
    int64_t size
    int64_t capacity
    int32_t* unit_families
    int64_t units


cdef inline int leaf_of(uint64_t suffix) noexcept nogil:
    return (suffix >> LEAF_SHIFT) & 63


cdef inline uint64_t bits_at(const uint8_t* packed, int64_t bit) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, packed + (bit >> 3), 8)
    return bits >> (bit & 7)


cdef inline uint64_t matches(
    const Text* text, const Prefix* prefix, int64_t window, int64_t windows
) noexcept nogil:
    """Bit 2i says that the window i further on has the prefix, for up to SCAN_STEP windows."""
    cdef uint64_t differs = 0
    cdef int i
    for i in range(prefix.length):
        differs |= (
            bits_at(text.letters, 2 * (window + prefix.offsets[i])) ^ prefix.repeated_bases[i]
        )
    return ~(differs | differs >> 1) & (
        <uint64_t>0x5555555555555555 >> (64 - 2 * min(windows, <int64_t>SCAN_STEP))
    )


cdef inline uint64_t suffix_at(
    const Text* text, const Prefix* prefix, int64_t window, uint64_t tag, bint* usable
) noexcept nogil:
    cdef uint64_t blanks = bits_at(text.blanks, window)
    cdef uint64_t before = (<uint64_t>1 << text.anchor) - 1
    cdef int first = 63 - leading_zeros((blanks & before) << 1 | 1)
    cdef int end = lowest_bit(blanks & ~before | 1 << WINDOW)
    cdef uint64_t reach = first << 4 | (end - 1) & 15
    usable[0] = (end >= prefix.end) & (end - first >= text.shortest_word)
    return tag | reach << REACH_SHIFT | bits_at(text.letters, 2 * window) & text.window_mask


cdef inline int64_t gather(
    const Text* text, const Prefix* prefix, int64_t family, Gathering* found
) noexcept nogil:
    """List the suffixes with a prefix, for as many whole families as fit. Returns the next."""
    cdef uint64_t recent[RECENT]
    cdef int64_t positions
    memset(recent, 255, sizeof(recent))
    found.size = found.units = 0
    while family < text.families:
        positions = (
            text.strand_starts[2 * text.family_genes[family + 1]]
            - text.strand_starts[2 * text.family_genes[family]]
        )
        if found.size + positions > found.capacity:
            break
        if not text.aligned:
            gather_family(text, prefix, family, found, recent)
        elif found.units + 2 * strand_length(text, 2 * text.family_genes[family]) <= MAX_UNITS:
            gather_columns(text, prefix, family, found)
        else:
            break
        family += 1
    return family


cdef inline int64_t strand_length(const Text* text, int64_t strand) noexcept nogil:
    return text.strand_starts[strand + 1] - text.strand_starts[strand]


cdef inline void gather_family(
    const Text* text, const Prefix* prefix, int64_t family, Gathering* found, uint64_t* recent
) noexcept nogil:
    cdef uint64_t* out = found.suffixes + found.size
    cdef uint64_t hits, suffix, tag, slot
    cdef int64_t gene, window, stop
    cdef bint usable
    for gene in range(text.family_genes[family], text.family_genes[family + 1]):
        tag = <uint64_t>found.units << UNIT_SHIFT | <uint64_t>text.gene_leaves[gene] << LEAF_SHIFT
        window = text.strand_starts[2 * gene] - text.anchor
        stop = text.strand_starts[2 * gene + 2] - text.anchor
        while window < stop:
            hits = matches(text, prefix, window, stop - window)
            while hits:
                suffix = suffix_at(text, prefix, window + (lowest_bit(hits) >> 1), tag, &usable)
                hits &= hits - 1
                # Copies never split apart, so a simple repeat would weigh on every level below.
                slot = <uint32_t>(<uint32_t>suffix * 2654435761U) >> 24
                out[0] = suffix
                out += usable & (recent[slot] != suffix)
                # An unusable suffix may have the bits of a usable one: its end can be 0.
                recent[slot] = suffix | -<uint64_t>(not usable)
            window += SCAN_STEP
    found.size = out - found.suffixes
    found.unit_families[found.units] = family
    found.units += 1


cdef inline void gather_columns(
    const Text* text, const Prefix* prefix, int64_t family, Gathering* found
) noexcept nogil:
    cdef int64_t first = text.family_genes[family]
    cdef int64_t rows = text.family_genes[family + 1] - first
    cdef int64_t columns = strand_length(text, 2 * first)
    cdef int64_t strand, step, row, start, window, unit_start
    cdef uint64_t hits, once, twice, tag, suffix, key = 0, key_mask = 0
    cdef bint usable
    for row in range(prefix.length):
        key_mask |= <uint64_t>3 << 2 * prefix.offsets[row]
        key |= (prefix.repeated_bases[row] & 3) << 2 * prefix.offsets[row]
    for strand in range(2):
        start = text.strand_starts[2 * first + strand] - text.anchor
        for step in range((columns + SCAN_STEP - 1) // SCAN_STEP):
            once = twice = 0
            for row in range(rows):
                window = start + 2 * columns * row + step * SCAN_STEP
                hits = matches(text, prefix, window, columns - step * SCAN_STEP)
                twice |= once & hits
                once |= hits
            while twice:
                window = start + step * SCAN_STEP + (lowest_bit(twice) >> 1)
                twice &= twice - 1
                unit_start = found.size
                for row in range(rows):
                    tag = (
                        <uint64_t>found.units << UNIT_SHIFT
                        | <uint64_t>text.gene_leaves[first + row] << LEAF_SHIFT
                    )
                    suffix = suffix_at(text, prefix, window + 2 * columns * row, tag, &usable)
                    found.suffixes[found.size] = suffix
                    found.size += usable & (suffix & key_mask == key)
                found.unit_families[found.units] = family
                found.units += found.size > unit_start


cdef inline void split(
    const uint64_t* suffixes, int64_t size, int offset, uint64_t** ends
) noexcept nogil:
    """Deal suffixes by their base at `offset`, onto four lists whose ends move on.

    It reads and writes up to a vector past the end of a list.
    """
    cdef uint64_t* a = ends[0]
    cdef uint64_t* c = ends[1]
    cdef uint64_t* g = ends[2]
    cdef uint64_t* t = ends[3]
    cdef uint32_t low, high, present = (1 << PER_VECTOR) - 1
    cdef vector some
    while size > 0:
        if size < PER_VECTOR:
            present = (1 << size) - 1
        some = load(suffixes)
        low = bit_of_words(some, 2 * offset) & present
        high = bit_of_words(some, 2 * offset + 1) & present
        a = append(a, some, present ^ (low | high))
        c = append(c, some, low & ~high)
        g = append(g, some, high & ~low)
        t = append(t, some, low & high)
        suffixes += PER_VECTOR
        size -= PER_VECTOR
    ends[0], ends[1], ends[2], ends[3] = a, c, g, t


cdef inline uint64_t* append(uint64_t* end, vector suffixes, uint32_t chosen) noexcept nogil:
    store(end, compress(suffixes, chosen))
    return end + count_bits(chosen)


cdef inline int64_t select(
    const uint64_t* suffixes, int64_t size, uint64_t mask, uint64_t letters, uint64_t* out
) noexcept nogil:
    """Copy the suffixes that have these letters. Few do, so whole runs are ruled out first."""
    cdef int64_t first = 0, i, hits, selected = 0
    while first < size:
        hits = first + SELECT_RUN > size
        if not hits:
            for i in range(SELECT_RUN):
                hits += suffixes[first + i] & mask == letters
        if hits:
            for i in range(first, min(first + SELECT_RUN, size)):
                out[selected] = suffixes[i]
                selected += suffixes[i] & mask == letters
        first += SELECT_RUN
    return selected


cdef inline int64_t prune(
    uint64_t* suffixes, int64_t size, const Scoring* scoring, const int32_t* unit_families
) noexcept nogil:
    """Drop, in place, the units whose leaves cannot reach the lowest threshold.

    Units are a few suffixes long, so a branch at their end would mostly be mispredicted. Instead
    every suffix is copied, and `keep` moves past it once its unit has leaves enough. The next unit
    starts at `keep`, over whatever did not pass.
    """
    if scoring.tables == NULL:
        return prune_by_tour(suffixes, size, scoring, unit_families)
    cdef const uint8_t* viable = &scoring.viable[0]
    cdef uint64_t suffix, same, leaves = 0, previous = 0
    cdef int64_t i, out = 0, keep = 0
    for i in range(size):
        suffix = suffixes[i]
        same = -<uint64_t>((suffix ^ previous) >> UNIT_SHIFT == 0)
        previous = suffix
        leaves = leaves & same | <uint64_t>1 << leaf_of(suffix)
        out = keep + ((out - keep) & same)
        suffixes[out] = suffix
        out += 1
        keep = out if viable[leaves] else keep
    return keep


cdef inline int64_t prune_by_tour(
    uint64_t* suffixes, int64_t size, const Scoring* scoring, const int32_t* unit_families
) noexcept nogil:
    """As `prune`, where leaves are too many for a table. `_bls.pxd` explains the tour."""
    cdef const Scorer* scorer = scoring.scorers
    cdef uint64_t suffix, previous = 0
    cdef int64_t i, same, fork, rooted = 0, top = 0, out = 0, keep = 0
    cdef int leaf, last_leaf = 0
    for i in range(size):
        suffix = suffixes[i]
        same = -<int64_t>(((suffix ^ previous) >> UNIT_SHIFT == 0) & (i > 0))
        previous = suffix
        if scoring.scorer_count > 1:
            scorer = &scoring.scorers[scoring.family_scorers[unit_families[suffix >> UNIT_SHIFT]]]
        leaf = leaf_of(suffix)
        fork = shared_depth(scorer, leaf, leaf + ((last_leaf - leaf) & same))
        last_leaf = leaf
        rooted = ((rooted - fork) & same) + shared_depth(scorer, leaf, leaf)
        top = fork + (min(top - fork, 0) & same)
        out = keep + ((out - keep) & same)
        suffixes[out] = suffix
        out += 1
        keep = out if may_reach(scorer, rooted - top) else keep
    return keep
