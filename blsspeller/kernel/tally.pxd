# What is kept of the counts: histograms for the medians, and the words that may pass.
#
# Each group and threshold has a window of F that should hold its median, with a bin for each value
# from `floor` to `top` and one for all above. Most windows are a few values wide, and most words
# fall outside or on an edge. Vectors count those on the class's sheet, a byte a lane. Only a word
# strictly inside its window, or one beyond what a byte can tell, is taken singly.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from blsspeller._bls cimport MAX_LANES, MAX_THRESHOLDS
from blsspeller.kernel.counts cimport SATURATED, Counts, families_at
from blsspeller.kernel.marking cimport Frame
from blsspeller.kernel.vector cimport (
    LIST_SLACK, WIDTH, at_least, equal, flags, list_bits, load, lowest_bit, prefetch, repeat, store,
    vector,
)
from blsspeller.kernel.words cimport Sheet, Stem, Vocabulary, motif_of, sheet_rows, stem_of


cdef enum:
    # The rows of a sheet, each a byte for every threshold and lane.
    FLOOR = 0
    LAST_INSIDE = 1
    NEEDED = 2
    AT_FLOOR = 3
    FROM_TOP = 4
    ABOVE_TOP = 5
    COUNTS = 3  # the rows from AT_FLOOR on, which are carried into 16-bit rows after them
    ZERO_BINS = 6 + 2 * COUNTS  # 32 bits, by lane kind and threshold: the bin that F = 0 would have
    TALLY_ROWS = ZERO_BINS + 4
    MOST_VISITS = 253  # and one more of weight 2 still fits a byte
    MOST_CARRIES = 256
    ROW_STEP = 1024  # a power of two above MAX_LANES
    MOST_VECTORS = MAX_THRESHOLDS * MAX_LANES // 16
    SPARE = 0  # a bin of no window


cdef struct Window:
    int32_t floor
    int32_t top
    int32_t first_bin
    int32_t needed  # the least F that could pass


cdef struct Tally:
    int thresholds
    const Window* windows  # [group][threshold]
    uint32_t* bins
    uint64_t* words
    int32_t* groups
    uint32_t* families  # [word][threshold]
    int64_t spilled
    int64_t capacity


cdef inline void fill_tally_sheet(
    const Tally* tally, Sheet* sheet, const uint16_t* kinds
) noexcept nogil:
    cdef int64_t lane, threshold, row = tally.thresholds * sheet.lanes
    cdef const Window* window
    cdef uint8_t* cell
    cdef int32_t* zero_bins = zero_bins_of(tally, sheet)
    sheet.least_needed = INT32_MAX
    for lane in range(sheet.lanes):
        for threshold in range(tally.thresholds):
            window = &tally.windows[sheet.groups[lane] * tally.thresholds + threshold]
            cell = sheet_rows(sheet) + threshold * sheet.lanes + lane
            cell[FLOOR * row] = min(window.floor, SATURATED - 1)
            cell[LAST_INSIDE * row] = window.top - 1 if window.top < SATURATED else SATURATED
            cell[NEEDED * row] = min(window.needed, SATURATED)
            zero_bins[kinds[lane] * tally.thresholds + threshold] = window.first_bin - window.floor
            sheet.least_needed = min(sheet.least_needed, window.needed)
    memset(sheet_rows(sheet) + AT_FLOOR * row, 0, (ZERO_BINS - AT_FLOOR) * row)


cdef inline int32_t* zero_bins_of(const Tally* tally, Sheet* sheet) noexcept nogil:
    return <int32_t*>(sheet_rows(sheet) + ZERO_BINS * tally.thresholds * sheet.lanes)


cdef inline uint16_t* carry_counts(const Tally* tally, Sheet* sheet) noexcept nogil:
    """Empty the byte counts into the 16-bit ones, and return those."""
    cdef int64_t cell, row = tally.thresholds * sheet.lanes
    cdef uint8_t* counts = sheet_rows(sheet) + AT_FLOOR * row
    cdef uint16_t* carried = <uint16_t*>(counts + COUNTS * row)
    for cell in range(COUNTS * row):
        carried[cell] += counts[cell]
        counts[cell] = 0
    sheet.visits = 0
    sheet.carries += 1
    return carried


cdef inline void settle_tally_sheet(Tally* tally, Sheet* sheet) noexcept nogil:
    """Move the sheet's counts to the bins."""
    cdef int64_t lane, threshold, row = tally.thresholds * sheet.lanes
    cdef uint16_t* carried = carry_counts(tally, sheet)
    cdef const Window* window
    cdef const uint16_t* cell
    cdef uint32_t* bins
    for lane in range(sheet.lanes):
        for threshold in range(tally.thresholds):
            window = &tally.windows[sheet.groups[lane] * tally.thresholds + threshold]
            if window.floor < SATURATED:
                cell = carried + threshold * sheet.lanes + lane
                bins = tally.bins + window.first_bin
                bins[0] += cell[0]
                if window.top < SATURATED:
                    bins[window.top - window.floor] += cell[row] - cell[2 * row]
                    bins[window.top - window.floor + 1] += cell[2 * row]
    memset(carried, 0, COUNTS * row * sizeof(uint16_t))
    sheet.carries = 0


