# From suffixes to leaf sets, for all the words of a frame at once.
#
# A frame is one pattern of words at a node. It leaves up to four places open, and a page gives
# the letters to try there. Each combination is a lane: one byte that in turn holds the word's leaf
# set in a unit, its level, and its F. With three twofold places:
#
#                     the other two places: 49 columns
#     first place     NN NK NM .. WW WY YN .. YY
#     A              [ 1  1  0 ..  1  1  0 ..  0 ]   a suffix of leaf 0 with A, A, T there
#     C              [ 4  4  0 ..  0  0  4 ..  0 ]   a suffix of leaf 2 with C, T, G there
#     G, T            ...
#
# A suffix marks its leaf's bit in the row of its first base, at the columns that its other bases
# match. ORs of these four rows are the seven rows N, K, M, R, S, W and Y: M = A | C has the set 5
# under NN and NK, so leaves 0 and 2 share MNN and MNK. The four rows themselves are the words with
# an exact letter in the first place, so their frame rides on the same marks.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from blsspeller.kernel.suffixes cimport LEAF_SHIFT, REACH_SHIFT, UNIT_SHIFT
from blsspeller.kernel.vector cimport WIDTH, load, repeat, store, vector


cdef enum:
    COLUMNS = 64
    UNIT_BYTES = 4 * COLUMNS
    ROWS_OF_BASES = 4  # no alphabet has four degenerate letters, so this tells such a page

    # A mark is what a suffix does to its unit, as byte offsets packed in one number.
    ROW_BITS = 3 * COLUMNS
    NEW_UNIT = UNIT_BYTES
    MASK_SHIFT = 16
    PER_LEAF = 64 * COLUMNS  # in a page's column masks
    NO_LEAF = 8
    MARKS_AT_ONCE = 512
    MARKS_PER_VECTOR = WIDTH // 4


cdef struct Page:
    int rows
    int columns  # 32 or 64; some are no word
    int used_columns
    int lanes
    int open_places
    const uint8_t* column_masks  # [leaf][the bases at the other open places][COLUMNS]


cdef struct Frame:
    int32_t page
    int32_t start  # of the word, in the window
    int32_t end
    int32_t weight  # 2 if it stands for its mirror image too, 1 if it is its own
    int32_t open_offsets[4]
    int32_t riders  # 1 if the next frame shares its marks


cdef inline void find_marks(
    const Page page, const Frame frame, const uint64_t* suffixes, int64_t size, uint32_t* marks
) noexcept nogil:
    """Apart from applying them, so that the compiler can work on many suffixes at once.

    It reads the suffix before the first, and works on up to 15 after the last.
    """
    cdef uint32_t letters, tag, previous, bases, leaf
    cdef uint32_t fourth_place = 3 if page.open_places == 4 else 0
    cdef bint reaches
    cdef int64_t i
    for i in range((size + MARKS_PER_VECTOR - 1) & -MARKS_PER_VECTOR):
        letters, tag = <uint32_t>suffixes[i], <uint32_t>(suffixes[i] >> REACH_SHIFT)
        previous = <uint32_t>(suffixes[i - 1] >> REACH_SHIFT)
        reaches = (<int32_t>(tag >> 4 & 3) <= frame.start) & (<int32_t>(tag & 15) >= frame.end - 1)
        leaf = tag >> (LEAF_SHIFT - REACH_SHIFT) & 7 | (0 if reaches else NO_LEAF)
        bases = (
            letters >> 2 * frame.open_offsets[1] & 3
            | (letters >> 2 * frame.open_offsets[2] & 3) << 2
            | (letters >> 2 * frame.open_offsets[3] & fourth_place) << 4
        )
        marks[i] = (
            (leaf * PER_LEAF + bases * COLUMNS) << MASK_SHIFT
            | (NEW_UNIT if (tag ^ previous) >> (UNIT_SHIFT - REACH_SHIFT) else 0)
            | (letters >> 2 * frame.open_offsets[0] & 3) * COLUMNS
        )


cdef inline uint32_t renumbered(uint32_t mark, uint32_t leaf) noexcept nogil:
    return mark & ~(<uint32_t>7 * PER_LEAF << MASK_SHIFT) | leaf * PER_LEAF << MASK_SHIFT


cdef inline void apply_mark(uint8_t* unit, const uint8_t* masks, uint32_t mark) noexcept nogil:
    cdef uint8_t* row = unit + (mark & ROW_BITS)
    cdef const uint8_t* matched = masks + (mark >> MASK_SHIFT)
    cdef int part
    for part in range(COLUMNS // WIDTH):
        store(row + part * WIDTH, load(row + part * WIDTH) | load(matched + part * WIDTH))


cdef inline int bases_of(int letter) noexcept nogil:
    """As 4 bits. The letters are ACGT, and then those of `pages.ROW_LETTERS`."""
    return (0x7BDEA9653CF8421ULL >> 4 * letter) & 15


cdef inline vector row_of(const uint8_t* unit, int letter) noexcept nogil:
    """The leaf sets under a letter."""
    cdef vector sets = repeat(0)
    cdef int base
    for base in range(4):
        if bases_of(letter) >> base & 1:
            sets |= load(unit + base * COLUMNS)
    return sets


cdef inline void expand(const uint8_t* unit, int rows, int columns, uint8_t* sets) noexcept nogil:
    """From a unit's four rows to the leaf sets of a page. It may write a vector past the end."""
    cdef int part
    # Backwards, so that the empty end of one row is written before the start of the next.
    for part in range((columns - 1) // WIDTH, -1, -1):
        if rows == ROWS_OF_BASES:
            put_rows(unit + part * WIDTH, 0, 4, sets + part * WIDTH, columns)
            continue
        put_rows(unit + part * WIDTH, 4, 1, sets + part * WIDTH, columns)
        if rows > 1:
            put_rows(unit + part * WIDTH, 5, 6, sets + part * WIDTH + columns, columns)
        if rows > 7:
            put_rows(unit + part * WIDTH, 11, 4, sets + part * WIDTH + 7 * columns, columns)


cdef inline void put_rows(
    const uint8_t* unit, int first_letter, int rows, uint8_t* sets, int columns
) noexcept nogil:
    """With constant letters, this compiles to a few ORs."""
    cdef int row
    for row in range(rows):
        store(sets + row * columns, row_of(unit, first_letter + row))


cdef inline void clear(uint8_t* units, int64_t count) noexcept nogil:
    cdef int64_t unit, part
    for unit in range(count):
        for part in range(UNIT_BYTES // WIDTH):
            store(units + unit * UNIT_BYTES + part * WIDTH, repeat(0))
