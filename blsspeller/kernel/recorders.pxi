# What the walk hands its counts to. This is part of `_speller.pyx`, so that each of its builds has
# recorders for its own vectors.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from blsspeller._bls cimport MAX_LANES
from blsspeller.kernel.arrays cimport address, aligned_address
from blsspeller.kernel.census cimport Census, add_to_census, fill_census_sheet
from blsspeller.kernel.counts cimport Counts
from blsspeller.kernel.marking cimport Frame
from blsspeller.kernel.suffixes cimport WINDOW
from blsspeller.kernel.tally cimport (
    TALLY_ROWS, Tally, Window, add_to_tally, fill_tally_sheet, settle_tally_sheet, spill_words
)
from blsspeller.kernel.words cimport Sheet, Sheets, Vocabulary, add_sheet, class_of, sheet_size

import numpy as np

from blsspeller.iupac import BASES, COMPLEMENT_CODES, LETTERS

cdef enum:
    MAX_DEGENERATE = 4


cdef class Recorder:
    """Takes the counts of each frame, for the classes of words that are wanted."""

    cdef Vocabulary words
    cdef Sheets sheets
    cdef int64_t classes
    cdef const uint8_t* wanted  # by class
    cdef const uint8_t* reachable  # by composition: whether a wanted class is at or below it
    cdef list owned

    def __init__(self, pages, groups, wanted, int64_t bytes_per_lane, int64_t sheet_bytes):
        self.words.lane_letters = <uint8_t*>address(pages.lane_letters, "uint8")
        self.words.lane_compositions = <int32_t*>address(pages.lane_compositions, "int32")
        self.words.lane_multisets = <int32_t*>address(pages.lane_multisets, "int32")
        self.words.lane_kinds = <uint16_t*>address(pages.lane_kinds, "uint16")
        self.words.composition_ranks = <int32_t*>address(groups.composition_ranks, "int32")
        self.words.groups = <int32_t*>address(groups.table, "int32")
        self.words.compositions, self.words.multisets = groups.table.shape
        for base, letter in enumerate(BASES):
            self.words.base_letters[base] = LETTERS.index(letter) + 1
        self.words.complements = list(COMPLEMENT_CODES)
        self.classes = wanted.classes.size
        self.wanted = <uint8_t*>address(wanted.classes, "bool")
        self.reachable = <uint8_t*>address(wanted.compositions, "bool")
        self.sheets.bytes_per_lane = bytes_per_lane
        self.sheets.capacity = max(sheet_bytes, sheet_size(&self.sheets, MAX_LANES))
        by_class = np.zeros(self.classes, np.uintp)
        space = np.empty(self.sheets.capacity + 64, np.uint8)
        self.sheets.by_class = <Sheet**>address(by_class, by_class.dtype.name)
        self.sheets.space = <uint8_t*>aligned_address(space)
        self.owned = [pages, groups, wanted, by_class, space]

    cdef inline bint wants(self, const Frame* frame, int composition) noexcept nogil:
        """A frame or its rider."""
        return (
            self.wanted[class_of(&self.words, frame.page, composition)]
            or self.wanted[class_of(&self.words, frame[frame.riders].page, composition)]
        )

    cdef Sheet* sheet(self, const Frame* frame, int lanes, int composition) noexcept nogil:
        cdef Sheet* sheet = self.sheets.by_class[class_of(&self.words, frame.page, composition)]
        if sheet == NULL:
            if self.sheets.used + sheet_size(&self.sheets, lanes) > self.sheets.capacity:
                self.settle_all()
            sheet = add_sheet(&self.sheets, &self.words, frame.page, lanes, composition)
            self.fill(sheet)
        return sheet

    cdef void settle_all(self) noexcept nogil:
        cdef int64_t at = 0
        while at < self.sheets.used:
            self.settle(<Sheet*>(self.sheets.space + at))
            at += sheet_size(&self.sheets, (<Sheet*>(self.sheets.space + at)).lanes)
        memset(self.sheets.by_class, 0, self.classes * sizeof(Sheet*))
        self.sheets.used = 0

    cdef void fill(self, Sheet* sheet) noexcept nogil:
        pass

    cdef void settle(self, Sheet* sheet) noexcept nogil:
        pass

    cdef int record(
        self, const Counts* counts, const Frame* frame, uint32_t key, int composition
    ) except -1 nogil:
        return 0


