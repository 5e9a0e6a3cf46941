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

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from blsspeller._bls cimport Scorer, Scoring, may_reach, shared_depth
from blsspeller.kernel.vector cimport (
    BITS_AT_ONCE, WIDTH, bit_of_words, compress, count_bits, leading_zeros, list_bits, load,
    lowest_bit, store, vector, words_below,
)


cdef enum:
    WINDOW = 16
    REACH_SHIFT = 32
    LEAF_SHIFT = 38
    UNIT_SHIFT = 44
    MAX_UNITS = 1 << 20
    SCAN_STEP = 28  # the letters that one unaligned 64-bit read always holds
    SCAN_STEPS = 64
    SCAN_RUN = SCAN_STEPS * SCAN_STEP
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
    uint64_t mask  # of those offsets in a suffix
    uint64_t letters
    int composition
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
    cdef uint16_t places[SCAN_RUN + BITS_AT_ONCE]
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
    cdef uint16_t places[SCAN_RUN + BITS_AT_ONCE]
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
    const uint64_t* suffixes, int64_t size, const Prefix* prefix, uint64_t* out
) noexcept nogil:
    """Copy the suffixes that have these letters. Few do, so whole runs are ruled out first."""
    cdef uint64_t mask = prefix.mask, letters = prefix.letters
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
    """Drop, in place, the units whose leaves cannot reach the lowest threshold."""
    size = drop_lone_leaves(suffixes, size)
    if scoring.tables == NULL:
        return prune_by_tour(suffixes, size, scoring, unit_families)
    return size if scoring.any_pair_is_viable else prune_by_table(suffixes, size, scoring)


cdef inline int64_t drop_lone_leaves(uint64_t* suffixes, int64_t size) noexcept nogil:
    """Drop the units of one leaf, which are most, with a bit for each of 64 suffixes at a time."""
    cdef uint64_t* out = suffixes
    cdef uint64_t* start = suffixes
    cdef uint64_t joined, keep
    cdef int64_t run
    cdef vector following
    cdef bint continues = False  # a unit that is longer than a run, and so is simply kept
    while size > 0:
        joined = joins(suffixes, size, UNIT_SHIFT)
        run = whole_run(joined, size)
        keep = joined & ~joins(suffixes, size, LEAF_SHIFT) | continues | (not ~joined)
        continues = not ~joined
        following = load(suffixes + run)  # which the copy may overwrite
        out = append_chosen(out, suffixes, run, whole_units(keep, joined))
        suffixes += run
        size -= run
        store(suffixes, following)
    return out - start


cdef inline uint64_t joins(const uint64_t* suffixes, int64_t size, int shift) noexcept nogil:
    """For the first 64 suffixes: whether the next one is the same from bit `shift` on."""
    cdef uint64_t joined = 0
    cdef int64_t step, at
    for step in range((min(size, <int64_t>64) + PER_VECTOR - 1) // PER_VECTOR):
        at = step * PER_VECTOR
        joined |= <uint64_t>words_below(load(suffixes + at) ^ load(suffixes + at + 1), shift) << at
    return joined if size > 64 else joined & ((<uint64_t>1 << (size - 1)) - 1)


cdef inline int64_t whole_run(uint64_t joined, int64_t size) noexcept nogil:
    """How many of the first 64 suffixes are in units that end there; all 64 if none does."""
    return min(size, 64 - leading_zeros(~joined) if ~joined else 64)


cdef inline uint64_t* append_chosen(
    uint64_t* end, const uint64_t* suffixes, int64_t run, uint64_t chosen
) noexcept nogil:
    cdef int64_t step
    chosen &= ~<uint64_t>0 >> (64 - run)
    for step in range((run + PER_VECTOR - 1) // PER_VECTOR):
        end = append(end, load(suffixes + step * PER_VECTOR), chosen & ((1 << PER_VECTOR) - 1))
        chosen >>= PER_VECTOR
    return end


cdef inline uint64_t whole_units(uint64_t marked, uint64_t joined) noexcept nogil:
    """Spread marks both ways along joins, twice as far with each turn."""
    cdef int turn
    for turn in range(6):
        marked |= (marked & joined) << (1 << turn) | (marked >> (1 << turn)) & joined
        joined &= joined >> (1 << turn)
    return marked


cdef inline int64_t prune_by_table(
    uint64_t* suffixes, int64_t size, const Scoring* scoring
) noexcept nogil:
    """Units are a few suffixes long, so a branch at their end would mostly be mispredicted.

    Instead every suffix is copied, and `keep` moves past it once its unit has leaves enough. The
    next unit starts at `keep`, over whatever did not pass.
    """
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
    """As `prune_by_table`, where leaves are too many for a table. `_bls.pxd` explains the tour."""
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