cdef inline void add_to_tally(
    Tally* tally, Sheet* sheet, const Counts* counts, const uint16_t* kinds, int weight
) noexcept nogil:
    cdef uint64_t insides[MOST_VECTORS]
    cdef uint16_t starts[MOST_VECTORS]
    cdef int64_t step, lanes = sheet.lanes, threshold, row = tally.thresholds * lanes, vectors = 0
    cdef vector weights = repeat(weight), found, floor, last_inside, below_top, seen
    cdef uint8_t* cell = sheet_rows(sheet)
    for threshold in range(tally.thresholds):
        seen = repeat(0)
        for step in range(lanes // WIDTH):
            found = load(&counts.small[threshold][step * WIDTH])
            floor, last_inside = load(cell + FLOOR * row), load(cell + LAST_INSIDE * row)
            below_top = at_least(last_inside, found)
            add(cell + AT_FLOOR * row, equal(found, floor) & weights)
            add(cell + FROM_TOP * row, ~below_top & weights)
            add(cell + ABOVE_TOP * row, ~at_least(last_inside + 1, found) & weights)
            insides[vectors] = flags(below_top & ~at_least(floor, found))
            starts[vectors] = threshold * ROW_STEP + step * WIDTH
            vectors += 1
            seen |= found
            cell += WIDTH
        if not flags(at_least(seen, repeat(1))):
            break  # F only falls with the threshold
    add_insides(tally, sheet, counts, kinds, insides, starts, vectors, weight)
    sheet.visits += weight
    if sheet.visits > MOST_VISITS:
        carry_counts(tally, sheet)
        if sheet.carries == MOST_CARRIES:
            settle_tally_sheet(tally, sheet)


cdef inline void add(uint8_t* counts, vector increments) noexcept nogil:
    store(counts, load(counts) + increments)


cdef inline void add_insides(
    Tally* tally,
    Sheet* sheet,
    const Counts* counts,
    const uint16_t* kinds,
    const uint64_t* insides,
    const uint16_t* starts,
    int64_t vectors,
    int weight,
) noexcept nogil:
    """Each vector has flags and a first cell. Short loops in a row keep branches predictable."""
    cdef uint16_t flagged[MOST_VECTORS]
    cdef uint16_t cells[MAX_THRESHOLDS * MAX_LANES + LIST_SLACK]
    cdef int32_t chosen[MAX_THRESHOLDS * MAX_LANES]
    cdef int64_t i, listed = 0, count = 0, lane, threshold, thresholds = tally.thresholds
    cdef const int32_t* zero_bins = zero_bins_of(tally, sheet)
    cdef const Window* window
    cdef uint32_t* bins = tally.bins
    cdef int32_t found
    for i in range(vectors):
        flagged[listed] = i
        listed += insides[i] != 0
    for i in range(listed):
        count = list_bits(insides[flagged[i]], starts[flagged[i]], cells, count)
    for i in range(count):
        threshold, lane = cells[i] // ROW_STEP, cells[i] % ROW_STEP
        found = counts.small[threshold][lane]
        chosen[i] = zero_bins[kinds[lane] * thresholds + threshold] + found
        if found == SATURATED:
            window = &tally.windows[sheet.groups[lane] * thresholds + threshold]
            found = min(<int32_t>families_at(counts, threshold, lane), window.top + 1)
            chosen[i] = window.first_bin + found - window.floor if found >= window.floor else SPARE
        prefetch(bins + chosen[i])
    for i in range(count):
        bins[chosen[i]] += weight


cdef inline void spill_words(
    Tally* tally,
    Sheet* sheet,
    const Counts* counts,
    const Vocabulary* words,
    const Frame* frame,
    uint32_t key,
) noexcept nogil:
    """The spill must have room for a page of words."""
    cdef int64_t step, threshold, lanes = sheet.lanes
    cdef const uint8_t* needed = sheet_rows(sheet) + NEEDED * tally.thresholds * lanes
    cdef Stem stem = Stem(0, 0)
    cdef vector may_pass = repeat(0), least_needed = repeat(min(sheet.least_needed, SATURATED))
    cdef uint64_t passing
    for step in range(lanes // WIDTH):
        may_pass |= at_least(load(&counts.small[0][step * WIDTH]), least_needed)
    for step in range(lanes // WIDTH if flags(may_pass) else 0):
        may_pass = repeat(0)
        for threshold in range(tally.thresholds):
            may_pass |= at_least(
                load(&counts.small[threshold][step * WIDTH]),
                load(needed + threshold * lanes + step * WIDTH),
            )
        passing = flags(may_pass)
        if passing and not stem.forward:
            stem = stem_of(words, frame, key)
        while passing:
            spill(tally, sheet, counts, words, frame, stem, step * WIDTH + lowest_bit(passing))
            passing &= passing - 1


cdef inline void spill(
    Tally* tally,
    const Sheet* sheet,
    const Counts* counts,
    const Vocabulary* words,
    const Frame* frame,
    Stem stem,
    int lane,
) noexcept nogil:
    cdef const Window* windows = tally.windows + sheet.groups[lane] * tally.thresholds
    cdef uint32_t* families = tally.families + tally.spilled * tally.thresholds
    cdef uint64_t motif = motif_of(words, frame, stem, lane)
    cdef bint may_pass = False
    cdef int threshold
    for threshold in range(tally.thresholds):
        families[threshold] = families_at(counts, threshold, lane)
        may_pass |= <int32_t>families[threshold] >= windows[threshold].needed
    tally.words[tally.spilled] = motif
    tally.groups[tally.spilled] = sheet.groups[lane]
    tally.spilled += may_pass & (motif != 0)