cdef class TallyRecorder(Recorder):
    """Adds to `bins`, and hands the words that may pass to `write(words, groups, families)`."""

    cdef Tally tally
    cdef tuple spill
    cdef object write

    def __init__(self, pages, groups, wanted, windows, bins, write, spill_rows, sheet_bytes):
        self.tally.thresholds = windows.shape[1]
        super().__init__(pages, groups, wanted, self.tally.thresholds * TALLY_ROWS, sheet_bytes)
        self.tally.windows = <Window*>address(windows, "int32")
        self.tally.bins = <uint32_t*>address(bins, "uint32")
        self.tally.capacity = rows = spill_rows + MAX_LANES
        self.spill = (
            np.empty(rows, np.uint64),
            np.empty(rows, np.int32),
            np.empty((rows, self.tally.thresholds), np.uint32),
        )
        self.tally.words = <uint64_t*>address(self.spill[0], "uint64")
        self.tally.groups = <int32_t*>address(self.spill[1], "int32")
        self.tally.families = <uint32_t*>address(self.spill[2], "uint32")
        self.write = write
        self.owned += [windows, bins]

    def finish(self):
        """Bring the bins up to date, and hand over the last words."""
        self.settle_all()
        self.hand_over()

    cdef hand_over(self):
        if self.tally.spilled:
            self.write(*[column[:self.tally.spilled] for column in self.spill])
        self.tally.spilled = 0

    cdef void fill(self, Sheet* sheet) noexcept nogil:
        fill_tally_sheet(&self.tally, sheet, self.words.lane_kinds + sheet.page * MAX_LANES)

    cdef void settle(self, Sheet* sheet) noexcept nogil:
        settle_tally_sheet(&self.tally, sheet)

    cdef int record(
        self, const Counts* counts, const Frame* frame, uint32_t key, int composition
    ) except -1 nogil:
        if self.tally.spilled + MAX_LANES > self.tally.capacity:
            with gil:
                self.hand_over()
        cdef Sheet* sheet = self.sheet(frame, counts.page.lanes, composition)
        cdef const uint16_t* kinds = self.words.lane_kinds + frame.page * MAX_LANES
        add_to_tally(&self.tally, sheet, counts, kinds, frame.weight)
        spill_words(&self.tally, sheet, counts, &self.words, frame, key)
        return 0


cdef class CensusRecorder(Recorder):
    """Adds to `passed[length][degenerate letters][rule][threshold]`."""

    cdef Census census
    cdef int64_t* passed
    cdef const int32_t* degeneracies

    def __init__(self, pages, groups, wanted, needed, passed, sheet_bytes):
        _, self.census.rules, self.census.thresholds = needed.shape
        if passed.shape != (WINDOW + 1, MAX_DEGENERATE + 1, *needed.shape[1:]):
            raise ValueError("the counts have the wrong shape")
        super().__init__(pages, groups, wanted, needed[0].size, sheet_bytes)
        rule_floors = needed.min(axis=(0, 2))
        self.census.needed = <int32_t*>address(needed, "int32")
        self.census.rule_floors = <int32_t*>address(rule_floors, "int32")
        self.passed = <int64_t*>address(passed, "int64")
        self.degeneracies = <int32_t*>address(pages.degeneracies, "int32")
        self.owned += [needed, rule_floors, passed]

    cdef void fill(self, Sheet* sheet) noexcept nogil:
        fill_census_sheet(&self.census, sheet)

    cdef int record(
        self, const Counts* counts, const Frame* frame, uint32_t key, int composition
    ) except -1 nogil:
        cdef int64_t kind = (
            (frame.end - frame.start) * (MAX_DEGENERATE + 1) + self.degeneracies[frame.page]
        )
        cdef Sheet* sheet = self.sheet(frame, counts.page.lanes, composition)
        add_to_census(
            &self.census, sheet, counts, &self.words, frame, key,
            self.passed + kind * self.census.rules * self.census.thresholds,
        )
        return 0
