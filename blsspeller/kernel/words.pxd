# Which word a lane stands for, and which permutation group that word is in.
#
# A composition counts the exact letters of a word or a key, as the digits of one number in base 17.
# All nodes whose keys have one composition put the same group in each lane of a page. Such nodes
# are a class, and share a sheet: the groups' limits laid out lane by lane, ready for vectors.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from blsspeller._bls cimport MAX_LANES
from blsspeller.kernel.marking cimport Frame


cdef struct Vocabulary:
    const uint8_t* lane_letters  # [page][MAX_LANES][open place], as in a packed word
    const int32_t* lane_compositions  # [page][MAX_LANES]
    const int32_t* lane_multisets  # [page][MAX_LANES], of the degenerate letters
    const uint16_t* lane_kinds  # [page][MAX_LANES]: lanes of one kind are always in one group
    const int32_t* composition_ranks
    const int32_t* groups  # [composition rank][multiset]
    int64_t multisets
    int64_t compositions
    uint8_t base_letters[4]
    uint8_t complements[16]


cdef struct Stem:
    # A word and its reverse complement, packed, with 0 at the open places.
    uint64_t forward
    uint64_t reverse


cdef struct Sheet:
    int32_t visits
    int32_t carries
    int32_t least_needed
    int32_t page
    int32_t lanes
    int32_t groups[MAX_LANES]
    int32_t padding[11]  # so that the sheet's rows of bytes, which follow, start a cache line


cdef struct Sheets:
    # A cache. When it is full, its owner settles all sheets and starts it again.
    Sheet** by_class
    uint8_t* space
    int64_t used
    int64_t capacity
    int64_t bytes_per_lane


cdef inline int64_t class_of(const Vocabulary* words, int page, int composition) noexcept nogil:
    return page * words.compositions + words.composition_ranks[composition]


cdef inline int64_t sheet_size(const Sheets* sheets, int lanes) noexcept nogil:
    return sizeof(Sheet) + lanes * sheets.bytes_per_lane


cdef inline uint8_t* sheet_rows(Sheet* sheet) noexcept nogil:
    return <uint8_t*>(sheet + 1)


cdef inline Sheet* add_sheet(
    Sheets* sheets, const Vocabulary* words, int page, int lanes, int composition
) noexcept nogil:
    cdef Sheet* sheet = <Sheet*>(sheets.space + sheets.used)
    cdef int64_t lane, rank
    sheets.used += sheet_size(sheets, lanes)
    sheets.by_class[class_of(words, page, composition)] = sheet
    sheet.visits, sheet.carries, sheet.page, sheet.lanes = 0, 0, page, lanes
    for lane in range(lanes):
        rank = words.composition_ranks[
            composition + words.lane_compositions[page * MAX_LANES + lane]
        ]
        sheet.groups[lane] = words.groups[
            rank * words.multisets + words.lane_multisets[page * MAX_LANES + lane]
        ]
    return sheet


cdef inline Stem stem_of(const Vocabulary* words, const Frame* frame, uint32_t key) noexcept nogil:
    cdef Stem stem = Stem(0, 0)
    cdef int offset, place, base
    for offset in range(frame.start, frame.end):
        base = (key >> 2 * offset) & 3
        stem.forward |= <uint64_t>words.base_letters[base] << forward_shift(frame, offset)
        stem.reverse |= <uint64_t>words.base_letters[3 - base] << reverse_shift(frame, offset)
    for place in range(4):
        stem.forward &= ~(<uint64_t>15 << forward_shift(frame, frame.open_offsets[place]))
        stem.reverse &= ~(<uint64_t>15 << reverse_shift(frame, frame.open_offsets[place]))
    return stem


cdef inline uint64_t motif_of(
    const Vocabulary* words, const Frame* frame, Stem stem, int lane
) noexcept nogil:
    """The lane's motif, packed, or 0 if another lane of the same frame stands for it."""
    cdef const uint8_t* letters = words.lane_letters + 4 * (frame.page * MAX_LANES + lane)
    cdef int place, offset
    for place in range(4):
        offset = frame.open_offsets[place]
        stem.forward |= <uint64_t>letters[place] << forward_shift(frame, offset)
        stem.reverse |= <uint64_t>words.complements[letters[place]] << reverse_shift(frame, offset)
    if frame.weight == 1 and stem.forward > stem.reverse:
        return 0
    return min(stem.forward, stem.reverse)


cdef inline int forward_shift(const Frame* frame, int offset) noexcept nogil:
    return 60 - 4 * (offset - frame.start)


cdef inline int reverse_shift(const Frame* frame, int offset) noexcept nogil:
    return 60 - 4 * (frame.end - 1 - offset)
