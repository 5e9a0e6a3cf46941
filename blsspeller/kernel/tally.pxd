# What is kept of the counts: histograms for the medians, and the words that may pass.
#
# Each group and threshold has a window of F that should hold its median, with a bin for each value
# from `floor` to `top` and one for all above. Most windows are a few values wide, and most words
# fall outside or on an edge. Vectors count those on the class's sheet, a byte a lane. Only a word
# strictly inside its window, or one beyond what a byte can tell, is taken singly.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from blsspeller.kernel.counting cimport SATURATED, Counter, Frame, families_at
from blsspeller.kernel.vector cimport (
    WIDTH, at_least, equal, flags, load, lowest_bit, repeat, store, vector
)
from blsspeller.kernel.words cimport Sheet, Stem, Vocabulary, motif_of, sheet_rows, stem_of


cdef enum:
    # The rows of a sheet, for each vector of lanes and each threshold.
    FLOOR = 0 * WIDTH
    LAST_INSIDE = 1 * WIDTH
    NEEDED = 2 * WIDTH
    AT_FLOOR = 3 * WIDTH
    BELOW_TOP = 4 * WIDTH
    UP_TO_TOP = 5 * WIDTH
    TALLY_ROWS = 6
    MOST_VISITS = 253  # and one more of weight 2 still fits a byte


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


cdef inline void fill_tally_sheet(const Tally* tally, Sheet* sheet) noexcept nogil:
    cdef const Window* window
    cdef uint8_t* cell
    cdef int lane, threshold
    for lane in range(sheet.lanes):
        for threshold in range(tally.thresholds):
            window = &tally.windows[sheet.groups[lane] * tally.thresholds + threshold]
            cell = tally_cell(tally, sheet, lane, threshold)
            cell[FLOOR] = min(window.floor, SATURATED - 1)
            cell[LAST_INSIDE] = window.top - 1 if window.top < SATURATED else SATURATED
            cell[NEEDED] = min(window.needed, SATURATED)
            cell[AT_FLOOR] = cell[BELOW_TOP] = cell[UP_TO_TOP] = 0


cdef inline void settle_tally_sheet(Tally* tally, Sheet* sheet) noexcept nogil:
    """Move the sheet's counts to the bins."""
    cdef const Window* window
    cdef uint32_t* bins
    cdef uint8_t* cell
    cdef int lane, threshold
    for lane in range(sheet.lanes):
        for threshold in range(tally.thresholds):
            window = &tally.windows[sheet.groups[lane] * tally.thresholds + threshold]
            cell = tally_cell(tally, sheet, lane, threshold)
            bins = tally.bins + window.first_bin
            if window.floor < SATURATED:
                bins[0] += cell[AT_FLOOR]
            if window.top < SATURATED:
                bins[window.top - window.floor] += cell[UP_TO_TOP] - cell[BELOW_TOP]
                bins[window.top - window.floor + 1] += sheet.visits - cell[UP_TO_TOP]
            cell[AT_FLOOR] = cell[BELOW_TOP] = cell[UP_TO_TOP] = 0
    sheet.visits = 0


cdef inline uint8_t* tally_cell(
    const Tally* tally, Sheet* sheet, int lane, int threshold
) noexcept nogil:
    cdef int64_t row = (lane // WIDTH * tally.thresholds + threshold) * TALLY_ROWS
    return sheet_rows(sheet) + row * WIDTH + lane % WIDTH


cdef inline void add_to_tally(
    Tally* tally,
    Sheet* sheet,
    const Counter* counter,
    const Vocabulary* words,
    const Frame* frame,
    uint32_t key,
) noexcept nogil:
    """The spill must have room for a page of words."""
    cdef vector weight = repeat(frame.weight)
    cdef vector found, floor, last_inside, below_top, may_pass
    cdef uint8_t* row = sheet_rows(sheet)
    cdef Stem stem = Stem(0, 0)
    cdef uint64_t inside, passing
    cdef int step, lane, threshold, thresholds = tally.thresholds
    for step in range(sheet.lanes // WIDTH):
        lane = step * WIDTH
        may_pass = repeat(0)
        for threshold in range(thresholds):
            found = load(&counter.small[threshold][lane])
            floor, last_inside = load(row + FLOOR), load(row + LAST_INSIDE)
            below_top = at_least(last_inside, found)
            store(row + AT_FLOOR, load(row + AT_FLOOR) + (equal(found, floor) & weight))
            store(row + BELOW_TOP, load(row + BELOW_TOP) + (below_top & weight))
            store(
                row + UP_TO_TOP, load(row + UP_TO_TOP) + (at_least(last_inside + 1, found) & weight)
            )
            may_pass |= at_least(found, load(row + NEEDED))
            row += TALLY_ROWS * WIDTH
            inside = flags(below_top & ~at_least(floor, found))
            while inside:
                add_to_bin(tally, sheet, counter, lane + lowest_bit(inside), threshold, frame.weight)
                inside &= inside - 1
        passing = flags(may_pass)
        if passing and not stem.forward:
            stem = stem_of(words, frame, key)
        while passing:
            spill(tally, sheet, counter, words, frame, stem, lane + lowest_bit(passing))
            passing &= passing - 1
    sheet.visits += frame.weight
    if sheet.visits > MOST_VISITS:
        settle_tally_sheet(tally, sheet)


cdef inline void add_to_bin(
    Tally* tally, const Sheet* sheet, const Counter* counter, int lane, int threshold, int weight
) noexcept nogil:
    cdef const Window* window = &tally.windows[sheet.groups[lane] * tally.thresholds + threshold]
    cdef int32_t found = min(<int32_t>families_at(counter, threshold, lane), window.top + 1)
    if found >= window.floor:
        tally.bins[window.first_bin + found - window.floor] += weight


cdef inline void spill(
    Tally* tally,
    const Sheet* sheet,
    const Counter* counter,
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
        families[threshold] = families_at(counter, threshold, lane)
        may_pass |= <int32_t>families[threshold] >= windows[threshold].needed
    tally.words[tally.spilled] = motif
    tally.groups[tally.spilled] = sheet.groups[lane]
    tally.spilled += may_pass & (motif != 0)
