"""Spells every IUPAC word of every family at once, in one walk of a generalized suffix tree.

The tree is built lazily from the top, and never stored. A node is the list of the suffixes, of all
families and both strands, that have the node's key: some exact letters at set offsets. The offsets
alone are its shape. A degenerate letter is never spelled on the way down; its place is a hole in
the shape, or lies beside it:

    key  C G . . T A        stands for  CGRYTAN, NCGNNTA, CGWSTAK, CGAWTAK, ...

A child is found by dealing the list four ways by one more offset, and dropping the families that
can no longer conserve anything. At a node, each frame then counts some hundred words in one pass,
by filling in the open places all ways at once. A node sees every family, so its counts are final,
and no word is ever written down for one family.

The parts are in `kernel/`: `suffixes` (the lists); `counting`, with `marking`, `pairs` and `counts`
(F at a node); `words` (lanes and their groups); and `tally` and `census` (what is kept of F).
`discovery/patterns.py` plans the shapes and frames.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from blsspeller._bls cimport MAX_LANES, Scorers, Scoring
from blsspeller.kernel.arrays cimport address, aligned_address
from blsspeller.kernel.census cimport Census, add_to_census, fill_census_sheet
from blsspeller.kernel.counting cimport Counter, count, prepare_counter
from blsspeller.kernel.counts cimport Counts, families_at, saturate, start_counts
from blsspeller.kernel.marking cimport Frame, Page
from blsspeller.kernel.suffixes cimport (
    MAX_UNITS, WINDOW, Gathering, Prefix, Text, gather, prune, select, split
)
from blsspeller.kernel.tally cimport (
    TALLY_ROWS, Tally, Window, add_to_tally, fill_tally_sheet, settle_tally_sheet, spill_words
)
from blsspeller.kernel.vector cimport has_avx2
from blsspeller.kernel.words cimport Sheet, Sheets, Vocabulary, add_sheet, class_of, sheet_size

import numpy as np

from blsspeller.iupac import BASES, COMPLEMENT_CODES, LETTERS

cdef enum:
    WORK_BETWEEN_SIGNALS = 1 << 20  # in suffixes
    WORK_OF_A_FRAME = 200
    MAX_DEGENERATE = 4
    SLACK = 8


cdef struct Shape:
    int32_t last_offset
    int32_t first_child
    int32_t children
    int32_t first_frame
    int32_t frames


def runs_avx2():
    """Whether this processor can run the build of this module for AVX2."""
    return bool(has_avx2())


cdef padded_list(int64_t size):
    """Loops over a list may stray a few suffixes past either end."""
    return np.empty(size + 2 * SLACK, np.uint64)[SLACK:SLACK + size]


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


@cython.final
cdef class Speller:
    """Holds one gathered list at a time, of at most `capacity` suffixes, and walks below it."""

    cdef Text text
    cdef Gathering gathered
    cdef const Scoring* scoring
    cdef Counter* counter
    cdef Page* pages
    cdef const Shape* shapes
    cdef const Frame* frames
    cdef uint64_t* children[WINDOW]  # by depth: four lists
    cdef int64_t child_capacities[WINDOW]
    cdef int composition_steps[4]
    cdef int64_t crowded  # a longer list has so many suffixes a unit that few units would go
    cdef int64_t work
    cdef int64_t leaves
    cdef dict owned
    cdef readonly int64_t families

    def __init__(self, strands, Scorers scorers, plan, int64_t capacity):
        self.text.letters = <uint8_t*>address(strands.letters, "uint8")
        self.text.blanks = <uint8_t*>address(strands.blanks, "uint8")
        self.text.strand_starts = <int64_t*>address(strands.strand_starts, "int64")
        self.text.gene_leaves = <uint8_t*>address(strands.gene_leaves, "uint8")
        self.text.family_genes = <int64_t*>address(strands.family_genes, "int64")
        self.families = self.text.families = len(strands.family_genes) - 1
        self.text.aligned = strands.aligned
        self.text.anchor = plan.anchor
        self.text.shortest_word = min(plan.space.lengths)
        self.text.window_mask = 4 ** (plan.anchor + max(plan.space.lengths)) - 1
        self.leaves = strands.gene_leaves.max(initial=0) + 1
        self.scoring = &scorers.scoring
        self.shapes = <Shape*>address(plan.shapes, "int32")
        self.frames = <Frame*>address(plan.frames, "int32")
        self.composition_steps = plan.composition_steps
        self.gathered.capacity = max(capacity, strands.largest_family)
        self.owned = {
            "input": (strands, scorers, plan),
            "suffixes": padded_list(self.gathered.capacity),
            "units": np.empty(MAX_UNITS + 1, np.int32),
            "counter": np.zeros(sizeof(Counter) + 64, np.uint8),
            "pairs": padded_list(self.families),
            "others": padded_list(self.families),
            "counts": np.zeros((2, sizeof(Counts) + 64), np.uint8),
            "pages": np.zeros(sizeof(Page) * len(plan.pages.rows), np.uint8),
            "masks": np.empty(plan.pages.column_masks.size + 64, np.uint8),
        }
        self.gathered.suffixes = <uint64_t*>address(self.owned["suffixes"], "uint64")
        self.gathered.unit_families = <int32_t*>address(self.owned["units"], "int32")
        self.counter = <Counter*>aligned_address(self.owned["counter"])
        for i, space in enumerate(self.owned["counts"]):
            self.counter.counts[i] = <Counts*>aligned_address(space)
        self.counter.pairs = <uint64_t*>address(self.owned["pairs"], "uint64")
        self.counter.others = <uint64_t*>address(self.owned["others"], "uint64")
        self.counter.families = self.families
        self.counter.scoring = self.scoring
        self.counter.unit_families = self.gathered.unit_families
        prepare_counter(self.counter, self.text.aligned)
        self.pages = <Page*>address(self.owned["pages"], "uint8")
        cdef uint8_t* masks = <uint8_t*>aligned_address(self.owned["masks"])
        memcpy(masks, address(plan.pages.column_masks, "uint8"), plan.pages.column_masks.size)
        for page, (rows, columns) in enumerate(zip(plan.pages.rows, plan.pages.columns)):
            self.pages[page] = Page(
                rows, columns, plan.pages.used_columns[page], plan.pages.lanes[page],
                plan.pages.open_places[page],
                masks + <int64_t>(page * plan.pages.column_masks[0].size),
            )

    def gather(self, key, int64_t family):
        """The list of a key's node from `family` on, and the first family that did not fit.

        A key is pairs of offset and base. The list is good until the next is gathered.
        """
        cdef Prefix prefix = self.prefix_of(key)
        cdef int64_t size
        with nogil:
            family = gather(&self.text, &prefix, family, &self.gathered)
            self.crowded = 0 if self.text.aligned else 2 * self.leaves * self.gathered.units
            size = self.pruned(self.gathered.suffixes, self.gathered.size)
        return self.owned["suffixes"][:size], family

    def split(self, const uint64_t[::1] suffixes, int depth, int offset):
        """The lists of a node's four children. They are good until the next of this depth."""
        cdef int64_t sizes[4]
        self.make_room(depth, suffixes.shape[0])
        with nogil:
            self.split_and_prune(&suffixes[0], suffixes.shape[0], depth, offset, sizes)
        lists = self.owned[depth].reshape(4, -1)
        return [lists[base, :sizes[base]] for base in range(4)]

    def select(self, const uint64_t[::1] suffixes, int depth, key):
        """As `split`, but for one node that may be far below."""
        cdef Prefix prefix = self.prefix_of(key)
        cdef int64_t size
        self.make_room(depth, suffixes.shape[0])
        with nogil:
            size = select(&suffixes[0], suffixes.shape[0], &prefix, self.children[depth])
            size = self.pruned(self.children[depth], size)
        return self.owned[depth][:size]

    def count(self, const uint64_t[::1] suffixes, frame, lanes, totals):
        """Add F of some lanes of a frame to `totals[lane][threshold]`."""
        cdef Frame alone = Frame(frame[0], frame[1], frame[2], frame[3], frame[4:8], 0)
        cdef const int64_t[::1] chosen = lanes
        cdef uint32_t[:, ::1] out = totals
        cdef int64_t i, threshold
        if suffixes.shape[0] == 0:
            return
        with nogil:
            self.count_frame(&alone, &suffixes[0], suffixes.shape[0])
            for i in range(chosen.shape[0]):
                for threshold in range(self.scoring.thresholds):
                    out[i, threshold] += families_at(self.counter.counts[0], threshold, chosen[i])

    def record(self, Recorder recorder, int frame, key, const uint32_t[:, ::1] totals):
        """Record F of a frame, as summed by `count` over lists too large to gather at once."""
        cdef int64_t lane, threshold
        cdef Prefix prefix = self.prefix_of(key)
        cdef Counts* counts = self.counter.counts[0]
        start_counts(counts, &self.pages[self.frames[frame].page])
        counts.families, counts.is_large = self.text.families, True
        for lane in range(counts.page.lanes):
            for threshold in range(self.scoring.thresholds):
                counts.large[threshold][lane] = totals[lane, threshold]
        saturate(counts)
        recorder.record(counts, &self.frames[frame], prefix.letters, prefix.composition)

    def walk(self, Recorder recorder, int shape, key, const uint64_t[::1] suffixes):
        """Record every word at and below the node of a key, given its whole list."""
        cdef Prefix prefix = self.prefix_of(key)
        if suffixes.shape[0]:
            with nogil:
                self.visit(
                    recorder, &self.shapes[shape], &suffixes[0], suffixes.shape[0], prefix.length,
                    prefix.letters, prefix.composition,
                )

    cdef int visit(
        self,
        Recorder recorder,
        const Shape* shape,
        const uint64_t* suffixes,
        int64_t size,
        int depth,
        uint32_t key,
        int composition,
    ) except -1 nogil:
        cdef const Frame* frame = &self.frames[shape.first_frame]
        cdef const Shape* child
        cdef int64_t sizes[4]
        cdef int i, base, below
        while frame < &self.frames[shape.first_frame + shape.frames]:
            if recorder.wants(frame, composition):
                self.count_frame(frame, suffixes, size)
                for i in range(1 + frame.riders):
                    recorder.record(self.counter.counts[i], frame + i, key, composition)
                self.spend(size + WORK_OF_A_FRAME)
            frame += 1 + frame.riders
        if shape.children:
            self.make_room(depth, size)
        for i in range(shape.children):
            child = &self.shapes[shape.first_child + i]
            self.split_and_prune(suffixes, size, depth, child.last_offset, sizes)
            self.spend(size)
            for base in range(4):
                below = composition + self.composition_steps[base]
                if sizes[base] and recorder.reachable[below]:
                    self.visit(
                        recorder, child, self.child(depth, base), sizes[base], depth + 1,
                        key | <uint32_t>base << 2 * child.last_offset, below,
                    )
        return 0

    cdef inline uint64_t* child(self, int depth, int base) noexcept nogil:
        return self.children[depth] + base * self.child_capacities[depth]

    cdef void split_and_prune(
        self, const uint64_t* suffixes, int64_t size, int depth, int offset, int64_t* sizes
    ) noexcept nogil:
        cdef uint64_t* ends[4]
        cdef int base
        for base in range(4):
            ends[base] = self.child(depth, base)
        split(suffixes, size, offset, ends)
        for base in range(4):
            sizes[base] = self.pruned(self.child(depth, base), ends[base] - self.child(depth, base))

    cdef inline int64_t pruned(self, uint64_t* suffixes, int64_t size) noexcept nogil:
        if 0 < self.crowded < size:
            return size
        return prune(suffixes, size, self.scoring, self.gathered.unit_families)

    cdef void count_frame(
        self, const Frame* frame, const uint64_t* suffixes, int64_t size
    ) noexcept nogil:
        count(self.counter, self.pages, frame, suffixes, size)

    cdef inline int spend(self, int64_t work) except -1 nogil:
        """Let Ctrl-C through now and then."""
        self.work += work
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef inline int make_room(self, int depth, int64_t size) except -1 nogil:
        # Any child may get all suffixes, but only the pages that are written take up memory.
        # The odd size keeps the four lists from competing for the same cache sets.
        if size + SLACK >= self.child_capacities[depth]:
            with gil:
                self.owned[depth] = padded_list(4 * (((size + size // 4) | 511) + 137))
                self.children[depth] = <uint64_t*>address(self.owned[depth], "uint64")
                self.child_capacities[depth] = len(self.owned[depth]) // 4
        return 0

    cdef Prefix prefix_of(self, key) except *:
        cdef Prefix prefix
        cdef int offset, base
        prefix.length = prefix.mask = prefix.letters = prefix.composition = 0
        prefix.end = self.text.anchor + 1
        for offset, base in key:
            prefix.offsets[prefix.length] = offset
            prefix.length += 1
            prefix.mask |= <uint64_t>3 << 2 * offset
            prefix.letters |= <uint64_t>base << 2 * offset
            prefix.composition += self.composition_steps[base]
            prefix.end = max(prefix.end, offset + 1)
        return prefix
